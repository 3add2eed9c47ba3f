/*
 * cursor_seal.c
 *		Snapshot cursors as the offset carries them under delivery=exactly_once.
 *
 * The catalog gets a cursor only after Kafka has committed its rows, so the offset has it
 * meanwhile. A cursor holds keys as datums. They may be from a masked column, which must not reach
 * Kafka, and the server must not take datums from whoever can write to a topic. So they are sealed,
 * in the SIV construction over HMAC-SHA-256: a tag of the text, then the text under a stream that
 * is drawn from the tag.
 */
#include "postgres.h"

#include "common/hmac.h"
#include "common/sha2.h"
#include "utils/resowner.h"

#include "catalog/emit.h"
#include "compat.h"
#include "worker/backfill/backfill.h"
#include "worker/backfill/cursor_seal.h"

#define DIGEST_SIZE PG_SHA256_DIGEST_LENGTH
#define TAG_SIZE DIGEST_SIZE

/* Followed by the mark, with its header. */
typedef struct PackedCursor
{
	int64 job;
	uint64 streamed_from;
	RowCounts before;
	RowCounts within;
	Oid part;
	uint32 mark_size; /* or 0 */
} PackedCursor;

static uint8 tag_key[DIGEST_SIZE];
static uint8 stream_key[DIGEST_SIZE];

/* Between the commits that it decodes, a worker has no resource owner. */
static void
compute_hmac(const uint8 *key, const void *text, size_t size, uint8 *digest)
{
	static ResourceOwner owner = NULL;
	ResourceOwner previous = CurrentResourceOwner;
	pg_hmac_ctx *hmac;

	StaticAssertStmt(EMIT_KEY_SIZE == DIGEST_SIZE, "all keys have one size");
	if (owner == NULL)
		owner = ResourceOwnerCreate(NULL, "outbox_cdc cursors");
	CurrentResourceOwner = owner;
	hmac = pg_hmac_create(PG_SHA256);
	if (pg_hmac_init(hmac, key, DIGEST_SIZE) < 0 || pg_hmac_update(hmac, text, size) < 0 ||
		pg_hmac_final(hmac, digest, DIGEST_SIZE) < 0)
		elog(ERROR, "could not compute an HMAC: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	CurrentResourceOwner = previous;
}

static void
derive_keys(const Pipeline *pipeline)
{
	const EmitKey *secret = emit_key_read();
	const char *for_tags = psprintf("cursor tag 1 %s", pipeline->id);
	const char *for_streams = psprintf("cursor stream 1 %s", pipeline->id);

	compute_hmac(secret->bytes, for_tags, strlen(for_tags), tag_key);
	compute_hmac(secret->bytes, for_streams, strlen(for_streams), stream_key);
}

/* Is its own inverse. */
static void
apply_stream(SealedCursors *sealed)
{
	uint8 seed[TAG_SIZE + sizeof(uint32)];
	uint8 block[DIGEST_SIZE];

	memcpy(seed, sealed->bytes, TAG_SIZE);
	for (uint32 start = TAG_SIZE; start < sealed->length; start += DIGEST_SIZE)
	{
		memcpy(seed + TAG_SIZE, &start, sizeof(start));
		compute_hmac(stream_key, seed, sizeof(seed), block);
		for (uint32 i = 0; i < DIGEST_SIZE && start + i < sealed->length; i++)
			sealed->bytes[start + i] ^= block[i];
	}
}

/* One that does not fit is left to the catalog, and a crash may repeat its last rows. */
static void
append_cursor(SealedCursors *sealed, const SnapshotJob *job, const SnapshotCursor *cursor)
{
	PackedCursor packed = {job->id,		   job->streamed_from,
						   cursor->before, cursor->within,
						   cursor->part,   cursor->mark ? VARSIZE(cursor->mark) : 0};

	if (sizeof(packed) + packed.mark_size > sizeof(sealed->bytes) - sealed->length)
		return;
	memcpy(sealed->bytes + sealed->length, &packed, sizeof(packed));
	sealed->length += sizeof(packed);
	if (cursor->mark != NULL)
		memcpy(sealed->bytes + sealed->length, cursor->mark, packed.mark_size);
	sealed->length += packed.mark_size;
}

void
cursors_seal(SealedCursors *sealed)
{
	ListCell *cell;

	sealed->length = TAG_SIZE;
	foreach (cell, backfills_under_way)
	{
		const Backfill *backfill = lfirst(cell);

		if (OidIsValid(backfill->put.part))
			append_cursor(sealed, backfill->job, &backfill->put);
	}
	if (sealed->length == TAG_SIZE)
	{
		sealed->length = 0;
		return;
	}
	compute_hmac(tag_key, sealed->bytes + TAG_SIZE, sealed->length - TAG_SIZE, sealed->bytes);
	apply_stream(sealed);
}

static bool
unseal(SealedCursors *sealed)
{
	uint8 tag[TAG_SIZE];

	if (sealed->length <= TAG_SIZE || sealed->length > sizeof(sealed->bytes))
		return false;
	apply_stream(sealed);
	compute_hmac(tag_key, sealed->bytes + TAG_SIZE, sealed->length - TAG_SIZE, tag);
	return memcmp(tag, sealed->bytes, TAG_SIZE) == 0;
}

/* Within a part the offset's cursor is the one that goes with the offset's position. */
static void
restore_cursor(List *jobs, const PackedCursor *packed, const uint8 *mark)
{
	SnapshotCursor cursor = {packed->part, NULL, packed->before, packed->within};
	ListCell *cell;

	if (packed->mark_size > 0)
		cursor.mark = memcpy(palloc(packed->mark_size), mark, packed->mark_size);
	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);

		if (job->id == packed->job && job->streamed_from == packed->streamed_from &&
			!snapshot_job_is_finished(job) && job->cursor.part <= cursor.part)
			snapshot_job_store_cursor(job->id, &cursor);
	}
}

void
cursors_restore(const Pipeline *pipeline, const SealedCursors *sealed)
{
	SealedCursors opened = *sealed;
	PackedCursor packed;
	List *jobs;

	derive_keys(pipeline);
	if (sealed->length == 0)
		return;
	if (!unseal(&opened))
	{
		ereport(
			WARNING,
			errmsg("pipeline \"%s\" ignores the snapshot cursors in its offset", pipeline->name),
			errdetail("This database did not write them. Some rows may be sent again."));
		return;
	}
	jobs = snapshot_job_list(pipeline);
	for (size_t at = TAG_SIZE; at < opened.length; at += sizeof(packed) + packed.mark_size)
	{
		memcpy(&packed, opened.bytes + at, sizeof(packed));
		restore_cursor(jobs, &packed, opened.bytes + at + sizeof(packed));
	}
}
