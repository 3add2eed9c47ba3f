# A server that cannot run a pipeline says what to change, and making that change is enough.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new(
	'main',
	"shared_preload_libraries = ''",
	'wal_level = replica',
	'max_replication_slots = 1',
	'max_worker_processes = 2');
my $pipeline = $node->pipeline(tables => ['items']);

sub restart_with
{
	my (@settings) = @_;

	$node->configure(@settings);
	$node->restart;
	return;
}

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

like($node->error_of($pipeline->create_sql), qr/HINT: .*shared_preload_libraries/, 'not preloaded');
restart_with("shared_preload_libraries = 'outbox_cdc'");

like($node->error_of($pipeline->create_sql), qr/HINT: .*wal_level = logical/, 'wal_level too low');
restart_with('wal_level = logical');

$node->sql(q{SELECT pg_create_physical_replication_slot('squatter')});
like($node->error_of($pipeline->create_sql), qr/HINT: .*max_replication_slots/, 'no free slot');
$node->sql(q{SELECT pg_drop_replication_slot('squatter')});

# Another extension's worker, here the built-in logical replication launcher, counts too.
$node->wait_for(q{'logical replication launcher' IN (SELECT backend_type FROM pg_stat_activity)});
my ($needed) =
  $node->error_of($pipeline->create_sql) =~ /HINT: .*max_worker_processes.* at least (\d+)/;
is($needed, 4, 'no free worker');
restart_with("max_worker_processes = $needed");

$pipeline->create->sql('INSERT INTO items VALUES (1)');
is_deeply(summaries($pipeline->delivered('items')), inserts(1), 'following the hints is enough');

restart_with('outbox_cdc.max_pipelines = 1');
like(
	$node->error_of($node->pipeline(label => 'second', tables => ['items'])->create_sql),
	qr/already has 1 pipeline.*HINT: .*outbox_cdc\.max_pipelines/s,
	'one pipeline too many');

for my $workers ($needed - 1, $needed - 2)
{
	restart_with("max_worker_processes = $workers");
	$pipeline->reaches_status(
		{ state => 'retrying', reason => 'no_free_worker', hint => qr/max_worker_processes/ },
		"with only $workers workers left, the status names the fix");
}

restart_with("shared_preload_libraries = ''", "max_worker_processes = $needed");
is($node->error_of('INSERT INTO items VALUES (2)'),
	'', 'writes work once the library is not preloaded');
like(
	$node->error_of('SELECT * FROM cdc_status()'),
	qr/HINT: .*shared_preload_libraries/,
	'the status names the fix');

restart_with("shared_preload_libraries = 'outbox_cdc'");
is_deeply(summaries($pipeline->delivered('items')), inserts(1, 2), 'and nothing is lost');

done_testing();
