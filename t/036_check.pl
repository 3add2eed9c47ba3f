# cdc_check() finds each fault and nothing else, needs no running pipeline, and creates nothing.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE quiet (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(tables => [qw(items quiet)]);
my $publication = $pipeline->slot_name;
my ($items, $quiet) = map { 'topic ' . $pipeline->topic($_) } qw(items quiet);

# Takes a hash from each item that must fail to a pattern for its detail and hint.
sub finds
{
	my ($expected, $test_name) = @_;
	my $rows = $pipeline->check;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply([ sort grep { !$rows->{$_}{ok} } keys %$rows ], [ sort keys %$expected ], $test_name)
	  or diag explain $rows;
	like("$rows->{$_}{detail} $rows->{$_}{hint}", $expected->{$_}, "$_ is explained")
	  for sort keys %$expected;
	return $rows;
}

sub finds_with_options
{
	my ($options, @expectation) = @_;

	$pipeline->call('alter', $options);
	my $rows = finds(@expectation);
	$pipeline->call('alter', { map { $_ => undef } keys %$options });
	return $rows;
}

subtest 'healthy' => sub {
	$node->sql('INSERT INTO items VALUES (1)');
	$pipeline->catch_up;
	my $rows = finds({}, 'everything is ok');

	is_deeply(
		[
			grep { !$rows->{$_} } qw(status wal_level max_worker_processes max_replication_slots),
			qw(max_slot_wal_keep_size failover brokers durability), "publication $publication",
			'key of public.items', $items, $quiet, 'offset topic ' . $pipeline->offset_topic
		],
		[],
		'settings, keys, brokers, topics and failover are covered');
	like($rows->{$quiet}{detail}, qr/can be created/, 'a topic need not exist yet');

	$pipeline->call('pause');
	finds({}, 'also while paused');
};

subtest 'topics' => sub {
	finds_with_options(
		{ 'topic.replicas' => 3, 'offset.storage' => 'none' },
		{ $quiet => qr/cannot be created.*topic\.replicas/s },
		'more replicas than brokers');
	finds_with_options(
		{ 'offset.topic' => $pipeline->topic('items'), topic => '{prefix}.moved.{table}' },
		{
			"offset $items" => qr/cleanup\.policy=delete.*cleanup\.policy=compact/,
			status => qr/goes to another topic/
		},
		'an offset topic that is not compacted');
	$pipeline->call('acknowledge', 'unpublished_change');
	finds_with_options({ 'offset.topic' => "unborn_$$" }, {}, 'one that does not exist yet');
	is_deeply([ grep { $kafka->topics->{$_} } "unborn_$$", $pipeline->topic('quiet') ],
		[], 'no topic has been created');
};

subtest 'tables' => sub {
	$node->sql('ALTER TABLE quiet DROP CONSTRAINT quiet_pkey');
	finds({ 'key of public.quiet' => qr/REPLICA IDENTITY FULL/, status => qr/no replica identity/ },
		'a key that was dropped');
	$node->sql('ALTER TABLE quiet REPLICA IDENTITY FULL');
	finds({}, 'and its repair');

	$node->sql(
		'CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);
		 CREATE TABLE logged PARTITION OF parted FOR VALUES IN (1)');
	$pipeline->call('add_table', 'parted');
	$node->sql('CREATE UNLOGGED TABLE fleeting PARTITION OF parted DEFAULT');
	finds({ 'key of public.fleeting' => qr/not in the WAL/ }, 'an unlogged partition');

	$node->sql("DROP PUBLICATION $publication");
	finds({ "publication $publication" => qr/does not exist/ }, 'a missing publication');
	$node->sql("CREATE PUBLICATION $publication FOR TABLE items");
};

subtest 'Kafka is down' => sub {
	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() });
	finds({ brokers => qr/no Kafka broker answers/ }, 'the rest is still checked');
	like($pipeline->check->{brokers}{hint}, qr/ACLs/, 'the hint for a question without an answer names ACLs');
	$pipeline->call('alter', { 'kafka.bootstrap.servers' => $kafka->address });
};

subtest 'the server' => sub {
	$node->set('max_slot_wal_keep_size', '1GB');
	finds_with_options(
		{ 'wal.limit.size' => '2GB', 'wal.limit.action' => 'read_only' },
		{ max_slot_wal_keep_size => qr/invalidated before writes are refused/ },
		'limits in the wrong order');

	$pipeline->drop_slot;
	finds({ status => qr/slot_missing.*accept_gap/ }, 'a status that is not ok');

	$node->configure(
		'wal_level = replica',
		'max_worker_processes = 2',
		'max_logical_replication_workers = 0',
		'max_replication_slots = 0');
	$node->restart;
	$node->wait_for(q{ok IS FALSE FROM cdc_check('} . $pipeline->name
		  . q{') WHERE item = 'max_worker_processes'});
	finds(
		{
			status => qr/slot_missing/,
			wal_level => qr/replica .*logical/,
			max_worker_processes => qr/4 of 2/,
			max_replication_slots => qr/1 of 0/
		},
		'settings that are too low');
};

done_testing();
