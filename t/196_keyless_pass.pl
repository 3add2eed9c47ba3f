# The pass over a table with no key holds nothing while it waits, and still shows one moment.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $ROWS = 3000;
my $PATIENCE = "SET statement_timeout = '$PostgreSQL::Test::Utils::timeout_default s'";

$node->sql('CREATE TABLE other (id int)');
my $pipeline = $node->create_pipeline(
	label => 'pass',
	options => { 'snapshot.mode' => 'initial', 'incremental.snapshot.chunk.size' => 100 });

# Rows come in equal pairs, and the last have a TOASTed value.
sub create_table
{
	my ($table) = @_;

	return $node->sql(
		"CREATE TABLE $table (id int, body text);
		 ALTER TABLE $table REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
		 INSERT INTO $table SELECT n / 2, repeat('x', CASE WHEN n < $ROWS - 4 THEN 200 ELSE 9000 END)
		   FROM generate_series(0, $ROWS - 1) n");
}

# Returns the worker, stopped in the middle of the pass, as a Kafka that takes nothing would do.
sub stall_pass
{
	my ($table) = @_;

	create_table($table);
	$pipeline->call('add_table', $table, { 'snapshot.max.rows.per.second' => 1 });
	wait_for_job($pipeline, $table, 1);
	my $worker = $pipeline->status->{worker_pid};
	send_signal('STOP', $worker);
	return $worker;
}

sub temporary_files
{
	return $node->sql('SELECT count(*) FROM pg_ls_tmpdir()');
}

subtest 'a pass that waits' => sub {
	my $worker = stall_pass('stalled');

	$node->wait_for(
		q{EXISTS (SELECT FROM pg_stat_activity a
		           WHERE backend_type = 'outbox_cdc reader' AND wait_event_type = 'Extension')});
	is( $node->sql(
			q{SELECT backend_xmin IS NULL AND NOT EXISTS (SELECT FROM pg_locks WHERE pid = a.pid)
			    FROM pg_stat_activity a WHERE backend_type = 'outbox_cdc reader'}),
		't',
		'has no snapshot and no lock');
	is($node->error_of("$PATIENCE; CREATE INDEX CONCURRENTLY ON other (id)"),
		'', 'lets CREATE INDEX CONCURRENTLY finish');

	$node->sql(
		"DELETE FROM stalled WHERE id >= 1000; VACUUM stalled;
		 ALTER TABLE stalled ADD note text DEFAULT 'new'");
	is($node->sql("SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'stalled'"),
		0, 'lets vacuum remove rows that it has yet to send');

	# The delete waits for the pass, which lifts the limit on its rate.
	send_signal('CONT', $worker);
	my @records = grep { $_->summary =~ /\Ar / } $pipeline->delivered('stalled');
	is_deeply(ids_read(@records), [ map { int($_ / 2) } 0 .. $ROWS - 1 ], 'sends each row once');
	is($records[-1]->after->{body}, 'x' x 9000, 'with its TOASTed values');
	is($records[-1]->after->{note}, 'new', 'and a column that was added meanwhile');
	is(markers(@records)->[-1], 'last', 'marks the last');
	ok(eventually(sub { temporary_files() == 0 }), 'and leaves no file');
};

subtest 'a truncate in the middle' => sub {
	my $worker = stall_pass('truncated');

	$node->sql("TRUNCATE truncated; INSERT INTO truncated VALUES (-1, '')");
	send_signal('CONT', $worker);
	my @records = $pipeline->delivered('truncated');
	my ($truncate) = grep { $records[$_]->summary =~ /\At / } 0 .. $#records;

	is_deeply([ grep { $_ != -1 } map { $_->after->{id} } @records[ $truncate + 1 .. $#records ] ],
		[], 'is followed by none of the old rows');
};

subtest 'a copy that does not fit' => sub {
	create_table('large');
	$node->set(temp_file_limit => '100kB');
	$pipeline->call('add_table', 'large');
	like(wait_for_job($pipeline, 'large', 'failed')->{error},
		qr/temp_file_limit/, 'fails the snapshot, and says why');
	is(temporary_files(), 0, 'leaves no file');

	my $sent = record_count($pipeline, 'large');
	$node->set(temp_file_limit => -1);
	$pipeline->call('snapshot_resume');
	is(scalar $pipeline->delivered('large'), $sent + $ROWS, 'and is made again when resumed');
};

subtest 'a scan that starts again after a truncate' => sub {
	my $session = $node->session;
	my $history = sub {
		join ' ', map { $_->envelope->{op} . $_->after->{body} }
		  grep { $_->summary ne 't null' && $_->after->{id} < 0 } $pipeline->records('emptied');
	};

	create_gate($node);
	create_table('emptied');
	close_gate($session, 1);
	$pipeline->call('add_table', 'emptied',
		{ 'snapshot.mode' => 'no_data', 'snapshot.max.rows.per.second' => 1 });
	$pipeline->call('snapshot', 'emptied', 'id >= 0 OR trap(1)');
	wait_for_job($pipeline, 'emptied', 1);
	$node->sql(q{BEGIN; TRUNCATE emptied; INSERT INTO emptied VALUES (-1, '1'); COMMIT});
	$node->wait_for(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'advisory')});

	$node->sql(q{UPDATE emptied SET body = '2'});
	wait_until('Kafka has the update', sub { $history->() =~ /u/ });
	open_gate($session, 1);
	$pipeline->catch_up;
	is($history->(), 'c1 u2 r2', 'sends no row behind an update that the row lacks');
};

done_testing();
