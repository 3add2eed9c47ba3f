# A record that is too large stops the pipeline at that event, until the limit is raised.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Poison;
use OutboxCdc::Record;
use Test::More;

my $SECRET = 'confidential';
my $LAST_VERSION = 50;

my $node = OutboxCdc::Cluster->start_new('main');

sub set_topic_limit
{
	my ($topic, $bytes) = @_;
	return configure_topic($topic, "max.message.bytes=$bytes");
}

# Version 2 of the one row is too large, and does not compress. The pause puts all versions in
# flight together, which gives later ones their best chance to overtake it.
sub write_versions
{
	my ($pipeline, $table, $bytes) = @_;

	return write_backlog(
		$pipeline,
		"UPDATE $table SET version = 1",
		"UPDATE $table SET version = 2, body = " . noise($bytes),
		map { "UPDATE $table SET version = $_, body = '$SECRET'" } 3 .. $LAST_VERSION);
}

my @cases = (
	{ name => 'client_limit', bytes => 2_000_000 },
	{ name => 'broker_limit', bytes => 200_000, topic_limit => 50_000 },
	{
		name => 'broker_limit_unbatched',
		bytes => 200_000,
		topic_limit => 50_000,
		options => { 'kafka.batch.num.messages' => 1, 'kafka.linger.ms' => 0 } });

for my $case (@cases)
{
	my $table = $case->{name};

	subtest $table => sub {
		$node->sql("CREATE TABLE $table (id text PRIMARY KEY, version int, body text)");
		my $pipeline = $node->create_pipeline(
			label => $table,
			tables => [$table],
			options => { 'kafka.debug' => 'all', %{ $case->{options} // {} } });
		my $topic = $pipeline->topic($table);

		$node->sql("INSERT INTO $table VALUES ('$SECRET', 0, '$SECRET')");
		$pipeline->catch_up;
		set_topic_limit($topic, $case->{topic_limit} // 5_000_000);
		write_versions($pipeline, $table, $case->{bytes});

		my $blocked = { state => 'failed', health => 'critical', reason => 'event_blocked' };
		my $status = $pipeline->reaches_status(
			{ %$blocked, detail => qr/\Q$topic\E/, hint => qr/max\.message\.bytes/ },
			'the pipeline fails, and names the topic and the limit');
		is($pipeline->call('wait'), 'f', 'cdc_wait() is false');

		$pipeline->call('resume');
		$pipeline->reaches_status({ %$blocked, blocked_event => $status->{blocked_event} },
			'a resume stops at the same event');
		is_deeply([ grep { $_ > 1 } map { $_->after->{version} } $pipeline->records($table) ],
			[], 'no later version has been published');

		if ($case->{topic_limit})
		{
			set_topic_limit($topic, 5_000_000);
			$pipeline->call('resume');
		}
		else
		{
			$pipeline->call('alter', { 'kafka.message.max.bytes' => 5_000_000 });
		}
		my @records = first_appearances($pipeline->delivered($table));
		is_deeply(
			[ map { $_->value =~ /"version":(\d+)/ } @records ],
			[ 0 .. $LAST_VERSION ],
			'with a higher limit all versions arrive in order');
		is(
			$status->{blocked_event},
			$records[2]->event_id,
			'blocked_event was the id of the large one');
		$pipeline->reaches_status({ state => 'streaming', health => 'ok', blocked_event => undef },
			'the status is clear');
		$pipeline->call('drop');
	};
}

my $log = $node->log_text;
ok(
	$log =~ /has stopped/ && $log =~ /librdkafka/,
	"the log has the failures and librdkafka's debug lines");
ok(index($log, $SECRET) < 0, 'but no key or value');

done_testing();
