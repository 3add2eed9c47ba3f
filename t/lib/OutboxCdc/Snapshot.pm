# Snapshots as a user follows them, and ways to hold one at a chosen place.
package OutboxCdc::Snapshot;

use strict;
use warnings;

use Exporter qw(import);
use JSON::PP qw(decode_json);
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(
  job_of wait_for_job waits_in_vain hold_snapshots record_count reads ids_read markers
  create_gate close_gate open_gate);

# The newest row of cdc_snapshot_status() for a table, as a hash.
sub job_of
{
	my ($pipeline, $table) = @_;
	my $row = $pipeline->{node}->safe_psql($pipeline->{database},
		"SELECT to_json(s) FROM cdc_snapshot_status() s
		  WHERE name = '@{[ $pipeline->name ]}' AND tbl = '$table'::regclass
		  ORDER BY requested_at DESC LIMIT 1");

	return $row eq '' ? {} : decode_json($row);
}

# Takes a state, or a number of rows that must be done. Returns the job.
sub wait_for_job
{
	my ($pipeline, $table, $wanted) = @_;

	return wait_until(
		"the snapshot of $table has got to $wanted",
		sub {
			my $job = job_of($pipeline, $table);
			my $reached = $wanted =~ /\d/ ? $job->{rows_done} >= $wanted : $job->{state} eq $wanted;
			return $reached && $job;
		});
}

# Whether cdc_wait() returns false, given all the time that a test has.
sub waits_in_vain
{
	my ($pipeline) = @_;
	return $pipeline->call('wait', "$PostgreSQL::Test::Utils::timeout_default s") eq 'f';
}

# Runs SQL that queues snapshots. Returns once a worker has taken them up, paused before any row.
sub hold_snapshots
{
	my ($pipeline, $sql) = @_;

	$pipeline->sql(join ';', 'BEGIN', $sql, $pipeline->call_sql('snapshot_pause'), 'COMMIT');
	return $pipeline->{node}->wait_for(
		'NOT EXISTS (SELECT id FROM outbox_cdc.snapshot
		             EXCEPT SELECT snapshot FROM outbox_cdc.snapshot_cursor)',
		$pipeline->{database});
}

sub record_count
{
	my ($pipeline, $table) = @_;
	my @records = $pipeline->records($table);

	return scalar @records;
}

# The summaries of snapshot rows with these values of "id".
sub reads
{
	my (@ids) = @_;
	return [ map { qq[r {"id":$_}] } @ids ];
}

# The values of "id" in those of the records that are snapshot rows.
sub ids_read
{
	my (@records) = @_;
	return [
		map { $_->value =~ /"after":\{.*?"id":(\d+)/ }
		grep { $_->summary =~ /\Ar / } @records ];
}

sub markers
{
	my (@records) = @_;
	return [ map { $_->value =~ /"snapshot":"(\w+)"/ } @records ];
}

# Two functions for conditions, which are true once the gate of their argument is open. At a closed
# gate(), the reader gives its chunk up and tries again; at trap(), it waits with the chunk in hand.
# A chunk also ends after some time, so only chunks of one row are sure to stop just there.
sub create_gate
{
	my ($node) = @_;
	my $body = 'LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock_shared(n); SELECT true $$';

	return $node->sql(
		"CREATE FUNCTION gate(n bigint) RETURNS boolean $body;
		 CREATE FUNCTION trap(n bigint) RETURNS boolean SET lock_timeout = 0 $body");
}

sub close_gate
{
	my ($session, $number) = @_;
	return $session->query_safe("SELECT pg_advisory_lock($number)");
}

sub open_gate
{
	my ($session, $number) = @_;
	return $session->query_safe("SELECT pg_advisory_unlock($number)");
}

1;
