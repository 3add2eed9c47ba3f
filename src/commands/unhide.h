/*
 * unhide.h
 *		Shows what a pipeline has hidden, and keeps every other command from doing so.
 */
#ifndef OUTBOX_CDC_COMMANDS_UNHIDE_H
#define OUTBOX_CDC_COMMANDS_UNHIDE_H

#include "catalog/pipeline.h"

/*
 * Ends the pipeline's memory of having hidden the named columns, or with NIL of having excluded the
 * table. A table that has been dropped can be given by its OID, for the sake of its last changes.
 */
extern void unhide(Pipeline *pipeline, Oid table, List *columns);

/*
 * Call these around a change to the options of some tables, or of all if the list is NIL.
 * They make the pipeline remember what the old and the new options hide. The second warns if the
 * change would have shown a column, or hides what a spool may show.
 */
extern void unhide_prevent_before(const Pipeline *pipeline, List *tables);
extern void unhide_prevent_after(const Pipeline *pipeline, List *tables);

#endif
