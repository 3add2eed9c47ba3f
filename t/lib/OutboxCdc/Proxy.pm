# A proxy before a broker on loopback: see test/support/request_filters.py.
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

# Takes a filter's name and its topics. A running proxy is replaced.
sub start
{
	my ($self, $filter, @topics) = @_;
	my @ports = map { /(\d+)$/ } $self->address, $self->broker->address;

	$self->stop;
	$self->{printed} = '';
	$self->{process} =
	  IPC::Run::start(python_command('request_filters', @ports, $filter, @topics),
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
