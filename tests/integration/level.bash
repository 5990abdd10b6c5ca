# For tests at a level of isolation. Load it after common.bash.
#
#   $LEVEL     that of a file with a `# levels:` line; a file for one level sets it itself
#   $PORTABLE  tests/probes/portable.c as that level runs it: a module at wasm, and else a program
#   $RUNSC     the program of level gvisor: $RUNBERM_TEST_RUNSC, or the installed one
# shellcheck shell=bash disable=SC2154,SC2034,SC2119,SC2120

LEVEL=${RUNBERM_TEST_LEVEL:-container}
WASMER=$RUNBERM_TEST_CACHE/wasmer/bin/wasmer
RUNSC=${RUNBERM_TEST_RUNSC:-$(command -v runsc || echo runsc)}

# require_level LEVEL: for setup_file.
require_level() {
	[[ -n ${ENCLOSURE-} ]] || skip "${ENCLOSURE_UNAVAILABLE:-needs tests/lib/enclose}"
	case $1 in
	gvisor) require_command "$RUNSC" ;;
	vm) require_vm ;;
	wasm)
		[[ -x $WASMER ]] || skip "needs conda-forge's wasmer in ${WASMER%/bin/*}"
		require_command clang wasm-ld
		[[ -e /usr/lib/wasm32-wasi/libc.a ]] || skip "needs wasi-libc"
		build_module "$ENCLOSURE/portable.wasm" <"$TEST_LIB/../probes/portable.c"
		;;
	esac
}

# By the date in its version, which is not how runberm tells.
runsc_has_socket_fault() {
	[[ $("$RUNSC" --version) =~ 20[0-9]{6} ]] && ((BASH_REMATCH[0] < 20230214))
}

# Call it after setup_test.
setup_level_test() {
	PORTABLE=${PROBE%/*}/portable
	[[ $LEVEL != wasm ]] || PORTABLE=$ENCLOSURE/portable.wasm
	# Beside the copy of runberm that the tests of tasks run.
	[[ ! -e $WORK/runberm || ! -e $RUNBERM-monitor ]] || install -m 755 "$RUNBERM-monitor" "$WORK"
	# Each copy would have a snapshot of its own, which takes a boot.
	[[ $LEVEL != vm || ! -e $WORK/runberm ]] || ln -sf "$(shared_runberm)" "$WORK/runberm"
	expect_leftover '^state /var/lib/runberm/vm/(image|lock|snapshots)$'
	level_config
}

# Prints the path of a runberm that an ordinary user can run, the same for every test of the file.
shared_runberm() {
	as_ordinary_user test -x "$RUNBERM" && echo "$RUNBERM" && return
	[[ -d $ENCLOSURE/programs ]] || { mkdir -m 755 "$ENCLOSURE/programs" && copy_programs "$ENCLOSURE/programs"; }
	echo "$ENCLOSURE/programs/runberm"
}

# level_config [JSON]: the operator's config, with what each level needs here and those keys.
level_config() {
	operator_config "$(jq -n --arg wasmer "$WASMER" --arg runsc "${RUNBERM_TEST_RUNSC-}" \
		"{version: 1, levels: {vm: {accelerator: \"$VM_ACCELERATOR\"}, wasm: {program: \$wasmer}}} *
		if \$runsc == \"\" then {} else {levels: {gvisor: {program: \$runsc}}} end * ${1:-{\}}")"
}

# build_module FILE [CLANG-OPTION...]: from the C on standard input.
build_module() {
	clang --target=wasm32-wasi -O1 -Wall -Werror -o "$1" "${@:2}" -x c -
}

# importing_module NAMESPACE NAME: makes importing.wasm, which calls that function.
importing_module() {
	build_module importing.wasm <<-END
		__attribute__((import_module("$1"), import_name("$2"))) int imported(void);
		int main(void) { return imported(); }
	END
}
