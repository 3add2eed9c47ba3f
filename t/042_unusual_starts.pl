# Circumstances in which a pipeline could go wrong with nothing to show for it.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->allow_plugin;

sub skip_a_row
{
	my ($pipeline) = @_;
	my $slot = $pipeline->slot_name;

	$pipeline->call('pause');
	$pipeline->sql('INSERT INTO items VALUES (1)');
	$pipeline->sql("SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())");
	return;
}

sub pipeline_in
{
	my ($database, %parameters) = @_;

	$node->create_database($database);
	$node->sql('CREATE TABLE items (id int PRIMARY KEY)', $database);
	return $node->pipeline(
		label => $database,
		database => $database,
		tables => ['items'],
		%parameters);
}

subtest 'a slot that is advanced before Kafka has ever answered' => sub {
	my $pipeline = pipeline_in('early',
		options => { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() });

	$pipeline->sql($pipeline->create_sql);
	is($pipeline->wait_for_status({ start_lsn => qr/./ })->{offset_lsn},
		undef, 'there is no offset yet');
	skip_a_row($pipeline);
	$pipeline->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker->shared->address });
	$pipeline->call('resume');
	$pipeline->reaches_status({ state => 'failed', reason => 'slot_ahead_of_offset' },
		'the gap is noticed');
};

subtest 'a database with exit_on_error' => sub {
	my $pipeline = pipeline_in('fatal')->create;

	$node->sql('ALTER DATABASE fatal SET exit_on_error = on');
	skip_a_row($pipeline);
	$pipeline->call('resume');
	$pipeline->reaches_status({ state => 'failed', reason => 'slot_ahead_of_offset' },
		'the failure is recorded');
};

subtest 'a database that has become a template' => sub {
	my $pipeline = pipeline_in('model')->create;

	$node->sql('ALTER DATABASE model IS_TEMPLATE true');
	$node->restart;
	$pipeline->sql('INSERT INTO items VALUES (1)');
	is_deeply(summaries($pipeline->delivered('items')), inserts(1), 'streams after a restart');
};

subtest 'two tables whose names give one topic' => sub {
	my $pipeline = pipeline_in('alike')->create;
	my $name = $pipeline->name;

	$pipeline->sql("CREATE TABLE $_ (id int PRIMARY KEY)") for '"a b"', 'other';
	$pipeline->call('add_table', $_) for '"a b"', 'other';
	$pipeline->catch_up->sql('ALTER TABLE other RENAME TO a_b');
	like(
		$pipeline->catch_up->sql("SELECT item, detail FROM cdc_check('$name') WHERE NOT ok"),
		qr/^topic of public.a_b\|tables public."a b" and public.a_b would be mixed up/m,
		'cdc_check() names both');
};

subtest 'a topic whose limit is below the size of a batch' => sub {
	my $pipeline = pipeline_in('batch', options => { 'kafka.compression.type' => 'none' })->create;

	OutboxCdc::Broker->shared->run_tool('TopicCommand',
		[ '--create', '--topic', $pipeline->topic('items'), '--config', 'max.message.bytes=2000' ]);
	$pipeline->call('alter', { 'kafka.linger.ms' => 500 });
	$pipeline->sql('INSERT INTO items SELECT generate_series(1, 100)');
	is_deeply(summaries(first_appearances($pipeline->delivered('items'))),
		inserts(1 .. 100), 'every row arrives');
	like($node->log_text, qr/batch\.size is lowered to 1\d{3}$/m, 'in batches that fit');
};

done_testing();
