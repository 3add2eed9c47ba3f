# Keys that name a child or a partition can be registered, compared and replaced like any other.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Fold;
use OutboxCdc::Registry;
use Test::More;

my $registry = OutboxCdc::Registry->start_new;
my $node = OutboxCdc::Cluster->start_new('main');

$node->sql(
	q{CREATE TABLE parent (id int PRIMARY KEY, v text);
	  CREATE TABLE keyed (PRIMARY KEY (id)) INHERITS (parent);
	  CREATE TABLE keyless () INHERITS (parent);
	  INSERT INTO parent VALUES (1, 'parent');
	  INSERT INTO keyed VALUES (1, 'keyed'), (2, 'keyed');
	  INSERT INTO keyless VALUES (1, 'keyless'), (2, 'keyless')});

my %options = (
	envelope => {},
	flat => { flatten => 'true' },
	avro => { $registry->options });
my %pipelines = map {
	$_ => $node->create_pipeline(
		label => $_,
		tables => ['parent'],
		options => { 'snapshot.mode' => 'initial', %{ $options{$_} } })
} keys %options;

sub differences_in
{
	my ($pipeline) = @_;

	$pipeline->catch_up->call('verify');
	return $pipeline->catch_up->sql(
		"SELECT sync_state, missing, different, extra FROM cdc_tables() WHERE name = '@{[ $pipeline->name ]}'");
}

$node->sql(
	q{DELETE FROM keyless WHERE id = 1;
	  ALTER TABLE keyed RENAME TO renamed;
	  ALTER TABLE keyless ADD PRIMARY KEY (id)});
topic_is_table($pipelines{$_}, 'parent', "$_: a renamed child's keys are replaced") for qw(envelope flat);
like(differences_in($pipelines{avro}), qr/\|0\|0\|0\z/, 'avro: likewise');
is($pipelines{$_}->status->{health}, 'ok', "$_: nothing is left to repair") for sort keys %pipelines;

$node->sql('TRUNCATE ONLY parent');
topic_is_table($pipelines{envelope}, 'parent', "truncating the parent alone leaves its children's rows",
	truncates => 1);

done_testing();
