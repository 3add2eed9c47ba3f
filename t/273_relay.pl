# The recipe of docs/guides/managed-postgres.md, with its SQL taken from that page.
use strict;
use warnings;

use FindBin qw($RealBin);
use JSON::PP qw(decode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Fold qw(fold);
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my $page = slurp_file("$RealBin/../docs/guides/managed-postgres.md");
my $source = OutboxCdc::Cluster->new('source');
my $relay = OutboxCdc::Cluster->new('relay');

$source->init(allows_streaming => 'logical');
$source->configure('track_commit_timestamp = on');
$relay->prepare([], 'wal_retrieve_retry_interval = 100ms', 'wal_writer_delay = 10ms');
$_->start for $source, $relay;
$source->sql('CREATE ROLE app; CREATE ROLE relay LOGIN REPLICATION; CREATE DATABASE shop OWNER app');
$relay->sql('CREATE DATABASE shop');

my $pipeline = $relay->pipeline(label => 'relay', database => 'shop');
my $name = $pipeline->name;

sub at_source { my ($sql, $role) = @_; return $source->sql('SET ROLE ' . ($role // 'app') . "; $sql", 'shop'); }
sub at_relay { my ($sql) = @_; return $pipeline->sql($sql); }

sub section { my ($title) = @_; return ($page =~ /^## \Q$title\E\n(.*?)(?=^## |\z)/ms)[0]; }

# Runs each block of a section on the servers that its first line names.
sub follow
{
	my ($title) = @_;
	my @blocks = section($title) =~ /^```sql\n(.*?)^```/msg or die "\"$title\" has no SQL";

	for my $sql (@blocks)
	{
		my ($servers, $how) = $sql =~ /\A-- ([\w ]+)(.*)/;

		$sql =~ s/'shop'/'$name'/g;
		$sql =~ s/host=db.example.com sslmode=verify-full/@{[ $source->connstr ]}/;
		$sql =~ s/127.0.0.1:9092/@{[ OutboxCdc::Broker->shared->address ]}/;
		for my $server (split / and /, $servers)
		{
			my $run = sub { $server eq 'relay' ? at_relay($sql) : at_source($sql, $how =~ /role (\w+)/) };

			$how =~ /until true/ ? wait_until($sql, sub { $run->() eq 't' }) : $run->();
		}
	}
	return;
}

sub catch_up
{
	$source->wait_for_catchup('relay', 'flush', $source->lsn('flush'));
	return $pipeline->catch_up;
}

sub topic_is_table
{
	my ($test_name) = @_;
	my @rows = values %{ fold([ catch_up()->records('customers') ], truncates => 1) };

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ sort { $a->{id} <=> $b->{id} } @rows ],
		[ $source->rows('SELECT * FROM customers ORDER BY id', 'shop') ], $test_name);
}

subtest 'setting up' => sub {
	my ($dump) = section('Setting up') =~ /^(pg_dump .*)/m;

	at_source(q{CREATE TABLE customers (id int PRIMARY KEY, name text);
	            INSERT INTO customers VALUES (1, 'Ada'), (2, 'Grace')});
	local @ENV{qw(SOURCE PGHOST PGPORT)} = ($source->connstr('shop'), $relay->host, $relay->port);
	system_or_bail('sh', '-c', $dump);
	follow('Setting up');

	at_relay('ALTER TABLE customers REPLICA IDENTITY FULL');
	at_source(q{INSERT INTO customers VALUES (3, 'Edsger'); DELETE FROM customers WHERE id = 2;
	            UPDATE customers SET name = 'Augusta' WHERE id = 1});
	topic_is_table("the topic is the source's table");

	my @events = map { decode_json($_->value) } grep { defined $_->value } $pipeline->records('customers');

	is(join('', map { $_->{op} } @events), 'rrcdu', 'by a snapshot and then each change');
	is($events[-1]{before}{name}, 'Ada', 'with the whole row before');
	is( $events[-1]{source}{ts_us},
		at_source('SELECT (extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1e6)::bigint
		           FROM customers WHERE id = 1'),
		"and the source's commit time");
};

subtest 'an outbox' => sub {
	follow('An outbox');
	$relay->wait_for(q{bool_and(srsubstate = 'r') FROM pg_subscription_rel}, 'shop');
	at_source("BEGIN; INSERT INTO outbox VALUES (gen_random_uuid(), '$name', '42', 'Placed', '{}');
	           DELETE FROM outbox; COMMIT");
	catch_up()->has_events([42], 'a row that its transaction deletes is published');
};

subtest 'DDL' => sub {
	$_->('ALTER TABLE customers ADD tier int DEFAULT 1') for \&at_relay, \&at_source;
	at_source(q{INSERT INTO customers VALUES (4, 'Barbara', 2)});
	topic_is_table('a new column reaches old rows and new');

	at_source(q{ALTER TABLE customers ADD note text; UPDATE customers SET note = 'early'});
	$relay->wait_for('apply_error_count > 0 FROM pg_stat_subscription_stats');
	like($relay->log_text, qr/missing replicated column: "note"/, 'one that the relay lacks is named');
	$pipeline->reaches_status({ reason => 'subscription_down' }, 'and the pipeline is not healthy');
	at_relay('ALTER TABLE customers ADD note text');
	topic_is_table('nothing is lost once it is added');

	at_source('ALTER TABLE customers DROP note; UPDATE customers SET tier = 3');
	catch_up();
	at_relay('ALTER TABLE customers DROP note');
	at_source('UPDATE customers SET tier = 4');
	topic_is_table('a column is dropped');
	follow('Monitoring');
};

subtest 'a lost slot' => sub {
	at_relay('ALTER SUBSCRIPTION relay DISABLE');
	$source->wait_for('NOT active FROM pg_replication_slots');
	at_source(q{DELETE FROM customers WHERE id = 3; UPDATE customers SET name = 'Ada' WHERE id = 1});
	follow('When the source loses its slot');
	topic_is_table('the changes of the gap are made up for');
	$pipeline->reaches_status({ health => 'ok' }, 'and the pipeline is healthy');
};

done_testing();
