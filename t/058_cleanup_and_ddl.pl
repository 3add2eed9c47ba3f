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

done_testing();
