# A pipeline that is stopped in the middle of a transaction goes on from that row.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $ROWS = 50_000;

my $node = OutboxCdc::Cluster->start_new('main');
$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# The transaction must outlast the second that a stopping worker gives it, while what is in flight
# must still drain before the worker leaves: a slower Kafka would get some rows twice.
my %throttle = ('max.queue.size.in.bytes' => 65536, 'kafka.linger.ms' => 25);
my $pipeline = $node->create_pipeline(tables => ['items'], options => \%throttle);

sub is_partly_sent_after
{
	my ($stop) = @_;
	my $published = $pipeline->status->{events_published};

	$pipeline->wait_for_status({ events_published => sub { $_[0] > $published } });
	$stop->();
	my $sent = () = $pipeline->records('items');
	return ok($sent > $published && $sent < $ROWS, "$sent of $ROWS rows are in Kafka");
}

# COPY gives many rows the same LSN.
$node->sql(join "\n", 'COPY items FROM STDIN;', 1 .. $ROWS, "\\.\n");
is_partly_sent_after(sub { $pipeline->call('pause') });
$pipeline->call('resume');
is_partly_sent_after(sub { $node->stop('fast') });
$node->start;

$pipeline->call('alter', { map { $_ => undef } keys %throttle });
$node->sql('INSERT INTO items VALUES (0)');
$pipeline->delivers_items([ 1 .. $ROWS, 0 ], 'every row arrives once');
is_deeply($pipeline->history_kinds, [], 'with no mismatch');

done_testing();
