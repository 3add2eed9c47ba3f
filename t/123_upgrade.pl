# pg_upgrade as docs/guides/upgrading.md describes it. scripts/test --upgrade-from names the old release.
# Without it both servers are of one release, which still changes the system identifier, restores
# the catalog in binary mode, and before 17 loses the slots.
use strict;
use warnings;

use IPC::Run ();
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Snapshot;
use OutboxCdc::Spool;
use Test::More;

my $old =
  OutboxCdc::Cluster->new('old', install_path => $ENV{OUTBOX_CDC_TEST_OLD_INSTALLATION})
  ->prepare(['--data-checksums']);
my $new = OutboxCdc::Cluster->new('new')->prepare(['--data-checksums']);
my $keeps_slots = $old->pg_version >= 17;

note 'from ' . $old->pg_version . ' to ' . $new->pg_version;
cmp_ok($old->pg_version->major, '<', $new->pg_version->major, 'the old server is of an earlier release')
  if $ENV{OUTBOX_CDC_TEST_OLD_INSTALLATION};
$new->start;
$new->allow_plugin;
$new->stop;

$old->start;
$old->sql('CREATE ROLE application LOGIN');
$old->create_database('shop');
$old->sql(
	'CREATE TABLE items (id int PRIMARY KEY); GRANT INSERT ON items TO application;
	 CREATE TABLE big AS SELECT generate_series(1, 6) id; ALTER TABLE big ADD PRIMARY KEY (id)',
	'shop');
my %common = (database => 'shop', tables => ['items']);
my $drained = $old->create_pipeline(
	%common,
	label => 'drained',
	options => { 'outbox.emit' => 'true', 'offset.mismatch.strategy' => 'trust_greater_lsn' });
my $behind = $old->create_pipeline(%common, label => 'behind');
my $spooled = $old->create_pipeline(
	%common,
	label => 'spooled',
	options => { spool_early(), delivery => 'exactly_once' });

# Returns what it printed if it fails.
sub pg_upgrade_error
{
	my (@arguments) = @_;
	my @command = (
		'pg_upgrade', '--no-sync', '--link', '--socketdir', $new->host,
		'--old-bindir', $old->config_data('--bindir'), '--old-datadir', $old->data_dir,
		'--old-port', $old->port, '--new-datadir', $new->data_dir, '--new-port', $new->port,
		@arguments);
	my $succeeded = IPC::Run::run(\@command, \undef, '>&', \my $output,
		init => sub { chdir $new->basedir or die $! });

	note $output;
	return $succeeded ? '' : $output;
}

sub application_can_insert
{
	my ($node, $id) = @_;
	return !$node->psql('shop', "INSERT INTO items VALUES ($id)",
		extra_params => [ '--username', 'application' ]);
}

subtest 'the drain' => sub {
	ok(application_can_insert($old, 1), 'the application writes');
	$drained->sql($drained->emit_sql('before'));
	$behind->catch_up->call('pause');
	hold_snapshots($drained, $drained->call_sql('add_table', 'big', { 'snapshot.mode' => 'initial' }));
	$spooled->catch_up;
	spool_in_outage([$spooled], 'INSERT INTO items VALUES (2)');

	$old->sql('ALTER DATABASE shop CONNECTION LIMIT 0');
	ok(!application_can_insert($old, 100), 'the application is locked out');
	is($behind->call('wait'), 'f', 'cdc_wait() does not vouch for a paused pipeline');
	is($spooled->call('wait', '100 ms'), 'f', 'nor for a spool');
	$spooled->call('pause');
	is($drained->call('wait'), 'f', 'nor for a paused snapshot');
	$drained->call('snapshot_resume');
	$drained->catch_up;
	$old->stop;
};

subtest 'pg_upgrade' => sub {
	if ($keeps_slots)
	{
		like(pg_upgrade_error('--check'), qr/invalid_logical_slots/, 'refuses a slot that is behind');
		$old->start;
		$behind->drop_slot;
		$old->allow_plugin;
		$drained->catch_up;
		$spooled->advance_slot;
		$old->stop;
	}
	is(pg_upgrade_error(), '', 'succeeds');
};

$new->start;
$_ = $_->on($new) for $drained, $behind, $spooled;

subtest 'the drained pipeline' => sub {
	$drained->stops_with('identity_changed', 'no strategy passes over the change of cluster');
	is_deeply($new->slot_names, [ map { $_->slot_name } $drained, $keeps_slots ? $spooled : () ],
		'it has a slot, for cdc_emit()');
	is($new->log_text =~ /has a new slot/ ? 'new' : 'kept', $keeps_slots ? 'kept' : 'new', 'kept, from 17 on');
	ok(!application_can_insert($new, 100), 'the application is still locked out');
	$drained->sql(q{SELECT cdc_resolve(name, 'adopt') FROM cdc_status() WHERE state = 'failed'});
	$drained->catch_up;

	$new->sql('ALTER DATABASE shop CONNECTION LIMIT -1');
	application_can_insert($new, 3);
	$drained->sql($drained->emit_sql('after'));
	$drained->delivers_items([ 1 .. 3 ], 'no change is lost or repeated');
	$drained->has_events([qw(before after)], 'nor an outbox event');
	is_deeply(ids_read($drained->records('big')), [ 1 .. 6 ], 'a finished snapshot is not repeated');

	my $ids = event_ids($drained->records('items'));
	is_deeply($ids, [ sort @$ids ], 'event ids still sort in commit order');
	is(scalar $drained->history('gap'), 1, 'history notes the WAL that cannot be read');
	is($drained->status->{epoch}, 2, 'in a new epoch');
	$drained->call('verify');
	is_deeply([ grep { !$_->{ok} } values %{ $drained->catch_up->check } ],
		[], 'cdc_check() finds nothing, once cdc_verify() has shown that nothing was lost');
};

subtest 'the pipeline that was behind' => sub {
	my $delivered = $behind->stored_offset->{lsn};

	$behind->call('resume');
	$behind->stops_with('identity_changed');
	$behind->follow_hint(qr/adopt/)->delivers_items([1], 'what it had not delivered is lost');
	is_deeply([ map { $_->{from_lsn} } $behind->history('gap') ], [$delivered], 'as history says');
	$behind->call('snapshot');
	is_deeply(ids_read($behind->delivered('items')), [ 1 .. 3 ], 'a snapshot sends the rows');
};

subtest 'the pipeline with a spool' => sub {
	end_outage($spooled);
	$spooled->call('resume');
	$spooled->stops_with('identity_changed');
	$spooled->follow_hint(qr/'adopt'/)
	  ->delivers_items([ 1, 2, $keeps_slots ? 3 : () ], 'the spool is sent, once');
	is(scalar $spooled->history('gap'), 1, 'and the gap follows it');
};

done_testing();
