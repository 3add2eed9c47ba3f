# The README's example, and each kind of change as it arrives in Kafka.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $kafka = OutboxCdc::Broker->shared;
my $address = $kafka->address;
my $shop = $node->pipeline(name => 'shop');

$node->sql(
	q{CREATE TABLE customers (id int PRIMARY KEY, name text);
	  CREATE SCHEMA test;
	  CREATE TABLE test.users (id int PRIMARY KEY, name text);
	  CREATE TABLE bystander (id int PRIMARY KEY);
	  INSERT INTO customers VALUES (0, 'older than the pipeline')});

subtest 'the example' => sub {
	$node->sql(
		qq{SELECT cdc_create('shop', '{public.customers,test.users}',
							 '{"kafka.bootstrap.servers": "$address"}')});
	is($node->sql(q{SELECT cdc_wait('shop')}), 't', 'cdc_wait() is true');
	$node->sql(q{INSERT INTO customers VALUES (1, 'Ada')});

	ok(eventually(sub { $kafka->records('shop.public.customers') > 1 }),
		'the insert arrives with no further call');
	my @records = $kafka->records('shop.public.customers');
	is_deeply(summaries(@records), [ 'r {"id":0}', 'c {"id":1}' ], 'it follows the existing row');
	is_deeply($records[1]->after, { id => 1, name => 'Ada' }, 'it holds the row');
	is_deeply(
		[ @{ $records[1]->envelope->{source} }{qw(connector name db schema table)} ],
		[qw(postgresql shop postgres public customers)],
		'it names its source');
	like($node->sql('SELECT name, state, lag_bytes FROM cdc_status()'),
		qr/\Ashop\|streaming\|\d+\z/, 'the status says streaming');
	$shop->reaches_status(
		{ health => 'ok', reason => undef, active => 1, lag_bytes => 0, events_published => 2 },
		'and comes to show two events and no lag');

	# What follows is about changes alone.
	$shop->call('alter', { 'snapshot.mode' => 'no_data' });
};

subtest 'each kind of change' => sub {
	$node->sql(
		q{INSERT INTO test.users VALUES (1, 'Grace');
		  INSERT INTO bystander VALUES (1);
		  UPDATE test.users SET name = NULL;
		  UPDATE test.users SET id = 2;
		  BEGIN; INSERT INTO test.users VALUES (3, 'rolled back'); ROLLBACK;
		  DELETE FROM test.users;
		  TRUNCATE test.users});
	my @records = $shop->delivered('test.users');

	is_deeply(
		summaries(@records),
		[
			'c {"id":1}',
			'u {"id":1}',
			'd {"id":1}',
			'tombstone {"id":1}',
			'c {"id":2}',
			'd {"id":2}',
			'tombstone {"id":2}',
			't null' ],
		'insert, update, key change, delete and truncate, with null values and keys');
	is_deeply($records[1]->after, { id => 1, name => undef }, 'an update holds the new row');
	is($records[5]->before->{id}, 2, 'a delete holds the old key');
	is($records[5]->after, undef, 'and no new row');
	is(scalar(grep { $_->event_id } @records), 8, 'every record has an event id');
	is_deeply(
		[ sort grep { /\Ashop\./ } keys %{ $kafka->topics } ],
		[qw(shop.public.customers shop.test.users)],
		'only captured tables have topics');
};

subtest 'replica identities and TOAST' => sub {
	$node->sql(
		q{CREATE TABLE by_key (id int PRIMARY KEY, n int, big text);
		  ALTER TABLE by_key ALTER big SET STORAGE EXTERNAL;
		  CREATE TABLE whole (LIKE by_key INCLUDING ALL);
		  ALTER TABLE whole REPLICA IDENTITY FULL;
		  CREATE TABLE by_index (code text NOT NULL UNIQUE, n int);
		  ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_code_key});
	$shop->call('add_table', $_) for qw(by_key whole by_index);
	$node->sql("INSERT INTO $_ VALUES (1, 1, repeat('x', 10000)); UPDATE $_ SET n = 2")
	  for qw(by_key whole);
	$node->sql(q{INSERT INTO by_index VALUES ('a', 1); DELETE FROM by_index});

	my (undef, $by_key) = $shop->delivered('by_key');
	my (undef, $whole) = $shop->records('whole');
	is($by_key->after->{big}, 'x' x 10000, 'an unchanged value is fetched');
	is($whole->after->{big}, 'x' x 10000, 'FULL supplies it');
	is($whole->before->{n}, 1, 'and the old row');
	is_deeply(
		summaries($shop->records('by_index')),
		[ map { qq[$_ {"code":"a"}] } qw(c d tombstone) ],
		'an identity index is the key');
};

subtest 'partitions and odd names' => sub {
	$node->sql(
		q{CREATE TABLE readings (id int PRIMARY KEY) PARTITION BY RANGE (id);
		  CREATE TABLE readings_low PARTITION OF readings FOR VALUES FROM (0) TO (10);
		  CREATE TABLE "Odd ""name""" ("the key" int PRIMARY KEY)});
	$shop->call('add_table', $_) for 'readings', '"Odd ""name"""';
	$node->sql(
		q{CREATE TABLE readings_high PARTITION OF readings FOR VALUES FROM (10) TO (20);
		  INSERT INTO readings VALUES (1), (11);
		  INSERT INTO "Odd ""name""" VALUES (1)});

	is_deeply(
		summaries($shop->delivered('readings')),
		[ 'c {"id":1}', 'c {"id":11}' ],
		"old and new partitions go out under the root's name");
	is_deeply(summaries($shop->records('Odd__name_')),
		['c {"the key":1}'], 'characters that Kafka forbids in a topic become underscores');
};

done_testing();
