# The server stops under load, cleanly or not, and afterwards nothing is missing.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $load = OutboxCdc::Load->new($node);
my $pipeline = $load->pipeline;

sub stop_under_load
{
	my ($stop) = @_;

	$load->start;
	my $sent = $pipeline->catch_up->status->{events_published};
	my $status = $pipeline->wait_for_status({ events_published => sub { $_[0] > $sent } });

	$stop->($status);
	ok(eventually(sub { !is_running($status->{publisher_pid}) }),
		'the publisher does not outlive its worker');
	$node->start;
	$load->stop;
	$load->is_delivered('every commit arrives, in order');
	return;
}

for my $mode (qw(immediate fast immediate))
{
	subtest "$mode stop" => sub {
		stop_under_load(sub { $node->stop($mode) });
	};
}

subtest 'immediate stop with events that Kafka has not got' => sub {
	stop_under_load(
		sub {
			my ($status) = @_;

			send_signal('STOP', $status->{publisher_pid});
			$load->wait_for_progress;

			# A slot that was too eager would be confirmed by the one and saved by the other.
			is($pipeline->call('wait', '200 ms'), 'f', 'cdc_wait() is false');
			$node->sql('CHECKPOINT');
			$node->stop('immediate');

			# It cannot act on the server's SIGQUIT while it is stopped.
			kill 'CONT', $status->{publisher_pid};
		});
};

# PostgreSQL takes this for a crash, and the worker gets no chance to tidy up.
subtest 'SIGKILL to the worker' => sub {
	stop_under_load(
		sub {
			my ($status) = @_;

			send_signal('KILL', $status->{worker_pid});
			wait_until('the server has gone', sub { !-e $node->data_dir . '/postmaster.pid' });
			$node->stop('immediate', fail_ok => 1);
		});
};

done_testing();
