# cdc_verify() among records that the table would not write today: its own older ones, and others'.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Registry;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');
my %tables = (
	mixed => {},
	flat => { flatten => 'true' },
	contested => { flatten => 'true' },
	left_half => { topic => '{prefix}.both', 'key.enforce.uniqueness' => 'false' },
	right_half => { topic => '{prefix}.both', 'key.enforce.uniqueness' => 'false' },
	evolved => { format => 'avro' },
	was_avro => { format => 'avro', flatten => 'true' },
	was_wrapped => { flatten => 'true', map { ("$_.schemas.enable" => 'true') } qw(key value) },
	hidden => {},
	visited => {},
	key_excluded => { flatten => 'true', 'column.exclude.list' => 'id', 'column.filters.spare.keys' => 'true' },
	avro_parent => { format => 'avro' },
	parent => { flatten => 'true', 'topic.shared' => '{prefix}.all' });
my $pipeline = $node->pipeline(
	options => { origin => 'none', 'drift.action' => 'report', 'schema.registry.url' => $registry->url });
my ($name, $broker) = ($pipeline->name, $pipeline->{broker});

$node->sql(
	join ';', "SELECT pg_replication_origin_create('unseen')",
	(map { "CREATE TABLE $_ (id int PRIMARY KEY, note text, n int)" } keys %tables, 'rival'),
	'CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent)',
	'CREATE TABLE avro_child (PRIMARY KEY (id)) INHERITS (avro_parent)');
$node->sql(join ';', 'BEGIN', $pipeline->create_sql,
	(map { $pipeline->call_sql('add_table', $_, $tables{$_}) } keys %tables), 'COMMIT');
$pipeline->catch_up;
$node->sql(join ';',
	map { "INSERT INTO $_ VALUES (1, E'\\u00E9/\\U0001F600\\x1F', 7), (2, NULL, 8)" } sort keys %tables,
	qw(child avro_child));
$pipeline->catch_up;

# Repairs a table, and returns what was missing, different, extra and foreign.
sub repair
{
	my ($table) = @_;

	$node->sql("SELECT cdc_verify('$name', '$table', true)");
	$pipeline->catch_up;
	return $node->sql("SELECT concat_ws(' ', missing, different, extra, foreign_keys) FROM cdc_tables() "
		  . "WHERE name = '$name' AND tbl = '$table'::regclass");
}

sub unseen { return $node->sql("SELECT pg_replication_origin_session_setup('unseen'); $_[0]"); }

sub live_keys
{
	my ($topic) = @_;
	my %last = map { $_->key => $_->value } $broker->records($topic);

	return [ sort grep { defined $last{$_} } keys %last ];
}

sub envelope
{
	my ($row, $prefix, $database) = @_;
	return qq[{"source": {"db": "$database", "name": "$prefix", "table": "former"}, "op": "c", "after": $row}];
}

$broker->produce(
	$pipeline->topic('mixed'),
	[ '{"id":1}', envelope('{ "n": 7, "gone": [1], "note": "\u00e9\/\uD83D\uDE00\u001f", "\u0069d": 1 }', $name, 'postgres') ],
	[ '{"id":2}', envelope('{"id":2,"n":8}', $name, 'postgres') ],
	[ '{"id":3}', envelope('{"id":3}', $name, 'postgres') ],
	[ '{"id":4}', '{"after":{"id":4}}' ],
	[ '{"id":5}', envelope('{"id":5}', 'other', 'postgres') ],
	[ '{"id":6}', envelope('{"id":6}', $name, 'other') ],
	[ '{"id":7}', 'words' ],
	[ '{"who":8}', '{"after":{"id":8}}' ]);
is(repair('mixed'), '0 0 2 4', 'spelling, order, absent nulls and dropped columns make no difference');
is_deeply(
	live_keys($pipeline->topic('mixed')),
	[ (map { qq[{"id":$_}] } 1, 2, 5, 6, 7), '{"who":8}' ],
	"others' keys and unreadable records stay");

$broker->produce(
	$pipeline->topic('flat'),
	[ '{"id":2}', envelope('{"id":2,"n":8}', $name, 'postgres') ],
	[ '{"former":3}', '{"former":3}' ],
	[ '{"id":4}', '{"id":4,"__db":"other"}' ],
	[ '{"id":5,"__dbz__physicalTableIdentifier":"other"}', '{"id":5}' ],
	[ '6', '{"id":6}' ],
	[ '{}', '{"id":7}' ]);
is(repair('flat'), '0 1 1 4', 'a flattened row is ours only by its key, and an envelope differs from it');

my @visitors = (
	[ '{"id":900}', '{"hello":1}' ],
	[ '{"id":901}', '{"id":1}' ],
	[ '{"id":902}', '{"after":{"hello":1}}' ],
	[ '{"id": 1}', '{"x":1}' ],
	[ '{"id":1} ', '{"id":1}' ]);
$broker->produce($pipeline->topic('visited'),
	@visitors, [ '{"id": 2}', envelope('{"id":2}', $name, 'postgres') ]);
is(repair('visited'), '0 0 1 5', 'without a source, a key needs our spelling and the values of its row');
is_deeply(
	live_keys($pipeline->topic('visited')),
	[ sort '{"id":1}', '{"id":2}', map { $_->[0] } @visitors ],
	'or it stays');
is_deeply(
	[ map { $_->before } grep { ($_->value // '') =~ /"op":"d"/ } $pipeline->records('visited') ],
	[undef], 'the delete of a key with white space names no row');

unseen('DELETE FROM key_excluded WHERE id = 2');
is(repair('key_excluded'), '0 0 1 0', 'a row need not have a key column that the options leave out');

my $rival = $node->create_pipeline(
	label => 'rival',
	tables => ['rival'],
	options => { topic => $pipeline->topic('contested'), 'key.enforce.uniqueness' => 'false', flatten => 'true' });
$node->sql('INSERT INTO rival VALUES (3)');
$rival->catch_up;
is(repair('contested'), '0 0 0 1', 'nothing without a source is deleted where another pipeline writes');

$node->sql('INSERT INTO left_half VALUES (3), (4); INSERT INTO right_half VALUES (3), (5)');
unseen('DELETE FROM left_half WHERE id > 2');
is(repair('left_half'), '0 0 1 2', 'tables that share keys');
is_deeply(live_keys("$name.both"), [ map { qq[{"id":$_}] } 1, 2, 3, 5 ], "keep each other's last records");

$node->sql('ALTER TABLE evolved ALTER n TYPE bigint, ADD extra text');
is(repair('evolved'), '0 0 0 0', 'an older Avro schema is compared by value');

$pipeline->call('add_table', 'was_avro', { format => 'json' });
$pipeline->call('add_table', 'was_wrapped', { map { ("$_.schemas.enable" => 'false') } qw(key value) });
$pipeline->call('add_table', 'hidden', { 'column.exclude.list' => 'note' });
for my $table (qw(was_avro was_wrapped))
{
	is(repair($table), '2 0 2 0', "$table: the keys of a former format are ours");
	is_deeply(live_keys($pipeline->topic($table)), [ '{"id":1}', '{"id":2}' ], 'and are replaced');
}
is(repair('hidden'), '0 1 0 0', "a hidden column's value is a difference");

unseen('DELETE FROM child WHERE id = 2');
like(repair('parent'), qr/^0 0 1 0$/, "a child's keys are its parent's");
is(scalar @{ live_keys($_) }, 3, "and the lost one has left $_") for $pipeline->topic('parent'), "$name.all";

# Only a key of a current form gets an old row, and only then can the worker tell that it is touched.
unseen('DELETE FROM avro_child');
is(repair('avro_parent'), '0 0 2 0', 'the keys of an empty child are lost');
my ($read) = consume('avro', $registry, $pipeline->topic('avro_parent'));
is_deeply([ sort map { $_->{before}{id} } grep { $_ && $_->{op} eq 'd' } map { $_->{value} } @$read ],
	[ 1, 2 ], "and are current, although their schema is not the parent's");

done_testing();
