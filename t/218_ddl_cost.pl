# Looking for drift stays cheap for a transaction that touches many tables, and a change to a type or
# to one partition does not make it look at all of them.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $tables = 1000;
my $node = OutboxCdc::Cluster->start_new('main', 'max_locks_per_transaction = 512', 'autovacuum = off');
$node->allow_plugin;
$node->sql(
	qq{CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE moody (m mood);
	   CREATE TABLE root (id int, a text, b numeric, c timestamptz) PARTITION BY LIST (id);
	   DO \$\$ BEGIN FOR i IN 1..$tables LOOP
	       EXECUTE format('CREATE TABLE t%s PARTITION OF root FOR VALUES IN (%1\$s)', i);
	   END LOOP; END \$\$;
	   CREATE PUBLICATION p FOR TABLE root, moody;
	   SELECT pg_create_logical_replication_slot('s', 'outbox_cdc')});

# The milliseconds of processor time that decoding the DDL takes, which other load hardly affects.
sub cost_of
{
	my ($ddl) = @_;

	$node->sql("CHECKPOINT; SELECT pg_replication_slot_advance('s', pg_current_wal_lsn()); $ddl");
	my (undef, undef, $stderr) = $node->psql('postgres',
		q{SET client_min_messages = log; SET log_executor_stats = on;
		  SELECT count(*) FROM pg_logical_slot_get_changes('s', NULL, NULL, 'publication.name', 'p')},
		on_error_die => 1);
	my @seconds = $stderr =~ /([\d.]+) s user, ([\d.]+) s system/g;
	my $cost = 1000 * ($seconds[-2] + $seconds[-1]);

	note "$cost ms: $ddl";
	return $cost;
}

my $all = cost_of('GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC');

cmp_ok($all / $tables, '<', 5, 'each table costs little');
cmp_ok(cost_of(q{ALTER TYPE mood RENAME VALUE 'sad' TO 'calm'}), '<', $all / 3, 'a type costs only its users');
cmp_ok(cost_of('CREATE TABLE t0 PARTITION OF root FOR VALUES IN (0)'), '<', $all / 3, 'and a partition not the others');

done_testing();
