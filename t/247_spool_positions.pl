# Mismatches and lost slots with a spool: what it has is sent, and a gap covers only what is lost.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Spool;
use OutboxCdc::Stale;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main', 'max_worker_processes = 40',
	'max_replication_slots = 24', 'wal_keep_size = 0');
$node->allow_plugin;
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

my %no_offset = ('offset.storage' => 'none');
my %options = (
	early => {},
	early_trusting => { 'offset.mismatch.strategy' => 'trust_slot' },
	late => { 'offset.mismatch.strategy' => 'trust_offset' },
	late_trusting => { 'offset.mismatch.strategy' => 'trust_greater_lsn' },
	late_no_offset => {%no_offset},
	set_before => {},
	set_inside => {},
	set_at_end => { 'offset.mismatch.strategy' => 'trust_offset' },
	set_beyond => { 'offset.mismatch.strategy' => 'trust_greater_lsn' },
	lost_offset => {},
	other_topic => {},
	dropped => { delivery => 'exactly_once' },
	dropped_no_offset => {%no_offset},
	emitting => { 'outbox.emit' => 'true' },
	when_needed => { 'snapshot.mode' => 'when_needed' },
	released => {%no_offset},
	invalidated => {});
my %p = map {
	$_ => $node->pipeline(
		label => $_,
		tables => ['items'],
		options => { spool_early(), 'drift.action' => 'report', %{ $options{$_} } })
} keys %options;
my @all = values %p;
my %at;

sub insert
{
	my ($id) = @_;
	return $at{$id} =
	  $node->sql("BEGIN; INSERT INTO items VALUES ($id); SELECT pg_current_wal_insert_lsn(); COMMIT");
}

# Takes the items that Kafka is to have, and those in each gap.
sub goes_on
{
	my ($pipeline, $items, @gaps) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$pipeline->delivers_items($items, $pipeline->name . " delivers @$items");
	return is_deeply(gaps_cover($pipeline, \%at), \@gaps, @gaps ? "with a gap over @gaps" : 'with no gap');
}

sub stops
{
	my ($pipeline, $reason) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$pipeline->stops_with($reason);
	$pipeline->has_items([1], 'and sends nothing');
	return $pipeline;
}

# Kafka has item 1, the spools have 2 to 4, and the WAL has 5 and 6. The early slots skip item 2.
$node->sql(join ';', map { $_->create_sql } @all);
$_->catch_up for @all;
my $before_offset = insert(1);
my @early = @p{qw(early early_trusting)};
$_->catch_up->call('pause') for @all;
insert(2);
$_->advance_slot for @early;
my $nowhere = OutboxCdc::Broker::unused_address();
$node->sql(
	join ';',
	(map { $_->call_sql('alter', { 'kafka.bootstrap.servers' => $nowhere }) } @all),
	(map { $_->call_sql('resume') } @all));
insert(3);
my $after_3 = $node->wal_end;
insert(4);
$node->write_unrelated_megabytes(2);
spool_segment(\@all, 'INSERT INTO filler VALUES (repeat(1::text, 1000))');
$node->sql('SELECT cdc_pause(name) FROM cdc_status()');
insert(5);
my $after_5 = $node->wal_end;
$p{$_}->advance_slot for qw(late late_trusting late_no_offset);
$p{$_}->drop_slot for qw(dropped dropped_no_offset emitting when_needed);
$p{emitting}->sql($p{emitting}->emit_sql('kept'))
  if $node->wait_for(
	"count(confirmed_flush_lsn) = 1 FROM pg_replication_slots
	 WHERE slot_name = '@{[ $p{emitting}->slot_name ]}' AND NOT active");
insert(6);

like(
	$node->error_of($p{set_before}->call_sql('set_offset', $before_offset)),
	qr/55000: .* cannot replay/,
	"an offset before the spool's start is refused");
$p{set_inside}->call('set_offset', $after_3);
$p{set_at_end}->call('set_offset',
	$node->sql("SELECT end_lsn FROM outbox_cdc.spool WHERE pipeline = '@{[ $p{set_at_end}->offset_key ]}'"));
$p{set_beyond}->call('set_offset', $after_5);
$p{lost_offset}->overwrite_offset('');
$p{other_topic}->call('alter', { 'offset.topic' => $p{other_topic}->name . '.other' });
end_outage(@all);
$node->sql(join ';', map { $p{$_}->call_sql('resume') } grep { !/released|invalidated/ } keys %p);

subtest 'the slot was advanced before spooling began' => sub {
	stops($p{early}, 'slot_ahead_of_offset')->follow_hint(qr/cdc_resolve/);
	goes_on($_, [ 1, 3 .. 6 ], '2') for @early;
};

subtest "the slot is beyond the spool's end" => sub {
	stops($p{late}, 'slot_ahead_of_offset')->follow_hint(qr/cdc_resolve/);
	goes_on($p{$_}, [ 1 .. 4, 6 ], '5') for qw(late late_trusting late_no_offset);
	is(table_row($p{late}, 'items')->{sync_state}, 'stale', 'the table is stale');
};

subtest 'the offset is set' => sub {
	goes_on($p{set_before}, [ 1 .. 6 ]);
	stops($p{set_inside}, 'offset_ahead_of_slot')->follow_hint(qr/cdc_resolve/);
	goes_on($p{set_inside}, [ 1, 4 .. 6 ]);
	goes_on($p{set_at_end}, [ 1, 5, 6 ]);
	goes_on($p{set_beyond}, [ 1, 6 ]);
	is(table_row($p{$_}, 'items')->{sync_state}, 'stale', "$_ is stale") for qw(set_inside set_beyond);
};

subtest 'the offset is lost, or left behind' => sub {
	stops($p{lost_offset}, 'slot_ahead_of_offset')->follow_hint(qr/cdc_resolve/);
	goes_on($p{lost_offset}, [ 1 .. 6 ]);
	goes_on($p{other_topic}, [ 1 .. 6 ]);
};

subtest 'the slot is dropped' => sub {
	stops($p{$_}, 'slot_missing') for qw(dropped dropped_no_offset emitting);

	# This start waits after it has recorded the gap, and is cut short there.
	$node->require_absent_standby;
	$node->sql('SET synchronous_commit = local;' . $p{dropped}->call_sql('resolve', 'accept_gap'));
	my $worker = $p{dropped}->wait_for_status({ reason => 'waiting_for_standby' })->{worker_pid};
	is(scalar $p{dropped}->history('gap'), 1, 'the gap is recorded before anything is sent');
	$node->sql("SELECT pg_terminate_backend($worker, 60000)");
	$node->require_no_standby;

	$p{$_}->follow_hint(qr/accept_gap/) for qw(dropped_no_offset emitting);
	goes_on($p{$_}, [ 1 .. 4 ], '5 6') for qw(dropped dropped_no_offset);
	goes_on($p{emitting}, [ 1 .. 4, 6 ], '5');
	$p{emitting}->has_events(['kept'], 'and what was emitted into the new slot');

	is_deeply(
		summaries($p{when_needed}->delivered('items')),
		[ @{ inserts(1 .. 4) }, @{ reads(1 .. 6) } ],
		'when_needed sends the spool, and then every row');
};

subtest 'the slot is released, or invalidated' => sub {
	my ($released, $invalidated) = @p{qw(released invalidated)};

	$node->sql("SELECT cdc_drop(name) FROM cdc_status() WHERE name !~ '^(released|invalidated)'");
	$released->call('alter', { 'wal.limit.size' => '1MB', 'wal.limit.action' => 'release_slot' });
	$node->write_unrelated_megabytes(4);
	$node->wait_for('count(*) = 1 FROM pg_replication_slots');
	$node->set('max_slot_wal_keep_size', '1MB');
	$node->sql('CHECKPOINT');
	$node->set('max_slot_wal_keep_size', '-1');

	$invalidated->call('resume');
	stops($invalidated, 'slot_invalidated')->follow_hint(qr/accept_gap/);
	goes_on($invalidated, [ 1 .. 4 ], '5 6');
	$released->call('resolve', 'accept_gap');
	goes_on($released, [ 1 .. 4 ], '5 6', '5 6');
};

done_testing();
