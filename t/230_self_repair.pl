# Under drift.action=repair a stale table is mended with nothing typed, and no more often than needed.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Snapshot;
use OutboxCdc::Stale;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

create_filled($node, 10, qw(burst quiet doomed));
create_filled($node, 200, qw(held fresh));
$node->sql(
	'CREATE TABLE parts (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
	 CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
	 CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (20);
	 INSERT INTO parts SELECT g, g FROM generate_series(0, 19) g;
	 CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL;
	 INSERT INTO keyless VALUES (1), (2);
	 CREATE TABLE logs (id int) PARTITION BY LIST (id);
	 CREATE TABLE old_logs (id int); ALTER TABLE old_logs REPLICA IDENTITY FULL;
	 INSERT INTO old_logs VALUES (1)');
my $pipeline = $node->create_pipeline(
	label => 'repair',
	tables => [qw(burst quiet doomed held parts keyless logs)],
	options => { 'snapshot.mode' => 'initial' });

sub kind_of_job { my ($table) = @_; return "@{ job_of($pipeline, $table) }{qw(cause task state)}"; }

subtest 'a burst of DDL' => sub {
	my $worker = $pipeline->status->{worker_pid};

	$node->sql(join ';', map { "ALTER TABLE burst ADD c$_ int DEFAULT $_" } 1 .. 5);
	topic_is_table($pipeline, 'burst', 'is repaired when cdc_wait() returns');
	is(rows_sent($pipeline, 'burst'), 20, 'once');
	is(kind_of_job('burst'), 'repair send done', 'by sending the rows');
	is($pipeline->status->{worker_pid}, $worker, 'in the same worker');
	is($pipeline->status->{health}, 'ok', 'the health is ok again');
};

subtest 'with nobody waiting' => sub {
	$node->sql('ALTER TABLE quiet ADD a int DEFAULT 1; ALTER TABLE quiet ADD b int DEFAULT 2');
	wait_until('it is repaired', sub { kind_of_job('quiet') eq 'repair send done' });
	wait_for_sync_state($pipeline, 'quiet', 'in_sync');
	topic_is_table($pipeline, 'quiet', 'the repair comes too', wait => 0);
};

subtest 'drift that returns soon after its repair' => sub {
	my $repairs = "FROM outbox_cdc.snapshot WHERE cause = 'repair' AND tbl = 'burst'::regclass";

	$node->sql('ALTER TABLE burst ADD d int DEFAULT 1');
	$pipeline->catch_up;
	$node->sql(
		"UPDATE outbox_cdc.snapshot SET requested_at = requested_at - interval '1 hour'
		  WHERE id IN (SELECT id $repairs)");

	# The other table has had only one repair, and shows that the manager has come by.
	$node->sql('ALTER TABLE burst ADD e int DEFAULT 1; ALTER TABLE quiet ADD e int DEFAULT 1');
	wait_until('the other table is repaired', sub { rows_sent($pipeline, 'quiet') == 30 });
	is(table_row($pipeline, 'burst')->{sync_state}, 'stale', 'rests after a long one');
	topic_is_table($pipeline, 'burst', 'unless cdc_wait() waits');
};

subtest 'a partition that a truncate has emptied' => sub {
	$node->sql('TRUNCATE low');
	topic_is_table($pipeline, 'parts', 'loses its keys');
	is(kind_of_job('parts'), 'repair mend done', 'by a comparison of the root');
	is(table_row($pipeline, 'parts')->{extra}, 10, 'which counts them');
	is(rows_sent($pipeline, 'parts'), 20, 'and sends no row');
};

subtest 'a table with no key' => sub {
	$node->sql('ALTER TABLE logs ATTACH PARTITION old_logs FOR VALUES IN (1)');
	$pipeline->catch_up;
	is(rows_sent($pipeline, 'logs'), 1, 'has the rows of a new partition sent');

	$node->sql('ALTER TABLE keyless ADD v int DEFAULT 1');
	ok(!waits_in_vain($pipeline), 'otherwise it is not waited for');
	like(table_row($pipeline, 'keyless')->{stale_reason}, qr/has no key/, 'it stays stale');
	is(rows_sent($pipeline, 'keyless'), 2, 'and is not sent twice');
	$node->sql('ALTER TABLE keyless ADD PRIMARY KEY (id)');
	ok(!waits_in_vain($pipeline), 'until it has a key');
	is(scalar(grep { defined $_->key } $pipeline->records('keyless')), 2, 'under which it is sent');
};

subtest 'a repair that a user interrupts' => sub {
	throttle($pipeline, 1);
	$node->sql('ALTER TABLE held ADD a int DEFAULT 1');
	wait_for_sync_state($pipeline, 'held', 'repairing');
	is($pipeline->status->{health}, 'warning', 'the health is not ok meanwhile');

	$pipeline->call('snapshot_pause');
	ok(waits_in_vain($pipeline), 'a paused one is not waited for');
	like(table_row($pipeline, 'held')->{stale_reason}, qr/paused/, 'and its table is stale');

	$pipeline->call('snapshot_cancel');
	throttle($pipeline, 0);
	ok(!waits_in_vain($pipeline), 'nor is a cancelled one');
	is(kind_of_job('held'), 'repair send cancelled', 'and no other takes its place');
	like($pipeline->status->{hint}, qr/was cancelled/, 'the hint says so');
	$pipeline->follow_hint(qr/cdc_snapshot/);
	topic_is_table($pipeline, 'held', 'and how to repair it');
};

subtest 'a dropped table' => sub {
	$pipeline->call('pause');
	$node->sql('ALTER TABLE doomed ADD a int DEFAULT 1; DROP TABLE doomed');
	$pipeline->call('resume');
	ok(!waits_in_vain($pipeline), 'is not waited for');
	is($node->sql("SELECT count(*) FROM outbox_cdc.problem WHERE mend <> 'none'"), 0,
		'and its drift ends');
};

subtest 'drift during a first snapshot' => sub {
	throttle($pipeline, 1);
	$pipeline->call('add_table', 'fresh');
	wait_for_job($pipeline, 'fresh', 1);
	is(table_row($pipeline, 'fresh')->{sync_state}, 'snapshotting', 'the snapshot shows');
	$node->sql('ALTER TABLE fresh ADD a int DEFAULT 1');
	wait_for_sync_state($pipeline, 'fresh', 'stale');
	throttle($pipeline, 0);
	topic_is_table($pipeline, 'fresh', 'is repaired after it');
};

subtest 'drift that never stops' => sub {
	my $writer = $node->session;

	$node->start_sql($writer,
		q{DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM high WHERE v = -1) LOOP
		    INSERT INTO low VALUES (1, 1); COMMIT; TRUNCATE low; COMMIT; PERFORM pg_sleep(0.3);
		  END LOOP; END $$});

	wait_for_sync_state($pipeline, 'parts', 'stale');
	ok(!waits_in_vain($pipeline), 'does not keep cdc_wait() waiting');
	$node->sql('UPDATE high SET v = -1 WHERE id = 10');
	$writer->quit;
	topic_is_table($pipeline, 'parts', 'and is repaired in the end');
};

subtest 'snapshot.mode=initial_only' => sub {
	my $once = $node->pipeline(
		label => 'once',
		tables => ['held'],
		options => { 'snapshot.mode' => 'initial_only', 'snapshot.max.rows.per.second' => 2 });

	$pipeline->call('drop');
	$once->sql($once->create_sql);
	wait_for_job($once, 'held', 1);
	$node->sql('ALTER TABLE held ADD b int DEFAULT 2');
	wait_for_sync_state($once, 'held', 'stale');
	throttle($once, 0);
	is($once->catch_up->status->{state}, 'finished', 'finishes although its table is stale');
};

done_testing();
