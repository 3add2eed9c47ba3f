# Roles that have nothing to do with the extension can still inspect, maintain and dump a database.
use strict;
use warnings;

use OutboxCdc::Cluster;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

# Default privileges put grants on the extension's tables too.
$node->sql(
	'CREATE ROLE owner LOGIN; CREATE ROLE granted LOGIN; CREATE ROLE partial LOGIN;
	 CREATE ROLE reader LOGIN BYPASSRLS IN ROLE pg_read_all_data;
	 CREATE DATABASE shop OWNER owner');
$node->sql(
	q{ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO granted;
	  ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO granted;
	  CREATE EXTENSION outbox_cdc;
	  GRANT SELECT ON outbox_cdc.pipeline, outbox_cdc.progress TO partial;
	  SET ROLE owner;
	  CREATE TABLE items (id int PRIMARY KEY, note text);
	  INSERT INTO items VALUES (1, 'plain');
	  GRANT SELECT ON items TO granted, partial}, 'shop');
my $pipeline = $node->create_pipeline(
	label => 'roles',
	database => 'shop',
	tables => ['items'],
	options => { 'column.mask.hash.SHA-256.with.salt.CONFIDENTIAL' => 'public.items.note' });
$pipeline->sql(
	q{INSERT INTO outbox_cdc.dead_letter (pipeline, event_id, epoch, commit_lsn, error, size,
										 partitions, replicas, partition, timestamp_ms)
	  SELECT id, 'letter', 1, '0/1', 'CONFIDENTIAL', 0, 0, 0, 0, 0 FROM outbox_cdc.pipeline});

my @tables = split /\n/,
  $pipeline->sql(q{SELECT 'outbox_cdc.' || tablename FROM pg_tables WHERE schemaname = 'outbox_cdc'});

# The output and the messages, which have every error.
sub run_as
{
	my ($role, $sql) = @_;
	my (undef, $output, $messages) =
	  $node->psql('shop', "SET SESSION AUTHORIZATION $role;\n$sql", on_error_stop => 0);

	return ($output, $messages);
}

sub errors_as
{
	my ($role, $sql) = @_;
	return [ (run_as($role, $sql))[1] =~ /ERROR: +(.*)/g ];
}

# The dump as SQL, and pg_dump's messages.
sub dump_as
{
	my ($role, @options) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir() . '/dump';
	my @dump = ('pg_dump', '--verbose', '--format=directory', "--file=$directory", @options);
	my (undef, $messages) = run_command([ @dump, '--dbname', $node->connstr('shop') . " user=$role" ]);

	unlike($messages, qr/error:/i, "$role can run pg_dump @options");
	return ((run_command([ 'pg_restore', '--file=-', $directory ]))[0], $messages);
}

subtest 'catalog queries' => sub {
	my $queries = join "\n", '\d *.emit_key', '\d outbox_cdc.*', '\dt+ *.*', '\dp *.*',
	  q{SELECT format('SELECT pg_total_relation_size(%s)', oid) FROM pg_class
		WHERE relnamespace = 'outbox_cdc'::regnamespace \gexec},
	  q{SELECT pg_table_size(format('%I.%I', schemaname, tablename)),
			   has_table_privilege(format('%I.%I', schemaname, tablename), 'SELECT') FROM pg_tables;},
	  map { "SELECT count(t) FROM $_ t;" }
	  qw(pg_stat_user_tables pg_stats pg_sequences information_schema.columns information_schema.tables);

	is_deeply(errors_as($_, $queries), [], "work for $_") for qw(owner reader pg_monitor);
	is_deeply(errors_as('reader', join '', map { "SELECT count(*) FROM $_;" } @tables),
		[], 'pg_read_all_data can count the rows of every table');
	is_deeply(
		errors_as('reader', "SELECT $_ FROM outbox_cdc.emit_key k"),
		['permission denied for table emit_key'],
		"but cannot select $_ of the key's") for qw(key k *);
};

subtest 'maintenance' => sub {
	is_deeply(
		errors_as('owner', 'VACUUM ANALYZE; CLUSTER; REINDEX DATABASE shop;'),
		[], "works for the database's owner");
	is((run_as($_, q{SELECT count(*) FROM pg_stats WHERE schemaname = 'outbox_cdc'}))[0],
		0, "$_ sees no statistics")
	  for qw(owner granted);
};

subtest 'every table stays private' => sub {
	for my $role (qw(owner granted))
	{
		for my $statement ('TABLE %s;', 'COPY %s TO STDOUT;', 'TRUNCATE %s;')
		{
			my $errors = errors_as($role, join "\n", map { sprintf $statement, $_ } @tables);

			is(scalar(grep { /permission denied/ } @$errors),
				scalar @tables, "$role is refused $statement");
		}
	}
};

subtest 'dumps by roles that may not read the tables' => sub {
	my $restored = 0;

	for my $case (['owner'], [ 'owner', '--jobs=2' ], [ 'owner', '--inserts' ], ['granted'], ['partial'])
	{
		my ($dump, $messages) = dump_as(@$case);
		my $database = 'restored_' . ++$restored;

		is(scalar(() = $messages =~ /pipelines of outbox_cdc are left out/g), 1, 'it warns once');
		unlike($dump, qr/CONFIDENTIAL/, 'the dump has no secret');
		$node->sql("CREATE DATABASE $database");
		is($node->sql("$dump;\nSELECT note, (SELECT count(*) FROM outbox_cdc.pipeline) FROM public.items",
				$database) =~ s/.*\n//sr,
			'plain|0', 'and restores, without pipelines');
	}
};

subtest 'a restore by the owner' => sub {
	my $file = PostgreSQL::Test::Utils::tempdir() . '/dump';
	my $restore = sub {
		my ($dumper) = @_;

		run_command([ 'pg_dump', '-Fc', "--file=$file", '--dbname', $node->connstr('shop') . " user=$dumper" ]);
		my (undef, $messages) = run_command(
			[
				'pg_restore', '--no-owner', '--no-comments', '--no-privileges', '--single-transaction',
				'--dbname', $node->connstr('own') . ' user=owner', $file
			]);
		return $messages;
	};

	$node->create_database('own', 'OWNER owner');
	like($restore->('reader'), qr/permission denied to restore the pipelines/, 'cannot add pipelines');
	is($restore->('owner'), '', 'works for its own dump');
	is($node->sql('SELECT note FROM items', 'own'), 'plain', 'and has the rows');
};

subtest 'a dump by pg_read_all_data' => sub {
	my ($dump, $messages) = dump_as('reader', '--jobs=2');
	my @dumps = map { s/^\\(?:un)?restrict .*//mgr } $dump, (dump_as($node->sql('SELECT user')))[0];

	unlike($messages, qr/warning/i, 'draws no warning');
	like($dump, qr/salt\.CONFIDENTIAL/, 'has the pipelines');
	is($dumps[0], $dumps[1], "and equals a superuser's");
};

subtest 'grants from before an update' => sub {
	$node->sql('CREATE DATABASE old');
	is( $node->sql(
			q{CREATE EXTENSION outbox_cdc VERSION '0.1';
			  GRANT SELECT ON outbox_cdc.dead_letter TO granted, partial;
			  GRANT SELECT (value) ON outbox_cdc.dead_letter TO owner;
			  GRANT USAGE ON SCHEMA outbox_cdc TO granted;
			  ALTER EXTENSION outbox_cdc UPDATE;
			  SELECT role FROM unnest('{granted, partial, owner}'::name[]) role
			  WHERE has_column_privilege(role, 'outbox_cdc.dead_letter', 'value', 'SELECT')}, 'old'),
		'granted',
		'are kept only if they worked');
};

done_testing();
