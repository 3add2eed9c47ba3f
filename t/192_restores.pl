# Every way to dump and restore works on a database that has pipelines.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $old = OutboxCdc::Cluster->start_new('old');
my $new = OutboxCdc::Cluster->start_new('new');

$old->sql(
	'CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE notes (id int PRIMARY KEY, note text);
	 CREATE TABLE logs (id int PRIMARY KEY, note text); CREATE PUBLICATION everything FOR ALL TABLES');
my $original = $old->create_pipeline(label => 'restores', tables => ['items']);
my $named = $old->create_pipeline(label => 'named', options => { 'publication.name' => 'chosen' });
$original->call('add_table', 'notes', { 'column.exclude.list' => 'note' });
$original->call('add_table', 'logs', { 'column.exclude.list' => 'note' });
$original->catch_up;

sub dump_of
{
	my ($node, $database, @options) = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/dump';

	PostgreSQL::Test::Utils::system_or_bail('pg_dump', '--format=custom', "--file=$file", @options,
		'--dbname', $node->connstr($database));
	return $file;
}

# Returns the messages.
sub restores
{
	my ($node, $database, $dump, @options) = @_;
	my (undef, $messages) =
	  run_command([ 'pg_restore', '--verbose', @options, '--dbname', $node->connstr($database), $dump ]);

	unlike($messages, qr/error:/i, "pg_restore @options");
	return $messages;
}

sub copy_in
{
	my ($database, $pipeline) = @_;
	return $new->pipeline(%{ $pipeline // $original }, node => $new, database => $database);
}

sub tables_with_options
{
	my ($database) = @_;
	return $new->sql('SELECT tbl FROM outbox_cdc.table_options ORDER BY tbl::text', $database);
}

my $whole = dump_of($old, 'postgres');
my $schema = dump_of($old, 'postgres', '--schema-only');

subtest 'again and again' => sub {
	$new->sql('CREATE DATABASE staging');
	for my $options ([], [], ['--single-transaction'], ['--jobs=2'])
	{
		restores($new, 'staging', $whole, '--clean', '--if-exists', @$options);
		copy_in('staging')->reaches_status({ reason => 'identity_changed' }, 'the pipeline waits');
		is(tables_with_options('staging'), "logs\nnotes", 'and has its options');
	}
	is( $new->sql(
			'CREATE SCHEMA later CREATE TABLE t ();
			 SELECT DISTINCT schemaname FROM pg_publication_tables ORDER BY 1', 'staging'),
		"later\npublic",
		'a publication of all tables still gains new schemas');
	$new->sql('DROP DATABASE staging');
};

# pg_restore --jobs may come to this order by itself.
subtest "a pipeline's rows before the pipeline" => sub {
	my $list = PostgreSQL::Test::Utils::tempdir() . '/list';
	my @entries = grep { /TABLE DATA/ } split /^/, (run_command([ 'pg_restore', '--list', $whole ]))[0] . "\n";

	PostgreSQL::Test::Utils::append_to_file($list, join '', reverse @entries);
	$new->sql('CREATE DATABASE reversed');
	restores($new, 'reversed', $schema);
	restores($new, 'reversed', $whole, "--use-list=$list");
	copy_in('reversed')->reaches_status({ reason => 'identity_changed' }, 'the pipeline waits');
	is(tables_with_options('reversed'), "logs\nnotes", 'and has its options');
	$new->sql('DROP DATABASE reversed');
};

subtest 'the schema, and then the data' => sub {
	for my $options ([], ['--disable-triggers'])
	{
		$new->sql('CREATE DATABASE halves');
		restores($new, 'halves', $schema);
		restores($new, 'halves', $whole, '--data-only', @$options);
		copy_in('halves')->reaches_status({ reason => 'identity_changed' }, 'the pipeline waits');
		$new->sql('DROP DATABASE halves');
	}
};

subtest 'a dump that leaves out a captured table' => sub {
	$new->sql('CREATE DATABASE partial');
	like(
		restores($new, 'partial', dump_of($old, 'postgres', '--exclude-table=logs')),
		qr/table public\.logs does not exist/,
		'names it');
	is(tables_with_options('partial'), 'notes', "keeps the other tables' options");
	is( $new->sql(q{SELECT DISTINCT column_name FROM outbox_cdc.hidden WHERE table_name ~ 'logs'}, 'partial'),
		'note',
		'and still hides its columns, should it come back');
	$new->sql('DROP DATABASE partial');
};

subtest 'the schema alone' => sub {
	$new->sql('CREATE DATABASE empty');
	restores($new, 'empty', $schema);

	# As version 0.1 made it.
	$new->sql("COMMENT ON PUBLICATION @{[ $original->slot_name ]} IS NULL", 'empty');
	for my $copy (map { copy_in('empty', $_) } $original, $named)
	{
		is($new->error_of($copy->create_sql . ';' . $copy->call_sql('pause'), 'empty'),
			'', 'cdc_create() replaces the publication that is left over');
	}
	is( $new->sql(
			q{SELECT tablename FROM pg_publication_tables WHERE pubname <> 'everything'}, 'empty'),
		'items',
		'and captures only what it is given');

	$new->sql('CREATE PUBLICATION cdc_taken FOR TABLE items', 'empty');
	like(
		$new->error_of($new->pipeline(name => 'taken')->create_sql, 'empty'),
		qr/publication "cdc_taken" already exists/,
		"but not a user's");

	$new->sql(q{SELECT setval('outbox_cdc.snapshot_id_seq', 1000)}, 'empty');
	like(
		restores($new, 'empty', $whole, '--data-only', '--single-transaction'),
		qr/exists already, and is not restored/,
		'the data can follow');
	is($new->sql('SELECT DISTINCT state FROM cdc_status()', 'empty') . tables_with_options('empty'),
		'paused', 'and leaves these pipelines as they are');
	is($new->sql(q{SELECT nextval('outbox_cdc.snapshot_id_seq')}, 'empty'),
		1001, 'no sequence is set back');
	$new->sql('DROP DATABASE empty');
};

subtest 'a dump of version 0.1' => sub {
	$old->sql('CREATE DATABASE released');
	$old->sql(
		q{CREATE TABLE items (id int PRIMARY KEY);
		  CREATE PUBLICATION everything FOR ALL TABLES;
		  CREATE EXTENSION outbox_cdc VERSION '0.1';
		  INSERT INTO outbox_cdc.pipeline (name, goal, changed_by, slot_name, publication_name,
										   owns_publication, options)
		  VALUES ('released', 'paused', user, 'cdc_released', 'everything', false,
				  '{"kafka.bootstrap.servers": "127.0.0.1:1", "publication.name": "everything"}');
		  INSERT INTO outbox_cdc.progress (pipeline) SELECT id FROM outbox_cdc.pipeline;
		  INSERT INTO outbox_cdc.table_options (pipeline, tbl, is_outbox, options)
		  SELECT id, 'items', false, '{}' FROM outbox_cdc.pipeline}, 'released');
	$new->sql('CREATE DATABASE released');
	restores($new, 'released', dump_of($old, 'released'), '--single-transaction');
	is($new->sql('SELECT name, state FROM cdc_status()', 'released'),
		'released|paused', 'has its pipeline');
	is(tables_with_options('released'), 'items', 'with its options');
	is($new->sql('SELECT tablename FROM pg_publication_tables', 'released'),
		'items', 'and its publication, without our tables');
};

subtest 'over running pipelines' => sub {
	my $slots = $old->slot_names;
	my $drop = "DROP PUBLICATION @{[ $original->slot_name ]}, chosen; DROP EXTENSION outbox_cdc";

	like($old->error_of('BEGIN; DROP PUBLICATION chosen; DROP EXTENSION outbox_cdc'),
		qr/while it has pipelines/, 'one that has its publication keeps the extension');
	$old->sql("BEGIN; $drop; ROLLBACK; BEGIN; SAVEPOINT s; $drop; ROLLBACK TO s; COMMIT");
	$old->sql('INSERT INTO items VALUES (1)');
	is_deeply($old->slot_names, $slots, 'what is rolled back drops no slot');
	$original->delivers_items([1], 'and loses nothing');

	for my $options (['--single-transaction'], [])
	{
		like(restores($old, 'postgres', $whole, '--clean', '--if-exists', @$options),
			qr/dropped replication slot/, 'says what became of the slots');
		is_deeply($old->slot_names, [], 'which retain no WAL');
		$original->reaches_status({ state => 'failed', reason => 'slot_missing' },
			'the pipeline waits to be told what to do');
		$original->follow_hint(qr/accept_gap/)->catch_up;
	}
};

done_testing();
