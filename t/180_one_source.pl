# A copy of a server cannot take a pipeline from its running original, unless it is told to by force.
use strict;
use warnings;

use Cwd qw(realpath);
use JSON::PP qw(encode_json);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Process;
use OutboxCdc::Rival;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE bulk (id int PRIMARY KEY)');
my @pipelines = map {
	$node->create_pipeline(label => $_, tables => [qw(items bulk)], options => { delivery => $_ })
} qw(at_least_once exactly_once);

$node->sql('INSERT INTO items VALUES (1)');
$_->catch_up for @pipelines;
$node->stop;
$node->backup_fs_cold('backup');
$node->start;
$_->catch_up for @pipelines;

my $copy = $node->copy_from_backup('copy', 'backup');
my @copies = map { $_->on($copy) } @pipelines;
$copy->start;
$_->stops_with('identity_changed') for @copies;
$copy->sql('INSERT INTO items VALUES (100)');

sub original_is_unharmed
{
	my (@ids) = @_;

	$node->sql("INSERT INTO items VALUES ($ids[-1])");
	$_->delivers_items(\@ids, "Kafka has only the original's rows") for @pipelines;
	return is_deeply([ map { $_->history } @pipelines ], [], 'and it notices nothing');
}

# The call refuses by itself only if the answer comes at once.
sub adoption_is_refused
{
	my ($pipeline, $server) = @_;
	my $refusal = $server->error_of($pipeline->call_sql('resolve', 'adopt'))
	  || $pipeline->stops_with('identity_changed')->{detail};

	return like($refusal, qr/cannot adopt .* while another server is running it/, 'it is refused');
}

subtest 'adopt, beside an idle original' => sub {
	adoption_is_refused($_, $copy) for @copies;
	is($_->status->{epoch}, 1, 'and begins no epoch') for @copies;
	original_is_unharmed(1, 2);
};

subtest 'adopt, beside one that is in the middle of a transaction' => sub {
	$_->call('alter', { slowly() }) for @pipelines;
	$_->catch_up for @pipelines;
	$node->sql('INSERT INTO bulk SELECT generate_series(1, 20000)');
	wait_for_open_transaction($_, 'bulk', 0) for @pipelines;
	adoption_is_refused($_, $copy) for @copies;
	$_->call('alter', at_full_speed()) for @pipelines;
	$_->delivers_items([ 1, 2 ], 'the original goes on') for @pipelines;
};

subtest 'adopt, asked for while Kafka is out of reach' => sub {
	my $pipeline = $copies[0];
	my $servers = 'kafka.bootstrap.servers';

	$pipeline->call('pause');
	$pipeline->call('alter', { $servers => OutboxCdc::Broker::unused_address() });
	$pipeline->call('resolve', 'adopt');
	$pipeline->call('alter', { $servers => OutboxCdc::Broker->shared->address });
	like($pipeline->stops_with('identity_changed')->{detail},
		qr/cannot adopt/, 'is refused by the worker');
	original_is_unharmed(1 .. 3);
};

subtest 'accept_gap, on a backup that was restored to the present' => sub {
	$node->backup('base');
	my $restored = $node->copy_from_backup('restored', 'base', has_streaming => 1);
	my $pipeline = $pipelines[0]->on($restored);

	$restored->start;
	$node->wait_for_catchup($restored);
	$restored->promote;
	$pipeline->stops_with('slot_missing');
	$pipeline->follow_hint(qr/accept_gap/);
	like($pipeline->stops_with('identity_changed')->{detail},
		qr/another server is running/, 'is no way around it');
	$restored->stop;
};

# No second directory can have the original's inode here, so the offset is made to name the copy's.
# The original's worker would object to that, and is stopped; its publisher answers regardless.
subtest 'a copy that passes every check of the offset' => sub {
	for my $i (0, 1)
	{
		my $worker = $pipelines[$i]->catch_up->status->{worker_pid};
		my $slot = $copies[$i]->slot_position;
		my %disguise = (
			lsn => $slot,
			slot_lsn => $slot,
			record_start => '0/0',
			last_commit_lsn => '0/0',
			directory => realpath($copy->data_dir),
			directory_inode => '' . (stat $copy->data_dir)[1]);
		my $offset = encode_json({ %{ $pipelines[$i]->stored_offset }, %disguise });

		send_signal('STOP', $worker);
		write_offset($pipelines[$i], $offset, last_claim($pipelines[$i]));
		$copies[$i]->call('resume');
		like($copies[$i]->stops_with('identity_changed')->{detail},
			qr/another server is running/, 'is told by the original');
		send_signal('CONT', $worker);
	}
	original_is_unharmed(1 .. 4);
};

subtest 'force_adopt' => sub {
	$_->call('resolve', 'force_adopt') for @copies;
	$_->reaches_status(
		{ state => 'failed', health => 'critical', reason => qr/identity_changed|producer_fenced/ },
		'the idle original stops') for @pipelines;
	$node->sql('INSERT INTO items VALUES (5)');
	$_->delivers_items([ 1 .. 4, 100 ], 'and the copy is the source') for @copies;
	$_->call('resume') for @pipelines;
	$_->stops_with('identity_changed', 'resuming does not take it back') for @pipelines;
	adoption_is_refused($pipelines[0], $node);
};

subtest 'adopt, once the other has crashed' => sub {
	$copy->stop('immediate');
	$_->follow_hint(qr/'adopt'/) for @pipelines;
	$_->delivers_items([ 1 .. 4, 100, 5 ], 'goes through') for @pipelines;
	is($_->status->{epoch}, 3, 'in a new epoch') for @pipelines;
};

done_testing();
