# A Kafka outage shows as "retrying", heals by itself, and costs neither events nor commits.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Record;
use Test::More;

my $kafka = OutboxCdc::Broker->start_private;
my $node = OutboxCdc::Cluster->start_new('main');

# Short enough for requests to time out during an outage, and be sent again.
my $load =
  OutboxCdc::Load->new($node, broker => $kafka, options => { 'kafka.socket.timeout.ms' => 2000 });
my $pipeline = $load->pipeline;

my $unreachable = {
	state => 'retrying',
	health => qr/warning|critical/,
	reason => 'kafka_unreachable',
	hint => qr/broker/ };
my $healthy = { state => 'streaming', health => 'ok', reason => undef };

for my $outage ([qw(stop start)], [qw(freeze thaw)], [qw(crash start)])
{
	my ($begin, $end) = @$outage;

	subtest "$begin and $end the broker under load" => sub {
		$load->start;
		$kafka->$begin;
		my $early = $pipeline->reaches_status($unreachable, 'the status says why it is retrying');

		$load->wait_for_progress;
		my $written = $node->lsn('flush');
		$load->wait_for_progress;
		is($pipeline->call('wait', '100 ms'), 'f', 'cdc_wait() is false');
		cmp_ok($pipeline->status->{lag_bytes}, '>', $early->{lag_bytes}, 'the lag grows');
		is($node->sql("SELECT confirmed_flush_lsn < '$written' FROM pg_replication_slots"),
			't', 'the slot stays behind what Kafka lacks');

		$kafka->$end;
		$pipeline->reaches_status($healthy, 'it heals by itself');
		$load->wait_for_progress;
		is($load->stop, '', 'the application saw no error');
		$load->is_delivered('every commit arrives, in order');
	};
}

subtest 'with Kafka down' => sub {
	$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
	my $doomed = $node->create_pipeline(label => 'doomed', broker => $kafka, tables => ['items']);
	my $newborn = $node->pipeline(label => 'newborn', broker => $kafka, tables => ['items']);

	$kafka->crash;
	$pipeline->reaches_status($unreachable, 'an idle pipeline notices');
	$pipeline->call('alter', { 'kafka.linger.ms' => 6 });
	is($pipeline->status->{reason}, 'kafka_unreachable', 'a change does not hide the outage');

	$node->sql($newborn->create_sql);
	$newborn->reaches_status({ %$unreachable, start_lsn => qr{/} },
		'a new pipeline begins to capture');
	$node->sql('INSERT INTO items VALUES (1)');

	$doomed->wait_for_status($unreachable);
	$doomed->call('drop');
	is_deeply(
		$node->slot_names,
		[ map { $_->slot_name } $newborn, $pipeline ],
		'cdc_drop() removes the slot');
	$node->wait_for("'@{[ $doomed->name ]}' NOT IN (SELECT name FROM cdc_status())");

	$node->restart;
	$newborn->reaches_status($unreachable, 'the server restarts, and pipelines go on trying');

	$kafka->start;
	is_deeply(summaries($newborn->delivered('items')),
		inserts(1), 'what was captured meanwhile arrives');
};

done_testing();
