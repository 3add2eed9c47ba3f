# A snapshot says how far it has got, and goes on from there after whatever interrupts it.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use Test::More;

# At this rate the snapshot outlasts the test.
my $ROWS = 5000;
my $RATE = 20;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql(
	"CREATE TABLE big (id int PRIMARY KEY); CREATE TABLE items (id int PRIMARY KEY);
	 INSERT INTO big SELECT generate_series(1, $ROWS); ANALYZE big");
my $pipeline = $node->create_pipeline(
	label => 'progress',
	tables => ['items'],
	options => { 'snapshot.mode' => 'initial' });

sub streams
{
	my ($id, $test_name) = @_;

	$node->sql("INSERT INTO items VALUES ($id)");
	$node->wait_for(
		"bool_and(confirmed_flush_lsn >= '@{[ $node->wal_end ]}') FROM pg_replication_slots");
	return is(($pipeline->records('items'))[-1]->summary, inserts($id)->[0], $test_name);
}

# Asserts that the next rows follow what was stored, and returns once some have been sent.
sub goes_on_after
{
	my ($what, $interrupt) = @_;

	wait_for_job($pipeline, 'big', job_of($pipeline, 'big')->{rows_done} + 4);
	$node->wait_for('max(sent_within) > 0 FROM outbox_cdc.snapshot_cursor');
	my $stored = $node->sql('SELECT max(sent_within) FROM outbox_cdc.snapshot_cursor');
	my $before = record_count($pipeline, 'big');

	$interrupt->();
	wait_for_job($pipeline, 'big', $before + 4);
	my $ids = ids_read($pipeline->records('big'));
	return is_deeply([ grep { $_ <= $stored } @$ids[ $before .. $#$ids ] ],
		[], "after $what, no row before the cursor is sent again");
}

subtest 'under way' => sub {
	$pipeline->call('add_table', 'big', { 'snapshot.max.rows.per.second' => $RATE });
	my $job = wait_for_job($pipeline, 'big', 10);

	is_deeply([ @$job{qw(state cause rows_estimated)} ], [ 'running', 'added', $ROWS ], 'the job');
	cmp_ok(abs($job->{percent} - 100 * $job->{rows_done} / $ROWS), '<', 0.1, 'its percentage');
	ok($job->{rows_per_second} > 0 && $job->{rows_per_second} < 2 * $RATE, 'its limited rate');
	like($job->{time_left}, qr/\A(?!00:00:)\d\d:\d\d:\d\d\z/, 'minutes are left');
	$pipeline->reaches_status({ state => 'snapshotting', health => 'ok' }, 'the pipeline');
	is($pipeline->call('wait', '0.1 s'), 'f', 'cdc_wait() waits for it');
	streams(1, 'changes flow and the slot advances');

	my $reader = "FROM pg_stat_activity WHERE backend_type = 'outbox_cdc reader'";
	ok($node->wait_for("xact_start IS NULL AND backend_xmin IS NULL $reader"),
		'no transaction lasts from one chunk to the next');
};

subtest 'paused' => sub {
	is($pipeline->call('snapshot_pause', 'items'), 0, 'a finished job is not paused');
	is($pipeline->call('snapshot_pause'), 1, 'the other is');
	ok(waits_in_vain($pipeline), 'cdc_wait() gives up');
	streams(2, 'changes flow');
	my $sent = record_count($pipeline, 'big');

	streams(3, 'and go on');
	is(record_count($pipeline, 'big'), $sent, 'but no rows');
	is(job_of($pipeline, 'big')->{state}, 'paused', 'the status says so');
};

subtest 'interrupted' => sub {
	is($pipeline->call('snapshot_resume', 'big'), 1, 'the job is resumed');
	goes_on_after('the loss of the publisher',
		sub { send_signal('KILL', $pipeline->status->{publisher_pid}) });
	goes_on_after('a crash', sub { $node->stop('immediate'); $node->start });
};

subtest 'dumped' => sub {
	my $dump = $node->basedir . '/dump.sql';

	$node->command_ok([ 'pg_dump', "--file=$dump", 'postgres' ], 'pg_dump');
	my $text = PostgreSQL::Test::Utils::slurp_file($dump);
	like($text, qr/^\d+\t\S+\tpublic\.big\tadded\t\\N\tpending\t/m, 'the dump has the job');
	unlike($text, qr/snapshot_cursor/, 'and not its cursor');
};

subtest 'with no free background worker' => sub {

	# The launcher, the manager, the worker and its reader.
	$node->configure('max_worker_processes = 4', 'max_logical_replication_workers = 0');
	$node->restart;
	wait_for_job($pipeline, 'big', 'running');
	my $other = $node->pipeline(label => 'other', tables => ['items']);

	$node->sql($other->create_sql);
	$other->reaches_status({ state => 'streaming' }, "another pipeline takes the reader's place");
	$pipeline->reaches_status({ state => 'snapshotting', reason => 'no_free_worker' },
		'the status says so');
	streams(4, 'changes flow');

	$other->call('drop');
	$pipeline->reaches_status({ state => 'snapshotting', reason => undef }, 'until one is free');
};

subtest 'finished' => sub {
	$pipeline->call('add_table', 'big', { 'snapshot.max.rows.per.second' => 0 });
	my $ids = ids_read($pipeline->delivered('big'));
	my $job = job_of($pipeline, 'big');

	is_deeply([ uniq @$ids ], [ 1 .. $ROWS ], 'every row has been sent');
	is_deeply(
		[ @$job{qw(state rows_done rows_estimated percent time_left)} ],
		[ 'done', $ROWS, $ROWS, 100, '00:00:00' ],
		'and counted once');
	ok( $node->wait_for(
			"NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'outbox_cdc reader')"),
		'the reader leaves');
};

subtest 'cancelled' => sub {
	$pipeline->call('add_table', 'big', { 'snapshot.max.rows.per.second' => $RATE });
	for my $call (qw(snapshot_cancel remove_table))
	{
		$pipeline->call('snapshot', 'big');
		wait_for_job($pipeline, 'big', 1);
		$pipeline->call($call, 'big');
		is(job_of($pipeline->catch_up, 'big')->{state}, 'cancelled', "by cdc_$call()");
		is($pipeline->call('snapshot_resume'), 0, 'for good');
	}
};

done_testing();
