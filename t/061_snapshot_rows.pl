# A snapshot sends each row once, whatever its table's key, and just as the stream would.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use Test::More;

my %INITIAL = ('snapshot.mode' => 'initial');
my $node = OutboxCdc::Cluster->start_new('main');

subtest 'keys' => sub {
	my $has_icu = $node->sql("SELECT count(*) FROM pg_collation WHERE collname = 'en-x-icu'");
	my $collation = $has_icu ? '"en-x-icu"' : '"C"';

	# The columns, their values for the number n, and the order of the unique index.
	my %tables = (
		composite => [ 'a int, b text, c int', q{n % 3, 'x' || n % 4, -n}, 'a, b, c' ],
		mixed => [ 'a int, b text, c int', q{n % 3, 'x' || n % 4, n}, 'a DESC, b, c DESC' ],
		collated => [ "a text COLLATE $collation", 'chr(65 + n % 26 + n % 2 * 32) || n', 'a' ],
		uuids => [ 'a uuid', 'md5(n::text)::uuid', 'a' ],
		long_keys => [ 'a varchar', q{repeat('key ', 1000) || n}, 'a' ],
		odd_types =>
		  [ 'a mood, b int[], c numeric', q{'calm', ARRAY[n % 2, n % 5], n / 7.0}, 'a, b, c DESC' ]);
	note 'this server has no ICU collation' if !$has_icu;

	$node->sql("CREATE TYPE mood AS ENUM ('calm')");
	for my $table (sort keys %tables)
	{
		my ($columns, $values, $order) = @{ $tables{$table} };

		$node->sql(
			"CREATE TABLE $table (id int, @{[ $columns =~ s/(,|\z)/ NOT NULL$1/gr ]});
			 CREATE UNIQUE INDEX ${table}_key ON $table ($order);
			 ALTER TABLE $table REPLICA IDENTITY USING INDEX ${table}_key;
			 INSERT INTO $table SELECT n, $values FROM generate_series(1, 50) n");
	}
	my $pipeline = $node->create_pipeline(
		label => 'keys',
		tables => [ keys %tables ],
		options => { %INITIAL, 'incremental.snapshot.chunk.size' => 3 });

	is_deeply(
		ids_read($pipeline->records($_)),
		[ split /\n/, $node->sql("SELECT id FROM $_ ORDER BY $tables{$_}[2]") ],
		"$_: every row once, in the order of the index") for sort keys %tables;
	$pipeline->call('drop');
};

subtest 'partitions' => sub {
	$node->sql(
		"CREATE TABLE parts (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
		 CREATE TABLE low PARTITION OF parts FOR VALUES FROM (1) TO (3);
		 CREATE TABLE high PARTITION OF parts FOR VALUES FROM (3) TO (9) PARTITION BY RANGE (id);
		 CREATE TABLE reordered (gone int, note text, id int NOT NULL);
		 ALTER TABLE reordered DROP gone;
		 ALTER TABLE high ATTACH PARTITION reordered DEFAULT;
		 CREATE TABLE vacant PARTITION OF parts DEFAULT;
		 INSERT INTO parts SELECT n, 'n' || n FROM generate_series(1, 4) n");
	my ($by_root, $by_leaf) = map {
		$node->create_pipeline(
			label => "via_root_$_",
			tables => ['parts'],
			options => { %INITIAL, 'publish.via.partition.root' => $_ })
	} qw(true false);

	my @records = $by_root->records('parts');
	is_deeply(summaries(@records), reads(1 .. 4), "all go to the root's topic");
	like($records[3]->value, qr/"after":\{"id":4,"note":"n4"\}/, "with the root's columns");
	is_deeply(markers(@records), [qw(first true true last)], 'and are marked as one table');
	is_deeply(summaries($by_leaf->records('low')), reads(1, 2), 'or to that of one partition');
	is_deeply(summaries($by_leaf->records('reordered')), reads(3, 4), 'and of the other');

	$by_root->call('snapshot', 'parts', q{parts.note IN ('n2', 'n3')});
	$by_root->call('snapshot', 'low');
	is_deeply(
		ids_read($by_root->delivered('parts')),
		[ 1 .. 4, 2, 3, 1, 2 ],
		'a request may have a condition, or name a partition');
	$_->call('drop') for $by_root, $by_leaf;
};

$node->sql(
	q{CREATE ROLE keeper;
	  CREATE TABLE guarded (id int PRIMARY KEY);
	  INSERT INTO guarded VALUES (1), (2), (3);
	  ALTER TABLE guarded OWNER TO keeper, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	  CREATE POLICY odd ON guarded USING (id % 2 = 1);
	  CREATE TABLE empty (id int PRIMARY KEY);
	  CREATE TABLE keyless AS SELECT 1 AS id FROM generate_series(1, 3);
	  ALTER TABLE keyless REPLICA IDENTITY FULL;
	  CREATE TABLE wide (
	    id int PRIMARY KEY, price numeric, ratio float8, at timestamptz, span interval, raw bytea,
	    tags text[], document jsonb, absent text, packed text, toasted text);
	  ALTER TABLE wide ALTER toasted SET STORAGE EXTERNAL;
	  INSERT INTO wide VALUES (
	    1, 1.50, 0.1::float8 + 0.2, '2024-02-29 12:00:00.5+02', '1 mon 2 s', '\x00ff',
	    '{a,NULL}', '{"a": [1]}', NULL, repeat('ab', 5000), repeat('cd', 5000));
	  ALTER TABLE wide ADD late text DEFAULT 'never stored';
	  ALTER DATABASE postgres SET DateStyle = 'German';
	  ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo';
	  ALTER DATABASE postgres SET extra_float_digits = -5});
my $pipeline = $node->create_pipeline(
	label => 'rows',
	tables => [qw(guarded wide keyless empty)],
	options => {%INITIAL});

subtest 'the first snapshot' => sub {
	my @guarded = $pipeline->records('guarded');
	my @keyless = $pipeline->records('keyless');
	my $source = $guarded[0]->envelope->{source};

	is_deeply(summaries(@guarded), reads(1 .. 3), 'row-level security leaves no row out');
	is_deeply(ids_read(@keyless), [ 1, 1, 1 ], 'equal rows of a table with no key all go');
	is_deeply(
		markers(@guarded, $pipeline->records('wide'), @keyless),
		[
			qw(first true last_in_data_collection last_in_data_collection
			  first_in_data_collection true last)
		],
		"the markers are Debezium's");
	is( $source->{lsn},
		$node->sql("SELECT start_lsn - '0/0' FROM cdc_status()"),
		'rows have the position at which capture began');
	like($source->{txId}, qr/\A\d+\z/, 'and a transaction');
	is_deeply($guarded[0]->headers, {}, 'but no event id');
	is_deeply(
		[ @{ job_of($pipeline, 'empty') }{qw(state rows_done percent cause)} ],
		[ 'done', 0, 100, 'start' ],
		'an empty table is done');
};

subtest 'a row has the same bytes in a snapshot as in the stream' => sub {
	$node->sql('WITH gone AS (DELETE FROM wide RETURNING *) INSERT INTO wide TABLE gone');
	my ($read, $inserted) = ($pipeline->delivered('wide'))[ 0, -1 ];
	my @rows = map { $_->value =~ /\A(.*"late":"never stored"\}),"source":/ } $read, $inserted;

	is_deeply(summaries($read, $inserted), [ 'r {"id":1}', 'c {"id":1}' ], 'the keys');
	is($rows[0], $rows[1] // 'a row', 'the values');
};

subtest 'on request' => sub {
	$pipeline->call('snapshot', 'guarded', q{id > 1 AND current_user = 'keeper'});
	my (undef, undef, undef, @again) = $pipeline->delivered('guarded');

	is_deeply(summaries(@again), reads(2, 3), "a condition runs as the table's owner, past RLS");
	is_deeply(
		[ map { [ @{ $_->envelope->{source} }{qw(snapshot lsn txId)} ] } @again ],
		[ ([ 'incremental', undef, undef ]) x 2 ],
		'the rows are incremental, with no position');

	$pipeline->call('snapshot', 'wide', q{at::date = '29.02.2024' AND at = '29.02.2024 19:00:00.5'});
	is_deeply(ids_read($pipeline->delivered('wide')), [ 1, 1 ], "literals are the caller's");

	$pipeline->call('snapshot');
	is(scalar $pipeline->delivered('guarded'), 8, 'with no table, one is sent again');
	is(scalar $pipeline->records('keyless'), 6, 'and so is another');
};

subtest 'a generated column in the key' => sub {
	$node->sql(
		'CREATE TABLE derived (n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY);
		 INSERT INTO derived VALUES (1)');
	$pipeline->call('add_table', 'derived');
	$pipeline->catch_up;
	$node->sql('INSERT INTO derived VALUES (2)');
	is_deeply(
		summaries($pipeline->delivered('derived')),
		[ 'r {"id":2}', 'c {"id":3}' ],
		'is in both kinds of record');
};

SKIP:
{
	skip 'virtual columns came with PostgreSQL 18', 1 if $node->pg_version < 18;
	$node->sql('ALTER TABLE empty ADD twice int GENERATED ALWAYS AS (2 * id) VIRTUAL');
	$node->sql('INSERT INTO empty VALUES (1), (2)');
	$pipeline->call('snapshot', 'empty', 'twice = 4');
	is_deeply(ids_read($pipeline->delivered('empty')), [2], 'a condition on a virtual column');
}

done_testing();
