/*
 * replies.c
 *		The worker's reading of frames from its publisher, where a fault would restart the server.
 *
 * What it learns must not depend on how the stream is cut, and its texts must be ASCII. The first
 * byte of the input says how to cut the rest.
 */
#include "postgres.h"

#include "fuzz.h"
#include "kafka_client/publisher_reply.h"

static PublisherState publisher;

/* The server's side of ereport(), which may only log here. */
bool
errstart(int level, const char *domain)
{
	assert(level == LOG);
	return false;
}

/* clang-format off */
void errfinish(const char *filename, int lineno, const char *funcname) { abort(); }
int errmsg(const char *fmt, ...) { abort(); }
int errhidestmt(bool hide_stmt) { abort(); }
int errhidecontext(bool hide_ctx) { abort(); }
/* clang-format on */

static void
check_text(const char *text, size_t size)
{
	assert(strnlen(text, size) < size);
	for (; *text != '\0'; text++)
		assert(*text >= ' ' && *text <= '~');
}

static void
receive(const uint8_t *data, size_t size, size_t piece)
{
	memset(&publisher, 0, sizeof(publisher));
	socket_feed(data, size, piece);
	while (!socket_is_drained() && !publisher.gone)
		publisher_read_replies(&publisher, 0);
	publisher.last_heard = 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char uncut[offsetof(PublisherState, input_length)];

	if (size == 0)
		return 0;
	receive(data + 1, size - 1, size);
	memcpy(uncut, &publisher, sizeof(uncut));
	receive(data + 1, size - 1, data[0] + 1);
	assert(memcmp(uncut, (const char *) &publisher, sizeof(uncut)) == 0);

	check_text(publisher.failure_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.probe_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.health_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.registry_detail, PUBLISHER_TEXT_SIZE);
	assert(publisher.broker_count <= MAX_REPORTED_BROKERS);
	for (int i = 0; i < publisher.broker_count; i++)
		check_text(publisher.brokers[i].address, BROKER_ADDRESS_SIZE);
	return 0;
}
