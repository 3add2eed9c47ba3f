/*
 * reason.c
 *		Reason codes, and the label that carries one from ereport() to the worker's handler.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "common/reason.h"

static const struct
{
	const char *code;
	bool permanent;
} reasons[] = {
	[REASON_NONE] = {NULL, false},
#define REASON(member, code, permanent) [member] = {code, permanent},
#include "common/reason_list.h"
#undef REASON
};

/*
 * The reason given to errreason(). Nothing clears it by itself, so it could outlive its error. That
 * is safe because a worker exits after its first error, and a snapshot reader resets it.
 */
static Reason error_label = REASON_NONE;

const char *
reason_code(Reason reason)
{
	return reasons[reason].code;
}

Reason
reason_from_code(const char *code)
{
	for (size_t i = REASON_NONE + 1; code != NULL && i < lengthof(reasons); i++)
		if (strcmp(code, reasons[i].code) == 0)
			return (Reason) i;
	return REASON_NONE;
}

bool
reason_is_permanent(Reason reason)
{
	return reasons[reason].permanent;
}

int
errreason(Reason reason)
{
	error_label = reason;
	return 0;
}

Reason
reason_of_error(void)
{
	return error_label;
}

static void
copy_clipped(char *destination, const char *text)
{
	int length = text ? pg_mbcliplen(text, (int) strlen(text), DIAGNOSTIC_TEXT_SIZE - 1) : 0;

	if (length > 0)
		memcpy(destination, text, length);
	destination[length] = '\0';
}

void
diagnostic_set(Diagnostic *diagnostic, Reason reason, const char *message, const char *hint)
{
	diagnostic->reason = reason;
	copy_clipped(diagnostic->message, message);
	copy_clipped(diagnostic->hint, hint);
}

void
problem_share(const Problem *problem, XLogRecPtr lsn, SharedProblem *copy)
{
	*copy = (SharedProblem){.table = problem->table, .mend = problem->mend, .lsn = lsn};
	copy->dated = problem->dated;
	copy->rows_are_new = problem->rows_are_new;
	strlcpy(copy->table_name, problem->table_name ? problem->table_name : "",
			sizeof(copy->table_name));
	diagnostic_set(&copy->diagnostic, problem->reason, problem->message, problem->hint);
}
