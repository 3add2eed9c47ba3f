# Switchovers by a real Patroni, set up as docs/guides/failover.md says, with and without its permanent slot.
use strict;
use warnings;

use JSON::PP ();
use OutboxCdc::Load;
use OutboxCdc::Patroni;
use OutboxCdc::Standby;
use OutboxCdc::Wait;
use Test::More;

plan skip_all => 'PG_TEST_EXTRA does not list patroni'
  unless ($ENV{PG_TEST_EXTRA} // '') =~ /\bpatroni\b/;

my $patroni = OutboxCdc::Patroni->new(
	{
		synchronous_mode => JSON::PP::true,
		ignore_slots => [ { type => 'logical', plugin => 'outbox_cdc' } ],
		postgresql => {
			use_slots => JSON::PP::true,
			parameters => {
				wal_level => 'logical',
				shared_preload_libraries => 'outbox_cdc',
				shared_buffers => '32MB' } } });
my $east = $patroni->add_member('east');

wait_until('there is a leader', sub { $patroni->answers($east, 'primary') });
$east->sql('CREATE EXTENSION outbox_cdc; CREATE TABLE items (id int PRIMARY KEY)');
my $load = OutboxCdc::Load->new($east, label => 'permanent');
my $pipeline = $load->pipeline;
my $unlisted = $east->create_pipeline(label => 'unlisted', tables => ['items']);
my $west = $patroni->add_member('west');

# A copy of the slot is of no use while it needs WAL from before the standby's base backup.
my $after_backup = $east->wal_end;
wait_until(
	'restart_lsn has passed the backup',
	sub {
		$east->sql('SELECT pg_current_xact_id(); CHECKPOINT');
		$pipeline->catch_up->sql(
			"SELECT restart_lsn > '$after_backup' FROM pg_replication_slots
			 WHERE slot_name = '@{[ $pipeline->slot_name ]}'") eq 't';
	});

sub make_permanent
{
	my ($leader, $listed) = @_;
	my $slot = { type => 'logical', database => 'postgres', plugin => 'outbox_cdc' };

	return $patroni->configure($leader, { slots => { $listed->slot_name => $slot } });
}

# Patroni restarts the standby to copy a slot to it, and a question may fall into that.
sub comes_to_be
{
	my ($checked, $expected, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(eventually(sub { (eval { safety($checked) } // '') eq $expected }), $test_name);
}

subtest 'cdc_check()' => sub {
	is(safety($pipeline->on($west)), 'unsafe unsafe', 'the standby has no slot at first');
	make_permanent($east, $pipeline);
	comes_to_be($pipeline->on($west), 'safe undecided', 'it has the permanent slot');
	comes_to_be($pipeline, 'undecided undecided', 'the primary points to the standby');
	is(safety($unlisted->on($west)), 'unsafe unsafe', 'which lacks a slot that is not listed');
};

subtest 'a switchover under load' => sub {
	$east->sql('INSERT INTO items VALUES (1)');
	$unlisted->catch_up;
	$load->start;
	$patroni->switch_over($east, $west);
	$load->move_to($west)->start;
	$load->stop;
	$load->is_delivered('every commit of both servers arrives, in order');
	is_deeply($load->pipeline->history_kinds, [], 'with no gap, stop or command');
};

subtest 'a slot that Patroni creates on the new primary hides no gap' => sub {
	my $promoted = $unlisted->on($west);

	$promoted->stops_with('slot_missing');
	$west->sql('INSERT INTO items VALUES (2)');
	$patroni->configure($west,
		{ postgresql => { parameters => { output_plugin_libraries => 'outbox_cdc' } } })
	  if $west->sql(q{SELECT current_setting('output_plugin_libraries', true) IS NOT NULL}) eq 't';
	make_permanent($west, $unlisted);
	$west->wait_for(
		"EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '@{[ $unlisted->slot_name ]}'
		            AND NOT active)");
	$promoted->call('resume');
	$promoted->stops_with('slot_ahead_of_offset');
	$promoted->follow_hint(qr/cdc_resolve/)->catch_up;
	is(scalar $promoted->history('gap'), 1, 'going on records it');
};

subtest 'and back' => sub {
	comes_to_be($unlisted->on($east), 'safe undecided', 'the former primary has both slots');
	comes_to_be($pipeline->on($east), 'safe undecided', 'among them its own');
	$load->start;
	$patroni->switch_over($west, $east);
	$load->move_to($east)->start;
	$load->stop;
	$load->is_delivered('every commit arrives, in order');
	$east->sql('INSERT INTO items VALUES (3)');
	$unlisted->delivers_items([ 1, 3 ], 'the other pipeline follows too');
};

done_testing();
