# A backlog is delivered after its database has moved to another tablespace.
use strict;
use warnings;

use OutboxCdc::Cluster;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main', 'allow_in_place_tablespaces = on');
$node->sql("CREATE TABLESPACE $_ LOCATION ''") for qw(first second aside);
$node->create_database('moved');
$node->sql(
	q{CREATE TABLE items (id int PRIMARY KEY, body text);
	  ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
	  CREATE TABLE apart (id int PRIMARY KEY) TABLESPACE aside;
	  CREATE TABLE uncaptured (id int)}, 'moved');
my $pipeline = $node->create_pipeline(database => 'moved', tables => [qw(items apart)]);

sub write_rows
{
	my ($id) = @_;

	return $pipeline->sql(
		"BEGIN;
		 INSERT INTO uncaptured SELECT generate_series(1, 1000);
		 ALTER TABLE items ADD c$id int;
		 INSERT INTO items (id, body, c$id) VALUES ($id, repeat('x', 5000), $id);
		 COMMIT;
		 INSERT INTO apart VALUES ($id)");
}

$pipeline->call('pause');
write_rows(1);
$node->sql('ALTER DATABASE moved SET TABLESPACE first');
write_rows(2);
$node->sql('ALTER DATABASE moved SET TABLESPACE second');
write_rows(3);
$pipeline->call('resume');

is_deeply(
	[ map { [ length $_->{body}, $_->{"c$_->{id}"} ] } map { $_->after } $pipeline->delivered('items') ],
	[ map { [ 5000, $_ ] } 1 .. 3 ],
	'rows from each tablespace arrive, with the columns that their own transactions added');
is_deeply([ map { $_->after->{id} } $pipeline->records('apart') ],
	[ 1 .. 3 ], 'so do those of a table that has stayed in its own');

subtest 'to a tablespace in which a table has had changes' => sub {
	my $move = 'ALTER DATABASE moved SET TABLESPACE aside';

	$pipeline->call('pause');
	$pipeline->sql('INSERT INTO apart VALUES (4); ALTER TABLE apart SET TABLESPACE second');
	like($node->error_of($move), qr/55006.*has yet to deliver.*cdc_wait/s, 'the move is refused');
	$pipeline->call('resume');
	$pipeline->catch_up;
	is($node->error_of($move), '', 'until they are delivered');
	$pipeline->sql('INSERT INTO apart VALUES (5)');
	is_deeply([ map { $_->after->{id} } $pipeline->delivered('apart') ], [ 1 .. 5 ], 'none is lost');
};

done_testing();
