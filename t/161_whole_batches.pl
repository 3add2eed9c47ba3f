# Each batch costs a request, so a small transaction is seldom cut in two.
use strict;
use warnings;

use List::Util qw(sum0);
use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Wait;
use Test::More;

my $ROWS = 20;
my $TRANSACTIONS = 400;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id serial PRIMARY KEY)');

# With so small a queue, each frame finds librdkafka idle.
my $pipeline = $node->create_pipeline(
	tables => ['items'],
	options => { 'max.queue.size.in.bytes' => 65_536, 'kafka.debug' => 'msg' });
my $topic = $pipeline->topic('items');

sub batch_sizes
{
	return [ $node->log_text =~ /\Q$topic\E \[0\]: Produce MessageSet with (\d+) message/g ];
}

write_backlog($pipeline, ("INSERT INTO items SELECT FROM generate_series(1, $ROWS)") x $TRANSACTIONS);
my $sizes = wait_until('every row is in a batch',
	sub { my $now = batch_sizes(); sum0(@$now) >= $ROWS * $TRANSACTIONS && $now });
my $sent = 0;
my $cuts = grep { ($sent += $_) % $ROWS != 0 } @$sizes;

note "batch sizes: @$sizes";
cmp_ok(scalar @$sizes, '>=', 20, 'the backlog takes many batches');
cmp_ok($cuts, '<', @$sizes / 4, 'and few of them end within a transaction');
$pipeline->delivers_items([ 1 .. $ROWS * $TRANSACTIONS ], 'every row arrives');

done_testing();
