# Neither a move to another Kafka cluster nor a request to replay is a gap.
use strict;
use warnings;

use JSON::PP qw(encode_json);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Record;
use OutboxCdc::Registry;
use OutboxCdc::Snapshot;
use OutboxCdc::Spool;
use Test::More;

my $old = OutboxCdc::Broker->shared;
my $new = OutboxCdc::Broker->start_private;
my $node = OutboxCdc::Cluster->start_small('main');
my $OK = { state => 'streaming', health => 'ok' };

$node->sql('CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (1, 0), (2, 0)');

sub start_pipeline
{
	my ($label, %options) = @_;
	return $node->create_pipeline(label => $label, tables => ['items'], options => { 'snapshot.mode' => 'initial', %options });
}

sub move
{
	my ($pipeline, $broker, $options, @more) = @_;

	$pipeline->{broker} = $broker;
	$pipeline->call('move', { 'kafka.bootstrap.servers' => $broker->address, %{ $options // {} } }, @more);
	return $pipeline;
}

sub alarms
{
	my ($pipeline, $kinds) = @_;
	return [ map { $_->{detail} } grep { $_->{kind} =~ /\A($kinds)\z/ } $pipeline->history ];
}

subtest 'there and back' => sub {
	my $pipeline = start_pipeline('moved', delivery => 'exactly_once');

	$pipeline->create_outbox_table('outbox');
	$pipeline->add_outbox('outbox');
	$node->sql("INSERT INTO outbox (aggregateid) VALUES ('before')");
	$pipeline->delivers_events(['before'], 'the old cluster has an event');

	move($pipeline, $new);
	$node->sql("INSERT INTO outbox (aggregateid) VALUES ('after'); DELETE FROM items WHERE id = 2");
	topic_is_table($pipeline, 'items', 'the new cluster gets the rows');
	$pipeline->delivers_events(['after'], 'and only the new events');
	is_deeply(alarms($pipeline, 'gap|failure|problem'), [], 'with no gap, failure or problem');
	is(scalar $pipeline->history('move'), 1, 'the history has the move');
	$pipeline->reaches_status($OK, 'all is well');

	my $count = () = $pipeline->delivered('items');
	is(scalar(() = move($pipeline, $new)->delivered('items')), $count, 'a repeat sends nothing');
	is(scalar $pipeline->history('move'), 1, 'and is no move');

	topic_is_table(move($pipeline, $old), 'items', 'back on the old one, the row that was deleted meanwhile goes');
	is_deeply(alarms($pipeline, 'gap|failure'), [], 'with no gap or failure');
	$pipeline->reaches_status($OK, 'all is well again');
	$pipeline->call('drop');
};

subtest 'from a cluster that is gone, with a spool and another registry' => sub {
	my @registries = map { OutboxCdc::Registry->start_new } 1, 2;
	my $plain = start_pipeline('spooled', spool_early());
	my $avro = start_pipeline('avro', spool_early(), format => 'avro', 'schema.registry.url' => $registries[0]->url);

	spool_in_outage([ $plain, $avro ], 'INSERT INTO items VALUES (3, 0)');
	$registries[0]->stop;
	move($avro, $new, { 'schema.registry.url' => $registries[1]->url });
	is_deeply(
		summaries(move($plain, $new)->delivered('items')),
		[ @{ inserts(3) }, @{ reads(1, 3) } ],
		'the spool goes first, and then every row');
	is(scalar(() = $avro->delivered('items')), 3, 'also in Avro');
	$avro->call('verify');
	is($avro->catch_up->sql("SELECT missing, different, extra FROM cdc_tables() WHERE name = '@{[ $avro->name ]}'"),
		'0|0|0', 'which the new registry can read');
	for my $pipeline ($plain, $avro)
	{
		is_deeply(alarms($pipeline, 'gap|failure|problem'), [], 'there is no gap');
		$pipeline->call('drop');
	}
};

subtest 'only the brokers are changed' => sub {
	my $pipeline = start_pipeline('altered');

	for my $broker ($new, $old)
	{
		$node->sql('UPDATE items SET n = n + 1');
		$pipeline->catch_up->call('alter', { 'kafka.bootstrap.servers' => $broker->address });
		$pipeline->{broker} = $broker;
		unlike($pipeline->stops_with('slot_ahead_of_offset')->{hint}, qr/\b0 bytes/, 'the hint claims no empty loss');
		topic_is_table($pipeline->follow_hint(qr/cdc_move/), 'items', 'and names the call that moves it');
	}
	is_deeply(alarms($pipeline, 'gap'), [], 'there is no gap');
	$pipeline->call('drop');
};

subtest 'without a snapshot' => sub {
	my $pipeline = move(start_pipeline('bare'), $new, {}, 'false');

	$node->sql('INSERT INTO items VALUES (4, 0)');
	$pipeline->delivers_items([4], 'the new cluster gets only new changes');
	like($node->error_of($pipeline->call_sql('move', { 'no.such.option' => 1 })), qr/22023/, 'a bad option is refused');
	is(scalar $pipeline->history('move'), 1, 'and moves nothing');
	$pipeline->call('drop');
};

subtest 'a move hides no gap' => sub {
	my $pipeline = start_pipeline('gapped');

	$pipeline->call('pause');
	$node->sql('UPDATE items SET n = n + 1');
	$pipeline->advance_slot;
	$pipeline->call('resume');
	$pipeline->stops_with('slot_ahead_of_offset');
	move($pipeline, $new)->stops_with('slot_ahead_of_offset', 'the slot is still ahead in the new cluster');
	topic_is_table($pipeline->follow_hint(qr/trust_slot/), 'items', 'which gets the rows once it is trusted');
	is(scalar $pipeline->history('gap'), 1, 'and the gap is recorded');
	$pipeline->call('drop');
};

subtest 'during a dry run, as on a staging copy' => sub {
	my ($kept, $slotless) = map { start_pipeline($_) } qw(kept slotless);

	$slotless->call('pause');
	$slotless->drop_slot;
	$node->set('outbox_cdc.dry_run', 'on');
	move($_->catch_up, $new)->call('resume') for $kept, $slotless;
	$node->set('outbox_cdc.dry_run', 'off');
	topic_is_table($kept, 'items', 'one that had its slot goes on in the new cluster');
	$slotless->stops_with('slot_missing');
	topic_is_table($slotless->follow_hint(qr/accept_gap/), 'items', 'the other once its gap is accepted');
	$_->call('drop') for $kept, $slotless;
};

subtest 'replay' => sub {
	my $pipeline = start_pipeline('replayed');
	my $early = $pipeline->stored_offset->{lsn};
	my $set_back = sub {
		$pipeline->overwrite_offset(encode_json({ %{ $pipeline->stored_offset }, lsn => $early, slot_lsn => $early }));
	};

	$node->sql('UPDATE items SET n = n + 1');
	my $count = () = $pipeline->delivered('items');
	like(
		$node->error_of($pipeline->call_sql('set_offset', $early)),
		qr/55000: .*cannot replay.*let go of the changes.*SELECT cdc_snapshot/s,
		'cdc_set_offset refuses, and says why and what to do');

	$set_back->();
	$node->wait_for_log(qr/stores its offset again, which was set back/);
	$pipeline->catch_up->reaches_status($OK, 'a running pipeline puts its offset right');

	for my $action (qw(trust_slot resnapshot))
	{
		$pipeline->call('pause');
		$set_back->();
		$node->restart;
		$pipeline->call('resume');
		like($pipeline->stops_with('slot_ahead_of_offset')->{detail}, qr/set back.*cannot be replayed/, 'a stopped one says why it cannot');
		$count += 3 if $action eq 'resnapshot';
		is(scalar(() = $pipeline->follow_hint(qr/$action/)->delivered('items')), $count, "$action sends what it should");
	}
	is_deeply(alarms($pipeline, 'gap|repair'), [], 'none of this is a gap, or makes the table stale');
	$pipeline->reaches_status($OK, 'all is well');
};

done_testing();
