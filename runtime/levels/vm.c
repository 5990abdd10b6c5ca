#include "levels/vm.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "levels/kinds.h"
#include "levels/vm_layout.h"
#include "policy/vm_size.h"
#include "sandbox/lsm.h"
#include "sandbox/mount_api.h"
#include "spec/resources.h"
#include "vmm/boot.h"
#include "vmm/image.h"

#define KVM_MINOR 232
#define NOTHING_SHARED "/run/nothing"

/* In launch->fds. */
enum {
	IMAGE_FD,
	EXTRA_FD,
	DEVICES_FD
};

static bool is_emulated(const struct levels_config *config)
{
	return config->vm.accelerator == VM_ACCELERATOR_EMULATION;
}

int vm_find_vmm(struct arena *arena, const struct levels_config *config, const char **program, struct error *err)
{
	if (level_find_program(arena, config->vm.program, vmm_program_name(), program, err) < 0)
		return error_hint(err, "install %s", vmm_package_name());
	return vmm_check_accelerator(is_emulated(config), err);
}

static int open_store(struct arena *arena, const struct levels_config *config, const struct host *host,
                      struct vmm_store *out, struct error *err)
{
	int result = vmm_store_open(arena, config->vm.directory, host, false, out, err);
	return result == -ENOENT ? vmm_image_missing(err) : result;
}

static int find(struct arena *arena, const struct levels_config *config, const struct host *host, const char **program,
                struct error *err)
{
	AUTO_VMM_STORE struct vmm_store store = VMM_STORE_NONE;
	struct vmm_image image;
	TRY(vm_find_vmm(arena, config, program, err));
	TRY(open_store(arena, config, host, &store, err));
	return vmm_image_read(&store, &image, err);
}

bool vm_is_prepared(struct arena *arena, const struct levels_config *config, const struct host *host)
{
	AUTO_VMM_STORE struct vmm_store store = VMM_STORE_NONE;
	struct vmm_image image;
	struct error ignored;
	const char *program;
	return vm_find_vmm(arena, config, &program, &ignored) == 0 &&
	       open_store(arena, config, host, &store, &ignored) == 0 &&
	       vmm_image_read(&store, &image, &ignored) != -ENOENT;
}

static int amend(struct arena *arena, const struct levels_config *config, struct plan *plan, struct error *err)
{
	(void)err;
	if (!is_emulated(config)) {
		LIST_CLONE(arena, plan->cgroup.resources.devices);
		*LIST_PUSH(arena, plan->cgroup.resources.devices) =
			(struct device_rule){ true, 'c', MISC_MAJOR, KVM_MINOR, DEVICE_READ | DEVICE_WRITE };
	}
	return 0;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

struct vmm_machine vm_machine_for(const struct levels_config *config, struct optional_u64 memory, uint64_t cpus)
{
	cpu_set_t ours;
	uint64_t most = sched_getaffinity(0, sizeof(ours), &ours) == 0 ? (uint64_t)CPU_COUNT(&ours) : VM_CPUS_MAX;
	/* With more, the emulator can trip a kernel that is patching its own code. */
	most = is_emulated(config) ? 1 : lesser(most, VM_CPUS_MAX);
	struct optional_u64 installed = { true, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) };
	return (struct vmm_machine){
		.emulated = is_emulated(config),
		.cpus = (uint32_t)(cpus > 0 ? lesser(cpus, most) : most),
		.memory_mib = (uint32_t)(lesser(vm_guest_memory(memory), vm_guest_memory(installed)) >> 20),
	};
}

/* Rounded up; the host's cgroup holds the VMM to the fraction. */
static uint64_t cpus_of(const struct spec_cpu *cpu)
{
	struct optional_u64 count = { 0 };
	uint64_t period = cpu->period.set && cpu->period.value > 0 ? cpu->period.value : CPU_PERIOD_US;
	if (cpu->quota.set && cpu->quota.value > 0)
		count = (struct optional_u64){ true, ((uint64_t)cpu->quota.value - 1) / period + 1 };
	struct bitmap set;
	struct error ignored;
	if (cpu->cpus && number_parse_bitmap(cpu->cpus, &set, &ignored) == 0 && bitmap_count(&set) > 0)
		count = lower_limit(count, (struct optional_u64){ true, bitmap_count(&set) });
	return count.value;
}

static const struct field boot_fields[] = {
	{ FIELD("emulated", struct vmm_boot, machine.emulated), .required = true },
	{ FIELD("cpus", struct vmm_boot, machine.cpus), .required = true },
	{ FIELD("memory_mib", struct vmm_boot, machine.memory_mib), .required = true },
	{ FIELD("restore", struct vmm_boot, restore), .required = true },
	{ .key = VM_LAYOUT_KEY },
	{ 0 },
};

/* The host's device is closed to the ids that root maps into a sandbox, so root makes one that only the shell has. */
static int add_kvm(struct level_launch *launch, const char *mount_label, struct monitor_kit *kit, struct error *err)
{
	if (host_is_unprivileged(launch->host)) {
		*LIST_PUSH(launch->arena, kit->files) =
			(struct shell_file){ SHELL_FILE_DEVICE, VMM_KVM_DEVICE, VMM_KVM_DEVICE };
		return 0;
	}
	struct lsm_labels labels;
	TRY(lsm_prepare(launch->arena, NULL, mount_label, &labels, err));
	struct strings data = { 0 };
	*LIST_PUSH(launch->arena, data) = "mode=777";
	*LIST_PUSH(launch->arena, data) = "size=4k";
	lsm_add_mount_label(launch->arena, &labels, &data);
	const char *name = path_name(VMM_KVM_DEVICE);
	int fd = mount_new("tmpfs", "tmpfs", data, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, err);
	TRY(fd);
	kit->devices_fd = launch->fds[DEVICES_FD] = fd;
	if (mknodat(fd, name, S_IFCHR, makedev(MISC_MAJOR, KVM_MINOR)) < 0 || fchmodat(fd, name, 0666, 0) < 0)
		return error_from_errno(err, "make the VMM's " VMM_KVM_DEVICE);
	return 0;
}

static int equip(struct level_launch *launch, struct sandbox_request *request, struct error *err)
{
	const struct plan *plan = request->plan;
	AUTO_VMM_STORE struct vmm_store store = VMM_STORE_NONE;
	AUTO_BOOT struct vmm_boot boot = VMM_BOOT_NONE;
	boot.program = launch->program;
	boot.machine = vm_machine_for(launch->config, plan->guest.memory, cpus_of(&plan->cgroup.resources.cpu));
	TRY(open_store(launch->arena, launch->config, launch->host, &store, err));
	TRY(vmm_boot_open(&store, vm_wants_snapshots(launch->config), &boot, err));
	launch->fds[IMAGE_FD] = fd_take(&boot.image_fd);
	launch->fds[EXTRA_FD] = fd_take(&boot.extra_fd);

	/* CAP_SETPCAP lets the VMM give up the rest for good. */
	struct monitor_kit kit = { .capabilities = VMM_FILE_CAPABILITIES | 1U << CAP_SETPCAP };
	kit.capabilities |= request->process->spec.capabilities->bounding & 1U << CAP_NET_BIND_SERVICE;
	if (!boot.machine.emulated)
		TRY(add_kvm(launch, plan->spec.mount_label, &kit, err));
	struct json_writer writer = { .text.arena = launch->arena };
	json_begin_object(&writer, NULL);
	json_put_bool(&writer, "emulated", boot.machine.emulated);
	json_put_u64(&writer, "cpus", boot.machine.cpus);
	json_put_u64(&writer, "memory_mib", boot.machine.memory_mib);
	json_put_bool(&writer, "restore", boot.restore);
	vm_layout_put(&writer, VM_LAYOUT_KEY, request, &kit.files);
	json_end_object(&writer);
	kit.settings = json_written(&writer);
	return monitor_equip(launch, &kit, request, err);
}

const struct level_kind level_vm = { .find = find, .amend = amend, .equip = equip };

/* The caller could use it, but we have the sandbox's ids and label. Root's own device is open to every id. */
static int check_kvm(bool own_device, struct error *err)
{
	if (faccessat(AT_FDCWD, VMM_KVM_DEVICE, R_OK | W_OK, AT_EACCESS) == 0)
		return 0;
	error_from_errno(err, "use " VMM_KVM_DEVICE " in the sandbox");
	if (own_device)
		return error_hint(err, "SELinux's policy, or the cgroups above the container's, must allow it");
	return error_hint(err, "a rootless engine drops your groups, so give the container's root an ACL, as with "
	                       "`setfacl -m u:USER:rw " VMM_KVM_DEVICE "`");
}

int vm_start(struct arena *arena, const char *program, struct bytes settings, int fds[LEVEL_FDS_MAX], struct vmm *out,
             struct error *err)
{
	AUTO_BOOT struct vmm_boot boot = { .program = program,
		                           .image_fd = fd_take(&fds[IMAGE_FD]),
		                           .extra_fd = fd_take(&fds[EXTRA_FD]) };
	bool own_device = fds[DEVICES_FD] >= 0;
	fd_close(&fds[DEVICES_FD]);
	struct cursor top = { .arena = arena, .err = err, .mode = DECODE_STRICT };
	if (json_parse(arena, settings, JSON_STRICT, &top.json, err) < 0 || decode_object(&top, boot_fields, &boot) < 0)
		return error_wrap(err, "the microVM's settings");

	if (!boot.machine.emulated)
		TRY(check_kvm(own_device, err));

	struct vmm_shares shares = { SHELL_GUEST, VM_SHARES };
	if (access(VM_SHARES, F_OK) < 0) {
		shares.writable = NOTHING_SHARED;
		if (mkdir(NOTHING_SHARED, 0500) < 0)
			return error_from_errno(err, "make " NOTHING_SHARED);
	}
	return vmm_start(&boot, shares, out, err);
}
