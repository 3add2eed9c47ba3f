# Kerberos from a keytab, with MIT's KDC and the real broker.
use strict;
use warnings;

use File::Copy qw(copy);
use IO::Socket::INET ();
use OutboxCdc::Cluster;
use OutboxCdc::Login;
use OutboxCdc::Secrets;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my ($address, $kdc) = map { OutboxCdc::Broker::unused_address() } 1, 2;
my $unpacked = $ENV{OUTBOX_CDC_TEST_KERBEROS};
my $modules = join '', map { "db_module_dir = $_\n" } glob "$unpacked/usr/lib/*/krb5/plugins/kdb";
my ($database, $stash, $kdc_log, $ran_kinit) = map { secret_path($_) } qw(database stash kdc.log ran_kinit);

local $ENV{PATH} = join ':', secret_path(''), "$unpacked/usr/sbin", $ENV{PATH};
local $ENV{KRB5RCACHETYPE} = 'none';
local $ENV{KRB5_CONFIG} = write_secret('krb5.conf', <<"END");
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
default_ccache_name = @{[ secret_path('ccache') ]}
[realms]
TEST = {
kdc = $kdc
}
END
local $ENV{KRB5_KDC_PROFILE} = write_secret('kdc.conf', <<"END");
[realms]
TEST = {
kdc_listen = $kdc
kdc_tcp_listen = $kdc
database_name = $database
key_stash_file = $stash
}
[dbmodules]
$modules
[logging]
default = FILE:$kdc_log
END

chmod 0700, write_secret('kinit', "#!/bin/sh\ntouch $ran_kinit\n") or die $!;

sub administer { my (@command) = @_; return system_or_bail('kadmin.local', @command); }

# Gives the principal a new key, and adds that to the keytab.
sub add_key
{
	my ($keytab, $principal) = @_;

	administer('ktadd', '-k', secret_path($keytab), $principal);
	return secret_path($keytab);
}

sub tickets_of
{
	my ($name) = @_;
	my @tickets = slurp_file($kdc_log) =~ /AS_REQ .* ISSUE: .* $name\@TEST for/g;
	return scalar @tickets;
}

system_or_bail(qw(kdb5_util create -s -P master));
administer(qw(addprinc -randkey), @$_)
  for ['kafka/127.0.0.1'], ['shop'], ['stale'], [ '-maxlife', '4 seconds', 'brief' ];
start_service([ 'krb5kdc', '-n' ]);
wait_until('the KDC listens', sub { IO::Socket::INET->new($kdc) });

# The broker ends each session after a few seconds, so the pipelines must keep logging in.
my $broker = do
{
	local $ENV{JAVA_TOOL_OPTIONS} = "-Djava.security.krb5.conf=$ENV{KRB5_CONFIG}";
	my $keytab = add_key('kafka.keytab', 'kafka/127.0.0.1');

	start_login_broker(
		$address, 'gssapi',
		'com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true '
		  . qq{keyTab="$keytab" principal="kafka/127.0.0.1\@TEST"},
		'gssapi.connections.max.reauth.ms=3000',
		'sasl.kerberos.service.name=kafka');
};
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

sub kerberos
{
	my ($label, $keytab, %options) = @_;
	return launch($node, $broker, $address, $label, 'sasl.mechanism' => 'GSSAPI',
		'sasl.kerberos.keytab' => $keytab, %options);
}

add_key('stale.keytab', 'stale');
add_key('fresh.keytab', 'stale');

# A shell would make something else of this name.
my $both = q{it's $(a) "keytab"};

add_key('both', $_) for qw(shop brief);
rename secret_path('both'), secret_path($both) or die $!;

my $shop = kerberos('shop', secret_path($both));
my $brief = kerberos('brief', secret_path($both), 'sasl.kerberos.principal' => 'brief@TEST');
my $stale = kerberos('stale', secret_path('stale.keytab'));

$node->wait_for('bool_and(start_lsn IS NOT NULL) FROM cdc_status()');
$node->sql('INSERT INTO items VALUES (1)');
$shop->delivers_items([1], "a keytab's first principal logs in");
$brief->delivers_items([1], 'so does one that is named');
is(tickets_of('shop'), 1, "all of a publisher's clients share one ticket");
ok($shop->check->{brokers}{ok}, 'cdc_check() logs in');

my $publisher = $brief->status->{publisher_pid};
my $count = tickets_of('brief');

$stale->reaches_status(
	{ reason => 'token_unavailable', detail => qr/^could not get a Kerberos ticket with keytab ".*stale/ },
	'a key that is out of date is explained');
copy(secret_path('fresh.keytab'), secret_path('stale.keytab')) or die $!;
$stale->delivers_items([1], 'a new keytab is taken up with no command');

wait_until('the ticket of the first delivery has expired', sub { tickets_of('brief') >= $count + 3 });
$node->sql('INSERT INTO items VALUES (2)');
$brief->delivers_items([ 1, 2 ], 'a pipeline outlives its tickets');
is($brief->status->{publisher_pid}, $publisher, 'with the same publisher');
like(slurp_file($kdc_log), qr/(?:TGS_REQ [^\n]* ISSUE: [^\n]* brief\@TEST for kafka.*){2}/s,
	'which has logged in again with a later one');

ok(!-e $ran_kinit, 'kinit has not been run');
ok(!-e secret_path('ccache'), 'and no ticket is on disk');

done_testing();
