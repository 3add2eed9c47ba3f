/*
 * offset.c
 *		The reading of an offset record, which anyone who may write its topic can supply.
 *
 * Whatever is accepted must be the same after it has been written and read again.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "publisher/offset_json.h"

/* A multiple of every page size. */
#define ROOM 65536

/* cJSON is not built with the sanitizer, so it takes a page fault to show it reading too far. */
static const char *
copy_before_fault(const uint8_t *data, size_t size)
{
	static char *room = NULL;

	if (room == NULL)
	{
		room = mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (room == MAP_FAILED || mprotect(room + ROOM, ROOM, PROT_NONE) != 0)
			abort();
	}
	return memcpy(room + ROOM - size, data, size);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StoredOffset first;
	StoredOffset second;
	char *text;
	bool is_readable;

	if (size > ROOM || !offset_from_json(copy_before_fault(data, size), size, &first))
		return 0;
	assert(strnlen(first.source.directory, DIRECTORY_SIZE) < DIRECTORY_SIZE);
	assert(first.cursors.count <= MAX_OFFSET_CURSORS);
	text = offset_to_json(&first);
	is_readable = offset_from_json(text, strlen(text), &second);
	assert(is_readable && memcmp((char *) &first, (char *) &second, sizeof(first)) == 0);
	free(text);
	return 0;
}
