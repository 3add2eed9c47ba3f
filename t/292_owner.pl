# What reaches Kafka from a pipeline that has an owner. sql/api_owner.sql has the calls themselves.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Registry;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $broker = OutboxCdc::Broker->shared;

$node->sql(
	'CREATE ROLE shop; CREATE ROLE deployer IN ROLE shop; CREATE ROLE hr;
	 GRANT CREATE ON SCHEMA public TO shop, hr;
	 GRANT EXECUTE ON FUNCTION cdc_emit TO shop, hr;
	 CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(
	tables => ['items'],
	options => { 'outbox.emit' => 'true', 'spool.max.size' => 0 });
my $name = $pipeline->name;

sub as
{
	my ($role, @statements) = @_;
	return $node->sql(join ";\n", "SET ROLE $role", @statements);
}

sub owner_calls
{
	my (@call) = @_;
	return as('deployer', $pipeline->call_sql(@call));
}

sub has_topic
{
	my ($topic) = @_;
	return exists $broker->topics->{$topic};
}

sub reasons
{
	return $node->sql(
		"SELECT string_agg(reason || ' ' || tbl, ', ' ORDER BY reason, tbl::text) FROM cdc_problems()");
}

subtest 'giving it away' => sub {
	$pipeline->call('pause');
	$node->sql(
		'CREATE TABLE payroll (id int PRIMARY KEY); ALTER TABLE payroll OWNER TO hr;
		 INSERT INTO payroll VALUES (1); INSERT INTO items VALUES (1);
		 BEGIN; INSERT INTO items VALUES (2); ALTER TABLE items OWNER TO shop;'
		  . $pipeline->call_sql('set_owner', 'shop')
		  . '; COMMIT');
	owner_calls('alter', { 'schema.include.list' => 'public', 'snapshot.mode' => 'initial' });
	owner_calls('resume');
	as('shop', 'INSERT INTO items VALUES (3)');
	is(owner_calls('wait'), 't', 'the owner can wait for delivery');
	$pipeline->has_items([ 1, 2, 3 ], 'changes from before the table was its own are not lost');
	is(as('deployer', "SELECT count(*) FROM cdc_tail('$name', 'items')"), 3, 'it can tail them');
	is(as('deployer', "SELECT bool_and(ok) FROM cdc_check('$name') WHERE item LIKE 'topic%'"),
		't', 'and check its topics');
};

subtest "other roles' tables" => sub {
	as('shop',
		'CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)',
		'CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id)',
		'CREATE TABLE own_part PARTITION OF parts FOR VALUES FROM (0) TO (10)');
	as('hr',
		'CREATE TABLE reviews (id int PRIMARY KEY); INSERT INTO reviews VALUES (1)',
		'INSERT INTO payroll VALUES (2)');
	$node->sql(
		'CREATE TABLE other_part PARTITION OF parts FOR VALUES FROM (10) TO (20);
		 INSERT INTO parts VALUES (1), (11)');
	owner_calls('snapshot', 'parts');
	is_deeply(summaries($pipeline->delivered('later')), inserts(1), 'a list takes its own new table');
	ok(!has_topic($pipeline->topic($_)), "and not $_") for qw(payroll reviews);
	is_deeply(
		summaries($pipeline->records('parts')),
		[ 'c {"id":1}', 'r {"id":1}' ],
		"neither the stream nor a snapshot has another's partition");
	is(reasons(), 'owner_mismatch other_part', 'which is a problem');

	$node->sql('ALTER TABLE other_part OWNER TO shop');
	ok((grep { $_ eq 'r {"id":11}' } @{ summaries($pipeline->delivered('parts')) }),
		'until it changes hands, and a repair sends its rows');
	is(reasons(), '', 'and ends it');
};

subtest 'a table that is taken away, and given back' => sub {
	owner_calls('pause');
	$node->sql(
		'INSERT INTO items VALUES (4); ALTER TABLE items OWNER TO hr;
		 INSERT INTO items VALUES (5); DELETE FROM items WHERE id = 1');
	owner_calls('resume');
	$pipeline->delivers_items([ 1 .. 4 ], 'its capture ends at that very point');
	is(reasons(), 'owner_mismatch items, table_left_capture items', 'and the status says so');

	$node->sql('ALTER TABLE items OWNER TO shop');
	$pipeline->catch_up;
	owner_calls('verify', 'items');
	$pipeline->catch_up;
	is(as('deployer', "SELECT missing, different, extra FROM cdc_tables() WHERE tbl = 'items'::regclass"),
		'0|0|0', 'the topic is the table again');
};

subtest 'locks' => sub {
	my $patience = "SET lock_timeout = '100ms'; BEGIN";
	my $holder = $node->session;
	my @calls = (
		(map { [ $_, 'payroll' ] } qw(add_table add_outbox remove_table snapshot verify unhide preview tail)),
		[ 'schema', 'payroll', 'avro' ],
		[ 'add_table', 'payroll', { 'row.filter' => 'id > 1' } ],
		[ 'apply', { tables => { payroll => { 'row.filter' => 'id > 1', 'column.exclude.list' => 'id' } } } ]);

	$holder->query_safe('BEGIN; LOCK payroll');
	like($node->error_of("$patience; SET ROLE shop;" . $pipeline->call_sql(@$_)),
		qr/42501|42704|42809|55000/, "cdc_$_->[0] refuses another's table without locking it")
	  for @calls;

	$holder->query_safe(
		'ROLLBACK; BEGIN; SET LOCAL ROLE shop;' . $pipeline->call_sql('alter', { 'table.exclude.list' => '(none)' }));
	is($node->error_of("$patience; SET ROLE hr; CREATE TABLE fresh ()"),
		'', "a change of the lists holds up no other role's new table");
	like($node->error_of("$patience; $_"), qr/55P03/, "but it does hold up $_")
	  for 'SET ROLE shop; CREATE TABLE fresh ()', 'ALTER TABLE payroll OWNER TO shop', 'REASSIGN OWNED BY hr TO shop';
	$holder->quit;
};

subtest "the owner's code" => sub {
	as('shop',
		q{CREATE FUNCTION is_unprivileged() RETURNS boolean LANGUAGE sql
		  AS $$ SELECT current_user = 'shop' AND NOT has_table_privilege('public.payroll', 'SELECT') $$});
	owner_calls('snapshot', 'later', 'public.is_unprivileged()');
	is(summaries($pipeline->delivered('later'))->[-1],
		'r {"id":1}', "a snapshot's condition runs with its own rights");
};

subtest 'events and messages' => sub {
	owner_calls('alter', { defaults => 'debezium', 'key.converter' => 'string' });
	as('deployer', $pipeline->emit_sql('own'));
	like(
		$node->error_of('SET ROLE shop;' . $pipeline->emit_sql('first') . '; SET ROLE hr;' . $pipeline->emit_sql('other')),
		qr/no pipeline would publish the event.*takes only that role's events.*grant role hr to/s,
		"another role's event is refused");
	as('hr', "SELECT pg_logical_emit_message(true, 'hr', 'confidential')");
	$pipeline->delivers_events([qw(own first)], "and only the owner's are published");
	ok(!has_topic("$name.message"), 'its defaults bring no logical messages');
	owner_calls('alter', '{"defaults": null}');
};

subtest 'a route from a row' => sub {
	my $victim = "victim_$$";

	$pipeline->create_outbox_table('outbox', '; ALTER TABLE outbox OWNER TO shop');
	owner_calls('add_outbox', 'outbox',
		{ 'route.topic.regex' => '(?<routedByValue>pipeline.*)', 'outbox.allowed.topics' => '.*' });
	$pipeline->catch_up;
	as('shop',
		"INSERT INTO outbox (aggregatetype, aggregateid) VALUES ('$victim', 'stray')",
		"INSERT INTO outbox (aggregateid) VALUES ('row')");
	$node->wait_for('blocked_event IS NOT NULL FROM cdc_status()');
	my $status = $pipeline->wait_for_status({ reason => 'event_blocked' });
	like($status->{detail}, qr/has not been given/, 'is blocked if its topic was not given');
	is(as('deployer', "SELECT cdc_blocked_key('$name')"), '{"id": "1"}', 'the owner sees which row it is');
	owner_calls('skip', $status->{blocked_event});
	$pipeline->delivers_events([qw(own first row)], 'the owner can skip it');
	ok(!has_topic($victim), 'and the topic is not touched');
	$broker->produce($pipeline->event_topic, [ 'foreign', '{}' ]);
	is(as('deployer', "SELECT key FROM cdc_tail('$name', 'outbox')"),
		'row', "it can tail its events, and no other producer's");
};

subtest "another's partition in an outbox" => sub {
	as('shop',
		'CREATE TABLE letters (LIKE outbox INCLUDING DEFAULTS) PARTITION BY LIST (aggregateid)',
		'CREATE TABLE all_letters PARTITION OF letters DEFAULT');
	owner_calls('add_outbox', 'letters');
	$pipeline->catch_up;
	$node->sql("ALTER TABLE all_letters OWNER TO hr; INSERT INTO letters (aggregateid) VALUES ('unsent')");
	owner_calls('snapshot', 'letters');
	$node->wait_for(
		"state IN ('failed', 'done') FROM cdc_snapshot_status() WHERE tbl = 'letters'::regclass AND cause = 'request'");
	like(
		$node->sql("SELECT state, error FROM cdc_snapshot_status() WHERE tbl = 'letters'::regclass AND cause = 'request'"),
		qr/^failed\|.*all_letters does not belong/,
		'fails its snapshot, which clean-up would take for proof of delivery');
	$node->sql('DROP TABLE letters');
};

subtest 'a record from before' => sub {
	my $stray = "stray_$$";

	$node->sql('CREATE TABLE documents (id int PRIMARY KEY, body text); ALTER TABLE documents OWNER TO hr');
	my $former = $node->create_pipeline(
		label => 'former',
		tables => ['documents'],
		options => {
			topic => $stray,
			'errors.policy' => 'dead_letter',
			'drift.action' => 'report',
			'kafka.message.max.bytes' => 10_000 });
	$node->sql("INSERT INTO documents VALUES (1, repeat('x', 20000))");
	$former->wait_for_status({ dead_letters => 1 });
	$former->call('alter', '{"topic": null, "kafka.message.max.bytes": null}');
	$former->call('set_owner', 'hr');
	as('hr', $former->call_sql('resend'));
	like($former->wait_for_status({ reason => 'invalid_configuration' })->{detail},
		qr/"$stray".*has not been given/, 'is not sent to a topic that was not given');
	$former->call('drop');
};

subtest 'a topic or a subject that only the worker meets' => sub {
	my $registry = OutboxCdc::Registry->start_new;
	my $stray = "unforeseen_$$";

	owner_calls('alter', { 'topic.rename.regex' => '.*unforeseen', 'topic.rename.replacement' => $stray });
	$pipeline->catch_up;
	as('shop', 'CREATE TABLE unforeseen (id int PRIMARY KEY); INSERT INTO unforeseen VALUES (1)');
	like($pipeline->wait_for_status({ reason => 'invalid_configuration' })->{detail},
		qr/"$stray".*has not been given/, 'a new table cannot leave the given topics');
	ok(!has_topic($stray), 'and its topic is not created');

	$node->sql('CREATE TABLE kinds (id int PRIMARY KEY); ALTER TABLE kinds OWNER TO hr');
	my $avro = $node->create_pipeline(label => 'avro', tables => ['kinds'], options => { $registry->options });
	$avro->call('set_owner', 'hr');
	as('hr', $avro->call_sql('alter', { format => 'avro' }), 'INSERT INTO kinds VALUES (1)');
	is(scalar $avro->delivered('kinds'), 1, 'an owner can use the registry');
	as('hr',
		$avro->call_sql('alter', { 'subject.name.strategy' => 'record', 'value.schema.name' => 'other.Value' }),
		'INSERT INTO kinds VALUES (2)');
	like($avro->wait_for_status({ reason => 'invalid_configuration' })->{detail},
		qr/subject "other.Value"/, "but not another's subject");
	$avro->call('drop');
	$registry->stop;
};

subtest 'a limit on WAL' => sub {
	my $limited = $node->create_pipeline(label => 'limited', tables => ['kinds']);
	my $migration = $node->session;

	$limited->call('set_owner', 'hr');
	$limited->catch_up;
	as('hr', $limited->call_sql('pause'));
	$limited->call('alter', { 'wal.limit.size' => '32MB', 'wal.limit.action' => 'release_slot' });
	$migration->query_safe(join ';', 'BEGIN; SET ROLE hr', map { $limited->call_sql($_) } qw(drop create));
	$node->sql('SELECT pg_logical_emit_message(true, $$pad$$, $$$$), pg_switch_wal()') for 1 .. 4;
	$node->wait_for("NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '" . $limited->slot_name . "')");
	$migration->query_safe('ROLLBACK; ' . $limited->call_sql('resume'));
	is($limited->wait_for_status({ state => 'failed' })->{reason},
		'slot_missing', 'holds against an open transaction of the owner, and the gap is not silent');
	$migration->quit;
	$limited->call('drop');
};

subtest 'down, and up again' => sub {
	owner_calls('drop');
	$node->wait_for('NOT EXISTS (SELECT FROM cdc_status())');
	is_deeply($node->slot_names, [], 'the slot is gone');
	is(as('deployer', 'SELECT count(*) FROM cdc_status()'), 0, 'and the owner may see that');
	as('shop',
		'CREATE TABLE again (id int PRIMARY KEY); INSERT INTO again VALUES (1)',
		$pipeline->call_sql('apply', { tables => { again => {} } }));
	is_deeply(summaries($pipeline->delivered('again')), ['r {"id":1}'], 'the destination was kept');
};

subtest 'dump and restore' => sub {
	my $dump = $node->basedir . '/dump';
	my $owner_in = sub {
		my ($database) = @_;

		$node->sql("CREATE DATABASE $database");
		$node->command_ok([ 'pg_restore', '-xO', '--exit-on-error', "--dbname=$database", $dump ],
			'pg_restore');
		return $node->sql('SELECT owner FROM cdc_status()', $database);
	};

	$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'pg_dump');
	$node->sql('ALTER ROLE shop RENAME TO former_shop');
	like($owner_in->('without_role'), qr/^\d+$/, 'a missing owner does not leave it unconfined');
	is($node->sql("SELECT count(*) FROM cdc_problems() WHERE reason = 'owner_mismatch'", 'without_role'),
		1, 'and is a problem');
	$node->sql('CREATE ROLE shop');
	is($owner_in->('with_role'), 'shop', 'the owner is found by its name');
};

subtest 'grants made under version 0.1' => sub {
	my $dump = $node->basedir . '/updated.sql';

	$node->sql('CREATE DATABASE updated');
	$node->sql(
		"CREATE EXTENSION outbox_cdc VERSION '0.1';
		 CREATE ROLE watcher; GRANT EXECUTE ON FUNCTION cdc_status, cdc_history TO watcher;
		 GRANT EXECUTE ON FUNCTION cdc_snapshot_status TO PUBLIC", 'updated');
	is($node->sql('SET ROLE shop; SELECT count(*) FROM cdc_snapshot_status()', 'updated'),
		0, 'hold until the update');
	my (undef, undef, $messages) = $node->psql('updated', 'ALTER EXTENSION outbox_cdc UPDATE');
	like($messages, qr/grant of cdc_snapshot_status to PUBLIC/, 'which warns of one to PUBLIC');
	is($node->sql('SET ROLE watcher; SELECT count(*) FROM cdc_status()', 'updated'), 0, 'and keeps the others');
	like($node->error_of('SET ROLE shop; SELECT cdc_status()', 'updated'), qr/42501/, 'only');

	$node->command_ok([ 'pg_dump', "--file=$dump", 'updated' ], 'pg_dump');
	is_deeply(
		[ PostgreSQL::Test::Utils::slurp_file($dump) =~ /^GRANT ALL ON FUNCTION public\.(\w+).* TO watcher;/mg ],
		[qw(cdc_history cdc_status)], 'a dump has them');
	is($node->error_of('REVOKE ALL ON FUNCTION cdc_status, cdc_history FROM watcher; DROP ROLE watcher', 'updated'),
		'', 'and nothing else holds on to the role');
};

done_testing();
