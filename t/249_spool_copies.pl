# A spool on a promoted standby, a restored server, a clone, and in a copied or dumped database.
use strict;
use warnings;

use File::Path qw(remove_tree);
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Spool;
use OutboxCdc::Standby;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $ITEMS = 'CREATE TABLE items (id int PRIMARY KEY)';

my $east = OutboxCdc::Cluster->start_new('east', 'synchronous_commit = local', 'hot_standby_feedback = on');
my $west;
my %at;

sub create
{
	my ($node, $label, %options) = @_;
	my $database = delete $options{database} // 'postgres';

	return $node->create_pipeline(
		label => $label,
		database => $database,
		tables => ['items'],
		options => { spool_early(), %options });
}

# As Patroni does it. The standby must be stopped.
sub copy_slot
{
	my ($pipeline) = @_;

	$east->sql('CHECKPOINT');
	return system_or_bail('cp', '-a', $east->data_dir . '/pg_replslot/' . $pipeline->slot_name,
		$west->data_dir . '/pg_replslot');
}

subtest 'a failover' => sub {
	my $syncs_slots = $east->pg_version >= 17;

	$east->sql($ITEMS);
	$west = start_standby($east, 'west', $syncs_slots ? 'sync_replication_slots = on' : ());
	my $exact = create($east, 'exact', delivery => 'exactly_once', $syncs_slots ? ('slot.failover' => 'true') : ());
	my ($slotless, $ahead) = map { create($east, $_) } qw(slotless ahead);
	my @all = ($exact, $slotless, $ahead);

	$east->sql('INSERT INTO items VALUES (1)');
	$_->catch_up for @all;
	spool_in_outage(\@all);

	my $receiver = $west->sql('SELECT pid FROM pg_stat_wal_receiver');
	my $passed = 'count(*) FROM pg_replication_slots WHERE confirmed_flush_lsn >';

	$east->wait_for_catchup($west, 'flush', $east->wal_end);
	kill 'STOP', $receiver;
	$at{2} = spool_segment(\@all, 'INSERT INTO items VALUES (2)');
	spool_segment(\@all, q{DO $$BEGIN PERFORM pg_logical_emit_message(true, 'other', repeat('x', 10000)); END$$});
	is($east->sql("SELECT $passed '$at{2}'"), 0, 'slots wait for an asynchronous standby');
	spool_all($_) for @all;
	is($east->sql("SELECT $passed '$at{2}'"), 3, 'unless it is far behind');
	kill 'CONT', $receiver;

	$east->set('synchronous_standby_names', 'west');
	spool_all($exact);
	wait_until('the standby has the slot', sub { $west->reload; safety($exact->on($west)) eq 'safe undecided' })
	  if $syncs_slots;

	# The standby gets the commit of item 3, but not its segment.
	my $locker = $east->session;
	$locker->query_safe('BEGIN; LOCK outbox_cdc.spool_segment IN SHARE MODE');
	$at{3} = $east->sql('BEGIN; INSERT INTO items VALUES (3); SELECT pg_current_wal_insert_lsn(); COMMIT');
	$_->wait_for_status({ state => 'retrying' }) for @all;
	$east->wait_for_catchup($west, 'flush', $east->wal_end);
	$east->wait_for(q{count(*) > 0 FROM pg_locks WHERE NOT granted});
	$west->stop;
	$locker->quit;
	$east->wait_for("count(*) > 0 FROM outbox_cdc.spool WHERE end_lsn > '$at{3}'");
	is($east->sql("SELECT count(*) FROM pg_replication_slots WHERE confirmed_flush_lsn > '$at{3}'"),
		0, 'no slot passes a segment that the synchronous standby lacks');
	copy_slot($exact) unless $syncs_slots;

	$east->require_no_standby;
	$east->wait_for("count(*) = 3 FROM pg_replication_slots WHERE confirmed_flush_lsn > '$at{3}'");
	$ahead->call('pause');
	copy_slot($ahead);
	$east->stop('immediate');
	$west->start;
	is(safety($exact->on($west)), 'unsafe undecided', 'cdc_check() finds the copy usable');
	$west->promote;
	$_ = $_->on($west) for $exact, $slotless, $ahead;
	$west->sql('INSERT INTO items VALUES (4)');
	spool_all($exact);
	end_outage($exact, $slotless, $ahead);

	$exact->delivers_items([ 1 .. 4 ], 'with the slot, nothing is lost or repeated');
	is_deeply($exact->history_kinds, [], 'and nothing stops');
	$ahead->stops_with('slot_ahead_of_offset', 'a standby that lacks what the slot has passed stops');
	$slotless->stops_with('slot_missing');
	$slotless->follow_hint(qr/accept_gap/)->delivers_items([ 1, 2 ], 'without it, the spool is still sent');
	is_deeply(gaps_cover($slotless, \%at), ['3'], 'and the gap follows it');
	$west->sql('SELECT cdc_drop(name) FROM cdc_status(); TRUNCATE items');
};

subtest 'a clone, and a server that is restored in place' => sub {
	my $pipeline = create($west, 'restored', 'spool.after.size' => '1GB', format => 'cloudevents');
	my $spooled = create($west, 'spooled');
	my $drained = create($west, 'drained', 'spool.after.size' => '1GB', 'message.prefix.include.list' => 'note');
	my $snapshot = $west->backup_dir . '/snapshot';

	$west->sql('INSERT INTO items VALUES (1)');
	$_->catch_up for $pipeline, $spooled, $drained;
	$_->call('alter', { 'kafka.bootstrap.servers' => OutboxCdc::Broker::unused_address() })
	  for $pipeline, $drained;
	spool_in_outage([$spooled], 'INSERT INTO items VALUES (2)');
	$west->stop;
	$west->backup_fs_cold('snapshot');
	$west->start;
	$west->write_unrelated_megabytes(1);
	$west->sql('INSERT INTO items VALUES (3)');
	end_outage($pipeline, $spooled);
	$_->catch_up for $pipeline, $spooled;

	# A drain that stops at damage leaves an offset which names no WAL record.
	$drained->call('alter', { spool_early() });
	spool_all($drained);
	spool_segment([$drained], q{DO $$BEGIN PERFORM pg_logical_emit_message(true, 'note', ''); END$$}) for 1 .. 2;
	$west->sql(
		"DELETE FROM outbox_cdc.spool_segment WHERE (pipeline, number) =
		   (SELECT pipeline, next_segment - 1 FROM outbox_cdc.spool WHERE pipeline = '@{[ $drained->offset_key ]}')");
	end_outage($drained);
	$drained->stops_with('spool_damaged');

	my $clone = $west->copy_from_backup('clone', 'snapshot');
	$clone->start;
	end_outage($spooled->on($clone));
	$spooled->on($clone)->stops_with('identity_changed', 'the clone stops');
	$spooled->has_items([ 1 .. 3 ], 'and does not send its spool');
	$clone->stop('immediate');

	# The directory keeps its inode. The WAL passes the offset, and the server starts once more.
	$west->stop;
	remove_tree($west->data_dir, { keep_root => 1 });
	system_or_bail('cp', '-a', "$snapshot/.", $west->data_dir);
	chmod 0700, $west->data_dir;
	$west->start;
	$pipeline->wait_for_status({ reason => 'kafka_unreachable' });
	$west->sql('INSERT INTO items VALUES (4)');
	$west->write_unrelated_megabytes(6);
	$west->restart;
	$pipeline->call('alter', { spool_early() });
	spool_all($_) for $pipeline, $spooled;
	end_outage($pipeline, $spooled, $drained);
	like($_->stops_with('identity_changed')->{detail}, qr/beyond all that this server has delivered/,
		'the restore is noticed without the WAL')
	  for $pipeline, $spooled, $drained;

	$pipeline->follow_hint(qr/'adopt'/)->catch_up;
	my @records = $pipeline->records('items');
	is_deeply([ map { $_->key =~ /(\d+)/ } @records ], [ 1, 2, 3, 2, 4 ], 'adopt sends the spool');
	is_deeply([ map { hex substr $_, 0, 8 } @{ event_ids(@records) } ], [ 1, 1, 1, 2, 2 ], 'in the new epoch');
	like($records[-1]->value, qr/"id":"@{[ $records[-1]->event_id ]}"/, 'also where the value has the id');
	$west->sql('SELECT cdc_drop(name) FROM cdc_status()');
	ok($west->wait_for(q{pg_relation_size('outbox_cdc.spool_segment') = 0}), 'the last cdc_drop() returns the space');
};

subtest 'a database that is copied, moved, dumped and dropped' => sub {
	my $dump = $west->basedir . '/dump';

	$west->create_database('shop');
	$west->sql($ITEMS, 'shop');
	my $moved = create($west, 'moved', database => 'shop');
	my @dumped = map { create($west, "dumped_$_", database => 'shop', 'offset.storage' => $_) } qw(kafka none);

	$west->sql('CREATE TABLE big (id int PRIMARY KEY, body text)', 'shop');
	my $large = $west->create_pipeline(label => 'large', database => 'shop', tables => ['big'], options => { spool_early() });
	my $size = q{pg_table_size('outbox_cdc.spool_segment')};

	spool_in_outage([ $moved, @dumped, $large ],
		q{INSERT INTO big SELECT id, string_agg(md5(random()::text), '')
		    FROM generate_series(1, 30) id, generate_series(1, 10000) GROUP BY id});
	%at = (1 => spool_segment([ $moved, @dumped ], 'INSERT INTO items VALUES (1)'));
	is($large->sql("SELECT $size > 4 << 20"), 't', 'a large spool precedes the small ones');
	like(($west->psql('shop', $large->call_sql('drop')))[2], qr/WARNING: .* events in its spool/, 'cdc_drop() warns');
	ok($west->wait_for("$size < 1 << 20", 'shop'), 'and returns its space in spite of them');
	$west->sql('DROP TABLE big', 'shop');

	$west->command_ok([ 'pg_dump', '--format=custom', '--create', "--file=$dump", 'shop' ], 'pg_dump');
	$west->sql(
		"SET allow_in_place_tablespaces = on; CREATE TABLESPACE other LOCATION '';
		 CREATE DATABASE copy TEMPLATE shop; ALTER DATABASE shop SET TABLESPACE other");
	my $copied = $west->pipeline(name => $moved->name, database => 'copy');
	end_outage($copied);
	$copied->stops_with('slot_conflict');
	$moved->has_items([], 'a copy of the database does not send the spool');
	$west->sql('DROP PUBLICATION ' . $_->slot_name, 'copy') for $moved, @dumped;
	is($west->error_of('DROP EXTENSION outbox_cdc', 'copy'), '', 'DROP EXTENSION takes spools along');

	$moved->sql('DROP PUBLICATION ' . $moved->slot_name);
	end_outage($moved);
	$moved->stops_with('publication_missing');
	$moved->sql("CREATE PUBLICATION @{[ $moved->slot_name ]} FOR TABLE items WITH (publish = '')");
	$moved->call('resume');
	$moved->delivers_items([1], 'the spool outlasts a move, and the loss of the publication');

	$west->sql('DROP DATABASE shop');
	$west->command_ok([ 'pg_restore', '--exit-on-error', '--create', '--dbname=postgres', $dump ], 'pg_restore');
	for my $pipeline (@dumped)
	{
		$pipeline->stops_with('slot_missing');
		end_outage($pipeline);
		$pipeline->call('resolve', 'accept_gap');
		$pipeline->delivers_items([], 'a dump has no spool');
		is_deeply(gaps_cover($pipeline, \%at), ['1'], 'and the gap covers what that had');
	}
};

done_testing();
