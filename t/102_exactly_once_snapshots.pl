# Under delivery=exactly_once, a snapshot that is cut short repeats no row.
use strict;
use warnings;

use JSON::PP qw(encode_json);
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Process;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $SECRET = 'confidential';

my $node = OutboxCdc::Cluster->start_new('main');

# Starts snapshots whose cursors stay at the start in the catalog, while the session lasts.
sub start_with_cursors_locked
{
	my ($pipeline, $sql) = @_;
	my $session = $node->session;

	hold_snapshots($pipeline, $sql);
	$session->query_safe('BEGIN; SELECT FROM outbox_cdc.snapshot_cursor FOR UPDATE');
	$pipeline->call('snapshot_resume');
	return $session;
}

sub create_named_rows
{
	my ($table, $rows) = @_;
	return $node->sql(
		"CREATE TABLE $table (id int, name text PRIMARY KEY);
		 INSERT INTO $table SELECT n, '$SECRET' || 1000 + n FROM generate_series(1, $rows) n");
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

	my $session = start_with_cursors_locked(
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

	my $cursors = pack 'H*', $pipeline->stored_offset->{snapshot_cursors} // '';
	ok(length $cursors && index($cursors, $SECRET) < 0, 'the offset has cursors that show no key');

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
	is($pipeline->stored_offset->{snapshot_cursors}, undef, 'the next offset has no cursor left');
	$pipeline->call('drop');
};

subtest 'cursors that have been tampered with' => sub {
	create_named_rows(tampered => 3);
	my $pipeline = $node->create_pipeline(exactly_once('tampered'));
	my $session = start_with_cursors_locked($pipeline, $pipeline->call_sql('snapshot'));

	wait_until('Kafka has the rows', sub { record_count($pipeline, 'tampered') });
	$pipeline->call('pause');
	$node->wait_for("NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type ~ 'outbox_cdc (worker|reader)')");
	$session->quit;

	my $offset = $pipeline->stored_offset;
	substr($offset->{snapshot_cursors}, -1) =~ tr/0-9a-f/1-9a-f0/;
	$pipeline->overwrite_offset(encode_json($offset));
	$pipeline->call('resume');
	is_deeply(row_ids($pipeline->delivered('tampered')), [ 1 .. 3, 1 .. 3 ], 'they are ignored');
	like($node->log_text, qr/ignores the snapshot cursors/, 'with a warning');
	$pipeline->call('drop');
};

subtest 'a pass over a table with no key' => sub {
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
