# Rows and changes come in an order that leaves a consumer with the table. Each race is staged.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Process;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

# The longest that the stream waits for an outbox's snapshot: see docs/reference/snapshots.md.
my $OUTBOX_LEAD_SECONDS = 2;

my $node = OutboxCdc::Cluster->start_new('main', 'synchronous_commit = local');
my $session = $node->session;
my $READER_IS_TRAPPED = q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'advisory')};

create_gate($node);
for my $table (qw(slow unseen moved fresh))
{
	$node->sql(
		"CREATE TABLE $table (id int PRIMARY KEY, version int DEFAULT 0, body text);
		 ALTER TABLE $table ALTER body SET STORAGE EXTERNAL;
		 INSERT INTO $table (id, body) SELECT n, repeat('x', 3000) FROM generate_series(1, 6) n");
}
$node->sql(
	'CREATE TABLE keyless AS SELECT generate_series(1, 6) AS id;
	 ALTER TABLE keyless REPLICA IDENTITY FULL');
my $pipeline = $node->create_pipeline(
	label => 'order',
	tables => [qw(slow unseen moved keyless)],
	options => {
		'snapshot.mode' => 'no_data',
		'incremental.snapshot.chunk.size' => 1,
		'unavailable.value.fetch' => 'false' });

# Such as "u1 r1": the operation and version of each record with a key.
sub versions_of
{
	my ($id, @records) = @_;
	return join ' ', map { $_->envelope->{op} . $_->after->{version} }
	  grep { $_->key eq qq[{"id":$id}] } @records;
}

subtest 'a change to a row of the chunk that is being read' => sub {
	close_gate($session, 1);
	$pipeline->call('snapshot', 'slow', 'trap(id)');
	$node->wait_for($READER_IS_TRAPPED);
	$node->sql('UPDATE slow SET version = 1 WHERE id = 1');
	ok(eventually(sub { $pipeline->records('slow') }), 'does not wait for a reader that is stuck');
	open_gate($session, 1);
	is(versions_of(1, $pipeline->delivered('slow')), 'u1 r1', 'and has the chunk read again');
};

subtest 'a row that moves behind the cursor with a TOASTed value' => sub {
	close_gate($session, 3);
	$pipeline->call('snapshot', 'moved', 'gate(id)');
	wait_for_job($pipeline, 'moved', 2);
	close_gate($session, 0);
	$node->sql('UPDATE moved SET id = 0 WHERE id = 6');
	wait_until('the move is published', sub { record_count($pipeline, 'moved') == 5 });

	# Only the WAL tells the next worker of the move.
	$pipeline->call($_) for qw(pause resume);
	open_gate($session, $_) for 0, 3;
	my @records = grep { $_->key eq '{"id":0}' } $pipeline->delivered('moved');
	is(versions_of(0, @records), 'c0 r0', 'is read at its new key');
	is($records[-1]->after->{body}, 'x' x 3000, 'with the value');
};

subtest 'a table with no key' => sub {
	close_gate($session, 3);
	$pipeline->call('snapshot', 'keyless', 'trap(id)');
	$node->wait_for($READER_IS_TRAPPED);
	$node->sql('INSERT INTO keyless VALUES (7)');
	ok(eventually(sub { grep { $_->summary eq 'c null' } $pipeline->records('keyless') }),
		'an insert goes ahead of the pass');
	$node->sql('DELETE FROM keyless WHERE id = 6');
	$pipeline->reaches_status({ reason => 'waiting_for_snapshot' }, 'a delete waits');

	open_gate($session, 3);
	my @records = grep { defined $_->value } $pipeline->delivered('keyless');
	is_deeply(ids_read(@records), [ 1 .. 6 ], 'the pass shows one moment');
	is($records[-1]->summary, 'd null', 'and the delete follows it');
};

subtest 'a pass that starts again while a change waits for it' => sub {
	$node->sql(
		'CREATE TABLE restarted AS SELECT generate_series(1, 3) AS id, 0 AS version;
		 ALTER TABLE restarted REPLICA IDENTITY FULL');
	$pipeline->call('add_table', 'restarted');
	close_gate($session, 2);
	$pipeline->call('snapshot', 'restarted', 'trap(id)');
	$node->wait_for($READER_IS_TRAPPED);
	$node->sql(
		'BEGIN; INSERT INTO restarted VALUES (4, 0); UPDATE restarted SET version = 1; COMMIT;
		 UPDATE restarted SET version = 2');
	wait_until('the update waits',
		sub { grep { $_->summary eq 'c null' } $pipeline->records('restarted') });

	# The rewrite comes between two of the worker's requests.
	my $worker = $pipeline->status->{worker_pid};
	send_signal('STOP', $worker);
	open_gate($session, 2);
	$node->sql('VACUUM FULL restarted');
	send_signal('CONT', $worker);

	my @records = grep { $_->after->{id} == 1 } $pipeline->delivered('restarted');
	is(join(' ', map { $_->envelope->{op} . $_->after->{version} } @records),
		'r0 u1 u2 r2', 'follows the changes that it shows');
};

# Adds an outbox with three old rows, and writes a new one before the worker starts. Returns the
# events' keys, or false if the stream may have stopped waiting for the old rows.
sub race_outbox_with_stream
{
	my ($table) = @_;

	$pipeline->create_outbox_table($table);
	$node->sql(
		"ALTER TABLE $table ADD PRIMARY KEY (aggregateid),
		   ALTER aggregatetype SET DEFAULT '@{[ $pipeline->route($table) ]}'");
	$session->query_safe('BEGIN; SELECT pg_current_xact_id()');
	$node->sql(insert_sql($table, 'b', 'a'));
	$session->query_safe(insert_sql($table, 'c') . '; COMMIT');

	hold_snapshots(
		$pipeline,
		$pipeline->call_sql(
			'add_outbox', $table, { 'snapshot.mode' => 'initial', 'outbox.retention' => '0' }));
	$pipeline->call($_) for qw(pause snapshot_resume);
	$node->sql(insert_sql($table, 'new'));
	my $taken = seconds_taken(sub { $pipeline->call('resume'); $pipeline->catch_up });

	note "the outbox and the stream took $taken s";
	return $taken < $OUTBOX_LEAD_SECONDS && [ map { $_->key } $pipeline->events($table) ];
}

subtest 'an outbox' => sub {
	my $keys = attempt_until('the stream waits only until the outbox is sent',
		sub { race_outbox_with_stream("outbox$_[0]") });

	ok($keys, 'holds the stream up only until it is sent');
	is_deeply($keys, [qw(c b a new)],
		'goes oldest transaction first, without the event that the stream has, and ahead of it');
	comes_to_hold($node, 'outbox1', [], 'its old rows are then cleaned up');
};

# While the stream waits for an outbox that cannot be read, it falls behind the other table's chunk.
subtest 'a chunk that is ahead of the stream, and misses a commit that it follows' => sub {
	my $committer = $node->session;

	# A job would wait for a commit that is older than itself.
	hold_snapshots($pipeline, join ';',
		map { $pipeline->call_sql('snapshot', $_) } qw(outbox1 unseen));
	$pipeline->call($_) for qw(pause snapshot_resume);
	$session->query_safe('BEGIN; LOCK outbox1');
	$node->sql("UPDATE unseen SET version = $_ WHERE id = 2") for 1, 2;

	$node->require_absent_standby;
	$node->start_sql_until('SyncRep', $committer,
		'SET synchronous_commit = on; UPDATE unseen SET version = 1 WHERE id = 1');
	$pipeline->call('resume');
	$pipeline->wait_for_status({ reason => 'waiting_for_standby' });
	$node->require_no_standby;
	$committer->quit;
	$session->query_safe('COMMIT');

	my @records = $pipeline->delivered('unseen');
	like(versions_of(1, @records), qr/\A(r0 u1|u1 r1)\z/, 'a row precedes a change that it lacks');
	is(versions_of(2, @records), 'u1 u2 r2', 'and follows those that it has');
};

subtest 'an automatic snapshot' => sub {
	hold_snapshots($pipeline,
		$pipeline->call_sql('add_table', 'fresh', { 'snapshot.mode' => 'initial' }));
	$node->sql('INSERT INTO fresh VALUES (0); UPDATE fresh SET version = 1 WHERE id = 1');
	$pipeline->call('snapshot_resume');
	my @records = $pipeline->delivered('fresh');

	is(versions_of(0, @records), 'c0', 'leaves out a row that the stream has inserted');
	is(versions_of(1, @records), 'u1 r1', 'but not one that it has updated');
};

$session->quit;
done_testing();
