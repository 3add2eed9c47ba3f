# When each cdc_* call takes effect, and what cdc_wait() promises.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql("CREATE TABLE $_ (id int PRIMARY KEY)")
  for qw(steady live backlog quiet altered awaited);
my $pipeline = $node->create_pipeline(tables => [qw(steady altered awaited)]);

sub write_around_membership
{
	my ($table) = @_;

	$node->sql("INSERT INTO $table VALUES (1)");
	$node->sql('BEGIN; ' . $pipeline->call_sql('add_table', $table) . '; ROLLBACK');
	$node->sql("INSERT INTO $table VALUES (2)");
	$node->sql($pipeline->call_sql('add_table', $table) . "; INSERT INTO $table VALUES (3)");
	$node->sql("INSERT INTO $table VALUES (4)");
	$node->sql($pipeline->call_sql('remove_table', $table) . "; INSERT INTO $table VALUES (5)");
	return;
}

subtest 'tables join and leave at the commit' => sub {
	write_around_membership('live');
	is_deeply(summaries($pipeline->delivered('live')), inserts(3, 4), 'while streaming');

	$pipeline->call('pause');
	write_around_membership('backlog');
	$pipeline->call('resume');
	is_deeply(summaries($pipeline->delivered('backlog')), inserts(3, 4), 'while paused');
};

subtest "a removed table's backlog" => sub {
	$pipeline->call('pause');
	$pipeline->call('add_table', 'quiet', { 'tombstones.on.delete' => 'false' });
	$node->sql('INSERT INTO quiet VALUES (1); DELETE FROM quiet');
	$pipeline->call('remove_table', 'quiet');
	$node->restart;
	$pipeline->call('resume');
	is_deeply(
		summaries($pipeline->delivered('quiet')),
		[ 'c {"id":1}', 'd {"id":1}' ],
		'keeps its options');
};

subtest 'cdc_alter()' => sub {
	my $name = $pipeline->name;
	my $alter = sub { $pipeline->call_sql('alter', { 'topic.prefix' => $_[0] }) };
	my @rounds = 1 .. 5;

	# The worker and the commit race, so this is tried several times.
	for my $round (@rounds)
	{
		$node->sql(
				"BEGIN; INSERT INTO altered VALUES (${round}1); "
			  . $alter->("$name.$round")
			  . "; COMMIT;
			 INSERT INTO altered VALUES (${round}2)");
		is_deeply(
			summaries($pipeline->delivered("$round.public.altered")),
			inserts("${round}1", "${round}2"),
			"governs its own transaction and the next, round $round");
	}
	$node->sql($alter->(undef));
	$node->sql('BEGIN; ' . $alter->("$name.never") . '; ROLLBACK; INSERT INTO altered VALUES (0)');
	is_deeply(summaries($pipeline->delivered('altered')),
		inserts(0), 'null resets an option, and a rollback changes none');
};

subtest 'pausing and restarting' => sub {
	my $next_id = 0;
	my $insert = sub { $node->sql('INSERT INTO steady VALUES (' . ++$next_id . ')') };

	$insert->();
	$pipeline->catch_up->call('pause');
	is_deeply(
		[ @{ $pipeline->status }{qw(state worker_pid)} ],
		[ 'paused', undef ],
		'a pause has taken effect when it returns');
	$insert->();
	$node->restart;
	is($pipeline->status->{state}, 'paused', 'and outlasts a restart');
	is_deeply(summaries($pipeline->records('steady')), inserts(1),
		'nothing is published meanwhile');
	$pipeline->call('resume');

	# These stop a worker that has had no time to confirm what it has just sent.
	for (1 .. 2)
	{
		$pipeline->catch_up;
		$insert->();
		$pipeline->call('pause');
		$pipeline->call('resume');
		$pipeline->catch_up;
		$insert->();
		$node->restart;
	}
	is_deeply(
		summaries($pipeline->delivered('steady')),
		inserts(1 .. $next_id),
		'no event is lost or repeated');
};

subtest 'cdc_wait()' => sub {
	my $wait = $pipeline->call_sql('wait', '1 day');

	# A call that sat out its timeout would be cancelled.
	my $impatiently = "SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'";

	$node->sql('INSERT INTO awaited SELECT generate_series(1, 5000)');
	my $written = $node->lsn('flush');
	is($node->sql("$impatiently; $wait"), 't', 'is true for a healthy pipeline');
	is($node->sql("SELECT confirmed_flush_lsn >= '$written' FROM pg_replication_slots"),
		't', 'by then the slot has everything');
	is(scalar $pipeline->records('awaited'), 5000, 'and so has Kafka');

	like(
		$node->error_of("BEGIN; INSERT INTO awaited VALUES (0); $wait"),
		qr/ERROR:  25001/,
		'is refused in a transaction that has written');
	is($node->sql("BEGIN ISOLATION LEVEL REPEATABLE READ; $impatiently; $wait; COMMIT"),
		't', 'but not in one that reads');

	$pipeline->call('pause');
	is($node->sql("$impatiently; $wait"), 'f', 'is false for a paused pipeline');

	$node->sql('ALTER PUBLICATION ' . $pipeline->slot_name . ' RENAME TO elsewhere');
	$pipeline->call('resume');
	is($node->sql("$impatiently; $wait"), 'f', 'and for one that fails');
	is($pipeline->status->{state}, 'failed', 'as the status then says');

	$node->sql('ALTER PUBLICATION elsewhere RENAME TO ' . $pipeline->slot_name);
	is($node->sql($pipeline->call_sql('resume') . "; $impatiently; $wait"),
		"\nt", 'but not for a failure that a resume has cleared');

	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->unused_address });
	$node->sql('INSERT INTO awaited VALUES (0)');
	is($pipeline->call('wait', '200 ms'), 'f', 'is false when its time runs out');
	like(
		$node->error_of("SET statement_timeout = 100; $wait"),
		qr/ERROR:  57014/,
		'can be cancelled');
};

done_testing();
