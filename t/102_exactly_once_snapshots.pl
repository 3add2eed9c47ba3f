# Under delivery=exactly_once, a snapshot that is cut short repeats no row.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Process;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $SECRET = 'confidential';

my $node = OutboxCdc::Cluster->start_new('main');

# Cursors can be staged at any time, but one that counts a row is saved only while gate 1 is open.
create_gate($node);
$node->sql(
	'CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS
	   $$ BEGIN PERFORM public.gate(1); RETURN NEW; END $$;
	 CREATE TRIGGER gate BEFORE UPDATE ON outbox_cdc.snapshot_cursor FOR EACH ROW
	   WHEN (NEW.read_before + NEW.read_within > 0) EXECUTE FUNCTION pass_gate()');

# Starts snapshots whose saved cursors stay at the start, while the session lasts.
sub start_without_saving
{
	my ($pipeline, $sql) = @_;
	my $session = $node->session;

	close_gate($session, 1);
	$pipeline->sql(join ';', 'BEGIN', $sql, 'COMMIT');
	return $session;
}

# The keys are longer than a page, and fit in the index because they are compressed.
sub create_named_rows
{
	my ($table, $rows) = @_;
	return $node->sql(
		"CREATE TABLE $table (id int, name text PRIMARY KEY);
		 INSERT INTO $table
		   SELECT n, repeat('$SECRET', 800) || 1000 + n FROM generate_series(1, $rows) n");
}

sub staged_rows
{
	return $node->sql('SELECT count(*) FROM outbox_cdc.staged_cursors');
}

subtest 'Kafka has committed rows, and the catalog does not know' => sub {
	create_named_rows(long => 500);
	create_named_rows(short => 3);
	$node->sql(
		'CREATE TABLE keyless AS SELECT generate_series(1, 3) id;
		 ALTER TABLE keyless REPLICA IDENTITY FULL');
	my $pipeline = $node->create_pipeline(exactly_once('short', 'snapshot.mode' => 'initial'));
	$pipeline->create_outbox_table('outbox');
	$node->sql("INSERT INTO outbox (aggregateid) VALUES ('a'), ('b')");

	my $session = start_without_saving(
		$pipeline,
		join ';',
		$pipeline->call_sql('snapshot', 'short'),
		$pipeline->call_sql('add_outbox', 'outbox'),
		$pipeline->call_sql('add_table', 'keyless'),
		$pipeline->call_sql('add_table', 'long', { 'snapshot.max.rows.per.second' => 10 }));
	wait_until("Kafka has rows of $_", sub { record_count($pipeline, $_) }) for qw(keyless long);
	wait_until('Kafka has the rest', sub { $pipeline->events && record_count($pipeline, 'short') > 3 });
	is($node->sql("SELECT sum(read_before + read_within) FROM outbox_cdc.snapshot_cursor"),
		0, 'the catalog counts no row');

	like("@{ $pipeline->stored_offset->{staged_cursors} }", qr/\A\d+( \d+){3}\z/,
		'the offset names a cursor for each table');
	is_deeply([ grep { length $_->value > 1000 } $pipeline->offset_records ],
		[], 'and no offset has had room for a key');

	$node->stop('immediate');
	$session->quit;
	$node->start;
	$pipeline->call('add_table', 'long', { 'snapshot.max.rows.per.second' => undef });
	$pipeline->catch_up;
	is_deeply(row_ids($pipeline->records('long')), [ 1 .. 500 ], 'a table goes on at the next row');
	is_deeply(row_ids($pipeline->records('short')), [ 1 .. 3, 1 .. 3 ], 'a finished one is done');
	is_deeply(row_ids($pipeline->records('keyless')), [ 1 .. 3 ], 'also with no key');
	$pipeline->has_events([qw(a b)], 'and as an outbox');
	is(job_of($pipeline, 'long')->{rows_done}, 500, 'each row is counted once');

	# The offset that committed the last rows has their cursor, and only a change makes another.
	$node->sql("INSERT INTO short VALUES (4, 'later')");
	$pipeline->catch_up;
	is($pipeline->stored_offset->{staged_cursors}, undef, 'the next offset has no cursor left');
	is(staged_rows(), 0, 'nor has the catalog');
	$pipeline->call('drop');
};

subtest 'the catalog has staged cursors, and Kafka has not committed their rows' => sub {
	my $rows = 600;

	create_named_rows(aborted => $rows);
	my $pipeline = $node->create_pipeline(
		exactly_once('aborted', slowly(), 'incremental.snapshot.chunk.size' => 7));

	$pipeline->call('snapshot');
	for my $fault (
		sub { send_signal('KILL', $pipeline->wait_for_status({ publisher_pid => qr/\d/ })->{publisher_pid}) },
		sub { $node->stop('immediate'); $node->start })
	{
		wait_for_open_transaction($pipeline, 'aborted', written_count($pipeline, 'aborted'));
		cmp_ok(staged_rows(), '>', 0, 'cursors are staged at the fault');
		$fault->();
	}
	$pipeline->call('alter', at_full_speed());
	is_deeply(row_ids($pipeline->delivered('aborted')), [ 1 .. $rows ], 'each row arrives once');
	unlike($node->log_text, qr/ignores the snapshot cursors/, 'and no cursor is missed');
	$pipeline->call('drop');
};

# Returns a session that keeps a snapshot's first chunk from being staged, once that has been read.
sub start_without_staging
{
	my ($pipeline) = @_;
	my $session = $node->session;

	hold_snapshots($pipeline, $pipeline->call_sql('snapshot'));
	$session->query_safe('BEGIN; SELECT FROM outbox_cdc.snapshot_cursor FOR UPDATE');
	$pipeline->call('snapshot_resume');
	$pipeline->wait_for_status({ reason => 'snapshot_blocked' });
	return $session;
}

subtest 'changes pass a chunk whose cursor cannot be staged' => sub {
	create_named_rows(locked => 3);
	my $pipeline = $node->create_pipeline(exactly_once('locked'));
	my $session = start_without_staging($pipeline);

	$node->sql("INSERT INTO locked VALUES (4, 'new')");
	wait_until('Kafka has a record', sub { record_count($pipeline, 'locked') });
	is_deeply(row_ids($pipeline->records('locked')), [4], 'an insert is committed without it');

	# The inserts make the transaction too large for the worker to keep until it can be committed.
	$node->sql(
		"BEGIN; UPDATE locked SET id = -id WHERE id = 2;
		 INSERT INTO locked SELECT n, repeat('x', 9000) || n FROM generate_series(101, 200) n; COMMIT");
	wait_for_open_transaction($pipeline, 'locked', 1);
	$session->quit;
	is(join(' ', map { $_->envelope->{op} . $_->after->{id} } grep { $_->after->{id} < 100 } $pipeline->delivered('locked')),
		'c4 r2 u-2 r1 r3', 'an update has its row sent first, and the others follow');
	$pipeline->call('drop');
};

subtest 'a truncate does not pass such a chunk' => sub {
	create_named_rows(emptied => 2);
	my $pipeline = $node->create_pipeline(exactly_once('emptied'));
	my $session = start_without_staging($pipeline);

	$node->sql('TRUNCATE emptied');
	wait_until('Kafka has a record', sub { record_count($pipeline, 'emptied') });
	$session->quit;
	is(join(' ', map { $_->envelope->{op} } $pipeline->delivered('emptied')), 'r r t', 'it follows the rows');
	$pipeline->call('drop');
};

subtest 'nor does a change whose key has been renamed' => sub {
	create_named_rows(renamed => 2);
	my $pipeline = $node->create_pipeline(exactly_once('renamed'));
	my $session = start_without_staging($pipeline);

	$node->sql('ALTER TABLE renamed RENAME name TO label; UPDATE renamed SET id = -id WHERE id = 2');
	wait_until('Kafka has a record', sub { record_count($pipeline, 'renamed') });
	$session->quit;
	is(join(' ', map { $_->envelope->{op} } $pipeline->delivered('renamed')), 'r r u', 'it follows the rows');
	$pipeline->call('drop');
};

subtest 'an update of a table with no key gives up waiting for such a chunk' => sub {
	$node->sql(
		'CREATE TABLE unkeyed AS SELECT generate_series(1, 2) id;
		 ALTER TABLE unkeyed REPLICA IDENTITY FULL');
	my $pipeline = $node->create_pipeline(exactly_once('unkeyed'));
	my $session = start_without_staging($pipeline);

	$node->sql('UPDATE unkeyed SET id = 3 WHERE id = 2');
	wait_until('Kafka has a record', sub { record_count($pipeline, 'unkeyed') });
	$session->quit;
	is(join(' ', map { $_->envelope->{op} } $pipeline->delivered('unkeyed')), 'r r u', 'it follows the rows');
	$pipeline->call('drop');
};

subtest 'chunks share a write of the catalog' => sub {
	my $chunks = 1000;

	$node->sql("CREATE TABLE many AS SELECT generate_series(1, $chunks) id; ALTER TABLE many ADD PRIMARY KEY (id)");
	my $pipeline = $node->create_pipeline(exactly_once('many', 'incremental.snapshot.chunk.size' => 1));
	my $first_xid = $node->sql('SELECT pg_current_xact_id()');

	$pipeline->call('snapshot');
	is_deeply(row_ids($pipeline->delivered('many')), [ 1 .. $chunks ], 'each is sent');
	my $commits = $node->sql('SELECT pg_current_xact_id()') - $first_xid;
	note "$chunks chunks took $commits commits";
	cmp_ok($commits, '<', $chunks / 2, 'with far fewer commits than chunks');
	$pipeline->call('drop');
};

subtest 'the catalog has lost its staged cursors, as after a failover' => sub {
	create_named_rows(lost => 3);
	my $pipeline = $node->create_pipeline(exactly_once('lost'));
	my $session = start_without_saving($pipeline, $pipeline->call_sql('snapshot'));

	wait_until('Kafka has the rows', sub { record_count($pipeline, 'lost') == 3 });
	$pipeline->call('pause');
	$node->wait_for_workers_to_exit;
	$session->quit;

	$node->sql('DELETE FROM outbox_cdc.staged_cursors');
	$pipeline->call('resume');
	is_deeply(row_ids($pipeline->delivered('lost')), [ 1 .. 3, 1 .. 3 ], 'the rows come again');
	like($node->log_text, qr/ignores the snapshot cursors/, 'with a warning');
	$pipeline->call('drop');
};

subtest 'an open transaction has deleted a cancelled job that has staged cursors' => sub {
	create_named_rows(replaced => 3);
	my $pipeline = $node->create_pipeline(exactly_once('replaced'));
	my $session = start_without_saving($pipeline, $pipeline->call_sql('snapshot'));

	wait_until('Kafka has the rows', sub { record_count($pipeline, 'replaced') == 3 });
	$node->set('outbox_cdc.enabled', 'off');
	$node->wait_for_workers_to_exit;
	$pipeline->call('snapshot_cancel');
	cmp_ok(staged_rows(), '>', 0, 'they outlast the job');
	$session->query_safe('BEGIN; ' . $pipeline->call_sql('snapshot'));

	$node->set('outbox_cdc.enabled', 'on');
	$node->sql("INSERT INTO replaced VALUES (4, 'new')");
	wait_until('Kafka has the change', sub { record_count($pipeline, 'replaced') > 3 });
	is_deeply(row_ids($pipeline->records('replaced')), [ 1 .. 4 ], 'a new worker does not wait for it');
	$session->quit;
	$pipeline->call('drop');
};

subtest 'a full scan of a table with no key' => sub {
	my $rows = 4000;

	$node->sql(
		"CREATE TABLE wide AS SELECT id, repeat('x', 5000) FROM generate_series(1, $rows) id;
		 ALTER TABLE wide REPLICA IDENTITY FULL");
	my $pipeline = $node->create_pipeline(exactly_once('wide', slowly()));

	$pipeline->call('snapshot');
	wait_for_open_transaction($pipeline, 'wide', 0);
	$node->sql('VACUUM FULL wide');
	wait_until('the pass is given up', sub { $node->log_text =~ /the pass over a table was cut short/ });

	wait_for_open_transaction($pipeline, 'wide', written_count($pipeline, 'wide'));
	send_signal('KILL', $pipeline->wait_for_status({ publisher_pid => qr/\d/ })->{publisher_pid});

	$pipeline->call('alter', at_full_speed());
	is_deeply(row_ids($pipeline->delivered('wide')), [ 1 .. $rows ], 'neither a rewrite nor a kill repeats a row');
};

done_testing();
