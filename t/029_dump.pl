# Pipelines survive pg_dump, and wait in the new cluster until an operator adopts or drops them.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $old = OutboxCdc::Cluster->start_new('old');
my $new = OutboxCdc::Cluster->start_new('new');
my $dump = $old->basedir . '/dump';

$old->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE notes (id int PRIMARY KEY)');
my @originals = $old->create_pipeline_per_strategy('dumped', tables => ['items']);
my $unwanted = $old->create_pipeline(label => 'unwanted', tables => ['items']);

$originals[0]->call('add_table', 'notes', { 'tombstones.on.delete' => 'false' });
$originals[0]->catch_up->call('pause');
$originals[0]->call('resolve', 'trust_slot');
$old->sql('INSERT INTO items VALUES (1)');
$_->catch_up for @originals, $unwanted;
my @history = $originals[0]->history;

# So that the offsets lie within the new cluster's WAL, and its tables have other OIDs.
$new->write_unrelated_megabytes(2);
$new->sql('DROP EXTENSION outbox_cdc');
$old->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'pg_dump');
$new->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=postgres', $dump ], 'pg_restore');
$new->sql('INSERT INTO items VALUES (2)');

my @pipelines = map { $_->on($new) } @originals;
for my $pipeline (@pipelines)
{
	like($pipeline->stops_with('identity_changed')->{detail},
		qr/another cluster/, 'the detail says why');
	$pipeline->has_items([1], 'nothing is published');
}
is_deeply($new->slot_names, [], 'no slot is created');
is_deeply($pipelines[0]->history_kinds, [qw(resolution failure)], 'the history goes on');
is_deeply(($pipelines[0]->history)[0], $history[0], 'from what was dumped');

$unwanted->on($new)->stops_with('identity_changed');
is($unwanted->on($new)->follow_hint(qr/cdc_drop/)->status, undef, 'the hint drops a copy');
$unwanted->call('resume');
$unwanted->delivers_items([1], 'which leaves the original alone');

$_->call('pause') for @originals;
$_->follow_hint(qr/adopt/)->catch_up for @pipelines;
$new->sql('INSERT INTO items VALUES (3); INSERT INTO notes VALUES (1); DELETE FROM notes');
for my $pipeline (@pipelines)
{
	$pipeline->delivers_items([ 1, 3 ], 'after adoption rows flow');
	like(($pipeline->records('items'))[-1]->event_id, qr/\A00000002-/, 'in a new epoch');
	is(scalar $pipeline->history('gap'), 1, 'and the gap is recorded');
}
is_deeply(
	summaries($pipelines[0]->records('notes')),
	[ 'c {"id":1}', 'd {"id":1}' ],
	"a table's options have survived");

$_->call('resume') for @originals;
$_->stops_with('identity_changed', 'now it is the old cluster that stops') for @originals;

done_testing();
