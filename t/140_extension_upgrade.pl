# An extension that has been upgraded from any earlier version equals one installed afresh.
# What becomes of its rows and its work is the subject of t/141_update_from_release.pl.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

# A line for each thing about the extension that a script could get wrong, with no OIDs.
my $DESCRIPTION = q{
	WITH member AS (
		SELECT classid, objid FROM pg_depend, pg_extension e
		WHERE refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e' AND extname = 'outbox_cdc'),
	relation AS (SELECT c.* FROM pg_class c JOIN member ON (classid, objid) = (c.tableoid, c.oid))
	SELECT concat_ws(' ', pg_describe_object(classid, objid, 0),
					 (SELECT description FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0)))
	FROM member
	UNION ALL
	SELECT concat_ws(' ', translate(pg_get_functiondef(oid), E'\n', ' '), proacl)
	FROM pg_proc JOIN member ON (classid, objid) = (tableoid, oid)
	UNION ALL
	SELECT concat_ws(' ', nspname, nspacl) FROM pg_namespace JOIN member ON (classid, objid) = (tableoid, oid)
	UNION ALL
	SELECT concat_ws(' ', typname, typlen, typinput, typoutput, typacl)
	FROM pg_type JOIN member ON (classid, objid) = (tableoid, oid)
	UNION ALL
	SELECT concat_ws(' ', relname, relkind, relpersistence, relreplident, relrowsecurity, reloptions, relacl)
	FROM relation
	UNION ALL
	SELECT concat_ws(' ', relname, rank() OVER (PARTITION BY relname ORDER BY attnum), attname,
					 format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid), attacl)
	FROM relation r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
		 LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
	UNION ALL
	SELECT concat_ws(' ', relname, conname, pg_get_constraintdef(c.oid))
	FROM relation r JOIN pg_constraint c ON conrelid = r.oid
	UNION ALL
	SELECT concat_ws(' ', relname, seqtypid::regtype, seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle)
	FROM relation r JOIN pg_sequence ON seqrelid = r.oid
	UNION ALL
	SELECT pg_get_indexdef(indexrelid) FROM relation r JOIN pg_index ON indrelid = r.oid
	UNION ALL
	SELECT concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
	FROM relation r JOIN pg_trigger t ON tgrelid = r.oid AND NOT tgisinternal
	UNION ALL
	SELECT concat_ws(' ', 'dumped', tbl::regclass, condition)
	FROM pg_extension, unnest(extconfig, extcondition) AS dumped (tbl, condition)
	WHERE extname = 'outbox_cdc'
	ORDER BY 1};

my $node = OutboxCdc::Cluster->start_new('main');

sub described_after
{
	my ($statements) = @_;
	return [ split /\n/, $node->sql("BEGIN; $statements; $DESCRIPTION; ROLLBACK") ];
}

sub has_install_script
{
	my ($version) = @_;
	return $node->sql(
		"SELECT (pg_stat_file(setting || '/extension/outbox_cdc--$version.sql', true)).size > 0
		 FROM pg_config WHERE name = 'SHAREDIR'") eq 't';
}

my $fresh = described_after('');
my $default = $node->sql("SELECT default_version FROM pg_available_extensions WHERE name = 'outbox_cdc'");
my @earlier = split /\n/, $node->sql(
	"SELECT DISTINCT source FROM pg_extension_update_paths('outbox_cdc') WHERE source <> '$default' ORDER BY 1");

cmp_ok(scalar @earlier, '>', 0, 'there is an earlier version');

# Without one, a fresh install runs the update scripts too, and they are compared with themselves.
ok(has_install_script($_), "version $_ has a whole script") for @earlier, $default;

for my $version (@earlier)
{
	my $install = "DROP EXTENSION outbox_cdc; CREATE EXTENSION outbox_cdc VERSION '$version'";

	is_deeply(described_after("$install; ALTER EXTENSION outbox_cdc UPDATE"),
		$fresh, "objects updated from version $version");
}

for my $slip (
	'ALTER TABLE outbox_cdc.pipeline ADD COLUMN more int',
	'ALTER TABLE outbox_cdc.pipeline ALTER revision SET DEFAULT 2',
	'ALTER TABLE outbox_cdc.pipeline DROP CONSTRAINT pipeline_goal_check',
	'ALTER TABLE outbox_cdc.history DISABLE TRIGGER require_superuser',
	'ALTER SEQUENCE outbox_cdc.history_id_seq CACHE 10',
	'DROP INDEX outbox_cdc.snapshot_of_table',
	'GRANT EXECUTE ON FUNCTION cdc_resolve TO PUBLIC',
	'ALTER FUNCTION cdc_drop STRICT',
	'ALTER EXTENSION outbox_cdc DROP FUNCTION cdc_drop')
{
	isnt("@{ described_after($slip) }", "@$fresh", "it would notice: $slip");
}

subtest 'an update that has to wait' => sub {
	my $earlier = $node->session;

	$node->sql(
		"CREATE ROLE favoured;
		 ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO favoured;
		 ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO favoured;
		 DROP EXTENSION outbox_cdc; CREATE EXTENSION outbox_cdc VERSION '0.1'");
	$earlier->query_safe('BEGIN; SELECT FROM cdc_status()');
	my @waiting = map { $node->tolerant_session } 1, 2;
	$node->start_sql_until('Lock', $waiting[0], 'ALTER EXTENSION outbox_cdc UPDATE');
	$node->start_sql_until('Lock', $waiting[1], 'SELECT FROM cdc_status()');
	$earlier->quit;
	$_->query('SELECT 1') for @waiting;
	is_deeply([ map { $_->{stderr} } @waiting ], [ '', '' ], 'deadlocks with nothing that comes later');
	$_->quit for @waiting;
	is( $node->sql(
			q{SELECT bool_and(has_table_privilege('favoured', oid, 'SELECT')),
			         bool_or(has_table_privilege('favoured', oid, 'TRIGGER'))
			  FROM pg_class WHERE relnamespace = 'outbox_cdc'::regnamespace AND relkind = 'r'}),
		't|f',
		'and leaves a role its grants, but for TRIGGER');
};

done_testing();
