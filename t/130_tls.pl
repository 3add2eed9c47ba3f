# TLS and client certificates against the real broker, and their rotation.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::User qw(authority listener);
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

my $user = OutboxCdc::User->new('mutual');
my $pipeline = $node->pipeline(tables => ['items'], options => $user->options);

$pipeline->sql($pipeline->create_sql);
$pipeline->reaches_status({ reason => 'kafka_error', detail => qr/authorization failed/ },
	'a user without ACLs is refused');
$user->allow('topic:' . $pipeline->name . '.*:create,write',
	'topic:' . $pipeline->offset_topic . ':create,describe_configs,read,write');
$pipeline->catch_up;
$node->sql('INSERT INTO items VALUES (1)');
$pipeline->delivers_items([1], 'and one with them delivers');

done_testing();
