# cdc_overview says since when, and cdc_tail() shows what Kafka has and the caller may see.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Registry;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

subtest 'the overview in an outage' => sub {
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

	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	$pipeline->catch_up->wait_for_status({ state => 'streaming', reason => undef });
	is($node->sql("SELECT since >= '$before' FROM cdc_overview"), 't', 'streaming counts from its end');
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

	# The former worker goes on while the change is not committed.
	$session->query_safe('BEGIN; ' . $pipeline->call_sql('alter', { 'column.mask.hash.v2.SHA-256.with.salt.s' => 'email' }));
	add_person(1001);
	$pipeline->catch_up;
	$session->query_safe('COMMIT');
	$session->quit;
	add_person(1002);
	is(ids('people', 3), '1002 left out 2', 'records from before a mask are left out');

	$node->sql('ALTER TABLE people DROP note');
	add_person(1003);
	is(ids('people', 2), '1003 left out 1', 'and those with a column that has been dropped');

	$pipeline->call('alter', { 'column.truncate.to.2.chars' => 'pin' });
	add_person(1004);
	$node->sql('DELETE FROM people WHERE id = 1004');
	is(ids('people', 4), '1004 1004 1004 left out 1', 'an old row under masks is shown');
};

subtest 'rights' => sub {
	my $as_watcher = 'SET ROLE watcher; ' . tail_sql('people', 1);

	like($node->error_of($as_watcher), qr/42501: permission denied for table/, 'pg_monitor is not enough');
	like($node->error_of("GRANT SELECT (id) ON people TO watcher; $as_watcher"), qr/42501.*whole table/s, 'nor is a column');
	is($node->sql("GRANT SELECT ON people TO watcher; $as_watcher"), '{"id":1004}', 'the table is');
	like($node->error_of("ALTER TABLE people ENABLE ROW LEVEL SECURITY; $as_watcher"),
		qr/42501.*Row security/s, 'unless it has row security');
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
	like($refusal->('ALTER PUBLICATION ' . $pipeline->slot_name . ' SET TABLE a WHERE (id > 1)'),
		qr/0A000.*row filter/s, 'a row filter');
	like($refusal->('ALTER TABLE a ADD c int', 'ALTER TABLE a DROP c', $pipeline->call_sql('alter', { format => 'string' })),
		qr/0A000.*are text/s, 'text that may have a dropped column');
	like($refusal->($node->pipeline(label => 'rival', tables => ['b'],
					options => { topic => 'shadow.' . $pipeline->name . '.all' })->create_sql),
		qr/0A000.*Another pipeline/s, 'a topic of two pipelines');
	like($node->error_of(join '; ', 'BEGIN', 'SELECT cdc_create_outbox_table()',
			$pipeline->call_sql('add_outbox', 'outbox'), tail_sql('outbox', 1)),
		qr/0A000.*is an outbox/s, 'an outbox');
	like($node->error_of(tail_sql('a', 1001)), qr/22023.*between 1 and 1000/, 'too many');

	my $away = $pipeline->call_sql('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->unused_address });
	like($refusal->($away, q{SET statement_timeout = '300ms'}), qr/57014/, 'the wait for Kafka can be cancelled');
};

done_testing();
