# A real Kafka broker: the one that all tests share, or a private one that may be mistreated.
package OutboxCdc::Broker;

use strict;
use warnings;

use Carp qw(croak);
use File::Basename qw(basename);
use File::Path qw(remove_tree);
use File::Spec ();
use FindBin qw($RealBin);
use IPC::Run ();
use JSON::PP qw(decode_json);
use OutboxCdc::Consumer ();
use OutboxCdc::Record;
use PostgreSQL::Test::Cluster ();
use PostgreSQL::Test::Utils ();

my @private_brokers;

sub _from_environment
{
	my ($name) = @_;
	return $ENV{$name} // croak "$name is not set; run the tests with scripts/test";
}

sub _script { return _from_environment('OUTBOX_CDC_KAFKA_SCRIPT'); }

# Returns the standard output. A command that fails is fatal.
sub _run
{
	my ($command, $input) = @_;
	my ($output, $errors);

	IPC::Run::run($command, \($input // ''),
		\$output, \$errors, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
	  or croak "@$command failed: $errors";
	return $output;
}

sub shared
{
	my ($class) = @_;
	return bless { address => _from_environment('OUTBOX_CDC_TEST_KAFKA') }, $class;
}

# Takes broker properties, each as 'name=value'. Like the shared one, it creates no topic unasked.
sub start_private
{
	my ($class, @properties) = @_;
	my $name = basename($0, '.pl') . '_kafka' . @private_brokers;
	my $self = bless { dir => "$PostgreSQL::Test::Utils::tmp_check/$name" }, $class;

	push @private_brokers, $self;
	$self->start('auto.create.topics.enable=false', @properties);
	return $self;
}

# The same with the topic policy in test/support/ServicePolicy.java.
sub start_with_policy
{
	my ($class, @properties) = @_;
	my $jars = _run([ _script(), 'classpath' ]) =~ s/\n\z//r;
	my $classes = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());

	_run([ 'javac', '-J-XX:TieredStopAtLevel=1', '-proc:none', '-cp', $jars, '-d', $classes,
			"$RealBin/../test/support/ServicePolicy.java" ]);
	local $ENV{OUTBOX_CDC_KAFKA_CLASSES} = $classes;
	return $class->start_private('create.topic.policy.class.name=ServicePolicy', @properties);
}

# A loopback port that is reserved for this test, and on which nothing listens.
sub unused_address
{
	return '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
}

sub address { my ($self) = @_; return $self->{address}; }

sub _dir
{
	my ($self) = @_;
	return $self->{dir} // croak 'the shared broker must be left running';
}

sub _read_line
{
	my ($self, $file) = @_;
	return PostgreSQL::Test::Utils::slurp_file($self->_dir . "/$file") =~ s/\n\z//r;
}

# A broker that has run before keeps its address and its data.
sub start
{
	my ($self, @properties) = @_;

	_run([ _script(), 'start', $self->_dir, @properties ]);
	$self->{address} = $self->_read_line('bootstrap');
	$self->{pid} = $self->_read_line('pid');
	return;
}

sub stop
{
	my ($self) = @_;

	_run([ _script(), 'stop', $self->_dir ]);
	delete $self->{pid};
	return;
}

sub is_running { my ($self) = @_; return defined $self->{pid}; }

sub _signal
{
	my ($self, $signal) = @_;

	kill $signal, $self->{pid} // croak 'this is not a private broker that is running'
	  or croak "could not send SIG$signal to the broker: $!";
	return;
}

# A frozen broker accepts connections and never answers.
sub freeze { my ($self) = @_; return $self->_signal('STOP'); }
sub thaw { my ($self) = @_; return $self->_signal('CONT'); }

sub crash
{
	my ($self) = @_;

	$self->_signal('KILL');
	delete $self->{pid};
	return;
}

# Runs a class of org.apache.kafka.tools against this broker. Each call starts a JVM.
sub run_tool
{
	my ($self, $class, $arguments, $input) = @_;
	$class = "org.apache.kafka.tools.$class" unless $class =~ /\./;
	return _run([ _script(), 'run', $class, '--bootstrap-server', $self->address, @$arguments ],
		$input);
}

# Takes a command of test/support/admin.py, and its arguments.
sub administer
{
	my ($self, @command) = @_;

	_run(OutboxCdc::Consumer::python_command('admin', $self->address, @command));
	return;
}

sub _kcat
{
	my ($self, @arguments) = @_;
	return _run([ 'kcat', '-q', '-b', $self->address, @arguments ]);
}

# Returns a hash from each topic's name to its partitions, as kcat describes them.
sub topics
{
	my ($self) = @_;
	my $metadata = decode_json($self->_kcat('-L', '-J', '-m', 30));
	return { map { $_->{topic} => $_->{partitions} } @{ $metadata->{topics} } };
}

# Takes the arguments of kafka-topics.sh that follow the topic.
sub topic_tool
{
	my ($self, $topic, @arguments) = @_;
	return $self->run_tool('TopicCommand', [ '--topic', $topic, @arguments ]);
}

# Appends to partition 0. Takes pairs of key and value. An empty one is sent as null.
sub produce
{
	my ($self, $topic, @pairs) = @_;
	my ($after_key, $after_value) = ('<end of key>', '<end of value>');

	_run(
		[ 'kcat', '-q', '-b', $self->address, '-P', '-Z', '-t', $topic, '-p', 0,
			'-K', $after_key, '-D', $after_value ],
		join '', map { "$_->[0]$after_key$_->[1]$after_value" } @pairs);
	return;
}

sub _take_bytes
{
	my ($stream, $length) = @_;
	my $bytes;

	read $stream, $bytes, $length if $length >= 0;
	return $bytes;
}

# Every record so far, in order within each partition. A topic that does not exist has none.
# Those of aborted and open transactions are left out, unless the isolation is read_uncommitted.
sub records
{
	my ($self, $topic, $isolation) = @_;
	return () unless $self->topics->{$topic};

	# Lengths come first, so that any bytes may follow. That of a null is -1.
	my $output = $self->_kcat(
		'-C', '-e', '-t', $topic,
		'-X', 'fetch.wait.max.ms=10', '-X', 'queued.min.messages=10000000',
		'-X', 'isolation.level=' . ($isolation // 'read_committed'),
		'-f', '%p %o %T %K %S %h\n%k%s');
	my @records;

	open my $stream, '<', \$output or croak $!;
	push @records, _parse_record($topic, $stream) until eof $stream;
	close $stream;
	return @records;
}

sub _parse_record
{
	my ($topic, $stream) = @_;
	my ($partition, $offset, $timestamp, $key_length, $value_length, $headers) =
	  readline($stream) =~ /\A(\d+) (\d+) (-?\d+) (-?\d+) (-?\d+) (.*)\n\z/
	  or croak "cannot parse what kcat printed for $topic";

	return OutboxCdc::Record->new(
		topic => $topic,
		partition => $partition,
		offset => $offset,
		timestamp => $timestamp,
		headers => { map { split /=/, $_, 2 } split /,(?=[\w.-]+=)/, $headers },
		key => _take_bytes($stream, $key_length),
		value => _take_bytes($stream, $value_length));
}

END
{
	my $passed = $? == 0 && PostgreSQL::Test::Utils::all_tests_passing();

	for my $broker (@private_brokers)
	{
		kill 'KILL', $broker->{pid} if $broker->{pid};
		remove_tree($broker->{dir}, { error => \my $ignored }) if $passed;
	}
}

1;
