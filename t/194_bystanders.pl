# The hooks that run in every session neither disturb it, nor give an ordinary role anything.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	'CREATE ROLE application LOGIN;
	 CREATE TABLE items (id int PRIMARY KEY, note text);
	 ALTER TABLE items OWNER TO application');
$node->create_pipeline(
	label => 'bystanders',
	tables => ['items'],
	options => { 'column.mask.hash.SHA-256.with.salt.CONFIDENTIAL' => 'public.items.note' });

subtest 'a session that waits is not woken' => sub {
	my $holder = $node->session;
	my $offset = -s $node->logfile;

	# PostgreSQL logs a wait for a lock again whenever the process wakes.
	$holder->query_safe('SELECT pg_advisory_lock(1)');
	like(
		$node->error_of(
			'SET log_lock_waits = on; SET deadlock_timeout = 10; SET lock_timeout = 2500;
			 SELECT pg_advisory_lock(1)'),
		qr/lock timeout/,
		'it waits for a lock');
	$holder->quit;
	is(scalar(() = substr($node->log_text, $offset) =~ /still waiting for/g), 1, 'which is logged once');
};

subtest 'the plans of our own statements' => sub {
	my (undef, undef, $messages) = $node->psql(
		'postgres',
		'SET SESSION AUTHORIZATION application; SET client_min_messages = log; SET debug_print_plan = on;
		 ALTER TABLE items RENAME note TO remark; SELECT 1',
		on_error_die => 1);
	my $bytes = join ' ', unpack 'C*', 'CONFIDENTIAL';

	like($messages, qr/PLANNEDSTMT/, 'any role can have plans printed');
	ok($messages =~ s/\s+/ /gr !~ /$bytes/, 'but none that has a salt');
};

subtest 'a statement that pretends to have a salt' => sub {
	my $offset = -s $node->logfile;

	$node->sql(
		q{SET log_statement = 'mod'; SET SESSION AUTHORIZATION application;
		  DELETE /* column.mask.hash.MD5.with.salt. */ FROM items WHERE id = 4711});
	like(substr($node->log_text, $offset), qr/FROM items WHERE id = 4711/, 'is logged in full');

	$node->sql(
		q{SET log_statement = 'all'; SET SESSION AUTHORIZATION application;
		  SELECT '{"column.mask.hash.MD5.with.salt.CONFIDENTIAL a$b": "x", "column.mask.hash.v2.MD5.with.salt.CONFIDENTIAL": "y"}', 1;
		  SELECT /* "column.mask.hash.MD5.with.salt.CONFIDENTIAL */ 2;
		  SELECT $a$"column.mask.hash.MD5.with.salt.CONFIDENTIAL$a$, 3});
	like(
		substr($node->log_text, $offset),
		qr/salt\.": "x", "\S+salt\.": "y"\}', 1.*salt\.\*\/ 2.*salt\.\$a\$, 3/s,
		'and one that has some loses only those');

	$node->sql(
		q{CREATE ROLE decoder REPLICATION; SET log_min_duration_statement = 0;
		  SELECT 'column.mask.hash.MD5.with.salt.CONFIDENTIAL';
		  RESET log_min_duration_statement; SET log_statement = 'all'; SET SESSION AUTHORIZATION decoder;
		  SELECT 'column.mask.hash.MD5.with.salt.CONFIDENTIAL'});
	unlike(substr($node->log_text, $offset), qr/CONFIDENTIAL/, 'no salt is logged, whatever the role');
};

done_testing();
