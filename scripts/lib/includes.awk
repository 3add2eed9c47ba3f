# Checks that includes under src/ point one way, as docs/architecture.md lays them out.
# Run from the top of the checkout, with the files to check as arguments.

BEGIN {
	# A directory may include those of a lower rank, and the shared ones.
	rank["encode"] = 1
	rank["route"] = 2
	rank["plugin"] = 3
	rank["snapshot"] = rank["describe"] = rank["import"] = 4
	rank["stream"] = 5
	rank["api"] = rank["control"] = 6
	rank["outbox_cdc.c"] = 7
	shared["config"] = shared["state"] = shared["protocol"] = shared["compat.h"] = 1
}

function report(message) {
	printf "%s:%d: %s\n", FILENAME, FNR, message
	failed = 1
}

function exists(path,    line, found) {
	found = (getline line < path) >= 0
	close(path)
	return found
}

function first_component(path) {
	sub(/\/.*/, "", path)
	return path
}

function may_include(from, to) {
	if (from == to)
		return 1
	if (from == "publisher" || from == "protocol")
		return to == "protocol"
	if (to in shared)
		return 1
	return (from in rank) && (to in rank) && rank[from] > rank[to]
}

FNR == 1 {
	layer = first_component(substr(FILENAME, length("src/") + 1))
	directory = FILENAME
	sub(/[^\/]*$/, "", directory)
	if (!(layer in rank) && !(layer in shared) && layer != "publisher")
		report("src/" layer " has no place in scripts/lib/includes.awk")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ {
	split($0, parts, /["<>]/)
	header = parts[2]
	standalone = layer == "publisher" || layer == "protocol"

	if (header ~ /\.\.\//)
		report("name " header " by its path from src/")
	else if (header ~ /rdkafka/ && layer != "publisher")
		report("only the publisher may include " header)
	else if (exists("src/" header)) {
		if (!may_include(layer, first_component(header)))
			report(layer " may not include " header)
	} else if (standalone && $0 ~ /include[ \t]*"/ && !exists(directory header))
		report(layer " may not include the server's " header)
}

END {
	exit failed
}
