/*
 * rights.c
 *		Who may call an SQL function, and on which pipelines.
 *
 * A privilege on a function cannot be limited to one pipeline. So the functions that owners may
 * call are granted to PUBLIC, and make their own check. For those, a grant to PUBLIC counts for
 * nothing, while a grant to a role means what it always does.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "api/rights.h"
#include "catalog/owner.h"
#include "common/text.h"

/* The scripts grant these to PUBLIC. The regress test api_grants calls each as a stranger. */
static const char *const functions_for_owners[] = {
	"cdc_acknowledge",
	"cdc_add_outbox",
	"cdc_add_table",
	"cdc_alter",
	"cdc_apply",
	"cdc_check",
	"cdc_create",
	"cdc_dead_letter",
	"cdc_dead_letters",
	"cdc_discard",
	"cdc_drop",
	"cdc_export",
	"cdc_hidden",
	"cdc_history",
	"cdc_identity_sql",
	"cdc_pause",
	"cdc_problems",
	"cdc_remove_table",
	"cdc_resend",
	"cdc_resume",
	"cdc_schema",
	"cdc_skip",
	"cdc_snapshot",
	"cdc_snapshot_cancel",
	"cdc_snapshot_pause",
	"cdc_snapshot_resume",
	"cdc_snapshot_status",
	"cdc_status",
	"cdc_tables",
	"cdc_tail",
	"cdc_unhide",
	"cdc_verify",
	"cdc_wait",
};

bool
rights_admit_owners(Oid function)
{
	return word_index(get_func_name(function), functions_for_owners,
					  lengthof(functions_for_owners)) >= 0;
}

static void
refuse(Oid function, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for function %s", get_func_name(function)),
			errhint("%s", hint), errhidestmt(true));
}

static bool
is_member(Oid owner)
{
	return OidIsValid(owner) && has_privs_of_role(GetUserId(), owner);
}

static bool
owns_name(const char *name)
{
	const Pipeline *pipeline = pipeline_find(name);
	const Reservation *reservation;

	if (pipeline != NULL && pipeline->goal != GOAL_DROPPED)
		return is_member(pipeline->owner);
	reservation = reservation_find(name);
	return reservation != NULL && is_member(reservation->owner);
}

void
rights_require_owner(Oid function, const char *name)
{
	if (superuser())
		return;
	if (!rights_admit_owners(function))
		refuse(function, "Only a superuser can call it.");
	if (name == NULL || !owns_name(name))
		refuse(function, "A superuser can give a pipeline to a role with cdc_set_owner().");
}

bool
rights_are_granted(Oid function)
{
	HeapTuple tuple;
	Datum privileges;
	bool is_null;
	bool is_granted = false;

	/* In the last two cases PostgreSQL's own check is the whole of it. */
	if (superuser() || !rights_admit_owners(function) || !catalog_has_owners())
		return true;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	privileges = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proacl, &is_null);
	if (!is_null)
	{
		const Acl *acl = DatumGetAclP(privileges);

		/* EXECUTE is the only privilege that an item can have, and PUBLIC is the invalid OID. */
		for (int i = 0; i < ACL_NUM(acl) && !is_granted; i++)
			is_granted = is_member(ACL_DAT(acl)[i].ai_grantee);
	}
	ReleaseSysCache(tuple);
	return is_granted;
}

List *
rights_list_pipelines(Oid function)
{
	List *pipelines;
	ListCell *cell;

	if (rights_are_granted(function))
		return pipeline_list();
	if (!user_owns_any_pipeline())
		refuse(function, "A pipeline's owner can call it, and so can the members of pg_monitor.");
	pipelines = pipeline_list();
	foreach (cell, pipelines)
		if (!is_member(((const Pipeline *) lfirst(cell))->owner))
			pipelines = foreach_delete_current(pipelines, cell);
	return pipelines;
}
