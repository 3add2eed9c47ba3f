# Takes Markdown files. Reports each relative link whose file or heading does not exist.

# As GitHub makes it. A repeated heading gets a number.
function add_anchor(heading,    anchor, repeats) {
	sub(/^#+ +/, "", heading)
	gsub(/\]\([^)]*\)/, "", heading)
	anchor = tolower(heading)
	gsub(/[^a-z0-9_ -]/, "", anchor)
	gsub(/ /, "-", anchor)
	repeats = headings[FILENAME "#" anchor]++
	anchors[FILENAME "#" anchor (repeats ? "-" repeats : "")] = 1
}

function from_top(target,    path) {
	if (target ~ /^#/)
		return FILENAME target
	path = FILENAME
	sub(/[^\/]*$/, "", path)
	while (target ~ /^\.\.\// && path != "") {
		target = substr(target, 4)
		sub(/[^\/]*\/$/, "", path)
	}
	return path target
}

FNR == 1 { in_code = 0 }
/^ *```/ { in_code = !in_code }
in_code { next }
/^#+ / { add_anchor($0) }

{
	rest = $0
	gsub(/`[^`]*`/, "", rest)
	while (match(rest, /\]\([^) ]+\)/)) {
		target = substr(rest, RSTART + 2, RLENGTH - 3)
		rest = substr(rest, RSTART + RLENGTH)
		if (target !~ /^[a-z]+:/) {
			links[++count] = from_top(target)
			places[count] = FILENAME ":" FNR ": " target
		}
	}
}

END {
	for (i = 1; i <= count; i++) {
		if (links[i] ~ /#/ ? !(links[i] in anchors) : links[i] ~ /'/ || system("test -e '" links[i] "'")) {
			print places[i] " leads nowhere"
			failed = 1
		}
	}
	exit failed
}
