# Records that pass through the spool are those that would have been streamed, and a frame in the
# stored format keeps opening.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Registry;
use OutboxCdc::Spool;
use Test::More;

my $BULK_ROWS = 4000;
my $PREFIX = "same_$$";

my $kafka = OutboxCdc::Broker->shared;
my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');
my $began_ms = 1000 * time;

$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY, body text);
	  CREATE TABLE bulk (LIKE items INCLUDING ALL);
	  CREATE TABLE outbox (
	    id serial, aggregatetype text, aggregateid text, payload text, part int, note text,
	    sent timestamptz DEFAULT '2020-02-03 04:05:06+00')});

# An envelope in Avro has the time of processing where no pattern can take it out.
my %FORMATS = (
	json => {
		'provide.transaction.metadata' => 'true',
		'include.schema.changes' => 'true',
		'extended.headers.enabled' => 'true',
		'message.prefix.include.list' => 'note',
		'topic.shared' => "$PREFIX.everything",
		'topic.partitions' => 3 },
	avro => { $registry->options, flatten => 'true', 'add.headers' => 'op,lsn' },
	cloudevents => { format => 'cloudevents' });

# Only topic.shadow.prefix, which is in no record, tells the two pipelines of a format apart.
sub create
{
	my ($format, $way, %options) = @_;
	my $pipeline = $node->pipeline(
		label => "${format}_$way",
		tables => [ 'items', $format eq 'json' ? 'bulk' : () ],
		options => {
			'topic.prefix' => $PREFIX,
			'topic.shadow.prefix' => "${format}_${way}_$$.",
			'outbox.emit' => 'true',
			%{ $FORMATS{$format} }, %options });

	$node->sql($pipeline->create_sql);
	$pipeline->call(
		'add_outbox',
		'outbox',
		{
			'table.field.event.timestamp' => 'sent',
			'table.fields.additional.placement' => 'part:partition,note:header' });
	return $pipeline;
}

my %OUTAGE = (
	spool_early(),
	'spool.max.size' => '2MB',
	'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address());
my %RETURN = ('kafka.bootstrap.servers' => $kafka->address);

my %streamed = map { $_ => create($_, 'streamed') } keys %FORMATS;
my %spooled = map { $_ => create($_, 'spooled', %OUTAGE) } keys %FORMATS;
$_->catch_up for values %streamed;
$_->wait_for_status({ reason => 'kafka_unreachable' }) for values %spooled;

sub spool_of
{
	my ($pipeline) = @_;
	my ($spool) =
	  $node->rows("SELECT * FROM outbox_cdc.spool WHERE pipeline = '@{[ $pipeline->offset_key ]}'");

	return $spool;
}

$node->sql(
	q{INSERT INTO items VALUES (1, E'caf\u00e9\n'), (2, ''), (3, NULL);
	  UPDATE items SET id = 4 WHERE id = 1;
	  BEGIN;
	  DELETE FROM items WHERE id = 2;
	  INSERT INTO outbox (aggregatetype, aggregateid, payload, part, note)
	  VALUES ('order', 'a', '{"n":1}', 0, 'first'), ('order', '', NULL, 0, NULL), ('user', NULL, '', 0, '');
	  SELECT cdc_emit('order', 'b', 'Created', '{}');
	  SELECT pg_logical_emit_message(true, 'note', 'within');
	  ALTER TABLE items ADD extra int;
	  UPDATE items SET extra = 1 WHERE id = 3;
	  COMMIT;
	  SELECT pg_logical_emit_message(false, 'note', 'alone');
	  INSERT INTO items VALUES (5)});
spool_all($_) for values %spooled;

subtest 'a spooler is killed partway through a transaction' => sub {
	my $spool = spool_of($spooled{json});
	my $third = $spool->{next_segment} + 2;
	my $session = $node->session;

	# An uncommitted row takes the place of the transaction's third segment.
	$session->query_safe(
		"BEGIN; INSERT INTO outbox_cdc.spool_segment
		   (pipeline, number, first_lsn, last_lsn, first_commit_time, frame, revision)
		 VALUES ('$spool->{pipeline}', $third, '0/0', '0/0', now(), '', 0)");
	$node->sql("INSERT INTO bulk SELECT id, md5(id::text) FROM generate_series(1, $BULK_ROWS) id");
	ok( $node->wait_for(
			"next_segment = $third AND last_commit_lsn >= end_lsn
			 FROM outbox_cdc.spool WHERE pipeline = '$spool->{pipeline}'"),
		'the spool has its first part');
	$node->sql('SELECT pg_terminate_backend(' . $spooled{json}->status->{worker_pid} . ', 60000)');
	$session->query_safe('ROLLBACK');
	$session->quit;
	cmp_ok(spool_of(spool_all($spooled{json}))->{next_segment}, '>', $third + 1, 'then the rest');
};

sub comparable
{
	my ($record) = @_;
	my $headers = $record->headers;
	my $value = $record->value // 'null';

	$value =~ s/(?:,"ts_[mun]s":\d+){3}(?=\}+\z)//;
	$value =~ s/\A\{"op":"[sm]",\K"ts_ms":\d+,//;

	delete $headers->{'__debezium.context.runId'};

	# No worker knows the commit before its first one.
	$value =~ s/"sequence":"\[[^,]*,/"sequence":"[,/ if $value =~ /"table":"bulk"/;
	return join ' | ', $record->partition, $record->offset,
	  $record->timestamp < $began_ms ? $record->timestamp : 'when sent',
	  $record->key // 'null', $value, map { "$_=$headers->{$_}" } sort keys %$headers;
}

# By the topics' names without the pipeline's prefix.
sub contents
{
	my ($pipeline) = @_;
	my $prefix = $pipeline->catch_up->{options}{'topic.shadow.prefix'};

	return {
		map { $_ => [ sort map { comparable($_) } $kafka->records($prefix . $_) ] }
		map { /\A\Q$prefix\E(.*)/ } keys %{ $kafka->topics } };
}

$_->call('alter', \%RETURN) for values %spooled;
for my $format (sort keys %FORMATS)
{
	my $expected = contents($streamed{$format});

	is(scalar keys %$expected, $format eq 'json' ? 8 : 3, "$format has all of its topics")
	  or diag join ' ', keys %$expected;
	is_deeply(contents($spooled{$format}), $expected, 'and the same records from the spool');
}

sub crc32c
{
	my ($bytes) = @_;
	my $crc = 0xFFFFFFFF;

	for my $byte (unpack 'C*', $bytes)
	{
		$crc ^= $byte;
		$crc = ($crc >> 1) ^ ($crc & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	}
	return $crc ^ 0xFFFFFFFF;
}

sub stored_bytes
{
	my (@values) = @_;
	return join '', map { defined $_ ? pack('N/a*', $_) : pack('l>', -1) } @values;
}

# Users' databases hold such frames. If this fails, mend the code, and leave these bytes alone.
subtest 'a frame of version 1' => sub {
	my $pipeline = $spooled{avro};
	my $id = $pipeline->offset_key;
	my $topic = $pipeline->{options}{'topic.shadow.prefix'} . 'stored';

	$pipeline->call('alter', \%OUTAGE);
	$node->sql('INSERT INTO items VALUES (6)');
	spool_all($pipeline)->call('pause');
	$kafka->administer('topic', "${topic}_compacted", 'cleanup.policy=compact');

	my ($segment) = $node->rows(
		"SELECT number, first_lsn - '0/0' AS first, last_lsn - '0/0' AS last, 'items'::regclass::oid AS tbl
		 FROM outbox_cdc.spool_segment WHERE pipeline = '$id'");
	my ($end, $table) = @$segment{qw(last tbl)};
	my $record = sub {
		my ($number, @fields) = @_;
		return pack 'a Q> Q> q> l> N a N N N', 'R', $end - 8, $number << 4, @fields;
	};
	my $entries = join '',
	  pack('a Q>', 'B', $end),
	  pack('a N N Z*', 'T', 2, 1, 'stored'),
	  pack('a N/a*', 'S', qq{stored-value\0"long"}),
	  $record->(1, 1_500_000_000_000, 1, $table, 'c', 1, 0, 1),
	  stored_bytes('key', "\0\0\0\0\0\x54"), pack('n', 2), stored_bytes('a', '1', 'b', undef),
	  pack('a N N', 'O', $table, 3),
	  pack('a N N Z*', 'T', 0, 0, 'stored_compacted'),
	  (map {
		  (pack('a a Z*', 'C', $_->[1], 'public.items'),
			  $record->($_->[0], 0, -1, $table, 't', 2, 0, 0),
			  stored_bytes(undef, 'left out'), pack('n', 0))
	  } [ 2, 'k' ], [ 3, 'r' ], [ 4, 't' ]),
	  $record->(5, 0, -1, 0, "\0", 2, 0, 0), stored_bytes('gone', undef), pack('n', 0);

	# This is Zstandard's form for one block that is not compressed.
	my $rest = pack('C V C V', 1, 0xFD2FB528, 0xA0, length $entries)
	  . substr(pack('V', length($entries) << 3 | 1), 0, 3) . $entries;
	my $place = pack 'H32 Q> Q> Q>', $id =~ tr/-//dr, @$segment{qw(number first last)};
	my $frame = unpack 'H*', pack('N', crc32c($place . $rest)) . $rest;

	$node->sql("UPDATE outbox_cdc.spool_segment SET frame = '\\x$frame' WHERE pipeline = '$id'");
	$pipeline->call('alter',
		{ %RETURN, 'heartbeat.interval.ms' => 600_000, 'topic.heartbeat.name' => 'stored_compacted' });
	$pipeline->call('resume');
	$pipeline->catch_up;
	my @records = map { comparable($_) } map { $kafka->records($_) } $topic, "${topic}_compacted";

	is(scalar @records, 3, 'the records with conditions are left out');
	like($records[0], qr/\A1 \| 0 \| 1500000000000 \| key \| \0(?!\0{4}).{4}\x54 \| a=1 \| b=NULL\z/s,
		'a record has all of its fields');
	is($records[2], '0 | 1 | when sent | gone | null', 'and a tombstone has none');
	like($records[1], qr/\A0 \| 0 \| when sent \| .*$PREFIX/s, 'heartbeats do not wait for the drain');
};

done_testing();
