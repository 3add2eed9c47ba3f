# Small file systems that a test may fill:
#
#   use OutboxCdc::SmallDisk (data => 160, wal => 64);    # names, and sizes in megabytes
#
# The test starts again in a mount namespace of its own, so they need no privilege and vanish with
# it. It is skipped where the system allows no such namespace.
package OutboxCdc::SmallDisk;

use strict;
use warnings;

use Carp qw(croak);
use File::Temp qw(tempdir);
use IPC::Run ();
use POSIX qw(getgid getuid);
use Test::More;

my $MEGABYTE = 1024 * 1024;

# PostgreSQL does not run as root, so a second namespace gives the user's own id back.
sub _in_namespace
{
	my ($root, $sizes, @command) = @_;
	my @mounts =
	  map { "mkdir -p \"\$0/$_\" && mount -t tmpfs -o size=$sizes->{$_}m,mode=700 none \"\$0/$_\"" }
	  sort keys %$sizes;
	my $script = join ' && ', @mounts,
	  'exec unshare --map-user=' . getuid() . ' --map-group=' . getgid() . ' "$@"';

	return (qw(unshare --map-root-user --mount sh -c), $script, $root, @command);
}

sub import
{
	my ($class, %sizes) = @_;
	return if $ENV{OUTBOX_CDC_TEST_DISKS};

	my $root = tempdir('disks_XXXX', TMPDIR => 1);
	my $errors = '';

	plan skip_all => 'cannot mount a tmpfs in a user namespace: ' . ($errors . $@) =~ s/\s+/ /gr
	  unless eval { IPC::Run::run([ _in_namespace($root, \%sizes, 'true') ], '2>', \$errors) };
	local $ENV{OUTBOX_CDC_TEST_DISKS} = $root;
	exec _in_namespace($root, \%sizes, $^X, $0) or croak "could not run unshare: $!";
}

sub named
{
	my ($class, $name) = @_;
	return bless { path => "$ENV{OUTBOX_CDC_TEST_DISKS}/$name" }, $class;
}

sub path { my ($self) = @_; return $self->{path}; }

# Starts a server with 1 MB WAL segments on this disk. Takes another disk for its WAL, or undef,
# and lines for postgresql.conf.
sub start_server
{
	my ($self, $name, $wal_disk, @settings) = @_;
	my $node = OutboxCdc::Cluster->new($name);

	symlink $self->path . "/$name", $node->data_dir or croak "could not link the directory: $!";
	mkdir $self->path . "/$name" or croak "could not make the directory: $!";
	$node->prepare([ '--wal-segsize=1', $wal_disk ? '--waldir=' . $wal_disk->path . "/$name" : () ],
		'min_wal_size = 2MB', 'max_wal_size = 8MB', @settings);
	$node->start;
	$node->sql('CREATE EXTENSION outbox_cdc');
	return $node;
}

sub free_megabytes
{
	my ($self) = @_;

	IPC::Run::run([ qw(stat --file-system --format), '%a %S', $self->path ], \undef, \my $output)
	  or croak 'stat failed';
	my ($blocks, $block_size) = split ' ', $output;
	return $blocks * $block_size / $MEGABYTE;
}

# Grows or shrinks a file that is none of PostgreSQL's, until this much is free.
sub leave_free
{
	my ($self, $megabytes) = @_;
	my $file = $self->path . '/ballast';
	my $size = (-s $file || 0) + int(($self->free_megabytes - $megabytes) * $MEGABYTE);

	croak "the disk cannot have $megabytes MB free" if $size <= 0;
	return truncate $file, $size if $size <= (-s $file || 0);
	return IPC::Run::run([ 'fallocate', '--length', $size, $file ]) || croak 'fallocate failed';
}

sub remove_ballast
{
	my ($self) = @_;
	return unlink $self->path . '/ballast';
}

1;
