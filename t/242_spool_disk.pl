# Spools stop short of the edge of the disk, count towards it, and can be sent or dropped there.
use strict;
use warnings;

use OutboxCdc::SmallDisk (data => 200);

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Spool;
use Test::More;

my $MB = 1024 * 1024;
my $RESERVE_MB = 25;
my $SPACE = q{pg_table_size('outbox_cdc.spool_segment')};
my $AWAY = OutboxCdc::Broker::unused_address();

my $disk = OutboxCdc::SmallDisk->named('data');
my $node = $disk->start_server('main', undef);

$node->sql('CREATE TABLE items (id serial PRIMARY KEY, body text)');

my @pipelines =
  map { $node->create_pipeline(label => $_, tables => ['items'], options => { spool_early() }) }
  qw(sent dropped);
my ($sent, $dropped) = @pipelines;
my $empty_space = $node->sql("SELECT $SPACE");

# Each megabyte takes about half as much in a spool.
sub insert_megabytes
{
	my ($megabytes) = @_;

	return $node->sql(
		"INSERT INTO items (body)
		 SELECT string_agg(md5(random()::text), '') FROM generate_series(0, $megabytes * 32768 - 1) n
		 GROUP BY n / 1024;
		 TRUNCATE items");
}

$_->call('alter', { 'kafka.bootstrap.servers' => $AWAY, 'skipped.operations' => 't' })
  for @pipelines;
insert_megabytes(8) for 1 .. 2;
spool_all($_) for @pipelines;

subtest 'with little free space' => sub {
	$node->sql('CHECKPOINT');
	$disk->leave_free(2 * $RESERVE_MB - 2);

	my $before = $node->sql("SELECT $SPACE");

	insert_megabytes(2);
	$_->reaches_status({ detail => qr/spool_full/, refusing_writes => 0 }, 'a spool is full')
	  for @pipelines;
	is($node->sql("SELECT $SPACE"), $before, 'and has not grown');
	like($node->sql(q{SELECT hint FROM cdc_problems() WHERE reason = 'spool_full'}),
		qr/make room on the disk/, 'the hint names the disk');
};

subtest 'at the edge' => sub {
	$node->sql('CHECKPOINT');
	$disk->leave_free(7);
	$sent->reaches_status({ refusing_writes => 1, detail => qr/spools take \d+ MB/ },
		'writes are refused, although the slots hold less than is left');
	like($node->error_of('INSERT INTO items DEFAULT VALUES'), qr/25006/, 'as a writer finds');

	my $lsn = $node->wal_end;

	$sent->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	is(scalar(() = $sent->delivered('items')), 18 * 32, 'a spool is sent');
	cmp_ok($node->sql("SELECT pg_current_wal_lsn() - '$lsn'"), '<', $MB, 'with hardly any WAL');
	ok($sent->status->{refusing_writes}, 'the other spool still holds the space');

	$dropped->call('drop');
	ok($node->wait_for("$SPACE = $empty_space"), 'cdc_drop() returns it');
	cmp_ok($node->sql("SELECT pg_current_wal_lsn() - '$lsn'"), '<', 2 * $MB, 'likewise');
	$sent->reaches_status({ refusing_writes => 0, health => 'ok' }, 'and writes come back');
};

done_testing();
