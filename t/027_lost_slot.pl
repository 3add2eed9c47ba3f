# No strategy replaces a slot that was dropped or invalidated; only an operator does.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my @pipelines = $node->create_pipeline_per_strategy('lost', tables => ['items']);
push @pipelines,
  $node->create_pipeline(
	label => 'no_offset',
	tables => ['items'],
	options => { 'offset.storage' => 'none' });

sub accepts_gap
{
	my ($pipeline, $from) = @_;
	my $gaps = $pipeline->history('gap');

	$pipeline->follow_hint(qr/accept_gap/)->catch_up;
	my @gaps = $pipeline->history('gap');
	return is_deeply(
		[ map { @$_{qw(from_lsn to_lsn)} } @gaps[ $gaps .. $#gaps ] ],
		[ $from, $pipeline->status->{start_lsn} ],
		"the gap is from the old slot's position to the new one's");
}

sub overrun_slots
{
	$node->write_unrelated_megabytes(5);
	return $node->sql('CHECKPOINT');
}

subtest 'dropped' => sub {
	$node->sql('INSERT INTO items VALUES (1)');
	$_->catch_up->call('pause') for @pipelines;
	my %position = map { $_->name => $_->slot_position } @pipelines;

	$node->sql('INSERT INTO items VALUES (2)');
	$_->drop_slot for @pipelines;
	is_deeply(
		[ @{ $pipelines[0]->status }{qw(state health reason)} ],
		[qw(paused critical slot_missing)],
		'the status says so even while paused');

	$_->call('resume') for @pipelines;
	$_->stops_with('slot_missing') for @pipelines;
	is_deeply($node->slot_names, [], 'no slot is created');
	like(
		$node->error_of($pipelines[0]->call_sql('resolve', 'trust_slot')),
		qr/does not resolve slot_missing/,
		'trust_slot is refused');

	accepts_gap($_, $position{ $_->name }) for @pipelines;
	$node->sql('INSERT INTO items VALUES (3)');
	$_->delivers_items([ 1, 3 ], 'rows flow again') for @pipelines;
};

subtest 'invalidated' => sub {
	$_->call('pause') for @pipelines;
	my %position = map { $_->name => $_->slot_position } @pipelines;

	$node->sql('INSERT INTO items VALUES (4)');
	$node->set('max_slot_wal_keep_size', '2MB');
	overrun_slots();
	is_deeply(
		[ @{ $pipelines[0]->status }{qw(state health reason retained_wal_bytes)} ],
		[ qw(paused critical slot_invalidated), undef ],
		'the status says so even while paused');

	$_->call('resume') for @pipelines;
	$_->stops_with('slot_invalidated') for @pipelines;
	is( $pipelines[0]->status->{offset_lsn},
		$position{ $pipelines[0]->name },
		'the status shows how far delivery got');

	accepts_gap($_, $position{ $_->name }) for @pipelines;
	$node->sql('INSERT INTO items VALUES (5)');
	$_->delivers_items([ 1, 3, 5 ], 'rows flow again') for @pipelines;
};

subtest 'replaced, by a start that fails before it has recorded the gap' => sub {
	my $pipeline = $pipelines[-1];

	$pipeline->catch_up->call('pause');
	my $position = $pipeline->slot_position;
	$pipeline->drop_slot;
	$pipeline->call('resume');
	$pipeline->stops_with('slot_missing');
	$node->sql(q{ALTER TABLE outbox_cdc.history ADD CONSTRAINT hitch CHECK (kind <> 'gap') NOT VALID});
	$pipeline->follow_hint(qr/accept_gap/);
	$pipeline->stops_with('worker_keeps_dying');
	$node->sql('ALTER TABLE outbox_cdc.history DROP CONSTRAINT hitch');

	$pipeline->call('resume');
	$pipeline->stops_with('slot_missing', 'no new slot hides the gap');
	accepts_gap($pipeline, $position);
};

subtest 'invalidated under a worker that waits for Kafka' => sub {
	my ($pipeline, @others) = @pipelines;

	$_->call('drop') for @others;
	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() });
	$pipeline->wait_for_status({ reason => 'kafka_unreachable' });
	overrun_slots();
	$pipeline->stops_with('slot_invalidated', 'the news does not wait for Kafka');

	$pipeline->follow_hint(qr/accept_gap/);
	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	$pipeline->catch_up->sql('INSERT INTO items VALUES (6)');
	$pipeline->delivers_items([ 1, 3, 5, 6 ], 'a gap accepted meanwhile holds');
};

subtest 'replaced, while others read what the start is writing' => sub {
	my $pipeline = $pipelines[0];
	my $locker = $node->session;
	my $jobs = q{SELECT count(*) FROM cdc_snapshot_status() WHERE task = 'send'};

	$pipeline->catch_up->call('pause');
	$pipeline->drop_slot;
	$pipeline->call('resume');
	$pipeline->stops_with('slot_missing');
	$node->sql(
		q{ALTER TABLE outbox_cdc.history ADD CONSTRAINT gate
		    CHECK (kind <> 'gap' OR pg_advisory_xact_lock(1) IS NOT NULL) NOT VALID});
	$locker->query_safe('SELECT pg_advisory_lock(1)');
	$pipeline->call('resolve', 'resnapshot');
	$node->wait_for(
		q{EXISTS (SELECT FROM pg_stat_activity
		           WHERE backend_type = 'outbox_cdc worker' AND wait_event = 'advisory')});
	$node->sql('SELECT pg_current_xact_id()');
	is($node->sql($jobs), 0, 'its snapshot is not seen early');
	$locker->quit;
	$pipeline->catch_up;
	is($node->sql($jobs), 1, 'and is not lost');
};

done_testing();
