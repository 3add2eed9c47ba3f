/*
 * viewed_table.c
 *		Opens the table whose records a caller has asked to see.
 */
#include "postgres.h"

#include "access/relation.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "compat.h"
#include "encode/server_text.h"
#include "monitor/viewed_table.h"

/* A cast from an OID to regclass gets round the check of USAGE on the schema. */
static void
require_right_to_read(Oid table)
{
	Oid schema = get_rel_namespace(table);

	if (!OidIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", table));
	if (compat_schema_aclcheck(schema, ACL_USAGE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema));
	if (!viewed_table_is_readable(table))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
}

ViewedTable
viewed_table_open(const Pipeline *pipeline, Oid table)
{
	ViewedTable viewed = {table};
	Capture *capture;

	catalog_require_current();
	encode_require_convertible_encoding();
	require_right_to_read(table);
	viewed.relation = relation_open(table, AccessShareLock);
	viewed.name = qualified_table_name(table);
	viewed.capture = capture = capture_for_trees(pipeline, list_make1_oid(table));

	/* Whoever can have a guess hashed can tell which value a hash in Kafka stands for. */
	capture->withholds_hashes = !superuser();
	if (!table_can_be_captured(viewed.relation) ||
		!OidIsValid(publication_topmost(capture_require_selection(viewed.capture), table)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not capture %s", pipeline->name, viewed.name),
				errhint("cdc_add_table() adds a table."));
	viewed.database_name = get_database_name(MyDatabaseId);
	viewed.cache = relation_cache_create(viewed.capture, ROWS_FROM_SNAPSHOT);
	return viewed;
}

bool
viewed_table_is_readable(Oid table)
{
	return compat_schema_aclcheck(get_rel_namespace(table), ACL_USAGE) == ACLCHECK_OK &&
		   (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK);
}

bool
viewed_table_may_select(const ViewedTable *table, AttrNumber column)
{
	return pg_class_aclcheck(table->oid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(table->oid, column, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

const CachedRelation *
viewed_table_routing(const ViewedTable *table, Oid leaf)
{
	Relation relation = try_relation_open(leaf, AccessShareLock);
	const CachedRelation *routing;

	if (relation == NULL)
		return NULL;
	routing = relation_cache_get(table->cache, relation, InvalidXLogRecPtr);
	relation_close(relation, NoLock);
	return routing->table != NULL || routing->outbox != NULL ? routing : NULL;
}
