/*
 * replies.c
 *		The worker's reading of frames from its publisher, where a fault would restart the server.
 *
 * What it learns must not depend on how the stream is cut, and its texts must be ASCII. The first
 * byte of the input says how to cut the rest. Stored records are read as topic_reader.c does.
 */
#include "postgres.h"

#include "fuzz.h"
#include "kafka_client/publisher_reply.h"
#include "protocol/stored_record.h"

#define TOPIC_COUNT 2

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

static uint64
digest_bytes(uint64 digest, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		digest = digest * 31 + (unsigned char) bytes[i];
	return digest;
}

/* Touches every byte that a user of the frame may. */
static uint64
digest_frame(uint64 digest, const KeptFrame *frame)
{
	Span rest = {frame->payload, frame->header.length};
	StoredPrefix prefix;
	Span key;
	Span value;
	Span headers;

	assert(frame->payload[frame->header.length] == '\0');
	digest = digest_bytes(digest + frame->header.type, rest.data, rest.length);
	while (frame->header.type == FRAME_STORED_RECORDS &&
		   stored_record_read(&rest, TOPIC_COUNT, &prefix, &key, &value, &headers))
	{
		assert(prefix.topic < TOPIC_COUNT);
		digest = digest_bytes(digest_bytes(digest, key.data, key.length), value.data, value.length);
		digest = digest_bytes(digest, headers.data, headers.length);
	}
	return digest;
}

/* Returns a digest of the frames that were kept, and frees them. */
static uint64
receive(const uint8_t *data, size_t size, size_t piece)
{
	uint64 digest = 0;

	memset(&publisher, 0, sizeof(publisher));
	socket_feed(data, size, piece);
	while (!socket_is_drained() && !publisher.gone)
		publisher_read_replies(&publisher, 0);
	publisher.last_heard = 0;

	for (const KeptFrame *frame = publisher.oldest_kept; frame != NULL; frame = frame->next)
		digest = digest_frame(digest, frame);
	if (publisher.schema_frame != NULL)
	{
		assert(publisher.gone || publisher.schema_frame->header.length >= sizeof(SchemaFoundFrame));
		digest = digest_frame(digest, publisher.schema_frame);
	}
	publisher_free_kept_frames(&publisher);
	return digest;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char uncut[offsetof(PublisherState, schema_frame)];
	uint64 digest;

	if (size == 0)
		return 0;
	digest = receive(data + 1, size - 1, size);
	memcpy(uncut, &publisher, sizeof(uncut));
	assert(receive(data + 1, size - 1, data[0] + 1) == digest);
	assert(memcmp(uncut, (const char *) &publisher, sizeof(uncut)) == 0);

	check_text(publisher.failure_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.probe_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.health_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.login_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.registry_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.schema_detail, PUBLISHER_TEXT_SIZE);
	check_text(publisher.read_wait, PUBLISHER_TEXT_SIZE);
	assert(publisher.broker_count <= MAX_REPORTED_BROKERS);
	for (int i = 0; i < publisher.broker_count; i++)
		check_text(publisher.brokers[i].address, BROKER_ADDRESS_SIZE);
	return 0;
}
