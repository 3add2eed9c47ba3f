# Debian's Prometheus, promtool and PostgreSQL exporter, for the tests of monitoring/.

# Unpacked and not installed, because installing them starts services that listen everywhere.
unpack_monitoring_packages() {
	local dir=$1 archive packages=(prometheus prometheus-postgres-exporter)
	update_package_lists
	# Newer releases of Debian have it in a package of its own.
	if [[ $(apt-cache show promtool 2>/dev/null) == *Filename:* ]]; then
		packages+=(promtool)
	fi
	say "unpacking ${packages[*]} into $dir"
	mkdir -p "$dir"
	(cd "$dir" && quietly apt.log apt-get download "${packages[@]}") ||
		die "could not download ${packages[*]}"
	for archive in "$dir"/*.deb; do
		dpkg-deb --extract "$archive" "$dir"
		rm "$archive"
	done
}

# Puts the programs on PATH. Without apt, the user provides them.
use_monitoring_programs() {
	local dir=$OUTBOX_CDC_CACHE/prometheus
	if command -v apt-get >/dev/null; then
		cache_once "$dir" unpack_monitoring_packages "$dir"
		PATH=$dir/usr/bin:$PATH
	fi
	install_commands prometheus promtool prometheus-postgres-exporter
}
