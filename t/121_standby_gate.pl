# Snapshot rows, the slot and the offset wait for the standby, as commits do.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Standby;
use Test::More;

my $primary = OutboxCdc::Cluster->start_small('primary', 'synchronous_commit = local');
$primary->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE keyless (id int)');
my %pipelines = map { $_ => $primary->create_pipeline(label => $_) } qw(rows keyless outbox idle gap);
my ($idle, $gap, $outbox) = @pipelines{qw(idle gap outbox)};
$outbox->create_outbox_table('events');

my $standby = start_standby($primary, 'standby');
$primary->set('synchronous_standby_names', 'standby');
$primary->sql('CREATE TABLE replicated ()');
$_->catch_up for values %pipelines;
$gap->call('pause');
my $offset_before_gap = $gap->stored_offset->{lsn};
$standby->stop;
my $last_replicated = $primary->wal_end;

my $snapshot = { 'snapshot.mode' => 'initial' };
$primary->sql(
	q{INSERT INTO items VALUES (1); INSERT INTO keyless VALUES (1);
	  INSERT INTO events (aggregateid) VALUES ('a')});
$pipelines{rows}->call('add_table', 'items', $snapshot);
$pipelines{keyless}->call('add_table', 'keyless', { %$snapshot, 'skipped.operations' => 'u,d' });
$outbox->call('add_outbox', 'events', $snapshot);
$gap->advance_slot;
$gap->call('resolve', 'trust_slot');

subtest 'while the standby is away' => sub {
	$pipelines{$_}->reaches_status({ reason => 'waiting_for_standby' }, "pipeline $_ waits")
	  for sort keys %pipelines;
	is(record_count($pipelines{rows}, 'items'), 0, 'no row of a chunk is sent');
	is(record_count($pipelines{keyless}, 'keyless'), 0, 'nor of a table with no key');
	$outbox->has_events([], 'nor of an outbox');
	is( $primary->sql(
			"SELECT greatest('@{[ $idle->slot_position ]}'::pg_lsn,
			                 '@{[ $idle->stored_offset->{lsn} ]}') <= '$last_replicated'"),
		't',
		'slot and offset do not pass WAL that yields no events');
	is(scalar $gap->history('gap'), 1, 'a gap is recorded');
	is($gap->stored_offset->{lsn}, $offset_before_gap, 'but the offset stays before it');
};

subtest 'once it is back' => sub {
	$standby->start;
	is_deeply(summaries($pipelines{rows}->delivered('items')), reads(1), 'the chunk is sent');
	is_deeply(summaries($pipelines{keyless}->delivered('keyless')), ['r null'], 'the other table');
	$outbox->delivers_events(['a'], 'and the outbox');
	isnt($gap->catch_up->stored_offset->{lsn}, $offset_before_gap, 'the offset passes the gap');
	$_->reaches_status({ health => 'ok' }, 'the warning ends') for $idle, $gap;
};

subtest 'the standby is promoted without the slot' => sub {
	$idle->call('add_table', 'items');
	$primary->sql('INSERT INTO items VALUES (2)');
	$idle->catch_up->call('pause');
	my $delivered = $idle->stored_offset->{lsn};
	$primary->sql('INSERT INTO items VALUES (3)');
	$primary->wait_for_catchup($standby);

	my $promoted = $idle->on($standby);
	is(safety($_), 'unsafe unsafe', 'cdc_check() warns of it') for $idle, $promoted;
	$primary->stop('immediate');
	$standby->promote;
	$promoted->call('resume');
	like(
		$promoted->stops_with('slot_missing')->{detail},
		qr/changes after \Q$delivered\E may not be in Kafka/,
		'the status says where the gap begins');
	is_deeply($standby->slot_names, [], 'no slot is created');

	$promoted->follow_hint(qr/resnapshot/)->catch_up;
	is_deeply([ map { $_->{from_lsn} } $promoted->history('gap') ], [$delivered], 'so does history');
	is_deeply(ids_read($promoted->records('items')), [ 1 .. 3 ], 'a snapshot sends the missed row');
};

done_testing();
