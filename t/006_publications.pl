# Pipelines on the user's own publications, and publications that change under a pipeline.
use strict;
use warnings;

use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Record;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');

sub pipeline_on
{
	my ($publication) = @_;
	return $node->create_pipeline(
		label => $publication,
		options => { 'publication.name' => $publication });
}

sub tables_with_topics
{
	my ($pipeline) = @_;
	my $prefix = $pipeline->catch_up->name;
	return [ sort map { /\A$prefix\.(.*)/ } keys %{ OutboxCdc::Broker->shared->topics } ];
}

subtest 'FOR ALL TABLES' => sub {
	$node->sql(
		'CREATE TABLE early (id int PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES');
	my $pipeline = pipeline_on('everything');

	$node->sql(
		'CREATE TABLE late (id int PRIMARY KEY);
		 INSERT INTO early VALUES (1); INSERT INTO late VALUES (1);
		 ALTER TABLE late ALTER id TYPE bigint');

	# Between them, these write to all of the extension's tables.
	my $other = $node->create_pipeline(label => 'other');
	$other->call('add_table', 'early', { 'tombstones.on.delete' => 'false' });
	$other->call('drop');

	is_deeply(
		tables_with_topics($pipeline),
		[qw(public.early public.late)],
		"covers new tables, and neither the extension's own nor a rewrite's");
	$pipeline->call('drop');
	is($node->sql('SELECT pubname FROM pg_publication'),
		'everything', 'cdc_drop() drops only a publication that was made for it');
	$node->sql('DROP PUBLICATION everything');
};

subtest 'FOR TABLES IN SCHEMA' => sub {
	$node->sql(
		q{CREATE SCHEMA sales;
		  CREATE TABLE mover (id int PRIMARY KEY);
		  CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA sales WITH (publish = 'insert')});
	my $pipeline = pipeline_on('by_schema');

	$node->sql(
		'CREATE TABLE sales.orders (id int PRIMARY KEY);
		 INSERT INTO sales.orders VALUES (1); DELETE FROM sales.orders;
		 INSERT INTO mover VALUES (1); ALTER TABLE mover SET SCHEMA sales;
		 INSERT INTO sales.mover VALUES (2); ALTER TABLE sales.mover SET SCHEMA public;
		 INSERT INTO mover VALUES (3)');
	is_deeply(
		tables_with_topics($pipeline),
		[qw(sales.mover sales.orders)],
		'covers that schema alone');
	is_deeply(summaries($pipeline->records('sales.mover')),
		inserts(2), 'a table only while it is there');
	is_deeply(summaries($pipeline->records('sales.orders')),
		inserts(1), 'and only the listed operations');
	$pipeline->call('drop');
};

subtest 'DROP PUBLICATION' => sub {
	$node->sql(
		'CREATE TABLE dropped (id int PRIMARY KEY, note text);
		 CREATE PUBLICATION dropped FOR TABLE dropped');
	my $pipeline = pipeline_on('dropped');
	my $stopped = {
		state => 'failed',
		health => 'critical',
		reason => 'publication_missing',
		hint => qr/cdc_resume/ };

	$node->sql('INSERT INTO dropped VALUES (1)');
	$pipeline->catch_up;
	$node->sql('DROP PUBLICATION dropped; INSERT INTO dropped VALUES (2)');
	$pipeline->reaches_status($stopped, 'stops the pipeline');

	$node->sql('INSERT INTO dropped VALUES (3), (100)');
	$pipeline->call('resume');
	$pipeline->reaches_status($stopped, 'a resume alone does not get past it');
	is_deeply(summaries($pipeline->records('dropped')), inserts(1),
		'nothing is published meanwhile');

	$node->sql(
		'CREATE PUBLICATION dropped FOR TABLE dropped WHERE (id < 100);
		 INSERT INTO dropped VALUES (4)');
	$pipeline->call('resume');
	is_deeply(
		summaries($pipeline->delivered('dropped')),
		inserts(1 .. 4),
		'after the repair nothing is missing but what its filter holds back');
	$pipeline->call('drop');
};

subtest 'ALTER PUBLICATION before ALTER EXTENSION UPDATE' => sub {
	$node->sql('CREATE DATABASE released');
	is( $node->sql(
			q{CREATE EXTENSION outbox_cdc VERSION '0.1';
			  CREATE TABLE added (id int PRIMARY KEY);
			  CREATE PUBLICATION own;
			  INSERT INTO outbox_cdc.pipeline (name, goal, changed_by, slot_name, publication_name,
											   owns_publication, options)
			  VALUES ('released', 'paused', user, 'cdc_released', 'own', false,
					  '{"kafka.bootstrap.servers": "127.0.0.1:1", "publication.name": "own"}');
			  INSERT INTO outbox_cdc.progress (pipeline) SELECT id FROM outbox_cdc.pipeline;
			  ALTER PUBLICATION own ADD TABLE added;
			  ALTER EXTENSION outbox_cdc UPDATE;
			  SELECT tbl FROM cdc_snapshot_status()}, 'released'),
		'added',
		'works, and has the table backfilled');
};

done_testing();
