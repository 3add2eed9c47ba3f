# A pipeline that names 2,000 tables in its lists takes little memory, in sessions and in its worker.
use strict;
use warnings;

use JSON::PP qw(encode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Memory;
use Test::More;

plan skip_all => 'memory cannot be measured under a sanitizer' unless memory_can_be_measured();

my $TABLES = 2000;
my $MOST_MEGABYTES = 50;
my @numbers = 1 .. $TABLES;

# A JIT compiler would count as the session's memory.
my $node = OutboxCdc::Cluster->start_new('main', 'jit = off', 'autovacuum = off');
$node->sql(join ';', map { "CREATE TABLE t$_ (id int PRIMARY KEY, a int)" } @numbers, '_unlisted');

my %lists = (
	'table.include.list' => join(',', map { "public.t$_" } @numbers),
	'column.exclude.list' => join(',', map { "public\\.t$_\\.a" } grep { $_ % 2 } @numbers),
	'message.key.columns' => join(';', map { "public.t$_:a" } grep { $_ % 2 == 0 } @numbers));
my $pipeline = $node->pipeline(label => 'lists', options => { %lists, topic => "lists_$$" });

sub is_modest
{
	my ($what, $sql) = @_;
	my ($megabytes, $messages) = session_peak($node, $sql);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($messages, '', "$what succeeds");
	return cmp_ok($megabytes, '<', $MOST_MEGABYTES, "and takes $megabytes MB");
}

is_modest('cdc_create', $pipeline->create_sql);
$pipeline->catch_up;
$node->sql(join ';', map { "INSERT INTO t$_ VALUES (1, 2)" } @numbers, '_unlisted');
my @records = $pipeline->catch_up->{broker}->records("lists_$$");
my %shapes;
$shapes{ join ' ', $_->key =~ /"(id|a)"/, sort keys %{ $_->after } }++ for @records;
is_deeply(
	\%shapes,
	{ 'id id' => $TABLES / 2, 'a a id' => $TABLES / 2 },
	'each table gets its own key and columns');
my $megabytes = peak_megabytes($node, $pipeline->status->{worker_pid});
cmp_ok($megabytes, '<', $MOST_MEGABYTES, "the worker takes $megabytes MB");

is_modest('cdc_check', $pipeline->call_sql('check'));
is_modest('cdc_metrics', 'SELECT length(cdc_metrics())');
is_modest('cdc_alter',
	$pipeline->call_sql('alter', { 'table.include.list' => join ',', map { ".*\\.t$_" } @numbers }));

my $connector = encode_json(
	{
		name => "imported_$$",
		config => {
			%lists,
			'connector.class' => 'io.debezium.connector.postgresql.PostgresConnector',
			'topic.prefix' => 'imported',
			'snapshot.include.collection.list' => 'public.t1' } });
is_modest(
	'cdc_import_debezium',
	"BEGIN;
	 SELECT count(*) FROM cdc_import_debezium('$connector'::jsonb, options =>
	   '{\"kafka.bootstrap.servers\": \"@{[ $pipeline->{broker}->address ]}\"}');
	 ROLLBACK");

done_testing();
