#!/usr/bin/env bats
# `runberm vm`: the guest's image, made here from kernels that cannot boot. vm_start.bats boots the real one.

load ../lib/helpers

STORE=/var/lib/runberm/vm

setup() {
	setup_test
	[[ $HOSTTYPE == x86_64 ]] || skip "needs an x86-64 host"
	require_command python3
	operator_config '{"version": 1, "levels": {"vm": {"accelerator": "emulation", "snapshot": false, "program": "/bin/true"}}}'
	cd "$WORK" || return
}

teardown() {
	[[ -z ${WORK-} ]] || rm -rf "$STORE"
	teardown_test
}

# make_kernel RELEASE PACKING [MODULE...]: in the folder RELEASE.
make_kernel() {
	"$TEST_LIB/make-kernel" "$1" "$1" "$2" virtio_console overlay nf_tables nft_{ct,reject_inet,log,chain_nat,redir} \
		nfnetlink_log unused "${@:3}"
}

make_good_kernel() {
	make_kernel "$1" "${2:-gz}" 9p=9pnet,netfs 9pnet-virtio=9pnet 9pnet netfs
}

prepare() {
	[[ -d $1 ]] || make_good_kernel "$1"
	runberm vm prepare --kernel "$1/boot/vmlinuz-$1" "${@:2}"
}

# make_deb FOLDER PACKAGE [DEPENDS]
make_deb() {
	mkdir -p "$1/DEBIAN"
	printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\nDepends: %s\n' "$2" "${3:-kmod}" \
		>"$1/DEBIAN/control"
	printf '#!/bin/sh\ntouch %s/ran\n' "$WORK" | install /dev/stdin "$1/DEBIAN/preinst"
	dpkg-deb --build "$1" "$2.deb" >/dev/null
}

release() {
	runberm vm list --format json | jq -r .release
}

@test "without an image, KVM or QEMU the level is refused with the way out" {
	run -125 runberm task --level vm --no-workspace -- true
	assert_output_has 'has not been prepared; run `runberm vm prepare`'
	prepare 6.1
	runberm task --level vm --no-workspace --explain -- true

	operator_config '{"version": 1, "levels": {"vm": {"program": "/bin/true"}}}'
	run -125 runberm task --level vm --no-workspace -- true
	assert_output_matches 'no /dev/kvm; enable KVM.*"accelerator": "emulation"'
	run -0 prepare 6.1
	assert_output_has 'no guest can start yet'

	operator_config '{"version": 1, "levels": {"vm": {"accelerator": "emulation", "program": "/nonexistent"}}}'
	run -125 runberm task --level vm --no-workspace -- true
	assert_output_has 'install qemu-system-x86'
}

@test "an image has the plain kernel, and the modules that are needed in their order" {
	local packing store=$STORE
	! is_rootless || store=$HOME/.cache/runberm/vm
	for packing in gz xz; do
		make_good_kernel "6.$packing" "$packing"
		run -0 prepare "6.$packing"
		assert_output "Linux 6.$packing is in $store"
		assert_equal "$(head -c 4 "$STORE/image/kernel")" $'\x7fELF'
		assert_equal "$(runberm vm list -f json | jq -r .kernel_digest)" "sha256:$(sha256sum <"$STORE/image/kernel" | cut -c -64)"
		(cd "6.$packing" && "$ROOTFS/bin/cpio" -id <"$STORE/image/modules")
		run cat "6.$packing/modules/order"
		assert_output_has "$(printf '/modules/%s.ko\n' virtio_console 9pnet netfs 9p 9pnet_virtio overlay)"
		assert_output_lacks unused
		grep -q name=9pnet-virtio "6.$packing/modules/9pnet_virtio.ko"
	done
	assert_equal "$(stat -c %a "$STORE") $(cd "$STORE" && echo *)" '700 image lock'
}

@test "packages are downloaded or given, and none of their scripts runs" {
	require_command apt-get dpkg-deb
	make_good_kernel 6.2 xz
	mkdir modules && mv 6.2/usr modules
	make_deb 6.2 linux-binary-6.2
	make_deb modules linux-modules-6.2
	make_deb meta linux-image-amd64 'linux-binary-6.2 (= 1), linux-modules-6.2, initramfs-tools'
	run -1 runberm vm prepare --deb linux-binary-6.2.deb
	assert_output_has 'its modules are missing'
	run -1 runberm vm prepare --deb linux-image-amd64.deb
	assert_output_has 'the packages hold 0 kernels'
	runberm vm prepare --deb linux-binary-6.2.deb --deb linux-modules-6.2.deb
	runberm vm prune --all

	local deb
	for deb in *.deb; do
		dpkg-deb --field "$deb"
		printf 'Filename: %s\nSize: %s\nSHA256: %.64s\n\n' "$deb" "$(stat -c %s "$deb")" "$(sha256sum "$deb")"
	done >Packages
	mkdir -p apt/lists/partial
	echo "deb [trusted=yes] copy:$WORK ./" >apt/sources.list
	printf 'Dir::%s "%s";\n' Etc "$WORK/apt" State "$WORK/apt" Cache "$WORK/apt" >apt/config
	export APT_CONFIG=$WORK/apt/config
	run -1 runberm vm prepare
	assert_output_matches 'download linux-image-amd64.*run `apt-get update`, or give the kernel'
	apt-get -qq update
	runberm vm prepare
	assert_equal "$(release)" 6.2
	[[ ! -e ran && ! -e $STORE/work ]]
}

@test "a kernel that will not do is refused, and the old image stays" {
	prepare 6.1
	make_kernel 6.2 gz
	run -1 prepare 6.2
	assert_output_has 'it lacks the module 9p; use the kernel of linux-image-amd64'
	make_good_kernel 6.3 none
	run -1 prepare 6.3
	assert_output_has CONFIG_PVH
	make_good_kernel 6.4 xz
	truncate --size -9 6.4/usr/lib/modules/6.4/kernel/9p.ko.xz
	run -1 prepare 6.4
	assert_output_has '9p.ko.xz: it cannot be decompressed'
	truncate --size -9 6.4/boot/*
	run -1 prepare 6.4
	assert_output_has 'it is cut short'
	run -1 runberm vm prepare --kernel /bin/true
	assert_output_has 'not a Linux kernel'
	run -1 runberm vm prepare --deb /bin/true
	assert_output_has 'unpack true'
	run -1 prepare 6.1 --package other
	assert_output_has 'only one of'
	run -1 prepare 6.1 --memory much
	assert_output_has --memory
	assert_equal "$(release) $(cd "$STORE" && echo *)" '6.1 image lock'
}

@test "an image that is damaged, of a later version or short of a module is never booted" {
	local edit why
	while IFS='|' read -r edit why; do
		prepare 6.1 --if-needed
		prepare 6.2 --if-needed
		assert_equal "$(release)" 6.1
		(cd "$STORE/image" && eval "$edit")
		run -125 runberm task --level vm --no-workspace -- true </dev/null
		assert_output_matches "$why.*run .runberm vm prepare"
		run -1 runberm vm list
	done <<-'END'
		echo >>kernel|kernel is damaged
		rm modules|modules is damaged
		sed -i 's/"version": 1/"version": 2/' image.json|it is of version 2
		sed -i 's/ overlay / /' image.json|lacks the module overlay
	END
}

@test "the host's cgroup has room for the guest's kernel, the VMM, and page tables that grow with the guest" {
	prepare 6.1
	run -0 runberm task --level vm --no-workspace --explain --memory 256M -- true
	assert_output_has "allows its engine $((256 + 256 + 4))MiB more memory"
	run -0 runberm task --level vm --no-workspace --explain --memory 64G -- true
	assert_output_has "allows its engine $((2048 + 128 + 256 + 529))MiB more memory"
}

@test "an image that has gone bad does not make the strongest level a weaker one" {
	local strongest=(runberm task --level strongest --no-workspace --explain -- true)
	run -0 "${strongest[@]}"
	assert_output_matches 'Level +(gvisor|container)'
	prepare 6.1
	run -0 "${strongest[@]}"
	assert_output_matches 'Level +vm'
	sed -i 's/ overlay / /' "$STORE/image/image.json"
	run -125 "${strongest[@]}"
	assert_output_matches 'lacks the module overlay.*run .runberm vm prepare'
}

@test "readers see a whole image while others replace it, and a killed writer leaves only work" {
	prepare 6.1
	make_good_kernel 6.2 xz
	local pids=() name
	for name in 6.1 6.2 6.1 6.2; do
		for _ in {1..5}; do prepare "$name" >/dev/null; done &
		pids+=($!)
	done
	for _ in {1..20}; do
		[[ $(release) == 6.[12] ]]
	done
	for name in "${pids[@]}"; do
		wait "$name"
	done

	name=$(release)
	mkfifo never
	"$RUNBERM" vm prepare --kernel never &
	wait_until test -d "$STORE/work"
	kill -KILL $!
	wait $! || true
	assert_equal "$(release)" "$name"
	runberm vm prune
	[[ ! -e $STORE/work ]]
}

@test "an ordinary user has an image of their own, and nobody uses a folder that others can write" {
	require_real_root "to be another user"
	make_good_kernel 6.1
	install -d -o 1000 home
	cp "$RUNBERM" .
	local user=(setpriv --reuid 1000 --regid 1000 --clear-groups env -u XDG_CACHE_HOME HOME="$WORK/home" ./runberm)
	run -0 "${user[@]}" vm prepare --kernel 6.1/boot/vmlinuz-6.1
	assert_output "Linux 6.1 is in $WORK/home/.cache/runberm/vm"

	operator_config "{\"version\": 1, \"levels\": {\"vm\": {\"directory\": \"$WORK/home/.cache/runberm/vm\"}}}"
	run -1 runberm vm list
	assert_output_has 'belongs to another user'
	"${user[@]}" vm list
	chmod g+w home/.cache/runberm/vm
	run -1 "${user[@]}" vm list
	assert_output_has 'others can write'
}
