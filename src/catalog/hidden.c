/*
 * hidden.c
 *		Stores and finds what a pipeline remembers having hidden.
 *
 * Sessions ask the catalog with SQL. A decoding process cannot, so it loads the matches at its
 * start, and from then on reads the table as of the WAL, which PostgreSQL allows for a user catalog
 * table. It thus learns of a match at the DDL that wrote it. No worker has to restart for DDL, and
 * the DDL may be part of a prepared transaction.
 *
 * A lifted match stays in the table for a while. A scan as of older WAL still finds the version
 * from before it was lifted, and decoding needs the lifted row to know that it must ignore that.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/hidden.h"
#include "catalog/query.h"
#include "options/mask_rule.h"
#include "options/name_list.h"

#define MATCH_COLUMNS "option, table_name, column_name, table_oid, attnum, in_keys"
#define MATCH_RECORD                                                                               \
	"(option text, table_name text, column_name text, table_oid oid, attnum int2, in_keys bool)"

/* The first columns of the table. Decoding reads them by position, since it cannot use SQL. */
enum
{
	ID,
	OPTION,
	TABLE_NAME,
	COLUMN_NAME,
	TABLE_OID,
	COLUMN_NUMBER,
	IN_KEYS,
	PIPELINE,
	CAUSE,
};

/*
 * Until ALTER EXTENSION UPDATE there is no outbox_cdc.hidden, but the application's DDL goes on.
 * Matches wait meanwhile as closed dead letters, which nothing shows, and the update script moves
 * them. This subquery presents them in the shape of the table.
 */
#define WAITING_MATCHES                                                                            \
	"(SELECT l.pipeline, l.id, m.*, 'found' AS cause, false AS lifted"                             \
	"   FROM outbox_cdc.dead_letter l, jsonb_to_record(l.error::jsonb) AS m " MATCH_RECORD         \
	"  WHERE l.state = 'closed' AND l.event_id LIKE 'hidden %') AS waiting"

typedef struct TableKey
{
	Oid table;
	char name[2 * NAMEDATALEN]; /* empty if there is a number */
} TableKey;

typedef struct TableMatches
{
	TableKey key;
	List *matches;
} TableMatches;

/* Two historic snapshots that agree in these see the same rows. */
typedef struct SnapshotMark
{
	TransactionId xmin;
	TransactionId xmax;
	uint32 committed;
	TransactionId own;
	CommandId command;
} SnapshotMark;

struct Hidden
{
	const Pipeline *pipeline; /* NULL for the plugin on its own */
	MemoryContext context;

	/* The remaining fields are unset for as long as look-ups use SQL. */
	HTAB *columns;
	List *tables;
	HTAB *known_ids; /* loaded or lifted */
	int64 last_id;	 /* only without a pipeline */
	Oid catalog_table;
	SnapshotMark scanned;
};

static const char *
source_of(const Pipeline *pipeline)
{
	return pipeline->awaits_update ? WAITING_MATCHES : "outbox_cdc.hidden";
}

static char *
select_where(const Pipeline *pipeline, const char *condition)
{
	return psprintf("SELECT id, " MATCH_COLUMNS " FROM %s WHERE pipeline = $1::uuid AND %s",
					source_of(pipeline), condition);
}

static List *
matches_from_rows(List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		HiddenMatch *match = palloc(sizeof(HiddenMatch));

		match->id = row_get_int(row, "id");
		match->option = row_get_text(row, "option");
		match->table_name = row_get_text(row, "table_name");
		match->column_name = row_get_text(row, "column_name");
		match->table = row_get_oid(row, "table_oid");
		match->column = (AttrNumber) row_get_int(row, "attnum");
		match->in_keys = row_get_bool(row, "in_keys");
		lfirst(cell) = match;
	}
	return rows;
}

int
hidden_match_compare(const ListCell *a, const ListCell *b)
{
	int64 first = ((const HiddenMatch *) lfirst(a))->id;
	int64 second = ((const HiddenMatch *) lfirst(b))->id;

	return (first > second) - (first < second);
}

bool
hidden_has_any(const Pipeline *pipeline)
{
	return catalog_run(select_where(pipeline, "NOT lifted LIMIT 1"), pipeline->id) != NIL;
}

Hidden *
hidden_for_pipeline(const Pipeline *pipeline)
{
	Hidden *hidden = palloc0(sizeof(Hidden));

	hidden->pipeline = pipeline;
	hidden->context = CurrentMemoryContext;
	return hidden;
}

static HTAB *
create_hash(const Hidden *hidden, Size key_size, Size entry_size)
{
	HASHCTL layout = {.keysize = key_size, .entrysize = entry_size, .hcxt = hidden->context};

	return hash_create("outbox_cdc hidden", 64, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
keep_in_memory(Hidden *hidden)
{
	hidden->columns = create_hash(hidden, sizeof(TableKey), sizeof(TableMatches));
	hidden->known_ids = create_hash(hidden, sizeof(int64), sizeof(int64));
}

Hidden *
hidden_for_session(void)
{
	Hidden *hidden = hidden_for_pipeline(NULL);

	keep_in_memory(hidden);
	return hidden;
}

/* The list of a table's matches by number or, if the OID is invalid, of those by name. */
static List **
matches_in_memory(const Hidden *hidden, Oid table, const char *name, HASHACTION action)
{
	TableKey key = {table};
	TableMatches *entry;
	bool found;

	if (!OidIsValid(table))
		strlcpy(key.name, name, sizeof(key.name));
	entry = hash_search(hidden->columns, &key, action, &found);
	if (entry != NULL && !found)
		entry->matches = NIL;
	return entry ? &entry->matches : NULL;
}

/* Copies a match into the memory of the Hidden. */
static void
keep(Hidden *hidden, HiddenMatch match)
{
	MemoryContext previous = MemoryContextSwitchTo(hidden->context);
	HiddenMatch *copy = palloc(sizeof(HiddenMatch));
	List **list = match.column_name == NULL
					  ? &hidden->tables
					  : matches_in_memory(hidden, match.table, match.table_name, HASH_ENTER);

	*copy = match;
	copy->option = pstrdup(match.option);
	copy->table_name = pstrdup(match.table_name);
	copy->column_name = match.column_name ? pstrdup(match.column_name) : NULL;
	*list = lappend(*list, copy);
	(void) hash_search(hidden->known_ids, &match.id, HASH_ENTER, NULL);
	MemoryContextSwitchTo(previous);
}

/*
 * Matches that DDL brought about are not loaded here. They apply only from that DDL on, so
 * catch_up_with_wal() finds them. The ids of lifted matches are marked as known, so that it ignores
 * those.
 */
void
hidden_prepare_decoding(Hidden *hidden)
{
	const Pipeline *pipeline = hidden->pipeline;
	List *matches;
	ListCell *cell;

	if (hidden->columns != NULL)
		return;
	keep_in_memory(hidden);
	matches = matches_from_rows(
		catalog_run(select_where(pipeline, "NOT lifted AND cause <> 'ddl'"), pipeline->id));
	foreach (cell, matches)
		keep(hidden, *(HiddenMatch *) lfirst(cell));
	matches = matches_from_rows(catalog_run(select_where(pipeline, "lifted"), pipeline->id));
	foreach (cell, matches)
		(void) hash_search(hidden->known_ids, &((HiddenMatch *) lfirst(cell))->id, HASH_ENTER,
						   NULL);
	if (!pipeline->awaits_update)
		hidden->catalog_table = catalog_table_oid("hidden");
}

static void
keep_if_new(Hidden *hidden, HeapTuple tuple, TupleDesc columns)
{
	Datum row[CAUSE + 1];
	bool nulls[CAUSE + 1];
	int64 id = DatumGetInt64(heap_getattr(tuple, ID + 1, columns, &nulls[ID]));

	if (hash_search(hidden->known_ids, &id, HASH_FIND, NULL) != NULL)
		return;
	for (int i = 0; i <= CAUSE; i++)
		row[i] = heap_getattr(tuple, i + 1, columns, &nulls[i]);

	/* Our options still exclude such a table, and each one that is dropped would stay in memory. */
	if (nulls[COLUMN_NAME] && strcmp(TextDatumGetCString(row[CAUSE]), "found") == 0)
		return;
	keep(hidden,
		 (HiddenMatch){id, TextDatumGetCString(row[OPTION]), TextDatumGetCString(row[TABLE_NAME]),
					   nulls[COLUMN_NAME] ? NULL : TextDatumGetCString(row[COLUMN_NAME]),
					   nulls[TABLE_OID] ? InvalidOid : DatumGetObjectId(row[TABLE_OID]),
					   DatumGetInt16(row[COLUMN_NUMBER]), DatumGetBool(row[IN_KEYS])});
}

/*
 * Adds the matches that the historic snapshot sees and that are not known yet. The scan uses no
 * index, because after a REINDEX decoding would look for the file that the index once had.
 */
static void
catch_up_with_wal(Hidden *hidden)
{
	Snapshot snapshot;
	SnapshotMark mark;
	Relation table;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(hidden->catalog_table) || !HistoricSnapshotActive())
		return;
	snapshot = GetCatalogSnapshot(hidden->catalog_table);
	mark = (SnapshotMark){snapshot->xmin, snapshot->xmax, snapshot->xcnt,
						  snapshot->subxcnt > 0 ? snapshot->subxip[0] : InvalidTransactionId,
						  snapshot->curcid};

	/* WAL from before the extension was updated has no such table. */
	if (memcmp(&mark, &hidden->scanned, sizeof(mark)) == 0 ||
		!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(hidden->catalog_table)))
		return;
	table = table_open(hidden->catalog_table, AccessShareLock);
	ScanKeyInit(&key, PIPELINE + 1, BTEqualStrategyNumber, F_UUID_EQ,
				PointerGetDatum(pipeline_uuid(hidden->pipeline)));
	scan = systable_beginscan(table, InvalidOid, false, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
		keep_if_new(hidden, tuple, RelationGetDescr(table));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	hidden->scanned = mark;
}

List *
hidden_columns(Hidden *hidden, Oid table, const char *table_name)
{
	List *matches = NIL;
	List **found;

	if (hidden->columns == NULL)
		matches = matches_from_rows(catalog_run(
			select_where(hidden->pipeline,
						 "NOT lifted AND column_name IS NOT NULL"
						 " AND (table_oid = $2::oid OR table_oid IS NULL AND table_name = $3)"),
			hidden->pipeline->id, int_to_text(table), table_name));
	else
	{
		catch_up_with_wal(hidden);
		if ((found = matches_in_memory(hidden, InvalidOid, table_name, HASH_FIND)) != NULL)
			matches = list_copy(*found);
		if (OidIsValid(table) && (found = matches_in_memory(hidden, table, "", HASH_FIND)) != NULL)
			matches = list_concat(matches, *found);
	}
	list_sort(matches, hidden_match_compare);
	return matches;
}

List *
hidden_list(const Pipeline *pipeline)
{
	return catalog_run("SELECT DISTINCT table_name, column_name, option FROM outbox_cdc.hidden"
					   " WHERE pipeline = $1::uuid AND NOT lifted ORDER BY 1, 2, 3",
					   pipeline->id);
}

List *
hidden_column_names(const Pipeline *pipeline)
{
	List *rows = catalog_run(
		"SELECT DISTINCT unnest(ARRAY[column_name, table_name || '.' || column_name]) AS name"
		"  FROM outbox_cdc.hidden WHERE pipeline = $1::uuid AND column_name IS NOT NULL",
		pipeline->id);

	return rows_get_texts(rows, "name");
}

List *
hidden_tables(Hidden *hidden)
{
	if (hidden->columns == NULL)
		return matches_from_rows(
			catalog_run(select_where(hidden->pipeline, "NOT lifted AND column_name IS NULL"),
						hidden->pipeline->id));
	catch_up_with_wal(hidden);
	return hidden->tables;
}

bool
hidden_tables_include(List *matches, Oid table)
{
	const char *name = matches ? plain_table_name(table) : "";
	ListCell *cell;

	foreach (cell, matches)
	{
		const HiddenMatch *match = lfirst(cell);

		if (OidIsValid(match->table) ? match->table == table : strcmp(match->table_name, name) == 0)
			return true;
	}
	return false;
}

static char *
matches_to_json(List *matches)
{
	StringInfoData json;
	ListCell *cell;

	initStringInfo(&json);
	foreach (cell, matches)
	{
		const HiddenMatch *match = lfirst(cell);

		appendStringInfo(&json, "%c{\"attnum\":%d,\"in_keys\":%s,\"option\":", json.len ? ',' : '[',
						 match->column, match->in_keys ? "true" : "false");
		escape_json(&json, match->option);
		appendStringInfoString(&json, ",\"table_name\":");
		escape_json(&json, match->table_name);
		if (match->column_name != NULL)
		{
			appendStringInfoString(&json, ",\"column_name\":");
			escape_json(&json, match->column_name);
		}
		if (OidIsValid(match->table))
			appendStringInfo(&json, ",\"table_oid\":%u", match->table);
		appendStringInfoChar(&json, '}');
	}
	appendStringInfoChar(&json, ']');
	return json.data;
}

/*
 * Concurrent DDL may store the same match twice. That does no harm, whereas a unique index would
 * make one of the transactions wait for the other.
 */
void
hidden_add(Hidden *hidden, List *matches, MatchCause cause)
{
	static const char *const cause_names[] = {
		[MATCH_FOUND] = "found", [MATCH_BY_CALL] = "call", [MATCH_BY_DDL] = "ddl"};
	ListCell *cell;

	if (matches == NIL)
		return;
	if (hidden->pipeline == NULL)
		foreach (cell, matches)
		{
			((HiddenMatch *) lfirst(cell))->id = ++hidden->last_id;
			keep(hidden, *(HiddenMatch *) lfirst(cell));
		}
	else if (hidden->pipeline->awaits_update)
		catalog_run("INSERT INTO outbox_cdc.dead_letter (pipeline, event_id, state, error, epoch,"
					"       commit_lsn, size, partitions, replicas, partition, timestamp_ms)"
					" SELECT $1::uuid, 'hidden ' || gen_random_uuid(), 'closed', m::text, 0,"
					"       '0/0', 0, 0, 0, 0, 0 FROM jsonb_array_elements($2::jsonb) AS m",
					hidden->pipeline->id, matches_to_json(matches));
	else
		catalog_run("INSERT INTO outbox_cdc.hidden (pipeline, cause, " MATCH_COLUMNS ")"
					" SELECT $1::uuid, $2, * FROM jsonb_to_recordset($3::jsonb) AS " MATCH_RECORD,
					hidden->pipeline->id, cause_names[cause], matches_to_json(matches));
}

/*
 * The caller may give the column by a name that it no longer has. The matches under the other names
 * that the column and the table have had are lifted too, because undelivered changes still bear
 * those names. But a name stays hidden if another column has it now, or another table has had it.
 *
 * In the query, "own" is the table's matches by number, "numbers" the column's attnums among those,
 * and "names" the column names to lift. "chosen" applies both to the matches by number and by name.
 */
List *
hidden_lift(const Pipeline *pipeline, Oid table, const char *column_name)
{
	List *rows = catalog_run(
		"WITH standing AS NOT MATERIALIZED ("
		"  SELECT * FROM outbox_cdc.hidden WHERE pipeline = $1::uuid AND NOT lifted),"
		" own AS (SELECT * FROM standing WHERE table_oid = $2::oid),"
		" numbers AS ("
		"  SELECT attnum FROM own"
		"   WHERE attnum > 0 AND (attnum = $5::int2 OR ($5::int2 = 0 AND column_name = $4))),"
		" names AS ("
		"  SELECT $4 AS column_name UNION"
		"  SELECT column_name FROM own WHERE attnum IN (TABLE numbers) AND column_name NOT IN ("
		"    SELECT attname::text FROM pg_attribute"
		"     WHERE attrelid = $2::oid AND attnum NOT IN (TABLE numbers))),"
		" chosen AS ("
		"  SELECT id FROM ("
		"    TABLE own UNION ALL"
		"    SELECT * FROM standing n WHERE table_oid IS NULL"
		"       AND table_name = ANY (ARRAY(SELECT table_name FROM own) || $3)"
		"       AND (table_name = $3 OR NOT EXISTS ("
		"            SELECT FROM standing o WHERE o.table_name = n.table_name"
		"               AND o.table_oid <> $2::oid))) AS m"
		"   WHERE ($4 IS NULL AND column_name IS NULL) OR column_name IN (TABLE names)"
		"      OR attnum IN (TABLE numbers)),"
		" lifted AS ("
		"  UPDATE outbox_cdc.hidden SET lifted = true, forget_after = NULL"
		"   WHERE id IN (TABLE chosen) RETURNING *)"
		" SELECT DISTINCT table_name, column_name, option FROM lifted ORDER BY 1, 2, 3",
		pipeline->id, int_to_text(table), plain_table_name(table), column_name,
		int_to_text(column_name ? get_attnum(table, column_name) : 0));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		const char *column = row_get_text(row, "column_name");

		lfirst(cell) =
			psprintf("%s%s%s (%s)", row_get_text(row, "table_name"), column ? "." : "",
					 column ? column : "", option_name_without_salt(row_get_text(row, "option")));
	}
	return rows;
}

/*
 * Decoding may need a match, or need to know that it is lifted, for as long as it can go back to
 * the WAL from before. So the row is first marked with the present position, and is deleted on a
 * later call, when the slot's restart_lsn has passed that.
 */
void
hidden_forget_leftovers(void)
{
	catalog_run("UPDATE outbox_cdc.hidden SET forget_after = pg_current_wal_insert_lsn()"
				" WHERE forget_after IS NULL"
				"   AND (lifted OR (table_oid IS NOT NULL"
				"        AND NOT EXISTS (SELECT FROM pg_class WHERE oid = table_oid)))");
	catalog_run("DELETE FROM outbox_cdc.hidden h"
				" USING outbox_cdc.pipeline p JOIN pg_replication_slots s USING (slot_name)"
				" WHERE h.pipeline = p.id AND s.restart_lsn >= h.forget_after");
}

bool
hidden_since_dead_letter(const Pipeline *pipeline, const char *event_id)
{
	return catalog_run(
			   "SELECT FROM outbox_cdc.dead_letter l JOIN outbox_cdc.hidden h USING (pipeline)"
			   " WHERE pipeline = $1::uuid AND l.event_id = $2"
			   "   AND h.cause = 'call' AND NOT h.lifted AND h.at > l.at"
			   "   AND l.tbl::oid = ANY (" SQL_TABLE_WITH_ANCESTORS("h.table_oid") ")"
																				   " LIMIT 1",
			   pipeline->id, event_id) != NIL;
}
