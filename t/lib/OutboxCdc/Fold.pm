# What a consumer that knows only upsert and tombstone makes of a JSON topic. It shares no code with
# the extension's own comparison.
package OutboxCdc::Fold;

use strict;
use warnings;

use Exporter qw(import);
use JSON::PP ();
use Test::More;

our @EXPORT = qw(fold topic_is_table);

my $json = JSON::PP->new->canonical->utf8->allow_nonref;

sub _payload
{
	my ($bytes) = @_;
	my $value = $json->decode($bytes);

	return join(',', sort keys %$value) eq 'payload,schema' ? $value->{payload} : $value;
}

sub _is_envelope
{
	my ($value) = @_;
	return exists $value->{op} && ref $value->{source};
}

# Takes an array of records, and returns a hash from the bytes of each live key to its row. Envelopes
# and flattened rows are both understood. A delete that no tombstone follows leaves its key live,
# with an undefined row. Options:
#   truncates   a "t" record removes the keys that came before it in its partition
sub fold
{
	my ($records, %options) = @_;
	my %newest;

	for my $record (@$records)
	{
		if (!defined $record->key && $record->summary eq 't null')
		{
			delete @newest{ grep { $newest{$_}->partition == $record->partition } keys %newest }
			  if $options{truncates};
		}
		elsif (defined $record->value) { $newest{ $record->key // 'null' } = $record; }
		else { delete $newest{ $record->key // 'null' }; }
	}

	my %rows = map { $_ => _payload($newest{$_}->value) } keys %newest;
	$_ = $_->{after} for grep { _is_envelope($_) } values %rows;
	return \%rows;
}

# A column that a record lacks is null, and one that the table lacks is left out.
sub _line
{
	my ($row, $columns) = @_;
	return $json->encode({ map { $_ => $row->{$_} } @$columns ? @$columns : keys %$row });
}

# Asserts that, once the pipeline has caught up, the table's topic has one live key for each row of
# the table, with that row, and no other. Takes the options of fold(), and:
#   query   gives the rows as records show them, where to_json() of "SELECT *" does not
#   topic   if it is not the table's usual one
#   key     an array of the columns that every live key must consist of, with its row's values
#   wait    false to look at the topic as it is
sub topic_is_table
{
	my ($pipeline, $table, $test_name, %options) = @_;

	$pipeline->catch_up if $options{wait} // 1;
	my @records = $pipeline->{broker}->records($options{topic} // $pipeline->topic($table));
	my $folded = fold(\@records, %options);
	my @rows =
	  $pipeline->{node}->rows($options{query} // "SELECT * FROM $table", $pipeline->{database});
	my @columns = keys %{ $rows[0] // {} };
	my (%surplus, @faults);

	$surplus{ _line($_, \@columns) }-- for @rows;
	for my $key (sort keys %$folded)
	{
		my $row = $folded->{$key};

		if (!$row) { push @faults, "key $key has a delete and no tombstone"; next; }
		$surplus{ _line($row, \@columns) }++;
		push @faults, "key $key is not that of its row"
		  if $options{key} && $json->encode(_payload($key)) ne _line($row, $options{key});
	}
	push @faults,
	  map { ($surplus{$_} > 0 ? 'only in the topic: ' : 'only in the table: ') . substr $_, 0, 300 }
	  grep { $surplus{$_} } sort keys %surplus;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return 1 if ok(!@faults, $test_name);
	diag join "\n", @faults . ' differences', splice @faults, 0, 20;
	return 0;
}

1;
