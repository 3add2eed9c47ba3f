# In each mode, a value is the same in Avro as in JSON with Connect's schema.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Registry;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');

# A type, and three values.
my @columns = map { [ split / \| / ] } split /\n/, <<'COLUMNS';
boolean DEFAULT true | true | false | NULL
smallint DEFAULT 7 | -32768 | 32767 | NULL
integer NOT NULL | -2147483648 | 2147483647 | 0
bigint | -9223372036854775808 | 9223372036854775807 | 64
real | 0.1 | '-Infinity' | 1e-45
real NOT NULL DEFAULT 'NaN' | 'NaN' | '-0' | 3.4028235e38
float8 DEFAULT 2.5 | 0.1 | 'Infinity' | 5e-324
float8 | 'NaN' | '-0' | 1.7976931348623157e308
numeric | 1.50 | 'NaN' | -1e200
numeric(10,2) NOT NULL DEFAULT -1.28 | 0 | -0.01 | 99999999.99
numeric(3,-2) | 12300 | 0 | NULL
money | 12.34 | -5 | NULL
text DEFAULT E'"\u00E9\\' | '' | E'"\\/\b\f\n\r\t\x01\u00E9\u20AC\U0001F600' | repeat('x', 64)
text | 'null' | repeat(E'\n', 8192) | NULL
bytea | '' | '\x00fbff' | convert_to(repeat('y', 200), 'UTF8')
bit(1) | B'1' | B'0' | NULL
bit(10) DEFAULT B'1011111111' | B'1000000001' | B'0000000000' | NULL
uuid NOT NULL | gen_random_uuid() | gen_random_uuid() | gen_random_uuid()
jsonb | '{"a": "\"", "b": [1]}' | 'null' | NULL
date | '2024-01-02' | 'infinity' | '0044-03-15 BC'
time(3) | '03:04:05.789' | '24:00' | NULL
timetz | '12:00+05:30' | '00:00-15' | NULL
timestamp NOT NULL DEFAULT now() | '1969-12-31 23:59:59.999999' | 'infinity' | '-infinity'
timestamptz | '2024-01-02 03:04:05.7+01' | '-infinity' | NULL
interval | '1 year -2 days 3.5 seconds' | '0' | NULL
mood DEFAULT 'ok' | 'sad' | 'ok' | NULL
int4range | '[1,5)' | 'empty' | NULL
int[] | '{}' | '{{1,NULL},{3,4}}' | ARRAY(SELECT generate_series(1, 100))
text[] NOT NULL | '{"]",",",NULL}' | '[0:0]={a}' | '{}'
numeric[] | '{1.5,NULL}' | '{}' | NULL
pair | ROW(1, '{a}') | ROW(NULL, NULL) | NULL
pair[] | ARRAY[ROW(1, '{b}')::pair, NULL] | '{}' | NULL
hstore | 'a=>1, "}"=>NULL' | '' | NULL
point NOT NULL | '(1,2)' | '(NaN,Infinity)' | '(0,0)'
circle | '<(1,2),3>' | '<(0,0),0>' | NULL
line | '{1,2,3}' | '{0,1,0}' | NULL
box | '((1,2),(3,4))' | '((0,0),(0,0))' | NULL
path | '[(1,2),(3,4)]' | '((1,2),(3,4),(5,0))' | NULL
COLUMNS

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

$node->sql(
	"CREATE EXTENSION hstore;
	 CREATE TYPE mood AS ENUM ('sad', 'ok');
	 CREATE TYPE pair AS (n int, words text[])");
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
