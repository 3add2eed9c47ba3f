# Wherever a crash cuts a checkpoint short, the default strategy finds no mismatch.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $SEED = $ENV{OUTBOX_CDC_TEST_SEED} // 4;
my $ROUNDS = 6;

my $node = OutboxCdc::Cluster->start_new('main');
my $load = OutboxCdc::Load->new($node);

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(label => 'items', tables => ['items']);
my $count = 0;

sub add_item { return $node->sql('INSERT INTO items VALUES (' . ++$count . ')'); }

sub crash
{
	$node->stop('immediate');
	return $node->start;
}

sub goes_on_without_repeats
{
	add_item();
	$pipeline->delivers_items([ 1 .. $count ], 'it goes on, and repeats nothing');
	return is_deeply($pipeline->history_kinds, [], 'there is no mismatch');
}

subtest 'the offset is stored, and the slot is not saved' => sub {

	# The slot is saved now and then, which would spoil an attempt.
	wait_until(
		'a crash has moved the slot back',
		sub {
			$node->set('outbox_cdc.enabled', 'on');
			add_item();
			my $confirmed = $pipeline->catch_up->slot_position;

			$node->configure('outbox_cdc.enabled = off');
			crash();
			$node->sql("SELECT '@{[ $pipeline->slot_position ]}'::pg_lsn < '$confirmed'") eq 't';
		});
	$node->set('outbox_cdc.enabled', 'on');
	goes_on_without_repeats();
};

subtest 'the slot is saved' => sub {
	$node->sql('CHECKPOINT');
	crash();
	goes_on_without_repeats();
};

subtest 'the checkpoint covered only unrelated WAL' => sub {
	for my $stop (qw(fast immediate))
	{
		$node->write_unrelated_megabytes(1);
		$pipeline->catch_up;
		$node->stop($stop);
		$node->start;
		goes_on_without_repeats();
	}
};

subtest 'twice in a row' => sub {
	crash() for 1, 2;
	goes_on_without_repeats();
};

subtest 'the publisher is killed with an offset to store' => sub {
	my $publisher = $pipeline->status->{publisher_pid};

	send_signal('STOP', $publisher);
	$node->write_unrelated_megabytes(1);
	is($pipeline->call('wait', '200 ms'), 'f', 'the slot waits for the offset');
	send_signal('KILL', $publisher);
	goes_on_without_repeats();
};

subtest "under load, with seed $SEED" => sub {
	my $loaded = $load->pipeline;
	my @preludes = (
		sub { $loaded->catch_up },
		sub { $node->sql('CHECKPOINT') },
		sub { $loaded->call('resume') },
		sub { send_signal('KILL', $loaded->catch_up->status->{publisher_pid}) },
		sub { $load->wait_for_progress });

	srand $SEED;
	for (1 .. $ROUNDS)
	{
		$node->set('synchronous_commit', rand() < 0.5 ? 'on' : 'off');
		$load->start;
		$preludes[ rand @preludes ]->() for 1, 2;
		crash();
		$load->stop;
	}
	$load->is_delivered('every commit arrives, in order');
	is_deeply([ map { $_->catch_up->history } $loaded, $pipeline ], [], 'there is no mismatch');
};

done_testing();
