# A database's and a session's settings change no record, except that lc_monetary says what money is.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use OutboxCdc::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

# Few systems have a locale without cents installed. localedef warns of all that this one lacks.
my $locales = PostgreSQL::Test::Utils::tempdir();
append_to_file(
	"$locales/ascii", join "\n",
	'<code_set_name> ANSI_X3.4-1968', '<escape_char> /',
	'CHARMAP', (map { sprintf '<U%04X> /x%02x', $_, $_ } 0 .. 127),
	"END CHARMAP\n");
append_to_file("$locales/yen.def",
	qq{LC_MONETARY\ncurrency_symbol "Y"\nmon_decimal_point "."\nfrac_digits 0\nEND LC_MONETARY\n});
run_log([ qw(localedef --quiet -c -f), "$locales/ascii", '-i', "$locales/yen.def", "$locales/yen" ]);
plan skip_all => "needs glibc's localedef" unless -e "$locales/yen/LC_MONETARY";
local $ENV{LOCPATH} = $locales;

my $node = OutboxCdc::Cluster->start_new('main');
my %odd_settings = (
	lc_monetary => 'yen',
	DateStyle => 'German, DMY',
	IntervalStyle => 'sql_standard',
	TimeZone => 'Asia/Tokyo',
	extra_float_digits => -5,
	bytea_output => 'escape',
	array_nulls => 'off',
	xmloption => 'document',
	standard_conforming_strings => 'off',
	escape_string_warning => 'off',
	quote_all_identifiers => 'on',
	client_encoding => 'LATIN1',
	default_transaction_isolation => 'serializable',
	row_security => 'off');
my $ROW = q{(1, 1234::money, tsrange('2024-01-02 03:04', NULL), point(0.123456789012345, 1),
             'items', 'loose text', chr(8364), ARRAY[NULL, 'a'], '2024-01-02 03:04Z')};
my $INSERT = "SET xmloption = content; INSERT INTO items VALUES $ROW";
my %EXPECTED = (
	id => 1,
	price => '1234',
	during => '["2024-01-02 03:04:00",)',
	spot => '(0.123456789012345,1)',
	rel => 'public.items',
	page => 'loose text',
	sign => "\x{20AC}",
	tags => [ undef, 'a' ],
	at => '2024-01-02T03:04:00Z',
	path => 'a\b');

$node->allow_plugin;
$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY, price money, during tsrange, spot point, rel regclass,
	                      page xml, sign text, tags text[], at timestamptz, path text DEFAULT 'a\b')});
$node->sql(join ';',
	map { "ALTER DATABASE postgres SET $_ = '$odd_settings{$_}'" } sort keys %odd_settings);
$node->sql($INSERT);

my $pipeline = $node->create_pipeline(
	label => 'settings',
	tables => ['items'],
	options => {
		'snapshot.mode' => 'initial',
		'decimal.handling.mode' => 'string',
		'schema.column.defaults' => 'true',
		'value.schemas.enable' => 'true',
		'tombstones.on.delete' => 'false',
		'skipped.operations' => 'd' });
my $name = $pipeline->name;

$node->sql("SELECT pg_create_logical_replication_slot('by_hand', 'outbox_cdc')");
$node->sql("DELETE FROM items; $INSERT");
$pipeline->catch_up->call('snapshot', 'items',
	q{price = 'Y1234' AND at = '02.01.2024 12:04' AND tags = ARRAY[NULL, 'a']});
my @values = map { $_->envelope } $pipeline->delivered('items');
is_deeply(
	[ map { $_->{payload}{after} } @values ],
	[ (\%EXPECTED) x 3 ],
	"the first snapshot, the stream, and a condition in the session's own notation");
is_deeply(decode_json($pipeline->call('schema', 'items', 'connect')),
	$values[1]{schema}, 'cdc_schema() agrees with the stream');

my $price = "SELECT data::json #>> '{value,payload,after,price}'
               FROM pg_logical_slot_peek_changes('by_hand', NULL, NULL, 'pipeline', '$name')";
is( $node->sql(
		"SET client_encoding = UTF8; SET lc_monetary = 'C'; $price; RESET lc_monetary; $price"),
	"1234\n1234",
	"the plugin on its own goes by the database's lc_monetary, not by what a session sets");

done_testing();
