# Stale tables and their repairs, as a user follows them.
package OutboxCdc::Stale;

use strict;
use warnings;

use Exporter qw(import);
use OutboxCdc::Wait;

our @EXPORT = qw(table_row wait_for_sync_state create_filled rows_sent throttle);

# A table's row of cdc_tables(), as a hash.
sub table_row
{
	my ($pipeline, $table) = @_;
	my ($row) = $pipeline->{node}->rows(
		"SELECT * FROM cdc_tables() WHERE name = '@{[ $pipeline->name ]}' AND tbl = '$table'::regclass",
		$pipeline->{database});

	return $row // {};
}

# Does not call cdc_wait(), which would hurry a repair. Returns the row.
sub wait_for_sync_state
{
	my ($pipeline, $table, $state) = @_;

	return wait_until(
		"$table is $state",
		sub {
			my $row = table_row($pipeline, $table);
			return $row->{sync_state} eq $state && $row;
		});
}

# Creates tables with the columns "id" and "v", and this many rows each.
sub create_filled
{
	my ($node, $rows, @tables) = @_;

	return $node->sql(
		join ';',
		map {
			"CREATE TABLE $_ (id int PRIMARY KEY, v int);
			 INSERT INTO $_ SELECT g, g FROM generate_series(1, $rows) g"
		} @tables);
}

# How many rows snapshots and repairs have sent to a table's topic.
sub rows_sent
{
	my ($pipeline, $table) = @_;
	return scalar grep { $_->summary =~ /\Ar / } $pipeline->records($table);
}

# Makes jobs read a row or two each second, or with a false argument lifts that limit.
sub throttle
{
	my ($pipeline, $is_slow) = @_;
	return $pipeline->call('alter', { 'snapshot.max.rows.per.second' => $is_slow ? 2 : 0 });
}

1;
