# After DDL or a change of options, a topic comes to equal its table with nothing typed, and DDL that
# changes no record costs no job.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my @tables = qw(quiet defaulted recomputed reused relabelled rekeyed renamed masked doomed removed);

$node->sql(q{CREATE TYPE mood AS ENUM ('sad'); CREATE ROLE app; GRANT CREATE ON SCHEMA public TO app});
$node->sql(
	"CREATE TABLE $_ (id int PRIMARY KEY, n int, word varchar(9)); ALTER TABLE $_ OWNER TO app;
	 INSERT INTO $_ SELECT i, i + 100, 'word' FROM generate_series(1, 500) AS i") for @tables;
$node->sql(
	q{ALTER TABLE relabelled ADD m mood DEFAULT 'sad';
	  CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
	  CREATE TABLE part PARTITION OF parted FOR VALUES FROM (0) TO (9); INSERT INTO parted VALUES (1), (2)});
my $pipeline = $node->create_pipeline(
	tables => [ @tables, 'parted' ],
	options => { 'snapshot.mode' => 'initial' });
$pipeline->catch_up;

sub repairs  { return $node->sql(q{SELECT count(*) FROM cdc_snapshot_status() WHERE cause = 'repair'}); }
sub problems { return $node->sql('SELECT reason, detail FROM cdc_problems()'); }

subtest 'what changes no record' => sub {
	$node->sql(
		q{SET ROLE app;
		  ALTER TABLE quiet ADD note text; ALTER TABLE quiet DROP n; ALTER TABLE quiet ADD m int;
		  ALTER TABLE quiet ALTER id TYPE bigint, ALTER word TYPE text;
		  CREATE INDEX ON quiet (word); VACUUM (FULL, ANALYZE) quiet; ALTER TABLE reused DROP n;
		  RESET ROLE; ALTER TYPE mood ADD VALUE 'glad'});
	$node->sql(
		'BEGIN; CREATE TABLE added (id int PRIMARY KEY); INSERT INTO added SELECT generate_series(1, 500);'
		  . $pipeline->call_sql('add_table', 'added')
		  . '; COMMIT');
	$pipeline->call('remove_table', 'removed');
	$node->sql('DROP TABLE removed');
	topic_is_table($pipeline, 'added', 'a table that is added has its own snapshot');
	is(repairs(), 0, 'there is no repair');
	is_deeply([ $pipeline->history('problem') ], [], 'and there has been no problem');
};

subtest 'what does' => sub {
	$node->sql(
		q{SET ROLE app;
		  ALTER TABLE defaulted ADD c int DEFAULT 7;
		  ALTER TABLE recomputed ALTER id TYPE bigint USING id * 2;
		  ALTER TABLE reused ADD n int;
		  ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (n);
		  ALTER TABLE renamed RENAME TO moved;
		  RESET ROLE; ALTER TYPE mood RENAME VALUE 'sad' TO 'calm';
		  ALTER TABLE parted DETACH PARTITION part; DELETE FROM part WHERE id = 1;
		  ALTER TABLE parted ATTACH PARTITION part FOR VALUES FROM (0) TO (9)});
	$pipeline->call('add_table', 'masked', { 'column.mask.with.3.chars' => 'public.masked.word' });

	topic_is_table($pipeline, $_, $_) for qw(defaulted recomputed reused relabelled moved parted);
	topic_is_table($pipeline, 'rekeyed', 'rekeyed', key => ['n']);
	topic_is_table($pipeline, 'masked', 'masked', query => q{SELECT id, n, '***' AS word FROM masked});
	is(scalar(() = $pipeline->records('renamed')), 500, 'the former topic is left as it was');
	is(problems(), '', 'no problem is left');

	$node->sql('DELETE FROM moved WHERE id < 9; ALTER TABLE moved RENAME TO renamed');
	topic_is_table($pipeline, 'renamed', 'a topic that is used again loses the keys deleted meanwhile');

	$pipeline->call('remove_table', 'renamed');
	$pipeline->catch_up;
	$node->sql('DROP TABLE renamed; CREATE TABLE renamed (id int PRIMARY KEY); INSERT INTO renamed VALUES (9)');
	$pipeline->call('add_table', 'renamed');
	topic_is_table($pipeline, 'renamed', 'so does the topic of a table that is added again');
};

subtest 'a rewrite that may change values' => sub {
	my $sent = () = $pipeline->delivered('quiet');

	$node->sql('ALTER TABLE quiet ALTER word TYPE varchar(200) USING word::varchar(200)');
	is(scalar(() = $pipeline->delivered('quiet')), $sent, 'sends nothing if it has not');
	$node->sql('ALTER TABLE quiet ALTER m TYPE int USING CASE id WHEN 7 THEN 1 END');
	is(scalar(() = $pipeline->delivered('quiet')), $sent + 1, 'and otherwise the rows that differ');
};

subtest 'a table that is without its key for a while' => sub {
	$node->sql('ALTER TABLE quiet DROP CONSTRAINT quiet_pkey; UPDATE quiet SET m = 1; DELETE FROM quiet WHERE id < 4');
	$pipeline->catch_up;
	like(problems(), qr/did not say which row/, 'has a problem');
	$node->sql('ALTER TABLE quiet ADD PRIMARY KEY (id)');
	$pipeline->catch_up;
	is(problems(), '', 'which ends with its repair');
};

subtest 'a swap that is only reported' => sub {
	$pipeline->call('add_table', 'added', { 'drift.action' => 'report' });
	$node->sql(
		'BEGIN; CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1);
		 ALTER TABLE added RENAME TO former; ALTER TABLE fresh RENAME TO added; COMMIT');
	$pipeline->catch_up;
	is(problems(), 'unpublished_change|table public.added has taken the place of another table', 'is one problem');
	like($pipeline->status->{hint}, qr/^To repair it: SELECT cdc_verify\([^)]*\)\. To end this/,
		'whose hint says once how to repair it');
	$pipeline->follow_hint(qr/cdc_verify/);
	topic_is_table($pipeline, 'added', 'and that works');
};

subtest 'a table that leaves' => sub {
	my $left = 'table_left_capture|table public.doomed was dropped, and is no longer captured';

	$node->sql('DROP TABLE doomed');
	$pipeline->catch_up;
	is(problems(), $left, 'is a problem, under its name');
	$node->restart;
	$pipeline->catch_up;
	is(problems(), $left, 'which lasts');
	$pipeline->follow_hint(qr/SELECT cdc_acknowledge\(.*\)/);
	is(problems(), '', 'until it is acknowledged');
};

done_testing();
