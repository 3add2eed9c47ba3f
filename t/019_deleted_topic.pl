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

subtest 'a new pipeline over the topic of an earlier one' => sub {
	my %options = ('snapshot.mode' => 'initial');
	my $again = $node->pipeline(label => 'again', tables => ['migrated'], options => \%options);
	my $up = sub {
		$node->sql("CREATE TABLE migrated (id int PRIMARY KEY); INSERT INTO migrated VALUES $_[0]");
		$again->create;
	};
	my $down = sub { $node->sql($again->call_sql('drop') . '; DROP TABLE migrated') };
	my $alarms = sub { scalar grep { $_->{detail} =~ /captured again/ } $again->history('problem') };
	my $keys = sub { [ sort keys %{ fold([ $again->records('migrated') ]) } ] };
	my $state = sub { $node->sql("SELECT sync_state FROM cdc_tables() WHERE name = '${\ $again->name}'") };

	$up->('(1), (2)');
	is($alarms->(), 0, 'a fresh topic is no cause');
	$kafka->produce($again->topic('migrated'), [ 'theirs', '{}' ]);

	$down->();
	$up->('(2), (3)');
	is_deeply($keys->(), [ 'theirs', '{"id":2}', '{"id":3}' ], 'only the key of the dropped row is deleted');
	is($state->(), 'in_sync', 'and cdc_wait() has waited for that');

	$down->();
	$options{'drift.action'} = 'report';
	$up->('(4)');
	is($state->(), 'stale', 'drift.action decides');
	$again->reaches_status({ health => 'warning', reason => 'unpublished_change' }, 'and the health shows it');

	$down->();
	$options{'snapshot.mode'} = 'no_data';
	$up->('(5)');
	is($alarms->(), 0, 'under no_data the topic is taken as it is');

	my $sharing = $node->create_pipeline(
		label => 'sharing',
		tables => ['migrated'],
		options => { 'snapshot.mode' => 'initial', topic => $again->topic('migrated') });
	is_deeply([ $sharing->history('problem') ], [], 'and so is one that is shared');
	$_->call('drop') for $sharing, $again;

	my $before = $keys->();
	my $shard = $node->create_pipeline(
		label => 'shard',
		tables => ['migrated'],
		options => { 'snapshot.mode' => 'initial', 'topic.prefix' => $again->name });
	$shard->reaches_status({ health => 'warning', reason => 'unpublished_change' }, 'a chosen prefix is reported');
	$shard->catch_up;
	is_deeply($keys->(), [ @$before, '{"id":5}' ], 'but its keys may be those of another server, and stay');
	$node->sql("SELECT cdc_verify('${\ $shard->name}', repair => true)");
	$shard->catch_up;
	is_deeply([ grep { /^\{"id":\d\}/ } @{ $keys->() } ], ['{"id":5}'], 'until a repair is asked for');
	$shard->reaches_status({ health => 'ok' }, 'which ends the warning');
	$shard->call('drop');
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
