# The slot follows the commit of cdc_create(), and may have to wait for older transactions.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'max_replication_slots = 2');
$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE unrelated (id int)');

sub new_pipeline
{
	my ($label) = @_;
	return $node->pipeline(label => $label, tables => ['items']);
}

sub captures
{
	my ($pipeline, $test_name) = @_;
	my $id = $pipeline->catch_up->sql('INSERT INTO items SELECT count(*) FROM items RETURNING id');

	is_deeply(summaries($pipeline->delivered('items')), inserts($id), $test_name);
	$pipeline->call('drop');
	return;
}

sub wait_for_blocked_worker
{
	return $node->wait_for(
		q{EXISTS (SELECT FROM pg_stat_activity
				  WHERE backend_type = 'outbox_cdc worker' AND wait_event = 'transactionid')});
}

my %rollbacks = (
	transaction => 'BEGIN; %s; ROLLBACK',
	savepoint => 'BEGIN; SAVEPOINT s; %s; ROLLBACK TO s; INSERT INTO unrelated VALUES (1); COMMIT',
	disconnect => 'BEGIN; %s');

for my $kind (sort keys %rollbacks)
{
	subtest "cdc_create() rolled back by a $kind" => sub {
		my $pipeline = new_pipeline($kind);

		# More often than there are slots, so that a leaked reservation would show.
		is($node->error_of(sprintf $rollbacks{$kind}, new_pipeline("$kind$_")->create_sql),
			'', "attempt $_")
		  for '', 1, 2;

		my $marker = new_pipeline("after_$kind")->create;
		is_deeply($node->slot_names, [ $marker->slot_name ], 'leaves no slot');
		is($node->sql('SELECT name FROM cdc_status()'), $marker->name, 'no pipeline');
		is($node->sql('SELECT pubname FROM pg_publication'),
			$marker->slot_name, 'and no publication');
		$marker->call('drop');
		captures($pipeline->create, 'the name can be used again');
	};
}

subtest 'created and dropped in one transaction' => sub {
	my $pipeline = new_pipeline('fleeting');

	$node->sql(join ';', 'BEGIN', $pipeline->create_sql, $pipeline->call_sql('drop'), 'COMMIT');
	ok(eventually(sub { !$pipeline->status }), 'the pipeline goes');
	is_deeply($node->slot_names, [], 'and has no slot');
	ok(!$node->log_contains(qr/lock timeout/),
		'the commit does not wait for a drop that its own locks block');
};

subtest 'behind an old transaction' => sub {
	my $old = $node->session;
	my $pipeline = new_pipeline('patient');
	my $dropped = new_pipeline('dropped');

	$old->query_safe('BEGIN; INSERT INTO unrelated VALUES (1)');
	$node->sql($dropped->create_sql);
	wait_for_blocked_worker();
	$dropped->call('drop');
	is_deeply($node->slot_names, [], 'cdc_drop() cancels the slot');

	$node->sql($pipeline->create_sql);
	wait_for_blocked_worker();
	is_deeply(
		[ @{ $pipeline->status }{qw(state start_lsn)} ],
		[ 'starting', undef ],
		'the status says starting');
	is($pipeline->call('wait', '100 ms'), 'f', 'cdc_wait() is false');

	$pipeline->call('pause');
	is_deeply(
		[ @{ $pipeline->status }{qw(state worker_pid)} ],
		[ 'paused', undef ],
		'cdc_pause() stops the worker');
	is_deeply($node->slot_names, [], 'and leaves no half-made slot');

	$pipeline->call('resume');
	wait_for_blocked_worker();
	$pipeline->call('alter', { 'topic.partitions' => 2 });
	$old->query_safe('COMMIT');
	$old->quit;
	captures($pipeline, 'capture begins once the transaction ends');
	is(scalar @{ OutboxCdc::Broker->shared->topics->{ $pipeline->topic('items') } },
		2, 'with the options set meanwhile');
};

subtest 'the last slot is taken before the commit' => sub {
	my $creator = $node->session;
	my $pipeline = new_pipeline('squeezed');

	$creator->query_safe('BEGIN; ' . $pipeline->create_sql);
	$node->sql("SELECT pg_create_physical_replication_slot('squatter$_')") for 1, 2;
	$creator->query_safe('COMMIT');
	$creator->quit;
	$pipeline->reaches_status(
		{ state => 'retrying', reason => 'no_free_slot', hint => qr/max_replication_slots/ },
		'the status names the fix');

	$node->sql("SELECT pg_drop_replication_slot('squatter$_')") for 1, 2;
	captures($pipeline, 'it starts by itself once one is free');
};

done_testing();
