# The topic is still the table after an outage, whatever the spool has had to wait for Kafka with.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Proxy;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Spool;
use OutboxCdc::Stale;
use Test::More;

my $ROWS = 200;
my @TRUNCATED = qw(plain compacted spread);

my $kafka = OutboxCdc::Broker->shared;
my $proxy = OutboxCdc::Proxy->new($kafka);
my $node = OutboxCdc::Cluster->start_new('main', 'max_worker_processes = 24');

$proxy->start('drop');
create_filled($node, 5, @TRUNCATED, qw(altered doomed verified added steady));
create_filled($node, $ROWS, 'scanned');
$node->sql(
	"CREATE TABLE keyless_compacted (id int, v int);
	 ALTER TABLE keyless_compacted REPLICA IDENTITY FULL;
	 ALTER TABLE scanned ADD body text, ALTER body SET STORAGE EXTERNAL;
	 UPDATE scanned SET body = repeat('x', 5000) WHERE id = $ROWS");

# Does not wait for it.
sub create
{
	my ($label, $tables, %options) = @_;
	my $pipeline = $node->pipeline(
		label => $label,
		tables => $tables,
		options => {
			spool_early(),
			'kafka.bootstrap.servers' => $proxy->address,
			'kafka.reconnect.backoff.max.ms' => 200,
			'snapshot.mode' => 'initial',
			'topic.creation.groups' => 'compact,spread',
			'topic.creation.compact.include' => '.*compacted',
			'topic.creation.compact.cleanup.policy' => 'compact',
			'topic.creation.spread.include' => '.*spread',
			'topic.creation.spread.partitions' => 3,
			%options });

	$node->sql($pipeline->create_sql);
	return $pipeline;
}

sub truncates_in
{
	my ($pipeline, @tables) = @_;
	return [ map { scalar grep { $_->summary eq 't null' } $pipeline->records($_) } @tables ];
}

sub went_stale
{
	my ($pipeline, $pattern) = @_;
	return [ sort map { $_->{detail} =~ /public\.(\w+) $pattern/ } $pipeline->history('problem') ];
}

my %slowly = ('snapshot.max.rows.per.second' => 2);
my $mended = create('mended', [ @TRUNCATED, qw(keyless_compacted altered doomed verified) ]);
my $reported = create('reported', \@TRUNCATED, 'drift.action' => 'report');
my $counted = create('counted', ['compacted'], 'provide.transaction.metadata' => 'true');
my $always = create('always', ['steady'], 'snapshot.mode' => 'always');
my $once = create('once', ['scanned'], %slowly, 'unavailable.value.fetch' => 'false');
my $exact = create('exact', ['scanned'], %slowly, delivery => 'exactly_once');
my @early = ($mended, $reported, $counted, $always, $once, $exact);

$_->catch_up for $mended, $reported, $counted, $always;
wait_for_job($_, 'scanned', 3) for $once, $exact;

# Clients need the proxy only to find the broker, so the outage begins with the next publishers.
$proxy->stop;
kill 'KILL', map { $_->status->{publisher_pid} } @early;
$_->wait_for_status({ reason => 'kafka_unreachable' }) for @early;

my $late = create('late', ['steady']);
my $only = create('only', ['steady'], 'snapshot.mode' => 'initial_only');
$late->create_outbox_table('outbox');
$node->sql(q{INSERT INTO outbox (aggregateid) SELECT 'old' FROM generate_series(1, 100)});
$late->call('add_outbox', 'outbox', { 'snapshot.max.rows.per.second' => 10 });
$_->wait_for_status({ reason => 'kafka_unreachable' }) for $late, $only;

$kafka->administer('delete', $mended->topic('doomed'));
$kafka->produce($mended->topic('verified'), [ '{"id":1}', '' ]);
$mended->sql("SELECT cdc_verify('@{[ $mended->name ]}', 'verified', repair => true)");
$mended->call('add_table', 'added');
$node->sql(
	join ';',
	'TRUNCATE ' . join(', ', @TRUNCATED),
	(map { "INSERT INTO $_ VALUES (1, 0), (6, 0)" } @TRUNCATED, 'keyless_compacted'),
	'ALTER TABLE altered ADD extra int DEFAULT 7',
	(map { "UPDATE $_ SET v = 0 WHERE id = 2; DELETE FROM $_ WHERE id = 3" }
		  qw(altered doomed verified added steady scanned)),
	"UPDATE scanned SET v = 0 WHERE id = $ROWS - 1",
	"DELETE FROM scanned WHERE id = $ROWS - 2",
	"UPDATE scanned SET id = 0 WHERE id = $ROWS",
	q{INSERT INTO outbox (aggregateid) VALUES ('new')});
spool_all($_) for @early, $late, $only;

like(table_row($mended, 'altered')->{stale_reason}, qr/unpublished_change/,
	'DDL makes its table stale while Kafka is away');
throttle($_, 0) for $once, $exact;
$proxy->start('drop');

subtest 'truncates and rows with no key, under repair' => sub {
	topic_is_table($mended, $_, "$_ is its table", truncates => 1) for @TRUNCATED;
	is_deeply(truncates_in($mended, @TRUNCATED), [ 1, 0, 0 ], 'only a plain topic has the record');
	is_deeply(went_stale($mended, 'was truncated'), [qw(compacted spread)], 'the others had repairs');
	is(record_count($mended, 'keyless_compacted'), 0, 'a compacted topic gets no null key');
	is(table_row($mended, 'keyless_compacted')->{sync_state}, 'stale', 'and its table is stale');
};

subtest 'truncates under report' => sub {
	$reported->catch_up;
	is_deeply(truncates_in($reported, @TRUNCATED), [ 1, 0, 1 ], 'Kafka gets those that it takes');
	is_deeply(
		[ map { table_row($reported, $_)->{sync_state} } @TRUNCATED ],
		[qw(in_sync stale stale)], 'and the tables that they fail are stale');
};

subtest 'a truncate that is left out' => sub {
	topic_is_table($counted, 'compacted', 'is repaired');
	is_deeply(
		[ grep { $_ } map { $_->envelope->{event_count} } $kafka->records($counted->name . '.transaction') ],
		[2], 'and is not counted in transaction metadata');
};

topic_is_table($mended, 'altered', 'DDL is repaired after the drain');
topic_is_table($mended, 'doomed', 'so is a topic that was deleted');
topic_is_table($mended, 'added', 'a table that was added gets its snapshot');
topic_is_table($mended, 'verified', 'cdc_verify() waits for the drain');
is_deeply(
	[ @{ table_row($mended, 'verified') }{qw(missing different extra)} ],
	[ 1, 0, 0 ], 'and does not take spooled changes for differences');

subtest 'an outage in the middle of a snapshot' => sub {
	topic_is_table($_, 'scanned', $_->name . ' has the table') for $once, $exact;
	is_deeply(went_stale($once, 'got another key'),
		['scanned'], 'a row that moves behind the scan without its large value takes a repair');

	my $ids = ids_read($exact->records('scanned'));
	is_deeply($ids, [ uniq @$ids ], 'exactly_once repeats no row');
};

topic_is_table($always, 'steady', 'snapshot.mode=always has the table');
is_deeply(
	ids_read($always->records('steady')),
	[ 1 .. 5, 1, 2, 4, 5 ],
	'and one snapshot for its restart, however many workers have taken turns since');

topic_is_table($late, 'steady', 'a pipeline that was created during the outage has the table');
$late->has_events([ ('old') x 100, 'new' ], 'and its outbox has its old events before the spooled ones');

$only->reaches_status({ state => 'finished' }, 'initial_only finishes');
topic_is_table($only, 'steady', 'with the table', wait => 0);
is_deeply(ids_read($only->records('steady')), [ 1, 2, 4, 5 ], 'after one snapshot');

done_testing();
