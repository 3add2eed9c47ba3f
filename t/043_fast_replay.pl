# The worker replays runs of small transactions itself. PostgreSQL's own replay, in a peek, agrees,
# and so does a worker with outbox_cdc.fast_replay off.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $SEED = $ENV{OUTBOX_CDC_TEST_SEED} // 11;
my $TRANSACTIONS = 2000;

my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 1', 'autovacuum = off');
$node->allow_plugin;
$node->sql(
	q{CREATE TYPE mood AS ENUM ('mood0');
	  CREATE TABLE items (id int PRIMARY KEY, body text, mood mood DEFAULT enum_first(NULL::mood));
	  ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
	  CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
	  CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	  CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	  CREATE TABLE uncaptured (id serial);
	  SELECT pg_replication_origin_create('upstream')});
my $pipeline;
my ($last_id, $renames) = (0, 0);

sub insert
{
	my ($rows, $body) = @_;
	my $first = $last_id + 1;

	$last_id += $rows;
	return "INSERT INTO items (id, body) SELECT generate_series($first, $last_id), $body;";
}

sub one_row { return insert(1, q{'plain'}); }
sub any_id { return int rand $last_id + 1; }

my @plain = (
	\&one_row,
	sub { insert(15 + int rand 3, q{'around the limit'}) },
	sub { "UPDATE items SET body = 'changed' WHERE id = " . any_id() . ';' },
	sub { 'UPDATE items SET id = ' . ++$last_id . ' WHERE id = ' . any_id() . ';' },
	sub { 'DELETE FROM items WHERE id = ' . any_id() . ';' },
	sub { 'INSERT INTO uncaptured DEFAULT VALUES;' },
	sub {
		'BEGIN; INSERT INTO uncaptured DEFAULT VALUES; INSERT INTO parts VALUES ('
		  . ++$last_id . ');'
		  . one_row()
		  . 'COMMIT;';
	});

my @others = (
	sub { 'BEGIN;' . one_row() . insert(1, q{repeat('toasted', 500)}) . 'COMMIT;' },
	sub { 'BEGIN;' . one_row() . 'ROLLBACK;' },
	sub { 'BEGIN;' . one_row() . 'SAVEPOINT s;' . one_row() . 'COMMIT;' },
	sub { 'BEGIN;' . one_row() . 'SAVEPOINT s;' . one_row() . 'ROLLBACK TO s; COMMIT;' },
	sub { 'BEGIN;' . one_row() . q{PREPARE TRANSACTION 'p';} . one_row() . q{COMMIT PREPARED 'p';} },
	sub { one_row() =~ s/;/ ON CONFLICT DO NOTHING;/r },
	sub { 'BEGIN;' . one_row() . q{SELECT pg_logical_emit_message(true, 'x', 'y'); COMMIT;} },
	sub {
		q{SELECT pg_replication_origin_session_setup('upstream');}
		  . one_row()
		  . 'SELECT pg_replication_origin_session_reset();';
	},
	sub { 'ALTER TABLE items ADD IF NOT EXISTS extra int DEFAULT ' . any_id() . ';' },
	sub { 'ALTER TABLE items DROP IF EXISTS extra;' },
	sub { "ALTER TYPE mood RENAME VALUE 'mood" . $renames++ . "' TO 'mood$renames';" },
	sub { 'BEGIN;' . one_row() . 'TRUNCATE parts; COMMIT;' },
	sub { 'VACUUM FULL items;' });

sub random_transactions
{
	my ($count) = @_;
	return join "\n", map {
		my $kinds = rand() < 0.9 ? \@plain : \@others;
		$kinds->[ rand @$kinds ]->();
	} 1 .. $count;
}

sub transactions_decoded
{
	my ($slot) = @_;
	return $node->sql("SELECT total_txns FROM pg_stat_replication_slots WHERE slot_name = '$slot'");
}

sub rollbacks
{
	return $node->sql(q{SELECT xact_rollback FROM pg_stat_database WHERE datname = 'postgres'});
}

# A worker's statistics are complete once it has gone.
sub pause
{
	$pipeline->catch_up->call('pause');
	$node->wait_for_workers_to_exit;
	return;
}

sub test_all_kinds
{
	my $name = $pipeline->name;
	my $straddler = $node->session;

	pause();
	$node->sql(q{SELECT pg_create_logical_replication_slot('reader', 'outbox_cdc')});
	srand $SEED;
	$node->sql(random_transactions($TRANSACTIONS / 2));

	# Nothing in its own WAL says that the catalog changes under it.
	$straddler->query_safe('BEGIN;' . one_row());
	$node->sql("ALTER TYPE mood RENAME VALUE 'mood" . $renames++ . "' TO 'mood$renames'");
	$straddler->query_safe(one_row() . 'COMMIT');
	$straddler->quit;

	$node->sql('VACUUM FULL pg_class;' . random_transactions($TRANSACTIONS / 2));
	$pipeline->call('resume');

	my @in_kafka = map { $_->plugin_line } $pipeline->delivered('all');
	my @peeked = grep { /^\{"topic":"$name\.public\.all"/ } split /\n/,
	  $node->sql(
		"SELECT data FROM pg_logical_slot_peek_changes('reader', NULL, NULL, 'pipeline', '$name')");
	cmp_ok(scalar @in_kafka, '>', $TRANSACTIONS, 'Kafka has the changes');
	is_deeply(without_clocks(@in_kafka), without_clocks(@peeked), 'a peek shows the same');
	$node->sql(q{SELECT pg_drop_replication_slot('reader')});
	return;
}

sub test_single_rows
{
	my ($is_fast) = @_;

	pause();
	$node->sql(join "\n", map { one_row() } 1 .. $TRANSACTIONS);
	my ($decoded, $rolled_back) = (transactions_decoded($pipeline->slot_name), rollbacks());
	$pipeline->call('resume');
	pause();

	cmp_ok(transactions_decoded($pipeline->slot_name) - $decoded,
		'>=', $TRANSACTIONS, "the slot's statistics count each transaction");
	$rolled_back = rollbacks() - $rolled_back;
	return cmp_ok($rolled_back, '<', $TRANSACTIONS / 10, 'but they share their rollbacks') if $is_fast;
	return cmp_ok($rolled_back, '>=', $TRANSACTIONS, 'and PostgreSQL has replayed each');
}

for my $setting (qw(on off))
{
	$node->configure("outbox_cdc.fast_replay = $setting");
	$node->restart;
	$pipeline = $node->create_pipeline(
		label => "replay_$setting",
		tables => [qw(items parts)],
		options => { topic => '{prefix}.public.all', 'snapshot.mode' => 'no_data' });
	subtest "fast replay $setting: a backlog of all kinds, with seed $SEED" => \&test_all_kinds;
	subtest "fast replay $setting: a backlog of single rows" => \&test_single_rows, $setting eq 'on';
}

done_testing();
