/*
 * column_filter.c
 *		Applies a publication's column list, and the options that exclude or mask columns.
 *
 * Where an option cannot be obeyed the table is refused: nothing goes out that it would hold back.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/reason.h"
#include "compat.h"
#include "options/name_list.h"
#include "route/column_filter.h"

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

/* A partition's columns have its ancestors' names, but not their numbers. */
static void
add_remembered(ColumnFilter *filter, Hidden *hidden, Oid table, const char *table_name)
{
	List *matches = hidden_columns(hidden, table, table_name);
	ListCell *cell;

	foreach (cell, matches)
	{
		const HiddenMatch *match = lfirst(cell);
		HiddenMatch *renamed;
		char *name = match->column > 0 ? get_attname(table, match->column, true) : NULL;

		filter->remembered = lappend(filter->remembered, lfirst(cell));
		if (name == NULL || strcmp(name, match->column_name) == 0 ||
			get_attnum(table, name) != match->column)
			continue;
		renamed = palloc(sizeof(HiddenMatch));
		*renamed = *match;
		renamed->column_name = name;
		filter->remembered = lappend(filter->remembered, renamed);
	}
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
	if (capture->hidden == NULL)
		return;
	filter->pipeline_name = capture->pipeline_id ? capture->name : NULL;
	foreach (cell, filter->table_names)
	{
		int place = foreach_current_index(cell);

		add_remembered(filter, capture->hidden,
					   place < list_length(line) ? list_nth_oid(line, place) : InvalidOid,
					   lfirst(cell));
	}
	list_sort(filter->remembered, hidden_match_compare);
}

static bool
is_listed_under(List *table_names, const char *list, const char *name)
{
	ListCell *cell;

	foreach (cell, table_names)
		if (name_is_listed(list, psprintf("%s.%s", (const char *) lfirst(cell), name)))
			return true;
	return false;
}

static bool
column_is_listed(const ColumnFilter *filter, const char *list, const char *name)
{
	return list != NULL &&
		   (is_listed_under(filter->table_names, list, name) || name_is_listed(list, name));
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

/* The option that leaves the column out, or NULL. */
static const char *
find_exclusion(const ColumnFilter *filter, const char *name)
{
	ListCell *cell;

	foreach (cell, filter->options)
	{
		const FilterOptions *options = lfirst(cell);

		if (column_is_listed(filter, options->excluded_columns, name))
			return EXCLUDE_COLUMNS_OPTION;
		if (options->included_columns != NULL && !filter->ignores_include_lists &&
			!column_is_listed(filter, options->included_columns, name) &&
			!is_listed_under(filter->partition_names, options->included_columns, name))
			return INCLUDE_COLUMNS_OPTION;
	}
	foreach (cell, filter->remembered)
	{
		const HiddenMatch *match = lfirst(cell);

		if (strcmp(match->column_name, name) == 0 && !option_is_mask(match->option))
			return match->option;
	}
	return NULL;
}

bool
column_is_wanted(const ColumnFilter *filter, const char *name)
{
	return find_exclusion(filter, name) == NULL && column_is_published(filter, name);
}

/* Where neither gives less away the later wins: an option over a match, and a table's own. */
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

	foreach (cell, filter->remembered)
	{
		const HiddenMatch *match = lfirst(cell);
		const MaskRule *rule =
			strcmp(match->column_name, name) == 0 ? mask_rule_from_name(match->option) : NULL;

		if (rule != NULL && (found == NULL || overrules(rule, found)))
			found = rule;
	}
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

static bool
is_remembered(const ColumnFilter *filter, const char *name, bool in_keys)
{
	ListCell *cell;

	foreach (cell, filter->remembered)
	{
		const HiddenMatch *match = lfirst(cell);

		if (strcmp(match->column_name, name) == 0 && (match->in_keys || !in_keys))
			return true;
	}
	return false;
}

/* The table is given by its OID, as it may have been renamed or dropped since this change. */
static const char *
advice_to_unhide(const ColumnFilter *filter, const char *name, bool in_keys)
{
	Oid root = llast_oid(lcons_oid(filter->table, table_ancestors(filter->table)));

	if (filter->pipeline_name == NULL || !is_remembered(filter, name, in_keys))
		return "";
	return psprintf(" and run SELECT cdc_unhide(%s, %u, ARRAY[%s])",
					quote_literal_cstr(filter->pipeline_name), root, quote_literal_cstr(name));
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
				errhint("Put the column in column.exclude.list, or take it out of that option%s.",
						advice_to_unhide(filter, NameStr(column->attname), false)));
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

ColumnHiding
column_filter_hiding(const ColumnFilter *filter, const char *name)
{
	const MaskRule *rule = find_rule(filter, name);

	return (ColumnHiding){find_exclusion(filter, name), rule ? rule->name : NULL,
						  rule != NULL && rule->kind == MASK_HASH &&
							  (!spares_keys(filter) || is_remembered(filter, name, true))};
}

ColumnMask *
column_filter_key_mask(const ColumnFilter *filter, Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);
	const MaskRule *rule = find_rule(filter, name);
	ColumnMask *mask;

	if (spares_keys(filter) && !is_remembered(filter, name, true))
		return NULL;
	if (!column_is_wanted(filter, name) || (rule != NULL && rule->kind != MASK_HASH))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("column \"%s\" of table %s is excluded or masked, but is part of the key",
					   name, qualified_table_name(filter->table)),
				errhint("Hash it instead, or choose another key with message.key.columns. To let "
						"keys have it, set column.filters.spare.keys%s.",
						advice_to_unhide(filter, name, true)));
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

static void
remove_default(TupleDesc columns, AttrNumber number)
{
	TupleConstr *constraints = columns->constr;
	uint16 kept = 0;

	if (constraints == NULL)
		return;
	for (int i = 0; i < constraints->num_defval; i++)
		if (constraints->defval[i].adnum != number)
			constraints->defval[kept++] = constraints->defval[i];
	constraints->num_defval = kept;
}

TupleDesc
column_filter_descriptor(const ColumnFilter *filter, TupleDesc columns)
{
	TupleDesc copy = CreateTupleDescCopyConstr(columns);

	for (int i = 0; i < copy->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(copy, i)->attname);

		if (!column_is_wanted(filter, name))
			compat_mark_column_dropped(copy, i);
		else if (find_rule(filter, name) != NULL)
			remove_default(copy, (AttrNumber) (i + 1));
	}
	return copy;
}
