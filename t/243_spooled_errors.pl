# A pipeline spools behind a blocked event, and skips and dead letters work on spooled events.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Poison;
use OutboxCdc::Process;
use OutboxCdc::Record;
use OutboxCdc::Spool;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'restart_after_crash = on');

$node->sql('CREATE TABLE items (id int PRIMARY KEY, body text, amount numeric(9, 2) NOT NULL)');

sub create_pipeline
{
	my ($label, %options) = @_;

	return $node->create_pipeline(
		label => $label,
		tables => ['items'],
		options => { spool_early(), 'decimal.handling.mode' => 'precise', 'before.fillers' => 'true', %options });
}

sub blocked_event
{
	my ($pipeline, %expected) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $pipeline->reaches_status({ state => 'failed', reason => 'event_blocked', %expected },
		$pipeline->name . ' is blocked')->{blocked_event};
}

sub has_ids
{
	my ($pipeline, $ids, $test_name) = @_;
	my @records = $pipeline->records('items');

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	@records = first_appearances(@records) unless $pipeline->{options}{delivery};
	return is_deeply([ map { $_->key =~ /(\d+)/ } @records ], $ids, $test_name);
}

my %exactly_once = (delivery => 'exactly_once');
my %dead_letter = ('errors.policy' => 'dead_letter');
my @stopping = (create_pipeline('stops'), create_pipeline('stops_once', %exactly_once));
my @passing = (
	create_pipeline('letters', %dead_letter),
	create_pipeline('letters_once', %dead_letter, %exactly_once));

configure_topic($_->topic('items'), 'max.message.bytes=20000') for @stopping, @passing;
spool_in_outage(
	[ @stopping, @passing ],
	"INSERT INTO items VALUES (1, '', 0); INSERT INTO items VALUES (2, 'confidential', 'NaN');
	 INSERT INTO items VALUES (3, '', 0), (4, '', 0)",
	"INSERT INTO items VALUES (5, @{[ noise(60_000) ]}, 0); INSERT INTO items VALUES (6, '', 0)",
	"INSERT INTO items VALUES (7, 'confidential', 'NaN'); INSERT INTO items VALUES (8, '', 0)");
end_outage(@stopping, @passing);

subtest 'an event that the spooler could not encode' => sub {
	for my $pipeline (@stopping)
	{
		blocked_event($pipeline,
			blocked_table => 'items',
			detail => qr/amount.*NaN/,
			hint => qr/decimal.handling.mode.*cdc_skip/);
		$pipeline->follow_hint(qr/cdc_skip/);
	}
};

subtest 'a spooled record that Kafka rejects' => sub {
	my @events = map { blocked_event($_, blocked_limit => 20_000) } @stopping;

	has_ids($_, [ 1, 3, 4 ], 'earlier events are delivered, and later ones wait') for @stopping;
	$node->sql("INSERT INTO items VALUES (9, 'confidential', 'NaN'), (10, '', 0)");
	spool_all($_) for @stopping;
	is_deeply([ map { $_->status->{blocked_event} } @stopping ],
		\@events, 'the slot moves on, and the failure stays');
	$_->follow_hint(qr/cdc_skip/) for @stopping;
};

subtest 'a change of options' => sub {
	for my $pipeline (@stopping)
	{
		my $event = blocked_event($pipeline, detail => qr/NaN/);

		$pipeline->call('alter', { 'decimal.handling.mode' => 'string', 'drift.action' => 'report' });
		my ($record) = grep { $_->key =~ /7/ } $pipeline->delivered('items');

		is($record->event_id, $event, 'reaches an unencoded event, which keeps its id');
		has_ids($pipeline, [ 1, 3, 4, 6 .. 10 ], 'and its place');
		is(spool_bytes($pipeline), undef, 'the spool is gone');
	}
};

subtest 'dead letters' => sub {
	for my $pipeline (@passing)
	{
		is_deeply(
			[ map { $_->{topic} ? 'rejected' : 'unencoded' } letters($pipeline) ],
			[qw(unencoded rejected unencoded unencoded)],
			$pipeline->name . ' has one for each');
		has_ids($pipeline, [ 1, 3, 4, 6, 8, 10 ], 'and has delivered the rest');
	}
	unlike($node->log_text =~ s/.*(statement|STATEMENT):.*\n(\t.*\n)*//gr,
		qr/confidential/, 'no row is in the log');
};

my $pipeline = shift @stopping;

$_->call('drop') for @stopping, @passing;

subtest 'outbox rows' => sub {
	$pipeline->create_outbox_table('outbox');
	$pipeline->add_outbox('outbox', { 'outbox.retention' => 0 });
	spool_in_outage(
		[$pipeline],
		"INSERT INTO outbox (aggregateid) VALUES ('a')",
		"INSERT INTO outbox (aggregateid) VALUES ('beside');
		 INSERT INTO outbox (aggregateid, aggregatetype) VALUES ('skipped', NULL)",
		"INSERT INTO outbox (aggregateid) VALUES ('b')");
	end_outage($pipeline);
	blocked_event($pipeline, detail => qr/is null/);
	$pipeline->follow_hint(qr/cdc_skip/)->catch_up;
	is_deeply([ map { $_->key } first_appearances($pipeline->events) ],
		[qw(a beside b)], 'the others arrive');
	comes_to_hold($node, 'outbox', [qw(beside skipped)], "clean-up leaves the skipped row's transaction");
};

# Writing out a value of the first type takes that many seconds, and one of the second fails.
$node->sql(
	q{SET client_min_messages = warning;
	  CREATE TYPE delay;
	  CREATE FUNCTION delay_in(cstring) RETURNS delay LANGUAGE internal STRICT AS 'float8in';
	  CREATE FUNCTION delay_out(delay) RETURNS cstring LANGUAGE internal STRICT AS 'pg_sleep';
	  CREATE TYPE delay (INPUT = delay_in, OUTPUT = delay_out, LIKE = float8);
	  CREATE TYPE mute;
	  CREATE FUNCTION mute_in(cstring) RETURNS mute LANGUAGE internal STRICT AS 'float8in';
	  CREATE FUNCTION mute_out(mute) RETURNS cstring LANGUAGE internal STRICT AS 'shell_out';
	  CREATE TYPE mute (INPUT = mute_in, OUTPUT = mute_out, LIKE = float8);
	  CREATE TABLE odd (id int PRIMARY KEY, delay delay, mute mute)});
$pipeline->call('add_table', 'odd');

# Returns the event at which the pipeline then stops, with its spool behind it.
sub block_with_spool
{
	my ($id) = @_;

	$pipeline->catch_up;
	$node->sql("INSERT INTO items VALUES ($id, @{[ noise(60_000) ]}, 0)");
	my $event = blocked_event($pipeline, blocked_limit => 20_000);

	$node->sql("INSERT INTO odd VALUES ($id)");
	spool_all($pipeline);
	return $event;
}

sub gives_up_spooling
{
	my ($event, $cause) = @_;

	$node->wait_for_log(qr/can spool no further.*$cause/);
	$node->wait_for_workers_to_exit;
	is($pipeline->status->{blocked_event}, $event, 'the failure stays');
	return $pipeline->follow_hint(qr/cdc_skip/);
}

subtest 'an event that a spooler cannot pass' => sub {
	my $event = block_with_spool(11);

	$node->sql(q{INSERT INTO odd VALUES (12, NULL, '1')});
	$node->write_unrelated_megabytes(2);
	gives_up_spooling($event, 'could not be encoded');
	blocked_event($pipeline, blocked_table => 'odd');
	is_deeply(ids_in($pipeline->records('odd')), [11], 'what was spooled before it is delivered');

	# Once the spool has been sent, the new failure gets a spooler of its own.
	my ($until_sent) = $node->log_text =~ /(can spool no further.*?)has sent all of its spool/s;
	is(scalar(() = $until_sent =~ /can spool no further/g), 1, 'no other spooler has tried');
	$pipeline->follow_hint(qr/cdc_skip/);
};

subtest 'a spooler that keeps crashing' => sub {
	my $event = block_with_spool(13);

	$node->sql(q{INSERT INTO odd VALUES (14, '3600')});
	$node->write_unrelated_megabytes(2);
	for (1 .. 3)
	{
		my $offset = -s $node->logfile;
		my $held = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";

		send_signal('KILL', wait_until('a spooler is held', sub { ($node->psql('postgres', $held))[1] }));
		$node->wait_for_log(qr/ready to accept connections/, $offset);
	}
	gives_up_spooling($event, 'died 3 times');
	ok(eventually(sub { "@{ ids_in($pipeline->records('odd')) }" eq '11 13' }),
		'what it had spooled is delivered');
};

$node->stop('immediate');
done_testing();
