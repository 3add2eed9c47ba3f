# An update goes out with the TOASTed values that it has left alone, and never blocks for them.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Poison;
use Test::More;

my $PLACEHOLDER = '__debezium_unavailable_value';

my $node = OutboxCdc::Cluster->start_new('main', 'autovacuum = off');

# A pipeline that has delivered a table with one row, whose "doc" is this SQL expression.
sub pipeline_for
{
	my ($table, $doc, %options) = @_;

	$node->sql(
		"CREATE TABLE $table (id int PRIMARY KEY, n int, small text, doc text);
		 ALTER TABLE $table ALTER small SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL;
		 INSERT INTO $table VALUES (1, 0, repeat('s', 5000), $doc)");
	return $node->create_pipeline(label => $table, tables => [$table], options => \%options);
}

sub lengths
{
	my ($record) = @_;
	return join ' ', map { $_ eq $PLACEHOLDER ? 'placeholder' : length } @{ $record->after }{qw(small doc)};
}

sub problems
{
	my ($pipeline) = @_;
	return map { $_->{detail} } $pipeline->history('problem');
}

subtest 'a value that no record can hold' => sub {
	my $pipeline = pipeline_for('huge', noise(2_000_000), 'drift.action' => 'repair');

	$node->sql('UPDATE huge SET n = 1');
	is(lengths($pipeline->delivered('huge')), '5000 placeholder', 'alone keeps its placeholder');
	is($pipeline->metric('oversized_placeholders_total'), 1, 'which is counted');
	is($pipeline->status->{health}, 'ok', 'and is no problem');

	$node->sql('ALTER TABLE huge ADD later int DEFAULT 7');
	my $repaired = ($pipeline->delivered('huge'))[-1];
	is($repaired->after->{later}, 7, 'a repair sends the row');
	is(lengths($repaired), '5000 placeholder', 'with the same placeholder');
	$pipeline->call('drop');
};

for my $options ({}, { delivery => 'exactly_once' }, { 'errors.policy' => 'dead_letter' })
{
	my $table = join '_', 'limited', values %$options;

	subtest "the topic's own limit: $table" => sub {
		my $pipeline = pipeline_for($table, noise(200_000), %$options);

		configure_topic($pipeline->topic($table), 'max.message.bytes=50000');
		$node->sql("UPDATE $table SET n = 1; UPDATE $table SET n = 2");
		my %versions = map { $_->after->{n} => lengths($_) } $pipeline->delivered($table);
		is_deeply(\%versions, { map { $_ => '5000 placeholder' } 1, 2 }, 'blocks no update');
		is($pipeline->status->{dead_letters}, 0, 'and sets none aside');

		configure_topic($pipeline->topic($table), 'max.message.bytes=500000');
		$pipeline->call('resume');
		$node->sql("UPDATE $table SET n = 3");
		is(lengths(($pipeline->delivered($table))[-1]), '5000 200012', 'a resume forgets it');
		$pipeline->call('drop');
	};
}

subtest "a repair under the topic's own limit" => sub {
	my $pipeline = pipeline_for('mended', noise(200_000), 'drift.action' => 'repair');

	configure_topic($pipeline->topic('mended'), 'max.message.bytes=50000');
	$node->sql('ALTER TABLE mended ADD later int DEFAULT 7');
	is(lengths($pipeline->delivered('mended')), '5000 placeholder', 'is not blocked either');
	$pipeline->call('drop');
};

subtest 'a lock' => sub {
	my $pipeline = pipeline_for('locked', noise(20_000), 'drift.action' => 'report');
	my $index = $node->sql(
		q{SELECT indexrelid::regclass FROM pg_index JOIN pg_class c ON indrelid = reltoastrelid
		  WHERE c.oid = 'locked'::regclass});
	my $session = $node->session;

	$pipeline->catch_up->call('pause');
	$node->sql('UPDATE locked SET n = 1');
	$session->query_safe('BEGIN; LOCK locked');
	$pipeline->call('resume');
	is(lengths($pipeline->delivered('locked')), '5000 20012', 'on the table is not in the way');
	$session->query_safe('COMMIT');

	$pipeline->call('pause');
	$node->sql("UPDATE locked SET n = $_") for 2 .. 5;
	$session->query_safe("BEGIN; REINDEX INDEX $index");
	$pipeline->call('resume');
	is( lengths(($pipeline->delivered('locked'))[-1]),
		'placeholder placeholder',
		'on its large values does not hold the stream');
	like(join("\n", problems($pipeline)), qr/\A.*public\.locked .* were locked\z/, 'but is drift');
	is(scalar(() = $node->log_text =~ /WARNING: .* were locked/g), 1, 'reported once for all rows');

	$session->query_safe('COMMIT');
	$node->sql('UPDATE locked SET n = 6');
	is(lengths(($pipeline->delivered('locked'))[-1]), '5000 20012', 'values follow once it is free');
	is( $node->sql(
			"SELECT count(*) FROM pg_locks l JOIN pg_class c ON c.oid = relation
			 WHERE relname LIKE 'pg_toast%' AND pid = " . $pipeline->status->{worker_pid}),
		0,
		'and the worker keeps no lock');
	$session->quit;
	$pipeline->call('drop');
};

subtest 'a backlog' => sub {
	my $pipeline = pipeline_for('behind', noise(20_000), 'snapshot.mode' => 'initial');

	$node->sql('INSERT INTO behind SELECT g, 0, small, doc || g FROM behind, generate_series(2, 50) g');
	$pipeline->catch_up;
	write_backlog(
		$pipeline,
		'UPDATE behind SET n = 1',
		q{UPDATE behind SET doc = 'short' WHERE id % 2 = 0},
		'UPDATE behind SET id = -id WHERE id % 3 = 0',
		'VACUUM behind');
	topic_is_table($pipeline, 'behind', 'that vacuum has overtaken ends with whole rows');
	is_deeply([ problems($pipeline) ], [], 'and needs no repair');

	write_backlog($pipeline, 'UPDATE behind SET n = 2', 'VACUUM FULL behind');
	topic_is_table($pipeline, 'behind', 'so does one that a rewrite has overtaken');
	like(join("\n", problems($pipeline)), qr/had been rewritten/, 'by way of a repair');
};

done_testing();
