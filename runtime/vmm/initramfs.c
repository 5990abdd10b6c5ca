#include "vmm/initramfs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "sandbox/executable.h"

#define FILE_MAX ((size_t)256 << 20)
#define CPIO_UNIT 4
#define GUEST_PAGE 4096

/* The first is linked. The guest's runberm loads the rest on first use. */
static const char *const libraries[] = { "libc.so.6", "libseccomp.so.2" };

static void pad(struct text *text, size_t unit)
{
	while (text->size % unit != 0)
		text_add_bytes(text, "", 1);
}

static void add_entry(struct text *text, const char *name, mode_t mode, struct bytes content)
{
	/* Inode, mode, user, group, links, time, size, four device numbers, the name's size, and a checksum. */
	text_printf(text, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0U, mode, 0U, 1U, 0U, content.size, 0U,
	            strlen(name) + 1, 0U);
	text_add_bytes(text, name, strlen(name) + 1);
	pad(text, CPIO_UNIT);
	text_add_bytes(text, content.data, content.size);
	pad(text, CPIO_UNIT);
}

void initramfs_add(struct initramfs *archive, const char *path, struct bytes content)
{
	struct arena *arena = archive->text.arena;
	const char *name = path + 1;
	for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
		const char *folder = arena_copy(arena, name, (size_t)(slash - name));
		if (!strings_contain(archive->folders, folder)) {
			*LIST_PUSH(arena, archive->folders) = folder;
			add_entry(&archive->text, folder, S_IFDIR | 0755, (struct bytes){ "", 0 });
		}
	}
	add_entry(&archive->text, name, S_IFREG | 0755, content);
}

struct bytes initramfs_finish(struct initramfs *archive)
{
	add_entry(&archive->text, "TRAILER!!!", 0, (struct bytes){ "", 0 });
	return (struct bytes){ archive->text.data, archive->text.size };
}

/* NULL is our own executable. What is loaded stays so. */
static int locate(const char *soname, struct link_map **out, struct error *err)
{
	void *handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)out) < 0)
		return error_set(err, ELIBACC, "the guest needs %s; install it (%s)", soname ? soname : "runberm",
		                 dlerror());
	return 0;
}

static void add_needs(struct arena *arena, const struct link_map *object, struct strings *sonames)
{
	const char *names = NULL;
	for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			names = (const char *)entry->d_un.d_ptr; /* NOLINT(performance-no-int-to-ptr): relocated */
	for (const ElfW(Dyn) *entry = object->l_ld; names && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED && !strings_contain(*sonames, names + entry->d_un.d_val))
			*LIST_PUSH(arena, *sonames) = names + entry->d_un.d_val;
}

int initramfs_find_init(struct arena *arena, struct init_files *out, struct error *err)
{
	struct init_files files = { 0 };
	*LIST_PUSH(arena, files) = (struct init_file){ executable_beside(arena, "runberm"), "/init" };

	/* The shim, which may be the caller, is linked with the same libraries as runberm. */
	struct strings sonames = { 0 };
	FOR_EACH_IN_TABLE(soname, libraries)
		*LIST_PUSH(arena, sonames) = *soname;
	struct link_map *object;
	TRY(locate(NULL, &object, err));
	add_needs(arena, object, &sonames);

	/* The guest has no ld.so.cache, so all but the loader go beside the C library, where it looks without one. */
	const char *folder = NULL;
	for (size_t i = 0; i < sonames.count; i++) {
		TRY(locate(sonames.items[i], &object, err));
		const char *path = path_absolute(arena, "/", object->l_name);
		folder = folder ? folder : path_parent(arena, path);
		bool is_loader = object->l_addr == getauxval(AT_BASE);
		*LIST_PUSH(arena, files) =
			(struct init_file){ path, is_loader ? path : path_absolute(arena, folder, sonames.items[i]) };
		add_needs(arena, object, &sonames);
	}
	*out = files;
	return 0;
}

int initramfs_make(struct bytes modules, struct init_files files, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct initramfs archive = { .text.arena = &arena };
	text_add_bytes(&archive.text, modules.data, modules.size);
	FOR_EACH(file, files) {
		struct bytes content;
		if (file_read(&arena, AT_FDCWD, file->source, FILE_MAX, &content, err) < 0)
			return error_wrap(err, "the guest's %s", file->destination);
		initramfs_add(&archive, file->destination, content);
	}
	initramfs_finish(&archive);
	/* QEMU loads it as high as it fits, over the ACPI tables that SeaBIOS has put in the last page. Only a size of
	 * whole pages leaves that one alone. */
	pad(&archive.text, GUEST_PAGE);
	return file_in_memory("initramfs", (struct bytes){ archive.text.data, archive.text.size }, err);
}
