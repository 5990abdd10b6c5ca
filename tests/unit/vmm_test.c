#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "isolated.h"
#include "levels/vm.h"
#include "policy/vm_size.h"
#include "vmm/backend.h"
#include "vmm/initramfs.h"
#include "vmm/kernel.h"
#include "vmm/memory.h"
#include "vmm/qmp.h"

#define MIB ((uint64_t)1 << 20)

static struct strings arguments_for(struct arena *arena, bool emulated, bool restore)
{
	struct vmm_launch launch = { { emulated, 2, 768 }, { "/guest", "/a,readonly=off" }, restore, 2000000 };
	return vmm_qemu.arguments(arena, &launch);
}

static void kvm_differs_from_emulation_in_accelerator_cpu_and_clock(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct strings kvm = arguments_for(&arena, false, false), emulated = arguments_for(&arena, true, false);
	assert_int_equal(kvm.count, emulated.count);
	struct text differing = { .arena = &arena };
	for (size_t i = 1; i < kvm.count; i++) {
		if (streq(kvm.items[i - 1], "-append"))
			assert_string_equal(
				emulated.items[i],
				arena_printf(&arena, "%s tsc=reliable tsc_early_khz=2000000", kvm.items[i]));
		else if (!streq(kvm.items[i], emulated.items[i]))
			text_printf(&differing, "%s %s;", kvm.items[i - 1], kvm.items[i]);
	}
	assert_string_equal(text_string(&differing), "-accel kvm;-cpu host,-vmx,-svm,pmu=off;");
}

static void a_guest_has_only_its_channel_and_shares_whatever_their_paths_hold(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	for (int variant = 0; variant < 4; variant++) {
		bool restore = variant & 2;
		struct strings words = arguments_for(&arena, variant & 1, restore);
		struct text devices = { .arena = &arena };
		for (size_t i = 1; i < words.count; i++)
			if (streq(words.items[i - 1], "-device"))
				text_printf(&devices, "%.*s ", (int)strcspn(words.items[i], ","), words.items[i]);
		assert_string_equal(text_string(&devices),
		                    "virtio-serial-device virtserialport virtio-9p-device virtio-9p-device ");
		const char *line = text_join(&arena, words, " ");
		assert_contains(line, "-nodefaults -no-user-config -no-reboot -display none -nic none -sandbox on,");
		assert_contains(line, "readonly=on,path=/guest ");
		assert_contains(line, "path=/a,,readonly=off ");
		assert_true(strings_contain(words, "-incoming") == restore &&
		            strings_contain(words, "-kernel") != restore);
	}
}

static void a_guest_has_room_for_its_workload_and_kernel_in_few_sizes(void **state)
{
	(void)state;
	uint64_t seed = 8;
	for (int round = 0; round < 10000; round++) {
		uint64_t limit = random_next(&seed) >> (1 + random_below(&seed, 50));
		uint64_t size = vm_guest_memory((struct optional_u64){ true, limit });
		assert_true(size % (128 * MIB) == 0 && size >= limit + limit / 32 + 128 * MIB);
		assert_true(size < limit + limit / 32 + 256 * MIB);
	}
	assert_int_equal(vm_guest_memory((struct optional_u64){ 0 }), 4352 * MIB);
}

static void a_machine_is_no_larger_than_the_host(void **state)
{
	(void)state;
	struct levels_config config = { 0 };
	struct vmm_machine most = vm_machine_for(&config, (struct optional_u64){ true, INT64_MAX }, UINT64_MAX);
	uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	assert_false(most.emulated);
	assert_in_range(most.memory_mib * MIB, installed, installed + installed / 32 + 256 * MIB);
	assert_in_range(most.cpus, 1, sysconf(_SC_NPROCESSORS_ONLN));
	assert_int_equal(vm_machine_for(&config, (struct optional_u64){ 0 }, 0).cpus, most.cpus);
	assert_int_equal(vm_machine_for(&config, (struct optional_u64){ 0 }, 1).cpus, 1);
	config.vm.accelerator = VM_ACCELERATOR_EMULATION;
	assert_int_equal(vm_machine_for(&config, (struct optional_u64){ 0 }, 8).cpus, 1);
}

static void memory_is_copied_whole_and_its_zeroes_take_no_room(void **state)
{
	(void)state;
	enum {
		PAGES = 64,
		PAGE = 4096
	};
	static char model[PAGES * PAGE], copied[PAGES * PAGE];
	uint64_t seed = 9;
	for (int round = 0; round < 50; round++) {
		AUTO_CLOSE int guest = memory_create("guest", sizeof(model));
		AUTO_CLOSE int saved = memory_create("saved", 0);
		AUTO_CLOSE int restored = memory_create("restored", sizeof(model));
		memset(model, 0, sizeof(model));
		long used = 0;
		for (size_t at = 0; at < sizeof(model); at += PAGE) {
			size_t kind = random_below(&seed, 3); /* untouched, zeroes, or one byte */
			model[at + random_below(&seed, PAGE)] = (char)(kind == 2);
			used += kind == 2;
			assert_true(kind == 0 || pwrite(guest, model + at, PAGE, (off_t)at) == PAGE);
		}
		assert_int_equal(memory_copy_thinly(guest, saved), 0);
		assert_int_equal(memory_copy(saved, restored), 0);
		assert_int_equal(pread(restored, copied, sizeof(copied), 0), sizeof(copied));
		assert_memory_equal(copied, model, sizeof(model));
		struct stat status;
		assert_int_equal(fstat(saved, &status), 0);
		assert_true(status.st_size == sizeof(model) && status.st_blocks * 512 == used * PAGE);
	}
}

static void the_packages_and_modules_that_a_kernel_needs_are_found(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct strings packages = kernel_package_needs(
		&arena,
		"Package: a\nPre-Depends: linux-image-no\nDepends: kmod, linux-base (>= 4), linux-binary-6.19+deb14 "
		"(= 1),linux-modules-6.19 | linux-modules-other\nRecommends: linux-image-neither\n");
	assert_string_equal(text_join(&arena, packages, " "), "linux-binary-6.19+deb14 linux-modules-6.19");
	static const char module[] = "license=GPL\0softdepends=no\0depends=9pnet,virtio-ring\0name=x";
	assert_string_equal(
		text_join(&arena, kernel_module_needs(&arena, (struct bytes){ module, sizeof(module) }), " "),
		"9pnet virtio_ring");
	assert_string_equal(kernel_module_name(&arena, "kernel/a.b/crc32c-intel.ko.xz"), "crc32c_intel");
}

static const char *outcome_of(struct arena *arena, const char *answers)
{
	struct error err;
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;
	assert_ok(vmm_socket_pair(&ours, &theirs, &err), err);
	assert_true(fd_write_all(theirs, answers, strlen(answers)) == 0 && shutdown(theirs, SHUT_WR) == 0);
	struct qmp qmp = { .arena = arena, .fd = ours };
	bool failed = qmp_execute(&qmp, "migrate", "{}", -1, &err) < 0 || qmp_await_migration(&qmp, &err) < 0;
	return failed ? arena_strdup(arena, err.message) : "done";
}

#define ANSWER "{\"return\": {}}\r\n"
#define EVENT(status) "{\"event\": \"MIGRATION\", \"data\": {\"status\": \"" status "\"}}\r\n"

static void a_migration_is_done_only_when_qemu_says_so(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	assert_string_equal(outcome_of(&arena, "{\"QMP\": {}}\n" ANSWER EVENT("active") EVENT("completed")), "done");
	assert_string_equal(outcome_of(&arena, EVENT("completed") ANSWER), "done");
	assert_string_equal(outcome_of(&arena, ANSWER EVENT("active")), "QEMU has ended");
	assert_string_equal(outcome_of(&arena, ANSWER EVENT("failed")), "QEMU's migration failed");
	assert_string_equal(outcome_of(&arena, "{\"error\": {\"desc\": \"no\\u001b\"}}\n"), "migrate: no\\x1b");
	assert_contains(outcome_of(&arena, "}\n"), "QEMU's answer");
	assert_contains(outcome_of(&arena, arena_printf(&arena, "%5000d", 1)), "over 4096 bytes");
}

static void an_initramfs_of_any_size_spares_the_page_of_the_firmware(void **state)
{
	(void)state;
	static const char modules[4096];
	const off_t top = 256 * MIB;
	for (size_t size = 0; size < sizeof(modules); size += 4) {
		struct error err;
		AUTO_CLOSE int fd = initramfs_make((struct bytes){ modules, size }, (struct init_files){ 0 }, &err);
		off_t length = lseek(fd, 0, SEEK_END);
		assert_true(length > (off_t)size);
		/* Where QEMU puts it. */
		off_t start = (top - 1 - length) / 4096 * 4096;
		assert_true(start + length <= top - 4096);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kvm_differs_from_emulation_in_accelerator_cpu_and_clock),
		cmocka_unit_test(a_guest_has_only_its_channel_and_shares_whatever_their_paths_hold),
		cmocka_unit_test(a_guest_has_room_for_its_workload_and_kernel_in_few_sizes),
		cmocka_unit_test(a_machine_is_no_larger_than_the_host),
		cmocka_unit_test(memory_is_copied_whole_and_its_zeroes_take_no_room),
		cmocka_unit_test(the_packages_and_modules_that_a_kernel_needs_are_found),
		cmocka_unit_test(a_migration_is_done_only_when_qemu_says_so),
		cmocka_unit_test(an_initramfs_of_any_size_spares_the_page_of_the_firmware),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
