# Work that is under way at the edge of the disk is stopped, also while the launcher is stuck.
use strict;
use warnings;

use OutboxCdc::SmallDisk (data => 256);

use IPC::Run ();
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $RESERVE_MB = 32;
my $REFUSAL = qr/25006: cannot write while what pipelines retain is about to fill the disk/;

my $ENDLESS_INSERT =
  q{INSERT INTO target SELECT generate_series(1, 10000000), repeat('x', 1000)};

my $disk = OutboxCdc::SmallDisk->named('data');
my $node = $disk->start_server('main', undef, 'wal_retrieve_retry_interval = 200ms',
	'logical_decoding_work_mem = 64kB', 'wal_recycle = off', 'autovacuum = off',
	'max_connections = 50');

$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY);
	  CREATE TABLE wide AS SELECT generate_series(1, 50000) AS id, repeat('x', 400) AS padding;
	  SELECT count(*) FROM wide;
	  CREATE TABLE unread AS TABLE wide;
	  CREATE TABLE target (id int, padding text);
	  ALTER TABLE target REPLICA IDENTITY FULL;
	  CREATE TABLE copied (id int PRIMARY KEY, padding text);
	  CHECKPOINT});

my $pipeline = $node->create_pipeline(tables => [ 'items', 'target' ]);

$pipeline->call('pause');
$node->sql(q{SELECT pg_logical_emit_message(false, 'padding', repeat('x', 40000000))});

sub make_room
{
	$disk->remove_ballast;
	return wait_until('writes pass', sub { $node->error_of('TRUNCATE target; CHECKPOINT') eq '' });
}

subtest 'statements that began before the edge, with the launcher stuck' => sub {
	my $launcher = $node->pid_of('launcher');

	send_signal('STOP', $launcher);
	for my $statement (
		$ENDLESS_INSERT,
		q{COPY target (padding) FROM PROGRAM 'yes } . 'x' x 40 . q{'},
		'CREATE INDEX CONCURRENTLY ON wide (id, padding)',
		'VACUUM FULL wide',
		"WITH added AS ($ENDLESS_INSERT) SELECT",
		"DO \$\$ BEGIN $ENDLESS_INSERT; EXCEPTION WHEN OTHERS THEN NULL; END \$\$")
	{
		$disk->leave_free($RESERVE_MB + 2);
		like($node->error_of($statement), $REFUSAL, $statement);
		make_room();
	}
	send_signal('CONT', $launcher);
};

subtest 'many writers at once' => sub {
	my $output;

	$disk->leave_free(2 * $RESERVE_MB);
	IPC::Run::run([ qw(pgbench --no-vacuum --client=24 --file=-), $node->connstr('postgres') ],
		\"$ENDLESS_INSERT;\n", '>&', \$output);
	like($output, qr/about to fill the disk/, 'they are stopped');
	unlike($output, qr/No space left/, 'in time');
	make_room();
};

subtest 'reads' => sub {
	$disk->leave_free($RESERVE_MB - 2);
	$pipeline->wait_for_status({ refusing_writes => 1 });
	is($node->error_of('SELECT pg_sleep(0.1), count(*) FROM wide'), '', 'a slow one passes');
	like($node->error_of('SET statement_timeout = 50; SELECT pg_sleep(60)'),
		qr/57014: .*statement timeout/, 'a timeout is still a timeout');
	is($node->error_of('SELECT count(*) FROM (TABLE unread LIMIT 10000) some_rows'),
		'', 'one that logs hint bits may use half of the reserve');
	$disk->leave_free($RESERVE_MB / 2 - 1);
	like($node->error_of('SELECT count(pg_sleep(0.001 * (id % 100 = 0)::int)) FROM unread'),
		$REFUSAL, 'but no more');
	make_room();
	$node->sql('DROP TABLE unread');
};

subtest 'autovacuum' => sub {
	my $vacuumed = q{(SELECT autovacuum_count > 0 FROM pg_stat_user_tables WHERE relname = 'items')};

	$node->sql('INSERT INTO items SELECT generate_series(1, 2000)');
	$disk->leave_free($RESERVE_MB - 2);
	$pipeline->wait_for_status({ refusing_writes => 1 });
	$node->configure('autovacuum_naptime = 1');
	$node->set('autovacuum', 'on');
	ok(eventually(sub { $node->log_text =~ /FATAL: +cannot write while/ }), 'its workers end');
	is($node->sql("SELECT $vacuumed"), 'f', 'before they write');
	make_room();
	ok($node->wait_for($vacuumed), 'and it goes on afterwards');
	$node->set('autovacuum', 'off');
};

subtest 'a subscription' => sub {
	my $origin = OutboxCdc::Cluster->start_new('origin');
	my $connection = $origin->connstr('postgres');

	$origin->sql(
		'CREATE TABLE copied (id int PRIMARY KEY, padding text);
		 CREATE PUBLICATION copied FOR TABLE copied');
	$node->sql(
		"CREATE SUBSCRIPTION copied CONNECTION \$\$$connection\$\$ PUBLICATION copied
		 WITH (copy_data = false, disable_on_error = true)");
	$origin->wait_for_catchup('copied');

	my $log_start = -s $node->logfile;

	$disk->leave_free($RESERVE_MB + 2);
	$origin->sql(q{INSERT INTO copied SELECT generate_series(1, 20000), repeat('x', 1000)});
	$node->wait_for_log(qr/FATAL: +cannot write while/, $log_start);
	is($node->sql('SELECT count(*) FROM copied'), 0, 'its worker is ended in mid-transaction');
	make_room();
	ok($node->wait_for('count(*) = 20000 FROM copied'), 'and applies all of it afterwards');
	$node->sql('DROP SUBSCRIPTION copied');
};

subtest 'cancelled statements need no room to be decoded' => sub {
	$disk->leave_free($RESERVE_MB / 2 + 0.5);
	$pipeline->wait_for_status({ refusing_writes => 1 });
	$pipeline->call('resume');
	$pipeline->reaches_status({ refusing_writes => 0 }, 'writes come back');
	$pipeline->delivers_items([ 1 .. 2000 ], 'nothing is lost');
};

unlike($node->log_text, qr/PANIC|No space left/, 'the disk was never full');

done_testing();
