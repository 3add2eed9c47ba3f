# Emitted events that are still in the WAL outlive a crash and a promotion, as the key does.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $primary = OutboxCdc::Cluster->start_small('primary');
my $pipeline =
  $primary->create_pipeline(label => 'recovered', options => { 'outbox.emit' => 'true' });

$pipeline->call('pause');
$primary->sql($pipeline->emit_sql('before the crash'));
$primary->stop('immediate');
$primary->start;
$primary->sql($pipeline->emit_sql('after the crash'));
$pipeline->call('resume');
my @keys = ('before the crash', 'after the crash');
$pipeline->delivers_events(\@keys, 'a crash loses no event');

# A cold copy has the slot, as a standby does whose slots are copied by some tool.
$pipeline->call('pause');
$primary->stop;
$primary->backup_fs_cold('backup');
$primary->start;
my $standby = $primary->copy_from_backup('standby', 'backup', has_streaming => 1);
$standby->start;
like($standby->error_of($pipeline->emit_sql('on the standby')), qr/25006/, 'a standby refuses');

$primary->sql($pipeline->emit_sql('on the old primary'));
$primary->wait_for_catchup($standby);
$primary->stop('immediate');
$standby->promote;
$standby->sql($pipeline->emit_sql('on the new primary'));
$pipeline->on($standby)->call('resume');
$pipeline->on($standby)->delivers_events([ @keys, 'on the old primary', 'on the new primary' ],
	'once promoted, it publishes the events of both');

done_testing();
