# The last release of the extension, built from the git history.

RELEASE_COMMIT=9e503b7c374d79f7083cab0dd3eb1fd9b754419d
RELEASE_MISSING="the released commit ${RELEASE_COMMIT:0:7} is not in a git history here"

has_release_commit() {
	git -C "$REPO" cat-file -e "$RELEASE_COMMIT^{commit}" 2>/dev/null
}

require_release_commit() {
	has_release_commit || die "$RELEASE_MISSING; use a full clone, or run git fetch --unshallow"
}

build_release() {
	local dir=$1
	say "building commit ${RELEASE_COMMIT:0:7} for $("$PG_CONFIG" --version)"
	mkdir -p "$dir/source"
	git -C "$REPO" archive "$RELEASE_COMMIT" | tar --extract --directory "$dir/source"
	# Unoptimised code compiles in half the time.
	build_extension "$dir/source" "$dir" "$dir/files" -O0
	rm -rf "$dir/source" "$dir/build"
}

# Installs the release into a private copy of PostgreSQL. Sets STAGED_BINDIR, and puts it first on PATH.
stage_release() {
	local built stage
	require_release_commit
	built=$(cache_path release "$RELEASE_COMMIT" "$PG_CONFIG" "$("$PG_CONFIG" --version)")
	cache_once "$built" build_release "$built"

	stage=${WORK_DIR:?}/pg$(postgres_major)-release/install
	use_private_postgres "$stage"
	# An earlier run may have installed a later version over it.
	find "$stage" -type f -name 'outbox_cdc*' -delete
	cp --recursive "$built/files/." "$stage"
}
