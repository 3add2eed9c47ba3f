# Events arrive in commit order, however transactions overlap or commit, and their ids say so.
use strict;
use warnings;

use List::Util qw(uniq);
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use Test::More;

my @tables = qw(overlapping copied prepared asynchronous left_side right_side);
my $node = OutboxCdc::Cluster->start_new('main', 'max_prepared_transactions = 2');
$node->sql("CREATE TABLE $_ (id int PRIMARY KEY)") for @tables;
my $pipeline = $node->create_pipeline(tables => \@tables);

sub delivered_ids
{
	my ($table) = @_;
	return [ map { $_->after->{id} } $pipeline->delivered($table) ];
}

subtest 'overlapping transactions' => sub {
	my $slow = $node->session;

	$slow->query_safe('BEGIN; INSERT INTO overlapping VALUES (1)');
	$node->sql('INSERT INTO overlapping VALUES (2)');
	is_deeply(delivered_ids('overlapping'), [2], 'an open transaction holds nothing back');

	$slow->query_safe(
		'SAVEPOINT s; INSERT INTO overlapping VALUES (99); ROLLBACK TO s;
		 SAVEPOINT s; INSERT INTO overlapping VALUES (3); RELEASE s');
	$node->sql('INSERT INTO overlapping VALUES (4)');

	# The new worker has to find changes that lie before the slot's position.
	$pipeline->catch_up->call('pause');
	$pipeline->call('resume');
	$slow->query_safe('COMMIT');
	$slow->quit;
	is_deeply(delivered_ids('overlapping'), [ 2, 4, 1, 3 ], 'it arrives whole, at its commit');
};

subtest 'COPY' => sub {
	$node->sql(join "\n", 'COPY copied FROM STDIN;', 1 .. 1000, '\.', '');
	my @records = $pipeline->delivered('copied');

	is_deeply(summaries(@records), inserts(1 .. 1000), 'every row, in order');
	is(scalar(uniq @{ event_ids(@records) }), 1000, 'rows that share an LSN have their own ids');
};

subtest 'prepared transactions' => sub {
	$node->sql(
		q{BEGIN; INSERT INTO prepared VALUES (1); PREPARE TRANSACTION 'kept';
		  BEGIN; INSERT INTO prepared VALUES (2); PREPARE TRANSACTION 'abandoned';
		  INSERT INTO prepared VALUES (3)});
	is_deeply(delivered_ids('prepared'), [3], 'nothing is published at PREPARE');

	$node->restart;
	$node->sql(q{ROLLBACK PREPARED 'abandoned'; COMMIT PREPARED 'kept'});
	is_deeply(delivered_ids('prepared'), [ 3, 1 ], 'only at COMMIT PREPARED, also after a restart');
};

subtest 'synchronous_commit = off' => sub {
	$node->sql('SET synchronous_commit = off; INSERT INTO asynchronous VALUES (1)');
	ok(eventually(sub { scalar $pipeline->records('asynchronous') }),
		'a commit arrives unprompted');

	$node->sql('SET synchronous_commit = off; INSERT INTO asynchronous VALUES (2)');
	is_deeply(delivered_ids('asynchronous'), [ 1, 2 ], 'cdc_wait() covers one that is not flushed');
};

subtest 'event ids' => sub {
	$node->sql(
		q{BEGIN;
		  INSERT INTO left_side VALUES (1); INSERT INTO right_side VALUES (2);
		  UPDATE left_side SET id = 3;
		  COMMIT;
		  TRUNCATE left_side, right_side});
	$pipeline->catch_up;
	my %records = map { $_ => [ $pipeline->records($_) ] } @tables;
	my @ids = @{ event_ids(map { @$_ } values %records) };

	is(scalar(uniq @ids), scalar @ids, 'no two records share one');
	is(scalar(uniq map { length } @ids), 1, 'all have the same width');
	for my $table (@tables)
	{
		my $ids = event_ids(@{ $records{$table} });
		is_deeply([ sort @$ids ], $ids, "those of $table sort as they arrived");
	}
	is_deeply(
		summaries(
			sort { $a->event_id cmp $b->event_id }
			map { @{ $records{$_} } } qw(right_side left_side)),
		[
			'c {"id":1}',
			'c {"id":2}',
			'd {"id":1}',
			'tombstone {"id":1}',
			'c {"id":3}',
			('t null') x 2 ],
		'sorting restores the order across tables');
};

done_testing();
