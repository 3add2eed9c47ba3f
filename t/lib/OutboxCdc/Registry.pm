# A test's own schema registry: see test/support/registry.py.
package OutboxCdc::Registry;

use strict;
use warnings;

use Carp qw(croak);
use HTTP::Tiny ();
use IO::Socket::INET ();
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use MIME::Base64 qw(encode_base64);
use OutboxCdc::Consumer;
use OutboxCdc::Wait;
use PostgreSQL::Test::Cluster ();
use PostgreSQL::Test::Utils ();

my @registries;

# It speaks TLS if it asks for anything: a "login" of user:password, a hash of "headers", or a client
# certificate that the file "client_authority" vouches for.
sub start_new
{
	my ($class, %parameters) = @_;
	my $self = bless {
		%parameters,
		dir => PostgreSQL::Test::Utils::tempdir(),
		port => PostgreSQL::Test::Cluster::get_free_port() }, $class;

	$self->{headers}{Authorization} = 'Basic ' . encode_base64($self->{login}, '') if $self->{login};
	$self->{has_tls} = $self->{headers} || $self->{client_authority};
	$self->_create_certificate if $self->{has_tls};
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
	return ($self->{has_tls} ? 'https' : 'http') . "://127.0.0.1:$self->{port}";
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

	push @arguments, '--certificate', $self->certificate, '--key', "$self->{dir}/key.pem"
	  if $self->{has_tls};
	push @arguments, '--client-authority', $self->{client_authority} if $self->{client_authority};
	push @arguments, '--header', $_, $self->{headers}{$_} for keys %{ $self->{headers} // {} };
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

# Takes the schema's text, and returns its id.
sub register
{
	my ($self, $subject, $schema) = @_;
	return $self->_request('POST', "/subjects/$subject/versions", { schema => $schema })->{id};
}

sub delete_subject { my ($self, $subject) = @_; return $self->_request('DELETE', "/subjects/$subject"); }
sub set_mode { my ($self, $mode) = @_; return $self->_request('PUT', '/mode', { mode => $mode }); }

# It answers the next request with HTTP 429, and a Retry-After of that many seconds.
sub ask_for_pause
{
	my ($self, $seconds) = @_;
	return $self->_request('PUT', '/test/pause', { seconds => $seconds });
}

sub requests_during_pause { my ($self) = @_; return $self->_request('GET', '/test/pause')->{early_requests}; }

END
{
	local $? = $?;
	$_->stop for @registries;
}

1;
