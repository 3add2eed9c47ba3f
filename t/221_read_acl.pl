# A repair needs Read on the table's topic, and no right on a group. Without it the rows are sent, and
# the table stays stale with the grant named.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::User;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $user = OutboxCdc::User->new('reader');

$node->sql('CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (1, 1), (2, 2)');
my $pipeline = $node->pipeline(
	tables => ['items'],
	options => { %{ $user->options }, 'snapshot.mode' => 'initial' });
my $topic = $pipeline->topic('items');

$user->allow_pipelines($pipeline->name);
$pipeline->create;

sub table_state { return ($node->rows('SELECT * FROM cdc_tables()'))[0]; }

# Without DescribeConfigs a truncate needs a comparison, which alone can find key 2.
$node->sql('TRUNCATE items; INSERT INTO items VALUES (1, 10)');
is($pipeline->call('wait', "$PostgreSQL::Test::Utils::timeout_default s"), 't', 'the repair ends');
is(table_state()->{sync_state}, 'stale', 'the table stays stale');
like(
	$node->sql(q{SELECT string_agg(concat_ws(' ', detail, hint), ' ') FROM cdc_problems()}),
	qr/topic "\Q$topic\E".* the Read operation/,
	'and the grant is named');

my @records = $pipeline->records('items');
is($records[-1]->summary, 'r {"id":1}', 'the rows have been sent');
is(scalar(grep { !defined $_->value } @records), 0, 'and no key has been deleted on a guess');

$user->allow('topic:' . $pipeline->name . '.*:read');
$node->sql("SELECT cdc_verify('" . $pipeline->name . "', repair => true)");
topic_is_table($pipeline, 'items', 'with Read, a repair removes the key');
$pipeline->reaches_status({ health => 'ok' }, 'and the pipeline is healthy');

done_testing();
