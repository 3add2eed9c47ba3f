# In both delivery modes, an event is in Kafka or has one letter, whatever interrupts the pipeline.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Record;
use OutboxCdc::User;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $user = OutboxCdc::User->new('faults');

$node->sql(
	"CREATE TABLE $_ (id int PRIMARY KEY, body text, amount numeric(9, 2) NOT NULL)")
  for qw(items forbidden);
my @pipelines = map {
	$node->pipeline(
		label => "faults_$_",
		tables => [qw(items forbidden)],
		options => {
			%{ $user->options },
			delivery => $_,
			'errors.policy' => 'dead_letter',
			'decimal.handling.mode' => 'precise',
			'before.fillers' => 'true' })
} qw(at_least_once exactly_once);

configure_topic($_->topic('items'), 'max.message.bytes=50000') for @pipelines;
$user->allow('transactional_id:' . $pipelines[1]->offset_topic . '*:write',
	map { ('topic:' . $_->offset_topic . ':all', 'topic:' . $_->topic('items') . ':all') }
	  @pipelines);
$_->create for @pipelines;

# Under exactly_once, repeats are left in, to be noticed.
sub ids_delivered
{
	my ($pipeline, $table) = @_;
	my @records = $pipeline->delivered($table);

	return ids_in(@records) if $pipeline->name =~ /at_least_once/;
	return [ map { $_->key =~ /(\d+)/ } @records ];
}

subtest 'the slot waits for the letter' => sub {
	my $locker = $node->session;

	$locker->query_safe('BEGIN; LOCK outbox_cdc.dead_letter IN SHARE MODE');
	$node->sql("INSERT INTO items VALUES (1, '', 1), (2, @{[ noise(1_200_000) ]}, 2), (3, '', 3)");
	my $committed = $node->wal_end;
	for my $pipeline (@pipelines)
	{
		$pipeline->reaches_status({ reason => 'waiting_for_manager' }, 'the worker waits');
		is($node->sql("SELECT '@{[ $pipeline->slot_position ]}'::pg_lsn < '$committed'"),
			't', 'and the slot with it');
	}
	$node->stop('immediate');
	$locker->{run}->kill_kill;
	$node->start;
	for my $pipeline (@pipelines)
	{
		is(scalar letters($pipeline), 1, 'after a crash there is one letter');
		is_deeply(ids_delivered($pipeline, 'items'), [ 1, 3 ], 'and the other events');
	}
};

# The second letter cannot be stored, so the first is for an event that comes again.
subtest 'an event that comes again' => sub {
	$node->sql(
		"ALTER TABLE outbox_cdc.dead_letter ADD CONSTRAINT full_disk CHECK (size < 1400000);
		 INSERT INTO items VALUES (4, @{[ noise(1_300_000) ]}, 4), (5, '', 5),
		                          (6, @{[ noise(1_500_000) ]}, 6)");
	$_->wait_for_status({ reason => 'waiting_for_manager', dead_letters => 2 }) for @pipelines;
	$_->call('pause') for @pipelines;
	$node->sql('ALTER TABLE outbox_cdc.dead_letter DROP CONSTRAINT full_disk');

	for my $pipeline (@pipelines)
	{
		configure_topic($pipeline->topic('items'), 'max.message.bytes=5000000');
		$pipeline->call('alter', { 'kafka.message.max.bytes' => 5_000_000 });
		$pipeline->call('resume');
		is_deeply(ids_delivered($pipeline, 'items'), [ 1, 3, 5, 6 ], 'is left to its letter');
		$pipeline->call('resend');
		is_deeply(ids_delivered($pipeline, 'items'), [ 1, 3, 5, 6, 2, 4 ], 'which sends it');
	}

	# A commit's marker takes an offset.
	my ($one, $other) = grep { $_->headers->{cdc_resent} } $pipelines[1]->records('items');
	is($other->offset - $one->offset, 2, 'large letters are held and committed one at a time');
};

subtest 'several kinds in one transaction' => sub {
	configure_topic($_->topic('items'), 'max.message.bytes=50000') for @pipelines;
	$node->sql(
		"BEGIN;
		 INSERT INTO items VALUES (7, '', 7), (8, @{[ noise(100_000) ]}, 8), (9, '', 9);
		 INSERT INTO forbidden VALUES (1, 'confidential', 1), (2, '', 2);
		 INSERT INTO items VALUES (10, 'confidential', 'NaN'), (11, '', 11);
		 COMMIT");
	for my $pipeline (@pipelines)
	{
		is_deeply([ sort map { $_->{tbl} } letters($pipeline) ],
			[qw(forbidden forbidden items items)], 'each has one letter');
		is_deeply(ids_delivered($pipeline, 'items'), [ 1, 3, 5, 6, 2, 4, 7, 9, 11 ],
			'the rest of the transaction arrives');

		$user->allow('topic:' . $pipeline->topic('forbidden') . ':all');
		$pipeline->call('resend');
		is_deeply([ map { $_->{tbl} } letters($pipeline) ], [qw(items items)], 'two are held again');
		is_deeply(ids_delivered($pipeline, 'forbidden'), [ 1, 2 ], 'and two are sent');
	}
};

# The standby is asked for after the event has passed, so only the letter can be what it lacks.
subtest 'the slot waits for a synchronous standby to have the letter' => sub {
	my ($pipeline) = @pipelines;
	my $locker = $node->session;

	$locker->query_safe('BEGIN; LOCK outbox_cdc.dead_letter IN SHARE MODE');
	$node->sql(q{INSERT INTO items VALUES (12, '', 'NaN')});
	my $committed = $node->wal_end;
	$pipeline->wait_for_status({ reason => 'waiting_for_manager' });
	$node->require_absent_standby;
	$locker->quit;

	$pipeline->reaches_status({ reason => 'waiting_for_standby', dead_letters => 3 },
		'the letter is stored, and the worker waits');
	is($node->sql("SELECT '@{[ $pipeline->slot_position ]}'::pg_lsn < '$committed'"),
		't', 'and the slot with it');
	$node->require_no_standby;
	$_->catch_up for @pipelines;
};

subtest 'a dump' => sub {
	my $query = 'SELECT event_id, md5(value), tbl FROM outbox_cdc.dead_letter
	              WHERE value IS NOT NULL ORDER BY id';
	my $dump = $node->basedir . '/dump.sql';

	$node->set('outbox_cdc.enabled', 'off');
	$node->run_log([ 'pg_dump', '--file', $dump, 'postgres' ]);
	$node->sql('CREATE DATABASE restored');
	$node->run_log([ 'psql', '-X', '--quiet', '--file', $dump, 'restored' ]);
	my @restored = split /\n/, $node->sql($query, 'restored');
	is(scalar @restored, 6, 'has the letters');
	is_deeply(\@restored, [ split /\n/, $node->sql($query) ], 'as they were');
};

unlike($node->log_text, qr/confidential/, 'the log has no row data');

done_testing();
