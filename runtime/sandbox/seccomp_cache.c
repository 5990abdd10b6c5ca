#include "sandbox/seccomp_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "sandbox/seccomp_generated.h"

#define FORMAT "rbseccp1"
#define KEY_MAX ((size_t)1024 * 1024)

/* Followed by the instructions, then the whole key: a hash only picks the file. */
struct header {
	char format[sizeof(FORMAT) - 1];
	uint64_t count;
	uint64_t checksum; /* of the instructions */
};

/* Each step can be undone, so a change within one word always changes the result. */
static uint64_t hash(const void *data, size_t size)
{
	uint64_t state = size;
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;
		if (size - at >= sizeof(word))
			memcpy(&word, (const char *)data + at, sizeof(word));
		else
			memcpy(&word, (const char *)data + at, size - at);
		state = (state ^ word) * 0x9e3779b97f4a7c15;
		state ^= state >> 29;
	}
	return state;
}

/* With no `data`, it only measures. */
struct key_writer {
	char *data;
	size_t size;
};

static void add_bytes(struct key_writer *key, const void *data, size_t size)
{
	if (key->data)
		memcpy(key->data + key->size, data, size);
	key->size += size;
}

static void add_number(struct key_writer *key, uint64_t number)
{
	add_bytes(key, &number, sizeof(number));
}

static void add_string(struct key_writer *key, const char *string)
{
	add_bytes(key, string, strlen(string) + 1);
}

static void add_strings(struct key_writer *key, struct strings strings)
{
	add_number(key, strings.count);
	FOR_EACH(string, strings)
		add_string(key, *string);
}

static void add_bundle(struct key_writer *key, const struct spec_seccomp *bundle)
{
	add_number(key, bundle->default_action);
	add_number(key, bundle->architectures.count);
	FOR_EACH(token, bundle->architectures)
		add_number(key, *token);
	FOR_EACH(rule, bundle->rules) {
		add_strings(key, rule->names);
		add_number(key, rule->action);
		add_number(key, rule->arguments.count);
		FOR_EACH(argument, rule->arguments) {
			add_number(key, argument->index);
			add_number(key, argument->op);
			add_number(key, argument->value);
			add_number(key, argument->value_two);
		}
	}
}

static void add_plan(struct key_writer *key, const struct seccomp_plan *plan)
{
	add_string(key, seccomp_build_id);
	add_string(key, plan->allow_list ? plan->allow_list : "");
	add_strings(key, plan->only);
	add_strings(key, plan->allow);
	add_strings(key, plan->deny);
	add_number(key, plan->notify);
	add_number(key, plan->notify_writes);
	if (plan->bundle)
		add_bundle(key, plan->bundle);
}

struct bytes seccomp_cache_key(struct arena *arena, const struct seccomp_plan *plan)
{
	/* Measured first: on a hit, faulting in the pages of a growing buffer would cost more than all the rest. */
	struct key_writer key = { 0 };
	add_plan(&key, plan);
	key = (struct key_writer){ .data = arena_alloc(arena, key.size, 1) };
	add_plan(&key, plan);
	return (struct bytes){ key.data, key.size };
}

struct bytes seccomp_cache_encode(struct arena *arena, struct bytes key, struct bpf_code code)
{
	size_t size = code.count * sizeof(*code.items);
	struct header header = { .count = code.count, .checksum = hash(code.items, size) };
	memcpy(header.format, FORMAT, sizeof(header.format));
	struct text file = { .arena = arena };
	text_add_bytes(&file, &header, sizeof(header));
	text_add_bytes(&file, code.items, size);
	text_add_bytes(&file, key.data, key.size);
	return (struct bytes){ file.data, file.size };
}

bool seccomp_cache_decode(struct bytes file, struct bytes key, struct bpf_code *out)
{
	struct header header;
	if (file.size < sizeof(header))
		return false;
	memcpy(&header, file.data, sizeof(header));
	if (memcmp(header.format, FORMAT, sizeof(header.format)) != 0 || header.count == 0 ||
	    header.count > BPF_MAXINSNS)
		return false;

	const char *instructions = file.data + sizeof(header);
	size_t size = header.count * sizeof(struct sock_filter);
	if (file.size != sizeof(header) + size + key.size || memcmp(instructions + size, key.data, key.size) != 0 ||
	    hash(instructions, size) != header.checksum)
		return false;
	*out = (struct bpf_code){ (const void *)instructions, header.count };
	return true;
}

static const char *entry_name(struct arena *arena, struct bytes key)
{
	return arena_printf(arena, "%016" PRIx64, hash(key.data, key.size));
}

/* Whoever can write here chooses the filter, so the folder is checked, and then used, by descriptor. */
static int open_private(const char *cache)
{
	AUTO_CLOSE int fd = open(cache, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 0077))
		return -1;
	return fd_take(&fd);
}

bool seccomp_cache_find(struct arena *arena, const char *cache, struct bytes key, struct bpf_code *out)
{
	AUTO_CLOSE int cache_fd = key.size <= KEY_MAX ? open_private(cache) : -1;
	if (cache_fd < 0)
		return false;
	AUTO_CLOSE int fd = openat(cache_fd, entry_name(arena, key), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	size_t limit = sizeof(struct header) + BPF_MAXINSNS * sizeof(struct sock_filter) + key.size;
	if (fd < 0 || fstat(fd, &status) < 0 || (size_t)status.st_size > limit)
		return false;

	char *data = arena_alloc(arena, (size_t)status.st_size, 1);
	ssize_t size = read(fd, data, (size_t)status.st_size);
	return size > 0 && seccomp_cache_decode((struct bytes){ data, (size_t)size }, key, out);
}

/* Removes the oldest file if the folder is full, and says whether it did. */
static bool evict(struct arena *arena, int cache_fd)
{
	AUTO_CLOSEDIR DIR *directory = fd_open_directory(cache_fd, ".");
	const char *oldest = NULL;
	time_t oldest_time = 0;
	size_t count = 0;
	for (struct dirent *entry; directory && (entry = fd_next_entry(directory));) {
		struct stat status;
		/* Only our entries and their drafts, should the folder hold anything else. */
		if (strspn(entry->d_name, "0123456789abcdef") != 16 ||
		    fstatat(cache_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(status.st_mode))
			continue;
		if (count++ == 0 || status.st_mtime < oldest_time) {
			oldest = arena_strdup(arena, entry->d_name);
			oldest_time = status.st_mtime;
		}
	}
	return count >= SECCOMP_CACHE_ENTRIES_MAX && unlinkat(cache_fd, oldest, 0) == 0;
}

void seccomp_cache_store(const char *cache, struct bytes key, struct bpf_code code)
{
	struct error ignored;
	if (key.size > KEY_MAX || file_make_directories(AT_FDCWD, cache, 0700, &ignored) < 0)
		return;
	AUTO_CLOSE int cache_fd = open_private(cache);
	if (cache_fd < 0)
		return;

	AUTO_ARENA struct arena arena = { 0 };
	while (evict(&arena, cache_fd))
		continue;
	/* A full disk costs the next start some time, and nothing else. */
	if (file_replace(cache_fd, entry_name(&arena, key), seccomp_cache_encode(&arena, key, code), 0600, &ignored) <
	    0)
		return;
}
