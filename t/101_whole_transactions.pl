# Under delivery=exactly_once a database transaction is seen whole, unless it outlasts the timeout.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

sub create_pipeline_on
{
	my ($table, %options) = @_;

	$node->sql("CREATE TABLE $table (id int PRIMARY KEY, body text DEFAULT repeat('x', 5000))");
	return $node->create_pipeline(exactly_once($table, slowly(), %options));
}

subtest 'a large transaction that is cut short' => sub {
	my $rows = 4000;
	my $pipeline = create_pipeline_on('large');

	$pipeline->call('pause');
	$node->sql("INSERT INTO large VALUES (0); INSERT INTO large SELECT generate_series(1, $rows)");
	$pipeline->call('resume');
	wait_for_open_transaction($pipeline, 'large', 1);
	is_deeply(row_ids($pipeline->records('large')),
		[0], 'the commit before it is seen, and nothing of it');

	$pipeline->call('pause');
	ok(has_no_open_transaction($pipeline, 'large'), 'a pause aborts it');

	my $written = written_count($pipeline, 'large');
	$pipeline->call('resume');
	wait_for_open_transaction($pipeline, 'large', $written);
	is($pipeline->status->{events_published}, 1, 'only what is committed counts as published');
	send_signal('KILL', $pipeline->status->{publisher_pid});

	$pipeline->call('alter', at_full_speed());
	is_deeply(row_ids($pipeline->delivered('large')), [ 0 .. $rows ], 'it arrives once');
	is($pipeline->metric('transaction_splits_total'), 0, 'and whole');
	$pipeline->call('drop');
};

subtest 'a transaction that outlasts the timeout' => sub {
	my $rows = 4000;
	my $pipeline = create_pipeline_on('slow', 'kafka.transaction.timeout.ms' => 4000);

	$node->sql("INSERT INTO slow SELECT generate_series(1, $rows)");
	my $status = $pipeline->wait_for_status({ events_published => sub { $_[0] > 0 } });
	send_signal('KILL', $status->{publisher_pid});
	cmp_ok($status->{events_published}, '<', $rows, 'a part of it is committed');
	cmp_ok($pipeline->metric('transaction_splits_total'), '>', 0, 'which is counted');
	like($node->log_text, qr/commits part of a database transaction/, 'and logged');

	$pipeline->call('alter', at_full_speed());
	is_deeply(row_ids($pipeline->delivered('slow')), [ 1 .. $rows ], 'each row arrives once');
	$pipeline->call('drop');
};

done_testing();
