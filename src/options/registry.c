/*
 * registry.c
 *		Checks the options of a schema registry, and keeps passwords out of them.
 */
#include "postgres.h"

#include "options/registry.h"

#define URL_CHARACTERS                                                                             \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"                               \
	"-._~%:/[]"
#define USE_THE_FILE "Use schema.registry.user and schema.registry.password.file."

/* What follows the scheme, or NULL. */
static const char *
skip_scheme(const char *url)
{
	static const char *const schemes[] = {"http://", "https://"};

	for (size_t i = 0; i < lengthof(schemes); i++)
		if (strncmp(url, schemes[i], strlen(schemes[i])) == 0)
			return url + strlen(schemes[i]);
	return NULL;
}

const char *
registry_check_urls(const char *value)
{
	List *urls = split_words(value, ',');
	ListCell *cell;

	if (strchr(value, '@') != NULL)
		return "A URL is stored and shown, so it cannot have credentials. " USE_THE_FILE;
	foreach (cell, urls)
	{
		const char *rest = skip_scheme(lfirst(cell));

		if (rest == NULL || strcspn(rest, ":/") == 0 || rest[strspn(rest, URL_CHARACTERS)] != '\0')
			return "Give http:// or https:// URLs without a query, separated by commas.";
	}
	return NULL;
}

const char *
registry_check_user(const char *value)
{
	return strchr(value, ':') ? "Give only the name, which has no colon. " USE_THE_FILE : NULL;
}

/* The publisher does not run in the data directory. */
const char *
registry_check_path(const char *value)
{
	return is_absolute_path(value) ? NULL : "Give the absolute path of a file on the server.";
}

void
registry_require_options(const Options *options)
{
	const RegistryOptions *registry = &options->registry;

	if (options->format == FORMAT_AVRO && registry->urls == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format \"avro\" needs the option \"schema.registry.url\""),
				errhint("Set it for the pipeline, such as to http://127.0.0.1:8081."),
				errhidestmt(true));
	if ((registry->user == NULL) != (registry->password_file == NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options \"schema.registry.user\" and \"schema.registry.password.file\" "
					   "need each other"),
				errhint("Set both, or neither."), errhidestmt(true));
}
