# An outbox's owner decides what its DELETE does, but gains no power over pipelines by that.
use strict;
use warnings;

use OutboxCdc::Cluster;
use OutboxCdc::Outbox;
use OutboxCdc::Wait;
use Test::More;

my $node = OutboxCdc::Cluster->start_new('main');
my $pipeline = $node->create_pipeline(label => 'triggers');
$node->sql('CREATE ROLE application IN ROLE pg_write_all_data, pg_read_all_data');

# Makes an outbox that belongs to the application, and gives clean-up a row to delete from it.
sub clean_up_after
{
	my ($table, $setup) = @_;

	$pipeline->create_outbox_table($table);
	$node->sql("$setup; ALTER TABLE $table OWNER TO application");
	$pipeline->add_outbox($table, { 'outbox.retention' => 0 });
	$node->sql(insert_sql($table, 'row'));
	return;
}

sub trigger_sql
{
	my ($table, $body) = @_;
	return "CREATE FUNCTION $table() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN $body END \$\$;
	        CREATE TRIGGER t AFTER DELETE ON $table EXECUTE FUNCTION $table()";
}

sub comes_to_log
{
	my ($pattern, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(eventually(sub { $node->log_text =~ $pattern }), $test_name);
}

clean_up_after('meddling',
	trigger_sql('meddling', q{UPDATE outbox_cdc.pipeline SET goal = 'paused'; RETURN NULL;}));
comes_to_log(qr/permission denied to write the tables of outbox_cdc/,
	'a trigger cannot write our catalog');

clean_up_after('filtered',
	'ALTER TABLE filtered ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
comes_to_log(qr/row-level security policy for table "filtered"/,
	'a policy that would hide rows is an error');

clean_up_after(
	'referenced', q{ALTER TABLE referenced ADD UNIQUE (aggregateid);
	CREATE TABLE referrer (key text REFERENCES referenced (aggregateid));
	CREATE FUNCTION refer() RETURNS trigger LANGUAGE plpgsql
	    AS $$ BEGIN INSERT INTO referrer VALUES (NEW.aggregateid); RETURN NULL; END $$;
	CREATE TRIGGER t AFTER INSERT ON referenced FOR EACH ROW EXECUTE FUNCTION refer()});
comes_to_log(qr/violates foreign key constraint/, 'so is a foreign key');
unlike($node->log_text, qr/=\(row\)/, 'without the row that it quotes');

clean_up_after(
	'endless',
	trigger_sql(
		'endless', 'LOOP BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END; END LOOP;'));
$node->wait_for(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')});
$pipeline->call('resume');
$pipeline->delivers_events([qw(row row row row)], 'a trigger that never ends holds up no restart');
is($node->sql(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}),
	0, 'and is not run again at once');

done_testing();
