/*
 * path.c
 *		Follows the records of one topic through a chain of transforms.
 *
 * Our own order is fixed: an outbox is routed and perhaps renamed; any other table is merged,
 * flattened and renamed. Another order is accepted where it comes to the same.
 */
#include "postgres.h"

#include "import/steps.h"

#define SAMPLE_ROUTE "route"

typedef enum Overlap
{
	OVERLAP_NONE,
	OVERLAP_UNKNOWN,
	OVERLAP_PREFIX, /* the expression spells the prefix out */
} Overlap;

static void
refuse(const Step *step, const char *detail)
{
	entry_judge(step->type, FATE_REFUSED, detail);
}

/* Whether an expression can match a name of which only the beginning is known. */
static Overlap
overlap_with_prefix(const char *regex, const char *prefix)
{
	bool has_alternatives = strchr(regex, '|') != NULL;

	for (regex += *regex == '^'; *prefix != '\0'; prefix++, regex++)
	{
		bool is_escaped = regex[0] == '\\' && (regex[1] == '.' || regex[1] == '-');

		regex += is_escaped;
		if (*regex == '\0')
			return OVERLAP_NONE;
		if (strchr("\\[](){}*+?|^$", *regex) || (regex[1] != '\0' && strchr("*+?{", regex[1])))
			return OVERLAP_UNKNOWN;
		if (*regex != *prefix && (is_escaped || *regex != '.'))
			return has_alternatives ? OVERLAP_UNKNOWN : OVERLAP_NONE;
	}
	return OVERLAP_PREFIX;
}

static bool
matches_every_route(const Step *step, const char *prefix)
{
	size_t length = strlen(step->predicate_text);

	return length >= 2 && strcmp(step->predicate_text + length - 2, ".*") == 0 &&
		   pattern_matches(step->predicate, psprintf("%s" SAMPLE_ROUTE, prefix));
}

/* The topic now depends on each event's route. Only envelopes are routed or flattened. */
static void
follow_after_outbox(Path *path, const Step *step)
{
	const char *replacement = path->outbox->replacement;
	const char *prefix = pnstrdup(replacement, strcspn(replacement, "$\\"));
	bool takes_all = step->predicate == NULL;
	Overlap overlap;

	if (step->kind != STEP_RENAME && step->kind != STEP_REROUTE)
		return;
	if (step->predicate != NULL)
	{
		bool matches_none = overlap_with_prefix(step->predicate_text, prefix) == OVERLAP_NONE;
		bool matches_all = matches_every_route(step, prefix);

		if (step->negates ? matches_all : matches_none)
			return;
		takes_all = step->negates ? matches_none : matches_all;
	}
	overlap = overlap_with_prefix(step->regex_text, prefix);
	if (overlap == OVERLAP_NONE && path->outbox_rename == NULL)
		return;

	if (step->kind == STEP_RENAME && takes_all && path->outbox_rename == NULL)
		path->outbox_rename = step;
	else if (step->kind == STEP_RENAME || overlap == OVERLAP_PREFIX ||
			 pattern_matches(step->regex, psprintf("%s" SAMPLE_ROUTE, prefix)))
		refuse(step, "It could apply to the topics of outbox events, which only one RegexRouter "
					 "can rename, and only all of them. Put it before the EventRouter.");
}

static void
follow_reroute(Path *path, const Step *step, RecordKind kind, const Options *options)
{
	if (kind == RECORD_BOOKKEEPING)
		refuse(step, "It would change the keys of heartbeats or of transaction metadata.");
	else if (path->reroute != NULL || path->renames != NIL)
		refuse(step, "It must be the first transform to change a table's topic.");
	else if (path->flatten != NULL && (options->value_schemas || options->format == FORMAT_AVRO))
		refuse(step, "Where values have schemas, it must come before ExtractNewRecordState.");
	path->reroute = step;
}

static void
follow_step(Path *path, const Step *step, RecordKind kind, const Options *options)
{
	bool is_envelope = (kind == RECORD_ROW || path->decode != NULL) && path->flatten == NULL;
	const char *topic;

	switch (step->kind)
	{
		case STEP_DECODE:
			if (kind == RECORD_MESSAGE)
				path->decode = step;
			break;
		case STEP_OUTBOX:
			if (path->flatten != NULL || (is_envelope && path->reroute != NULL))
				refuse(step, "It must come before the other transforms of its table.");
			else if (is_envelope)
				path->outbox = step;
			break;
		case STEP_FLATTEN:
			if (is_envelope)
				path->flatten = step;
			break;
		case STEP_REROUTE:
		case STEP_RENAME:
			topic = pattern_replace(step->regex, path->topic, step->replacement);
			if (topic != NULL && step->kind == STEP_REROUTE)
				follow_reroute(path, step, kind, options);
			else if (topic != NULL)
				path->renames = lappend(path->renames, unconstify(Step *, step));
			path->topic = topic ? topic : path->topic;
			break;
	}
}

Path
steps_follow(List *steps, const char *topic, RecordKind kind, const Options *options)
{
	Path path = {topic};
	ListCell *cell;

	foreach (cell, steps)
	{
		Step *step = lfirst(cell);

		if (path.outbox != NULL)
			follow_after_outbox(&path, step);
		else if (step->predicate == NULL ||
				 pattern_matches(step->predicate, path.topic) != step->negates)
		{
			path.admitted_by = lappend(path.admitted_by, step);
			follow_step(&path, step, kind, options);
		}
	}
	if (path.decode != NULL && path.outbox == NULL)
		refuse(path.decode, "It is supported only with an EventRouter after it.");
	return path;
}
