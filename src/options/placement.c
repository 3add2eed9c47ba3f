/*
 * placement.c
 *		Parses a comma-separated list of column:place[:alias].
 */
#include "postgres.h"

#include "options/options.h"
#include "options/placement.h"

#define MOST_PLACEMENTS 32
#define SYNTAX                                                                                     \
	"Give a comma-separated list of column:header, column:envelope or column:partition, "          \
	"each perhaps followed by :alias."

static bool
parse_place(const char *word, Place *place)
{
	static const char *const names[] = {"header", "envelope", "partition"};

	for (size_t i = 0; i < lengthof(names); i++)
		if (pg_strcasecmp(word, names[i]) == 0)
		{
			*place = (Place) i;
			return true;
		}
	return false;
}

static const char *
find_clash(List *earlier, const Placement *placement)
{
	ListCell *cell;

	if (placement->place == PLACE_ENVELOPE && strcmp(placement->alias, "payload") == 0)
		return "The envelope has a member \"payload\" already.";
	if (placement->place == PLACE_HEADER &&
		(strcmp(placement->alias, "id") == 0 || strcmp(placement->alias, "cdc_event_id") == 0))
		return "The headers \"id\" and \"cdc_event_id\" are written already.";
	foreach (cell, earlier)
	{
		const Placement *other = lfirst(cell);

		if (other->place == placement->place &&
			(placement->place == PLACE_PARTITION || strcmp(other->alias, placement->alias) == 0))
			return "Two columns have the same place.";
	}
	return NULL;
}

const char *
placements_parse(const char *text, List **placements)
{
	List *entries = text ? split_words(text, ',') : NIL;
	ListCell *cell;

	*placements = NIL;
	if (list_length(entries) > MOST_PLACEMENTS)
		return psprintf("At most %d columns can be placed.", MOST_PLACEMENTS);
	foreach (cell, entries)
	{
		List *words = split_words(lfirst(cell), ':');
		Placement *placement = palloc(sizeof(Placement));

		if (list_length(words) < 2 || list_length(words) > 3 ||
			!parse_place(lsecond(words), &placement->place))
			return SYNTAX;
		placement->column = linitial(words);
		placement->alias = list_length(words) == 3 ? lthird(words) : placement->column;
		if (placement->column[0] == '\0' || placement->alias[0] == '\0')
			return SYNTAX;
		if (find_clash(*placements, placement) != NULL)
			return find_clash(*placements, placement);
		*placements = lappend(*placements, placement);
	}
	return NULL;
}
