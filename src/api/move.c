/*
 * move.c
 *		cdc_move().
 */
#include "postgres.h"

#include "api/call.h"
#include "commands/move.h"
#include "compat.h"

SQL_FUNCTION(cdc_move);

Datum
cdc_move(PG_FUNCTION_ARGS)
{
	ErrorContextCallback hiding;
	Pipeline *pipeline;

	call_hide_statement(&hiding);
	pipeline = call_lock_pipeline(fcinfo, 3);
	move_pipeline(pipeline, PG_GETARG_JSONB_P(1), PG_GETARG_BOOL(2));
	error_context_stack = hiding.previous;
	PG_RETURN_VOID();
}
