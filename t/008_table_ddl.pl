# DDL on captured tables while they stream: events follow it, and the application never suffers.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my @tables = qw(evolving old_name doomed locked keyless);
my $node = OutboxCdc::Cluster->start_new('main');
$node->sql("CREATE TABLE $_ (id int PRIMARY KEY, n int)") for @tables;
my $pipeline = $node->create_pipeline(tables => \@tables);
my $worker = $pipeline->status->{worker_pid};

subtest 'columns and types' => sub {
	my @steps = (
		[ 'SELECT', '1, 5', { id => 1, n => 5 } ],
		[
			q{ALTER TABLE evolving ADD note text DEFAULT 'new'},
			'2, 5',
			{ id => 2, n => 5, note => 'new' } ],
		[ 'ALTER TABLE evolving DROP n', q{3, 'a'}, { id => 3, note => 'a' } ],
		[ 'ALTER TABLE evolving RENAME note TO v', q{4, 'a'}, { id => 4, v => 'a' } ],
		[
			'ALTER TABLE evolving ALTER v DROP DEFAULT, ALTER v TYPE int[] USING NULL',
			q{5, '{1}'}, { id => 5, v => [1] } ],
		[ 'VACUUM FULL evolving', q{6, '{2}'}, { id => 6, v => [2] } ],
		[
			q{CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (a mood);
			  ALTER TABLE evolving ALTER v TYPE pair USING NULL},
			q{7, '(sad)'}, { id => 7, v => { a => 'sad' } } ],
		[
			q{ALTER TYPE mood RENAME VALUE 'sad' TO 'calm'},
			q{8, '(calm)'},
			{ id => 8, v => { a => 'calm' } } ],
		[
			'ALTER TYPE pair ADD ATTRIBUTE b int',
			q{9, '(calm,1)'},
			{ id => 9, v => { a => 'calm', b => 1 } } ]);

	for my $step (@steps)
	{
		$node->sql("$step->[0]; INSERT INTO evolving VALUES ($step->[1])");
		$pipeline->catch_up;
	}
	is_deeply(
		[ map { $_->after } $pipeline->records('evolving') ],
		[ map { $_->[2] } @steps ],
		'each row has the shape of its time, and rewrites publish nothing');
};

subtest 'a new name and a new key within one transaction' => sub {
	$node->sql(
		'BEGIN;
		 INSERT INTO old_name VALUES (1, 1);
		 ALTER TABLE old_name RENAME TO new_name;
		 INSERT INTO new_name VALUES (2, 2);
		 ALTER TABLE new_name DROP CONSTRAINT old_name_pkey, ADD PRIMARY KEY (n);
		 INSERT INTO new_name VALUES (3, 3);
		 COMMIT');
	is_deeply(summaries($pipeline->delivered('old_name')),
		inserts(1), 'the old topic has the earlier row');
	is_deeply(
		summaries($pipeline->records('new_name')),
		[ 'c {"id":2}', 'c {"n":3}' ],
		'the new one has the rest');
};

subtest 'DROP TABLE' => sub {
	$node->sql('BEGIN; INSERT INTO doomed VALUES (1); DROP TABLE doomed; COMMIT');
	is_deeply(summaries($pipeline->delivered('doomed')), inserts(1), 'its last row still arrives');
};

is($pipeline->status->{worker_pid}, $worker, 'one worker has seen all of this through');

subtest 'a table loses its key' => sub {
	$pipeline->call('acknowledge', 'unpublished_change');
	$node->sql(
		'INSERT INTO keyless VALUES (1, 1); ALTER TABLE keyless DROP CONSTRAINT keyless_pkey');
	is($node->error_of('UPDATE keyless SET n = 2; DELETE FROM keyless'),
		'', 'updates and deletes still work');
	$pipeline->reaches_status({ state => 'streaming', health => 'warning' }, 'the status warns');
	like(
		$node->sql("SELECT hint FROM cdc_problems() WHERE reason = 'replica_identity_missing'"),
		qr/ALTER TABLE public\.keyless REPLICA IDENTITY FULL/, 'and a problem names the fix');
	is_deeply(
		summaries(grep { defined $_->value } $pipeline->delivered('keyless')),
		[ 'c {"id":1}', 'u null', 'd null' ],
		'no change is dropped');
};

subtest 'a migration that locks a table and its indexes' => sub {
	my $migration = $node->session;

	# The pause makes sure that the row is decoded under the lock, by a worker with nothing cached.
	$pipeline->call('pause');
	$migration->query_safe(
		'INSERT INTO locked VALUES (1); BEGIN; ALTER TABLE locked ALTER id TYPE bigint');
	$pipeline->call('resume');
	is_deeply(summaries($pipeline->delivered('locked')), inserts(1), 'does not stall the stream');
	$migration->quit;
};

done_testing();
