# The rows of tables that OutboxCdc::Pipeline::create_outbox_table made, by their keys.
package OutboxCdc::Outbox;

use strict;
use warnings;

use Exporter qw(import);
use OutboxCdc::Wait;
use Test::More;

our @EXPORT = qw(insert_sql keys_in comes_to_hold);

sub insert_sql
{
	my ($table, @keys) = @_;
	return "INSERT INTO $table (aggregateid) VALUES " . join ', ', map { "('$_')" } @keys;
}

# Sorted.
sub keys_in
{
	my ($node, $table) = @_;
	return [
		split /\n/, $node->safe_psql('postgres', "SELECT aggregateid FROM $table ORDER BY 1") ];
}

# Asserts that clean-up leaves these rows, once it has left no more than that many.
sub comes_to_hold
{
	my ($node, $table, $keys, $test_name) = @_;

	eventually(sub { $node->safe_psql('postgres', "SELECT count(*) FROM $table") <= @$keys });
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(keys_in($node, $table), [ sort @$keys ], $test_name);
}

1;
