/*
 * fuzz.h
 *		What the libFuzzer targets share.
 */
#ifndef FUZZ_H
#define FUZZ_H

#ifdef NDEBUG
#error "the targets check with assert()"
#endif

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* From now on recv() gives these bytes, at most "piece" at a time and with a pause after each. */
extern void socket_feed(const uint8_t *data, size_t size, size_t piece);
extern bool socket_is_drained(void);

#endif
