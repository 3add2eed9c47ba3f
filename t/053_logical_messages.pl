# Logical messages are published by prefix: as they are, or as the events of an outbox.
use strict;
use warnings;

use MIME::Base64 qw(decode_base64);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $pipeline = $node->create_pipeline(
	label => 'messages',
	options => { 'message.prefix.include.list' => 'audit', 'outbox.message.prefixes' => 'outbox' });

sub transactional
{
	my ($content, $prefix) = @_;
	return "SELECT pg_logical_emit_message(true, '@{[ $prefix // 'audit' ]}', '$content')";
}

sub immediate { my (@message) = @_; return transactional(@message) =~ s/true/false/r; }

sub raw_records
{
	$pipeline->catch_up;
	return OutboxCdc::Broker->shared->records($pipeline->name . '.message');
}

sub contents
{
	return [ map { decode_base64($_->envelope->{message}{content}) } raw_records() ];
}

subtest 'raw' => sub {
	$node->sql(
		join ';',
		transactional('other prefix', 'other'),
		'BEGIN', transactional('rolled back'), immediate('despite rollback'), 'ROLLBACK',
		'BEGIN', transactional('at commit'), immediate('before commit'), 'COMMIT');
	my @contents = ('despite rollback', 'before commit', 'at commit');
	is_deeply(contents(), \@contents, 'only transactional ones follow their transaction');
	is((raw_records())[0]->summary, 'm {"prefix":"audit"}', 'the prefix is the key');

	# A message outside any transaction is then the last thing that was published.
	for my $interruption (
		[ pause => sub { $pipeline->call('pause'); $pipeline->call('resume'); } ],
		[ restart => sub { $node->restart; } ])
	{
		my ($name, $interrupt) = @$interruption;

		push @contents, "before $name";
		$node->sql(immediate($contents[-1]));
		is_deeply(contents(), \@contents, 'cdc_wait() covers one that nothing has flushed');
		$interrupt->();
		push @contents, "after $name";
		$node->sql(immediate($contents[-1]));
		is_deeply(contents(), \@contents, "a $name loses and repeats none");
	}
	is_deeply($pipeline->history_kinds, [], 'and raises no alarm');

	my $ids = event_ids(raw_records());
	ok(!(grep { $ids->[ $_ - 1 ] ge $ids->[$_] } 1 .. $#$ids), 'event ids rise');
};

subtest 'an outbox without a table' => sub {
	my $raw = raw_records();
	my $event = sub {
		my ($key) = @_;
		return (
			qq[{"id": 7, "aggregatetype": "@{[ $pipeline->route ]}", "aggregateid": "$key",
			    "type": "Created", "payload": {"total": 1.10}}], 'outbox');
	};

	$node->sql(
		join ';',
		immediate($event->('not transactional')),
		'BEGIN', transactional($event->('rolled back')),
		'ROLLBACK', transactional($event->('committed')));
	$pipeline->delivers_events(['committed'], 'an event stands or falls with its transaction');
	my ($record) = $pipeline->events;
	is_deeply(
		[ $record->value, @{ $record->headers }{qw(id type)} ],
		[ '{"total": 1.10}', 7, 'Created' ],
		'its members are the columns');
	is(scalar raw_records(), $raw, 'it is not also published raw');

	$node->sql(join ';', transactional('not JSON', 'outbox'), transactional($event->('later')));
	$pipeline->reaches_status({ reason => 'event_blocked' }, 'a malformed one blocks');
	$pipeline->follow_hint(qr/cdc_skip/)
	  ->delivers_events([qw(committed later)], 'until it is skipped');
};

subtest 'other names for the topics of messages and heartbeats' => sub {
	my $kafka = OutboxCdc::Broker->shared;
	my $name = $pipeline->name;
	my $raw = raw_records();

	$pipeline->call('alter',
		{ 'topic.message.name' => "notes.$name", 'topic.heartbeat.prefix' => 'pulse', 'heartbeat.interval.ms' => 1000 });
	$node->sql(transactional('moved'));
	is(scalar raw_records(), $raw, 'the usual topic gets no more');
	is_deeply(summaries($kafka->records("notes.$name")), ['m {"prefix":"audit"}'], 'topic.message.name does');
	ok(eventually(sub { $kafka->records("pulse.$name") }), 'heartbeats follow topic.heartbeat.prefix');
};

done_testing();
