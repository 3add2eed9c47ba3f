# Commands that give a row a new xmin, or keep it from the WAL, never make it pass for delivered.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use Test::More;

my $AT_ONCE = { 'outbox.retention' => 0 };

my $node = OutboxCdc::Cluster->start_new('main');
my $pipeline = $node->create_pipeline(label => 'ddl');

# Once a later row of the table has gone, clean-up has seen the others and left them.
sub keeps
{
	my ($table, $keys, $test_name) = @_;

	$node->sql(insert_sql($table, 'marker'));
	$node->wait_for("NOT EXISTS (SELECT FROM $table WHERE aggregateid = 'marker')");
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(keys_in($node, $table), [ sort @$keys ], $test_name);
}

subtest 'a row from before capture' => sub {
	$pipeline->create_outbox_table('older');
	$node->sql(insert_sql('older', 'before'));
	$pipeline->add_outbox('older', $AT_ONCE);

	$node->sql(q{UPDATE older SET type = 'Corrected'});
	keeps('older', ['before'], 'stays after an UPDATE');
	$node->sql('ALTER TABLE older ADD COLUMN position bigserial');
	keeps('older', ['before'], 'and after a rewrite');
};

subtest 'partitions' => sub {
	$pipeline->create_outbox_table('parted', 'PARTITION BY LIST (aggregateid)');
	$node->sql('CREATE TABLE parted_rest PARTITION OF parted DEFAULT');
	$pipeline->add_outbox('parted', $AT_ONCE);

	$node->sql(
		join ';',
		q{CREATE UNLOGGED TABLE unlogged PARTITION OF parted FOR VALUES IN ('unlogged')},
		insert_sql('parted', 'unlogged'));
	keeps('parted', ['unlogged'], 'the rows of an unlogged one stay');
	$node->sql('ALTER TABLE unlogged SET LOGGED');
	keeps('parted', ['unlogged'], 'also once it is logged');

	$node->sql(
		join ';',
		'BEGIN; CREATE TABLE loaded (LIKE parted INCLUDING DEFAULTS); SAVEPOINT load',
		insert_sql('loaded', 'loaded'),
		q{RELEASE load; ALTER TABLE parted ATTACH PARTITION loaded FOR VALUES IN ('loaded'); COMMIT});
	keeps('parted', [qw(loaded unlogged)], 'so do those loaded by a subtransaction of the attach');
};

subtest 'a row written while ALTER PUBLICATION had yet to commit' => sub {
	my $own = $node->pipeline(label => 'own', options => { 'publication.name' => 'own' });
	my $altering = $node->session;
	my $captured_from = q{SELECT captured_from FROM outbox_cdc.table_options
	                       WHERE tbl = 'returning_table'::regclass};

	$own->create_outbox_table('returning_table');
	$node->sql(q{CREATE PUBLICATION own FOR TABLE returning_table WITH (publish = 'insert')});
	$own->create->add_outbox('returning_table', $AT_ONCE);
	keeps('returning_table', [], 'clean-up works');

	$node->sql('ALTER PUBLICATION own DROP TABLE returning_table');
	$altering->query_safe('BEGIN; ALTER PUBLICATION own ADD TABLE returning_table');
	$node->sql(insert_sql('returning_table', 'unpublished'));
	my $before = $node->sql($captured_from);
	$altering->query_safe('COMMIT');
	$altering->quit;
	$node->wait_for("($captured_from) > '$before'");
	keeps('returning_table', ['unpublished'], 'and leaves that row');
};

subtest 'a row written while the table was out of a published schema' => sub {
	my $own = $node->pipeline(label => 'schema', options => { 'publication.name' => 'by_schema' });
	my $moving = $node->session;
	my $writer = $node->session;

	$node->sql(
		q{CREATE SCHEMA inside; CREATE SCHEMA outside;
		  CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA inside WITH (publish = 'insert')});
	$own->create_outbox_table('inside.moved', 'PARTITION BY LIST (aggregateid)');
	$node->sql('CREATE TABLE leaf PARTITION OF inside.moved DEFAULT');
	$own->create->add_outbox('inside.moved', $AT_ONCE);

	$node->sql('ALTER TABLE inside.moved SET SCHEMA outside');
	$writer->query_safe(insert_sql('leaf', 'away'));

	# Having written to the partition before, this session needs no lock on its parent.
	$moving->query_safe('BEGIN; ALTER TABLE outside.moved SET SCHEMA inside');
	$node->start_sql($writer, "INSERT INTO leaf (id, aggregateid) VALUES (0, 'racing')");
	$node->wait_for(
		q{EXISTS (SELECT FROM pg_locks WHERE relation = 'leaf'::regclass AND NOT granted)
		  OR EXISTS (SELECT FROM leaf WHERE aggregateid = 'racing')});
	$moving->query_safe('COMMIT');
	$_->quit for $moving, $writer;
	keeps('inside.moved', ['away'], 'stays');
	$own->has_events([qw(racing marker)], 'and one that raced with its return is published');

	$node->sql(
		join ';',
		'CREATE TABLE outside.parent (LIKE inside.moved) PARTITION BY LIST (type)',
		q{ALTER TABLE outside.parent ATTACH PARTITION inside.moved FOR VALUES IN ('Created')},
		'ALTER TABLE outside.parent SET SCHEMA inside',
		insert_sql('inside.moved', 'covered'),
		'ALTER TABLE inside.parent SET SCHEMA outside');
	keeps('inside.moved', [qw(away covered)], 'so does one that went out as a change to a parent');
	$node->sql(
		join ';',
		'ALTER PUBLICATION by_schema ADD TABLE outside.parent',
		insert_sql('inside.moved', 'listed'),
		'ALTER PUBLICATION by_schema DROP TABLE outside.parent');
	keeps('inside.moved', [qw(away covered listed)], 'also if the publication named that parent');
	$node->sql(
		join ';',
		'ALTER TABLE outside.parent SET SCHEMA inside',
		insert_sql('inside.moved', 'detached'),
		'ALTER TABLE inside.parent DETACH PARTITION inside.moved CONCURRENTLY');
	keeps('inside.moved', [qw(away covered listed detached)], 'or the outbox is then detached');
	is_deeply([ grep { $_->key ne 'marker' && $_->key ne 'racing' } $own->events ],
		[], 'none of them was an event');
};

subtest 'a statement that names an outbox and does nothing' => sub {
	$node->sql('CREATE ROLE stranger');
	for my $statement (
		'ALTER TABLE IF EXISTS absent.older SET SCHEMA public',
		'ALTER TABLE IF EXISTS absent DETACH PARTITION older')
	{
		is( $node->sql(
				"SET ROLE stranger; BEGIN; $statement;
				 SELECT count(*) FROM pg_locks
				  WHERE pid = pg_backend_pid() AND relation = 'older'::regclass"),
			0,
			"$statement keeps no writer out");
	}
};

subtest 'a skipped event' => sub {
	$pipeline->create_outbox_table('skipping');
	$pipeline->add_outbox('skipping', $AT_ONCE);
	$node->sql(
		q{BEGIN; SAVEPOINT bad;
		  INSERT INTO skipping (aggregatetype, aggregateid) VALUES (NULL, 'skipped'); COMMIT});
	$node->sql(insert_sql('skipping', 'backlog'));
	$pipeline->wait_for_status({ reason => 'event_blocked' });
	$pipeline->follow_hint(qr/cdc_skip/);
	keeps('skipping', ['skipped'], 'keeps its own row, and not the backlog behind it');
};

subtest 'another role for a table with a backlog' => sub {
	$pipeline->create_outbox_table('recast');
	$node->sql('ALTER TABLE recast REPLICA IDENTITY FULL');
	$pipeline->add_outbox('recast')->call('pause');
	$node->sql(insert_sql('recast', 'waiting'));
	$pipeline->call('remove_table', 'recast');
	like($node->error_of($pipeline->call_sql('add_table', 'recast')),
		qr/55000.*cdc_wait/s, 'is refused');

	$pipeline->call('resume');
	is(($pipeline->catch_up->events)[-1]->key, 'waiting', 'until the event has gone out as one');
	is($node->error_of($pipeline->call_sql('add_table', 'recast')), '', 'and then allowed');
};

subtest 'many outboxes that are locked' => sub {
	my @tables = map { "locked_$_" } 1 .. 50;
	my $other = $node->create_pipeline(label => 'locked');
	my $locker = $node->session;

	$node->sql(
		join ';', 'BEGIN',
		(map { ("CREATE TABLE $_ (LIKE older)", $other->call_sql('add_outbox', $_, $AT_ONCE)) }
			  @tables),
		'COMMIT');
	$other->catch_up;
	$locker->query_safe('BEGIN; LOCK ' . join ', ', @tables);
	$node->wait_for(
		q{EXISTS (SELECT FROM pg_stat_activity
		           WHERE backend_type = 'outbox_cdc manager' AND wait_event = 'relation')});
	$pipeline->call('resume');
	$pipeline->catch_up;
	my @timeouts = $node->log_text =~ /clean-up again: .*lock timeout/g;
	cmp_ok(scalar @timeouts, '<', scalar @tables, 'a worker is restarted before all have been tried');
	$locker->quit;
};

done_testing();
