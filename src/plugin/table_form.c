/*
 * table_form.c
 *		Reads a table's form from its routing, and finds what a change of form does to its topics.
 *
 * The form is taken from the very routing that the stream uses, so it knows no statement and no
 * option by name. It leaves out what consumers' copies of the rows do not depend on: the envelope,
 * the values' schema, and headers that show no other column than the row. A record that lacks a
 * column counts as having a null there, and a column that the table has dropped is ignored.
 *
 * A snapshot is enough only if every key in the topic will be written again. Whenever a key may be
 * left over, it takes a comparison.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

#include "common/transaction.h"
#include "compat.h"
#include "encode/fingerprint.h"
#include "format/avro_schema.h"
#include "plugin/row_filter.h"
#include "plugin/table_form.h"
#include "plugin/table_key.h"

typedef struct ColumnForm
{
	AttrNumber number; /* in the table that stores the rows */
	const char *field; /* its name in records */
	Fingerprint values;
	const char *mask;	   /* empty if it has none */
	const char *cast;	   /* likewise */
	const char *null_text; /* NULL if it holds no nulls */
	bool has_missing;	   /* rows that are older than it have a value for it */
} ColumnForm;

typedef struct TopicForm
{
	const char *name;
	const char *key_frame; /* what a key's bytes depend on besides its columns */
	const char *layout;	   /* how a value holds the row */
} TopicForm;

struct TableForm
{
	bool is_routable; /* otherwise the rest is unset */
	int operations;
	const char *row_filter; /* empty if there is none */
	Fingerprint filtered;	/* the values that it reads */
	List *topics;			/* of TopicForm */
	List *key;				/* of ColumnForm */
	List *row;				/* likewise, in the order of the published table */
	Bitmapset *existing;	/* the numbers of all columns, published or not */
};

typedef struct FormRequest
{
	const Capture *capture;
	const TableSelection *selection;
	Relation table;
	Coverage coverage;
	MemoryContext context; /* for the form; all else is garbage */
	TableForm *form;
} FormRequest;

static const Drift no_drift = {MEND_NONE};

/* ---- Reading ---- */

static char *
keep(const FormRequest *request, const char *text)
{
	return MemoryContextStrdup(request->context, text);
}

static List *
keep_in(const FormRequest *request, List *list, const void *item, Size size)
{
	MemoryContext previous = MemoryContextSwitchTo(request->context);

	list = lappend(list, memcpy(palloc(size), item, size));
	MemoryContextSwitchTo(previous);
	return list;
}

/* A hash is cut to the length of its column. */
static const char *
describe_mask(const ColumnMask *mask)
{
	if (mask == NULL)
		return "";
	if (mask->rule->kind == MASK_HASH)
		return psprintf("%s %d", mask->rule->name, Min(mask->longest, 2 * mask->rule->length));
	return psprintf("%s %d", mask->rule->name,
					mask->rule->kind == MASK_TRUNCATE && mask->counts_as_java);
}

static List *
read_columns(const FormRequest *request, const ColumnSet *set)
{
	TupleDesc stored = RelationGetDescr(request->table);
	List *columns = NIL;

	for (int i = 0; i < set->count; i++)
	{
		const RoutedColumn *routed = &set->columns[i];
		Form_pg_attribute attribute = TupleDescAttr(stored, routed->position);
		Fingerprint values = fingerprint_of(routed->encoder);
		ColumnForm column = {
			.number = attribute->attnum,
			.field = keep(request, routed->name),
			.values = {keep(request, values.writers), keep(request, values.labels)},
			.mask = keep(request, describe_mask(routed->mask)),
			.cast = keep(request, routed->cast ? routed->cast->text : ""),
			.has_missing = attribute->atthasmissing,
		};

		if (!compat_column_has_no_nulls(stored, routed->position))
			column.null_text =
				keep(request, pnstrdup(routed->null_text.data, routed->null_text.length));
		columns = keep_in(request, columns, &column, sizeof(column));
	}
	return columns;
}

/* An Avro key begins with the id of its schema, which a registry gives out by the schema's text. */
static char *
describe_key_frame(const RoutedTable *routed)
{
	Bytes wrapper = routed->format->key_wrapper;
	KeyFormat format = format_of_keys(routed->options);
	StringInfoData frame;

	if (routed->key.count == 0)
		return "";
	initStringInfo(&frame);
	if (format == KEYS_AVRO)
		avro_write_schema(routed_table_key_schema(routed), &frame);
	else if (format != KEYS_JSON)
		appendStringInfo(&frame, "format %d ", format);
	else if (escapes_astral(routed->options))
		appendStringInfoString(&frame, "escaped ");
	if (routed->has_plain_key)
		appendStringInfoString(&frame, "plain ");
	if (wrapper.data != NULL)
		json_write_bytes(&frame, wrapper);
	if (routed->key_suffix.data != NULL)
		json_write_bytes(&frame, routed->key_suffix);
	return pnstrdup(frame.data, frame.len);
}

static const char *
describe_place_of_row(const RoutedTable *routed)
{
	const char *prefix = routed_table_row_prefix(routed);

	if (routed->flattening != NULL)
		return "";
	return prefix ? prefix : reshaping_name(routed->reshaping, "after");
}

/* If such a column comes to be hidden, nothing else in the form would show it. */
static const char *
describe_header_columns(const RoutedTable *routed)
{
	List *columns = header_rules_columns(routed->headers);
	const char *text = "";
	ListCell *cell;

	foreach (cell, columns)
	{
		const RoutedColumn *column = lfirst(cell);

		if (column_set_find(&routed->row, column->column_name) == NULL)
			text = psprintf("%s %d %s", text, column->position, describe_mask(column->mask));
	}
	return text;
}

static List *
read_topics(const FormRequest *request, const RoutedTable *routed)
{
	List *topics = NIL;

	for (; routed != NULL; routed = routed->shared)
	{
		const Options *options = routed->options;
		TopicForm topic = {
			keep(request, routed->topic.name),
			keep(request, describe_key_frame(routed)),
			keep(request,
				 psprintf("%d %d %d %d %s%s", options->format,
						  options->format == FORMAT_CLOUDEVENTS ? options->cloudevents_mode : 0,
						  routed->flattening != NULL, options->value_schemas,
						  describe_place_of_row(routed), describe_header_columns(routed))),
		};

		topics = keep_in(request, topics, &topic, sizeof(topic));
	}
	return topics;
}

static void
read_row_filter(const FormRequest *request)
{
	const RowFilter *filter =
		row_filter_create(request->capture, request->table, request->coverage, InvalidXLogRecPtr);
	TupleDesc columns = RelationGetDescr(request->table);
	List *types = NIL;
	Fingerprint values;

	for (int i = 0; i < columns->natts; i++)
		if (row_filter_reads(filter, i))
			types = lappend_oid(types, TupleDescAttr(columns, i)->atttypid);
	values = fingerprint_of_text(types);
	request->form->row_filter = keep(request, row_filter_describe(filter));
	request->form->filtered =
		(Fingerprint){keep(request, values.writers), keep(request, values.labels)};
}

static void
read_form(void *argument)
{
	const FormRequest *request = argument;
	const Capture *capture = request->capture;
	Oid relid = RelationGetRelid(request->table);
	Oid topmost = request->coverage.topmost;
	const Options *options = capture_table_options(capture, topmost);
	bool via_root = capture->options->publish_via_partition_root;
	Relation published = RelationIdGetRelation(via_root ? topmost : relid);
	ColumnFilter filter = column_filter_for(relid, request->coverage.filter, options);
	TableForm *form = request->form;
	const RoutedTable *routed;

	if (!RelationIsValid(published))
		return;
	column_filter_add_own_options(&filter, capture, topmost);
	routed = routed_table_create(request->table, published,
								 table_record_key(request->table, published, options),
								 ROWS_FROM_WAL, &filter, options);
	form->operations = capture_operations(capture, request->selection, topmost);
	read_row_filter(request);
	form->row = read_columns(request, &routed->row);

	/* Where each partition has its own topic and key, those of the table above are never used. */
	if (via_root || request->table->rd_rel->relkind == RELKIND_RELATION)
	{
		form->topics = read_topics(request, routed);
		form->key = read_columns(request, &routed->key);
	}
	RelationClose(published);
	form->is_routable = true;
}

const TableForm *
table_form_read(const Capture *capture, const TableSelection *selection, Relation table,
				Coverage coverage)
{
	FormRequest request = {capture, selection, table, coverage, CurrentMemoryContext};
	TupleDesc columns = RelationGetDescr(table);
	Reason label = reason_of_error();
	MemoryContext scratch;
	ErrorData *error;

	if (capture_is_outbox(capture, coverage.topmost))
		return NULL;
	request.form = palloc0(sizeof(TableForm));
	for (int i = 0; i < columns->natts; i++)
		if (!TupleDescAttr(columns, i)->attisdropped)
			request.form->existing = bms_add_member(request.form->existing, i + 1);

	scratch = AllocSetContextCreate(request.context, "outbox_cdc form", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	error = subtransaction_catch(read_form, &request);
	if (error != NULL && error_is_passing(error))
		ReThrowError(error);
	(void) errreason(label);
	MemoryContextSwitchTo(request.context);
	MemoryContextDelete(scratch);
	return request.form;
}

/* ---- Comparing ---- */

static const ColumnForm *
find_column(List *columns, AttrNumber number, int likely_index)
{
	int count = list_length(columns);

	for (int i = 0; i < count; i++)
	{
		const ColumnForm *column = list_nth(columns, (likely_index + i) % count);

		if (column->number == number)
			return column;
	}
	return NULL;
}

static const TopicForm *
find_topic(List *topics, const char *name)
{
	ListCell *cell;

	foreach (cell, topics)
		if (strcmp(((const TopicForm *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

/*
 * Says how a column that both forms have has changed, or returns NULL. No message names the column,
 * because each different one is a problem of its own in the status.
 */
static const char *
column_difference(const ColumnForm *before, const ColumnForm *after, ValueChanges changes)
{
	if (strcmp(before->field, after->field) != 0)
		return "a new name";
	if (strcmp(before->mask, after->mask) != 0)
		return "another mask";
	if (strcmp(before->cast, after->cast) != 0 ||
		!fingerprint_is_kept(before->values, after->values))
		return "another encoding";
	if (bms_is_member(after->number, changes.recomputed))
		return "new values";
	if (before->null_text != NULL && after->null_text != NULL &&
		strcmp(before->null_text, after->null_text) != 0)
		return "another default";
	return NULL;
}

static Drift
compare_keys(const TableForm *before, const TableForm *after, ValueChanges changes)
{
	const Drift other_key = {MEND_COMPARISON, after->key ? "has another key" : "has lost its key"};
	ListCell *old_cell;
	ListCell *new_cell;

	if (list_length(before->key) != list_length(after->key))
		return other_key;
	forboth(old_cell, before->key, new_cell, after->key)
	{
		const ColumnForm *old = lfirst(old_cell);
		const ColumnForm *new = lfirst(new_cell);
		const char *difference = column_difference(old, new, changes);

		if (old->number != new->number)
			return other_key;
		if (difference != NULL)
			return (Drift){MEND_COMPARISON, psprintf("has a key column with %s", difference)};
	}
	return no_drift;
}

/* A topic that the table leaves is not looked at, since nothing is ever deleted from it. */
static Drift
compare_topics(const TableForm *before, const TableForm *after)
{
	Drift drift = no_drift;
	int new_topics = 0;
	ListCell *cell;

	foreach (cell, after->topics)
	{
		const TopicForm *new = lfirst(cell);
		const TopicForm *old = find_topic(before->topics, new->name);
		Drift found = no_drift;

		if (old == NULL)
		{
			found = table_form_unsent(after, psprintf("goes to another topic, \"%s\"", new->name));
			found.rows_are_new = ++new_topics == list_length(after->topics);
			if (found.rows_are_new)
				return found;
		}
		else if (strcmp(old->key_frame, new->key_frame) != 0)
			found = (Drift){MEND_COMPARISON, "has its keys written in another way"};
		else if (strcmp(old->layout, new->layout) != 0)
			found = (Drift){MEND_SNAPSHOT, "has its rows written in another format"};
		drift = drift_worse(drift, found);
	}
	return drift;
}

/* For a column that the older records lack, or have only from a dropped column of its name. */
static bool
differs_from_absence(const TableForm *before, const ColumnForm *column, ValueChanges changes)
{
	ListCell *cell;

	if (bms_is_member(column->number, before->existing) || column->has_missing ||
		bms_is_member(column->number, changes.recomputed) ||
		bms_is_member(column->number, changes.reused_names) ||
		(column->null_text != NULL && strcmp(column->null_text, "null") != 0))
		return true;
	foreach (cell, before->row)
		if (strcmp(((const ColumnForm *) lfirst(cell))->field, column->field) == 0)
			return true;
	return false;
}

/* Returns NULL if every row is written as it was. */
static const char *
row_difference(const TableForm *before, const TableForm *after, ValueChanges changes)
{
	ListCell *cell;

	foreach (cell, after->row)
	{
		const ColumnForm *new = lfirst(cell);
		const ColumnForm *old = find_column(before->row, new->number, foreach_current_index(cell));
		const char *difference = old ? column_difference(old, new, changes) : NULL;

		if (difference != NULL)
			return psprintf("has a column with %s", difference);
		if (old == NULL && differs_from_absence(before, new, changes))
			return "has a column that its rows were not sent with";
	}

	/* Unlike a dropped column, one that has been hidden must not stay in the last records. */
	foreach (cell, before->row)
	{
		const ColumnForm *old = lfirst(cell);

		if (bms_is_member(old->number, after->existing) &&
			find_column(after->row, old->number, foreach_current_index(cell)) == NULL)
			return "no longer publishes one of its columns";
	}
	return NULL;
}

/* Finds changes to which rows the topic is to have. */
static Drift
compare_selections(const TableForm *before, const TableForm *after, ValueChanges changes)
{
	int gained = after->operations & ~before->operations;
	bool is_filtered = after->row_filter[0] != '\0';

	if (gained & (OPERATION_UPDATE | OPERATION_DELETE | OPERATION_TRUNCATE))
		return (Drift){MEND_COMPARISON, "publishes changes that were left out before"};
	if (strcmp(before->row_filter, after->row_filter) != 0)
		return is_filtered ? (Drift){MEND_COMPARISON, "has another row filter"}
						   : (Drift){MEND_SNAPSHOT, "has lost its row filter"};
	if (is_filtered && (bms_overlap(changes.recomputed, before->existing) ||
						!fingerprint_is_kept(before->filtered, after->filtered)))
		return (Drift){MEND_COMPARISON, "has new values, which its row filter may depend on"};
	if (gained != 0)
		return (Drift){MEND_SNAPSHOT, "publishes inserts, which were left out before"};
	return no_drift;
}

Drift
table_form_compare(const TableForm *before, const TableForm *after, ValueChanges changes)
{
	ValueChanges certain = changes;
	const char *difference;
	Drift topics;
	Drift drift;

	/* No job could route the table either, so this waits for the change that mends it. */
	if (before == NULL || after == NULL || !after->is_routable)
		return no_drift;
	if (!before->is_routable)
		return (Drift){MEND_COMPARISON, "can be published again, perhaps in another form"};

	topics = compare_topics(before, after);
	if (topics.rows_are_new)
		return topics;
	drift = after->topics ? drift_worse(compare_keys(before, after, changes), topics) : no_drift;
	drift = drift_worse(drift, compare_selections(before, after, changes));
	if (drift.mend != MEND_NONE)
		return drift;

	/* A rewrite may have left a column's values as they were. A comparison sends what differs. */
	certain.recomputed = bms_difference(changes.recomputed, before->existing);
	if ((difference = row_difference(before, after, certain)) != NULL)
		return (Drift){MEND_SNAPSHOT, difference};
	if (row_difference(before, after, changes) != NULL)
		return (Drift){after->key ? MEND_COMPARISON : MEND_SNAPSHOT,
					   "has a column that may have new values"};
	return no_drift;
}

Drift
table_form_unsent(const TableForm *form, const char *what)
{
	bool is_keyless = form != NULL && form->topics != NIL && form->key == NIL;

	return (Drift){is_keyless ? MEND_SNAPSHOT : MEND_COMPARISON, what, .rows_are_new = true};
}
