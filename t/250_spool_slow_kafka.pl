# A pipeline also spools when Kafka answers, but is too slow or keeps failing.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::ExactlyOnce;
use OutboxCdc::Load;
use OutboxCdc::Record;
use OutboxCdc::Spool;
use Test::More;

my $ROWS = 20_000;

my $node = OutboxCdc::Cluster->start_new('main');
my $config = $node->basedir . '/kafka.properties';

sub write_config
{
	my ($text) = @_;

	unlink $config;
	PostgreSQL::Test::Utils::append_to_file($config, $text);
	return;
}

write_config("client.id=spool\n");
$node->sql('CREATE TABLE items (id int PRIMARY KEY, body text)');

my %options = (
	slow => { slowly() },
	exact => { slowly(), delivery => 'exactly_once' },
	failing => { 'kafka.config.file' => $config });
my @pipelines = map {
	$node->create_pipeline(
		label => $_,
		tables => ['items'],
		options => { spool_early(), %{ $options{$_} } })
} sort keys %options;
my ($exact, $failing, $slow) = @pipelines;

# Its slot retains more than its spool.after.size, and Kafka always has records of it to answer.
my $load = OutboxCdc::Load->new($node,
	label => 'healthy',
	options => { 'spool.after.size' => '64kB', 'kafka.linger.ms' => 100 });

$load->start;
write_config("no.such.property=1\n");
$failing->wait_for_status({ reason => 'kafka_file_invalid' });

$node->sql(
	"DO \$\$ BEGIN FOR batch IN 0 .. $ROWS / 100 - 1 LOOP
	   INSERT INTO items SELECT batch * 100 + n, repeat('x', 1500) FROM generate_series(1, 100) n;
	   COMMIT;
	 END LOOP; END \$\$");

for my $pipeline (@pipelines)
{
	spool_all($pipeline);
	cmp_ok(spool_bytes($pipeline), '>', 0, $pipeline->name . ' has let go of the WAL');
}
$failing->reaches_status({ reason => 'kafka_file_invalid' }, 'and the cause still shows');

for my $pipeline ($exact, $slow)
{
	my $published = $pipeline->status->{events_published};

	$pipeline->reaches_status({ events_published => sub { $_[0] > $published } },
		'delivery goes on from the spool');
}

# A spool that is being sent must not make the slot retain the WAL that is written meanwhile.
$node->sql("INSERT INTO items VALUES ($ROWS + 1)");
spool_all($_) for $exact, $slow;

$_->call('alter', at_full_speed()) for $exact, $slow;
write_config("client.id=spool\n");
for my $pipeline (@pipelines)
{
	my @records = $pipeline->delivered('items');

	@records = first_appearances(@records) if $pipeline != $exact;
	is_deeply([ map { $_->key =~ /(\d+)/ } @records ],
		[ 1 .. $ROWS + 1 ], $pipeline->name . ' has every row in order');
}

$load->stop;
unlike($node->log_text, qr/"healthy\w+" cannot deliver/, 'a busy pipeline that keeps up never spools');

done_testing();
