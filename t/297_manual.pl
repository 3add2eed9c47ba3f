# Follows the README, the tutorial and the guides as a reader would, each on a new server and an
# empty Kafka. OUTBOX_CDC_TEST_PAGES picks pages by a pattern. docs/contributing/development.md
# says how to write one.
use strict;
use warnings;

use File::Basename qw(basename);
use FindBin qw($RealBin);
use IPC::Run ();
use List::Util qw(any);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Consumer ();    # scripts/test provides Python to tests that name this module
use OutboxCdc::Page;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my $DATABASE = 'shop';
my $END_OF_BLOCK = 'the block has ended with';

# Shown results name the role.
local $ENV{PGUSER} = 'postgres';

my $template = OutboxCdc::Cluster->new('template')->prepare(['--username=postgres']);
$template->backup_fs_cold('empty');

my (%brokers, $node, $psql, $psql_input, $psql_output);

# By the port that pages give it. Each starts when it is first needed.
sub broker
{
	my ($port) = @_;
	return $brokers{$port} //= OutboxCdc::Broker->start_private('auto.create.topics.enable=true');
}

sub localized
{
	my ($text) = @_;

	$text =~ s{/etc/postgresql\b}{$node->basedir}ge;
	return $text =~ s/127\.0\.0\.1:(909[23])\b/broker($1)->address/ger;
}

sub enter_directory { return chdir($node->basedir) || die "could not enter the directory: $!"; }

sub delete_topics
{
	for my $broker (values %brokers)
	{
		my @topics = grep { !/^__/ } keys %{ $broker->topics };

		$broker->administer('delete', @topics) if @topics;
	}
	return;
}

sub close_psql
{
	$psql->kill_kill if $psql;
	undef $psql;
	return;
}

# All blocks share a session. The two runners return the output, and the SQLSTATE or another word
# for a failure.
sub run_sql
{
	my ($block) = @_;
	my $stops = $block->{error} ? 'off' : 'on';
	my $end = qr/^$END_OF_BLOCK (\w+)\n/m;

	$psql_output = '';
	$psql //= IPC::Run::start([ 'psql', '-X', '-d', $node->connstr($DATABASE) ],
		'<', \$psql_input, '>&', \$psql_output,
		init => \&enter_directory,
		IPC::Run::timeout(2 * $PostgreSQL::Test::Utils::timeout_default));
	$psql_input = "\\set ON_ERROR_STOP $stops\n\\set LAST_ERROR_SQLSTATE 00000\n"
	  . localized($block->{text})
	  . "\n;\n\\warn $END_OF_BLOCK :LAST_ERROR_SQLSTATE\n";
	$psql->pump while $psql->pumpable && $psql_output !~ $end;

	my $state = $psql_output =~ s/$end// ? $1 : 'an error';
	return ($psql_output, $state eq '00000' ? '' : $state);
}

sub run_sh
{
	my ($block) = @_;
	my $output;

	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, $DATABASE);
	my $succeeded = IPC::Run::run(
		[ 'bash', '-e', '-o', 'pipefail', '-c', localized($block->{text}) ],
		'<', \'', '>&', \$output,
		init => \&enter_directory,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return ($output, $succeeded ? '' : 'an error');
}

# Whether psql has printed a table with "f" in the column cdc_wait.
sub has_false_wait
{
	my ($output) = @_;
	my $column;

	for my $line (split /\n/, $output)
	{
		my @cells = map { s/^\s+|\s+$//gr } split /\|/, $line;

		return 1 if "@cells" eq 'cdc_wait f' || (defined $column && ($cells[$column] // '') eq 'f');
		($column) = grep { $cells[$_] eq 'cdc_wait' } keys @cells if !defined $column || !@cells;
	}
	return 0;
}

# Returns the output, and what is wrong with it if anything is.
sub try_block
{
	my ($block) = @_;
	my ($output, $failure) = $block->{language} eq 'sql' ? run_sql($block) : run_sh($block);
	my $shown = $block->{shown} // '';

	return ($output, 'it has ended with ' . ($failure || 'no error'))
	  if $failure ne ($block->{error} // '');
	return ($output, 'cdc_wait is false') if has_false_wait($output) && !has_false_wait($shown);
	return ($output, "the page shows\n$shown") if !shows($output, $shown, $block->{varies});
	return $output;
}

sub follow_block
{
	my ($block, $page) = @_;
	my ($output, $fault);

	eventually(sub { ($output, $fault) = try_block($block); !$fault || !$block->{repeat} });
	append_to_file(
		"$PostgreSQL::Test::Utils::log_path/manual_" . basename($page, '.md') . '.txt',
		"== line $block->{line}\n$block->{text}--\n$output\n");
	ok(!$fault, "$page:$block->{line}") or diag "$block->{text}--\n$output--\n$fault";

	# After a mere difference the session is as the page means it to be, so the rest is worth running.
	return !$fault || $fault =~ /\Athe page shows/;
}

my %actions = (
	'stop kafka' => sub { broker(9092)->stop },
	'start kafka' => sub { broker(9092)->start },
	'restart postgres' => sub { close_psql(); $node->restart },
	'sql' => sub { $node->sql(localized($_[0]), $DATABASE) },
	'sh' => sub { my ($output, $failure) = run_sh({ text => $_[0] }); die $output if $failure },
	'wait' => sub { $node->wait_for($_[0], $DATABASE) });

sub follow_steps
{
	my ($page, @steps) = @_;

	for my $step (@steps)
	{
		if ($step->{action}) { $actions{ $step->{action} }->($step->{text}); }
		elsif (!follow_block($step, $page)) { last; }
	}
	return;
}

sub follow_page
{
	my ($page) = @_;
	my @steps = read_steps("$RealBin/../$page")
	  or plan skip_all => 'it has nothing to run';

	$node = $template->copy_from_backup(basename($page, '.md'), 'empty');
	$node->start;
	$node->sql("CREATE DATABASE $DATABASE");
	$node->sql('CREATE EXTENSION outbox_cdc', $DATABASE)
	  unless any { $_->{text} =~ /^\s*CREATE EXTENSION\b.*\boutbox_cdc/m } @steps;

	eval { follow_steps($page, @steps); 1 } or fail("$page: $@");

	close_psql();
	$node->stop;
	$_->start for grep { !$_->is_running } values %brokers;
	delete_topics();
	return;
}

my $pattern = $ENV{OUTBOX_CDC_TEST_PAGES} || '.';
my @pages = grep { /$pattern/ }
  map { s{^\Q$RealBin\E/\.\./}{}r } glob "'$RealBin/../'{README,docs/tutorial,docs/guides/*}.md";

ok(@pages, 'there are pages to follow');
subtest $_ => \&follow_page, $_ for @pages;

done_testing();
