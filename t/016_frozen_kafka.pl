# A broker that accepts connections and never answers holds up nothing in the database.
use strict;
use warnings;

use List::Util qw(max min);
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

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# The small queue leaves each worker stuck in the middle of a transaction.
my %shape =
  (broker => $kafka, tables => ['items'], options => { 'max.queue.size.in.bytes' => 65536 });
my $kept = $node->create_pipeline(%shape, label => 'kept');
my $last_id = 0;

# Takes a scenario that returns the seconds that each of its steps took. A step that waits for Kafka
# does so every time, and a busy machine only adds to that, so the best time of each step counts.
sub steps_are_prompt
{
	my ($scenario) = @_;
	my %best;

	attempt_until(
		'every step is prompt',
		sub {
			my %taken = $scenario->(@_);

			$best{$_} = min($taken{$_}, $best{$_} // ()) for keys %taken;
			return max(values %best) < $LIMIT_SECONDS;
		});
	cmp_ok($best{$_}, '<', $LIMIT_SECONDS, "$_ is prompt") for sort keys %best;
	return;
}

sub write_into_frozen_kafka
{
	my ($rows, @writers) = @_;

	$_->catch_up for @writers;
	$kafka->freeze;
	$_->sql("INSERT INTO items SELECT $last_id + generate_series(1, $rows)") for @writers;
	$last_id += $rows;
	return;
}

sub time_drop_of
{
	my ($database) = @_;
	return seconds_taken(sub { $node->sql("DROP DATABASE $database") });
}

sub time_shutdown
{
	my $publisher = $kept->wait_for_status({ publisher_pid => qr/\d/ })->{publisher_pid};
	my $taken = seconds_taken(sub { $node->stop('fast') });

	ok(!is_running($publisher), 'a shutdown leaves no publisher');
	$node->start;
	return $taken;
}

sub once_outage_is_known
{
	my ($attempt) = @_;
	my %taken;

	$node->sql('CREATE DATABASE scratch');
	$node->create_database('doomed');
	$node->sql('CREATE TABLE items (id int PRIMARY KEY)', 'doomed');
	my $dropped = $node->create_pipeline(%shape, label => "dropped$attempt");
	my $doomed = $node->create_pipeline(%shape, label => "doomed$attempt", database => 'doomed');

	# A topic that exists lets the publisher fill its queue.
	$last_id++;
	$_->sql("INSERT INTO items VALUES ($last_id)") for $kept, $doomed;
	$dropped->catch_up;
	write_into_frozen_kafka($ROWS, $kept, $doomed);
	$_->wait_for_status({ reason => 'kafka_unreachable' }) for $kept, $dropped, $doomed;

	$taken{'DROP DATABASE of another database'} = time_drop_of('scratch');
	$taken{"DROP DATABASE of a pipeline's"} = time_drop_of('doomed');
	$taken{'cdc_drop()'} = seconds_taken(sub { $dropped->call('drop') });
	is_deeply($node->slot_names, [ $kept->slot_name ], 'both slots are gone');
	$taken{'a fast shutdown'} = time_shutdown();
	$taken{'another, whose worker has never reached Kafka,'} = time_shutdown();
	$kafka->thaw;
	return %taken;
}

sub before_outage_is_known
{
	my %taken;

	$node->sql('CREATE DATABASE scratch');
	write_into_frozen_kafka($ROWS, $kept);
	$taken{'DROP DATABASE of another database'} = time_drop_of('scratch');
	$taken{'a fast shutdown'} = time_shutdown();
	$kafka->thaw;

	write_into_frozen_kafka($ROWS, $kept);
	$taken{'cdc_pause()'} = seconds_taken(sub { $kept->call('pause') });
	is($node->sql('SELECT active FROM pg_replication_slots'), 'f', 'a pause releases the slot');
	$kafka->thaw;
	$kept->call('resume');
	return %taken;
}

subtest 'once the outage is known' => \&steps_are_prompt, \&once_outage_is_known;
subtest 'before the outage is known' => \&steps_are_prompt, \&before_outage_is_known;

subtest 'with one batch in flight and the next one due' => sub {
	$kept->call('alter', { 'kafka.batch.num.messages' => 10 });

	# A new publisher sends its first record alone.
	$kept->sql('INSERT INTO items VALUES (' . ++$last_id . ')');
	write_into_frozen_kafka(99, $kept);

	# A thread that spins never sleeps, and an idle one only about once a second.
	my $publisher = $kept->status->{publisher_pid};
	my $before = times_asleep($publisher, qr/^rdk:broker/);
	ok(eventually(sub { times_asleep($publisher, qr/^rdk:broker/) > $before + 2000 }),
		'librdkafka sleeps between its looks at the connection');
	$kafka->thaw;
};

is_deeply(
	summaries(first_appearances($kept->delivered('items'))),
	inserts(1 .. $last_id),
	'nothing is lost');

done_testing();
