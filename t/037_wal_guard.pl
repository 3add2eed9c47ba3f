# The WAL guard warns, and releases the slot if asked to, whatever holds the pipeline up.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

is($node->sql(q{SELECT default_value FROM cdc_options() WHERE name = 'wal.warn.size'}),
	'1GB', 'the warning is on by default');

my %pipelines = map {
	$_ => $node->create_pipeline(
		label => $_,
		tables => ['items'],
		options => { 'wal.warn.size' => '2MB', 'wal.limit.size' => '5MB' })
} qw(paused stuck unreachable);
my @pipelines = @pipelines{ sort keys %pipelines };

$node->sql('INSERT INTO items VALUES (1)');
$_->catch_up for @pipelines;

sub log_lines
{
	my ($pipeline, $limit) = @_;
	my $name = $pipeline->name;
	my $warning = qr/WARNING:  pipeline "$name" retains .* more than $limit/;

	return scalar(() = $node->log_text =~ /$warning.*\n.*DETAIL.*\n.*HINT: .*cdc_drop/g);
}

sub use_broker
{
	my ($address) = @_;
	return $pipelines{unreachable}->call('alter', { 'kafka.bootstrap.servers' => $address });
}

$pipelines{paused}->call('pause');
send_signal('STOP', $pipelines{stuck}->status->{worker_pid});
use_broker(OutboxCdc::Broker::unused_address());
$node->sql('INSERT INTO items VALUES (2)');

subtest 'past wal.warn.size' => sub {
	$node->write_unrelated_megabytes(2);
	for my $pipeline (@pipelines)
	{
		is($pipeline->status->{health}, 'warning', $pipeline->name . ' is a warning');
		ok(eventually(sub { log_lines($pipeline, 'the warning size') }), 'the log has the fix');
	}
	is($pipelines{paused}->status->{reason}, 'wal_retention', 'the reason is wal_retention');
	$pipelines{unreachable}
	  ->reaches_status({ reason => 'kafka_unreachable' }, 'unless the cause is known');
};

subtest 'past wal.limit.size, with the action warn' => sub {
	$node->write_unrelated_megabytes(3);
	for my $pipeline (@pipelines)
	{
		is_deeply(
			[ @{ $pipeline->status }{qw(health reason)} ],
			[qw(critical wal_retention)],
			$pipeline->name . ' is critical');
		ok(eventually(sub { $pipeline->history('guard') }), 'the history says so');
	}
	is(scalar @{ $node->slot_names }, 3, 'the slots stay');
	$node->sql('CREATE ROLE application; GRANT ALL ON filler TO application');
	is($node->error_of(q{SET ROLE application; INSERT INTO filler VALUES ('')}),
		'', 'writes go on');
};

subtest 'with the action release_slot' => sub {
	for my $pipeline (@pipelines)
	{
		$pipeline->call('alter', { 'wal.limit.action' => 'release_slot' });
		$pipeline->reaches_status(
			{
				state => 'failed',
				reason => 'slot_missing',
				detail => qr/guard/,
				restart_lsn => undef
			},
			$pipeline->name . ' loses its slot');
		is_deeply($pipeline->history_kinds, [qw(guard failure guard gap)], 'that is recorded');
		is( ($pipeline->history('gap'))[0]{from_lsn},
			$pipeline->stored_offset->{lsn},
			'the gap begins at the offset');
	}
	is_deeply($node->slot_names, [], 'no slot is left');

	# The guard has looked many times since each size was passed.
	is_deeply(
		[ map { (log_lines($_, 'the warning size'), log_lines($_, 'wal.limit.size')) } @pipelines ],
		[ (1, 1) x 3 ],
		'each size was logged once');
};

subtest 'the way on' => sub {
	$_->follow_hint(qr/accept_gap/) for @pipelines;
	use_broker(OutboxCdc::Broker->shared->address);
	$_->catch_up for @pipelines;
	$node->sql('INSERT INTO items VALUES (3)');
	for my $pipeline (@pipelines)
	{
		$pipeline->delivers_items([ 1, 3 ], $pipeline->name . ' goes on');
		$pipeline->call('acknowledge', 'changes_lost');
		is($pipeline->catch_up->status->{health}, 'ok', 'and is healthy');
		is(scalar $pipeline->history('guard'), 2, 'the release was not followed by an all-clear');
	}
};

subtest 'release_slot, set beforehand, takes only the slot that is over its limit' => sub {
	$_->call('pause') for @pipelines{qw(paused unreachable)};
	$pipelines{stuck}->call('alter', { 'wal.limit.size' => '1MB' });
	send_signal('STOP', $pipelines{stuck}->catch_up->status->{worker_pid});
	$node->write_unrelated_megabytes(3);
	$pipelines{stuck}->wait_for_status({ reason => 'slot_missing', restart_lsn => undef });
	is_deeply(
		$node->slot_names,
		[ map { $_->slot_name } @pipelines{qw(paused unreachable)} ],
		'the others stay');
};

subtest 'release_slot and snapshot.mode=when_needed, with a transaction that stays open' => sub {
	my $open = $node->session;

	$_->call('drop') for @pipelines;
	my $pipeline = $node->create_pipeline(
		label => 'when_needed',
		tables => ['items'],
		options => {
			'snapshot.mode' => 'when_needed',
			'wal.limit.size' => '2MB',
			'wal.limit.action' => 'release_slot'
		});
	my $slot = "FROM pg_replication_slots WHERE slot_name = '@{[ $pipeline->slot_name ]}'";

	$pipeline->catch_up;
	$open->query_safe('BEGIN; INSERT INTO items VALUES (4)');
	$node->write_unrelated_megabytes(3);
	my $reserved = wait_until('the next slot waits',
		sub { $node->sql("SELECT restart_lsn $slot AND confirmed_flush_lsn IS NULL") });

	$node->write_unrelated_megabytes(3);
	ok(eventually(sub { $node->sql("SELECT restart_lsn > '$reserved' $slot") eq 't' }),
		'the next slot is released too, before it is ready');
	$open->query_safe('COMMIT');
	$open->quit;
	is_deeply(ids_read($pipeline->delivered('items')), [ 1 .. 3, 1 .. 4 ], 'and then every row is sent again unasked');

	# Kafka's absence keeps the resolution unused.
	my $release_after = sub {
		$pipeline->call('pause');
		$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() });
		$pipeline->call('resolve', shift);
		$node->write_unrelated_megabytes(3);
		$node->wait_for("NOT EXISTS (SELECT $slot)");
		$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
		return ids_read($pipeline->delivered('items'));
	};
	is_deeply($release_after->('accept_gap'), [ 1 .. 3, (1 .. 4) x 2 ],
		'an earlier accept_gap does not apply to a release');
	$pipeline->call('add_table', 'items', { 'snapshot.mode' => 'no_data' });
	is_deeply($release_after->('resnapshot'), [ 1 .. 3, (1 .. 4) x 3 ],
		'an earlier resnapshot does, and so takes in a table with no_data');

	$node->sql('ALTER TABLE outbox_cdc.skipped_event RENAME TO misplaced');
	$pipeline->call('resume');
	$pipeline->stops_with('worker_keeps_dying');
	$node->sql('ALTER TABLE outbox_cdc.misplaced RENAME TO skipped_event');
	$node->write_unrelated_megabytes(3);
	$pipeline->reaches_status({ state => 'failed', reason => 'slot_missing' },
		'one that had failed says that its slot is gone');
};

done_testing();
