/*
 * kafka_file.c
 *		Reads kafka.config.file, and looks at the certificates and keys that librdkafka will read.
 *
 * pg_monitor sees what is said here, and the path may name any file. So nothing from a file is
 * quoted, except for the name of a property that we know.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "storage/fd.h"

#include "options/kafka_file.h"
#include "options/kafka_property.h"
#include "options/option_value.h"
#include "options/properties.h"

#define LARGEST_PROPERTIES_FILE 65536
#define JKS_MAGIC "\xFE\xED\xFE\xED"
#define JCEKS_MAGIC "\xCE\xCE\xCE\xCE"
#define MAGIC_SIZE 4

#define PERMISSIONS_HINT "Let only the server's user read and write it: chmod 600."

typedef struct FileStart
{
	mode_t mode;
	char *text; /* with a NUL after it */
	size_t length;
} FileStart;

/* The server acts on these too, and sessions do not read the file. */
static const char *const options_only[] = {"message.max.bytes"};

static uint64
stamp_of(const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
	{
		uint64 facts[] = {status.st_ino, status.st_size, status.st_mtim.tv_sec,
						  status.st_mtim.tv_nsec};

		return hash_bytes_extended((const unsigned char *) facts, sizeof(facts), 0);
	}
	return 0;
}

uint64
kafka_files_stamp(List *files)
{
	uint64 stamp = 0;
	ListCell *cell;

	foreach (cell, files)
		stamp = hash_combine64(stamp, stamp_of(lfirst(cell)));
	return stamp;
}

/* Returns false, with errno set, on failure. Only a regular file has any text. */
static bool
read_open_file(int file, size_t limit, FileStart *start)
{
	struct stat status;
	ssize_t count = 1;

	if (fstat(file, &status) != 0)
		return false;
	start->mode = status.st_mode;
	while (S_ISREG(start->mode) && start->length < limit && count > 0)
	{
		count = read(file, start->text + start->length, limit - start->length);
		start->length += Max(count, 0);
	}
	return count >= 0;
}

/* Returns whether the file can be used. */
static bool
read_start(KafkaClient *client, const char *option, const char *path, size_t limit,
		   FileStart *start)
{
	bool may_be_directory = strcmp(option, "ssl.ca.location") == 0;
	const char *problem = NULL;
	int file;

	*start = (FileStart){.text = palloc0(limit + 1)};
	client->files = lappend(client->files, pstrdup(path));
	client->files_stamp = hash_combine64(client->files_stamp, stamp_of(path));

	/* Opening a FIFO would wait for a writer. */
	file = OpenTransientFile(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (file < 0 || !read_open_file(file, limit, start))
		problem = psprintf("%m");
	else if (!S_ISREG(start->mode) && !(S_ISDIR(start->mode) && may_be_directory))
		problem = "it is not a regular file";
	if (file >= 0)
		CloseTransientFile(file);

	if (problem != NULL)
		kafka_client_refuse(client, psprintf("could not read %s \"%s\": %s", option, path, problem),
							"It must be a file on the server that the server's user can read.");
	else if (start->mode & S_IWOTH)
		kafka_client_refuse(client, psprintf("every user can write %s \"%s\"", option, path),
							PERMISSIONS_HINT);
	return client->obstacle == NULL;
}

/* Only a warning, because container platforms mount secrets that way. */
static void
warn_if_exposed(KafkaClient *client, const char *option, const char *path, const FileStart *start)
{
	if (start->mode & S_IROTH)
		kafka_client_warn(client, psprintf("every user can read %s \"%s\"", option, path),
						  PERMISSIONS_HINT);
}

void
kafka_file_inspect_tls(KafkaClient *client, const Setting *location)
{
	bool holds_key = strncmp(location->name, "ssl.key", strlen("ssl.key")) == 0;
	FileStart start;

	if (!read_start(client, location->name, location->value, MAGIC_SIZE, &start))
		return;
	if (strcmp(start.text, JKS_MAGIC) == 0 || strcmp(start.text, JCEKS_MAGIC) == 0)
		kafka_client_refuse(
			client,
			psprintf("%s \"%s\" is a JKS store, which only Java reads", location->name,
					 location->value),
			kafka_property_classify(holds_key ? "ssl.keystore.type" : "ssl.truststore.type")
				.advice);
	else if (holds_key)
		warn_if_exposed(client, location->name, location->value, &start);
}

/* Returns the rule that the value breaks, or NULL. Parsing holds nothing but memory. */
static const char *
make_canonical(const OptionDefinition *option, Setting *setting)
{
	MemoryContext context = CurrentMemoryContext;
	const char *volatile rule = NULL;

	PG_TRY();
	{
		setting->value = option_canonical_text(option, setting->value);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (geterrcode() != ERRCODE_INVALID_PARAMETER_VALUE)
			PG_RE_THROW();
		rule = CopyErrorData()->hint;
		FlushErrorState();
	}
	PG_END_TRY();
	return rule;
}

/* Returns what is wrong with the line. Its message is NULL if nothing is. */
static KafkaFlaw
check_line(Setting *setting, KafkaProperty property)
{
	const char *name = setting->name;
	const char *rule;

	if (setting->value == NULL)
		return (KafkaFlaw){"it is not name=value",
						   "Write one property on each line. A comment starts with #."};
	if (property.use == KAFKA_PROPERTY_JAVA_ONLY || property.use == KAFKA_PROPERTY_REFUSED)
		return (KafkaFlaw){property.known_as
							   ? psprintf("\"%s\" %s", property.known_as, property.verdict)
							   : psprintf("its property %s", property.verdict),
						   property.advice};
	for (size_t i = 0; i < lengthof(options_only); i++)
		if (strcmp(name, options_only[i]) == 0)
			return (KafkaFlaw){psprintf("\"%s\" cannot be set in the file", name),
							   psprintf("Set the option %s.", property.option->name)};

	if (property.use == KAFKA_PROPERTY_SECRET)
		rule = setting->value[0] == '\0' ? "It is empty." : NULL;
	else
		rule = make_canonical(property.option, setting);
	return (KafkaFlaw){rule ? psprintf("invalid value for \"%s\"", name) : NULL, rule};
}

List *
kafka_file_read_properties(KafkaClient *client, const char *path)
{
	const char *file = psprintf(KAFKA_FILE_OPTION " \"%s\"", path);
	PropertiesReader reader = {0};
	List *settings = NIL;
	bool holds_secret = false;
	FileStart start;

	if (!read_start(client, KAFKA_FILE_OPTION, path, LARGEST_PROPERTIES_FILE + 1, &start))
		return NIL;
	if (start.length > LARGEST_PROPERTIES_FILE)
		kafka_client_refuse(client,
							psprintf("%s is larger than %d bytes", file, LARGEST_PROPERTIES_FILE),
							"It should hold a few lines of name=value.");
	else if (strlen(start.text) < start.length)
		kafka_client_refuse(client, psprintf("%s has zero bytes in it", file),
							"Save it as text in UTF-8, not in UTF-16.");

	for (reader.rest = start.text; client->obstacle == NULL && properties_next(&reader);)
	{
		Setting *setting = setting_create(reader.name, reader.value);
		KafkaProperty property = kafka_property_classify(reader.name);
		KafkaFlaw flaw = check_line(setting, property);

		if (flaw.message != NULL)
			kafka_client_refuse(
				client, psprintf("line %d of %s: %s", reader.line, file, flaw.message), flaw.hint);
		else
			settings = lappend(settings, setting);
		holds_secret |= property.use == KAFKA_PROPERTY_SECRET;
	}
	if (holds_secret)
		warn_if_exposed(client, KAFKA_FILE_OPTION, path, &start);
	return settings;
}
