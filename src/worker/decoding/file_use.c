/*
 * file_use.c
 *		Finds the table that a file belongs to, and whether that is captured.
 *
 * This must agree with plugin/relation_cache.c wherever it calls a file unwanted. Whatever it does
 * not recognize is left for the plugin to judge.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/query.h"
#include "worker/decoding/file_use.h"

static bool
read_class(Oid relid, FormData_pg_class *class)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(class, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	ReleaseSysCache(tuple);
	return true;
}

static Oid
owner_of_toast_table(Oid toast_table)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	Oid owner = InvalidOid;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(toast_table));
	scan = systable_beginscan(catalog, DependDependerIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);

		if (dependency->refclassid == RelationRelationId &&
			dependency->deptype == DEPENDENCY_INTERNAL)
			owner = dependency->refobjid;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return owner;
}

/*
 * The plugin keeps every hidden table that it reads of. Here it would read of them before their
 * time, and from DDL that may yet be rolled back. So such tables are left for it to judge.
 */
static TableSelection *
selection_without_hidden(const Capture *capture)
{
	Capture by_options = *capture;

	by_options.hidden = NULL;
	return capture_selection(&by_options);
}

static void
judge_table(const Capture *capture, FileUse *use)
{
	TableSelection *selection = selection_without_hidden(capture);
	List *ancestors = table_ancestors(use->table);

	if (selection == NULL ||
		OidIsValid(publication_coverage(selection, use->table, ancestors).topmost))
		return;
	use->is_unwanted = true;
	selection->names = NULL;
	if (!capture->publication_is_table_list &&
		OidIsValid(publication_coverage(selection, use->table, ancestors).topmost))
		use->withheld_operations = selection->operations;
}

FileUse
file_use_read(const Capture *capture, const DataFile *file)
{
	Oid relid = compat_relid_of_file(file);
	FormData_pg_class class;
	const char *schema;
	FileUse use = {0};

	if (!read_class(relid, &class))
		return use;
	use.table = relid;
	if (relid < FirstNormalObjectId || class.relpersistence != RELPERSISTENCE_PERMANENT)
		return use;
	if (class.relkind == RELKIND_TOASTVALUE &&
		(!read_class(owner_of_toast_table(relid), &class) || class.reltoastrelid != relid ||
		 class.oid < FirstNormalObjectId))
		return use;
	if ((schema = get_namespace_name(class.relnamespace)) == NULL)
		return use;

	use.table = class.oid;
	use.counted_file = OidIsValid(class.relrewrite) ? InvalidOid : class.relfilenode;
	if (OidIsValid(class.relrewrite) || class.relkind == RELKIND_MATVIEW ||
		strcmp(schema, CATALOG_SCHEMA) == 0)
		use.is_unwanted = true;
	else if (class.relkind == RELKIND_RELATION)
		judge_table(capture, &use);
	return use;
}
