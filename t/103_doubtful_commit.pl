# Under delivery=exactly_once, a transaction whose fate is in doubt gets a new producer.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $kafka = OutboxCdc::Broker->start_private(
	'transaction.abort.timed.out.transaction.cleanup.interval.ms=100');
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql("CREATE TABLE items (id int PRIMARY KEY, body text DEFAULT repeat('x', 5000))");
my $pipeline =
  $node->create_pipeline(exactly_once('items', 'kafka.socket.timeout.ms' => 1000), broker => $kafka);

subtest 'a request goes unanswered' => sub {
	$node->sql('INSERT INTO items VALUES (1)');
	my $publisher = $pipeline->catch_up->status->{publisher_pid};

	$kafka->freeze;
	$node->sql('INSERT INTO items VALUES (2)');
	$pipeline->wait_for_status({ reason => 'kafka_unreachable' });
	$kafka->thaw;
	$pipeline->reaches_status(
		{ last_error => qr/went unanswered/, publisher_pid => sub { $_[0] != $publisher } },
		'the producer is replaced');
	$node->sql('INSERT INTO items VALUES (3)');
	$pipeline->delivers_items([ 1 .. 3 ], 'each event arrives once');
};

subtest 'a transaction times out' => sub {
	my $last = 2000;
	my $written = written_count($pipeline, 'items');

	$pipeline->call('alter', { slowly(), 'kafka.transaction.timeout.ms' => 3000 });
	my $publisher = $pipeline->catch_up->status->{publisher_pid};

	$node->sql("INSERT INTO items SELECT generate_series(4, $last)");
	wait_for_open_transaction($pipeline, 'items', $written);
	send_signal('STOP', $publisher);
	wait_until('the broker has aborted it', sub { has_no_open_transaction($pipeline, 'items') });
	send_signal('CONT', $publisher);
	$pipeline->reaches_status({ last_error => qr/has timed out/ }, 'the pipeline says so');

	$pipeline->call('alter', at_full_speed());
	is_deeply(row_ids($pipeline->delivered('items')), [ 1 .. $last ], 'each event arrives once');
	is_deeply($pipeline->history_kinds, [], 'it has not taken the timeout for a rival');
};

done_testing();
