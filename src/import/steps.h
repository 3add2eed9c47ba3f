/*
 * steps.h
 *		A connector's chain of transforms. Private to this directory.
 */
#ifndef OUTBOX_CDC_IMPORT_STEPS_H
#define OUTBOX_CDC_IMPORT_STEPS_H

#include "common/pattern.h"
#include "import/import.h"

typedef enum StepKind
{
	STEP_DECODE,  /* DecodeLogicalDecodingMessageContent */
	STEP_OUTBOX,  /* EventRouter */
	STEP_REROUTE, /* ByLogicalTableRouter */
	STEP_FLATTEN, /* ExtractNewRecordState */
	STEP_RENAME,  /* RegexRouter */
} StepKind;

typedef struct Step
{
	StepKind kind;
	Entry *type;	/* which is blamed if the step cannot be followed */
	List *settings; /* our options for it */

	const char *predicate_text; /* NULL if it takes every record */
	Pattern *predicate;
	bool negates;

	/* For the two that change a topic that matches. */
	const char *regex_text;
	Pattern *regex;
	const char *replacement;
} Step;

/* In their order. Leaves out those that are refused. */
extern List *steps_read(Import *import);

/* Where the records of one topic go, and through which steps. Any of those may be NULL. */
typedef struct Path
{
	const char *topic;
	List *admitted_by; /* the steps whose predicates hold, whether or not they then do anything */
	const Step *decode;
	const Step *outbox;
	const Step *outbox_rename;
	const Step *reroute;
	const Step *flatten;
	List *renames;
} Path;

typedef enum RecordKind
{
	RECORD_ROW,
	RECORD_MESSAGE,
	RECORD_BOOKKEEPING, /* a heartbeat, or transaction metadata */
} RecordKind;

/* Refuses a step that comes where we have no place for it. */
extern Path steps_follow(List *steps, const char *topic, RecordKind kind, const Options *options);

#endif
