# A scratch PostgreSQL with the extension preloaded, for the demo and the comparisons.

# start_cluster [SETTING...]: exports the variables with which psql reaches it.
#
# The Unix socket needs no password and is open only to its owner. TCP, on loopback, needs one.
start_cluster() {
	local data=$RUN_DIR/postgres password_file=$RUN_DIR/password
	unset PGHOSTADDR PGSERVICE PGOPTIONS
	PGPORT=$(free_port)
	PGPASSWORD=$(head -c 15 /dev/urandom | basenc --base32)
	export PGHOST=$RUN_DIR PGPORT PGUSER=postgres PGDATABASE=postgres PGPASSWORD

	say "starting PostgreSQL"
	install -m 600 -o "$SERVER_USER" /dev/null "$password_file"
	as_server_user tee "$password_file" <<<"$PGPASSWORD" >/dev/null
	quietly "$RUN_DIR/initdb.log" as_server_user initdb --no-sync --no-locale --encoding=UTF8 \
		--username=postgres --pwfile="$password_file" --auth-local=trust --auth-host=scram-sha-256 "$data"
	printf '%s\n' "shared_preload_libraries = 'outbox_cdc'" "wal_level = logical" \
		"listen_addresses = '127.0.0.1'" "port = $PGPORT" "unix_socket_directories = '$RUN_DIR'" \
		"unix_socket_permissions = 0700" "$@" >>"$data/postgresql.conf"
	as_server_user pg_ctl start --silent --wait -D "$data" -l "$RUN_DIR/postgres.log" || {
		tail -n 30 "$RUN_DIR/postgres.log" >&2
		die "PostgreSQL did not start"
	}
}
