# The worker hears from Kafka while it waits for a problem to be stored. What it hears then is not
# the fault of the change that raised the problem.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	'CREATE TABLE large (id int PRIMARY KEY, body text); CREATE TABLE emptied (id int PRIMARY KEY)');
my $pipeline = $node->create_pipeline(tables => [qw(large emptied)], options => { flatten => 'true' });
my $locker = $node->session;

configure_topic($pipeline->topic('large'), 'max.message.bytes=2000');
$pipeline->call('pause');
$node->sql('INSERT INTO large VALUES (1, ' . noise(20_000) . ')');
$node->sql('TRUNCATE emptied');
$locker->query_safe('BEGIN; LOCK outbox_cdc.problem IN SHARE MODE');
$pipeline->call('resume');
$node->wait_for_log(qr/refused/);
$locker->query_safe('COMMIT');
$locker->quit;

my $status = $pipeline->wait_for_status({ reason => 'event_blocked' });
is($status->{blocked_table}, 'large', 'the refused record is blamed');
$pipeline->follow_hint(qr/cdc_skip/)->catch_up;
is($node->sql(q{SELECT tbl FROM cdc_problems() WHERE reason = 'unpublished_change'}),
	'emptied', 'skipping it lets the truncate be reported');

done_testing();
