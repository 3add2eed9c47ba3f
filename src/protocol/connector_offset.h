/*
 * connector_offset.h
 *		What Kafka Connect has stored of a Debezium connector's position.
 */
#ifndef OUTBOX_CDC_CONNECTOR_OFFSET_H
#define OUTBOX_CDC_CONNECTOR_OFFSET_H

#include <stdint.h>

typedef enum ConnectorStage
{
	CONNECTOR_HAS_NO_OFFSET,
	CONNECTOR_OFFSET_UNREADABLE,
	CONNECTOR_IN_SNAPSHOT,
	CONNECTOR_IN_BACKFILL, /* an incremental snapshot, beside the stream */
	CONNECTOR_STREAMING,
} ConnectorStage;

/* The payload of FRAME_CONNECTOR_OFFSET. A number that the connector's offset lacks is 0. */
typedef struct ConnectorOffset
{
	uint64_t stage;
	uint64_t lsn;		  /* of the last record, or of the snapshot */
	uint64_t last_commit; /* the end of the last commit before that */
	uint64_t xid;
	uint64_t change_lsn;	 /* every change of that transaction before this is in Kafka */
	uint64_t changes_at_lsn; /* so are at least this many of the changes at change_lsn */
} ConnectorOffset;

#endif
