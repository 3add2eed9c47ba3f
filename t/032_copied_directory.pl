# A copy of the data directory has the original's identifier, timeline and slots, yet is told apart.
use strict;
use warnings;

use OutboxCdc::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my @pipelines = $node->create_pipeline_per_strategy('copied', tables => ['items']);

$node->sql('INSERT INTO items VALUES (1)');
$_->catch_up for @pipelines;
$node->stop;
$node->backup_fs_cold('backup');
$node->start;
$node->sql('INSERT INTO items VALUES (2)');

sub offsets
{
	return [ map { $_->value } map { $_->offset_records } @pipelines ];
}

# The directory itself stays, as with rsync, so that only the WAL can tell.
sub put_backup_back
{
	$node->stop;
	system_or_bail('find', $node->data_dir, '-mindepth', 1, '-delete');
	system_or_bail('cp', '-a', $node->backup_dir . '/backup/.', $node->data_dir);
	chmod 0700, $node->data_dir;
	return;
}

subtest 'started beside the original' => sub {
	my $copy = $node->copy_from_backup('copy', 'backup');
	my @copies = map { $_->on($copy) } @pipelines;

	$_->catch_up->call('pause') for @pipelines;
	my $offsets = offsets();

	$copy->configure('outbox_cdc.enabled = off');
	$copy->start;
	$copy->sql('INSERT INTO items VALUES (100)');
	$copy->write_unrelated_megabytes(1);
	is($copies[0]->call('wait', '500 ms'), 'f', 'with outbox_cdc.enabled off nothing runs');
	is_deeply(
		[ @{ $copies[0]->status }{qw(state health reason worker_pid)} ],
		[ qw(paused warning disabled), undef ],
		'and the status says so');

	$copy->set('outbox_cdc.enabled', 'on');
	like($_->stops_with('identity_changed')->{detail}, qr/another copy/, 'the detail says why')
	  for @copies;
	$copies[0]->call('set_offset', $copies[0]->slot_position);
	$copies[0]->stops_with('identity_changed', 'cdc_set_offset() is no way past it');
	$_->follow_hint(qr/cdc_drop/) for @copies;
	is_deeply($copy->slot_names, [], "the hint frees the copy's slots");
	$copy->stop;

	is_deeply(offsets(), $offsets, "the original's offsets are untouched");
	$_->call('resume') for @pipelines;
	$node->sql('INSERT INTO items VALUES (3)');
	$_->delivers_items([ 1 .. 3 ], 'Kafka has only its rows') for @pipelines;
	is_deeply([ map { $_->history } @pipelines ], [], 'and it notices nothing');
};

subtest 'outbox_cdc.enabled is turned off and on' => sub {
	$node->set('outbox_cdc.enabled', 'off');
	$_->reaches_status({ reason => 'disabled', worker_pid => undef }, 'the worker leaves')
	  for @pipelines;
	$node->sql('INSERT INTO items VALUES (4)');
	$node->set('outbox_cdc.enabled', 'on');
	$_->delivers_items([ 1 .. 4 ], 'and comes back') for @pipelines;
};

subtest 'put back in place of the original' => sub {
	$node->write_unrelated_megabytes(1);
	$_->catch_up for @pipelines;
	put_backup_back();
	$node->start;
	like($_->stops_with('identity_changed')->{detail}, qr/beyond the end/, 'its WAL is too short')
	  for @pipelines;

	$node->sql('INSERT INTO items VALUES (5)');
	$node->write_unrelated_megabytes(3);
	$_->call('resume') for @pipelines;
	like($_->stops_with('identity_changed')->{detail}, qr/another record/, 'later, it differs')
	  for @pipelines;

	$_->follow_hint(qr/adopt/) for @pipelines;
	$_->delivers_items([ 1 .. 5 ], 'adoption publishes what was written since') for @pipelines;
};

done_testing();
