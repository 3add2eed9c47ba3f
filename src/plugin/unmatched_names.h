/*
 * unmatched_names.h
 *		Stops where a name that is to be hidden may have been changed while nothing kept track.
 */
#ifndef OUTBOX_CDC_UNMATCHED_NAMES_H
#define OUTBOX_CDC_UNMATCHED_NAMES_H

#include "catalog/capture.h"

/* For the plugin on its own: an error for a plain name in an exclude list or mask that is gone. */
extern void unmatched_names_refuse(const FilterOptions *filters);

/* The same for the columns of a pipeline that version 0.1 has made, until it has passed once. */
extern void unmatched_names_check_upgraded(const Pipeline *pipeline, const Capture *capture);

#endif
