# Other people's consumers: see test/support/print_records.py.
package OutboxCdc::Consumer;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use FindBin qw($RealBin);
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use OutboxCdc::Broker;
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(consume python_command);

# The command that runs a module of test/support.
sub python_command
{
	my ($module, @arguments) = @_;
	my $python = $ENV{OUTBOX_CDC_TEST_PYTHON}
	  // croak 'OUTBOX_CDC_TEST_PYTHON is not set; run the tests with scripts/test';

	return [ 'env', "PYTHONPATH=$RealBin/../test", $python, '-Bm', "support.$module", @arguments ];
}

# Returns an array of records for each topic of the shared broker. CloudEvents need no registry.
sub consume
{
	my ($mode, $registry, @topics) = @_;
	my $settings = encode_json($registry ? $registry->client_settings : {});
	my $command = python_command('print_records', $mode, OutboxCdc::Broker->shared->address, $settings,
		@topics);
	my ($output, $errors);

	IPC::Run::run($command, \'', \$output, \$errors,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
	  or croak "could not consume @topics: $errors";
	return @{ decode_json($output) }{@topics};
}

1;
