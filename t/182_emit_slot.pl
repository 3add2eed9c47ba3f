# cdc_emit() works whenever its pipeline can have a slot, and the status says when it cannot.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
my $pipeline = $node->pipeline(label => 'emit', options => { 'outbox.emit' => 'true' });
my @published;

$node->sql('CREATE TABLE orders (id serial)');

sub use_broker { return $pipeline->call('alter', { 'kafka.bootstrap.servers' => shift }); }

sub emits
{
	my ($key, $test_name) = @_;

	push @published, $key;
	$pipeline->{node}->wait_for(
		"EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '@{[ $pipeline->slot_name ]}'
		            AND confirmed_flush_lsn IS NOT NULL AND wal_status <> 'lost')");
	return is($pipeline->{node}->error_of($pipeline->emit_sql($key)), '', $test_name);
}

sub in_order_sql
{
	my ($key) = @_;
	return "BEGIN; INSERT INTO orders DEFAULT VALUES; @{[ $pipeline->emit_sql($key) ]}; COMMIT";
}

sub refusal_hint { return $node->sql(q{SELECT hint FROM cdc_problems() WHERE reason = 'emit_refused'}); }

subtest 'created paused' => sub {
	$node->sql(join ';', 'BEGIN', $pipeline->create_sql, $pipeline->call_sql('pause'), 'COMMIT');
	emits('paused', 'the call works');
	$pipeline->call('resume');
	$pipeline->delivers_events(\@published, 'and the event is kept');
};

subtest 'release_slot, while Kafka is away' => sub {
	use_broker(OutboxCdc::Broker::unused_address());
	$pipeline->call('alter', { 'wal.limit.size' => '2MB', 'wal.limit.action' => 'release_slot' });
	$node->write_unrelated_megabytes(3);
	$pipeline->wait_for_status({ state => 'failed', reason => 'slot_missing' });
	$node->wait_for(q{NOT EXISTS (SELECT FROM cdc_slots() WHERE retained_wal_bytes > 2e6)});
	emits('released', 'the call works with no command');

	$pipeline->call('resume');
	$pipeline->stops_with('slot_missing', 'the new slot does not hide the gap');
	$pipeline->follow_hint(qr/accept_gap/)->wait_for_status({ reason => 'kafka_unreachable' });
	emits('accepted', 'and after accept_gap');
	$pipeline->call('alter', { 'wal.limit.size' => undef, 'wal.limit.action' => undef });
	use_broker(OutboxCdc::Broker->shared->address);
	$pipeline->delivers_events(\@published, 'both events arrive');
	is(($pipeline->history('gap'))[-1]{to_lsn}, $pipeline->status->{start_lsn}, 'the gap is recorded');
	is($pipeline->status->{health}, 'ok', 'and the pipeline is well');
};

subtest 'a slot that is lost while the pipeline is paused' => sub {
	$pipeline->call('set_mismatch_strategy', 'trust_slot');
	$pipeline->catch_up->call('pause');
	$node->set('max_slot_wal_keep_size', '2MB');
	$node->write_unrelated_megabytes(5);
	$node->sql('CHECKPOINT');
	$node->set('max_slot_wal_keep_size', '-1');
	emits('invalidated', 'the call works');
	is_deeply(
		[ @{ $pipeline->status }{qw(state health reason)} ],
		[qw(paused critical slot_invalidated)],
		'the status still tells of the loss');
	$node->restart;
	$pipeline->call('resume');
	$pipeline->stops_with('slot_invalidated', 'which neither a restart nor a strategy ends');
	$pipeline->follow_hint(qr/accept_gap/)->delivers_events(\@published, 'the event is kept');
};

subtest 'where no slot can be had' => sub {
	my $old = $node->session;

	$pipeline->call('pause');
	$old->query_safe('BEGIN; SELECT pg_current_xact_id()');
	$pipeline->drop_slot;
	like($node->error_of(in_order_sql('refused')), qr/55000/, 'the call is refused');
	ok(eventually(sub { refusal_hint() =~ /transactions that were open/ }), 'the status says why');

	$old->query_safe('COMMIT');
	$old->quit;
	emits('unblocked', 'it works once the transaction has ended');
	is(refusal_hint(), '', 'as the status shows');
	$pipeline->call('resolve', 'accept_gap');
	$pipeline->delivers_events(\@published, 'only what was accepted arrives');
};

subtest 'the moment after release_slot' => sub {
	my $application = $node->tolerant_session;

	# Its own xid keeps the next slot from becoming ready.
	$pipeline->call('pause');
	$pipeline->call('alter', { 'wal.limit.size' => '2MB', 'wal.limit.action' => 'release_slot' });
	$application->query_safe('BEGIN; INSERT INTO orders DEFAULT VALUES; SET client_min_messages = error');
	my $position = $pipeline->slot_position;
	$node->write_unrelated_megabytes(3);
	is( $application->query(
			"DO \$\$ BEGIN WHILE EXISTS (SELECT FROM pg_replication_slots
			                            WHERE confirmed_flush_lsn = '$position')
			             LOOP PERFORM pg_sleep(0.01); END LOOP; END \$\$;
			 @{[ $pipeline->emit_sql('in the gap') ]} \\g /dev/null\n\\echo :SQLSTATE\n"),
		'00000',
		'a transaction that is under way does not fail');
	my $written = $application->query_safe('SELECT pg_current_wal_insert_lsn()');
	$application->query_safe('COMMIT');
	$application->quit;

	$pipeline->call('resolve', 'accept_gap');
	$pipeline->delivers_events(\@published, 'its event is given up');
	my $gap = ($pipeline->catch_up->history('gap'))[-1];
	is($node->sql("SELECT '$written'::pg_lsn BETWEEN '$gap->{from_lsn}' AND '$gap->{to_lsn}'"),
		't', 'within the recorded gap');
};

subtest 'restored from a base backup, which has no slot' => sub {
	$node->backup('backup');
	$node->stop;
	my $restored = $node->copy_from_backup('restored', 'backup');
	$restored->start;
	$pipeline = $pipeline->on($restored);
	$pipeline->stops_with('identity_changed');
	emits('restored', 'the call works before the adoption');
	$pipeline->follow_hint(qr/'adopt'/)->delivers_events(\@published, 'which publishes the event');
};

subtest 'a catalog that has not been updated' => sub {
	$pipeline->call('pause');
	$pipeline->sql(
		q{ALTER TABLE outbox_cdc.progress DROP slot_replaced_for;
		  UPDATE pg_extension SET extversion = '0.1' WHERE extname = 'outbox_cdc'});
	emits('old catalog', 'the call works');
	is($pipeline->status->{reason}, 'update_required', 'and so does the status');
};

done_testing();
