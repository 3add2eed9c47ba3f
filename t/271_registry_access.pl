# Tokens and client certificates for the registry, and registries that will not take a schema now.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Registry;
use OutboxCdc::Secrets;
use OutboxCdc::Spool;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my @shown;

# Each pipeline has a table of its own name.
sub start_pipeline
{
	my ($table, $registry, %options) = @_;

	$node->sql("CREATE TABLE $table (id int PRIMARY KEY)");
	return $node->create_pipeline(
		label => $table,
		tables => [$table],
		options => { $registry->options, %options });
}

sub waits_for
{
	my ($pipeline, $cause, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $status = $pipeline->reaches_status(
		{ state => 'retrying', reason => 'registry_unavailable', detail => $cause }, $test_name);
	push @shown, grep { defined } values %$status;
	return;
}

subtest 'a bearer token' => sub {
	my $token = 'sesame.' . 'x' x 4000;
	my $registry = OutboxCdc::Registry->start_new(
		headers => {
			Authorization => "Bearer $token",
			'target-sr-cluster' => 'lsrc-1',
			'Confluent-Identity-Pool-Id' => 'pool-2' });
	my $pipeline = start_pipeline(
		'bearer', $registry,
		'schema.registry.ssl.ca.location' => $registry->certificate,
		'bearer.auth.token.file' => write_secret('token', "stale-sesame\n"),
		'bearer.auth.logical.cluster' => 'lsrc-1',
		'bearer.auth.identity.pool.id' => 'pool-2');

	$node->sql('INSERT INTO bearer VALUES (1)');
	waits_for($pipeline, qr/HTTP 401/, 'a stale one is refused');
	write_secret('token', "\xEF\xBB\xBF$token\r\n");
	is(scalar $pipeline->delivered('bearer'), 1, 'a new one is taken up, as an editor saves it');

	write_secret('token', "\n");
	like($pipeline->check->{'schema registry'}{detail}, qr/bearer.auth.token.file is empty/,
		'cdc_check() names a file that has none');
	write_secret('token', "Bearer $token");
	like($pipeline->check->{'schema registry'}{detail}, qr/one token and nothing else/, 'or has more');
	like(
		$node->error_of(
			$pipeline->call_sql(
				'alter', { 'schema.registry.user' => 'ada', 'schema.registry.password.file' => '/unused' })),
		qr/22023.*both a password and a bearer token/s,
		'a password beside it is refused');
	like(
		$node->error_of($pipeline->call_sql('alter', { 'bearer.auth.logical.cluster' => "a\r\nb: c" })),
		qr/22023.*Give an id/s,
		'and so is an id that is not one');
	$pipeline->call('drop');
};

subtest 'a client certificate' => sub {
	my ($certificate, $key, $store) = map { secret_path($_) } qw(client.crt client.key client.p12);
	my $password = write_secret('password', "open sesame\n");

	system_or_bail(
		qw(openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=client),
		'-passout', "file:$password", '-keyout', $key, '-out', $certificate);
	system_or_bail(qw(openssl pkcs12 -export -passin), "file:$password", '-passout', 'pass:open sesame',
		'-inkey', $key, '-in', $certificate, '-out', $store);

	my $registry = OutboxCdc::Registry->start_new(client_authority => $certificate);
	my $pipeline =
	  start_pipeline('mutual', $registry, 'schema.registry.ssl.ca.location' => $registry->certificate);

	$node->sql('INSERT INTO mutual VALUES (1)');
	waits_for($pipeline, qr/alert|reset|Broken pipe/, 'the registry insists on one');
	$pipeline->call(
		'alter',
		{ 'schema.registry.ssl.keystore.location' => write_secret('pem', slurp_file($certificate) . slurp_file($key)) });
	waits_for($pipeline, qr/private key/, 'an encrypted key needs its password');
	$pipeline->call('alter', { 'schema.registry.ssl.keystore.password.file' => $password });
	is(scalar $pipeline->delivered('mutual'), 1, 'it is read from PEM');

	$pipeline->call('alter',
		{ 'schema.registry.ssl.keystore.location' => $store, 'schema.registry.ssl.keystore.type' => 'pkcs12' });
	ok($pipeline->check->{'schema registry'}{ok}, 'and from PKCS#12');
	$pipeline->call('drop');
};

unlike(join("\n", @shown, $node->log_text, $node->sql('TABLE outbox_cdc.history')),
	qr/sesame/, 'no secret is in the status, the log or the history');

my $registry = OutboxCdc::Registry->start_new;

subtest 'looking schemas up' => sub {
	my $pipeline = start_pipeline('governed', $registry, 'auto.register.schemas' => 'false', spool_early());
	my $topic = $pipeline->topic('governed');
	my %ids;

	$node->sql('INSERT INTO governed VALUES (1)');
	for my $part (qw(key value))
	{
		$pipeline->reaches_status(
			{ reason => 'schema_not_registered', detail => qr/"$topic-$part"/, hint => qr/cdc_schema/ },
			"it waits for the ${part}'s");
		ok(!grep({ $_ eq "$topic-$part" } $registry->subjects), 'and does not register it');
		spool_all($pipeline) if $part eq 'value';
		$ids{$part} = $registry->register("$topic-$part",
			$node->sql("SELECT cdc_schema('$pipeline->{name}', 'governed', 'avro', '$part' = 'key')"));
	}
	is_deeply(
		[ map { unpack 'xN' } map { $_->key, $_->value } $pipeline->delivered('governed') ],
		[ @ids{qw(key value)} ],
		'then it goes on by itself, with their ids');
	$pipeline->call('drop');
};

my $pipeline = start_pipeline('items', $registry);

subtest "ksqlDB's own schema" => sub {
	my $subject = $pipeline->topic('items') . '-value';

	$registry->register($subject,
		'{"type":"record","name":"KsqlDataSourceSchema","namespace":"io.confluent.ksql.avro_schemas","fields":[]}');
	$node->sql('INSERT INTO items VALUES (1)');
	$pipeline->reaches_status(
		{ reason => 'schema_rejected', detail => qr/"$subject", which has one by ksqlDB/, hint => qr/DELETE/ },
		'is named as the cause');
	$registry->delete_subject($subject);
	$pipeline->call('resume');
	is(scalar $pipeline->delivered('items'), 1, 'and the hint mends it');
};

subtest 'a read-only registry' => sub {
	$registry->set_mode('READONLY');
	$node->sql('ALTER TABLE items ADD a int; INSERT INTO items VALUES (2)');
	waits_for($pipeline, qr/HTTP 422: .*read-only/, 'is waited for');
	$registry->set_mode('READWRITE');
	is(scalar $pipeline->delivered('items'), 2, 'with no command afterwards');
};

subtest 'Retry-After' => sub {
	$registry->ask_for_pause(3);
	$node->sql('ALTER TABLE items ADD b int; INSERT INTO items VALUES (3)');
	is(scalar $pipeline->delivered('items'), 3, 'the event arrives');
	like($node->log_text, qr/is waiting: .*HTTP 429/, 'after a refusal');
	is($registry->requests_during_pause, 0, 'and nothing is asked too soon');
};

done_testing();
