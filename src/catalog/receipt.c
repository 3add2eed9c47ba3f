/*
 * receipt.c
 *		Reads and writes outbox_cdc.receipt and outbox_cdc.uncaptured_rows.
 *
 * A row of outbox_cdc.receipt is a bitmap for one block of xids: bit n stands for xid block *
 * RECEIPTS_PER_BLOCK + n.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/varbit.h"

#include "catalog/query.h"
#include "catalog/receipt.h"
#include "catalog/table_options.h"
#include "common/transaction.h"

#define BLOCK_SIZE CppAsString2(RECEIPTS_PER_BLOCK)

/*
 * How many blocks are kept for an outbox that clean-up does not sweep. If it is given a retention
 * later, its rows from the last 100 million transactions can then be deleted. These blocks take 20
 * MB at most.
 */
#define UNSWEPT_BLOCKS 100000

static NullableDatum
bigint_array(Datum *elements, int count)
{
	return (NullableDatum){PointerGetDatum(construct_array(elements, count, INT8OID, sizeof(int64),
														   FLOAT8PASSBYVAL, TYPALIGN_DOUBLE))};
}

void
receipts_store(const Pipeline *pipeline, const Receipt *receipts, int count)
{
	Datum *tables = palloc(count * sizeof(Datum));
	Datum *xids = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
	{
		tables[i] = Int64GetDatum((int64) receipts[i].table);
		xids[i] = Int64GetDatum((int64) receipts[i].xid);
	}
	catalog_run_typed(
		"INSERT INTO outbox_cdc.receipt AS r"
		" SELECT $1::uuid, tbl::oid, xid / " BLOCK_SIZE ","
		"        bit_or(B'1'::bit(" BLOCK_SIZE ") >> (xid % " BLOCK_SIZE ")::integer)"
		"   FROM unnest($2, $3) given (tbl, xid) GROUP BY 2, 3"
		" ON CONFLICT (tbl, pipeline, block) DO UPDATE SET xids = r.xids | excluded.xids",
		3, (Oid[]){TEXTOID, INT8ARRAYOID, INT8ARRAYOID},
		(NullableDatum[]){{CStringGetTextDatum(pipeline->id)},
						  bigint_array(tables, count),
						  bigint_array(xids, count)});
}

static bool
has_bit(const VarBit *bits, uint64 position)
{
	return (VARBITS(bits)[position / BITS_PER_BYTE] & (HIGHBIT >> (position % BITS_PER_BYTE))) != 0;
}

void
receipts_find(const char *pipeline_id, Oid table, const uint64 *xids, int count, bool *found)
{
	Datum *blocks = palloc(count * sizeof(Datum));
	List *rows;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		blocks[i] = Int64GetDatum((int64) (xids[i] / RECEIPTS_PER_BLOCK));
		found[i] = false;
	}
	rows = catalog_run_typed("SELECT block, xids FROM outbox_cdc.receipt"
							 " WHERE tbl = $2 AND pipeline = $1::uuid AND block = ANY ($3)",
							 3, (Oid[]){TEXTOID, OIDOID, INT8ARRAYOID},
							 (NullableDatum[]){{CStringGetTextDatum(pipeline_id)},
											   {ObjectIdGetDatum(table)},
											   bigint_array(blocks, count)});
	foreach (cell, rows)
	{
		int64 block = row_get_int(lfirst(cell), "block");
		const VarBit *bits = DatumGetVarBitP(row_get_datum(lfirst(cell), "xids").value);

		for (int i = 0; i < count; i++)
			if (DatumGetInt64(blocks[i]) == block)
				found[i] = has_bit(bits, xids[i] % RECEIPTS_PER_BLOCK);
	}
}

void
receipts_forget_unused(List *tables, uint64 end, const Bitmapset *kept)
{
	Datum *oids = palloc(list_length(tables) * sizeof(Datum));
	Datum *blocks = palloc(bms_num_members(kept) * sizeof(Datum));
	int count = 0;
	ListCell *cell;

	foreach (cell, tables)
		oids[foreach_current_index(cell)] = Int64GetDatum(lfirst_oid(cell));
	for (int age = -1; (age = bms_next_member(kept, age)) >= 0;)
		blocks[count++] = Int64GetDatum((int64) end - age);
	catalog_run_typed("DELETE FROM outbox_cdc.receipt r WHERE tbl = ANY ($1::oid[]) AND block < $2"
					  "   AND NOT EXISTS (SELECT FROM unnest($3) kept WHERE kept = r.block)",
					  3, (Oid[]){INT8ARRAYOID, INT8OID, INT8ARRAYOID},
					  (NullableDatum[]){bigint_array(oids, list_length(tables)),
										{Int64GetDatum((int64) end)},
										bigint_array(blocks, count)});
}

void
receipts_forget_unswept(void)
{
	catalog_run("WITH old AS MATERIALIZED ("
				"  SELECT DISTINCT tbl FROM outbox_cdc.receipt WHERE block < $1::bigint)"
				" DELETE FROM outbox_cdc.receipt WHERE block < $1::bigint AND tbl = ANY (ARRAY("
				"  SELECT tbl FROM old WHERE NOT EXISTS (" SELECT_SWEPT_OUTBOXES
				"    AND o.tbl::oid = ANY (" SQL_TABLE_WITH_ANCESTORS("old.tbl") "))))",
				int_to_text((int64) (xid_next() / RECEIPTS_PER_BLOCK) - UNSWEPT_BLOCKS));
}

void
uncaptured_rows_store(Oid table)
{
	catalog_run("INSERT INTO outbox_cdc.uncaptured_rows VALUES ($1::oid, $2::xid8)"
				" ON CONFLICT (tbl) DO UPDATE SET before_xid = excluded.before_xid",
				int_to_text(table), xid_to_text(ReadNextFullTransactionId()));
}

uint64
uncaptured_rows_end(Oid table)
{
	List *rows =
		catalog_run("SELECT before_xid FROM outbox_cdc.uncaptured_rows WHERE tbl = $1::oid",
					int_to_text(table));

	return rows ? row_get_xid8(linitial(rows), "before_xid") : 0;
}

void
uncaptured_rows_forget_leftovers(void)
{
	catalog_run("DELETE FROM outbox_cdc.uncaptured_rows"
				" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl)");
}
