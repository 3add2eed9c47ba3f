# The processes of a test's own server, by the ids that cdc_status() gives.
package OutboxCdc::Process;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);

our @EXPORT = qw(is_running send_signal times_asleep);

# An orphan stays a zombie where process 1 does not reap, as in many containers.
sub is_running
{
	my ($pid) = @_;

	croak 'there is no process id' unless $pid;
	open my $file, '<', "/proc/$pid/stat" or return 0;
	my $stat = readline($file) // '';
	close $file;
	return $stat =~ /.*\) [^ZX] /s ? 1 : 0;
}

# How often the process's threads whose names match have given up the processor.
sub times_asleep
{
	my ($pid, $thread_name) = @_;
	my $total = 0;

	for my $path (glob "/proc/$pid/task/*/status")
	{
		open my $file, '<', $path or next;
		my %status = map { /^(\w+):\s*(.*)/ } readline $file;
		close $file;
		$total += $status{voluntary_ctxt_switches} if ($status{Name} // '') =~ $thread_name;
	}
	return $total;
}

sub send_signal
{
	my ($signal, $pid) = @_;

	croak 'there is no process id' unless $pid;
	kill $signal, $pid or croak "could not send SIG$signal to $pid: $!";
	return;
}

1;
