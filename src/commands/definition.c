/*
 * definition.c
 *		A whole pipeline as one document: read from JSON or from the catalog, and written as JSON.
 *
 * A document names the tables that were added one by one, and those that have options of their own.
 * The others that a list or a user's publication captures follow from its options.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_publication.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "commands/definition.h"
#include "common/oid_list.h"
#include "options/mask_rule.h"

#define SHAPE_HINT                                                                                 \
	"A definition looks like {\"options\": {}, \"tables\": {\"public.orders\": {}}, "              \
	"\"outboxes\": {}}."

#define NAME_HINT "Write it as in SQL: schema.table, with double quotes where SQL needs them."

typedef struct Member
{
	const char *key;
	Jsonb *object; /* NULL if the value is anything else */
} Member;

static List *
members_of(Jsonb *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	List *members = NIL;
	JsonbValue item;

	(void) JsonbIteratorNext(&iterator, &item, true);
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		Member *member = palloc0(sizeof(Member));

		member->key = pnstrdup(item.val.string.val, item.val.string.len);
		(void) JsonbIteratorNext(&iterator, &item, true);
		if (item.type == jbvBinary && JsonContainerIsObject(item.val.binary.data))
			member->object = JsonbValueToJsonb(&item);
		members = lappend(members, member);
	}
	return members;
}

/* A key that is in the wrong place may be an option's name, with a salt in it. */
static const char *
quotable(const Member *member)
{
	return option_clip_name(option_name_without_salt(member->key));
}

static Jsonb *
require_object(const Member *member)
{
	if (member->object == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" in the definition must be a JSON object", quotable(member)),
				errhint(SHAPE_HINT));
	return member->object;
}

/* Unlike the input of regclass, this takes no number for an OID. */
static Oid
table_named(const Member *member)
{
	List *parts;
	RangeVar *name;
	Oid table;

	if (!SplitIdentifierString(pstrdup(member->key), '.', &parts) || parts == NIL ||
		list_length(parts) > 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("\"%s\" in the definition is not the name of a table", quotable(member)),
				errhint(NAME_HINT));
	name = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(member->key)));
	table = RangeVarGetRelid(name, NoLock, true);
	if (!OidIsValid(table))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table \"%s\" of the definition does not exist", quotable(member)),
				errhint(NAME_HINT));
	return table;
}

static List *
tables_from_jsonb(Jsonb *object, bool are_outboxes)
{
	List *tables = members_of(object);
	ListCell *cell;

	foreach (cell, tables)
	{
		DefinedTable *defined = palloc0(sizeof(DefinedTable));

		defined->options = require_object(lfirst(cell));
		defined->table = table_named(lfirst(cell));
		defined->is_outbox = are_outboxes;
		lfirst(cell) = defined;
	}
	return tables;
}

static int
compare_tables(const ListCell *a, const ListCell *b)
{
	Oid first = ((const DefinedTable *) lfirst(a))->table;
	Oid second = ((const DefinedTable *) lfirst(b))->table;

	return (first > second) - (first < second);
}

static void
name_table_in_context(void *name)
{
	errcontext("options of table %s", (const char *) name);
}

/* An error about an option does not say which of many tables has it, so its context does. */
static void
check_table_options(const char *pipeline_name, const Definition *definition)
{
	const Options *inherited =
		options_for_pipeline(pipeline_name, settings_from_jsonb(definition->options));
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc definition",
												  ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	foreach (cell, definition->tables)
	{
		const DefinedTable *defined = lfirst(cell);
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		ErrorContextCallback context = {error_context_stack, name_table_in_context,
										qualified_table_name(defined->table)};

		error_context_stack = &context;
		(void) options_for_table(inherited, settings_from_jsonb(defined->options));
		error_context_stack = context.previous;
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

Definition *
definition_from_jsonb(const char *pipeline_name, Jsonb *document)
{
	Definition *definition = palloc0(sizeof(Definition));
	List *members;
	ListCell *cell;

	if (!JB_ROOT_IS_OBJECT(document))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the definition must be a JSON object"), errhint(SHAPE_HINT));
	definition->options = jsonb_from_text("{}");
	members = members_of(document);
	foreach (cell, members)
	{
		const Member *member = lfirst(cell);
		bool has_outboxes = strcmp(member->key, "outboxes") == 0;

		if (strcmp(member->key, "options") == 0)
			definition->options = require_object(member);
		else if (has_outboxes || strcmp(member->key, "tables") == 0)
			definition->tables = list_concat(
				definition->tables, tables_from_jsonb(require_object(member), has_outboxes));
		else
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unknown key \"%s\" in the definition", quotable(member)),
					errhint(SHAPE_HINT));
	}

	list_sort(definition->tables, compare_tables);
	foreach (cell, definition->tables)
	{
		Oid table = ((const DefinedTable *) lfirst(cell))->table;

		if (definition->oids != NIL && llast_oid(definition->oids) == table)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("the definition names %s twice", qualified_table_name(table)),
					errhint("Name it once, in either \"tables\" or \"outboxes\"."));
		definition->oids = lappend_oid(definition->oids, table);
	}
	check_table_options(pipeline_name, definition);
	return definition;
}

/* Of a partition's own options, only these have an effect while it is captured with its root. */
static Jsonb *
column_options(Jsonb *options)
{
	List *settings = settings_from_jsonb(options);
	ListCell *cell;

	foreach (cell, settings)
	{
		const char *name = ((const Setting *) lfirst(cell))->name;

		if (option_try_lookup(name) == NULL || !option_binds_partitions(name))
			options = DatumGetJsonbP(DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(options),
														 CStringGetTextDatum(name)));
	}
	return options;
}

Definition *
definition_of_pipeline(const Pipeline *pipeline)
{
	const Capture *capture = capture_for_hiding(pipeline, NIL);
	const TableSelection *selection = capture_require_selection(capture);
	const TableSelection *bare = publication_get(pipeline->publication_name);
	List *listed =
		pipeline->owns_publication
			? sorted_oids(GetPublicationRelations(selection->publication, PUBLICATION_PART_ROOT))
			: NIL;
	List *candidates = sorted_oids(list_concat_copy(listed, capture->tables_with_options));
	Definition *definition = palloc0(sizeof(Definition));
	Jsonb *no_options = jsonb_from_text("{}");
	ListCell *cell;

	definition->options = pipeline->settings;
	definition->captured = publication_tables(selection);
	list_deduplicate_oid(candidates);
	foreach (cell, candidates)
	{
		Oid table = lfirst_oid(cell);
		const TableOptions *entry = capture_find_table(capture, table);
		bool has_entry = entry != NULL && !entry->is_leftover;
		DefinedTable *defined;
		Oid topmost;

		if (get_rel_name(table) == NULL)
			continue;
		defined = palloc0(sizeof(DefinedTable));
		defined->table = table;
		defined->options = has_entry ? entry->settings : no_options;
		topmost = publication_topmost(selection, table);
		if (OidIsValid(topmost) && topmost != table)
			defined->options = column_options(defined->options);
		else
		{
			defined->is_outbox = topmost == table && has_entry && entry->is_outbox;
			defined->is_named = defined->is_outbox || (sorted_oids_have(listed, table) &&
													   publication_topmost(bare, table) == table);
		}
		defined->is_in_effect =
			OidIsValid(topmost) && (defined->is_named || JB_ROOT_COUNT(defined->options) > 0);
		definition->tables = lappend(definition->tables, defined);
		definition->oids = lappend_oid(definition->oids, table);
	}
	return definition;
}

static void
append_tables(StringInfo json, const Definition *definition, bool outboxes)
{
	const char *separator = "";
	ListCell *cell;

	foreach (cell, definition->tables)
	{
		const DefinedTable *defined = lfirst(cell);

		if (!defined->is_in_effect || defined->is_outbox != outboxes)
			continue;
		appendStringInfoString(json, separator);
		escape_json(json, qualified_table_name(defined->table));
		appendStringInfo(json, ":%s", jsonb_to_text(defined->options));
		separator = ",";
	}
}

Jsonb *
definition_to_jsonb(const Definition *definition)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(&json, "{\"options\":%s,\"tables\":{", jsonb_to_text(definition->options));
	append_tables(&json, definition, false);
	appendStringInfoString(&json, "},\"outboxes\":{");
	append_tables(&json, definition, true);
	appendStringInfoString(&json, "}}");
	return jsonb_from_text(json.data);
}

const DefinedTable *
definition_find(const Definition *definition, Oid table)
{
	return sorted_oids_have(definition->oids, table)
			   ? list_nth(definition->tables, sorted_oids_search(definition->oids, table))
			   : NULL;
}
