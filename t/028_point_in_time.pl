# A server that is restored to before a published commit stops, and goes on only in a new epoch.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

# Takes how to back up, and the items that Kafka ends up with.
sub restore_from
{
	my ($label, $back_up, $expected) = @_;
	my $node = OutboxCdc::Cluster->start_small($label);

	$node->enable_archiving;
	$node->restart;
	$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
	my @pipelines = $node->create_pipeline_per_strategy($label, tables => ['items']);
	$node->sql('INSERT INTO items VALUES (1)');
	$_->catch_up for @pipelines;
	$back_up->($node);

	$node->sql("SELECT pg_create_restore_point('good'); INSERT INTO items VALUES (2)");
	$_->catch_up for @pipelines;
	my $segment = $node->sql('SELECT pg_walfile_name(pg_switch_wal())');
	$node->wait_for("last_archived_wal >= '$segment' FROM pg_stat_archiver");
	$node->stop;

	my $restored =
	  $node->copy_from_backup("${label}_restored", 'backup', has_restoring => 1, standby => 0);
	$restored->configure("recovery_target_name = 'good'", 'recovery_target_action = promote');
	$restored->start;
	$restored->wait_for('NOT pg_is_in_recovery()');
	$restored->sql('INSERT INTO items VALUES (3)');

	@pipelines = map { $_->on($restored) } @pipelines;
	for my $pipeline (@pipelines)
	{
		like($pipeline->stops_with('identity_changed')->{detail},
			qr/Kafka has a later commit/, 'the detail says why');
		$pipeline->has_items([ 1, 2 ], 'nothing is published');
		$pipeline->follow_hint(qr/adopt/)->catch_up;
	}

	$restored->sql('INSERT INTO items VALUES (4)');
	$_->catch_up for @pipelines;
	$restored->restart;
	for my $pipeline (@pipelines)
	{
		$pipeline->delivers_items($expected, 'after the hint rows flow, also past a restart');
		is_deeply(
			[ map { hex substr $_, 0, 8 } @{ event_ids($pipeline->records('items')) } ],
			[ map { $_ <= 2 ? 1 : 2 } @$expected ],
			'their ids are in a new epoch');
	}
	my $kinds = $pipelines[0]->history_kinds;
	$restored->stop;
	return $kinds;
}

subtest 'from a base backup, which has no slot' => sub {
	my $kinds = restore_from('base', sub { $_[0]->backup('backup') }, [ 1, 2, 4 ]);
	is_deeply($kinds, [qw(failure resolution gap)], 'the new slot leaves a gap');
};

subtest 'from a cold copy, which has the slot' => sub {
	my $copy_cold = sub {
		my ($node) = @_;

		$node->stop;
		$node->backup_fs_cold('backup');
		$node->start;
	};
	is_deeply(
		restore_from('cold', $copy_cold, [ 1 .. 4 ]),
		[qw(failure resolution resolution)],
		'there is no gap');
};

done_testing();
