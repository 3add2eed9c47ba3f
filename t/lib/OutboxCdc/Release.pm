# A server with the last release of the extension, over which the files under test can be installed.
#
# It runs from an installation of its own, since other tests need theirs unchanged. The test files
# that use it take turns, and each begins by putting the release's files back.
package OutboxCdc::Release;

use strict;
use warnings;

use parent 'OutboxCdc::Cluster';

use Carp qw(croak);
use Fcntl qw(LOCK_EX);
use File::Basename qw(basename);
use File::Copy qw(cp);
use Test::More;

my $KEPT = '.released';

# Locked until the test file ends.
my $turn;

sub _take_turn
{
	my ($installation) = @_;
	my ($directories) =
	  PostgreSQL::Test::Utils::run_command([ "$installation/bin/pg_config", '--pkglibdir', '--sharedir' ]);
	my ($libraries, $shared) = split /\n/, $directories;

	open $turn, '<', $libraries or croak "could not open $libraries: $!";    ## no critic (RequireBriefOpen)
	flock $turn, LOCK_EX or croak "could not lock $libraries: $!";
	rename $_, s/\Q$KEPT\E\z//r or croak "could not restore $_: $!"
	  for map { glob "'$_/outbox_cdc*$KEPT'" } $libraries, "$shared/extension";
	return;
}

# Skips the whole test file if the release could not be built for want of its source.
sub start_released
{
	my ($class, $name, @settings) = @_;
	my $missing = $ENV{OUTBOX_CDC_TEST_RELEASE_MISSING};

	plan skip_all => $missing if $missing;
	my $installation = $ENV{OUTBOX_CDC_TEST_RELEASE}
	  // croak 'OUTBOX_CDC_TEST_RELEASE is not set; run the tests with scripts/test';

	_take_turn($installation) unless $turn;
	my $self = $class->new($name, install_path => $installation)->prepare([], @settings);

	$self->start;
	$self->sql('CREATE EXTENSION outbox_cdc');
	return $self;
}

sub _directories_of
{
	my ($node) = @_;
	return split /\n/, $node->sql(
		q{SELECT setting || CASE name WHEN 'SHAREDIR' THEN '/extension' ELSE '' END
		  FROM pg_config WHERE name IN ('PKGLIBDIR', 'SHAREDIR') ORDER BY name});
}

# Takes a server of the installation under test. As under a package manager, each file is replaced
# by a new one, and running processes keep the old.
sub install_files_of
{
	my ($self, $node) = @_;
	my @sources = _directories_of($node);

	for my $directory (_directories_of($self))
	{
		my $source = shift @sources;

		croak "both servers use $directory" if $source eq $directory;
		for my $file (glob "'$source/outbox_cdc*'")
		{
			my $target = "$directory/" . basename($file);

			rename $target, $target . $KEPT unless -e $target . $KEPT;
			unlink $target;
			cp($file, $target) or croak "could not install $target: $!";
		}
	}
	return;
}

1;
