/*
 * launcher.h
 *		The cluster's one permanent background worker.
 */
#ifndef OUTBOX_CDC_LAUNCHER_H
#define OUTBOX_CDC_LAUNCHER_H

extern void launcher_install(void);

extern PGDLLEXPORT void outbox_cdc_launcher_main(Datum unused);

#endif
