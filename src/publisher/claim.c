/*
 * claim.c
 *		Who wrote an offset record, and which of two writers has the pipeline.
 *
 * Each publisher takes a term that is greater than those of the offsets that it found, and names it
 * in a header of every offset that it writes. The pipeline belongs to the greatest epoch, within
 * that to the greatest term, and within that to the writer whose record is first in the topic.
 * Every reader of the topic comes to the same verdict, with no clock.
 *
 * So a request that a dead publisher left in a proxy, or in a frozen broker, is known for what it
 * is whenever it arrives: its term is no greater than that of the publisher's successor.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "publisher/channel.h"
#include "publisher/claim.h"
#include "publisher/offset_json.h"

#define FNV_PRIME UINT64_C(0x100000001B3)

static Claim ours;

/* Leaves the line empty if the file cannot be read. */
static void
read_first_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "r");

	if (file == NULL || fgets(line, size, file) == NULL)
		line[0] = '\0';
	if (file != NULL)
		(void) fclose(file);
}

/*
 * A process id means one process within one boot of a kernel and one namespace. Where the system
 * does not name those, the server counts as a host of its own.
 */
static uint64_t
identify_host(uint64_t server_started)
{
	char boot[64];
	struct stat namespace;
	uint64_t host;

	read_first_line("/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	if (boot[0] == '\0' || stat("/proc/self/ns/pid", &namespace) != 0)
		return server_started;
	host = namespace.st_ino;
	for (const char *next = boot; *next != '\0'; next++)
		host = (host ^ (unsigned char) *next) * FNV_PRIME;
	return host;
}

void
claim_identify_server(uint32_t pid, uint64_t started)
{
	ours.host = identify_host(started);
	ours.server_pid = pid;
	if (getentropy(&ours.writer, sizeof(ours.writer)) != 0)
		fail(FAILURE_KAFKA, "the publisher could not get a random number");
}

Claim
claim_of_this_publisher(void)
{
	return ours;
}

void
claim_to_text(const Claim *claim, char text[CLAIM_TEXT_SIZE])
{
	(void) snprintf(text, CLAIM_TEXT_SIZE, "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64,
					claim->term, claim->writer, claim->host, claim->server_pid);
}

/* A header that cannot be read counts as none. What follows its four numbers is ignored. */
static Claim
read_claim(const rd_kafka_message_t *message, uint32_t epoch)
{
	Claim claim = {.epoch = epoch};
	uint64_t *fields[] = {&claim.term, &claim.writer, &claim.host, &claim.server_pid};
	char text[CLAIM_TEXT_SIZE] = "";
	const char *next = text;
	rd_kafka_headers_t *headers;
	const void *value;
	size_t size;

	if (rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR &&
		rd_kafka_header_get_last(headers, CLAIM_HEADER, &value, &size) ==
			RD_KAFKA_RESP_ERR_NO_ERROR &&
		value != NULL)
		memcpy(text, value, size < sizeof(text) ? size : sizeof(text) - 1);
	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
	{
		char *end;

		if (*next < '0' || *next > '9')
			return (Claim){.epoch = epoch};
		*fields[i] = strtoull(next, &end, 10);
		next = *end == '-' ? end + 1 : end;
	}

	/* Terms must not wrap around, and kill() gives other meanings to what is not a process id. */
	if (claim.term > INT64_MAX || claim.server_pid == 0 || claim.server_pid > INT32_MAX)
		return (Claim){.epoch = epoch};
	return claim;
}

bool
message_has_key(const rd_kafka_message_t *message, const char *key)
{
	return message->key_len == strlen(key) && memcmp(message->key, key, message->key_len) == 0;
}

bool
offset_record_read(const rd_kafka_message_t *message, const char *key, OffsetRecord *record)
{
	if (!message_has_key(message, key))
		return false;
	memset(record, 0, sizeof(*record));
	if (message->payload == NULL)
		record->search = OFFSET_ABSENT;
	else if (!offset_from_json(message->payload, message->len, &record->offset))
		record->search = OFFSET_UNREADABLE;
	else
	{
		record->search = OFFSET_FOUND;
		record->claim = read_claim(message, record->offset.source.epoch);
	}
	return true;
}

int
claim_compare(const Claim *a, const Claim *b)
{
	if (a->epoch != b->epoch)
		return a->epoch < b->epoch ? -1 : 1;
	return (a->term > b->term) - (a->term < b->term);
}

bool
claim_is_late(const Claim *claim, const Claim *earlier)
{
	return claim->term != 0 && earlier->term != 0 && claim->writer != earlier->writer &&
		   claim_compare(claim, earlier) <= 0;
}

/* One that has exited stays listed until it is reaped, which in a container may be never. */
static bool
has_exited(pid_t pid)
{
	char path[32];
	char status[128];
	const char *name_end;

	if (kill(pid, 0) != 0)
		return errno == ESRCH;
	(void) snprintf(path, sizeof(path), "/proc/%d/stat", (int) pid);
	read_first_line(path, status, sizeof(status));
	name_end = strrchr(status, ')');
	return name_end != NULL && strncmp(name_end, ") Z", 3) == 0;
}

bool
claim_may_be_rivals(const Claim *claim)
{
	if (claim->term == 0 || claim->host != ours.host)
		return true;
	return claim->server_pid != ours.server_pid && !has_exited((pid_t) claim->server_pid);
}
