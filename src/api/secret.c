/*
 * secret.c
 *		The type of cdc_emit()'s key, whose values SQL can neither choose nor see.
 *
 * Privileges alone would not keep the key: any logical slot can decode its row, and COPY needs only
 * pg_read_all_data. Those go through the output function. For queries, see hooks/key_guard.c.
 */
#include "postgres.h"

#include "catalog/emit_key.h"
#include "compat.h"

SQL_FUNCTION(cdc_secret_in);
SQL_FUNCTION(cdc_secret_out);

Datum
cdc_secret_in(PG_FUNCTION_ARGS)
{
	EmitKey *key = palloc(sizeof(EmitKey));

	if (!pg_strong_random(key->bytes, sizeof(key->bytes)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random key"));
	PG_RETURN_POINTER(key);
}

Datum
cdc_secret_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(pstrdup("(hidden)"));
}
