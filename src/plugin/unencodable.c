/*
 * unencodable.c
 *		Changes and rows that raise an error when they are encoded.
 */
#include "postgres.h"

#include "plugin/unencodable.h"

bool
error_is_circumstantial(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_CONNECTION_EXCEPTION ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

bool
unencodable_takes_blame(ErrorData *error)
{
	if (reason_of_error() != REASON_NONE)
		return reason_of_error() == REASON_EVENT_BLOCKED;
	if (error_is_circumstantial(error))
		return false;

	/* A type's own message may quote the value. */
	error->message = psprintf("an event could not be encoded (SQLSTATE %s)",
							  unpack_sql_state(error->sqlerrcode));
	error->hint = error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED
					  ? psprintf("It is too large: a record has at most %d bytes. Leave its large "
								 "column out with column.exclude.list.",
								 RECORD_MAX_SIZE)
					  : "Its row or message cannot be read.";
	return true;
}
