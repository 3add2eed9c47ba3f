# The publisher acts on some of librdkafka's log lines, whose wording no release promises. Each case
# here depends on one of them, and runs on the system's librdkafka and on a current one.
use strict;
use warnings;

use Carp qw(croak);
use IO::Select ();
use IO::Socket::INET ();
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Librdkafka;
use OutboxCdc::Poison;
use OutboxCdc::User;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my @LIBRARIES = qw(system current);

# These rows exceed what a new publisher queues, so it never gets to the offset that follows them.
my $ROWS = 2000;

my $user = OutboxCdc::User->new('log');
my %runs;

# Each pipeline's name starts with its label. No rule lets those of "no_offset" write anything.
$user->allow(
	'transactional_id:outbox_cdc.offsets.log_*:write',
	'topic:outbox_cdc.offsets.log_*:create,describe_configs,read',
	'topic:outbox_cdc.offsets.log_no_topic*:write',
	'topic:log_no_topic*:create,describe');

for my $library (@LIBRARIES)
{
	local %ENV = (%ENV, $library eq 'current' ? (LD_LIBRARY_PATH => current_librdkafka_dir()) : ());
	my $node = OutboxCdc::Cluster->start_new($library);
	my %transactional = exactly_once('items', %{ $user->options });

	# To librdkafka, this is a broker that accepts connections and never answers.
	my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 5, Blocking => 0)
	  or croak "could not listen: $!";

	$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
	$runs{$library} = {
		node => $node,
		listener => $listener,
		no_broker => $node->pipeline(
			label => "log_no_broker_$library",
			tables => ['items'],
			options => { 'kafka.bootstrap.servers' => '127.0.0.1:' . $listener->sockport }),
		no_topic => $node->pipeline(%transactional, label => "log_no_topic_$library"),
		no_offset => $node->pipeline(%transactional, label => "log_no_offset_$library") };
	$node->sql($_->create_sql) for @{ $runs{$library} }{qw(no_broker no_topic no_offset)};
}

sub librdkafka_of
{
	my ($library) = @_;
	my $pid = $runs{$library}{no_broker}->wait_for_status({ reason => 'kafka_unreachable' })
	  ->{publisher_pid};

	return slurp_file("/proc/$pid/maps") =~ m{(/\S*/librdkafka\S*)} ? $1 : croak 'none is loaded';
}

# Returns once librdkafka has given up on its first request, and hung up.
sub wait_for_timeout
{
	my ($listener) = @_;
	my $connection = wait_until('librdkafka connects', sub { scalar $listener->accept });

	return wait_until('librdkafka hangs up',
		sub { IO::Select->new($connection)->can_read(0) && !sysread $connection, my $request, 4096 });
}

for my $library (@LIBRARIES)
{
	my ($node, $no_topic, $no_offset) = @{ $runs{$library} }{qw(node no_topic no_offset)};
	my $offset_topic = $no_offset->offset_topic;

	# Only the ADDPARTS line names the topic.
	$no_offset->reaches_status(
		{
			reason => 'transaction_failed',
			detail => qr/authorization failed for topic "\Q$offset_topic\E"/
		},
		"$library: an offset topic that may not be written is named");
	$no_offset->call('drop');

	# With its queue full, the publisher learns only from TXNERR that the transaction has failed.
	write_backlog($no_topic->catch_up, "INSERT INTO items SELECT generate_series(1, $ROWS)");
	$no_topic->reaches_status(
		{ state => 'failed', reason => 'event_blocked', blocked_table => 'items' },
		"$library: a topic that may not be written blocks its first event");
	like(
		$node->log_text,
		qr/pipeline "@{[ $no_topic->name ]}": librdkafka: TXNERR/,
		"$library: it was the transaction that failed, and not the topic's declaration");
}

unlike(librdkafka_of('system'), qr/confluent_kafka/, "one server has the system's library");
like(librdkafka_of('current'), qr/confluent_kafka/, "and the other the Python client's");

for my $run (@runs{@LIBRARIES})
{
	wait_for_timeout($run->{listener});
	close $run->{listener};
}

# This pipeline has had a CONFWARN line at its start, then a REQTMOUT, and a FAIL for each error. The
# status shows the last error only after the worker has been given all earlier lines.
for my $library (@LIBRARIES)
{
	my ($node, $no_broker) = @{ $runs{$library} }{qw(node no_broker)};

	$no_broker->reaches_status(
		{ reason => 'kafka_unreachable', detail => qr/Connection refused/ },
		"$library: the status explains an outage");
	is_deeply([ $node->log_text =~ /pipeline "@{[ $no_broker->name ]}": (librdkafka: .*)/g ],
		[], "$library: and librdkafka adds nothing to the server log");
}

done_testing();
