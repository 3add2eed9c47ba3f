# Reads a page of the manual as the steps that t/297_manual.pl takes. Its comments for the test
# are described in docs/contributing/development.md.
package OutboxCdc::Page;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils ();

our @EXPORT = qw(read_steps shows);

my $COMMENT = qr/^[ ]*<!--\s*test:\s*(?<comment>.*?)\s*-->/ms;
my $BLOCK = qr/^(?<indent>[ ]*)```(?<language>\w*)\n(?<text>.*?)^[ ]*```$/ms;
my $HEADING = qr/^\#+[ ]/m;

my $ACTION = qr/\A(stop kafka|start kafka|restart postgres|(?:sql|sh|wait)(?=\s))\s*(.*)\z/s;
my $MODIFIER = qr/\A(?|(error) (\w{5})|(skip), (\S.*)|(run|repeat|varies)())\z/s;

# Returns a hash for each step, with its text. That of a comment has its action. That of a block
# has its line, language and modifiers, and the result that the page shows for it.
sub read_steps
{
	my ($path) = @_;
	my $page = PostgreSQL::Test::Utils::slurp_file($path);
	my (@steps, %modifiers, $last_block);

	while ($page =~ /$COMMENT|$BLOCK|$HEADING/g)
	{
		my %found = %+;
		my $line = 1 + (substr($page, 0, $-[0]) =~ tr/\n//);

		if (defined(my $comment = $found{comment}))
		{
			last if $comment =~ /\Askip the rest, \S/;
			if ($comment =~ $ACTION) { push @steps, { action => $1, text => $2 }; }
			elsif ($comment =~ $MODIFIER) { $modifiers{$1} = $2 || 1; }
			else { croak "$path:$line has an unknown comment for the test: $comment"; }
			next;
		}

		my $language = $found{language} // '';
		my $text = $found{text} && $found{text} =~ s/^$found{indent}//mgr;
		my $block;

		if ($modifiers{skip}) { }
		elsif ($language eq 'sql' || ($language eq 'sh' && $modifiers{run}))
		{
			push @steps, $block = { %modifiers, line => $line, language => $language, text => $text };
		}
		elsif ($language eq 'text' && $last_block)
		{
			%$last_block = (%$last_block, %modifiers, shown => $text);
		}
		elsif (%modifiers) { croak "$path:$line follows a comment that does not apply to it"; }
		$last_block = $block;
		%modifiers = ();
	}
	return @steps;
}

# Takes out the layout, and whatever differs between runs.
sub _comparable_lines
{
	my ($text, $numbers_vary) = @_;

	for ($text)
	{
		s/\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/UUID/g;
		s/\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?:[+-]\d\d(?::\d\d)?|Z)?/TIME/g;
		s{\b[0-9A-F]{1,8}/[0-9A-F]{6,8}\b}{LSN}g;
		s/\b127\.0\.0\.1:\d+/ADDRESS/g;
		s/\b(?=[0-9A-F]*\d)[0-9A-F]+(?:[.:]\d+)*(?: (?:bytes|kB|MB|GB|TB)\b)?/0/g if $numbers_vary;
		s/^[-+ ]+$//mg;
		s/\][-+]+$/]/mg;
		s/[ |+]+$//mg;
		s/[ \t]+//g;
	}
	return grep { $_ ne '' } split /\n/, $text;
}

# Whether the output has each of the shown lines, in their order. "..." stands for any text.
sub shows
{
	my ($output, $shown, $numbers_vary) = @_;
	my @lines = _comparable_lines($output, $numbers_vary);

	for my $wanted (grep { $_ ne '...' } _comparable_lines($shown, $numbers_vary))
	{
		my $pattern = join '.*', map { quotemeta } split /\.\.\./, $wanted, -1;

		shift @lines while @lines && $lines[0] !~ /\A$pattern\z/;
		return 0 unless defined shift @lines;
	}
	return 1;
}

1;
