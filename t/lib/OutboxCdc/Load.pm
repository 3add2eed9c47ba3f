# An application that keeps writing while a test causes faults.
#
# Its clients increment counters, so the table itself says which events there must be: for each
# key, every number from 1 to its present value, in that order.
package OutboxCdc::Load;

use strict;
use warnings;

use IPC::Run ();
use OutboxCdc::Record;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils ();
use Test::More;

my $KEYS = 20;
my $CLIENTS = 4;
my $COMMITS_PER_SECOND = 300;
my $COMMITS_THAT_ARE_PROGRESS = 100;

# Creates the table "counters" in database postgres, and a pipeline on it. Takes the parameters of
# OutboxCdc::Pipeline::new.
sub new
{
	my ($class, $node, %parameters) = @_;
	my $script = $node->basedir . '/increment.sql';

	$node->sql(
		"CREATE TABLE counters (id int PRIMARY KEY, n int NOT NULL);
		 INSERT INTO counters SELECT generate_series(1, $KEYS), 0");
	PostgreSQL::Test::Utils::append_to_file($script,
		"\\set id random(1, $KEYS)\nUPDATE counters SET n = n + 1 WHERE id = :id;\n");
	my $pipeline = $node->create_pipeline(
		%parameters,
		tables => ['counters'],
		options => { 'topic.partitions' => 4, %{ $parameters{options} // {} } });

	return bless { node => $node, script => $script, pipeline => $pipeline }, $class;
}

sub pipeline { my ($self) = @_; return $self->{pipeline}; }

sub start
{
	my ($self) = @_;
	my @command = (
		'pgbench', '--no-vacuum', '--time=3600', "--client=$CLIENTS", "--rate=$COMMITS_PER_SECOND",
		"--file=$self->{script}", $self->{node}->connstr('postgres'));

	$self->{pgbench} = IPC::Run::start(\@command, \undef, '>&', \$self->{output});
	return $self->wait_for_progress;
}

# After a failover. The application stops, if it has not lost its connections already.
sub move_to
{
	my ($self, $node) = @_;

	$self->{node} = $node;
	$self->{pipeline} = $self->{pipeline}->on($node);
	$self->stop if $self->{pgbench};
	return $self;
}

sub _commits
{
	my ($self) = @_;
	return $self->{node}->safe_psql('postgres', 'SELECT sum(n) FROM counters');
}

sub wait_for_progress
{
	my ($self) = @_;
	my $target = $self->_commits + $COMMITS_THAT_ARE_PROGRESS;

	return wait_until('the application has written more', sub { $self->_commits >= $target });
}

# Returns the errors that the application met.
sub stop
{
	my ($self) = @_;
	my $pgbench = delete $self->{pgbench};

	$pgbench->signal('TERM');
	$pgbench->finish;
	$self->{node}
	  ->wait_for(q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'pgbench')});
	return join "\n", grep { /error|abort|fatal/i } split /\n/, $self->{output};
}

# Asserts, of a load that has stopped, that Kafka comes to have every commit, first seen in order.
# An event whose id changed when it was sent again would show as a repeated number.
sub is_delivered
{
	my ($self, $test_name) = @_;
	my @records = $self->{pipeline}->delivered('counters');
	my @distinct = first_appearances(@records);
	my %final = split /[|\n]/, $self->{node}->sql('SELECT id, n FROM counters WHERE n > 0');
	my %seen;

	for my $record (@distinct)
	{
		my ($id, $n) = $record->value =~ /"after":\{"id":(\d+),"n":(\d+)\}/;
		push @{ $seen{$id} }, $n;
	}
	note scalar(@distinct) . ' events and ' . (@records - @distinct) . ' duplicates';

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(\%seen, { map { $_ => [ 1 .. $final{$_} ] } keys %final }, $test_name);
}

1;
