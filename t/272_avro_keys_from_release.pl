# The last release spelled some Avro schemas otherwise, and a schema's id is among a key's bytes.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Registry;
use OutboxCdc::Release;
use Test::More;

my $ROWS = 10;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Release->start_released('main');
my $fresh = OutboxCdc::Cluster->start_new('fresh');
my %options = ($registry->options, defaults => 'debezium', 'topic.prefix' => "shop_$$");
my @tables = qw(prices ratios taken_over);

$_->sql(
	'CREATE TABLE prices (id numeric(10) PRIMARY KEY, n int);
	 CREATE TABLE ratios (id real PRIMARY KEY DEFAULT 0.1, n int);
	 CREATE TABLE taken_over (LIKE prices INCLUDING ALL)')
  for $node, $fresh;

# This version spells as AvroConverter does, so it can play the connector that came before.
my $connector = $fresh->create_pipeline(label => 'connector', tables => ['taken_over'], options => \%options);
$fresh->sql("INSERT INTO taken_over SELECT generate_series(1, $ROWS)");
$connector->catch_up->call('drop');

my $pipeline = $node->create_pipeline(label => 'shop', tables => \@tables, options => \%options);

sub live_keys
{
	my ($table) = @_;
	my %last = map { unpack('H*', $_->key) => $_->value } $pipeline->delivered($table);

	return [ sort grep { defined $last{$_} } keys %last ];
}

$node->sql("INSERT INTO $_ SELECT generate_series(1, $ROWS)") for @tables;
my %before = map { $_ => live_keys($_) } @tables;
is(scalar @{ $before{taken_over} }, 2 * $ROWS, "the release doubles a connector's keys");

# A subject's soft deletion leaves its ids in use.
$registry->delete_subject($pipeline->topic('prices') . '-key');

$node->install_files_of($fresh);
$node->restart;
$node->sql('ALTER EXTENSION outbox_cdc UPDATE');
$node->sql("UPDATE $_ SET n = 1") for @tables;
is_deeply(live_keys($_), $before{$_}, "the keys of $_ do not move") for @tables;

$node->sql("SELECT cdc_verify('$pipeline->{name}', repair => true)");
is_deeply(live_keys('prices'), $before{prices}, 'a repair leaves them too');
is(scalar @{ live_keys('taken_over') }, $ROWS, "and removes the connector's");

done_testing();
