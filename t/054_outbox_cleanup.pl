# outbox.retention deletes delivered rows that are old enough, and disturbs nothing else.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Wait;
use Test::More;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime);

# Several rounds of clean-up.
my $QUIET_SECONDS = 4;

my $node = OutboxCdc::Cluster->start_new('main', 'autovacuum = off');
my $pipeline = $node->create_pipeline(label => 'cleanup');
my @published;

sub add_outbox
{
	my ($table, $retention) = @_;
	return $pipeline->call_sql('add_outbox', $table, { 'outbox.retention' => $retention });
}

sub insert
{
	my ($table, @keys) = @_;

	push @published, @keys;
	return insert_sql($table, @keys);
}

$pipeline->create_outbox_table($_) for qw(keyless aged kept audited stubborn);

subtest 'a retention of 0, on a table with no key' => sub {
	$pipeline->call('add_outbox', 'kept');
	$node->sql(
		join ';',
		insert('kept', 'kept'),
		add_outbox('keyless', 0),
		insert('keyless', 'at once'));
	comes_to_hold($node, 'keyless', [], 'a row from right after cdc_add_outbox() is deleted');

	$node->sql(insert('keyless', 1 .. 2500));
	comes_to_hold($node, 'keyless', [], 'so are more rows than a batch');
	is_deeply(keys_in($node, 'kept'), ['kept'], 'a table without the option keeps its rows');
};

subtest 'an interval' => sub {
	$node->sql(
		join ';',
		add_outbox('aged', '5 seconds'),
		q{INSERT INTO aged (aggregateid, created_at)
		  VALUES ('young', now() + interval '1 hour'), ('ageless', NULL),
		         ('old', now() - interval '1 hour'), ('ageing', now() - interval '3 seconds')});
	push @published, qw(young ageless old ageing);
	comes_to_hold($node, 'aged', [qw(young ageless)], 'rows go as they become old enough');

	$pipeline->create_outbox_table('dated');
	$node->sql('ALTER TABLE dated ADD written_at timestamptz');
	$pipeline->call('add_outbox', 'dated',
		{ 'outbox.retention' => '1 hour', 'outbox.retention.field' => 'written_at' });
	$node->sql(
		q{INSERT INTO dated (aggregateid, created_at, written_at)
		  VALUES ('lately', '2000-01-01', now()), ('long ago', now(), '2000-01-01')});
	push @published, 'lately', 'long ago';
	comes_to_hold($node, 'dated', ['lately'], 'outbox.retention.field names the column of their age');
};

subtest 'partitions' => sub {
	$pipeline->create_outbox_table('parted', 'PARTITION BY LIST (aggregateid)');
	$node->sql(
		join ';',
		q{CREATE TABLE parted_a PARTITION OF parted FOR VALUES IN ('a')},
		add_outbox('parted', 0),
		q{CREATE TABLE parted_rest PARTITION OF parted DEFAULT PARTITION BY HASH (id)},
		q{CREATE TABLE parted_leaf PARTITION OF parted_rest FOR VALUES WITH (MODULUS 1, REMAINDER 0)},
		insert('parted', qw(a b a c)));
	comes_to_hold($node, 'parted', [], 'are cleaned at every level, also those made later');
};

subtest 'a DELETE trigger' => sub {
	$node->sql(
		q{CREATE ROLE application;
		  CREATE TABLE audit (who name, is_superuser bool, became_superuser bool);
		  CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
		  DECLARE
		      became bool := true;
		  BEGIN
		      BEGIN
		          RESET ROLE;
		          RESET SESSION AUTHORIZATION;
		          became := (SELECT rolsuper FROM pg_roles WHERE rolname = current_user);
		      EXCEPTION WHEN insufficient_privilege THEN
		          became := false;
		      END;
		      INSERT INTO public.audit
		      SELECT rolname, rolsuper, became FROM pg_roles WHERE rolname = current_user;
		      RETURN NULL;
		  END $$;
		  CREATE TRIGGER audit AFTER DELETE ON audited FOR EACH ROW EXECUTE FUNCTION audit();
		  CREATE CONSTRAINT TRIGGER deferred AFTER DELETE ON audited INITIALLY DEFERRED
		      FOR EACH ROW EXECUTE FUNCTION audit();
		  ALTER TABLE audited OWNER TO application;
		  GRANT INSERT ON audit TO application});
	$node->sql(join ';', add_outbox('audited', 0), insert('audited', 'audited'));
	comes_to_hold($node, 'audited', [], 'does not keep the row');
	is( $node->sql('TABLE audit'),
		"application|f|f\napplication|f|f",
		"and runs as the table's owner, deferred or not");
};

subtest 'receipts' => sub {
	my $receipts = sub { "(SELECT count(*) FROM outbox_cdc.receipt WHERE tbl = '$_[0]'::regclass)" };

	$node->sql(
		join ';', 'BEGIN', insert('kept', 'outer'),
		'SAVEPOINT s', insert('kept', 'inner'), 'COMMIT',
		'SET synchronous_commit = off',
		'DO $$ BEGIN FOR i IN 1..1100 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$');
	$node->wait_for($receipts->('keyless') . ' = 0');
	cmp_ok($node->sql('SELECT ' . $receipts->('aged')), '>', 0, 'stay only while their rows do');

	$pipeline->catch_up;
	$node->restart;
	$pipeline->call('alter', { 'outbox.retention' => 0 });
	comes_to_hold($node, 'kept', [], 'serve after a restart, for a retention that is set later');
	$pipeline->call('alter', { 'outbox.retention' => undef });
};

ok( $node->wait_for("(SELECT n_dead_tup > 0 FROM pg_stat_user_tables WHERE relname = 'kept')"),
	'autovacuum is told of the deletes');

sub wal_comes_to_rest
{
	my ($last_seen, $since) = ('', 0);

	return eventually(
		sub {
			my $seen = $node->lsn('insert');
			my $now = clock_gettime(CLOCK_MONOTONIC);

			($last_seen, $since) = ($seen, $now) if $seen ne $last_seen;
			$now - $since > $QUIET_SECONDS;
		});
}

ok(wal_comes_to_rest(), 'with nothing to delete, the WAL comes to rest');

subtest 'outbox_cdc.enabled = off' => sub {
	$node->set('outbox_cdc.enabled', 'off');
	$pipeline->wait_for_status({ reason => 'disabled', worker_pid => undef });
	$node->sql(insert('keyless', 'while off'));
	ok(wal_comes_to_rest(), 'writes no WAL');
	is_deeply(keys_in($node, 'keyless'), ['while off'], 'and keeps the row that it has not delivered');
	$node->set('outbox_cdc.enabled', 'on');
	comes_to_hold($node, 'keyless', [], 'until it is on again');
};

subtest 'a clean-up that fails' => sub {
	$node->sql(
		q{CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
		      AS $$ BEGIN RAISE 'these rows stay'; END $$;
		  CREATE TRIGGER refuse BEFORE DELETE ON stubborn EXECUTE FUNCTION refuse()});
	$node->sql(add_outbox('stubborn', 0));
	my $worker = $pipeline->catch_up->status->{worker_pid};

	$node->sql(insert('stubborn', 'stubborn'));
	ok(eventually(sub { $node->log_text =~ /clean-up again: these rows stay/ }), 'is logged');
	$node->sql(insert('keyless', 'afterwards'));
	comes_to_hold($node, 'keyless', [], 'other tables are still cleaned');
	is_deeply(
		[ @{ $pipeline->status }{qw(state worker_pid)} ],
		[ 'streaming', $worker ],
		'and the same worker streams on');
};

$pipeline->delivers_events(\@published, 'every row was published, and no deletion');

done_testing();
