/*
 * outbox_table.c
 *		cdc_create_outbox_table().
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "commands/arguments.h"
#include "compat.h"
#include "outbox/outbox.h"

SQL_FUNCTION(cdc_create_outbox_table);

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
	"created_at pg_catalog.timestamptz NOT NULL DEFAULT pg_catalog.now()"

Datum
cdc_create_outbox_table(PG_FUNCTION_ARGS)
{
	RangeVar *name;
	Oid schema;
	const char *command;

	require_no_null_arguments(fcinfo);
	name = makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(0)));
	schema = RangeVarGetCreationNamespace(name);
	command = psprintf("CREATE TABLE %s (" OUTBOX_COLUMNS ")",
					   quote_qualified_identifier(get_namespace_name(schema), name->relname),
					   MOST_OWN_HEADERS);

	if (SPI_connect() != SPI_OK_CONNECT || SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not create an outbox table");
	SPI_finish();
	PG_RETURN_OID(get_relname_relid(name->relname, schema));
}
