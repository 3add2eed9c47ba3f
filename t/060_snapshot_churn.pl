# Random writes and faults during a snapshot: the topic, folded by key, must equal the table.
# OUTBOX_CDC_TEST_SEED picks the writes and faults, OUTBOX_CDC_TEST_ROUNDS how often each case runs.
use strict;
use warnings;

use IPC::Run ();
use OutboxCdc::Churn;
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $ROWS = 2000;
my $FAULTS = 4;
my $seed = $ENV{OUTBOX_CDC_TEST_SEED} // 1;
my $node = OutboxCdc::Cluster->start_new('churn');

sub rows_done
{
	my ($pipeline) = @_;
	return $node->sql(
		"SELECT rows_done FROM cdc_snapshot_status() WHERE name = '@{[ $pipeline->name ]}'");
}

sub wait_for_rows
{
	my ($pipeline) = @_;
	my $target = rows_done($pipeline) + $ROWS / 20;

	return wait_until('the snapshot has gone on',
		sub { rows_done($pipeline) >= $target || $pipeline->status->{state} eq 'streaming' });
}

sub signal_process
{
	my ($pipeline, $signal, $column) = @_;
	return send_signal($signal, $pipeline->wait_for_status({ $column => qr/\d/ })->{$column});
}

my @faults = (
	sub { signal_process($_[0], 'KILL', 'publisher_pid') },
	sub { signal_process($_[0], 'TERM', 'worker_pid') },
	sub {
		$node->sql(
			"SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			  WHERE backend_type = 'outbox_cdc reader'");
	},
	sub {
		my (undef, $churn) = @_;
		$node->stop('immediate');
		$node->start;
		$churn->stop;
		$churn->start;
	});

# The commits wait for a standby that is frozen: they can be decoded, and cannot be seen.
sub hold_commits
{
	my ($standby) = @_;

	$standby->signal('STOP');
	$node->wait_for(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')});
	$standby->signal('CONT');
	return;
}

sub start_standby
{
	my @command = (
		'pg_receivewal', '--synchronous', '--no-loop',
		'--directory=' . PostgreSQL::Test::Utils::tempdir(),
		'--dbname=' . $node->connstr('postgres'));
	local $ENV{PGAPPNAME} = 'pg_receivewal';
	my $standby = IPC::Run::start(\@command, \undef, '>&', \my $output);

	$node->set(synchronous_standby_names => 'pg_receivewal');
	$node->wait_for(q{EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')});
	return $standby;
}

sub run_case
{
	my ($label, $disturb, %shape) = @_;
	my $table = "${label}_$seed";
	my $churn = OutboxCdc::Churn->new($node, table => $table, rows => $ROWS, seed => $seed, %shape);
	my $pipeline = $node->pipeline(
		label => $table,
		tables => [$table],
		options => {
			'snapshot.mode' => 'initial',
			'topic.partitions' => 1,
			delivery => $shape{delivery} // 'at_least_once',
			'snapshot.max.rows.per.second' => $ROWS / 4 });

	srand $seed;
	$churn->start;
	$node->sql($pipeline->create_sql);
	$pipeline->wait_for_status({ state => 'snapshotting' });
	$disturb->($pipeline, $churn);
	$pipeline->wait_for_status({ state => 'streaming' });
	$churn->stop;
	$churn->is_mirrored_by($pipeline, "$label, seed $seed");
	$pipeline->call('drop');
	return;
}

sub cause_faults
{
	my ($pipeline, $churn) = @_;
	my @remaining = @faults;

	for (1 .. $FAULTS)
	{
		wait_for_rows($pipeline);
		splice(@remaining, rand @remaining, 1)->($pipeline, $churn);
	}
	return;
}

sub pause_twice
{
	my ($pipeline, $churn) = @_;

	for (1 .. 2)
	{
		wait_for_rows($pipeline);
		$pipeline->call('snapshot_pause');
		$pipeline->wait_for_status({ state => 'streaming' });
		$churn->wait_for_progress;
		$pipeline->call('snapshot_resume');
	}
	return;
}

for (1 .. $ENV{OUTBOX_CDC_TEST_ROUNDS} // 1)
{
	run_case('integers', \&cause_faults, type => 'int', key => 'n');
	run_case('once', \&cause_faults, type => 'int', key => 'n', delivery => 'exactly_once');
	run_case('uuids', \&cause_faults, type => 'uuid', key => 'md5(n::text)::uuid', partitions => 3);
	run_case('texts', \&pause_twice, type => 'text', key => q{'key ' || n});

	my $standby = start_standby();
	run_case(
		'unseen',
		sub { hold_commits($standby) until $_[0]->status->{state} eq 'streaming' },
		type => 'int',
		key => 'n');
	$node->set(synchronous_standby_names => '');
	$standby->kill_kill;
	$seed++;
}

done_testing();
