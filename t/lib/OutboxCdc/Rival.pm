# Writes a pipeline's offset as another publisher would, with the header that names the writer.
package OutboxCdc::Rival;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run ();

our @EXPORT = qw(last_claim write_offset roll_calls);

my @FIELDS = qw(term writer host server_pid);

# That of the newest offset, as a hash.
sub last_claim
{
	my ($pipeline) = @_;
	my %claim;

	@claim{@FIELDS} = split /-/, ($pipeline->offset_records)[-1]->headers->{cdc_claim};
	return \%claim;
}

sub write_offset
{
	my ($pipeline, $text, $claim) = @_;
	my @command = (
		qw(kcat -q -P -p 0 -K), "\t", '-b', $pipeline->{broker}->address,
		'-t', $pipeline->offset_topic, '-H', 'cdc_claim=' . join '-', @$claim{@FIELDS});

	IPC::Run::run(\@command, \($pipeline->offset_key . "\t$text\n")) or die "kcat failed: $?\n";
	return;
}

# How many calls and answers the offset topic holds.
sub roll_calls
{
	my ($pipeline) = @_;
	return scalar grep { $_->key =~ /\.roll_call\z/ } $pipeline->{broker}->records($pipeline->offset_topic);
}

1;
