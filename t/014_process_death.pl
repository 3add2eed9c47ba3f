# Any of our processes may die under load: it comes back, and nothing else notices.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

# AddressSanitizer would report the SIGSEGV that this test sends.
local $ENV{ASAN_OPTIONS} = join ':', $ENV{ASAN_OPTIONS} // (), 'handle_segv=0';

my $node = OutboxCdc::Cluster->start_new('main');
my $load = OutboxCdc::Load->new($node);
my $pipeline = $load->pipeline;

my $bystander = $node->session;
$bystander->query_safe(q{CREATE TEMPORARY TABLE memento AS SELECT 'still here'});

sub streaming
{
	return $pipeline->wait_for_status(
		{ state => 'streaming', worker_pid => qr/\d/, publisher_pid => qr/\d/ });
}

sub publisher_is_replaced
{
	my ($old) = @_;

	$pipeline->reaches_status(
		{ state => 'streaming', publisher_pid => sub { $_[0] != $old->{publisher_pid} } },
		'a new publisher takes over');
	ok(!is_running($old->{publisher_pid}), 'the old one is gone');
	$load->wait_for_progress;
	return;
}

$load->start;

# SIGSTOP stands for a publisher that hangs.
for my $signal (qw(SEGV KILL STOP))
{
	subtest "SIG$signal to the publisher" => sub {
		my $old = streaming();

		send_signal($signal, $old->{publisher_pid});
		publisher_is_replaced($old);
		like($pipeline->status->{last_error}, qr/publisher/, 'last_error tells of it');
	};
}

for my $function (qw(pg_terminate_backend pg_cancel_backend))
{
	subtest "$function() of the worker" => sub {
		my $old = streaming();

		$node->sql("SELECT $function($old->{worker_pid})");
		publisher_is_replaced($old);
	};
}

for my $roles (['manager'], ['launcher'], [qw(launcher manager worker)])
{
	subtest "pg_terminate_backend() of the @$roles" => sub {
		streaming();
		my %old = map { $_ => 1 } map { $node->pids_of($_) } @$roles;

		$node->sql('SELECT ' . join ', ', map { "pg_terminate_backend($_)" } keys %old);
		for my $role (qw(launcher manager worker))
		{
			ok(eventually(sub { my @pids = $node->pids_of($role); @pids == 1 && !$old{ $pids[0] } }),
				"there is one $role afterwards");
		}

		my $old = streaming();
		$pipeline->call('pause');
		ok(!is_running($old->{publisher_pid}), 'a pause still works, and ends the publisher');
		$pipeline->call('resume');
		publisher_is_replaced($old);
	};
}

is($load->stop, '', 'the application saw no error');
is($bystander->query_safe('TABLE memento'), 'still here', 'an unrelated connection lives on');
$bystander->quit;
$load->is_delivered('every commit arrives, in order');

my $last = streaming();
$pipeline->call('drop');
ok(!is_running($last->{publisher_pid}), 'cdc_drop() leaves no publisher');

done_testing();
