# A problem lasts until it is mended or acknowledged, and none hides another.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	q{CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE "it's" (id int PRIMARY KEY);
	  CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
	  CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
	  CREATE TABLE high (id int PRIMARY KEY);
	  INSERT INTO a VALUES (1); INSERT INTO "it's" VALUES (1); INSERT INTO high VALUES (10)});
my $pipeline = $node->create_pipeline(label => 'problems', tables => [ 'a', q{"it's"}, 'parts' ]);
my $name = $pipeline->name;

sub problems_are
{
	my ($expected, $test_name) = @_;
	my @problems = map { join ' ', $_->{reason}, $_->{tbl} // () }
	  $node->rows('SELECT * FROM cdc_problems()');

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ sort @problems ], [ sort @$expected ], $test_name);
}

my @all = (
	'unpublished_change a', q{unpublished_change "it's"},
	'unpublished_change high', 'partition_truncated low');

$node->sql(
	'CREATE TABLE vacant (LIKE parts INCLUDING ALL);
	 ALTER TABLE parts ATTACH PARTITION vacant FOR VALUES FROM (20) TO (30)');
$pipeline->catch_up;
problems_are([], 'attaching an empty partition is none');

subtest 'VACUUM FULL of a table with an added default' => sub {
	my $problems = q{SELECT string_agg(tbl::text, ' ' ORDER BY tbl::text) FROM cdc_problems()};

	# The worker buffers a narrow row of a rewrite, and only a marker for a wide one.
	$node->sql(
		q{CREATE TABLE packed (id int PRIMARY KEY, v text); CREATE TABLE narrow (LIKE packed INCLUDING ALL);
		  CREATE TABLE wide (LIKE packed INCLUDING ALL); ALTER TABLE wide ALTER v SET STORAGE EXTERNAL;
		  INSERT INTO packed VALUES (1, 'x'); INSERT INTO narrow VALUES (1, 'x');
		  INSERT INTO wide VALUES (1, repeat('x', 20000))});
	$node->sql("ALTER TABLE $_ ADD n int DEFAULT 1") for qw(packed narrow wide);
	my $other = $node->create_pipeline(label => 'rewrites', tables => [qw(packed narrow wide)]);

	$other->catch_up;
	$node->sql('VACUUM FULL packed');
	$other->catch_up;
	is($node->sql($problems), '', 'is none, although it alters the column');

	$node->sql("ALTER TABLE $_ ALTER n TYPE int USING n + 1") for qw(narrow wide);
	$other->catch_up;
	is($node->sql($problems), 'narrow wide', 'but a rewrite that changes its values is');
	$other->call('drop');
};

subtest 'several at once' => sub {
	$node->sql(
		q{ALTER TABLE a ADD n int DEFAULT 1; ALTER TABLE "it's" ADD n int DEFAULT 1;
		  TRUNCATE low; INSERT INTO low VALUES (1); TRUNCATE low;
		  ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (10) TO (20)});
	my $status = $pipeline->catch_up->status;

	problems_are(\@all, 'there is one for each table and cause');
	is($status->{health}, 'warning', 'the health is not ok');
	like($status->{detail}, qr/public\.a .*"it's" .*public\.low .*public\.high /,
		'the status tells of all');
	is_deeply(
		[ sort $node->sql('SELECT cdc_metrics()') =~ /^outbox_cdc_problem_info.*table="(.*)"\} 1$/mg ],
		[ 'a', 'high', "it's", 'low' ],
		'so do the metrics');
	is(scalar $pipeline->history('problem'), 4, 'and the history');
};

subtest 'what does not end them' => sub {
	$pipeline->call('alter', { 'wal.warn.size' => '2GB' });
	$pipeline->call($_) for qw(pause resume);
	$pipeline->call('snapshot', 'a', 'id = 1');
	$pipeline->catch_up;
	problems_are(\@all, 'a change to the pipeline, or a snapshot of some rows');
	$node->stop('immediate');
	$node->start;
	$pipeline->catch_up;
	problems_are(\@all, 'a crash');
	is(scalar $pipeline->history('problem'), 4, 'none is entered twice');
};

subtest 'a snapshot' => sub {
	$pipeline->call('snapshot', $_) for qw(a parts);
	$pipeline->catch_up;
	problems_are([ q{unpublished_change "it's"}, 'partition_truncated low' ],
		'ends only what it mends');
	ok(eventually(sub { $pipeline->history('repair') == 2 }), 'which the history records');

	$node->sql('ALTER TABLE a ADD later int DEFAULT 3');
	$pipeline->catch_up;
	like($pipeline->status->{detail}, qr/public\.a /, 'but no later change');
	$node->sql("BEGIN; ALTER TABLE a ADD more int DEFAULT 4; SELECT cdc_snapshot('$name', 'a'); COMMIT");
	unlike($pipeline->catch_up->status->{detail}, qr/public\.a /, 'it may be part of the migration');
};

subtest 'an acknowledgement' => sub {
	$pipeline->follow_hint(qr/cdc_acknowledge/);
	problems_are(['partition_truncated low'], 'as in the hint ends one');
	like($node->error_of($pipeline->call_sql('acknowledge', 'partition_truncated', '-')),
		qr/42P01/, 'an OID of 0 does not stand for every table');
	is($pipeline->call('acknowledge', 'partition_truncated'), 1, 'or those of a reason');
	is($pipeline->catch_up->status->{health}, 'ok', 'the health is ok again');
	is(scalar $pipeline->history('acknowledgement'), 2, 'the history records both');
	like($node->error_of($pipeline->call_sql('acknowledge', 'partition_truncated')),
		qr/42704/, 'there must be a problem');

	$node->sql('TRUNCATE low');
	$pipeline->catch_up;
	problems_are(['partition_truncated low'], 'it does not cover the next time');
	$pipeline->call('acknowledge', 'partition_truncated');
};

subtest 'a problem of a table that is then dropped' => sub {
	$pipeline->create_outbox_table('events');
	$pipeline->add_outbox('events', { 'table.op.invalid.behavior' => 'error' });
	$node->sql("INSERT INTO events (aggregateid) VALUES ('a'); UPDATE events SET type = 'Other'");
	$pipeline->catch_up;
	$node->sql('DROP TABLE events; CREATE TABLE events ()');
	$pipeline->catch_up;
	is($node->sql("SELECT table_name FROM cdc_problems() WHERE reason = 'outbox_updated'"),
		'public.events', 'keeps its name');
	is($pipeline->call('acknowledge', 'outbox_updated', 'events'), 1, 'by which it is acknowledged');
	$node->sql("SELECT cdc_acknowledge(name, reason, tbl) FROM cdc_problems() WHERE tbl IS NOT NULL");
};

subtest 'a problem that cannot be stored' => sub {
	my $locker = $node->session;

	$locker->query_safe('BEGIN; LOCK outbox_cdc.problem IN SHARE MODE');
	$node->sql('TRUNCATE low');
	$pipeline->reaches_status({ reason => 'waiting_for_manager' }, 'holds the stream');
	$node->stop('immediate');
	$locker->{run}->kill_kill;
	$node->start;
	$pipeline->catch_up;
	problems_are(['partition_truncated low'], 'so a crash does not lose it');
	$pipeline->call('acknowledge', 'partition_truncated');
};

subtest 'a failure' => sub {
	$pipeline->catch_up->call('pause');
	$node->sql('INSERT INTO a VALUES (2)');
	$pipeline->advance_slot;
	$pipeline->call('resume');
	$pipeline->stops_with('slot_ahead_of_offset');
	$pipeline->call('pause');
	problems_are(['slot_ahead_of_offset'], 'does not end with a pause');
	$pipeline->call('resume');
	$pipeline->stops_with('slot_ahead_of_offset');
	$pipeline->call('resolve', 'trust_slot');
	$pipeline->catch_up->call('pause');
	problems_are([ map { "changes_lost $_" } 'a', q{"it's"}, 'parts' ],
		'but with a start that succeeds, which leaves the gap');
	$pipeline->call('acknowledge', 'changes_lost');
	$pipeline->call('resume');
};

subtest 'supervision' => sub {
	$pipeline->catch_up;
	my @pids = map { $node->pid_of($_) } qw(launcher manager);

	send_signal('STOP', $pids[0]);
	$node->sql("SELECT pg_terminate_backend($pids[1])");
	$pipeline->reaches_status(
		{ state => 'streaming', health => 'critical', detail => qr/manager is not running/ },
		'a manager that does not come back is critical');
	$pipeline->reaches_status({ reason => 'launcher_down', hint => qr/$pids[0]/ },
		'and so is a launcher that does nothing');
	problems_are([qw(launcher_down manager_down)], 'each is a problem of its own');
	send_signal('CONT', $pids[0]);
	$pipeline->reaches_status({ health => 'ok' }, 'until they are back');
};

subtest 'a database with a long list of grants' => sub {
	$node->sql(
		q{DO $$ BEGIN FOR i IN 1..2000 LOOP
		    EXECUTE format('CREATE ROLE r%s; GRANT CONNECT ON DATABASE postgres TO r%1$s', i);
		  END LOOP; END $$});
	is( $node->sql(
			"SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE relname = 'pg_database'"),
		't',
		'has them out of line');
	$node->restart;
	is($pipeline->catch_up->status->{health}, 'ok', 'and gets its manager');
};

done_testing();
