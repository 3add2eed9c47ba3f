# The CloudEvents SDK accepts rows and outbox events in both modes, under ids that survive a replay.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

sub attributes
{
	my ($name, @records) = @_;
	return map { $_->{attributes}{$name} } grep { $_->{attributes} } @records;
}

sub check_rows
{
	my ($pipeline, $rows) = @_;
	my $name = $pipeline->name;
	my %update = %{ $rows->[1]{attributes} };

	is_deeply(
		[ map { join ' ', $_->{data} ? $_->{data}{op} : 'tombstone', $_->{key} } @$rows ],
		[ 'r {"id":1}', 'u {"id":1}', 'd {"id":1}', 'tombstone {"id":1}', 'c {"id":2}' ],
		'keys and tombstones are as in JSON');
	is_deeply($rows->[1]{data}{after}, { id => 1, name => 'b"' }, 'the data is the envelope');

	my @time = gmtime $rows->[1]{data}{source}{ts_ms} / 1000;
	my $second = sprintf '%d-%02d-%02d %02d:%02d:%02d', $time[5] + 1900, $time[4] + 1, @time[ 3, 2, 1, 0 ];
	like(delete $update{time}, qr/^datetime $second.*\+00:00$/, 'the time is that of the commit');
	is_deeply(
		\%update,
		{
			specversion => '1.0',
			id => $rows->[1]{headers}{cdc_event_id},
			source => "/debezium/postgresql/$name",
			type => 'io.debezium.connector.postgresql.DataChangeEvent',
			datacontenttype => 'application/json',
			iodebeziumop => 'u',
			iodebeziumconnector => 'postgresql',
			iodebeziumname => $name,
			iodebeziumdb => 'postgres',
			iodebeziumschema => 'public',
			iodebeziumtable => 'items' },
		'the attributes are those of Debezium');
	return;
}

sub check_events
{
	my ($pipeline, $events, $emitted_id) = @_;
	my $source = '/debezium/postgresql/' . $pipeline->name;

	is_deeply(
		[ map { [ @{ $_->{attributes} }{qw(id source type datacontenttype)} ] } @$events ],
		[
			[ 1, "$source/public/out%20box", 'Created', 'application/json' ],
			[ 2, "$source/public/out%20box", 'io.debezium.connector.postgresql.DataChangeEvent', undef ],
			[ 1, "$source/public/texts", 'Created', 'text/plain; charset=utf-8' ],
			[ 1, "$source/public/blobs", 'Created', 'application/avro' ],
			[ $emitted_id, $source, 'Created', 'application/json' ]
		],
		'outbox events have their own ids and types');
	is_deeply(
		[ map { $_->{data} } @$events ],
		[ { a => 1 }, undef, 'some "text"', q{bytes b'\xff\x00'}, {} ],
		'and their payloads');
	is($events->[0]{attributes}{subject}, 'order', 'a ce_ header is an attribute');
	is($events->[0]{attributes}{time}, 'datetime 2024-01-02 03:04:05.678000+00:00',
		'the timestamp is the time');
	return;
}

$node->sql(<<'SQL');
CREATE TABLE items (id int PRIMARY KEY, name text);
CREATE TABLE twins (n int);
ALTER TABLE twins REPLICA IDENTITY FULL;
INSERT INTO items VALUES (1, 'a');
INSERT INTO twins VALUES (1), (1);
SQL

my %pipelines = map {
	$_ => $node->create_pipeline(
		label => $_,
		tables => [qw(items twins)],
		options => {
			format => 'cloudevents',
			'cloudevents.mode' => $_,
			'snapshot.mode' => 'initial',
			'outbox.emit' => 'true',
			'route.topic.replacement' => "outbox.event.${_}_$$" })
} qw(structured binary);
my @pipelines = values %pipelines;

$pipelines[0]->create_outbox_table($_) for '"out box"', 'texts', 'blobs';
$node->sql(<<'SQL');
ALTER TABLE "out box" ADD headers jsonb, ALTER payload DROP DEFAULT,
  ALTER payload TYPE jsonb USING NULL;
ALTER TABLE blobs ADD headers jsonb, ALTER payload DROP DEFAULT, ALTER payload TYPE bytea USING NULL;
SQL
for my $pipeline (@pipelines)
{
	$pipeline->call('add_outbox', $_) for qw(texts blobs);
	$pipeline->add_outbox('"out box"', { 'table.field.event.timestamp' => 'created_at' });
}

$node->allow_plugin;
$node->sql("SELECT pg_copy_logical_replication_slot('@{[ $_->slot_name ]}', 'copy_@{[ $_->name ]}')")
  for @pipelines;
$node->sql(<<'SQL');
UPDATE items SET name = 'b"';
UPDATE items SET id = 2;
INSERT INTO "out box" (aggregateid, payload, created_at, headers)
VALUES ('k', '{"a": 1}', '2024-01-02 03:04:05.678Z', '{"ce_subject": "order", "ce_id": "mine"}');
INSERT INTO "out box" (aggregateid, type) VALUES ('k', '');
INSERT INTO texts (aggregateid, payload) VALUES ('k', 'some "text"');
INSERT INTO blobs (aggregateid, payload, headers)
VALUES ('k', '\xff00', '{"content-type": "application/avro"}');
SQL
my $emitted_id = $node->sql($pipelines[0]->emit_sql('k'));

for my $mode (sort keys %pipelines)
{
	my $pipeline = $pipelines{$mode}->catch_up;
	my $name = $pipeline->name;
	my ($rows, $twins, $events) = consume('cloudevents', undef,
		(map { $pipeline->topic($_) } qw(items twins)), $pipeline->event_topic);

	subtest $mode => sub {
		is( $rows->[0]{headers}{'content-type'},
			$mode eq 'binary' ? 'application/json' : 'application/cloudevents+json; charset=UTF-8',
			'the content type says which mode it is');
		check_rows($pipeline, $rows);
		check_events($pipeline, $events, $emitted_id);
		is(scalar uniq(attributes('id', @$rows, @$twins)),
			6, 'ids differ, even of equal rows in a snapshot');

		my $replayed = $node->sql(
			"SELECT coalesce(r->'value'->>'id', r->'headers'->>'ce_id')
			 FROM pg_logical_slot_peek_changes('copy_$name', NULL, NULL, 'pipeline', '$name'),
			      CAST(data AS json) r");
		is_deeply(
			[ grep { $_ ne '' } split /\n/, $replayed ],
			[ attributes('id', @$rows[ 1 .. $#$rows ], @$events) ],
			'and are the same when the WAL is read again');
	};
}

done_testing();
