# A registry that is away delays events, one that refuses a schema stops them, and none is lost.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Registry;
use PostgreSQL::Test::Utils;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY, note text)');
my $pipeline = $node->create_pipeline(
	tables => ['items'],
	options => {
		format => 'avro',
		'max.queue.size.in.bytes' => 65536,
		'schema.registry.url' => 'http://' . OutboxCdc::Broker::unused_address() . ",\n " . $registry->url . "/\n"
	});
my $subject = $pipeline->topic('items') . '-value';
my $last_id = 0;
my $healthy = { state => 'streaming', health => 'ok', reason => undef };

sub insert_sql
{
	my ($count) = @_;
	my $first = $last_id + 1;

	$last_id += $count;
	return "INSERT INTO items (id) SELECT generate_series($first, $last_id);";
}

sub unavailable
{
	my ($cause) = @_;
	return { state => 'retrying', reason => 'registry_unavailable', detail => $cause };
}

$node->sql(insert_sql(1));
is(scalar $pipeline->delivered('items'), 1, 'the second URL serves if the first does not');
ok($pipeline->check->{'schema registry'}{ok}, 'and cdc_check() is content with that');
$pipeline->call('alter', { 'schema.registry.url' => $registry->url });

subtest 'an outage' => sub {
	$node->sql(insert_sql(1));
	$pipeline->catch_up;
	$registry->stop;
	$node->sql(insert_sql(1));
	is(scalar $pipeline->delivered('items'), 3, 'known schemas need no registry');

	$node->sql(
		'BEGIN;' . insert_sql(1) . 'ALTER TABLE items ADD COLUMN a int;' . insert_sql(1) . 'COMMIT');
	my $status = $pipeline->reaches_status(unavailable(qr/\Q$subject\E.*connect/),
		'a new one waits, and the status says why');
	isnt($status->{health}, 'ok', 'which is not healthy');
	is($pipeline->call('wait', '100 ms'), 'f', 'cdc_wait() is false');

	$pipeline->call('pause');
	$pipeline->wait_for_status({ state => 'paused', worker_pid => undef });
	is(scalar $pipeline->records('items'), 4, 'it can be paused, with what came before delivered');
	$pipeline->call('resume');
	$pipeline->wait_for_status(unavailable(qr/connect/));

	$registry->start;
	$pipeline->catch_up->reaches_status($healthy, 'it heals by itself');
};

subtest 'a registry that hangs, with more events than the queue holds' => sub {
	my $before = $pipeline->status;

	$registry->freeze;
	$node->sql('ALTER TABLE items ADD COLUMN b int;' . insert_sql(3000));
	$pipeline->reaches_status(unavailable(qr/does not answer/),
		'the publisher reports while its request is out');
	is(scalar $pipeline->records('items'), $last_id - 3000, 'and sends nothing meanwhile');

	$registry->thaw;
	$pipeline->catch_up->reaches_status({ %$healthy, publisher_pid => $before->{publisher_pid} },
		'the same publisher goes on');
};

subtest 'the first of two composite columns is dropped' => sub {
	$node->sql(
		'CREATE TYPE pair AS (x int); ALTER TABLE items ADD home pair, ADD work pair;'
		  . insert_sql(1)
		  . 'ALTER TABLE items DROP home;'
		  . insert_sql(1));
	is(scalar $pipeline->delivered('items'), $last_id, 'the schema stays compatible');
};

subtest 'a rejected schema' => sub {
	$node->sql(insert_sql(1) . 'ALTER TABLE items ALTER a TYPE text;' . insert_sql(1));
	my $status = $pipeline->reaches_status(
		{ state => 'failed', health => 'critical', reason => 'schema_rejected' },
		'stops the pipeline');
	like($status->{detail}, qr/"\Q$subject\E".*409.*incompatible/, 'with subject and cause');
	is(scalar $pipeline->records('items'), $last_id - 1, 'all before it is delivered');

	$registry->set_compatibility($subject, 'NONE');
	$pipeline->call('resume');
	$pipeline->catch_up;
};

my ($records) = consume('avro', $registry, $pipeline->topic('items'));
is( join(' ', map { $_->{value}{after}{id} } @$records),
	join(' ', 1 .. $last_id),
	'every row has arrived once, in order');

subtest 'a table whose registry has been taken away' => sub {
	$pipeline->call('add_table', 'items', { format => 'avro' });
	$pipeline->call('alter', { format => 'json', 'schema.registry.url' => undef });
	$node->sql(insert_sql(1));
	$pipeline->reaches_status(
		{ state => 'failed', reason => 'invalid_configuration', hint => qr/schema.registry.url/ },
		'stops the pipeline');
	$pipeline->call('drop');
};

subtest 'TLS and a password' => sub {
	my $password = 'open:sesame @%';
	my $secure = OutboxCdc::Registry->start_new(login => "ada:$password");
	my $file = PostgreSQL::Test::Utils::tempdir() . '/password';
	my $guarded = $node->create_pipeline(
		label => 'guarded',
		tables => ['items'],
		options => {
			$secure->options,
			'schema.registry.user' => 'ada',
			'schema.registry.password.file' => $file });

	$node->sql(insert_sql(1));
	$guarded->reaches_status(unavailable(qr/password.file: No such file/), 'the file is missing');
	append_to_file($file, "stale sesame\n");
	$guarded->reaches_status(unavailable(qr/certificate/), 'the certificate is not trusted');
	$guarded->call('alter', { 'schema.registry.ssl.ca.location' => $secure->certificate });
	$guarded->reaches_status(unavailable(qr/HTTP 401/), 'the password is wrong');
	like($guarded->check->{'schema registry'}{detail}, qr/HTTP 401/, 'as cdc_check() says too');
	append_to_file("$file.new", "$password\r\n");
	rename "$file.new", $file or BAIL_OUT("could not rename $file.new: $!");

	my ($rows) = consume('avro', $secure, $guarded->catch_up->topic('items'));
	is_deeply([ map { $_->{key}{id} } @$rows ], [$last_id], 'a corrected file takes effect');

	like(
		$node->error_of(
			$guarded->call_sql('alter', { 'schema.registry.url' => 'https://ada:sesame@127.0.0.1' })),
		qr/22023.*cannot have credentials/s,
		'a password in the URL is refused');
	unlike(
		$node->log_text
		  . $node->sql(
			"TABLE outbox_cdc.pipeline; TABLE outbox_cdc.history; SELECT * FROM cdc_status()"),
		qr/sesame/,
		'no password is in the log, the catalog or the status');
};

done_testing();
