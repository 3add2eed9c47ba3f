/*
 * identity.h
 *		Whether an offset was written by this copy of this cluster, along this history.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_IDENTITY_H
#define OUTBOX_CDC_WORKER_POSITION_IDENTITY_H

#include "protocol/position.h"

extern SourceIdentity identity_of_this_server(uint32 epoch);

/*
 * Returns what differs, in words, or NULL if the offset is ours. After a promotion that kept every
 * published commit, the offset is cut back to the point of promotion.
 */
extern const char *identity_check(StoredOffset *offset, uint32 epoch);

/* Both take the pipeline's name, and raise an error that stops it with identity_changed. */
extern void identity_refuse(const char *name, const char *difference);
extern void identity_refuse_adoption(const char *name);

#endif
