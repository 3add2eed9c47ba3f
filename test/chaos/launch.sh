# What the three programs in this directory share.

lib=$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib
HARNESS=test/chaos
source "$lib/harness.sh"

# prepare PACKAGE ARGUMENT...
prepare() {
	use_python
	check_arguments_of "$@"
	install_build_packages
	use_default_postgres
	"$REPO/scripts/kafka" fetch
	open_work_dir "${OUTBOX_CDC_WORK:-}"
}
