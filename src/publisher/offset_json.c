/*
 * offset_json.c
 *		Writes and reads the offset record, whose format docs/explanation/position.md describes.
 *
 * Stored records must open in every later release. Unknown members are ignored, so one can be added
 * without a new format number. 64-bit values are text, because JSON readers hold numbers as
 * doubles.
 */
#include <cjson/cJSON.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/offset_json.h"

#define OFFSET_FORMAT 1

typedef enum Notation
{
	AS_NUMBER, /* the only one that is a uint32_t */
	AS_DIGITS,
	AS_LSN,
} Notation;

static const struct
{
	const char *name;
	Notation notation;
	size_t field;
} members[] = {
	{"lsn", AS_LSN, offsetof(StoredOffset, position.lsn)},
	{"slot_lsn", AS_LSN, offsetof(StoredOffset, slot_lsn)},
	{"record_start", AS_LSN, offsetof(StoredOffset, position.record_start)},
	{"record_crc", AS_DIGITS, offsetof(StoredOffset, position.record_crc)},
	{"last_commit_lsn", AS_LSN, offsetof(StoredOffset, last_event.commit_lsn)},
	{"last_ordinal", AS_DIGITS, offsetof(StoredOffset, last_event.ordinal)},
	{"epoch", AS_NUMBER, offsetof(StoredOffset, source.epoch)},
	{"system_identifier", AS_DIGITS, offsetof(StoredOffset, source.system_identifier)},
	{"timeline", AS_NUMBER, offsetof(StoredOffset, source.timeline)},
	{"directory_inode", AS_DIGITS, offsetof(StoredOffset, source.directory_inode)},
};

#define MEMBER_COUNT (sizeof(members) / sizeof(members[0]))

static bool
write_member(cJSON *object, const char *name, Notation notation, const void *field)
{
	char text[32];
	uint64_t value;

	if (notation == AS_NUMBER)
		return cJSON_AddNumberToObject(object, name, *(const uint32_t *) field) != NULL;

	value = *(const uint64_t *) field;
	if (notation == AS_LSN)
		(void) snprintf(text, sizeof(text), "%X/%X", (uint32_t) (value >> 32), (uint32_t) value);
	else
		(void) snprintf(text, sizeof(text), "%" PRIu64, value);
	return cJSON_AddStringToObject(object, name, text) != NULL;
}

static bool
write_cursors(cJSON *object, const OffsetCursors *cursors)
{
	cJSON *array = cursors->count > 0 ? cJSON_AddArrayToObject(object, "staged_cursors") : NULL;
	bool whole = cursors->count <= MAX_OFFSET_CURSORS;

	for (uint64_t i = 0; i < cursors->count && whole; i++)
	{
		char text[32];

		(void) snprintf(text, sizeof(text), "%" PRIu64, cursors->ids[i]);
		whole = array != NULL && cJSON_AddItemToArray(array, cJSON_CreateString(text));
	}
	return whole;
}

char *
offset_to_json(const StoredOffset *offset)
{
	cJSON *object = cJSON_CreateObject();
	bool whole = cJSON_AddNumberToObject(object, "format", OFFSET_FORMAT) != NULL;
	char *text = NULL;

	for (size_t i = 0; i < MEMBER_COUNT && whole; i++)
		whole = write_member(object, members[i].name, members[i].notation,
							 (const char *) offset + members[i].field);
	if (whole && offset->transactional)
		whole = cJSON_AddTrueToObject(object, "transactional") != NULL;
	if (whole && write_cursors(object, &offset->cursors) &&
		cJSON_AddStringToObject(object, "directory", offset->source.directory) != NULL)
		text = cJSON_PrintUnformatted(object);
	cJSON_Delete(object);
	return text;
}

/* Returns what follows the digits, or NULL. strtoull() alone would also take signs and spaces. */
static const char *
read_digits(const char *text, int base, uint64_t limit, uint64_t *value)
{
	size_t length = strspn(text, base == 16 ? "0123456789ABCDEFabcdef" : "0123456789");
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return length > 0 && end == text + length && errno == 0 && *value <= limit ? end : NULL;
}

static bool
read_member(const cJSON *member, Notation notation, void *field)
{
	const char *text = cJSON_GetStringValue(member);
	uint64_t high;
	uint64_t low;

	if (notation == AS_NUMBER)
	{
		if (!cJSON_IsNumber(member) ||
			!(member->valuedouble >= 0 && member->valuedouble <= INT32_MAX))
			return false;
		*(uint32_t *) field = member->valueint;
		return member->valueint == member->valuedouble;
	}
	if (text == NULL)
		return false;
	if (notation == AS_DIGITS)
		return (text = read_digits(text, 10, UINT64_MAX, field)) != NULL && *text == '\0';

	text = read_digits(text, 16, UINT32_MAX, &high);
	if (text == NULL || *text != '/' ||
		(text = read_digits(text + 1, 16, UINT32_MAX, &low)) == NULL)
		return false;
	*(uint64_t *) field = high << 32 | low;
	return *text == '\0';
}

/* Version 0.1 wrote the cursors themselves, encrypted, as "snapshot_cursors". That is ignored. */
static bool
read_cursors(const cJSON *array, OffsetCursors *cursors)
{
	if (!cJSON_IsArray(array))
		return array == NULL;
	for (const cJSON *id = array->child; id != NULL; id = id->next)
		if (cursors->count == MAX_OFFSET_CURSORS ||
			!read_member(id, AS_DIGITS, &cursors->ids[cursors->count++]))
			return false;
	return true;
}

bool
offset_from_json(const char *text, size_t length, StoredOffset *offset)
{
	cJSON *object = cJSON_ParseWithLength(text, length);
	const char *directory =
		cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, "directory"));
	uint32_t format = 0;
	bool whole =
		read_member(cJSON_GetObjectItemCaseSensitive(object, "format"), AS_NUMBER, &format) &&
		format == OFFSET_FORMAT && directory != NULL && strlen(directory) < DIRECTORY_SIZE;

	memset(offset, 0, sizeof(*offset));
	for (size_t i = 0; i < MEMBER_COUNT && whole; i++)
		whole = read_member(cJSON_GetObjectItemCaseSensitive(object, members[i].name),
							members[i].notation, (char *) offset + members[i].field);
	offset->transactional = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, "transactional"));
	whole = whole && read_cursors(cJSON_GetObjectItemCaseSensitive(object, "staged_cursors"),
								  &offset->cursors);
	if (whole)
		memcpy(offset->source.directory, directory, strlen(directory) + 1);
	cJSON_Delete(object);
	return whole;
}
