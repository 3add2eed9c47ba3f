# Debian's Prometheus, promtool and PostgreSQL exporter, for the tests of monitoring/.

unpack_monitoring_packages() {
	local packages=(prometheus prometheus-postgres-exporter)
	update_package_lists
	# Newer releases of Debian have it in a package of its own.
	if [[ $(apt-cache show promtool 2>/dev/null) == *Filename:* ]]; then
		packages+=(promtool)
	fi
	unpack_packages "$1" "${packages[@]}"
}

use_monitoring_programs() {
	use_unpacked_programs prometheus unpack_monitoring_packages
	install_commands prometheus promtool prometheus-postgres-exporter
}
