# A current librdkafka in place of the system's. The Python client comes with one.
#
#   local $ENV{LD_LIBRARY_PATH} = current_librdkafka_dir();
#   $node->start;
package OutboxCdc::Librdkafka;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Spec ();
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(current_librdkafka_dir);

# A new directory that has the library under the name by which the publisher loads it.
sub current_librdkafka_dir
{
	my $dir = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
	my ($library) = glob dirname($ENV{OUTBOX_CDC_TEST_PYTHON})
	  . '/../lib/*/site-packages/confluent_kafka.libs/librdkafka*';

	symlink $library, "$dir/librdkafka.so.1" or croak "could not link to librdkafka: $!";
	return $dir;
}

1;
