/*
 * unseen_commits.h
 *		Transactions that have committed in the WAL, and that no snapshot sees yet.
 */
#ifndef OUTBOX_CDC_UNSEEN_COMMITS_H
#define OUTBOX_CDC_UNSEEN_COMMITS_H

/* Their top-level ids, as the text of an array. Every commit that precedes the call counts. */
extern char *unseen_commits_as_text(void);

/* Returns once every commit that precedes the call is visible. Call it outside a transaction. */
extern void unseen_commits_wait(void);

#endif
