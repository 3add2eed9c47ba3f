# Calls that only look wait for no table, and calls that change a pipeline lose their deadlocks.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Snapshot;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $PATIENCE = "SET statement_timeout = '$PostgreSQL::Test::Utils::timeout_default s'";

$node->sql(
	'CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE free (id int PRIMARY KEY);
	 CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);
	 CREATE TABLE part PARTITION OF parted DEFAULT;
	 CREATE TABLE indexed (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(label => 'locks', tables => [qw(items free parted)]);
my $name = $pipeline->name;
$pipeline->create_outbox_table('outbox');
$pipeline->add_outbox('outbox', { 'outbox.retention' => '0' });

subtest 'behind ALTER TABLE' => sub {
	my $migration = $node->session;

	hold_snapshots($pipeline, $pipeline->call_sql('snapshot'));
	$migration->query_safe(join ';', 'BEGIN',
		map { "ALTER TABLE $_ ADD note text" } qw(items parted outbox));
	my @calls = (
		(map { "cdc_$_()" } qw(status metrics snapshot_status slots problems options)),
		(map { "cdc_$_('$name')" } qw(check history dead_letters)),
		"cdc_wait('$name', '0 s')",
		"cdc_schema('$name', 'free', 'json-schema')");
	is($node->error_of("$PATIENCE; SELECT * FROM $_"), '', "$_ returns") for @calls;

	my $check = $pipeline->check;
	for my $item ('key of public.items', 'key of public.part', 'outbox public.outbox')
	{
		is($check->{$item}{ok}, undef, "cdc_check() leaves the $item undecided");
		like($check->{$item}{detail}, qr/another transaction/, 'and says why');
	}
	ok($check->{'key of public.free'}{ok}, 'it checks the other tables');
	ok($check->{ 'topic ' . $pipeline->topic('items') }{ok}, 'and all topics');
	$migration->quit;
	$pipeline->call('snapshot_resume');
};

sub messages_of
{
	my ($session) = @_;

	$session->query('SELECT 1');
	return $session->{stderr};
}

# REINDEX has the table's lock, and comes to wait for the call only after the call's own first check.
subtest 'cdc_add_table() during REINDEX CONCURRENTLY' => sub {
	my $writer = $node->session;
	my ($reindex, $call) = map { $node->tolerant_session } 1, 2;

	$writer->query_safe('BEGIN; INSERT INTO indexed VALUES (1)');
	$node->start_sql_until('virtualxid', $reindex, 'REINDEX TABLE CONCURRENTLY indexed');
	my $pid = $node->start_sql_until('relation', $call, $pipeline->call_sql('add_table', 'indexed'));
	$node->wait_for(
		"(SELECT now() - waitstart > 1.2 * current_setting('deadlock_timeout')::interval
		    FROM pg_locks WHERE pid = $pid AND NOT granted)");
	$writer->query_safe('COMMIT');

	is(messages_of($reindex), '', 'REINDEX succeeds');
	like(messages_of($call), qr/deadlock detected/, 'the call gives way');
	$call->{stderr} = '';
	is($call->query_safe('SHOW deadlock_timeout'), '1s', "and leaves the session's setting alone");
	is($node->error_of($pipeline->call_sql('add_table', 'indexed')), '', 'it succeeds when repeated');
	$_->quit for $writer, $reindex, $call;
};

sub brings_in_concurrent_tables
{
	my ($follower, $change, $schema) = @_;
	my $fill = sub { "CREATE TABLE $schema.$_[0] (id int PRIMARY KEY); INSERT INTO $schema.$_[0] VALUES (1)" };
	my $earlier = $node->session;
	my ($call, $later) = map { $node->tolerant_session } 1, 2;

	$earlier->query_safe('BEGIN; ' . $fill->('earlier'));
	$node->start_sql_until('object', $call, "BEGIN; $change");
	$earlier->query_safe('COMMIT');
	messages_of($call);
	is($node->error_of("$PATIENCE; CREATE TEMP TABLE scratch (id int)"), '', 'a temporary table need not wait');
	$node->start_sql_until('object', $later, $fill->('later'));
	$call->query('COMMIT');
	messages_of($later);
	is_deeply([ map { $_->after->{id} } $follower->delivered("$schema.$_") ], [1], "the $_ table has its row")
	  for qw(earlier later);
	$_->quit for $earlier, $call, $later;
	return;
}

subtest 'tables that are created while a list changes' => sub {
	$node->sql('CREATE SCHEMA listed; CREATE SCHEMA added; CREATE PUBLICATION theirs');
	my $own = $node->create_pipeline(label => 'own', options => { 'snapshot.mode' => undef });
	my $theirs = $node->create_pipeline(
		label => 'theirs',
		options => { 'snapshot.mode' => undef, 'publication.name' => 'theirs' });

	brings_in_concurrent_tables($own, $own->call_sql('alter', { 'schema.include.list' => 'listed' }),
		'listed');
	brings_in_concurrent_tables($theirs, 'ALTER PUBLICATION theirs ADD TABLES IN SCHEMA added', 'added');
};

done_testing();
