# Where the WAL does not settle which keys are live, a repair does, and the status says why.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

subtest 'a key that the WAL lacks' => sub {
	$node->sql('CREATE TABLE pairs (a int NOT NULL, b int NOT NULL, CONSTRAINT ab UNIQUE (a, b))');
	my $pipeline = $node->create_pipeline(
		label => 'unlogged',
		options => {
			'drift.action' => 'repair',
			'table.include.list' => 'public.pairs',
			'topic.creation.default.cleanup.policy' => 'compact' });
	my $status = $pipeline->status;
	my $reports = sub { scalar(() = $node->log_text =~ /WARNING: .* may have left an old key/g) };

	is($status->{reason}, 'replica_identity_missing', 'is a warning before any change');
	like($status->{hint}, qr/REPLICA IDENTITY USING INDEX ab\./, 'which names the index');

	$node->sql('INSERT INTO pairs SELECT g, g FROM generate_series(1, 60) g');
	$node->sql(join ';', map { "UPDATE pairs SET b = -b WHERE a = $_" } 1 .. 50);
	topic_is_table($pipeline, 'pairs', 'updates of the key are repaired', key => [qw(a b)]);
	cmp_ok($reports->(), '<', 10, 'and are not reported one by one');

	$node->sql('DELETE FROM pairs WHERE a > 55');
	topic_is_table($pipeline, 'pairs', 'so are deletes after that repair', key => [qw(a b)]);

	$node->sql('ALTER TABLE pairs REPLICA IDENTITY USING INDEX ab; DELETE FROM pairs WHERE a = 1');
	topic_is_table($pipeline, 'pairs', 'the identity keeps the key', key => [qw(a b)]);
	is($pipeline->status->{health}, 'ok', 'and ends the warning');

	$node->sql('CREATE TABLE chosen (id int PRIMARY KEY, code text)');
	$pipeline->call('add_table', 'chosen', { 'message.key.columns' => 'public.chosen:code' });
	like($pipeline->status->{detail}, qr/public\.chosen lacks columns of its key/,
		'message.key.columns can cause it too');
	$node->sql(q{INSERT INTO chosen VALUES (1, 'a'), (2, 'b'); UPDATE chosen SET code = 'c' WHERE id = 1});
	topic_is_table($pipeline, 'chosen', 'with the same repair', key => ['code']);
};

subtest 'a deferrable key' => sub {
	$node->sql(
		q{CREATE TABLE seats (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, who text);
		  ALTER TABLE seats REPLICA IDENTITY FULL;
		  INSERT INTO seats SELECT g, 'old' FROM generate_series(1, 200) g});
	my $pipeline = $node->pipeline(
		label => 'deferrable',
		tables => ['seats'],
		options => {
			'snapshot.mode' => 'initial',
			'snapshot.max.rows.per.second' => 200,
			'topic.partitions' => 3 });

	$pipeline->sql($pipeline->create_sql);
	$node->wait_for(q{EXISTS (SELECT FROM cdc_snapshot_status() WHERE tbl = 'seats'::regclass AND rows_done > 0)});
	$node->sql("UPDATE seats SET id = $_") for 'id + 1', 'id - 7', '100 - id';
	topic_is_table($pipeline, 'seats', 'shifts fold, also during a snapshot', key => ['id']);
	is(scalar $pipeline->history('problem'), 0, 'with no repair');

	$node->sql(
		q{BEGIN;
		  INSERT INTO seats VALUES (5, 'duplicate'), (1000, 'passing');
		  DELETE FROM seats WHERE who <> 'old';
		  COMMIT});
	topic_is_table($pipeline, 'seats', 'a row that a duplicate has covered comes back', key => ['id']);
};

done_testing();
