# Each kind of poison event stops the pipeline at that very event, and cdc_skip() passes over it alone.
use strict;
use warnings;

use JSON::PP qw(encode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Record;
use OutboxCdc::User;
use Test::More;

my $CLIENT_LIMIT = 1_048_576;
my $TOPIC_LIMIT = 50_000;

my $node = OutboxCdc::Cluster->start_new('main');
my @tables = qw(client limited compacted amounts);

$node->sql("CREATE TABLE $_ (id int PRIMARY KEY, body text)") for @tables, 'old';
$node->sql("ALTER TABLE $_ ADD amount numeric(9, 2) NOT NULL")
  for qw(amounts old);

# Lingering puts the records of a small backlog into one batch.
my $pipeline = $node->create_pipeline(
	label => 'blocked',
	tables => \@tables,
	options =>
	  { 'decimal.handling.mode' => 'precise', 'before.fillers' => 'true', 'kafka.linger.ms' => 50 });

$pipeline->call('add_table', 'compacted', { 'drift.action' => 'report' });
configure_topic($pipeline->topic('limited'), "max.message.bytes=$TOPIC_LIMIT");
configure_topic($pipeline->topic('compacted'), 'cleanup.policy=compact');

sub blocks
{
	my (%expected) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $status = $pipeline->reaches_status(
		{ state => 'failed', reason => 'event_blocked', blocked_event => qr/./, %expected },
		'the pipeline stops, and describes the event');
	return unlike(encode_json($status), qr/confidential/, 'but nothing in its row');
}

sub about
{
	my ($bytes) = @_;
	return sub { $_[0] > $bytes && $_[0] < $bytes + 1000 };
}

sub skip_it
{
	return $pipeline->follow_hint(qr/cdc_skip/);
}

subtest 'too large for the client' => sub {
	$node->sql("INSERT INTO client VALUES (1, ''), (2, @{[ noise(1_200_000) ]}), (3, '')");
	blocks(
		blocked_table => 'client',
		blocked_topic => $pipeline->topic('client'),
		blocked_size => about(1_200_000),
		blocked_limit => $CLIENT_LIMIT);
	is_deeply(ids_in($pipeline->records('client')), [1], 'later events wait');
	is_deeply(ids_in(skip_it()->delivered('client')), [ 1, 3 ], 'one is skipped');
};

# A broker checks the sequence only of a producer that has written to the partition before.
subtest "too large for the topic, as a publisher's first record" => sub {
	$pipeline->call('alter', { 'kafka.batch.num.messages' => 1 });
	write_backlog(
		$pipeline,
		"INSERT INTO limited VALUES (1, @{[ noise(200_000) ]})",
		map { "UPDATE limited SET body = '$_'" } 1 .. 5);
	blocks(blocked_table => 'limited', blocked_size => about(200_000), blocked_limit => $TOPIC_LIMIT);
	is_deeply(summaries($pipeline->records('limited')), [], 'nothing overtakes it');
	is_deeply([ map { $_->after->{body} } skip_it()->delivered('limited') ],
		[ 1 .. 5 ], 'one is skipped');
	$pipeline->call('alter', { 'kafka.batch.num.messages' => undef });
};

subtest 'records that are too large only together' => sub {
	write_backlog($pipeline,
		"INSERT INTO limited SELECT id, @{[ noise(10_000, 'id') ]} FROM generate_series(2, 40) id");
	is_deeply(ids_in($pipeline->delivered('limited')), [ 1 .. 40 ], 'go in smaller batches');
};

subtest 'too large for the topic, beside a larger one that compresses' => sub {
	write_backlog(
		$pipeline,
		"INSERT INTO limited VALUES (41, ''), (42, repeat('x', 300000)),
		                            (43, @{[ noise(100_000) ]}), (44, '')");
	blocks(blocked_size => about(100_000));
	is_deeply(ids_in(skip_it()->delivered('limited')), [ 1 .. 42, 44 ], 'that one is skipped');
};

subtest 'a null key on a compacted topic, in the middle of a batch' => sub {
	write_backlog(
		$pipeline,
		'INSERT INTO compacted VALUES (1), (2), (3)',
		'ALTER TABLE compacted REPLICA IDENTITY FULL, DROP CONSTRAINT compacted_pkey',
		'INSERT INTO compacted VALUES (0)',
		'ALTER TABLE compacted ADD PRIMARY KEY (id)',
		'INSERT INTO compacted VALUES (4)');
	blocks(blocked_table => 'compacted', detail => qr/no key/, hint => qr/cleanup\.policy/);
	like($node->log_text, qr/compacted" refused a batch.* lowered to 1$/m, 'having sent it alone');
	is_deeply(ids_in($pipeline->records('compacted')), [ 1 .. 3 ], 'later events wait');
	is_deeply(ids_in(skip_it()->delivered('compacted')), [ 1 .. 4 ], 'that one is skipped');
};

subtest 'a timestamp that the topic refuses, in the middle of a batch' => sub {
	$pipeline->create_outbox_table('outbox');
	$pipeline->add_outbox('outbox', { 'table.field.event.timestamp' => 'created_at' });
	write_backlog(
		$pipeline,
		q{INSERT INTO outbox (aggregateid, created_at)
		  VALUES (1, now()), (2, now()), (3, now() + '1 year'), (4, now())});
	blocks(blocked_table => 'outbox', detail => qr/timestamp/i);
	is_deeply(ids_in(skip_it()->catch_up->events), [ 1, 2, 4 ], 'that one is skipped');
};

subtest 'a value that cannot be encoded' => sub {
	$node->sql(q{INSERT INTO amounts VALUES (1, '', 1), (2, 'confidential', 'NaN'), (3, '', 3)});
	blocks(blocked_table => 'amounts', blocked_topic => undef, detail => qr/amount.*NaN/);
	is_deeply(ids_in($pipeline->records('amounts')), [1], 'later events wait');
	is_deeply(ids_in(skip_it()->delivered('amounts')), [ 1, 3 ], 'one is skipped');
};

subtest 'rows of a snapshot' => sub {
	$node->sql(
		"INSERT INTO old VALUES (1, '', 1), (2, @{[ noise(1_200_000) ]}, 2), (3, '', 3),
		                        (4, 'confidential', 'NaN'), (5, '', 5)");
	$pipeline->call('add_table', 'old', { 'snapshot.mode' => 'initial', 'incremental.snapshot.chunk.size' => 1 });
	my %blocked;

	# Rows are read ahead of Kafka's answers, so either may be found first.
	for (1, 2)
	{
		blocks(blocked_table => 'old', blocked_event => qr/\Asnapshot-/);
		my $status = $pipeline->status;
		$blocked{ $status->{blocked_limit} // 'unencodable' } = $status->{blocked_size};
		skip_it();
	}
	is_deeply([ sort keys %blocked ], [ $CLIENT_LIMIT, 'unencodable' ], 'each has stopped it once');
	ok(about(1_200_000)->($blocked{$CLIENT_LIMIT}), 'the large one with its size');
	is_deeply(ids_in($pipeline->delivered('old')), [ 1, 3, 5 ], 'the others arrive');

	$node->sql(q{DELETE FROM old WHERE id = 2});
	$pipeline->call('snapshot', 'old');
	blocks(detail => qr/NaN/);
	$node->sql(q{UPDATE old SET amount = 4 WHERE id = 4});
	$pipeline->call('resume');
	$pipeline->catch_up;
	is($node->sql(q{SELECT sync_state FROM cdc_tables() WHERE tbl = 'old'::regclass}),
		'in_sync', 'a skip is for one snapshot; a repair ends it');
};

is(scalar $pipeline->history('skip'), 8, 'the history has each skip');
subtest 'forbidden topics' => sub {
	my $user = OutboxCdc::User->new('restricted');

	$pipeline->call('drop');
	$node->sql("CREATE TABLE $_ (id int PRIMARY KEY)") for qw(unseen unwritable);
	$pipeline = $node->pipeline(
		label => 'forbidden',
		tables => [qw(unseen unwritable)],
		options => $user->options);
	configure_topic($pipeline->topic('unwritable'));
	$user->allow(
		'topic:' . $pipeline->offset_topic . ':all',
		'topic:' . $pipeline->topic('unwritable') . ':describe');
	$pipeline->create;

	for my $table (qw(unseen unwritable))
	{
		$node->sql("INSERT INTO $table VALUES (1); INSERT INTO $table VALUES (2)");
		blocks(blocked_topic => $pipeline->topic($table), detail => qr/authorization/i);
		my $first = $pipeline->status->{blocked_event};
		skip_it();
		blocks(blocked_table => $table, blocked_event => sub { $_[0] gt $first });
		$user->allow('topic:' . $pipeline->topic($table) . ':create,write');
		$pipeline->call('resume');
		is_deeply(ids_in($pipeline->delivered($table)), [2], 'an ACL lets the rest through');
	}
};

unlike($node->log_text, qr/confidential/, 'the log has no row data');

done_testing();
