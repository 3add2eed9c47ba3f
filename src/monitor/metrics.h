/*
 * metrics.h
 *		This database's pipelines and the cluster's slots, in Prometheus's text format.
 */
#ifndef OUTBOX_CDC_MONITOR_METRICS_H
#define OUTBOX_CDC_MONITOR_METRICS_H

extern char *metrics_text(void);

#endif
