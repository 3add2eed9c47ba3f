# wal.limit.action=read_only refuses the application's writes until the pipeline catches up.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql(
	q{CREATE ROLE application;
	  CREATE DATABASE other OWNER application;
	  GRANT CREATE ON SCHEMA public TO application;
	  CREATE TABLE audit (id int);
	  CREATE FUNCTION as_superuser() RETURNS void SECURITY DEFINER LANGUAGE sql
		  AS 'INSERT INTO audit VALUES (1)';
	  CREATE FUNCTION audit() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql
		  AS 'BEGIN INSERT INTO audit VALUES (NEW.id); PERFORM lo_create(0); RETURN NULL; END';
	  SET ROLE application;
	  CREATE TABLE items (id int PRIMARY KEY);
	  CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON items INITIALLY DEFERRED
		  FOR EACH ROW EXECUTE FUNCTION audit();
	  SELECT lo_from_bytea(5000, 'large');
	  CREATE TABLE uncaptured (id int);
	  CREATE UNLOGGED TABLE scratch (id int);
	  CREATE MATERIALIZED VIEW summary AS SELECT count(*) FROM items;
	  CREATE PROCEDURE add_item() LANGUAGE sql AS 'INSERT INTO items VALUES (100)'});

my $pipeline = $node->create_pipeline(
	tables => ['items'],
	options => { 'wal.limit.size' => '3MB', 'wal.limit.action' => 'read_only' });
my $name = $pipeline->name;
my $REFUSAL = qr/25006: cannot write while pipeline "$name" .*HINT: .*cdc_status/s;

sub attempt
{
	my ($sql, $database) = @_;
	return $node->error_of("SET SESSION AUTHORIZATION application;\n$sql", $database);
}

sub comes_to_refuse
{
	my ($test_name) = @_;

	$pipeline->reaches_status(
		{ refusing_writes => 1, health => 'critical', reason => 'wal_retention' }, $test_name);
	return like(attempt('INSERT INTO items VALUES (100)'), $REFUSAL, 'a write is refused');
}

sub overrun
{
	$node->write_unrelated_megabytes(3);
	return comes_to_refuse('past the limit the status is critical');
}

subtest 'in sessions that were open' => sub {
	my $committer = $node->session;
	my $writer = $node->tolerant_session;

	$committer->query_safe('SET ROLE application; BEGIN; INSERT INTO items VALUES (1)');
	$writer->query_safe(
		'SET ROLE application; PREPARE add AS INSERT INTO uncaptured VALUES (1); EXECUTE add');
	$pipeline->call('pause');
	overrun();

	is($writer->query("EXECUTE add;\n\\echo :SQLSTATE\n"), '25006', 'a prepared write is refused');
	is($committer->query_safe('COMMIT; SELECT count(*) FROM items'),
		1, 'COMMIT passes, with its deferred triggers');
	$_->quit for $committer, $writer;
};

subtest 'refused' => sub {
	like(attempt($_), $REFUSAL, s/\n/ /gr)
	  for 'UPDATE items SET id = 2',
	  'DELETE FROM items',
	  'INSERT INTO uncaptured VALUES (1)',
	  'MERGE INTO items USING (SELECT 2 n) s ON id = n WHEN NOT MATCHED THEN INSERT VALUES (n)',
	  'WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone',
	  'COPY (DELETE FROM items RETURNING id) TO STDOUT',
	  "COPY items FROM STDIN;\n100\n\\.",
	  'EXPLAIN ANALYZE DELETE FROM items',
	  'EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1',
	  'PREPARE p AS SELECT 1 INTO made; EXECUTE p',
	  'SELECT as_superuser()',
	  'CALL add_item()',
	  'DO $$ BEGIN DELETE FROM items; END $$',
	  'BEGIN READ WRITE; DELETE FROM items',
	  'TRUNCATE items',
	  'CREATE TABLE made ()',
	  'SELECT 1 INTO made',
	  'CREATE INDEX ON items (id)',
	  'ALTER TABLE items ADD note text',
	  'DROP TABLE uncaptured',
	  'REFRESH MATERIALIZED VIEW summary';
};

subtest 'large objects' => sub {
	like(attempt($_), $REFUSAL, $_)
	  for q{SELECT lo_from_bytea(0, 'new')}, q{SELECT lo_put(5000, 0, 'x')},
	  'SELECT lo_unlink(5000)';
	like(attempt('\lo_unlink 5000'), $REFUSAL, "through libpq's fast path");
	is(attempt('SELECT lo_get(5000)'), '', 'they can be read');
};

subtest 'allowed' => sub {
	is(attempt($_), '', $_)
	  for 'SELECT * FROM items',
	  'COPY items TO STDOUT',
	  'EXPLAIN DELETE FROM items',
	  'PREPARE p AS DELETE FROM items',
	  'BEGIN; SET work_mem = 1024; DECLARE c CURSOR FOR TABLE items; FETCH c; ROLLBACK',
	  'DISCARD ALL',
	  'INSERT INTO scratch VALUES (1)',
	  'VACUUM ANALYZE items';
	is($node->error_of('INSERT INTO items VALUES (2)'), '', "a superuser's write");
	is(attempt('CREATE TABLE made AS SELECT 1', 'other'), '', 'a write in another database');
};

subtest 'after a restart' => sub {
	$node->restart;
	comes_to_refuse('it still holds');
};

subtest 'lifted at catch-up' => sub {
	$pipeline->call('resume');
	$pipeline->reaches_status({ refusing_writes => 0, health => 'ok' }, 'by itself');
	is(attempt('INSERT INTO items VALUES (3)'), '', 'writes pass');
	$pipeline->delivers_items([ 1 .. 3 ], 'nothing is lost');
	ok(eventually(sub { ($pipeline->history)[-1]{detail} =~ /read_only: lifted/ }),
		'the history has the end');
	like(($pipeline->history('guard'))[0]{detail}, qr/refusing writes/, 'and the start');
};

subtest 'with the worker stuck' => sub {
	my $worker = $pipeline->catch_up->status->{worker_pid};

	send_signal('STOP', $worker);
	overrun();
	send_signal('CONT', $worker);
	$pipeline->reaches_status({ refusing_writes => 0 }, 'it lifts when the worker goes on');
};

subtest 'with Kafka down' => sub {
	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() });
	overrun();
	$pipeline->call('alter',
		{ 'wal.limit.size' => int(1.2 * $pipeline->status->{retained_wal_bytes}) . 'B' });
	$pipeline->reaches_status({ refusing_writes => 0 }, 'a limit just above the slot lifts it');
	is(attempt('INSERT INTO items VALUES (4)'), '', 'writes pass');

	$pipeline->call('alter', { 'wal.limit.size' => '1MB' });
	comes_to_refuse('a lower one brings it back');
	$pipeline->call('drop');
	is(attempt('INSERT INTO items VALUES (5)'), '', 'cdc_drop() lifts it');
};

done_testing();
