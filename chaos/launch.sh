# Builds the extension, starts a scratch PostgreSQL, and runs one of this directory's packages.

lib=$(dirname "${BASH_SOURCE[0]}")/../scripts/lib
source "$lib/common.sh"
source "$lib/packages.sh"
source "$lib/cache.sh"
source "$lib/postgres.sh"
source "$lib/processes.sh"
source "$lib/workdir.sh"
source "$lib/build.sh"
source "$lib/cluster.sh"
source "$lib/debezium.sh"

# launch PACKAGE SERVER_SETTING... -- ARGUMENT...
launch() {
	local package=$1 settings=()
	shift
	while [[ $1 != -- ]]; do
		settings+=("$1")
		shift
	done
	shift

	use_python
	# Answer --help, and refuse a bad argument, before the slow steps.
	PYTHONPATH=$REPO/chaos:$REPO/scripts/lib "$PYTHON" -B -m "$package.arguments" "$@"
	[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || return 0

	install_build_packages
	use_default_postgres
	"$REPO/scripts/kafka" fetch

	open_work_dir "${OUTBOX_CDC_WORK:-}"
	build_and_stage "${COPT:-}"
	start_cluster "${settings[@]}"
	interruptibly as_server_user PYTHONPATH="$SOURCE_DIR/chaos:$SOURCE_DIR/scripts/lib" \
		CHAOS_RUN_DIR="$RUN_DIR" "$PYTHON" -B -u -m "$package" "$@"
}
