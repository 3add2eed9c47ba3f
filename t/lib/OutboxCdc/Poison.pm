# Events that Kafka refuses, and topics that refuse them.
package OutboxCdc::Poison;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IPC::Run ();
use OutboxCdc::Broker;
use OutboxCdc::Consumer;
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(configure_topic noise write_backlog ids_in letters);

# Creates or alters a topic of the shared broker. Takes its settings, each as 'name=value'.
sub configure_topic
{
	my ($topic, @settings) = @_;
	my $command =
	  python_command('admin', OutboxCdc::Broker->shared->address, 'topic', $topic, @settings);

	IPC::Run::run($command, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
	  or croak "could not configure $topic";
	return;
}

# An SQL expression for about this much text that lz4 cannot compress. It starts with a word that
# no log or status may show.
sub noise
{
	my ($bytes, $seed) = @_;
	return "(SELECT 'confidential' || string_agg(md5(n || '-' || @{[ $seed // 0 ]}), '')
	         FROM generate_series(1, $bytes / 32) n)";
}

# A new publisher gets the changes of these statements all at once, and so in as few batches as may
# be, with all of them in flight together.
sub write_backlog
{
	my ($pipeline, @statements) = @_;

	$pipeline->call('pause');
	$pipeline->sql(join ';', @statements);
	$pipeline->call('resume');
	return;
}

# The values of "id" in these records' keys. A restart may repeat records, so each counts once.
sub ids_in
{
	my (@records) = @_;
	my %seen;
	return [ grep { !$seen{$_}++ } map { ($_->key // 'null') =~ /(\d+|null)/ } @records ];
}

# The rows of cdc_dead_letters() as hashes, once the pipeline has caught up.
sub letters
{
	my ($pipeline) = @_;
	my @letters =
	  $pipeline->catch_up->{node}->rows("SELECT * FROM cdc_dead_letters('@{[ $pipeline->name ]}')");

	return @letters;
}

1;
