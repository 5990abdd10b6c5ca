# Gives an OCI config the seccomp section that podman would: of $profile[0], its seccomp.json, the rules that
# apply to the config's capabilities and to $machine, the output of `uname -m`.
#
#   jq --slurpfile profile /usr/share/containers/seccomp.json --arg machine "$(uname -m)" -f THIS config.json

def present: with_entries(select(.value != null and .value != []));

({x86_64: "amd64", aarch64: "arm64"}[$machine] // $machine) as $architecture
| ("SCMP_ARCH_" + ($machine | ascii_upcase)) as $native
| (.process.capabilities.bounding // []) as $held
| .linux.seccomp = ($profile[0] | {
	defaultAction,
	defaultErrnoRet,
	architectures: [.archMap[] | select(.architecture == $native) | .architecture, .subArchitectures[]?],
	syscalls: [
		.syscalls[]
		| select(any(.includes.arches[]?; . == $architecture) or (.includes.arches // []) == [])
		| select(all(.excludes.arches[]?; . != $architecture))
		| select((.includes.caps // []) - $held == [])
		| select(all(.excludes.caps[]?; IN($held[]) | not))
		| {names, action, errnoRet, args}
		| present
	]
} | present)
