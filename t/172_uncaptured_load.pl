# The changes of uncaptured tables are dropped before they are buffered, so they do not spill.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $ROWS = 10_000;

my $node =
  OutboxCdc::Cluster->start_new('main', 'logical_decoding_work_mem = 256kB', 'autovacuum = off');
$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY);
	  CREATE TABLE bulk (id int PRIMARY KEY, body text);
	  ALTER TABLE bulk ALTER body SET STORAGE EXTERNAL;
	  CREATE TABLE second (id int);
	  CREATE TABLE rewritten (id int PRIMARY KEY, n int);
	  CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id)});
$node->sql("INSERT INTO rewritten SELECT generate_series(1, $ROWS)");
my $pipeline = $node->create_pipeline(tables => [qw(items rewritten parts)]);
my $series = "generate_series(1, $ROWS)";
my $last_id = 0;

sub item { return 'INSERT INTO items VALUES (' . ++$last_id . ')'; }

# A worker's statistics are complete once it has gone. The next one reads the same WAL again.
sub spilled_bytes
{
	my $slot = $pipeline->slot_name;

	$pipeline->catch_up->call('pause');
	$node->wait_for_workers_to_exit;
	my $bytes = $node->sql("SELECT spill_bytes FROM pg_stat_replication_slots WHERE slot_name = '$slot'");
	$pipeline->call('resume');
	return $bytes;
}

sub last_change_number
{
	return hex((split /-/, ($pipeline->delivered('items'))[-1]->event_id)[-1]) >> 4;
}

# Each load, and the number of changes that the id of the next event has to count.
my @LOADS = (
	[ 'inserts', "INSERT INTO bulk SELECT $series", $ROWS ],
	[ 'updates and deletes', 'UPDATE bulk SET body = 1; DELETE FROM bulk', 2 * $ROWS ],
	[ 'COPY', "COPY second FROM stdin;\n" . join("\n", 1 .. $ROWS) . "\n\\.\nSELECT", $ROWS ],
	[ 'upserts', "INSERT INTO bulk SELECT $series ON CONFLICT DO NOTHING", $ROWS ],
	[ 'one TOASTed value', q{INSERT INTO bulk VALUES (0, repeat('x', 2000000))}, 1 ],
	[
		'two tables in turn',
		"WITH gone AS (DELETE FROM bulk RETURNING id) INSERT INTO second SELECT id FROM gone",
		2 * ($ROWS + 1)
	],
	[ 'a truncated table', "TRUNCATE bulk; INSERT INTO bulk SELECT $series", $ROWS + 1 ],
	[
		'a new table with TOASTed values',
		q{CREATE TABLE fresh (body text); ALTER TABLE fresh ALTER body SET STORAGE EXTERNAL;
		  INSERT INTO fresh SELECT repeat('x', 10000) FROM generate_series(1, 100)}, 100
	],
	[ 'CREATE TABLE AS', "CREATE TABLE copied AS SELECT $series", $ROWS ],
	[ 'a materialized view', "CREATE MATERIALIZED VIEW viewed AS SELECT $series", undef ],
	[ 'the rewrite of a captured table', 'ALTER TABLE rewritten ALTER n TYPE bigint', 0 ],
	[
		'a new table that is rolled back',
		"SAVEPOINT s; CREATE TABLE undone AS SELECT $series; ROLLBACK TO s", 0
	]);

for my $load (@LOADS)
{
	my ($what, $sql, $changes) = @$load;

	$node->sql("BEGIN; $sql; " . item() . '; COMMIT');
	is(last_change_number(), $changes + 1, "$what: the next event's id counts them")
	  if defined $changes;
}
is(spilled_bytes(), 0, 'none of them has spilled');
$pipeline->delivers_items([ 1 .. $last_id ], 'the captured rows among them arrive');

subtest 'a load that is under way when the worker restarts' => sub {
	my $session = $node->session;

	$session->query_safe("BEGIN; CREATE TABLE slow AS SELECT $series");
	$node->sql('CREATE TABLE unrelated (); ' . item());
	is(spilled_bytes(), 0, 'does not spill at first');
	$session->query_safe("INSERT INTO slow SELECT $series; " . item() . '; COMMIT');
	$session->quit;
	is(last_change_number(), 2 * $ROWS + 1, 'is counted in full');
	is(spilled_bytes(), 0, 'and does not spill when it is read again');
};

subtest 'a new table that is loaded and then attached' => sub {
	$node->sql(
		"BEGIN; CREATE TABLE part (id int PRIMARY KEY);\nCOPY part FROM stdin;\n"
		  . join("\n", 1 .. 1000)
		  . "\n\\.\nALTER TABLE parts ATTACH PARTITION part DEFAULT; COMMIT");
	$pipeline->catch_up;
	like($node->log_text, qr/table public\.part has become a partition/, 'is still reported');
};

subtest 'a table that is added in the middle of its load' => sub {
	$node->sql(
		"BEGIN; CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late SELECT $series; "
		  . $pipeline->call_sql('add_table', 'late')
		  . "; INSERT INTO late SELECT -id FROM $series id; COMMIT");
	is_deeply(
		summaries($pipeline->delivered('late')),
		inserts(map { -$_ } 1 .. $ROWS),
		'has every row from there on');
	cmp_ok(spilled_bytes(), '>', 0, 'and those do spill');
};

# The worker looks at the DDL of a transaction that is still open, to judge its load.
subtest 'a migration that would have hidden a name is rolled back' => sub {
	my $session = $node->session;

	$node->sql('CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE orders_new (id int)');
	my $hiding = $node->create_pipeline(
		label => 'hiding',
		tables => ['orders'],
		options => { 'table.exclude.list' => 'public.orders_new' });
	my $swap = "SET LOCAL client_min_messages = error;
		ALTER TABLE orders RENAME TO orders_old; ALTER TABLE orders_new RENAME TO orders;
		CREATE TABLE backup AS SELECT $series";

	$session->query_safe("BEGIN; $swap");
	$node->sql(item());
	$hiding->catch_up;
	$session->query_safe('ROLLBACK; INSERT INTO orders VALUES (1)');
	is_deeply(summaries($hiding->delivered('orders')), inserts(1), 'the table is still captured');

	$session->query_safe("BEGIN; INSERT INTO orders VALUES (2); $swap; COMMIT");
	$session->quit;
	is_deeply(summaries($hiding->delivered('orders')),
		inserts(1, 2), 'and so is a row from before one that commits');
};

done_testing();
