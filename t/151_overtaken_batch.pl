# A broker that does not yet know a producer takes its second batch after turning down the first.
# librdkafka then reports both as delivered. The publisher prevents that where it can foresee the
# partition, and elsewhere must not believe the report.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Poison;
use OutboxCdc::Proxy;
use OutboxCdc::Record;
use Test::More;

my $proxy = OutboxCdc::Proxy->with_private_broker;
my $kafka = $proxy->broker;
my $node = OutboxCdc::Cluster->start_new('main');

# Of three rows, each a batch, two share one of the two partitions.
sub overtaken_records
{
	my ($table, $key, %options) = @_;
	my $pipeline = $node->pipeline(
		label => $table,
		broker => $kafka,
		tables => [$table],
		options => { 'kafka.batch.num.messages' => 1, 'topic.partitions' => 2, %options });

	$proxy->start('overtake', $pipeline->topic($table));
	$node->sql("CREATE TABLE $table (id int $key); ALTER TABLE $table REPLICA IDENTITY FULL");
	$pipeline->create;
	$node->sql("INSERT INTO $table VALUES (1), (2), (3)");
	$proxy->wait_for('sprung');
	return $pipeline->delivered($table);
}

my @keyless = overtaken_records('keyless', '');
is_deeply([ sort @{ row_ids(first_appearances(@keyless)) } ],
	[ 1, 2, 3 ], 'rows without a key all arrive, and dropping the ids seen before leaves each once');

my @once = overtaken_records('once', 'PRIMARY KEY', delivery => 'exactly_once');
is_deeply([ sort @{ row_ids(@once) } ], [ 1, 2, 3 ], 'under exactly_once each arrives once');

# Kafka has no record of the first table until one of the second has been sent.
sub pipeline_held_until_second_table
{
	my ($label, $prepare) = @_;
	my ($held, $other) = ("${label}_held", "${label}_other");
	my $pipeline = $node->pipeline(
		label => $label,
		broker => $kafka,
		tables => [ $held, $other ],
		options => { 'kafka.batch.num.messages' => 1 });

	$node->sql("CREATE TABLE $_ (id int PRIMARY KEY, body text)") for $held, $other;
	$pipeline->create;
	$prepare->($pipeline) if $prepare;

	# To store the next offset the publisher connects again, and so learns of any new partition.
	$proxy->start('overtake', $pipeline->topic($held), $pipeline->topic($other));
	$node->write_unrelated_megabytes(1);
	return $pipeline->catch_up;
}

subtest 'rows with a key' => sub {
	my $pipeline = pipeline_held_until_second_table('keyed');

	$node->sql('INSERT INTO keyed_held VALUES (1), (2), (3); INSERT INTO keyed_other VALUES (1)');
	is($proxy->wait_for(qw(sprung disarmed)), 'disarmed', 'the second waits for the first, while another topic goes on');
	is_deeply(row_ids($pipeline->delivered('keyed_held')), [ 1, 2, 3 ], 'all arrive, in order');
};

subtest 'a partition that was added under a running publisher' => sub {
	my ($id) = @{ row_ids(grep { $_->partition == 1 } @once) };
	my $pipeline = pipeline_held_until_second_table(
		'grown',
		sub {
			$node->sql('INSERT INTO grown_held VALUES (0)');
			$kafka->topic_tool($_[0]->catch_up->topic('grown_held'), '--alter', '--partitions', 2);
		});

	$node->sql(
		"BEGIN; INSERT INTO grown_held VALUES ($id); UPDATE grown_held SET body = '' WHERE id = $id;
		 INSERT INTO grown_other VALUES (1); COMMIT");
	is($proxy->wait_for(qw(sprung disarmed)), 'disarmed', 'its second record waits too');
	is_deeply(
		summaries(grep { $_->partition == 1 } $pipeline->delivered('grown_held')),
		[ map { qq($_ {"id":$id}) } qw(c u) ],
		'so the key keeps its order');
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
