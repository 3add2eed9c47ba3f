# A real Patroni cluster on loopback, with one etcd as its store.
package OutboxCdc::Patroni;

use strict;
use warnings;

use Carp qw(croak);
use File::Basename qw(basename);
use HTTP::Tiny ();
use IPC::Run ();
use JSON::PP qw(encode_json);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils ();

my @daemons;

sub _start_daemon
{
	my ($name, @command) = @_;
	my $log = "$PostgreSQL::Test::Utils::log_path/" . basename($0, '.pl') . "_$name.log";

	push @daemons, IPC::Run::start(\@command, \undef, '>&', $log);
	return;
}

# JSON serves as YAML.
sub _start_patroni
{
	my ($node, $configuration) = @_;
	my $python = $ENV{OUTBOX_CDC_TEST_PATRONI}
	  // croak 'OUTBOX_CDC_TEST_PATRONI is not set; run the tests with scripts/test';
	my $file = $node->basedir . '/patroni.yml';

	PostgreSQL::Test::Utils::append_to_file($file, encode_json($configuration));
	return _start_daemon($node->name, $python, '-m', 'patroni', $file);
}

sub _http
{
	return HTTP::Tiny->new(
		no_proxy => '127.0.0.1',
		timeout => $PostgreSQL::Test::Utils::timeout_default);
}

# Takes the cluster's dynamic configuration. It has no members yet.
sub new
{
	my ($class, $settings) = @_;
	my ($store, $peer) = map { OutboxCdc::Broker::unused_address() } 1 .. 2;

	_start_daemon(
		'etcd', 'etcd',
		'--data-dir' => PostgreSQL::Test::Utils::tempdir(),
		'--listen-client-urls' => "http://$store",
		'--advertise-client-urls' => "http://$store",
		'--listen-peer-urls' => "http://$peer",
		'--initial-advertise-peer-urls' => "http://$peer",
		'--initial-cluster' => "default=http://$peer");
	wait_until('etcd answers', sub { _http()->get("http://$store/health")->{success} });
	return bless { store => $store, settings => $settings }, $class;
}

# Returns an OutboxCdc::Cluster through which to reach the server. Only Patroni starts and stops it.
sub add_member
{
	my ($self, $name) = @_;
	my $node = OutboxCdc::Cluster->new($name);
	my $address = '127.0.0.1:' . $node->port;
	my $api = $self->{api}{$name} = OutboxCdc::Broker::unused_address();
	my $user = { username => scalar getpwuid $> };

	_start_patroni(
		$node,
		{
			scope => 'outbox_cdc',
			name => $name,
			etcd3 => { host => $self->{store} },
			restapi => { listen => $api, connect_address => $api },
			watchdog => { mode => 'off' },
			bootstrap => {
				dcs => { loop_wait => 1, %{ $self->{settings} } },
				initdb => [ 'no-sync', { auth => 'trust' }, { encoding => 'UTF8' }, { locale => 'C' } ]
			},
			postgresql => {
				listen => $address,
				connect_address => $address,
				data_dir => $node->data_dir,
				pgpass => $node->basedir . '/pgpass',
				authentication => { superuser => $user, replication => { username => 'replicator' } },
				basebackup => [ 'no-sync', { checkpoint => 'fast' } ],
				parameters => { unix_socket_directories => $node->host, fsync => 'off' } } });
	wait_until("member $name is running", sub { $self->answers($node, 'health') });
	return $node;
}

sub _request
{
	my ($self, $node, $method, $path, $body) = @_;

	return _http()->request(
		$method,
		"http://$self->{api}{ $node->name }/$path",
		$body ? { content => encode_json($body) } : {});
}

# Whether one of the member's health checks, such as "primary" or "synchronous", passes.
sub answers
{
	my ($self, $node, $check) = @_;
	return $self->_request($node, 'GET', $check)->{success};
}

sub _command
{
	my ($self, @request) = @_;
	my $response = $self->_request(@request);

	$response->{success} or croak "Patroni refused $request[2]: $response->{content}";
	return;
}

# As patronictl edit-config does.
sub configure
{
	my ($self, $node, $changes) = @_;
	return $self->_command($node, 'PATCH', 'config', $changes);
}

# Returns once the candidate takes writes.
sub switch_over
{
	my ($self, $leader, $candidate) = @_;

	wait_until('the candidate is synchronous', sub { $self->answers($candidate, 'synchronous') });
	$self->_command($leader, 'POST', 'switchover',
		{ leader => $leader->name, candidate => $candidate->name });
	return $candidate->wait_for('NOT pg_is_in_recovery()');
}

# A member stops its server before it exits, and needs the store for that.
END
{
	local $? = 0;
	$_->kill_kill(grace => $PostgreSQL::Test::Utils::timeout_default) for reverse @daemons;
}

1;
