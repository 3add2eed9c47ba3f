/*
 * source_type.c
 *		Names and measures a column's type as Debezium does, which has it from the JDBC driver.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "encode/decimal.h"
#include "encode/type_watch.h"
#include "options/name_list.h"
#include "route/source_type.h"

#define PARAMETER "__debezium.source.column."
#define UNBOUNDED PG_INT32_MAX
#define UNBOUNDED_NUMERIC 131089

/* The widest text of each, without a fraction of a second. */
#define DATE_WIDTH 13
#define TIME_WIDTH 8
#define TIMESTAMP_WIDTH (DATE_WIDTH + 1 + TIME_WIDTH)
#define ZONE_WIDTH 6
#define INTERVAL_WIDTH 49

typedef struct TypeSize
{
	int length;
	int scale;
} TypeSize;

static bool
calls_nextval(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_NEXTVAL)
		return true;
	return expression_tree_walker(node, calls_nextval, NULL);
}

static const char *
serial_name(Oid type)
{
	return type == INT2OID ? "smallserial" : type == INT4OID ? "serial" : "bigserial";
}

static char *
type_name(Form_pg_attribute column, const char *stored_default)
{
	Oid type = column->atttypid;
	HeapTuple tuple;
	char *name;

	if ((type == INT2OID || type == INT4OID || type == INT8OID) && stored_default != NULL &&
		calls_nextval(stringToNode(stored_default), NULL))
		return pstrdup(serial_name(type));
	tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	name = pstrdup(NameStr(((Form_pg_type) GETSTRUCT(tuple))->typname));
	ReleaseSysCache(tuple);
	return name;
}

/* The driver counts two digits where there is one. */
static TypeSize
with_fraction(int width, int32 typmod)
{
	int digits = typmod < 0 ? MAX_TIMESTAMP_PRECISION : typmod;

	return (TypeSize){digits > 0 ? width + 1 + Max(digits, 2) : width, digits};
}

static TypeSize
size_of(Oid type, int32 typmod)
{
	switch (type)
	{
		case BOOLOID:
		case CHAROID:
			return (TypeSize){1};
		case INT2OID:
			return (TypeSize){5};
		case INT4OID:
		case OIDOID:
			return (TypeSize){10};
		case INT8OID:
			return (TypeSize){19};
		case FLOAT4OID:
			return (TypeSize){8, 8};
		case FLOAT8OID:
			return (TypeSize){17, 17};
		case NUMERICOID:
			return typmod < VARHDRSZ ? (TypeSize){UNBOUNDED_NUMERIC}
									 : (TypeSize){NUMERIC_PRECISION(typmod), NUMERIC_SCALE(typmod)};
		case BPCHAROID:
		case VARCHAROID:
			return (TypeSize){typmod < VARHDRSZ ? UNBOUNDED : typmod - VARHDRSZ};
		case BITOID:
		case VARBITOID:
			return (TypeSize){typmod < 0 ? UNBOUNDED : typmod};
		case DATEOID:
			return (TypeSize){DATE_WIDTH};
		case TIMEOID:
			return with_fraction(TIME_WIDTH, typmod);
		case TIMETZOID:
			return with_fraction(TIME_WIDTH + ZONE_WIDTH, typmod);
		case TIMESTAMPOID:
			return with_fraction(TIMESTAMP_WIDTH, typmod);
		case TIMESTAMPTZOID:
			return with_fraction(TIMESTAMP_WIDTH + ZONE_WIDTH, typmod);
		case INTERVALOID:
			return (TypeSize){INTERVAL_WIDTH,
							  typmod < 0 ? MAX_INTERVAL_PRECISION : INTERVAL_PRECISION(typmod)};
		default:
			return (TypeSize){UNBOUNDED};
	}
}

static bool
is_listed(const char *list, Oid table, const char *name)
{
	return list != NULL && (name_is_listed(list, name) ||
							name_is_listed(list, psprintf("%s.%s", plain_table_name(table), name)));
}

List *
source_type_parameters(const ColumnSource *source, Form_pg_attribute column,
					   const char *stored_default)
{
	const Options *options = source->options;
	LogicalSchema holder = {0};
	int32 typmod = column->atttypmod;
	bool column_listed;
	TypeSize size;
	char *name;
	Oid base;

	if (!OidIsValid(source->table))
		return NIL;
	column_listed = is_listed(options->propagated_columns, source->table, NameStr(column->attname));
	if (!column_listed && options->propagated_types == NULL)
		return NIL;

	/* Every row checks each watch, so built-in types, which keep their names, get none. */
	if (column->atttypid >= FirstNormalObjectId)
		type_watch_add_type(source->watch, column->atttypid);
	name = type_name(column, stored_default);
	if (!column_listed && !is_listed(options->propagated_types, source->table, name))
		return NIL;

	for (char *c = name; *c != '\0'; c++)
		*c = (char) pg_ascii_toupper((unsigned char) *c);
	base = getBaseTypeAndTypmod(column->atttypid, &typmod);
	size = size_of(type_is_array(base) ? get_element_type(base) : base, typmod);

	schema_add_parameter(&holder, PARAMETER "type", encode_to_utf8(name));
	if (source->column_names != NIL && column->atttypid == NUMERICOID && typmod < VARHDRSZ)
		schema_add_parameter(&holder, PARAMETER "length", "0"); /* a first snapshot's way */
	else
	{
		schema_add_parameter(&holder, PARAMETER "length", psprintf("%d", size.length));
		schema_add_parameter(&holder, PARAMETER "scale", psprintf("%d", size.scale));
	}
	schema_add_parameter(&holder, PARAMETER "name", encode_to_utf8(NameStr(column->attname)));
	return holder.parameters;
}
