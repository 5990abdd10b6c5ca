# The vm level for tests, from the image that `tests/lib/images vm` keeps in the test cache.
# shellcheck shell=bash

# The guest has a KVM of its own, on its emulated processor. An emulator within it would take many minutes to boot.
VM_ACCELERATOR=emulation
[[ ! -c /run/guest-kvm ]] || VM_ACCELERATOR=kvm

# How many processors a microVM has under a task's default limit.
vm_cpus() {
	if [[ $VM_ACCELERATOR == kvm ]] && (($(nproc) > 1)); then echo 2; else echo 1; fi
}

# Call it after writing a config of the test's own, to which it adds the accelerator.
require_vm() {
	local cached=$RUNBERM_TEST_CACHE/vm store=/var/lib/runberm/vm config=/etc/runberm/config.json old='{"version": 1}'
	[[ $HOSTTYPE == x86_64 ]] || skip "needs an x86-64 host"
	require_command qemu-system-x86_64
	[[ -r $cached/image/image.json ]] || skip "needs the microVM's image; tests/lib/images vm builds it"
	if [[ -e $store ]]; then
		:
	elif [[ -O $cached && -w $cached ]]; then
		# Each snapshot takes a boot, so every file shares them.
		ln -s "$cached" "$store"
	else
		mkdir -m 700 "$store"
		ln -s "$cached/image" "$store"
	fi
	[[ $VM_ACCELERATOR != kvm || -c /dev/kvm ]] || mount -n --bind /run/guest-kvm /dev/kvm
	[[ ! -e $config ]] || old=$(<"$config")
	jq --arg name "$VM_ACCELERATOR" '.levels.vm.accelerator = $name' <<<"$old" >"$config"
}
