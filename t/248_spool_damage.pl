# A damaged spool stops its pipeline, and is passed only with a recorded gap.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Record;
use OutboxCdc::Spool;
use OutboxCdc::Stale;
use Test::More;

my $SEGMENTS = 'outbox_cdc.spool_segment';

my $node = OutboxCdc::Cluster->start_new('main', 'max_worker_processes = 30',
	'max_replication_slots = 16', 'autovacuum = off', 'enable_seqscan = off');
$node->sql('CREATE TABLE items (id int PRIMARY KEY, body text)');

my %options = (
	first => {},
	middle => {},
	exact => { delivery => 'exactly_once' },
	last => {},
	altered => {},
	toast_rows => {},
	toast_page => {},
	row => { 'offset.mismatch.strategy' => 'trust_slot' },
	row_no_offset => { 'offset.storage' => 'none' },
	row_while_spooling => {},
	index_page => {},
	heap_page => {},
	truncated => {});
my %p = map {
	$_ => $node->pipeline(
		label => $_,
		tables => ['items'],
		options => { spool_early(), %{ $options{$_} } })
} keys %options;
my @all = values %p;
my %at;

# The body makes each segment large enough for TOAST.
sub insert_item
{
	my ($id) = @_;
	return "INSERT INTO items SELECT $id, string_agg(md5(random()::text), '') FROM generate_series(1, 1500)";
}

sub segment
{
	my ($label, $number) = @_;
	return "pipeline = '@{[ $p{$label}->offset_key ]}' AND number = $number";
}

sub ids_in
{
	my ($pipeline) = @_;
	return join ' ', map { $_->key =~ /(\d+)/ } $pipeline->records('items');
}

# Takes the items that Kafka has at the stop and at the end, and those in the gap.
sub passes_gap
{
	my ($label, $at_stop, $at_end, $gap) = @_;
	my $pipeline = $p{$label};

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$pipeline->reaches_status({ state => 'failed', reason => 'spool_damaged' }, "$label stops");
	is(ids_in($pipeline), $at_stop, 'with what precedes the damage delivered');
	$pipeline->follow_hint(qr/accept_gap/)->catch_up;
	is(ids_in($pipeline), $at_end, 'accept_gap sends the rest');
	is_deeply(gaps_cover($pipeline, \%at), [$gap], 'records the gap');
	return is(table_row($pipeline, 'items')->{sync_state}, 'stale', 'and leaves the table stale');
}

# Takes a table, and what to write at the start of some of its blocks while the server is down.
sub overwrite
{
	my ($table, %blocks) = @_;
	my $path = $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('$table')");

	$node->stop;
	open my $file, '+<:raw', $path or die "$path: $!";
	for my $block (keys %blocks)
	{
		seek $file, 8192 * $block, 0;
		print $file $blocks{$block};
	}
	close $file or die "$path: $!";
	return $node->start;
}

# Kafka has item 1, and segments 0 to 2 have items 2 to 4 with the outbox events b to d.
$node->sql(join ';', map { $_->create_sql } @all);
$p{middle}->create_outbox_table('events');
$p{middle}->catch_up->add_outbox('events', { 'outbox.retention' => '0' });
$_->catch_up for @all;
$node->sql(insert_item(1));
$_->catch_up for @all;
spool_in_outage(\@all);
$at{$_} = spool_segment(\@all, insert_item($_) . ';' . insert_sql('events', chr 96 + $_)) for 2 .. 4;

my $toast = $node->sql("SELECT reltoastrelid::regclass FROM pg_class WHERE oid = '$SEGMENTS'::regclass");

# A block in the middle of segment 1. Its first chunk is known by the frame's checksum.
sub toast_block
{
	my ($label) = @_;
	return $node->sql(
		"SELECT (ctid::text::point)[0] FROM $toast WHERE chunk_seq = 6 AND chunk_id = (
		   SELECT chunk_id FROM $toast, $SEGMENTS
		    WHERE @{[ segment($label, 1) ]} AND chunk_seq = 0
		      AND substr(chunk_data, 1, 16) = substr(frame, 1, 16))");
}

$node->sql("DELETE FROM outbox_cdc.spool WHERE pipeline = '@{[ $p{row_while_spooling}->offset_key ]}';
	DELETE FROM $SEGMENTS WHERE @{[ segment('row_while_spooling', 0) ]}");
$at{5} = spool_segment(\@all, insert_item(5));
$node->sql('SELECT cdc_pause(name) FROM cdc_status()');

$node->sql("DELETE FROM $SEGMENTS WHERE " . segment(@$_))
  for [ first => 0 ], [ middle => 1 ], [ exact => 2 ], [ last => 3 ];
$node->sql("UPDATE $SEGMENTS SET frame = set_bit(frame, 999, 1 - get_bit(frame, 999)) WHERE " . segment('altered', 1));
overwrite($toast, toast_block('toast_rows') => "\0" x 8192, toast_block('toast_page') => "\xFF" x 24);
$node->sql("DELETE FROM outbox_cdc.spool WHERE pipeline = '@{[ $p{$_}->offset_key ]}'") for qw(row row_no_offset);
$node->sql(insert_item(6));
end_outage(@all);
$node->sql("SELECT cdc_resume(name) FROM cdc_status() WHERE name !~ '^(index_page|heap_page|truncated)'");

subtest 'a segment is missing' => sub {
	passes_gap('first', '1', '1 3 4 5 6', '2 3');
	passes_gap('last', '1 2 3 4', '1 2 3 4 6', '4 5');
	passes_gap('exact', '1 2', '1 2 3 5 6', '3 4 5');
	passes_gap('middle', '1 2', '1 2 4 5 6', '2 3 4');

	$node->sql(insert_sql('events', 'e'));
	$p{middle}->delivers_events([qw(b d e)], 'an outbox event is lost too');
	ok($node->wait_for(q{NOT EXISTS (SELECT FROM events WHERE aggregateid = 'e')}), 'clean-up goes on');
	ok(scalar(grep { $_ eq 'c' } @{ keys_in($node, 'events') }), 'but leaves its row');
};

subtest 'a frame is damaged' => sub {
	passes_gap($_, '1 2', '1 2 4 5 6', '2 3 4') for qw(toast_rows toast_page);

	$p{altered}->reaches_status({ state => 'failed', reason => 'spool_damaged' }, 'one bit is enough');
	$p{altered}->follow_hint(qr/resnapshot/)->catch_up;
	is(ids_in($p{altered}), '1 2 4 5 6 1 2 3 4 5 6', 'resnapshot sends the rest, and then every row');
};

subtest "the spool's own row is missing" => sub {
	passes_gap($_, '1', '1 6', '2 3 4 5') for qw(row row_no_offset);
	passes_gap('row_while_spooling', '1', '1 3 4 5 6', '2 3');
	$p{row_no_offset}->call('pause');
	$p{row_no_offset}->call('resume');
	is(scalar $p{row_no_offset}->catch_up->history('gap'), 1, 'the loss is settled');
};

$node->sql("SELECT cdc_drop(name) FROM cdc_status() WHERE name !~ '^(index_page|heap_page|truncated)'");

subtest 'only the index is corrupt' => sub {
	my $pipeline = $p{index_page};

	overwrite("${SEGMENTS}_pkey", 1 => "\xFF" x 24);
	$pipeline->call('resume');
	$pipeline->stops_with('spool_damaged');
	$pipeline->follow_hint(qr/accept_gap/)->catch_up;
	is(ids_in($pipeline), '1 2 3 4 5 6', 'accept_gap loses nothing');
	is(scalar $pipeline->history('gap'), 0, 'and records no gap');
};

subtest 'a page of the table itself is corrupt' => sub {
	overwrite($SEGMENTS, 0 => "\xFF" x 24);
	$p{heap_page}->call('resume');
	passes_gap('heap_page', '1', '1 6', '2 3 4 5');
};

subtest 'the table is truncated' => sub {
	$node->sql("TRUNCATE $SEGMENTS");
	$p{truncated}->call('resume');
	passes_gap('truncated', '1', '1 6', '2 3 4 5');
};

done_testing();
