# What cdc_apply() and repeated calls do to a pipeline that is running.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $pipeline = $node->pipeline;
my %options = ('kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address);
my %tables = (items => { 'column.exclude.list' => 'secret' });

sub apply_sql
{
	return $pipeline->call_sql('apply', { options => \%options, tables => \%tables });
}

subtest 'two deployments at once' => sub {
	my ($first, $second) = map { $node->tolerant_session } 1, 2;

	$first->query_safe(
		"BEGIN; CREATE TABLE items (id int PRIMARY KEY, secret text); INSERT INTO items VALUES (1, 'x');"
		  . apply_sql());
	$node->start_sql_until('Lock', $second, apply_sql());
	$first->query_safe('COMMIT');
	$second->query('SELECT 1');
	is($second->{stderr}, '', 'the second waits for the first, and succeeds');
	$_->quit for $first, $second;
	is($node->sql('SELECT revision FROM outbox_cdc.pipeline'), 1, 'with no change');
	is_deeply(summaries($pipeline->delivered('items')), ['r {"id":1}'], 'the row is sent once');
	unlike(($pipeline->records('items'))[0]->value, qr/secret/, "under the table's options");
};

subtest 'a repeat' => sub {
	my $worker = $pipeline->catch_up->status->{worker_pid};

	is($node->sql(apply_sql()), '', 'returns no row');
	$pipeline->call('create', '{items}', \%options);
	$pipeline->call('alter', \%options);
	$pipeline->call('add_table', 'items', $tables{items});
	is($pipeline->catch_up->status->{worker_pid}, $worker, 'and no call restarts the worker');
};

subtest 'drift' => sub {
	my $stale = sub {
		$node->sql(
			"BEGIN; @{[ apply_sql() ]};
			 SELECT 'stale:' || count(*) FROM cdc_tables() WHERE sync_state = 'stale'; COMMIT"
		) =~ s/.*stale://sr;
	};

	$options{'value.schemas.enable'} = 'true';
	$tables{items}{'value.schemas.enable'} = 'false';
	is($stale->(), 0, 'changes that cancel out leave a table in sync');
	$tables{items}{topic} = $pipeline->topic('moved');
	is($stale->(), 1, 'another topic makes it stale');
	is_deeply(summaries($pipeline->delivered('moved')), ['r {"id":1}'], 'and it is repaired');
};

subtest 'a call that waits for a drop' => sub {
	my ($first, $second) = map { $node->tolerant_session } 1, 2;
	my $raced = $node->pipeline(label => 'raced');
	my $apply = $raced->call_sql('apply', { options => \%options });
	my $drop = $raced->call_sql('drop', 'true');
	my $race = sub {
		$first->query_safe("BEGIN; $_[0]");
		$node->start_sql_until('Lock', $second, $_[1]);
		$first->query_safe('COMMIT');
		$second->query('SELECT 1');
	};

	$second->query_safe('SET client_min_messages = error;' . $apply);
	$race->($drop, $apply);
	is($raced->catch_up->status->{state}, 'streaming', 'cdc_apply() creates the pipeline again');
	$race->($drop, $drop);
	is($second->{stderr}, '', 'cdc_drop() with if_exists skips it');
	$_->quit for $first, $second;
};

# Returns a paused pipeline of new tables, so that what is written next is its backlog.
sub paused_pipeline
{
	my ($schema, $tables, $options) = @_;

	$node->sql(
		"CREATE SCHEMA $schema; SET search_path = $schema;
		 CREATE TABLE a (id int PRIMARY KEY, secret text);
		 CREATE TABLE b (LIKE a INCLUDING ALL); CREATE TABLE c (LIKE a INCLUDING ALL);
		 CREATE TABLE whole (LIKE a INCLUDING ALL) PARTITION BY LIST (id);
		 CREATE TABLE one PARTITION OF whole FOR VALUES IN (1);
		 CREATE TABLE rest PARTITION OF whole DEFAULT");
	my $paused = $node->create_pipeline(
		label => $schema,
		tables => [ map { "$schema.$_" } @$tables ],
		options => $options);
	$paused->call('pause');
	return $paused;
}

sub apply_tables_sql
{
	my ($target, @tables) = @_;
	my %plain = (
		'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address,
		'snapshot.mode' => 'no_data');

	return $target->call_sql('apply',
		{ options => \%plain, tables => { map { $_ => {} } @tables } });
}

subtest 'the backlog of a table that goes with its hiding options' => sub {
	my $hiding = paused_pipeline('hiding', [qw(a b c whole)], { 'column.exclude.list' => 'secret' });

	$hiding->call('alter', { 'table.exclude.list' => 'hiding.b,hiding.c,hiding.one' });
	$node->sql("INSERT INTO hiding.$_ VALUES (1, 'x'), (2, 'x')") for qw(a b c whole);
	$node->sql('DROP TABLE hiding.c;' . apply_tables_sql($hiding));
	$hiding->call('resume');
	is_deeply(
		[ map { $_->envelope->{after} } map { $hiding->delivered("hiding.$_") } qw(a whole) ],
		[ { id => 1 }, { id => 2 }, { id => 2 } ],
		'is sent without its hidden column and partition');
	is($hiding->status->{events_published}, 3, 'and not at all if it was excluded');
	$hiding->call('drop');
};

subtest 'the backlog of tables that pass from a list to their names' => sub {
	my $naming = paused_pipeline('naming', [], { 'schema.include.list' => 'naming' });
	my $early = $node->session;

	$node->sql("INSERT INTO naming.$_ VALUES (1)") for qw(a b whole);
	$early->query_safe('BEGIN; INSERT INTO naming.a VALUES (2)');
	$naming->call('add_table', 'naming.b');
	$node->sql('BEGIN; INSERT INTO naming.a VALUES (3);'
		  . apply_tables_sql($naming, map { "naming.$_" } qw(a b whole))
		  . '; INSERT INTO naming.a VALUES (4); COMMIT');
	$early->query_safe('COMMIT');
	$early->quit;
	$naming->call('remove_table', 'naming.b');
	$node->sql('INSERT INTO naming.b VALUES (2)');
	$naming->call('resume');
	is_deeply(summaries($naming->delivered('naming.a')), inserts(1, 3, 4, 2), 'is sent after cdc_apply()');
	is_deeply(summaries($naming->records('naming.whole')), inserts(1), 'also from partitions');
	is_deeply(summaries($naming->records('naming.b')),
		inserts(1), 'and after cdc_add_table(), up to a later removal');
	is($naming->status->{health}, 'ok', 'so no table is stale');
	$naming->call('drop');
};

done_testing();
