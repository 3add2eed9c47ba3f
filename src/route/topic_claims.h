/*
 * topic_claims.h
 *		Refuses two tables whose events would end up in one topic by accident.
 */
#ifndef OUTBOX_CDC_TOPIC_CLAIMS_H
#define OUTBOX_CDC_TOPIC_CLAIMS_H

#include "catalog/capture.h"

typedef struct TopicClaims TopicClaims;

/* Lives as long as CurrentMemoryContext. */
extern TopicClaims *topic_claims_create(const Capture *capture);

/*
 * Notes the topics of a table. Returns another table that has one of them, or an invalid OID. The
 * tables are those whose names events have.
 */
extern Oid topic_claims_add(TopicClaims *claims, Oid table);

/* The same for captured tables, outside decoding. Of two, the first keeps the topic. */
extern void topic_claims_add_all(TopicClaims *claims, List *tables, bool refuse);

extern char *topic_collision_message(const Capture *capture, Oid table, Oid other);
extern void topic_claims_refuse(const Capture *capture, Oid table, Oid other) pg_attribute_cold;

#define TOPIC_COLLISION_HINT                                                                       \
	"Rename one, or give it another topic with cdc_add_table(). To share a topic on purpose, "     \
	"use topic.regex, or a constant topic with key.enforce.uniqueness."

#endif
