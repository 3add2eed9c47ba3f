/*
 * intake.h
 *		Stores the dead letters and problems that workers offer.
 */
#ifndef OUTBOX_CDC_INTAKE_H
#define OUTBOX_CDC_INTAKE_H

#include "config/pipeline.h"

/* Returns false if there is an offer that has to be tried again. */
extern bool intake_take_offer(Pipeline *pipeline);

#endif
