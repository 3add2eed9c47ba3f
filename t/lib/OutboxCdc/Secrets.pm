# Files for passwords and keys, written as a careful operator would.
package OutboxCdc::Secrets;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use File::Spec ();
use OutboxCdc::User qw(authority listener);
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(secret_path write_secret login_text file_options);

my $dir;

sub secret_path
{
	my ($name) = @_;

	$dir //= File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
	return "$dir/$name";
}

# Replaces the file in one step, and returns its path.
sub write_secret
{
	my ($name, $text) = @_;
	my $path = secret_path($name);

	PostgreSQL::Test::Utils::append_to_file("$path.new", $text);
	chmod 0600, "$path.new" or croak "could not protect $path.new: $!";
	rename "$path.new", $path or croak "could not replace $path: $!";
	return $path;
}

# A properties file that logs in to the shared broker, by sasl_ssl or sasl_plaintext.
sub login_text
{
	my ($protocol, $mechanism, $user, $password) = @_;

	return join '', map { "$_\n" } 'bootstrap.servers=' . listener($protocol),
	  "security.protocol=$protocol", "sasl.mechanism=$mechanism", "sasl.username=$user",
	  "sasl.password=$password", $protocol eq 'sasl_ssl' ? 'ssl.ca.location=' . authority() : ();
}

# The options of a pipeline that has everything in the file.
sub file_options
{
	my ($path) = @_;
	return { 'kafka.bootstrap.servers' => undef, 'kafka.config.file' => $path };
}

1;
