#include "task/image_reference.h"

#include <limits.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER
#define REPOSITORY_MAX 255
#define TAG_MAX 128
#define HUB "docker.io"

static const char *const local_prefixes[] = { "oci:", "oci-archive:", "docker-archive:" };
static const char *const archive_endings[] = { ".tar", ".tgz", ".tar.gz", ".tar.zst", ".tar.xz", ".tar.bz2" };

static bool consists_of(const char *text, const char *allowed)
{
	return *text && text[strspn(text, allowed)] == '\0';
}

bool image_digest_is_valid(const char *text)
{
	return starts_with(text, DIGEST_PREFIX) && strlen(image_digest_digits(text)) == DIGEST_HEX_SIZE &&
	       consists_of(image_digest_digits(text), DIGITS "abcdef");
}

/* Ends the text at `separator`, which may be NULL, and returns what followed it. */
static const char *cut(char *separator)
{
	if (!separator)
		return NULL;
	*separator = '\0';
	return separator + 1;
}

static bool repository_is_valid(const char *path)
{
	if (strlen(path) > REPOSITORY_MAX || !consists_of(path, LOWER "._-/"))
		return false;
	for (const char *part = path;; part++) {
		size_t size = strcspn(part, "/");
		if (size == 0 || !strchr(LOWER, part[0]) || !strchr(LOWER, part[size - 1]))
			return false;
		part += size;
		if (!*part)
			return true;
	}
}

const char *image_full_name(struct arena *arena, const char *text)
{
	char *rest = arena_strdup(arena, text);
	const char *digest = cut(strchr(rest, '@'));
	const char *last_slash = strrchr(rest, '/');
	const char *tag = cut(strchr(last_slash ? last_slash : rest, ':'));

	const char *registry = HUB;
	const char *path = rest;
	size_t first = strcspn(rest, "/");
	if (rest[first] && (strcspn(rest, ".:") < first || starts_with(rest, "localhost/"))) {
		path = cut(rest + first);
		registry = streq(rest, "index." HUB) ? HUB : rest;
	}
	if (streq(registry, HUB) && !strchr(path, '/'))
		path = arena_printf(arena, "library/%s", path);

	if (!consists_of(registry, LETTERS ".-:[]") || strlen(registry) > REPOSITORY_MAX ||
	    strchr(".-:", registry[0]) || !repository_is_valid(path) || (digest && !image_digest_is_valid(digest)) ||
	    (tag && (!consists_of(tag, LETTERS "._-") || strlen(tag) > TAG_MAX || strchr(".-", tag[0]))))
		return NULL;
	/* Beside a digest, a tag is only a comment. */
	if (digest)
		return arena_printf(arena, "%s/%s@%s", registry, path, digest);
	return arena_printf(arena, "%s/%s:%s", registry, path, tag ? tag : "latest");
}

/* A name with a tag or a digest is never a path, so no file in a workspace can stand in for `debian:12`. */
static bool is_path(struct arena *arena, const char *text, const char *directory)
{
	if (text[0] == '/' || text[0] == '.')
		return true;
	if (strpbrk(text, ":@"))
		return false;
	size_t size = strlen(text);
	FOR_EACH_IN_TABLE(ending, archive_endings)
		if (size > strlen(*ending) && streq(text + size - strlen(*ending), *ending))
			return true;
	return access(arena_printf(arena, "%s/%s/oci-layout", directory, text), F_OK) == 0;
}

static struct image_reference local(struct arena *arena, const char *directory, const char *path, const char *tag)
{
	const char *location = path_absolute(arena, directory, path);
	if (!tag || !*tag)
		return (struct image_reference){ IMAGE_LOCAL, location, NULL, location };
	return (struct image_reference){ IMAGE_LOCAL, location, tag, arena_printf(arena, "%s:%s", location, tag) };
}

int image_reference_parse(struct arena *arena, const char *text, const char *directory, struct image_reference *out,
                          struct error *err)
{
	if (!*text || strlen(text) >= PATH_MAX)
		return error_set(err, EINVAL, "the name is %s", *text ? "too long" : "empty");
	FOR_EACH_IN_TABLE(prefix, local_prefixes) {
		if (!starts_with(text, *prefix))
			continue;
		char *path = arena_strdup(arena, text + strlen(*prefix));
		const char *tag = cut(strchr(path, ':'));
		if (!*path)
			return error_set(err, EINVAL, "expected %sPATH[:TAG]", *prefix);
		*out = local(arena, directory, path, tag);
		return 0;
	}
	if (is_path(arena, text, directory)) {
		*out = local(arena, directory, text, NULL);
		return 0;
	}

	const char *name = image_full_name(arena, starts_with(text, "docker://") ? text + strlen("docker://") : text);
	if (!name)
		return error_set(
			err, EINVAL,
			"expected [REGISTRY/]name[:TAG][@sha256:DIGEST] with the name in lower case, or a path "
			"that starts with / or ./");
	*out = (struct image_reference){ IMAGE_REGISTRY, name, NULL, name };
	return 0;
}
