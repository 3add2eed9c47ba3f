# A pipeline as its user sees it: through the cdc_* functions and its topics.
package OutboxCdc::Pipeline;

use strict;
use warnings;

use Carp qw(croak);
use JSON::PP ();
use OutboxCdc::Broker;
use OutboxCdc::Record;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils ();
use Test::More;

my $json = JSON::PP->new->canonical;

sub _literal
{
	my ($value) = @_;
	return q{'} . (ref $value ? $json->encode($value) : $value) =~ s/'/''/gr . q{'};
}

# Only a handle; create() makes the pipeline. Parameters, all optional:
#   label     starts the name, which is unique among the tests that share a broker
#   name      the whole name
#   database  default: postgres
#   broker    default: the shared one
#   tables    an array of names
#   options   a hash, to which the broker's address is added. Its snapshot.mode is no_data
#             unless it says otherwise, so that a test sees only the changes that it makes
sub new
{
	my ($class, $node, %parameters) = @_;

	return bless {
		node => $node,
		name => ($parameters{label} // 'pipeline') . "_$$",
		database => 'postgres',
		broker => OutboxCdc::Broker->shared,
		tables => [],
		options => {},
		%parameters }, $class;
}

sub name { my ($self) = @_; return $self->{name}; }

sub strategy { my ($self) = @_; return $self->{options}{'offset.mismatch.strategy'}; }

# The same pipeline in a copy of its server.
sub on
{
	my ($self, $node) = @_;
	return bless { %$self, node => $node }, ref $self;
}

# Of its slot, and of the publication that is made for it.
sub slot_name { my ($self) = @_; return "cdc_$self->{name}"; }

# Runs in the pipeline's database.
sub sql
{
	my ($self, $sql) = @_;
	return $self->{node}->sql($sql, $self->{database});
}

# The statement that calls cdc_<function> on this pipeline. Hashes become JSON.
sub call_sql
{
	my ($self, $function, @arguments) = @_;
	return "SELECT cdc_$function(" . join(', ', map { _literal($_) } $self->name, @arguments) . ')';
}

sub call
{
	my ($self, @call) = @_;
	return $self->sql($self->call_sql(@call));
}

sub create_sql
{
	my ($self) = @_;
	my $tables = join ',', map { q{"} . s/(["\\])/\\$1/gr . q{"} } @{ $self->{tables} };

	return $self->call_sql('create', "{$tables}",
		{
			'kafka.bootstrap.servers' => $self->{broker}->address,
			'snapshot.mode' => 'no_data',
			%{ $self->{options} } });
}

# Returns once changes are being captured.
sub create
{
	my ($self) = @_;

	$self->sql($self->create_sql);
	return $self->catch_up;
}

# Returns once Kafka has everything committed so far.
sub catch_up
{
	my ($self) = @_;

	$self->call('wait', "$PostgreSQL::Test::Utils::timeout_default s") eq 't'
	  or croak 'cdc_wait() returned false: ' . $json->encode($self->status // {});
	return $self;
}

# The pipeline's row of cdc_status() as a hash, or undef.
sub status
{
	my ($self) = @_;
	my $row = $self->{node}->safe_psql($self->{database},
		"SELECT to_json(s) FROM cdc_status() s WHERE name = '$self->{name}'");

	return $row eq '' ? undef : $json->decode($row);
}

sub _matches
{
	my ($actual, $expected) = @_;

	return !defined $actual if !defined $expected;
	return 0 if !defined $actual;
	return $expected->($actual) if ref $expected eq 'CODE';
	return ref $expected ? scalar($actual =~ $expected) : $actual eq $expected;
}

# Returns whether the status came to match, and the last one seen.
sub _poll_status
{
	my ($self, $expected) = @_;
	my $status;
	my $matched = eventually(
		sub {
			$status = $self->status;
			$status && !grep { !_matches($status->{$_}, $expected->{$_}) } keys %$expected;
		});

	return ($matched, $status // {});
}

# Takes a hash from column to a value, undef, a pattern or a predicate. Returns the status.
sub wait_for_status
{
	my ($self, $expected) = @_;
	my ($matched, $status) = $self->_poll_status($expected);

	$matched or croak 'timed out waiting for another status than ' . $json->encode($status);
	return $status;
}

# The same as an assertion.
sub reaches_status
{
	my ($self, $expected, $test_name) = @_;
	my ($matched, $status) = $self->_poll_status($expected);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok($matched, $test_name) or diag 'the last status was ' . $json->encode($status);
	return $status;
}

# Runs the first command in the status's hint that matches the pattern, as it is written there.
sub follow_hint
{
	my ($self, $pattern) = @_;
	my $hint = $self->status->{hint} // '';
	my ($command) = grep { /$pattern/ } $hint =~ /(SELECT \w+\([^()]*\))/g;

	$self->sql($command // croak "no command matches $pattern in the hint: $hint");
	return $self;
}

# The rows of cdc_history() as hashes: those of one kind, or all but the user's own changes and outages.
sub history
{
	my ($self, $kind) = @_;
	return grep { defined $kind ? $_->{kind} eq $kind : $_->{kind} !~ /^(change|outage|recovery)$/ }
	  $self->{node}->rows("SELECT * FROM cdc_history('$self->{name}')", $self->{database});
}

sub history_kinds
{
	my ($self) = @_;
	return [ map { $_->{kind} } $self->history ];
}

# The rows of cdc_check(), by item.
sub check
{
	my ($self) = @_;
	my @rows = $self->{node}->rows("SELECT * FROM cdc_check('$self->{name}')", $self->{database});

	return { map { $_->{item} => $_ } @rows };
}

# A sample of cdc_metrics() that has no label but the database and the pipeline.
sub metric
{
	my ($self, $name) = @_;
	my $text = $self->{node}->safe_psql($self->{database}, 'SELECT cdc_metrics()');

	return $text =~ /^outbox_cdc_$name\{.*,pipeline="$self->{name}"\} (\S+)$/m ? $1 : undef;
}

sub slot_position
{
	my ($self) = @_;
	my $slot = $self->slot_name;

	return $self->sql(
		"SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = '$slot'");
}

# Moves a stopped pipeline's slot to the end of the WAL. Returns the new position.
sub advance_slot
{
	my ($self) = @_;
	my $slot = $self->slot_name;

	return $self->sql(
		"SELECT end_lsn FROM pg_replication_slot_advance('$slot', pg_current_wal_flush_lsn())");
}

sub drop_slot
{
	my ($self) = @_;
	return $self->sql("SELECT pg_drop_replication_slot('" . $self->slot_name . "')");
}

sub offset_topic
{
	my ($self) = @_;
	return $self->{options}{'offset.topic'} // "outbox_cdc.offsets.$self->{name}";
}

sub offset_key
{
	my ($self) = @_;
	return $self->sql("SELECT id FROM outbox_cdc.pipeline WHERE name = '$self->{name}'");
}

# Every offset record that the pipeline has in Kafka, oldest first.
sub offset_records
{
	my ($self) = @_;
	my $key = $self->offset_key;

	return grep { $_->key eq $key } $self->{broker}->records($self->offset_topic);
}

# The newest, as a hash.
sub stored_offset
{
	my ($self) = @_;
	return $json->decode(($self->offset_records)[-1]->value);
}

# An empty text removes it.
sub overwrite_offset
{
	my ($self, $text) = @_;
	return $self->{broker}->produce($self->offset_topic, [ $self->offset_key, $text ]);
}

# A table is in schema public unless it names another.
sub topic
{
	my ($self, $table) = @_;
	return join '.', $self->name, $table =~ /\./ ? () : 'public', $table;
}

# What the table's topic holds now.
sub records
{
	my ($self, $table) = @_;
	return $self->{broker}->records($self->topic($table));
}

# What it holds once the pipeline has caught up.
sub delivered
{
	my ($self, $table) = @_;
	return $self->catch_up->records($table);
}

# An outbox route that no other test uses, and its topic under the default options.
sub route
{
	my ($self, $suffix) = @_;
	return $self->name . ($suffix // '');
}

sub event_topic
{
	my ($self, $suffix) = @_;
	return 'outbox.event.' . $self->route($suffix);
}

# What that topic holds now.
sub events
{
	my ($self, $suffix) = @_;
	return $self->{broker}->records($self->event_topic($suffix));
}

# Asserts that it holds events with these keys, in this order, and nothing else.
sub has_events
{
	my ($self, $keys, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ map { $_->key } $self->events ], $keys, $test_name);
}

# The same once the pipeline has caught up.
sub delivers_events
{
	my ($self, $keys, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $self->catch_up->has_events($keys, $test_name);
}

# The statement that emits an event with this key on the pipeline's route.
sub emit_sql
{
	my ($self, $key) = @_;
	return "SELECT cdc_emit('@{[ $self->route ]}', '$key', 'Created', '{}')";
}

# Creates a table with Debezium's columns, in which a row needs only its key, "aggregateid".
# Takes the rest of CREATE TABLE.
sub create_outbox_table
{
	my ($self, $table, $clauses) = @_;

	return $self->sql(
		"CREATE TABLE $table (
		   id serial, aggregatetype text DEFAULT '@{[ $self->route ]}', aggregateid text,
		   type text DEFAULT 'Created', payload text DEFAULT '{}',
		   created_at timestamptz DEFAULT now()) " . ($clauses // ''));
}

# Returns once the table is an outbox of the running pipeline.
sub add_outbox
{
	my ($self, $table, $options) = @_;

	$self->call('add_outbox', $table, $options // {});
	return $self->catch_up;
}

# Asserts that the topic of "items" holds the inserts of these ids, once each, and nothing else.
sub has_items
{
	my ($self, $ids, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(summaries($self->records('items')), inserts(@$ids), $test_name);
}

# The same once the pipeline has caught up.
sub delivers_items
{
	my ($self, $ids, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $self->catch_up->has_items($ids, $test_name);
}

# Asserts that it comes to have failed for this reason. Returns the status.
# Only for a pipeline that is starting: one that still streams counts as having got past the trouble.
sub stops_with
{
	my ($self, $reason, $test_name) = @_;

	# A pipeline streams from its spool until it comes to what stops it.
	$self->{node}->wait_for(
		"state = 'failed' OR (state = 'streaming' AND spool_bytes = 0)
		 FROM cdc_status() WHERE name = '$self->{name}'", $self->{database});
	my $status = $self->status;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is( join(' ', map { $_ // 'null' } @$status{qw(state health reason)}),
		"failed critical $reason",
		$test_name // "$self->{name} stops with $reason"
	) or diag 'the status is ' . $json->encode($status);
	return $status;
}

1;
