# A table that takes the name of a captured table is captured in its place.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Outbox;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 2');
my @plain = qw(swapped stepwise recreated selected moved unlogged rolled_back renamed forgotten);

$node->sql(
	'CREATE ROLE app; GRANT CREATE ON SCHEMA public TO app; GRANT CREATE ON DATABASE postgres TO app');

# Every migration is run by the tables' owner, who has no right on the extension.
sub migrate { my ($sql) = @_; return $node->sql("SET ROLE app; $sql"); }

sub table_sql
{
	my ($name, @ids) = @_;
	return "CREATE TABLE $name (id int PRIMARY KEY, a text);
		INSERT INTO $name SELECT id, '$name' FROM unnest('{@{[ join ',', @ids ]}}'::int[]) id;";
}

migrate(
	join '',
	'CREATE SCHEMA live; CREATE SCHEMA staging;',
	map { table_sql($_, 1, 2) } @plain, qw(live.items routed left_side right_side));
my $pipeline = $node->create_pipeline(
	label => 'successors',
	tables => [ @plain, qw(live.items routed left_side right_side) ],
	options => { 'snapshot.mode' => 'initial' });
my $name = $pipeline->name;

$pipeline->call('add_table', 'routed',
	{ topic => "$name.orders", 'column.mask.with.2.chars' => 'a' });
$pipeline->call('add_table', 'left_side', { topic => "$name.left" });
$pipeline->catch_up;

sub captured
{
	my ($of) = @_;
	return { map { $_->{tbl} => 1 }
		  $node->rows("SELECT tbl FROM cdc_tables() WHERE name = '@{[ ($of // $pipeline)->name ]}'") };
}

sub problems
{
	my ($of) = @_;
	return [ map { $_->{reason} }
		  $node->rows("SELECT * FROM cdc_problems() WHERE name = '@{[ ($of // $pipeline)->name ]}'") ];
}

my $worker = $pipeline->status->{worker_pid};
migrate(
	table_sql('swapped_new', 2, 3) . 'BEGIN; ALTER TABLE swapped RENAME TO swapped_old;
	ALTER TABLE swapped_new RENAME TO swapped; INSERT INTO swapped VALUES (4); COMMIT;'
	  . table_sql('stepwise_new', 2, 3)
	  . 'ALTER TABLE stepwise RENAME TO stepwise_old; ALTER TABLE stepwise_new RENAME TO stepwise;
	BEGIN; DROP TABLE recreated;' . table_sql('recreated', 3) . "COMMIT;
	BEGIN; DROP TABLE selected; SELECT 3 AS id, 'x' AS a INTO selected;
	ALTER TABLE selected ADD PRIMARY KEY (id); COMMIT;"
	  . table_sql('staging.moved', 3)
	  . 'BEGIN; DROP TABLE moved; ALTER TABLE staging.moved SET SCHEMA public; COMMIT;'
	  . table_sql('staging.items', 3)
	  . 'BEGIN; ALTER SCHEMA live RENAME TO retired; ALTER SCHEMA staging RENAME TO live; COMMIT;
	DROP TABLE unlogged; CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY, a text);
	INSERT INTO unlogged VALUES (3); ALTER TABLE unlogged SET LOGGED;
	BEGIN; SAVEPOINT s; DROP TABLE rolled_back; CREATE TABLE rolled_back (id int); ROLLBACK TO s;
	ALTER TABLE rolled_back RENAME TO away; ALTER TABLE away RENAME TO rolled_back; COMMIT');
migrate("INSERT INTO $_ VALUES (9, 'later')") for @plain, 'live.items';
topic_is_table($pipeline, $_, "$_: the topic is the table") for @plain, 'live.items';
is($pipeline->status->{worker_pid}, $worker, 'the worker was not restarted');
is_deeply(
	[ @{ captured() }{qw(swapped_old retired.items stepwise_old)} ],
	[ undef, undef, 1 ],
	'the old table stays captured only if it was renamed in an earlier transaction');

migrate('DROP TABLE swapped_old, stepwise_old;' . table_sql('stepwise_old', 1));
$pipeline->catch_up;
is_deeply(problems(), [], 'dropping it is no problem');
ok(!captured()->{stepwise_old}, 'and its last name is not remembered');
is(scalar(grep { $_->{detail} =~ /place of another/ } $pipeline->history('succession')),
	7, 'the history has each successor');

# Options, while the pipeline is behind and in a prepared transaction.
sub masked { return (query => "SELECT id, '**' AS a FROM routed", topic => "$name.orders"); }

$pipeline->call('pause');
migrate(
	"INSERT INTO routed VALUES (5, 'secret'); ALTER TABLE routed RENAME TO routed_old;
	 INSERT INTO routed_old VALUES (6, 'secret');" . table_sql('routed', 3) . "
	 INSERT INTO routed_old VALUES (7, 'secret')");
$pipeline->call('resume');
topic_is_table($pipeline, 'routed', 'the successor has the topic and the mask', masked());
is_deeply(
	[ grep { /^c/ } map { $_->summary } $pipeline->{broker}->records("$name.orders") ],
	[ map { qq[c {"id":$_}] } 5, 6, 3 ],
	'the old table had the topic until then');
topic_is_table($pipeline, 'routed_old', 'and has its own since',
	query => "SELECT id, '**' AS a FROM routed_old");

migrate('BEGIN; DROP TABLE routed;' . table_sql('routed', 8) . "PREPARE TRANSACTION 'migration'");
$node->restart;
$pipeline->catch_up;
migrate("COMMIT PREPARED 'migration'; INSERT INTO routed VALUES (9, 'secret')");
topic_is_table($pipeline, 'routed', 'a prepared transaction passes options on', masked());
is_deeply([ grep { ($_->value // '') =~ /"a":"[^*]/ } $pipeline->{broker}->records("$name.orders") ],
	[], 'nothing went out unmasked');

migrate(
	'INSERT INTO left_side VALUES (3); BEGIN; ALTER TABLE left_side RENAME TO aside;
	 ALTER TABLE right_side RENAME TO left_side; ALTER TABLE aside RENAME TO right_side; COMMIT');
topic_is_table($pipeline, 'left_side', 'two captured tables swap names', topic => "$name.left");
topic_is_table($pipeline, 'right_side', 'and options');

# A drop is a problem until a successor comes, or until the name is given up.
migrate('DROP TABLE recreated, forgotten');
$pipeline->catch_up;
is_deeply(problems(), [ ('table_left_capture') x 2 ], 'dropped tables are problems');
migrate(table_sql('recreated', 4));
topic_is_table($pipeline, 'recreated', 'a successor may come later');
is_deeply(problems(), ['table_left_capture'], 'and ends the problem');
$pipeline->call('acknowledge', 'table_left_capture');
migrate('ALTER TABLE renamed RENAME TO renamed_away');
migrate('DROP TABLE renamed_away;' . table_sql('renamed_away', 1));
$pipeline->call('remove_table', 'renamed_away');
migrate(table_sql('forgotten', 1) . table_sql('renamed', 1));
is_deeply(
	[ @{ captured() }{qw(forgotten renamed)} ],
	[ undef, undef ],
	'cdc_acknowledge() and cdc_remove_table() forget names');

# An outbox.
$pipeline->create_outbox_table($_) for qw(outbox outbox_new);
$pipeline->add_outbox('outbox', { 'outbox.retention' => '0' });
$node->sql(insert_sql('outbox_new', 'copied') . ';
	BEGIN; ' . insert_sql('outbox', 'old') . '; ALTER TABLE outbox RENAME TO outbox_old;
	ALTER TABLE outbox_new RENAME TO outbox; COMMIT;' . insert_sql('outbox', 'new'));
$pipeline->catch_up;
is_deeply(
	[ sort map { $_->key } $pipeline->events ],
	[qw(copied new old)], "an outbox's successor is an outbox, and its rows are sent");
comes_to_hold($node, 'outbox', [], 'and then cleaned up');
$pipeline->reaches_status({ health => 'ok' }, 'health is ok');

# A publication of the user's own.
$node->sql(
	table_sql('filtered', 1, 2, 20)
	  . 'CREATE PUBLICATION mine FOR TABLE filtered (id) WHERE (id < 10)');
my $guest = $node->create_pipeline(
	label => 'guest',
	options => { 'publication.name' => 'mine', 'snapshot.mode' => 'initial' })->catch_up;
$node->sql('BEGIN; DROP TABLE filtered;' . table_sql('filtered', 3, 30) . 'COMMIT');
$guest->catch_up;
is($node->sql("SELECT count(*) FROM pg_publication_tables WHERE pubname = 'mine'"),
	0, "a user's publication is not altered");
my ($remedy) = $node->sql('SELECT hint FROM cdc_problems()') =~ /(ALTER PUBLICATION .*?\))\./;
is($remedy, 'ALTER PUBLICATION mine ADD TABLE public.filtered (id) WHERE ((id < 10))',
	'a problem says how to add the table as the old one was');
$node->sql($remedy);
topic_is_table($guest, 'filtered', 'which repairs the topic',
	query => 'SELECT id FROM filtered WHERE id < 10');
is_deeply(problems($guest), [], 'and ends the problem');

# Under an include list the new table is captured before the swap, and the old one after it.
$node->sql('CREATE SCHEMA listed;' . table_sql('listed.t', 1, 2));
my $by_name = $node->create_pipeline(
	label => 'by_name',
	options => { 'schema.include.list' => 'listed', 'snapshot.mode' => 'initial' });
my $fixed = $by_name->name . '.fixed';
$by_name->call('add_table', 'listed.t', { topic => $fixed });
$by_name->catch_up->call('pause');
$node->sql(
	table_sql('listed.t_new', 2, 3) . 'INSERT INTO listed.t VALUES (4);
	BEGIN; ALTER TABLE listed.t RENAME TO t_old; ALTER TABLE listed.t_new RENAME TO t; COMMIT;
	INSERT INTO listed.t_old VALUES (5); INSERT INTO listed.t VALUES (6)');
$by_name->call('resume');
topic_is_table($by_name, 'listed.t', 'both tables are captured throughout', topic => $fixed);
is_deeply(
	[ grep { /^c/ } map { $_->summary } $by_name->{broker}->records($fixed) ],
	[ 'c {"id":4}', 'c {"id":6}' ],
	'and each has the topic only while it has the name');
topic_is_table($by_name, 'listed.t_old', 'the old table goes on in its own');

# Names outlast a dump.
migrate('DROP TABLE routed');
$node->sql('CREATE DATABASE copy');
my $dump = $node->basedir . '/dump';
$node->command_ok([ qw(pg_dump --format=custom --file), $dump, 'postgres' ], 'dump');
$node->command_ok([ qw(pg_restore --exit-on-error --dbname=copy), $dump ], 'restore');
is( $node->sql(
		table_sql('routed', 1) . "SELECT topic FROM cdc_tables() WHERE tbl = 'routed'::regclass",
		'copy'),
	"$name.orders",
	'a restored pipeline captures the successor with its options');

done_testing();
