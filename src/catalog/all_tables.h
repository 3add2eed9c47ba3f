/*
 * all_tables.h
 *		What takes the place of FOR ALL TABLES in a database that has the extension.
 */
#ifndef OUTBOX_CDC_CATALOG_ALL_TABLES_H
#define OUTBOX_CDC_CATALOG_ALL_TABLES_H

/*
 * The name of an empty schema that serves as a mark. Each new schema but ours is added to the
 * publications that have this one.
 */
#define ALL_SCHEMAS "outbox_cdc_all_schemas"

/* Whether the publication has ALL_SCHEMAS. */
extern bool all_tables_includes(Oid publication);

/* Waits for the transactions that are creating schemas, and keeps others off until ours ends. */
extern void all_tables_hold_schemas(void);

/* Adds ALL_SCHEMAS and every other schema of the user's. Call the function above first. */
extern void all_tables_fill(Oid publication);

/* Adds a schema that is being created to the publications that have ALL_SCHEMAS. */
extern void all_tables_add_new_schema(Oid schema);

/* Raises an error if any publication covers a table of ours. Its hint is the SQL that mends it. */
extern void all_tables_require_ours_unpublished(void);

#endif
