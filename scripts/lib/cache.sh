# Downloads that are kept between runs: jars, programs and Python environments.

# cache_once DIR COMMAND...: runs COMMAND to fill DIR, unless an earlier run completed it.
cache_once() {
	local dir=$1
	shift
	[[ ! -e $dir/.complete ]] || return 0
	mkdir -p "${dir%/*}"
	(
		flock 8
		[[ ! -e $dir/.complete ]] || exit 0
		rm -rf "$dir"
		"$@" >&2
		touch "$dir/.complete"
	) 8>"$dir.lock"
}

# cache_path NAME CONTENTS...: a changed list of contents gets a fresh directory.
cache_path() {
	local name=$1
	shift
	echo "$OUTBOX_CDC_CACHE/$name-$(sha256sum <<<"$*" | cut -c1-8)"
}

# unpack_packages DIR PACKAGE...: for those whose installation starts a service.
unpack_packages() {
	local dir=$1 archive
	shift
	update_package_lists
	say "unpacking $* into $dir"
	mkdir -p "$dir"
	(cd "$dir" && quietly apt.log apt-get download "$@") || die "could not download $*"
	for archive in "$dir"/*.deb; do
		dpkg-deb --extract "$archive" "$dir"
		rm "$archive"
	done
}

# use_unpacked_programs NAME UNPACKER [ARGUMENT...]: puts them on PATH. The unpacker is given a
# directory first. Without apt, the user provides the programs.
use_unpacked_programs() {
	local dir=$OUTBOX_CDC_CACHE/$1 unpacker=$2
	shift 2
	command -v apt-get >/dev/null || return 0
	cache_once "$dir" "$unpacker" "$dir" "$@"
	PATH=$dir/usr/bin:$PATH
}

# download_jars DIR GROUP:ARTIFACT:VERSION...: these and all they need at run time, into DIR/lib.
download_jars() {
	local dir=$1 coordinates group artifact version
	shift
	install_commands java:default-jre-headless mvn:maven
	say "fetching ${1#*:} into $dir"
	mkdir -p "$dir"
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>outbox_cdc</groupId><artifactId>jars</artifactId><version>0</version>'
		echo '<dependencies>'
		for coordinates; do
			IFS=: read -r group artifact version <<<"$coordinates"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
			echo "<version>$version</version></dependency>"
		done
		echo '</dependencies></project>'
	} >"$dir/pom.xml"
	quietly "$dir/maven.log" mvn -B -q -f "$dir/pom.xml" dependency:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$dir/lib" || die "Maven could not fetch $1"
}

# create_python_environment DIR REQUIREMENTS_FILE
create_python_environment() {
	install_packages python3 python3-venv
	say "installing Python packages into $1"
	# The system's interpreter: one under root's home is out of the server user's reach.
	/usr/bin/python3 -m venv "$1"
	"$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
}

# use_python_environment NAME REQUIREMENTS_FILE [FILE_THAT_IT_INCLUDES...]: sets PYTHON.
use_python_environment() {
	local dir
	dir=$(cache_path "$1" "$(cat "${@:2}")")
	cache_once "$dir" create_python_environment "$dir" "$2"
	# shellcheck disable=SC2034 # The caller reads it.
	PYTHON=$dir/bin/python
}

# Sets PYTHON to the one that runs test/ and bench/.
use_python() {
	use_python_environment python "$REPO/test/support/requirements.txt"
}
