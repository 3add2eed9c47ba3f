/*
 * messages.c
 *		Sorts logical messages into cdc_emit()'s, those that are asked for by prefix, and the rest.
 */
#include "postgres.h"

#include "common/pattern.h"
#include "outbox/message.h"
#include "plugin/messages.h"

/*
 * Any role can choose the prefix. Matching a very long one could raise an error on every retry,
 * which would stop the pipeline for good.
 */
#define LONGEST_PREFIX 1024

struct Messages
{
	const Capture *capture;
	Pattern *outbox_prefixes;
	Pattern *included_prefixes;
	Pattern *excluded_prefixes;
	Outbox *emitted_outbox;
	JsonOutbox *json_outbox;

	/* The last event from cdc_emit(). Sequence numbers must grow within a transaction. */
	EmittedEvent event;
	TransactionId event_xid;
};

Messages *
messages_create(const Capture *capture)
{
	const Options *options = capture->options;
	Messages *messages = palloc0(sizeof(Messages));

	messages->capture = capture;
	messages->outbox_prefixes = pattern_create_list(options->outbox.message_prefixes, true);
	messages->included_prefixes = pattern_create_list(options->included_message_prefixes, true);
	messages->excluded_prefixes = pattern_create_list(options->excluded_message_prefixes, true);
	messages->emitted_outbox = emitted_outbox_create(options);
	if (messages->outbox_prefixes != NULL)
		messages->json_outbox = json_outbox_create(options);
	return messages;
}

static bool
is_for_us(const Capture *capture, const EmittedEvent *event)
{
	if (capture->pipeline_id == NULL)
		return capture->options->outbox.emit;
	for (int i = 0; i < event->pipeline_count; i++)
		if (memcmp(&event->pipelines[i], capture->pipeline_id, UUID_LEN) == 0)
			return true;
	return false;
}

static MessageKind
classify_emitted(Messages *messages, const Message *message, TransactionId xid)
{
	EmittedEvent event;

	if (!emitted_read(message->content, xid, messages->capture->emit_key, &event) ||
		(xid == messages->event_xid && event.sequence <= messages->event.sequence))
		return MESSAGE_REJECTED;
	messages->event = event;
	messages->event_xid = xid;
	return is_for_us(messages->capture, &event) ? MESSAGE_EMITTED : MESSAGE_IGNORED;
}

MessageKind
messages_classify(Messages *messages, const Message *message, TransactionId xid)
{
	/* Whatever the lists match, our own prefix is never published raw. */
	if (strcmp(message->prefix, EMIT_PREFIX) == 0)
		return classify_emitted(messages, message, xid);

	if (strnlen(message->prefix, LONGEST_PREFIX + 1) > LONGEST_PREFIX)
		return MESSAGE_IGNORED;

	/* An outbox event must commit or abort with its transaction. */
	if (pattern_matches(messages->outbox_prefixes, message->prefix))
		return TransactionIdIsValid(xid) ? MESSAGE_JSON_OUTBOX : MESSAGE_REJECTED;

	if (messages->included_prefixes == NULL)
		return MESSAGE_IGNORED;
	return pattern_matches(messages->included_prefixes, message->prefix) &&
				   !pattern_matches(messages->excluded_prefixes, message->prefix)
			   ? MESSAGE_RAW
			   : MESSAGE_FILTERED;
}

void
messages_route(Messages *messages, Router *router, const Message *message, MessageKind kind)
{
	if (kind == MESSAGE_FILTERED || !router_begin_change(router, message->number))
		return;
	if (kind == MESSAGE_EMITTED)
		router_route_outbox(router, messages->emitted_outbox,
							&(Row){messages->event.values, messages->event.nulls});
	else if (kind == MESSAGE_JSON_OUTBOX)
	{
		json_outbox_read(messages->json_outbox, message->content);
		router_route_outbox(router, messages->json_outbox->outbox, &messages->json_outbox->row);
	}
	else
		router_route_message(router, message);
	router_end_change(router);
}
