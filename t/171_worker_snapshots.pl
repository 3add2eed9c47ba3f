# Whenever a worker has read the catalog, it lets go of its snapshot before it waits.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $ROWS = 20_000;

my $node = OutboxCdc::Cluster->start_new('main', 'autovacuum = off');
$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE unrelated (n int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(
	tables => ['items'],
	options => { 'max.queue.size.in.bytes' => 65536 });

$node->sql('INSERT INTO items VALUES (0)');
my ($worker, $publisher) = @{ $pipeline->catch_up->status }{qw(worker_pid publisher_pid)};
my $before = $node->sql('SELECT clock_timestamp()');

# The catalog is read after the commit gate here, since a catalog's own entry has been invalidated.
kill 'STOP', $publisher;
$node->sql(
	"BEGIN;
	 INSERT INTO items VALUES (1);
	 ANALYZE pg_attribute, pg_index, pg_publication, items;
	 INSERT INTO items SELECT generate_series(2, $ROWS);
	 COMMIT");
$node->wait_for(q{cdc_metrics() ~ 'op="c"\} \d{3}'});
$node->wait_for("wait_event IS NOT NULL FROM pg_stat_activity WHERE pid = $worker");

is($node->sql("SELECT backend_xmin FROM pg_stat_activity WHERE pid = $worker"),
	'', 'a worker that waits inside a transaction has no xmin');
is($node->sql("SELECT xact_start > '$before' FROM pg_stat_activity WHERE pid = $worker"),
	't', 'its xact_start is that of the replay');
is($node->error_of($_), '', "$_ ends")
  for 'CREATE INDEX CONCURRENTLY ON unrelated (n)', 'REINDEX TABLE CONCURRENTLY items';
is($node->sql("SELECT xact_start IS NOT NULL FROM pg_stat_activity WHERE pid = $worker"),
	't', 'while the worker still waits');

kill 'CONT', $publisher;
is(scalar(() = $pipeline->delivered('items')), $ROWS + 1, 'every row arrives');

done_testing();
