# Under delivery=exactly_once, no fault makes a read_committed consumer see an event twice.
use strict;
use warnings;

use IO::Handle ();
use IPC::Run ();
use JSON::PP qw(encode_json);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Load;
use OutboxCdc::Process;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $kafka = OutboxCdc::Broker->shared;
my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

subtest 'options that cannot work' => sub {
	my %conflicts = ('offset.storage' => 'none', 'kafka.socket.timeout.ms' => 60_001);

	for my $name (sort keys %conflicts)
	{
		my $pipeline = $node->pipeline(exactly_once('items', $name => $conflicts{$name}));
		like(
			$node->error_of($pipeline->create_sql),
			qr/22023.*"\Q$name\E".*With delivery=exactly_once/s,
			"$name is refused");
	}
};

subtest 'faults under load' => sub {
	my $load = OutboxCdc::Load->new($node, exactly_once('counters'));
	my $pipeline = $load->pipeline;

	$load->start;
	for my $fault (
		sub { send_signal('KILL', $_[0]{publisher_pid}) },
		sub { $node->sql("SELECT pg_terminate_backend($_[0]{worker_pid})") },
		sub { $node->stop('immediate'); $node->start })
	{
		$pipeline->catch_up;
		$load->wait_for_progress;
		$fault->($pipeline->status);
	}
	$load->stop;
	$load->is_delivered('every commit arrives, in order');

	my @records = $pipeline->records('counters');
	is(scalar @records, scalar first_appearances(@records), 'and none twice');
	is_deeply($pipeline->history_kinds, [], 'there is no mismatch');
	$pipeline->call('drop');
};

my $pipeline = $node->create_pipeline(exactly_once('items'));
my $count = 0;

sub add_item { return $node->sql('INSERT INTO items VALUES (' . ++$count . ')'); }

# A producer with the pipeline's transactional id. It commits at the end of its input.
sub start_rival
{
	my (@input) = @_;
	my $topic = $pipeline->offset_topic;
	my @command = (
		qw(kcat -q -P -p 0 -K), "\t", '-b', $kafka->address, '-t', $topic,
		'-X', "transactional.id=$topic." . $pipeline->offset_key);

	return IPC::Run::start(\@command, @input, '>&', \my $output);
}

subtest 'cdc_check' => sub {
	ok($pipeline->check->{transactions}{ok}, 'the brokers allow transactions');
	add_item();
	$pipeline->delivers_items([ 1 .. $count ], 'asking has not fenced the pipeline');
	is($pipeline->metric('errors_total'), 0, 'nor restarted it');
	cmp_ok($pipeline->metric('kafka_transactions_total'), '>=', 2, 'its commits are counted');

	$pipeline->call('alter', { 'kafka.transaction.timeout.ms' => 900_001 });
	$pipeline->stops_with('invalid_configuration', "a timeout above the brokers' limit stops it");
	like($pipeline->check->{transactions}{detail},
		qr/transaction\.max\.timeout\.ms/, 'and is found');
	$pipeline->call('alter', { 'kafka.transaction.timeout.ms' => undef });
};

subtest 'being fenced' => sub {
	$pipeline->catch_up;
	start_rival(\'')->finish;
	add_item();
	$pipeline->reaches_status({ state => 'failed', reason => 'producer_fenced' },
		'the pipeline stops');
	$pipeline->call('resume');
	$pipeline->delivers_items([ 1 .. $count ], 'and goes on when it is resumed');
};

# As a publisher leaves it that dies just before its commit. To believe it would lose an item.
sub leave_offset_uncommitted
{
	my $topic = $pipeline->offset_topic;
	my $offset =
	  encode_json({ %{ $pipeline->stored_offset }, lsn => $node->wal_end, record_start => '0/0' });
	my $input = IO::Handle->new;
	my $rival = start_rival('<pipe', $input);

	# kcat produces nothing until it has read a whole block.
	$input->printflush($pipeline->offset_key, "\t$offset\n", 'x' x 4096);
	wait_until('the offset is written',
		sub { grep { $_->value eq $offset } $kafka->records($topic, 'read_uncommitted') });
	$rival->signal('KILL');
	$rival->finish;
	return;
}

subtest 'an offset that was never committed' => sub {
	for my $delivery (qw(exactly_once at_least_once))
	{
		$pipeline->call('pause');
		add_item();
		leave_offset_uncommitted();

		# Without transactions a pipeline fences nobody, and would wait for the timeout.
		start_rival(\'')->finish if $delivery eq 'at_least_once';
		$pipeline->call('alter', { delivery => $delivery });
		$pipeline->call('resume');
		$pipeline->delivers_items([ 1 .. $count ], "$delivery does not believe it");
	}
};

done_testing();
