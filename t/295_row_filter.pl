# row.filter and a whole schema, from the table to the topic.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Poison;
use OutboxCdc::Spool;
use OutboxCdc::Stale;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql(
	q{CREATE TABLE orders (id int PRIMARY KEY, region text, note text, body text);
	  ALTER TABLE orders ALTER body SET STORAGE EXTERNAL;
	  INSERT INTO orders SELECT g, (ARRAY['eu', 'us', 'asia'])[g % 3 + 1], 'note ' || g, repeat('x', 3000)
	  FROM generate_series(1, 30) g;
	  INSERT INTO orders VALUES (100, 'mars', 'secret', 'secret')});
my $pipeline = $node->pipeline(label => 'filter', options => { spool_early(), 'snapshot.mode' => 'initial' });

sub filter_sql { my ($text) = @_; return $pipeline->call_sql('add_table', 'orders', { 'row.filter' => $text }); }

sub topic_is_filtered
{
	my ($condition, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return topic_is_table($pipeline, 'orders', $test_name, query => "SELECT * FROM orders WHERE $condition");
}

subtest 'a filter on a column outside the key' => sub {
	$pipeline->create;
	$node->sql(filter_sql(q{region = 'eu'}));
	topic_is_filtered(q{region = 'eu'}, 'the snapshot has the rows that pass');
	$node->sql(
		q{UPDATE orders SET region = CASE region WHEN 'eu' THEN 'us' ELSE 'eu' END WHERE id <= 10;
		  UPDATE orders SET id = id + 50 WHERE id BETWEEN 11 AND 15;
		  UPDATE orders SET note = note || '!';
		  DELETE FROM orders WHERE id > 25 AND id < 50});
	topic_is_filtered(q{region = 'eu'}, 'rows leave, and come in whole');
	$pipeline->call('verify');
	$pipeline->catch_up;
	is(join(' ', @{ table_row($pipeline, 'orders') }{qw(missing different extra)}), '0 0 0', 'cdc_verify agrees');
	is($pipeline->status->{health}, 'ok', 'the pipeline is healthy');
	like($pipeline->check->{'row filter of public.orders'}{hint}, qr/key.*REPLICA IDENTITY FULL/,
		'cdc_check says that keys show');
	is($node->sql("SELECT count(*) FROM cdc_preview('@{[ $pipeline->name ]}', 'orders', 100)"),
		$node->sql(q{SELECT count(*) FROM orders WHERE region = 'eu'}), 'cdc_preview obeys the filter');
};

subtest 'another filter' => sub {
	$node->sql(filter_sql(q{region = 'asia'}));
	topic_is_filtered(q{region = 'asia'}, 'a repair makes the topic follow');
};

subtest 'migrations' => sub {
	$node->sql(
		q{BEGIN; UPDATE orders SET note = note || '1'; ALTER TABLE orders RENAME region TO area;
		  UPDATE orders SET note = note || '2'; COMMIT});
	topic_is_filtered(q{area = 'asia'}, 'the filter follows a renamed column');

	$node->sql(
		q{BEGIN; UPDATE orders SET note = note || '3'; ALTER TABLE orders ADD shown boolean;
		  UPDATE orders SET shown = id % 2 = 1;} . filter_sql('shown') . '; COMMIT');
	topic_is_filtered('shown', 'a filter can come with its column');
	is($pipeline->status->{health}, 'ok', 'and leaves no problem');

	$node->sql(q{ALTER TABLE orders DROP shown, ADD shown boolean DEFAULT true; UPDATE orders SET note = note || '4'});
	$pipeline->reaches_status({ state => 'failed', reason => 'invalid_configuration', detail => qr/row\.filter/ },
		'without its column it stops the pipeline');
	ok(!$pipeline->check->{'row filter of public.orders'}{ok}, 'and fails cdc_check');
	$node->sql(filter_sql(q{area = 'eu'}));
	topic_is_filtered(q{area = 'eu'}, 'until there is another');
};

subtest 'an error on a row' => sub {
	$node->sql(filter_sql(q{area = 'eu' AND 1 / (id - 200) <= 0}));
	$pipeline->catch_up;
	$node->sql(q{INSERT INTO orders VALUES (200, 'eu')});
	$pipeline->reaches_status({ reason => 'event_blocked', detail => qr/row filter .* \(SQLSTATE 22012\)/ },
		'blocks the event, and not the write');
	$node->sql(filter_sql(q{area = 'eu'}));
	topic_is_filtered(q{area = 'eu'}, 'another filter gets past it');

	$node->sql(q{CREATE TABLE codes (id int PRIMARY KEY); INSERT INTO codes VALUES (0), (1)});
	$pipeline->call('add_table', 'codes', { 'row.filter' => '1 / id = 1' });
	$pipeline->reaches_status({ reason => 'snapshot_failed', detail => qr/row filter/ }, 'it fails a snapshot');
	$pipeline->call('add_table', 'codes', { 'row.filter' => 'id = 1' });
	$pipeline->call('resume');
	topic_is_table($pipeline, 'codes', 'which can be resumed', query => 'SELECT * FROM codes WHERE id = 1');
};

subtest 'the spool' => sub {
	spool_in_outage([$pipeline], q{INSERT INTO orders VALUES (300, 'eu', 'spooled')});
	$node->sql(filter_sql(q{area = 'eu' AND id < 300}));
	end_outage($pipeline);
	$pipeline->stops_with('spool_outdated', 'records from before a new filter are not sent');
	is(scalar(grep { $_->key =~ /300/ } $pipeline->records('orders')), 0, 'Kafka lacks the row');
	$node->sql(filter_sql(q{area = 'eu'}));
	topic_is_filtered(q{area = 'eu'}, 'undoing the change lets them go');
};

subtest 'a dead letter' => sub {
	$pipeline->call('alter', { 'errors.policy' => 'dead_letter' });
	$node->sql(q{INSERT INTO orders VALUES (400, 'eu', 'large', repeat('x', 1100000))});
	$pipeline->catch_up;
	$node->sql(filter_sql(q{area = 'eu' AND id <> 400}));
	$pipeline->call('alter', { 'kafka.message.max.bytes' => 2_000_000 });
	$pipeline->call('resend');
	my @letters = letters($pipeline);

	like($letters[0]{error}, qr/new row filter/, 'from before a new filter is held');
	$pipeline->call('discard', $letters[0]{event_id});
	$node->sql('DELETE FROM orders WHERE id = 400');
};

subtest 'an outbox' => sub {
	$pipeline->create_outbox_table('outbox');
	$node->sql(q{INSERT INTO outbox (aggregateid) VALUES ('old'), ('private')});
	$pipeline->add_outbox('outbox', { 'row.filter' => q{aggregateid <> 'private'}, 'snapshot.mode' => 'initial' });
	$node->sql(q{INSERT INTO outbox (aggregateid) VALUES ('private'), ('new')});
	$pipeline->delivers_events([qw(old new)], 'sends the events that pass');

	$pipeline->add_outbox('outbox', { 'row.filter' => undef, 'outbox.retention' => 0 });
	$node->wait_for(q{captured_from IS NOT NULL FROM outbox_cdc.table_options WHERE is_outbox});
	$node->sql(q{INSERT INTO outbox (aggregateid) VALUES ('last')});
	$node->wait_for(q{count(*) = 0 FROM outbox WHERE aggregateid = 'last'});
	is($node->sql(q{SELECT count(*) FROM outbox WHERE aggregateid = 'private'}),
		2, 'without the filter, clean-up leaves the rows that were never sent');
};

subtest 'a dump' => sub {
	my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

	command_ok([ 'pg_dump', '-f', $dump, '-d', $node->connstr('postgres') ], 'is made');
	$node->sql('CREATE DATABASE copy');
	command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, '-d', $node->connstr('copy') ], 'and restored');
	is($node->sql("SELECT count(*) FROM cdc_preview('@{[ $pipeline->name ]}', 'orders', 100)", 'copy'),
		$node->sql(q{SELECT count(*) FROM orders WHERE area = 'eu'}), 'with the filter');
};

subtest 'no filter' => sub {
	is(scalar(grep { ($_->value // '') =~ /secret|mars/ } $pipeline->records('orders')),
		0, 'no record has shown the row that never passed');
	$node->sql(filter_sql(undef));
	topic_is_filtered('true', 'all rows are sent');
};

subtest "a user's publication that refuses writes" => sub {
	$node->sql(q{CREATE TABLE items (id int PRIMARY KEY, n int); CREATE PUBLICATION mine FOR TABLE items WHERE (n > 0)});
	my $other = $node->create_pipeline(label => 'mine', options => { 'publication.name' => 'mine' });
	my $check = $other->check->{'writes to public.items'};

	like($node->error_of('UPDATE items SET n = 1'), qr/cannot update/, 'PostgreSQL refuses them');
	is($other->status->{reason}, 'publication_refuses_writes', 'the status says so');
	ok($check && !$check->{ok}, 'and so does cdc_check');
	$node->sql($check->{hint} =~ s/\ARun //r);
	is($node->error_of('UPDATE items SET n = 1'), '', 'its hint lifts that');
	is($other->status->{health}, 'ok', 'and the problem');
	$other->call('drop');
};

subtest 'an enum whose label is renamed' => sub {
	$node->sql(
		q{CREATE TYPE stage AS ENUM ('draft', 'paid');
		  CREATE TABLE bills (id int PRIMARY KEY, stage stage);
		  INSERT INTO bills VALUES (1, 'draft'), (2, 'paid')});
	my $bills = $node->pipeline(label => 'enum', options => { 'snapshot.mode' => 'initial' });
	my @passing = (query => q{SELECT * FROM bills WHERE stage::text = 'paid'});

	$bills->create;
	$bills->call('add_table', 'bills', { 'row.filter' => q{stage::text = 'paid'} });
	$node->sql(q{INSERT INTO bills VALUES (3, 'draft'), (4, 'paid')});
	topic_is_table($bills, 'bills', 'the topic has the rows with the label', @passing);
	$node->sql(q{ALTER TYPE stage RENAME VALUE 'paid' TO 'settled'; ALTER TYPE stage RENAME VALUE 'draft' TO 'paid'});
	topic_is_table($bills, 'bills', 'and follows it to the other rows', @passing);
	$bills->call('drop');
};

subtest 'a schema of 138 tables, 110 of them without a primary key' => sub {
	$node->sql(
		join ';', 'CREATE SCHEMA big',
		map { "CREATE TABLE big.t$_ (id int " . ($_ <= 28 ? 'PRIMARY KEY' : $_ <= 117 ? 'NOT NULL UNIQUE' : '') . ')' }
		  1 .. 138);
	my $whole = $node->pipeline(label => 'whole',
		options => { 'schema.include.list' => 'big', 'snapshot.mode' => 'initial' });
	my (undef, undef, $messages) = $node->psql('postgres', $whole->create_sql);

	is_deeply([ $messages =~ /WARNING: +(\d+)/g ], [110], 'has one warning');
	my $status = $whole->catch_up->status;
	like("$status->{health} $status->{detail}", qr/\Awarning 110 tables [^;]*\z/, 'and one problem');
	my ($query) = $status->{hint} =~ /(SELECT \w+\(.*?\))/;
	my $statements = $node->sql($query);

	is(scalar(() = $statements =~ /USING INDEX/g), 89, 'an index is used where there is one');
	is(scalar(() = $statements =~ /FULL/g), 21, 'and the whole row otherwise');
	$node->sql($statements);
	is($whole->catch_up->status->{health}, 'ok', 'the statements mend it');
	$node->sql(
		'CREATE TABLE big.later (id int PRIMARY KEY); INSERT INTO big.later VALUES (1);
		 INSERT INTO big.t50 VALUES (1), (2); DELETE FROM big.t50 WHERE id = 1');
	topic_is_table($whole, 'big.t50', 'a delete has its key');
	topic_is_table($whole, 'big.later', 'a later table is captured');
};

done_testing();
