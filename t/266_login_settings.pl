# Mistakes in the settings and files of OAuth, MSK IAM and Kerberos. No broker is reached.
use strict;
use warnings;

use Encode qw(encode);
use OutboxCdc::Cluster;
use OutboxCdc::Login;
use OutboxCdc::Secrets;
use Test::More;

my $nowhere = OutboxCdc::Broker::unused_address();
my $node = OutboxCdc::Cluster->start_new('main', 'max_worker_processes = 16', 'max_replication_slots = 12');
my $valid = unsigned_jwt('{"sub":"shop"}');
my $token = write_secret('token', $valid);
my @OAUTH = ('sasl.mechanism' => 'OAUTHBEARER');
my @IAM = ('sasl.mechanism' => 'AWS_MSK_IAM');
my $FILE = 'sasl.oauthbearer.token.file';
my $URL = 'sasl.oauthbearer.token.endpoint.url';

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');

sub start { my (@arguments) = @_; return launch($node, OutboxCdc::Broker->shared, $nowhere, @arguments); }

sub bad_file
{
	my ($label, $text, $pattern) = @_;
	return [ start($label, @OAUTH, $FILE => write_secret($label, $text)), $pattern ];
}

# A heading that lacks its bracket must not give its keys to the profile above.
my $keys = write_secret('credentials', join '',
	map { "$_\naws_access_key_id=a\naws_secret_access_key=aws-secret\n" } '[other]', "[default]\n[third");
my @waiting = (
	[ start('missing', @OAUTH, $FILE => secret_path('missing')), qr/could not read .*No such file/ ],
	bad_file('password', "some-other-secret\n", qr/must hold one JWT and nothing else/),
	bad_file('two', "$valid\n$valid\n", qr/must hold one JWT and nothing else/),
	bad_file('quoted', qq{"$valid"\n}, qr/must hold one JWT and nothing else/),
	bad_file('wide', encode('UTF-16', $valid), qr/zero bytes in it, as UTF-16 does/),
	bad_file('expired', unsigned_jwt('{"exp":1}'), qr/has expired/),
	bad_file('huge', $valid x 1000, qr/is larger than 32767 bytes/),
	[ start('no_region', @IAM), qr/neither kafka.sasl.aws.region nor/ ],
	[ start('no_keys', @IAM, 'sasl.aws.region' => 'eu-west-1'), qr/there are no AWS credentials/ ],
	[   start('no_profile', @IAM, 'sasl.aws.region' => 'eu-west-1', 'sasl.aws.credentials.file' => $keys),
		qr/profile "default" of .* lacks aws_access_key_id/ ]);

subtest 'settings that cannot work are refused' => sub {
	my $open = write_secret('open', $valid);

	chmod 0666, $open or die $!;
	for my $case (
		[ qr/"OAUTHBEARER" needs $URL.*token.file/s, @OAUTH ],
		[ qr/needs sasl.oauthbearer.client.secret/, @OAUTH, $URL => "http://$nowhere", 'sasl.oauthbearer.client.id' => 'a' ],
		[ qr/cannot both be set/, @OAUTH, $URL => "http://$nowhere", $FILE => $token ],
		[ qr/is a secret.*kafka.config.file/s, @OAUTH, 'sasl.oauthbearer.client.secret' => 'a' ],
		[ qr/without credentials or a query/, @OAUTH, $URL => "http://a:b\@$nowhere" ],
		[ qr/give its path in $FILE/, @OAUTH, $URL => "file://$token" ],
		[ qr/absolute path/, @OAUTH, $FILE => 'token' ],
		[ qr/every user can write/, @OAUTH, $FILE => $open ],
		(   map { [ qr/name=value pairs/, @OAUTH, $FILE => $token, 'sasl.oauthbearer.extensions' => $_ ] }
			  'a', 'auth=b', 'a=b,', 'a_b=c'),
		[ qr/For example: eu-west-1/, @IAM, 'sasl.aws.region' => 'eu/west' ],
		[ qr/cannot both be set/, @IAM, 'sasl.aws.profile' => 'a', 'sasl.aws.role.arn' => 'b' ],
		[ qr/without that prefix/, 'config.file' => write_secret('prefixed', "kafka.$FILE=$token") ],
		[ qr/"GSSAPI" needs sasl.kerberos.keytab/, 'sasl.mechanism' => 'GSSAPI' ],
		[ qr/no shell command is run/, 'sasl.kerberos.kinit.cmd' => 'true' ])
	{
		my ($pattern, @options) = @$case;

		like(eval { start('refused', @options) } // $@, $pattern, "@options");
	}
};

subtest 'without a token, the status says why' => sub {
	like($waiting[0][0]->check->{brokers}{detail}, $waiting[0][1], 'cdc_check() does too');
	like($waiting[0][0]->check->{brokers}{hint}, qr/kafka.sasl/, 'with the same hint');
	$_->[0]->reaches_status({ reason => 'token_unavailable', detail => $_->[1] }, $_->[0]->name)
	  for @waiting;
};

keeps_secrets($node, $waiting[1][0]->name, 'some-other-secret', 'aws-secret', $valid);

done_testing();
