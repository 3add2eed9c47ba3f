# A pipeline that cannot deliver spools its events and lets go of the WAL, and sends them later.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Record;
use OutboxCdc::Spool;
use Test::More;

my $SPACE = q{pg_table_size('outbox_cdc.spool_segment')};

my $kafka = OutboxCdc::Broker->start_private;
my $node = OutboxCdc::Cluster->start_new('main');

$node->allow_plugin('test_decoding');
$node->sql('CREATE TABLE items (id int PRIMARY KEY, body text)');

my $load = OutboxCdc::Load->new($node, broker => $kafka, options => { spool_early() });
my %on_items = (broker => $kafka, tables => ['items']);
my $exact = $node->create_pipeline(%on_items,
	label => 'exact',
	options => { spool_early(), delivery => 'exactly_once' });
my $small = $node->create_pipeline(%on_items,
	label => 'small',
	options => { spool_early(), 'spool.max.size' => '64kB' });
my $without = $node->create_pipeline(%on_items,
	label => 'without',
	options => { spool_early(), 'spool.max.size' => 0 });
my $empty_space = $node->sql("SELECT $SPACE");
my $items = 0;

sub insert_items
{
	my ($count) = @_;

	$node->sql(
		"INSERT INTO items SELECT id, 'secret' || md5(id::text)
		 FROM generate_series($items + 1, $items + $count) id");
	return $items += $count;
}

subtest 'a healthy pipeline with a backlog' => sub {
	$exact->call('pause');
	insert_items(1000);
	$node->write_unrelated_megabytes(8);
	$exact->call('resume');
	$_->catch_up for $exact, $small, $without;
	unlike($node->log_text, qr/spool/, 'does not spool');
};

subtest 'an outage' => sub {
	$node->sql(q{SELECT pg_create_logical_replication_slot('other', 'test_decoding')});
	$load->start;
	$kafka->crash;
	insert_items(20_000);
	$load->wait_for_progress;
	spool_all($_) for $load->pipeline, $exact;
	cmp_ok(spool_bytes($exact), '>', 0, 'the events are in the spool');
	$exact->reaches_status({ state => 'retrying', reason => 'kafka_unreachable' }, 'it says why');
	is($exact->call('wait', '100 ms'), 'f', 'cdc_wait() is false');

	is( $node->sql(
			q{SELECT count(*) FILTER (WHERE data ~ 'spool_segment: INSERT'),
			         count(*) FILTER (WHERE data ~ 'secret')
			  FROM pg_logical_slot_peek_changes('other', NULL, NULL)}),
		'0|20000',
		'another logical consumer sees nothing of it');
	$node->sql(q{SELECT pg_drop_replication_slot('other')});

	$node->wait_for_log(qr/the spool of pipeline "small\w+" is full/);
	cmp_ok(spool_bytes($small), '<=', 65536, 'a full spool stays within its bound');
	cmp_ok(retained_bytes($small), '>', 4 << 20, 'and leaves the WAL to the slot');
	is(spool_bytes($without), undef, 'spool.max.size = 0 turns it off');
	is($load->stop, '', 'the application saw no error');
};

subtest 'a server that crashes and starts during the outage' => sub {
	insert_items(100);
	$node->stop('immediate');
	$node->start;
	$load->start;
	insert_items(100);
	my $before = spool_bytes($exact);

	spool_all($_) for $load->pipeline, $exact;
	cmp_ok(spool_bytes($exact), '>', $before, 'goes on with the spool');
};

subtest 'Kafka comes back' => sub {
	insert_items(100);
	$kafka->start;
	$exact->reaches_status({ state => 'streaming', health => 'ok' }, 'it heals by itself');
	$load->wait_for_progress;
	$load->stop;
	$load->is_delivered('every commit arrives, in order');
	for my $pipeline ($exact, $small, $without)
	{
		my @records = $pipeline->delivered('items');

		@records = first_appearances(@records) if $pipeline != $exact;
		is_deeply([ map { $_->key =~ /(\d+)/ } @records ],
			[ 1 .. $items ], $pipeline->name . ' has every row in order');
		is(spool_bytes($pipeline), undef, 'and no spool');
	}
	ok($node->wait_for("$SPACE = $empty_space"), 'the space is returned');
};

done_testing();
