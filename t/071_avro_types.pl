# In each mode, a value is the same in Avro as in JSON with Connect's schema.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Registry;
use OutboxCdc::Types;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');

my @columns = sample_columns($node);

if ($node->sql("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"))
{
	$node->sql('CREATE EXTENSION vector');
	push @columns, map { [ $_, "'[0.1,2]'", "'[0]'", 'NULL' ] } qw(vector halfvec);
	push @columns, map { [ 'sparsevec', "'{1:2.5,7:$_}/9'", "'{}/1'", 'NULL' ] } 1, 2;
}

# These stay in the TOAST table, and so get a stand-in.
my %large = (
	text => "repeat('t', 3000)",
	bytea => "convert_to(repeat('b', 3000), 'UTF8')",
	numeric => "repeat('9', 6000)::numeric",
	'float8[]' => 'array_fill(0.5, ARRAY[500])',
	hstore => "hstore('k', repeat('h', 3000))",
	pair => "ROW(1, ARRAY[repeat('p', 3000)])::pair",
	polygon => "polygon(200, circle '<(0,0),1>')");
push @columns, map { [ $_, $large{$_}, 'NULL', 'NULL' ] } sort keys %large;

my %modes = (
	stock => {},
	connect => {
		'decimal.handling.mode' => 'precise',
		'time.precision.mode' => 'connect',
		'interval.handling.mode' => 'string',
		'hstore.handling.mode' => 'map',
		'binary.handling.mode' => 'hex',
		'schema.column.defaults' => 'true',
		'replace.null.with.default' => 'false',
		'include.unknown.datatypes' => 'true' },
	double => {
		'decimal.handling.mode' => 'double',
		'time.precision.mode' => 'isostring',
		'before.fillers' => 'true',
		'include.unknown.datatypes' => 'true' });
my @tables = sort keys %modes;

sub insert
{
	my ($table, $first_id) = @_;
	my @rows;

	for my $row (0 .. 2)
	{
		push @rows, join ', ', $first_id + $row, map { $_->[ $row + 1 ] } @columns;
	}
	return "INSERT INTO $table VALUES (" . join('), (', @rows) . ');';
}

for my $table (@tables)
{
	$node->sql("CREATE TABLE $table (id int PRIMARY KEY, "
		  . join(', ', map { "c$_ $columns[$_][0]" } 0 .. $#columns) . ");
		 ALTER TABLE $table "
		  . join(', ', map { "ALTER c$_ SET STORAGE EXTERNAL" } @columns - keys %large .. $#columns) . ';'
		  . insert($table, 1));
}

my (@pipelines, @topics);
for my $defaults (qw(lossless debezium))
{
	my %options = (defaults => $defaults, 'snapshot.mode' => 'initial', 'unavailable.value.fetch' => 'false');
	my %wrapped = map { ("$_.schemas.enable" => 'true') } qw(key value);
	my @pair = (
		$node->pipeline(label => "avro_$defaults", options => { %options, $registry->options }),
		$node->pipeline(label => "json_$defaults", options => { %options, %wrapped }));

	for my $pipeline (@pair)
	{
		$node->sql(join ';', 'BEGIN', $pipeline->create_sql,
			(map { $pipeline->call_sql('add_table', $_, $modes{$_}) } @tables), 'COMMIT');
	}
	push @pipelines, @pair;
	push @topics, map { ($pair[0]->topic($_), $pair[1]->topic($_)) } @tables;
}
$_->catch_up for @pipelines;
$node->sql(insert($_, 4) . "UPDATE $_ SET c0 = false WHERE id = 1; DELETE FROM $_ WHERE id = 2")
  for @tables;
$_->catch_up for @pipelines;

my @records = consume('rows', $registry, @topics);
while (my ($topic) = splice @topics, 0, 2)
{
	my ($avro, $json) = splice @records, 0, 2;
	my $text = 'c' . (@columns - 1);

	is(join('', map { $_->{op} // '-' } @$avro), 'rrrcccud-', "$topic has every event");
	like($avro->[6]{after}{$text}, qr/unavailable/, 'the update has stand-ins');
	is_deeply($avro, $json, 'and all values are those of JSON');
}

done_testing();
