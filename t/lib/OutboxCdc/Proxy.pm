# One of the proxies in test/support, before a broker on loopback.
package OutboxCdc::Proxy;

use strict;
use warnings;

use IPC::Run ();
use OutboxCdc::Broker;
use OutboxCdc::Consumer qw(python_command);
use OutboxCdc::Wait;
use PostgreSQL::Test::Cluster;

my @proxies;

END { local $? = $?; $_->stop for @proxies; }

# Only reserves its port. Clients use it for no more than finding the broker.
sub new
{
	my ($class, $broker) = @_;
	my $self = bless { address => OutboxCdc::Broker::unused_address(), broker => $broker }, $class;

	push @proxies, $self;
	return $self;
}

# With a broker of its own, which sends every client to the proxy.
sub with_private_broker
{
	my ($class) = @_;
	my $self = $class->new;

	local $ENV{OUTBOX_CDC_KAFKA_PORT} = PostgreSQL::Test::Cluster::get_free_port();
	$self->{broker} =
	  OutboxCdc::Broker->start_private('advertised.listeners=PLAINTEXT://' . $self->address);
	return $self;
}

sub address { my ($self) = @_; return $self->{address}; }
sub broker { my ($self) = @_; return $self->{broker}; }

# Takes the place of whichever program was running.
sub start
{
	my ($self, $program, @arguments) = @_;
	my @ports = map { /(\d+)$/ } $self->address, $self->broker->address;

	$self->stop;
	$self->{printed} = '';
	$self->{process} =
	  IPC::Run::start(python_command($program, @ports, @arguments),
		'>', \$self->{printed});
	return $self->wait_for('listening');
}

sub stop
{
	my ($self) = @_;
	my $process = delete $self->{process};

	$process->kill_kill if $process;
	return;
}

# Returns the first of these words that it has printed.
sub wait_for
{
	my ($self, @words) = @_;
	my $pattern = join '|', @words;

	return wait_until("the proxy prints $pattern",
		sub { $self->{process}->pump_nb; ($self->{printed} =~ /($pattern)/)[0] });
}

1;
