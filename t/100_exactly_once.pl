# Under delivery=exactly_once, no fault makes a read_committed consumer see an event twice.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Process;
use OutboxCdc::Record;
use Test::More;

my %EXACTLY_ONCE = (delivery => 'exactly_once');

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

subtest 'options that cannot work' => sub {
	my %conflicts = ('offset.storage' => 'none', 'kafka.socket.timeout.ms' => 60_001);

	for my $name (sort keys %conflicts)
	{
		my $pipeline = $node->pipeline(options => { %EXACTLY_ONCE, $name => $conflicts{$name} });
		like(
			$node->error_of($pipeline->create_sql),
			qr/22023.*"\Q$name\E".*With delivery=exactly_once/s, "$name is refused");
	}
};

subtest 'faults under load' => sub {
	my $load = OutboxCdc::Load->new($node, label => 'load', options => \%EXACTLY_ONCE);
	my $pipeline = $load->pipeline;

	$load->start;
	for my $fault (
		sub { send_signal('KILL', $_[0]{publisher_pid}) },
		sub { $node->sql("SELECT pg_terminate_backend($_[0]{worker_pid})") },
		sub { $pipeline->call('alter', { delivery => 'at_least_once' }) },
		sub { $pipeline->call('alter', \%EXACTLY_ONCE) },
		sub { $node->stop('immediate'); $node->start })
	{
		$pipeline->catch_up;
		$load->wait_for_progress;
		$fault->($pipeline->status);
	}
	$load->stop;
	$load->is_delivered('every commit arrives, in order');

	my @records = $pipeline->records('counters');
	is(scalar @records, scalar first_appearances(@records), 'and none twice');
	is_deeply($pipeline->history_kinds, [], 'there is no mismatch');
	$pipeline->call('drop');
};

done_testing();
