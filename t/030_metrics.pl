# cdc_metrics() is well formed in every state and for any name, and its figures are right.
use strict;
use warnings;

use IPC::Run ();
use List::Util qw(sum0);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use Test::More;

# As Prometheus reads it, whatever the database's encoding.
local $ENV{PGCLIENTENCODING} = 'UTF8';

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');

sub promtool_findings
{
	my ($text) = @_;
	my $output;

	return IPC::Run::run([qw(promtool check metrics)], \"$text\n", '>&', \$output)
	  ? ''
	  : "failed: $output";
}

# Returns a hash from each series, less the prefix of its name, to its value.
sub samples
{
	my ($database) = @_;
	return { $node->safe_psql($database // 'postgres', 'SELECT cdc_metrics()') =~
		  /^outbox_cdc_(.*) (\S+)$/mg };
}

sub is_well_formed
{
	my ($when, $database) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(promtool_findings($node->sql('SELECT cdc_metrics()', $database)),
		'', "promtool accepts the text $when");
}

sub states_shown
{
	my ($samples) = @_;
	return [ map { /^state\{.*state="(\w+)"/ } grep { $samples->{$_} != 0 } keys %$samples ];
}

isnt(promtool_findings('outbox_cdc_health{table="a"b"} 1'), '', 'promtool refuses a bare quote');

is_well_formed('with no pipeline');
is_deeply([ keys %{ samples() } ], ['wal_bytes_per_second'], 'which has only the WAL rate');

$node->sql(
	'CREATE TABLE orders (id int PRIMARY KEY, note text);
	 CREATE TABLE customers (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(label => 'metrics', tables => [qw(orders customers)]);
my $name = $pipeline->name;
my $labels = qq{database="postgres",pipeline="$name"};

subtest streaming => sub {
	$node->sql(
		"INSERT INTO orders SELECT generate_series(1, 7);
		 UPDATE orders SET note = 'paid' WHERE id <= 3;
		 DELETE FROM orders WHERE id > 5;
		 TRUNCATE orders;
		 INSERT INTO customers SELECT generate_series(1, 4);
		 BEGIN; INSERT INTO customers VALUES (5); ROLLBACK");
	my %records = map { $_ => [ $pipeline->delivered($_) ] } qw(orders customers);
	my %events = (
		orders => { c => 7, u => 3, d => 2, t => 1 },
		customers => { c => 4, u => 0, d => 0, t => 0 });
	my $samples = samples();

	is_well_formed('while streaming');
	is_deeply(states_shown($samples), ['streaming'], 'one state is set');
	is($samples->{"health{$labels}"}, 0, 'the health is ok');
	is($samples->{"active{$labels}"}, 1, 'the slot is in use');
	for my $table (sort keys %events)
	{
		my $of_table = qq{$labels,schema="public",table="$table"};

		is_deeply({ map { $_ => $samples->{qq[table_events_total{$of_table,op="$_"}]} } qw(c u d t) },
			$events{$table}, "events of $table are counted by operation");
		is(
			$samples->{"table_bytes_total{$of_table}"},
			sum0(map { length(($_->key // '') . ($_->value // '')) } @{ $records{$table} }),
			'its bytes are those of the keys and values in Kafka');
	}
	is(
		$samples->{"events_published_total{$labels}"},
		sum0(map { scalar @$_ } values %records),
		'every record in Kafka is counted as published, tombstones too');
};

subtest brokers => sub {
	my $of_broker = sprintf '%s,broker="%s",node="1"', $labels, $kafka->address;
	my $figures = sub {
		my $samples = samples();
		return { map { /^broker_(\w+)\{\Q$of_broker\E\}/ ? ($1 => $samples->{$_}) : () }
			  keys %$samples };
	};
	my $before = wait_until('the broker is reported',
		sub { my $now = $figures->(); $now->{requests_total} && $now });

	# Uncompressed, so that the bytes sent are known from the bytes in Kafka.
	$pipeline->call('alter', { 'kafka.compression.type' => 'none' });
	$pipeline->catch_up;
	$node->sql("INSERT INTO orders SELECT generate_series(1, 10), repeat('x', 100000)");
	$pipeline->catch_up;
	cmp_ok($before->{sent_bytes_total}, '<', 100_000, 'little has been sent for small rows');

	my $after = wait_until('the rows are reported as sent',
		sub { my $now = $figures->(); ($now->{sent_bytes_total} // 0) > 1_000_000 && $now });
	cmp_ok($after->{sent_bytes_total}, '<', 1_100_000, 'a megabyte of rows is a megabyte sent');
	cmp_ok($after->{requests_total}, '>=', 2, 'in more than one request');
	ok( $after->{round_trip_seconds} > 0
		  && $after->{round_trip_seconds} < $PostgreSQL::Test::Utils::timeout_default,
		'the round trip is in seconds');
	is_deeply(
		[ @$after{qw(connected errors_total retries_total timeouts_total)} ],
		[ 1, 0, 0, 0 ],
		'the connection is up and has had no trouble');
	is(scalar(grep { /^broker_connected/ } keys %{ samples() }), 1, 'no other broker is listed');
	is_well_formed('with broker figures');
};

subtest paused => sub {
	$pipeline->call('pause');
	$pipeline->wait_for_status({ state => 'paused', worker_pid => undef });
	$node->sql('INSERT INTO customers SELECT generate_series(100, 1000)');

	my $before = $pipeline->status;
	my $samples = samples();
	my $after = $pipeline->status;

	is_well_formed('while paused');
	is_deeply(states_shown($samples), ['paused'], 'one state is set');
	is($samples->{"active{$labels}"}, 0, 'the slot is not in use');
	for my $figure (qw(lag_bytes retained_wal_bytes))
	{
		my $value = $samples->{"$figure\{$labels}"};
		ok(0 < $before->{$figure} <= $value <= $after->{$figure}, "$figure is as in cdc_status()");
	}
	is($samples->{qq[table_events_total{$labels,schema="public",table="orders",op="c"}]},
		17, 'counters outlive workers');
	is_deeply([ grep { /^broker_/ } keys %$samples ], [], 'broker figures do not');
};

subtest failed => sub {
	$node->sql("SELECT pg_drop_replication_slot('@{[ $pipeline->slot_name ]}')");
	$pipeline->call('resume');
	$pipeline->wait_for_status({ state => 'failed' });
	my $samples = samples();

	is_well_formed('after a failure');
	is_deeply(states_shown($samples), ['failed'], 'one state is set');
	is($samples->{"health{$labels}"}, 2, 'the health is critical');
	is($samples->{qq[reason_info{$labels,reason="slot_missing"}]}, 1, 'the reason is a label');
	ok(!exists $samples->{"lag_bytes{$labels}"}, 'an unknown amount has no sample');
};

# Takes the table as SQL, and the labels that it should get.
sub is_labelled
{
	my ($database, $table, %expected) = @_;
	my $odd = $node->create_pipeline(label => $expected{pipeline}, database => $database);

	$odd->sql("SET client_encoding = SQL_ASCII;\nCREATE TABLE $table (id int PRIMARY KEY);\n"
		  . "SELECT cdc_add_table('@{[ $odd->name ]}', \$\$$table\$\$)");
	$odd->catch_up->sql("SET client_encoding = SQL_ASCII;\nINSERT INTO $table VALUES (1)");
	$odd->catch_up;

	my $series =
	  sprintf 'table_events_total{database="%s",pipeline="%s",schema="%s",table="%s",op="c"}',
	  $expected{database}, $odd->name, @expected{qw(schema table)};
	is(samples($database)->{$series}, 1, "names are labels: $expected{pipeline}");
	return is_well_formed('with them', $database);
}

my $odd_name = qq{a"b\\c\nd é日};
my $odd_label = 'a\"b\\\\c\nd é日';
my $odd_identifier = '"' . $odd_name =~ s/"/""/gr . '"';

SKIP:
{
	skip 'this release refuses a newline in the name of a database', 2
	  if $node->error_of("CREATE DATABASE $odd_identifier") =~ /newline/;
	$node->sql("CREATE EXTENSION outbox_cdc; CREATE SCHEMA $odd_identifier", $odd_name);
	is_labelled(
		$odd_name, "$odd_identifier.$odd_identifier",
		pipeline => 'escaped',
		map { $_ => $odd_label } qw(database schema table));
}

$node->create_database($_, "ENCODING '$_' TEMPLATE template0") for qw(latin1 sql_ascii);
is_labelled(
	'latin1', qq{"caf\xe9"},
	pipeline => 'converted',
	database => 'latin1',
	schema => 'public',
	table => 'café');

# SQL_ASCII takes any bytes for a name.
my $bytes = $node->create_pipeline(label => 'bytes', database => 'sql_ascii');
$bytes->sql('CREATE TABLE plain (id int PRIMARY KEY)');
$bytes->call('add_table', 'plain');
$bytes->catch_up->sql('INSERT INTO plain VALUES (1)');
$bytes->catch_up->sql(
	qq{SET client_encoding = SQL_ASCII;\nALTER TABLE plain RENAME TO "é caf\xe9"});
is_well_formed('with a name that is not UTF-8', 'sql_ascii');
ok((grep { /table="é caf\\\\xe9"/ } keys %{ samples('sql_ascii') }),
	'whose bad byte is spelled out');

done_testing();
