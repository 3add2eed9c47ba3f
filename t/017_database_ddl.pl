# Dropping, renaming and copying a database that has a pipeline, and dropping the extension.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 1');

# Its topic has row 1.
sub pipeline_in_new_database
{
	my ($database) = @_;

	$node->create_database($database);
	$node->sql('CREATE TABLE items (id int PRIMARY KEY)', $database);
	my $pipeline =
	  $node->create_pipeline(label => $database, database => $database, tables => ['items']);
	$pipeline->sql('INSERT INTO items VALUES (1)');
	return $pipeline->catch_up;
}

sub goes_on
{
	my ($pipeline, $test_name) = @_;

	$pipeline->sql('INSERT INTO items VALUES (2)');
	return is_deeply(summaries($pipeline->delivered('items')), inserts(1, 2), $test_name);
}

for my $clause ('', ' WITH (FORCE)')
{
	subtest "DROP DATABASE$clause" => sub {
		my $pipeline = pipeline_in_new_database($clause ? 'forced' : 'plain');
		my $publisher = $pipeline->status->{publisher_pid};
		my $database = $pipeline->sql('SELECT current_database()');
		my $session = $clause && $node->session($database);

		is($node->error_of("DROP DATABASE $database$clause"), '', 'works');
		is_deeply($node->slot_names, [], 'leaves no slot');
		ok(!is_running($publisher), 'and no publisher');
		$session->quit if $session;

		my $successor = $node->pipeline(name => $pipeline->name);
		is($node->error_of($successor->create_sql), '', "frees the pipeline's name");
		$successor->catch_up->call('drop');
	};
}

subtest 'a DROP DATABASE that fails' => sub {
	my $pipeline = pipeline_in_new_database('survivor');
	my $worker = $pipeline->status->{worker_pid};

	$node->sql('CREATE ROLE stranger');
	for my $attempt ('DROP DATABASE survivor', 'ALTER DATABASE survivor RENAME TO taken')
	{
		like(
			$node->error_of("SET ROLE stranger; $attempt"),
			qr/ERROR:  42501/,
			'a stranger is refused');
	}
	is($pipeline->catch_up->status->{worker_pid}, $worker, 'without disturbing the worker');

	$pipeline->sql(q{BEGIN; CREATE TABLE pending (); PREPARE TRANSACTION 'obstacle'});
	like(
		$node->error_of('DROP DATABASE survivor WITH (FORCE)'),
		qr/ERROR:  55006/,
		'the owner finds it in use');
	$pipeline->sql(q{ROLLBACK PREPARED 'obstacle'});
	goes_on($pipeline, 'the pipeline goes on');
	$pipeline->call('drop');
};

subtest 'ALTER DATABASE RENAME' => sub {
	my $name = pipeline_in_new_database('maiden')->name;

	is($node->error_of('ALTER DATABASE maiden RENAME TO married'), '', 'works');
	my $pipeline = $node->pipeline(name => $name, database => 'married');
	goes_on($pipeline, 'the pipeline goes on');
	is_deeply([ map { $_->envelope->{source}{db} } $pipeline->records('items') ],
		[qw(maiden married)], 'under the new name');
	$pipeline->call('drop');
};

subtest 'CREATE DATABASE TEMPLATE' => sub {
	my $original = pipeline_in_new_database('original');
	my @copies = qw(first_copy second_copy);

	is($node->error_of("CREATE DATABASE $_ TEMPLATE original"), '', 'works') for @copies;

	# While the original is paused, nothing but their own restraint keeps the copies off its slot.
	$original->catch_up->call('pause');
	my $position = $original->status->{confirmed_flush_lsn};
	my @pipelines = map { $node->pipeline(name => $original->name, database => $_) } @copies;

	for my $copy (@pipelines)
	{
		$copy->sql('INSERT INTO items VALUES (99)');
		$copy->call('resume');
		$copy->reaches_status(
			{ state => 'failed', reason => 'slot_conflict', hint => qr/cdc_drop/ },
			"the copy's pipeline stops and names the fix");
	}
	$pipelines[0]->call('drop');
	$node->wait_for('NOT EXISTS (SELECT FROM cdc_status())', 'first_copy');
	$node->sql('DROP DATABASE second_copy');
	is($original->status->{confirmed_flush_lsn},
		$position, "dropping either way spares the original's slot");

	$original->call('resume');
	goes_on($original, "the original goes on, with none of the copies' rows");
	$original->call('drop');
};

subtest 'DROP EXTENSION' => sub {
	my $pipeline = pipeline_in_new_database('extended');

	for my $statement (
		'DROP EXTENSION outbox_cdc',
		'DROP EXTENSION outbox_cdc CASCADE',
		'DROP SCHEMA public CASCADE')
	{
		like($node->error_of($statement, 'extended'), qr/HINT: .*cdc_drop/,
			"$statement is refused");
	}
	goes_on($pipeline, 'the pipeline goes on');

	is(
		$node->error_of(
			'SELECT cdc_drop(name) FROM cdc_status(); DROP EXTENSION outbox_cdc', 'extended'),
		'',
		'it works right after cdc_drop()');
	is_deeply($node->slot_names, [], 'and leaves no slot');
	is($pipeline->sql('SELECT count(*) FROM pg_publication'), 0, 'or publication');
};

done_testing();
