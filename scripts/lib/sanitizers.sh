# AddressSanitizer and UBSan for the extension and the publisher, in a server built without them.

SANITIZER_FLAGS='-fsanitize=address,undefined -fno-omit-frame-pointer'
SANITIZER_REPORT='ERROR: AddressSanitizer|: runtime error: '

# AddressSanitizer must be a process's first library. LD_PRELOAD would put it into Perl and Java too.
link_staged_server_to_sanitizer() {
	local server=$STAGED_BINDIR/postgres starter=$STAGED_BINDIR/start_sanitizer.so
	install_commands patchelf
	[[ $(patchelf --print-needed "$server") != libasan* ]] || return 0
	# It must also start before other libraries do: from within p11-kit's newlocale(), it deadlocks.
	gcc -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$starter" -x c - <<<'int unused;'
	patchelf --add-needed "$starter" "$server"
	patchelf --add-needed "$(patchelf --print-needed "$starter" | grep '^libasan')" "$server"
}

# build_and_stage_with_sanitizers COMPILER_FLAGS
build_and_stage_with_sanitizers() {
	build_and_stage "$1 $SANITIZER_FLAGS" sanitized
	link_staged_server_to_sanitizer
	# PostgreSQL frees nothing at exit, and measures its stack by the addresses of local variables.
	export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0
	export UBSAN_OPTIONS=print_stacktrace=1
}

# A publisher or worker that dies is replaced, so a test can pass over a report. Every process has
# a log under RUN_DIR as its stderr.
check_sanitizer_reports() {
	! grep --recursive --text --include='*.log' --include='regress_log_*' --after-context=25 \
		--extended-regexp "$SANITIZER_REPORT" "$RUN_DIR"
}
