# OAUTHBEARER from a token file and from a token endpoint, against the real broker's validator.
use strict;
use warnings;

use File::Basename qw(dirname);
use HTTP::Tiny ();
use JSON::PP qw(decode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Librdkafka;
use OutboxCdc::Login;
use OutboxCdc::Secrets;
use OutboxCdc::User qw(authority);
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

my $SCOPE = 'kafka a&b=c+d';
my $SECRET = 'open: s%20esame+';
my $LONG = 3600;
my $SHORT = 4;

my ($address, $http, $https) = map { OutboxCdc::Broker::unused_address() } 1 .. 3;
my $jwks = secret_path('jwks.json');

write_secret("$_.secret", $_ eq 'file' ? 'plain' : $SECRET) for qw(file brief wrong revoked untrusted);
start_python_service('identity_provider', dirname($jwks), port_of($http), port_of($https),
	dirname(authority()) . '/broker.pem');

# With a limit on sessions, the broker also ends each one when its token expires.
my $broker = do
{
	local $ENV{JAVA_TOOL_OPTIONS} = "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file://$jwks";
	my $package = 'org.apache.kafka.common.security.oauthbearer';

	start_login_broker(
		$address, 'oauthbearer',
		"$package.OAuthBearerLoginModule required",
		"oauthbearer.sasl.server.callback.handler.class=$package.OAuthBearerValidatorCallbackHandler",
		'oauthbearer.connections.max.reauth.ms=3600000',
		"sasl.oauthbearer.jwks.endpoint.url=file://$jwks",
		'sasl.oauthbearer.expected.audience=kafka',
		'sasl.oauthbearer.expected.issuer=tests',
		'sasl.oauthbearer.clock.skew.seconds=0');
};
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

sub new_token
{
	my ($life) = @_;
	my $reply = HTTP::Tiny->new(no_proxy => '127.0.0.1')->post_form("http://file:plain\@$http/$life",
		{ grant_type => 'client_credentials', scope => $SCOPE });

	return decode_json($reply->{content})->{access_token};
}

sub tokens_of
{
	my ($client) = @_;
	my @tokens = slurp_file(secret_path('issued')) =~ /^$client (.*)/mg;
	return @tokens;
}

# Kubernetes renews a token by pointing a link at another file.
sub project
{
	my ($text) = @_;

	symlink write_secret('token' . tokens_of('file'), $text), secret_path('link') or die $!;
	rename secret_path('link'), secret_path('token') or die $!;
	return secret_path('token');
}

sub oauth
{
	my ($label, %options) = @_;
	return launch($node, $broker, $address, $label, 'sasl.mechanism' => 'OAUTHBEARER', debug => 'all',
		%options);
}

sub client
{
	my ($id, $secret, $url, %options) = @_;

	return oauth(
		$id,
		'config.file' => write_secret($id, "sasl.oauthbearer.client.secret=$secret\n"),
		'sasl.oauthbearer.client.id' => $id,
		'sasl.oauthbearer.scope' => $SCOPE,
		'sasl.oauthbearer.token.endpoint.url' => $url,
		%options);
}

write_secret('revoked.revoked', '');

my $file = oauth('file', 'sasl.oauthbearer.token.file' => project(new_token($LONG)));
my $brief = client('brief', $SECRET, "https://$https/$SHORT", 'https.ca.location' => authority());
my $wrong = client('wrong', 'mistaken-secret', "http://$http/$LONG");
my $revoked = client('revoked', $SECRET, "http://$http/$LONG", debug => undef);
my $untrusted = client('untrusted', $SECRET, "https://$https/$LONG");
my $forged = oauth('forged', 'sasl.oauthbearer.token.file' => write_secret('forged', unsigned_jwt('{}')));
my $lapsed = oauth('lapsed', 'sasl.oauthbearer.token.file' => write_secret('lapsed', new_token($SHORT)));

$node->wait_for('bool_and(start_lsn IS NOT NULL) FROM cdc_status()');
$node->sql('INSERT INTO items VALUES (1)');
$file->delivers_items([1], 'a token file logs in');
$brief->delivers_items([1], 'so do client credentials');

my %publishers = map { $_->name => $_->status->{publisher_pid} } $file, $brief, $lapsed;
my $count = tokens_of('brief');

subtest 'refusals' => sub {
	$wrong->reaches_status({ reason => 'token_unavailable', detail => qr/HTTP 401: invalid_client$/ },
		'a wrong secret is explained');
	write_secret('wrong', "sasl.oauthbearer.client.secret=$SECRET\n");
	$untrusted->reaches_status({ reason => 'token_unavailable', detail => qr/certificate/ },
		'an endpoint of an unknown authority is refused');
	$forged->reaches_status({ detail => qr/^Kafka refuses the login.*invalid_token/ },
		'the broker does check tokens');
	$_->call('pause') for $untrusted, $forged;

	$revoked->delivers_items([1], 'a token that the broker refuses is replaced before it expires');
	$wrong->delivers_items([1], 'the right secret is taken up with no command');
	is(scalar tokens_of('wrong'), 1, "all of a publisher's clients share one token");
};

subtest 'renewal' => sub {
	unlink secret_path('token') or die $!;
	ok( eventually(sub { $node->log_text =~ /"file_\d+" could not renew its login: could not read/ }),
		'the loss of a file is logged');
	$lapsed->reaches_status({ reason => 'token_unavailable', detail => qr/has expired$/ },
		'a token that nothing renews is explained');
	write_secret('lapsed', new_token($LONG));
	wait_until('the token of the first delivery has expired', sub { tokens_of('brief') >= $count + 3 });

	$node->sql('INSERT INTO items VALUES (2)');
	$file->delivers_items([ 1, 2 ], 'the last token of a lost file serves on');
	$brief->delivers_items([ 1, 2 ], 'a pipeline outlives the tokens of an endpoint');
	$lapsed->delivers_items([ 1, 2 ], 'and those of a file');
	is_deeply({ map { $_->name => $_->status->{publisher_pid} } $file, $brief, $lapsed },
		\%publishers, 'with the same publishers');

	project("\xEF\xBB\xBF" . new_token($LONG) . "\r\n");
	ok($file->check->{brokers}{ok}, 'cdc_check() logs in, by a file with a byte order mark and CRLF');
};

subtest 'a current librdkafka' => sub {
	local $ENV{LD_LIBRARY_PATH} = current_librdkafka_dir();
	$_->call('pause') for $wrong, $lapsed;
	$node->stop;
	write_secret('revoked.revoked', '');
	$node->start;
	$node->sql('INSERT INTO items VALUES (3)');
	$_->delivers_items([ 1 .. 3 ], $_->name . ' delivers') for $file, $brief, $revoked;
};

keeps_secrets($node, $brief->name, $SECRET, 'mistaken-secret', map { substr $_, -40 } tokens_of('\w+'));

done_testing();
