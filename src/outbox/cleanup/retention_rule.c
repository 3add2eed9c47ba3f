/*
 * retention_rule.c
 *		Finds the column by which outbox.retention measures a row's age.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "catalog/publication.h"
#include "outbox/cleanup/retention_rule.h"

#define USUAL_AGE_COLUMN "created_at"

const char *
retention_age_column(Oid table, const Options *options)
{
	const OutboxOptions *outbox = &options->outbox;
	const char *name = outbox->age_column ? outbox->age_column : outbox->timestamp_column;
	AttrNumber number;
	Oid type;

	if (outbox->retention == NO_DURATION || outbox->retention == 0)
		return NULL;
	if (name == NULL)
		name = USUAL_AGE_COLUMN;
	number = get_attnum(table, name);
	type = number > 0 ? getBaseType(get_atttype(table, number)) : InvalidOid;
	if (type != TIMESTAMPTZOID && type != TIMESTAMPOID)
		ereport(
			ERROR, errcode(number > 0 ? ERRCODE_DATATYPE_MISMATCH : ERRCODE_UNDEFINED_COLUMN),
			errmsg("table %s has no timestamp column \"%s\"", qualified_table_name(table), name),
			errdetail("An outbox.retention above zero needs one to tell a row's age."),
			errhint("Add it as timestamptz DEFAULT now(), name another in "
					"outbox.retention.field, or set outbox.retention to 0."));
	return name;
}
