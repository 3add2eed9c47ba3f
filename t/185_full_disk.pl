# Writes are refused before what pipelines retain fills the disk, and come back by themselves.
use strict;
use warnings;

use OutboxCdc::SmallDisk (data => 160);

use IPC::Run ();
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my $RESERVE_MB = 20;
my $REFUSAL = qr/25006: cannot write while what pipelines retain is about to fill the disk/;

my $disk = OutboxCdc::SmallDisk->named('data');
my $broker = OutboxCdc::Broker->start_private;
my $node = $disk->start_server('main', undef);

$node->sql(
	q{CREATE DATABASE other;
	  CREATE TABLE items (id serial PRIMARY KEY);
	  CREATE TABLE audit (id int);
	  CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
		  AS 'BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NULL; END';
	  CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON items INITIALLY DEFERRED
		  FOR EACH ROW EXECUTE FUNCTION audit();
	  CREATE TABLE later (id int PRIMARY KEY);
	  CREATE UNLOGGED TABLE scratch (id int);
	  CREATE ROLE application});

$node->sql(q{CREATE EXTENSION outbox_cdc VERSION '0.1'}, 'other');

my $pipeline = $node->create_pipeline(broker => $broker, tables => ['items']);
my $slot = $pipeline->slot_name;

# Returns what the clients printed as they gave up.
sub write_until_refused
{
	my $script = $node->basedir . '/write.sql';
	my $output;

	append_to_file($script,
		"INSERT INTO items DEFAULT VALUES;\n"
		  . "SELECT pg_logical_emit_message(false, 'padding', repeat('x', 200000));\n")
	  unless -e $script;
	IPC::Run::run(
		[
			'pgbench', '--no-vacuum', '--time=60', '--client=4', "--file=$script",
			$node->connstr('postgres')
		],
		\undef, '>&', \$output);
	return $output;
}

sub writes_come_back
{
	my ($test_name) = @_;

	$pipeline->reaches_status({ refusing_writes => 0 }, $test_name);
	return is($node->error_of('INSERT INTO items DEFAULT VALUES'), '', 'a write passes');
}

subtest 'cdc_check' => sub {
	like(
		$pipeline->check->{max_slot_wal_keep_size}{detail},
		qr/the disk guard limits the slot: after \d+ MB more/,
		'it says what limits the slot');
};

subtest 'a frozen broker' => sub {
	my $committer = $node->session;

	$committer->query_safe('BEGIN; INSERT INTO items DEFAULT VALUES');
	$broker->freeze;
	like(write_until_refused(), qr/about to fill the disk.*slot "$slot" retains \d+ MB/s,
		'writers at full speed are refused');
	cmp_ok($disk->free_megabytes, '>', $RESERVE_MB / 4, 'with room to spare');
	$pipeline->reaches_status(
		{
			refusing_writes => 1,
			health => 'critical',
			reason => 'wal_retention',
			detail => qr/every database refuses writes/,
			wal_limited_by => 'disk'
		},
		'the status says so');
	is($committer->query_safe('COMMIT; SELECT 1'), 1, 'COMMIT passes, with its deferred triggers');
	$committer->quit;
};

subtest 'refused, even to a superuser' => sub {
	like($node->error_of($_), $REFUSAL, $_)
	  for 'INSERT INTO items DEFAULT VALUES',
	  'INSERT INTO scratch VALUES (1)',
	  'SELECT FROM items FOR UPDATE',
	  'CREATE TABLE made ()',
	  'VACUUM items',
	  'SELECT lo_create(0)',
	  q{SELECT nextval('items_id_seq')},
	  q{SELECT pg_logical_emit_message(true, 'a', 'b')},
	  $pipeline->emit_sql('key');
	like($node->error_of('CREATE TABLE made ()', 'other'), $REFUSAL, 'in another database');
};

subtest 'allowed' => sub {
	is($node->error_of($_), '', $_)
	  for 'SELECT count(*) FROM items',
	  'COPY items TO STDOUT',
	  'CHECKPOINT',
	  'ALTER SYSTEM RESET work_mem',
	  $pipeline->call_sql('add_table', 'later'),
	  $pipeline->call_sql('alter', { 'wal.warn.size' => '2GB' }),
	  $pipeline->call_sql('pause'),
	  'SET outbox_cdc.disk_guard = off; DROP TABLE scratch';
	is($node->error_of('ALTER EXTENSION outbox_cdc UPDATE', 'other'), '', 'the update from 0.1');
	like($node->error_of('BEGIN; ' . $pipeline->call_sql('pause') . '; CREATE TABLE made ()'),
		$REFUSAL, 'a cdc_* call exempts only itself');
	like($node->error_of('SET ROLE application; SET outbox_cdc.disk_guard = off'),
		qr/42501/, 'only a superuser can turn the guard off');
};

subtest 'a snapshot at the edge' => sub {
	my $reader = $node->pipeline(label => 'reader', tables => ['items'], options => { 'snapshot.mode' => undef });

	$node->sql($reader->create_sql);
	$reader->wait_for_status({ state => 'snapshotting' });
	is($reader->call('wait', '2 s'), 'f', 'does not finish');
	is($node->sql("SELECT rows_done FROM cdc_snapshot_status() WHERE name = '@{[ $reader->name ]}'"),
		0, 'as it reads no row');
	$reader->call('drop');
};

subtest 'turned off for the server' => sub {
	$node->set('outbox_cdc.disk_guard', 'off');
	writes_come_back('the status follows');
	ok(!$pipeline->check->{max_slot_wal_keep_size}{ok}, 'cdc_check objects to the unlimited slot');
	$node->set('outbox_cdc.disk_guard', 'on');
	$pipeline->reaches_status({ refusing_writes => 1 }, 'and on again');
};

subtest 'a crash at the edge, with pipelines disabled' => sub {
	$disk->leave_free($RESERVE_MB / 2 - 1);
	$node->stop('immediate');
	$node->configure('outbox_cdc.enabled = off');
	$node->start;
	like($node->error_of('INSERT INTO items DEFAULT VALUES'), $REFUSAL,
		'the first write is refused');
	$node->set('outbox_cdc.enabled', 'on');
};

subtest 'Kafka returns' => sub {
	$broker->thaw;
	$pipeline->call('resume');
	writes_come_back('writes come back by themselves');
	cmp_ok($disk->free_megabytes, '>', $RESERVE_MB / 2, 'after a checkpoint has made room');

	my %delivered = map { $_->key => 1 } $pipeline->delivered('items');
	is(scalar keys %delivered, $node->sql('SELECT count(*) FROM items'), 'nothing is lost');
	ok(eventually(sub { ($pipeline->history('guard'))[-1]{detail} =~ /no longer refused/ }),
		'the history has the end');
	like(($pipeline->history('guard'))[0]{detail}, qr/disk: refusing writes/, 'and the start');
};

subtest 'an open transaction holds the slot' => sub {
	my $holder = $node->session;
	my $manager = $node->pid_of('manager');

	$disk->remove_ballast;
	$node->wait_for("(SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = $manager)");
	send_signal('STOP', $manager);
	$holder->query_safe('BEGIN; INSERT INTO items DEFAULT VALUES');
	like(write_until_refused(), qr/about to fill the disk/, 'writers are refused');
	$pipeline->reaches_status({ refusing_writes => 1, hint => qr/pg_terminate_backend/ },
		'the status names it');
	$holder->query_safe('COMMIT');
	$holder->quit;
	writes_come_back('writes come back when it ends');
	send_signal('CONT', $manager);
	ok(eventually(sub { ($pipeline->history('guard'))[-1]{detail} =~ /refused .* for a moment/ }),
		'the history has a refusal that the manager never saw');
};

subtest 'cdc_drop at the edge' => sub {
	$pipeline->call('pause');
	like(write_until_refused(), qr/about to fill the disk/, 'writers are refused');
	$pipeline->call('drop');
	ok(eventually(sub { $node->error_of('INSERT INTO items DEFAULT VALUES') eq '' }),
		'writes come back');
	cmp_ok($disk->free_megabytes, '>', 2 * $RESERVE_MB, 'and the WAL is gone');
};

unlike($node->log_text, qr/PANIC|No space left/, 'the disk was never full');

done_testing();
