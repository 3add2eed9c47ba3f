/*
 * blocked_key.c
 *		Shows the key of the row that has stopped a pipeline, within the caller's rights.
 *
 * The worker has stored the key as its record has it. A column of it is left out if the caller may
 * not read it, or the pipeline hides it. Under row security the key is shown only if the caller can
 * select a row that has all of it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/query.h"
#include "compare/avro_reader.h"
#include "compare/row_reader.h"
#include "monitor/blocked_key.h"
#include "monitor/record_text.h"
#include "monitor/viewed_table.h"
#include "outbox/columns.h"

typedef struct KeyPart
{
	const char *column;
	JsonbValue value;
} KeyPart;

static JsonbValue
jsonb_string(const char *text)
{
	return (JsonbValue){jbvString, .val.string = {(int) strlen(text), unconstify(char *, text)}};
}

static List *
add_part(List *parts, const char *column, JsonbValue value)
{
	KeyPart *part = palloc(sizeof(KeyPart));

	*part = (KeyPart){column, value};
	return lappend(parts, part);
}

/* Returns NULL unless the bytes are text. */
static char *
from_utf8(Bytes bytes)
{
	if (bytes.data == NULL ||
		pg_encoding_verifymbstr(PG_UTF8, bytes.data, bytes.length) != bytes.length)
		return NULL;
	return pg_any_to_server(pnstrdup(bytes.data, bytes.length), bytes.length, PG_UTF8);
}

static List *
parts_of_event(const Outbox *outbox, Bytes id)
{
	const char *text = from_utf8(id);

	return text ? add_part(NIL, outbox_options(outbox)->outbox.id_column, jsonb_string(text)) : NIL;
}

/* No registry is asked, so a key in Avro must fit today's schema. */
static const char *
key_as_json(const ViewedTable *table, const RoutedTable *routed, Bytes key)
{
	KeyFormat format = format_of_keys(routed->options);

	if (format == KEYS_AVRO)
		key = record_printer_decode_key(record_printer_create(routed, table->capture->options), key,
										format_key_schema(routed->format));
	if (format != KEYS_INTEGER && format != KEYS_LONG && avro_schema_id(key) >= 0)
		return NULL;
	return from_utf8(row_reader_key_as_json(
		row_reader_create(routed, table->capture, table->database_name), key));
}

/* The columns of the row count too, because a partition may have a key of its own. */
static List *
parts_of_key(const ViewedTable *table, const RoutedTable *routed, Bytes key)
{
	const ColumnSet *set = routed->key.count > 0 ? &routed->key : &routed->row;
	const char *json = key_as_json(table, routed, key);
	Jsonb *members = json ? jsonb_from_text(json) : NULL;
	List *parts = NIL;

	for (int i = 0; members != NULL && i < set->count; i++)
	{
		JsonbValue name = jsonb_string(from_utf8(bytes_of(set->columns[i].name)));
		JsonbValue *value = findJsonbValueFromContainer(&members->root, JB_FOBJECT, &name);

		if (value != NULL)
			parts = add_part(parts, set->columns[i].column_name, *value);
	}
	return parts;
}

/* The key does not say which partition or child has the row, and each may hide more. */
static bool
is_hidden(const ViewedTable *table, const char *column)
{
	Oid topmost = publication_topmost(capture_require_selection(table->capture), table->oid);
	const Options *options = capture_table_options(table->capture, topmost);
	ListCell *cell;

	foreach (cell, table_with_descendants(table->oid, NoLock))
	{
		ColumnFilter filter = column_filter_for(lfirst_oid(cell), NULL, options);
		ColumnHiding hiding;

		column_filter_add_own_options(&filter, table->capture, topmost);
		hiding = column_filter_hiding(&filter, column);
		if (hiding.exclusion != NULL || hiding.mask != NULL)
			return true;
	}
	return false;
}

static bool
may_select(const ViewedTable *table, const KeyPart *part)
{
	return viewed_table_may_select(table, get_attnum(table->oid, part->column));
}

/* The values are parameters, so that no log of statements has them. */
static bool
caller_sees_row(const ViewedTable *table, List *parts)
{
	Oid *types = palloc(list_length(parts) * sizeof(Oid));
	Datum *values = palloc(list_length(parts) * sizeof(Datum));
	StringInfoData sql;
	int count = 0;
	bool sees;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT FROM %s WHERE true", table->name);
	foreach (cell, parts)
	{
		KeyPart *part = lfirst(cell);
		const char *text = json_member_text(&part->value);

		if (!may_select(table, part))
			return false;
		appendStringInfo(&sql, " AND %s", quote_identifier(part->column));
		if (text == NULL)
		{
			appendStringInfoString(&sql, " IS NULL");
			continue;
		}
		types[count] = TEXTOID;
		values[count++] = CStringGetTextDatum(text);
		appendStringInfo(&sql, "::pg_catalog.text OPERATOR(pg_catalog.=) $%d", count);
	}
	if (SPI_connect() != SPI_OK_CONNECT ||
		SPI_execute_with_args(sql.data, count, types, values, NULL, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not look for the blocked row");
	sees = SPI_processed > 0;
	SPI_finish();
	return sees;
}

static List *
visible_parts(const ViewedTable *table, Bytes key)
{
	int guc_level = encode_pin_settings_locally();
	const CachedRelation *routing = viewed_table_routing(table, table->oid);
	List *parts = NIL;
	ListCell *cell;

	if (routing != NULL && key.data != NULL)
		parts = routing->outbox ? parts_of_event(routing->outbox, key)
								: parts_of_key(table, routing->table, key);
	AtEOXact_GUC(true, guc_level);

	/* A row that shares only a part of the key says nothing of the right to see this one. */
	if (parts != NIL && check_enable_rls(table->oid, InvalidOid, true) == RLS_ENABLED &&
		!caller_sees_row(table, parts))
		return NIL;
	foreach (cell, parts)
		if (!may_select(table, lfirst(cell)) ||
			is_hidden(table, ((const KeyPart *) lfirst(cell))->column))
			parts = foreach_delete_current(parts, cell);
	return parts;
}

Jsonb *
blocked_key(const Pipeline *pipeline)
{
	const Failure *failure = pipeline->failure;
	JsonbParseState *state = NULL;
	Oid relid;
	ViewedTable table;
	List *parts;
	ListCell *cell;

	if (failure == NULL || failure->event_id == NULL || failure->table == NULL)
		return NULL;

	/* The caller has not named the table, so a refusal must not name it either. */
	relid = atooid(failure->table);
	if (get_rel_name(relid) != NULL && !viewed_table_is_readable(relid))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the blocked row of pipeline \"%s\"", pipeline->name),
				errhint("It takes SELECT on the row's table."));
	table = viewed_table_open(pipeline, relid);
	parts = visible_parts(&table, progress_read_failure_key(pipeline));
	relation_close(table.relation, NoLock);
	if (parts == NIL)
		return NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach (cell, parts)
	{
		KeyPart *part = lfirst(cell);
		JsonbValue name = jsonb_string(part->column);

		(void) pushJsonbValue(&state, WJB_KEY, &name);
		(void) pushJsonbValue(&state, WJB_VALUE, &part->value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}
