# cdc_emit() publishes what an outbox row would, and refuses at the call what could not be.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use Test::More;

my $node = OutboxCdc::Cluster->start_small('main');
$node->sql(
	'CREATE ROLE application;
	 GRANT EXECUTE ON FUNCTION cdc_emit TO application;
	 SELECT cdc_create_outbox_table()');

my $pipeline = $node->pipeline(label => 'emit', options => { 'outbox.emit' => 'true' });
my $route = $pipeline->route;
my @published;

# It stays open, so that what it has cached must follow every change.
my $application = $node->tolerant_session;
$application->set_query_timer_restart;
$application->query_safe('SET SESSION AUTHORIZATION application');

sub sqlstate_of
{
	my ($sql) = @_;
	return $application->query("$sql \\g /dev/null\n\\echo :SQLSTATE\n");
}

sub emits
{
	my ($key, $test_name) = @_;

	push @published, $key;
	return is(sqlstate_of($pipeline->emit_sql($key)), '00000', $test_name);
}

sub has_no_publisher
{
	my ($test_name) = @_;
	return is(sqlstate_of($pipeline->emit_sql('refused')), '55000', $test_name);
}

subtest 'until there is a slot' => sub {
	my $old = $node->session;

	has_no_publisher('refused with no pipeline');
	$old->query_safe('BEGIN; SELECT pg_current_xact_id()');
	$pipeline->sql($pipeline->create_sql);
	$node->wait_for('EXISTS (SELECT FROM pg_replication_slots)');
	has_no_publisher('and while the slot waits for an old transaction');
	$old->query_safe('COMMIT');
	$old->quit;

	$pipeline->add_outbox('outbox');
	emits('first', 'then a role with the grant may emit');
	$pipeline->delivers_events(\@published, 'and only that event arrives');
};

subtest 'the record' => sub {
	my $values = qq['${route}same', 'k', 'Paid', '{"b":1.10,"a":[]}', '{"tenant": "acme", "n": 1}'];
	my $id = $node->sql("SELECT cdc_emit($values)");

	$node->sql(
		"INSERT INTO outbox VALUES ('$id', $values);
		 SELECT cdc_emit('${route}same', NULL, NULL, NULL)");
	my ($emitted, $inserted, $empty) = $pipeline->catch_up->events('same');
	is($emitted->headers->{id}, $id, 'has the returned uuid in header id');

	delete $_->headers->{cdc_event_id} for $emitted, $inserted;
	is_deeply(
		[ map { $emitted->$_ } qw(key value headers) ],
		[ map { $inserted->$_ } qw(key value headers) ],
		'is the same as that of a row');
	is_deeply([ $empty->key, $empty->value ], [ undef, undef ], 'nulls stay null');
};

subtest 'transactions' => sub {
	my $row = "INSERT INTO outbox (aggregatetype, aggregateid, type) VALUES ('$route', 'row', '')";
	my $slow = $node->session;

	$slow->query_safe('BEGIN; ' . $pipeline->emit_sql('late'));
	$node->sql(
		join ';',
		map { /^[a-z]/ ? $pipeline->emit_sql($_) : $_ } 'BEGIN', 'rolled back', 'ROLLBACK',
		'BEGIN', 'SAVEPOINT a', 'undone', 'ROLLBACK TO a', 'released', 'RELEASE a',
		$row, 'outer', 'SAVEPOINT b', $row, 'inner', 'SAVEPOINT c', $row, 'innermost',
		'RELEASE c', $row, 'RELEASE b', 'last', 'COMMIT');
	push @published, qw(released row outer row inner row innermost row last);
	$pipeline->delivers_events(\@published, 'committed events and rows arrive as written');

	$slow->query_safe('COMMIT');
	$slow->quit;
	push @published, 'late';
	$pipeline->delivers_events(\@published, 'and transactions in commit order');
};

subtest 'events that could not be published' => sub {
	my %refusals = (
		'a null route' => [ '22023', q{NULL, 'k', 't', '1'} ],
		'an empty route' => [ '22023', q{'', 'k', 't', '1'} ],
		'an illegal route' => [ '22023', q{'a b', 'k', 't', '1'} ],
		'a route that is too long' => [ '22023', q{repeat('a', 240), 'k', 't', '1'} ],
		'a topic that is not allowed' => [ '22023', q{'other', 'k', 't', '1'} ],
		'header id' => [ '42939', qq['$route', 'k', 't', '1', '{"id": 1}'] ],
		'header cdc_event_id' => [ '42939', qq['$route', 'k', 't', '1', '{"cdc_event_id": 1}'] ],
		'headers that are no object' => [ '22023', qq['$route', 'k', 't', '1', '[1]'] ],
		'an oversized event' => [ '54000', "'$route', 'k', 't', to_jsonb(repeat('x', 1048576))" ]);

	$pipeline->call('alter', { 'outbox.allowed.topics' => 'outbox\.event\.(emit|a).*' });
	is(sqlstate_of("SELECT cdc_emit($refusals{$_}[1])"), $refusals{$_}[0], "$_ is refused")
	  for sort keys %refusals;

	is(sqlstate_of("SELECT cdc_emit('$route', 'large', 't', to_jsonb(repeat('x', 1048276)))"),
		'00000', 'one just under the limit is not');
	push @published, 'large';
	$pipeline->delivers_events(\@published, 'the pipeline goes on');

	$pipeline->call('alter', { format => 'cloudevents' });
	is(sqlstate_of("SELECT cdc_emit('$route', 'large', 't', to_jsonb(repeat('x', 1048276)))"),
		'54000', 'but as a CloudEvent the same one is too large');
	$pipeline->call('alter', { format => 'json' });
};

subtest 'two pipelines' => sub {
	my ($second, $bystander) = map {
		$node->create_pipeline(
			label => "emit_$_",
			options =>
			  { 'outbox.emit' => $_, 'route.topic.replacement' => "outbox.event.emit_${_}_$$" })
	} qw(true false);

	emits('both', 'an event is emitted');
	$pipeline->delivers_events(\@published, 'the first publishes it');
	$second->delivers_events(['both'], 'so does the second');
	$bystander->delivers_events([], 'but not one without outbox.emit');
	$_->call('drop') for $second, $bystander;
};

subtest 'outbox.emit is turned off' => sub {
	$pipeline->call('pause');
	emits('paused', 'a paused pipeline takes events');
	$pipeline->call('alter', { 'outbox.emit' => 'false' });
	has_no_publisher('but none without the option');
	$pipeline->call('resume');
	$pipeline->delivers_events(\@published, 'what it has taken arrives');
	$pipeline->call('alter', { 'outbox.emit' => 'true' });
};

subtest 'the read_only guard' => sub {
	$pipeline->call('alter', { 'wal.limit.size' => '3MB', 'wal.limit.action' => 'read_only' });
	$pipeline->call('pause');
	$node->write_unrelated_megabytes(3);
	$pipeline->wait_for_status({ refusing_writes => 1 });
	is(sqlstate_of($pipeline->emit_sql('refused')), '25006', 'refuses events');

	$pipeline->call('alter', { 'wal.limit.size' => 'none', 'wal.limit.action' => 'warn' });
	$pipeline->wait_for_status({ refusing_writes => 0 });
	emits('lifted', 'until it lifts');
	$pipeline->call('resume');
	$pipeline->delivers_events(\@published, 'the refused one is not published');
};

is($pipeline->status->{rejected_messages}, 0, 'no message has been rejected');

$pipeline->call('drop');
has_no_publisher('refused after cdc_drop()');
$application->quit;

done_testing();
