/*
 * delivery.h
 *		Produces records, follows them until Kafka has them, and has the publisher's one wait.
 */
#ifndef PUBLISHER_DELIVERY_H
#define PUBLISHER_DELIVERY_H

#include "publisher/state.h"

extern const DeliveryMode at_least_once;

extern void delivery_configure(rd_kafka_conf_t *conf);
extern void delivery_submit(Frame *frame);
extern void delivery_track_offset(void);
extern void delivery_halt(rd_kafka_resp_err_t error);
extern bool delivery_is_complete(void);
extern void delivery_report_commit(const WalPosition *position);

extern void delivery_wait(int timeout_ms, bool wake_for_frames);
extern void delivery_hurry(bool wake_for_frames);

#endif
