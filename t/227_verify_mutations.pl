# No bytes in a topic make a comparison fail, or show in the log. SEED chooses other mutations.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Registry;
use OutboxCdc::Types;
use Test::More;

my $MUTANTS = $ENV{MUTANTS} // 5000;
my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');
my @columns = grep { "@$_" !~ /8192/ } sample_columns($node);
my %tables = (
	plain => { topic => '{prefix}.all', 'key.enforce.uniqueness' => 'true' },
	avro => { format => 'avro' },
	layered => {
		format => 'cloudevents',
		flatten => 'true',
		'delete.tombstone.handling.mode' => 'rewrite',
		map { ("$_.schemas.enable" => 'true') } qw(key value) });
my $pipeline = $node->pipeline(options => { 'schema.registry.url' => $registry->url });
my ($name, $broker) = ($pipeline->name, $pipeline->{broker});

for my $table (keys %tables)
{
	$node->sql("CREATE TABLE $table (id int, word text, f float8, p pair, "
		  . join(', ', map { "c$_ $columns[$_][0]" } 0 .. $#columns)
		  . ', PRIMARY KEY (id, word, f, p))');
}
$node->sql(join ';', 'BEGIN', $pipeline->create_sql,
	(map { $pipeline->call_sql('add_table', $_, $tables{$_}) } keys %tables), 'COMMIT');
$pipeline->catch_up;
for my $table (keys %tables)
{
	$node->sql(
		join ';',
		map {
			my $row = $_;
			"INSERT INTO $table VALUES ($row, 'confidential', 0.5, ROW(1, '{a}'), "
			  . join(', ', map { $_->[$row] } @columns) . ')'
		} 1 .. 3);
}
$pipeline->catch_up;

srand($ENV{SEED} // 1);
my @pieces = (
	(split //, '"\\{}[],: '), qw(\u \uD83D \uDE00 \u0000 \uZZZZ null "after": "payload":{ "data":{),
	"\0", "\x01", "\x80", "\xFF" x 9 . "\x01", "\xFE\xFF\xFF\xFF\x0F", '[' x 2000, '{"a":' x 2000);

# An Avro schema's id is mostly spared, or few mutants would get past it.
sub mutant
{
	my ($bytes) = @_;

	for (0 .. rand 3)
	{
		my $spared = $bytes =~ /^\0..../s && rand() < 0.99 ? 5 : 0;
		my $at = $spared + int rand(length($bytes) - $spared + 0.5);
		my $choice = rand;

		if ($choice < 0.4) { substr($bytes, $at, 1, chr int rand 256); }
		elsif ($choice < 0.8) { substr($bytes, $at, rand 3, $pieces[ rand @pieces ]); }
		else { substr($bytes, $at, $choice < 0.9 ? rand 20 : length $bytes, ''); }
	}
	return $bytes;
}

for my $table (sort keys %tables)
{
	my $topic = $table eq 'plain' ? "$name.all" : $pipeline->topic($table);
	my @records = $broker->records($topic);

	$broker->produce(
		$topic,
		map {
			my $record = $records[ rand @records ];
			[ $_ % 10 ? mutant($record->key) : $record->key, $_ % 2 ? mutant($record->value) : $record->value ]
		} 1 .. $MUTANTS);
}

sub verify
{
	my ($repair) = @_;

	$node->sql("SELECT cdc_verify('$name', repair => $repair)");
	$pipeline->catch_up;
	return $node->rows('SELECT * FROM cdc_tables() ORDER BY tbl::text');
}

ok($_->{extra} > 0 && $_->{foreign_keys} > 0, "$_->{tbl}: some mutants pass for ours, and some do not")
  for verify('true');
is("@$_{qw(missing different extra)}", '0 0 0', "$_->{tbl} is repaired") for verify('false');
unlike($node->log_text =~ s/^.*(statement|STATEMENT):.*$//mgr, qr/confidential|ERROR/,
	'with no error, and no row in the log');

done_testing();
