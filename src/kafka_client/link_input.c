/*
 * link_input.c
 *		Reads the publisher's replies into "publisher".
 *
 * This raises no errors, because a worker that is exiting uses it too.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "kafka_client/publisher_conn.h"

/* Brokers' words may be in any encoding, and ours go into the catalog. */
static void
copy_as_ascii(char *destination, const char *text, size_t length)
{
	length = Min(length, LINK_TEXT_SIZE - 1);
	for (size_t i = 0; i < length; i++)
		destination[i] = (char) (text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
	destination[length] = '\0';
}

/* The text may be NULL, for a frame that has no tail. */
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
note_delivery(const FrameHeader *header, const char *payload)
{
	DeliveredFrame delivered;

	if (!unpack(header, payload, &delivered, sizeof(delivered), NULL))
		return false;
	publisher.records_delivered += delivered.records;
	publisher.bytes_delivered += delivered.bytes;
	if (delivered.last_event.commit_lsn != InvalidXLogRecPtr)
		publisher.last_event = delivered.last_event;
	if (delivered.barrier.lsn > publisher.delivered.lsn)
		publisher.delivered = delivered.barrier;
	return true;
}

static bool
note_health(const FrameHeader *header, const char *payload)
{
	HealthFrame health;

	if (!unpack(header, payload, &health, sizeof(health), publisher.health_detail))
		return false;
	publisher.health = health.reachable ? KAFKA_REACHABLE : KAFKA_UNREACHABLE;
	return true;
}

static bool
note_brokers(const FrameHeader *header, const char *payload)
{
	if (header->length > sizeof(publisher.brokers))
		return false;
	memcpy(publisher.brokers, payload, header->length);
	publisher.broker_count = (int) (header->length / sizeof(BrokerFigures));
	for (BrokerFigures *broker = publisher.brokers;
		 broker < publisher.brokers + publisher.broker_count; broker++)
		copy_as_ascii(broker->address, broker->address,
					  strnlen(broker->address, BROKER_ADDRESS_SIZE - 1));
	publisher.broker_reports++;
	return true;
}

static bool
note_overwriting(const FrameHeader *header, const char *payload)
{
	OverwrittenFrame overwritten;

	if (!unpack(header, payload, &overwritten, sizeof(overwritten), NULL))
		return false;
	if (overwritten.is_suspect)
		publisher.overwritten = overwritten;
	else
		publisher.must_store_again = true;
	return true;
}

/* Returns false if the frame is malformed. */
static bool
act_on_reply(const FrameHeader *header, const char *payload)
{
	char line[LINK_TEXT_SIZE];

	switch (header->type)
	{
		case FRAME_DELIVERED:
			return note_delivery(header, payload);
		case FRAME_HEALTH:
			return note_health(header, payload);
		case FRAME_BROKERS:
			return note_brokers(header, payload);
		case FRAME_OFFSET:
			return unpack(header, payload, &publisher.found, sizeof(OffsetFrame), NULL);
		case FRAME_CONNECTOR_OFFSET:
			publisher.has_connector_offset =
				unpack(header, payload, &publisher.connector_offset, sizeof(ConnectorOffset), NULL);
			return publisher.has_connector_offset;
		case FRAME_OFFSET_STORED:
			publisher.offsets_stored++;
			return true;
		case FRAME_OVERWRITTEN:
			return note_overwriting(header, payload);
		case FRAME_FINDING:
			publisher.findings++;
			return unpack(header, payload, &publisher.finding, sizeof(FindingFrame),
						  publisher.finding_detail);
		case FRAME_REGISTRY_WAIT:
			return unpack(header, payload, &publisher.registry, sizeof(RegistryWaitFrame),
						  publisher.registry_detail);
		case FRAME_REFUSAL:
			return unpack(header, payload, &publisher.refusal, sizeof(Refusal), NULL);
		case FRAME_FAILURE:
			return unpack(header, payload, &publisher.failure, sizeof(FailureFrame),
						  publisher.failure_detail);
		case FRAME_LOG:
			copy_as_ascii(line, payload, header->length);
			ereport(LOG, errmsg("pipeline \"%s\": %s", publisher.name, line), errhidestmt(true),
					errhidecontext(true));
			return true;
		default:
			return false;
	}
}

/* Returns how much of the buffer was whole frames. */
static size_t
act_on_replies(const char *buffer, size_t filled)
{
	size_t used = 0;
	FrameHeader header;

	while (filled - used >= sizeof(header) && !publisher.gone)
	{
		memcpy(&header, buffer + used, sizeof(header));
		if (header.length > LINK_INPUT_SIZE - sizeof(header))
			publisher.gone = true;
		else if (header.length > filled - used - sizeof(header))
			break;
		else
		{
			publisher.gone = !act_on_reply(&header, buffer + used + sizeof(header));
			used += sizeof(header) + header.length;
		}
	}
	return used;
}

void
link_receive(void)
{
	char *buffer = publisher.input;

	while (!publisher.gone)
	{
		size_t room = LINK_INPUT_SIZE - publisher.input_length;
		ssize_t received = recv(publisher.socket, buffer + publisher.input_length, room, 0);
		size_t used;

		if (received <= 0)
		{
			publisher.gone = received == 0 || (errno != EAGAIN && errno != EINTR);
			return;
		}
		publisher.last_heard = instant_now();
		publisher.input_length += received;
		used = act_on_replies(buffer, publisher.input_length);
		publisher.input_length -= used;
		memmove(buffer, buffer + used, publisher.input_length);
		if ((size_t) received < room)
			return;
	}
}
