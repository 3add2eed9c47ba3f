/*
 * emit_key.h
 *		The secret that tells cdc_emit()'s messages from anyone else's.
 */
#ifndef OUTBOX_CDC_CATALOG_EMIT_KEY_H
#define OUTBOX_CDC_CATALOG_EMIT_KEY_H

/* The INTERNALLENGTH of type outbox_cdc.secret. */
#define EMIT_KEY_SIZE 32

/* Of outbox_cdc.emit_key. */
#define EMIT_KEY_COLUMN 2

typedef struct EmitKey
{
	uint8 bytes[EMIT_KEY_SIZE];
} EmitKey;

/* NULL if the extension is not installed. */
extern EmitKey *emit_key_read(void);

#endif
