# Waiting on conditions. PG_TEST_TIMEOUT_DEFAULT sets the patience, in seconds.
package OutboxCdc::Wait;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils ();
use Test::More ();
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

our @EXPORT = qw(eventually wait_until seconds_taken attempt_until);

my $POLL_SECONDS = 0.05;
my $ATTEMPTS = 5;

# Returns the condition's first true value, or false once patience has run out.
sub eventually
{
	my ($condition) = @_;
	my $deadline = clock_gettime(CLOCK_MONOTONIC) + $PostgreSQL::Test::Utils::timeout_default;
	my $result;

	sleep($POLL_SECONDS)
	  while !($result = $condition->()) && clock_gettime(CLOCK_MONOTONIC) < $deadline;
	return $result;
}

# For a step that the rest of a test depends on.
sub wait_until
{
	my ($what, $condition) = @_;
	return eventually($condition) || croak "timed out waiting until $what";
}

sub seconds_taken
{
	my ($action) = @_;
	my $start = clock_gettime(CLOCK_MONOTONIC);

	$action->();
	return clock_gettime(CLOCK_MONOTONIC) - $start;
}

# For a promise that holds only within one of the product's own time limits. An attempt returns
# false if it has run into that limit, and is then made again. A busy machine spoils some attempts,
# but a fault spoils them all. Returns the first true result, or false.
sub attempt_until
{
	my ($what, $attempt) = @_;

	for my $number (1 .. $ATTEMPTS)
	{
		my $result = $attempt->($number);

		return $result if $result;
		Test::More::note("attempt $number has failed to show that $what");
	}
	return 0;
}

1;
