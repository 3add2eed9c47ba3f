/*
 * row_key.c
 *		Keeps the key of the row that this process is encoding.
 */
#include "postgres.h"

#include "common/row_key.h"
#include "protocol/rejection.h"

static char noted[REJECTION_KEY_SIZE];
static int noted_length = 0;

void
row_key_note(Bytes key)
{
	noted_length = key.length <= REJECTION_KEY_SIZE ? key.length : 0;
	if (noted_length > 0)
		memcpy(noted, key.data, noted_length);
}

Bytes
row_key_noted(void)
{
	return noted_length > 0 ? (Bytes){noted, noted_length} : BYTES_NULL;
}
