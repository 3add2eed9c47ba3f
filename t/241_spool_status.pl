# What the status says of a spool, and that nothing takes a spooled event for a delivered one.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Spool;
use Test::More;

my $MB = 1024 * 1024;
my %AWAY = ('kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address());
my %BACK = ('kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address);

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	'CREATE TABLE items (id serial PRIMARY KEY, body text);
	 CREATE TABLE days (id int PRIMARY KEY) PARTITION BY LIST (id);
	 CREATE TABLE day_1 PARTITION OF days FOR VALUES IN (1)');

my $pipeline = $node->create_pipeline(
	tables => [qw(items days)],
	options => { spool_early(), 'wal.limit.size' => '1GB' });
my $name = $pipeline->name;

sub holds
{
	my ($condition, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($node->wait_for("$condition FROM cdc_status() WHERE name = '$name'"), $test_name);
}

sub problems
{
	return [ map { $_->{reason} } $node->rows('SELECT reason FROM cdc_problems()') ];
}

# Takes how many, each in a transaction of its own, and their size.
sub insert_items
{
	my ($count, $bytes) = @_;

	return $node->sql(
		"DO \$\$ BEGIN SET synchronous_commit = off; FOR i IN 1 .. $count LOOP
		   INSERT INTO items (body)
		   SELECT string_agg(md5(random()::text), '') FROM generate_series(1, $bytes / 32);
		   COMMIT;
		 END LOOP; END \$\$");
}

$pipeline->create_outbox_table('outbox');
$pipeline->add_outbox('outbox', { 'outbox.retention' => '0' });

subtest 'no spool' => sub {
	holds(
		q{(health, spool_bytes, time_to_drain) = ('ok', 0, '0') AND spool_oldest_event IS NULL
		  AND spool_headroom_bytes > 0},
		'the status has zeros');
	like($pipeline->check->{spool}{detail}, qr/begins when the slot retains 1024 kB/, 'cdc_check');
	$pipeline->call('alter', { 'spool.after.size' => '2GB' });
	ok(!$pipeline->check->{spool}{ok}, 'which objects to a spool that would come too late');
	$pipeline->call('alter', { 'spool.after.size' => '900TB', 'wal.limit.size' => undef });
	like($pipeline->check->{spool}{detail}, qr/would reach the end of the disk/, 'also for the disk');
	$pipeline->call('alter', { 'spool.after.size' => 0, 'wal.limit.size' => '1GB' });
	holds('spool_headroom_bytes = 0', 'a spool that never begins has no room');
	$pipeline->call('alter', { spool_early() });
	$pipeline->catch_up;
};

my $began;

subtest 'an outage' => sub {
	$pipeline->call('alter', \%AWAY);
	$pipeline->wait_for_status({ reason => 'kafka_unreachable' });
	$began = $node->sql('SELECT now()');
	$node->sql(
		q{INSERT INTO outbox (aggregateid) VALUES ('spooled'); INSERT INTO days VALUES (1)});
	$node->sql('DROP TABLE day_1');

	my $written = $node->sql('SELECT now()');
	my $lsn = $node->wal_end;

	$node->sql(
		q{CREATE TABLE filler (padding text);
		  INSERT INTO filler SELECT repeat('x', 1024) FROM generate_series(1, 512)});
	is( $node->sql(
			q{CREATE TEMPORARY TABLE seen (state text, reason text);
			  DO $$ DECLARE bytes bigint := 0; BEGIN
			    INSERT INTO filler SELECT repeat('x', 1024) FROM generate_series(1, 1024);
			    COMMIT;
			    FOR i IN 1 .. 20000 LOOP
			      INSERT INTO seen SELECT state, reason FROM cdc_status();
			      EXIT WHEN (SELECT spool_bytes > 0 FROM cdc_status());
			      COMMIT;
			      PERFORM pg_sleep(0.005);
			    END LOOP;
			  END $$;
			  SELECT DISTINCT * FROM seen}),
		'retrying|kafka_unreachable',
		'state and reason stay as a spooler takes over');
	spool_all($pipeline);
	is_deeply(problems(), [qw(kafka_unreachable spooling)], 'both problems are listed');
	is($pipeline->status->{spool_bytes}, spool_bytes($pipeline), 'spool_bytes');
	is($pipeline->metric('spool_bytes'), spool_bytes($pipeline), 'and its metric');
	holds("spool_oldest_event BETWEEN '$began' AND '$written'", 'the oldest event');
	holds("offset_lsn < '$lsn' AND confirmed_flush_lsn > '$lsn'", 'only the slot has moved');
	holds("lag_bytes > 3 * $MB AND lag_time >= now() - '$written'", 'the lag is what Kafka lacks');
	holds('time_to_drain IS NULL', 'no drain is timed');
	holds('time_to_limit > 10 * (SELECT time_to_limit FROM cdc_slots())',
		'the outage can last longer than the WAL alone would allow');
	is($pipeline->metric('errors_total'), 0, 'taking turns is no error');
	ok($node->wait_for('committed_by < confirmed_flush_lsn FROM outbox_cdc.expired_partition, cdc_slots()'),
		'the slot passes a dropped partition');
};

subtest 'a full spool' => sub {
	$pipeline->call('alter', { 'spool.max.size' => '64kB' });
	insert_items(200, 1500);
	$node->write_unrelated_megabytes(2);
	holds(q{reason = 'kafka_unreachable' AND detail ~ 'spool_full' AND spool_headroom_bytes = 0},
		'is told beside the outage');
	holds(
		q{time_to_limit < 2 * (SELECT time_to_limit FROM cdc_slots())},
		'only the WAL counts for the time that is left');

	my ($remedy) = $node->sql(q{SELECT hint FROM cdc_problems() WHERE reason = 'spool_full'}) =~
	  /(SELECT cdc_alter.*)\.$/;

	$node->sql($remedy);
	insert_items(4000, 1500);
	spool_all($pipeline);
	is_deeply(problems(), [qw(kafka_unreachable spooling)], 'the hint mends it');
	cmp_ok(scalar(() = $node->log_text =~ /pipeline "$name"/g), '<', 12, 'little has been logged');
};

subtest 'paused, and after a restart' => sub {
	$pipeline->call('pause');
	$node->restart;
	holds(
		"(state, health, reason) = ('paused', 'warning', 'spooling') AND hint ~ 'cdc_resume'
		 AND spool_bytes > $MB AND lag_time >= now() - spool_oldest_event",
		'the spool is still told, with its age');
	is($node->sql('SELECT count(*) FROM outbox'), 1, 'clean-up has left the spooled event its row');
	is($node->sql('SELECT count(delivered_at) FROM outbox_cdc.expired_partition'),
		0, "the partition's last change does not count as delivered");
};

subtest 'the drain' => sub {
	$pipeline->call('alter', { %BACK, slowly(), 'spool.after.size' => '100MB' });
	$pipeline->call('resume');
	holds(
		q{(state, health, reason) = ('streaming', 'warning', 'spooling')
		  AND time_to_drain BETWEEN '1 s' AND '1 h'},
		'is a warning, and is timed');
	$pipeline->call('alter', at_full_speed());
	$pipeline->delivers_events(['spooled'], 'the outbox event arrives');
	holds(q{(health, spool_bytes, time_to_drain) = ('ok', 0, '0')}, 'then all is well');
	ok($node->wait_for('NOT EXISTS (TABLE outbox)'), 'clean-up deletes its row');
	ok($node->wait_for('delivered_at IS NOT NULL FROM outbox_cdc.expired_partition'),
		'and the partition counts as delivered');
};

subtest 'a blocked pipeline, whose slot the guard releases' => sub {
	$pipeline->call('alter', { spool_early() });
	insert_items(1, 2 * $MB);
	$pipeline->wait_for_status({ state => 'failed' });
	spool_all($pipeline);
	holds(q{(state, health, reason) = ('failed', 'critical', 'event_blocked')}, 'it stays failed');
	is_deeply(problems(), [qw(event_blocked spooling)], 'with both problems');

	my $offset = $pipeline->status->{offset_lsn};

	$pipeline->call('pause');
	$node->write_unrelated_megabytes(2);
	$pipeline->call('alter', { 'wal.limit.size' => '1MB', 'wal.limit.action' => 'release_slot' });
	$pipeline->wait_for_status({ reason => 'slot_missing', restart_lsn => undef });
	is( ($pipeline->history('gap'))[0]{from_lsn},
		$node->sql('SELECT end_lsn FROM outbox_cdc.spool'),
		"the gap begins at the spool's end");
	is($node->sql("SELECT known_lsn <= '$offset' FROM outbox_cdc.progress"),
		't', 'and no more is taken for delivered than was');
};

done_testing();
