/*
 * publisher_conn.c
 *		Opens the connection to a publisher, and frames what goes to it.
 *
 * This file owns the connection's state. The rest of the process sees the publisher's replies
 * through the const pointer "publisher", and changes nothing except by the functions here.
 *
 * The output buffer never holds half a frame, even after an error, because a worker that is
 * exiting goes on sending from it. Records that follow one another share a frame, whose header is
 * written when something else is enqueued or the buffer is sent.
 *
 * topic.shadow.prefix is added to names only here, so that no record's content can depend on it.
 */
#include "postgres.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "common/record_pack.h"
#include "kafka_client/publisher_conn.h"
#include "kafka_client/publisher_process.h"
#include "options/given_topics.h"
#include "options/options.h"
#include "options/topic_creation.h"
#include "route/topic.h"

#define NO_FRAME (-1)

/* A buffer that one large record has grown past this size is freed once it is empty. */
#define BUFFER_KEEP_LIMIT (4 * 1024 * 1024)

/* A topic or a schema that the publisher knows by a handle. */
typedef struct Declaration
{
	Bytes text; /* the topic's name, or the schema's definition */
	uint32 handle;
} Declaration;

typedef struct Connection
{
	pgsocket socket;
	const Options *options;
	MemoryContext context;

	StringInfoData output; /* frames; the cursor is at the first unsent byte */
	int open_frame;		   /* where a frame of records that may still grow starts, or NO_FRAME */

	bool holding;
	StringInfoData held_declarations; /* whole frames */
	StringInfoData held_records;	  /* the payload of a frame */

	HTAB *topics;		 /* of Declaration */
	HTAB *schemas;		 /* of Declaration */
	List *schema_tables; /* by handle: the OID of the table whose record first had each */

	uint64 records_enqueued;
	uint64 offsets_enqueued;
	uint64 records_at_barrier; /* how many had been enqueued at the last barrier */
	XLogRecPtr last_barrier;
	uint64 last_topic_check;
	bool has_backlog; /* as the publisher has been told */
} Connection;

static Connection conn = {.socket = PGINVALID_SOCKET};
static PublisherState state;

const PublisherState *const publisher = &state;

/* ---- Buffers and frames ---- */

static void
init_buffer(StringInfo buffer)
{
	MemoryContext previous = MemoryContextSwitchTo(conn.context);

	initStringInfo(buffer);
	MemoryContextSwitchTo(previous);
}

static void
empty_buffer(StringInfo buffer)
{
	resetStringInfo(buffer);
	if (buffer->maxlen > BUFFER_KEEP_LIMIT)
	{
		pfree(buffer->data);
		init_buffer(buffer);
	}
}

/* Returns the end of the copy. The source may be NULL if the size is 0. */
static inline char *
copy_to(char *destination, const void *source, size_t size)
{
	if (size > 0)
		memcpy(destination, source, size);
	return destination + size;
}

/*
 * Adds room for a whole frame or record to a buffer, and returns its start. The room is taken in
 * one step, so that running out of memory cannot leave a part behind.
 */
static inline char *
reserve(StringInfo buffer, size_t size)
{
	enlargeStringInfo(buffer, (int) size);
	buffer->len += (int) size;
	return buffer->data + buffer->len - size;
}

/* Reserves room among the held records, or else in the open frame, which is begun if need be. */
static inline char *
reserve_for_records(size_t size)
{
	char *start;

	if (conn.holding)
		return reserve(&conn.held_records, size);
	if (conn.open_frame != NO_FRAME)
		return reserve(&conn.output, size);
	start = reserve(&conn.output, sizeof(FrameHeader) + size);
	conn.open_frame = (int) (start - conn.output.data);
	return start + sizeof(FrameHeader);
}

static void
close_records_frame(void)
{
	if (conn.open_frame != NO_FRAME)
	{
		FrameHeader header = {FRAME_RECORDS,
							  conn.output.len - conn.open_frame - sizeof(FrameHeader)};

		memcpy(conn.output.data + conn.open_frame, &header, sizeof(header));
		conn.open_frame = NO_FRAME;
	}
}

/* Enqueues any frame other than one of records. */
static void
enqueue_frame(FrameType type, const void *fixed, size_t size, Bytes tail)
{
	FrameHeader header = {type, size + tail.length};
	bool is_held = conn.holding && (type == FRAME_TOPIC || type == FRAME_SCHEMA);
	char *next;

	close_records_frame();
	next =
		reserve(is_held ? &conn.held_declarations : &conn.output, sizeof(header) + header.length);
	next = copy_to(next, &header, sizeof(header));
	next = copy_to(next, fixed, size);
	copy_to(next, tail.data, tail.length);
}

/* Appends a text with its terminating NUL. A NULL is written as an empty text. */
static void
append_text(StringInfo tail, const char *text)
{
	appendStringInfoString(tail, text ? text : "");
	appendStringInfoChar(tail, '\0');
}

/* ---- Topics and schemas ---- */

static uint32
hash_text(const void *key, Size size)
{
	const Bytes *text = key;

	return hash_bytes((const unsigned char *) text->data, text->length);
}

static int
compare_texts(const void *a, const void *b, Size size)
{
	return !bytes_equal(*(const Bytes *) a, *(const Bytes *) b);
}

/*
 * Each chunk of a snapshot, and each invalidation of a table, brings new Topic and RecordSchema
 * structs. So that the publisher hears of each only once, they are recognised by their text.
 */
static HTAB *
create_declarations(const char *name)
{
	HASHCTL layout = {.keysize = sizeof(Bytes),
					  .entrysize = sizeof(Declaration),
					  .hash = hash_text,
					  .match = compare_texts,
					  .hcxt = conn.context};

	return hash_create(name, 64, &layout, HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

/* Follows the frame that declares the text. Both ends number such frames from 1. */
static uint32
add_declaration(HTAB *declarations, Bytes text)
{
	Declaration *declaration;

	text.data = memcpy(MemoryContextAlloc(conn.context, text.length), text.data, text.length);
	declaration = hash_search(declarations, &text, HASH_ENTER, NULL);
	declaration->handle = (uint32) hash_get_num_entries(declarations);
	return declaration->handle;
}

const char *
publisher_add_shadow_prefix(const char *name)
{
	const char *prefix = conn.options->shadow_prefix;

	return prefix ? psprintf("%s%s", prefix, name) : name;
}

const char *
publisher_strip_shadow_prefix(const char *name)
{
	const char *prefix = conn.options->shadow_prefix;

	return prefix && strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

Topic
publisher_offset_topic(void)
{
	return (Topic){options_offset_topic(conn.options), .partitions = 1,
				   .replicas = conn.options->topic_replicas};
}

/* Describes a topic for events as it is to be created, under the topic.creation.* options. */
static void
enqueue_topic(FrameType type, const Topic *topic)
{
	TopicShape shape = creation_shape(&conn.options->creation, topic->name,
									  (TopicShape){topic->partitions, topic->replicas});
	TopicFrame frame = {shape.partitions, shape.replicas};
	char *next = frame.properties;
	ListCell *cell;

	/* creation_check_rules() has made sure that the properties fit. */
	foreach (cell, shape.properties)
	{
		const Setting *property = lfirst(cell);

		next = stpcpy(next, property->name) + 1;
		next = stpcpy(next, property->value) + 1;
	}
	enqueue_frame(type, &frame, sizeof(frame), bytes_of(publisher_add_shadow_prefix(topic->name)));
}

/* Returns the topic's handle. */
static uint32
declare_topic(const Topic *topic)
{
	const char *offset_topic = options_offset_topic(conn.options);
	Bytes name = bytes_of(topic->name);
	const Declaration *known = hash_search(conn.topics, &name, HASH_FIND, NULL);

	if (known != NULL)
		return known->handle;
	if (offset_topic != NULL && strcmp(topic->name, offset_topic) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("events would go to the offset topic, \"%s\"", offset_topic),
				errhint("Change topic.prefix or offset.topic with cdc_alter()."));

	/* Every record passes here, also one from the spool or a dead letter. */
	topic_require_given(conn.options, topic->name);
	enqueue_topic(FRAME_TOPIC, topic);
	return add_declaration(conn.topics, name);
}

/* Returns the schema's handle. A definition starts with its subject and a NUL. */
static uint32
declare_schema(Bytes definition, bool is_key)
{
	const char *prefix = conn.options->shadow_prefix;
	const Declaration *known = hash_search(conn.schemas, &definition, HASH_FIND, NULL);
	SchemaFrame frame = {is_key};
	StringInfoData tail;

	if (known != NULL)
		return known->handle;
	if (conn.options->registry.urls == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("there is no schema registry for subject \"%s\"", definition.data),
				errhint("Set schema.registry.url with cdc_alter()."));
	subject_require_given(conn.options, definition.data);
	initStringInfo(&tail);
	appendStringInfoString(&tail, prefix ? prefix : "");
	appendBinaryStringInfo(&tail, definition.data, definition.length);
	enqueue_frame(FRAME_SCHEMA, &frame, sizeof(frame), (Bytes){tail.data, tail.len});
	pfree(tail.data);
	return add_declaration(conn.schemas, definition);
}

/* ---- Opening, closing and moving bytes ---- */

static void
enqueue_configuration(const KafkaConfig *config, const char *transactional_id)
{
	ConfigureFrame frame = {PROTOCOL_VERSION, conn.options->max_queue_bytes,
							conn.options->max_producers, PostmasterPid, PgStartTime};
	StringInfoData tail;
	ListCell *cell;

	if (transactional_id != NULL)
		strlcpy(frame.transactional_id, transactional_id, TRANSACTIONAL_ID_SIZE);
	initStringInfo(&tail);
	foreach (cell, config->properties)
	{
		const Setting *property = lfirst(cell);

		append_text(&tail, property->name);
		append_text(&tail, property->value);
	}
	enqueue_frame(FRAME_CONFIGURE, &frame, sizeof(frame), (Bytes){tail.data, tail.len});
}

static void
enqueue_registry(const RegistryOptions *registry)
{
	const char *settings[REGISTRY_SETTING_COUNT] = {
		[REGISTRY_URLS] = registry->urls,
		[REGISTRY_USER] = registry->user,
		[REGISTRY_PASSWORD_FILE] = registry->password_file,
		[REGISTRY_TOKEN_FILE] = registry->token_file,
		[REGISTRY_LOGICAL_CLUSTER] = registry->logical_cluster,
		[REGISTRY_IDENTITY_POOL] = registry->identity_pool,
		[REGISTRY_CA_FILE] = registry->ca_file,
		[REGISTRY_KEYSTORE] = registry->keystore,
		[REGISTRY_KEYSTORE_IS_PKCS12] = registry->keystore_type == KEYSTORE_PKCS12 ? "true" : NULL,
		[REGISTRY_KEYSTORE_PASSWORD_FILE] = registry->keystore_password_file,
		[REGISTRY_AUTO_REGISTER] = registry->auto_register ? "true" : NULL,
	};
	StringInfoData tail;

	initStringInfo(&tail);
	for (int i = 0; i < REGISTRY_SETTING_COUNT; i++)
		append_text(&tail, settings[i]);
	enqueue_frame(FRAME_REGISTRY, NULL, 0, (Bytes){tail.data, tail.len});
}

pid_t
publisher_open(const char *pipeline_name, const Options *options, const KafkaConfig *config,
			   const char *transactional_id)
{
	pid_t pid;

	Assert(conn.socket == PGINVALID_SOCKET);
	state = (PublisherState){pipeline_name, .awaited_answer = FRAME_HEALTH};
	conn = (Connection){PGINVALID_SOCKET, options, CurrentMemoryContext, .open_frame = NO_FRAME};
	init_buffer(&conn.output);
	init_buffer(&conn.held_declarations);
	init_buffer(&conn.held_records);
	conn.topics = create_declarations("outbox_cdc topics");
	conn.schemas = create_declarations("outbox_cdc schemas");

	enqueue_configuration(config, transactional_id);
	if (options->registry.urls != NULL)
		enqueue_registry(&options->registry);
	conn.socket = publisher_process_spawn(pipeline_name, &pid);
	state.last_heard = instant_now();
	publisher_send();
	return pid;
}

void
publisher_close(void)
{
	(void) publisher_process_kill();
	if (conn.socket != PGINVALID_SOCKET)
	{
		closesocket(conn.socket);
		ReleaseExternalFD();
	}
	conn.socket = PGINVALID_SOCKET;
	publisher_free_kept_frames(&state);
}

pgsocket
publisher_socket(void)
{
	return conn.socket;
}

int
publisher_unsent_bytes(void)
{
	return conn.output.len - conn.output.cursor;
}

void
publisher_send(void)
{
	if (conn.socket == PGINVALID_SOCKET)
		return;
	close_records_frame();
	while (publisher_unsent_bytes() > 0)
	{
		ssize_t sent =
			send(conn.socket, conn.output.data + conn.output.cursor, publisher_unsent_bytes(), 0);

		/*
		 * The socket is full, or the publisher has gone. We leave it to publisher_receive() to find
		 * out the latter, so that the publisher's last frames, which say why, are read first.
		 */
		if (sent < 0 && errno != EINTR)
			return;
		conn.output.cursor += (int) Max(sent, 0);
	}
	empty_buffer(&conn.output);
}

void
publisher_receive(void)
{
	if (conn.socket != PGINVALID_SOCKET)
		publisher_read_replies(&state, conn.socket);
}

void
publisher_end_output(void)
{
	(void) shutdown(conn.socket, SHUT_WR);
	conn.output.cursor = conn.output.len;
	conn.has_backlog = false;
}

/* ---- Records ---- */

static inline void
give_schema_handle(RecordSchema *schema, const Record *record, bool is_key)
{
	MemoryContext previous;

	if (schema == NULL || likely(schema->sink_handle != 0))
		return;
	schema->sink_handle = declare_schema(schema->definition, is_key);
	previous = MemoryContextSwitchTo(conn.context);
	while ((uint32) list_length(conn.schema_tables) < schema->sink_handle)
		conn.schema_tables = lappend_oid(conn.schema_tables, record_table(record));
	MemoryContextSwitchTo(previous);
}

Oid
publisher_rejected_schema_table(void)
{
	uint64 handle = state.rejection.schema;

	return handle > 0 && handle <= (uint64) list_length(conn.schema_tables)
			   ? list_nth_oid(conn.schema_tables, (int) handle - 1)
			   : InvalidOid;
}

/* Notes the failure that the publisher would report, for a record that no frame can carry. */
static void
reject_huge_record(const Record *record, size_t size)
{
	state.failure = (FailureFrame){FAILURE_REJECTED};
	state.rejection = (Rejection){REJECTION_CLIENT_LIMIT, record_table(record), record->event,
								  .size = size, .limit = RECORD_MAX_SIZE};
	strlcpy(state.rejection.topic, publisher_add_shadow_prefix(record->topic->name),
			REJECTION_TOPIC_SIZE);
	snprintf(state.failure_detail, PUBLISHER_TEXT_SIZE,
			 "a record of %zu bytes for topic \"%s\" exceeds the limit of %d", size,
			 state.rejection.topic, RECORD_MAX_SIZE);
}

bool
publisher_enqueue_record(const Record *record)
{
	size_t size = record_packed_size(record);

	if (unlikely(size > RECORD_MAX_SIZE))
	{
		reject_huge_record(record, size);
		return false;
	}
	if (unlikely(record->topic->sink_handle == 0))
		record->topic->sink_handle = declare_topic(record->topic);
	give_schema_handle(record->key_schema, record, true);
	give_schema_handle(record->value_schema, record, false);
	record_pack(reserve_for_records(size), record, (HandleBases){0, 0});
	conn.records_enqueued++;
	return true;
}

uint64
publisher_records_enqueued(void)
{
	return conn.records_enqueued;
}

bool
publisher_is_drained(void)
{
	return state.records_delivered == conn.records_enqueued;
}

void
publisher_enqueue_barrier(const WalPosition *position)
{
	/* If no record is outstanding, the position is delivered already and needs no round trip. */
	if (publisher_is_drained())
	{
		if (position->lsn > state.delivered.lsn)
			state.delivered = *position;
	}
	else if (conn.records_enqueued > conn.records_at_barrier && position->lsn > conn.last_barrier)
	{
		enqueue_frame(FRAME_BARRIER, position, sizeof(*position), BYTES_NULL);
		conn.last_barrier = position->lsn;
		conn.records_at_barrier = conn.records_enqueued;
	}
}

void
publisher_note_backlog(bool has_more)
{
	BacklogFrame frame = {has_more};

	if (has_more == conn.has_backlog || (has_more && publisher_is_drained()))
		return;
	enqueue_frame(FRAME_BACKLOG, &frame, sizeof(frame), BYTES_NULL);
	conn.has_backlog = has_more;
}

void
publisher_hold(void)
{
	conn.holding = true;
}

void
publisher_release(void)
{
	StringInfo declarations = &conn.held_declarations;
	StringInfo records = &conn.held_records;

	conn.holding = false;
	if (declarations->len > 0)
	{
		close_records_frame();
		copy_to(reserve(&conn.output, declarations->len), declarations->data, declarations->len);
		empty_buffer(declarations);
	}
	if (records->len > 0)
	{
		copy_to(reserve_for_records(records->len), records->data, records->len);
		empty_buffer(records);
	}
}

int
publisher_held_bytes(void)
{
	return conn.held_records.len;
}

bool
publisher_holds_declaration(void)
{
	return conn.held_declarations.len > 0;
}

/* ---- Offsets ---- */

void
publisher_enqueue_offset(const StoredOffset *offset)
{
	enqueue_frame(FRAME_WRITE_OFFSET, offset, sizeof(*offset), BYTES_NULL);
	conn.offsets_enqueued++;
	state.must_store_again = false;
}

bool
publisher_offset_is_stored(void)
{
	return state.offsets_stored == conn.offsets_enqueued;
}

void
publisher_dismiss_overwrite(void)
{
	state.overwritten.is_suspect = false;
	state.must_store_again = true;
}

/* ---- Requests ---- */

/* Notes that a request has been enqueued, and which type of frame will answer it. */
static void
await_answer_to(FrameType request)
{
	if (request == FRAME_READ_OFFSET || request == FRAME_FENCE)
		state.awaited_answer = FRAME_OFFSET;
	else if (request == FRAME_READ_CONNECTOR_OFFSET)
		state.awaited_answer = FRAME_CONNECTOR_OFFSET;
	else if (request == FRAME_DESCRIBE_TOPIC)
		state.awaited_answer = FRAME_TOPIC_DESCRIPTION;
	else if (request == FRAME_FIND_SCHEMA || request == FRAME_FIND_SCHEMA_ID)
		state.awaited_answer = FRAME_SCHEMA_FOUND;
	else
		state.awaited_answer = FRAME_PROBE_RESULT;
}

/* For a request that has no fixed part. */
void
publisher_request(FrameType request, Bytes tail)
{
	enqueue_frame(request, NULL, 0, tail);
	await_answer_to(request);
}

void
publisher_request_offset(const char *pipeline_id)
{
	Topic topic = publisher_offset_topic();
	TopicFrame frame = {topic.partitions, topic.replicas, .holds_offsets = true};
	StringInfoData tail;

	initStringInfo(&tail);
	append_text(&tail, topic.name);
	appendStringInfoString(&tail, pipeline_id);
	enqueue_frame(FRAME_READ_OFFSET, &frame, sizeof(frame), (Bytes){tail.data, tail.len});
	await_answer_to(FRAME_READ_OFFSET);
}

/* The offset topic takes neither the shadow prefix nor the topic.creation.* options. */
void
publisher_request_topic_check(const Topic *topic, bool holds_offsets)
{
	TopicFrame frame = {topic->partitions, topic->replicas, .holds_offsets = true};

	if (holds_offsets)
		enqueue_frame(FRAME_PROBE_TOPIC, &frame, sizeof(frame), bytes_of(topic->name));
	else
		enqueue_topic(FRAME_PROBE_TOPIC, topic);
	await_answer_to(FRAME_PROBE_TOPIC);
}

void
publisher_request_topic_description(const Topic *topic)
{
	enqueue_topic(FRAME_DESCRIBE_TOPIC, topic);
	await_answer_to(FRAME_DESCRIBE_TOPIC);
}

void
publisher_request_roll_call(bool is_adoption)
{
	RollCallFrame frame = {is_adoption};

	enqueue_frame(FRAME_ROLL_CALL, &frame, sizeof(frame), BYTES_NULL);
	await_answer_to(FRAME_ROLL_CALL);
}

bool
publisher_has_answered(void)
{
	return state.awaited_answer == 0;
}

/* ---- Watching topics, and reading them back ---- */

void
publisher_watch_topic(const TopicMark *mark)
{
	enqueue_frame(FRAME_WATCH_TOPIC, mark, sizeof(*mark), BYTES_NULL);
}

void
publisher_check_topics(uint64 number)
{
	enqueue_frame(FRAME_CHECK_TOPICS, &number, sizeof(number), BYTES_NULL);
	conn.last_topic_check = number;
}

bool
publisher_has_checked_topics(void)
{
	return state.topics_checked >= conn.last_topic_check;
}

void
publisher_read_topics(List *topics, int64 last_offsets)
{
	StringInfoData tail;
	ListCell *cell;

	initStringInfo(&tail);
	foreach (cell, topics)
	{
		const char *name = lfirst(cell);

		if (!topic_is_given_for_events(conn.options, name))
			given_topics_refuse(conn.options, psprintf("topic \"%s\" would be read", name));
		append_text(&tail, publisher_add_shadow_prefix(name));
	}
	enqueue_frame(FRAME_READ_TOPICS, &last_offsets, sizeof(last_offsets),
				  (Bytes){tail.data, tail.len});
}

void
publisher_read_on(void)
{
	enqueue_frame(FRAME_READ_ON, NULL, 0, BYTES_NULL);
}

void
publisher_finish_oldest_kept(void)
{
	uint64 length = state.oldest_kept->header.length;

	if (state.oldest_kept->header.type == FRAME_STORED_RECORDS)
		enqueue_frame(FRAME_RECORDS_TAKEN, &length, sizeof(length), BYTES_NULL);
	publisher_free_oldest_kept(&state);
}
