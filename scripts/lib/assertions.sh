# A PostgreSQL with assertions, built once from the source of the distribution's server.

# Unoptimised code compiles in a fraction of the time, and the tests mostly wait.
ASSERTIONS_CONFIGURE=(--enable-cassert --with-libxml --without-readline
	--with-system-tzdata=/usr/share/zoneinfo CFLAGS='-O0 -pipe')
ASSERTIONS_CONTRIB=(citext hstore ltree pageinspect test_decoding)

install_packages_for_assertions() {
	install_build_packages
	install_distribution_postgres
	install_packages bison bzip2 flex libxml2-dev pkg-config tzdata zlib1g-dev
	[[ $(apt-cache madison "$(distribution_server_package)") ]] || update_package_lists
}

distribution_server_package() {
	echo "postgresql-$(PG_CONFIG=$DISTRIBUTION_PG_CONFIG postgres_major)"
}

# download_server_source DIR: from the archives that offer the server itself. The lists of sources
# and of packages are private to DIR, so the system's stay as they are.
download_server_source() {
	local dir=$1 package apt
	package=$(distribution_server_package)
	apt=("${APT[@]}" -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts="$dir/none"
		-o Dir::State::Lists="$dir/lists" -o Dir::Cache="$dir/cache")
	mkdir -p "$dir"/{none,lists/partial,cache}
	# A line is like "postgresql-15 | 15.20-0+deb12u1 | URI bookworm/main amd64 Packages".
	apt-cache madison "$package" |
		awk '$NF == "Packages" { sub("/", " ", $6); print "deb-src", $5, $6 }' | sort -u >"$dir/sources.list"
	(
		cd "$dir" &&
			quietly apt.log "${apt[@]}" update &&
			quietly apt.log "${apt[@]}" source --download-only "$package"
	) || die "could not download the source of $package"
	mkdir "$dir/source"
	tar --extract --file "$dir"/*.orig.tar.* --directory "$dir/source" --strip-components=1 --no-same-owner
}

build_postgres_with_assertions() {
	local prefix=$1 build=$1/build module
	# A caller's make, or the flags meant for the extension, must not reach this build.
	local make=(env -u MAKEFLAGS -u MAKELEVEL -u COPT make --silent --jobs "$(nproc)")
	say "building PostgreSQL with assertions into $prefix"
	download_server_source "$build"
	(
		cd "$build/source" || exit
		# No test uses the preprocessor for embedded SQL.
		sed -i '/^SUBDIRS/s/ ecpg//' src/interfaces/Makefile
		quietly ../configure.log ./configure --prefix="$prefix" "${ASSERTIONS_CONFIGURE[@]}" || exit
		quietly ../make.log "${make[@]}" install || exit
		for module in "${ASSERTIONS_CONTRIB[@]}"; do
			quietly ../make.log "${make[@]}" -C "contrib/$module" install || exit
		done
	) || die "could not build PostgreSQL in $build"
	rm -rf "$build"
}

# Sets PG_CONFIG. A new release of the distribution's server gets a new build.
use_postgres_with_assertions() {
	local prefix
	command -v apt-get >/dev/null ||
		die "without apt, build PostgreSQL with --enable-cassert yourself and set PG_CONFIG"
	install_packages_for_assertions
	prefix=$(cache_path assertions "$("$DISTRIBUTION_PG_CONFIG" --version)" \
		"${ASSERTIONS_CONFIGURE[@]}" "${ASSERTIONS_CONTRIB[@]}")
	cache_once "$prefix" build_postgres_with_assertions "$prefix"
	PG_CONFIG=$prefix/bin/pg_config
}

# An assertion can fail where no test looks, as in a worker that is leaving while its server stops.
check_assertion_reports() {
	! grep --recursive --text --include='*.log' --include='regress_log_*' '^TRAP: ' "$RUN_DIR"
}
