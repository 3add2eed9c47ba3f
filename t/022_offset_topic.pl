# The topic that holds the offset: created, verified, shared, lost, changed or done without.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# Returns a pipeline that has delivered item 1.
sub start_pipeline
{
	my ($label, %options) = @_;

	$node->sql('SELECT cdc_drop(name) FROM cdc_status(); TRUNCATE items');
	my $pipeline =
	  $node->create_pipeline(label => $label, tables => ['items'], options => \%options);
	$node->sql('INSERT INTO items VALUES (1)');
	return $pipeline->catch_up;
}

subtest 'created, then deleted' => sub {
	my $pipeline = start_pipeline('deleted', 'topic.partitions' => 3);
	my $topic = $pipeline->offset_topic;

	like(
		$kafka->topic_tool($topic, '--describe'),
		qr/PartitionCount: 1\b.*cleanup\.policy=compact(?!,delete)/,
		'it is compacted, with one partition');
	$pipeline->call('pause');
	$kafka->topic_tool($topic, '--delete');
	wait_until('the topic has gone', sub { !$kafka->topics->{$topic} });
	$node->sql('INSERT INTO items VALUES (2)');

	for my $attempt (1, 2)
	{
		$pipeline->call('resume');
		like($pipeline->stops_with('slot_ahead_of_offset')->{detail},
			qr/has lost the offset/, "attempt $attempt says that the offset is lost");
	}
	$pipeline->follow_hint(qr/cdc_resolve/)->delivers_items([ 1, 2 ], 'the hint goes on');
	like(($pipeline->history('resolution'))[-1]->{detail}, qr/has lost the offset/, 'and that is recorded');
	is(scalar $pipeline->history('gap'), 0, 'as no gap, since the slot has passed nothing');
};

subtest 'not compacted' => sub {
	my $topic = "expiring_$$";
	my $pipeline = $node->pipeline(
		label => 'expiring',
		tables => ['items'],
		options => { 'offset.topic' => $topic });

	$kafka->topic_tool($topic, '--create', '--config', 'cleanup.policy=compact,delete');
	$node->sql($pipeline->create_sql);
	like($pipeline->stops_with('offset_topic_invalid')->{hint},
		qr/cleanup\.policy to compact/, 'the hint names the setting');
	is(scalar(() = $kafka->records($topic)), 0, 'no offset is stored there');

	$node->sql('INSERT INTO items VALUES (10)');
	$pipeline->call('alter', { 'offset.topic' => "lasting_$$" });
	$pipeline->delivers_items([10], 'with another topic, nothing written meanwhile is lost');
};

subtest 'offset.storage=none' => sub {
	my $pipeline = start_pipeline('none', 'offset.storage' => 'none');

	is($pipeline->status->{offset_lsn}, undef, 'the status has no offset');
	$pipeline->call('pause');
	$node->sql('INSERT INTO items VALUES (2)');
	$pipeline->advance_slot;
	$node->sql('INSERT INTO items VALUES (3)');
	$pipeline->call('resume');
	$pipeline->delivers_items([ 1, 3 ], 'the slot is the only truth');
	ok(!$kafka->topics->{ $pipeline->offset_topic }, 'and there is no topic');

	my $id = 3;
	for my $change (
		{ 'offset.storage' => 'kafka' },
		{ 'offset.topic' => "elsewhere_$$" },
		{ 'offset.storage' => 'none' },
		{ 'offset.storage' => 'kafka', 'offset.topic' => undef })
	{
		$pipeline->call('alter', $change);
		$node->sql('INSERT INTO items VALUES (' . ++$id . ')');
		$pipeline->delivers_items([ 1, 3 .. $id ], 'no loss or repeat after ' . join ', ',
			map { "$_=" . ($change->{$_} // 'null') } sort keys %$change);
	}
	is_deeply($pipeline->history_kinds, [qw(resolution resolution)],
		'each offset that is left behind is recorded');

	$pipeline->call('pause');
	$node->sql('INSERT INTO items VALUES (100)');
	$pipeline->advance_slot;
	$pipeline->call('resume');
	$pipeline->stops_with('slot_ahead_of_offset', 'mismatches are found again');
};

subtest "a dropped pipeline's name is used again" => sub {
	my $pipeline = start_pipeline('reused');

	$pipeline->call('drop');
	$node->sql('INSERT INTO items VALUES (2)');
	$pipeline->create;
	$node->sql('INSERT INTO items VALUES (3)');
	$pipeline->delivers_items([ 1, 3 ], 'it starts afresh');
	is_deeply($pipeline->history_kinds, [], 'with no history');
};

subtest 'shared by two pipelines, and by a namesake in another cluster' => sub {
	my %shape = (tables => ['items'], options => { 'offset.topic' => "shared_$$" });
	my $first = start_pipeline('first', %{ $shape{options} });
	my $second = $node->create_pipeline(%shape, label => 'second');
	my $other = OutboxCdc::Cluster->start_new('other');

	$first->call('pause');
	$other->sql('CREATE TABLE items (id int PRIMARY KEY)');
	my $namesake = $other->create_pipeline(%shape, label => 'first');
	$other->sql('INSERT INTO items VALUES (100)');
	$namesake->catch_up->call('pause');
	$node->sql('INSERT INTO items VALUES (2)');
	$second->catch_up->call('pause');

	$kafka->produce("shared_$$", map { [ "stranger $_", 'not an offset' ] } 1 .. 6000);
	$_->call('resume') for $first, $second, $namesake;
	$_->catch_up for $first, $namesake;
	$first->has_items([ 1, 100, 2 ], 'the namesakes go on, each from its own offset');
	$second->delivers_items([2], 'so does the second pipeline');
	is_deeply([ map { $_->history } $first, $second, $namesake ], [], 'with no complaint');
};

done_testing();
