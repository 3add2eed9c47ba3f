# Columns of every family of types, with awkward values.
package OutboxCdc::Types;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT = qw(sample_columns);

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

# Creates the types that they need, and returns an array for each: its definition and three values.
sub sample_columns
{
	my ($node) = @_;

	$node->sql(
		"CREATE EXTENSION hstore;
		 CREATE TYPE mood AS ENUM ('sad', 'ok');
		 CREATE TYPE pair AS (n int, words text[])");
	return @columns;
}

1;
