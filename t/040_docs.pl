# The docs list exactly the options and the reasons that the code has, and some test names each
# reason.
use strict;
use warnings;

use FindBin qw($RealBin);
use OutboxCdc::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $table = $node->sql(<<'SQL');
SELECT format('| `%s` | %s | %s | %s | %s | %s |', name, description, '`' || default_value || '`',
              '`' || nullif(debezium_default, default_value) || '`', allowed_values, scope)
FROM cdc_options()
SQL

# The page groups the options by subject, in its tables of six columns.
my @documented = map { split /\n/ }
  slurp_file("$RealBin/../docs/reference/options.md") =~ /^\|(?:---\|){6}\n((?:.+\n)+)/mg;

append_to_file("$PostgreSQL::Test::Utils::log_path/options.md", "$table\n");
is_deeply(
	[ sort @documented ],
	[ sort split /\n/, $table ],
	'docs/reference/options.md has each row of cdc_options() once: see options.md beside the logs');

my @reasons = slurp_file("$RealBin/../src/common/reason_list.h") =~ /^REASON\(\w+, "(\w+)"/mg;
my @sections = slurp_file("$RealBin/../docs/reference/runbook.md") =~ /^## (.*)/mg;

cmp_ok(scalar @reasons, '>', 0, 'the reasons were found');
is_deeply(\@sections, [ sort @reasons ], 'docs/reference/runbook.md has a section for each reason');

# Users match on the codes. A comment does not count.
my $tests = join '', map { slurp_file($_) =~ s/^\s*(?:#|--).*//mgr }
  glob "'$RealBin/*.pl' '$RealBin/../expected/*.out'";
is_deeply([ grep { $tests !~ /\b$_\b/ } @reasons ], [], 'a test names each reason');

done_testing();
