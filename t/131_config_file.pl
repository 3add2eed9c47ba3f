# How kafka.config.file is read, and what it may hold.
use strict;
use warnings;

use Encode qw(encode);
use OutboxCdc::Cluster;
use OutboxCdc::Secrets;
use OutboxCdc::User qw(authority);
use POSIX qw(mkfifo);
use Test::More;

my $BOM = "\xEF\xBB\xBF";
my $SECRET = 'confidential';

my $node = OutboxCdc::Cluster->start_new('main');
my $login = login_text('sasl_ssl', 'PLAIN', 'ada', 'ada-password');
my $path = write_secret('kafka', $login);

$node->sql('CREATE TABLE items (id int PRIMARY KEY)');
my $pipeline = $node->pipeline(tables => ['items'], options => file_options($path));

OutboxCdc::User->named('ada')->allow_pipelines($pipeline->name);
$pipeline->create->call('pause');

sub refusal_of
{
	my ($options) = @_;
	return $node->error_of($pipeline->call_sql('alter', $options));
}

sub refusal_of_text
{
	my ($text) = @_;
	return refusal_of({ 'kafka.config.file' => write_secret('other', $text) });
}

subtest 'every spelling logs in' => sub {
	my %spellings = (
		'CRLF' => $login =~ s/\n/\r\n/gr,
		'CR' => $login =~ s/\n/\r/gr,
		'a BOM' => $BOM . $login,
		'no last newline' => $login =~ s/\n\z//r,
		'comments' => $login =~ s/\n/\n# sasl.password=old\n\n  ! acks=0\n/gr,
		'stray spaces' => $login =~ s/^(.*?)=(.*)/ \t$1 \t= \t$2 \t/gmr,
		'colons' => $login =~ s/=/: /gr,
		'a repeat, whose last line wins' => "sasl.password=old\n$login",
		'capitals and the other name' => $login =~ s/=sasl_ssl/=SASL_SSL/r =~
		  s/mechanism=PLAIN/mechanisms=plain/r,
		'all at once' => "$BOM# Kafka\r\n" . $login =~ s/^(.*?)=(.*)/ $1 = $2 \r/gmr);

	for my $name (sort keys %spellings)
	{
		write_secret('kafka', $spellings{$name});
		like($pipeline->check->{ 'offset topic ' . $pipeline->offset_topic }{detail},
			qr/^exists, with cleanup.policy=compact/, $name);
	}
};

subtest 'a line that is refused is named, with what to do' => sub {
	my @cases = (
		[ qq{sasl.jaas.config=Module required \\\n  password="$SECRET";},
			qr/"sasl.jaas.config" is a setting of the Java client.*sasl.username and sasl.password/s ],
		[ "ssl.truststore.location=/$SECRET.jks", qr/Java client.*ssl.ca.location.*keytool/s ],
		[ "ssl.truststore.password=$SECRET", qr/Java client.*ssl.ca.location/s ],
		[ 'ssl.keystore.type=JKS', qr/Java client.*PKCS#12/s ],
		[ 'max.request.size=2000000', qr/Java client.*kafka.message.max.bytes/s ],
		[ "basic.auth.user.info=ada:$SECRET", qr/schema.registry.password.file/ ],
		(map { [ "$_=/$SECRET", qr/is not accepted.*load code/s ] }
			  qw(plugin.library.paths ssl.engine.location ssl.providers)),
		(map { [ "sasl.kerberos.$_=$SECRET", qr/is not accepted.*shell command/s ] }
			  qw(kinit.cmd min.time.before.relogin)),
		(map { [ "$_=0", qr/"$_" is not accepted/ ] }
			  qw(acks enable.idempotence message.timeout.ms retries transactional.id)),
		(map { [ "$_=1", qr/its property is not accepted/ ] }
			  qw(test.mock.num.brokers delivery.report.only.error topic.acks config.file), $SECRET),
		[ $SECRET, qr/it is not name=value/ ],
		[ "sasl.password $SECRET", qr/it is not name=value/ ],
		[ 'sasl.password=', qr/invalid value for "sasl.password".*empty/s ],
		[ "linger.ms=$SECRET", qr/invalid value for "linger.ms".*0 to 1000/s ],
		[ 'max.in.flight.requests.per.connection=6', qr/invalid value.*1 to 5/s ],
		[ 'sasl.mechanism=NTLM', qr/invalid value.*PLAIN.*GSSAPI/s ],
		[ "ssl.key.location=$SECRET", qr/absolute path/ ],
		[ 'message.max.bytes=2000', qr/Set the option kafka.message.max.bytes/ ]);

	for my $case (@cases)
	{
		my ($line, $expected) = @$case;
		my $error = refusal_of_text("# Kafka\r\n\r\n$line\r\n$login");

		like($error, qr/22023: line 3 of kafka.config.file.*$expected/s, $line =~ s/\n.*//sr);
		unlike($error, qr/$SECRET/, 'without what was on the line');
	}
};

subtest 'a file that is refused' => sub {
	my $jks = write_secret('store.jks', "\xFE\xED\xFE\xED\0\0\0\2");
	my $open = write_secret('open', $login);

	chmod 0666, $open;
	mkfifo(secret_path('fifo'), oct 600);
	like(refusal_of({ 'kafka.config.file' => $_->[0] }), $_->[1], $_->[1])
	  for [ secret_path('missing'), qr/could not read kafka.config.file.*No such file/ ],
	  [ secret_path('fifo'), qr/not a regular file/ ], [ secret_path(''), qr/not a regular file/ ],
	  [ 'kafka.properties', qr/absolute path/ ], [ $open, qr/every user can write/ ];
	like(refusal_of_text($_->[0]), $_->[1], $_->[1])
	  for [ encode('UTF-16', $login), qr/not in UTF-16/ ], [ '#' x 65537, qr/larger than 65536/ ],
	  [ '', qr/"kafka.bootstrap.servers" is required/ ],
	  [ $login =~ s/sasl.mechanism.*//r, qr/"sasl_ssl" needs sasl.mechanism/ ],
	  [ $login =~ s/sasl.password.*//r, qr/"sasl_ssl" needs sasl.password/ ],
	  [ "${login}ssl.keystore.location=$jks", qr/is a JKS store.*-deststoretype PKCS12/s ],
	  [ "${login}ssl.ca.location=$jks", qr/is a JKS store.*keytool -list -rfc/s ];
};

subtest 'cdc_check() finds what only deserves a warning' => sub {
	write_secret('kafka', $login . '#' x (65536 - length $login));
	ok($pipeline->check->{credentials}{ok}, 'nothing, in a file of the largest size');
	chmod 0644, $path;
	like($pipeline->check->{credentials}{detail}, qr/every user can read/, 'an exposed password');
	write_secret('kafka', sprintf "bootstrap.servers=%s\nssl.ca.location=%s",
		OutboxCdc::Broker->shared->address, authority());
	like($pipeline->check->{credentials}{detail},
		qr/ssl.ca.location has no effect with security.protocol "plaintext"/, 'TLS that is not on');
};

subtest 'options override the file, which overrides defaults' => sub {
	write_secret('kafka', "${login}sasl.username=nobody\nclient.id=from_the_file\n");
	$pipeline->call('alter', { 'kafka.sasl.username' => 'ada', 'kafka.debug' => 'generic' });
	$pipeline->call('resume');
	$node->sql('INSERT INTO items VALUES (1)');
	$pipeline->delivers_items([1], 'the user is that of the option');
	like($node->log_text, qr/from_the_file#producer/, 'the client id is that of the file');
};

subtest 'a file that breaks later holds the pipeline up until it is mended' => sub {
	write_secret('kafka', "${login}acks=1\n");
	$pipeline->reaches_status(
		{ state => 'retrying', reason => 'kafka_file_invalid', detail => qr/line 7.*"acks"/ },
		'the status names the line');
	like($pipeline->check->{credentials}{detail}, qr/line 7/, 'and so does cdc_check()');
	is(refusal_of({ 'topic.partitions' => 1 }), '', 'other options can still be changed');
	$node->sql('INSERT INTO items VALUES (2)');
	write_secret('kafka', $login);
	$pipeline->delivers_items([ 1, 2 ], 'no command is needed');
};

done_testing();
