# cdc_verify() and cdc_tables(): what they take, and what follows from what a comparison finds.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Snapshot;
use OutboxCdc::Stale;
use OutboxCdc::User;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

create_filled($node, 5, qw(items unwanted uncaptured));
$node->sql(
	'CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL;
	 CREATE TABLE secrets (id int PRIMARY KEY, word text); CREATE ROLE watcher IN ROLE pg_monitor');
my $pipeline = $node->create_pipeline(
	label => 'calls',
	tables => [qw(items keyless)],
	options => { 'snapshot.mode' => 'initial' });

$pipeline->create_outbox_table('outbox');
$pipeline->add_outbox('outbox');
$pipeline->call('add_table', 'unwanted', { 'snapshot.mode' => 'no_data' });
$pipeline->call('add_table', 'secrets',
	{ 'column.mask.hash.SHA-256.with.salt.pepper123' => 'public.secrets.word' });
$pipeline->catch_up;

sub counts { my ($table) = @_; return "@{ table_row($pipeline, $table) }{qw(sync_state missing different extra)}"; }

subtest 'cdc_tables()' => sub {
	my $row = table_row($pipeline, 'items');

	is("@$row{qw(topic sync_state)}", $pipeline->topic('items') . ' in_sync', 'has the topic and state');
	is_deeply($row->{key_columns}, ['id'], 'the key');
	is("@{ $row->{options} }{qw(format drift.action)}", 'json repair', 'and the options in effect');
	is(table_row($pipeline, 'unwanted')->{options}{'drift.action'}, 'report', "with the table's own");
	unlike($node->sql('SELECT options FROM cdc_tables()'), qr/pepper123/, 'but no salt');
	is_deeply([ map { @{ table_row($pipeline, $_)->{limits} } } qw(items keyless unwanted) ],
		[qw(no_key no_data)], 'it names the limits');
	is(table_row($pipeline, 'outbox')->{sync_state}, 'outbox', 'and marks an outbox');
	is($node->sql('SET ROLE watcher; SELECT count(*) FROM cdc_tables()'), 5, 'pg_monitor may call it');

	$node->sql(
		'CREATE TABLE parted (id int, n int) PARTITION BY LIST (n);
		 CREATE TABLE part_1 PARTITION OF parted (PRIMARY KEY (id)) FOR VALUES IN (1);
		 CREATE TABLE part_2 PARTITION OF parted (PRIMARY KEY (id, n)) FOR VALUES IN (2)');
	$pipeline->call('add_table', 'parted');
	$pipeline->catch_up;
	is_deeply([ @{ table_row($pipeline, 'parted') }{qw(key_columns limits)} ],
		[ [qw(id n)], [] ], 'a table has the keys of its partitions');
	$pipeline->call('remove_table', 'parted');
	$pipeline->catch_up;

	my $locker = $node->session;
	$locker->query_safe('BEGIN; LOCK items');
	is(table_row($pipeline, 'items')->{key_columns}, undef, 'it does not wait for a lock');
	$locker->quit;
};

subtest 'cdc_verify() refuses' => sub {
	like($node->error_of($pipeline->call_sql('verify', $_->[0])), $_->[1], "table $_->[0]")
	  for [ uncaptured => qr/42704.*does not capture/ ], [ keyless => qr/55000.*has no key/ ],
	  [ outbox => qr/42809.*is an outbox/ ];
	like($node->error_of('SET ROLE watcher;' . $pipeline->call_sql('verify')), qr/42501/, 'pg_monitor');
};

subtest 'a comparison of all tables' => sub {
	my $worker = $pipeline->status->{worker_pid};

	$pipeline->call('verify');
	$pipeline->catch_up;
	is($node->sql("SELECT string_agg(tbl::text, ' ' ORDER BY tbl::text) FROM cdc_tables() WHERE verified_at IS NOT NULL"),
		'items secrets unwanted', 'passes over those that it cannot compare');
	is(counts('items'), 'in_sync 0 0 0', 'finds no difference');
	is(counts('unwanted'), 'in_sync 5 0 0', 'does not mind rows that were never wanted');
	is($pipeline->status->{worker_pid}, $worker, 'needs no new worker');
	is($node->sql("SELECT string_agg(task, ' ' ORDER BY task) FROM cdc_snapshot_status() WHERE tbl = 'items'::regclass"),
		'compare send', 'and is listed beside the snapshot');
};

subtest 'differences' => sub {
	$pipeline->{broker}->produce($pipeline->topic('items'), map { [ $_->key, '' ] } ($pipeline->records('items'))[0]);
	$pipeline->call('verify', 'items');
	is($pipeline->catch_up->status->{reason}, 'topic_differs', 'are a problem');
	is(counts('items'), 'stale 1 0 0', 'and make the table stale');
	is(rows_sent($pipeline, 'items'), 5, 'but start no repair');

	$pipeline->call('snapshot', 'items');
	is(table_row($pipeline->catch_up, 'items')->{sync_state}, 'stale', 'a snapshot proves nothing');
	$pipeline->call('verify', 'items');
	is($pipeline->catch_up->status->{health}, 'ok', 'a comparison that finds none does');
};

subtest 'a first snapshot that was cancelled' => sub {
	hold_snapshots($pipeline, $pipeline->call_sql('add_table', 'uncaptured'));
	$pipeline->call('snapshot_cancel');
	is(table_row($pipeline, 'uncaptured')->{sync_state}, 'incomplete', 'shows');
	for my $repair (qw(true false))
	{
		$pipeline->call('verify', 'uncaptured', $repair);
		is(table_row($pipeline->catch_up, 'uncaptured')->{sync_state},
			'in_sync', "until a comparison, with repair $repair");
	}
};

subtest 'a repair that cannot read the topic' => sub {
	$pipeline->call('drop');
	my $user = OutboxCdc::User->new('blind');
	my $blind = $node->pipeline(
		label => 'blind',
		tables => ['items'],
		options => { %{ $user->options }, 'snapshot.mode' => 'initial', flatten => 'true' });

	$user->allow_pipelines($blind->name);
	$blind->create;
	$node->sql('TRUNCATE items; INSERT INTO items VALUES (9, 9)');
	ok(!waits_in_vain($blind), 'ends all the same');
	my $job = job_of($blind, 'items');
	like(table_row($blind, 'items')->{stale_reason}, qr/repair_incomplete: /, 'leaves the table stale');
	like($node->sql("SELECT detail FROM cdc_problems() WHERE reason = 'repair_incomplete'"),
		qr/Read/, 'names the grant');
	ok(!waits_in_vain($blind), 'and is not waited for');
	is(job_of($blind, 'items')->{requested_at}, $job->{requested_at}, 'or tried again');

	$user->allow('topic:' . $blind->topic('items') . ':read,describe_configs');
	$blind->follow_hint(qr/cdc_verify/);
	topic_is_table($blind, 'items', 'until a user asks');
	is($blind->status->{health}, 'ok', 'which ends both problems');
};

done_testing();
