/*
 * read_back.h
 *		Reads topics back to fixed ends, for a comparison with their tables.
 */
#ifndef PUBLISHER_READ_BACK_H
#define PUBLISHER_READ_BACK_H

#include "publisher/channel.h"

extern void read_back_start(const Frame *frame);
extern void read_back_extend(void);
extern void read_back_note_taken(const Frame *frame);
extern int read_back_continue(void);

#endif
