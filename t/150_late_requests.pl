# A publisher's connections end with a reset, so its requests cannot arrive after its successor's.
use strict;
use warnings;

use Errno qw(ECONNRESET);
use IO::Socket::INET ();
use OutboxCdc::Cluster;
use OutboxCdc::Process;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

# Returns the error that ends the connection, or 0 for an ordinary close.
sub how_it_ends
{
	my ($connection) = @_;
	my $size;

	$connection->blocking(0);
	wait_until('the connection ends',
		sub { $size = sysread $connection, my $bytes, 4096; defined $size ? !$size : !$!{EAGAIN} });
	return defined $size ? 0 : $! + 0;
}

for my $case ([ publisher => 'KILL' ], [ worker => 'TERM' ])
{
	my ($role, $signal) = @$case;

	# It never answers, for a close with unread data would be a reset anyway.
	my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 5, Blocking => 0);
	my $pipeline = $node->pipeline(
		label => $role,
		options => { 'kafka.bootstrap.servers' => '127.0.0.1:' . $listener->sockport });

	$pipeline->sql($pipeline->create_sql);
	my $connection = wait_until('the publisher connects', sub { scalar $listener->accept });

	send_signal($signal, $pipeline->wait_for_status({ "${role}_pid" => qr/\d/ })->{"${role}_pid"});
	is(how_it_ends($connection), ECONNRESET, "SIG$signal to the $role resets the connection");
}

done_testing();
