# Pipelines with delivery=exactly_once, and what their Kafka transactions leave in a topic.
package OutboxCdc::ExactlyOnce;

use strict;
use warnings;

use Exporter qw(import);
use OutboxCdc::Wait;

our @EXPORT = qw(
  exactly_once slowly at_full_speed row_ids written_count wait_for_open_transaction
  has_no_open_transaction);

# Some 500 kB a second get through, so that a few thousand rows leave time for a fault.
my %THROTTLE = ('max.queue.size.in.bytes' => 65536, 'kafka.linger.ms' => 250);

sub slowly { return %THROTTLE; }
sub at_full_speed { return { map { $_ => undef } keys %THROTTLE }; }

# The parameters for a pipeline on one table. Takes more options.
sub exactly_once
{
	my ($table, %options) = @_;
	return (
		label => $table,
		tables => [$table],
		options => { delivery => 'exactly_once', %options });
}

# Repeats are left in.
sub row_ids
{
	my (@records) = @_;
	return [ map { $_->value =~ /"after":\{"id":(\d+)/ } @records ];
}

# With the records of open and aborted transactions.
sub written_count
{
	my ($pipeline, $table) = @_;
	my @records = $pipeline->{broker}->records($pipeline->topic($table), 'read_uncommitted');

	return scalar @records;
}

# Takes the written_count() from before the transaction.
sub wait_for_open_transaction
{
	my ($pipeline, $table, $written) = @_;
	return wait_until('Kafka has more records',
		sub { written_count($pipeline, $table) > $written });
}

# An open one would hide a later record from a read_committed consumer. This leaves that record.
sub has_no_open_transaction
{
	my ($pipeline, $table) = @_;
	my $key = 'probe ' . written_count($pipeline, $table);

	$pipeline->{broker}->produce($pipeline->topic($table), [ $key, '{}' ]);
	return scalar grep { $_->key eq $key } $pipeline->records($table);
}

1;
