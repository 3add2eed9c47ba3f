/*
 * describe.c
 *		Describes a table's records for cdc_schema(): as a schema, or as DDL for a system that reads
 *		them.
 *
 * The records are worked out as a worker would make them, and the writers are in describe/.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/publication.h"
#include "compat.h"
#include "describe/describe.h"
#include "describe/writers.h"
#include "encode/server_text.h"
#include "format/avro_schema.h"
#include "format/connect_json.h"

/* A format has exactly one of the two writers. */
typedef struct OutputFormat
{
	const char *name;
	void (*write_schema)(const TableRecords *records, bool of_key, StringInfo out);
	DdlWriter *write_ddl;
} OutputFormat;

static void
write_connect(const TableRecords *records, bool of_key, StringInfo out)
{
	connect_write_schema(of_key ? records->key : records->value, out);
}

static void
write_avro(const TableRecords *records, bool of_key, StringInfo out)
{
	avro_write_schema(of_key ? records->key : records->value, out);
}

static const OutputFormat formats[] = {
	{"avro", write_avro},
	{"connect", write_connect},
	{"deltastream", .write_ddl = deltastream_write_ddl},
	{"flink", .write_ddl = flink_write_ddl},
	{"json-schema", json_schema_write},
	{"ksql", .write_ddl = ksql_write_ddl},
	{"postgres", .write_ddl = postgres_write_ddl},
	{"snowflake", .write_ddl = snowflake_write_ddl},
};

static const OutputFormat *
find_format(const char *name)
{
	StringInfoData names;

	initStringInfo(&names);
	for (size_t i = 0; i < lengthof(formats); i++)
	{
		if (pg_strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", formats[i].name);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized schema format \"%s\"", name),
			errhint("The formats are: %s.", names.data));
}

/*
 * Naming a table needs USAGE on its schema, but a cast from an OID to regclass gets round that
 * check.
 */
static void
require_right_to_name(Oid table)
{
	Oid schema = get_rel_namespace(table);
	AclResult result;

	if (!OidIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", table));
	result = compat_schema_aclcheck(schema, ACL_USAGE);
	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_SCHEMA, get_namespace_name(schema));
}

static void
write_output(const OutputFormat *format, const TableRecords *records, bool of_key, StringInfo out)
{
	if (of_key && format->write_schema == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format \"%s\" does not describe the key on its own", format->name),
				errhint("Leave out the argument \"key\"."));
	if (of_key && records->key == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the records of %s have no key", records->label),
				errhint("Add a primary key, or set message.key.columns."));
	if (format->write_ddl != NULL && records->row->fields == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the records of %s have no columns", records->label),
				errhint("Check the column filters and include.unknown.datatypes."));
	if (format->write_ddl != NULL && records->lacks_envelope_field)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("format \"%s\" needs the whole envelope of %s", format->name, records->label),
			errdetail("The options value.fields.* rename or leave out some of it."),
			errhint("Ask for the format \"json-schema\", \"avro\" or \"connect\"."));
	if (format->write_ddl != NULL && (records->is_text || records->has_only_rows))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("format \"%s\" cannot read the records of %s", format->name, records->label),
				records->is_text ? errdetail("They are text.")
								 : errdetail("They are Debezium's CloudEvents."),
				errhint("Set format to json or avro."));

	if (format->write_ddl != NULL)
		format->write_ddl(records, out);
	else
		format->write_schema(records, of_key, out);
}

char *
schema_describe(const Pipeline *pipeline, Oid table, const char *format_name, bool of_key,
				bool in_shared_topic)
{
	const OutputFormat *format = find_format(format_name);
	MemoryContext scratch;
	MemoryContext caller_context;
	StringInfoData out;
	int guc_level;

	require_right_to_name(table);
	if (!table_belongs_to(table, pipeline->owner))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not capture %s", pipeline->name,
					   qualified_table_name(table)),
				errdetail("The table does not belong to the pipeline's owner."));
	encode_require_convertible_encoding();
	initStringInfo(&out);

	/* Deleting this context also ends the relation cache's subscription to invalidations. */
	scratch = AllocSetContextCreate(CurrentMemoryContext, "cdc_schema", ALLOCSET_DEFAULT_SIZES);
	caller_context = MemoryContextSwitchTo(scratch);

	/* Column defaults must come out as in a worker, whatever this session has set. */
	guc_level = encode_pin_settings_locally();
	write_output(format, table_records(pipeline, table, in_shared_topic), of_key, &out);
	AtEOXact_GUC(true, guc_level);

	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(scratch);
	return pg_any_to_server(out.data, out.len, PG_UTF8);
}
