# cdc_overview and the history tell of outages, and cdc_tail() shows what Kafka has and the caller may see.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Registry;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

sub outages_sql
{
	my ($pipeline, $columns, $rest) = @_;
	return "SELECT $columns FROM cdc_history('@{[ $pipeline->name ]}') WHERE kind IN ('outage', 'recovery') " . ($rest // '');
}

subtest 'an outage' => sub {
	my $now = sub { $node->sql(q{SELECT date_trunc('second', clock_timestamp())}) };
	my $pipeline = $node->create_pipeline(label => 'outage_' . 'x' x 40);
	my $since = sub { $node->sql('SELECT since FROM cdc_overview') };

	# The overview has whole seconds, so each step begins in a later one than the last.
	my $next_second = sub {
		$node->wait_for("clock_timestamp() >= '@{[ $now->() ]}'::timestamptz + '1 s'");
		return $now->();
	};
	my $streaming = $since->();
	my $before = $next_second->();
	is($node->sql("SELECT state, since = '$streaming' FROM cdc_overview"), 'streaming|t', 'streaming has its time');

	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->unused_address });
	$pipeline->wait_for_status({ state => 'retrying', reason => 'kafka_unreachable' });
	my $outage = $since->();
	is($node->sql("SELECT '$outage' BETWEEN '$before'::timestamptz AND now()"), 't', 'and so has an outage');

	my (undef, $table) = $node->psql('postgres', "\\pset format aligned\n\\pset tuples_only off\nTABLE cdc_overview");
	like($table, qr/^-[-+]{100,119}$/m, 'the line fits a terminal');

	$before = $next_second->();
	my $worker = $pipeline->status->{worker_pid};
	$pipeline->call('alter', { 'tombstones.on.delete' => 'false' });
	$pipeline->wait_for_status({ state => 'retrying', worker_pid => sub { $_[0] != $worker } });
	is($since->(), $outage, 'a new worker does not make the outage younger');

	$node->restart;
	$pipeline->wait_for_status({ state => 'retrying', reason => 'kafka_unreachable' });
	is($since->(), $outage, 'nor does a restart');
	like($node->sql(outages_sql($pipeline, q{kind, date_trunc('second', at), detail})),
		qr/\Aoutage\|\Q$outage\E\|kafka_unreachable: .+\z/, 'the history says once when and why');

	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	$pipeline->catch_up->wait_for_status({ state => 'streaming', reason => undef });
	is($node->sql("SELECT since >= '$before' FROM cdc_overview"), 't', 'streaming counts from its end');
	$node->wait_for('(' . outages_sql($pipeline, 'count(*) = 2') . ')');
	like($node->sql(outages_sql($pipeline, "at >= '$before', detail", 'OFFSET 1')),
		qr/\At\|delivery has gone on after 00:0\d:\d\d\z/, 'and when it ended');
	$pipeline->call('drop');
};

subtest 'many outages' => sub {
	my $pipeline = $node->create_pipeline(label => 'flapping');

	$node->sql(
		q{INSERT INTO outbox_cdc.history (pipeline, at, kind, role, detail)
		  SELECT id, now() - interval '1 day', CASE WHEN n = 0 THEN 'gap' WHEN n % 2 = 1 THEN 'outage' ELSE 'recovery' END, 'r', 'old'
		  FROM outbox_cdc.pipeline, generate_series(0, 200) n ORDER BY n});
	for (1 .. 7)
	{
		# A change begins the backoff anew.
		$pipeline->call('alter', { 'kafka.linger.ms' => $_ });
		my $worker = $pipeline->catch_up->wait_for_status({ state => 'streaming' })->{worker_pid};
		my $before = $node->sql("SELECT clock_timestamp(), pg_terminate_backend($worker)") =~ s/\|t//r;

		$node->wait_for('(' . outages_sql($pipeline, 'count(*) > 0', "AND kind = 'recovery' AND at > '$before'") . ')');
	}
	my @recent = map { $_->{detail} } grep { $_->{detail} ne 'old' } $pipeline->history('outage');

	is_deeply([ map { /^worker_terminated: .*?(came and went|$)/ } @recent ],
		[ ('') x 4, 'came and went' ], 'flapping prolongs the fifth');
	is($node->sql(outages_sql($pipeline, 'count(*)')), 200, 'the oldest make way');
	is(scalar $pipeline->history('gap'), 1, 'and no other entry does');
	$pipeline->call('drop');
};

$node->sql(
	q{CREATE TABLE people (id int PRIMARY KEY, email text, pin text, note text);
	  CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
	  CREATE ROLE watcher IN ROLE pg_monitor});
my $pipeline = $node->create_pipeline(
	tables => ['people'],
	options => { 'delivery' => 'exactly_once', 'drift.action' => 'report' });

sub tail_sql
{
	my ($table, $count, $columns) = @_;
	return "SELECT @{[ $columns // 'key' ]} FROM cdc_tail('@{[ $pipeline->name ]}', '$table', $count)";
}

# The ids in the keys, and how many records were left out.
sub ids
{
	my @arguments = @_;

	$pipeline->catch_up;
	my (undef, $keys, $messages) = $node->psql('postgres', tail_sql(@arguments), on_error_die => 1);
	return join ' ', $keys =~ /"id":(\d+)/g, $messages =~ /(left out \d+)/;
}

sub wait_for_horizons
{
	return $node->wait_for('NOT EXISTS (SELECT FROM outbox_cdc.horizon WHERE lsn > pg_current_wal_insert_lsn())');
}

sub add_person
{
	my ($id) = @_;
	return $node->sql("INSERT INTO people (id, email, pin) VALUES ($id, 'p$id\@example.com', '1234')");
}

subtest 'the last records' => sub {
	is(ids('people', 5), '', 'a topic that does not exist has none');
	$node->sql('INSERT INTO people SELECT generate_series(1, 500); DELETE FROM people WHERE id = 7');
	is(ids('people', 4), '499 500 7 7', 'they come oldest first');
	is( $node->sql(tail_sql('people', 2, q{topic, value::json->>'op', headers ? 'cdc_event_id'})),
		join("\n", map { $pipeline->topic('people') . "|$_|t" } 'd', ''),
		'with topic, value and headers');
};

subtest 'what is hidden now' => sub {
	my $session = $node->session;

	# The former worker goes on while the change is not committed. Its record looks as if it were hashed.
	$pipeline->call('alter', { 'headers.insert' => 'who:{value.after.email}' });
	$session->query_safe('BEGIN; ' . $pipeline->call_sql('alter', { 'column.mask.hash.v2.SHA-256.with.salt.s' => 'email' }));
	$node->sql(q{INSERT INTO people (id, email) VALUES (1001, repeat('a', 64))});
	$pipeline->catch_up;
	$session->query_safe('COMMIT');
	$session->quit;
	add_person(1002);
	is(ids('people', 3), '1002 left out 2', 'records from before a mask are left out');
	unlike($node->sql(tail_sql('people', 3, 'value, headers')), qr/a{64}|example\.com/, 'with their headers');

	$pipeline->call('alter', { 'kafka.linger.ms' => 1 });
	is(ids('people', 1), '1002', 'a change that hides nothing leaves nothing out');

	$pipeline->call('pause');
	add_person(1000);
	$node->sql('ALTER TABLE people DROP note');
	$pipeline->call('resume');
	add_person(1003);
	is(ids('people', 2), '1003 left out 1', 'a dropped column is not shown, though it is sent later');

	$pipeline->call('alter', { 'column.truncate.to.2.chars' => 'pin' });
	add_person(1004);
	$node->sql('DELETE FROM people WHERE id = 1004');
	is(ids('people', 4), '1004 1004 1004 left out 1', 'an old row under masks is shown');

	for my $form ('BEGIN; %s COMMIT', 'DO $$ BEGIN %s END $$')
	{
		$node->sql('ALTER TABLE people ADD note text');
		$node->sql(sprintf $form, q{UPDATE people SET note = 'gone' WHERE id = 1003; ALTER TABLE people DROP note;});
		is(ids('people', 1), 'left out 1', "nor is a column that its writer's transaction has dropped");
	}
	wait_for_horizons();
	add_person(1004);
	is(ids('people', 2), '1004 left out 1', 'but what follows that transaction is');
};

subtest 'rights' => sub {
	my $as_watcher = 'SET ROLE watcher; ' . tail_sql('people', 1);

	like($node->error_of($as_watcher), qr/42501: permission denied for table/, 'pg_monitor is not enough');
	like($node->error_of("GRANT SELECT (id) ON people TO watcher; $as_watcher"), qr/42501.*whole table/s, 'nor is a column');
	is($node->sql("GRANT SELECT ON people TO watcher; $as_watcher"), '{"id":1004}', 'the table is');
	like($node->error_of("ALTER TABLE people ENABLE ROW LEVEL SECURITY; $as_watcher"),
		qr/42501.*Row security/s, 'unless it has row security');
};

subtest 'row.filter' => sub {
	$pipeline->call('add_table', 'people', { 'row.filter' => 'id > 2000' });
	add_person($_) for 1005, 2001;
	is(ids('people', 2), '2001 left out 1', 'only rows that have passed it are shown');
};

subtest 'an earlier table of the same name' => sub {
	my $create = 'CREATE TABLE reused (id int PRIMARY KEY)';

	$node->sql($create);
	$pipeline->call('add_table', 'reused');
	$pipeline->call('pause');
	$node->sql("INSERT INTO reused VALUES (1); DROP TABLE reused; $create; INSERT INTO reused VALUES (2)");
	$pipeline->call('resume');
	is(ids('reused', 5), '2 left out 1', 'that was replaced');

	$pipeline->call('pause');
	$node->sql('INSERT INTO reused VALUES (3)');
	$pipeline->call('remove_table', 'reused');
	$node->sql("DROP TABLE reused; $create");
	$pipeline->call('add_table', 'reused');
	$node->sql('INSERT INTO reused VALUES (4)');
	$pipeline->call('resume');
	is(ids('reused', 5), '4 left out 3', 'or removed');

	my $heir = $node->pipeline(label => 'heir', tables => ['reused'], options => { 'topic.prefix' => $pipeline->name });

	$pipeline->call('remove_table', 'reused');
	$heir->create;
	$node->sql('INSERT INTO reused VALUES (5)');
	$heir->catch_up;
	is($node->sql("SELECT key FROM cdc_tail('@{[ $heir->name ]}', 'reused')"), '{"id":5}', "or another pipeline's");
	$heir->call('drop');
};

subtest 'outboxes' => sub {
	my $route = $pipeline->route;
	my $keys = sub {
		$pipeline->catch_up;
		my (undef, $lines, $messages) = $node->psql('postgres', tail_sql(@_), on_error_die => 1);
		return join ' ', split(/\n/, $lines), $messages =~ /(left out \d+|no event)/;
	};

	for my $table (qw(ours theirs))
	{
		$pipeline->create_outbox_table($table);
		$pipeline->add_outbox($table, { 'table.field.event.timestamp' => 'created_at' });
	}
	is($keys->('ours', 5), 'no event', 'one that has sent nothing says so');
	$node->sql(
		"INSERT INTO ours (aggregateid) VALUES ('a'); INSERT INTO theirs (aggregateid) VALUES ('a'), ('x');
		 INSERT INTO ours (aggregateid, aggregatetype, created_at) VALUES ('b', '${route}2', now() - interval '1 h');
		 INSERT INTO ours (aggregateid) VALUES ('c'); DELETE FROM ours");
	is($keys->('ours', 5), 'a b c', 'its own events come in order, from all topics, though the rows are gone');
	is($node->sql(tail_sql('ours', 1, q{topic, value, headers->>'id'})), $pipeline->event_topic . '|{}|3', 'in full');

	$pipeline->add_outbox('ours', { 'column.mask.with.1.chars' => 'aggregateid' });
	$node->sql(q{INSERT INTO ours (aggregateid) VALUES ('d')});
	is($keys->('ours', 5), '* left out 3', 'those from before a mask are left out');
	like($node->error_of('GRANT SELECT ON theirs TO watcher; SET ROLE watcher; ' . tail_sql('ours', 1)),
		qr/42501/, 'the right to another outbox of the topic is not enough');
};

subtest 'partitions of the table and of the topic' => sub {
	$node->sql(
		q{CREATE TABLE visits (id int PRIMARY KEY, ip text NOT NULL, agent text, score int) PARTITION BY RANGE (id);
		  CREATE TABLE visits_1 PARTITION OF visits DEFAULT});
	$pipeline->call('add_table', 'visits',
		{
			'topic.partitions' => 3,
			'column.mask.with.3.chars' => 'ip',
			'column.mask.blank' => 'score',
			'column.exclude.list' => 'agent' });
	$pipeline->catch_up;
	for my $id (1 .. 5)
	{
		$node->sql("INSERT INTO visits VALUES ($id, '::1', 'curl', 9)");
		$pipeline->catch_up;
	}
	is(ids('visits', 4), '2 3 4 5', 'records are merged by time');
	like($node->error_of(tail_sql('visits_1', 1)), qr/42809.*Name public\.visits/s, 'a partition has none of its own');
};

subtest 'formats and shared topics' => sub {
	my $registry = OutboxCdc::Registry->start_new;
	my $id = 0;

	$pipeline->call('drop');
	$pipeline = $node->create_pipeline(
		tables => [qw(a b)],
		label => 'shared',
		options => { topic => '{prefix}.all', 'drift.action' => 'report', 'topic.shadow.prefix' => 'shadow.' });
	for my $options (
		{ 'value.schemas.enable' => 'true', 'key.schemas.enable' => 'true' },
		{ format => 'cloudevents' },
		{ $registry->options },
		{ format => 'string', flatten => 'true' },
		{ format => 'json', 'value.schemas.enable' => 'false' })
	{
		$pipeline->call('alter', $options);
		$id += 100;
		$node->sql("INSERT INTO a VALUES ($id); INSERT INTO b SELECT $id + generate_series(1, 50)");
		$pipeline->catch_up;
		like($node->sql(tail_sql('a', 1, 'value')), qr/\bid("?:|=)$id\b/,
			'a record is found behind those of another table, under ' . join ', ', sort keys %$options);
	}
};

subtest 'refusals' => sub {
	my $refusal = sub { $node->error_of(join '; ', 'BEGIN', @_, tail_sql('a', 1)) };

	like($refusal->($pipeline->call_sql('alter', { 'key.enforce.uniqueness' => 'false', topic => undef,
					'topic.regex' => '(.*)\.[ab]', 'topic.replacement' => '$1.all' })),
		qr/0A000.*shares its topic/s, 'records that do not name their table');
	like($refusal->($node->pipeline(label => 'rival', tables => ['b'],
					options => { topic => 'shadow.' . $pipeline->name . '.all' })->create_sql),
		qr/0A000.*Another pipeline/s, 'a topic of two pipelines');
	like($node->error_of(tail_sql('a', 1001)), qr/22023.*between 1 and 1000/, 'too many');

	my $away = $pipeline->call_sql('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->unused_address });
	like($refusal->($away, q{SET statement_timeout = '300ms'}), qr/57014/, 'the wait for Kafka can be cancelled');
};

subtest "a user's publication" => sub {
	$pipeline->call('drop');
	$node->sql('CREATE TABLE sales (id int PRIMARY KEY, price int); CREATE PUBLICATION sales FOR TABLE sales WHERE (id > 1)');
	$pipeline = $node->create_pipeline(label => 'published', options => { 'publication.name' => 'sales', 'drift.action' => 'report' });
	$node->sql('INSERT INTO sales VALUES (1), (2)');
	is(ids('sales', 5), '2', 'a table with a row filter is shown');
	$node->sql('ALTER PUBLICATION sales SET TABLE sales (id); INSERT INTO sales VALUES (3)');
	is(ids('sales', 5), '3 left out 1', 'but no record from before a column list');

	my $session = $node->session;

	$session->query_safe('BEGIN; ALTER PUBLICATION sales SET TABLE sales (id) WHERE (id > 4)');
	$node->sql('INSERT INTO sales VALUES (4)');
	$session->query_safe('COMMIT');
	$session->quit;
	wait_for_horizons();
	$node->sql('INSERT INTO sales VALUES (5)');
	is(ids('sales', 2), '5 left out 1', 'or from before the commit of a filter');
};

$node->sql('SELECT cdc_create_outbox_table(); ALTER PUBLICATION sales ADD TABLE outbox; ' . $pipeline->call_sql('add_outbox', 'outbox'));
$node->set('outbox_cdc.dry_run', 'on');
like($node->error_of(tail_sql($_, 1)), qr/55000.*dry_run is on/, "a dry run is the reason why $_ has no tail") for qw(sales outbox);

done_testing();
