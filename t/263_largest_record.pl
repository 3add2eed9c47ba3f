# With default settings on both sides, we send the largest record that Java's producer would.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

# Java's max.request.size, less what it allows for the batch, the record and the two lengths.
my $JAVAS_LARGEST = 1_048_576 - 61 - 21 - 4;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY, body text)');
my $pipeline =
  $node->create_pipeline(tables => ['items'], options => { 'kafka.compression.type' => 'none' });

# A header has two lengths, of a byte each.
sub size_of
{
	my ($record) = @_;
	return length join '', $record->key, $record->value, map { ".$_" } %{ $record->{headers} };
}

$node->sql("INSERT INTO items VALUES (1, '')");
my $room = $JAVAS_LARGEST - size_of($pipeline->delivered('items'));

$node->sql("INSERT INTO items VALUES (2, repeat('x', $room))");
cmp_ok(size_of(($pipeline->delivered('items'))[-1]), '>=', $JAVAS_LARGEST - 2, 'it arrives');

done_testing();
