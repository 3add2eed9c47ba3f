# A broker that does not answer is never taken to have no offset, and no crash while it is silent
# leaves a mismatch.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $kafka = OutboxCdc::Broker->start_private;
my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

my %shape = (broker => $kafka, tables => ['items']);
my $strict = $node->create_pipeline(%shape, label => 'strict');
my $trusting = $node->create_pipeline(
	%shape,
	label => 'trusting',
	options => { 'offset.mismatch.strategy' => 'trust_slot' });
my @pipelines = ($strict, $trusting);

sub all_wait_for_kafka
{
	$_->reaches_status({ state => 'retrying', reason => 'kafka_unreachable' }, 'it waits')
	  for @pipelines;
	return;
}

sub all_deliver
{
	my (@ids) = @_;

	$_->delivers_items(\@ids, 'it goes on') for @pipelines;
	is_deeply([ map { $_->history } @pipelines ], [], 'with no failure and no gap');
	return;
}

subtest 'frozen at the start' => sub {
	my $moved = $node->create_pipeline(%shape, label => 'moved');

	$_->call('pause') for @pipelines, $moved;
	$node->sql('INSERT INTO items VALUES (1)');
	$moved->advance_slot;
	$kafka->freeze;
	$_->call('resume') for @pipelines, $moved;
	all_wait_for_kafka();

	# This also takes long enough for the workers' first requests to time out.
	ok(!$strict->check->{brokers}{ok}, 'cdc_check() returns, and blames the brokers');
	$kafka->thaw;
	all_deliver(1);
	$moved->stops_with('slot_ahead_of_offset', 'a real mismatch is still found');
};

subtest 'absent at the start' => sub {
	$_->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() })
	  for @pipelines;
	$node->sql('INSERT INTO items VALUES (2)');
	all_wait_for_kafka();
	$_->call('alter', { 'kafka.bootstrap.servers' => $kafka->address }) for @pipelines;
	all_deliver(1, 2);
};

subtest 'a crash with an offset in flight' => sub {
	$kafka->freeze;

	# With no event to wait for, the offset is sent straight away.
	$node->write_unrelated_megabytes(1);
	all_wait_for_kafka();
	$node->sql('CHECKPOINT');
	$node->stop('immediate');
	$kafka->thaw;
	$node->start;
	$node->sql('INSERT INTO items VALUES (3)');
	all_deliver(1 .. 3);
};

subtest 'a crash with events in flight, and before a first offset' => sub {
	my $young = $node->pipeline(%shape, label => 'young');

	$kafka->freeze;
	$node->sql($young->create_sql);
	$young->wait_for_status({ start_lsn => qr{/} });
	$node->sql('INSERT INTO items VALUES (4)');
	all_wait_for_kafka();
	$node->stop('immediate');
	$node->start;
	$kafka->thaw;

	is_deeply(summaries(first_appearances($strict->delivered('items'))),
		inserts(1 .. 4), 'nothing is lost');
	$young->delivers_items([4], 'nor by the pipeline that had no offset');
	is_deeply([ map { $_->catch_up->history } @pipelines, $young ], [], 'there is no mismatch');
};

done_testing();
