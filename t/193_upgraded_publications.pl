# pg_upgrade keeps publications as they are, and those of all schemas go on gaining new ones.
use strict;
use warnings;

use Cwd qw(getcwd);
use OutboxCdc::Cluster;
use PostgreSQL::Test::Utils qw(command_ok);
use Test::More;

my $old = OutboxCdc::Cluster->start_new('old');
my $new = OutboxCdc::Cluster->new('new')->prepare([]);

$old->sql('CREATE TABLE items (); CREATE PUBLICATION everything FOR ALL TABLES; CREATE DATABASE released');
$old->sql(q{CREATE PUBLICATION everything FOR ALL TABLES; CREATE EXTENSION outbox_cdc VERSION '0.1'},
	'released');
$old->stop;

# pg_upgrade writes its scripts to the current directory.
my $directory = getcwd;
chdir $new->basedir or die $!;
command_ok(
	[
		'pg_upgrade', '--no-sync', '--link', '--socketdir', $new->host,
		'--old-bindir', $old->config_data('--bindir'), '--old-datadir', $old->data_dir,
		'--old-port', $old->port, '--new-datadir', $new->data_dir, '--new-port', $new->port
	],
	'pg_upgrade');
chdir $directory or die $!;
$new->start;

is( $new->sql(
		'CREATE SCHEMA later CREATE TABLE t ();
		 SELECT schemaname, tablename FROM pg_publication_tables ORDER BY 1'),
	"later|t\npublic|items",
	'a new schema is published, and ours is not');
is($new->sql('SELECT puballtables FROM pg_publication', 'released'),
	't', 'FOR ALL TABLES beside version 0.1 is kept');
like(
	$new->error_of('ALTER EXTENSION outbox_cdc UPDATE', 'released'),
	qr/DROP PUBLICATION everything/,
	'until the update names the remedy');

done_testing();
