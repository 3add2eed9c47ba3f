# A broker that does not yet know a producer takes its second batch after turning down the first.
# librdkafka then reports both as delivered. The publisher prevents that where it can foresee the
# partition, and elsewhere must not believe the report.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Poison;
use OutboxCdc::Proxy;
use Test::More;

my $proxy = OutboxCdc::Proxy->with_private_broker;
my $kafka = $proxy->broker;
my $node = OutboxCdc::Cluster->start_new('main');

# Of three rows, each a batch, two share one of the two partitions.
sub ids_delivered
{
	my ($table, $key, %options) = @_;
	my $pipeline = $node->pipeline(
		label => $table,
		broker => $kafka,
		tables => [$table],
		options => { 'kafka.batch.num.messages' => 1, 'topic.partitions' => 2, %options });

	$proxy->start('overtaking_proxy.py', $pipeline->topic($table));
	$node->sql("CREATE TABLE $table (id int $key); ALTER TABLE $table REPLICA IDENTITY FULL");
	$pipeline->create;
	$node->sql("INSERT INTO $table VALUES (1), (2), (3)");
	$proxy->wait_for('sprung');
	return [ sort @{ row_ids($pipeline->delivered($table)) } ];
}

is_deeply([ uniq @{ ids_delivered('keyless', '') } ], [ 1, 2, 3 ], 'rows without a key all arrive');
is_deeply(
	ids_delivered('once', 'PRIMARY KEY', delivery => 'exactly_once'),
	[ 1, 2, 3 ],
	'under exactly_once each arrives once');

# Kafka has no record of the first table until one of the second has been sent.
sub pipeline_held_until_second_table
{
	my ($label) = @_;
	my ($held, $other) = ("${label}_held", "${label}_other");
	my $pipeline = $node->pipeline(
		label => $label,
		broker => $kafka,
		tables => [ $held, $other ],
		options => { 'kafka.batch.num.messages' => 1 });

	$proxy->start('overtaking_proxy.py', $pipeline->topic($held), '--disarmed-by', $pipeline->topic($other));
	$node->sql("CREATE TABLE $_ (id int PRIMARY KEY, body text)") for $held, $other;
	$pipeline->create;
	return $pipeline;
}

subtest 'rows with a key' => sub {
	my $pipeline = pipeline_held_until_second_table('keyed');

	$node->sql('INSERT INTO keyed_held VALUES (1), (2), (3); INSERT INTO keyed_other VALUES (1)');
	is($proxy->wait_for(qw(sprung disarmed)), 'disarmed', 'the second waits for the first, while another topic goes on');
	is_deeply(row_ids($pipeline->delivered('keyed_held')), [ 1, 2, 3 ], 'all arrive, in order');
};

subtest 'a waiting row that is too large' => sub {
	my $pipeline = pipeline_held_until_second_table('large');

	$node->sql(
		"BEGIN; INSERT INTO large_held VALUES (1), (2); INSERT INTO large_other VALUES (1);
		 INSERT INTO large_held VALUES (3, @{[ noise(1_200_000) ]}), (4, '');
		 INSERT INTO large_other VALUES (2); COMMIT");
	$pipeline->reaches_status({ reason => 'event_blocked', blocked_table => 'large_held' },
		'it blocks the pipeline');
	is_deeply(
		[ map { row_ids($pipeline->records($_)) } qw(large_held large_other) ],
		[ [ 1, 2 ], [1] ],
		'once the rows before it have arrived, and with none after it sent');
};

done_testing();
