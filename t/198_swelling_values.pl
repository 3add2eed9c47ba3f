# A small value whose text would be huge is refused before that text is built.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Memory;
use OutboxCdc::Poison;
use Test::More;

plan skip_all => 'memory cannot be measured under a sanitizer' unless memory_can_be_measured();

my $MOST_MEGABYTES = 100;
my $NUMBERS = 'array_fill(1e131071, ARRAY[9000])';
my $DOCUMENT = q{('[' || repeat('1e131071,', 8999) || '1e131071]')};

my $node = OutboxCdc::Cluster->start_new('main', 'jit = off');
$node->sql(
	'CREATE TYPE pair AS (numbers numeric[]);
	 CREATE TABLE items (id serial PRIMARY KEY, document jsonb, numbers numeric[], pair pair,
	                     ranges nummultirange, body text, bytes bytea)');
my $pipeline = $node->create_pipeline(
	label => 'swelling',
	tables => ['items'],
	options => { 'outbox.emit' => 'true' });
$pipeline->create_outbox_table('outbox');
$node->sql('ALTER TABLE outbox ADD headers jsonb');
$pipeline->add_outbox('outbox', { 'table.expand.json.payload' => 'true', 'value.converter' => 'json', 'value.schemas.enable' => 'true' });

sub is_refused_cheaply
{
	my ($what, $sql, $detail) = @_;
	my $worker = $pipeline->catch_up->status->{worker_pid};

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	limit_memory($node, $worker, $MOST_MEGABYTES);
	$node->sql($sql);
	my $status = $pipeline->wait_for_status({ state => 'failed' });
	like("$status->{reason}: $status->{detail}", qr/^event_blocked: .*$detail/, $what);
	ok(!$node->log_contains(qr/out of memory/), "within $MOST_MEGABYTES MB");
	return $pipeline->follow_hint(qr/cdc_skip/);
}

my %rows = (
	'numbers in jsonb' => "items (document) VALUES (${DOCUMENT}::jsonb)",
	'numbers deep in jsonb' =>
	  "items (document) VALUES ((repeat('[', 40) || $DOCUMENT || repeat(']', 40))::jsonb)",
	'an array' => "items (numbers) VALUES ($NUMBERS)",
	'an array in a composite' => "items (pair) VALUES (ROW($NUMBERS))",
	'a multirange' =>
	  'items (ranges) SELECT range_agg(numrange(n * 1e131000, n * 1e131000, $$[]$$))
	     FROM generate_series(1, 2000) n',

	# PostgreSQL's decoding itself sets aside room for the whole value.
	'compressed text' => "items (body) VALUES (repeat('x', 60000000))",
	'text that needs escapes' => 'items (body) VALUES (repeat(chr(1), 15000000))',
	'a payload to be expanded' =>
	  "outbox (aggregateid, payload) VALUES (1, '{\"a\":[' || repeat('0,', 2000000) || '0]}')",
	'a header' =>
	  "outbox (aggregateid, headers) VALUES (1, ('{\"a\":' || $DOCUMENT || '}')::jsonb)");
is_refused_cheaply($_, "INSERT INTO $rows{$_}", 'too large to be encoded') for sort keys %rows;

subtest 'cdc_emit' => sub {
	for my $arguments ("${DOCUMENT}::jsonb", "'{}', ('{\"a\":' || $DOCUMENT || '}')::jsonb")
	{
		my ($megabytes, $error) =
		  session_peak($node, "SELECT cdc_emit('order', '1', 'Created', $arguments)");

		like($error, qr/an event of over \d+ bytes is too large/, 'refuses it');
		cmp_ok($megabytes, '<', $MOST_MEGABYTES, "within $megabytes MB");
	}
};

subtest 'a higher limit' => sub {
	configure_topic($pipeline->topic('items'), 'max.message.bytes=30000000');
	$node->sql("INSERT INTO items (body) VALUES (repeat('x', 20000000))");
	$pipeline->reaches_status({ blocked_limit => 1_048_576, hint => qr/kafka.message.max.bytes/ },
		'is what the status suggests');
	$pipeline->call('alter', { 'kafka.message.max.bytes' => 25_000_000 });
	cmp_ok(length(($pipeline->delivered('items'))[-1]->value), '>', 20_000_000, 'and lets the row through');
	$pipeline->call('alter', { 'kafka.message.max.bytes' => undef });
};

subtest 'dead letters' => sub {
	$pipeline->call('alter', { 'errors.policy' => 'dead_letter' });

	# After this one, the worker catches such errors itself and is not replaced.
	$node->sql("INSERT INTO outbox (aggregatetype) VALUES (NULL)");
	is_refused_cheaply('have no room for it either', "INSERT INTO $rows{'numbers in jsonb'}",
		'too large for a dead letter');
};

subtest 'a snapshot' => sub {
	$pipeline->call('alter', { 'errors.policy' => 'stop' });
	$pipeline->call('snapshot', 'items', 'document IS NOT NULL');
	$pipeline->reaches_status({ blocked_event => qr/^snapshot-/, detail => qr/too large to be encoded/ },
		'stops at such a row too');
};

done_testing();
