# DDL and other jobs that come between the steps of a comparison.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Stale;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $session = $node->session;

$node->sql(<<'SQL');
CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (20);
INSERT INTO parts SELECT generate_series(0, 19);

CREATE TABLE unindexed AS SELECT generate_series(1, 200) AS id;
ALTER TABLE unindexed REPLICA IDENTITY FULL;
SQL
create_filled($node, 1, 'locked');

subtest 'a partition that comes back after the table has been read' => sub {
	my $pipeline = $node->create_pipeline(
		label => 'returning',
		tables => ['parts'],
		options => { 'snapshot.mode' => 'initial' })->catch_up;

	$node->sql('ALTER TABLE parts DETACH PARTITION high');

	# This holds the comparison back just before it judges the keys that have no row.
	$session->query_safe('BEGIN; LOCK outbox_cdc.expired_partition');
	$pipeline->call('verify', 'parts', 'true');
	$pipeline->wait_for_status({ reason => 'snapshot_blocked' });
	$session->query_safe('ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (10) TO (20); COMMIT');

	topic_is_table($pipeline, 'parts', 'is in the topic');
	is(scalar(grep { !defined $_->value } $pipeline->records('parts')), 0, 'and was never deleted from it');
	$pipeline->call('drop');
};

subtest 'a comparison that needs a full scan' => sub {
	my $pipeline = $node->create_pipeline(
		label => 'scanning',
		tables => [qw(locked unindexed)],
		options => { 'snapshot.mode' => 'initial', 'message.key.columns' => 'public.unindexed:id' })->catch_up;

	$pipeline->call('alter', { 'snapshot.max.rows.per.second' => 100 });
	$pipeline->call('pause');
	$pipeline->call('snapshot', 'locked');
	$pipeline->call('verify', 'unindexed');
	$pipeline->call('snapshot_pause', 'locked');
	$pipeline->call('resume');
	$session->query_safe('BEGIN; LOCK locked');
	$pipeline->call('snapshot_resume', 'locked');

	ok(eventually(sub { defined table_row($pipeline, 'unindexed')->{missing} }),
		'ends while an earlier job keeps trying for a lock');
	is("@{ table_row($pipeline, 'unindexed') }{qw(missing different extra)}", '0 0 0', 'and is exact');
	$session->query_safe('COMMIT');
};

subtest 'a writer that overlaps DDL which does not wait for it' => sub {
	$node->sql(
		"CREATE TYPE mood AS ENUM ('old'); CREATE TABLE moods (id int PRIMARY KEY, m mood);
		 INSERT INTO moods VALUES (1, 'old')");
	my $pipeline = $node->create_pipeline(
		label => 'overlap',
		tables => ['moods'],
		options => { 'snapshot.mode' => 'initial' })->catch_up;

	$session->query_safe("BEGIN; INSERT INTO moods VALUES (2, 'old')");
	$node->sql("ALTER TYPE mood RENAME VALUE 'old' TO 'new'");
	is($pipeline->call('wait', '2 s'), 'f', 'holds the repair up');
	$session->query_safe('COMMIT');
	topic_is_table($pipeline, 'moods', 'so its rows are sent again too');
};

$session->quit;
done_testing();
