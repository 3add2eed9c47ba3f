/*
 * identities.c
 *		The SQL function that prints the statements which give tables their replica identities.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "catalog/query.h"
#include "compat.h"
#include "monitor/identities.h"

SQL_FUNCTION(cdc_identity_sql);

Datum
cdc_identity_sql(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	List *statements;

	if (SRF_IS_FIRSTCALL())
	{
		const Pipeline *pipeline = call_get_pipeline(fcinfo);
		MemoryContext previous;

		catalog_require_current();
		call = SRF_FIRSTCALL_INIT();
		previous = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		call->user_fctx = identities_statements(pipeline);
		MemoryContextSwitchTo(previous);
	}
	call = SRF_PERCALL_SETUP();
	statements = call->user_fctx;
	if (call->call_cntr < (uint64) list_length(statements))
	{
		Datum statement = CStringGetTextDatum(list_nth(statements, (int) call->call_cntr));

		SRF_RETURN_NEXT(call, statement);
	}
	SRF_RETURN_DONE(call);
}
