# A test's own schema registry: see test/support/registry.py.
package OutboxCdc::Registry;

use strict;
use warnings;

use Carp qw(croak);
use HTTP::Tiny ();
use IO::Socket::INET ();
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use OutboxCdc::Consumer;
use OutboxCdc::Wait;
use PostgreSQL::Test::Cluster ();
use PostgreSQL::Test::Utils ();

my @registries;

# With a "login" of user:password, it asks for that and speaks TLS.
sub start_new
{
	my ($class, %parameters) = @_;
	my $self = bless {
		%parameters,
		dir => PostgreSQL::Test::Utils::tempdir(),
		port => PostgreSQL::Test::Cluster::get_free_port() }, $class;

	$self->_create_certificate if $self->{login};
	push @registries, $self;
	$self->start;
	return $self;
}

sub certificate { my ($self) = @_; return "$self->{dir}/certificate.pem"; }

sub _create_certificate
{
	my ($self) = @_;

	return PostgreSQL::Test::Utils::system_or_bail(
		qw(openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1),
		qw(-subj /CN=registry -addext subjectAltName=IP:127.0.0.1),
		'-keyout', "$self->{dir}/key.pem", '-out', $self->certificate);
}

sub url
{
	my ($self) = @_;
	return ($self->{login} ? 'https' : 'http') . "://127.0.0.1:$self->{port}";
}

# For a pipeline.
sub options
{
	my ($self) = @_;
	return (format => 'avro', 'schema.registry.url' => $self->url);
}

# For confluent-kafka's client.
sub client_settings
{
	my ($self) = @_;
	my %secure = ('basic.auth.user.info' => $self->{login}, 'ssl.ca.location' => $self->certificate);

	return { url => $self->url, $self->{login} ? %secure : () };
}

# It keeps its port and its schemas.
sub start
{
	my ($self) = @_;
	my @arguments = ('--port', $self->{port}, '--state', "$self->{dir}/state.json");

	push @arguments, '--login', $self->{login}, '--certificate', $self->certificate, '--key',
	  "$self->{dir}/key.pem"
	  if $self->{login};
	$self->{process} = IPC::Run::start(python_command('registry', @arguments));
	wait_until('the registry listens', sub { IO::Socket::INET->new("127.0.0.1:$self->{port}") });
	return;
}

sub stop
{
	my ($self) = @_;
	my $process = delete $self->{process} or return;

	$process->signal('KILL');
	$process->finish;
	return;
}

# A frozen registry accepts connections and never answers.
sub freeze { my ($self) = @_; return $self->{process}->signal('STOP'); }
sub thaw { my ($self) = @_; return $self->{process}->signal('CONT'); }

sub _request
{
	my ($self, $method, $path, $body) = @_;
	my %content =
	  $body ? (content => encode_json($body), headers => { 'Content-Type' => 'application/json' }) : ();
	my $reply = HTTP::Tiny->new(no_proxy => '127.0.0.1')->request($method, $self->url . $path, \%content);

	$reply->{success} or croak "$method $path failed: $reply->{content}";
	return decode_json($reply->{content});
}

sub subjects { my ($self) = @_; return @{ $self->_request('GET', '/subjects') }; }

sub version_count
{
	my ($self, $subject) = @_;
	return scalar @{ $self->_request('GET', "/subjects/$subject/versions") };
}

sub latest_schema
{
	my ($self, $subject) = @_;
	return JSON::PP->new->decode($self->_request('GET', "/subjects/$subject/versions/latest")->{schema});
}

sub set_compatibility
{
	my ($self, $subject, $level) = @_;
	return $self->_request('PUT', "/config/$subject", { compatibility => $level });
}

END
{
	local $? = $?;
	$_->stop for @registries;
}

1;
