# cdc_overview says since when, and cdc_tail() shows what Kafka has and the caller may see.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

subtest 'the overview in an outage' => sub {
	my $now = sub { $node->sql(q{SELECT date_trunc('second', clock_timestamp())}) };
	my $pipeline = $node->create_pipeline(label => 'outage_' . 'x' x 40);
	my $since = sub { $node->sql('SELECT since FROM cdc_overview') };

	# The overview has whole seconds, so each step begins in a later one than the last.
	my $next_second = sub {
		$node->wait_for("clock_timestamp() >= '@{[ $now->() ]}'::timestamptz + '1 s'");
		return $now->();
	};
	my $streaming = $since->();
	my $before = $next_second->();
	is($node->sql("SELECT state, since = '$streaming' FROM cdc_overview"), 'streaming|t', 'streaming has its time');

	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->unused_address });
	$pipeline->wait_for_status({ state => 'retrying', reason => 'kafka_unreachable' });
	my $outage = $since->();
	is($node->sql("SELECT '$outage' BETWEEN '$before'::timestamptz AND now()"), 't', 'and so has an outage');

	my (undef, $table) = $node->psql('postgres', "\\pset format aligned\n\\pset tuples_only off\nTABLE cdc_overview");
	like($table, qr/^-[-+]{100,119}$/m, 'the line fits a terminal');

	$before = $next_second->();
	my $worker = $pipeline->status->{worker_pid};
	$pipeline->call('alter', { 'tombstones.on.delete' => 'false' });
	$pipeline->wait_for_status({ state => 'retrying', worker_pid => sub { $_[0] != $worker } });
	is($since->(), $outage, 'a new worker does not make the outage younger');

	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	$pipeline->catch_up->wait_for_status({ state => 'streaming', reason => undef });
	is($node->sql("SELECT since >= '$before' FROM cdc_overview"), 't', 'streaming counts from its end');
	$pipeline->call('drop');
};

done_testing();
