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

subtest 'down, and up again' => sub {
	$node->sql('BEGIN; ' . $pipeline->call_sql('drop', 'true') . '; DROP TABLE items; COMMIT');
	$node->wait_for('NOT EXISTS (SELECT FROM cdc_status())');
	is_deeply($node->slot_names, [], 'the slot is gone');

	%tables = (later => {});
	$node->sql('CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (2);' . apply_sql());
	is_deeply(summaries($pipeline->delivered('later')), ['r {"id":2}'], 'the name can be used again');
};

done_testing();
