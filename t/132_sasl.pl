# SASL logins against the real broker, new passwords, and all the places where none may appear.
use strict;
use warnings;

use File::Find qw(find);
use MIME::Base64 qw(encode_base64);
use OutboxCdc::Cluster;
use OutboxCdc::Librdkafka;
use OutboxCdc::Secrets;
use OutboxCdc::Spool;
use OutboxCdc::User;
use PostgreSQL::Test::Utils;
use Test::More;

my %PASSWORDS = (
	plain => 'bob-password',
	wrong => 'mistaken-password',
	scram => q{first #=:\\n "p'ss" $(word)\\},
	renewed => 'second-password',
	pasted => 'pasted-password');

my $node = OutboxCdc::Cluster->start_new('main');
my $scram_user = OutboxCdc::User->named("scram_$$")->set_scram_password($PASSWORDS{scram});

$_->allow_pipelines('sasl_') for $scram_user, OutboxCdc::User->named('bob');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# Takes the arguments of login_text().
sub launch
{
	my ($label, @login) = @_;
	my $options = file_options(write_secret($label, login_text(@login)));
	my $pipeline = $node->pipeline(
		label => "sasl_$label",
		tables => ['items'],
		options => { %$options, 'kafka.debug' => 'all', spool_early() });

	$pipeline->sql($pipeline->create_sql);
	return $pipeline;
}

# Before 2.6.1 its SCRAM does not work with Kafka 4.
sub restart_with_current_librdkafka
{
	local $ENV{LD_LIBRARY_PATH} = current_librdkafka_dir();
	$node->stop;
	return $node->start;
}

my @plain = map { launch($_, $_, 'PLAIN', 'bob', $PASSWORDS{plain}) } qw(sasl_plaintext sasl_ssl);
my $wrong = launch('wrong', 'sasl_ssl', 'PLAIN', 'bob', $PASSWORDS{wrong});
my @scram =
  map { launch("scram$_", 'sasl_ssl', "SCRAM-SHA-$_", $scram_user->name, $PASSWORDS{scram}) }
  qw(256 512);
my @shown;

subtest 'PLAIN' => sub {
	$node->wait_for('bool_and(start_lsn IS NOT NULL) FROM cdc_status()');
	$node->sql('INSERT INTO items VALUES (1)');
	$_->delivers_items([1], $_->name . ' delivers') for @plain;

	my $status = $wrong->reaches_status(
		{ reason => 'kafka_login_refused', detail => qr/^Kafka refuses the login: .*Invalid username/ },
		'a wrong password is explained');
	push @shown, values %$status, map { values %$_ } values %{ $wrong->check };
	spool_all($wrong)->reaches_status({ reason => 'kafka_login_refused', spool_bytes => qr/^[1-9]/ },
		'also while the pipeline spools');
	write_secret('wrong', login_text('sasl_ssl', 'PLAIN', 'bob', $PASSWORDS{plain}));
	$wrong->delivers_items([1], 'the right one is taken up with no command');
};

subtest 'SCRAM' => sub {
	my ($version) = $node->log_text =~ /librdkafka v[\d.]+ \(0x([[:xdigit:]]+)\)/;

	if (hex $version < 0x02060100)
	{
		$scram[0]->reaches_status({ detail => qr/needs librdkafka 2.6.1/ }, 'an old library is blamed');
		restart_with_current_librdkafka();
	}
	$_->delivers_items([1], $_->name . ' delivers') for @scram;

	my $before = $scram[1]->status->{publisher_pid};

	$scram_user->set_scram_password($PASSWORDS{renewed});
	write_secret('scram512',
		login_text('sasl_ssl', 'SCRAM-SHA-512', $scram_user->name, $PASSWORDS{renewed}));
	$scram[1]->wait_for_status({ publisher_pid => sub { $_[0] != $before } });
	$node->sql('INSERT INTO items VALUES (2)');
	$scram[1]->delivers_items([ 1, 2 ], 'a new password is taken up, with nothing repeated');
};

subtest 'no password is kept or shown' => sub {
	my %pasted = ('kafka.sasl.password' => $PASSWORDS{pasted});
	my @calls = (
		$node->pipeline(options => \%pasted)->create_sql,
		$wrong->call_sql('alter', \%pasted),
		$wrong->call_sql('add_table', 'items', \%pasted));
	my @pids = split /\s+/,
	  $node->sql(q{SELECT concat_ws(' ', worker_pid, publisher_pid) FROM cdc_status()});
	my $data = '';

	like($node->error_of($_), qr/is a secret.*kafka.config.file/s, 'one in an option is refused')
	  for @calls;
	$node->sql('CHECKPOINT');
	find(sub { $data .= eval { slurp_file($_) } // '' if -f }, $node->data_dir);

	# Each place comes with something that is there, to show that it has been read.
	my $file = secret_path('scram512');
	my %places = (
		'the catalog and the WAL' => [ $data, $file ],
		'a dump' => [ (run_command([ 'pg_dumpall', '-d', $node->connstr ]))[0], $file ],
		'the log, with kafka.debug=all' => [ $node->log_text, 'SASL' ],
		'status, checks, history and metrics' => [
			join("\n", grep({ defined } @shown),
				$node->sql('SELECT s, h, cdc_metrics() FROM cdc_status() s
				            LEFT JOIN cdc_history(s.name) h ON true')),
			$file ],
		'arguments and environments' => [
			join('', map { slurp_file("/proc/$_/cmdline") . slurp_file("/proc/$_/environ") } @pids),
			'outbox_cdc_publisher' ]);
	my @secrets = (values %PASSWORDS, encode_base64("\0bob\0$PASSWORDS{plain}", ''), q{p'ss});

	for my $name (sort keys %places)
	{
		my ($text, $landmark) = @{ $places{$name} };

		is_deeply([ grep { index($text, $_) >= 0 } $landmark, @secrets ], [$landmark], $name);
	}
};

done_testing();
