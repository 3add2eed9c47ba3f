/*
 * import.h
 *		Creates a pipeline from a Debezium connector's configuration.
 */
#ifndef OUTBOX_CDC_COMMANDS_IMPORT_H
#define OUTBOX_CDC_COMMANDS_IMPORT_H

#include "import/import.h"

/* Takes what import_read() has returned. Afterwards each entry says what became of its setting. */
extern void import_create_pipeline(Import *import);

#endif
