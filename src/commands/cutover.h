/*
 * cutover.h
 *		Finds where a stopped Debezium connector has got to.
 */
#ifndef OUTBOX_CDC_COMMANDS_CUTOVER_H
#define OUTBOX_CDC_COMMANDS_CUTOVER_H

#include "catalog/takeover.h"
#include "import/import.h"

typedef struct Cutover
{
	Takeover takeover;
	XLogRecPtr gap_from; /* valid if the slot is ahead of the offset, and that is accepted */
} Cutover;

/* Raises an error unless a pipeline could go on from there. Tells the report what it found. */
extern Cutover cutover_plan(const Import *import);

extern void cutover_store(const Pipeline *pipeline, const Cutover *cutover);

#endif
