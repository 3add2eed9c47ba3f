# A broker that accepts connections and never answers holds up nothing in the database.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $LIMIT_SECONDS = 5;
my $ROWS = 20_000;

my $kafka = OutboxCdc::Broker->start_private;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE DATABASE scratch');
$node->create_database('doomed');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)', $_) for qw(postgres doomed);

# The small queue leaves each worker stuck in the middle of a transaction.
my %shape =
  (broker => $kafka, tables => ['items'], options => { 'max.queue.size.in.bytes' => 65536 });
my $kept = $node->create_pipeline(%shape, label => 'kept');
my $dropped = $node->create_pipeline(%shape, label => 'dropped');
my $doomed = $node->create_pipeline(%shape, label => 'doomed', database => 'doomed');

sub is_prompt
{
	my ($what, $action) = @_;
	return cmp_ok(seconds_taken($action), '<', $LIMIT_SECONDS, "$what is prompt");
}

sub write_into_frozen_kafka
{
	my ($first, $last, @writers) = @_;

	$_->catch_up for @writers;
	$kafka->freeze;
	$_->sql("INSERT INTO items SELECT generate_series($first, $last)") for @writers;
	return;
}

sub shuts_down_promptly
{
	my $publisher = $kept->status->{publisher_pid};

	is_prompt('a fast shutdown', sub { $node->stop('fast') });
	ok(!is_running($publisher), 'it leaves no publisher');
	$node->start;
	return;
}

$_->sql('INSERT INTO items VALUES (0)') for $kept, $doomed;
$dropped->catch_up;

subtest 'once the outage is known' => sub {
	write_into_frozen_kafka(1, $ROWS, $kept, $doomed);
	$_->wait_for_status({ reason => 'kafka_unreachable' }) for $kept, $dropped, $doomed;

	is_prompt('DROP DATABASE of another database', sub { $node->sql('DROP DATABASE scratch') });
	is_prompt("DROP DATABASE of a pipeline's", sub { $node->sql('DROP DATABASE doomed') });
	is_prompt('cdc_drop()', sub { $dropped->call('drop') });
	is_deeply($node->slot_names, [ $kept->slot_name ], 'both slots are gone');
	shuts_down_promptly();
};

subtest 'with a worker that has never reached Kafka' => sub {
	$kept->wait_for_status({ publisher_pid => qr/\d/ });
	shuts_down_promptly();
	$kafka->thaw;
};

subtest 'before the outage is known' => sub {
	$node->sql('CREATE DATABASE scratch');
	write_into_frozen_kafka($ROWS + 1, 2 * $ROWS, $kept);
	is_prompt('DROP DATABASE of another database', sub { $node->sql('DROP DATABASE scratch') });
	shuts_down_promptly();
	$kafka->thaw;

	write_into_frozen_kafka(2 * $ROWS + 1, 3 * $ROWS, $kept);
	is_prompt('cdc_pause()', sub { $kept->call('pause') });
	is($node->sql('SELECT active FROM pg_replication_slots'), 'f', 'it releases the slot');
	$kafka->thaw;
	$kept->call('resume');
};

subtest 'with one batch in flight and the next one due' => sub {
	$kept->call('alter', { 'kafka.batch.num.messages' => 10 });

	# A new publisher sends its first record alone.
	$kept->sql("INSERT INTO items VALUES (3 * $ROWS + 1)");
	write_into_frozen_kafka(3 * $ROWS + 2, 3 * $ROWS + 100, $kept);

	# A thread that spins never sleeps, and an idle one only about once a second.
	my $publisher = $kept->status->{publisher_pid};
	my $before = times_asleep($publisher, qr/^rdk:broker/);
	ok(eventually(sub { times_asleep($publisher, qr/^rdk:broker/) > $before + 2000 }),
		'librdkafka sleeps between its looks at the connection');
	$kafka->thaw;
};

is_deeply(
	summaries(first_appearances($kept->delivered('items'))),
	inserts(0 .. 3 * $ROWS + 100),
	'nothing is lost');

done_testing();
