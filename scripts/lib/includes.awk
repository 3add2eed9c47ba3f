# Checks that includes under src/ point one way, as src/README.md lays them out: a folder includes
# only folders before it in the list below, and no module reaches itself through other modules.
# A module is X.c together with X.h.
# Run from the top of the checkout, with all of the C files under src/ as arguments.

BEGIN {
	count = split("protocol common options shmem catalog encode format route outbox outbox/cleanup " \
		"plugin describe import kafka_client compare snapshot worker/core worker/decoding " \
		"worker/position worker/backfill worker/errors worker/spool worker control hooks " \
		"monitor commands api outbox_cdc.c publisher", folders, " ")
	for (i = 1; i <= count; i++)
		rank[folders[i]] = i
	rank["compat.h"] = 0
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

# A file at the top of src/ counts as a folder of its own.
function folder_of(path) {
	sub(/\/[^\/]*$/, "", path)
	return path
}

function module_of(path) {
	sub(/\.[ch]$/, "", path)
	return path
}

# A depth-first search. An include of a module that is still on the path closes a cycle.
function find_cycles(module, depth,    targets, count, i, j, text) {
	path[depth] = module
	depth_on_path[module] = depth
	count = split(includes[module], targets, " ")
	for (i = 1; i <= count; i++) {
		if (targets[i] in depth_on_path) {
			text = ""
			for (j = depth_on_path[targets[i]]; j <= depth; j++)
				text = text path[j] " -> "
			printf "%s: include cycle: %s%s\n", place[module, targets[i]], text, targets[i]
			failed = 1
		} else if (!(targets[i] in searched))
			find_cycles(targets[i], depth + 1)
	}
	delete depth_on_path[module]
	searched[module] = 1
}

FNR == 1 {
	file = substr(FILENAME, length("src/") + 1)
	folder = folder_of(file)
	module = modules[++module_count] = module_of(file)
	is_standalone = folder == "publisher" || folder == "protocol"
	if (!(folder in rank))
		report("src/" folder " has no place in scripts/lib/includes.awk")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ {
	split($0, parts, /["<>]/)
	header = parts[2]
	target = folder_of(header)

	if (header ~ /\.\.\// || (header !~ /\// && exists("src/" folder "/" header)))
		report("name " header " by its path from src/")
	else if (header ~ /rdkafka/ && folder != "publisher")
		report("only the publisher may include " header)
	else if (!exists("src/" header)) {
		if (is_standalone && $0 ~ /include[ \t]*"/)
			report(folder " may not include the server's " header)
	} else if (target != folder) {
		if (is_standalone ? target != "protocol" : rank[target] > rank[folder])
			report(folder " may not include " header)
	} else if (module_of(header) != module && !((module, module_of(header)) in place)) {
		includes[module] = includes[module] " " module_of(header)
		place[module, module_of(header)] = FILENAME ":" FNR
	}
}

END {
	for (i = 1; i <= module_count; i++)
		if (!(modules[i] in searched))
			find_cycles(modules[i], 1)
	exit failed
}
