# MSK IAM from each source of keys. A token gets a pipeline in only if AWS's own signer makes the
# same one: see test/support/msk.py.
use strict;
use warnings;

use File::Basename qw(dirname);
use JSON::PP qw(decode_json encode_json);
use OutboxCdc::Cluster;
use OutboxCdc::Login;
use OutboxCdc::Secrets;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils;
use Test::More;

# A session token has the characters that must be escaped, and the length of a real one.
my %KEYS = map {
	$_ => {
		AWS_SECRET_ACCESS_KEY => "secret/of+$_",
		$_ eq 'FILE' ? () : (AWS_SESSION_TOKEN => "session/of+$_" x 70 . '==') }
} qw(ENVIRONMENT FILE RENEWED ROLE POD);
my $ROLE = 'arn:aws:iam::123456789012:role';

my ($address, $behind, $sts) = map { OutboxCdc::Broker::unused_address() } 1 .. 3;
my $identity = write_secret('identity', unsigned_jwt('{"sub":"shop"}') . "\n");
my $broker = start_login_broker(
	$behind, 'plain',
	'org.apache.kafka.common.security.plain.PlainLoginModule required user_iam="right"',
	"advertised.listeners=LOGIN://$address,PLAINTEXT://127.0.0.1:0");

write_secret('keys.json', encode_json(\%KEYS));
start_python_service('msk', dirname($identity), map { port_of($_) } $address, $behind, $sts);

my $node = do
{
	local %ENV = (
		%ENV, %{ $KEYS{ENVIRONMENT} },
		AWS_ACCESS_KEY_ID => 'ENVIRONMENT',
		AWS_REGION => 'eu-west-1');
	OutboxCdc::Cluster->start_new('main');
};

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

sub iam
{
	my ($label, %options) = @_;
	return launch($node, $broker, $address, $label, 'sasl.mechanism' => 'AWS_MSK_IAM', debug => 'all',
		map { ("sasl.aws.$_" => $options{$_}) } keys %options);
}

sub logins { return map { decode_json($_) } slurp_file(secret_path('logins')) =~ /(.*)\n/g; }

sub accepted_ids
{
	my %ids = map { $_->{id} => 1 } grep { $_->{accepted} } logins();
	return join ' ', sort keys %ids;
}

# As an editor on Windows saves it, among other profiles.
sub credentials
{
	my ($name, $id, $keys) = @_;

	return write_secret($name, join "\r\n", "\xEF\xBB\xBF[shop]", "aws_access_key_id = $id",
		(map { lc($_) . "=$keys->{$_}" } keys %$keys), '# aws_access_key_id = OLD',
		'credential_process = false', '', '[default]', 'aws_access_key_id = OTHER');
}

sub from_file { my ($label, @keys) = @_; return iam($label, 'credentials.file' => credentials($label, @keys), profile => 'shop'); }

sub from_role
{
	my ($label, $token, %options) = @_;
	return iam($label, 'web.identity.token.file' => $token, 'role.arn' => "$ROLE/ROLE", %options);
}

my $stranger = write_secret('stranger', unsigned_jwt('{"sub":"stranger"}'));
my @working = (
	iam('environment'),
	from_file('file', 'FILE', $KEYS{FILE}),
	from_role('role', $identity, 'sts.endpoint.url' => "http://$sts"));
my $wrong = from_file('wrong', 'RENEWED', $KEYS{FILE});
my $denied = from_role('denied', $stranger, 'sts.endpoint.url' => "http://$sts");
my $no_sts = from_role('no_sts', $identity);
my $extended = launch(
	$node, $broker, $address, 'extended',
	'sasl.mechanism' => 'OAUTHBEARER',
	'sasl.oauthbearer.token.file' => $stranger,
	'sasl.oauthbearer.extensions' => 'logicalCluster=lkc-1, identityPoolId=a\,b=c');

$node->wait_for('bool_and(start_lsn IS NOT NULL) FROM cdc_status()');
$node->sql('INSERT INTO items VALUES (1)');
$_->delivers_items([1], $_->name . ' delivers') for @working;
is(accepted_ids(), 'ENVIRONMENT FILE ROLE', 'each has used its own keys');

my $publisher = $wrong->status->{publisher_pid};

ok(eventually(sub { grep { $_->{id} eq 'RENEWED' && !$_->{accepted} } logins() }), 'a wrong key is refused');
credentials('wrong', 'RENEWED', $KEYS{RENEWED});
$denied->reaches_status(
	{ reason => 'token_unavailable', detail => 'STS answers HTTP 400: InvalidIdentityToken' },
	'a refusal by STS is explained, and the keys in the environment are not tried');
$no_sts->reaches_status({ reason => 'token_unavailable', detail => qr/needs kafka.sasl.aws.sts.endpoint.url/ },
	'no STS is asked unless one is named');
is_deeply(
	wait_until('it has tried', sub { (grep { $_->{id} eq '' } logins())[0] })->{extensions},
	{ logicalCluster => 'lkc-1', identityPoolId => 'a,b=c' },
	'plain OAUTHBEARER sends its extensions');
$wrong->delivers_items([1], 'new keys in a file are taken up');
is($wrong->status->{publisher_pid}, $publisher, 'by the same publisher');
$_->call('pause') for $denied, $no_sts, $extended, $wrong, @working[ 1, 2 ];

subtest 'a web identity in the environment, as on EKS' => sub {
	local %ENV = (
		%ENV,
		AWS_REGION => 'eu-west-1',
		AWS_ROLE_ARN => "$ROLE/POD",
		AWS_WEB_IDENTITY_TOKEN_FILE => $identity,
		AWS_ENDPOINT_URL_STS => "http://$sts");
	$node->stop;
	$node->start;
	$node->sql('INSERT INTO items VALUES (2)');
	$working[0]->delivers_items([ 1, 2 ], 'it delivers');
	like(accepted_ids(), qr/POD/, "with the role's keys");
};

my %tokens = map { substr($_->{token}, -80) => 1 } logins();

keeps_secrets($node, $denied->name, 'secret/of', 'session/of', 'session%2Fof', keys %tokens,
	slurp_file($identity) =~ s/\n//r);

done_testing();
