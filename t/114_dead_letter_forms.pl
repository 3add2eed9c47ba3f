# Dead letters of Avro records, of deletes from partitions, and of masked rows are sent as they should be.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Consumer;
use OutboxCdc::Poison;
use OutboxCdc::Record;
use OutboxCdc::Registry;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	q{CREATE TABLE notes (id int PRIMARY KEY, body text);
	  CREATE TABLE parted (id numeric(9, 2) PRIMARY KEY, pin text) PARTITION BY LIST (id);
	  CREATE TABLE part (pin text, id numeric(9, 2) NOT NULL);
	  ALTER TABLE parted ATTACH PARTITION part DEFAULT});
my $pipeline = $node->create_pipeline(
	label => 'forms',
	tables => [qw(notes parted)],
	options => {
		$registry->options,
		'errors.policy' => 'dead_letter',
		'decimal.handling.mode' => 'precise',
		'column.mask.with.3.chars' => 'public.parted.pin',
		'kafka.message.max.bytes' => 10_000 });

$pipeline->call('add_table', 'parted', { format => 'json' });
$node->sql(
	"INSERT INTO notes VALUES (1, repeat('x', 20000));
	 INSERT INTO parted VALUES ('NaN', 'confidential');
	 DELETE FROM parted");
is_deeply([ map { $_->{tbl} } letters($pipeline) ], [qw(notes parted parted)], 'each has a letter, in commit order');

$node->sql('ALTER TABLE parted ADD later int DEFAULT 7');
$pipeline->call('alter',
	{ 'kafka.message.max.bytes' => undef, 'decimal.handling.mode' => 'lossless' });
$pipeline->call('resend');
is_deeply(
	[ map { $_->{error} } letters($pipeline) ],
	[ ('the event is older than column "later"') x 2 ],
	'no value is made up for a new column');

my ($notes) = consume('avro', $registry, $pipeline->topic('notes'));
is_deeply([ map { $_->{value}{after}{body} } @$notes ],
	[ 'x' x 20_000 ], 'an Avro record is sent with its schema');

$node->sql('ALTER TABLE parted DROP later');
$pipeline->call('resend');
my @records = $pipeline->delivered('parted');
is_deeply(summaries(@records), [ map { qq[$_ {"id":"NaN"}] } qw(c d tombstone) ],
	"a partition's changes are its root's, and a delete brings its tombstone");
is($records[0]->after->{pin}, '***', 'masks apply');

subtest 'what only a partition has' => sub {
	$node->sql(
		q{CREATE TABLE sales (id int, amount numeric(9, 2) NOT NULL, pin text, card text) PARTITION BY LIST (id);
		  CREATE TABLE older PARTITION OF sales FOR VALUES IN (1, 2, 3, 4) PARTITION BY LIST (id);
		  CREATE TABLE seen PARTITION OF older (PRIMARY KEY (id)) FOR VALUES IN (1);
		  CREATE TABLE kept PARTITION OF older (PRIMARY KEY (id)) FOR VALUES IN (2);
		  CREATE TABLE renamed PARTITION OF older (PRIMARY KEY (id)) FOR VALUES IN (3);
		  CREATE TABLE dropped PARTITION OF older (PRIMARY KEY (id)) FOR VALUES IN (4);
		  INSERT INTO sales VALUES (1, 'NaN', 'confidential', 'confidential')});
	my $sales = $node->create_pipeline(
		label => 'sales',
		tables => ['sales'],
		options => {
			'snapshot.mode' => 'initial',
			'drift.action' => 'report',
			'before.fillers' => 'true',
			'errors.policy' => 'dead_letter',
			'decimal.handling.mode' => 'precise',
			'column.mask.with.3.chars' => 'public.(seen|kept|renamed|dropped).pin',
			'column.exclude.list' => 'public.older.card' });

	$sales->wait_for_status({ dead_letters => 1 });
	$node->sql(q{INSERT INTO sales SELECT generate_series(2, 4), 'NaN', 'confidential', 'confidential'});
	is(scalar letters($sales), 4, 'a row and three changes have letters');
	$node->sql('ALTER TABLE renamed RENAME TO other; DROP TABLE dropped');
	$sales->call('alter', { 'decimal.handling.mode' => 'lossless' });
	$sales->call('resend');

	my @sent = $sales->delivered('sales');
	is_deeply(
		[ map { $_->after } @sent ],
		[ map { { id => $_, amount => 'NaN', pin => '***' } } 1 .. 4 ],
		'its masks apply, also under another name or once it is gone');
	is_deeply([ @{ summaries(@sent) }[ 0 .. 2 ] ], [ 'r {"id":1}', 'c {"id":2}', 'c {"id":3}' ], 'and so does its key');

	$node->sql('CREATE TABLE joined (LIKE sales, PRIMARY KEY (id))');
	$sales->call('add_table', 'joined', { 'column.exclude.list' => 'card' });
	$sales->catch_up;
	$sales->call('alter', { 'decimal.handling.mode' => 'precise' });
	$node->sql(q{ALTER TABLE sales ATTACH PARTITION joined DEFAULT;
		INSERT INTO sales VALUES (5, 'NaN', '', 'confidential')});
	is(scalar letters($sales), 1, 'a partition with options of its own has a letter');
	$node->sql('DROP TABLE joined');
	$sales->call('alter', { 'decimal.handling.mode' => 'lossless' });
	$sales->call('resend');
	like((letters($sales))[0]{error}, qr/filters or a key of its own/, 'which is not sent without them');
	$sales->call('drop');
	$node->wait_for('count(*) = 1 FROM cdc_status()');
};

$node->sql('CREATE TABLE moved (id int PRIMARY KEY, amount numeric(9, 2) NOT NULL)');
$pipeline->call('add_table', 'moved',
	{ format => 'json', 'decimal.handling.mode' => 'precise', 'before.fillers' => 'true' });
$node->sql("INSERT INTO moved VALUES (1, 1); UPDATE moved SET id = 2, amount = 'NaN'");
is_deeply(summaries($pipeline->delivered('moved')),
	inserts(1), 'a change of key that cannot be encoded sends no part of itself');

# The second letter cannot be stored at first, so the change before it is decoded again.
$node->sql(
	"ALTER TABLE outbox_cdc.dead_letter ADD CONSTRAINT full_disk CHECK (size < 1000000);
	 INSERT INTO moved VALUES (3, 'NaN');
	 INSERT INTO notes VALUES (2, repeat('x', 2000000))");
$pipeline->wait_for_status({ reason => 'waiting_for_manager', dead_letters => 2 });
$pipeline->call('pause');
$node->sql('ALTER TABLE outbox_cdc.dead_letter DROP CONSTRAINT full_disk');
$pipeline->call('add_table', 'moved', { format => 'json', 'decimal.handling.mode' => 'lossless' });
$pipeline->call('resume');
is_deeply(summaries($pipeline->delivered('moved')),
	inserts(1), 'a change that has a letter is left to it, though it could now be encoded');
is(scalar letters($pipeline), 3, 'each has one letter');
$pipeline->call('drop');
$node->wait_for('NOT EXISTS (SELECT FROM cdc_status())');
is($node->sql('SELECT count(*) FROM outbox_cdc.dead_letter'), 0, 'cdc_drop() deletes them all');

done_testing();
