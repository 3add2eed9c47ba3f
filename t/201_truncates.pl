# A truncate is a "t" record where that does the job, and drift everywhere else.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $COLUMNS = '(id int PRIMARY KEY, v text)';

my %TOPICS = (
	'topic.creation.groups' => 'compact,spread',
	'topic.creation.compact.include' => '.*compacted',
	'topic.creation.compact.cleanup.policy' => 'compact',
	'topic.creation.spread.include' => '.*spread',
	'topic.creation.spread.partitions' => 4);

# Makes a pipeline with these tables in a schema of their own, and gives each the rows 1 to 20.
sub pipeline_for
{
	my ($schema, $tables, %options) = @_;

	$node->sql("CREATE SCHEMA $schema");
	$node->sql("SET search_path = $schema; CREATE TABLE $_ $tables->{$_}") for keys %$tables;
	my @tables = map { "$schema.$_" } sort keys %$tables;
	my $pipeline =
	  $node->create_pipeline(label => $schema, tables => \@tables, options => { %TOPICS, %options });

	$node->sql("INSERT INTO $_ SELECT g, 'old' FROM generate_series(1, 20) g") for @tables;
	return $pipeline->catch_up;
}

sub truncate_and_refill
{
	my (@tables) = @_;
	return $node->sql(
		join ';', 'BEGIN',
		'TRUNCATE ' . join(', ', @tables),
		(map { "INSERT INTO $_ VALUES (1, 'new'), (2, 'new')" } @tables), 'COMMIT');
}

sub truncates_in
{
	my ($pipeline, $topic) = @_;
	return scalar grep { !defined $_->key && $_->summary eq 't null' } $pipeline->{broker}->records($topic);
}

sub drifted
{
	my ($pipeline) = @_;
	return [ sort map { $_->{detail} =~ /\w+\.(\w+) was truncated/ } $pipeline->history('problem') ];
}

subtest 'under repair' => sub {
	my $pipeline = pipeline_for(
		'mended',
		{
			(map { $_ => $COLUMNS } qw(plain compacted spread)),
			keyless_spread => '(id int, v text); ALTER TABLE keyless_spread REPLICA IDENTITY FULL',
			parts => "$COLUMNS PARTITION BY RANGE (id);
			          CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
			          CREATE TABLE high PARTITION OF parts DEFAULT",
			parent => "$COLUMNS; CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent)"
		},
		'drift.action' => 'repair');
	my %truncates = (
		plain => 1,
		keyless_spread => 1,
		map { $_ => 0 } qw(compacted spread parts parent));

	$node->sql(q{INSERT INTO mended.child VALUES (100, 'child'); TRUNCATE ONLY mended.parent});
	truncate_and_refill(map { "mended.$_" } qw(plain compacted spread keyless_spread low));
	$pipeline->catch_up;
	is_deeply({ map { $_ => truncates_in($pipeline, $pipeline->topic("mended.$_")) } keys %truncates },
		\%truncates, 'a record is sent only where it does the job, or nothing else can');
	is_deeply(drifted($pipeline), [qw(compacted low parent spread)], 'the rest is drift');
	topic_is_table($pipeline, "mended.$_", "$_ is mended") for qw(compacted spread parts parent);
	topic_is_table($pipeline, 'mended.plain', 'plain needs no repair', truncates => 1);

	truncate_and_refill(qw(mended.parts mended.parent));
	$pipeline->catch_up;
	is(truncates_in($pipeline, $pipeline->topic("mended.$_")), 1, "all of $_ is one record")
	  for qw(parts parent);
	is($pipeline->status->{health}, 'ok', 'nothing stays stale');
	$pipeline->call('drop');
};

subtest 'a shared topic, and flattened rows' => sub {
	my $shared = "truncates.$$." . time;
	my $pipeline = pipeline_for(
		'flat', { compacted => $COLUMNS },
		'drift.action' => 'repair',
		'topic.shared' => $shared,
		'provide.transaction.metadata' => 'true');

	truncate_and_refill('flat.compacted');
	topic_is_table($pipeline, 'flat.compacted', 'its own topic is mended');
	my ($copy) = grep { !defined $_->key } $pipeline->{broker}->records($shared);
	is($copy->envelope->{transaction}{total_order}, 1, 'the copy has the record, in its place');

	$pipeline->call('alter', { flatten => 'true' });
	$node->sql(q{UPDATE flat.compacted SET v = 'flat'; TRUNCATE flat.compacted});
	topic_is_table($pipeline, 'flat.compacted', 'flattened rows are deleted too');
	$pipeline->call('drop');
};

subtest 'under report' => sub {
	my $pipeline = pipeline_for(
		'told', { map { $_ => $COLUMNS } qw(compacted spread) },
		'drift.action' => 'report');

	truncate_and_refill(qw(told.compacted told.spread));
	$pipeline->catch_up;
	is(truncates_in($pipeline, $pipeline->topic('told.spread')), 1, 'a record is sent');
	is(truncates_in($pipeline, $pipeline->topic('told.compacted')), 0, 'unless Kafka would reject it');
	is_deeply(drifted($pipeline), [qw(compacted spread)], 'and both are drift');
	$pipeline->call('drop');
};

subtest 'skipped' => sub {
	my $pipeline = pipeline_for('skipped', { spread => $COLUMNS }, 'skipped.operations' => 't');

	truncate_and_refill('skipped.spread');
	is_deeply(drifted($pipeline->catch_up), [], 'a truncate is no drift');
};

done_testing();
