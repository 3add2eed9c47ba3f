# Errors that Event Hubs gives for a batch, and that are no record's fault. A proxy injects them.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Proxy;
use OutboxCdc::Spool;
use Test::More;

my $ROWS = 20;

my $proxy = OutboxCdc::Proxy->with_private_broker;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY, body text)');

# The topics of its tables start with "refused".
sub start_pipeline
{
	my ($label, %options) = @_;

	return $node->create_pipeline(
		label => $label,
		broker => $proxy->broker,
		tables => ['items'],
		options => {
			spool_early(),
			'errors.policy' => 'dead_letter',
			topic => 'refused.{prefix}',
			%options
		});
}

sub replace_rows
{
	return $node->sql(
		"DELETE FROM items;
		 INSERT INTO items SELECT id, repeat('x', 500) FROM generate_series(1, $ROWS) id");
}

sub delivers_all
{
	my ($pipeline) = @_;
	my $name = $pipeline->name;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(scalar letters($pipeline), 0, "$name has no dead letter");
	is_deeply(ids_in($proxy->broker->records("refused.$name")), [ 1 .. $ROWS ], 'and all arrives');
	$pipeline->call('drop');
	return;
}

subtest 'throttling' => sub {
	$proxy->start('throttle', 'refused.');
	my @pipelines = map { start_pipeline($_, delivery => $_) } qw(at_least_once exactly_once);

	replace_rows();
	$_->reaches_status({ state => 'retrying', reason => 'kafka_throttled', hint => qr/capacity/ },
		$_->name . ' says why it waits')
	  for @pipelines;
	spool_all($pipelines[0]);

	$proxy->start('throttle', 'outbox_cdc.offsets.');
	my @starting = map {
		$node->pipeline(label => "new_$_", broker => $proxy->broker, options => { delivery => $_ })
	} qw(at_least_once exactly_once);
	$node->sql($_->create_sql) for @starting;
	$_->reaches_status({ reason => 'kafka_throttled' }, 'also if its offset is refused') for @starting;
	$_->call('drop') for @starting;

	$proxy->start('drop');
	$_->call('resume') for @pipelines;
	delivers_all($_) for @pipelines;
};

subtest 'a codec' => sub {
	$proxy->start('gzip-only', 'refused.');
	my @pipelines = map { start_pipeline("plain_$_", delivery => $_) } qw(at_least_once exactly_once);
	my $chosen = start_pipeline('chosen', 'kafka.compression.type' => 'lz4');

	replace_rows();
	delivers_all($_) for @pipelines;
	like($node->log_text, qr/"$_->{name}" starts again: .*no longer compressed/, 'without the default')
	  for @pipelines;

	$chosen->reaches_status({ reason => 'kafka_codec_refused', hint => qr/kafka\.compression\.type/ },
		"the user's choice is not overruled");
	spool_all($chosen);
	$chosen->call('alter', { 'kafka.compression.type' => 'gzip' });
	delivers_all($chosen);
};

done_testing();
