/*
 * rights.h
 *		Who may call an SQL function, and on which pipelines.
 */
#ifndef OUTBOX_CDC_API_RIGHTS_H
#define OUTBOX_CDC_API_RIGHTS_H

#include "catalog/pipeline.h"

/* Whether the owner of a pipeline may call the function on it. */
extern bool rights_admit_owners(Oid function);

/*
 * Raises an error unless the caller is a superuser, or the function is for owners and the caller
 * owns the pipeline of this name. The name may be NULL. A GRANT is not enough.
 */
extern void rights_require_owner(Oid function, const char *name);

/* Whether the caller has been granted the function itself, and so may use it on every pipeline. */
extern bool rights_are_granted(Oid function);

/* The pipelines that the caller may use the function on. A stranger to all gets an error. */
extern List *rights_list_pipelines(Oid function);

#endif
