/*
 * watch.h
 *		Follows the offset topic, so that only one server runs a pipeline.
 */
#ifndef PUBLISHER_WATCH_H
#define PUBLISHER_WATCH_H

#include "publisher/channel.h"
#include "publisher/claim.h"

/* These come in this order. The first is early, so that it connects while the offset is read. */
extern void watch_connect(const char *topic_name, const char *key);

/* Takes where the search for the offset began, and the claim that it found. */
extern void watch_from(int64_t position, const Claim *found);

/* Acts on FRAME_ROLL_CALL, if there is one. */
extern void watch_call_roll(const Frame *frame);

extern const Claim *watch_make_claim(uint32_t epoch, uint64_t term);

/* The first offset has been produced. Returns once it is known to have won, and otherwise exits. */
extern void watch_confirm_claim(void);

/* At any time. Tells the worker what has been seen, and exits if the pipeline is another's. */
extern void watch_report(void);

#endif
