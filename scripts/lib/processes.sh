# Runs servers and tests as a user that PostgreSQL accepts, and ends whatever they leave running.
#
# Servers detach from their parents, so they are recognised by a tag in the environment, which is
# unique to this run and which only its own descendants inherit.

RUN_TAG=OUTBOX_CDC_RUN=$$.$SRANDOM

SERVER_USER=$(id -un)
BECOME_SERVER_USER=()
if ((EUID == 0)); then
	SERVER_USER=nobody
	BECOME_SERVER_USER=(setpriv --reuid "$SERVER_USER" --regid "$(id -g "$SERVER_USER")" --clear-groups)
fi

# as_server_user [NAME=VALUE...] COMMAND...
as_server_user() {
	# The command keeps stderr, while bash's notice that it was killed is dropped. Descriptor 9 is
	# the work directory's lock.
	{
		"${BECOME_SERVER_USER[@]}" env --default-signal=INT,QUIT "$RUN_TAG" HOME="$RUN_DIR" \
			TMPDIR="$RUN_DIR/tmp" USER="$SERVER_USER" LOGNAME="$SERVER_USER" "$@" 2>&3 3>&- 9>&-
	} 3>&2 2>/dev/null
}

# Bash defers traps until a foreground command ends, but not while it waits for a background one.
interruptibly() {
	"$@" &
	wait $!
}

tagged_pids() {
	# In a container even root may not read another user's environment.
	"${BECOME_SERVER_USER[@]}" grep -lszxF "$RUN_TAG" /proc/[0-9]*/environ | cut -d/ -f3 || true
}

# Succeeds once nothing is left.
signal_tagged_processes() {
	local postgres_signal=$1 pid pids
	pids=$(tagged_pids)
	for pid in $pids; do
		if grep -qsx postgres "/proc/$pid/comm"; then
			kill -CONT "$pid" && kill "-$postgres_signal" "$pid"
		else
			kill -KILL "$pid"
		fi 2>/dev/null || true
	done
	[[ -z $pids ]]
}

end_tagged_processes() {
	# An immediate shutdown lets a postmaster end its children and free its shared memory.
	wait_until 10 signal_tagged_processes QUIT || wait_until 10 signal_tagged_processes KILL
}
