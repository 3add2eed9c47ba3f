# cdc_status() is right whatever has become of the worker, and names what holds the slot.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use Test::More;

my $MB = 1024 * 1024;

my $node = OutboxCdc::Cluster->start_small(
	'main',
	'max_prepared_transactions = 1',
	'logical_decoding_work_mem = 64kB',
	'autovacuum_freeze_max_age = 100000');

$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE DATABASE other');
$node->sql('CREATE TABLE unrelated (id int)', 'other');
my $pipeline = $node->create_pipeline(tables => ['items']);
my $name = $pipeline->name;

sub holds
{
	my ($condition, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $answer = $node->sql("SELECT $condition FROM cdc_status() WHERE name = '$name'");
	return is($answer, 't', $test_name) || diag explain $pipeline->status;
}

sub open_writer
{
	my $session = $node->session('other');
	my $pid = $session->query_safe('SELECT pg_backend_pid()');

	$session->query_safe('BEGIN; INSERT INTO unrelated VALUES (1)');
	return ($session, $pid);
}

subtest 'streaming' => sub {
	$node->sql('INSERT INTO items VALUES (1), (2)');
	$pipeline->catch_up;
	holds(q{(state, health, active, events_published) = ('streaming', 'ok', true, 2)},
		'is healthy');
	holds('num_nonnulls(reason, hint, last_error, blocked_by, blocked_event) = 0',
		'with no complaint');
	holds('start_lsn < confirmed_flush_lsn AND confirmed_flush_lsn <= offset_lsn',
		'the positions are in order');

	my $worker = $pipeline->status->{worker_pid};
	is( $node->sql(
			q{SELECT backend_type, state, query FROM pg_stat_activity
			  WHERE backend_type LIKE 'outbox_cdc %' AND coalesce(datname, 'postgres') = 'postgres'
			  ORDER BY 1}),
		join("\n",
			'outbox_cdc launcher|idle|guarding WAL retention',
			'outbox_cdc manager|idle|looking after 1 pipeline',
			'outbox_cdc worker|active|streaming'),
		'pg_stat_activity says what each process does');
	like($node->sql("SELECT application_name FROM pg_stat_activity WHERE pid = $worker"),
		qr/$name/, "and names the worker's pipeline");
	is($node->sql('SELECT total_txns > 0 AND total_bytes > 0 FROM pg_stat_replication_slots'),
		't', 'pg_stat_replication_slots counts its work');
};

subtest 'a transaction that spills' => sub {
	my $writer = $node->session;

	holds('spill_bytes = 0', 'nothing is spilled before');
	$writer->query_safe('BEGIN; INSERT INTO items SELECT generate_series(100, 5000)');
	$pipeline->catch_up;
	holds('spill_bytes > 64 * 1024', 'its files are counted');
	$writer->query_safe('ROLLBACK');
	$writer->quit;
	$pipeline->catch_up;
	holds('spill_bytes = 0', 'until it ends');
};

subtest 'a long transaction in another database' => sub {
	$pipeline->call('alter', { 'wal.warn.size' => '2MB' });
	my ($writer, $pid) = open_writer();

	$node->write_unrelated_megabytes(3);
	$pipeline->catch_up;
	holds("lag_bytes < $MB AND retained_wal_bytes > 3 * $MB", 'retains WAL without any lag');
	my $status = $pipeline->reaches_status({ blocked_by_pid => $pid }, 'its process is named');
	like($status->{blocked_by}, qr/in database other, open for/, 'with its database');
	is($status->{reason}, 'wal_retention', 'past wal.warn.size it is the reason');

	$pipeline->follow_hint(qr/pg_terminate_backend\($pid\)/);
	$pipeline->reaches_status({ health => 'ok', blocked_by => undef }, 'the hint frees the WAL');
	$writer->{run}->kill_kill;
};

subtest 'a prepared transaction' => sub {
	$node->sql("BEGIN; INSERT INTO unrelated VALUES (1); PREPARE TRANSACTION 'it''s stuck'",
		'other');
	$node->write_unrelated_megabytes(3);
	$pipeline->catch_up;
	my $status = $pipeline->reaches_status(
		{
			blocked_by => qr/prepared transaction 'it''s stuck' in database other/,
			blocked_by_pid => undef
		},
		'is named');

	$node->sql(($status->{hint} =~ /(ROLLBACK PREPARED '.*')/)[0], 'other');
	$pipeline->reaches_status({ health => 'ok', blocked_by => undef }, 'the hint frees the WAL');
	$pipeline->call('alter', { 'wal.warn.size' => undef });
};

subtest 'a stopped worker, and a slot that cannot be created' => sub {
	my $worker = $pipeline->catch_up->status->{worker_pid};
	my ($writer, $pid) = open_writer();
	my $waiting = $node->pipeline(label => 'waiting', tables => ['items']);

	send_signal('STOP', $worker);
	$node->sql($waiting->create_sql);
	$node->write_unrelated_megabytes(1);
	$waiting->reaches_status(
		{
			state => 'starting',
			health => 'warning',
			reason => 'waiting_for_transaction',
			blocked_by_pid => $pid,
			hint => qr/pg_terminate_backend\($pid\)/
		},
		'the transaction that blocks the slot is named');
	$writer->query_safe('COMMIT');
	$writer->quit;
	is($waiting->catch_up->status->{health}, 'ok', 'until it ends');
	$waiting->call('drop');

	$pipeline->reaches_status(
		{ health => 'warning', reason => 'worker_stuck', hint => qr/$worker/ },
		'a worker that makes no progress is not healthy');
	holds("lag_bytes > $MB AND lag_time BETWEEN '5 s' AND now() - pg_postmaster_start_time()",
		'its lag grows in bytes and in time');
	send_signal('CONT', $worker);
	$pipeline->catch_up;
	holds("health = 'ok' AND lag_bytes < $MB AND lag_time < '5 s'", 'and falls when it goes on');
};

subtest 'a dead worker' => sub {
	my $manager = $node->pid_of('manager');

	# Otherwise another would start at once.
	send_signal('STOP', $manager);
	$node->sql('SELECT pg_terminate_backend(worker_pid, 60000) FROM cdc_status()');
	$node->write_unrelated_megabytes(1);
	holds(q{(state, health, reason, active) = ('retrying', 'warning', 'worker_terminated', false)},
		'is not shown as streaming');
	holds("num_nonnulls(worker_pid, publisher_pid) = 0 AND lag_bytes > $MB", 'and falls behind');
	send_signal('CONT', $manager);
	is($pipeline->catch_up->status->{health}, 'ok', 'until another takes over');
};

sub retries_with
{
	my ($fault, $reason, $message) = @_;
	my $status = $pipeline->catch_up->status;
	my $manager = $node->pid_of('manager');

	# Otherwise the next worker would end the problem at once.
	send_signal('STOP', $manager);
	$fault->($status);
	$pipeline->reaches_status({ state => 'retrying', worker_pid => undef, last_error => $message },
		'last_error has the cause');
	is($node->sql("SELECT count(*) FROM cdc_problems() WHERE reason = '$reason'"),
		1, "the problem is $reason");
	send_signal('CONT', $manager);
	is($pipeline->catch_up->status->{health}, 'ok', 'until another worker takes over');
	return;
}

subtest 'a dead publisher' => \&retries_with,
  sub { send_signal('KILL', $_[0]{publisher_pid}) }, 'publisher_exited', qr/lost the publisher/;
subtest 'an error with no reason of its own' => \&retries_with,
  sub { $node->sql("SELECT pg_cancel_backend($_[0]{worker_pid})") }, 'worker_error', qr/canceling/;

subtest 'paused' => sub {
	$pipeline->call('pause');
	$node->write_unrelated_megabytes(2);
	holds(q{(state, health, active) = ('paused', 'ok', false)}, 'is healthy');
	holds(q{reason IS NULL AND strpos(hint, format('SELECT cdc_resume(%L)', name)) > 0},
		'and says how to go on');
	is( $node->sql(
			q{SELECT (c.restart_lsn, c.confirmed_flush_lsn, catalog_xmin_age)
					 = (s.restart_lsn, s.confirmed_flush_lsn, age(catalog_xmin))
				 AND offset_lsn = s.confirmed_flush_lsn
				 AND retained_wal_bytes - lag_bytes = s.confirmed_flush_lsn - s.restart_lsn
			  FROM cdc_status() c JOIN pg_replication_slots s USING (slot_name)}),
		't',
		'and agrees with pg_replication_slots');

	holds("wal_limited_by = 'disk' AND wal_headroom_bytes > 0 AND time_to_limit > '0'",
		'with no limit set, the disk is the limit');
	$node->set('max_slot_wal_keep_size', '100MB');
	holds(
		"wal_limited_by = 'max_slot_wal_keep_size'
		 AND wal_headroom_bytes + retained_wal_bytes = 100 * $MB",
		'or max_slot_wal_keep_size');
	$pipeline->call('alter', { 'wal.limit.size' => '200MB' });
	holds("wal_limited_by = 'max_slot_wal_keep_size'", 'a further limit does not count');
	$pipeline->call('alter', { 'wal.limit.size' => '50MB' });
	holds(
		"wal_limited_by = 'wal.limit.size' AND wal_headroom_bytes + retained_wal_bytes = 50 * $MB",
		'a nearer one does');

	# The rate is that of the last minute, in which between 2 and 30 MB were written.
	holds("time_to_limit BETWEEN '1 s' AND '25 min'", 'the forecast follows the WAL rate');
	$pipeline->call('alter', { 'wal.limit.size' => '1MB' });
	holds("wal_headroom_bytes = 0 AND time_to_limit = '0'", 'past the limit nothing is left');
	$pipeline->call('alter', { 'wal.limit.size' => undef });
};

subtest 'an old catalog_xmin' => sub {
	$node->sql(
		q{SET synchronous_commit = off;
		  DO $$ BEGIN FOR i IN 1..100000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$});
	holds("catalog_xmin_age > 100000 AND (health, reason) = ('warning', 'catalog_xmin_age')",
		'is a warning past autovacuum_freeze_max_age');
};

done_testing();
