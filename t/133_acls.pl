# The ACLs in docs/reference/security.md are enough, and each of them is needed. Those for repairs are
# left to t/221_read_acl.pl.
use strict;
use warnings;

use FindBin qw($RealBin);
use OutboxCdc::Cluster;
use OutboxCdc::User;
use PostgreSQL::Test::Utils;
use Test::More;

my %TYPES = (Topic => 'topic', TransactionalId => 'transactional_id');

my $node = OutboxCdc::Cluster->start_new('main', 'max_replication_slots = 16');
my @documented;

my $page = slurp_file("$RealBin/../docs/reference/security.md");
for my $row ($page =~ /^\| ((?:Topic|TransactionalId) .*)/mg)
{
	my ($type, $name, $operations) = $row =~ /^(\w+) \| `(\S+)`[^|]* \| ([\w, ]+) \|/;

	next if $row =~ /verify/;
	push @documented, map { "$TYPES{$type}:$name:" . lc s/\B([A-Z])/_$1/gr } split /, /, $operations;
}
cmp_ok(scalar @documented, '>', 0, 'the ACLs were found');

$node->sql('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)');

# The docs' pipeline is called shop. Returns the rules for this one.
sub rules_of
{
	my ($pipeline, @rules) = @_;
	return map { s/shop/$pipeline->name/er } @rules;
}

sub launch
{
	my ($label, $options, @rules) = @_;
	my $user = OutboxCdc::User->new($label);
	my $pipeline = $node->pipeline(
		label => $label,
		tables => ['items'],
		options => { %{ $user->options }, 'snapshot.mode' => 'initial', %$options });

	$user->allow(rules_of($pipeline, @rules)) if @rules;
	$pipeline->sql($pipeline->create_sql);
	return ($pipeline, $user);
}

my @ordinary = grep { /^topic/ } @documented;
my ($complete, $user) = launch('acl_all', {}, @ordinary);
my ($no_offsets) = launch('acl_bare', { 'offset.storage' => 'none' }, grep { !/offsets/ } @ordinary);
my %exactly_once = (delivery => 'exactly_once');
my ($transactional) = launch('acl_once', \%exactly_once, @documented);
my ($unauthorized) = launch('acl_none', { 'offset.storage' => 'none' });
my %lacking;

for my $index (keys @documented)
{
	my $rule = $documented[$index];

	($lacking{$rule}) = launch("acl_less$index", $rule =~ /^topic/ ? {} : \%exactly_once,
		grep { $_ ne $rule } @documented);
}

sub operations
{
	my ($pipeline) = @_;
	return join ' ', map { $_->envelope->{op} } $pipeline->delivered('items');
}

is(operations($complete), 'r', 'they are enough for a snapshot');
is(operations($transactional), 'r', 'and for exactly_once');
is(operations($no_offsets), 'r', 'without an offset, those of the events are');
for my $rule (sort keys %lacking)
{
	$lacking{$rule}->reaches_status({ detail => qr/authorization failed/i },
		"$rule is needed");
	$lacking{$rule}->reaches_status({ state => 'retrying', reason => 'transaction_failed' },
		'for a transaction to start')
	  if $rule =~ /^transactional_id/;
	$lacking{$rule}->call('drop');
}

# Which row meets the refusal depends on timing.
my ($refused) = grep { $_->{item} =~ /^(?:brokers|topic )/ && !$_->{ok} } values %{ $unauthorized->check };

like($refused->{detail}, qr/authorization failed/i, 'cdc_check() reports a user with no ACLs');
like($refused->{hint}, qr/ACLs/, 'and points to them');
$unauthorized->call('drop');

$user->revoke(rules_of($complete, grep { /create/ } @ordinary));
$complete->call($_) for qw(pause resume);
$node->sql('INSERT INTO items VALUES (2)');
is(operations($complete), 'r c', 'once its topics exist, a pipeline restarts and streams without Create');
is(operations($transactional), 'r c', 'exactly_once streams too');
is_deeply([ grep { !$_->{ok} && $_->{item} =~ /topic|brokers|credentials/ } values %{ $complete->check } ],
	[], 'and cdc_check() is content');

done_testing();
