# outbox.retention never deletes a row that Kafka does not have.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use Test::More;

my $AT_ONCE = { 'outbox.retention' => 0 };

my $node = OutboxCdc::Cluster->start_new('main');
my $witness = $node->create_pipeline(label => 'witness');
$witness->create_outbox_table('witness');
$witness->add_outbox('witness', $AT_ONCE);

# One process cleans all tables in turn, so two rounds on the witness span one on any other.
sub still_holds
{
	my ($table, $keys, $test_name) = @_;

	for (1 .. 2)
	{
		$node->sql(insert_sql('witness', 'marker'));
		$node->wait_for('NOT EXISTS (TABLE witness)');
	}
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(keys_in($node, $table), [ sort @$keys ], $test_name);
}

# A later row of the same table goes, so clean-up has seen these and left them.
sub passes_over
{
	my ($table, $keys, $test_name) = @_;

	$node->sql(insert_sql($table, 'marker'));
	$node->wait_for("NOT EXISTS (SELECT FROM $table WHERE aggregateid = 'marker')");
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(keys_in($node, $table), [ sort @$keys ], $test_name);
}

sub pipeline_with_outbox
{
	my ($table, %parameters) = @_;
	my $pipeline = $node->create_pipeline(label => $table, %parameters);

	$pipeline->create_outbox_table($table);
	return $pipeline->add_outbox($table, $AT_ONCE);
}

subtest 'rows from before the slot' => sub {
	my $pipeline = $node->pipeline(label => 'early');
	my $old = $node->session;

	$pipeline->create_outbox_table('early');
	$old->query_safe('BEGIN; SELECT pg_current_xact_id()');
	$node->sql(
		join ';',
		$pipeline->create_sql,
		$pipeline->call_sql('add_outbox', 'early', $AT_ONCE),
		insert_sql('early', 'before the slot'));
	$old->query_safe('COMMIT');
	$old->quit;
	$pipeline->catch_up;
	passes_over('early', ['before the slot'], 'stay');
	$pipeline->has_events(['marker'], 'as they were not published');
	$pipeline->call('drop');
};

subtest 'rows from before the table was captured' => sub {
	my $pipeline = $node->create_pipeline(label => 'added');
	my $open = $node->session;

	$pipeline->create_outbox_table('added', 'PARTITION BY LIST (aggregateid)');
	$pipeline->create_outbox_table('attached');
	$node->sql(
		join ';',
		'CREATE TABLE added_rest PARTITION OF added DEFAULT',
		insert_sql('added', 'before'));
	$open->query_safe('BEGIN; ' . insert_sql('added', 'straddling'));
	$pipeline->call('add_outbox', 'added', $AT_ONCE);
	$open->query_safe('COMMIT');
	$open->quit;
	passes_over('added', [qw(before straddling)], 'stay, even if they commit later');

	$node->sql(
		join ';',
		insert_sql('attached', 'attached'),
		q{ALTER TABLE added ATTACH PARTITION attached FOR VALUES IN ('attached', 'marker')});
	passes_over('added', [qw(before straddling attached)], 'so do those of an attached partition');

	# The writer's xid is younger than that of the transaction which attaches.
	$pipeline->create_outbox_table('raced');
	$node->sql(
		'CREATE ROLE application;
		 ALTER TABLE added OWNER TO application;
		 ALTER TABLE added_rest OWNER TO application;
		 ALTER TABLE raced OWNER TO application');
	my $attaching = $node->session;
	$attaching->query_safe('SET ROLE application; BEGIN; SELECT pg_current_xact_id()');
	$node->sql(insert_sql('raced', 'raced'));
	$attaching->query_safe(
		q{DO $$ BEGIN ALTER TABLE added ATTACH PARTITION raced FOR VALUES IN ('raced'); END $$;
		  COMMIT});
	$attaching->quit;
	passes_over(
		'added',
		[qw(before straddling attached raced)],
		'even if written after the attaching transaction began');
	$pipeline->call('drop');
};

subtest 'a pipeline that is not running' => sub {
	my $pipeline = pipeline_with_outbox('stopped');

	$pipeline->call('pause');
	$node->sql(insert_sql('stopped', 'paused'));
	still_holds('stopped', ['paused'], 'rows stay while it is paused');
	$pipeline->call('resume');
	comes_to_hold($node, 'stopped', [], 'and go after it resumes');

	$pipeline->call('pause');
	$node->sql(insert_sql('stopped', 'gap'));
	$pipeline->advance_slot;
	$pipeline->call('resolve', 'trust_slot');
	$pipeline->catch_up;
	passes_over('stopped', ['gap'], 'rows in a gap stay');

	$node->sql(q{INSERT INTO stopped (aggregatetype, aggregateid) VALUES (NULL, 'skipped')});
	$pipeline->wait_for_status({ reason => 'event_blocked' });
	$pipeline->follow_hint(qr/cdc_skip/)->catch_up;
	passes_over('stopped', [qw(gap skipped)], 'so does that of a skipped event');
	$pipeline->has_events([qw(paused marker marker)], 'all that were deleted are in Kafka');
	$pipeline->call('drop');
};

subtest 'a row that the stream passes and does not send' => sub {
	my $pipeline = $node->create_pipeline(label => 'relayed', options => { origin => 'none' });

	$pipeline->create_outbox_table('relayed');
	$pipeline->add_outbox('relayed');
	$node->sql(
		join ';',
		q{SELECT pg_replication_origin_create('upstream')},
		q{SELECT pg_replication_origin_session_setup('upstream')},
		insert_sql('relayed', 'relayed'));
	$pipeline->catch_up->call('alter', { origin => undef, %$AT_ONCE });
	passes_over('relayed', ['relayed'], 'stays');
	$pipeline->has_events(['marker'], 'as Kafka lacks it');
	$pipeline->call('snapshot', 'relayed');
	comes_to_hold($node, 'relayed', [], 'until a snapshot has sent it');
	$pipeline->has_events([qw(marker relayed)], 'and Kafka has it');
	$pipeline->call('drop');
};

subtest 'a second pipeline, whose Kafka does not answer' => sub {
	my $kafka = OutboxCdc::Broker->start_private;
	my $ahead = pipeline_with_outbox('shared');
	my $behind = $node->create_pipeline(label => 'behind', broker => $kafka);
	my $late = $node->session;

	$behind->add_outbox('shared');
	$late->query_safe(
		q{BEGIN; INSERT INTO shared (id, aggregateid, created_at) VALUES (-1, 'late', '2000-01-01')});
	passes_over('shared', [], 'a row that both have delivered goes');

	$kafka->freeze;
	$late->query_safe('COMMIT');
	$late->quit;
	$ahead->delivers_events([qw(marker late)], 'the first delivers a low id that commits late');
	still_holds('shared', ['late'], 'which stays for the second');

	$kafka->thaw;
	comes_to_hold($node, 'shared', [], 'until that has caught up');
	is_deeply([ map { $_->key } $kafka->records($ahead->event_topic) ],
		[qw(marker late)], 'and its Kafka has the event');
};

done_testing();
