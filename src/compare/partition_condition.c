/*
 * partition_condition.c
 *		Writes a partition's bounds as SQL that can be evaluated once the partition is gone.
 *
 * The condition is text, so that it outlasts a dump and an upgrade. It has a part for each level of
 * partitioning. Leaving a level out only makes it true of more rows, which keeps more keys.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/partition.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "catalog/publication.h"
#include "common/oid_list.h"
#include "encode/server_text.h"
#include "compare/partition_condition.h"

typedef struct ConditionText
{
	StringInfoData sql;
	StringInfoData columns; /* the members of a JSON object */
	int guc_level;
} ConditionText;

/* NULL if the table is not a partition any more. */
static PartitionBoundSpec *
bound_of(Oid partition)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
	PartitionBoundSpec *bound;
	bool is_null;
	Datum stored;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	stored = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &is_null);
	bound = is_null ? NULL : stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(tuple);
	return bound;
}

/* An expression would run users' code, and the text would not show a collation of the key's own. */
static bool
is_plain(PartitionKey key)
{
	for (int i = 0; i < key->partnatts; i++)
		if (key->partattrs[i] == 0 || key->partcollation[i] != key->parttypcoll[i])
			return false;
	return true;
}

static void
add_level(ConditionText *text, Relation parent, PartitionBoundSpec *bound)
{
	PartitionKey key = RelationGetPartitionKey(parent);
	List *clauses = bound != NULL && is_plain(key) ? get_qual_from_partbound(parent, bound) : NIL;

	if (clauses == NIL)
		return;
	appendStringInfo(&text->sql, "%s%s", text->sql.len > 0 ? " AND " : "",
					 deparse_expression((Node *) make_ands_explicit(clauses),
										deparse_context_for("row", RelationGetRelid(parent)), false,
										false));
	for (int i = 0; i < key->partnatts; i++)
	{
		if (text->columns.len > 0)
			appendStringInfoChar(&text->columns, ',');
		escape_json(&text->columns,
					get_attname(RelationGetRelid(parent), key->partattrs[i], false));
		appendStringInfoChar(&text->columns, ':');
		escape_json(&text->columns,
					format_type_with_typemod(key->parttypid[i], key->parttypmod[i]));
	}
}

static ConditionText
begin_text(void)
{
	ConditionText text = {.guc_level = encode_pin_settings_for_sql()};

	initStringInfo(&text.sql);
	initStringInfo(&text.columns);
	return text;
}

static void
end_text(const ConditionText *text, ExpiredPartition *entry)
{
	AtEOXact_GUC(true, text->guc_level);
	entry->condition = text->sql.len > 0 ? text->sql.data : NULL;
	entry->columns = text->sql.len > 0 ? psprintf("{%s}", text->columns.data) : NULL;
}

/* That is the condition which a default partition would have. */
void
partition_condition_describe_gaps(ExpiredPartition *entry)
{
	Relation table = table_open_without_waiting(entry->table);
	PartitionBoundSpec *bound = makeNode(PartitionBoundSpec);
	ConditionText text = begin_text();

	if (table != NULL && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		bound->strategy = RelationGetPartitionKey(table)->strategy;
		bound->is_default = true;
		if (bound->strategy != PARTITION_STRATEGY_HASH)
			add_level(&text, table, bound);
	}
	if (table != NULL)
		relation_close(table, AccessShareLock);
	end_text(&text, entry);
}

void
partition_condition_describe(ExpiredPartition *entry, List *affected)
{
	Oid partition = entry->partition;
	List *ancestors = get_rel_relispartition(partition) ? table_ancestors(partition) : NIL;
	ConditionText text = begin_text();
	ListCell *cell;

	foreach (cell, ancestors)
	{
		Relation parent = sorted_oids_have(affected, partition)
							  ? try_relation_open(lfirst_oid(cell), AccessShareLock)
							  : table_open_without_waiting(lfirst_oid(cell));

		/* It may have moved to another parent while we waited. */
		if (parent != NULL &&
			list_member_oid(list_truncate(table_ancestors(partition), 1), lfirst_oid(cell)))
			add_level(&text, parent, bound_of(partition));
		if (parent != NULL)
			relation_close(parent, AccessShareLock);
		partition = lfirst_oid(cell);
	}
	end_text(&text, entry);
}
