# A comparison is exact while the table is written, and never deletes a key that has a row.
use strict;
use warnings;

use OutboxCdc::Churn;
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Snapshot;
use OutboxCdc::Stale;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(q{SELECT pg_replication_origin_create('unseen')});

sub create
{
	my ($table, %options) = @_;
	return $node->create_pipeline(
		label => $table,
		tables => [$table],
		options => { 'snapshot.mode' => 'initial', origin => 'none', 'drift.action' => 'report', %options });
}

# The pipelines leave such changes out, and know nothing of the drift.
sub write_unseen
{
	my ($statements) = @_;
	return $node->sql("SELECT pg_replication_origin_session_setup('unseen'); $statements;"
		  . 'SELECT pg_replication_origin_session_reset()');
}

sub verify
{
	my ($pipeline, $table, $repair) = @_;

	$pipeline->call('verify', $table, $repair // 'false');
	return "@{ table_row($pipeline->catch_up, $table) }{qw(missing different extra)}";
}

sub count_of
{
	my ($pipeline, $table, $op) = @_;
	return scalar grep { $_->summary =~ /\A$op / } $pipeline->records($table);
}

for my $delivery (qw(at_least_once exactly_once))
{
	subtest "under concurrent writes, $delivery" => sub {
		my $table = "busy_$delivery";
		my $churn = OutboxCdc::Churn->new(
			$node,
			table => $table,
			rows => 600,
			seed => 1,
			type => 'int',
			key => 'n',
			partitions => 3);

		# The application leaves these keys alone.
		$node->sql("INSERT INTO $table SELECT -g, 0, 'quiet' FROM generate_series(1, 50) g");
		my $pipeline = create(
			$table,
			delivery => $delivery,
			'topic.partitions' => 3,
			'snapshot.max.rows.per.second' => 2000);

		$churn->start;
		is(verify($pipeline, $table), '0 0 0', 'there is no false difference');
		write_unseen(
			"INSERT INTO $table SELECT -g, 0, 'new' FROM generate_series(51, 53) g;
			 UPDATE $table SET version = 1 WHERE k BETWEEN -5 AND -1;
			 DELETE FROM $table WHERE k BETWEEN -17 AND -11");
		is(verify($pipeline, $table), '3 5 7', 'real ones are counted');

		is(verify($pipeline, $table, 'true'), '3 5 7', 'a repair finds the same');
		$churn->stop;
		is(verify($pipeline, $table), '0 0 0', 'and leaves none');

		my @records = $pipeline->records($table);
		is(scalar(grep { ($_->value // '') =~ /"snapshot":"incremental".*"op":"r"/ } @records),
			8, 'having sent only the rows that differ');
		$churn->is_mirrored_by($pipeline, 'as a consumer sees it');
		$pipeline->call('drop');
	};
}

subtest 'a key that gets a row while extra keys are deleted' => sub {
	create_filled($node, 300, 'reborn');
	my $pipeline = create('reborn');

	write_unseen('DELETE FROM reborn');
	$pipeline->call('alter', { 'snapshot.max.rows.per.second' => 100 });
	$pipeline->call('verify', 'reborn', 'true');
	wait_until('deleting has begun', sub { count_of($pipeline, 'reborn', 'd') > 0 });
	$node->sql('INSERT INTO reborn SELECT g, -g FROM generate_series(1, 300, 2) g');
	topic_is_table($pipeline, 'reborn', 'keeps it');
	cmp_ok(count_of($pipeline, 'reborn', 'd'), '<', 300, 'as its deletion is dropped');
	$pipeline->call('drop');
};

subtest 'a topic that has gained partitions' => sub {
	create_filled($node, 40, 'grown');
	my $pipeline = create('grown');

	$pipeline->{broker}->topic_tool($pipeline->topic('grown'), '--alter', '--partitions', 4);
	$pipeline->call($_) for qw(pause resume);
	$node->sql('UPDATE grown SET v = 0');
	is(verify($pipeline, 'grown'), '0 0 0', 'has the latest record of a key stand for it');

	write_unseen('DELETE FROM grown');
	is(verify($pipeline, 'grown', 'true'), '0 0 40', 'has each extra key counted once');
	my %last = map { $_->partition . $_->key => $_ } $pipeline->records('grown');
	cmp_ok(scalar keys %last, '>', 40, 'though some are in two partitions');
	is(scalar(grep { defined $_->value } values %last), 0, 'and deleted from both');
	$pipeline->call('drop');
};

subtest 'DDL during a comparison' => sub {
	create_filled($node, 200, 'altered');
	my $pipeline = create('altered');

	$pipeline->call('alter', { 'snapshot.max.rows.per.second' => 200 });
	$pipeline->call('verify', 'altered');
	$node->wait_for(
		q{EXISTS (SELECT FROM cdc_snapshot_status() WHERE task = 'compare' AND rows_done > 0)});
	$node->sql('ALTER TABLE altered DROP v');
	is("@{ table_row($pipeline->catch_up, 'altered') }{qw(missing different extra)}",
		'0 0 0', 'makes no difference');
	$pipeline->call('drop');
};

subtest 'more keys than memory holds' => sub {
	$node->set(maintenance_work_mem => '1MB');
	create_filled($node, 500_000, 'large');
	my $pipeline = create('large', flatten => 'true');

	write_unseen(
		'INSERT INTO large SELECT -g, 0 FROM generate_series(1, 1000) g;
		 UPDATE large SET v = 0 WHERE id BETWEEN 1 AND 2000; DELETE FROM large WHERE id > 497000');
	is(verify($pipeline, 'large', 'true'), '1000 2000 3000', 'are all counted');
	is(verify($pipeline, 'large'), '0 0 0', 'and mended');
};

done_testing();
