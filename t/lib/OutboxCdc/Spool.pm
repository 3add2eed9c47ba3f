# Brings a pipeline to spool, and looks at its spool.
package OutboxCdc::Spool;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw(spool_early spool_all spool_bytes retained_bytes);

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

# Undefined if it has no spool.
sub spool_bytes
{
	my ($pipeline) = @_;
	my $bytes = $pipeline->sql(
		"SELECT bytes FROM outbox_cdc.spool s JOIN outbox_cdc.pipeline p ON p.id = s.pipeline
		 WHERE name = '$pipeline->{name}'");

	return $bytes eq '' ? undef : $bytes;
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
