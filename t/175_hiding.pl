# What is hidden stays so in Kafka: under a running worker, in snapshots, in dead letters, after a
# crash, and after a dump is restored. Every value that must not go out is "secret".
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 2');

# The dropped column gives the others other numbers in a restored copy.
$node->sql(
	'CREATE TABLE people (id int PRIMARY KEY, dropped int, ssn text, email text, note text);
	 ALTER TABLE people DROP dropped');
my $pipeline = $node->create_pipeline(
	label => 'hiding',
	tables => ['people'],
	options => {
		topic => '{prefix}.public.all',
		'errors.policy' => 'dead_letter',
		'kafka.message.max.bytes' => 10_000,
		'column.exclude.list' => 'public.people.ssn',
		'column.mask.with.2.chars' => 'public.people.email' });

my $seen = 0;

# The rows that Kafka has got since the last call.
sub new_rows
{
	my ($from) = @_;
	my @rows = map { $_->after } $from->delivered('all');
	my $earlier = $seen;

	$seen = @rows;
	return [ @rows[ $earlier .. $#rows ] ];
}

sub insert_sql
{
	my ($table, $id) = @_;
	return "INSERT INTO $table VALUES ($id, 'secret', 'secret', 'plain')";
}

$node->sql(insert_sql('people', 1));
is_deeply(new_rows($pipeline), [ { id => 1, email => '**', note => 'plain' } ], 'the options hide');

my $worker = $pipeline->status->{worker_pid};
$node->sql("BEGIN; ALTER TABLE people RENAME ssn TO tax_id; @{[ insert_sql('people', 2) ]};
	ALTER TABLE people RENAME email TO address; @{[ insert_sql('people', 3) ]}; PREPARE TRANSACTION 'migration'");
$node->sql("COMMIT PREPARED 'migration'");
is_deeply(
	new_rows($pipeline),
	[ { id => 2, email => '**', note => 'plain' }, { id => 3, address => '**', note => 'plain' } ],
	'through renames in a prepared transaction');

# The writer's transaction is older than the rename, and so is the first catalog that it is read with.
my $writer = $node->session;
$writer->query_safe('CREATE TABLE other (n int); BEGIN; INSERT INTO other VALUES (1)');
$node->sql('ALTER TABLE people RENAME TO folk');
$writer->query_safe(insert_sql('folk', 4) . '; COMMIT');
$writer->quit;
is_deeply(new_rows($pipeline), [ { id => 4, address => '**', note => 'plain' } ], 'and of the table');
is($pipeline->status->{worker_pid}, $worker, 'no DDL has restarted the worker');

$pipeline->call('snapshot', 'folk', 'id = 1');
is_deeply(new_rows($pipeline), [ { id => 1, address => '**', note => 'plain' } ], 'in a snapshot');

$pipeline->call('pause');
$node->sql("ALTER TABLE folk RENAME address TO contact; @{[ insert_sql('folk', 5) ]};
	ALTER TABLE folk RENAME contact TO mail; VACUUM FULL outbox_cdc.hidden; REINDEX TABLE outbox_cdc.hidden");
$node->stop('immediate');
$node->start;
$pipeline->call('resume');
is_deeply(new_rows($pipeline), [ { id => 5, contact => '**', note => 'plain' } ], 'in a backlog, after a crash');

$node->sql("INSERT INTO folk (id, note) VALUES (6, repeat('secret', 3000))");
is(scalar letters($pipeline), 1, 'a large record is set aside');
$pipeline->call('alter', { 'kafka.message.max.bytes' => undef, 'column.truncate.to.1.chars' => 'note' });
$pipeline->call('resend');
like((letters($pipeline))[0]{error}, qr/hidden since/, 'and held, once a column that it shows is masked');
is_deeply(new_rows($pipeline), [], 'so it is not sent');

$pipeline->call('alter', { 'column.truncate.to.1.chars' => undef });
$pipeline->call('unhide', 'folk', '{note}');
$pipeline->call('resend');
is_deeply([ map { $_->{id} } @{ new_rows($pipeline) } ], [6], 'until that column is unhidden');
like(($pipeline->history('unhide'))[0]{detail}, qr/public\.folk\.note/, 'which the history records');

subtest 'a pipeline of version 0.1, which has missed a rename' => sub {
	$node->sql('CREATE TABLE cards (id int PRIMARY KEY, pin text)');
	my $old = $node->create_pipeline(
		label => 'upgraded',
		tables => ['cards'],
		options => { 'column.exclude.list' => 'public.cards.pin' });
	my $its_rows = "pipeline = (SELECT id FROM outbox_cdc.pipeline WHERE name = '@{[ $old->name ]}')";

	# The rows are as the update leaves them.
	$old->call('pause');
	$node->sql(
		"BEGIN; ALTER TABLE cards RENAME pin TO code; DELETE FROM outbox_cdc.hidden WHERE $its_rows;
		 UPDATE outbox_cdc.progress SET names_checked = DEFAULT WHERE $its_rows; COMMIT;
		 INSERT INTO cards VALUES (1, 'secret')");
	$old->call('resume');
	like($old->stops_with('invalid_configuration')->{detail}, qr/public\.cards\.pin/, 'and names the column');
	$old->call('alter', { 'column.exclude.list' => 'public.cards.code' });
	is_deeply([ map { $_->after } $old->delivered('cards') ], [ { id => 1 } ], 'the new name hides it');
	$old->call('alter', { 'column.exclude.list' => 'public.cards.code,public.cards.later' });
	is($old->catch_up->status->{state}, 'streaming', 'from then on a name may be for what is to come');
	$old->call('drop');
};

my $restored = OutboxCdc::Cluster->start_new('restored');
my $dump = $node->basedir . '/dump';

$pipeline->call('pause');
$restored->sql('DROP EXTENSION outbox_cdc');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'pg_dump');
$node->stop;
$restored->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=postgres', $dump ], 'pg_restore');
$restored->sql('ALTER TABLE folk RENAME tax_id TO number; ALTER TABLE folk RENAME TO staff');

my $copy = $pipeline->on($restored);
$copy->call('resume');
$copy->stops_with('identity_changed');
$copy->follow_hint(qr/adopt/)->catch_up;
$restored->sql(insert_sql('staff', 7));
is_deeply(new_rows($copy), [ { id => 7, mail => '**', note => 'plain' } ], 'in a restored copy');

$restored->sql('ALTER TABLE staff ALTER mail TYPE int USING 0; INSERT INTO staff (id, mail) VALUES (8, 1)');
$copy->reaches_status({ state => 'failed', reason => 'invalid_configuration' }, 'a mask that cannot apply stops it');
$copy->follow_hint(qr/cdc_unhide/);
is_deeply(new_rows($copy), [ { id => 8, mail => 1, note => undef } ], 'and the hint gives up that one mask');

done_testing();
