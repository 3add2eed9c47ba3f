# However many statements are under way at the edge of the disk, they share a part of the reserve.
use strict;
use warnings;

use OutboxCdc::SmallDisk (data => 256);

use IPC::Run ();
use OutboxCdc::Cluster;
use Test::More;

my $RESERVE_MB = 32;

my $disk = OutboxCdc::SmallDisk->named('data');
my $node = $disk->start_server('main', undef,
	'wal_recycle = off', 'autovacuum = off', 'max_connections = 120');

$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE target (id int, padding text)');

my $pipeline = $node->create_pipeline(tables => ['items']);

$pipeline->call('pause');
$node->sql(q{SELECT pg_logical_emit_message(false, 'padding', repeat('x', 40000000))});

# Starts a statement that waits for a lock before it writes. Returns its session.
sub start_waiting
{
	my ($statement, $lock) = @_;
	my $session = $node->tolerant_session;

	$session->query_safe('CREATE TEMPORARY TABLE scratch (id int)');
	$node->start_sql_until('advisory', $session,
		sprintf $statement, "SELECT 1 FROM pg_advisory_xact_lock_shared($lock)");
	return $session;
}

sub sqlstate_at_end
{
	my ($session) = @_;
	my $sqlstate = $session->query('\echo :SQLSTATE');

	$session->quit;
	return $sqlstate;
}

subtest 'statements that have yet to write' => sub {
	my $holder = $node->session;

	$holder->query_safe('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');

	my $early = start_waiting('INSERT INTO target %s', 1);
	my %stopped = map { $_ => start_waiting($_, 2) } 'INSERT INTO target %s',
	  'WITH added AS (INSERT INTO target %s) SELECT',
	  'DO $$ BEGIN INSERT INTO target %s; END $$',
	  'CREATE TABLE made AS %s';
	my %spared = map { $_ => start_waiting($_, 2) } '%s WHERE random() < 0',
	  'INSERT INTO scratch %s',
	  'SET outbox_cdc.disk_guard = off; INSERT INTO target %s';

	$disk->leave_free($RESERVE_MB - 2);
	$pipeline->wait_for_status({ refusing_writes => 1 });
	$holder->query_safe('SELECT pg_advisory_unlock(1)');
	is(sqlstate_at_end($early), '00000', 'a small one may finish at the edge');

	$disk->leave_free($RESERVE_MB * 3 / 4 - 2);
	is(sqlstate_at_end($stopped{$_}), '25006', "not with a quarter of the reserve gone: $_")
	  for sort keys %stopped;
	$holder->quit;
	is(sqlstate_at_end($spared{$_}), '00000', "unless it would be let in: $_") for sort keys %spared;
	$disk->remove_ballast;
	$pipeline->wait_for_status({ refusing_writes => 0 });
};

subtest 'a hundred writers' => sub {
	my $insert = q{INSERT INTO target SELECT generate_series(1, 10000000), repeat('x', 1000)};
	my $output;

	$disk->leave_free(2 * $RESERVE_MB);
	IPC::Run::run([ qw(pgbench --no-vacuum --client=100 --file=-), $node->connstr('postgres') ],
		\"$insert;\n", '>&', \$output);
	like($output, qr/about to fill the disk/, 'they are stopped');
	cmp_ok($disk->free_megabytes, '>', $RESERVE_MB / 4, 'with room to spare');
};

unlike($node->log_text, qr/PANIC|No space left/, 'the disk was never full');

done_testing();
