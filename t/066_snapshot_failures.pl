# A snapshot that cannot go on fails alone, says why without quoting a row, and can be retried.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Process;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY);
	  CREATE TABLE notes (id int PRIMARY KEY, note text);
	  INSERT INTO notes VALUES (1, 'confidential')});
my $pipeline = $node->create_pipeline(
	label => 'failing',
	tables => [qw(items notes)],
	options => { 'snapshot.mode' => 'initial' });
my $items = 0;

sub fails_alone
{
	my ($table, $error) = @_;
	my $job = wait_for_job($pipeline, $table, 'failed');

	like($job->{error}, $error, 'the job has failed');
	my $status = $pipeline->reaches_status(
		{ state => 'streaming', health => 'warning', reason => 'snapshot_failed' },
		'the pipeline warns of it');
	ok(waits_in_vain($pipeline), 'cdc_wait() gives up');
	$node->sql('INSERT INTO items VALUES (' . ++$items . ')');
	ok(eventually(sub { record_count($pipeline, 'items') == $items }), 'changes flow');

	my @history = map { $_->{detail} } $pipeline->history('failure');
	like($history[-1], $error, 'the history has it');
	return unlike(join(' ', grep { defined } values %$status, @history, $node->log_text),
		qr/confidential/, 'no message quotes the row');
}

subtest 'an error in the condition' => sub {
	$pipeline->call('snapshot', 'notes', 'note::int > 0');
	fails_alone('notes', qr/notes.*SQLSTATE 22P02/);
	$node->sql(q{UPDATE notes SET note = '1'});
	$pipeline->follow_hint(qr/cdc_snapshot_resume/);
	is_deeply(ids_read($pipeline->delivered('notes')), [ 1, 1 ], 'the hint retries it');
	is($pipeline->status->{health}, 'ok', 'which ends the warning');
};

subtest 'a condition cannot write, or do what only a superuser may' => sub {
	$node->sql(
		q{CREATE ROLE keeper;
		  ALTER TABLE notes OWNER TO keeper;
		  CREATE FUNCTION wipe() RETURNS boolean
		    LANGUAGE sql AS 'DELETE FROM public.notes; SELECT true'});
	my %sqlstates = (
		'wipe()' => '25006',
		q{pg_read_file('PG_VERSION') <> ''} => '42501',
		q{set_config('role', 'none', false) <> ''} => '42501');

	$pipeline->call('snapshot', 'notes', $_) for sort keys %sqlstates;
	ok(waits_in_vain($pipeline), 'they fail');
	my @errors = map { $_->{error} }
	  $node->rows("SELECT * FROM cdc_snapshot_status() WHERE state = 'failed' ORDER BY requested_at");
	like(shift @errors, qr/$sqlstates{$_}|permission denied/, $_) for sort keys %sqlstates;
	is($pipeline->call('snapshot_cancel'), 3, 'and are cancelled');
};

subtest 'a row that moves after a failure that came before any acknowledgement' => sub {
	my $session = $node->session;

	create_gate($node);
	$node->sql(
		q{CREATE TABLE moved (id int PRIMARY KEY, divisor int, body text);
		  ALTER TABLE moved ALTER body SET STORAGE EXTERNAL;
		  INSERT INTO moved SELECT n, n - 2, repeat('x', 3000) FROM generate_series(1, 3) n});
	$pipeline->call('add_table', 'moved',
		{ 'snapshot.mode' => 'no_data', 'incremental.snapshot.chunk.size' => 1 });
	close_gate($session, 1);
	$pipeline->call('snapshot', 'moved', 'trap(id) AND 1 / divisor <> 0');
	$node->wait_for(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'advisory')});

	my $publisher = $pipeline->status->{publisher_pid};
	send_signal('STOP', $publisher);
	open_gate($session, 1);
	$session->quit;
	wait_for_job($pipeline, 'moved', 'failed');
	send_signal('CONT', $publisher);
	$node->wait_for(
		q{EXISTS (SELECT FROM outbox_cdc.snapshot JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = id
		           WHERE tbl = 'moved'::regclass AND sent_within = 1)});

	$node->sql('UPDATE moved SET id = -1 WHERE id = 3; UPDATE moved SET divisor = 1 WHERE id = 2');
	$node->wait_for(
		"bool_and(confirmed_flush_lsn >= '@{[ $node->wal_end ]}') FROM pg_replication_slots");
	$pipeline->call('snapshot_resume');
	my @records = grep { $_->key eq '{"id":-1}' } $pipeline->delivered('moved');
	ok($records[-1]->after->{body} eq 'x' x 3000, 'is sent with its TOASTed value');
};

subtest 'an outbox row that has no route, and a snapshot that is paused for it' => sub {
	$pipeline->create_outbox_table('outbox');
	$node->sql(insert_sql('outbox', 'a'));
	$node->sql(q{INSERT INTO outbox VALUES (0, NULL, 'confidential', '', 'confidential')});
	$pipeline->call('add_outbox', 'outbox', { 'outbox.retention' => '0' });
	$pipeline->reaches_status({ state => 'failed', detail => qr/outbox.*aggregatetype/ },
		'the pipeline stops');
	$pipeline->call('snapshot_pause');

	$node->sql(insert_sql('outbox', 'new'));
	comes_to_hold($node, 'outbox', [qw(a confidential)], 'clean-up leaves the rows that are owed');
};

subtest 'dropping the table' => sub {
	$node->sql('DROP TABLE outbox');
	$pipeline->catch_up->call('acknowledge', 'table_left_capture');
	is($pipeline->status->{health}, 'ok', 'ends its snapshot');
};

done_testing();
