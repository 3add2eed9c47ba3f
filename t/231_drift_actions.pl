# drift.action=report and stop, and what gaps and events that are given up do to a table.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Snapshot;
use OutboxCdc::Stale;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

sub pipeline_with
{
	my ($table, %options) = @_;

	create_filled($node, 5, $table);
	return $node->create_pipeline(
		label => $table,
		tables => [$table],
		options => { 'snapshot.mode' => 'initial', %options });
}

# Deletes a row and changes another while the pipeline has no slot.
sub make_gap
{
	my ($pipeline, $table) = @_;

	$pipeline->catch_up->call('pause');
	$pipeline->drop_slot;
	$node->sql("DELETE FROM $table WHERE id = (SELECT min(id) FROM $table); UPDATE $table SET v = v + 1");
	return;
}

subtest 'report' => sub {
	my $pipeline = pipeline_with('reported', 'drift.action' => 'report');

	$node->sql('ALTER TABLE reported ADD a int DEFAULT 1');
	is($pipeline->catch_up->status->{health}, 'warning', 'cdc_wait() does not wait for a repair');
	my $row = table_row($pipeline, 'reported');
	like("@$row{qw(sync_state stale_reason)}", qr/^stale unpublished_change: /, 'the table is stale');
	is(join(' ', map { $pipeline->metric($_) } qw(stale_tables stale_tables_unattended)),
		'1 1', 'the metrics count it');
	cmp_ok($pipeline->metric('stale_seconds'), '>', 0, 'and its age');

	$pipeline->call('verify');
	is(table_row($pipeline->catch_up, 'reported')->{different}, 5, 'a comparison counts its rows');
	is(rows_sent($pipeline, 'reported'), 5, 'and nothing is sent');

	$pipeline->call('alter', { 'drift.action' => 'repair' });
	topic_is_table($pipeline, 'reported', 'until drift.action is changed');
	$pipeline->call('drop');
};

subtest 'stop' => sub {
	my $pipeline = pipeline_with('stopped', 'drift.action' => 'stop');

	$node->sql('ALTER TABLE stopped ADD a int DEFAULT 1; INSERT INTO stopped VALUES (6, 6)');
	$pipeline->reaches_status({ state => 'failed', reason => 'table_stale', worker_pid => undef },
		'the pipeline stops');
	is(record_count($pipeline, 'stopped'), 5, 'before the next change');
	is(table_row($pipeline, 'stopped')->{sync_state}, 'stale', 'with the mark stored');

	$pipeline->call('verify', 'stopped');
	is($pipeline->status->{state}, 'failed', 'cdc_verify() does not start it');
	$pipeline->follow_hint(qr/cdc_resume/)->catch_up;
	is(record_count($pipeline, 'stopped'), 6, 'cdc_resume() goes on');
	is(table_row($pipeline, 'stopped')->{sync_state}, 'stale', 'and repairs nothing');

	$node->sql('ALTER TABLE stopped ADD b int DEFAULT 1');
	$pipeline->reaches_status({ reason => 'table_stale' }, 'the next drift stops it again');
	$pipeline->call('verify', 'stopped', 'true');
	$pipeline->call('resume');
	topic_is_table($pipeline, 'stopped', 'a repair may be asked for meanwhile');
	is($pipeline->status->{health}, 'ok', 'after which the health is ok');
	$pipeline->call('drop');
};

subtest 'a gap' => sub {
	my $pipeline = pipeline_with('gapped');

	make_gap($pipeline, 'gapped');
	$pipeline->call('resolve', 'accept_gap');
	is($pipeline->catch_up->status->{reason}, 'changes_lost', 'that is accepted makes tables stale');
	is(record_count($pipeline, 'gapped'), 5, 'and repairs nothing');

	$pipeline->call('alter', { 'drift.action' => 'report' });
	make_gap($pipeline, 'gapped');
	$pipeline->call('resolve', 'resnapshot');
	topic_is_table($pipeline, 'gapped', 'resnapshot removes the rows deleted in it');
	is($pipeline->status->{health}, 'ok', 'and the health is ok');

	$pipeline->call('alter', { 'drift.action' => 'auto', 'snapshot.mode' => 'when_needed' });
	make_gap($pipeline, 'gapped');
	$pipeline->call('resume');
	topic_is_table($pipeline, 'gapped', 'so does when_needed');
	$pipeline->call('drop');
};

subtest 'an event that is given up' => sub {
	my $pipeline = pipeline_with('lossy', 'kafka.message.max.bytes' => 5000);
	my $too_large = "INSERT INTO lossy SELECT %d, 0, string_agg(md5(g::text), '') FROM generate_series(1, 300) g";

	$node->sql('ALTER TABLE lossy ADD body text; ' . sprintf $too_large, 6);
	my $status = $pipeline->wait_for_status({ reason => 'event_blocked' });
	$pipeline->call('skip', $status->{blocked_event});
	is($pipeline->catch_up->status->{reason}, 'changes_lost', 'by cdc_skip() makes its table stale');
	$pipeline->follow_hint(qr/cdc_acknowledge/);

	$pipeline->call('alter', { 'errors.policy' => 'dead_letter' });
	$node->sql(sprintf $too_large, 7);
	$pipeline->catch_up;
	$node->sql(
		"SELECT cdc_discard('@{[ $pipeline->name ]}', event_id) FROM cdc_dead_letters('@{[ $pipeline->name ]}')");
	is($pipeline->catch_up->status->{reason}, 'changes_lost', 'so does cdc_discard()');

	$pipeline->call('alter', { 'kafka.message.max.bytes' => 100_000 });
	$pipeline->follow_hint(qr/cdc_verify/);
	topic_is_table($pipeline, 'lossy', 'a repair sends their rows');
};

done_testing();
