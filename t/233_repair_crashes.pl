# A stale table is repaired whenever the server crashes, and a finished repair is not repeated.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Snapshot;
use OutboxCdc::Stale;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

create_filled($node, 100, 'items');
$node->sql(
	'CREATE TABLE parts (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
	 CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
	 CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (200);
	 INSERT INTO parts SELECT g, g FROM generate_series(10, 100) g');
my @pipelines = map {
	$node->create_pipeline(
		label => $_,
		tables => [qw(items parts)],
		options => { 'snapshot.mode' => 'initial', delivery => $_ })
} qw(at_least_once exactly_once);

# The update would undo a part of the repair if it were sent again after it.
sub cause_drift
{
	return $node->sql(
		'UPDATE items SET v = v + 1 WHERE id = 1; ALTER TABLE items ALTER v TYPE int USING v + 1;
		 INSERT INTO low VALUES (1, 1); TRUNCATE low');
}

sub crash
{
	$node->stop('immediate');
	return $node->start;
}

sub all_are_repaired
{
	my ($stage) = @_;

	for my $pipeline (@pipelines)
	{
		topic_is_table($pipeline, $_, "$pipeline->{label}: $_ after a crash $stage") for qw(items parts);
		is($pipeline->status->{health}, 'ok', "$pipeline->{label}: the health is ok");
	}
	return;
}

cause_drift();
wait_until('both have found drift',
	sub { $node->sql('SELECT count(DISTINCT name) FROM cdc_tables() WHERE stale_since IS NOT NULL') == 2 });
crash();
all_are_repaired('before the repair');

throttle($_, 1) for @pipelines;
cause_drift();
for my $pipeline (@pipelines)
{
	# cdc_wait() ends the rest that follows the last repair.
	wait_until(
		'the repair has sent a row',
		sub {
			$pipeline->call('wait', '200 ms');
			my $job = job_of($pipeline, 'items');
			return $job->{state} eq 'running' && $job->{rows_done} > 0;
		});
}
crash();
throttle($_, 0) for @pipelines;
all_are_repaired('during it');

my @sent = map { rows_sent($_, 'items') } @pipelines;
is($sent[1], 300, 'exactly_once has sent each row once for each repair');
crash();
all_are_repaired('that follows it');
is_deeply([ map { rows_sent($_, 'items') } @pipelines ], \@sent, 'which costs no second repair');

done_testing();
