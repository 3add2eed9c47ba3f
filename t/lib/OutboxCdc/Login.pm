# What the tests of OAuth, MSK IAM and Kerberos share. All their servers are on loopback.
package OutboxCdc::Login;

use strict;
use warnings;

use Exporter qw(import);
use File::Find qw(find);
use IPC::Run ();
use MIME::Base64 qw(encode_base64url);
use OutboxCdc::Broker;
use OutboxCdc::Consumer qw(python_command);
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT = qw(start_login_broker start_service start_python_service port_of unsigned_jwt launch
  keeps_secrets);

my @services;

END { local $? = $?; $_->kill_kill for @services; }

# No server of a test may find the developer's own account.
delete @ENV{ grep { /^(?:AWS_|KRB5)/ } keys %ENV };

sub port_of { my ($address) = @_; return $address =~ s/.*://r; }

# A private broker with a further listener, named LOGIN, at the address. The JAAS line and the
# properties that start with the mechanism are that listener's.
sub start_login_broker
{
	my ($address, $mechanism, $jaas, @properties) = @_;
	my ($plain, $controller) = map { OutboxCdc::Broker::unused_address() } 1, 2;

	local $ENV{OUTBOX_CDC_KAFKA_PORT} = port_of($plain);
	return OutboxCdc::Broker->start_private(
		"listeners=PLAINTEXT://$plain,CONTROLLER://$controller,LOGIN://$address",
		"controller.quorum.voters=1\@$controller",
		'listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,LOGIN:SASL_PLAINTEXT',
		'sasl.enabled.mechanisms=' . uc $mechanism,
		map { s/^(?=$mechanism\.)/listener.name.login./r } "$mechanism.sasl.jaas.config=$jaas;",
		@properties);
}

# Takes the arguments of IPC::Run::start. The process ends with the test.
sub start_service
{
	my (@arguments) = @_;

	push @services, IPC::Run::start(@arguments);
	return $services[-1];
}

# The same for a module of test/support. Returns once it listens.
sub start_python_service
{
	my (@command) = @_;
	my $process = start_service(python_command(@command), '>', \my $printed);

	wait_until("$command[0] listens", sub { $process->pump_nb; $printed =~ /listening/ });
	return $process;
}

sub unsigned_jwt
{
	my ($claims) = @_;
	return join '.', map { encode_base64url($_) } '{"alg":"none"}', $claims, 'no signature';
}

# Creates a pipeline of the table "items" that logs in at the address, and does not wait for it.
# The options lack "kafka." in front.
sub launch
{
	my ($node, $broker, $address, $label, %options) = @_;
	my %all = ('bootstrap.servers' => $address, 'security.protocol' => 'sasl_plaintext', %options);
	my $pipeline = $node->pipeline(
		label => $label,
		broker => $broker,
		tables => ['items'],
		options => { map { ("kafka.$_" => $all{$_}) } keys %all });

	$pipeline->sql($pipeline->create_sql);
	return $pipeline;
}

# Asserts that no secret is in the server's files, log, status or history. The landmark must be in
# each, to show that it has been read.
sub keeps_secrets
{
	my ($node, $landmark, @secrets) = @_;
	my %places = (
		'the log' => $node->log_text,
		'the status and the history' =>
		  $node->sql('SELECT s, h FROM cdc_status() s LEFT JOIN cdc_history(s.name) h ON true'));

	$node->sql('CHECKPOINT');
	find(sub { $places{'the catalog and the WAL'} .= eval { slurp_file($_) } // '' if -f },
		$node->data_dir);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	for my $name (sort keys %places)
	{
		my $text = $places{$name} =~ tr/\0//dr;

		is_deeply([ grep { index($text, $_) >= 0 } $landmark, @secrets ],
			[$landmark], "no secret is in $name");
	}
	return;
}

1;
