/*
 * definition.h
 *		A whole pipeline as one document: read from JSON or from the catalog, and written as JSON.
 */
#ifndef OUTBOX_CDC_COMMANDS_DEFINITION_H
#define OUTBOX_CDC_COMMANDS_DEFINITION_H

#include "catalog/pipeline.h"

typedef struct DefinedTable
{
	Oid table;
	bool is_outbox;
	Jsonb *options; /* its own */

	/* The rest is only for a definition from the catalog. */
	bool is_named;	   /* it was added, and so can be removed */
	bool is_in_effect; /* captured, and named or with options; only these are exported */
} DefinedTable;

typedef struct Definition
{
	Jsonb *options;
	List *tables;	/* of DefinedTable, in OID order */
	List *oids;		/* of those tables */
	List *captured; /* only from the catalog: as publication_tables() */
} Definition;

/* Raises an error for a document that is malformed, or has a bad option or an unknown table. */
extern Definition *definition_from_jsonb(const char *pipeline_name, Jsonb *document);

/* This takes no lock on a table, and works even if a stored option is bad. */
extern Definition *definition_of_pipeline(const Pipeline *pipeline);

/* The document of a definition from the catalog. It has the salts of masks. */
extern Jsonb *definition_to_jsonb(const Definition *definition);

/* NULL if the definition lacks the table. */
extern const DefinedTable *definition_find(const Definition *definition, Oid table);

#endif
