# The hint of a blocked event begins with a repair that works, and its row's key is shown to those who may read it.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Registry;
use OutboxCdc::User;
use Test::More;

my %TOOLS = (configs => 'ConfigCommand', topics => 'TopicCommand', acls => 'AclCommand');

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	q{CREATE TABLE docs (tenant text, id int, body text, PRIMARY KEY (tenant, id));
	  CREATE TABLE "it's" (id int PRIMARY KEY, amount numeric(9, 2) NOT NULL);
	  CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL;
	  CREATE ROLE reader});
my $pipeline = $node->create_pipeline(
	label => 'repaired',
	tables => [qw(docs keyless)],
	options => { 'drift.action' => 'report', 'decimal.handling.mode' => 'precise', 'before.fillers' => 'true' });

sub blocked_by
{
	my ($statement) = @_;

	$node->sql($statement) if $statement;
	return $pipeline->wait_for_status({ state => 'failed', reason => 'event_blocked' });
}

sub key_sql { return $pipeline->call_sql('blocked_key'); }

# Runs the first commands of the hint. Kafka's tools run as the broker's administrator.
sub repair
{
	my $hint = $pipeline->status->{hint};
	my ($tool, $arguments, $sql) = $hint =~ /^[^`]*?(?:`kafka-(\w+)\.sh --bootstrap-server \S+ ([^`]*)`, and then )?(SELECT \w+\([^()]*\))/
	  or die "the hint has no command: $hint";

	$arguments =~ s/User:NAME/User:$_[0]/ if @_;
	$kafka->run_tool($TOOLS{$tool}, [ split ' ', $arguments ]) if $tool;
	$node->sql($sql);
	return $pipeline->catch_up;
}

subtest 'a row that is too large' => sub {
	my $as_reader = sub { $node->sql(join '; ', 'BEGIN', @_, 'SET ROLE reader', key_sql()) };
	my $policy = 'GRANT SELECT ON docs TO reader; ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON docs USING';

	is($node->sql(key_sql()), '', 'there is no key while nothing is blocked');
	blocked_by("INSERT INTO docs VALUES ('confidential', 7, @{[ noise(3_000_000) ]})");
	is($node->sql(key_sql()), '{"id": 7, "tenant": "confidential"}', 'its key is shown');
	my $refusal = $node->error_of('SET ROLE reader; ' . key_sql());
	like($refusal, qr/42501/, 'but not to a role that may not read the table');
	unlike($refusal, qr/docs/, 'which is not told the table either');
	is($as_reader->('GRANT SELECT (id, body) ON docs TO reader'), '{"id": 7}', 'nor a column that it may not read');
	is($as_reader->("$policy (tenant = 'other')"), '', 'nor a row that row security hides');
	like($as_reader->("$policy (tenant = 'confidential')"), qr/"tenant"/, 'unless it lets the row through');
	is( $as_reader->(
			"INSERT INTO docs VALUES ('other', 7); $policy (tenant = 'other')",
			'REVOKE SELECT ON docs FROM reader; GRANT SELECT (id) ON docs TO reader'),
		'',
		'and not just another row with a part of its key');

	is(scalar repair()->records('docs'), 1, 'the repair delivers it');
	is($node->sql('SELECT failure_key FROM outbox_cdc.progress'), '', 'and the key is forgotten');

	configure_topic($pipeline->topic('docs'), 'max.message.bytes=9000000');
	unlike(blocked_by("INSERT INTO docs VALUES ('t', 10, @{[ noise(4_000_000) ]})")->{hint}, qr/kafka-configs/, "a topic's higher limit is left alone");
	is(scalar repair()->records('docs'), 2, "and the pipeline's limit is enough");

	$pipeline->call('alter', { 'kafka.message.max.bytes' => undef });
	like(blocked_by(q{INSERT INTO docs VALUES ('t', 9, repeat('x', 17000000))})->{detail}, qr/to be encoded/, 'one that is not even encoded');
	is($node->sql(key_sql()), '{"id": 9, "tenant": "t"}', 'has its key too');
	is(repair()->status->{state}, 'streaming', 'and its repair');
};

subtest 'a value that has no form, in a snapshot and in the stream' => sub {
	$node->sql(q{INSERT INTO "it's" VALUES (1, 'NaN')});
	$pipeline->call('add_table', q{"it's"}, { 'snapshot.mode' => 'initial', topic => $pipeline->topic('amounts') });
	like(blocked_by()->{blocked_event}, qr/^snapshot-/, 'a row of a snapshot');
	is($node->sql(key_sql()), '{"id": 1}', 'has its key');
	repair()->call('add_table', q{"it's"}, { 'decimal.handling.mode' => undef });
	blocked_by(q{INSERT INTO "it's" VALUES (2, 'NaN')});
	is($node->sql(key_sql()), '{"id": 2}', 'and so has a change');
	is_deeply(ids_in(repair()->records('amounts')), [ 1, 2 ], 'the repair delivers both');
	is($node->sql(q{SELECT options->>'decimal.handling.mode' FROM cdc_status()}), 'precise', 'and leaves the other tables alone');
};

subtest 'no key, in a compacted topic' => sub {
	configure_topic($pipeline->topic('keyless'), 'cleanup.policy=compact');
	blocked_by('INSERT INTO keyless VALUES (1)');
	is($node->sql(key_sql()), '', 'there is none to show');
	is(scalar repair()->records('keyless'), 1, 'the repair delivers it');
};

subtest 'rows of an outbox' => sub {
	$pipeline->create_outbox_table('events');
	$node->sql('ALTER TABLE events ADD part int');
	$pipeline->add_outbox('events',
		{ 'table.fields.additional.placement' => 'part:partition', 'table.field.event.timestamp' => 'created_at' });

	blocked_by(q{INSERT INTO events (aggregateid, part) VALUES ('a', 2)});
	is($node->sql(key_sql()), '{"id": "1"}', 'the key is the id');
	repair()->has_events(['a'], 'a missing partition is added');

	blocked_by(q{INSERT INTO events (aggregateid, part, created_at) VALUES ('b', 2, now() + '1 year')});
	repair()->has_events([qw(a b)], 'a timestamp that Kafka refuses is left to it');

	$pipeline->add_outbox('events', { 'table.op.invalid.behavior' => 'fatal' });
	blocked_by(q{UPDATE events SET type = 'Changed'});
	repair()->has_events([qw(a b)], 'updates are passed over');

	blocked_by(q{INSERT INTO events (aggregatetype) VALUES ('not legal')});
	is($node->sql(key_sql()), '{"id": "3"}', 'one with a bad route has its id too');
	is(scalar letters(repair()), 1, 'and is kept as a dead letter');
	$pipeline->call('alter', { 'errors.policy' => undef, 'kafka.message.max.bytes' => undef });
};

subtest "cdc_create_outbox_table's table" => sub {
	my $insert = sub {
		"INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
		 SELECT '@{[ $pipeline->route ]}_big', 'k', 't', to_jsonb(left(@{[ noise(1_100_000) ]}, $_[0] - length('kt\"\"')))";
	};

	$node->sql('SELECT cdc_create_outbox_table()');
	$pipeline->add_outbox('outbox', { 'snapshot.mode' => 'no_data' });
	$pipeline->call('alter', { 'kafka.compression.type' => 'none' });
	like($node->error_of('SET log_min_messages = fatal; ' . $insert->(1_047_553)), qr/23514.*event_fits_in_a_record/, 'refuses a row that is too large');
	$node->sql($insert->(1_047_552));
	is(scalar $kafka->records($pipeline->catch_up->event_topic . '_big'), 1, 'and Kafka takes the largest that it accepts');
};

subtest 'a forbidden topic, in Avro, with a hidden column in its key' => sub {
	my $user = OutboxCdc::User->new('repairer');
	my $registry = OutboxCdc::Registry->start_new;

	$pipeline->call('drop');
	$pipeline = $node->pipeline(
		label => 'forbidden',
		tables => ['docs'],
		options => {
			%{ $user->options }, $registry->options,
			'column.exclude.list' => 'tenant',
			'column.filters.spare.keys' => 'true' });
	$user->allow('topic:' . $pipeline->offset_topic . ':all');
	$pipeline->create;
	blocked_by(q{INSERT INTO docs VALUES ('confidential', 8)});
	is($node->sql(key_sql()), '{"id": 8}', 'that column stays hidden');
	is(scalar repair($user->name)->records('docs'), 1, 'the repair delivers it');
};

unlike($node->log_text . $node->sql('TABLE outbox_cdc.history'), qr/confidential/, 'no key is in the log or the history');

unlike($node->log_text, qr/lost the publisher/, 'and no publisher has died over one');

done_testing();
