# What does and does not count as the loss of a topic, on a broker that compacts at once and creates
# topics unasked.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::User;
use OutboxCdc::Wait;
use Test::More;

my $other = OutboxCdc::Broker->start_private('auto.create.topics.enable=true', 'log.cleaner.backoff.ms=100');
my $node = OutboxCdc::Cluster->start_new('main');
my $user = OutboxCdc::User->new('mover');

$node->sql(
	'CREATE TABLE items (id int PRIMARY KEY, n int); CREATE TABLE unused (id int PRIMARY KEY);
	 INSERT INTO items VALUES (1, 0), (2, 0)');
my $pipeline = $node->pipeline(
	tables => [qw(items unused)],
	options => { %{ $user->options }, 'snapshot.mode' => 'initial', 'offset.storage' => 'none' });
my $topic = $pipeline->topic('items');

sub losses { return scalar grep { $_->{detail} =~ /^topic_deleted/ } $pipeline->history('problem'); }

sub restart
{
	$pipeline->call($_) for qw(pause resume);
	return $pipeline->catch_up;
}

$user->allow_pipelines($pipeline->name);
$pipeline->create;
$user->revoke('topic:' . $pipeline->name . '*:create,write');
restart();
is(losses(), 0, 'a topic that an ACL hides is not lost');

# The other cluster has a topic of that name, with more records and none at offset 0.
$other->administer('topic', $topic);
$other->produce($topic, map { [ '{"id":0}', '' ] } 1 .. 10);
$other->administer('cut', $topic);
$pipeline->call('alter',
	{ (map { $_ => undef } keys %{ $user->options }), 'kafka.bootstrap.servers' => $other->address });
$pipeline->{broker} = $other;
topic_is_table($pipeline, 'items', 'another cluster gets the rows');

$other->administer('delete', $topic);
$node->sql('UPDATE items SET n = 1 WHERE id = 1');
topic_is_table($pipeline, 'items', 'so does a topic that the broker may create again');
is(losses(), 2, 'each was a loss');

$other->administer('topic', $topic, qw(cleanup.policy=compact segment.ms=100 min.cleanable.dirty.ratio=0.001));
wait_until(
	'the first record has been compacted away',
	sub {
		$node->sql('UPDATE items SET n = n + 1');
		return ($pipeline->delivered('items'))[0]->offset > 0;
	});
restart();
is(losses(), 2, 'compaction is none');
ok(!$other->topics->{ $pipeline->topic('unused') }, 'looking for a topic does not create it');

done_testing();
