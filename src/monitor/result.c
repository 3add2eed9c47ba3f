/*
 * result.c
 *		Builds the rows of a set-returning function.
 *
 * Columns go by name and those that the SQL definition lacks are skipped, so a new library works
 * before ALTER EXTENSION UPDATE has run.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"
#include "utils/tuplestore.h"

#include "monitor/result.h"

struct ResultRows
{
	ReturnSetInfo *set;
	Datum *values;
	bool *nulls;
};

static void
clear_row(ResultRows *result)
{
	memset(result->nulls, true, result->set->setDesc->natts * sizeof(bool));
}

ResultRows *
result_begin(FunctionCallInfo fcinfo)
{
	ResultRows *result = palloc(sizeof(ResultRows));

	InitMaterializedSRF(fcinfo, 0);
	result->set = (ReturnSetInfo *) fcinfo->resultinfo;
	result->values = palloc0(result->set->setDesc->natts * sizeof(Datum));
	result->nulls = palloc(result->set->setDesc->natts * sizeof(bool));
	clear_row(result);
	return result;
}

void
result_set(ResultRows *result, const char *column, Datum value)
{
	int number = SPI_fnumber(result->set->setDesc, column);

	if (number > 0)
	{
		result->values[number - 1] = value;
		result->nulls[number - 1] = false;
	}
}

void
result_set_text(ResultRows *result, const char *column, const char *text)
{
	if (text != NULL)
		result_set(result, column, CStringGetTextDatum(text));
}

void
result_set_lsn(ResultRows *result, const char *column, XLogRecPtr lsn)
{
	if (!XLogRecPtrIsInvalid(lsn))
		result_set(result, column, LSNGetDatum(lsn));
}

void
result_set_pid(ResultRows *result, const char *column, pid_t pid)
{
	if (pid != 0)
		result_set(result, column, Int32GetDatum(pid));
}

void
result_end_row(ResultRows *result)
{
	tuplestore_putvalues(result->set->setResult, result->set->setDesc, result->values,
						 result->nulls);
	clear_row(result);
}
