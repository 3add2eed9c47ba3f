# Topics are created as the options say, and keys are spread over them as Java's producer does.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $kafka = OutboxCdc::Broker->shared;

$node->sql("CREATE TABLE $_ (id text PRIMARY KEY)") for qw(spread by_java narrow replicated);
my $pipeline = $node->create_pipeline(
	tables => [qw(spread by_java)],
	options => { 'topic.partitions' => 12, 'topic.replicas' => 1 });

sub partitions_of
{
	my ($table) = @_;
	return @{ $kafka->topics->{ $pipeline->topic($table) } // [] };
}

subtest 'creation' => sub {
	$pipeline->call('add_table', 'narrow', { 'topic.partitions' => 3 });
	$node->sql("INSERT INTO $_ VALUES ('first')") for qw(by_java narrow);
	$pipeline->catch_up;

	is_deeply(
		[ map { scalar @{ $_->{replicas} } } partitions_of('by_java') ],
		[ (1) x 12 ],
		'twelve partitions of one replica');
	is(scalar partitions_of('narrow'), 3, "a table's own option wins");

	$pipeline->call('add_table', 'narrow', { 'topic.partitions' => 5 });
	$node->sql(q{INSERT INTO narrow VALUES ('second')});
	is(scalar $pipeline->delivered('narrow'), 2, 'an existing topic is used');
	is(scalar partitions_of('narrow'), 3, 'as it is');
};

subtest "Java's partitioner" => sub {

	# The hash treats each length modulo four, and bytes above 127, in its own way.
	$node->sql(
		q{INSERT INTO spread
		  SELECT n || repeat(U&'\00e9', n % 3) || repeat('x', n % 4)
		  FROM generate_series(1, 500) n});
	my %ours = map { $_->key => $_->partition } $pipeline->delivered('spread');
	is(scalar keys %ours, 500, 'all keys arrive');
	is(scalar(uniq values %ours), 12, 'on all partitions');

	local $ENV{JAVA_TOOL_OPTIONS} = '-Dfile.encoding=UTF-8';
	$kafka->run_tool('ConsoleProducer',
		[ '--topic', $pipeline->topic('by_java'), '--reader-property', 'parse.key=true' ],
		join '', map { "$_\tfrom Java\n" } keys %ours);
	my %theirs =
	  map { $_->key => $_->partition }
	  grep { $_->value eq 'from Java' } $pipeline->records('by_java');
	is_deeply(\%ours, \%theirs, 'each on the partition that Java chooses');
};

subtest 'more replicas than brokers' => sub {
	$pipeline->call('alter', { 'topic.replicas' => 3 });
	$pipeline->call('add_table', 'replicated');
	$node->sql(q{INSERT INTO replicated VALUES ('a')});
	my $topic = $pipeline->topic('replicated');

	$pipeline->reaches_status(
		{
			state => 'retrying',
			reason => 'kafka_error',
			detail => qr/\Q$topic\E.*replica/i,
			hint => qr/topic\.replicas/ },
		'the status names the topic and the option');
	$pipeline->call('alter', { 'topic.replicas' => undef });
	is_deeply(summaries($pipeline->delivered('replicated')),
		['c {"id":"a"}'], 'cdc_alter() heals it');
	$pipeline->reaches_status({ state => 'streaming', health => 'ok' }, 'and the status');
};

done_testing();
