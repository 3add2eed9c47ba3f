# The offset record. The text here is a released format: later releases must go on opening it.
use strict;
use warnings;

use Cwd qw(realpath);
use OutboxCdc::Cluster;
use Test::More;

my $FORMAT_1 =
	'{"format":1,"lsn":"%s","slot_lsn":"%s","record_start":"%s","record_crc":"%s",'
  . '"last_commit_lsn":"%s","last_ordinal":"%s","epoch":1,"system_identifier":"%s",'
  . '"timeline":1,"directory_inode":"%s","directory":"%s"}';

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(tables => ['items']);
my @identity = (
	$node->sql('SELECT system_identifier FROM pg_control_system()'),
	(stat $node->data_dir)[1],
	realpath($node->data_dir));

sub resume_with_offset
{
	my ($text) = @_;

	$pipeline->call('pause');
	$pipeline->overwrite_offset($text);
	return $pipeline->call('resume');
}

subtest 'written' => sub {
	$node->sql('INSERT INTO items VALUES (1)');
	$pipeline->catch_up->call('pause');

	my $record = ($pipeline->offset_records)[-1];
	my ($event) = $pipeline->records('items');
	my (undef, $commit, $ordinal) = map { hex } split /-/, $event->event_id;
	my @last_event = (sprintf('0/%X', $commit), $ordinal);
	my $slot = $pipeline->slot_position;
	my ($start, $crc) = $record->value =~ m{"record_start":"(0/[0-9A-F]+)","record_crc":"(\d+)"};

	like($record->key, qr/\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\z/, 'the key is a UUID');
	is( $record->value,
		sprintf($FORMAT_1, $slot, $slot, $start, $crc, @last_event, @identity),
		'the value is format 1');
};

subtest 'read' => sub {
	my $slot = $pipeline->slot_position;

	$node->sql('INSERT INTO items VALUES (2)');
	resume_with_offset(sprintf $FORMAT_1, $node->wal_end, $slot, '0/0', 0, '0/0', 0, @identity);
	$node->sql('INSERT INTO items VALUES (3)');
	$pipeline->delivers_items([ 1, 3 ], 'format 1 says where to go on');

	$pipeline->call('pause');
	resume_with_offset(($pipeline->offset_records)[-1]->value =~ s/\{/{"added_later":[1],/r);
	$pipeline->delivers_items([ 1, 3 ], 'an unknown member is ignored');
	is_deeply($pipeline->history_kinds, [], 'neither is a mismatch');
};

subtest 'unreadable' => sub {
	$pipeline->call('set_mismatch_strategy', 'trust_greater_lsn');
	$pipeline->catch_up->call('pause');
	$node->sql('INSERT INTO items VALUES (4)');

	my $good = ($pipeline->offset_records)[-1]->value;
	my %damaged = (
		'not JSON' => 'garbage',
		'cut short' => substr($good, 0, 60),
		'a later format' => $good =~ s/"format":1/"format":2/r,
		'a missing member' => $good =~ s/"slot_lsn":"[^"]*",//r,
		'a bad LSN' => $good =~ s{"lsn":"0/}{"lsn":"-1/}r);

	for my $damage (sort keys %damaged)
	{
		resume_with_offset($damaged{$damage});
		$pipeline->stops_with('offset_unreadable', "$damage stops the pipeline");
	}
	$pipeline->has_items([ 1, 3 ], 'nothing is published');
	$pipeline->follow_hint(qr/cdc_resolve/)->delivers_items([ 1, 3, 4 ], 'the hint goes on');
};

subtest 'removed by a tombstone' => sub {
	$pipeline->call('set_mismatch_strategy', 'fail');
	$pipeline->catch_up;
	resume_with_offset('');
	$pipeline->stops_with('slot_ahead_of_offset', 'the records before it do not count');
};

done_testing();
