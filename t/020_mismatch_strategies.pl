# Each offset.mismatch.strategy, with the slot ahead of the offset and with the offset ahead.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->allow_plugin;
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# Returns pipelines that have delivered item 1.
sub start_pipelines
{
	my ($label) = @_;

	$node->sql('SELECT cdc_drop(name) FROM cdc_status(); TRUNCATE items');
	my @pipelines = $node->create_pipeline_per_strategy($label, tables => ['items']);
	$node->sql('INSERT INTO items VALUES (1)');
	return map { $_->catch_up } @pipelines;
}

sub last_entry
{
	my ($pipeline) = @_;
	return [ @{ ($pipeline->history)[-1] }{qw(kind from_lsn to_lsn)} ];
}

subtest 'the slot is ahead' => sub {
	my %goes_on = (trust_slot => 1, trust_greater_lsn => 1);
	my @pipelines = start_pipelines('slot');

	$_->call('pause') for @pipelines;
	$node->sql('INSERT INTO items VALUES (2)');
	$_->advance_slot for @pipelines;
	$node->sql('INSERT INTO items VALUES (3)');

	for my $pipeline (@pipelines)
	{
		my $strategy = $pipeline->strategy;
		my @range = ($pipeline->stored_offset->{lsn}, $pipeline->slot_position);
		my $kind = $goes_on{$strategy} ? 'gap' : 'failure';

		$pipeline->call('resume');
		if ($goes_on{$strategy})
		{
			$pipeline->delivers_items([ 1, 3 ], "$strategy goes on from the slot");
		}
		else
		{
			$pipeline->stops_with('slot_ahead_of_offset', "$strategy stops");
			$pipeline->has_items([1], 'and publishes nothing');
			is_deeply([ $pipeline->stored_offset->{lsn}, $pipeline->slot_position ],
				\@range, 'nor moves anything');
		}
		is_deeply($pipeline->history_kinds, [$kind], "the history has one $kind");
		is_deeply(last_entry($pipeline), [ $kind, @range ], 'from the offset to the slot');
	}
};

# Takes the items that Kafka has if the pipeline stops, and if it goes on.
sub resumes_with_offset_ahead
{
	my ($pipeline, $offset, $if_stopped, $if_going_on) = @_;
	my $strategy = $pipeline->strategy;
	my $slot = $pipeline->slot_position;
	my @earlier = @{ $pipeline->history_kinds };
	my $goes_on = $strategy eq 'trust_offset' || $strategy eq 'trust_greater_lsn';
	my $kind = $goes_on ? 'resolution' : 'failure';

	$pipeline->call('resume');
	if ($goes_on)
	{
		$pipeline->delivers_items($if_going_on, "$strategy goes on from the offset");
	}
	else
	{
		$pipeline->stops_with('offset_ahead_of_slot', "$strategy stops");
		$pipeline->has_items($if_stopped, 'and publishes nothing');
		is($pipeline->slot_position, $slot, 'nor moves the slot');
	}
	is_deeply($pipeline->history_kinds, [ @earlier, $kind ], "the history gains one $kind");
	is_deeply(last_entry($pipeline), [ $kind, $slot, $offset ], 'from the slot to the offset');
	return;
}

subtest 'the offset is set ahead' => sub {
	my @pipelines = start_pipelines('set');

	$_->call('pause') for @pipelines;
	$node->sql('INSERT INTO items VALUES (2)');
	my $offset = $node->wal_end;
	$node->sql('INSERT INTO items VALUES (3)');

	$_->call('set_offset', $offset) for @pipelines;
	resumes_with_offset_ahead($_, $offset, [1], [ 1, 3 ]) for @pipelines;
};

subtest 'an old copy of the slot is put back' => sub {
	my @pipelines = start_pipelines('old');
	my $copy = "SELECT pg_copy_logical_replication_slot('%s', '%s')";

	$node->sql(sprintf $copy, $_->slot_name, $_->name) for @pipelines;
	$node->sql('INSERT INTO items VALUES (2)');
	$_->catch_up->call('pause') for @pipelines;
	$node->sql('INSERT INTO items VALUES (3)');

	for my $pipeline (@pipelines)
	{
		$pipeline->drop_slot;
		$node->sql(sprintf $copy, $pipeline->name, $pipeline->slot_name);
		resumes_with_offset_ahead($pipeline, $pipeline->stored_offset->{lsn}, [ 1, 2 ], [ 1 .. 3 ]);
	}
};

done_testing();
