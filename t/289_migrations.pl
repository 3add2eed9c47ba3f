# One migration, up and down in one transaction, in production and in test databases of its server.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql("CREATE DATABASE $_") for qw(ci test production);
my $production = $node->pipeline(database => 'production');
my $test = $node->pipeline(database => 'test');
my $name = $production->name;
my %options = (
	'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address,
	'slot.name' => $production->slot_name,
	delivery => 'exactly_once',
	'outbox.emit' => 'true');
my $down = $production->call_sql('drop', 'true') . '; DROP TABLE items; DROP EXTENSION outbox_cdc;';

sub apply_sql
{
	my (%more) = @_;
	return $production->call_sql('apply',
		{ options => { %options, %more }, tables => { items => {} } });
}

# It writes a row, which shows where a record is from.
sub up
{
	my ($id, %more) = @_;
	return "CREATE EXTENSION IF NOT EXISTS outbox_cdc; CREATE TABLE items (id int PRIMARY KEY);
		INSERT INTO items VALUES ($id);" . apply_sql(%more) . ';';
}

sub migrate
{
	my ($pipeline, $statements) = @_;
	return $pipeline->sql("BEGIN; $statements COMMIT");
}

sub has_nothing
{
	my ($pipeline, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is( $pipeline->sql(
			q{SELECT extname FROM pg_extension WHERE extname = 'outbox_cdc'
			  UNION ALL SELECT pubname FROM pg_publication
			  UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()}),
		'', $test_name);
}

my @sent;

# Asserts that production still delivers, and that its topic has had nothing else.
sub production_goes_on
{
	my ($test_name) = @_;
	my $id = @sent + 1;

	$production->sql("INSERT INTO items VALUES ($id)");
	push @sent, @{ inserts($id) };
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(summaries($production->delivered('items')), \@sent, $test_name);
}

sub stops_for_production
{
	my ($pipeline, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $pipeline->reaches_status(
		{
			state => 'failed',
			reason => 'topics_in_use',
			detail => qr/database "production"/,
			hint => qr/outbox_cdc\.dry_run/,
			restart_lsn => undef },
		$test_name);
}

subtest 'up' => sub {
	my $ci = $node->pipeline(database => 'ci');

	$node->sql('ALTER DATABASE ci SET outbox_cdc.dry_run = on');
	migrate($ci, $_) for up(100), $down, up(100), $down . up(100);
	$ci->reaches_status({ state => 'dry_run' }, 'a dry run can go first, and takes nothing from production');

	$production->sql('BEGIN;' . up(0) . 'ROLLBACK');
	has_nothing($production, 'a rollback leaves nothing');
	migrate($production, up(0) . $down);
	has_nothing($production, 'and so does down in the same transaction');

	migrate($production, up(0));
	$production->catch_up;
	@sent = ('r {"id":0}');
	production_goes_on('a commit starts the pipeline');
};

subtest 'a down that does not commit' => sub {
	my $worker = $production->status->{worker_pid};
	my $again = $production->call_sql('drop') . ';' . apply_sql() . ';';

	$production->sql("BEGIN; $_ ROLLBACK; BEGIN; SAVEPOINT s; $_ ROLLBACK TO s; COMMIT")
	  for $down, $down . up(-1), $again;
	like(
		$node->error_of(
			"BEGIN; $down CREATE TABLE late (id int UNIQUE INITIALLY DEFERRED);
			 INSERT INTO late VALUES (1), (1); COMMIT", 'production'),
		qr/ERROR:  23505/,
		'a deferred constraint fails the commit');
	production_goes_on('the pipeline is as it was');
	is($production->status->{worker_pid}, $worker, 'with the same worker');
};

subtest 'down, and up again' => sub {
	for my $steps (
		[ 'in two transactions', $down, up(-1) ],
		[ 'in one', $down . up(-1) ],
		[ 'with the extension kept', $production->call_sql('drop') . '; DROP TABLE items;' . up(-1) ])
	{
		my ($how, @transactions) = @$steps;

		migrate($production, $_) for @transactions;
		topic_is_table($production, 'items', 'the rows of the dropped table leave the topic');
		@sent = @{ summaries($production->records('items')) };
		production_goes_on($how);
		is_deeply($node->slot_names, [ $production->slot_name ], 'with one slot, of the usual name');
	}
};

subtest 'an event in the transaction that replaces the pipeline' => sub {
	my $emit = $production->emit_sql('lost');

	like(
		$node->error_of("BEGIN; $_; $emit; COMMIT", 'production'),
		qr/ERROR:  55000: no pipeline would publish the event/,
		'is refused, since the slot that is there goes with the commit')
	  for $production->call_sql('drop') . ';' . apply_sql(), $down . up(-1);
	migrate($production,
		"SAVEPOINT s; $down" . up(-1) . 'ROLLBACK TO s;' . $production->emit_sql('kept') . ';');
	$production->delivers_events(['kept'], 'unless that is rolled back');
};

subtest 'a test database with the same topics' => sub {
	my $worker = $production->status->{worker_pid};
	my (undef, undef, $messages) = $node->psql('test', 'BEGIN;' . up(100) . 'COMMIT');

	like($messages, qr/WARNING: .* same brokers and topics/, 'the migration warns');
	stops_for_production($test, 'its pipeline stops, with no slot');
	is($test->sql(apply_sql()), '', 'a repeat changes nothing');
	$test->sql(apply_sql('topic.prefix' => 'elsewhere'));
	stops_for_production($test, 'another prefix does not move the topics of an outbox');

	$node->sql(
		'CREATE ROLE runner CREATEDB; ALTER DATABASE test IS_TEMPLATE true;
		 SET ROLE runner; CREATE DATABASE copy TEMPLATE test;
		 RESET ROLE; ALTER DATABASE test IS_TEMPLATE false');
	my $copy = $node->pipeline(database => 'copy');
	$copy->call('resume');
	stops_for_production($copy, 'a copy of it stops too');
	$node->sql('DROP DATABASE copy');

	migrate($test, $down);
	has_nothing($test, 'down leaves nothing');
	migrate($test, up(100));
	stops_for_production($test, 'and up works again');
	production_goes_on('production has none of their rows');
	is($production->status->{worker_pid}, $worker, 'and has kept its worker');
};

subtest 'after a restart' => sub {
	$production->call('pause');
	$node->set('outbox_cdc.enabled', 'off');
	$test->call('resume');
	$node->configure('outbox_cdc.enabled = on');
	$node->restart;
	stops_for_production($test, 'a paused pipeline keeps its topics, whichever database starts first');
	$production->call('resume');
	production_goes_on('and goes on');
};

subtest 'a test database with topics of its own' => sub {
	my $topic = 'test.' . $test->topic('items');

	$test->sql(apply_sql('topic.shadow.prefix' => 'test.'));
	$test->catch_up;
	is_deeply(summaries(OutboxCdc::Broker->shared->records($topic)), ['r {"id":100}'], 'runs');
	like($test->status->{slot_name}, qr/^cdc_${name}_\d+$/, 'with a slot of another name');
	like(
		$node->error_of(apply_sql(), 'test'),
		qr/ERROR:  55006: .* same brokers and topics/,
		"and cannot change to production's");

	$node->sql('DROP DATABASE test');
	is_deeply($node->slot_names, [ $production->slot_name ], 'DROP DATABASE takes its slot');
	production_goes_on('production goes on');
};

subtest 'a test database that came first' => sub {
	migrate($production, $down);
	$node->sql('CREATE DATABASE test');
	migrate($test, up(100));
	$test->catch_up;
	migrate($production, up(0));
	$production->stops_with('topics_in_use', 'keeps the topics');

	$node->sql('ALTER DATABASE test SET outbox_cdc.dry_run = on');
	$node->wait_for('NOT EXISTS (SELECT FROM pg_replication_slots)');
	$production->call('resume');
	is($production->catch_up->status->{state}, 'streaming', 'until it is put in a dry run');
};

# Version 0.1 allowed this, and a database for each tenant is a reason to want it.
subtest 'two that have started, with slot names of their own' => sub {
	my @own_slot = ('slot.name' => 'tenant');

	migrate($test, $down);
	$node->sql('ALTER DATABASE test RESET outbox_cdc.dry_run');
	migrate($test, up(100, @own_slot));
	stops_for_production($test, 'a slot name alone does not let a new one in');
	$test->sql(apply_sql(@own_slot, 'topic.shadow.prefix' => 'tenant.'));
	$test->catch_up->sql(apply_sql(@own_slot, 'topic.prefix' => 'tenant'));
	$node->restart;
	$_->catch_up->sql($_->emit_sql('shared')) for $test, $production;
	$_->catch_up for $test, $production;
	$production->has_events([qw(kept shared shared)], 'may share the topics of an outbox');
};

subtest 'a down while the manager is at work' => sub {
	my $session = $node->session('test');
	my $manager = "FROM pg_stat_activity WHERE backend_type = 'outbox_cdc manager' AND datname = 'test'";

	$session->query_safe('BEGIN; LOCK outbox_cdc.problem');
	$node->wait_for("wait_event = 'relation' $manager");
	$session->query_safe($down);
	$node->wait_for("wait_event = 'object' $manager");
	$session->query_safe('COMMIT');
	$session->quit;
	$node->wait_for("NOT EXISTS (SELECT $manager)");
	is_deeply([ $node->log_text =~ /(.*extension "outbox_cdc" does not exist)/g ],
		[], 'logs no missing extension');
};

done_testing();
