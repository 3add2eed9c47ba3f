# An outbox row becomes one record, if and only if its transaction commits.
use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use List::Util qw(uniq);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(label => 'outbox', tables => ['items']);

# Each table has a topic of its own, with the table's name as the route's suffix.
sub add_outbox
{
	my ($table, %with) = @_;

	$pipeline->create_outbox_table($table, $with{clauses});
	$node->sql(
		"ALTER TABLE $table ALTER aggregatetype SET DEFAULT '@{[ $pipeline->route($table) ]}'");
	$node->sql("ALTER TABLE $table $with{alter}") if $with{alter};
	return $pipeline->call('add_outbox', $table, $with{options} // {});
}

sub delivered
{
	my ($table, $field) = @_;
	return [ map { $_->$field } $pipeline->catch_up->events($table) ];
}

subtest 'beside a captured table, with no options' => sub {
	my $traceparent = '00-' . '1' x 32 . '-' . '2' x 16 . '-01';

	$node->sql('SELECT cdc_create_outbox_table()');
	$pipeline->call('add_outbox', 'outbox');
	my $id = $node->sql(
		qq[BEGIN;
		   INSERT INTO items VALUES (1);
		   INSERT INTO outbox (aggregatetype, aggregateid, type, payload, headers)
		   VALUES ('@{[ $pipeline->route ]}', 'order 1', 'Created', '{"total":1.10,"a":null}',
		           '{"tenant": "acme", "traceparent": "$traceparent"}') RETURNING id;
		   COMMIT]);

	$pipeline->delivers_events(['order 1'], 'the event has its topic and key');
	$pipeline->has_items([1], 'and the row its own');
	my ($event) = $pipeline->events;
	is($event->value, '{"a": null, "total": 1.10}', 'jsonb is as PostgreSQL prints it');
	is_deeply(
		{ %{ $event->headers }, cdc_event_id => 'any' },
		{
			id => $id,
			type => 'Created',
			tenant => 'acme',
			traceparent => $traceparent,
			cdc_event_id => 'any' },
		'the headers');
	cmp_ok(($pipeline->records('items'))[0]->event_id,
		'lt', $event->event_id, 'the event ids are in the order of writing');
	ok(!$kafka->topics->{ $pipeline->topic('outbox') }, 'the outbox has no topic of row changes');
	is_deeply($node->slot_names, [ $pipeline->slot_name ], 'there is one slot');
};

subtest 'the table refuses headers that would stop the pipeline' => sub {
	my $insert = sub {
		my ($headers) = @_;
		return $node->psql(
			'postgres',
			"BEGIN; INSERT INTO outbox (aggregatetype, aggregateid, type, headers)
			 SELECT 'a', 'k', 't', $headers; ROLLBACK",
			stderr => \my $complaint) == 0;
	};
	my $members = 'jsonb_object_agg(i, ARRAY[i, i]) FROM generate_series';

	ok($insert->("$members(1, 64) i"), 'it takes 64');
	ok(!$insert->("$members(1, 65) i"), 'but not 65');
	ok(!$insert->(q{'[1]'}), 'nor an array');
};

subtest 'payloads, byte for byte' => sub {
	my $json = qq[ {"b" : 1.10,\n"b":"\\u00e9 \xc3\xa9"} ];
	my $text = "not JSON: \"\\\t\xf0\x9f\x93\xa6 ";
	my $large = join '', map { md5_hex($_) } 1 .. 20_000;
	my $bytes = pack 'C*', 0 .. 255;
	my $from_hex = sub { "decode('" . unpack('H*', $_[0]) . "', 'hex')" };

	add_outbox('as_text');
	add_outbox("as_$_", alter => "DROP payload, ADD payload $_") for qw(json bytea);
	$node->sql(
		"INSERT INTO as_text (payload) VALUES (convert_from(@{[ $from_hex->($text) ]}, 'UTF8')),
		   (''), (NULL), (repeat('ab', 100000)),
		   ((SELECT string_agg(md5(n::text), '' ORDER BY n) FROM generate_series(1, 20000) n));
		 INSERT INTO as_json (payload) VALUES (convert_from(@{[ $from_hex->($json) ]}, 'UTF8')::json);
		 INSERT INTO as_bytea (payload) VALUES (@{[ $from_hex->($bytes) ]})");

	my @texts = @{ delivered('as_text', 'value') };
	is_deeply([ @texts[ 0 .. 2 ] ], [ $text, '', undef ], 'text, empty and null');
	ok($texts[3] eq 'ab' x 100_000, 'compressed');
	ok($texts[4] eq $large, 'stored out of line');
	is_deeply(delivered('as_json', 'value'), [$json], 'json');
	is_deeply(delivered('as_bytea', 'value'), [$bytes], 'bytea');
};

subtest 'timestamp, partition and tombstone' => sub {
	add_outbox(
		'placed',
		alter => 'ADD part int',
		options => {
			'topic.partitions' => 4,
			'table.field.event.timestamp' => 'created_at',
			'table.fields.additional.placement' => 'part:partition',
			'route.tombstone.on.empty.payload' => 'true' });
	$node->sql(
		q{INSERT INTO placed (aggregateid, part, payload, created_at)
		  VALUES ('same', 3, 'x', '2000-01-01 02:00:00.123+02'),
		         ('same', 0, '', '2001-01-01 00:00:00+00')});
	is_deeply(
		{ map { $_->partition => [ $_->timestamp, $_->value ] } $pipeline->catch_up->events('placed') },
		{ 3 => [ 946_684_800_123, 'x' ], 0 => [ 978_307_200_000, undef ] },
		'come from the row');

	$kafka->topic_tool($pipeline->event_topic('placed'), '--alter', '--partitions', 5);
	$node->sql(q{INSERT INTO placed (aggregateid, part, payload) VALUES ('same', 4, 'new')});
	is_deeply([ map { $_->value } grep { $_->partition == 4 } $pipeline->catch_up->events('placed') ],
		['new'], 'a partition can be used as soon as it is added');
};

subtest 'transactions' => sub {
	my $slow = $node->session;

	add_outbox('ordered');
	$slow->query_safe(q{BEGIN; INSERT INTO ordered (aggregateid, payload) VALUES ('k', 'low id')});
	$node->sql(
		join ';',
		map { /^[a-z]/ ? "INSERT INTO ordered (aggregateid, payload) VALUES ('k', '$_')" : $_ }
		  'BEGIN', 'rolled back', 'ROLLBACK',
		'BEGIN', 'first', 'SAVEPOINT a', 'undone', 'ROLLBACK TO a', 'released', 'RELEASE a', 'COMMIT');
	is_deeply(delivered('ordered', 'value'), [qw(first released)], 'only what has committed arrives');

	$slow->query_safe('COMMIT');
	$slow->quit;
	is_deeply(
		delivered('ordered', 'value'),
		[ 'first', 'released', 'low id' ],
		'in the order of commits, not of ids');
};

subtest "a partitioned outbox, and the user's own clean-up" => sub {
	add_outbox('parted', clauses => 'PARTITION BY LIST (aggregateid)');
	$node->sql(
		join ';',
		(map { "CREATE TABLE parted_$_ PARTITION OF parted FOR VALUES IN ('$_')" } qw(a b c)),
		insert_sql('parted', qw(a b)),
		insert_sql('parted_c', 'c'),
		q{DELETE FROM parted WHERE aggregateid = 'a'},
		'DROP TABLE parted_b',
		'TRUNCATE parted',
		'DELETE FROM outbox',
		'TRUNCATE outbox',
		'BEGIN',
		insert_sql('parted', 'a'),
		'DELETE FROM parted',
		'COMMIT');
	is_deeply(delivered('parted', 'key'), [qw(a b c a)], 'only inserts are published');
	$pipeline->has_events(['order 1'], 'as from a plain table');
	is_deeply([ grep { /^\Q@{[ $pipeline->name ]}\E\./ } keys %{ $kafka->topics } ],
		[ $pipeline->topic('items') ], 'and nothing goes to another topic');
};

subtest 'an update of an outbox row' => sub {
	add_outbox('lenient');
	add_outbox('strict', options => { 'table.op.invalid.behavior' => 'error' });
	$node->sql(join ';', insert_sql($_, 'before'), "UPDATE $_ SET type = 'Changed'", insert_sql($_, 'after'))
	  for qw(lenient strict);

	is_deeply(delivered($_, 'key'), [qw(before after)], "publishes nothing from $_") for qw(lenient strict);
	is($node->sql('SELECT reason, tbl FROM cdc_problems()'),
		'outbox_updated|strict', 'is a problem only with table.op.invalid.behavior=error');
	is_deeply([ @{ $pipeline->status }{qw(state health reason)} ],
		[qw(streaming warning outbox_updated)], 'which the status shows');
	is($pipeline->follow_hint(qr/cdc_acknowledge/)->catch_up->status->{health},
		'ok', 'until it is acknowledged');
};

subtest "Java's partitioner" => sub {
	add_outbox('spread', options => { 'topic.partitions' => 6 });
	$node->sql(
		q{INSERT INTO spread (aggregateid)
		  SELECT n || repeat(U&'\00e9', n % 3) FROM generate_series(1, 200) n});
	my %ours = map { $_->key => $_->partition } $pipeline->catch_up->events('spread');
	is(scalar(uniq values %ours), 6, 'keys are on all partitions');

	# The console producer sends a line's UTF-8, as StringSerializer does.
	local $ENV{JAVA_TOOL_OPTIONS} = '-Dfile.encoding=UTF-8';
	$kafka->run_tool(
		'ConsoleProducer',
		[ '--topic', $pipeline->event_topic('spread'), '--reader-property', 'parse.key=true' ],
		join '', map { $_ . "\xc3\xa9" x ($_ % 3) . "\tfrom Java\n" } 1 .. 200);
	my %theirs =
	  map { $_->key => $_->partition } grep { $_->value eq 'from Java' } $pipeline->events('spread');
	is_deeply(\%ours, \%theirs, 'each on the one that Java chooses');
};

subtest 'cdc_check()' => sub {
	my $check = $pipeline->check;

	ok($check->{"outbox public.$_"}{ok}, "passes $_") for qw(outbox as_text);
	$node->sql('ALTER TABLE as_text RENAME payload TO body');
	my $item = $pipeline->check->{'outbox public.as_text'};
	ok(!$item->{ok}, 'fails a table that has lost a column');
	like($item->{detail}, qr/"payload"/, 'and names it');
};

subtest 'a LATIN1 database' => sub {
	$node->create_database('latin', q{ENCODING 'LATIN1' TEMPLATE template0});
	my $latin = $node->create_pipeline(
		label => 'latin',
		database => 'latin',
		options => { 'outbox.emit' => 'true' });

	$latin->create_outbox_table('outbox');
	$latin->call('add_outbox', 'outbox');
	$latin->sql(
		"INSERT INTO outbox (aggregateid, type, payload)
		 VALUES (chr(233), chr(233), '\"' || chr(233) || '\"');
		 SELECT cdc_emit('@{[ $latin->route ]}', chr(233), chr(233), to_jsonb(chr(233)))");
	is_deeply(
		[ map { [ $_->key, $_->headers->{type}, $_->value ] } $latin->catch_up->events ],
		[ ([ "\xc3\xa9", "\xc3\xa9", qq{"\xc3\xa9"} ]) x 2 ],
		'rows and emitted events go out as UTF-8');
};

done_testing();
