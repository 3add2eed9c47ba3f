# A commit that waits for a standby while capture begins is in the snapshot.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new(
	'main',
	'synchronous_commit = local',
	'max_prepared_transactions = 1');
my @writers = map { $node->session } 1 .. 2;

# Returns once the WAL has the commits, each of which waits for a standby that does not exist.
sub commit_unseen
{
	my (@statements) = @_;

	$node->require_absent_standby;
	$node->start_sql_until('SyncRep', $writers[$_], "SET synchronous_commit = on; $statements[$_]")
	  for keys @statements;
	return;
}

sub prepare
{
	my ($sql) = @_;
	return $node->sql("BEGIN; $sql; PREPARE TRANSACTION 'unseen'");
}

sub worker_waits_for
{
	my ($xids) = @_;
	return "EXISTS (SELECT FROM pg_locks WHERE NOT granted AND transactionid::text IN ($xids))";
}

subtest 'before the start of a new slot' => sub {
	my @older = map { $node->session } 1 .. 2;
	my $begin = 'BEGIN; SELECT quote_literal(pg_current_xact_id()::xid)';
	my $pipeline = $node->pipeline(
		label => 'unseen_start',
		options => { 'snapshot.mode' => 'initial', 'publication.name' => 'shop' });

	$node->sql(
		'CREATE SCHEMA shop; CREATE PUBLICATION shop FOR TABLES IN SCHEMA shop;
		 CREATE TABLE shop.items (id int PRIMARY KEY); INSERT INTO shop.items VALUES (1)');

	# A new slot waits for two generations of transactions, and starts in the middle of the third.
	my $xid = $older[0]->query_safe($begin);
	$node->sql($pipeline->create_sql);
	$node->wait_for(worker_waits_for($xid));
	$xid = $older[1]->query_safe($begin);
	$older[0]->query_safe('COMMIT');
	$node->wait_for(worker_waits_for($xid));
	prepare('INSERT INTO shop.items VALUES (2)');
	commit_unseen(
		"COMMIT PREPARED 'unseen'",
		'BEGIN; INSERT INTO shop.items VALUES (3);
		 CREATE TABLE shop.fresh AS SELECT 4 AS id; COMMIT');
	$older[1]->query_safe('COMMIT');
	$_->quit for @older;

	$node->wait_for(worker_waits_for('SELECT transactionid::text FROM pg_locks')
		  . " AND NOT @{[ worker_waits_for($xid) ]}"
		  . ' OR EXISTS (SELECT FROM cdc_status() WHERE reason = $$waiting_for_standby$$)');
	$node->require_no_standby;
	is_deeply(ids_read($pipeline->delivered('shop.items')), [ 1 .. 3 ], 'its rows are read');
	is_deeply(ids_read($pipeline->records('shop.fresh')), [4], 'and so is a table that it made');
	$pipeline->call('drop');
};

subtest 'before a slot that has been moved' => sub {
	$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
	my $pipeline = $node->create_pipeline(label => 'unseen_moved', tables => ['items']);

	$node->sql('INSERT INTO items VALUES (1)');
	$pipeline->catch_up->call('pause');
	prepare('INSERT INTO items VALUES (2)');
	commit_unseen("COMMIT PREPARED 'unseen'");
	$pipeline->advance_slot;

	# The worker may store nothing while the standby is missing. The commit stays unseen for as
	# long as its process is stopped.
	my $committer = $node->sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
	send_signal('STOP', $committer);
	$node->require_no_standby;
	$pipeline->call('resume');
	$pipeline->wait_for_status({ state => 'failed' });
	$pipeline->call('resolve', 'resnapshot');
	wait_until(
		'the snapshot has ended or waits',
		sub {
			(job_of($pipeline, 'items')->{state} // '') eq 'done'
			  || ($pipeline->status->{reason} // '') eq 'snapshot_blocked';
		});
	send_signal('CONT', $committer);
	is_deeply(ids_read($pipeline->delivered('items')), [ 1, 2 ], 'resnapshot waits for it');
};

$_->quit for @writers;
done_testing();
