# A user of the shared broker, who may do only what its ACLs allow. See scripts/kafka's --secure.
#
#   my $user = OutboxCdc::User->new('orders');
#   $user->allow('topic:shop.*:create,write', 'transactional_id:shop:write');
#   $node->create_pipeline(options => $user->options);
package OutboxCdc::User;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IPC::Run ();
use OutboxCdc::Broker;
use OutboxCdc::Consumer qw(python_command);
use PostgreSQL::Test::Utils ();

our @EXPORT_OK = qw(authority listener);

sub _dir
{
	return $ENV{OUTBOX_CDC_TEST_KAFKA_DIR}
	  // croak 'OUTBOX_CDC_TEST_KAFKA_DIR is not set; run the tests with scripts/test';
}

# The certificate of the authority that has signed the broker's and all users'.
sub authority { return _dir() . '/tls/ca.crt'; }

# The address for tls, mutual_tls, sasl_plaintext or sasl_ssl.
sub listener
{
	my ($name) = @_;
	return PostgreSQL::Test::Utils::slurp_file(_dir() . "/bootstrap.$name") =~ s/\n\z//r;
}

# One with a certificate, whose name starts with the label. With -1 days, it has expired.
sub new
{
	my ($class, $label, @days) = @_;
	my $self = $class->named("${label}_$$");

	PostgreSQL::Test::Utils::system_or_bail($ENV{OUTBOX_CDC_KAFKA_SCRIPT},
		'certify', _dir(), $self->name, @days);
	return $self;
}

# One without a certificate. For PLAIN, the broker knows ada and bob.
sub named
{
	my ($class, $name) = @_;
	return bless { name => $name }, $class;
}

sub name { my ($self) = @_; return $self->{name}; }
sub certificate { my ($self) = @_; return _dir() . "/tls/$self->{name}.crt"; }
sub key { my ($self) = @_; return _dir() . "/tls/$self->{name}.key"; }

# The options with which a pipeline logs in by the certificate.
sub options
{
	my ($self) = @_;

	return {
		'kafka.bootstrap.servers' => listener('mutual_tls'),
		'kafka.security.protocol' => 'ssl',
		'kafka.ssl.ca.location' => authority(),
		'kafka.ssl.certificate.location' => $self->certificate,
		'kafka.ssl.key.location' => $self->key };
}

sub _administer
{
	my ($self, $command, @arguments) = @_;

	IPC::Run::run(
		python_command('admin', OutboxCdc::Broker->shared->address, $command, $self->name,
			@arguments),
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
	  or croak "admin.py $command failed";
	return $self;
}

# Both take rules of the form type:name:operation,... A name that ends in * is a prefix.
sub allow { my ($self, @rules) = @_; return $self->_administer('allow', @rules); }
sub revoke { my ($self, @rules) = @_; return $self->_administer('revoke', @rules); }

# All that the pipelines whose names start with this need.
sub _pipeline_rules
{
	my ($prefix) = @_;
	return ("topic:$prefix*:create,write",
		"topic:outbox_cdc.offsets.$prefix*:create,describe_configs,read,write");
}

sub allow_pipelines { my ($self, $prefix) = @_; return $self->allow(_pipeline_rules($prefix)); }
sub revoke_pipelines { my ($self, $prefix) = @_; return $self->revoke(_pipeline_rules($prefix)); }

sub set_scram_password
{
	my ($self, $password) = @_;
	return $self->_administer('password', $password);
}

1;
