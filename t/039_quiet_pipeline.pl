# A pipeline on a quiet table lets go of other tables' WAL, and then does nothing.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime);

my $MB = 1024 * 1024;

# Longer than the interval at which a worker would write WAL or an offset.
my $QUIET_SECONDS = 6;

my $node = OutboxCdc::Cluster->start_small('main', 'autovacuum = off');
$node->sql('CREATE TABLE items (id int PRIMARY KEY); CREATE DATABASE other');

# Two, since each reads the WAL that the other writes.
my @pipelines = map { $node->create_pipeline(label => $_, tables => ['items']) } qw(one two);

# It would move restart_lsn for us in the end, by logging the running transactions.
my $writer =
  $node->sql(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'background writer'});
send_signal('STOP', $writer);

for my $database (qw(postgres other))
{
	$node->write_unrelated_megabytes(16, $database);
	$_->reaches_status({ retained_wal_bytes => sub { $_[0] < 3 * $MB } },
		"the WAL of database $database is let go")
	  for @pipelines;
}

my ($last_seen, $since) = ('', 0);
ok( eventually(
		sub {
			my $seen = join ' ', $node->lsn('insert'), map { scalar $_->offset_records } @pipelines;
			my $now = clock_gettime(CLOCK_MONOTONIC);

			($last_seen, $since) = ($seen, $now) if $seen ne $last_seen;
			$now - $since > $QUIET_SECONDS;
		}),
	'the WAL and the offset topics come to rest');

send_signal('CONT', $writer);
$node->sql('INSERT INTO items VALUES (1)');
$_->delivers_items([1], 'the pipeline is still there') for @pipelines;

done_testing();
