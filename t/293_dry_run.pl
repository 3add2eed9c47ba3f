# outbox_cdc.dry_run: nothing is contacted or retained, its end is a gap, and no copy takes over.
use strict;
use warnings;

use IO::Select ();
use IO::Socket::INET ();
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Spool;
use PostgreSQL::Test::Utils;
use Test::More;

my $DRY = { state => 'dry_run', health => 'warning', reason => 'dry_run', worker_pid => undef };
my $OK = { state => 'streaming', health => 'ok' };
my $ITEMS = 'CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (1, 0), (2, 0)';
my %INITIAL = ('snapshot.mode' => 'initial');

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql($ITEMS);

sub set_for_database
{
	my ($database, $value) = @_;
	return $node->sql("ALTER DATABASE $database SET outbox_cdc.dry_run = $value", 'template1');
}

sub covers
{
	my ($pipeline, $kind, $lsn) = @_;
	return "SELECT '$lsn' BETWEEN from_lsn AND to_lsn FROM cdc_history('@{[ $pipeline->name ]}') WHERE kind = '$kind'";
}

subtest 'a test database beside a real one' => sub {
	my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 16) or die "listen: $!";
	my $address = '127.0.0.1:' . $listener->sockport;
	my $file = $node->basedir . '/kafka.properties';
	my $real = $node->create_pipeline(label => 'real', tables => ['items']);

	append_to_file(
		$file, join "\n",
		'security.protocol=sasl_plaintext', 'sasl.mechanism=OAUTHBEARER',
		"sasl.oauthbearer.token.endpoint.url=http://$address/token",
		'sasl.oauthbearer.client.id=a', 'sasl.oauthbearer.client.secret=b');
	chmod 0600, $file;
	$node->create_database('test');
	my $namesake = $node->pipeline(name => $real->name, database => 'test');
	$namesake->sql($namesake->create_sql);
	$namesake->stops_with('topics_in_use');
	is( $node->sql(
			qq{ALTER DATABASE test SET outbox_cdc.dry_run = on; $ITEMS; BEGIN;
			   SELECT FROM cdc_create('bare', '{items}', '{"outbox.emit": true}');
			   SELECT cdc_emit('order', '1', 'Created', '{}') IS NOT NULL; COMMIT;
			   SELECT cdc_wait('bare'); SHOW outbox_cdc.dry_run}, 'test'),
		"t\nt\non",
		'with no broker, the session that has set it creates a pipeline, emits and waits');
	$node->sql(q{SELECT cdc_create('filed', '{items}', '{"kafka.config.file": "/no/such/file"}')}, 'test');
	$node->sql(
		qq{SELECT cdc_import_debezium('{"name": "imported", "config": {"topic.prefix": "imported",
		    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
		    "table.include.list": "public.items"}}'::jsonb, options => '{
		    "bootstrap.servers": "$address", "offset.storage.topic": "offsets"}')}, 'test');
	my $dry = $node->pipeline(
		label => 'dry',
		database => 'test',
		tables => ['items'],
		options => {
			'kafka.bootstrap.servers' => $address,
			'kafka.config.file' => $file,
			'format' => 'avro',
			'schema.registry.url' => "http://$address" })->create;

	$dry->reaches_status($DRY, 'the status says so');
	$namesake->catch_up->reaches_status($DRY, "also of the real pipeline's namesake");
	is($dry->sql('SELECT DISTINCT state, health, reason FROM cdc_overview'), 'dry_run|warning|dry_run', 'and the overview');
	is($dry->sql('SELECT DISTINCT sync_state FROM cdc_tables()'), 'dry_run', 'no table is in sync');
	like($dry->sql('SELECT cdc_metrics()'), qr/^outbox_cdc_state\{.*"bare",state="dry_run"\} 1$/m, 'and the metrics');
	like($node->error_of(q{SELECT cdc_emit('no spaces', '1', 'Created', '{}')}, 'test'), qr/topic/, 'a bad event is refused');
	is($dry->sql("SELECT count(*) FROM cdc_preview('$_', 'items')"), 2, "cdc_preview works on $_") for 'bare', $dry->name;
	is( $dry->sql("SELECT string_agg(item, ' ') FROM cdc_check('@{[ $dry->name ]}') WHERE ok IS NOT TRUE"),
		'status brokers', 'cdc_check vouches for neither');
	is($dry->sql("SELECT bool_and(ok) FROM cdc_check('filed')"), 't', 'and fails nothing');
	like($node->error_of($dry->call_sql('tail', 'items'), 'test'), qr/55000: .*dry_run is on/, 'cdc_tail is refused');
	like(($node->psql('test', $dry->call_sql('verify')))[2], qr/nothing is compared/, 'cdc_verify warns');
	$dry->call('pause');
	$dry->call('resolve', 'adopt');
	is($dry->call('wait'), 't', 'cdc_wait has nothing to wait for');
	$dry->call('drop');
	is($dry->status, undef, 'cdc_drop works');
	ok(!IO::Select->new($listener)->can_read(0), 'no broker, registry or token endpoint was contacted');
	is_deeply($node->slot_names, [ $real->slot_name ], 'there is no slot');

	$node->sql('INSERT INTO items VALUES (3, 0)');
	$real->delivers_items([3], 'the real database streams on');

	for my $sql ('SET outbox_cdc.dry_run = on', 'ALTER ROLE CURRENT_USER SET outbox_cdc.dry_run = on',
		'ALTER ROLE ALL SET outbox_cdc.dry_run = on')
	{
		like($node->error_of($sql), qr/55P02: .*cannot be set for/, "refused: $sql");
	}
	like($node->error_of('SET outbox_cdc.dry_run = off', 'test'), qr/55P02/, 'and so is turning it off');
	$real->call('drop');
	$node->sql('DROP DATABASE test');
};

subtest 'more test databases than background workers' => sub {
	my $crowded = OutboxCdc::Cluster->start_small('crowded', 'max_worker_processes = 5', 'outbox_cdc.dry_run = on');
	my $no_manager = "NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'outbox_cdc manager')";
	my @tests = map { $crowded->pipeline(label => "test$_", database => "test$_", tables => ['items'], options => {%INITIAL}) } 1 .. 5;

	for my $number (1 .. @tests)
	{
		$crowded->create_database("test$number");
		$crowded->sql($ITEMS, "test$number");
		$tests[ $number - 1 ]->create;
	}
	$crowded->restart;
	$crowded->wait_for($no_manager);
	$crowded->sql("ALTER DATABASE postgres SET outbox_cdc.dry_run = off; $ITEMS");
	my $real = $crowded->create_pipeline(label => 'crowded', tables => ['items'], options => {%INITIAL});
	topic_is_table($real, 'items', 'a real pipeline gets its workers');
	$_->reaches_status($DRY, 'and the test databases miss none') for @tests;

	$_->call('drop') for $real, @tests[ 1 .. $#tests ];
	$crowded->wait_for($no_manager);
	$crowded->set('outbox_cdc.dry_run', 'off');
	$tests[0]->reaches_status($OK, 'a reload ends the dry run of a database that has no manager');
	$crowded->stop;
};

subtest 'real pipelines, through a crash' => sub {
	my %p = map { $_ => $node->pipeline(label => $_, tables => ['items'], options => { %INITIAL, spool_early() }) }
	  qw(running paused failed spooling);
	my $running = $p{running};

	$running->{options}{'outbox.emit'} = 'true';
	$_->create for values %p;
	$running->create_outbox_table('outbox');
	$running->add_outbox('outbox', { 'outbox.retention' => '0' });
	$p{$_}->call('pause') for qw(paused failed);
	spool_in_outage([ $p{spooling} ], 'UPDATE items SET n = 1');
	my $backlog = $node->sql('WITH u AS (UPDATE items SET n = 2 RETURNING 1) SELECT max(pg_current_wal_insert_lsn()) FROM u');
	$p{failed}->advance_slot;
	$p{failed}->call('resume');
	$p{failed}->stops_with('slot_ahead_of_offset');
	my $sent = () = $running->delivered('items');

	$node->set('outbox_cdc.dry_run', 'on');
	$p{$_}->catch_up->reaches_status($DRY, "$_ is in a dry run") for sort keys %p;
	is_deeply($node->slot_names, [], 'the slots are gone');
	is(spool_bytes($p{spooling}), undef, 'and the spool');
	is(scalar $running->history('dry_run'), 1, 'the history has its start');
	ok($p{$_}->sql(covers($p{$_}, 'dry_run', $backlog)) eq 't', "with the backlog that $_ has given up") for qw(paused spooling);

	$node->sql(
		"DELETE FROM items WHERE id = 1; INSERT INTO items VALUES (4, 0);
		 INSERT INTO outbox (aggregateid) VALUES ('dry');" . $running->emit_sql('lost'));
	is(scalar(() = $running->delivered('items')), $sent, 'Kafka gets nothing');
	end_outage($p{spooling});

	$node->stop('immediate');
	$node->configure('outbox_cdc.dry_run = off');
	$node->start;
	$p{paused}->reaches_status({ state => 'paused', health => 'warning', reason => 'dry_run' }, 'a paused one says what it lacks');
	is($p{failed}->status->{state}, 'failed', 'a failed one has still failed');
	$node->wait_for("EXISTS (SELECT FROM cdc_history('@{[ $p{$_}->name ]}') WHERE kind = 'gap' AND to_lsn IS NULL)")
	  for qw(paused failed);
	$p{$_}->call('resume') for qw(paused failed);
	for my $label (sort keys %p)
	{
		topic_is_table($p{$label}, 'items', "$label is repaired");
		is_deeply([ map { $_->{detail} =~ /a dry run has ended/ } $p{$label}->history('gap') ], [1], 'after one gap');
		$p{$label}->reaches_status($OK, 'and is well');
	}

	ok($p{$_}->sql(covers($p{$_}, 'gap', $backlog)) eq 't', "the gap of $_ has its backlog too") for qw(paused spooling);

	$node->sql("INSERT INTO outbox (aggregateid) VALUES ('real')");
	$node->wait_for("NOT EXISTS (SELECT FROM outbox WHERE aggregateid = 'real')");
	is($node->sql('SELECT aggregateid FROM outbox'), 'dry', 'clean-up leaves the row that was never sent');
	$running->delivers_events(['real'], 'the events of the dry run are in the gap');
	$_->call('drop') for values %p;
};

subtest 'one database, and a pipeline that begins in a dry run' => sub {
	my $old = $node->create_pipeline(label => 'old', tables => ['items'], options => {%INITIAL});

	set_for_database('postgres', 'on');
	$node->sql('DELETE FROM items WHERE id = 2');
	my $new = $node->create_pipeline(label => 'new', tables => ['items'], options => {%INITIAL});
	$old->catch_up;
	is_deeply($node->slot_names, [], 'ALTER DATABASE reaches a running pipeline');

	$node->sql('ALTER DATABASE postgres RESET outbox_cdc.dry_run');
	for my $pipeline ($old, $new)
	{
		topic_is_table($pipeline, 'items', 'so does its RESET');
		is(scalar $pipeline->history('gap'), 1, 'with a gap');
		$pipeline->call('drop');
	}
};

subtest 'staging copies' => sub {
	my $real = $node->create_pipeline(label => 'copied', tables => ['items'], options => { %INITIAL, 'outbox.emit' => 'true' });
	my $blind = $node->create_pipeline(label => 'blind', tables => ['items'], options => { 'offset.storage' => 'none' });
	my $dump = $node->basedir . '/dump';

	$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'pg_dump');
	$node->stop;
	$node->backup_fs_cold('cold');
	$node->start;
	$node->sql('INSERT INTO items VALUES (5, 0)');
	$_->catch_up for $real, $blind;
	my $migrated = $node->create_pipeline(label => 'migrated', tables => ['items'], options => {%INITIAL});

	# With the original down, no roll call is answered.
	$node->stop;
	my @pipelines = ($real, $blind, $migrated);
	my @counts = map { scalar(() = $_->records('items')) } @pipelines;

	my $stays_apart = sub {
		my ($copy, $kind, @expected) = @_;

		$copy->sql('INSERT INTO items VALUES (100, 0)');
		$copy->write_unrelated_megabytes(2);
		$_->[0]->on($copy)->catch_up->reaches_status($DRY, "$kind: a dry run") for @expected;
		$copy->sql($real->emit_sql('staging'));
		is_deeply($copy->slot_names, [], 'no slot is left');
		$copy->configure('outbox_cdc.dry_run = off', 'wal_level = logical');
		$copy->restart;
		like($_->[0]->on($copy)->stops_with($_->[1])->{detail}, $_->[2], 'and says why') for @expected;
		is_deeply([ map { scalar(() = $_->records('items')) } @pipelines ], \@counts, "production's topics are untouched");
		$copy->stop;
	};

	my $restored = OutboxCdc::Cluster->start_new('restored', 'outbox_cdc.dry_run = on', 'wal_level = replica');
	$restored->sql('DROP EXTENSION outbox_cdc');
	$restored->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=postgres', $dump ], 'pg_restore');
	$migrated->on($restored)->create;
	$stays_apart->(
		$restored, 'a dump',
		[ $real, 'identity_changed', qr/another cluster/ ],
		[ $blind, 'slot_missing', qr/slot/ ],
		[ $migrated, 'identity_changed', qr/offset of another pipeline/ ]);

	# The directory itself stays, as in a copy of the disk.
	system_or_bail('find', $node->data_dir, '-mindepth', '1', '-delete');
	system_or_bail('cp', '-a', $node->backup_dir . '/cold/.', $node->data_dir);
	chmod 0700, $node->data_dir;
	$node->configure('outbox_cdc.dry_run = on');
	$node->start;
	$stays_apart->(
		$node, 'a disk',
		[ $real, 'identity_changed', qr/another copy of this server/ ],
		[ $blind, 'identity_changed', qr/no offset shows/ ]);

	$node->start;
	$real->call('move');
	$real->stops_with('identity_changed', 'cdc_move() is no way into the same cluster');
	$blind->follow_hint(qr/adopt/)->catch_up;
	is(scalar $blind->history('gap'), 1, 'an adoption records the gap');
};

done_testing();
