# Values that are fetched while vacuum and DDL work on their table are never another version's.
use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use Test::More;

my $PLACEHOLDER = '__debezium_unavailable_value';
my $ROUNDS = 2;

my $node = OutboxCdc::Cluster->start_new('main');

# All values have one size, and "edition" says what each must be. "packed" is compressed.
$node->sql(
	q{CREATE TABLE docs (id int PRIMARY KEY, n int, edition int, plain text, packed text);
	  ALTER TABLE docs ALTER plain SET STORAGE EXTERNAL;
	  CREATE FUNCTION body(edition int, copies int) RETURNS text
		  RETURN (SELECT repeat(string_agg(md5(edition || '-' || g), ''), copies) FROM generate_series(1, 80) g);
	  CREATE SEQUENCE editions START 100;
	  INSERT INTO docs SELECT g, 0, g, body(g, 1), body(g, 2) FROM generate_series(1, 20) g;
	  CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
	  DECLARE e int;
	  BEGIN
		  WHILE pg_try_advisory_xact_lock_shared(1) LOOP
			  e := nextval('editions');
			  UPDATE docs SET n = n + 1 WHERE id = e % 20 + 1;
			  COMMIT;
			  UPDATE docs SET edition = e, plain = body(e, 1), packed = body(e, 2)
			  WHERE id = e % 20 + 1 AND e % 3 = 0;
			  COMMIT;
			  PERFORM pg_sleep(0.005);
		  END LOOP;
	  END $$});
my $pipeline =
  $node->create_pipeline(label => 'races', tables => ['docs'], options => { 'snapshot.mode' => 'initial' });
my $writer = $node->session;
my $stopper = $node->session;

is($node->sql('SELECT count(pg_column_compression(packed)) FROM docs'), 20, 'one column is compressed');
$pipeline->catch_up;
$node->start_sql($writer, 'CALL churn()');
for my $round (1 .. $ROUNDS)
{
	for my $statement ('VACUUM docs', 'REINDEX TABLE CONCURRENTLY docs', 'REINDEX TABLE docs', 'VACUUM FULL docs')
	{
		my $next = $node->sql('SELECT last_value + 10 FROM editions');

		# In every other round, the worker finds the statement done already.
		$pipeline->call('pause') if $round % 2;
		$node->wait_for("(SELECT last_value > $next FROM editions)");
		$node->sql($statement);
		$pipeline->call('resume') if $round % 2;
	}
}
$stopper->query_safe('SELECT pg_advisory_lock(1)');
$_->quit for $writer, $stopper;

my %seen = (wrong => 0);
for my $row (map { $_->after } grep { $_->envelope->{op} eq 'u' } $pipeline->delivered('docs'))
{
	my $body = join '', map { md5_hex("$row->{edition}-$_") } 1 .. 80;

	for my $pair ([ $row->{plain}, $body ], [ $row->{packed}, $body x 2 ])
	{
		$seen{ $pair->[0] eq $pair->[1] ? 'right' : $pair->[0] eq $PLACEHOLDER ? 'placeholder' : 'wrong' }++;
	}
}
note explain \%seen;
is($seen{wrong}, 0, 'every value is that of its row version');
ok($seen{right} && $seen{placeholder}, 'some were there to fetch, and some were not');
unlike($node->log_text, qr/could not read TOASTed value/, 'no fetch has failed');
topic_is_table($pipeline, 'docs', 'the last record of each key is the whole row');

done_testing();
