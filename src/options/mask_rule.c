/*
 * mask_rule.c
 *		Reads the parameters in the names of the options that mask columns, and keeps their salts
 *		out of the server's log.
 *
 * A salt is part of an option's name, and so of the statement that starts the plugin. PostgreSQL
 * logs that statement with any error in decoding, and even with the line that says that decoding
 * has begun. Most of those messages are not ours, so they can only be edited on their way to the
 * log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/md5.h"
#include "common/sha1.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "common/text.h"
#include "options/mask_rule.h"

#define HASH_MARK "column.mask.hash."
#define SALT_MARK ".with.salt."
#define LONGEST_LENGTH 1000000

static const struct
{
	const char *name;
	pg_cryptohash_type type;
	int length;
} algorithms[] = {
	{"MD5", PG_MD5, MD5_DIGEST_LENGTH},
	{"SHA-1", PG_SHA1, SHA1_DIGEST_LENGTH},
	{"SHA-224", PG_SHA224, PG_SHA224_DIGEST_LENGTH},
	{"SHA-256", PG_SHA256, PG_SHA256_DIGEST_LENGTH},
	{"SHA-384", PG_SHA384, PG_SHA384_DIGEST_LENGTH},
	{"SHA-512", PG_SHA512, PG_SHA512_DIGEST_LENGTH},
};

static emit_log_hook_type next_log_hook = NULL;
static bool has_started_plugin = false;

const char *
option_name_without_salt(const char *name)
{
	const char *mark = strstr(name, ".salt.");

	return mark ? psprintf("%.*s.salt.<salt>", (int) (mark - name), name) : name;
}

static void
refuse_name(const char *name, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid name of option \"%s\"", option_name_without_salt(name)),
			errhint("%s", hint), errhidestmt(true));
}

/* What follows the part of an option's name before its first parameter, or NULL. */
static const char *
parameters_of(const char *name, const char *option)
{
	size_t length = strcspn(option, "<");

	return strncmp(name, option, length) == 0 ? name + length : NULL;
}

static MaskRule *
with_length(const char *name, const char *option, MaskKind kind)
{
	const char *digits = parameters_of(name, option);
	MaskRule *rule;
	char *end;
	long length;

	if (digits == NULL)
		return NULL;
	length = strtol(digits, &end, 10);
	if (*digits < '0' || *digits > '9' || length > LONGEST_LENGTH || strcmp(end, ".chars") != 0)
		refuse_name(name, psprintf("Write %s, with a number up to %d.", option, LONGEST_LENGTH));
	rule = palloc(sizeof(MaskRule));
	*rule = (MaskRule){option, kind, (int) length};
	return rule;
}

static MaskRule *
with_hash(const char *name, const char *option, bool serialized)
{
	const char *algorithm = parameters_of(name, option);
	const char *mark = algorithm ? strstr(algorithm, SALT_MARK) : NULL;

	if (algorithm == NULL)
		return NULL;
	for (size_t i = 0; mark != NULL && i < lengthof(algorithms); i++)
	{
		MaskRule *rule;

		if (pg_strcasecmp(pnstrdup(algorithm, mark - algorithm), algorithms[i].name) != 0 ||
			mark[strlen(SALT_MARK)] == '\0')
			continue;
		rule = palloc(sizeof(MaskRule));
		*rule = (MaskRule){option,
						   MASK_HASH,
						   algorithms[i].length,
						   algorithms[i].type,
						   pstrdup(mark + strlen(SALT_MARK)),
						   serialized};
		return rule;
	}
	refuse_name(
		name, psprintf("Write %s, with MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.", option));
	pg_unreachable();
}

static MaskRule *
with_replacement(const char *name)
{
	const char *value = parameters_of(name, REPLACE_OPTION);
	MaskRule *rule;

	if (value == NULL && strcmp(name, BLANK_OPTION) != 0)
		return NULL;
	rule = palloc(sizeof(MaskRule));
	*rule = (MaskRule){value ? REPLACE_OPTION : BLANK_OPTION, MASK_REPLACE,
					   .replacement = value ? pstrdup(value) : NULL};
	return rule;
}

MaskRule *
mask_rule_from_name(const char *name)
{
	MaskRule *rule = with_length(name, MASK_OPTION, MASK_STARS);

	if (rule == NULL)
		rule = with_length(name, TRUNCATE_OPTION, MASK_TRUNCATE);
	if (rule == NULL)
		rule = with_hash(name, HASH_V2_OPTION, false);
	if (rule == NULL)
		rule = with_hash(name, HASH_OPTION, true);
	if (rule == NULL)
		rule = with_replacement(name);
	if (rule != NULL)
		rule->name = pstrdup(name);
	return rule;
}

bool
option_is_mask(const char *name)
{
	return parameters_of(name, MASK_OPTION) || parameters_of(name, TRUNCATE_OPTION) ||
		   parameters_of(name, HASH_OPTION) || parameters_of(name, REPLACE_OPTION) ||
		   strcmp(name, BLANK_OPTION) == 0;
}

/* Returns where the first salt in the text begins, or NULL. The placeholder <salt> is none. */
static char *
find_salt(const char *text)
{
	char *mark = text ? strstr(text, HASH_MARK) : NULL;

	while (mark != NULL && (mark = strstr(mark, SALT_MARK)) != NULL)
	{
		mark += strlen(SALT_MARK);
		if (strncmp(mark, "<salt>", strlen("<salt>")) != 0)
			return mark;
	}
	return NULL;
}

/* Where a salt ends depends on how it is quoted, so all the rest of the text is cut off. */
static void
cut_at_salt(char *text)
{
	char *salt = find_salt(text);

	if (salt != NULL)
		*salt = '\0';
}

/* Whether a literal, a quoted name or a comment might end here. */
static bool
may_end_quoting(const char *text)
{
	if (*text == '$')
		return text[1 + strcspn(text + 1, "$\"'\n\r")] == '$';
	return strchr("\"'\\\n\r", *text) != NULL || strncmp(text, "*/", 2) == 0 ||
		   strncmp(text, "/*", 2) == 0;
}

/*
 * Removes each salt, and can remove no SQL. A name that follows a quote is in a literal, a quoted
 * name or a comment, and the removal stops wherever that might end.
 */
static void
remove_quoted_salts(char *text)
{
	char *to = text;
	bool in_name = false;
	bool in_salt = false;

	for (const char *from = text; *from != '\0'; from++)
	{
		if (in_name && may_end_quoting(from))
			in_name = in_salt = false;
		if (*from == '"' || *from == '\'')
			in_name = starts_with(from + 1, HASH_MARK);
		if (in_salt)
			continue;
		*to++ = *from;
		in_salt = in_name && to - text >= (int) strlen(SALT_MARK) &&
				  starts_with(to - strlen(SALT_MARK), SALT_MARK) &&
				  !starts_with(from + 1, "<salt>");
	}
	*to = '\0';
}

/*
 * Messages below ERROR are cut only for roles that can start the plugin. Otherwise any role, such
 * as a pipeline's owner, could keep its statements out of an audit log, by starting them with a
 * comment that looks like a salt.
 */
static bool
role_can_start_plugin(void)
{
	if (MyBackendType != B_BACKEND || has_started_plugin)
		return true;

	/* Not every place that logs can read the catalog. */
	if (IsNormalProcessingMode() && IsTransactionState() && INTERRUPTS_CAN_BE_PROCESSED())
		return superuser() || has_rolreplication(GetUserId());
	return strcmp(GetConfigOption("is_superuser", false, false), "on") == 0;
}

static void
on_log(ErrorData *error)
{
	bool statement_has_salt = find_salt(debug_query_string) != NULL;
	char *texts[] = {error->message, error->detail};

	/*
	 * If the statement has a salt, the context is hidden too. For a syntax error in JSON it quotes
	 * a piece of the statement, which may be too short for find_salt() to recognize.
	 */
	error->hide_stmt |= statement_has_salt;
	error->hide_ctx |= statement_has_salt || find_salt(error->context) != NULL;
	for (size_t i = 0; i < lengthof(texts); i++)
	{
		if (find_salt(texts[i]) == NULL)
			continue;
		if (error->elevel >= ERROR || role_can_start_plugin())
			cut_at_salt(texts[i]);
		else
			remove_quoted_salts(texts[i]);
	}
	cut_at_salt(error->detail_log);
	cut_at_salt(error->internalquery);
	if (next_log_hook)
		next_log_hook(error);
}

void
salt_log_install(void)
{
	static bool installed = false;

	has_started_plugin = !process_shared_preload_libraries_in_progress;
	if (installed)
		return;
	installed = true;
	next_log_hook = emit_log_hook;
	emit_log_hook = on_log;
}
