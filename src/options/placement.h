/*
 * placement.h
 *		The option table.fields.additional.placement.
 */
#ifndef OUTBOX_CDC_OPTIONS_PLACEMENT_H
#define OUTBOX_CDC_OPTIONS_PLACEMENT_H

#include "nodes/pg_list.h"

typedef enum Place
{
	PLACE_HEADER,
	PLACE_ENVELOPE,
	PLACE_PARTITION,
} Place;

typedef struct Placement
{
	const char *column;
	Place place;
	const char *alias;
} Placement;

/* Gives a list of Placement, or returns what is wrong, as a sentence. The text may be NULL. */
extern const char *placements_parse(const char *text, List **placements);

#endif
