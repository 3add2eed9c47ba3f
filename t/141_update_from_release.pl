# The last release is stopped in the middle of its work, and this version finishes that work. In
# between, while the library is new and the catalog is old, the application notices nothing.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Outbox;
use OutboxCdc::Record;
use OutboxCdc::Release;
use OutboxCdc::Snapshot;
use OutboxCdc::Wait;
use Test::More;

my $UPDATE = 'ALTER EXTENSION outbox_cdc UPDATE';
my $SECRET = 'confidential';
my $SNAPSHOT_ROWS = 2000;
my $TRANSACTION_ROWS = 4000;

my $node = OutboxCdc::Release->start_released('main', 'max_worker_processes = 28');
my $fresh = OutboxCdc::Cluster->start_new('fresh');
my $dump = $node->basedir . '/dump';

sub version_of
{
	my ($server) = @_;
	return $server->sql("SELECT extversion FROM pg_extension WHERE extname = 'outbox_cdc'");
}

sub as_application
{
	my (@statements) = @_;
	return join ";\n", 'SET ROLE app', @statements;
}

sub letters_of
{
	my ($pipeline) = @_;
	return $pipeline->sql(
		"SELECT event_id, state, tbl, topic, md5(key || value)
		 FROM cdc_dead_letters('@{[ $pipeline->name ]}'), cdc_dead_letter('@{[ $pipeline->name ]}', event_id)");
}

# A JSON array of the rows of the extension's tables and sequences. ALTER SEQUENCE resets log_cnt,
# which is no part of a sequence's value.
my $CATALOG_ROWS = q{
	SELECT jsonb_agg(jsonb_build_array(relname, content - 'log_cnt'))
	FROM pg_class, pg_temp.rows_of(oid) content
	WHERE relnamespace = 'outbox_cdc'::regnamespace AND relkind IN ('r', 'S')};
my $CREATE_ROWS_OF = q{
	CREATE FUNCTION pg_temp.rows_of(relation regclass) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
	BEGIN RETURN QUERY EXECUTE format('SELECT to_jsonb(r) FROM (TABLE %s) r', relation); END $$};

sub catalog_rows
{
	my (@statements) = @_;
	return map { decode_json($_) } grep { /^\[/ } split /\n/,
	  $node->sql(join ';', $CREATE_ROWS_OF, @statements);
}

# Those of the release's rows that the statement deletes or changes. It may add rows and columns.
sub rows_spoiled_by
{
	my ($released, $statement, $ending) = @_;
	my %columns = map { $_->[0] => [ keys %{ $_->[1] } ] } @$released;
	my $json = JSON::PP->new->canonical;
	my $line = sub {
		my ($relation, $content) = @{ $_[0] };
		return "$relation " . $json->encode({ %$content{ @{ $columns{$relation} // [] } } });
	};
	my ($stored, $before, $after) = map { +{ map { $line->($_) => 1 } @$_ } } $released,
	  catalog_rows('BEGIN', $CATALOG_ROWS, $statement, $CATALOG_ROWS, $ending);

	return [ grep { $before->{$_} && !$after->{$_} } sort keys %$stored ];
}

note 'The release is given work of every kind.';

isnt(version_of($node), version_of($fresh), 'the release is an earlier version');
$node->sql(
	"CREATE ROLE app;
	 GRANT CREATE ON SCHEMA public TO app;
	 GRANT EXECUTE ON FUNCTION cdc_emit TO app;
	 SET ROLE app;
	 CREATE TABLE people (id int PRIMARY KEY, ssn text DEFAULT '$SECRET', card text DEFAULT '$SECRET');
	 CREATE TABLE patients (id int PRIMARY KEY, diagnosis text DEFAULT '$SECRET');
	 CREATE TABLE documents (id int PRIMARY KEY, body text);
	 CREATE TABLE items (id int PRIMARY KEY) PARTITION BY RANGE (id);
	 CREATE TABLE early_items PARTITION OF items FOR VALUES FROM (0) TO (100);
	 CREATE TABLE archive (id int PRIMARY KEY);
	 INSERT INTO archive SELECT generate_series(1, $SNAPSHOT_ROWS);
	 CREATE TABLE bulk (id int PRIMARY KEY, body text DEFAULT repeat('x', 5000))");

my $shop = $node->create_pipeline(
	label => 'shop',
	tables => [qw(items documents)],
	options => {
		'outbox.emit' => 'true',
		'errors.policy' => 'dead_letter',
		'kafka.message.max.bytes' => 10_000,
		'column.exclude.list' => 'public.people.ssn' });
$shop->create_outbox_table('outbox');
$node->sql('ALTER TABLE outbox OWNER TO app');
$shop->call('add_table', 'people', { 'column.mask.with.8.chars' => 'public.people.card' });
$shop->add_outbox('outbox', { 'outbox.retention' => '0' });

my $paused = $node->create_pipeline(label => 'paused', tables => ['items']);
my $blocked = $node->create_pipeline(
	label => 'blocked',
	tables => ['documents'],
	options => { 'kafka.message.max.bytes' => 10_000 });
my $clinic = $node->create_pipeline(
	label => 'clinic',
	tables => ['patients'],
	options => { 'column.exclude.list' => 'public.patients.diagnosis' });
my $split = $node->create_pipeline(
	exactly_once('bulk', slowly(), 'kafka.transaction.timeout.ms' => 4000));

# One row of each table, an outbox row and an emitted event, in one transaction.
sub order_sql
{
	my ($id) = @_;
	return as_application(
		'BEGIN',
		"INSERT INTO items VALUES ($id)",
		"INSERT INTO people (id) VALUES ($id)",
		insert_sql('outbox', "row$id"),
		$shop->emit_sql("emit$id"), 'COMMIT');
}

$paused->call('pause');
$node->sql(order_sql(1));
$node->sql("INSERT INTO documents VALUES (1, repeat('x', 20000)), (2, 'small')");
my $blocked_event = $blocked->wait_for_status({ state => 'failed' })->{blocked_event};
my $letters = letters_of($shop->catch_up);
like($letters, qr/\A[^\n]+\|held\|documents\|[^\n]+\z/, 'it has a dead letter');

$node->sql("INSERT INTO bulk SELECT generate_series(1, $TRANSACTION_ROWS)");

my %snapshots = map {
	$_ => $node->pipeline(
		label => $_,
		tables => ['archive'],
		options => {
			delivery => $_ eq 'unsaved' ? 'exactly_once' : $_,
			'snapshot.mode' => 'initial',
			'snapshot.max.rows.per.second' => 10 })
} qw(at_least_once exactly_once unsaved);
$_->sql($_->create_sql) for values %snapshots;
wait_for_job($_, 'archive', 10) for values %snapshots;
$split->wait_for_status({ events_published => sub { $_[0] > 0 } });

# The release put cursors in the offset, encrypted. This one gets no further in the catalog, as if
# the server had been stopped before the reader could save it.
my $unsaved_cursor = "outbox_cdc.snapshot_cursor WHERE snapshot IN (
	SELECT j.id FROM outbox_cdc.snapshot j JOIN outbox_cdc.pipeline p ON p.id = j.pipeline
	 WHERE p.name = '@{[ $snapshots{unsaved}->name ]}')";
my $locker = $node->session;
$locker->query_safe("BEGIN; SELECT FROM $unsaved_cursor FOR UPDATE");
my $rows_saved = $node->sql("SELECT sent_within FROM $unsaved_cursor");
wait_for_job($snapshots{unsaved}, 'archive', $rows_saved + 1);

$node->set('outbox_cdc.enabled', 'off');
$node->wait_for_workers_to_exit;
$locker->quit;
$node->sql(order_sql(2));

my $rows_sent = record_count($snapshots{unsaved}, 'archive');
ok($snapshots{unsaved}->stored_offset->{snapshot_cursors} && $rows_sent > $rows_saved,
	'an offset has a cursor that the catalog lacks');

my $offset = $split->stored_offset;
is($node->sql("SELECT '$offset->{last_commit_lsn}'::pg_lsn >= '$offset->{lsn}'"),
	't', 'an offset is in the middle of a transaction');
cmp_ok(record_count($split, 'bulk'), '<', $TRANSACTION_ROWS, 'of which Kafka has only a part');
cmp_ok(record_count($_, 'archive'), '<', $SNAPSHOT_ROWS, 'a snapshot is under way')
  for values %snapshots;
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'it is dumped');
my ($released_rows) = catalog_rows($CATALOG_ROWS);

note 'The new files are installed, and then the server is restarted.';

$node->install_files_of($fresh);
is($node->error_of(order_sql(3)), '', 'the application works before the restart');
$node->configure('outbox_cdc.enabled = on');
$node->restart;

my @pipelines = ($shop, $paused, $blocked, $clinic, $split, values %snapshots);
$_->reaches_status({ reason => 'update_required', hint => qr/$UPDATE/ },
	"@{[ $_->name ]} names the command")
  for $shop, $paused, $split, values %snapshots;

for my $call (
	$shop->call_sql('alter', { 'kafka.linger.ms' => 1 }),
	$shop->call_sql('add_table', 'archive'),
	$shop->call_sql('remove_table', 'people'),
	$shop->call_sql('snapshot'),
	$shop->call_sql('resend'),
	$paused->call_sql('resume'),
	$node->pipeline(label => 'early')->create_sql)
{
	like($node->error_of($call), qr/ERROR:  55000: .*HINT: .*$UPDATE/s, $call =~ s/\(.*/ is refused/r);
}
is($node->error_of("SELECT count(*) FROM $_"), '', "$_ answers")
  for qw{cdc_status() cdc_slots() cdc_metrics()};

is($node->error_of(order_sql(4)), '', 'the application writes and emits');
is($node->error_of(as_application($_)), '', "and may run $_")
  for (
	'ALTER TABLE people ADD nickname text',
	'ALTER TABLE people RENAME nickname TO alias',
	'ALTER TABLE patients RENAME diagnosis TO finding',
	'INSERT INTO patients VALUES (1)',
	'CREATE INDEX CONCURRENTLY ON people (alias)',
	'ALTER TABLE documents ALTER id TYPE bigint',
	'CREATE TABLE late_items (id int PRIMARY KEY)',
	'ALTER TABLE items ATTACH PARTITION late_items DEFAULT',
	'ALTER TABLE outbox ADD tenant int',
	'ALTER TABLE outbox ALTER tenant TYPE bigint',
	'CREATE TABLE scratch AS SELECT 1 n',
	'ALTER TABLE scratch RENAME TO spare',
	'TRUNCATE spare',
	'DROP TABLE spare',
	'VACUUM ANALYZE people');
is($node->error_of(order_sql(105)), '', 'and write after that');

$shop->has_items([1], 'nothing has been sent meanwhile');
is_deeply([ grep { $_ ne 'row1' } @{ keys_in($node, 'outbox') } ],
	[qw(row105 row2 row3 row4)], 'and no unsent row has been cleaned up');

note 'The extension is updated.';

isnt("@{ rows_spoiled_by($released_rows, $_, 'ROLLBACK') }", '', "the comparison would notice: $_")
  for q{UPDATE outbox_cdc.table_options SET options = '{}'}, 'DELETE FROM outbox_cdc.dead_letter';
is_deeply(rows_spoiled_by($released_rows, $UPDATE, 'COMMIT'), [], 'the catalog keeps its rows');
is(version_of($node), version_of($fresh), 'and has the new version');

$split->call('alter', { %{ at_full_speed() }, 'kafka.transaction.timeout.ms' => undef });
$_->call('alter', { 'snapshot.max.rows.per.second' => undef }) for values %snapshots;
$shop->wait_for_status({ state => 'streaming' });
$node->sql(order_sql(106));
my @orders = (1 .. 4, 105, 106);

sub hides_columns
{
	my ($pipeline, $ids, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(
		[ map { +{ %{ $_->after }, alias => undef } } $pipeline->delivered('people') ],
		[ map { +{ id => $_, card => '********', alias => undef } } @$ids ], $test_name);
}

$shop->delivers_items(\@orders, 'the backlog arrives unasked, once and in order');
$shop->has_events([ map { ("row$_", "emit$_") } @orders ], 'with outbox rows and emitted events');
hides_columns($shop, \@orders, 'masks and exclusions hold');
ok(eventually(sub { !grep { /row10/ } @{ keys_in($node, 'outbox') } }), 'clean-up goes on');

# The release did not record which column a name stood for, so the pipeline may have to stop.
$clinic->call('wait', "$PostgreSQL::Test::Utils::timeout_default s");
my @patients = map { $_->after } $clinic->records('patients');
is_deeply(\@patients, $clinic->status->{state} eq 'failed' ? [] : [ { id => 1 } ],
	'a column that was renamed before the update stays hidden');

is(letters_of($shop), $letters, 'the dead letter is as it was');
$shop->call('alter', { 'kafka.message.max.bytes' => undef });
$shop->call('resend');
is_deeply([ map { length $_->after->{body} } first_appearances($shop->delivered('documents')) ],
	[ 5, 20_000 ], 'and can be sent again');

is($paused->status->{state}, 'paused', 'a paused pipeline is still paused');
$paused->call('resume');
$paused->delivers_items(\@orders, 'and has kept its place');

$blocked->reaches_status(
	{ state => 'failed', reason => 'event_blocked', blocked_event => $blocked_event },
	'a blocked one is still blocked');
$blocked->call('skip', $blocked_event);
is_deeply(row_ids(first_appearances($blocked->delivered('documents'))), [2], 'until it is told to skip');

is_deeply(row_ids($split->delivered('bulk')), [ 1 .. $TRANSACTION_ROWS ],
	'the split transaction goes on at the next row');

is_deeply(row_ids($snapshots{exactly_once}->delivered('archive')), [ 1 .. $SNAPSHOT_ROWS ],
	'so does a snapshot under exactly_once');
is_deeply(
	row_ids($snapshots{unsaved}->delivered('archive')),
	[ 1 .. $rows_sent, $rows_saved + 1 .. $SNAPSHOT_ROWS ],
	'one whose cursor was not saved repeats the rows after the one that was, and loses none');
my %times_read;
$times_read{$_}++ for @{ row_ids($snapshots{at_least_once}->delivered('archive')) };
is(scalar keys %times_read, $SNAPSHOT_ROWS, 'the other snapshot sends every row');
is($times_read{1}, 1, 'and has not started over');

is_deeply([ map { $_->history('gap') } @pipelines ], [], 'no pipeline has a gap');
unlike($node->log_text, qr/ERROR: .* does not exist/, 'nothing has missed a table or a column');

note "The release's dump is restored into this version.";

$node->stop;
$fresh->sql('DROP EXTENSION outbox_cdc; CREATE ROLE app');
$fresh->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=postgres', $dump ], 'pg_restore');
is($fresh->sql('SELECT count(*) FROM cdc_status()'), scalar @pipelines, 'every pipeline is there');

my $restored = $shop->on($fresh);
is(letters_of($restored), $letters, 'so is the dead letter');
$restored->stops_with('identity_changed');
$restored->call('resolve', 'adopt');
$restored->catch_up->sql(order_sql(7));
hides_columns($restored, [ @orders, 7 ], 'once it is adopted, changes flow with their masks');
$restored->has_events([ map { ("row$_", "emit$_") } @orders, 7 ], 'and so do events');

done_testing();
