/*
 * intake.h
 *		Stores the dead letters, problems and receipts that workers hand over.
 */
#ifndef OUTBOX_CDC_INTAKE_H
#define OUTBOX_CDC_INTAKE_H

#include "catalog/pipeline.h"

/* Returns false if there is an offer that has to be tried again. */
extern bool intake_take_offer(Pipeline *pipeline);

/* What cannot be stored now stays in its file. */
extern void intake_take_receipts(const Pipeline *pipeline);

#endif
