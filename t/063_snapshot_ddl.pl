# A snapshot stands in the way of no DDL, and no DDL or open transaction makes it miss a row.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'synchronous_commit = local');
my $session = $node->session;

create_gate($node);
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(
	label => 'ddl',
	tables => ['items'],
	options => { 'snapshot.mode' => 'initial', 'incremental.snapshot.chunk.size' => 1 });

# Runs the SQL when rows 1 to 4 of 6 have been sent. Returns the records that follow those.
sub interrupt
{
	my ($table, $sql) = @_;

	$node->sql(
		"CREATE TABLE $table (id int PRIMARY KEY, note text);
		 INSERT INTO $table SELECT n, 'n' FROM generate_series(1, 6) n");
	close_gate($session, 5);
	$node->sql(
		join ';', 'BEGIN',
		$pipeline->call_sql('add_table', $table, { 'snapshot.mode' => 'no_data' }),
		$pipeline->call_sql('snapshot', $table, 'gate(id)'), 'COMMIT');
	wait_for_job($pipeline, $table, 4);
	$node->sql($sql =~ s/%/$table/gr);
	open_gate($session, 5);
	my @records = $pipeline->delivered($table);
	return @records[ 4 .. $#records ];
}

subtest 'in mid-snapshot' => sub {
	is_deeply(
		[ map { $_->after } interrupt('altered', 'ALTER TABLE % DROP note, ADD n int DEFAULT 7') ],
		[ map { { id => $_, n => 7 } } 5, 6 ],
		'the rest of the rows have the new columns');
	is_deeply(
		summaries(interrupt('rewritten', 'ALTER TABLE % ALTER id TYPE bigint USING id - 5')),
		reads(-4 .. 1), 'a rewrite starts the table again');
	is_deeply(
		summaries(
			interrupt('rekeyed', 'ALTER TABLE % DROP CONSTRAINT %_pkey, ADD PRIMARY KEY (note, id)')),
		[ map { qq[r {"note":"n","id":$_}] } 1 .. 6 ],
		'so does another key');
	is_deeply(
		summaries(interrupt('emptied', 'BEGIN; TRUNCATE %; INSERT INTO % VALUES (1); COMMIT')),
		[ 't null', 'c {"id":1}', 'r {"id":1}' ],
		'no old row follows a TRUNCATE');
	is_deeply([ interrupt('dropped', 'DROP TABLE %') ], [], 'a dropped table ends its job');
};

subtest 'a table that is locked, or has a writer from before it was added' => sub {
	my $writer = $node->session;
	my @written = qw(written requested);

	$node->sql("CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1)")
	  for @written, qw(locked free);
	$writer->query_safe(join ';', 'BEGIN', map { "INSERT INTO $_ VALUES (2)" } @written);
	$session->query_safe(
		join ';', 'BEGIN',
		(map { $pipeline->call_sql('add_table', $_) } qw(written locked free)),
		$pipeline->call_sql('add_table', 'requested', { 'snapshot.mode' => 'no_data' }),
		$pipeline->call_sql('snapshot', 'requested'),
		$pipeline->call_sql('snapshot_pause', 'locked'), 'COMMIT');

	my $pid = $writer->query_safe('SELECT pg_backend_pid()');
	$pipeline->reaches_status({ reason => 'snapshot_blocked', detail => qr/process $pid\b/ },
		'the status names the writer');
	wait_for_job($pipeline, 'free', 'done');
	$session->query_safe('BEGIN; LOCK locked');
	$pipeline->call('snapshot_resume', 'locked');
	$pipeline->call('snapshot', 'free');
	wait_for_job($pipeline, 'free', 'done');
	is_deeply(ids_read($pipeline->records('free')), [ 1, 1 ], 'another table goes ahead');

	$writer->query_safe('COMMIT');
	$writer->quit;
	$pipeline->reaches_status({ reason => 'snapshot_blocked', detail => qr/lock/ },
		'the status tells of the lock');
	$node->sql('INSERT INTO items VALUES (1)');
	ok(eventually(sub { $pipeline->records('items') }), 'changes flow');

	$session->query_safe('COMMIT');
	is_deeply(summaries($pipeline->delivered('locked')), reads(1), 'the locked table follows');
	is_deeply(summaries($pipeline->records($_)), reads(1, 2), "$_ has the writer's row")
	  for @written;
	is($node->sql(q{SELECT count(*) FROM cdc_problems() WHERE reason = 'snapshot_blocked'}),
		0, 'nothing is in the way any more');
};

subtest 'a request that replaces the job of an added table' => sub {
	my $writer = $node->session;

	# The writer's xid follows that of the addition, whose commit follows the row.
	$node->sql('CREATE TABLE replaced (id int PRIMARY KEY)');
	$session->query_safe('BEGIN;' . $pipeline->call_sql('add_table', 'replaced'));
	$writer->query_safe('BEGIN; INSERT INTO replaced VALUES (1)');
	$session->query_safe($pipeline->call_sql('snapshot', 'replaced') . '; COMMIT');
	$pipeline->reaches_status({ reason => 'snapshot_blocked' }, 'waits in its place');
	$writer->query_safe('COMMIT');
	$writer->quit;
	is_deeply(summaries($pipeline->delivered('replaced')), reads(1), "and has the writer's row");
};

subtest 'a request does not wait for a writer that the stream has' => sub {
	$session->query_safe('BEGIN; INSERT INTO free VALUES (2)');
	$pipeline->call('snapshot', 'free');
	is_deeply(ids_read($pipeline->delivered('free')), [ 1, 1, 1 ], 'it ends');
	$session->query_safe('ROLLBACK');
};

subtest 'the pass over a table with no key' => sub {
	my $rows = 2000;

	$node->sql(
		"CREATE TABLE keyless AS SELECT generate_series(1, $rows) AS id;
		 ALTER TABLE keyless REPLICA IDENTITY FULL");
	$pipeline->call('add_table', 'keyless',
		{ 'snapshot.max.rows.per.second' => 10, 'incremental.snapshot.chunk.size' => 500 });
	wait_for_job($pipeline, 'keyless', 2);

	$session->query_safe('BEGIN; LOCK keyless; DELETE FROM keyless WHERE id = 1');
	isnt(job_of($pipeline, 'keyless')->{state}, 'done', 'gives way to a lock');

	# The delete would have to wait for the pass, which cannot begin again.
	$session->query_safe('COMMIT AND CHAIN; LOCK keyless');
	$node->sql('INSERT INTO items VALUES (2)');
	ok(eventually(sub { record_count($pipeline, 'items') == 2 }), 'and then holds no change back');

	$session->query_safe('COMMIT');
	$pipeline->call('add_table', 'keyless', { 'snapshot.max.rows.per.second' => 0 });
	is_deeply([ uniq @{ ids_read($pipeline->delivered('keyless')) } ],
		[ 1 .. $rows ], 'and starts again');
};

# The worker asks for the second chunk, and then waits with the first for a standby.
subtest 'a pass whose chunk is too large to hand over to a worker that is held up' => sub {
	$pipeline->create_outbox_table('bulky');
	$node->sql(
		q{INSERT INTO bulky (aggregateid, payload)
		  SELECT n, repeat('x', size) FROM unnest('{1, 1, 500000, 900000, 1}'::int[])
		    WITH ORDINALITY sizes (size, n)});
	$node->require_absent_standby;
	$pipeline->call('add_outbox', 'bulky', { 'incremental.snapshot.chunk.size' => 2 });
	$pipeline->wait_for_status({ reason => 'waiting_for_standby' });

	is( $node->error_of(
			"SET lock_timeout = '$PostgreSQL::Test::Utils::timeout_default s';
			 ALTER TABLE bulky ADD note text"),
		'',
		'gives way to DDL');
	$node->require_no_standby;
	is_deeply(
		[ map { $_->key . ':' . length $_->value } $pipeline->catch_up->events ],
		[qw(1:1 2:1 3:500000 4:900000 5:1)],
		'and neither loses nor repeats a row');
};

$session->quit;
done_testing();
