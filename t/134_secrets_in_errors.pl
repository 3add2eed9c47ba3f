# Options may hold a salt or a misplaced password, which no error takes to the log.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $SALTED = 'column.mask.hash.v2.SHA-256.with.salt.confidential';

my $node = OutboxCdc::Cluster->start_new('main', 'log_statement = none');
$node->sql('CREATE TABLE items (id int PRIMARY KEY, amount int, email text); CREATE TABLE keyless ()');
my $pipeline = $node->create_pipeline(tables => ['items']);
my $absent = $node->pipeline(label => 'absent');

my %slips = (
	'must be a string' => $pipeline->call_sql('alter', { $SALTED => ['email'] }),
	'"amount"' => $pipeline->call_sql('alter', { $SALTED => 'amount' }),
	'already exists' => $pipeline->call_sql('create', '{}', { $SALTED => 'email' }),
	'no replica identity' => $pipeline->call_sql('add_table', 'keyless', { $SALTED => 'email' }),
	'does not exist' =>
	  $absent->call_sql('add_outbox', 'items', { 'kafka.sasl.password' => 'confidential' }));
$slips{'"id"'} = sprintf 'DO $block$ BEGIN %s; END $block$',
  $pipeline->call_sql('alter', { $SALTED => 'id' }) =~ s/\ASELECT/PERFORM/r;

for my $problem (sort keys %slips)
{
	my $offset = -s $node->logfile;

	unlike($node->error_of($slips{$problem}) =~ s/^CONTEXT: .*//msr, qr/confidential/, "$problem: the message has no secret");
	my $logged = substr $node->log_text, $offset;
	like($logged, qr/ERROR: .*$problem/, 'it is logged');
	unlike($logged, qr/confidential/, 'with no secret');
}

subtest 'a salt in JSON with a typo' => sub {
	my $offset = -s $node->logfile;

	like($node->error_of($pipeline->call_sql('alter', qq[{"$SALTED": "a",}])), qr/22P02/, 'is refused');
	unlike(substr($node->log_text, $offset), qr/confidential/, 'and logged with no secret');
};

subtest 'a salt among the options of the plugin' => sub {
	my $options = "'publication.name', 'everything', '$SALTED'";
	my $peek = "SELECT count(*) FROM pg_logical_slot_peek_changes('by_hand', NULL, NULL, $options, '%s')";
	my $offset = -s $node->logfile;

	$node->allow_plugin;
	$node->sql(
		"CREATE PUBLICATION everything FOR TABLE items;
		 SELECT pg_create_logical_replication_slot('by_hand', 'outbox_cdc');
		 INSERT INTO items VALUES (1, 1, 'ada')");
	is($node->sql("SET log_statement = 'all'; " . sprintf $peek, 'email'), 1, 'a row is decoded');
	like($node->error_of(sprintf $peek, 'amount'), qr/cannot apply/, 'decoding fails');
	like($node->error_of(sprintf($peek, 'email') =~ s/by_hand/absent/r), qr/does not exist/, 'or never begins');
	like($node->error_of('DO $block$ BEGIN ' . sprintf($peek, 'amount') =~ s/\ASELECT/PERFORM/r . '; END $block$'),
		qr/cannot apply/, 'or fails in a block');
	$node->command_fails_like(
		[
			'pg_recvlogical', '--dbname=postgres', '--slot=by_hand', '--start', '--no-loop', '--file=-',
			'--option=publication.name=everything', "--option=$SALTED=amount" ],
		qr/cannot apply/,
		'or in a WAL sender');

	my $logged = substr $node->log_text, $offset;
	is(scalar(() = $logged =~ /ERROR: /g), 4, 'each error is logged');
	like($logged, qr/statement: SELECT count/, 'and so is the statement, as far as the salt');
	unlike($logged, qr/confidential/, 'with no secret');
};

done_testing();
