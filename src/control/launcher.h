/*
 * launcher.h
 *		The cluster's one permanent background worker.
 */
#ifndef OUTBOX_CDC_LAUNCHER_H
#define OUTBOX_CDC_LAUNCHER_H

/* Registers the launcher with the postmaster. Call it while the library is being preloaded. */
extern void launcher_install(void);

extern PGDLLEXPORT void outbox_cdc_launcher_main(Datum unused);

#endif
