# An outbox row that cannot be published stops the pipeline at that event, until cdc_skip().
use strict;
use warnings;

use JSON::PP qw(encode_json);
use List::Util qw(uniq);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Record;
use Test::More;

my $SECRET = 'confidential';

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');
my $pipeline =
  $node->create_pipeline(label => 'blocked', options => { 'offset.topic' => "blocked_$$-offset" });
my $route = $pipeline->route;
my (@published, @skipped);

# With this replacement a route can name the offset topic, and the list alone would allow it.
$pipeline->create_outbox_table('outbox');
$node->sql(
	"ALTER TABLE outbox ADD part int, ALTER aggregatetype SET DEFAULT '@{[ $pipeline->event_topic ]}',
	                    ALTER payload SET DEFAULT '$SECRET'");
$pipeline->add_outbox(
	'outbox',
	{
		'route.topic.replacement' => '${routedByValue}',
		'outbox.allowed.topics' => ".*$route.*",
		'table.fields.additional.placement' => 'part:partition',
		'table.op.invalid.behavior' => 'fatal' });

sub bad_row
{
	my ($column, $value) = @_;
	return "INSERT INTO outbox (aggregateid, $column) VALUES ('$SECRET', $value)";
}

# A stop may cut a checkpoint short, after which events are sent again.
sub has_published
{
	my ($test_name) = @_;
	return is_deeply([ map { $_->key } first_appearances($pipeline->events) ],
		\@published, $test_name);
}

sub stops_then_skips
{
	my ($detail) = @_;
	my $status = $pipeline->reaches_status(
		{
			state => 'failed',
			health => 'critical',
			reason => 'event_blocked',
			detail => $detail,
			blocked_event => sub { !@skipped || $_[0] gt $skipped[-1] } },
		'the pipeline stops, and names the event and the cause');

	unlike(encode_json($status), qr/$SECRET/, 'but nothing in the row');
	has_published('earlier events have arrived, and later ones wait');
	push @skipped, $status->{blocked_event};
	return $pipeline->follow_hint(qr/cdc_skip/);
}

my @cases = (
	[ 'a null route', bad_row(aggregatetype => 'NULL'), qr/is null/ ],
	[ 'an illegal route', bad_row(aggregatetype => "'$route $SECRET'"), qr/legal topic name/ ],
	[ 'a topic that is not allowed', bad_row(aggregatetype => "'$SECRET'"), qr/not allowed/ ],
	[ 'the offset topic', bad_row(aggregatetype => "'$route-offset'"), qr/offset topic/ ],
	[ 'a partition that does not exist', bad_row(part => 7), qr/partition/i ],
	[
		'a name that Kafka confuses with that of another topic',
		bad_row(aggregatetype => "'outbox_event_$route'"),
		qr/collides/ ],
	[ 'an update', q{UPDATE outbox SET type = 'Changed' WHERE id = 1}, qr/was updated/ ]);

for my $case (@cases)
{
	my ($name, $statement, $detail) = @$case;

	subtest $name => sub {
		$node->sql(
			join ';',
			insert_sql('outbox', 'earlier commit'),
			'BEGIN', insert_sql('outbox', 'before'),
			$statement, insert_sql('outbox', 'after'),
			'COMMIT', insert_sql('outbox', 'later commit'));
		push @published, 'earlier commit', 'before';
		stops_then_skips($detail)->catch_up;
		push @published, 'after', 'later commit';
		has_published("the hint's cdc_skip() passes over that event alone");
	};
}

subtest 'two bad events in one transaction' => sub {
	$node->sql(
		"INSERT INTO outbox (aggregatetype, aggregateid)
		 VALUES (NULL, '$SECRET'), (DEFAULT, 'between'), ('', '$SECRET'), (DEFAULT, 'last')");
	stops_then_skips(qr/is null/);
	push @published, 'between';

	$pipeline->wait_for_status({ detail => qr/is empty/ });
	like($node->error_of($pipeline->call_sql('skip', $skipped[-1])),
		qr/55000/, 'only the event that blocks can be skipped');
	stops_then_skips(qr/is empty/)->catch_up;
	push @published, 'last';
	has_published('each needs its own cdc_skip()');
};

$pipeline->reaches_status({ state => 'streaming', health => 'ok', blocked_event => undef },
	'the status is clear');
is_deeply([ map { $_->{detail} =~ /^event (\S+): / } $pipeline->history('skip') ],
	\@skipped, 'the history has each skipped event');
is_deeply(
	[ uniq map { $_->key } $kafka->records($pipeline->offset_topic) ],
	[ $pipeline->offset_key ],
	'the offset topic has only offsets');
is_deeply(
	[ sort grep { /$route|$SECRET/ } keys %{ $kafka->topics } ],
	[ $pipeline->offset_topic, $pipeline->event_topic ],
	'no other topic has been created');

my $log = $node->log_text;
like($log, qr/is null/, 'the log has the failures');
unlike($log, qr/$SECRET/, 'but nothing in the rows');

done_testing();
