/*
 * column_filter.c
 *		Applies a publication's column list, and the options that exclude or mask columns.
 *
 * Where an option cannot be obeyed the table is refused: nothing goes out that it would hold back.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "config/name_list.h"
#include "route/column_filter.h"
#include "state/reason.h"

/* With these 80 bits, a billion keys collide in fewer than one of a million tables. */
#define FEWEST_KEY_DIGITS 20

ColumnFilter
column_filter_for(Oid table, const PublicationFilter *publication, const Options *options)
{
	ColumnFilter filter = {list_make1(unconstify(FilterOptions *, &options->filters)), table};
	List *line = lcons_oid(table, table_ancestors(table));
	ListCell *cell;

	filter.counts_as_java = options->values.datatype_mode == DATATYPES_DEBEZIUM;
	foreach (cell, line)
		filter.table_names = lappend(filter.table_names, plain_table_name(lfirst_oid(cell)));
	if (publication != NULL)
		foreach (cell, publication->columns)
		{
			char *name = get_attname(publication->table, (AttrNumber) lfirst_int(cell), true);

			filter.column_list = lappend(filter.column_list, name ? name : "");
		}
	return filter;
}

void
column_filter_add_own_options(ColumnFilter *filter, const Capture *capture, Oid captured_as)
{
	List *line = lcons_oid(filter->table, table_ancestors(filter->table));
	ListCell *cell;

	foreach (cell, line)
	{
		const TableOptions *own = capture_find_table(capture, lfirst_oid(cell));

		if (lfirst_oid(cell) == captured_as)
			break;
		if (own != NULL && XLogRecPtrIsInvalid(own->removed_at))
			filter->options =
				lappend(filter->options, unconstify(FilterOptions *, &own->options->filters));
	}
}

static bool
column_is_listed(const ColumnFilter *filter, const char *list, const char *name)
{
	ListCell *cell;

	if (list == NULL)
		return false;
	foreach (cell, filter->table_names)
		if (name_is_listed(list, psprintf("%s.%s", (const char *) lfirst(cell), name)))
			return true;
	return name_is_listed(list, name);
}

bool
column_is_published(const ColumnFilter *filter, const char *name)
{
	ListCell *cell;

	foreach (cell, filter->column_list)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return filter->column_list == NIL;
}

bool
column_is_wanted(const ColumnFilter *filter, const char *name)
{
	ListCell *cell;

	foreach (cell, filter->options)
	{
		const FilterOptions *options = lfirst(cell);

		if ((options->included_columns != NULL &&
			 !column_is_listed(filter, options->included_columns, name)) ||
			column_is_listed(filter, options->excluded_columns, name))
			return false;
	}
	return column_is_published(filter, name);
}

/* Where neither gives less away the later wins, which is the table's own. */
static bool
overrules(const MaskRule *later, const MaskRule *earlier)
{
	if (later->kind != earlier->kind)
		return later->kind < earlier->kind;
	return later->kind != MASK_TRUNCATE || later->length <= earlier->length;
}

static const MaskRule *
find_rule(const ColumnFilter *filter, const char *name)
{
	const MaskRule *found = NULL;
	ListCell *options;
	ListCell *cell;

	foreach (options, filter->options)
		foreach (cell, ((const FilterOptions *) lfirst(options))->masks)
		{
			const MaskRule *rule = lfirst(cell);

			if ((found == NULL || overrules(rule, found)) &&
				column_is_listed(filter, rule->columns, name))
				found = rule;
		}
	return found;
}

ColumnMask *
column_filter_mask(const ColumnFilter *filter, Form_pg_attribute column)
{
	const MaskRule *rule = find_rule(filter, NameStr(column->attname));
	ColumnMask *mask = rule ? column_mask_create(rule, column, filter->counts_as_java) : NULL;

	if (rule != NULL && mask == NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errreason(REASON_INVALID_CONFIGURATION),
				errmsg("option \"%s\" cannot apply to column \"%s\" of table %s", rule->option,
					   NameStr(column->attname), qualified_table_name(filter->table)),
				errdetail("Only text can be masked or hashed, and only text and bytea truncated."),
				errhint("Put the column in column.exclude.list, or take it out of that option."));
	return mask;
}

static bool
spares_keys(const ColumnFilter *filter)
{
	ListCell *cell;

	foreach (cell, filter->options)
		if (!((const FilterOptions *) lfirst(cell))->spare_keys)
			return false;
	return true;
}

ColumnMask *
column_filter_key_mask(const ColumnFilter *filter, Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);
	const MaskRule *rule = find_rule(filter, name);
	ColumnMask *mask;

	if (spares_keys(filter))
		return NULL;
	if (!column_is_wanted(filter, name) || (rule != NULL && rule->kind != MASK_HASH))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("column \"%s\" of table %s is excluded or masked, but is part of the key",
					   name, qualified_table_name(filter->table)),
				errhint("Hash it instead, or choose another key with message.key.columns. To let "
						"keys have it, set column.filters.spare.keys."));
	mask = column_filter_mask(filter, column);
	if (mask != NULL && mask->longest < FEWEST_KEY_DIGITS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("key column \"%s\" of table %s is too short to be hashed", name,
					   qualified_table_name(filter->table)),
				errdetail("Cut to %d digits, the hashes of different rows could be equal.",
						  mask->longest),
				errhint("Widen it to %d characters, or choose another key with "
						"message.key.columns.",
						FEWEST_KEY_DIGITS));
	return mask;
}

TupleDesc
column_filter_descriptor(const ColumnFilter *filter, TupleDesc columns)
{
	TupleDesc copy = CreateTupleDescCopyConstr(columns);

	for (int i = 0; i < copy->natts; i++)
		if (!column_is_wanted(filter, NameStr(TupleDescAttr(copy, i)->attname)))
			TupleDescAttr(copy, i)->attisdropped = true;
	return copy;
}
