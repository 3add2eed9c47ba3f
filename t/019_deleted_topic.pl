# A topic that is deleted under a running pipeline is missing like any other, and is created again.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Proxy;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(tables => ['items']);
my $topic = $pipeline->topic('items');

$node->sql('INSERT INTO items VALUES (1)');
is_deeply(summaries($pipeline->delivered('items')), inserts(1), 'the topic is in use');

$kafka->run_tool('TopicCommand', [ '--delete', '--topic', $topic ]);
wait_until('the topic has gone', sub { !$kafka->topics->{$topic} });

$node->sql('INSERT INTO items VALUES (2), (3)');
$pipeline->catch_up;

# Row 1 may be sent again, too.
is_deeply(
	[ grep { $_ > 1 } map { $_->after->{id} } first_appearances($pipeline->records('items')) ],
	[ 2, 3 ],
	'later rows arrive in a new topic, with no help');
$pipeline->reaches_status({ state => 'streaming', health => 'ok' }, 'the pipeline is healthy');

subtest 'gone before its first record' => sub {
	my $proxy = OutboxCdc::Proxy->with_private_broker;

	$proxy->start('dry-run', '.public.items');
	my $unlucky = $node->create_pipeline(
		label => 'unlucky',
		tables => ['items'],
		broker => $proxy->broker,
		options => { 'snapshot.mode' => 'no_data' });
	$node->sql('INSERT INTO items VALUES (4)');
	$proxy->wait_for('dry run');
	is_deeply(summaries($unlucky->delivered('items')), inserts(4), 'it is created again');
};

done_testing();
