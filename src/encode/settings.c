/*
 * settings.c
 *		Fixes the settings that types' output functions read.
 *
 * They matter only to values written in their text form, such as a range of timestamps. Changing
 * a value here changes the bytes of events, and so the partitions of keys.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"

#include "encode/encoder.h"

static const struct
{
	const char *name;
	const char *value;
} pinned_settings[] = {
	{"DateStyle", "ISO, MDY"},
	{"IntervalStyle", "postgres"},
	{"TimeZone", "UTC"},
	{"extra_float_digits", "1"}, /* any positive value selects the shortest exact form */
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"search_path", "pg_catalog, pg_temp"}, /* the reg* types qualify every other name */
	{"quote_all_identifiers", "off"},
};

/* Set once the process has pinned it for good, which replaces the value that RESET gives. */
static const char *former_monetary_locale = NULL;

static void
pin_settings(GucSource source, GucAction action)
{
	for (int i = 0; i < lengthof(pinned_settings); i++)
		(void) set_config_option(pinned_settings[i].name, pinned_settings[i].value, PGC_USERSET,
								 source, action, true, ERROR, false);
}

/* Outranks the configuration file and ALTER DATABASE or ROLE, but not an earlier SET. */
void
encode_pin_settings_for_process(void)
{
	former_monetary_locale = MemoryContextStrdup(TopMemoryContext, locale_monetary);
	pin_settings(PGC_S_OVERRIDE, GUC_ACTION_SET);
}

int
encode_pin_settings_locally(void)
{
	int nest_level = NewGUCNestLevel();

	pin_settings(PGC_S_SESSION, GUC_ACTION_SAVE);
	return nest_level;
}

int
settings_money_scale(void)
{
	const char *locale =
		former_monetary_locale ? former_monetary_locale : GetConfigOptionResetString("lc_monetary");
	int nest_level = NewGUCNestLevel();
	int scale;

	(void) set_config_option("lc_monetary", locale, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, ERROR, false);
	scale = (unsigned char) PGLC_localeconv()->frac_digits;
	AtEOXact_GUC(false, nest_level);

	/* As the type itself does when the locale does not say. */
	return scale > 10 ? 2 : scale;
}
