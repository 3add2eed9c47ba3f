# The scratch directory of one run.
#
#   source/         a copy of the checkout, which the server user may be unable to read
#   pgNN/build/     objects
#   pgNN/install/   a private PostgreSQL installation with the extension in it
#   run/            data and logs; belongs to the server user, and is emptied by each run

# open_work_dir [DIR]: a named directory is kept. A temporary one is kept only after a failure.
open_work_dir() {
	install_commands rsync
	if [[ -n $1 ]]; then
		WORK_DIR=$(realpath -m "$1")
		work_dir_is_temporary=false
		mkdir -p "$WORK_DIR"
		[[ -e $WORK_DIR/outbox_cdc.lock || -z $(ls -A "$WORK_DIR") ]] ||
			die "$WORK_DIR holds other files; name a new or empty directory"
	else
		WORK_DIR=$(mktemp -d --tmpdir outbox_cdc.XXXXXX)
		work_dir_is_temporary=true
		chmod 755 "$WORK_DIR"
	fi
	exec 9>"$WORK_DIR/outbox_cdc.lock"
	flock -n 9 || die "another run is using $WORK_DIR"

	SOURCE_DIR=$WORK_DIR/source
	RUN_DIR=$WORK_DIR/run
	trap close_work_dir EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 143' TERM

	rm -rf "$RUN_DIR"
	install -d -o "$SERVER_USER" "$RUN_DIR" "$RUN_DIR/tmp"
	cd "$RUN_DIR" || exit
	as_server_user test -w "$RUN_DIR" || die "user $SERVER_USER cannot reach $WORK_DIR"
	copy_checkout
}

# Compared by content and stamped with the time of copying, so make never misses an edit. Objects
# from a build in the checkout stay behind, or make would take them for this build's.
copy_checkout() {
	rsync --recursive --links --perms --chmod=a+rX --checksum --delete --exclude=/.git \
		--exclude-from="$REPO/.gitignore" --exclude="/${WORK_DIR#"$REPO"/}" "$REPO/" "$SOURCE_DIR/"
}

close_work_dir() {
	local status=$?
	trap '' HUP INT TERM PIPE
	end_tagged_processes
	# A status above 128 is an interruption, which leaves nothing worth reading.
	if $work_dir_is_temporary && ((status == 0 || status > 128)); then
		rm -rf "$WORK_DIR"
	elif ((status != 0)); then
		say "logs and data are kept in $RUN_DIR"
	fi
	exit "$status"
}
