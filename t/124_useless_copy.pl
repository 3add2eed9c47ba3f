# A standby is not safe to promote if its copy of the slot needs WAL from before its base backup.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Standby;
use PostgreSQL::Test::RecursiveCopy;
use Test::More;

my $primary = OutboxCdc::Cluster->start_new('primary');
my $pipeline = $primary->create_pipeline(label => 'useless');
my $slot = 'pg_replslot/' . $pipeline->slot_name;

# The pause keeps restart_lsn in a segment before the backup's first.
$pipeline->call('pause');
my $standby = start_standby($primary, 'standby', 'hot_standby_feedback = on');

$standby->stop;
PostgreSQL::Test::RecursiveCopy::copypath($primary->data_dir . "/$slot", $standby->data_dir . "/$slot");
$standby->start;

my $copy = $pipeline->on($standby);
is(safety($copy), 'unsafe unsafe', 'cdc_check() objects');
like($copy->check->{switchover}{detail}, qr/lacks WAL/, 'and says why');

done_testing();
