# The worker drops uncaptured changes early, and the plugin on its own does not. Whatever the
# transactions do and wherever the worker restarts, both give the same records with the same ids.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $SEED = $ENV{OUTBOX_CDC_TEST_SEED} // 5;
my $STEPS = 400 * ($ENV{OUTBOX_CDC_TEST_ROUNDS} // 1);
my @WRITERS = (0 .. 2);
my $MESSAGE = q{SELECT pg_logical_emit_message(true, 'note', 'text')};

my $node = OutboxCdc::Cluster->start_new('main', 'logical_decoding_work_mem = 64kB',
	'max_prepared_transactions = 3');
$node->allow_plugin;

# The publication offers "unlisted", and the options leave it out. Each writer has a table of its
# own for the DDL that would block the others.
$node->sql(
	q{CREATE SEQUENCE ids;
	  CREATE PUBLICATION chosen;
	  CREATE PROCEDURE make(name text) LANGUAGE plpgsql AS $$ BEGIN
	    EXECUTE format('CREATE TABLE %I (id int PRIMARY KEY DEFAULT nextval(''ids''), body text)', name);
	    EXECUTE format('ALTER TABLE %I ALTER body SET STORAGE EXTERNAL', name);
	  END $$;
	  CREATE PROCEDURE flip(name regclass) LANGUAGE plpgsql AS $$ BEGIN
	    EXECUTE format('ALTER PUBLICATION chosen %s TABLE %s',
	      CASE WHEN name IN (SELECT prrelid FROM pg_publication_rel) THEN 'DROP' ELSE 'ADD' END, name);
	  END $$;}
	  . join('', map { "CALL make('$_');" } qw(items bulk unlisted flipped), map { "own$_" } @WRITERS)
	  . q{CALL flip('items'); CALL flip('unlisted')});
my $pipeline = $node->create_pipeline(
	options => {
		'publication.name' => 'chosen',
		'table.exclude.list' => 'public.unlisted',
		'provide.transaction.metadata' => 'true',
		'message.prefix.include.list' => 'note',
		topic => '{prefix}.public.all' });
my $name = $pipeline->name;
$node->sql(q{SELECT pg_create_logical_replication_slot('reader', 'outbox_cdc')});

sub pick { my (@choices) = @_; return $choices[ rand @choices ]; }

sub row_change
{
	my ($writer) = @_;
	my $table = pick(qw(items bulk bulk unlisted flipped), ("own$writer") x 3);
	my $rows = pick(1, 1, 2, $table eq 'items' ? 3 : 70);
	my $body = $rows < 70 ? pick(q{'short'}, q{repeat('x', 4000)}) : q{'short'};
	my $insert = "INSERT INTO $table (body) SELECT $body FROM generate_series(1, $rows)";
	my $mine = "id IN (SELECT id FROM $table WHERE body LIKE 'w$writer%' ORDER BY id LIMIT $rows)";

	return pick(
		$insert,
		"$insert ON CONFLICT DO NOTHING",
		"COPY $table (body) FROM stdin;\n"
		  . join('', map { "w$writer" . ($_ == 2 ? 'x' x 3000 : '') . "\n" } 1 .. $rows)
		  . "\\.\nSELECT",
		"UPDATE $table SET body = 'w$writer' || $body WHERE $mine",
		"DELETE FROM $table WHERE $mine");
}

# A message has the same position as a change that follows it at once.
sub statement
{
	my ($writer) = @_;
	my $own = "own$writer";

	return row_change($writer) if rand() < 0.6;
	return pick(
		'SAVEPOINT s',
		'SAVEPOINT s; ' . row_change($writer) . '; ROLLBACK TO s',
		"SAVEPOINT s; $MESSAGE; RELEASE s; " . row_change($writer),
		"SAVEPOINT s; $MESSAGE; RELEASE s; SAVEPOINT s; " . row_change($writer) . '; RELEASE s',
		"$MESSAGE; SAVEPOINT s; " . row_change($writer),
		"CALL flip('$own')",
		"SAVEPOINT s; CALL flip('$own'); " . row_change($writer) . '; ROLLBACK TO s',
		"TRUNCATE $own",
		"DROP TABLE $own; CALL make('$own')",
		"ALTER TABLE $own ALTER body TYPE text USING body || ''");
}

my @sessions = map { $node->session } @WRITERS;
my (@is_open, $altering);

sub step
{
	my $writer = pick(@WRITERS);
	my $sql;

	if (!$is_open[$writer])
	{
		$sql = rand() < 0.2 ? q{CALL flip('flipped')} : 'BEGIN';
		$is_open[$writer] = $sql eq 'BEGIN';
	}
	elsif (rand() < 0.15)
	{
		$sql = pick(('COMMIT') x 4, 'ROLLBACK', "PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'");
		$is_open[$writer] = 0;
	}
	$sql //= statement($writer);

	# One transaction at a time can alter a publication.
	if ($sql =~ /flip\(/)
	{
		return if ($altering // $writer) != $writer;
		$altering = $writer;
	}
	$sessions[$writer]->query_safe($sql);
	undef $altering if !$is_open[$writer] && ($altering // -1) == $writer;
	return;
}

sub restart_worker
{
	$node->sql('CHECKPOINT');
	$pipeline->catch_up->call('pause');
	$node->wait_for('NOT EXISTS (SELECT FROM pg_replication_slots WHERE active)');
	return $pipeline->call('resume');
}

$_->query_safe('SET client_min_messages = error') for @sessions;

# PostgreSQL replays the first row of the last statement before the message, and the others after.
$node->sql(
	"BEGIN;
	 INSERT INTO bulk (id) SELECT -generate_series(1, 200);
	 SAVEPOINT s; $MESSAGE; RELEASE s;
	 INSERT INTO bulk (id) SELECT -generate_series(201, 203);
	 COMMIT");
srand $SEED;
for my $count (1 .. $STEPS)
{
	step();
	restart_worker() if $count % 100 == 0;
}
$_->query_safe('COMMIT') for @sessions;
$_->quit for @sessions;
$pipeline->catch_up;

# A new worker does not know the commit before its first, which "sequence" has. A message's event
# begins with the time at which it was made.
sub comparable
{
	my (@lines) = @_;
	return without_clocks(map { s/"sequence":"\[[^]]*\]"|"op":"m","ts_ms":\d+//gr } @lines);
}

my @peeked = split /\n/,
  $node->sql(
	"SELECT data FROM pg_logical_slot_peek_changes('reader', NULL, NULL, 'pipeline', '$name')");
for my $topic ($pipeline->topic('all'), "$name.transaction", "$name.message")
{
	my @in_kafka = first_appearances(OutboxCdc::Broker->shared->records($topic));

	cmp_ok(scalar @in_kafka, '>', $STEPS / 50, "$topic has records");
	is_deeply(
		comparable(map { $_->plugin_line } @in_kafka),
		comparable(grep { /^\{"topic":"\Q$topic\E"/ } @peeked),
		"a peek shows the same, with seed $SEED");
}

done_testing();
