/*
 * size_limit.c
 *		Stops encoding a value that could only make a record that Kafka would reject.
 *
 * A small value can have a huge text: compression hides a factor of hundreds, 1e131071 is stored in
 * eight bytes, and each level of nested rows doubles the quotes. Our own writers are checked when
 * their buffer must grow, which costs an ordinary row nothing. PostgreSQL's output functions cannot
 * be stopped halfway, so their text is estimated first.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/multirangetypes.h"
#include "utils/typcache.h"

#include "common/reason.h"
#include "compat.h"
#include "encode/size_limit.h"
#include "protocol/frames.h"

/*
 * A record can be smaller than what it is made from. Avro drops names and escapes, and a zero in an
 * array of bigint shrinks from eight bytes to one.
 */
#define MOST_SHRINKAGE 16

/* A record up to this size is built anyway, so that its rejection can give its size and topic. */
#define LOWEST_LIMIT ((uint64) 16 * 1024 * 1024)

/* The text of jsonb is at most this many times its size: a number in 12 bytes can have 150 kB. */
#define MOST_JSONB_GROWTH 16384

uint64 encode_size_limit = RECORD_MAX_SIZE;

typedef struct Estimate
{
	uint64 size;
	uint64 enough;
} Estimate;

uint64
size_limit_for(int largest_record)
{
	return Min(Max((uint64) largest_record * MOST_SHRINKAGE, LOWEST_LIMIT), RECORD_MAX_SIZE);
}

void
size_limit_set_for_process(const Options *options)
{
	encode_size_limit = size_limit_for(options_largest_record(options));
	if (options->errors_policy == ERRORS_DEAD_LETTER)
		encode_size_limit = Max(encode_size_limit, DEAD_LETTER_MAX_SIZE);
}

void
size_limit_refuse(void)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errreason(REASON_EVENT_BLOCKED),
			errmsg("an event is too large to be encoded: it would take over " UINT64_FORMAT
				   " bytes",
				   encode_size_limit),
			errhint("Leave its large column out with column.exclude.list%s.",
					encode_size_limit < RECORD_MAX_SIZE
						? ", or raise kafka.message.max.bytes and the topic's max.message.bytes"
						: ""),
			errhidestmt(true));
}

/* A numeric's text has 150 kB at most, so it does no harm to build one at a time. */
static int
numeric_text_size(Datum value)
{
	char *text = DatumGetCString(DirectFunctionCall1(numeric_out, value));
	int size = (int) strlen(text);

	pfree(text);
	return size;
}

uint64
least_jsonb_text_size(const JsonbContainer *container, uint64 enough)
{
	JsonbIterator *iterator = JsonbIteratorInit(unconstify(JsonbContainer *, container));
	JsonbIteratorToken token;
	JsonbValue item;
	uint64 size = 0;

	while (size <= enough && (token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		bool is_scalar = token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM;

		if (is_scalar && item.type == jbvNumeric)
			size += numeric_text_size(NumericGetDatum(item.val.numeric));
		else if (is_scalar && item.type == jbvString)
			size += item.val.string.len;
		size++;
		CHECK_FOR_INTERRUPTS();
	}
	return size;
}

/* "quote" is how many characters one quotation mark has become at this depth. */
static void add_value(Estimate *estimate, Oid type, Datum value, uint64 quote);

static void
add_array(Estimate *estimate, ArrayType *array, uint64 quote)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum element;
	bool is_null;

	while (estimate->size <= estimate->enough && array_iterate(iterator, &element, &is_null))
		if (is_null)
			estimate->size += sizeof("NULL");
		else
			add_value(estimate, ARR_ELEMTYPE(array), element, quote);
	array_free_iterator(iterator);
}

static void
add_row(Estimate *estimate, HeapTupleHeader header, uint64 quote)
{
	TupleDesc columns =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	HeapTupleData row = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(columns->natts * sizeof(Datum));
	bool *nulls = palloc(columns->natts * sizeof(bool));

	estimate->size += quote;
	heap_deform_tuple(&row, columns, values, nulls);
	for (int i = 0; i < columns->natts && estimate->size <= estimate->enough; i++)
		if (!nulls[i] && !TupleDescAttr(columns, i)->attisdropped)
			add_value(estimate, TupleDescAttr(columns, i)->atttypid, values[i], quote * 2);
	ReleaseTupleDesc(columns);
	pfree(values);
	pfree(nulls);
}

static void
add_bounds(Estimate *estimate, const TypeCacheEntry *range, const RangeBound *bounds, uint64 quote)
{
	for (int i = 0; i < 2; i++)
		if (!bounds[i].infinite)
			add_value(estimate, range->rngelemtype->type_id, bounds[i].val, quote);
}

static void
add_range(Estimate *estimate, TypeCacheEntry *type, const RangeType *range, uint64 quote)
{
	RangeBound bounds[2];
	bool is_empty;

	range_deserialize(type, range, &bounds[0], &bounds[1], &is_empty);
	if (!is_empty)
		add_bounds(estimate, type, bounds, quote);
}

static void
add_ranges(Estimate *estimate, TypeCacheEntry *type, const MultirangeType *ranges, uint64 quote)
{
	RangeBound bounds[2];

	for (uint32 i = 0; i < ranges->rangeCount && estimate->size <= estimate->enough; i++)
	{
		multirange_get_bounds(type, ranges, i, &bounds[0], &bounds[1]);
		add_bounds(estimate, type, bounds, quote);
	}
}

static void
add_value(Estimate *estimate, Oid type, Datum value, uint64 quote)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_DOMAIN_BASE_INFO);
	uint64 stored;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (entry->typtype == TYPTYPE_DOMAIN)
		type = entry->domainBaseType;
	entry = lookup_type_cache(type, TYPECACHE_RANGE_INFO | TYPECACHE_MULTIRANGE_INFO);
	estimate->size++;
	if (entry->typlen != -1)
		return;

	stored = toast_raw_datum_size(value) - VARHDRSZ;
	if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == JSONOID ||
		type == BYTEAOID || stored > estimate->enough)
		estimate->size += stored;
	else if (type == NUMERICOID)
		estimate->size += numeric_text_size(value);
	else if (type == JSONBOID)
		estimate->size += least_jsonb_text_size(&DatumGetJsonbP(value)->root, estimate->enough);
	else if (IsTrueArrayType(entry))
		add_array(estimate, DatumGetArrayTypeP(value), quote);
	else if (entry->typtype == TYPTYPE_COMPOSITE)
		add_row(estimate, DatumGetHeapTupleHeader(value), quote);
	else if (entry->typtype == TYPTYPE_RANGE)
		add_range(estimate, entry, DatumGetRangeTypeP(value), quote);
	else if (entry->typtype == TYPTYPE_MULTIRANGE)
		add_ranges(estimate, entry->rngtype, DatumGetMultirangeTypeP(value), quote);
}

uint64
least_text_size(Oid type, Datum value, uint64 enough)
{
	Estimate estimate = {0, enough};

	/* Spare cdc_emit() the printing of every number in a payload that is too small to matter. */
	if (type == JSONBOID && (uint64) toast_raw_datum_size(value) * MOST_JSONB_GROWTH <= enough)
		return 0;
	add_value(&estimate, type, value, 1);
	return estimate.size;
}
