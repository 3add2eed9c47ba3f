# A standby runs no pipeline. Once promoted it goes on by itself, if it has the slot and every
# commit that was published.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $primary = OutboxCdc::Cluster->start_small('primary');
$primary->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $original = $primary->create_pipeline(label => 'promoted', tables => ['items']);
my $slotless = $primary->create_pipeline(label => 'slotless', tables => ['items']);

# A cold copy has the slots, as a standby does whose slots are copied by some tool.
$primary->stop;
$primary->backup_fs_cold('backup');
$primary->start;
my $standby = $primary->copy_from_backup('standby', 'backup', has_streaming => 1);
my $pipeline = $original->on($standby);
$standby->start;

$primary->sql('INSERT INTO items VALUES (1)');
$_->catch_up for $original, $slotless;
$primary->wait_for_catchup($standby);

subtest 'on the standby' => sub {
	is_deeply(
		[ @{ $pipeline->status }{qw(state health reason worker_pid)} ],
		[ qw(paused ok standby), undef ],
		'cdc_status() points to the primary');
	is($standby->sql('SELECT count(*) FROM cdc_slots() WHERE retained_wal_bytes > 0'),
		2, 'cdc_slots() shows what the slots retain');
	ok($pipeline->check->{brokers}{ok}, 'cdc_check() reaches Kafka');
	like($standby->error_of($pipeline->call_sql('pause')), qr/25006/, 'changes are refused');

	my $failover = $original->check->{failover};
	ok(!$failover->{ok}, "the primary's cdc_check() warns that the slot is not copied");
	like($failover->{hint}, qr/slot_missing/, 'and says what would follow');
};

$_->call('pause') for $original, $slotless;
$primary->sql('INSERT INTO items VALUES (2)');
$primary->wait_for_catchup($standby);
$slotless->on($standby)->drop_slot;
$standby->stop;

subtest 'promoted, with the offset past the fork but no commit that it lacks' => sub {
	$_->call('resume') for $original, $slotless;
	$primary->write_unrelated_megabytes(1);
	$_->catch_up for $original, $slotless;
	$primary->stop;

	$standby->start;
	$standby->promote;
	$standby->sql('INSERT INTO items VALUES (3)');
	$_->on($standby)->call('resume') for $original, $slotless;
	$pipeline->delivers_items([ 1 .. 3 ], 'nothing is lost or repeated');
	is_deeply($pipeline->history_kinds, [], 'with no mismatch');
	is($pipeline->status->{epoch}, 1, 'in the same epoch');

	my $ids = event_ids($pipeline->records('items'));
	is_deeply($ids, [ sort @$ids ], 'event ids still sort in commit order');
	$standby->restart;
	$standby->sql('INSERT INTO items VALUES (4)');
	$pipeline->delivers_items([ 1 .. 4 ], 'the new server is the source from now on');
};

subtest 'promoted without the slot' => sub {
	my $promoted = $slotless->on($standby);

	$promoted->stops_with('slot_missing');
	$promoted->follow_hint(qr/accept_gap/)->catch_up;
	$standby->sql('INSERT INTO items VALUES (5)');
	$promoted->delivers_items([ 1, 2, 5 ], 'the hint goes on');
	is(scalar $promoted->history('gap'), 1, 'and records the gap');
};

subtest 'the old primary comes back' => sub {
	$primary->start;
	$primary->sql('INSERT INTO items VALUES (100)');
	$original->stops_with('identity_changed');
	$pipeline->delivers_items([ 1 .. 5 ], 'it publishes nothing');
};

subtest 'a running pipeline needs no command after a promotion' => sub {
	$primary->stop;
	$standby->stop;
	$standby->backup_fs_cold('backup');
	$standby->start;
	my $next = $standby->copy_from_backup('next', 'backup', has_streaming => 1);
	$next->start;

	$standby->sql('INSERT INTO items VALUES (6)');
	$pipeline->catch_up;
	$standby->wait_for_catchup($next);
	$standby->stop('immediate');
	$next->promote;
	$next->sql('INSERT INTO items VALUES (7)');
	$pipeline->on($next)->delivers_items([ 1 .. 7 ], 'nothing is lost or repeated');
};

done_testing();
