/*
 * deleted_topics.h
 *		Makes the tables of a topic stale if that has been deleted.
 */
#ifndef OUTBOX_CDC_WORKER_DELETED_TOPICS_H
#define OUTBOX_CDC_WORKER_DELETED_TOPICS_H

/* In STAGE_PREPARING, outside a transaction. The topics are watched from then on. */
extern void deleted_topics_find(void);

/*
 * After cdc_move(): forgets the old cluster's topics, so that they do not count
 * as deleted. If the new cluster has had the pipeline before, this makes the tables stale.
 */
extern void deleted_topics_note_move(bool is_return);

#endif
