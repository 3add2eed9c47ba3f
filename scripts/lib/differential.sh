# What differential/run and differential/migrate share.

source "$lib/common.sh"
source "$lib/packages.sh"
source "$lib/cache.sh"
source "$lib/postgres.sh"
source "$lib/processes.sh"
source "$lib/workdir.sh"
source "$lib/build.sh"
source "$lib/cluster.sh"
source "$lib/debezium.sh"

run_module() {
	PYTHONPATH=$REPO/differential:$REPO/scripts/lib "$PYTHON" -B -m "$@"
}

# Takes a Python module and its arguments.
run_against_cluster() {
	build_and_stage "${COPT:-}"
	# Autovacuum's ANALYZE commits transactions, which would race with the workload's.
	start_cluster 'fsync = off' 'autovacuum = off' "timezone = 'UTC'" 'max_worker_processes = 40' \
		'max_replication_slots = 40' 'max_wal_senders = 20'
	interruptibly as_server_user PYTHONPATH="$SOURCE_DIR/differential:$SOURCE_DIR/scripts/lib" \
		DIFFERENTIAL_WORK_DIR="$WORK_DIR" "$PYTHON" -B -u -m "$@"
}
