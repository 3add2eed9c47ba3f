# The rows of a dropped or detached partition stay in the topic, and no repair deletes their keys.
# It does delete the other keys that the table lacks.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

# Row n is in day n / 10, and so its last digit is free to say what becomes of it.
$node->sql(<<'SQL');
CREATE SCHEMA archive;
CREATE TABLE days (id int, at timestamptz, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
CREATE FUNCTION day(n int) RETURNS timestamptz
	RETURN timestamptz '2024-01-01 00:00+00' + n * interval '24 hours';
SELECT format('CREATE TABLE %s PARTITION OF days FOR VALUES FROM (%L) TO (%L) %s',
		CASE n WHEN 4 THEN 'archive.' ELSE '' END || 'day_' || n, day(n), day(n + 1),
		CASE n WHEN 5 THEN 'PARTITION BY LIST (id)' END)
	FROM generate_series(1, 8) n \gexec
CREATE TABLE day_5_first PARTITION OF day_5 FOR VALUES IN (50);
CREATE TABLE day_5_rest PARTITION OF day_5 DEFAULT;
INSERT INTO days SELECT n * 10 + i, day(n) FROM generate_series(1, 8) n, generate_series(0, 1) i;

CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child_a (PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE child_b (PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE child_c (PRIMARY KEY (id)) INHERITS (parent);
INSERT INTO parent VALUES (1); INSERT INTO child_a VALUES (2); INSERT INTO child_b VALUES (3);
INSERT INTO child_c VALUES (4), (5);

CREATE TABLE regions (name text PRIMARY KEY, id int) PARTITION BY LIST (name);
CREATE TABLE north PARTITION OF regions FOR VALUES IN ('north', 'it''s \ cold');
CREATE TABLE south PARTITION OF regions FOR VALUES IN ('south');
INSERT INTO regions VALUES ('north', 1), ('it''s \ cold', 2), ('south', 3);
SQL
my $pipeline = $node->create_pipeline(
	label => 'expiry',
	tables => [qw(days parent regions)],
	options => { 'snapshot.mode' => 'initial', 'topic.partitions' => 2 })->catch_up;

sub live_ids
{
	my ($table) = @_;
	return [ sort { $a <=> $b } map { $_->{id} } values %{ fold([ $pipeline->delivered($table) ]) } ];
}

# The pipeline passes over these changes, as if they had been lost.
sub lose
{
	my ($sql) = @_;

	$pipeline->catch_up->call('alter', { 'skipped.operations' => 'd' });
	$node->sql($sql);
	return $pipeline->catch_up->call('alter', { 'skipped.operations' => undef });
}

sub repaired_ids
{
	my ($table) = @_;

	$pipeline->call('verify', $table, 'true');
	return live_ids($table);
}

# The settings would garble a bound that was printed under them.
$node->sql(<<'SQL');
SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'; SET standard_conforming_strings = off;
DROP TABLE day_1;
ALTER TABLE days DETACH PARTITION day_2;
ALTER TABLE days DETACH PARTITION day_3 CONCURRENTLY;
DROP SCHEMA archive CASCADE;
DROP TABLE day_5_first;
BEGIN; DROP TABLE day_6; ROLLBACK;
DROP TABLE child_a; ALTER TABLE child_b NO INHERIT parent;
DROP TABLE north;
SQL
is(scalar $pipeline->history('expiry'), 8, 'the history has each partition and child');
lose(
	'DELETE FROM days WHERE id IN (51, 61); DELETE FROM parent WHERE id IN (1, 4); DELETE FROM regions');
is_deeply(
	repaired_ids('days'),
	[ 10, 11, 20, 21, 30, 31, 40, 41, 50, 60, 70, 71, 80, 81 ],
	'a repair keeps the keys of former partitions, and deletes the others');
is_deeply(repaired_ids('parent'), [ 2, 3, 5 ], 'also of children');
is_deeply(repaired_ids('regions'), [ 1, 2 ], 'and of lists');
is($node->sql("SELECT expired_partitions FROM cdc_tables() WHERE tbl = 'regions'::regclass"),
	'{public.north}', 'cdc_tables() shows them');

# This is what the update from 0.1 stores, which knows of no partition by name.
$node->sql(<<'SQL');
UPDATE outbox_cdc.expired_partition
	SET partition = NULL, partition_name = NULL, condition = NULL, columns = NULL,
		committed_by = NULL, delivered_at = now() + interval '1 hour'
	WHERE tbl = 'regions'::regclass;
INSERT INTO regions VALUES ('south', 3);
SQL
lose('DELETE FROM regions');
is_deeply(repaired_ids('regions'), [ 1, 2 ], 'after an update, keys that fit no partition are kept');
$pipeline->reaches_status({ health => 'ok' }, 'health is ok');

# A reader makes the concurrent detaching wait after its first transaction.
my $reader = $node->session;
$reader->query_safe('BEGIN; SELECT FROM days');
like(
	$node->error_of("SET lock_timeout = '100ms'; ALTER TABLE days DETACH PARTITION day_7 CONCURRENTLY"),
	qr/lock timeout/, 'a concurrent detaching is interrupted');
$reader->quit;
is(scalar(grep { $_ == 70 } @{ repaired_ids('days') }), 1, 'its keys are kept before FINALIZE');

$node->sql('ALTER TABLE days DETACH PARTITION day_7 FINALIZE');
$node->wait_for('(SELECT bool_and(delivered_at IS NOT NULL) FROM outbox_cdc.expired_partition)');
$node->sql(<<'SQL');
CREATE TABLE day_1 PARTITION OF days FOR VALUES FROM (day(1)) TO (day(2));
INSERT INTO days VALUES (12, day(1));
DELETE FROM day_2 WHERE id = 21;
ALTER TABLE day_2 RENAME TO second_day;
ALTER TABLE days ATTACH PARTITION second_day FOR VALUES FROM (day(2)) TO (day(3));
TRUNCATE day_8; DROP TABLE day_8;
SQL
lose('DELETE FROM days WHERE id = 12');
my @kept = (10, 11, 20, 30, 31, 40, 41, 50, 60, 70, 71);
is_deeply(repaired_ids('days'), \@kept,
	'newer rows of the range, a partition that is back under a new name, and an emptied one are compared');
is($node->sql("SELECT partition FROM outbox_cdc.expired_partition WHERE partition_name = 'public.day_1'"),
	'', 'no other table can be taken for a dropped partition');

$node->sql('ALTER TABLE days RENAME at TO since');
is_deeply(live_ids('days'), \@kept, 'a new key replaces only the keys of present rows');

$node->sql(
	'CREATE TABLE away (id int PRIMARY KEY) PARTITION BY RANGE (id);
	 CREATE TABLE away_low PARTITION OF away FOR VALUES FROM (0) TO (10);
	 CREATE TABLE away_high PARTITION OF away FOR VALUES FROM (10) TO (20);
	 INSERT INTO away VALUES (1), (11), (12)');
$pipeline->call('add_table', 'away');
$pipeline->catch_up->call('remove_table', 'away');
$node->sql('DROP TABLE away_low; DELETE FROM away WHERE id = 12');
$pipeline->call('add_table', 'away');
is_deeply(live_ids('away'), [ 1, 11 ], 'a partition that left while its table was removed is kept too');

$node->sql('TRUNCATE days');
is_deeply(live_ids('days'), [], 'a truncate of the whole table ends the keeping');
$pipeline->call('alter', { 'tombstones.on.partition.drop' => 'true' });
is_deeply([ live_ids('parent'), live_ids('regions') ], [ [5], [] ], 'and so does the option');

done_testing();
