# What an operator sees after moving a slot or an offset by hand, and the ways on from there.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->allow_plugin;
$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE ROLE operator SUPERUSER');

# Returns a pipeline that has delivered item 1, and is paused before item 2.
sub paused_pipeline
{
	my ($label) = @_;

	$node->sql('SELECT cdc_drop(name) FROM cdc_status(); TRUNCATE items');
	my $pipeline = $node->create_pipeline(label => $label, tables => ['items']);
	$node->sql('INSERT INTO items VALUES (1)');
	$pipeline->catch_up->call('pause');
	$node->sql('INSERT INTO items VALUES (2)');
	return $pipeline;
}

sub skip_item_with_slot
{
	my ($pipeline, $id) = @_;

	$pipeline->call('pause');
	$node->sql("INSERT INTO items VALUES ($id)");
	$pipeline->advance_slot;
	return $pipeline->call('resume');
}

sub skip_item_with_offset
{
	my ($pipeline, $id) = @_;

	$pipeline->call('pause');
	$node->sql("INSERT INTO items VALUES ($id)");
	$pipeline->call('set_offset', $node->wal_end);
	return $pipeline->call('resume');
}

subtest 'pause, advance the slot, resume' => sub {
	my $pipeline = paused_pipeline('advanced');
	my $offset = $pipeline->status->{offset_lsn};
	my $slot = $pipeline->advance_slot;
	my $size = $node->sql("SELECT '$slot'::pg_lsn - '$offset'");

	$node->sql('INSERT INTO items VALUES (3)');
	$pipeline->call('resume');
	my $status = $pipeline->stops_with('slot_ahead_of_offset', 'the default is to stop');
	is_deeply(
		[ @$status{qw(offset_lsn confirmed_flush_lsn)} ],
		[ $offset, $slot ],
		'the status has both positions');
	like($status->{hint}, qr/$offset to $slot \($size bytes\)/, 'the hint has the gap');
	is($pipeline->call('wait'), 'f', 'cdc_wait() is false');

	$node->restart;
	is($pipeline->stops_with('slot_ahead_of_offset', 'a restart changes nothing')->{offset_lsn},
		$offset, 'and the offset is still shown');
	$pipeline->call('resume');
	$pipeline->stops_with('slot_ahead_of_offset', 'nor does cdc_resume()');
	like(
		$node->error_of($pipeline->call_sql('resolve', 'trust_offset')),
		qr/55000: trust_offset does not resolve slot_ahead_of_offset/,
		'an action that does not fit is refused');

	my $before = $node->sql('SELECT clock_timestamp()');
	$node->sql('SET ROLE operator; ' . $pipeline->call_sql('resolve', 'trust_slot'));
	$pipeline->delivers_items([ 1, 3 ], 'trust_slot goes on, with no snapshot');
	is( $node->sql(
			"SELECT kind, role, from_lsn, to_lsn FROM cdc_history('@{[ $pipeline->name ]}')
			 WHERE at BETWEEN '$before' AND now()"),
		"resolution|operator|$offset|$slot\ngap|operator|$offset|$slot",
		'the history has the time, the role and the range');

	skip_item_with_slot($pipeline, 4);
	$pipeline->stops_with('slot_ahead_of_offset', 'cdc_resolve() holds only once');
	$pipeline->follow_hint(qr/cdc_resolve/);
	$node->sql('INSERT INTO items VALUES (5)');
	$pipeline->delivers_items([ 1, 3, 5 ], "the hint's first command goes on");

	skip_item_with_slot($pipeline, 6);
	$pipeline->stops_with('slot_ahead_of_offset');
	$pipeline->follow_hint(qr/cdc_set_mismatch_strategy/)->catch_up;
	skip_item_with_slot($pipeline, 7);
	$node->sql('INSERT INTO items VALUES (8)');
	$pipeline->delivers_items([ 1, 3, 5, 8 ], 'its second holds for later gaps too');
	is(scalar $pipeline->history('gap'), 4, 'each gap is recorded once');
};

subtest 'a resolution that found nothing to resolve' => sub {
	my $pipeline = paused_pipeline('needless');

	$pipeline->call('resolve', 'trust_slot');
	$pipeline->delivers_items([ 1, 2 ], 'skips nothing');
	skip_item_with_slot($pipeline, 3);
	$pipeline->stops_with('slot_ahead_of_offset', 'and is not kept for later');
};

subtest 'the slot is dropped and created again' => sub {
	my $pipeline = paused_pipeline('recreated');

	$pipeline->drop_slot;
	$node->sql(
		"SELECT pg_create_logical_replication_slot('@{[ $pipeline->slot_name ]}', 'outbox_cdc')");
	$node->sql('INSERT INTO items VALUES (3)');
	$pipeline->call('resume');
	$pipeline->stops_with('slot_ahead_of_offset');
	$pipeline->call('set_mismatch_strategy', 'TRUST_Slot');
	$pipeline->delivers_items([ 1, 3 ], 'a strategy, in any case, retries');
	is_deeply($pipeline->history_kinds, [qw(failure gap)], 'the gap is recorded');
};

subtest 'cdc_set_offset()' => sub {
	my $pipeline = paused_pipeline('set');
	my $first_offset = $pipeline->slot_position;
	my $offset = $node->wal_end;

	$pipeline->call('set_offset', $offset);
	is_deeply(
		[ @{ $pipeline->status }{qw(state offset_lsn)} ],
		[ 'paused', $offset ],
		'shows at once, and does not resume');
	$pipeline->call('resume');
	$pipeline->stops_with('offset_ahead_of_slot');
	$pipeline->follow_hint(qr/cdc_set_offset/)
	  ->delivers_items([ 1, 2 ], 'the hint tells how to publish the difference');
	like(
		$node->error_of($pipeline->call_sql('set_offset', 'FFFF/0')),
		qr/55000: .* neither paused nor failed/,
		'it is refused while the pipeline runs');

	skip_item_with_offset($pipeline, 3);
	$pipeline->stops_with('offset_ahead_of_slot');
	$node->sql('INSERT INTO items VALUES (4)');
	$pipeline->follow_hint(qr/cdc_resolve/)->delivers_items([ 1, 2, 4 ], 'and how to skip it');
	skip_item_with_offset($pipeline, 5);
	$pipeline->stops_with('offset_ahead_of_slot', 'once');
	$node->sql('INSERT INTO items VALUES (6)');
	$pipeline->follow_hint(qr/cdc_set_mismatch_strategy/)
	  ->delivers_items([ 1, 2, 4, 6 ], 'or always');

	$pipeline->call('pause');
	like(
		$node->error_of($pipeline->call_sql('set_offset', $first_offset)),
		qr/55000: .* cannot replay/,
		'an offset before the slot is refused');
};

subtest 'an offset set back to an old copy of the slot' => sub {
	my $pipeline = paused_pipeline('rewound');
	my $slot = $pipeline->slot_name;

	$node->sql("SELECT pg_copy_logical_replication_slot('$slot', 'kept')");
	$pipeline->call('resume');
	$pipeline->catch_up->call('pause');
	$pipeline->drop_slot;
	$node->sql("SELECT pg_copy_logical_replication_slot('kept', '$slot')");
	$pipeline->call('resume');
	$pipeline->stops_with('offset_ahead_of_slot');
	$pipeline->follow_hint(qr/cdc_set_offset/)->delivers_items([ 1, 2, 2 ], 'publishes again');
	is(scalar first_appearances($pipeline->records('items')), 2, 'under the same event id');
};

subtest 'slot.seek.to.known.offset.on.start' => sub {
	my $pipeline = paused_pipeline('seek');
	my (undef, undef, $messages) = $node->psql('postgres',
		$pipeline->call_sql('alter', { 'slot.seek.to.known.offset.on.start' => 'true' }));

	like($messages, qr/WARNING: .* is deprecated\nHINT: .*trust_offset/, 'is deprecated');
	skip_item_with_offset($pipeline, 3);
	$node->sql('INSERT INTO items VALUES (4)');
	$pipeline->delivers_items([ 1, 4 ], 'trusts the offset');
	skip_item_with_slot($pipeline, 5);
	$pipeline->stops_with('slot_ahead_of_offset', 'and not the slot');

	$pipeline->call('set_mismatch_strategy', 'trust_slot');
	$pipeline->catch_up;
	skip_item_with_offset($pipeline, 6);
	$pipeline->stops_with('offset_ahead_of_slot', 'a strategy that is given overrides it');
};

done_testing();
