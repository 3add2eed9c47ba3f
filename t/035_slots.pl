# cdc_slots() shows every slot in the cluster, from any database, and to pg_monitor.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $MB = 1024 * 1024;

my $node = OutboxCdc::Cluster->start_small('main');
$node->create_database('other');
$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY);
	  CREATE ROLE watcher IN ROLE pg_monitor;
	  SELECT pg_create_logical_replication_slot('debezium', 'pgoutput');
	  SELECT pg_create_physical_replication_slot('standby', true);
	  SELECT pg_create_physical_replication_slot('unused')});
my $pipeline = $node->create_pipeline(tables => ['items'], options => { 'wal.warn.size' => '1MB' });
my ($name, $ours) = ($pipeline->name, $pipeline->slot_name);

sub slots
{
	my ($columns) = @_;
	return [
		split /\n/,
		$node->sql("SET ROLE watcher; SELECT $columns FROM cdc_slots() ORDER BY slot_name", 'other')
	];
}

sub slot
{
	my ($slot_name) = @_;
	return ($node->rows("SELECT * FROM cdc_slots() WHERE slot_name = '$slot_name'", 'other'))[0];
}

is_deeply(
	slots('slot_name, slot_type, plugin, database, pipeline, active'),
	[
		"$ours|logical|outbox_cdc|postgres|$name|t", 'debezium|logical|pgoutput|postgres||f',
		'standby|physical||||f', 'unused|physical||||f'
	],
	'every slot is listed');
is(slot($ours)->{active_pid}, $pipeline->status->{worker_pid}, 'ours with its worker');
is($node->sql('SELECT count(*) FROM cdc_status()', 'other'), 0, 'cdc_status() is per database');

$pipeline->call('pause');
$node->write_unrelated_megabytes(6);
is_deeply(
	slots("retained_wal_bytes > 6 * $MB, lag_bytes > 6 * $MB, catalog_xmin_age > 0, health"),
	[ 't|t|t|warning', 't|t|t|ok', 't|t||ok', '|||ok' ],
	'each is measured, and ours is judged by its own limits');

subtest 'pg_monitor' => sub {
	my $writer = $node->session;
	my $pid = $writer->query_safe('SELECT pg_backend_pid()');
	my $blocked = $node->pipeline(label => 'blocked', tables => ['items']);

	$writer->query_safe('BEGIN; INSERT INTO items VALUES (1)');
	$node->sql($blocked->create_sql);
	$blocked->wait_for_status({ blocked_by_pid => $pid });
	is( $node->sql(
			"SET ROLE watcher;
			 SELECT blocked_by_pid FROM cdc_status() WHERE name = '@{[ $blocked->name ]}';
			 SELECT count(*) FROM cdc_history('$name') WHERE kind = 'gap';
			 SELECT ok FROM cdc_check('$name') WHERE item = 'brokers'"),
		"$pid\n0\nt",
		"sees another role's transaction, the history and the checks");
	$blocked->call('drop');
	$writer->quit;
};

my $limit = int(slot('debezium')->{retained_wal_bytes} / $MB) + 2;
$node->set('max_slot_wal_keep_size', "${limit}MB");
is_deeply(
	[ @{ slot('debezium') }{qw(health reason wal_limited_by)} ],
	[qw(warning wal_retention max_slot_wal_keep_size)],
	"a forgotten slot is a warning before the server's limit");

$node->write_unrelated_megabytes(4);
is(slot('debezium')->{health}, 'critical', 'critical past it');
$node->sql('CHECKPOINT');
is_deeply(slots('reason'), [ ('slot_invalidated') x 3 ], 'and then invalidated');

$node->sql((slot($_)->{hint} =~ /(SELECT .*\))/)[0]) for qw(debezium standby);
is_deeply($node->slot_names, [ $ours, 'unused' ], 'the hint drops it');
like(slot($ours)->{hint}, qr/cdc_resolve\('$name'/, 'but for ours it gives the way on');

done_testing();
