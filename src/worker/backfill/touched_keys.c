/*
 * touched_keys.c
 *		Remembers which keys of one table have been given a row since a comparison last looked.
 *
 * The keys are in a Bloom filter, so memory is bounded however many there are. A false positive
 * only keeps a key that should have gone. If one is at all likely, the table is compared again.
 */
#include "postgres.h"

#include <math.h>

#include "lib/bloomfilter.h"
#include "utils/memutils.h"

#include "common/clock.h"
#include "worker/backfill/touched_keys.h"

/* PostgreSQL gives a filter two bytes for each expected element, and then ten hash functions. */
#define FILTER_KB 4096
#define EXPECTED_KEYS (FILTER_KB * 1024 / 2)
#define HASH_FUNCTIONS 10

/* The chance of any false positive that counts as none. */
#define NEGLIGIBLE 1e-6

Oid touched_keys_table = InvalidOid;

static bloom_filter *filter = NULL; /* made for the first key, since many tables are idle */
static int64 lookups;
static bool has_hit;

void
touched_keys_begin(Oid table)
{
	Assert(!OidIsValid(touched_keys_table) || touched_keys_table == table);
	touched_keys_table = table;
}

void
touched_keys_end(Oid table)
{
	if (touched_keys_table != table)
		return;
	if (filter != NULL)
		bloom_free(filter);
	filter = NULL;
	lookups = 0;
	has_hit = false;
	touched_keys_table = InvalidOid;
}

void
touched_keys_add(Bytes key)
{
	if (filter == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		/* With another seed each time, a second comparison does not err on the same key. */
		filter = bloom_create(EXPECTED_KEYS, FILTER_KB, instant_now());
		MemoryContextSwitchTo(previous);
	}
	bloom_add_element(filter, (unsigned char *) unconstify(char *, key.data), key.length);
}

bool
touched_keys_have(Bytes key)
{
	bool has =
		filter != NULL &&
		!bloom_lacks_element(filter, (unsigned char *) unconstify(char *, key.data), key.length);

	Assert(OidIsValid(touched_keys_table));
	lookups++;
	has_hit |= has;
	return has;
}

bool
touched_keys_may_have_erred(void)
{
	return has_hit &&
		   (double) lookups * pow(bloom_prop_bits_set(filter), HASH_FUNCTIONS) > NEGLIGIBLE;
}
