/*
 * slot_state.h
 *		A copy of what shared memory says about a replication slot.
 */
#ifndef OUTBOX_CDC_SHMEM_SLOT_STATE_H
#define OUTBOX_CDC_SHMEM_SLOT_STATE_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"

#include "common/reason.h"

#define PLUGIN_NAME "outbox_cdc"
#define NO_FREE_SLOT_HINT                                                                          \
	"Drop a slot that is not needed, or raise max_replication_slots and restart the server."

typedef struct SlotState
{
	NameData name;
	NameData plugin;
	Oid database; /* invalid for a physical slot */
	pid_t active_pid;
	bool being_created;
	bool temporary;
	bool invalidated;
	bool failover;
	bool synced; /* PostgreSQL has copied it from a primary */
	XLogRecPtr restart_lsn;
	XLogRecPtr confirmed_flush;
	TransactionId catalog_xmin;
} SlotState;

/* The SlotStates of all replication slots of the server. */
extern List *slot_state_list(void);

/* Fills in the state of the slot with that name. Returns false if there is none. */
extern bool slot_state_read(const char *name, SlotState *state);

/* Whether a pipeline of that database could have created the slot. */
extern bool slot_state_belongs_to(const SlotState *state, Oid database);

/* Returns whether there is such a slot, and a pipeline of this database could have created it. */
extern bool slot_state_read_ours(const char *name, SlotState *state);

/* Whether that slot also keeps what is written now: it is fully created, and not invalidated. */
extern bool slot_state_is_ready(const char *name);

/*
 * Whether the slot retains WAL because of a pipeline of any database. Either a pipeline could have
 * created it, or it is the slot of a connector that a pipeline took over from, which is kept as the
 * way back.
 */
extern bool slot_state_is_ours(const SlotState *state);

/*
 * The oldest restart_lsn of those; invalid if there are none. This takes no lock, so it is safe in
 * a signal handler, and may miss a change that is being made.
 */
extern XLogRecPtr slot_state_oldest_of_ours(void);

/* What decoding has spilled for the slot and not yet removed. */
extern int64 slot_state_spill_bytes(const SlotState *slot);

/*
 * Slots are named for the whole cluster. The first returns the name that a pipeline takes if
 * another database has the one that it wants. The second says whether a slot's name is either of
 * the two.
 */
extern char *slot_name_for_database(const char *wanted, Oid database);
extern bool slot_name_stands_for(const char *name, const char *wanted, Oid database);

/* The texts for REASON_SLOT_MISSING and REASON_SLOT_INVALIDATED, in errors and in the status. */
extern char *slot_lost_message(const char *slot_name, Reason reason);
extern char *slot_replaced_message(const char *slot_name);
extern char *slot_lost_hint(const char *pipeline_name);

#endif
