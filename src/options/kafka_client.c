/*
 * kafka_client.c
 *		Merges the kafka.* options with kafka.config.file, and checks them as a whole.
 *
 * Secrets go from the file to the publisher's socket, and nowhere else.
 */
#include "postgres.h"

#include "common/reason.h"
#include "common/text.h"
#include "options/kafka_file.h"

static KafkaFlaw *
flaw_create(const char *message, const char *hint)
{
	KafkaFlaw *flaw = palloc(sizeof(KafkaFlaw));

	*flaw = (KafkaFlaw){message, hint};
	return flaw;
}

void
kafka_client_refuse(KafkaClient *client, const char *message, const char *hint)
{
	if (client->obstacle == NULL)
		client->obstacle = flaw_create(message, hint);
}

void
kafka_client_warn(KafkaClient *client, const char *message, const char *hint)
{
	client->warnings = lappend(client->warnings, flaw_create(message, hint));
}

/* Each replaces any earlier one of its name. */
static void
set_all(KafkaClient *client, List *settings)
{
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const char *name =
			strcmp(setting->name, "sasl.mechanisms") == 0 ? "sasl.mechanism" : setting->name;

		client->properties =
			list_delete_ptr(client->properties, settings_find(client->properties, name));
		client->properties = lappend(client->properties, setting_create(name, setting->value));
	}
}

/* Without a mechanism librdkafka would choose Kerberos, and run kinit in a shell. */
static void
check_login(KafkaClient *client, const char *protocol)
{
	static const char *const needed[] = {"sasl.mechanism", "sasl.username", "sasl.password"};

	for (size_t i = 0; i < lengthof(needed); i++)
		if (!settings_give(client->properties, needed[i]))
			kafka_client_refuse(client,
								psprintf("security.protocol \"%s\" needs %s", protocol, needed[i]),
								"Set sasl.mechanism, sasl.username and sasl.password in a file on "
								"the server, and name that in " KAFKA_FILE_OPTION ".");
}

static void
check_security(KafkaClient *client)
{
	const Setting *chosen = settings_find(client->properties, "security.protocol");
	const char *protocol = chosen ? chosen->value : "plaintext";
	bool uses_sasl = starts_with(protocol, "sasl");
	bool uses_tls = strstr(protocol, "ssl") != NULL;
	const char *unused = NULL;
	ListCell *cell;

	if (uses_sasl)
		check_login(client, protocol);
	foreach (cell, client->properties)
	{
		const Setting *property = lfirst(cell);
		bool is_for_tls = starts_with(property->name, "ssl.");

		if (is_for_tls ? !uses_tls : starts_with(property->name, "sasl.") && !uses_sasl)
			unused = property->name;
		else if (is_for_tls && strstr(property->name, ".location") != NULL)
			kafka_file_inspect_tls(client, property);
	}
	if (unused != NULL)
		kafka_client_warn(
			client, psprintf("%s has no effect with security.protocol \"%s\"", unused, protocol),
			"Set kafka.security.protocol to ssl, sasl_ssl or sasl_plaintext.");
}

KafkaClient *
kafka_client_load(const Options *options)
{
	KafkaClient *client = palloc0(sizeof(KafkaClient));

	set_all(client, options->kafka_defaults);
	if (options->kafka_file != NULL)
		set_all(client, kafka_file_read_properties(client, options->kafka_file));
	set_all(client, options->kafka);

	if (!settings_give(client->properties, "bootstrap.servers"))
		kafka_client_refuse(client, "option \"kafka.bootstrap.servers\" is required",
							"For example: {\"kafka.bootstrap.servers\": \"127.0.0.1:9092\"}.");
	if (client->obstacle == NULL)
		check_security(client);
	return client;
}

KafkaClient *
kafka_client_require(const Options *options)
{
	KafkaClient *client = kafka_client_load(options);
	ListCell *cell;

	if (client->obstacle != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_KAFKA_FILE_INVALID),
				errmsg_internal("%s", client->obstacle->message),
				errhint("%s", client->obstacle->hint), errhidestmt(true));
	foreach (cell, client->warnings)
	{
		const KafkaFlaw *warning = lfirst(cell);

		ereport(WARNING, errmsg_internal("%s", warning->message), errhint("%s", warning->hint),
				errhidestmt(true));
	}
	return client;
}
