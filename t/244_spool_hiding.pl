# A spool's records are encoded already: what a later change of options does to them, and who can
# read them.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Outbox;
use OutboxCdc::Poison;
use OutboxCdc::Record;
use OutboxCdc::Registry;
use OutboxCdc::Spool;
use OutboxCdc::Stale;
use PostgreSQL::Test::Utils;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');
my @tables = qw(plain undone masked parted excluded shrunk doomed);

$node->allow_plugin('test_decoding');
$node->sql(
	join ';',
	(map { "CREATE TABLE $_ (id int PRIMARY KEY, pin text)" } grep { $_ ne 'parted' } @tables),
	'CREATE TABLE shapes (id int PRIMARY KEY, size text)',
	'CREATE TABLE parted (id int PRIMARY KEY, pin text) PARTITION BY LIST (id)',
	'CREATE TABLE part PARTITION OF parted DEFAULT');
my %options = (spool_early(), 'drift.action' => 'repair');
my $pipeline = $node->create_pipeline(label => 'hiding', tables => \@tables, options => \%options);

$pipeline->create_outbox_table('outbox');
$pipeline->add_outbox('outbox', { 'outbox.retention' => 0 });
$node->sql(
	q{CREATE PUBLICATION everything FOR ALL TABLES;
	  CREATE ROLE watcher IN ROLE pg_monitor;
	  CREATE ROLE reader IN ROLE pg_read_all_data});
$node->sql("SELECT pg_create_logical_replication_slot('$_', '$_')") for qw(test_decoding pgoutput);
spool_in_outage(
	[$pipeline],
	(map { "INSERT INTO $_ VALUES (1, 'secret')" } @tables),
	"INSERT INTO outbox (aggregateid, payload) VALUES ('old', 'secret')",
	"INSERT INTO plain VALUES (2, 'secret')");

subtest 'who can read a spool' => sub {
	$node->sql('VACUUM FULL ANALYZE outbox_cdc.spool_segment');
	for my $table (qw(dead_letter spool_segment newly_hidden))
	{
		is( $node->sql(
				"SELECT string_agg(role, ',') FROM unnest('{public,watcher,reader}'::text[]) role
				 WHERE has_any_column_privilege(role, 'outbox_cdc.$table', 'SELECT')"),
			'reader', "only pg_read_all_data can read $table");
	}
	is($node->sql(q{SELECT count(*) FROM pg_stats WHERE attname = 'frame'}), 0, 'it has no statistics');

	my $piece = $node->sql(
		q{SELECT encode(substr(frame, 1, 12), 'hex') FROM outbox_cdc.spool_segment LIMIT 1});
	my ($dump) = run_command([ 'pg_dump', '-d', $node->connstr('postgres') ]);

	like($dump, qr/secret/, 'a dump has the rows');
	unlike($dump, qr/$piece/, 'but not the spool');
	for my $slot (q{'test_decoding', NULL, NULL, 'include-rewrites', '1'},
		q{'pgoutput', NULL, NULL, 'proto_version', '1', 'publication_names', 'everything'})
	{
		is( $node->sql(
				"SELECT bool_or(position('secret' IN data) > 0),
				        bool_or(position('$piece' IN data) > 0 OR position('\\x$piece' IN data) > 0)
				 FROM pg_logical_slot_peek_binary_changes($slot)"),
			't|f', 'nor has another consumer, also after VACUUM FULL');
	}
	$node->sql(q{SELECT pg_drop_replication_slot(unnest('{test_decoding,pgoutput}'::name[]))});
	$node->sql('DROP PUBLICATION everything');
};

sub stops_at
{
	my ($detail) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $pipeline->reaches_status(
		{ state => 'failed', reason => 'spool_outdated', detail => $detail }, "it stops at $detail");
}

sub pins
{
	my ($table) = @_;
	return [ map { $_->after->{pin} } first_appearances($pipeline->records($table)) ];
}

subtest 'hiding more' => sub {
	$node->sql('ALTER TABLE shrunk DROP pin; DROP TABLE doomed');
	my (undef, undef, $warnings) = $node->psql(
		'postgres',
		$pipeline->call_sql(
			'alter',
			{
				'column.mask.with.3.chars' => 'public.masked.pin,public.part.pin,public.outbox.payload',
				'column.exclude.list' => 'public.undone.pin,public.shrunk.pin,public.doomed.pin',
				'table.exclude.list' => 'public.excluded' }));

	like($warnings, qr/WARNING: +the spool may have .*: .*masked.pin/, 'the call warns');
	$node->sql("INSERT INTO outbox (aggregateid, payload) VALUES ('new', 'secret')");
	spool_all($pipeline);
	end_outage($pipeline);

	is(stops_at(qr/"pin" of table public.undone/)->{blocked_table}, 'undone', 'and names the table');
	is_deeply(pins('plain'), ['secret'], 'earlier events are delivered');
	$node->sql("INSERT INTO plain VALUES (3, 'secret')");
	spool_all($pipeline);
	$pipeline->call('alter', { 'column.exclude.list' => 'public.shrunk.pin,public.doomed.pin' });
	$pipeline->call('unhide', 'undone', '{pin}');

	for my $detail (
		qr/"pin" of table public.masked/, qr/"pin" of table public.part\b/,
		qr/before table public.excluded/, qr/"pin" of table public.shrunk/,
		qr/dropped table/, qr/"payload" of table public.outbox/)
	{
		stops_at($detail);
		$pipeline->follow_hint($detail =~ /part/ ? qr/resnapshot/ : qr/accept_gap/);
	}
	$pipeline->catch_up;
	is(($pipeline->records('undone'))[0]->envelope->{op}, 'c', 'a change that is undone costs nothing');
	is(scalar @{ pins('plain') }, 3, 'nor do other tables lose anything');
	is(scalar $pipeline->history('gap'), 6, 'each gap is recorded');

	wait_for_sync_state($pipeline, $_, 'in_sync') for qw(masked parted);
	is(pins($_)->[-1], '***', "$_ is repaired") for qw(masked parted);
	unlike(join('', map { $_->value // '' } $pipeline->records($_)), qr/secret/, "$_ shows nothing")
	  for qw(masked parted excluded shrunk doomed);

	$pipeline->has_events(['new'], "an outbox's later records are sent");
	$node->sql(insert_sql('outbox', 'latest'));
	comes_to_hold($node, 'outbox', [qw(new old)], 'clean-up leaves the rows from before the gap');
};

$pipeline->call('drop');

subtest 'a registry that is away, and then rejects a schema' => sub {
	$pipeline = $node->create_pipeline(
		label => 'avro',
		tables => [qw(plain shapes)],
		options => { %options, $registry->options });
	$node->sql(q{INSERT INTO shapes VALUES (1, '1')});
	$pipeline->catch_up;
	$registry->stop;
	$node->sql(q{INSERT INTO plain VALUES (4)});
	$node->sql(q{DELETE FROM shapes; ALTER TABLE shapes ALTER size TYPE int USING 0});
	$node->sql(q{INSERT INTO shapes VALUES (2, 2), (3, 3); INSERT INTO plain VALUES (5)});
	spool_all($pipeline);
	$registry->start;

	my %rejected = (reason => 'schema_rejected', blocked_table => 'shapes');

	$pipeline->reaches_status({ %rejected, hint => qr/encoded already/ }, 'the hint allows for the spool');
	$pipeline->call('add_table', 'shapes', { topic => $pipeline->topic('shapes2') });
	$pipeline->reaches_status({ %rejected, state => 'failed' }, 'another topic does not reach it');
	$pipeline->follow_hint(qr/accept_gap/)->catch_up;
	wait_for_sync_state($pipeline, 'shapes', 'in_sync');

	my ($plain, $shapes) = consume('avro', $registry, map { $pipeline->topic($_) } qw(plain shapes2));
	my $ids = sub { join ' ', sort keys %{ { map { $_->{key}{id} => 1 } @{ $_[0] } } } };

	is($ids->($plain), '4 5', "the other table's records are sent with their schemas");
	is($ids->($shapes), '2 3', 'and the new topic gets the rows');
};

done_testing();
