# Streaming standbys, each with a physical slot of its own name.
package OutboxCdc::Standby;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT = qw(start_standby start_following safety);

# Takes lines for the standby's postgresql.conf.
sub start_standby
{
	my ($primary, $name, @settings) = @_;

	$primary->backup($name);
	my $standby = $primary->copy_from_backup($name, $name);
	$standby->configure(@settings);
	return start_following($standby, $primary);
}

# Starts a server that is stopped as a standby of another.
sub start_following
{
	my ($standby, $primary) = @_;
	my $name = $standby->name;

	$primary->sql("SELECT pg_create_physical_replication_slot('$name', true)");
	$standby->configure(
		"primary_conninfo = '@{[ $primary->connstr ]} dbname=postgres application_name=$name'",
		"primary_slot_name = '$name'",
		'wal_receiver_status_interval = 1');
	$standby->set_standby_mode;
	$standby->start;
	$primary->wait_for_catchup($standby);
	return $standby;
}

# What cdc_check() says of a switchover and of a failover, such as 'safe undecided'.
sub safety
{
	my ($pipeline) = @_;
	my @answers = map { $_->{ok} } @{ $pipeline->check }{qw(switchover failover)};

	return join ' ', map { !defined $_ ? 'undecided' : $_ ? 'safe' : 'unsafe' } @answers;
}

1;
