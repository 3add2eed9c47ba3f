# Debian packages, installed only when they are missing.

APT=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "this needs root, and there is no sudo: $*"
		sudo "$@"
	fi
}

package_is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

update_package_lists() {
	[[ -z ${package_lists_updated:-} ]] || return 0
	as_root "${APT[@]}" update >&2 || say "apt-get update failed; trying the lists at hand"
	package_lists_updated=yes
}

install_packages() {
	local package missing=()
	# Without apt, the user provides the equivalents.
	command -v apt-get >/dev/null || return 0
	for package; do
		package_is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	say "installing ${missing[*]}"
	update_package_lists
	as_root "${APT[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

# install_commands COMMAND[:PACKAGE]...: for programs that users often have from elsewhere.
install_commands() {
	local entry packages=()
	for entry; do
		command -v "${entry%:*}" >/dev/null || packages+=("${entry#*:}")
	done
	install_packages "${packages[@]}"
	for entry; do
		command -v "${entry%:*}" >/dev/null || die "please install ${entry%:*}"
	done
}
