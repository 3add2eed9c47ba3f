/*
 * identity.h
 *		Whether an offset was written by this copy of this cluster, along this history.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_IDENTITY_H
#define OUTBOX_CDC_WORKER_POSITION_IDENTITY_H

#include "protocol/position.h"

/* The source that an offset names if this server writes it, in the given epoch. */
extern SourceIdentity identity_of_this_server(uint32 epoch);

/*
 * Returns what differs, in words, or NULL if the offset is ours. After a promotion that kept every
 * published commit, the offset is cut back to the point of promotion.
 */
extern const char *identity_check(StoredOffset *offset, uint32 epoch);

/* Raises the error that an adoption gets while another server runs the named pipeline. */
extern void identity_refuse_adoption(const char *name);

#endif
