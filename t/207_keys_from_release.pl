# The update repairs the topics whose keys or rows the last release chose otherwise, and no others.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Release;
use Test::More;

my $node = OutboxCdc::Release->start_released('main');
my $fresh = OutboxCdc::Cluster->start_new('fresh');

$node->sql(
	q{CREATE TABLE plain (id int PRIMARY KEY);
	  CREATE TABLE users (id int NOT NULL UNIQUE, email text UNIQUE);
	  ALTER TABLE users REPLICA IDENTITY FULL;
	  CREATE TABLE root (id int, region int) PARTITION BY LIST (region);
	  CREATE TABLE north PARTITION OF root (PRIMARY KEY (id)) FOR VALUES IN (1);
	  CREATE TABLE south PARTITION OF root (PRIMARY KEY (id)) FOR VALUES IN (2);
	  CREATE TABLE parent (id int PRIMARY KEY);
	  CREATE TABLE missed (PRIMARY KEY (id)) INHERITS (parent);
	  CREATE TABLE added (PRIMARY KEY (id)) INHERITS (parent);
	  CREATE PUBLICATION family FOR TABLE parent});

my %repairs = ('snapshot.mode' => 'initial');
my $own = $node->create_pipeline(
	label => 'own',
	tables => [qw(plain users root parent added)],
	options => \%repairs);
my $family =
  $node->create_pipeline(label => 'family', options => { %repairs, 'publication.name' => 'family' });
my $pinned = $node->create_pipeline(label => 'pinned', tables => [qw(users parent)], options => \%repairs);

$node->sql(
	q{INSERT INTO plain VALUES (1);
	  INSERT INTO users VALUES (1, NULL), (2, NULL), (3, 'c');
	  INSERT INTO root VALUES (1, 1), (1, 2);
	  INSERT INTO parent VALUES (1);
	  INSERT INTO missed VALUES (1), (2);
	  INSERT INTO added VALUES (3)});
$_->catch_up for $own, $family, $pinned;
is(keys %{ fold([ $own->records('users') ]) }, 2, 'the release has two keys for three rows');

$node->install_files_of($fresh);
$node->restart;
$node->sql(
	join ';', 'BEGIN',
	'ALTER EXTENSION outbox_cdc UPDATE',
	$pinned->call_sql(
		'alter', { 'message.key.columns' => 'public.users:email', 'table.include.children' => 'false' }),
	'COMMIT',
	'INSERT INTO added VALUES (4)');

topic_is_table($own, 'users', 'a key with nulls is replaced', key => ['id']);
topic_is_table($own, 'root', 'the keys of partitions are told apart');
topic_is_table($own, 'parent', "a child's rows join its parent's",
	query => q{SELECT * FROM parent WHERE tableoid <> 'added'::regclass});
topic_is_table($own, 'added', 'a child that was added by itself keeps its topic');
is(scalar $own->history('problem'), 3, 'no other table is stale');
is($own->status->{health}, 'ok', 'and the pipeline is healthy');

topic_is_table($family, 'added', "so does one in the user's publication");
topic_is_table($family, 'parent', 'beside its parent', query => 'SELECT * FROM ONLY parent');
is_deeply(
	[ map { sort keys %{ fold([ $pinned->delivered($_) ]) } } qw(users parent) ],
	[ '{"email":"c"}', '{"email":null}', '{"id":1}' ],
	"the changelog's options keep the keys as they were");

$node->restart;
is(scalar $own->catch_up->history('problem'), 3, 'the next worker repairs nothing');

done_testing();
