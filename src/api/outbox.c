/*
 * outbox.c
 *		cdc_emit(), cdc_create_outbox_table(), and the type of cdc_emit()'s key.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "api/call.h"
#include "catalog/emit.h"
#include "catalog/query.h"
#include "compat.h"
#include "outbox/emit.h"

SQL_FUNCTION(cdc_create_outbox_table);
SQL_FUNCTION(cdc_emit);
SQL_FUNCTION(cdc_secret_in);
SQL_FUNCTION(cdc_secret_out);

/* The checks refuse, at the insert, a row that would stop a pipeline with default options. */
#define OUTBOX_COLUMNS                                                                             \
	"id pg_catalog.uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),"                         \
	"aggregatetype pg_catalog.text NOT NULL"                                                       \
	"  CHECK (aggregatetype COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.~) '^[A-Za-z0-9._-]+$'"   \
	"         AND pg_catalog.octet_length(aggregatetype) OPERATOR(pg_catalog.<=) 236),"            \
	"aggregateid pg_catalog.text NOT NULL,"                                                        \
	"type pg_catalog.text NOT NULL,"                                                               \
	"payload pg_catalog.jsonb,"                                                                    \
	"headers pg_catalog.jsonb"                                                                     \
	"  CHECK (pg_catalog.jsonb_typeof(headers) OPERATOR(pg_catalog.=) 'object'"                    \
	"         AND pg_catalog.jsonb_array_length(pg_catalog.jsonb_path_query_array(headers, "       \
	"'$.*'))"                                                                                      \
	"             OPERATOR(pg_catalog.<=) %d),"                                                    \
	"created_at pg_catalog.timestamptz NOT NULL DEFAULT pg_catalog.now(),"                         \
	"CONSTRAINT event_fits_in_a_record"                                                            \
	"  CHECK (pg_catalog.octet_length(%s) OPERATOR(pg_catalog.<=) %d)"

#define EVENT_TEXT "pg_catalog.concat(aggregateid, type, payload, headers)"

/* More than an event's ids, the names and lengths of its headers, and its batch add to that. */
#define EVENT_OVERHEAD 1024

/* Each insert pays for the check, and a conversion scans and copies even what it leaves as it is.
 */
static const char *
event_in_utf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII
			   ? EVENT_TEXT
			   : "pg_catalog.convert_to(" EVENT_TEXT ", 'UTF8')";
}

/* Whether this is a table with the columns above. It may have been given more. */
static bool
is_outbox_table(Oid table)
{
	static const struct
	{
		const char *name;
		Oid type;
	} columns[] = {{"id", UUIDOID},
				   {"aggregatetype", TEXTOID},
				   {"aggregateid", TEXTOID},
				   {"type", TEXTOID},
				   {"payload", JSONBOID},
				   {"headers", JSONBOID},
				   {"created_at", TIMESTAMPTZOID}};

	for (size_t i = 0; i < lengthof(columns); i++)
		if (get_atttype(table, get_attnum(table, columns[i].name)) != columns[i].type)
			return false;
	return get_rel_relkind(table) == RELKIND_RELATION;
}

/*
 * Whoever owns the table can read its events, forge others and run triggers as its writers. So not
 * even a superuser takes a table that another role has put there.
 */
static void
require_own_table(Oid table)
{
	Oid owner = table_owner(table);

	if (!is_member_of_role_nosuper(GetUserId(), owner))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("table \"%s\" already exists, and belongs to role \"%s\"",
					   get_rel_name(table), GetUserNameFromId(owner, false)),
				errhint("Choose another name, or make this call as that role."));
}

Datum
cdc_create_outbox_table(PG_FUNCTION_ARGS)
{
	RangeVar *name;
	Oid schema;
	Oid existing;
	const char *command;

	call_require_arguments(fcinfo);
	name = makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(0)));
	schema = RangeVarGetCreationNamespace(name);
	existing = get_relname_relid(name->relname, schema);
	if (OidIsValid(existing) && is_outbox_table(existing))
	{
		require_own_table(existing);
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("outbox table \"%s\" already exists, skipping", name->relname));
		PG_RETURN_OID(existing);
	}
	command =
		psprintf("CREATE TABLE %s (" OUTBOX_COLUMNS ")",
				 quote_qualified_identifier(get_namespace_name(schema), name->relname),
				 MOST_OWN_HEADERS, event_in_utf8(), DEFAULT_MESSAGE_MAX_BYTES - EVENT_OVERHEAD);

	if (SPI_connect() != SPI_OK_CONNECT || SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not create an outbox table");
	SPI_finish();
	PG_RETURN_OID(get_relname_relid(name->relname, schema));
}

/* The arguments are the event's columns in their order, without the id, which is the result. */
Datum
cdc_emit(PG_FUNCTION_ARGS)
{
	EmittedEvent event;

	for (int i = EMITTED_ID + 1; i < EMITTED_COLUMNS; i++)
	{
		event.nulls[i] = PG_ARGISNULL(i - 1);
		event.values[i] = PG_GETARG_DATUM(i - 1);
	}
	emit_event(&event);
	return event.values[EMITTED_ID];
}

/*
 * The input function of the key's type ignores its argument, and the output function hides the
 * value, so SQL can neither choose the key nor see it. Privileges alone would not protect it: any
 * logical slot can decode its row, and COPY needs only pg_read_all_data. Both of those go through
 * the output function. A hook keeps queries from the key.
 */
Datum
cdc_secret_in(PG_FUNCTION_ARGS)
{
	EmitKey *key = palloc(sizeof(EmitKey));

	if (!pg_strong_random(key->bytes, sizeof(key->bytes)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random key"));
	PG_RETURN_POINTER(key);
}

Datum
cdc_secret_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(pstrdup("(hidden)"));
}
