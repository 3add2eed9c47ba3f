# Where snapshots meet formats and filters: a row that is read looks like the same row inserted.
use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Record;
use OutboxCdc::Registry;
use OutboxCdc::Snapshot;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');

subtest 'every filter in every format' => sub {
	my $rows = q{VALUES ('ada', 'eu', 'secret', 'secret', 'a secret', 1),
	                    ('bob', 'us', 'secret', 'secret', 'a secret', 2)};
	my %options = (
		'snapshot.mode' => 'initial',
		'publication.name' => 'european',
		'schema.registry.url' => $registry->url,
		'topic.shared' => '{prefix}.all',
		'column.mask.hash.v2.MD5.with.salt.s' => 'login',
		'column.mask.with.2.chars' => 'email',
		'column.truncate.to.1.chars' => 'note',
		'column.exclude.list' => 'pin',
		flatten => 'true');
	my $expected = { login => md5_hex('sada'), region => 'eu', email => '**', note => 'a' };

	$node->sql(
		"CREATE TABLE people (login text, region text, email text, pin text, note text, salary int,
		                      PRIMARY KEY (login, region));
		 INSERT INTO people $rows;
		 CREATE PUBLICATION european FOR TABLE people (login, region, email, pin, note)
		   WHERE (region = 'eu')");
	my %pipelines =
	  map { $_ => $node->create_pipeline(label => $_, options => { %options, format => $_ }) }
	  qw(avro cloudevents);
	$node->sql("DELETE FROM people; INSERT INTO people $rows");

	for my $format (sort keys %pipelines)
	{
		my $pipeline = $pipelines{$format};
		my @raw = $pipeline->delivered('people');
		my ($flat, $shared) =
		  consume($format, $registry, $pipeline->topic('people'), $pipeline->name . '.all');
		my $part = $format eq 'avro' ? 'value' : 'data';

		is_deeply(
			[ map { $_->{$part} } @$flat ],
			[ $expected, undef, $expected ],
			"$format: flattened rows");
		is_deeply([ map { $_->key } @raw ], [ ($raw[0]->key) x 3 ], "$format: under one key");
		is_deeply(
			[ map { $_->{$part} ? [ @{ $_->{$part} }{qw(op after)} ] : () } @$shared ],
			[ [ 'r', $expected ], [ 'd', undef ], [ 'c', $expected ] ],
			"$format: envelopes");
		$pipeline->call('drop');
	}
};

subtest "a partition's own column options" => sub {
	$node->sql(
		q{CREATE TABLE root (id int PRIMARY KEY, secret text, n int) PARTITION BY LIST (id);
		  CREATE TABLE plain PARTITION OF root DEFAULT;
		  CREATE TABLE joiner (n int, secret text, id int PRIMARY KEY);
		  INSERT INTO root VALUES (1, 'shown', 1); INSERT INTO joiner VALUES (2, 'hidden', 2)});
	my $pipeline =
	  $node->create_pipeline(label => 'parts', tables => ['root'], options => { flatten => 'true' });

	$pipeline->call('add_table', 'joiner',
		{ 'column.mask.with.2.chars' => 'secret', 'column.exclude.list' => 'n' });
	$node->sql('ALTER TABLE root ATTACH PARTITION joiner FOR VALUES IN (2)');
	for my $table (qw(root joiner))
	{
		$pipeline->call('snapshot', $table);
		$pipeline->catch_up;
	}
	is_deeply(
		[ map { $_->value } $pipeline->records('root') ],
		[ '{"id":1,"secret":"shown","n":1}', ('{"id":2,"secret":"**"}') x 2 ],
		'hold in a snapshot of the root, and of the partition');
	$pipeline->call('drop');
};

subtest 'a generated column that changes lack' => sub {
	$node->sql(
		'CREATE TABLE sums (id int PRIMARY KEY, twice int NOT NULL GENERATED ALWAYS AS (2 * id) STORED);
		 INSERT INTO sums VALUES (1)');
	my %options = (defaults => 'debezium', 'snapshot.mode' => 'initial');
	my $json = $node->create_pipeline(
		label => 'generated',
		tables => ['sums'],
		options => { %options, 'value.schemas.enable' => 'false' });
	my $avro = $node->create_pipeline(
		label => 'generated_avro',
		tables => ['sums'],
		options => { %options, $registry->options });

	$node->sql('INSERT INTO sums VALUES (2)');
	$_->catch_up->call('snapshot', 'sums', 'id = 1') for $json, $avro;
	is_deeply(
		[ map { $_->after } $json->delivered('sums') ],
		[ { id => 1, twice => 2 }, { id => 2 }, { id => 1 } ],
		'is in the first snapshot alone, as with Debezium');
	is(scalar $avro->delivered('sums'), 3, 'in Avro all three are delivered');
	is($registry->version_count($avro->topic('sums') . '-value'), 1, 'with one schema');
	$_->call('drop') for $json, $avro;
};

subtest 'a row with no key, whose update the stream leaves out' => sub {
	my $pipeline = $node->create_pipeline(
		label => 'unsent',
		options => { 'snapshot.mode' => 'initial', 'origin.exclude.list' => 'elsewhere' });
	my $unchanged = $node->create_pipeline(
		label => 'unchanged',
		options => { 'snapshot.mode' => 'initial', 'skip.messages.without.change' => 'true' });

	$node->sql(
		"CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL;
		 INSERT INTO keyless VALUES (7); SELECT pg_replication_origin_create('elsewhere')");
	hold_snapshots($_, $_->call_sql('add_table', 'keyless')) for $pipeline, $unchanged;
	$node->sql("SELECT pg_replication_origin_session_setup('elsewhere'); UPDATE keyless SET n = n");
	$_->call('snapshot_resume') for $pipeline, $unchanged;
	is_deeply(summaries($pipeline->delivered('keyless')), ['r null'], 'for its origin');
	is_deeply(summaries($unchanged->delivered('keyless')), ['r null'], 'as it changes nothing');
};

done_testing();
