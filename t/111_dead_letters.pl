# With errors.policy=dead_letter, poison events are set aside, where SQL can list, send and discard them.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql("CREATE TABLE $_ (id int PRIMARY KEY, body text)") for qw(large limited amounts old);
$node->sql("ALTER TABLE $_ ADD amount numeric(9, 2) NOT NULL") for qw(amounts old);
$node->sql('CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL');
my $pipeline = $node->create_pipeline(
	label => 'letters',
	tables => [qw(large limited keyless amounts)],
	options => {
		'errors.policy' => 'dead_letter',
		'decimal.handling.mode' => 'precise',
		'before.fillers' => 'true' });

# Under repair, a row with no key would not be sent to a compacted topic.
$pipeline->call('add_table', 'keyless', { 'drift.action' => 'report' });
$pipeline->catch_up;

sub starts { return scalar(() = $node->log_text =~ /starts again/g); }

sub resend_all
{
	$pipeline->call('resend');
	return is_deeply([ letters($pipeline) ], [], 'cdc_resend() leaves no letter');
}

sub resent
{
	my (@records) = @_;
	return first_appearances(grep { $_->headers->{cdc_resent} } @records);
}

subtest 'too large for the client' => sub {
	$node->sql("INSERT INTO large VALUES (1, ''), (2, @{[ noise(3_000_000) ]}), (3, '')");
	my ($letter, @others) = letters($pipeline);
	is_deeply(ids_in($pipeline->records('large')), [ 1, 3 ], 'the other events arrive');
	is("@$letter{qw(state tbl topic)}", 'held large ' . $pipeline->topic('large'), 'it is listed');
	ok($letter->{size} > 3_000_000 && !@others, 'alone, with its size');
	like($letter->{error}, qr/kafka\.message\.max\.bytes, 1048576/, 'and the limit');
	is( $node->sql(
			"SELECT convert_from(key, 'UTF8'), convert_from(header_values[1], 'UTF8'),
			        convert_from(value, 'UTF8')::json #>> '{after,body}' = body
			   FROM large, cdc_dead_letter('@{[ $pipeline->name ]}', '$letter->{event_id}')
			  WHERE id = 2"),
		qq[{"id":2}|$letter->{event_id}|t],
		'the letter has the whole record');
	$pipeline->reaches_status(
		{ state => 'streaming', health => 'warning', reason => 'dead_letters', dead_letters => 1 },
		'the status warns');
	like($node->sql('SELECT cdc_metrics()'), qr/dead_letters\{.*\} 1$/m, 'so do the metrics');

	$pipeline->follow_hint(qr/cdc_resend/);
	is_deeply([ map { "@$_{qw(event_id state)}" } letters($pipeline) ],
		["$letter->{event_id} held"], 'refused again, it is held again');

	configure_topic($pipeline->topic('large'), 'max.message.bytes=5000000');
	$pipeline->call('alter', { 'kafka.message.max.bytes' => 5_000_000 });
	is($pipeline->call('resend', $letter->{event_id}), 1, 'one letter can be queued');
	is($pipeline->catch_up->status->{health}, 'ok', 'once it is sent the warning ends');
	my ($record) = resent($pipeline->records('large'));
	is($record->event_id, $letter->{event_id}, 'it has its own id');
	ok($record->value =~ /"body":"(\w+)"/ && $1 eq $node->sql('SELECT body FROM large WHERE id = 2'),
		'and its value');
};

subtest 'too large for the topic, and discarded' => sub {
	configure_topic($pipeline->topic('limited'), 'max.message.bytes=50000');
	write_backlog($pipeline,
		"INSERT INTO limited VALUES (1, ''), (2, @{[ noise(100_000) ]}), (3, ''),
		                            (4, @{[ noise(200_000) ]}), (5, '')");
	my @ids = map { $_->{event_id} } letters($pipeline);
	is_deeply(ids_in($pipeline->records('limited')), [ 1, 3, 5 ], 'the other events arrive');
	is(scalar @ids, 2, 'there are two letters');

	$pipeline->call('discard', $_) for @ids;
	is_deeply([ letters($pipeline) ], [], 'cdc_discard() removes them');
	is_deeply([ map { $_->{detail} =~ /^event (\S+): / } $pipeline->history('skip') ],
		\@ids, 'and enters them in the history');
	is($node->sql('SELECT count(value) FROM outbox_cdc.dead_letter'), 0, 'no contents stay behind');
};

subtest 'many null keys on a compacted topic' => sub {
	my $starts = starts();

	configure_topic($pipeline->topic('keyless'), 'cleanup.policy=compact');
	$node->sql('INSERT INTO keyless SELECT generate_series(1, 150)');
	is(scalar letters($pipeline), 150, 'each has a letter');
	cmp_ok(starts() - $starts, '<=', 2, 'but not a worker of its own');

	configure_topic($pipeline->topic('keyless'), 'cleanup.policy=delete');
	resend_all();
	is_deeply([ map { $_->after->{id} } resent($pipeline->records('keyless')) ],
		[ 1 .. 150 ], 'they arrive in order');
};

subtest 'the same in a shadow run' => sub {
	$node->sql('CREATE TABLE shadowed (LIKE keyless); ALTER TABLE shadowed REPLICA IDENTITY FULL');
	my $shadow = $node->create_pipeline(
		label => 'shadow',
		tables => ['shadowed'],
		options => {
			'errors.policy' => 'dead_letter',
			'topic.shadow.prefix' => 'trial.',
			'drift.action' => 'report' });
	my $starts = starts();

	configure_topic('trial.' . $shadow->topic('shadowed'), 'cleanup.policy=compact');
	$node->sql('INSERT INTO shadowed SELECT generate_series(1, 5)');
	is(scalar letters($shadow), 5, 'each has a letter');
	cmp_ok(starts() - $starts, '<=', 2, 'but not a worker of its own');
	$shadow->call('drop');
};

subtest 'values that cannot be encoded, in changes and in a snapshot' => sub {
	$node->sql(
		"INSERT INTO amounts VALUES (1, '', 1), (2, 'confidential \"', 'NaN'),
		                            (3, @{[ noise(20_000) ]}, 3);
		 UPDATE amounts SET amount = 'NaN' WHERE id = 3;
		 INSERT INTO amounts VALUES (4, '', 4);
		 INSERT INTO old VALUES (1, '', 1), (2, 'confidential', 'NaN'), (3, '', 3),
		                        (4, @{[ noise(1_200_000) ]}, 4), (5, '', 5)");
	$pipeline->catch_up->call('add_table', 'old', { 'snapshot.mode' => 'initial' });
	my @letters = letters($pipeline);
	is_deeply(ids_in($pipeline->records('amounts')), [ 1, 3, 4 ], 'the other changes arrive');
	is_deeply(ids_in($pipeline->records('old')), [ 1, 3, 5 ], 'and the other rows');
	is_deeply(
		[ map { "$_->{tbl} " . ($_->{topic} ? 'refused' : $_->{error} =~ s/.* has (NaN).*/$1/r) }
			  @letters ],
		[ 'old NaN', 'old refused', 'amounts NaN', 'amounts NaN' ],
		'each has a letter');
	is_deeply(
		decode_json(
			$node->sql(
				"SELECT convert_from(value, 'UTF8')
				   FROM cdc_dead_letter('@{[ $pipeline->name ]}', '$letters[2]{event_id}')")),
		{ after => { id => 2, body => 'confidential "', amount => 'NaN' }, unchanged => [] },
		'which holds the row as text');

	$pipeline->call('resend');
	is(scalar letters($pipeline), 4, 'they are held again while the cause is there');
	configure_topic($pipeline->topic('old'), 'max.message.bytes=5000000');
	$pipeline->call('alter', { 'decimal.handling.mode' => 'lossless', 'errors.policy' => 'stop' });
	resend_all();
	is_deeply(
		[ map { [ $_->summary, @{ $_->after }{qw(body amount)} ] } resent($pipeline->records('amounts')) ],
		[ [ 'c {"id":2}', 'confidential "', 'NaN' ],
			[ 'u {"id":3}', '__debezium_unavailable_value', 'NaN' ] ],
		'the changes are encoded under the new options');
	is_deeply(summaries(grep { $_->headers->{cdc_resent} } $pipeline->records('old')),
		[ 'r {"id":2}', 'r {"id":4}' ], 'and so are the rows');
};

subtest 'outbox events with routes that are not allowed' => sub {
	my $allowed = '.*' . $pipeline->route;

	$pipeline->call(
		'alter',
		{
			'errors.policy' => 'dead_letter',
			'outbox.message.prefixes' => 'events',
			'outbox.allowed.topics' => $allowed });
	$pipeline->create_outbox_table('outbox');
	$pipeline->add_outbox('outbox', { 'outbox.retention' => '0' });
	my $route = $pipeline->route('_new');
	$node->sql(
		qq{INSERT INTO outbox (aggregatetype, aggregateid) VALUES ('$route', 1), (DEFAULT, 2);
		   SELECT pg_logical_emit_message(true, 'events',
		     '{"id": "7", "aggregatetype": "$route", "aggregateid": "3", "type": "", "payload": ""}')});
	is_deeply([ map { $_->{tbl} } letters($pipeline) ], [ 'outbox', undef ], 'each has a letter');
	is_deeply(ids_in($pipeline->events), [2], 'the other arrives');

	$node->wait_for('NOT EXISTS (TABLE outbox)');
	$pipeline->call('alter', { 'outbox.allowed.topics' => "$allowed.*" });
	resend_all();
	is_deeply(ids_in($pipeline->events('_new')), [ 1, 3 ], 'they need no row to be sent again');
};

unlike($node->log_text, qr/confidential/, 'the log has no row data');

done_testing();
