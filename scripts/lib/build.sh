# Builds the extension and installs it into a private copy of PostgreSQL.

# build_and_stage COMPILER_FLAGS [VARIANT]: sets STAGED_BINDIR, and puts it first on PATH.
build_and_stage() {
	local root
	root=$WORK_DIR/pg$(postgres_major)${2:+-$2}
	say "building for $("$PG_CONFIG" --version)"
	use_private_postgres "$root/install"
	build_extension "$SOURCE_DIR" "$root" "$root/install" "$1"
}

# use_private_postgres DIR: a copy of the installation. Sets STAGED_BINDIR, and puts it first on PATH.
use_private_postgres() {
	local stage=$1
	empty_if_changed "$stage" "$PG_CONFIG $("$PG_CONFIG" --version)"
	STAGED_BINDIR=$stage$("$PG_CONFIG" --bindir)
	[[ -e $stage/.complete ]] || stage_postgres "$stage"
	PATH=$STAGED_BINDIR:$PATH
}

# build_extension SOURCE ROOT DESTDIR COMPILER_FLAGS: builds in ROOT/build, and installs under DESTDIR.
build_extension() {
	local source=$1 build_dir=$2/build make_arguments
	# conda-forge's PGXS does not work out VPATH by itself.
	make_arguments=(PG_CONFIG="$PG_CONFIG" VPATH="$source" COPT="$4")
	if postgres_is_from_conda; then
		adapt_conda_build_to_gcc "$2/shims" "$4"
	fi
	empty_if_changed "$build_dir" "${make_arguments[*]} $(cat "$source"/{Makefile,*.control})"

	# Always link: make does not notice that a source file has gone.
	rm -f "$build_dir"/outbox_cdc.so "$build_dir"/outbox_cdc_publisher
	local make=(make --silent -C "$build_dir" -f "$source/Makefile" "${make_arguments[@]}")
	"${make[@]}" --keep-going --jobs "$(nproc)" --output-sync || die "the build failed"
	"${make[@]}" install DESTDIR="$3"
}

# conda-forge's PostgreSQL records a compiler of its own, newer than the system's may be.
# Adds to the caller's make_arguments.
adapt_conda_build_to_gcc() {
	local shims=$1 extra_flags=$2 cflags
	mkdir -p "$shims"
	# Its old C library had this header, and so pg_config.h asks for it.
	[[ -e $shims/xlocale.h ]] || touch "$shims/xlocale.h"
	cflags=$("$PG_CONFIG" --cflags)
	# PGXS does not add COPT to a CFLAGS from the command line.
	make_arguments+=(CC=gcc CFLAGS="${cflags/-Wmissing-variable-declarations/} -I$shims $extra_flags")
}

# empty_if_changed DIR INPUTS
empty_if_changed() {
	if [[ ! -e $1/.inputs || $(<"$1/.inputs") != "$2" ]]; then
		rm -rf "$1"
		mkdir -p "$1"
		printf '%s\n' "$2" >"$1/.inputs"
	fi
}

stage_postgres() {
	local stage=$1
	if postgres_is_from_conda; then
		clone_conda_environment "$stage"
	else
		copy_postgres_installation "$stage"
	fi
	[[ $("$STAGED_BINDIR/pg_config" --pkglibdir) == "$stage"/* ]] ||
		die "the installation of $PG_CONFIG does not work from a copy"
	touch "$stage/.complete"
}

# Its programs have their prefix patched in, so a plain copy would load the original's libraries.
clone_conda_environment() {
	local prefix
	prefix=$(dirname "$("$PG_CONFIG" --bindir)")
	require_micromamba
	rm -rf "$1$prefix"
	quietly "$1/micromamba.log" micromamba create -y -p "$1$prefix" \
		--clone "$prefix" --override-channels -c conda-forge
}

# PostgreSQL finds its files relative to its programs, so a copy with the same layout works.
copy_postgres_installation() {
	local stage=$1 option dir
	for option in --bindir --pkglibdir --sharedir; do
		dir=$("$PG_CONFIG" "$option")
		mkdir -p "$stage$dir"
		rsync --recursive --links --perms --chmod=a+rX --exclude=bitcode --exclude='outbox_cdc*' \
			"$dir/" "$stage$dir/"
	done
	# The TAP modules read pg_config.h.
	dir=$("$PG_CONFIG" --includedir)
	mkdir -p "$stage${dir%/*}"
	ln -sfT "$dir" "$stage$dir"
}
