# Tables that inherit go with their parent: in snapshots and the stream, under masks, and in outboxes.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Outbox;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	q{CREATE TABLE readings (id int PRIMARY KEY, v text, secret text DEFAULT 'confidential');
	  CREATE TABLE early (PRIMARY KEY (id)) INHERITS (readings);
	  CREATE TABLE apart (PRIMARY KEY (id)) INHERITS (readings);
	  CREATE UNLOGGED TABLE fleeting () INHERITS (readings);
	  INSERT INTO readings VALUES (1, 'parent');
	  INSERT INTO early VALUES (1, 'early'), (2, 'early');
	  INSERT INTO apart VALUES (1, 'apart')});
my $session = $node->session;
$session->query_safe('CREATE TEMP TABLE passing () INHERITS (readings); INSERT INTO passing VALUES (1)');

my $pipeline = $node->create_pipeline(
	tables => [qw(readings apart)],
	options => { 'snapshot.mode' => 'initial', 'column.exclude.list' => 'public.readings.secret' });

sub has_rows_except
{
	my ($condition, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return topic_is_table($pipeline, 'readings', $test_name,
		query => "SELECT id, v FROM readings WHERE NOT ($condition)");
}

subtest 'present and future children' => sub {
	has_rows_except(q{v = 'apart'}, 'the snapshot has the parent and its child');
	is(scalar $pipeline->records('apart'), 1, 'a child that was added has its own topic, and one snapshot');
	ok(!$pipeline->check->{'key of public.fleeting'}{ok}, 'cdc_check names the unlogged child');

	# The bulk is enough for the worker to ask whether the table is captured before it buffers rows.
	$node->sql(
		q{BEGIN;
		  CREATE TABLE late (more int, PRIMARY KEY (id)) INHERITS (readings);
		  INSERT INTO late SELECT g, 'late' FROM generate_series(1, 300) g;
		  COMMIT;
		  UPDATE readings SET id = -1 WHERE id = 1;
		  DELETE FROM readings WHERE id = 2});
	has_rows_except(q{v = 'apart'}, 'the stream follows');
	is($pipeline->status->{health}, 'ok', 'and nothing is amiss');
};

subtest 'children that come and go' => sub {
	$node->sql(
		q{ALTER TABLE fleeting NO INHERIT readings;
		  CREATE TABLE loaded (secret text, v text, id int PRIMARY KEY);
		  INSERT INTO loaded VALUES ('confidential', 'loaded', 1);
		  ALTER TABLE loaded INHERIT readings});
	has_rows_except(q{v = 'apart'}, 'a table that comes to inherit brings its rows');

	$pipeline->call('remove_table', 'apart');
	has_rows_except('false', 'so does a child that is no longer captured by itself');
	$pipeline->call('add_table', 'early');
	has_rows_except(q{v = 'early'}, 'one that is added by itself takes them away');
	is($pipeline->status->{health}, 'ok', 'with nothing left to repair');
	like($node->error_of($pipeline->call_sql('remove_table', 'late')),
		qr/captured as a child of public\.readings/, 'any other cannot be removed');

	$node->sql(q{ALTER TABLE early NO INHERIT readings; INSERT INTO early VALUES (3, 'early')});
	topic_is_table($pipeline, 'early', 'a former child goes on', query => 'SELECT id, v FROM early');
	unlike(join('', map { $_->value // '' } map { $pipeline->records($_) } qw(readings early apart)),
		qr/confidential/, "what was hidden as the parent's column stays hidden");
};

subtest 'an outbox' => sub {
	my $events = $node->create_pipeline(label => 'events');

	$events->create_outbox_table('outbox');
	$node->sql('CREATE TABLE older () INHERITS (outbox);' . insert_sql('older', 'snapshot'));
	$events->create_outbox_table('stranger');
	$node->sql(insert_sql('stranger', 'before'));
	$events->add_outbox('outbox', { 'outbox.retention' => 0, 'snapshot.mode' => 'initial' });

	$node->sql(
		join ';', 'BEGIN',
		insert_sql('stranger', 'unsent'),
		'ALTER TABLE stranger INHERIT outbox',
		insert_sql('stranger', 'same'),
		'COMMIT',
		'CREATE TABLE newer () INHERITS (outbox)',
		map { insert_sql($_, $_) } qw(outbox older stranger newer));
	$events->delivers_events([qw(snapshot same outbox older stranger newer)],
		"has its children's events");
	$node->wait_for(q{NOT EXISTS (SELECT FROM outbox WHERE aggregateid = tableoid::regclass::text)});
	is_deeply(keys_in($node, 'stranger'),
		[qw(before same unsent)], 'clean-up leaves what a child had before it inherited');
};

$session->quit;
done_testing();
