/*
 * verification.c
 *		Reads and writes outbox_cdc.verification, which has a row for each table that has been
 *		compared with its topic.
 */
#include "postgres.h"

#include "catalog/query.h"
#include "catalog/verification.h"

void
verification_store(const Pipeline *pipeline, const SnapshotJob *job, const Verification *found)
{
	if (!found->is_compared)
		return;
	catalog_run("INSERT INTO outbox_cdc.verification"
				"       (pipeline, tbl, missing, different, extra, kept_keys, foreign_keys,"
				"        lacks_old_records)"
				" VALUES ($1::uuid, $2::oid, $3::bigint, $4::bigint, $5::bigint, $6::bigint,"
				"         $7::bigint, $8::boolean)"
				" ON CONFLICT (pipeline, tbl) DO UPDATE"
				"   SET (verified_at, missing, different, extra, kept_keys, foreign_keys,"
				"        lacks_old_records) ="
				"       (clock_timestamp(), $3::bigint, $4::bigint, $5::bigint, $6::bigint,"
				"        $7::bigint, $8::boolean)",
				pipeline->id, int_to_text(job->table), int_to_text(found->missing),
				int_to_text(found->different), int_to_text(found->extra), int_to_text(found->kept),
				int_to_text(found->foreign), bool_to_text(found->lacks_old_records));
}
