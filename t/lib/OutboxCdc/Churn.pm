# An application that inserts, updates, moves and deletes random rows of one table, and a consumer
# that folds the table's topic back into rows.
package OutboxCdc::Churn;

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use IPC::Run ();
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils ();
use Test::More;

my $PLACEHOLDER = '__debezium_unavailable_value';
my $CLIENTS = 4;
my $CHANGES_THAT_ARE_PROGRESS = 50;

# Half of the keys are free at first. A third of the rows have a TOASTed body, and every write
# gives its row a higher version.
my $SCHEMA = <<'SQL';
CREATE SEQUENCE {table}_version;
CREATE TABLE {table} (k {type} PRIMARY KEY, version bigint NOT NULL, body text NOT NULL) {clauses};
ALTER TABLE {table} ALTER body SET STORAGE EXTERNAL;
CREATE FUNCTION {table}_key(n int) RETURNS {type} IMMUTABLE LANGUAGE sql AS $$ SELECT {key} $$;
CREATE FUNCTION {table}_body(n int) RETURNS text LANGUAGE sql
  AS $$ SELECT repeat(md5(n::text), CASE n % 3 WHEN 0 THEN 80 ELSE 1 END) $$;
CREATE FUNCTION {table}_change(kind int, a int, b int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  CASE
  WHEN kind < 2 THEN
    INSERT INTO {table} VALUES ({table}_key(a), nextval('{table}_version'), {table}_body(b));
  WHEN kind < 4 THEN
    DELETE FROM {table} WHERE k = {table}_key(a);
  WHEN kind < 8 THEN
    UPDATE {table} SET k = {table}_key(b), version = nextval('{table}_version')
     WHERE k = {table}_key(a);
  WHEN kind < 9 THEN
    UPDATE {table} SET body = {table}_body(b), version = nextval('{table}_version')
     WHERE k = {table}_key(a);
  ELSE
    UPDATE {table} SET version = nextval('{table}_version')
     WHERE k = ANY (ARRAY(SELECT {table}_key(a + i) FROM generate_series(0, 19) i));
  END CASE;
EXCEPTION WHEN unique_violation OR deadlock_detected OR serialization_failure THEN NULL;
END $$;
SQL

# Parameters:
#   table, rows, seed
#   type, key   the key's type, and an expression that makes one from the integer n
#   partitions  optional: how many, by hash
sub new
{
	my ($class, $node, %parameters) = @_;
	my $self = bless { node => $node, %parameters }, $class;
	my ($table, $partitions, $keys) = ($self->{table}, $self->{partitions}, 2 * $self->{rows});

	$self->{clauses} = $partitions ? 'PARTITION BY HASH (k)' : '';
	$node->sql($SCHEMA =~ s/\{(\w+)\}/$self->{$1}/gr);
	$node->sql("CREATE TABLE ${table}_$_ PARTITION OF $table"
		  . " FOR VALUES WITH (MODULUS $partitions, REMAINDER $_ )")
	  for 0 .. ($partitions // 0) - 1;
	$node->sql(
		"INSERT INTO $table
		 SELECT ${table}_key(n), 0, ${table}_body(n) FROM generate_series(2, $keys, 2) n");

	$self->{script} = $node->basedir . "/$table.sql";
	PostgreSQL::Test::Utils::append_to_file($self->{script},
			"\\set kind random(0, 11)\n\\set a random(1, $keys)\n\\set b random(1, $keys)\n"
		  . "SELECT ${table}_change(:kind, :a, :b);\n");
	return $self;
}

sub start
{
	my ($self) = @_;
	my @command = (
		'pgbench', '--no-vacuum', '--time=3600', "--client=$CLIENTS", '--rate=1000',
		'--random-seed=' . $self->{seed}++,
		"--file=$self->{script}", $self->{node}->connstr('postgres'));

	local $ENV{PGOPTIONS} = '-c deadlock_timeout=20ms';
	$self->{pgbench} = IPC::Run::start(\@command, \undef, '>&', \my $output);
	return $self->wait_for_progress;
}

# After a failover. The application stops, if it has not lost its connections already.
sub move_to
{
	my ($self, $node) = @_;

	$self->{node} = $node;
	$self->stop if $self->{pgbench};
	return $self;
}

sub wait_for_progress
{
	my ($self) = @_;
	my $version = "(SELECT last_value FROM $self->{table}_version)";

	return $self->{node}->wait_for(
		"$version > " . $self->{node}->sql("SELECT $version + $CHANGES_THAT_ARE_PROGRESS"));
}

sub stop
{
	my ($self) = @_;
	my $pgbench = delete $self->{pgbench};

	$pgbench->signal('TERM');
	$pgbench->finish;
	return $self->{node}
	  ->wait_for(q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'pgbench')});
}

# JSON::PP is too slow for so many records.
sub _row_of
{
	my ($record) = @_;

	return if $record->value !~ /"after":\{"k":"?([^",]+)"?,"version":(\d+),"body":"(\w+)"\}/;
	return { k => $1, version => $2, body => $3 };
}

# As a consumer would that drops repeated event ids, and takes an unavailable value from the row
# that it has under the same key or the old one. Returns the rows, and the keys that went back in
# time.
sub _fold
{
	my (@records) = @_;
	my (%rows, %seen, %deleted, @reversals);

	for my $record (grep { !defined $_->event_id || !$seen{ $_->event_id }++ } @records)
	{
		next if !defined $record->value;
		my ($key, $row) = ($record->key, scalar _row_of($record));
		if (!$row)
		{
			$deleted{$key} = delete $rows{$key};
			next;
		}
		my $old_key = $record->headers->{'__debezium.oldkey'};
		my $former = defined $old_key ? $deleted{$old_key} : $rows{$key};

		push @reversals, $key if $rows{$key} && $rows{$key}{version} > $row->{version};
		$row->{body} = $former->{body} if $row->{body} eq $PLACEHOLDER && $former;
		$rows{$key} = $row;
	}
	return ([ values %rows ], \@reversals);
}

# Asserts, of a load that has stopped, that the topic comes to describe the table.
sub is_mirrored_by
{
	my ($self, $pipeline, $test_name) = @_;
	my @records = $pipeline->delivered($self->{table});
	my ($rows, $reversals) = _fold(@records);
	my %folded = map { $_->{k} => "$_->{version} " . md5_hex($_->{body}) } @$rows;
	my %table = split /[|\n]/,
	  $self->{node}->sql("SELECT k, version || ' ' || md5(body) FROM $self->{table}");
	my %operations;

	$operations{ substr $_->summary, 0, 1 }++ for grep { defined $_->value } @records;
	note join ', ', map { "$operations{$_} $_" } sort keys %operations;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(join('', sort keys %operations), 'cdru', "$test_name: rows and changes are mixed");
	is_deeply($reversals, [], "$test_name: no key goes back to an older version");
	return is_deeply(\%folded, \%table, "$test_name: the folded topic equals the table");
}

1;
