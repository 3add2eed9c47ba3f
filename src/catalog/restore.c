/*
 * restore.c
 *		Loads the rows that a dump has for one of our tables, less those that do not fit.
 *
 * Two kinds of row may not fit the database that a dump is restored into: those about a table that
 * the dump left out, and those of a pipeline whose name is taken, as after a run of migrations.
 * COPY would refuse all rows of our table on their account, and so lose the masks of other tables.
 * The rows therefore go through a staging table, from which those two kinds are deleted.
 *
 * The statements are built from pg_attribute, so a new table or column needs no change here.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "catalog/owner.h"
#include "catalog/query.h"
#include "catalog/restore.h"
#include "catalog/xact_callback.h"

#define STAGING_TABLE "outbox_cdc_restored"
#define STAGING "pg_temp." STAGING_TABLE

/*
 * A format() for a column's cast to regclass, which gives null if no table has that name. A dump
 * has the OID in place of the name of a dropped table, and here that may be any other table's.
 */
#define AS_TABLE "CASE WHEN %1$I !~ '^([0-9]+|-)$' THEN to_regclass(%1$I) END"

/* Likewise for regrole. A pipeline that lost its owner could capture other roles' tables. */
#define AS_ROLE                                                                                    \
	"CASE WHEN %1$I IS NOT NULL THEN coalesce(CASE WHEN %1$I !~ '^([0-9]+|-)$'"                    \
	" THEN to_regrole(%1$I) END, " CppAsString2(MISSING_OWNER) ") END"

struct Staging
{
	const char *name;  /* of our table */
	const char *table; /* the same, qualified and quoted for SQL */

	/* SQL over a staged row: our table's values, and the name of a missing table or null. */
	const char *values;
	const char *missing;

	bool has_pipeline; /* whether a column says which pipeline the row belongs to */
};

/* The staging table has text in place of regclass, whose input would fail for a missing table. */
Staging *
restore_begin(CopyStmt *copy)
{
	const char *table = quote_qualified_identifier(CATALOG_SCHEMA, copy->relation->relname);
	const CatalogRow *row = linitial(catalog_run(
		"SELECT string_agg(format('ALTER %I TYPE text', attname), ', ')"
		"           FILTER (WHERE is_table OR is_role) AS retyping,"
		"       string_agg(format(CASE WHEN is_table THEN $2 WHEN is_role THEN $3 ELSE '%I' END,"
		"                         attname), ', ' ORDER BY attnum) AS targets,"
		"       string_agg(format('CASE WHEN ' || $2 || ' IS NULL THEN %1$I END', attname), ', ')"
		"           FILTER (WHERE is_table AND attnotnull) AS missing,"
		"       bool_or(attname = 'pipeline' AND atttypid = 'uuid'::regtype) AS has_pipeline"
		"  FROM pg_attribute, LATERAL (SELECT atttypid = 'regclass'::regtype AS is_table,"
		"                                     atttypid = 'regrole'::regtype AS is_role) AS t"
		" WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped",
		table, AS_TABLE, AS_ROLE));
	const char *retyping = row_get_text(row, "retyping");
	const char *missing = row_get_text(row, "missing");
	Staging *staging = palloc(sizeof(Staging));

	*staging = (Staging){copy->relation->relname, table, row_get_text(row, "targets"),
						 psprintf("coalesce(%s)", missing ? missing : "NULL"),
						 row_get_bool(row, "has_pipeline")};
	catalog_run(psprintf("CREATE TEMP TABLE " STAGING " (LIKE %s INCLUDING DEFAULTS)", table));
	if (retyping != NULL)
		catalog_run(psprintf("ALTER TABLE " STAGING " %s", retyping));
	copy->relation = makeRangeVar("pg_temp", STAGING_TABLE, -1);
	return staging;
}

/*
 * Deletes the staged pipelines whose names are taken. A serial restore sends their rows for the
 * other tables later in the same session, so their ids are remembered to delete those too.
 */
static void
discard_namesakes(const Staging *staging)
{
	static char *discarded = NULL; /* their ids, as the text of an array */

	if (strcmp(staging->name, "pipeline") == 0)
	{
		List *rows = catalog_run("DELETE FROM " STAGING " s USING outbox_cdc.pipeline p"
								 " WHERE s.name = p.name RETURNING s.id, s.name");
		const char *ids = "";
		ListCell *cell;

		foreach (cell, rows)
		{
			ereport(WARNING, errmsg("pipeline \"%s\" exists already, and is not restored",
									row_get_text(lfirst(cell), "name")));
			ids = psprintf("%s%s%s", ids, *ids ? "," : "", row_get_text(lfirst(cell), "id"));
		}
		discarded = rows ? MemoryContextStrdup(TopMemoryContext, psprintf("{%s}", ids)) : NULL;
	}
	else if (staging->has_pipeline && discarded != NULL)
		catalog_run("DELETE FROM " STAGING " WHERE pipeline = ANY ($1::uuid[])", discarded);
}

static void
discard_missing_tables(const Staging *staging)
{
	List *rows =
		catalog_run(psprintf("DELETE FROM " STAGING " WHERE %s IS NOT NULL RETURNING %s AS name",
							 staging->missing, staging->missing));
	ListCell *cell;

	foreach (cell, rows)
		ereport(WARNING,
				errmsg("table %s does not exist, so its row in %s is not restored",
					   row_get_text(lfirst(cell), "name"), staging->table),
				errhint("If a pipeline is to capture it again, give it its options again."));
}

/*
 * pg_restore --jobs loads an extension's tables in any order, whatever their foreign keys. So the
 * keys are not checked, and the manager is told after every table, since any may be the one that
 * completes a pipeline.
 */
void
restore_finish(const Staging *staging)
{
	int guc_level = NewGUCNestLevel();

	discard_namesakes(staging);
	discard_missing_tables(staging);
	(void) set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	catalog_run(psprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT %s FROM " STAGING,
						 staging->table, staging->values));
	AtEOXact_GUC(false, guc_level);
	catalog_run("DROP TABLE " STAGING);
	xact_callback_add_change(PIPELINE_RESTORED, NULL);
}
