# A real broker with a policy for topics, a low limit on requests, and a quota.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Spool;
use Test::More;

my $kafka = OutboxCdc::Broker->start_with_policy('socket.request.max.bytes=300000');
my $node = OutboxCdc::Cluster->start_new('main');

# Each pipeline has a table of its own name.
sub start_pipeline
{
	my ($table, %options) = @_;

	$node->sql("CREATE TABLE $table (id int PRIMARY KEY, body text)");
	return $node->create_pipeline(
		label => $table,
		broker => $kafka,
		tables => [$table],
		options => { spool_early(), 'errors.policy' => 'dead_letter', %options });
}

# Rows of 10 kB that do not compress.
sub insert_sql
{
	my ($table, $first, $last) = @_;
	return "INSERT INTO $table SELECT id, @{[ noise(10_000, 'id') ]}
	        FROM generate_series($first, $last) id";
}

sub delivers_all
{
	my ($pipeline, $table, $count) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply(ids_in($pipeline->delivered($table)), [ 1 .. $count ], 'all arrives, in order');
	is(scalar letters($pipeline), 0, 'with no dead letter');
	$pipeline->call('drop');
	return;
}

# It takes a while for throttling to count, so this goes on beside the other subtests.
$kafka->run_tool('ConfigCommand',
	[qw(--alter --entity-type clients --entity-name thrifty --add-config producer_byte_rate=10000)]);
my $throttled = start_pipeline('throttled', 'kafka.client.id' => 'thrifty', 'kafka.batch.size' => 200_000);
$node->sql(insert_sql('throttled', 1, 300));

subtest 'a policy for topics' => sub {
	my $pipeline = start_pipeline('ruled', 'topic.creation.default.segment.bytes' => 2_000_000);

	ok(scalar $pipeline->offset_records, 'the offset topic is within it');
	like(
		$pipeline->check->{ 'topic ' . $pipeline->topic('ruled') }{detail},
		qr/cannot be created: segment.bytes is not editable/,
		"cdc_check finds that the user's setting is not");
	$node->sql(insert_sql('ruled', 1, 1));
	$pipeline->reaches_status(
		{ reason => 'kafka_error', detail => qr/not editable/, hint => qr/topic\.creation/ },
		'and so does the status');
	$pipeline->call('alter', { 'topic.creation.default.segment.bytes' => undef });
	delivers_all($pipeline, 'ruled', 1);
};

$throttled->reaches_status({ reason => 'kafka_throttled', health => 'warning', hint => qr/quota/ },
	'a quota has its own reason');

for my $delivery (qw(at_least_once exactly_once))
{
	subtest "batches above the limit on requests, $delivery" => sub {
		my $pipeline = start_pipeline($delivery, delivery => $delivery, 'kafka.linger.ms' => 100);
		my $name = $pipeline->name;

		write_backlog($pipeline, insert_sql($delivery, 1, 200));
		delivers_all($pipeline, $delivery, 200);
		like($node->log_text, qr/"$name" starts again: .*batch.size is lowered/, 'in smaller ones');
	};
}

subtest 'a record above it' => sub {
	my $pipeline = start_pipeline('huge');

	$node->sql("INSERT INTO huge VALUES (1, @{[ noise(500_000) ]})");
	$pipeline->reaches_status(
		{
			reason => 'kafka_request_too_large',
			detail => qr/about 500\d{3} bytes, and is for topic ".*huge"/,
			hint => qr/socket\.request\.max\.bytes.*kafka\.message\.max\.bytes/
		},
		'it has its own reason');
	spool_all($pipeline);
	is($pipeline->sql('SELECT count(*) FROM outbox_cdc.dead_letter'), 0, 'it is not blamed');
	$pipeline->call('alter', { 'kafka.message.max.bytes' => 290_000 });
	is(scalar letters($pipeline), 1, 'until the user has set the limit');
	$pipeline->call('drop');
};

subtest 'a quota' => sub {
	$throttled->reaches_status({ spool_bytes => qr/^[1-9]/ }, "the other subtests' WAL has made it spool");
	$throttled->call('alter', { 'kafka.client.id' => undef });
	delivers_all($throttled, 'throttled', 300);
};

done_testing();
