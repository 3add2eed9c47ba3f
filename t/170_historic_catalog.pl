# A change is read with the catalog of its own time, whatever DDL its transaction overlaps and
# wherever restart_lsn falls. The worker and the plugin on its own must both manage that.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 1',
	'autovacuum = off', 'logical_decoding_work_mem = 64kB');
$node->allow_plugin;

my @TABLES = qw(retyped moods moved.renamed holder widened removed);
$node->sql(
	q{CREATE TYPE mood AS ENUM ('old');
	  CREATE SCHEMA moved;
	  CREATE TABLE other (body text);
	  CREATE TABLE added (id int PRIMARY KEY);
	  CREATE TABLE removed (id int PRIMARY KEY);
	  CREATE TABLE retyped (id int PRIMARY KEY, v text);
	  CREATE TABLE moods (id int PRIMARY KEY, v mood);
	  CREATE TABLE moved.renamed (id int PRIMARY KEY);
	  CREATE TABLE widened (id int PRIMARY KEY, body text);
	  ALTER TABLE widened ALTER body SET STORAGE EXTERNAL;
	  CREATE TABLE holder (id int PRIMARY KEY, v widened);
	  INSERT INTO holder VALUES (0, ROW(0, ''))});
my $pipeline = $node->create_pipeline(
	tables => \@TABLES,
	options => { topic => '{prefix}.public.all' });
my $name = $pipeline->name;
$node->sql(q{SELECT pg_create_logical_replication_slot('reader', 'outbox_cdc')});

my $READ = "pg_logical_slot_get_changes('reader', NULL, NULL, 'pipeline', '$name')";
my ($migration, $writer) = ($node->session, $node->session);
my $seen = 0;

sub describe
{
	my ($envelope) = @_;
	my $row = $envelope->{after};

	delete $row->{v} if $envelope->{source}{table} eq 'holder';
	$row->{body} = length $row->{body} if defined $row->{body};
	return "$envelope->{source}{schema}.$envelope->{source}{table} " . join ',',
	  map { "$_=$row->{$_}" } sort keys %$row;
}

# Asserts what each has published since the last call. The plugin's output goes into a table that is
# newer than the changes, and is open all the while.
sub both_publish
{
	my ($expected) = @_;
	my @records = $pipeline->delivered('all');
	my $lines = $node->sql(
		"BEGIN;
		 CREATE TEMP TABLE lines (n serial PRIMARY KEY, data text) ON COMMIT DROP;
		 INSERT INTO lines (data) SELECT data FROM $READ;
		 SELECT data FROM lines ORDER BY n;
		 COMMIT");

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply([ map { describe($_->envelope) } @records[ $seen .. $#records ] ],
		$expected, 'the worker');
	is_deeply([ map { describe(decode_json($_)->{value}) } split /\n/, $lines ],
		$expected, 'the plugin on its own');
	$seen = @records;
	return;
}

# The migration begins before restart_lsn, and commits after the writer's first change. The writer
# goes on once both readers have passed that commit, so they never see the migration's DDL again.
sub straddle
{
	my (%steps) = @_;

	$migration->query_safe("BEGIN; $steps{migration}");
	my $after_ddl = $node->lsn('insert');
	$node->sql('CHECKPOINT');
	$writer->query_safe("BEGIN; INSERT INTO other VALUES (''); " . ($steps{before} // ''));
	$migration->query_safe($steps{commit} // 'COMMIT');
	wait_until(
		'restart_lsn has passed the DDL',
		sub {
			$node->sql(q{CHECKPOINT; INSERT INTO other VALUES ('')});
			$pipeline->catch_up;
			$node->sql(
				"SELECT FROM $READ;
				 SELECT bool_and(restart_lsn >= '$after_ddl') FROM pg_replication_slots") =~ /t$/;
		});
	$pipeline->call('pause');
	$node->wait_for(q{NOT EXISTS (SELECT FROM pg_replication_slots WHERE active)});
	$pipeline->call('resume');
	$writer->query_safe("$steps{after}; COMMIT");
	return;
}

subtest 'a table is added' => sub {
	straddle(
		migration => $pipeline->call_sql('add_table', 'added'),
		before => 'INSERT INTO added VALUES (1)',
		after => 'INSERT INTO added VALUES (2)');
	$node->sql('INSERT INTO added VALUES (3)');
	both_publish([ 'public.added id=2', 'public.added id=3' ]);
};

subtest 'a prepared transaction changes the type of a column' => sub {
	straddle(
		migration => 'ALTER TABLE retyped ALTER v TYPE int USING v::int',
		commit => q{PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'},
		after => 'INSERT INTO retyped VALUES (1, 4276489); ANALYZE retyped');
	both_publish(['public.retyped id=1,v=4276489']);
};

subtest 'a label and a schema are renamed under a writer that spills' => sub {
	straddle(
		migration => q{ALTER TYPE mood RENAME VALUE 'old' TO 'new'; ALTER SCHEMA moved RENAME TO there},
		before => q{INSERT INTO moods VALUES (1, 'old'); INSERT INTO moved.renamed VALUES (1)},
		after => q{SAVEPOINT s;
		  SELECT count(pg_logical_emit_message(true, 'x', repeat('x', 1000))) FROM generate_series(1, 200);
		  ROLLBACK TO s;
		  INSERT INTO moods VALUES (2, 'new');
		  INSERT INTO there.renamed VALUES (2)});
	both_publish(
		[
			'public.moods id=1,v=old', 'moved.renamed id=1',
			'public.moods id=2,v=new', 'there.renamed id=2' ]);
};

# PostgreSQL itself takes a row with TOASTed values apart, before the plugin is called.
subtest 'a table that has served as a type gains a column' => sub {
	straddle(
		migration => 'SAVEPOINT s; ALTER TABLE widened ADD extra int; RELEASE s',
		before => q{INSERT INTO holder SELECT 1, v FROM holder},
		after => q{INSERT INTO widened VALUES (1, repeat('x', 5000), 7)});
	both_publish([ 'public.holder id=1', 'public.widened body=5000,extra=7,id=1' ]);
};

subtest 'a later transaction commits first, after the DDL' => sub {
	$writer->query_safe(q{BEGIN; INSERT INTO moods VALUES (3, 'new'); INSERT INTO removed VALUES (1)});
	$node->sql(q{ALTER TYPE mood RENAME VALUE 'new' TO 'newer'});
	$pipeline->call('remove_table', 'removed');
	$pipeline->catch_up;
	$node->sql(q{INSERT INTO moods VALUES (4, 'newer'); INSERT INTO removed VALUES (2)});
	$writer->query_safe(q{INSERT INTO moods VALUES (5, 'newer'); INSERT INTO removed VALUES (3); COMMIT});
	both_publish(
		[
			'public.moods id=4,v=newer', 'public.moods id=3,v=new',
			'public.removed id=1', 'public.moods id=5,v=newer' ]);
};

# PostgreSQL 18 discards such a transaction instead of spilling it, and takes the rest for streamed.
subtest 'a large transaction with a savepoint has been rolled back' => sub {
	$pipeline->call('pause');
	$node->sql(
		q{BEGIN;
		  SAVEPOINT s; INSERT INTO added VALUES (4); RELEASE s;
		  INSERT INTO added SELECT generate_series(5, 2000);
		  ROLLBACK;
		  INSERT INTO added VALUES (4)});
	$pipeline->call('resume');
	both_publish(['public.added id=4']);
};

$_->quit for $migration, $writer;
done_testing();
