# Runs a Python package against a private build in a scratch PostgreSQL.
#
# The caller sets lib, and HARNESS to the directory of the checkout that holds the package.

source "$lib/common.sh"
source "$lib/packages.sh"
source "$lib/cache.sh"
source "$lib/postgres.sh"
source "$lib/processes.sh"
source "$lib/workdir.sh"
source "$lib/build.sh"
source "$lib/release.sh"
source "$lib/cluster.sh"
source "$lib/debezium.sh"

# A caller sets this to run the last release in place of the checkout's extension.
use_release=false

run_module() {
	PYTHONPATH=$REPO/$HARNESS:$REPO/test:$REPO/tools "$PYTHON" -B -m "$@"
}

# check_arguments_of PACKAGE ARGUMENT...: answers --help, or refuses, before the slow steps.
check_arguments_of() {
	run_module "$1.arguments" "${@:2}"
	[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exit 0
}

# run_against_cluster SERVER_SETTING... -- PACKAGE ARGUMENT...: in the open work directory.
run_against_cluster() {
	local settings=()
	while [[ $1 != -- ]]; do
		settings+=("$1")
		shift
	done
	shift

	if $use_release; then
		stage_release
	else
		build_and_stage "${COPT:-}"
	fi
	start_cluster "${settings[@]}"
	interruptibly as_server_user PYTHONPATH="$SOURCE_DIR/$HARNESS:$SOURCE_DIR/test:$SOURCE_DIR/tools" \
		HARNESS_RUN_DIR="$RUN_DIR" "$PYTHON" -B -u -m "$@"
}
