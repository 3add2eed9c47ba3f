# A role without the grant on cdc_emit() can neither get an event published nor learn the key.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->allow_plugin;

# These slots see the key being made. Only version 0.1 lets a publication have its table.
$node->sql('CREATE DATABASE shop; CREATE ROLE outsider IN ROLE pg_read_all_data, pg_write_all_data');
$node->sql(
	q{CREATE PUBLICATION everything FOR ALL TABLES;
	  SELECT pg_create_logical_replication_slot(name, name)
	  FROM unnest('{pgoutput, test_decoding}'::name[]) name;
	  CREATE EXTENSION outbox_cdc VERSION '0.1';
	  BEGIN; DROP PUBLICATION everything; CREATE PUBLICATION everything; COMMIT;
	  ALTER EXTENSION outbox_cdc UPDATE;
	  CREATE EXTENSION pageinspect}, 'shop');
my $pipeline = $node->create_pipeline(
	label => 'grant',
	database => 'shop',
	options => { 'outbox.emit' => 'true', 'message.prefix.include.list' => '.*' });

sub as_outsider
{
	my ($sql) = @_;
	return "SET SESSION AUTHORIZATION outsider;\n$sql";
}

sub decoded
{
	my ($slot, @options) = @_;
	my $arguments = join '', map { ", '$_'" } @options;

	return map { pack 'H*', $_ } split /\n/,
	  $pipeline->sql(
		"SELECT encode(data, 'hex')
		 FROM pg_logical_slot_peek_binary_changes('$slot', NULL, NULL $arguments)");
}

sub message_sql
{
	my ($transactional, $bytes) = @_;
	return "SELECT pg_logical_emit_message($transactional, 'outbox_cdc', '\\x"
	  . unpack('H*', $bytes)
	  . q{'::bytea)};
}

like(
	$node->error_of(as_outsider($pipeline->emit_sql('called')), 'shop'),
	qr/42501: permission denied for function cdc_emit/,
	'it may not call the function');

subtest 'messages of its own' => sub {
	$pipeline->sql($pipeline->emit_sql('genuine'));
	my ($genuine) = map { /prefix: outbox_cdc, sz: \d+ content:(.*)/s } decoded('test_decoding');
	like($genuine, qr/genuine/, 'the bytes of an event are in the WAL');

	my @contents = ('', 'made up' x 20, substr($genuine, 0, 17), $genuine =~ s/genuine/altered/r, $genuine);
	my @messages = map { (message_sql('true', $_), message_sql('false', $_)) } @contents;
	$pipeline->sql(as_outsider(join ';', @messages));
	$pipeline->sql(as_outsider("BEGIN; SAVEPOINT a; $messages[-2]; $messages[-1]; COMMIT"));
	$pipeline->sql($pipeline->emit_sql('marker'));

	$pipeline->delivers_events([qw(genuine marker)], 'are not events, not even an exact copy');
	is_deeply([ OutboxCdc::Broker->shared->records($pipeline->name . '.message') ],
		[], 'nor published raw');
	$pipeline->reaches_status({ state => 'streaming', rejected_messages => @messages + 2 },
		'each is counted');
	is_deeply($pipeline->history_kinds, [], 'and none has stopped the pipeline');
};

subtest 'the key' => sub {
	my $hex = $pipeline->sql(
		q{SELECT right(encode(t_data, 'hex'), 64)
		  FROM heap_page_items(get_raw_page('outbox_cdc.emit_key', 0))});
	my $key = qr/$hex|\Q@{[ pack 'H*', $hex ]}\E/;

	like($node->error_of(as_outsider('TABLE outbox_cdc.emit_key'), 'shop'),
		qr/42501/, 'cannot be queried with pg_read_all_data');
	is( $pipeline->sql('SELECT key, to_json(k) FROM outbox_cdc.emit_key k'),
		'(hidden)|{"only_row":true,"key":"(hidden)"}',
		'is not shown even to a superuser');
	like(
		$node->error_of('COPY outbox_cdc.emit_key TO STDOUT (FORMAT binary)', 'shop'),
		qr/no binary output function/,
		'nor in binary');
	like($node->error_of(as_outsider(q{UPDATE outbox_cdc.emit_key SET key = ''}), 'shop'),
		qr/cannot be changed/, 'pg_write_all_data cannot replace it');

	my ($dump) = run_command([ 'pg_dump', $node->connstr('shop') ]);
	like($dump, qr/COPY outbox_cdc\.pipeline/, 'a dump has the pipelines');
	unlike($dump, qr/emit_key|$key/, 'but not the key');

	my @publication = (proto_version => 1, publication_names => 'everything');
	for my $reader (
		['test_decoding'],
		[ 'pgoutput', @publication ],
		[ 'pgoutput', @publication, binary => 'true' ])
	{
		my $changes = join '', decoded(@$reader);

		like($changes, qr/emit_key.*\(hidden\)/s, "@$reader decodes its row");
		ok($changes !~ $key, 'without it');
	}
};

done_testing();
