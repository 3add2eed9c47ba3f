# The version has one source, outbox_cdc.control. PGXN and Debian want it in files of their own.

# With three numbers, as PGXN requires.
release_version() {
	sed -nE "s/^default_version = '([0-9]+\.[0-9]+)(\.[0-9]+)?'/\1\2.0/p" "$REPO/outbox_cdc.control" |
		cut -d . -f 1-3
}

# with_version FILE: prints the file as it should be.
with_version() {
	case $1 in
		META.json) sed -E "/\"meta-spec\"/,\$! s/(\"version\": \")[^\"]*/\1$(release_version)/" "$REPO/$1" ;;
		debian/changelog) sed -E "1s/\([^-]*-/($(release_version)-/" "$REPO/$1" ;;
	esac
}
