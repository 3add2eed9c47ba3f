# Checks that SQL on the extension's tables is only in src/catalog/.
# Run from the top of the checkout. The first arguments are the extension's scripts, which name the
# tables, and the others are C files. The text of an ereport() or elog() is not SQL.

FILENAME ~ /\.sql$/ {
	if (sub(/^CREATE TABLE outbox_cdc\./, ""))
		tables = tables "|" $1
	next
}

FILENAME ~ /^src\/catalog\// || /^[ \t]*(\/\*|\* |\*\/|\*$)/ {
	next
}

# A C statement is gathered into one line, with adjacent string literals joined.
{
	line = $0
	sub(/\\$/, "", line)
	gsub(/CATALOG_SCHEMA/, "\"outbox_cdc\"", line)
	statement = statement " " line
	gsub(/"[ \t]*"/, "", statement)

	use = "(FROM|JOIN|INTO|UPDATE|USING|TABLE|ONLY|TRUNCATE|COPY|LOCK|FROM [^\"]*,) +outbox_cdc\\."
	if (statement ~ use "(%s" tables ")[^a-z_]" && statement !~ /(ereport|elog)\(/) {
		printf "%s:%d: SQL on the extension's tables belongs in src/catalog/\n", FILENAME, FNR
		failed = 1
		statement = ""
	}
	if (line ~ /[;{}][ \t]*$/ || line == "")
		statement = ""
}

END {
	exit failed
}
