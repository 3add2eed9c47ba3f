# A table's topic that is deleted is created again, and gets the table's rows with no help.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Proxy;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE others (LIKE items INCLUDING ALL)');
my $pipeline =
  $node->create_pipeline(tables => [qw(items others)], options => { 'snapshot.mode' => 'initial' });
my $topic = $pipeline->topic('items');

sub losses
{
	my ($of) = @_;
	return scalar grep { $_->{detail} =~ /^topic_deleted/ } $of->history('problem');
}

sub while_paused
{
	my ($work) = @_;

	$pipeline->call('pause');
	$node->wait_for_workers_to_exit;
	$work->();
	return $pipeline->call('resume');
}

$node->sql('INSERT INTO items VALUES (1); INSERT INTO others VALUES (1)');
wait_until('the first row has arrived', sub { $pipeline->records('items') });

$kafka->administer('delete', $topic);
$node->sql('INSERT INTO items VALUES (2), (3)');
topic_is_table($pipeline, 'items', 'a topic that is deleted while it is in use is filled again');
is(losses($pipeline), 1, 'the history says why');

$kafka->administer('delete', $topic);
topic_is_table($pipeline, 'items', 'cdc_wait() waits for the repair of an idle table');

$kafka->administer('delete', $topic);
ok(eventually(sub { $pipeline->records('items') == 3 }), 'which needs no cdc_wait() either');
$pipeline->catch_up;

while_paused(
	sub {
		$kafka->administer('delete', $topic);
		$kafka->administer('topic', $topic);
		$kafka->produce($topic, map { [ '{"id":0}', '' ] } 1 .. 10);
	});
topic_is_table($pipeline, 'items', 'someone else has created it again and written more than it had');
is(losses($pipeline), 4, 'each loss was found once');
$pipeline->reaches_status({ state => 'streaming', health => 'ok' }, 'the pipeline is healthy');

# A worker that exits for a lost topic may not get to a checkpoint, so the insert can come again.
is_deeply([ uniq @{ summaries($pipeline->records('others')) } ], inserts(1), 'the other table was left alone');

$kafka->administer('cut', $topic);
$pipeline->catch_up;
while_paused(sub { $node->sql('INSERT INTO items VALUES (10)') });
is_deeply(summaries($pipeline->delivered('items')), inserts(10), 'retention is no loss');
is(losses($pipeline), 4, 'and is not reported as one');
$pipeline->call('drop');

subtest 'a topic that tables share, under exactly_once' => sub {
	my $shared = $node->create_pipeline(
		label => 'shared',
		tables => [qw(items others)],
		options => {
			delivery => 'exactly_once',
			'snapshot.mode' => 'initial',
			topic => '{prefix}.all',
			'key.enforce.uniqueness' => 'true' });

	$kafka->administer('delete', $shared->name . '.all');
	$node->sql('INSERT INTO items VALUES (11)');
	$shared->catch_up;
	is(scalar keys %{ fold([ $kafka->records($shared->name . '.all') ]) }, 6, 'gets the rows of both');
	$shared->call('drop');
};

subtest 'drift.action=report' => sub {
	my $reporting = $node->pipeline(label => 'report', tables => ['others']);

	# The pipeline never writes to this topic, which was there before it.
	$kafka->administer('topic', $reporting->topic('others'));
	$kafka->produce($reporting->topic('others'), [ '{"id":0}', '' ]);
	$reporting->create;
	$kafka->administer('delete', $reporting->topic('others'));
	$reporting->reaches_status({ reason => 'topic_deleted', detail => qr/table public.others/ },
		'the table is stale');
	is_deeply([ $reporting->delivered('others') ], [], 'and nothing is sent');
	$reporting->call('drop');
};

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
