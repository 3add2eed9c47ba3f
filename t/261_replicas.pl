# With two brokers: what cdc_check() makes of a topic's durability, and the loss of a replica.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Librdkafka;
use OutboxCdc::Poison;
use OutboxCdc::Spool;
use Test::More;

my $controller = OutboxCdc::Broker::unused_address();

sub start_broker
{
	my ($id, $roles, $more_listeners) = @_;
	my $address = OutboxCdc::Broker::unused_address();

	local $ENV{OUTBOX_CDC_KAFKA_PORT} = $address =~ s/.*://r;
	return OutboxCdc::Broker->start_private(
		'cluster.id=TwoBrokersOnLoopback0A', "controller.quorum.voters=1\@$controller",
		"node.id=$id", "process.roles=$roles",
		"listeners=PLAINTEXT://$address$more_listeners",
		'default.replication.factor=2', 'min.insync.replicas=2');
}

my $kafka = start_broker(1, 'broker,controller', ",CONTROLLER://$controller");
my $follower = start_broker(2, 'broker', '');

# The reason rests on a line of librdkafka's log, so two of its releases are tried.
sub start_pipeline
{
	my ($library) = @_;
	local %ENV = (%ENV, $library eq 'current' ? (LD_LIBRARY_PATH => current_librdkafka_dir()) : ());
	my $node = OutboxCdc::Cluster->start_new($library);

	$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
	my $pipeline = $node->create_pipeline(
		label => $library,
		broker => $kafka,
		tables => ['items'],
		options => { spool_early(), 'errors.policy' => 'dead_letter' });
	$node->sql('INSERT INTO items VALUES (1)');
	return $pipeline->catch_up;
}

my @pipelines = map { start_pipeline($_) } qw(system current);
my $checked = $pipelines[0];

sub durability_is
{
	my ($ok, $detail, $test_name) = @_;
	my $row = $checked->check->{durability};

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(($row->{ok} ? 'ok' : 'not ok') . ": $row->{detail}", qr/^$ok: .*$detail/, $test_name);
}

subtest 'cdc_check' => sub {
	my $topic = $checked->topic('items');
	my $lonely = $checked->topic('lonely');

	durability_is('ok', qr/can lose a broker/, 'two replicas that must both have a record will do');
	$kafka->administer('topic', $topic, 'min.insync.replicas=1', 'unclean.leader.election.enable=true');
	$kafka->administer('topic', $lonely, 'min.insync.replicas=1');
	$checked->sql('CREATE TABLE lonely (id int PRIMARY KEY)');
	$checked->call('add_table', 'lonely');
	durability_is(
		'not ok',
		qr/"$lonely" has only one replica; .*"$topic" has min.insync.replicas=1.*"$topic" has unclean/,
		'each weakness is named, with its topic');
	$kafka->administer('topic', $topic, 'min.insync.replicas=2', 'unclean.leader.election.enable=false');
	$checked->call('remove_table', 'lonely');
	$checked->catch_up;
};

subtest 'a broker is lost' => sub {
	my $other = $pipelines[1]{node};
	my $leaderless = $other->pipeline(
		label => 'leaderless',
		broker => $kafka,
		tables => ['items'],
		options => { spool_early() });

	$kafka->topic_tool($leaderless->offset_topic,
		qw(--create --replica-assignment 2 --config cleanup.policy=compact));

	# A new leader that lacks replicas may not say where a topic ends, even once it no longer needs them.
	$kafka->administer('topic', $checked->offset_topic, 'min.insync.replicas=1');
	$follower->stop;
	$other->sql($leaderless->create_sql);
	$_->sql('INSERT INTO items VALUES (2)') for @pipelines;
	$_->reaches_status(
		{ state => 'retrying', reason => 'kafka_too_few_replicas', hint => qr/min\.insync\.replicas/ },
		$_->name . ' says why it waits')
	  for @pipelines;
	durability_is('not ok', qr/items" has fewer replicas in sync/, 'cdc_check names the topic');
	spool_all($checked);
	$leaderless->reaches_status(
		{ reason => 'kafka_unreachable', detail => qr/not answering about topic "outbox_cdc\.offsets/ },
		'an offset that cannot be read is an outage');

	# This ends the shortage sooner than a broker can start.
	$kafka->administer('topic', $checked->topic('items'), 'min.insync.replicas=1');
	is_deeply(ids_in($checked->delivered('items')), [ 1, 2 ], 'nothing is lost');
	is(scalar letters($checked), 0, 'or set aside');
	$checked->reaches_status({ health => 'ok' }, 'and the reason goes');
	unlike($_->{node}->log_text, qr/REQERR/, 'no debug line is in the log') for @pipelines;
};

done_testing();
