# Our Avro schemas have the text that Confluent's AvroConverter gives the same Connect schemas, with
# the same order of members. A registry then gives a pipeline the ids that it gave the connector before it.
use strict;
use warnings;

use FindBin qw($RealBin);
use JSON::PP ();
use OutboxCdc::Cluster;
use OutboxCdc::Types;
use PostgreSQL::Test::Utils;
use Test::More;

my %MODES = (
	debezium => { defaults => 'debezium' },
	logical => {
		defaults => 'debezium',
		'time.precision.mode' => 'connect',
		'hstore.handling.mode' => 'map',
		flatten => 'true' });

my %recorded = slurp_file("$RealBin/data/avro_converter.txt") =~ /^([^#\s]+) (.*)/mg;
my $node = OutboxCdc::Cluster->start_new('main');

# Cuts the text up, so that a failure shows what differs. A registry does not see how a string was escaped.
sub fields_of
{
	my ($schema) = @_;
	my $json = JSON::PP->new->utf8->allow_nonref;

	return [ split /(?=\{"name":)/, $schema =~ s/("(?:[^"\\]|\\.)*")/$json->encode($json->decode($1))/ger ];
}

# docs/reference/formats.md says why these differ, and Debezium has no composites.
my @types = grep { !/^pair|\(3,-2\)|'NaN'/ } map { $_->[0] } sample_columns($node);

push @types, 'real DEFAULT 0.1', 'numeric(5,2) DEFAULT 0', 'numeric(5,2)[]', "date DEFAULT '2024-01-02'";
$node->sql('CREATE TABLE kinds (id numeric(10) PRIMARY KEY, '
	  . join(', ', map { "c$_ $types[$_]" } 0 .. $#types) . ')');

for my $mode (sort keys %MODES)
{
	my $pipeline = $node->create_pipeline(
		label => $mode,
		tables => ['kinds'],
		options => { %{ $MODES{$mode} }, 'topic.prefix' => 'shop' });

	for my $part (qw(key value))
	{
		my ($connect, $avro) =
		  map { $node->sql("SELECT cdc_schema('$pipeline->{name}', 'kinds', '$_', '$part' = 'key')") } qw(connect avro);

		append_to_file("$PostgreSQL::Test::Utils::log_path/connect_schemas.txt", "$mode.$part $connect\n");
		is_deeply(fields_of($avro), fields_of($recorded{"$mode.$part"}), "the $part in mode $mode");
	}
	$pipeline->call('drop');
}

done_testing();
