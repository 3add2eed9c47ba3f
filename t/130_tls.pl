# TLS and client certificates against the real broker, and their rotation.
use strict;
use warnings;

use IO::Socket::INET ();
use OutboxCdc::Cluster;
use OutboxCdc::Secrets;
use OutboxCdc::User qw(authority listener);
use PostgreSQL::Test::Utils;
use Test::More;

my $KEY_PASSWORD = 'open sesame';

my $node = OutboxCdc::Cluster->start_new('main', 'max_replication_slots = 24', 'max_worker_processes = 24');
my $user = OutboxCdc::User->new('mutual')->allow_pipelines('tls_');
my $expired = OutboxCdc::User->new('expired', -1);

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

# Takes changes to the user's options, without their prefix. They all start together, to save time.
sub launch
{
	my ($label, %changes) = @_;
	my %options = (%{ $user->options }, map { ("kafka.$_" => $changes{$_}) } keys %changes);
	my $pipeline = $node->pipeline(label => "tls_$label", tables => ['items'], options => \%options);

	$pipeline->sql($pipeline->create_sql);
	return $pipeline;
}

sub openssl
{
	my ($name, @arguments) = @_;

	system_or_bail('openssl', @arguments, '-passout', "pass:$KEY_PASSWORD", '-out',
		secret_path($name));
	return secret_path($name);
}

# A list from the broker's authority, which revokes this certificate.
sub revocation_list
{
	my ($name, $certificate) = @_;
	my $index = write_secret("$name.index", '');
	my @authority = (
		qw(openssl ca -md sha256 -cert), authority(), '-keyfile', authority() =~ s/crt\z/key/r,
		'-config', write_secret("$name.conf", "[ca]\ndefault_ca = own\n[own]\ndatabase = $index\n"));

	system_or_bail(@authority, '-revoke', $certificate);
	system_or_bail(@authority, qw(-gencrl -crldays 1 -out), secret_path("$name.crl"));
	return secret_path("$name.crl");
}

# The broker's certificate names only 127.0.0.1.
my %other_name = (
	'bootstrap.servers' => listener('mutual_tls') =~ s/127.0.0.1/localhost/r,
	'broker.address.family' => 'v4');
my %no_certificate = ('ssl.certificate.location' => undef, 'ssl.key.location' => undef);
my $locked_key = openssl('locked.key', 'pkey', '-in', $user->key, '-aes256');
my $store = openssl('store.p12', 'pkcs12', '-export', '-in', $user->certificate, '-inkey', $user->key);

my %working = (
	'TLS alone' => launch('alone', %no_certificate, 'bootstrap.servers' => listener('tls')),
	'a client certificate' => launch('mutual'),
	'another name, with ssl.endpoint.identification.algorithm=none' =>
	  launch('unidentified', %other_name, 'ssl.endpoint.identification.algorithm' => 'none'),
	'another authority, with enable.ssl.certificate.verification=false' => launch(
		'unverified',
		'ssl.ca.location' => $expired->certificate,
		'enable.ssl.certificate.verification' => 'false'),
	'a list that revokes another certificate' =>
	  launch('unrevoked', 'ssl.crl.location' => revocation_list('other', $expired->certificate)),
	'a key with a password' => launch(
		'locked',
		'ssl.key.location' => $locked_key,
		'config.file' => write_secret('locked', "debug=all\nssl.key.password=$KEY_PASSWORD")),
	'a PKCS#12 store' => launch(
		'store', %no_certificate,
		'ssl.keystore.location' => $store,
		'config.file' => write_secret('store', "debug=all\nssl.keystore.password=$KEY_PASSWORD")));

my @failing = (
	[ 'an authority that did not sign the broker', 'kafka_unreachable', qr/certificate verify failed/,
		launch('untrusted', 'ssl.ca.location' => $expired->certificate) ],
	[ 'a name that the broker is not certified for', 'kafka_unreachable', qr/certificate verify failed/,
		launch('misnamed', %other_name) ],
	[ 'the same with ssl.endpoint.identification.algorithm=https', 'kafka_unreachable', qr/certificate verify failed/,
		launch('identified', %other_name, 'ssl.endpoint.identification.algorithm' => 'https') ],
	[ 'a broker whose certificate is revoked', 'kafka_unreachable', qr/certificate verify failed/,
		launch('revoked', 'ssl.crl.location' => revocation_list('broker', authority() =~ s/ca(?=\.crt\z)/broker/r)) ],
	[ 'no client certificate', 'kafka_unreachable', qr/alert/,
		launch('anonymous', %no_certificate) ],
	[ 'the key of another certificate', 'kafka_file_invalid', qr/mismatch/,
		launch('mismatched', 'ssl.key.location' => $expired->key) ],
	[ 'a key without its password', 'kafka_file_invalid', qr/ssl.key.location/,
		launch('unopened', 'ssl.key.location' => $locked_key) ]);

sub install_certificate
{
	my ($owner) = @_;

	return (
		'ssl.certificate.location' => write_secret('client.crt', slurp_file($owner->certificate)),
		'ssl.key.location' => write_secret('client.key', slurp_file($owner->key)));
}

my $rotating = launch('rotating', install_certificate($expired));
my $closed_address = OutboxCdc::Broker::unused_address();
my $in_the_clear = $node->pipeline(
	label => 'tls_clear',
	tables => ['items'],
	options => { 'kafka.bootstrap.servers' => listener('tls') });
$in_the_clear->sql($in_the_clear->create_sql);
my $waiting = launch('waiting', 'bootstrap.servers' => $closed_address);

$in_the_clear->reaches_status({ reason => 'kafka_unreachable', hint => qr/kafka\.security\.protocol/ },
	'a client that does not use TLS is told which option to check');
$in_the_clear->call('drop');

$_->catch_up for values %working;
$node->sql('INSERT INTO items VALUES (0)');
for my $name (sort keys %working)
{
	$working{$name}->delivers_items([0], "$name delivers");
	$working{$name}->call('drop');
}
for my $case (@failing)
{
	my ($name, $reason, $detail, $pipeline) = @$case;

	$pipeline->reaches_status({ state => 'retrying', reason => $reason, detail => $detail },
		"$name is explained");
	$pipeline->call('drop');
}

subtest 'the status follows the cause' => sub {
	$waiting->reaches_status({ detail => qr/Connection refused/ }, 'from a port that is closed');
	my $listener = IO::Socket::INET->new(LocalAddr => $closed_address, Listen => 5, Blocking => 0);

	$waiting->reaches_status({ detail => sub { $listener->accept; $_[0] =~ /SSL.handshake/i } },
		'to one that does not speak TLS');
	$waiting->call('drop');
};

subtest 'certificates are replaced with no command' => sub {
	my $successor = OutboxCdc::User->new('successor')->allow_pipelines('tls_');

	$rotating->reaches_status({ reason => 'kafka_unreachable', detail => qr/alert/ },
		'one that has expired is refused');
	install_certificate($user);
	$rotating->delivers_items([0], 'its replacement is taken up');

	my $before = $rotating->status->{publisher_pid};
	my $last = 0;
	my $insert = sub { $node->sql('INSERT INTO items VALUES (' . ++$last . ')') };

	install_certificate($successor);
	$rotating->wait_for_status(
		{ publisher_pid => sub { $insert->(); $_[0] != $before } });
	$user->revoke_pipelines('tls_');
	$insert->();
	$rotating->delivers_items([ 0 .. $last ],
		'and so is the next, under writes, with nothing lost or repeated');
};

unlike($node->log_text, qr/$KEY_PASSWORD/, "the key's password is not in the log, even with debug=all");

done_testing();
