/*
 * link_schemas.c
 *		Tells the publisher of the schema registry, and of each schema once.
 *
 * Every chunk of a snapshot, and every invalidation of a table, brings its schemas anew, so they
 * are known by their text.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "utils/hsearch.h"

#include "kafka_client/publisher_conn.h"

typedef struct DeclaredSchema
{
	Bytes definition;
	uint32 handle;
} DeclaredSchema;

static HTAB *schemas; /* NULL without a registry */
static MemoryContext schemas_context;

static uint32
hash_definition(const void *key, Size size)
{
	const Bytes *definition = key;

	return hash_bytes((const unsigned char *) definition->data, definition->length);
}

static int
compare_definitions(const void *a, const void *b, Size size)
{
	return !bytes_equal(*(const Bytes *) a, *(const Bytes *) b);
}

void
link_put_registry(const RegistryOptions *registry)
{
	const char *settings[REGISTRY_SETTING_COUNT] = {
		[REGISTRY_URLS] = registry->urls,
		[REGISTRY_USER] = registry->user,
		[REGISTRY_PASSWORD_FILE] = registry->password_file,
		[REGISTRY_CA_FILE] = registry->ca_file,
	};
	HASHCTL layout = {.keysize = sizeof(Bytes),
					  .entrysize = sizeof(DeclaredSchema),
					  .hash = hash_definition,
					  .match = compare_definitions,
					  .hcxt = CurrentMemoryContext};
	StringInfoData tail;

	schemas = NULL;
	if (registry->urls == NULL)
		return;
	schemas_context = CurrentMemoryContext;
	schemas = hash_create("outbox_cdc schemas", 64, &layout,
						  HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);

	initStringInfo(&tail);
	for (int i = 0; i < REGISTRY_SETTING_COUNT; i++)
	{
		appendStringInfoString(&tail, settings[i] ? settings[i] : "");
		appendStringInfoChar(&tail, '\0');
	}
	link_put_frame(FRAME_REGISTRY, NULL, 0, tail.data, tail.len);
}

uint32
link_declare_schema(Bytes definition)
{
	DeclaredSchema *declared;

	if (schemas == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("there is no schema registry for subject \"%s\"", definition.data),
				errhint("Set schema.registry.url with cdc_alter()."));

	declared = hash_search(schemas, &definition, HASH_FIND, NULL);
	if (declared != NULL)
		return declared->handle;

	definition.data = memcpy(MemoryContextAlloc(schemas_context, definition.length),
							 definition.data, definition.length);
	link_put_frame(FRAME_SCHEMA, link_shadowed(""), strlen(link_shadowed("")), definition.data,
				   definition.length);
	declared = hash_search(schemas, &definition, HASH_ENTER, NULL);
	declared->handle = (uint32) hash_get_num_entries(schemas);
	return declared->handle;
}
