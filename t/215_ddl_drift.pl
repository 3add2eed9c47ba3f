# What each form of DDL is reported to need: nothing, a snapshot or a comparison. The plugin runs on
# its own here, and t/216 shows that the repairs then make the topics right.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 1');
$node->allow_plugin;
my $version = int($node->sql('SHOW server_version_num') / 10_000);

# Each case starts with these in a published schema "s", beside a schema "o" that is not published.
my %fixtures = (
	t => q{CREATE TABLE t (id int PRIMARY KEY, n int, v varchar(10), at timestamp, d numeric(5,2));
		   INSERT INTO t VALUES (1, 1, 'a', '2020-01-01', 1), (2, NULL, NULL, NULL, NULL)},
	u => q{CREATE TABLE u (a int NOT NULL, b int NOT NULL, c int); ALTER TABLE u REPLICA IDENTITY FULL;
		   INSERT INTO u VALUES (1, 1, 1)},
	p => q{CREATE TABLE p (id int PRIMARY KEY, n int) PARTITION BY LIST (id);
		   CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
		   CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (1, 1), (2, 2)},
	x => q{CREATE TABLE o.x (id int PRIMARY KEY, n int); INSERT INTO o.x VALUES (3, 3)},
	mood => q{CREATE TYPE o.mood AS ENUM ('sad', 'ok'); CREATE TYPE o.pair AS (a int, b o.mood)});

sub with_column { my ($type) = @_; return "ALTER TABLE t ADD c $type" }
sub together    { my (@steps) = @_; return join '; ', 'BEGIN', @steps, 'COMMIT' }

my $unique_a = 'CREATE UNIQUE INDEX ua ON u (a)';
my $enum_key = q{CREATE TABLE e (k o.mood PRIMARY KEY); INSERT INTO e VALUES ('sad')};
my $listed = 'ALTER PUBLICATION pub ADD TABLE o.x';
my $generated = with_column('int GENERATED ALWAYS AS (id * 2) STORED');
my %avro = (format => 'avro', 'schema.registry.url' => 'http://127.0.0.1:1');
my %wrapped = ('key.schemas.enable' => 'true');
my %as_debezium = ('message.key.follows.identity' => 'false');
my %defaults = ('replace.null.with.default' => 'true');
my %by_leaf = ('publish.via.partition.root' => 'false');
my %expiring = ('tombstones.on.partition.drop' => 'true');
my %only_t = ('table.include.list' => 's\.t');

# A case is the DDL, what must be reported, and optionally "given" (more set-up), "since" (a version
# of PostgreSQL) and options.
my @cases = (
	# New columns.
	[ 'ALTER TABLE t ADD c int', '' ],
	[ 'ALTER TABLE t ADD c int DEFAULT NULL', '' ],
	[ 'ALTER TABLE t ADD c int; ALTER TABLE t ALTER c SET DEFAULT 1', '' ],
	[ 'ALTER TABLE t ADD IF NOT EXISTS n int DEFAULT 1', '' ],
	[ 'ALTER TABLE t ADD c int DEFAULT 1', 'snapshot t' ],
	[ 'ALTER TABLE t ADD c float DEFAULT random()', 'snapshot t' ],
	[ 'ALTER TABLE t ADD c serial', 'snapshot t' ],
	[ 'ALTER TABLE t ADD c int GENERATED ALWAYS AS IDENTITY', 'snapshot t' ],
	[ $generated, 'snapshot t' ],
	[ $generated, '', 'stream.generated.columns' => 'false' ],
	[ with_column('int GENERATED ALWAYS AS (id) VIRTUAL'), '', since => 18 ],
	[ with_column('d'), 'snapshot t', given => 'CREATE DOMAIN d int DEFAULT 1' ],
	[ with_column('d'), 'snapshot t', given => 'CREATE DOMAIN d int DEFAULT 1 CHECK (VALUE > 0)' ],
	[ with_column('d'), '', given => 'CREATE DOMAIN d int CHECK (VALUE > 0)' ],
	[ with_column('float DEFAULT random()'), '', 'column.exclude.list' => 's\.t\.c' ],
	[ with_column('text'), 'snapshot t', 'column.mask.with.3.chars' => 's\.t\.c' ],
	[ together(with_column('int DEFAULT 1'), 'CLUSTER t USING t_pkey'), 'snapshot t' ],
	[ together(with_column('int'), 'CLUSTER t USING t_pkey'), '' ],

	# Columns that go, or change their names.
	[ 'ALTER TABLE t DROP n', '' ],
	[ 'ALTER TABLE t DROP n, ADD c int', '' ],
	[ 'ALTER TABLE t DROP n, ADD n int', 'snapshot t' ],
	[ 'ALTER TABLE t DROP id', 'comparison t' ],
	[ 'ALTER TABLE t DROP id, ADD id serial PRIMARY KEY', 'comparison t' ],
	[ 'ALTER TABLE t RENAME n TO m', 'snapshot t' ],
	[ 'ALTER TABLE t RENAME id TO k', 'comparison t' ],
	[ 'ALTER TABLE t RENAME n TO m', '', 'column.exclude.list' => 's\.t\.(n|m)' ],

	# Types of columns.
	[ 'ALTER TABLE t ALTER n TYPE bigint', '' ],
	[ 'ALTER TABLE t ALTER id TYPE bigint USING id::bigint', '' ],
	[ 'ALTER TABLE t ALTER id TYPE bigint', 'comparison t', %avro ],
	[ 'ALTER TABLE t ALTER id TYPE bigint', 'comparison t', %wrapped ],
	[ 'ALTER TABLE t ALTER n TYPE bigint', '', %avro ],
	[ 'ALTER TABLE t ALTER n TYPE bigint USING n * 2', 'comparison t' ],
	[ 'ALTER TABLE t ALTER n TYPE int USING id', 'comparison t' ],
	[ 'ALTER TABLE t ALTER id TYPE bigint USING id * 2', 'comparison t' ],
	[ 'ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE int USING -n', 'comparison t' ],
	[ 'ALTER TABLE t ALTER n TYPE int USING -n', '', 'column.exclude.list' => 's\.t\.n' ],
	[ 'ALTER TABLE t ALTER n TYPE int USING -n', '', given => 'DELETE FROM t' ],
	[ 'ALTER TABLE t ALTER n TYPE text', 'snapshot t' ],
	[ 'ALTER TABLE t ALTER v TYPE varchar(20)', '' ],
	[ 'ALTER TABLE t ALTER v TYPE text', '' ],
	[ 'ALTER TABLE t ALTER v TYPE text COLLATE "C"', '' ],
	[ 'ALTER TABLE t ALTER v TYPE varchar(1) USING v::varchar(1)', 'comparison t' ],
	[ 'ALTER TABLE t ALTER n TYPE int USING -n, ADD c int DEFAULT 1', 'snapshot t' ],
	[ 'ALTER TABLE u ALTER c TYPE int USING -c', 'snapshot u' ],
	[ 'ALTER TABLE t ALTER v TYPE text', 'snapshot t', 'column.mask.hash.SHA-256.with.salt.x' => 's\.t\.v' ],
	[ 'ALTER TABLE t ALTER d TYPE numeric(9,2)', '' ],
	[ 'ALTER TABLE t ALTER d TYPE numeric(9,1)', 'comparison t' ],
	[ 'ALTER TABLE t ALTER d TYPE numeric', '' ],
	[ 'ALTER TABLE t ALTER d TYPE numeric', 'snapshot t', 'decimal.handling.mode' => 'precise' ],
	[ q{SET timezone = 'UTC'; ALTER TABLE t ALTER at TYPE timestamptz}, 'snapshot t' ],
	[ 'ALTER TABLE t ALTER at TYPE timestamp(0)', 'comparison t' ],
	[ 'ALTER TABLE t ALTER c TYPE bigint[]', '', given => with_column('int[]') ],
	[ 'ALTER TABLE t ALTER n TYPE d', '', given => 'CREATE DOMAIN d int CHECK (VALUE > 0)' ],
	[ together(map { "ALTER TABLE t ALTER d TYPE $_" } 'int', 'numeric(5,2)'), 'comparison t' ],
	[ 'ALTER TABLE t ALTER c SET EXPRESSION AS (id * 3)', 'comparison t', given => $generated, since => 17 ],
	[ 'ALTER TABLE t ALTER c SET EXPRESSION AS (id * 3)', '', since => 18,
	  given => with_column('int GENERATED ALWAYS AS (id) VIRTUAL') ],
	[ 'ALTER TABLE t ALTER c DROP EXPRESSION', '', given => $generated ],
	[ 'ALTER TABLE t ALTER c DROP EXPRESSION', 'snapshot t', given => $generated,
	  'stream.generated.columns' => 'false' ],

	# No statement on the table says what this rewrite does.
	[ 'ALTER TYPE r ALTER ATTRIBUTE n TYPE bigint CASCADE', 'comparison e',
	  given => 'CREATE TYPE r AS (id int, n int); CREATE TABLE e OF r (PRIMARY KEY (id)); INSERT INTO e VALUES (1, 1)' ],

	# Types themselves.
	(map { [ q{ALTER TYPE o.mood RENAME VALUE 'sad' TO 'blue'}, 'snapshot t', given => $_ ] }
		with_column('o.mood'), with_column('o.mood[]'), with_column('o.pair[]'),
		'CREATE DOMAIN d o.mood; ' . with_column('d'),
		'CREATE TYPE r AS RANGE (subtype = o.mood); ' . with_column('r'),
		'CREATE TYPE r AS RANGE (subtype = o.mood); ' . with_column('r_multirange')),
	[ q{ALTER TYPE o.mood RENAME VALUE 'sad' TO 'blue'}, 'comparison e', given => $enum_key ],
	[ q{ALTER TYPE o.mood RENAME VALUE 'sad' TO 'blue'}, '', given => 'ALTER TABLE o.x ADD c o.mood; TABLE t' ],
	[ q{ALTER TYPE o.mood ADD VALUE 'new' BEFORE 'sad'}, '', given => "$enum_key; " . with_column('o.pair') ],
	[ q{ALTER TYPE o.mood ADD VALUE 'new'}, 'comparison e', given => $enum_key, %wrapped ],
	[ 'ALTER TYPE o.mood RENAME TO humour', '', given => $enum_key ],
	[ 'ALTER TYPE o.mood SET SCHEMA s', '', given => $enum_key ],
	(map { [ "ALTER TYPE o.pair $_", 'snapshot t', given => with_column('o.pair') ] }
		'ADD ATTRIBUTE z int', 'DROP ATTRIBUTE a', 'RENAME ATTRIBUTE a TO z'),
	[ 'ALTER TABLE o.x RENAME n TO m', 'snapshot t', given => with_column('o.x') ],
	[ 'ALTER TYPE o.pair ADD ATTRIBUTE z int', 'snapshot t',
	  given => 'CREATE TYPE outside AS (i o.pair[]); ' . with_column('outside') ],
	(map { [ "ALTER DOMAIN d $_", '', given => 'CREATE DOMAIN d int; ' . with_column('d') ] }
		'SET DEFAULT 1', 'ADD CHECK (VALUE > 0)', 'RENAME TO dd'),
	[ 'ALTER DOMAIN d SET NOT NULL', 'comparison e', defaults => 'debezium', %wrapped,
	  given => 'CREATE DOMAIN d int; CREATE TABLE e (k d UNIQUE); INSERT INTO e VALUES (1)' ],
	[ 'DROP TYPE o.mood CASCADE', '', given => with_column('o.mood') ],
	[ 'DROP TYPE o.mood CASCADE', 'snapshot t', given => with_column('o.pair') ],
	[ 'DROP TYPE o.mood CASCADE', 'comparison e', given => $enum_key ],

	# Defaults.
	[ 'ALTER TABLE t ALTER n SET DEFAULT 1', '' ],
	[ 'ALTER TABLE t ALTER n SET DEFAULT 1', 'snapshot t', %defaults ],
	[ 'ALTER TABLE t ALTER n DROP DEFAULT', 'snapshot t', given => 'ALTER TABLE t ALTER n SET DEFAULT 1', %defaults ],
	[ 'ALTER TABLE t ALTER id SET DEFAULT 1', '', %defaults ],
	[ 'ALTER TABLE t ALTER id SET DEFAULT 1', 'comparison t', defaults => 'debezium', %wrapped ],

	# Keys.
	[ 'ALTER TABLE t DROP CONSTRAINT t_pkey', 'comparison t' ],
	[ 'ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)', '' ],
	[ 'ALTER TABLE u DROP CONSTRAINT u_pkey, ADD PRIMARY KEY (b, a)', 'comparison u',
	  given => 'ALTER TABLE u ADD PRIMARY KEY (a, b)' ],
	[ 'ALTER TABLE u ADD PRIMARY KEY (a)', 'comparison u' ],
	[ 'ALTER TABLE u ADD PRIMARY KEY USING INDEX ua', '', given => $unique_a ],
	[ $unique_a, 'comparison u' ],
	[ 'CREATE UNIQUE INDEX CONCURRENTLY ON u (a)', 'comparison u' ],
	[ 'CREATE UNIQUE INDEX ON u (b)', '', given => $unique_a ],
	[ 'CREATE UNIQUE INDEX ON u (c)', '' ],
	[ 'REINDEX TABLE CONCURRENTLY u', '', given => $unique_a ],
	[ 'DROP INDEX ua', 'comparison u', given => $unique_a ],
	[ 'DROP INDEX CONCURRENTLY ua', 'comparison u', given => $unique_a ],
	[ 'ALTER TABLE u ALTER c SET NOT NULL', 'comparison u', given => 'CREATE UNIQUE INDEX ON u (c)' ],
	[ 'ALTER TABLE u ALTER a DROP NOT NULL', 'comparison u', given => $unique_a ],
	[ 'ALTER TABLE u ALTER b DROP NOT NULL, ALTER c SET NOT NULL', '', given => $unique_a ],
	[ 'ALTER TABLE u REPLICA IDENTITY USING INDEX ua', 'comparison u',
	  given => "ALTER TABLE u ADD PRIMARY KEY (b); $unique_a" ],
	[ 'ALTER TABLE t REPLICA IDENTITY FULL', '' ],
	[ 'ALTER INDEX ub RENAME TO aa', 'comparison u', given => "$unique_a; CREATE UNIQUE INDEX ub ON u (b)", %as_debezium ],
	[ 'ALTER TABLE u ADD z int DEFAULT 1', 'snapshot u' ],

	# Names, and tables that come and go.
	[ 'ALTER TABLE t RENAME TO e', 'comparison e' ],
	[ 'ALTER TABLE u RENAME TO e', 'snapshot e' ],
	[ 'ALTER TABLE t RENAME TO e', '', topic => 'all', 'key.enforce.uniqueness' => 'false' ],
	[ 'ALTER TABLE t RENAME TO e', 'comparison e', topic => 'all' ],
	[ 'ALTER TABLE t RENAME TO e', 'left t', %only_t ],
	[ 'ALTER TABLE e RENAME TO t', 'comparison t', given => 'ALTER TABLE t RENAME TO e', %only_t ],
	[ 'ALTER SCHEMA s RENAME TO z', 'comparison z.p, comparison z.t', given => 'TABLE t; TABLE p' ],
	[ 'ALTER SCHEMA s RENAME TO z', 'left t', given => 'TABLE t', %only_t ],
	[ 'ALTER TABLE t SET SCHEMA o', 'left t' ],
	[ 'ALTER TABLE o.x SET SCHEMA s', 'comparison x' ],
	[ 'DROP TABLE t', 'left t' ],
	[ 'DROP TABLE p', 'left p' ],
	[ 'DROP TABLE o.x', '' ],
	[ 'DROP SCHEMA s CASCADE', 'left t', given => 'TABLE t' ],
	[ 'DROP OWNED BY somebody', 'left t', given => 'ALTER TABLE t OWNER TO somebody' ],
	[ 'ALTER TABLE t SET UNLOGGED', 'left t' ],
	[ 'ALTER TABLE t SET LOGGED', 'comparison t', given => 'ALTER TABLE t SET UNLOGGED' ],
	[ together('ALTER TABLE t SET UNLOGGED', 'DELETE FROM t', 'ALTER TABLE t SET LOGGED'), 'comparison t' ],
	[ together('CREATE UNLOGGED TABLE e AS SELECT 1 AS id', 'ALTER TABLE e SET LOGGED'), 'comparison e' ],
	[ together('CREATE TABLE e (id int PRIMARY KEY)', 'INSERT INTO e VALUES (1)'), '' ],
	[ 'CREATE TABLE e AS SELECT 1 AS id', '' ],
	[ together('CREATE TABLE e AS SELECT 1 AS id', 'DROP TABLE e'), '' ],
	[ together('CREATE TABLE e AS SELECT 1 AS id', 'ALTER TABLE e ADD PRIMARY KEY (id)'), 'comparison e' ],
	[ together('CREATE TABLE o.e AS SELECT 1 AS id', 'ALTER TABLE o.e SET SCHEMA s'), 'snapshot e' ],
	[ together('DROP TABLE t', 'CREATE TABLE t (id int PRIMARY KEY)'), 'comparison t', given => 'TABLE t' ],
	[ together('ALTER TABLE t RENAME TO old', 'ALTER TABLE e RENAME TO t'), 'comparison t',
	  given => 'CREATE TABLE e (LIKE t INCLUDING ALL)', %only_t ],

	# Partitions and children.
	[ 'CREATE TABLE p3 PARTITION OF p DEFAULT', '' ],
	[ 'ALTER TABLE p ATTACH PARTITION o.x DEFAULT', 'snapshot o.x' ],
	[ 'ALTER TABLE p ATTACH PARTITION x DEFAULT', 'snapshot x', given => 'ALTER TABLE o.x SET SCHEMA s' ],
	[ 'ALTER TABLE p ATTACH PARTITION x DEFAULT', '', given => 'ALTER TABLE o.x SET SCHEMA s', %by_leaf ],
	[ together('CREATE TABLE o.e (LIKE p)', 'INSERT INTO o.e VALUES (3)', 'ALTER TABLE p ATTACH PARTITION o.e DEFAULT'),
	  'snapshot o.e' ],
	[ 'ALTER TABLE p ADD c int DEFAULT 1', 'snapshot p' ],
	[ 'ALTER TABLE p ALTER n TYPE bigint', '' ],
	[ 'ALTER TABLE p ALTER n TYPE int USING -n', 'comparison p' ],
	[ 'ALTER TABLE p ALTER n TYPE int USING -n', 'comparison p2', given => 'DELETE FROM p1' ],
	[ 'ALTER TABLE p RENAME n TO m', 'snapshot p' ],
	[ 'ALTER TABLE p RENAME TO e', 'comparison e' ],
	[ 'ALTER TABLE p RENAME TO e', '', %by_leaf ],
	[ 'ALTER TABLE p1 RENAME TO e', '' ],
	[ 'ALTER TABLE p1 RENAME TO e', 'comparison e', %by_leaf ],
	[ 'ALTER TABLE p1 SET UNLOGGED', 'left p1' ],
	[ 'ALTER TABLE p1 SET LOGGED', 'comparison p1', given => 'ALTER TABLE p1 SET UNLOGGED' ],
	[ 'ALTER TABLE p DETACH PARTITION p1', 'comparison p1' ],
	[ 'DROP TABLE p1', '' ],
	[ 'DROP TABLE p1', 'comparison p', %expiring ],
	(map {
		my $given = 'ALTER TABLE p1 SET SCHEMA o';
		([ $_, '', given => $given ], [ $_, 'comparison p', given => $given, %expiring ])
	} 'ALTER TABLE p DETACH PARTITION o.p1', 'ALTER TABLE p DETACH PARTITION o.p1 CONCURRENTLY'),
	[ 'CREATE TABLE o.e () INHERITS (t)', '' ],
	[ 'ALTER TABLE o.e INHERIT t', 'snapshot o.e', given => 'CREATE TABLE o.e (LIKE t INCLUDING ALL)' ],
	[ 'ALTER TABLE o.e NO INHERIT t', '', given => 'CREATE TABLE o.e () INHERITS (t)' ],
	[ 'ALTER TABLE o.e NO INHERIT t', 'comparison t', given => 'CREATE TABLE o.e () INHERITS (t)', %expiring ],

	# Publications. A table that is added gets a snapshot of its own.
	[ $listed, '' ],
	[ together('CREATE TABLE o.e AS SELECT 1 AS id', 'ALTER PUBLICATION pub ADD TABLE o.e'), '' ],
	[ 'ALTER PUBLICATION pub DROP TABLE o.x', '', given => $listed ],
	[ 'ALTER PUBLICATION pub DROP TABLES IN SCHEMA s', '', given => 'TABLE t; TABLE p' ],
	[ 'ALTER PUBLICATION pub SET TABLE t WHERE (id > 1)', 'comparison t' ],
	[ 'ALTER PUBLICATION pub SET TABLE t', 'snapshot t', given => 'ALTER PUBLICATION pub SET TABLE t WHERE (id > 1)' ],
	[ together('ALTER PUBLICATION pub DROP TABLE t', 'ALTER PUBLICATION pub ADD TABLE t WHERE ( id>1 )'), '',
	  given => 'ALTER PUBLICATION pub SET TABLE t WHERE (id > 1)' ],
	[ 'ALTER TABLE t ALTER n TYPE int USING -n', 'comparison t', given => 'ALTER PUBLICATION pub SET TABLE t WHERE (id > 1)' ],
	[ 'ALTER PUBLICATION pub SET TABLE t (id, n)', 'snapshot t' ],
	[ 'ALTER PUBLICATION pub SET TABLE t (id, n)', 'snapshot t', given => 'ALTER PUBLICATION pub SET TABLE t (id)' ],
	[ 'ALTER PUBLICATION pub SET TABLE t (n)', 'comparison t' ],
	[ q{ALTER PUBLICATION pub SET (publish = 'insert')}, '', given => 'TABLE t' ],
	[ q{ALTER PUBLICATION pub SET (publish = 'insert, delete')}, 'comparison t',
	  given => q{TABLE t; ALTER PUBLICATION pub SET (publish = 'insert')} ],
	[ together('ALTER PUBLICATION pub DROP TABLE o.x', 'DELETE FROM o.x', $listed), 'comparison o.x', given => $listed ],

	# Transactions.
	[ 'BEGIN; ALTER TABLE t ADD c int DEFAULT 1; ROLLBACK', '' ],
	[ together('SAVEPOINT a', 'ALTER TABLE t ADD c int DEFAULT 1', 'RELEASE a'), 'snapshot t' ],
	[ together('SAVEPOINT a', 'ALTER TABLE t ALTER id TYPE int USING -id', 'ROLLBACK TO a', 'UPDATE t SET n = 1'), '' ],
	[ together('ALTER TABLE t ADD c int DEFAULT 1', 'ALTER TABLE t DROP c'), '' ],
	[ together('ALTER TABLE t RENAME id TO k', 'ALTER TABLE t RENAME k TO id'), '' ],
	[ together('ALTER TABLE t RENAME id TO k', 'UPDATE t SET n = 1', 'ALTER TABLE t RENAME k TO id'), 'comparison t' ],
	[ together('ALTER TABLE p RENAME TO e', 'DELETE FROM e', 'ALTER TABLE e RENAME TO p'), 'comparison p' ],
	(map { [ "BEGIN; $_->[0]; PREPARE TRANSACTION 'x'; COMMIT PREPARED 'x'", $_->[1] ] }
		[ 'ALTER TABLE t ALTER id TYPE bigint', '' ], [ 'ALTER TABLE t ALTER n TYPE int USING -n', 'comparison t' ]),
	[ 'DO $$ BEGIN ALTER TABLE t ALTER n TYPE bigint; ALTER TABLE t ALTER id TYPE bigint; END $$', '' ],

	# A table that the stream would refuse stops it only at a change.
	[ 'ALTER TABLE t ALTER v TYPE int USING 1', '', 'column.mask.with.3.chars' => 's\.t\.v' ],

	# The rest changes nothing for consumers.
	[ 'VACUUM FULL t', '', given => with_column('int DEFAULT 1') ],
	[ 'ALTER TABLE e OF r; ALTER TABLE e NOT OF', '', given => 'CREATE TYPE r AS (id int); CREATE TABLE e AS SELECT 1 AS id' ],
	map { [ $_, '' ] } (
		'VACUUM (FULL, ANALYZE) t, p', 'CLUSTER t USING t_pkey', 'REINDEX TABLE t',
		'CREATE INDEX i ON t (n); ALTER INDEX i RENAME TO j; DROP INDEX j',
		'ALTER TABLE t SET TABLESPACE elsewhere', 'ALTER TABLE t SET ACCESS METHOD other_heap',
		'ALTER TABLE t SET (fillfactor = 50), ALTER n SET STATISTICS 5, ALTER v SET STORAGE EXTERNAL,
		 ALTER v SET COMPRESSION pglz, ALTER n SET (n_distinct = 1), CLUSTER ON t_pkey',
		'ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY; ALTER TABLE t ALTER id RESTART;
		 ALTER TABLE t ALTER id DROP IDENTITY',
		'ALTER TABLE t ADD CONSTRAINT k CHECK (id > 0) NOT VALID; ALTER TABLE t VALIDATE CONSTRAINT k;
		 ALTER TABLE t RENAME CONSTRAINT t_pkey TO pk; ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES p',
		'ALTER TABLE t ENABLE ROW LEVEL SECURITY, OWNER TO somebody; CREATE POLICY l ON t USING (false)',
		'CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
		 ALTER TABLE t DISABLE TRIGGER g; CREATE RULE l AS ON DELETE TO t DO INSTEAD NOTHING',
		q{GRANT ALL ON t TO somebody; GRANT USAGE ON SCHEMA s TO somebody; COMMENT ON TABLE t IS 'x'},
		'CREATE STATISTICS st ON id, n FROM t; CREATE VIEW w AS TABLE t; CREATE SEQUENCE q OWNED BY t.n',
		'CREATE MATERIALIZED VIEW w AS TABLE t; REFRESH MATERIALIZED VIEW w; DROP MATERIALIZED VIEW w',
		'CREATE TEMPORARY TABLE e AS TABLE t; ALTER TABLE e ALTER n TYPE text; DROP TABLE e',
		'CREATE PUBLICATION another FOR TABLE t WHERE (id > 1); DROP PUBLICATION another'));

$node->sql(
	q{CREATE ROLE somebody; CREATE PUBLICATION pub WITH (publish_via_partition_root);
	  SET allow_in_place_tablespaces = on; CREATE TABLESPACE elsewhere LOCATION '';
	  CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
	  SELECT pg_create_logical_replication_slot('s', 'outbox_cdc')});

sub script_for
{
	my ($ddl, undef, %options) = @_;
	my $given = delete $options{given} // 'SELECT';
	delete $options{since};
	my @fixtures = grep { "$given $ddl" =~ /\b$_\d?\b/ } sort keys %fixtures;
	push @fixtures, 'mood' if "$given $ddl" =~ /\bpair\b/ && "$given $ddl" !~ /\bmood\b/;
	my $options = join ', ', map { "'$_'" } 'publication.name', 'pub', %options;
	return <<~"SQL";
		SET client_min_messages = error; SET search_path = s;
		DROP SCHEMA IF EXISTS s, o, z CASCADE; CREATE SCHEMA s; CREATE SCHEMA o;
		ALTER PUBLICATION pub SET TABLES IN SCHEMA s;
		ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate');
		@{[ join '; ', @fixtures{@fixtures}, $given ]};
		SELECT pg_replication_slot_advance('s', pg_current_wal_flush_lsn());
		$ddl;
		CHECKPOINT;
		SET client_min_messages = warning;
		SELECT count(*) FROM pg_logical_slot_get_changes('s', NULL, NULL, $options);
		\\warn END OF CASE
		SQL
}

sub findings_in
{
	my ($warnings) = @_;
	my @found;
	while ($warnings =~ /WARNING:  table (?:s\.)?(\S+) .*\nHINT: .* (?:It takes a (\w+)|SELECT cdc_acknowledge)/g)
	{
		push @found, ($2 // 'left') . " $1";
	}
	return join ', ', sort @found;
}

@cases = grep { my (undef, undef, %more) = @$_; ($more{since} // 0) <= $version } @cases;
my (undef, undef, $stderr) = $node->psql('postgres', join('', map { script_for(@$_) } @cases), on_error_stop => 0);
my @outputs = split /END OF CASE/, $stderr, -1;

for my $case (@cases)
{
	my ($ddl, $expected, %more) = @$case;
	my $output = shift @outputs;
	my $name = join ' ', $ddl =~ s/\s+/ /gr, map { "[$_: $more{$_}]" } sort keys %more;
	is($output =~ /ERROR|FATAL/ ? 'an error' : findings_in($output), $expected, $name) or diag $output;
}

done_testing();
