/*
 * salt_log.c
 *		Keeps the salts of hashed columns out of the server's log.
 *
 * A salt is part of an option's name, and so of the statement that starts the plugin. PostgreSQL
 * logs that statement with any error in decoding, and even with the line that says decoding has
 * begun. Most of those messages are not ours, so they can only be edited on their way to the log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "options/mask_rule.h"
#include "options/salt_log.h"

static emit_log_hook_type next_log_hook = NULL;
static bool has_started_plugin = false;

/* Our own messages have a placeholder there. */
static char *
find_salt(const char *text)
{
	char *mark = text ? strstr(text, "column.mask.hash.") : NULL;

	while (mark != NULL && (mark = strstr(mark, SALT_MARK)) != NULL)
	{
		mark += strlen(SALT_MARK);
		if (strncmp(mark, "<salt>", strlen("<salt>")) != 0)
			return mark;
	}
	return NULL;
}

/* Where a salt ends depends on how it is quoted, so all the rest goes. */
static void
cut_at_salt(char *text)
{
	char *salt = find_salt(text);

	if (salt != NULL)
		*salt = '\0';
}

/* Any role could otherwise keep its statements out of an audit log, by a comment with a salt. */
static bool
role_can_use_salts(void)
{
	if (MyBackendType != B_BACKEND || has_started_plugin)
		return true;

	/* The catalog cannot be read from everywhere that logs. */
	if (IsNormalProcessingMode() && IsTransactionState() && INTERRUPTS_CAN_BE_PROCESSED())
		return superuser() || has_rolreplication(GetUserId());
	return strcmp(GetConfigOption("is_superuser", false, false), "on") == 0;
}

static void
on_log(ErrorData *error)
{
	bool statement_has_salt = find_salt(debug_query_string) != NULL;

	/* The context of a syntax error in JSON quotes a piece too short to be recognised. */
	error->hide_stmt |= statement_has_salt;
	error->hide_ctx |= statement_has_salt || find_salt(error->context) != NULL;
	if ((find_salt(error->message) != NULL || find_salt(error->detail) != NULL) &&
		(error->elevel >= ERROR || role_can_use_salts()))
	{
		cut_at_salt(error->message);
		cut_at_salt(error->detail);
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
