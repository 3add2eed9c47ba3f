# Pipelines in one database and in several each have a slot, and do not get in each other's way.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->create_database('branch');
$node->sql('CREATE DATABASE unrelated');
$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE filler (id int)', $_)
  for qw(postgres branch unrelated);
my $first = $node->create_pipeline(label => 'first', tables => ['items']);
my $second = $node->create_pipeline(label => 'second', tables => ['items']);
my $branch = $node->create_pipeline(label => 'branch', tables => ['items'], database => 'branch');

sub insert_everywhere
{
	my ($id) = @_;

	$first->sql("INSERT INTO items VALUES ($id)");
	$branch->sql("INSERT INTO items VALUES (-$id)");
	return;
}

subtest 'side by side' => sub {
	insert_everywhere(1);
	is_deeply(summaries($_->delivered('items')), inserts(1), 'two pipelines share a table')
	  for $first, $second;
	is_deeply(summaries($branch->delivered('items')), inserts(-1),
		'a third sees only its database');
	is_deeply(
		$node->slot_names,
		[ map { $_->slot_name } $branch, $first, $second ],
		'each has a slot');
	is($branch->sql('SELECT name FROM cdc_status()'),
		$branch->name, "cdc_status() lists its database's");
};

subtest 'after a restart' => sub {
	$node->restart;
	$node->wait_for('(SELECT bool_and(active) FROM pg_replication_slots)', 'unrelated');
	insert_everywhere(2);
	is_deeply(
		[ map { summaries($_->delivered('items')) } $first, $second, $branch ],
		[ inserts(1, 2), inserts(1, 2), inserts(-1, -2) ],
		'all go on, before anyone has connected to their databases');
};

subtest 'WAL that yields no events' => sub {
	my $slot = $first->slot_name;
	my $passes = sub {
		my ($column, $lsn) = @_;
		return $node->sql(
			"SELECT $column >= '$lsn' FROM pg_replication_slots WHERE slot_name = '$slot'") eq 't';
	};
	my $written;

	# cdc_wait() would prompt the worker.
	for my $database (qw(postgres unrelated))
	{
		$node->sql('INSERT INTO filler SELECT generate_series(1, 10000)', $database);
		$written = $node->lsn('flush');
		ok(eventually(sub { $passes->('confirmed_flush_lsn', $written) }),
			"the slot follows that of $database");
	}
	ok(eventually(sub { $node->sql('CHECKPOINT'); $passes->('restart_lsn', $written) }),
		'and lets it go');
};

subtest 'one stalls' => sub {
	$first->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->unused_address });
	insert_everywhere(3);
	$first->reaches_status({ state => 'retrying', reason => 'kafka_unreachable' },
		'it is retrying');
	insert_everywhere(4);
	is_deeply(
		[ map { summaries($_->delivered('items')) } $second, $branch ],
		[ inserts(1 .. 4), inserts(-1, -2, -3, -4) ],
		'the others go on');

	$first->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	is_deeply(summaries($first->delivered('items')), inserts(1 .. 4), 'and it loses nothing');
};

subtest 'one is dropped' => sub {
	$first->call('drop');
	is_deeply($node->slot_names, [ map { $_->slot_name } $branch, $second ], 'only its slot goes');
	insert_everywhere(5);
	is_deeply(summaries($second->delivered('items')), inserts(1 .. 5), 'its neighbour goes on');
};

done_testing();
