/*
 * writer.c
 *		What the writers of all types share: a value's text form, and reporting what is lost.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "common/reason.h"
#include "encode/size_limit.h"
#include "encode/writer.h"

/*
 * This calls the output function since, unlike a cast to text or json, it is never a user's code.
 */
char *
writer_text_form(ValueEncoder *encoder, Datum value)
{
	if (unlikely(!OidIsValid(encoder->output_function.fn_oid)))
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(encoder->type, &function, &is_varlena);
		fmgr_info_cxt(function, &encoder->output_function, GetMemoryChunkContext(encoder));
		encoder->holds_values = type_is_array(encoder->type) || type_is_rowtype(encoder->type) ||
								type_is_multirange(encoder->type);
	}
	if (unlikely(encoder->holds_values))
		size_limit_check(least_text_size(encoder->type, value, encode_size_limit));
	return OutputFunctionCall(&encoder->output_function, value);
}

void
writer_warn_of_loss(ValueEncoder *encoder, const char *problem, const char *hint)
{
	if (encoder->column->warned_of_loss)
		return;
	encoder->column->warned_of_loss = true;
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("%s %s", encoder->column->options.column, problem), errhint("%s", hint),
			errhidecontext(true));
}

void
writer_write_unrepresentable(ValueEncoder *encoder, const char *value, const char *hint,
							 StringInfo out)
{
	const EncodeOptions *options = &encoder->column->options;

	if (encoder->column->writing_default)
		return;

	/* Consumers are promised that there is no null here, and any other value would be false. */
	if (!encoder->schema.optional)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errreason(REASON_EVENT_BLOCKED),
				errmsg("%s has %s, which its schema cannot hold", options->column, value),
				errhint("%s", hint), errhidestmt(true));

	if (!encoder->column->warned_of_loss)
		writer_warn_of_loss(encoder, psprintf("has %s, which is written as null", value), hint);
	json_write_literal(out, "null");
}
