# The command in a hint works as soon as the status shows it, and can be corrected while it waits.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(label => 'unsettled', tables => ['items']);

# With no worker, nothing turns the lost slot into a failure.
$node->set('outbox_cdc.enabled', 'off');
$pipeline->wait_for_status({ worker_pid => undef });
$pipeline->drop_slot;
$node->sql('INSERT INTO items VALUES (1)');
is($pipeline->status->{reason}, 'slot_missing', 'the status reports the lost slot');
$pipeline->follow_hint(qr/accept_gap/);
is($node->error_of($pipeline->call_sql('resolve', 'resnapshot')), '', 'a second thought is taken');

$node->set('outbox_cdc.enabled', 'on');
$pipeline->wait_for_status({ state => 'streaming' });
is_deeply([ map { $_->after->{id} } $pipeline->delivered('items') ], [1], 'and carried out');
like($node->error_of($pipeline->call_sql('resolve', 'accept_gap')),
	qr/55000/, 'a pipeline that streams has nothing to resolve');

done_testing();
