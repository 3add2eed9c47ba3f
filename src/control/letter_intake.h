/*
 * letter_intake.h
 *		Stores the dead letters that workers offer.
 */
#ifndef OUTBOX_CDC_LETTER_INTAKE_H
#define OUTBOX_CDC_LETTER_INTAKE_H

#include "config/pipeline.h"

/* Returns false if there is one that has to be tried again. */
extern bool letter_intake(Pipeline *pipeline);

#endif
