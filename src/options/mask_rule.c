/*
 * mask_rule.c
 *		Reads the parameters in the names of the options that mask columns.
 */
#include "postgres.h"

#include "common/md5.h"
#include "common/sha1.h"
#include "common/sha2.h"

#include "options/mask_rule.h"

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
	if (rule != NULL)
		rule->name = pstrdup(name);
	return rule;
}

bool
option_is_mask(const char *name)
{
	return parameters_of(name, MASK_OPTION) || parameters_of(name, TRUNCATE_OPTION) ||
		   parameters_of(name, HASH_OPTION);
}
