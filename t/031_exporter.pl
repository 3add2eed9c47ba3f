# The files in monitoring/ work with the real exporter, promtool and Prometheus.
use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(abs_path);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP qw(decode_json);
use List::Util qw(uniq);
use OutboxCdc::Broker;
use OutboxCdc::Cluster;
use OutboxCdc::Wait;
use PostgreSQL::Test::Utils qw(append_to_file command_ok slurp_file);
use Test::More;

local $ENV{PGCLIENTENCODING} = 'UTF8';

my $SHIPPED = abs_path('monitoring');
my $METRIC_NAME = qr/\b(?:outbox_cdc|pg_exporter)_\w+/;

my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef, https_proxy => undef);
my $node = OutboxCdc::Cluster->start_new('main');
my $rules = slurp_file("$SHIPPED/alerts.yml");
my $dashboard = slurp_file("$SHIPPED/dashboard.json");
my @servers;

END
{
	local $? = $?;
	$_->kill_kill for @servers;
}

sub start_server
{
	my ($name, $ready_url, @command) = @_;

	push @servers,
	  IPC::Run::start(\@command, \undef, '>&', $node->logfile =~ s/main(?=\.log\z)/$name/r);
	return wait_until("$name answers", sub { $http->get($ready_url)->{success} });
}

# Takes arguments to add to the shipped ones.
sub start_exporter
{
	my ($name, @more) = @_;
	my $address = OutboxCdc::Broker::unused_address();
	my ($arguments) = slurp_file("$SHIPPED/exporter.env") =~ /^ARGS='(.*)'$/m;
	my @arguments = map { s{/etc/prometheus/outbox_cdc}{$SHIPPED}r =~ s/127\.0\.0\.1:9187/$address/r }
	  split ' ', $arguments;

	local $ENV{DATA_SOURCE_NAME} = sprintf 'user=prometheus host=%s port=%d dbname=postgres',
	  $node->host, $node->port;
	start_server($name, "http://$address/", 'prometheus-postgres-exporter', @arguments, @more);
	return $address;
}

sub start_prometheus
{
	my ($exporter) = @_;
	my $address = OutboxCdc::Broker::unused_address();
	my $dir = $node->basedir;

	append_to_file(
		"$dir/prometheus.yml",
		JSON::PP::encode_json(
			{
				global => { scrape_interval => '3s', evaluation_interval => '1s' },
				rule_files => ["$SHIPPED/alerts.yml"],
				scrape_configs =>
				  [ { job_name => 'outbox_cdc', static_configs => [ { targets => [$exporter] } ] } ]
			}));
	start_server(
		'prometheus', "http://$address/-/ready",
		'prometheus', "--config.file=$dir/prometheus.yml",
		"--storage.tsdb.path=$dir/prometheus", "--web.listen-address=$address");
	return $address;
}

# Returns a hash from each series to its value. The exporter adds the label "server", sorts labels,
# and has NaN for an unknown amount.
sub parse_samples
{
	my ($text) = @_;
	my %samples;

	while ($text =~ /^($METRIC_NAME)(.*) (\S+)$/mg)
	{
		my ($name, $labels, $value) = ($1, $2, $3);
		my @labels = sort grep { !/^server=/ } $labels =~ /(\w+="(?:[^"\\]|\\.)*")/g;

		$samples{"$name\{" . join(',', @labels) . '}'} = $value + 0 if $value ne 'NaN';
	}
	return \%samples;
}

sub samples_from_sql
{
	return parse_samples(join "\n",
		map { $node->safe_psql($_, 'SELECT cdc_metrics()') } qw(postgres second));
}

sub types_in
{
	my ($text) = @_;
	return { $text =~ /^# TYPE (outbox_cdc_\w+) (\w+)$/mg };
}

subtest 'unit tests of the rules' => sub {
	my $cases = slurp_file("$SHIPPED/alerts_test.yml");
	my @alerts = sort $rules =~ /- alert: (\w+)/g;

	command_ok([ qw(promtool test rules), "$SHIPPED/alerts_test.yml" ], 'they pass');
	is_deeply([ uniq sort $cases =~ /- alertname: (\w+)\s+eval_time: \w+\s+exp_alerts:\s+- /g ],
		\@alerts, 'each alert has a case that fires');
	is_deeply([ uniq sort $cases =~ /alertname: (\w+), eval_time: \w+, exp_alerts: \[\]/g ],
		\@alerts, 'and one that does not');
};

# One pipeline streams, one in another database has failed, and a foreign slot is of no more use.
my $odd_table = qq{"a""b\\c\nd\\n\\q\té日"};

$node->sql(
	"CREATE ROLE prometheus LOGIN IN ROLE pg_monitor;
	 CREATE TABLE $odd_table (id int PRIMARY KEY);
	 SELECT pg_create_physical_replication_slot('forgotten', true)");
$node->sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0");
$node->reload;
wait_until(
	'the foreign slot is invalidated',
	sub {
		$node->sql('SELECT pg_logical_emit_message(true, $$$$, $$$$), pg_switch_wal(); CHECKPOINT');
		$node->sql('SELECT wal_status FROM pg_replication_slots') eq 'lost';
	});
$node->sql('ALTER SYSTEM RESET max_slot_wal_keep_size');
$node->reload;

$node->create_database('second');
my $failed = $node->create_pipeline(label => 'failed', database => 'second');
$failed->call('pause');
$failed->wait_for_status({ worker_pid => undef });
$failed->sql("SELECT pg_drop_replication_slot('@{[ $failed->slot_name ]}')");
$failed->call('resume');
$failed->wait_for_status({ state => 'failed' });

my $streaming = $node->create_pipeline(label => 'exported');
$streaming->call('add_table', $odd_table);
$node->sql("INSERT INTO $odd_table SELECT generate_series(1, 5)");
$streaming->catch_up;
$node->wait_for(q{cdc_metrics() LIKE '%outbox_cdc_broker_connected%'});

subtest 'the exporter as shipped, for one database' => sub {
	my $address = start_exporter('single_exporter');
	my $text = $http->get("http://$address/metrics")->{content};

	like($text, qr/^outbox_cdc_events_published_total\{.*\} 5$/m, 'serves its pipeline');
	like($text, qr/^outbox_cdc_slot_health\{.*slot="forgotten"\} 2$/m, "and the cluster's slots");
	unlike($text, qr/database="second"/, 'but no pipeline of another database');
	pop(@servers)->kill_kill;
};

my $exporter =
  start_exporter('exporter', '--auto-discover-databases', '--include-databases=second');
my $scrape = sub { $http->get("http://$exporter/metrics")->{content} };

subtest 'the exporter for two databases' => sub {
	my ($before, $served, $after, @wrong);

	# Figures move, so each must lie between a reading before the scrape and one after it. One that
	# turns meanwhile takes another try.
	eventually(
		sub {
			$before = samples_from_sql();
			$served = parse_samples($scrape->());
			$after = samples_from_sql();
			@wrong = grep {
				my @values = ($before->{$_}, $served->{$_}, $after->{$_});
				grep({ !defined } @values) || ($values[1] - $values[0]) * ($values[1] - $values[2]) > 0
			} grep { /^outbox_cdc_/ } uniq keys %$before, keys %$served;
			!@wrong;
		});
	is_deeply([ sort @wrong ], [],
		'serves the series of cdc_metrics() and no others, with their values');
	is_deeply(
		types_in($scrape->()),
		types_in(join "\n", map { $node->sql('SELECT cdc_metrics()', $_) } qw(postgres second)),
		'and their types');
	is($served->{'pg_exporter_last_scrape_error{}'}, 0, 'pg_monitor is enough for every query');

	my %expected = (
		sprintf(
			'table_events_total{database="postgres",op="c",pipeline="%s",schema="public",table="%s"}',
			$streaming->name, 'a\"b\\\\c\nd\\\\n\\\\q' . "\té日") => 5,
		sprintf('events_published_total{database="postgres",pipeline="%s"}', $streaming->name) => 5,
		sprintf('health{database="second",pipeline="%s"}', $failed->name) => 2,
		'slot_health{pipeline="",slot="forgotten"}' => 2);
	is($served->{"outbox_cdc_$_"}, $expected{$_}, 'the right ' . s/\{.*//r) for sort keys %expected;

	my %is_served = map { s/\{.*//r => 1 } keys %$served;
	is_deeply([ grep { !$is_served{$_} } uniq $rules =~ /$METRIC_NAME/g ],
		[], 'every metric in the rules is served');
	is_deeply([ grep { !$is_served{$_} } uniq $dashboard =~ /$METRIC_NAME/g ],
		[], 'every metric in the dashboard is served');
};

my $prometheus = start_prometheus($exporter);

# Returns the labels of each series in the result. A query that is not valid is fatal.
sub query
{
	my ($expression) = @_;
	my $reply = $http->post_form("http://$prometheus/api/v1/query", { query => $expression });

	$reply->{success} or croak "Prometheus refuses $expression: $reply->{content}";
	return map { $_->{metric} } @{ decode_json($reply->{content})->{data}{result} };
}

subtest 'the dashboard in Prometheus' => sub {
	for my $panel (@{ decode_json($dashboard)->{panels} })
	{
		for my $target (@{ $panel->{targets} // [] })
		{
			my $expression = $target->{expr} =~ s/\$instance/$exporter/gr =~ s/\$__rate_interval/1m/gr;
			my $labels = eventually(sub { (query($expression))[0] });

			ok($labels && !grep({ !exists $labels->{$_} } $target->{legendFormat} =~ /\{\{(\w+)\}\}/g),
				"'$panel->{title}' has data, with the labels of its legend");
		}
	}
};

subtest 'the rules in Prometheus' => sub {
	my $is_raised = sub {
		my ($matchers) = @_;
		return eventually(sub { scalar query("ALERTS{$matchers}") });
	};

	ok( $is_raised->(
			sprintf 'alertname="OutboxCdcPipelineFailed",pipeline="%s",reason="slot_missing"',
			$failed->name),
		'the failed pipeline raises its alert');
	ok($is_raised->('alertname="OutboxCdcForeignSlotUnhealthy",slot="forgotten"'),
		'so does the foreign slot');
	ok(eventually(sub { query('ALERTS') == 2 }), 'and nothing else does');

	$node->sql('REVOKE EXECUTE ON FUNCTION cdc_metrics() FROM pg_monitor', 'second');
	ok($is_raised->('alertname="OutboxCdcMetricsIncomplete"'), 'one unreadable database is noticed');
	$node->stop;
	ok($is_raised->('alertname="OutboxCdcMetricsAbsent"'), 'and so is a stopped server');
};

done_testing();
