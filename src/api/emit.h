/*
 * emit.h
 *		What the status says of cdc_emit().
 */
#ifndef OUTBOX_CDC_EMIT_H
#define OUTBOX_CDC_EMIT_H

#include "monitor/report.h"

/* Adds a problem if cdc_emit() is refused for want of this pipeline's slot. */
extern void emit_judge(Report *report);

#endif
