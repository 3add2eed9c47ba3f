# The worker reads no further than Kafka lets it, between transactions and inside one.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Record;
use Test::More;

my $kafka = OutboxCdc::Broker->start_private;
my $node = OutboxCdc::Cluster->start_new('main', 'logical_decoding_work_mem = 1MB');

$node->sql(
	'CREATE TABLE backlog (id int PRIMARY KEY, filler text); CREATE TABLE bulk (id int PRIMARY KEY)'
);
my $pipeline = $node->create_pipeline(
	broker => $kafka,
	tables => [qw(backlog bulk)],
	options => { 'max.queue.size.in.bytes' => 65536 });

sub slot_statistic
{
	my ($column) = @_;
	return $node->sql("SELECT $column FROM pg_stat_replication_slots");
}

subtest 'a backlog while Kafka is down' => sub {
	my $transactions = 400;

	# With its topic in place, the publisher has only its full queue to stop it.
	$node->sql('INSERT INTO backlog VALUES (0)');
	$pipeline->catch_up;
	my $decoded_before = slot_statistic('total_txns');
	$kafka->crash;

	# Each event is 100 kB, so together they are far more than the queue and the socket hold.
	$node->sql(join '',
		map { "INSERT INTO backlog VALUES ($_, repeat('x', 100000));\n" } 1 .. $transactions);
	my $worker = $pipeline->wait_for_status({ reason => 'kafka_unreachable', worker_pid => qr/\d/ })
	  ->{worker_pid};

	# Without back-pressure it would go to sleep only at the end of the WAL.
	$node->wait_for(
		"(SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = $worker)");
	cmp_ok(
		slot_statistic('total_txns') - $decoded_before,
		'<',
		$transactions / 2,
		'the worker has stopped reading');

	$kafka->start;
	is_deeply(
		summaries(first_appearances($pipeline->delivered('backlog'))),
		inserts(0 .. $transactions),
		'the backlog arrives in order');
};

subtest 'a large transaction that is interrupted' => sub {
	my $rows = 100_000;
	my %interruptions = (
		'its publisher is killed' => sub { send_signal('KILL', $_[0]{publisher_pid}) },
		'its worker is terminated' =>
		  sub { $node->sql("SELECT pg_terminate_backend($_[0]{worker_pid})") },
		'the pipeline is paused' => sub { $pipeline->call($_) for qw(pause resume) },
		'the server crashes' => sub { $node->stop('immediate'); $node->start });

	# One small queue a second: the transaction cannot finish while this is set.
	$pipeline->call('alter', { 'kafka.linger.ms' => 1000 });
	$pipeline->catch_up;
	$node->sql("INSERT INTO bulk SELECT generate_series(1, $rows)");
	my $written = $node->lsn('flush');

	for my $interruption (sort keys %interruptions)
	{
		my $sent = $pipeline->wait_for_status({ state => 'streaming', publisher_pid => qr/\d/ })
		  ->{events_published};
		my $status = $pipeline->wait_for_status({ events_published => sub { $_[0] > $sent } });

		$interruptions{$interruption}->($status);
		$pipeline->wait_for_status({ worker_pid => sub { $_[0] != $status->{worker_pid} } });
		is($node->sql("SELECT confirmed_flush_lsn < '$written' FROM pg_replication_slots"),
			't', "the slot does not pass it when $interruption");
	}
	my $partial = first_appearances($pipeline->records('bulk'));
	ok($partial > 0 && $partial < $rows, "Kafka has only a part: $partial rows");

	$pipeline->call('alter', { 'kafka.linger.ms' => undef, 'max.queue.size.in.bytes' => undef });
	is_deeply(
		summaries(first_appearances($pipeline->delivered('bulk'))),
		inserts(1 .. $rows),
		'in the end it has every row, in order, under one id each');
	cmp_ok(slot_statistic('spill_txns'), '>', 0, 'the transaction did not fit in memory');
};

done_testing();
