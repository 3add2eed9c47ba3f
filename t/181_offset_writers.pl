# A running pipeline stops when another server writes its offset, and never for a write of its own.
use strict;
use warnings;

use JSON::PP qw(encode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Rival;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my @pipelines = map {
	$node->create_pipeline(label => $_, tables => ['items'], options => { delivery => $_ })
} qw(at_least_once exactly_once);
my $count = 0;

sub all_go_on
{
	my ($test_name) = @_;

	$node->sql('INSERT INTO items VALUES (' . ++$count . ')');
	$_->delivers_items([ 1 .. $count ], $test_name) for @pipelines;
	return;
}

sub newest_offset { my ($pipeline) = @_; return ($pipeline->offset_records)[-1]->value; }

my %early = map { $_->name => [ newest_offset($_), last_claim($_) ] } @pipelines;

subtest 'restarts' => sub {
	send_signal('KILL', $_->status->{publisher_pid}) for @pipelines;
	all_go_on('a new publisher goes on');
	$node->stop('immediate');
	$node->start;
	all_go_on('so does a server that has crashed');
	is_deeply([ map { roll_calls($_) } @pipelines ], [ 0, 0 ], 'neither has to ask');
};

subtest 'a late write of an earlier publisher' => sub {
	for my $pipeline (@pipelines)
	{
		my ($text, $claim) = @{ $early{ $pipeline->name } };
		my $worker = $pipeline->status->{worker_pid};

		for my $write (sub { write_offset($pipeline, $text, $claim) },
			sub { $pipeline->overwrite_offset($text) })
		{
			$write->();
			ok(eventually(sub { newest_offset($pipeline) ne $text }), 'is written over');
		}
		is($pipeline->status->{worker_pid}, $worker, 'by the same worker');

		$pipeline->call('pause');
		write_offset($pipeline, $text, $claim);
		$pipeline->call('resume');
	}
	all_go_on('and is passed over at a start');
};

subtest 'a start on another host, whose former server has gone' => sub {
	for my $pipeline (@pipelines)
	{
		$pipeline->call('pause');
		write_offset($pipeline, newest_offset($pipeline), { %{ last_claim($pipeline) }, host => 1 });
		$pipeline->call('resume');
	}
	all_go_on('goes on');
	ok(roll_calls($_), 'after a roll call') for @pipelines;
	is_deeply([ map { $_->history } @pipelines ], [], 'nothing so far has been a failure');
};

# Each rival's offset is afterwards replaced with one that the slot may have passed.
$_->call('set_mismatch_strategy', 'trust_slot') for @pipelines;
$_->catch_up for @pipelines;

my %rivals = (
	'a later term, with the same identity' => sub {
		my ($pipeline) = @_;
		my $claim = last_claim($pipeline);

		write_offset($pipeline, newest_offset($pipeline),
			{ %$claim, term => $claim->{term} + 1, writer => 1 });
	},
	'another epoch, from a server that names no writer' =>
	  sub { $_[0]->overwrite_offset(encode_json({ %{ $_[0]->stored_offset }, epoch => 2 })) },
	'other WAL, from such a server' => sub {
		$_[0]->overwrite_offset(encode_json({ %{ $_[0]->stored_offset }, lsn => '5A/0' }));
	});

for my $rival (sort keys %rivals)
{
	subtest $rival => sub {
		my %own = map { $_->name => newest_offset($_) } @pipelines;

		$rivals{$rival}->($_) for @pipelines;
		for my $pipeline (@pipelines)
		{
			$pipeline->reaches_status(
				{
					state => 'failed',
					reason => 'identity_changed',
					detail => qr/another server has written the offset/
				},
				'the pipeline stops');
			$pipeline->overwrite_offset($own{ $pipeline->name });
			$pipeline->call('resume');
		}
		all_go_on('and has lost nothing');
	};
}

done_testing();
