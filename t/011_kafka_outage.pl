# A Kafka outage shows as "retrying", heals by itself, and costs neither events nor commits.
# A Kafka that answers, but keeps a pipeline from starting or from keeping up, has other reasons.
use strict;
use warnings;

use IO::Handle ();
use IPC::Run ();
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Load;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

# Leaves a record in a transaction that stays open, so that nobody can read the topic to its end.
# Returns a function that commits it.
sub open_transaction_in
{
	my ($topic) = @_;
	my $shared = OutboxCdc::Broker->shared;
	my $input = IO::Handle->new;
	my @command = (
		qw(kcat -q -P -p 0 -K), "\t", '-b', $shared->address, '-t', $topic,
		'-X', "transactional.id=$topic.stranger", '-X', 'transaction.timeout.ms=900000');
	my $producer = IPC::Run::start(\@command, '<pipe', $input, '>&', \my $output);

	# kcat produces nothing until it has read a whole block.
	$input->printflush("stranger\t{}\nstranger\t", 'x' x 4096);
	wait_until('the transaction is open',
		sub { grep { $_->key eq 'stranger' } $shared->records($topic, 'read_uncommitted') });
	return sub { $input->close; $producer->finish };
}

# These two are reported only after 30 and 60 seconds. They are set going first, on a server of
# their own and the shared broker, so that the time passes during the outages.
my $patient = OutboxCdc::Cluster->start_new('patient');

# Whether its last offset was committed cannot be read until an earlier transaction has ended.
my $held = $patient->create_pipeline(label => 'held', options => { delivery => 'exactly_once' });
my $commit = open_transaction_in($held->offset_topic);
$patient->sql('CREATE TABLE bulk (id int PRIMARY KEY, body text)');
$held->catch_up;
$held->call($_) for qw(pause resume);

# A row or two get through each second.
my %throttle = ('max.queue.size.in.bytes' => 65536, 'kafka.linger.ms' => 1000);
my $slow = $patient->create_pipeline(label => 'slow', tables => ['bulk'], options => \%throttle);
$patient->sql("INSERT INTO bulk SELECT generate_series(1, 1000), repeat('x', 100000)");
is($slow->wait_for_status({ events_published => sub { $_[0] > 0 } })->{health},
	'ok', 'a pipeline that has only just fallen behind is healthy');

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

subtest 'an offset that cannot be read yet' => sub {
	$held->reaches_status({ state => 'starting', health => 'warning', reason => 'not_starting' },
		'is a warning');
	$commit->();
	is($held->catch_up->status->{health}, 'ok', 'until it can');
};

subtest 'a Kafka that is slower than the writes' => sub {
	$slow->reaches_status(
		{ state => 'streaming', health => 'warning', reason => 'lagging', lag_time => qr/^00:(?!00)/ },
		'is a warning after a minute');
	$slow->call('alter', { map { $_ => undef } keys %throttle });
	is($slow->catch_up->status->{health}, 'ok', 'until the pipeline has caught up');
};

done_testing();
