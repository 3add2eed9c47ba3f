# The guard measures each file system, and acts only when pipelines are the cause.
use strict;
use warnings;

use OutboxCdc::SmallDisk (data => 96, wal => 64);

use JSON::PP qw(encode_json);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use Test::More;

my $WAL_RESERVE_MB = 8;
my $DATA_RESERVE_MB = 12;
my $REFUSAL = qr/25006: cannot write while what pipelines retain is about to fill the disk/;

my $data = OutboxCdc::SmallDisk->named('data');
my $wal = OutboxCdc::SmallDisk->named('wal');
my $node = $data->start_server('main', $wal,
	'max_wal_size = 1GB', 'min_wal_size = 40MB', 'autovacuum = off');

$node->sql('CREATE TABLE items (id serial PRIMARY KEY)');

my $pipeline = $node->create_pipeline(tables => ['items']);

# Returns the first error. Switching segments takes room without making work for the pipeline.
sub write_wal
{
	my ($megabytes) = @_;
	return $node->error_of(
		"INSERT INTO items DEFAULT VALUES; SELECT pg_switch_wal(), pg_sleep(0.02);\n" x $megabytes);
}

# The writes are spread over more than one round of the launcher.
sub writes_pass
{
	my ($test_name) = @_;
	return is($node->error_of("INSERT INTO items DEFAULT VALUES; SELECT pg_sleep(0.3);\n" x 3),
		'', $test_name);
}

sub let_go
{
	$pipeline->call('resume');
	$pipeline->wait_for_status(
		{ refusing_writes => 0, retained_wal_bytes => sub { $_[0] <= 2 * 1024 * 1024 } });
	return $node->sql('CHECKPOINT');
}

subtest 'full for other reasons' => sub {
	$node->sql('CHECKPOINT');
	$_->leave_free(3) for $data, $wal;
	writes_pass("someone else's file");
	$pipeline->reaches_status({ health => 'ok', refusing_writes => 0 }, 'the pipeline is well');
	$_->remove_ballast for $data, $wal;
};

subtest "another tool's slot" => sub {
	$node->sql(q{SELECT pg_create_physical_replication_slot('forgotten', true)});
	write_wal(20);
	let_go();
	$wal->leave_free(3);
	writes_pass('it is not acted on');
	$wal->remove_ballast;
	$node->sql(q{SELECT pg_drop_replication_slot('forgotten'); CHECKPOINT});
};

subtest 'recycled segments' => sub {
	$pipeline->call('pause');
	$wal->leave_free(1);
	is(write_wal(11), '', 'they count as room');
	like(write_wal(30), $REFUSAL, 'until they run out');
	cmp_ok($data->free_megabytes, '>', 2 * $DATA_RESERVE_MB, 'whatever the other disk has free');
	let_go();
	writes_pass('and again once the WAL has been recycled');
};

subtest 'a full data directory' => sub {
	$wal->remove_ballast;
	$pipeline->call('pause');
	write_wal(20);
	$data->leave_free(3);
	writes_pass('WAL that is elsewhere is not to blame');
	$data->remove_ballast;
};

subtest 'WAL that waits for a checkpoint' => sub {
	$node->configure('wal_recycle = off');
	$node->reload;
	$node->sql('CHECKPOINT');
	$pipeline->call('resume');
	$pipeline->wait_for_status({ retained_wal_bytes => sub { $_[0] <= 2 * 1024 * 1024 } });
	$wal->leave_free($WAL_RESERVE_MB + 1);
	ok(eventually(sub { $wal->free_megabytes > 2 * $WAL_RESERVE_MB }),
		'is removed when room gets short');
};

subtest 'the slot that a takeover leaves behind' => sub {
	my $broker = OutboxCdc::Broker->shared;
	my $name = "taken_$$";

	$wal->remove_ballast;
	$node->sql('CREATE PUBLICATION dbz_publication FOR TABLE items');
	my $lsn =
	  $node->sql(q{SELECT lsn - '0/0' FROM pg_create_logical_replication_slot('debezium', 'pgoutput')});
	my %options = ('bootstrap.servers' => $broker->address, 'offset.storage.topic' => $name);

	$broker->topic_tool($name, '--create');
	$broker->produce($name, [ qq{["$name",{"server":"$name"}]}, qq{{"lsn":$lsn}} ]);
	$node->allow_plugin;
	$node->sql(
		sprintf "SELECT cdc_import_debezium('%s', true, '%s')",
		encode_json({ name => $name, 'topic.prefix' => $name }),
		encode_json(\%options));
	$pipeline->call('drop');
	$pipeline = $node->pipeline(name => $name)->catch_up;
	write_wal(20);
	let_go();
	$wal->leave_free(3);
	$pipeline->reaches_status({ refusing_writes => 1, detail => qr/slot "debezium" retains/ },
		'it counts as ours');
	$node->sql(q{SELECT pg_drop_replication_slot('debezium')});
	$pipeline->reaches_status({ refusing_writes => 0 }, 'until it is dropped');
};

unlike($node->log_text, qr/PANIC|No space left/, 'no disk was ever full');

done_testing();
