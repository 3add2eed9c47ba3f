# Under delivery=exactly_once a database transaction is seen whole, unless it outlasts the timeout.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Poison;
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

# The statement brings no event, so nothing but a pulse lets the worker look at its clock.
sub is_split_during
{
	my ($table, $statement) = @_;

	$node->sql("CREATE TABLE $table (id int PRIMARY KEY, body text)");
	my $pipeline = $node->create_pipeline(
		exactly_once(
			$table,
			'kafka.transaction.timeout.ms' => 2000,
			'kafka.message.max.bytes' => 20_000_000,
			'skipped.operations' => 'u'),
		tables => [ $table, qw(narrow wide) ]);
	my $publisher = $pipeline->status->{publisher_pid};

	# The row is more than the socket takes, so the worker waits there with its clock running.
	send_signal('STOP', $publisher);
	$node->sql("BEGIN; INSERT INTO $table VALUES (1, repeat('x', 10000000)); $statement; COMMIT");
	$node->wait_for(qq{cdc_metrics() ~ '(?n)table_events_total.*"$table".* 1\$'});
	my $half_time = $node->sql(q{SELECT now() + '1.2 s'});
	$node->wait_for("now() > '$half_time'");
	send_signal('CONT', $publisher);

	is($pipeline->catch_up->metric('transaction_splits_total'), 1, "is split at $statement");
	is_deeply(row_ids($pipeline->records($table)), [1], 'its row arrives once');
	return $pipeline->call('drop');
}

subtest 'a transaction whose time runs out among rows that are not published' => sub {
	$node->sql(
		'CREATE TABLE narrow AS SELECT generate_series(1, 2000) id;
		 CREATE TABLE wide AS SELECT generate_series(1, 20) id, ' . noise(20_000) . ' body');
	$node->sql("ALTER TABLE $_ ADD PRIMARY KEY (id)") for qw(narrow wide);
	is_split_during('migrated', 'UPDATE narrow SET id = id');
	is_split_during('widened', 'UPDATE wide SET body = reverse(body)');
};

done_testing();
