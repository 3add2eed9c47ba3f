# DDL that meets other sessions, other roles or a damaged table neither fails nor misleads a pipeline.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(<<'SQL');
CREATE ROLE stranger; GRANT CREATE ON SCHEMA public TO stranger;
CREATE TABLE swapped (id int PRIMARY KEY); CREATE TABLE swapped_new (id int PRIMARY KEY);
CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1);
CREATE TABLE narrowed (id int PRIMARY KEY, secret text);
CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1); INSERT INTO parts VALUES (1);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
CREATE TABLE lookup (id int PRIMARY KEY) WITH (user_catalog_table);
CREATE TABLE uncaptured_lookup (id int) WITH (user_catalog_table);
SQL
my $pipeline = $node->create_pipeline(
	label => 'hazards',
	tables => [qw(swapped orders narrowed parts lookup)],
	options => { 'snapshot.mode' => 'initial' });
my $topic = $pipeline->name . '.fixed';
$pipeline->call('add_table', 'orders', { topic => $topic });
$pipeline->catch_up;

sub is_captured
{
	my ($table) = @_;
	return $node->sql("SELECT count(*) FROM cdc_tables() WHERE tbl = '$table'::regclass");
}

sub hint_for
{
	my ($table) = @_;
	return $node->sql("SELECT hint FROM cdc_problems() WHERE tbl = '$table'::regclass");
}

my ($first, $second) = ($node->session, $node->session);
$first->query_safe('BEGIN; LOCK swapped, swapped_new');
$node->start_sql_until('Lock', $second, 'DROP TABLE IF EXISTS swapped_new');
$first->query_safe(
	'ALTER TABLE swapped RENAME TO swapped_old; ALTER TABLE swapped_new RENAME TO swapped; COMMIT');
ok(is_captured('swapped'), 'a successor is captured although a session waits for it');

$second->quit;
$second = $node->session;
$second->query_safe('SET client_min_messages = warning');
$first->query_safe('BEGIN; DROP TABLE part_1');
$node->start_sql_until('Lock', $second, 'DROP TABLE IF EXISTS part_1');
$first->query_safe('COMMIT');
$_->quit for $first, $second;
is(scalar $pipeline->history('expiry'), 1, 'a partition that two sessions drop is recorded once');

$node->sql('ALTER TABLE orders RENAME TO orders_v2');
$node->sql('SET ROLE stranger; CREATE TABLE orders (id int PRIMARY KEY)');
ok(!is_captured('orders'), "another role's table does not take the place of one that exists");
like(hint_for('orders'), qr/another role's/, 'a problem says so');
topic_is_table($pipeline, 'orders_v2', 'which keeps its topic', topic => $topic);
$node->sql('ALTER TABLE orders RENAME TO aside; ALTER TABLE aside RENAME TO orders');
ok(is_captured('orders'), 'a superuser can let it');

$node->sql('CREATE TABLE dropped (id int PRIMARY KEY)');
$pipeline->call('add_table', 'dropped');
$node->sql('DROP TABLE dropped');
$node->sql('SET ROLE stranger; CREATE TABLE dropped (id int PRIMARY KEY)');
ok(!is_captured('dropped'), 'nor does it take the place of one that was dropped');

my $publication = $node->sql('SELECT pubname FROM pg_publication');
$node->sql(
	"BEGIN; ALTER PUBLICATION $publication DROP TABLE narrowed;
	ALTER PUBLICATION $publication ADD TABLE narrowed (id); COMMIT;
	BEGIN; DROP TABLE narrowed; CREATE TABLE narrowed (id int PRIMARY KEY, secret text); COMMIT");
ok(!is_captured('narrowed'), 'a successor is not published without the column list');
like(hint_for('narrowed'), qr/ADD TABLE public.narrowed \(id\)/, 'which the hint has');

$node->sql('DROP TABLE lookup, uncaptured_lookup; INSERT INTO swapped VALUES (1)');
topic_is_table($pipeline, 'swapped', 'the stream passes the drop of user catalog tables');
is($node->sql("SELECT reason FROM cdc_problems() WHERE table_name = 'public.lookup'"),
	'table_left_capture', 'and reports that of a captured one');

my $file = $node->data_dir . '/' . $node->sql("CHECKPOINT; SELECT pg_relation_filepath('part_2')");
unlink $file or die "could not remove $file: $!";
$node->sql('DROP TABLE part_2');
is(scalar $pipeline->history('expiry'), 2, 'a partition whose file is lost can be dropped');

done_testing();
