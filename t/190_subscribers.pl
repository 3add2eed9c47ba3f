# No publication has the extension's tables, and its subscribers lose nothing on that account.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $replica = OutboxCdc::Cluster->new('replica');
$replica->init(allows_streaming => 'logical');
$replica->configure('wal_retrieve_retry_interval = 100ms', 'max_logical_replication_workers = 6');
$replica->start;

my $ITEMS = 'CREATE TABLE items (id int PRIMARY KEY)';
my $LATER = 'CREATE SCHEMA later; CREATE TABLE later.items (id int PRIMARY KEY)';

sub published
{
	my ($database, $publication, $server) = @_;
	return ($server // $node)->sql(
		"SELECT string_agg(schemaname || '.' || tablename, ' ' ORDER BY schemaname, tablename)
		 FROM pg_publication_tables WHERE pubname = \$\$$publication\$\$", $database);
}

# The transaction in the hint of the error that the statement must raise.
sub remedy_for
{
	my ($statement, $database, $server) = @_;
	my $error = ($server // $node)->error_of($statement, $database);

	like($error, qr/55000: publication ".+" would publish the tables of outbox_cdc/, 'is refused');
	return ($error =~ /^(BEGIN;$ .* ^COMMIT;$)/msx)[0];
}

sub subscribe
{
	my ($database) = @_;

	$replica->sql("CREATE DATABASE $database");
	$replica->sql(
		"$ITEMS; CREATE SUBSCRIPTION $database CONNECTION '@{[ $node->connstr ]} dbname=$database'
		 PUBLICATION everything WITH (disable_on_error)", $database);
	return synchronized($database);
}

sub synchronized
{
	my ($database) = @_;
	return $replica->wait_for(q{bool_and(srsubstate = 'r') FROM pg_subscription_rel}, $database);
}

# The last id is the last to have been committed.
sub replica_has
{
	my ($database, $table, $ids, $test_name) = @_;

	$replica->wait_for(
		"EXISTS (SELECT FROM $table WHERE id = $ids->[-1])
		 OR NOT subenabled FROM pg_subscription WHERE subname = '$database'", $database);
	return is($replica->sql("SELECT id FROM $table ORDER BY 1", $database),
		join("\n", @$ids), $test_name);
}

subtest 'CREATE EXTENSION under a running subscriber' => sub {
	$node->sql('CREATE DATABASE shop');
	$node->sql("$ITEMS; CREATE PUBLICATION everything FOR ALL TABLES", 'shop');
	subscribe('shop');

	my $remedy = remedy_for('CREATE EXTENSION outbox_cdc', 'shop');
	my $writer = $node->session('shop');

	$node->sql('INSERT INTO items VALUES (1); CREATE SCHEMA meanwhile CREATE TABLE t ()', 'shop');
	$writer->query_safe('BEGIN; INSERT INTO items VALUES (2)');
	$node->sql("$remedy CREATE EXTENSION outbox_cdc; INSERT INTO items VALUES (3)", 'shop');
	$writer->query_safe('INSERT INTO items VALUES (4); COMMIT');
	$writer->quit;
	is(published('shop', 'everything'),
		'meanwhile.t public.items', 'the remedy covers a schema that is newer than the hint');
	$node->sql('DROP SCHEMA meanwhile CASCADE', 'shop');

	my $pipeline = $node->create_pipeline(label => 'beside', database => 'shop', tables => ['items']);
	$node->sql('INSERT INTO items VALUES (5)', 'shop');
	replica_has('shop', 'items', [ 1 .. 5 ], 'the subscriber misses nothing');

	$replica->sql($LATER, 'shop');
	$node->sql("$LATER; INSERT INTO later.items VALUES (1)", 'shop');
	$replica->sql('ALTER SUBSCRIPTION shop REFRESH PUBLICATION', 'shop');
	synchronized('shop');
	$node->sql('INSERT INTO later.items VALUES (2)', 'shop');
	replica_has('shop', 'later.items', [ 1, 2 ], 'nor a table in a new schema');
	$pipeline->call('drop');
};

subtest 'FOR ALL TABLES after the extension' => sub {
	$node->create_database('depot');
	$node->sql("$ITEMS; CREATE PUBLICATION everything FOR ALL TABLES", 'depot');
	subscribe('depot');
	$node->create_pipeline(label => 'after', database => 'depot')->call('drop');
	$node->sql('INSERT INTO items VALUES (1)', 'depot');
	replica_has('depot', 'items', [1], 'can be subscribed to');

	$node->sql(
		'CREATE PUBLICATION narrow FOR TABLES IN SCHEMA public;
		 CREATE ROLE tenant; GRANT CREATE ON DATABASE depot TO tenant;
		 SET ROLE tenant; CREATE SCHEMA tenant CREATE TABLE t (); CREATE TEMP TABLE scratch ()',
		'depot');
	is(published('depot', 'everything'), 'public.items tenant.t', "gains any role's new schema");
	is(published('depot', 'narrow'), 'public.items', 'which another list of schemas does not');
	like($node->error_of("SET ROLE tenant; $_", 'depot'), qr/42501/, "$_ needs a superuser")
	  for 'CREATE PUBLICATION mine FOR ALL TABLES',
	  'ALTER SCHEMA tenant RENAME TO outbox_cdc_all_schemas';

	my ($first, $second) = map { $node->session('depot') } 1, 2;
	$first->query_safe('BEGIN; CREATE SCHEMA racing CREATE TABLE t ()');
	$node->start_sql_until('Lock', $second,
		'SET client_min_messages = warning; CREATE PUBLICATION raced FOR ALL TABLES');
	$first->query_safe('COMMIT');
	$second->query_safe('SELECT');
	like(published('depot', 'raced'), qr/racing\.t/, 'has a schema that was being created');
	$_->quit for $first, $second;
};

subtest 'naming our tables' => sub {
	my $all = $node->sql(
		q{SELECT string_agg(format('%I.%I', schemaname, tablename), ', ') FROM pg_tables
		  WHERE schemaname IN ('public', 'outbox_cdc')}, 'depot');

	for my $statement (
		"CREATE PUBLICATION named FOR TABLE $all",
		"ALTER PUBLICATION named SET TABLE $all",
		'ALTER PUBLICATION named ADD TABLES IN SCHEMA outbox_cdc',
		'SET search_path = outbox_cdc; ALTER PUBLICATION named ADD TABLE dead_letter',
		'SET search_path = outbox_cdc; ALTER PUBLICATION named ADD TABLES IN SCHEMA CURRENT_SCHEMA')
	{
		my (undef, undef, $messages) = $node->psql('depot', $statement, on_error_die => 1);

		like($messages, qr/WARNING: .* are left out of publication "named"/, 'draws a warning');
		is(published('depot', 'named'), 'public.items', 'and publishes only the others');
	}
};

# On a server that does not preload the library, and so publishes our tables as version 0.1 did.
subtest 'ALTER EXTENSION UPDATE' => sub {
	my $describe = q{
		SELECT to_jsonb(p) - 'oid' - 'puballtables', obj_description(oid, 'pg_publication')
		FROM pg_publication p ORDER BY pubname};

	$replica->sql('CREATE DATABASE old; CREATE ROLE "Admin" SUPERUSER');
	$replica->sql(
		qq{$ITEMS; CREATE SCHEMA "Odd, name" CREATE TABLE t ();
		   CREATE PUBLICATION "It's odd" FOR ALL TABLES
			 WITH (publish = 'insert, truncate', publish_via_partition_root);
		   ALTER PUBLICATION "It's odd" OWNER TO "Admin";
		   COMMENT ON PUBLICATION "It's odd" IS 'that''s %s';
		   CREATE PUBLICATION named FOR TABLE items;
		   CREATE EXTENSION outbox_cdc VERSION '0.1';
		   ALTER PUBLICATION named ADD TABLE outbox_cdc.history, outbox_cdc.pipeline,
			 TABLES IN SCHEMA outbox_cdc}, 'old');
	my $before = $replica->sql($describe, 'old');

	$replica->sql(remedy_for('ALTER EXTENSION outbox_cdc UPDATE', 'old', $replica), 'old');
	is($replica->error_of('ALTER EXTENSION outbox_cdc UPDATE', 'old'), '', 'until the remedy is run');
	is($replica->sql($describe, 'old'), $before, 'which keeps options, owners and comments');
	is(published('old', "It's odd", $replica), 'Odd, name.t public.items', "and the user's tables");
	is(published('old', 'named', $replica), 'public.items', 'also in a list');
};

subtest 'a subscriber that version 0.1 has stopped' => sub {
	$node->sql('CREATE DATABASE stuck');
	$node->sql("$ITEMS; CREATE PUBLICATION everything FOR ALL TABLES", 'stuck');
	subscribe('stuck');
	$node->sql(q{CREATE EXTENSION outbox_cdc VERSION '0.1'; INSERT INTO items VALUES (1)}, 'stuck');
	$replica->wait_for(q{NOT subenabled FROM pg_subscription WHERE subname = 'stuck'});

	$node->sql(remedy_for('ALTER EXTENSION outbox_cdc UPDATE', 'stuck'), 'stuck');
	$node->sql('ALTER EXTENSION outbox_cdc UPDATE; INSERT INTO items VALUES (2)', 'stuck');
	$replica->sql(
		'CREATE SCHEMA outbox_cdc CREATE TABLE emit_key (only_row text PRIMARY KEY, key text);
		 ALTER SUBSCRIPTION stuck ENABLE', 'stuck');
	replica_has('stuck', 'items', [ 1, 2 ], 'goes on as the manual says');
};

subtest "a pipeline's backlog under FOR ALL TABLES" => sub {
	my $pipeline = $node->pipeline(
		label => 'backlog',
		database => 'behind',
		options => { 'publication.name' => 'everything' });

	# No statement makes such a publication beside the extension now, so the catalog is edited.
	$node->sql('CREATE DATABASE behind');
	$pipeline->sql("$ITEMS; CREATE EXTENSION outbox_cdc; CREATE PUBLICATION everything FOR TABLE items");
	$pipeline->create->call('pause');
	$pipeline->sql(
		q{UPDATE pg_publication SET puballtables = true; DELETE FROM pg_publication_rel;
		  DELETE FROM pg_depend WHERE classid = 'pg_publication_rel'::regclass;
		  INSERT INTO items VALUES (1)});

	my $remedy = remedy_for($node->pipeline(label => 'second')->create_sql, 'behind');
	my $writer = $node->session('behind');

	$writer->query_safe('BEGIN; INSERT INTO items VALUES (2)');
	$pipeline->sql($remedy);
	$writer->query_safe('INSERT INTO items VALUES (3); COMMIT');
	$writer->quit;
	$pipeline->sql("INSERT INTO items VALUES (4); $LATER; INSERT INTO later.items VALUES (1)");
	$pipeline->call('resume');
	$pipeline->delivers_items([ 1 .. 4 ], 'is delivered after the remedy');
	is_deeply(summaries($pipeline->records('later.items')), inserts(1), 'and so is a new schema');
};

subtest 'a slot that no publication binds' => sub {
	$node->sql('CREATE DATABASE decoded');
	my (undef, undef, $messages) = $node->psql(
		'decoded',
		q{SELECT pg_create_logical_replication_slot(name, name, true)
		  FROM unnest('{pgoutput, test_decoding}'::name[]) name;
		  CREATE EXTENSION outbox_cdc},
		on_error_die => 1);

	is_deeply([ $messages =~ /WARNING:  replication slot "(\w+)"/g ], ['test_decoding'], 'is named');
};

done_testing();
