# How much memory a process of a test's own server has allocated at its peak.
package OutboxCdc::Memory;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(peak_megabytes limit_memory session_peak memory_can_be_measured);

# AddressSanitizer holds on to freed memory, and reserves its address space in advance.
sub memory_can_be_measured
{
	return !defined $ENV{ASAN_OPTIONS};
}

sub _status_field
{
	my ($pid, $field) = @_;
	my ($kilobytes) = PostgreSQL::Test::Utils::slurp_file("/proc/$pid/status") =~ /^$field:\s*(\d+)/m;

	return $kilobytes / 1024;
}

sub _inherited_megabytes
{
	my ($node) = @_;
	my ($postmaster) =
	  PostgreSQL::Test::Utils::slurp_file($node->data_dir . '/postmaster.pid') =~ /(\d+)/;

	return _status_field($postmaster, 'VmSize');
}

# Beyond the address space that it has from the postmaster.
sub peak_megabytes
{
	my ($node, $pid) = @_;
	return int(_status_field($pid, 'VmPeak') - _inherited_megabytes($node));
}

# For a process that ends before its peak could be read. Its allocations then fail past this much.
sub limit_memory
{
	my ($node, $pid, $megabytes) = @_;
	my $bytes = int((_inherited_megabytes($node) + $megabytes) * 1024 * 1024);

	return PostgreSQL::Test::Utils::system_or_bail('prlimit', "--pid=$pid", "--as=$bytes");
}

# Runs a statement in a new session. Returns the session's peak, and its messages.
sub session_peak
{
	my ($node, $sql) = @_;
	my $session = $node->tolerant_session;
	my $pid = $session->query_safe('SELECT pg_backend_pid()');

	$session->query($sql);
	my @result = (peak_megabytes($node, $pid), $session->{stderr});
	$session->quit;
	return @result;
}

1;
