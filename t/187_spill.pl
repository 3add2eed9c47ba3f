# Spill files keep a floor of free space, never fail the application, and go with their worker.
use strict;
use warnings;

use OutboxCdc::SmallDisk (data => 200);

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use Test::More;

my $RESERVE_MB = 25;

# Some 6 MB of WAL and table, and 22 MB of spill files.
my $ROWS = 130_000;

my $disk = OutboxCdc::SmallDisk->named('data');

# No checkpoint changes the free space behind the test's back.
my $node = $disk->start_server('main', undef, 'logical_decoding_work_mem = 2MB',
	'max_wal_size = 1GB', 'autovacuum = off');

$node->sql(
	'CREATE TABLE items (id int PRIMARY KEY);
	 CREATE TABLE bulk (id int);
	 ALTER TABLE bulk REPLICA IDENTITY FULL');

my $pipeline = $node->create_pipeline(tables => [ 'items', 'bulk' ]);
my $COPY = "COPY bulk FROM PROGRAM 'seq $ROWS'";

sub spill_files
{
	my @files = glob $node->data_dir . '/pg_replslot/*/*.spill';
	return scalar @files;
}

# A commit after it has the WAL flushed.
sub begin_bulk
{
	my $session = $node->session;

	$session->query_safe("BEGIN; $COPY");
	$node->sql('SELECT pg_current_xact_id(), pg_switch_wal()');
	return $session;
}

sub runs_out_of_room
{
	my ($test_name) = @_;

	return $pipeline->reaches_status(
		{
			state => 'retrying',
			reason => 'no_room_to_spill',
			detail => qr/decoding transaction \d+ takes at least \d+ [kM]B of spill files/,
			hint => qr/logical_decoding_work_mem/,
			spill_bytes => 0,
			refusing_writes => 0
		},
		$test_name);
}

sub events { return $pipeline->catch_up->status->{events_published}; }

subtest 'removed with the worker' => sub {
	my $session = begin_bulk();
	my $spilled = { spill_bytes => sub { $_[0] > 10_000_000 } };

	$pipeline->wait_for_status($spilled);
	$pipeline->call('pause');
	is(spill_files(), 0, 'by cdc_pause');

	$pipeline->call('resume');
	my $worker = $pipeline->wait_for_status($spilled)->{worker_pid};
	my $manager = $node->pid_of('manager');

	# Otherwise the next worker would remove them.
	send_signal('STOP', $manager);
	$node->sql("SELECT pg_terminate_backend($worker, 60000)");
	is(spill_files(), 0, 'by pg_terminate_backend');
	send_signal('CONT', $manager);

	$pipeline->wait_for_status($spilled);
	$disk->leave_free($RESERVE_MB - 1);
	runs_out_of_room('when something else needs the room');
	$session->query_safe('ROLLBACK');
	$session->quit;
	$pipeline->reaches_status({ state => 'streaming' }, 'a rollback gets the pipeline going');
	$disk->remove_ballast;
};

subtest 'a transaction that does not fit' => sub {
	my $before = events();

	$disk->leave_free($RESERVE_MB + 15);
	is($node->error_of($COPY), '', "the application's COPY passes");
	runs_out_of_room('the status says why the pipeline waits');
	is($node->error_of('INSERT INTO items VALUES (1)'), '', 'so do later writes');

	$node->wait_for(q{EXISTS (SELECT FROM pg_stat_activity WHERE query = 'waiting for disk space')});
	my $worker = $pipeline->status->{worker_pid};
	is($pipeline->call('wait', '1 s'), 'f', 'nothing is delivered');
	is($pipeline->status->{worker_pid}, $worker, 'and nothing is tried again meanwhile');

	$disk->remove_ballast;
	$pipeline->reaches_status({ state => 'streaming' }, 'it goes on when there is room');
	is(events() - $before, $ROWS + 1, 'with every row');
};

subtest 'what has been rolled back takes no room' => sub {
	my $before = events();

	$pipeline->call('pause');
	$node->sql(
		"BEGIN; INSERT INTO items VALUES (2);
		 SAVEPOINT s; $COPY; ROLLBACK TO s;
		 COPY bulk FROM PROGRAM 'seq 20000'; COMMIT");
	$disk->leave_free($RESERVE_MB + 10);
	$pipeline->call('resume');
	is(events() - $before, 20_001, 'and the rest of its transaction is delivered');
	$disk->remove_ballast;
};

subtest 'nor does what has been delivered' => sub {
	my $holder = $node->session;

	# This keeps restart_lsn before the COPY, so that the next worker reads it again.
	$holder->query_safe('BEGIN; INSERT INTO items VALUES (3)');
	$node->sql($COPY);
	my $before = events();

	$pipeline->call('pause');
	$disk->leave_free($RESERVE_MB + 5);
	$holder->query_safe('COMMIT');
	$holder->quit;
	$pipeline->call('resume');
	is(events() - $before, 1, 'only the transaction that was still open is sent');
	$disk->remove_ballast;
};

subtest 'more memory instead' => sub {
	my $before = events();

	$disk->leave_free($RESERVE_MB + 15);
	$node->sql($COPY);
	runs_out_of_room('the pipeline waits');
	$node->set('logical_decoding_work_mem', '64MB');
	$pipeline->reaches_status({ state => 'streaming' }, 'it goes on after a reload');
	is(events() - $before, $ROWS, 'with every row');
	$node->set('logical_decoding_work_mem', '2MB');
};

subtest 'giving the transaction up' => sub {
	$node->sql('TRUNCATE bulk');
	$disk->leave_free($RESERVE_MB + 15);
	$node->sql($COPY);
	my $hint = runs_out_of_room('the pipeline waits')->{hint};

	$node->sql($hint =~ /(SELECT cdc_pause.*)\./);
	$pipeline->reaches_status({ state => 'streaming' }, "the hint's commands get it going");
	is(scalar $pipeline->history('gap'), 1, 'and the gap is on record');
};

unlike($node->log_text, qr/cannot write/, 'no write has been refused');

subtest 'at the edge, memory stands in for the disk' => sub {
	$disk->remove_ballast;
	$pipeline->call('drop');
	$node->set('logical_decoding_work_mem', '8MB');
	$pipeline = $node->create_pipeline(label => 'edge', tables => ['bulk']);
	$disk->leave_free($RESERVE_MB + 15);
	$node->sql($COPY);
	runs_out_of_room('the pipeline waits');

	$node->sql('SELECT pg_current_xact_id(), pg_switch_wal();' x 20);
	$disk->leave_free($RESERVE_MB / 2 + 1);
	$pipeline->reaches_status({ state => 'streaming' }, 'it goes on once writes are refused');
	is(events(), $ROWS, 'with every row');
	$pipeline->reaches_status({ refusing_writes => 0 }, 'and they come back');
};

unlike($node->log_text, qr/PANIC|No space left/, 'the disk was never full');

done_testing();
