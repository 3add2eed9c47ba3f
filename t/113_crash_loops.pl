# A crash loop at one position stops its pipeline, though each crash restarts the server.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $MOST_DEATHS = 3;

my $node = OutboxCdc::Cluster->start_new('main', 'restart_after_crash = on');

# Writing out a value of this type takes that many seconds, which holds a process at its row.
$node->sql(
	q{SET client_min_messages = warning;
	  CREATE TYPE delay;
	  CREATE FUNCTION delay_in(cstring) RETURNS delay LANGUAGE internal STRICT AS 'float8in';
	  CREATE FUNCTION delay_out(delay) RETURNS cstring LANGUAGE internal STRICT AS 'pg_sleep';
	  CREATE TYPE delay (INPUT = delay_in, OUTPUT = delay_out, LIKE = float8);
	  CREATE TABLE items (id int PRIMARY KEY, delay delay);
	  CREATE TABLE old (LIKE items INCLUDING ALL);
	  CREATE TABLE others (id int PRIMARY KEY);
	  INSERT INTO old VALUES (1, NULL), (2, '3600'), (3, NULL)});
my $pipeline = $node->create_pipeline(label => 'looping', tables => ['items']);
my $bystander = $node->create_pipeline(label => 'bystander', tables => ['others']);

sub sleeper
{
	my ($role) = @_;
	my (undef, $pid) = $node->psql(
		'postgres',
		"SELECT pid FROM pg_stat_activity
		  WHERE backend_type = 'outbox_cdc $role' AND wait_event = 'PgSleep'");

	return $pid;
}

sub held_process
{
	my ($role) = @_;
	return wait_until("a $role is held at the row", sub { sleeper($role) });
}

sub end_held_worker
{
	return $node->sql('SELECT pg_terminate_backend(' . held_process('worker') . ', 60000)');
}

# As the kernel does when memory runs out. Returns once the server is back.
sub kill_and_recover
{
	my ($pid) = @_;
	my $offset = -s $node->logfile;

	send_signal('KILL', $pid);
	return $node->wait_for_log(qr/ready to accept connections/, $offset);
}

sub is_stopped
{
	my ($process) = @_;

	return $pipeline->reaches_status(
		{
			state => 'failed',
			health => 'critical',
			reason => 'worker_keeps_dying',
			detail => qr/$process has died/,
			worker_pid => undef },
		'the pipeline is stopped');
}

subtest 'a worker' => sub {
	$node->sql(q{INSERT INTO items VALUES (1, NULL), (2, '3600'), (3, NULL)});

	# The first to be killed may not have saved how far it had got.
	end_held_worker();
	kill_and_recover(held_process('worker')) for 2 .. $MOST_DEATHS;

	# An orderly exit in between does not make up for them.
	end_held_worker();
	kill_and_recover(held_process('worker'));
	is_stopped('worker');

	$node->restart;
	is_stopped('worker');
	$node->sql('INSERT INTO others VALUES (1)');
	is_deeply(ids_in($bystander->delivered('others')), [1], 'another pipeline is not');

	$pipeline->follow_hint(qr/cdc_skip/);
	is_deeply(ids_in($pipeline->delivered('items')), [ 1, 3 ], 'the fatal event can be skipped');
	$bystander->call('drop');
};

subtest 'a snapshot reader' => sub {
	$pipeline->call('add_table', 'old', { 'snapshot.mode' => 'initial' });
	kill_and_recover(held_process('reader')) for 1 .. $MOST_DEATHS;
	is_stopped('snapshot reader');
	$pipeline->follow_hint(qr/cdc_skip/);
	is_deeply(ids_in($pipeline->delivered('old')), [ 1, 3 ], 'the fatal row can be skipped');
};

subtest 'a worker whose progress each crash undoes' => sub {
	$node->sql('CREATE TABLE slotted (LIKE items INCLUDING ALL)');
	my $forgetful = $node->create_pipeline(
		label => 'forgetful',
		tables => ['slotted'],
		options => { 'offset.storage' => 'none' });

	$forgetful->call('pause');
	$node->sql(
		q{INSERT INTO others SELECT generate_series(2, 5000);
		  INSERT INTO slotted VALUES (1, '3600')});
	$forgetful->call('resume');

	# A later one may get further than the first, which starts the count again.
	for (1 .. 2 * $MOST_DEATHS)
	{
		wait_until('a worker is held, or none will start',
			sub { sleeper('worker') || $forgetful->status->{state} eq 'failed' });
		my $pid = sleeper('worker') or last;
		kill_and_recover($pid);
	}
	$forgetful->reaches_status({ reason => 'worker_keeps_dying' }, 'is stopped too');
	$forgetful->call('drop');
};

subtest 'deaths with progress in between, after an offset from far ahead was discarded' => sub {
	$pipeline->call('pause');
	$pipeline->overwrite_offset(
		($pipeline->offset_records)[-1]->value =~ s{"lsn":"0/}{"lsn":"5A/}r);
	$pipeline->call('resume');
	$pipeline->stops_with('identity_changed');
	$pipeline->follow_hint(qr/adopt/)->catch_up;
	ok($pipeline->call('acknowledge', 'changes_lost'), 'the topics may be newer than the tables');

	for my $id (4 .. 3 + $MOST_DEATHS)
	{
		$node->sql("INSERT INTO items VALUES ($id)");
		kill_and_recover($pipeline->catch_up->status->{worker_pid});
	}
	is($pipeline->catch_up->status->{health}, 'ok', 'do not park it');
};

subtest 'an error that recurs' => sub {
	$node->sql('ALTER TABLE outbox_cdc.skipped_event RENAME TO misplaced');
	$pipeline->call('resume');
	$pipeline->reaches_status(
		{ reason => 'worker_keeps_dying', detail => qr/skipped_event/, blocked_event => undef },
		'stops it too');
	$node->sql('ALTER TABLE outbox_cdc.misplaced RENAME TO skipped_event');
	is($pipeline->follow_hint(qr/cdc_resume/)->catch_up->status->{health}, 'ok', 'until a resume');
};

subtest 'outbox_cdc.enabled = off' => sub {
	$node->sql(q{INSERT INTO items VALUES (7, '3600')});
	held_process('worker');
	my $publisher = $pipeline->status->{publisher_pid};

	$node->set('outbox_cdc.enabled', 'off');
	$pipeline->reaches_status({ reason => 'disabled', worker_pid => undef },
		'ends even a worker that is stuck');
	ok(!is_running($publisher), 'and its publisher');
};

$pipeline->call('drop');
$node->wait_for('NOT EXISTS (SELECT FROM cdc_status())');
is_deeply([ glob $node->data_dir . '/pg_stat_tmp/outbox_cdc*' ], [], 'no file is left behind');

done_testing();
