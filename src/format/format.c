/*
 * format.c
 *		The table of formats. Everything else knows a format only by its FormatRoutine.
 */
#include "postgres.h"

#include "format/format.h"
#include "options/options.h"

static const FormatRoutine *const routines[] = {
	[FORMAT_JSON] = &connect_json_routine,
	[FORMAT_AVRO] = &avro_routine,
	[FORMAT_CLOUDEVENTS] = &cloudevents_routine,
};

const FormatRoutine *
format_routine(const Options *options)
{
	Assert(options->format < lengthof(routines));
	return routines[options->format];
}

void
format_require_options(const Options *options)
{
	const FormatRoutine *routine = format_routine(options);

	if (routine->uses_registry && options->registry.urls == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format \"%s\" needs the option \"schema.registry.url\"", routine->name),
				errhint("Set it for the pipeline, such as to http://127.0.0.1:8081."),
				errhidestmt(true));
	options_require_registry(options);
}

const Options *
format_json_options(const Options *options)
{
	const FormatRoutine *routine = format_routine(options);
	Options *adjusted;

	if (routine->adjust_options == NULL)
		return options;
	adjusted = palloc(sizeof(Options));
	*adjusted = *options;
	routine->adjust_options(adjusted);
	return adjusted;
}

EncodeTarget
format_key_target(const Options *options)
{
	return json_target(options->key_schemas || format_routine(options)->uses_registry);
}

EncodeTarget
format_value_target(const Options *options)
{
	return json_target(options->value_schemas || format_routine(options)->uses_registry);
}

RecordFormat *
format_create(const FormatInput *input)
{
	const FormatRoutine *routine = format_routine(input->options);
	RecordFormat *format = palloc0(sizeof(RecordFormat));

	/* An outbox's payloads have no schema that we could register, so they go out as they are. */
	if (input->use == FORMAT_FOR_OUTBOX && routine->uses_registry)
		return format;
	routine->prepare(format, input);
	if (format->state != NULL)
		format->convert = routine->convert;
	return format;
}

void
format_buffers_init(FormatBuffers *buffers)
{
	initStringInfo(&buffers->key);
	initStringInfo(&buffers->value);
}
