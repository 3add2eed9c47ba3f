# A commit is published only once other sessions can see it and the synchronous standby has it.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my @tables = qw(unreplicated local_commit cancelled invisible restarted released);
my $primary = OutboxCdc::Cluster->start_new('primary');
$primary->sql("CREATE TABLE $_ (id int PRIMARY KEY)") for @tables;
my $pipeline = $primary->create_pipeline(tables => \@tables);

$primary->backup('base');
my $standby = OutboxCdc::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

$primary->configure("synchronous_standby_names = 'standby'");
$primary->reload;
$primary->wait_for(q{EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')});

sub begin_blocked_commit
{
	my ($sql) = @_;
	my $session = $primary->session;

	$primary->start_sql_until('SyncRep', $session, $sql);
	return $session;
}

sub is_held_for_standby
{
	my ($table) = @_;

	$pipeline->reaches_status(
		{
			health => 'warning',
			reason => 'waiting_for_standby',
			hint => qr/synchronous_standby_names/ },
		'the status says what the pipeline waits for');
	is_deeply(summaries($pipeline->records($table)), [], 'Kafka does not have the row');
	return;
}

sub arrives_with_standby
{
	my ($table) = @_;

	$standby->start;
	is_deeply(summaries($pipeline->delivered($table)),
		inserts(1), 'it arrives once the standby is back');
	$pipeline->wait_for_status({ health => 'ok' });
	return;
}

subtest 'a commit that waits for the standby' => sub {
	$standby->stop;
	my $session = begin_blocked_commit('INSERT INTO unreplicated VALUES (1)');
	is_held_for_standby('unreplicated');
	arrives_with_standby('unreplicated');
	$session->quit;
};

subtest 'synchronous_commit = local' => sub {
	$standby->stop;
	$primary->sql('SET synchronous_commit = local; INSERT INTO local_commit VALUES (1)');
	is_held_for_standby('local_commit');
	arrives_with_standby('local_commit');
};

subtest 'a wait that is cancelled' => sub {
	$standby->stop;
	my $session = begin_blocked_commit('INSERT INTO cancelled VALUES (1)');
	$primary->sql(
		q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
	$primary->wait_for('EXISTS (SELECT FROM cancelled)');
	is_held_for_standby('cancelled');
	arrives_with_standby('cancelled');
	$session->quit;
};

subtest 'a commit from before a restart' => sub {
	$standby->stop;
	$primary->sql('SET synchronous_commit = local; INSERT INTO restarted VALUES (1)');
	$primary->restart;
	is_held_for_standby('restarted');
	arrives_with_standby('restarted');
};

subtest 'a commit that the standby has and no session can see' => sub {
	$primary->sql('CREATE TABLE markers (id int PRIMARY KEY)');
	my $witness = $primary->create_pipeline(label => 'witness', tables => ['markers']);

	$standby->sql('SELECT pg_wal_replay_pause()');
	$standby->wait_for(q{pg_get_wal_replay_pause_state() = 'paused'});
	my $session = begin_blocked_commit(
		'SET synchronous_commit = remote_apply; INSERT INTO invisible VALUES (1)');

	# A later commit reaches Kafka through another pipeline, so this one has had its chance.
	$primary->sql('INSERT INTO markers VALUES (1)');
	is_deeply(summaries($witness->delivered('markers')), inserts(1), 'other pipelines go on');
	is($primary->sql('SELECT count(*) FROM invisible'), 0, 'the row cannot be read');
	is($pipeline->call('wait', '1 s'), 'f', 'the pipeline does not pass it');
	is_deeply(summaries($pipeline->records('invisible')), [], 'Kafka does not have it');

	$standby->sql('SELECT pg_wal_replay_resume()');
	is_deeply(summaries($pipeline->delivered('invisible')),
		inserts(1), 'it arrives once it can be read');
	$session->quit;
};

subtest 'the standby is given up' => sub {
	$standby->stop;
	$primary->sql('SET synchronous_commit = local; INSERT INTO released VALUES (1)');
	is_held_for_standby('released');
	$primary->configure("synchronous_standby_names = ''");
	$primary->reload;
	is_deeply(summaries($pipeline->delivered('released')),
		inserts(1), 'a reload releases the commit');
};

done_testing();
