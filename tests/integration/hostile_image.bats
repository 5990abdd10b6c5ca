#!/usr/bin/env bats
# An image cannot steer the runtime at the host's files. These rules hold under every profile; the tests use
# `compat`, where no overlay or Landlock stands behind them.

load common

setup() {
	setup_test
	use_profile compat
	writable_root
	plant_canary
}

# plant_link TARGET PATH: replaces the image's path with a link.
plant_link() {
	rm -rf "${ROOTFS:?}$2"
	ln -s "$1" "$ROOTFS$2"
}

# The control for a link: a runtime that went by path strings would have reached the canary.
assert_leads_to_canary() {
	[[ $ROOTFS$1 -ef $CANARY ]]
}

@test "a destination is resolved inside the root, whatever links lead to it (CVE-2021-30465)" {
	keep_config
	for target in "$CANARY" ../../canary "../../../../../../..$CANARY"; do
		restore_config
		plant_link "$target" /mnt
		assert_leads_to_canary /mnt
		add_mount tmpfs tmpfs /mnt/folder
		add_mount bind "$BUNDLE/config.json" /mnt/file bind
		edit_config '.linux.devices = [{path: "/mnt/node", type: "p"}] | .process.cwd = "/mnt/cwd"'
		assert_prints 'echo $(ls /mnt/)' "cwd file folder node"
		assert_canary_untouched
	done
	assert_nothing_left
}

@test "a destination cannot climb out with dot-dot" {
	add_mount tmpfs tmpfs /../../canary/folder
	assert_leads_to_canary /../../canary
	assert_prints 'ls /canary' folder
	assert_canary_untouched
}

@test "a magic link in a destination is refused (CVE-2024-45310)" {
	plant_link "/proc/$$/root$CANARY" /mnt
	assert_leads_to_canary /mnt
	drop_namespace pid
	add_mount tmpfs tmpfs /mnt/folder
	assert_refused /mnt/folder
	assert_canary_untouched
}

@test "a folder that is swapped for a link during the start leads nowhere" {
	add_mount tmpfs tmpfs /mnt/folder/inner
	mkdir "$ROOTFS/real"
	ln -s "$CANARY" "$ROOTFS/link"
	rmdir "$ROOTFS/mnt"
	background perl -e 'chdir shift; for (;;) { for (qw(real link)) { rename $_, "mnt"; rename "mnt", $_ } }' "$ROOTFS"
	for _ in {1..50}; do
		runberm run c 2>/dev/null || true
	done
	assert_canary_untouched
}

@test "/proc and /sys must be real folders in the image (CVE-2019-19921)" {
	for path in /proc /sys; do
		plant_link /mnt "$path"
		assert_refused "$path"
		rm "$ROOTFS$path"
		mkdir "$ROOTFS$path"
		runberm run c
	done
}

@test "nothing is mounted over /proc beyond a short list, not by a link either (CVE-2023-27561)" {
	keep_config
	plant_link /proc/sys /mnt
	for destination in /proc /proc/sys /proc/self/attr /proc/sys/kernel /mnt /mnt/kernel; do
		restore_config
		add_mount bind "$CANARY" "$destination" bind
		assert_refused /proc
	done

	restore_config
	add_mount bind "$CANARY/secret" /proc/meminfo bind
	assert_prints 'cat /proc/meminfo' "the host's secret"
}

@test "a sysctl is not written through the container's /proc (CVE-2025-52881)" {
	edit_config '.linux.sysctl["kernel.msgmax"] = "4321" | .linux.readonlyPaths = []
		| .mounts |= map(select(.destination != "/proc"))'
	mkdir -p "$ROOTFS/proc/sys/kernel"
	ln "$CANARY/secret" "$ROOTFS/proc/sys/kernel/msgmax"
	start_idle
	assert_equal "$(nsenter --ipc --target "$(container_field c .pid)" cat /proc/sys/kernel/msgmax)" 4321
	assert_canary_untouched

	inside 'echo 1 >/proc/sys/kernel/msgmax'
	run ! assert_canary_untouched
}

@test "a mask is never what the container has at /dev/null (CVE-2025-31133)" {
	add_mount bind "$CANARY/secret" /dev/null bind
	echo masked >"$ROOTFS/mnt/file"
	edit_config '.linux.maskedPaths = []'
	assert_prints 'cat /dev/null' "the host's secret"

	edit_config '.linux.maskedPaths = ["/mnt/file"]'
	set_script 'echo overwritten >/mnt/file'
	assert_refused /dev/null
	assert_canary_untouched
}

@test "nor is a mask what the host has at /dev/null, where a user namespace has to bind that" {
	use_user_namespace
	ln "$CANARY/secret" "$WORK/impostor"
	with_impostor() { unshare --mount sh -c 'mount --bind "$0" /dev/null && exec "$@"' "$WORK/impostor" "$@"; }
	assert_error /dev/null -- with_impostor "$RUNBERM" --root "$STATE_ROOT" run c
	assert_canary_untouched
	assert_nothing_left
}

@test "powercap is masked even if the config does not ask" {
	edit_config 'del(.linux.maskedPaths)'
	add_mount bind "$CANARY" /sys/devices/virtual bind
	mkdir "$CANARY"/{powercap,other}
	touch "$CANARY"/{powercap,other}/energy
	assert_prints 'cd /sys/devices/virtual; echo */energy' other/energy
}

@test "nothing is created through a /dev that the image made a link (CVE-2026-41579)" {
	plant_link "$CANARY" /dev
	assert_leads_to_canary /dev
	run runberm run c
	assert_canary_untouched

	edit_config '.mounts |= map(select(.destination | startswith("/dev") | not))'
	run runberm run c
	assert_canary_untouched

	# Nor where the link leads to a volume.
	plant_link /mnt /dev
	add_mount bind "$CANARY" /mnt bind
	run runberm run c
	assert_canary_untouched
	assert_nothing_left
}

@test "tmpcopyup copies links and does not follow them (CVE-2026-47766)" {
	plant_link "$CANARY" /mnt/folder
	plant_link "$CANARY/secret" /mnt/file
	assert_leads_to_canary /mnt/folder
	add_mount tmpfs tmpfs /mnt tmpcopyup
	assert_prints 'readlink /mnt/folder; readlink /mnt/file; cat /mnt/file || echo dangling' \
		"$CANARY" "$CANARY/secret" dangling
	assert_canary_untouched
}

@test "a passwd that is a link is read inside the root" {
	echo "root:x:0:0::/from-the-host:/bin/sh" >"$WORK/passwd"
	plant_link "$WORK/passwd" /etc/passwd
	assert_prints 'echo $HOME' /
	install -D "$WORK/passwd" "$ROOTFS$WORK/passwd"
	assert_prints 'echo $HOME' /from-the-host
}

@test "a passwd or group that is a FIFO, a device or enormous neither hangs nor fills memory" {
	set_script 'echo $HOME'
	for make in mkfifo 'ln -s /dev/zero' 'truncate -s 64G'; do
		for file in "$ROOTFS"/etc/{passwd,group}; do
			rm "$file"
			$make "$file"
		done
		edit_config '.linux.resources.memory.limit = 67108864'
		run timeout -s KILL 30 "$RUNBERM" --root "$STATE_ROOT" run c
		assert_output_matches '^/$|/etc/passwd'
	done
	assert_nothing_left
}

@test "a passwd that is a link into /proc is not read on the image's behalf" {
	export CANARY_VARIABLE=$'\nroot:x:0:0::/from-the-caller:\n'
	printenv CANARY_VARIABLE >"$ROOTFS/etc/passwd"
	assert_prints 'echo $HOME' /from-the-caller
	plant_link /proc/self/environ /etc/passwd
	assert_prints 'echo $HOME' /
}

@test "a read-only path that is a link to the root makes that read-only, and lifts no mask" {
	echo secret >"$ROOTFS/masked"
	plant_link / /mnt
	edit_config '.linux.readonlyPaths = ["/mnt"]'
	assert_prints 'cat /masked' secret

	edit_config '.linux.maskedPaths = ["/masked"]'
	local script='cat /masked /../masked; touch /mnt/new 2>/dev/null || echo read-only'
	assert_prints "$script" read-only
	start_idle
	assert_equal "$(inside "$script")" read-only
}

@test "a masked path that is a link to the root is refused" {
	plant_link / /mnt
	edit_config '.linux.maskedPaths = ["/mnt"]'
	assert_refused linux.maskedPaths /mnt root
}

@test "a link cannot put a volume in the place of /dev or /sys" {
	add_mount bind "$CANARY" /mnt bind
	for target in /dev /sys; do
		plant_link "$target" /mnt
		assert_refused /mnt "$target"
		assert_canary_untouched
	done
	plant_link /dev/shm /mnt
	assert_prints 'cat /dev/shm/secret' "the host's secret"
}

@test "a link cannot turn a remount on /sys" {
	add_mount bind "$CANARY" /other bind ro
	add_mount none none /mnt remount bind rw
	plant_link /other /mnt
	contained "$(mount_options_of /other)"
	assert_output_has ,rw,
	plant_link /sys /mnt
	assert_refused /mnt /sys
}

@test "a chain of long dangling links is refused within little memory" {
	local tail
	tail=$(printf '/a%.0s' {1..2000})
	plant_link "/link1$tail" /mnt
	for number in {1..38}; do
		plant_link "/link$((number + 1))$tail" "/link$number"
	done
	add_mount tmpfs tmpfs /mnt
	edit_config '.linux.resources.memory.limit = 67108864'
	assert_refused /mnt "too long"
}
