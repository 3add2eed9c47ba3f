/*
 * publisher_reply.c
 *		Reads a publisher's replies into a PublisherState.
 *
 * Nothing here raises an error, because a worker that is exiting reads replies too. A malformed
 * frame only marks the publisher as gone. Lengths are checked before they are used, since a crash
 * of a background worker would restart the whole server. The fuzzer links this file by itself, so
 * it must call nothing of the server's but ereport(LOG).
 */
#include "postgres.h"

#include <sys/socket.h>

#include "access/xlogdefs.h"

#include "kafka_client/publisher_reply.h"

/* A broker's text may be in any encoding, and ours is stored in the catalog. */
static void
copy_as_ascii(char *destination, const char *text, size_t length)
{
	length = Min(length, PUBLISHER_TEXT_SIZE - 1);
	for (size_t i = 0; i < length; i++)
		destination[i] = (char) (text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
	destination[length] = '\0';
}

/*
 * Copies out a frame's fixed part, and its tail unless "text" is NULL. Returns false if the frame
 * is too short.
 */
static bool
unpack(const FrameHeader *header, const char *payload, void *fixed, size_t size, char *text)
{
	if (header->length < size)
		return false;
	memcpy(fixed, payload, size);
	if (text != NULL)
		copy_as_ascii(text, payload + size, header->length - size);
	return true;
}

static bool
read_delivery(PublisherState *state, const FrameHeader *header, const char *payload)
{
	DeliveredFrame delivered;

	if (!unpack(header, payload, &delivered, sizeof(delivered), NULL))
		return false;
	state->records_delivered += delivered.records;
	state->bytes_delivered += delivered.bytes;
	if (delivered.last_event.commit_lsn != InvalidXLogRecPtr)
		state->last_event = delivered.last_event;
	if (delivered.barrier.lsn > state->delivered.lsn)
		state->delivered = delivered.barrier;
	return true;
}

static bool
read_health(PublisherState *state, const FrameHeader *header, const char *payload)
{
	HealthFrame health;

	if (!unpack(header, payload, &health, sizeof(health), state->health_detail))
		return false;
	state->health = health.reachable ? KAFKA_REACHABLE : KAFKA_UNREACHABLE;
	return true;
}

static bool
read_brokers(PublisherState *state, const FrameHeader *header, const char *payload)
{
	if (header->length > sizeof(state->brokers))
		return false;
	memcpy(state->brokers, payload, header->length);
	state->broker_count = (int) (header->length / sizeof(BrokerStats));
	for (int i = 0; i < state->broker_count; i++)
	{
		char *address = state->brokers[i].address;

		copy_as_ascii(address, address, strnlen(address, BROKER_ADDRESS_SIZE - 1));
	}
	state->broker_reports++;
	return true;
}

static bool
read_overwritten(PublisherState *state, const FrameHeader *header, const char *payload)
{
	OverwrittenFrame overwritten;

	if (!unpack(header, payload, &overwritten, sizeof(overwritten), NULL))
		return false;
	if (overwritten.is_suspect)
		state->overwritten = overwritten;
	else
		state->must_store_again = true;
	return true;
}

/* Adds one whole frame to the state. Returns false if the frame is malformed. */
static bool
read_frame(PublisherState *state, const FrameHeader *header, const char *payload)
{
	char line[PUBLISHER_TEXT_SIZE];

	switch (header->type)
	{
		case FRAME_DELIVERED:
			return read_delivery(state, header, payload);
		case FRAME_HEALTH:
			return read_health(state, header, payload);
		case FRAME_BROKERS:
			return read_brokers(state, header, payload);
		case FRAME_OFFSET:
			return unpack(header, payload, &state->offset_answer, sizeof(OffsetFrame), NULL);
		case FRAME_CONNECTOR_OFFSET:
			return unpack(header, payload, &state->connector_offset, sizeof(ConnectorOffset), NULL);
		case FRAME_OFFSET_STORED:
			state->offsets_stored++;
			return true;
		case FRAME_OVERWRITTEN:
			return read_overwritten(state, header, payload);
		case FRAME_PROBE_RESULT:
			return unpack(header, payload, &state->probe_result, sizeof(ProbeResultFrame),
						  state->probe_detail);
		case FRAME_REGISTRY_WAIT:
			return unpack(header, payload, &state->registry, sizeof(RegistryWaitFrame),
						  state->registry_detail);
		case FRAME_REJECTION:
			return unpack(header, payload, &state->rejection, sizeof(Rejection), NULL);
		case FRAME_FAILURE:
			return unpack(header, payload, &state->failure, sizeof(FailureFrame),
						  state->failure_detail);
		case FRAME_LOG:
			copy_as_ascii(line, payload, header->length);
			ereport(LOG, errmsg("pipeline \"%s\": %s", state->pipeline_name, line),
					errhidestmt(true), errhidecontext(true));
			return true;
		default:
			return false;
	}
}

/* Reads the whole frames in the input buffer, and leaves the rest at its start. */
static void
read_frames(PublisherState *state)
{
	size_t used = 0;
	FrameHeader header;

	while (state->input_length - used >= sizeof(header) && !state->gone)
	{
		memcpy(&header, state->input + used, sizeof(header));
		if (header.length > PUBLISHER_INPUT_SIZE - sizeof(header))
			state->gone = true;
		else if (header.length > state->input_length - used - sizeof(header))
			break;
		else
		{
			state->gone = !read_frame(state, &header, state->input + used + sizeof(header));
			if (!state->gone && header.type == state->awaited_answer)
				state->awaited_answer = 0;
			used += sizeof(header) + header.length;
		}
	}
	state->input_length -= used;
	memmove(state->input, state->input + used, state->input_length);
}

void
publisher_read_replies(PublisherState *state, pgsocket socket)
{
	while (!state->gone)
	{
		size_t room = PUBLISHER_INPUT_SIZE - state->input_length;
		ssize_t received = recv(socket, state->input + state->input_length, room, 0);

		if (received <= 0)
		{
			state->gone = received == 0 || (errno != EAGAIN && errno != EINTR);
			return;
		}
		state->last_heard = instant_now();
		state->input_length += received;
		read_frames(state);

		/* A short read has emptied the socket, so another call would only fail with EAGAIN. */
		if ((size_t) received < room)
			return;
	}
}
