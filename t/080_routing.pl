# Shared topics, filters and schema changes, in the stream and in snapshots, through Kafka.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Record;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

sub bytes_of
{
	my (@records) = @_;
	return [ map { $_->key . ' ' . ($_->value // 'null') } @records ];
}

subtest 'flat topics and a shared one, from one slot' => sub {
	$node->sql(
		q{CREATE SCHEMA test;
		  CREATE TABLE customers (id int PRIMARY KEY, name text);
		  CREATE TABLE test.users (id int PRIMARY KEY);
		  INSERT INTO customers VALUES (1, 'Ada')});
	my $pipeline = $node->create_pipeline(
		label => 'both',
		options => {
			'snapshot.mode' => 'initial',
			'table.include.list' => 'public.customers,test.users',
			'topic.shared' => '{prefix}.all',
			'topic.partitions' => 3,
			flatten => 'true',
			'add.fields' => 'op' });
	my $shared = $pipeline->name . '.all';

	$node->sql(
		q{INSERT INTO test.users VALUES (1);
		  BEGIN; UPDATE customers SET name = 'Grace'; INSERT INTO test.users VALUES (2); COMMIT;
		  DELETE FROM customers});
	is_deeply(
		bytes_of($pipeline->delivered('customers')),
		[
			'{"id":1} {"id":1,"name":"Ada","__op":"r"}',
			'{"id":1} {"id":1,"name":"Grace","__op":"u"}',
			'{"id":1} null'
		],
		"a table's own topic has its rows alone");
	is_deeply(
		[
			map { join ' ', $_->{op}, @{ $_->{source} }{qw(schema table)} }
			map { defined $_->value ? $_->envelope : () } $kafka->records($shared)
		],
		[
			'r public customers',
			'c test users',
			'u public customers',
			'c test users',
			'd public customers'
		],
		'the shared one has every envelope in commit order');
	is_deeply([ map { scalar @{ $kafka->topics->{$_} } } $shared, $pipeline->topic('customers') ],
		[ 1, 3 ], 'and one partition');
	is_deeply([ grep { !$_->{ok} } values %{ $pipeline->check } ], [], 'cdc_check() is content');
	$pipeline->call('drop');
};

subtest 'a snapshot holds back what the stream does' => sub {
	$node->sql(
		q{CREATE TABLE people (id int PRIMARY KEY, email text, pin text, salary int);
		  INSERT INTO people VALUES (1, 'secret', 'secret', 1), (11, 'secret', 'secret', 1);
		  CREATE PUBLICATION filtered FOR TABLE people (id, email, pin) WHERE (id > 10)});
	my $pipeline = $node->create_pipeline(
		label => 'filtered',
		options => {
			'snapshot.mode' => 'initial',
			'publication.name' => 'filtered',
			'column.mask.with.2.chars' => 'public.people.email',
			'column.exclude.list' => 'public.people.pin',
			flatten => 'true' });

	$node->sql(q{INSERT INTO people VALUES (2, 'secret', 'secret', 1), (12, 'secret', 'secret', 1)});
	is_deeply(
		bytes_of($pipeline->delivered('people')),
		[ map { qq[{"id":$_} {"id":$_,"email":"**"}] } 11, 12 ],
		'rows, columns and values');

	$pipeline->create_outbox_table('outbox');
	$node->sql(q{ALTER PUBLICATION filtered ADD TABLE outbox WHERE (aggregateid <> 'private')});
	$pipeline->add_outbox('outbox', { 'outbox.retention' => 0 });
	$pipeline->create_outbox_table('witness');
	$node->sql('ALTER PUBLICATION filtered ADD TABLE witness; ALTER TABLE witness ADD PRIMARY KEY (id)');
	$pipeline->add_outbox('witness', { 'outbox.retention' => 0 });
	$node->sql(insert_sql('outbox', 'private', 'public'));
	$pipeline->delivers_events(['public'], "an outbox's row filter");
	for (1 .. 2)
	{
		$node->sql(insert_sql('witness', 'marker'));
		$node->wait_for('NOT EXISTS (TABLE witness)');
	}
	is_deeply(keys_in($node, 'outbox'), [qw(private public)], 'which clean-up cannot see past');
	$pipeline->call('drop');
};

subtest 'a table that is made later wants a topic that is taken' => sub {
	$node->sql(
		'CREATE SCHEMA late; CREATE TABLE late.a_b (id int PRIMARY KEY);
		 CREATE PUBLICATION late FOR TABLES IN SCHEMA late');
	my $pipeline =
	  $node->create_pipeline(label => 'late', options => { 'publication.name' => 'late' });

	$node->sql(
		'CREATE TABLE late."a b" (id int PRIMARY KEY); INSERT INTO late."a b" VALUES (2);
		 INSERT INTO late.a_b VALUES (1)');
	$pipeline->reaches_status(
		{ state => 'failed', reason => 'invalid_configuration', detail => qr/would be mixed up/ },
		'the pipeline stops');
	is_deeply(summaries($pipeline->records('late.a_b')), [], 'before either has an event there');
	$pipeline->call('add_table', 'late."a b"', { topic => '{prefix}.late.spaced' });
	is_deeply([ map { summaries($pipeline->delivered("late.$_")) } qw(a_b spaced) ],
		[ inserts(1), inserts(2) ], 'a topic of its own lets it go on');
	$pipeline->call('drop');
};

subtest 'schema changes' => sub {
	$node->sql('CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (1, 1)');
	my $pipeline = $node->create_pipeline(
		label => 'shapes',
		tables => ['items'],
		options => { 'include.schema.changes' => 'true' });

	$pipeline->call('pause');
	$node->sql('ALTER TABLE items ADD note text');
	$node->restart;
	$pipeline->call('resume');
	$node->sql(q{INSERT INTO items VALUES (2, 2, 'new')});
	my ($row) = $pipeline->delivered('items');
	my @changes = $kafka->records($pipeline->name . '.schema-changes');

	is_deeply(
		[
			map {
				join ' ', map { $_->{name} } @$_
			} map { @{ $_->envelope }{qw(old_columns new_columns)} } @changes
		],
		[ 'id n', 'id n note' ],
		'one record has the old and new columns, even for DDL that no worker was there for');
	cmp_ok($changes[0]->event_id, 'lt', $row->event_id, 'it precedes the first row');
	is($pipeline->status->{health}, 'ok', 'and is no cause for a warning');

	$node->sql('ALTER TABLE items ALTER n TYPE bigint USING n * 10');
	$pipeline->catch_up->reaches_status(
		{ state => 'streaming', health => 'warning', reason => 'unpublished_change' },
		'a rewrite is');
	$pipeline->follow_hint(qr/cdc_verify/);
	is_deeply([ map { $_->after->{n} } $pipeline->delivered('items') ],
		[ 2, 10, 20 ], 'its hint sends the new values');
	is($pipeline->status->{health}, 'ok', 'and ends the warning');
};

done_testing();
