# How a comparison reads a topic back: committed records only, in bounded memory, to a true end.
use strict;
use warnings;

use IPC::Run ();
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Consumer qw(python_command);
use OutboxCdc::Memory;
use OutboxCdc::Registry;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY, body text);
	  INSERT INTO items SELECT g, repeat('x', 100000) FROM generate_series(1, 1500) g;
	  INSERT INTO items VALUES (0, repeat('y', 3000000))});
my $pipeline = $node->pipeline(
	tables => ['items'],
	options => {
		'snapshot.mode' => 'initial',
		'kafka.compression.type' => 'zstd',
		'kafka.message.max.bytes' => 4000000,
		'topic.partitions' => 8 })->create;
my $topic = $pipeline->topic('items');

sub findings
{
	$pipeline->catch_up;
	return $node->sql(
		'SELECT missing, different, extra, foreign_keys FROM cdc_tables() WHERE verified_at IS NOT NULL');
}

# Another producer, whose transaction stays open until it is told how to end.
my ($input, $output) = ('', '');
my $producer = IPC::Run::start(
	python_command('open_transaction', $kafka->address, $topic),
	\$input, \$output, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
$producer->pump until $output =~ /open/;

$pipeline->call('verify');

# The process that reads topics back is the snapshot reader's child. It has read all other records
# once it is waiting for the transaction.
my $publisher;
wait_until(
	'the reader has a publisher',
	sub {
		my ($reader) = $node->pids_of('reader');
		($publisher) = $reader && -e "/proc/$reader" ? split ' ', slurp_file("/proc/$reader/task/$reader/children") : ();
		$publisher;
	});
is($pipeline->call('wait', '3 s'), 'f', 'an open transaction before the end is waited for');
SKIP:
{
	skip 'memory cannot be measured', 1 unless memory_can_be_measured();
	my ($kilobytes) = slurp_file("/proc/$publisher/status") =~ /^VmHWM:\s*(\d+)/m;
	cmp_ok($kilobytes / 1024, '<', 40, '150 MB that compress very well are read in little memory');
}
cmp_ok(getpriority(0, $publisher), '>', getpriority(0, 0), 'and at a low priority');

$input = "abort\n";
$producer->finish;
is(findings(), '0|0|0|0', 'every record is read, a large one too, and no aborted one');
ok(eventually(sub { !-e "/proc/$publisher" }), 'the publisher has been reaped');
$pipeline->call('drop');

subtest 'Avro, under a shadow prefix' => sub {
	my $registry = OutboxCdc::Registry->start_new;

	$node->sql('CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1), (2)');
	$pipeline = $node->create_pipeline(
		label => 'avro',
		tables => ['notes'],
		options => { $registry->options, 'snapshot.mode' => 'initial', 'topic.shadow.prefix' => 'shadow.' });
	$node->sql('ALTER TABLE notes ADD body text; INSERT INTO notes VALUES (3, $$c$$)');
	$pipeline->catch_up->call('verify');
	is(findings(), '0|0|0|0', 'records of two schemas are understood');

	$kafka->administer('delete', 'shadow.' . $pipeline->topic('notes'));
	$pipeline->catch_up->call('verify');
	is(findings(), '0|0|0|0', 'and the topic is watched under its prefixed name');
};

done_testing();
