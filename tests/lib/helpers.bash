# What every integration test shares. A test file starts with `load ../lib/helpers`, and gets the setup and
# teardown below; one that defines its own calls setup_test and teardown_test from them.
#
# Each test starts in a fresh bundle, whose config is runberm's default without a terminal, running `true`.
#
#   $RUNBERM     the executable under test
#   $WORK        the test's folder, which any user may enter
#   $BUNDLE      $WORK/bundle, with the busybox image in $ROOTFS
#   $STATE_ROOT  the test's --root
#
# Run a file with tests/run, or by hand with `tests/lib/enclose bats FILE`.
# Give `wait` the pids to wait for: without any it also waits for the timer that bats keeps for each test.
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

TEST_LIB=$(cd -P "${BASH_SOURCE[0]%/*}" && pwd)
PROJECT=${TEST_LIB%/tests/lib}
: "${RUNBERM:=$PROJECT/build/runberm}"
: "${RUNBERM_TEST_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/runberm-tests}"

# The runtime's flags for the cgroup driver under test.
DRIVER=()
[[ ${RUNBERM_TEST_CGROUP_DRIVER-} != systemd ]] || DRIVER=(--systemd-cgroup)

# shellcheck source=tests/lib/assertions.bash
source "$TEST_LIB/assertions.bash"
# shellcheck source=tests/lib/leftovers.bash
source "$TEST_LIB/leftovers.bash"
# shellcheck source=tests/lib/engines.bash
source "$TEST_LIB/engines.bash"
# shellcheck source=tests/lib/vm.bash
source "$TEST_LIB/vm.bash"

setup() {
	setup_test
}

teardown() {
	teardown_test
}

# bats notes the call stack before every command, in case that one fails, which costs far more than most commands.
# Noting it once, after the failure, gives the same report.
trace_failures_only() {
	((${BATS_TRACE_LEVEL:-0} == 0)) && declare -F bats_error_trap bats_debug_trap >/dev/null || return 0
	trap - DEBUG
	# shellcheck disable=SC2034 # They would blame this function for a test that calls `exit`.
	BATS_DEBUG_LAST_STACK_TRACE=() BATS_DEBUG_LASTLAST_STACK_TRACE=()
	trap 'bats_error_trap; bats_debug_trap "$BASH_SOURCE"' ERR
}

setup_test() {
	trace_failures_only
	[[ -n ${ENCLOSURE-} ]] || skip "${ENCLOSURE_UNAVAILABLE:-needs tests/lib/enclose}"

	printf -v WORK %s/test.%06x "$ENCLOSURE" $((SRANDOM & 0xffffff))
	STATE_ROOT=/run/${WORK##*/}
	BUNDLE=$WORK/bundle
	export ROOTFS=$BUNDLE/rootfs
	require_image busybox
	note_baseline
	! uses_systemd || expect_leftover '^cgroup .*\.slice$'
	if [[ ! -d $ENCLOSURE/first ]]; then
		make_bundle "$ENCLOSURE/first/bundle"
		chmod 755 "$ENCLOSURE/first"
	fi
	cp -a "$ENCLOSURE/first" "$WORK"
	cd "$BUNDLE" || return
}

teardown_test() {
	[[ -n ${WORK-} ]] || return 0
	cd / || return
	teardown_engines

	local path
	for path in "$STATE_ROOT"/[!@]*/state.json; do
		[[ -e $path ]] || continue
		path=${path%/*}
		[[ -O $path ]] || chown "$EUID" "$path"
		timeout $((10 * ${RUNBERM_TEST_SLOWDOWN:-1})) "$RUNBERM" --root "$STATE_ROOT" delete --force "${path##*/}" || true
	done
	remove_leftovers
	rm -rf --one-file-system "$WORK" "$STATE_ROOT" /etc/runberm/*
}

# runberm ARGS...: the runtime, with the test's state root.
runberm() {
	"$RUNBERM" --root "$STATE_ROOT" "${DRIVER[@]}" "$@"
}

# copy_programs FOLDER [REGEX]: the executables that are installed, or those that match.
copy_programs() {
	local name paths=()
	while read -r name _; do
		[[ $name == '#' || ! $name =~ ${2:-.} ]] || paths+=("${RUNBERM%/*}/$name")
	done <"$TEST_LIB/../../packaging/programs"
	install -m 755 "${paths[@]}" "$1"
}

# image_tarball busybox|debian: prints the image's path, if require_image has let the test through.
image_tarball() {
	echo "$RUNBERM_TEST_CACHE/$1.tar"
}

require_image() {
	[[ -e $RUNBERM_TEST_CACHE/$1.tar ]] || skip "needs the $1 image; tests/lib/images $1 builds it"
}

# make_bundle FOLDER [IMAGE]
make_bundle() {
	local folder=$1 image=${2:-busybox}
	require_image "$image"
	rm -rf "$folder/rootfs" "$folder/config.json"
	mkdir -p "$folder/rootfs"
	tar -C "$folder/rootfs" -xf "$(image_tarball "$image")"
	runberm spec --bundle "$folder"
	BUNDLE=$folder edit_config '.process.terminal = false | .process.args = ["true"]'
}

# edit_config [JQ-OPTIONS] FILTER: rewrites $BUNDLE/config.json. jq rounds integers above 2^53; use sed for those.
edit_config() {
	jq "$@" <"$BUNDLE/config.json" >"$BUNDLE/config.json.new" &&
		mv "$BUNDLE/config.json.new" "$BUNDLE/config.json"
}

# set_command ARGS...: what the container runs.
set_command() {
	# The colon keeps jq from reading an argument such as -c as its own option.
	edit_config '.process.args = ($ARGS.positional | map(.[1:]))' --args "${@/#/:}"
}

# set_script TEXT: has the container run TEXT with `sh -e`.
set_script() {
	set_command sh -ec "$1"
}

# operator_config JSON: the enclosure's /etc/runberm/config.json, until the test ends.
operator_config() {
	echo "$1" >/etc/runberm/config.json
}

# Prints the name by which the runtime knows that file.
operator_config_path() {
	if is_rootless; then echo "$ENCLOSURE/home/.config/runberm/config.json"; else echo /etc/runberm/config.json; fi
}

use_profile() {
	operator_config "{\"version\": 1, \"profile\": \"$1\"}"
}

# detached COMMAND...: for `create` and `run --detach`, whose container inherits the streams: bats waits for
# whoever holds its own. The output goes to $WORK/output, and is shown if the command fails.
detached() {
	local status=0
	"$@" </dev/null >>"$WORK/output" 2>&1 3>&- 4>&- || status=$?
	((status == 0)) || cat "$WORK/output" >&2
	return "$status"
}

# container_field ID JQ-PATH: prints a field of the container's state, such as .pid.
container_field() {
	runberm state "$1" | jq -r "$2"
}

has_status() {
	[[ $(container_field "$1" .status) == "$2" ]]
}

# wait_for_status ID created|running|paused|stopped
wait_for_status() {
	wait_until has_status "$1" "$2"
}

uses_systemd() {
	((${#DRIVER[@]} > 0))
}

is_rootless() {
	[[ -n ${RUNBERM_TEST_ROOTLESS-} ]]
}

# require_real_root WHAT-FOR
require_real_root() {
	! is_rootless || skip "needs the host's root $1"
}

# cgroups_path NAME: prints a linux.cgroupsPath in the driver's form.
cgroups_path() {
	if uses_systemd; then echo "system.slice:test:$1"; else echo "/$1"; fi
}

require_time() {
	[[ -z ${RUNBERM_TEST_QUICK-} ]] || skip "slow, and --quick was given"
}

require_command() {
	local name
	for name; do
		type -P "$name" >/dev/null || skip "needs $name"
	done
}

# require_kernel MAJOR.MINOR
require_kernel() {
	printf '%s\n' "$1" "$(uname -r)" | sort --check=quiet --version-sort || skip "needs Linux $1"
}

cgroup_is_v2() {
	[[ -e /sys/fs/cgroup/cgroup.controllers ]]
}

require_controller() {
	local name
	for name; do
		if cgroup_is_v2; then
			grep -qw "$name" /sys/fs/cgroup/cgroup.controllers
		else
			[[ -d /sys/fs/cgroup/$name ]]
		fi || skip "needs the $name cgroup controller"
	done
}

# cgroup_of PID CONTROLLER: prints the folder of the process's cgroup.
cgroup_of() {
	if cgroup_is_v2; then
		sed -n 's|^0::|/sys/fs/cgroup|p' "/proc/$1/cgroup"
	else
		sed -En "s|^[0-9]+:([^:]*,)?$2(,[^:]*)?:|/sys/fs/cgroup/$2|p" "/proc/$1/cgroup"
	fi
}
