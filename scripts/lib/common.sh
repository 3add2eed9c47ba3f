# Paths, messages and waiting. Every script sources this first.

# What root creates here must stay readable to the user who runs the servers.
umask 022

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export REPO

if [[ -z ${OUTBOX_CDC_CACHE:-} ]]; then
	if ((EUID == 0)); then
		OUTBOX_CDC_CACHE=/var/cache/outbox_cdc
	else
		OUTBOX_CDC_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/outbox_cdc
	fi
fi
OUTBOX_CDC_CACHE=$(realpath -m "$OUTBOX_CDC_CACHE")
export OUTBOX_CDC_CACHE

say() {
	printf '== %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# A script's help text is the comment under its first line.
print_help() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

die_of_usage() {
	printf '%s: %s\n\n' "${0##*/}" "$*" >&2
	print_help >&2
	exit 2
}

# wait_until SECONDS COMMAND...: fails if COMMAND has not succeeded by then.
wait_until() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.1
	done
}

# quietly LOG COMMAND...: shows the command's output only if it fails.
quietly() {
	local log=$1
	shift
	"$@" >"$log" 2>&1 || {
		cat "$log" >&2
		return 1
	}
}

# Below the kernel's ephemeral range, so that no outgoing connection takes the port while its
# server restarts.
free_port() {
	local port
	while true; do
		port=$((20000 + SRANDOM % 12000))
		grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || break
	done
	echo "$port"
}
