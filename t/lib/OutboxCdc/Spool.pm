# Brings a pipeline to spool, and looks at its spool.
package OutboxCdc::Spool;

use strict;
use warnings;

use Exporter 'import';
use OutboxCdc::Broker;

our @EXPORT = qw(spool_early spool_all spool_in_outage end_outage spool_segment gaps_cover
  spool_bytes retained_bytes);

my $AFTER_MB = 1;

# The options with which spool_all() works.
sub spool_early { return ('spool.after.size' => "${AFTER_MB}MB"); }

# For a pipeline that cannot deliver: writes other WAL until the slot has let go of all that has
# been committed so far.
sub spool_all
{
	my ($pipeline) = @_;
	my $node = $pipeline->{node};
	my $slot = $pipeline->slot_name;
	my $written = $node->lsn('insert');

	$node->write_unrelated_megabytes(2 * $AFTER_MB);
	$node->wait_for("restart_lsn > '$written' FROM pg_replication_slots WHERE slot_name = '$slot'")
	  or die "the slot of $pipeline->{name} does not follow its spool";
	return $pipeline;
}

# Cuts the pipelines off from Kafka, and has them spool these statements, each a transaction.
sub spool_in_outage
{
	my ($pipelines, @statements) = @_;
	my $nowhere = OutboxCdc::Broker::unused_address();

	$_->call('alter', { 'kafka.bootstrap.servers' => $nowhere }) for @$pipelines;
	$pipelines->[0]->sql("BEGIN; $_; COMMIT") for @statements;
	spool_all($_) for @$pipelines;
	return;
}

sub end_outage
{
	my (@pipelines) = @_;

	$_->call('alter', { 'kafka.bootstrap.servers' => $_->{broker}->address }) for @pipelines;
	return;
}

# Undefined if it has no spool.
sub spool_bytes
{
	my ($pipeline) = @_;
	my $bytes = $pipeline->sql(
		"SELECT bytes FROM outbox_cdc.spool s JOIN outbox_cdc.pipeline p ON p.id = s.pipeline
		 WHERE name = '$pipeline->{name}'");

	return $bytes eq '' ? undef : $bytes;
}

# For pipelines that are spooling: commits a statement, and returns once each has stored it. So the
# next one goes into another segment. Returns a position within the transaction: that of its commit,
# if it has events.
sub spool_segment
{
	my ($pipelines, $statement) = @_;
	my $node = $pipelines->[0]{node};
	my $names = join ',', map { $_->name } @$pipelines;
	my $lsn = $pipelines->[0]->sql("BEGIN; $statement; SELECT pg_current_wal_insert_lsn(); COMMIT");

	$node->wait_for(
		"count(*) = @{[ scalar @$pipelines ]}
		 FROM outbox_cdc.spool s JOIN outbox_cdc.pipeline p ON p.id = s.pipeline
		 WHERE name = ANY ('{$names}') AND end_lsn > '$lsn'", $pipelines->[0]{database});
	return $pipelines->[0]->sql("SELECT greatest('$lsn', max(last_commit_lsn)) FROM outbox_cdc.spool");
}

# Takes a hash of positions. Returns, for each gap in the history, the keys of those that it covers.
sub gaps_cover
{
	my ($pipeline, $positions) = @_;
	my $values = join ', ', map { "('$_', '$positions->{$_}'::pg_lsn)" } keys %$positions;

	return [
		map { $_->{keys} // '' } $pipeline->{node}->rows(
			"SELECT (SELECT string_agg(key, ' ' ORDER BY key) FROM (VALUES $values) v (key, lsn)
			          WHERE lsn >= from_lsn AND lsn < to_lsn) AS keys
			 FROM cdc_history('$pipeline->{name}') WHERE kind = 'gap' ORDER BY from_lsn",
			$pipeline->{database}) ];
}

sub retained_bytes
{
	my ($pipeline) = @_;
	my $slot = $pipeline->slot_name;

	return $pipeline->sql(
		"SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots
		 WHERE slot_name = '$slot'");
}

1;
