# A pipeline that is stopped in the middle of a transaction goes on from that row.
use strict;
use warnings;

use List::Util qw(max);
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my $ROWS = 50_000;

# A stopping worker gives the transaction 1 s to end, and Kafka 1.5 s to acknowledge what is in
# flight. A worker that has used all of that time may leave rows to be sent twice.
my $STOP_SECONDS = 2.5;

# With one frame to each wait, no machine sends the transaction within those seconds.
my %THROTTLE = ('max.queue.size.in.bytes' => 65536, 'kafka.linger.ms' => 25);

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# Returns the seconds that the stop took, or false unless it left more of the transaction sent, but
# not all.
sub stop_midway
{
	my ($pipeline, $stop) = @_;
	my $published = $pipeline->status->{events_published};

	$pipeline->wait_for_status({ events_published => sub { $_[0] > $published } });
	my $taken = seconds_taken($stop);
	my $sent = () = $pipeline->records('items');

	note "after a stop of $taken s, $sent of $ROWS rows are in Kafka";
	return $sent > $published && $sent < $ROWS && $taken;
}

# Stops a new pipeline twice in one transaction. Returns what it delivers and its history, or false
# if a stop came too late, or ran out of time and repeated rows.
sub deliver_with_stops
{
	my ($attempt) = @_;

	$node->sql('SELECT cdc_drop(name) FROM cdc_status(); TRUNCATE items');
	my $pipeline =
	  $node->create_pipeline(label => "partly$attempt", tables => ['items'], options => \%THROTTLE);

	# COPY gives many rows the same LSN.
	$node->sql(join "\n", 'COPY items FROM STDIN;', 1 .. $ROWS, "\\.\n");
	my $pause = stop_midway($pipeline, sub { $pipeline->call('pause') }) or return 0;
	$pipeline->call('resume');
	my $shutdown = stop_midway($pipeline, sub { $node->stop('fast') });
	$node->start;
	return 0 unless $shutdown;

	$pipeline->call('alter', { map { $_ => undef } keys %THROTTLE });
	$node->sql('INSERT INTO items VALUES (0)');
	my $rows = summaries($pipeline->delivered('items'));

	return 0 if @$rows > $ROWS + 1 && max($pause, $shutdown) >= $STOP_SECONDS;
	return { rows => $rows, history => $pipeline->history_kinds };
}

my $outcome = attempt_until('a worker stops midway and in time', \&deliver_with_stops) || {};

ok($outcome->{rows}, 'a pause and a shutdown each stop it in the middle');
is_deeply($outcome->{rows}, inserts(1 .. $ROWS, 0), 'every row arrives once');
is_deeply($outcome->{history}, [], 'with no mismatch');

done_testing();
