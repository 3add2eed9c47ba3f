/*
 * option_list.c
 *		cdc_options().
 */
#include "postgres.h"

#include "compat.h"
#include "monitor/result.h"
#include "options/options.h"

SQL_FUNCTION(cdc_options);

Datum
cdc_options(PG_FUNCTION_ARGS)
{
	static const char *const type_names[] = {
		[OPTION_BOOLEAN] = "boolean", [OPTION_INTEGER] = "integer", [OPTION_ENUM] = "enum",
		[OPTION_SET] = "list",		  [OPTION_SIZE] = "size",		[OPTION_INTERVAL] = "interval",
		[OPTION_TEXT] = "text",
	};
	static const char *const scope_names[] = {
		[SCOPE_CREATION] = "creation",
		[SCOPE_PIPELINE] = "pipeline",
		[SCOPE_TABLE] = "table",
	};
	ResultRows *result = result_begin(fcinfo);

	for (const OptionDefinition *option = option_definitions; option->name; option++)
	{
		result_set_text(result, "name", option->name);
		result_set_text(result, "type", type_names[option->type]);
		result_set_text(result, "default_value", option->default_value);
		result_set_text(result, "allowed_values", option_describe_values(option));
		result_set_text(result, "scope", scope_names[option->scope]);
		result_set_text(result, "description", option->description);
		result_set_text(result, "debezium_default", option_default(option, DEFAULTS_DEBEZIUM));
		result_end_row(result);
	}
	return (Datum) 0;
}
