# A worker that has to wait holds nothing up, and passes nothing that it should publish.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Standby;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

subtest 'CREATE INDEX CONCURRENTLY, with the worker held up inside a transaction' => sub {
	$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE unrelated (n int)');
	my $pipeline = $node->create_pipeline(label => 'index', tables => ['items']);

	# With warm caches, no catalog scan clears the worker's xmin by accident.
	$node->sql('INSERT INTO items VALUES (0)');
	my $status = $pipeline->catch_up->status;
	kill 'STOP', $status->{publisher_pid};
	$node->sql('INSERT INTO items SELECT generate_series(1, 20000)');
	$node->wait_for(q{cdc_metrics() ~ 'op="c"\} \d{3}'});

	is($node->sql("SELECT backend_xmin FROM pg_stat_activity WHERE pid = $status->{worker_pid}"),
		'', 'the worker has no xmin');
	is($node->error_of('CREATE INDEX CONCURRENTLY ON unrelated (n)'), '', 'the index is built');
	is($pipeline->status->{worker_pid}, $status->{worker_pid}, 'while the worker still waits');

	kill 'CONT', $status->{publisher_pid};
	$pipeline->call('drop');
};

subtest 'a row that only the options of its own transaction publish' => sub {
	$node->sql('CREATE TABLE skipped (id int PRIMARY KEY)');
	my $pipeline = $node->create_pipeline(
		label => 'lifted',
		tables => ['skipped'],
		options => { 'skipped.operations' => 'c' });

	# Waiting for a standby to replay it keeps the commit unannounced for as long as we like, while
	# the worker may read it.
	my $standby = start_standby($node, 'standby');
	$node->set('synchronous_standby_names', 'standby');
	$node->wait_for(q{EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')});
	$standby->sql('SELECT pg_wal_replay_pause()');
	$standby->wait_for(q{pg_get_wal_replay_pause_state() = 'paused'});
	my $session = $node->session;
	my $alter = $pipeline->call_sql('alter', { 'skipped.operations' => undef });
	$session->query_safe('SET synchronous_commit = remote_apply');
	$node->start_sql_until('SyncRep', $session, "BEGIN; $alter; INSERT INTO skipped VALUES (1); COMMIT");

	is($pipeline->call('wait', '2 s'), 'f', 'the old worker does not pass the commit');
	$standby->sql('SELECT pg_wal_replay_resume()');
	$session->quit;
	is_deeply(summaries($pipeline->delivered('skipped')), inserts(1), 'the next one publishes it');
};

done_testing();
