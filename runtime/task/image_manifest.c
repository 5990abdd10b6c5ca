#include "task/image_manifest.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/path.h"
#include "task/image_config.h"
#include "task/image_reference.h"

#define LAYOUT_BLOBS "blobs/sha256/"
#define INDEX_DEPTH_MAX 8
#define LAYERS_MAX 1024

/* Of the variants of our architecture, those that every machine runs. */
static const char *const baseline_variants[] = { "v1", "v8" };

struct descriptor {
	const char *digest;
	struct optional_u64 size;
	const char *os;
	const char *architecture;
	const char *variant;
	const char *tag;
	const char *full_name; /* containerd keeps it beside the tag */
};

struct descriptors {
	struct descriptor *items;
	size_t count;
};

/* An index or a manifest, of OCI or of Docker: their fields tell them apart, so no media type is needed. */
struct document {
	struct descriptors manifests;
	struct descriptor *config;
	struct descriptors layers;
};

/* One image in the manifest.json of `docker save`. */
struct saved {
	const char *config;
	struct strings tags;
	struct strings layers;
};

static int decode_digest(const struct cursor *at, void *out)
{
	const char **digest = out;
	TRY(decode_text(at, digest));
	return image_digest_is_valid(*digest) ? 0 : decode_mismatch(at, "a SHA-256 digest");
}

static const struct field platform_fields[] = {
	{ FIELD("os", struct descriptor, os) },
	{ FIELD("architecture", struct descriptor, architecture) },
	{ FIELD("variant", struct descriptor, variant) },
	{ 0 },
};

static const struct field annotation_fields[] = {
	{ FIELD("org.opencontainers.image.ref.name", struct descriptor, tag) },
	{ FIELD("io.containerd.image.name", struct descriptor, full_name) },
	{ 0 },
};

static const struct field descriptor_fields[] = {
	{ FIELD_READ("digest", struct descriptor, digest, decode_digest), .required = true },
	{ FIELD("size", struct descriptor, size) },
	{ "platform", .fields = platform_fields },
	{ "annotations", .fields = annotation_fields },
	{ 0 },
};

static const struct field document_fields[] = {
	{ FIELD_LIST("manifests", struct document, manifests), .fields = descriptor_fields },
	{ FIELD_POINTER("config", struct document, config), .fields = descriptor_fields },
	{ FIELD_LIST("layers", struct document, layers), .fields = descriptor_fields },
	{ 0 },
};

static const struct field saved_fields[] = {
	{ FIELD_READ("Config", struct saved, config, decode_text), .required = true },
	{ FIELD("RepoTags", struct saved, tags) },
	{ FIELD("Layers", struct saved, layers) },
	{ 0 },
};

static int read_json(struct arena *arena, int folder_fd, const struct image_blob *blob, struct cursor *out,
                     struct error *err)
{
	struct bytes text;
	TRY(image_blob_read(arena, folder_fd, blob, &text, err));
	*out = (struct cursor){ .arena = arena, .err = err, .mode = DECODE_LIKE_GO };
	return json_parse(arena, text, JSON_STRICT, &out->json, err) < 0 ? error_wrap(err, "%s", blob->path) : 0;
}

static int read_document(struct arena *arena, int folder_fd, struct image_blob blob, struct document *out,
                         struct error *err)
{
	struct cursor top;
	TRY(read_json(arena, folder_fd, &blob, &top, err));
	struct document document = { 0 };
	if (decode_object(&top, document_fields, &document) < 0)
		return error_wrap(err, "%s", blob.path);
	if (document.config && document.manifests.count > 0)
		return error_set(err, EBADMSG, "%s is both an index and a manifest", blob.path);
	*out = document;
	return 0;
}

static struct image_blob blob_of(struct arena *arena, const char *folder, const struct descriptor *descriptor)
{
	const char *path = arena_printf(arena, "%s%s", folder, image_digest_digits(descriptor->digest));
	return (struct image_blob){ path, descriptor->digest, descriptor->size };
}

static int check_layer_count(size_t count, struct error *err)
{
	return count > LAYERS_MAX ? error_set(err, E2BIG, "it has more than %d layers", LAYERS_MAX) : 0;
}

static int take_manifest(struct arena *arena, const char *folder, const struct document *document,
                         struct image_manifest *out, struct error *err)
{
	if (!document->config)
		return error_set(err, EBADMSG, "its manifest names no config; only OCI and Docker schema 2 are read");
	TRY(check_layer_count(document->layers.count, err));
	*out = (struct image_manifest){ .config = blob_of(arena, folder, document->config) };
	FOR_EACH(layer, document->layers)
		*LIST_PUSH(arena, out->layers) = blob_of(arena, folder, layer);
	return 0;
}

int image_manifest_fetched(struct arena *arena, int folder_fd, const char *digest, struct image_manifest *out,
                           struct error *err)
{
	struct document document;
	struct image_blob blob = { .path = IMAGE_FETCHED_MANIFEST, .digest = digest };
	TRY(read_document(arena, folder_fd, blob, &document, err));
	return take_manifest(arena, "", &document, out, err);
}

/* `debian:12` also finds `docker.io/library/debian:12`, and so does `12`. */
static bool is_named(const char *name, const char *tag)
{
	if (!name)
		return false;
	const char *colon = strrchr(name, ':');
	if (streq(name, tag) || (colon && streq(colon + 1, tag)))
		return true;
	AUTO_ARENA struct arena arena = { 0 };
	const char *full_name = image_full_name(&arena, name), *full_tag = image_full_name(&arena, tag);
	return full_name && full_tag && streq(full_name, full_tag);
}

static int refuse_choice(const char *tag, size_t matches, const struct text *names, struct error *err)
{
	const char *known = names->size > 0 ? names->data : " none";
	if (matches > 1)
		return error_set(err, EINVAL,
		                 "it holds several images; choose one with oci:DIR:TAG or "
		                 "docker-archive:FILE:TAG (tags:%.500s)",
		                 known);
	if (tag)
		return error_set(err, ENOENT, "it holds no image tagged \"%s\" (tags:%.500s)", tag, known);
	return error_set(err, ENOENT, "it holds no image");
}

/* Leaves in `index` those that have the tag. Several may be left only if they are platforms of one image. */
static int choose_tag(struct arena *arena, struct descriptors *index, const char *tag, struct error *err)
{
	struct descriptors chosen = { 0 };
	struct text names = { .arena = arena };
	bool all_same = true, all_platforms = true;
	FOR_EACH(item, *index) {
		if (item->tag)
			text_printf(&names, " %s", item->tag);
		if (tag && !is_named(item->tag, tag) && !is_named(item->full_name, tag))
			continue;
		*LIST_PUSH(arena, chosen) = *item;
		const struct descriptor *first = chosen.items;
		bool same_tag = streq(item->tag ? item->tag : "", first->tag ? first->tag : "");
		all_same &= streq(item->digest, first->digest);
		all_platforms &= same_tag && item->architecture;
	}
	if (chosen.count == 0 || !(all_same || all_platforms))
		return refuse_choice(tag, chosen.count, &names, err);
	*index = chosen;
	return 0;
}

/* 0 if this machine cannot run it; otherwise, the higher the surer. */
static int fitness(const struct descriptor *item)
{
	if (!item->architecture)
		return 1;
	if (!streq(item->architecture, IMAGE_ARCHITECTURE) || (item->os && !streq(item->os, "linux")))
		return 0;
	FOR_EACH_IN_TABLE(variant, baseline_variants)
		if (!item->variant || streq(item->variant, *variant))
			return 3;
	return 2;
}

static int choose_platform(struct arena *arena, struct descriptors index, const struct descriptor **out,
                           struct error *err)
{
	const struct descriptor *best = NULL;
	struct text others = { .arena = arena };
	FOR_EACH(item, index) {
		if (fitness(item) > (best ? fitness(best) : 0))
			best = item;
		if (item->architecture)
			text_printf(&others, " %s/%s", item->os ? item->os : "linux", item->architecture);
	}
	if (!best)
		return error_set(err, ENOEXEC, "it has nothing for linux/" IMAGE_ARCHITECTURE ", only for%.500s",
		                 text_string(&others));
	*out = best;
	return 0;
}

static int find_in_layout(struct arena *arena, int folder_fd, const char *tag, struct image_manifest *out,
                          struct error *err)
{
	struct document document;
	TRY(read_document(arena, folder_fd, (struct image_blob){ .path = "index.json" }, &document, err));
	TRY(choose_tag(arena, &document.manifests, tag, err));
	for (unsigned depth = 0; document.manifests.count > 0; depth++) {
		if (depth == INDEX_DEPTH_MAX)
			return error_set(err, ELOOP, "its indexes nest more than %d deep", INDEX_DEPTH_MAX);
		const struct descriptor *chosen;
		TRY(choose_platform(arena, document.manifests, &chosen, err));
		TRY(read_document(arena, folder_fd, blob_of(arena, LAYOUT_BLOBS, chosen), &document, err));
	}
	return take_manifest(arena, LAYOUT_BLOBS, &document, out, err);
}

static int decode_saved(const struct cursor *at, void *out)
{
	return decode_object(at, saved_fields, out);
}

/* A file that is named by a digest must have it. Older archives name a layer by other things, so only the config. */
static struct image_blob saved_blob(struct arena *arena, const char *path, bool is_config)
{
	const char *name = path_name(path);
	if (starts_with(name, DIGEST_PREFIX))
		name = image_digest_digits(name);
	const char *digest = arena_printf(arena, DIGEST_PREFIX "%.*s", (int)strcspn(name, "."), name);
	bool promised = (is_config || starts_with(path, LAYOUT_BLOBS)) && image_digest_is_valid(digest);
	return (struct image_blob){ .path = path, .digest = promised ? digest : NULL };
}

static int find_saved(struct arena *arena, int folder_fd, const char *tag, struct image_manifest *out,
                      struct error *err)
{
	struct cursor top;
	LIST(struct saved) images = { 0 };
	TRY(read_json(arena, folder_fd, &(struct image_blob){ .path = "manifest.json" }, &top, err));
	if (decode_list(&top, decode_saved, &images, sizeof(struct saved)) < 0)
		return error_wrap(err, "manifest.json");

	const struct saved *chosen = NULL;
	size_t matches = 0;
	struct text names = { .arena = arena };
	FOR_EACH(image, images) {
		bool wanted = !tag;
		FOR_EACH(name, image->tags) {
			text_printf(&names, " %s", *name);
			wanted = wanted || is_named(*name, tag);
		}
		matches += wanted;
		chosen = wanted ? image : chosen;
	}
	if (!chosen || matches > 1)
		return refuse_choice(tag, matches, &names, err);

	TRY(check_layer_count(chosen->layers.count, err));
	*out = (struct image_manifest){ .config = saved_blob(arena, chosen->config, true) };
	FOR_EACH(path, chosen->layers)
		*LIST_PUSH(arena, out->layers) = saved_blob(arena, *path, false);
	return 0;
}

int image_manifest_find(struct arena *arena, int folder_fd, const char *tag, struct image_manifest *out,
                        struct error *err)
{
	/* Docker now writes both, and its index may list platforms that it did not save. */
	if (faccessat(folder_fd, "manifest.json", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return find_saved(arena, folder_fd, tag, out, err);
	if (faccessat(folder_fd, "index.json", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return find_in_layout(arena, folder_fd, tag, out, err);
	return error_set(err, EINVAL,
	                 "it is neither an OCI layout nor from `docker save`, for it has no index.json and no "
	                 "manifest.json; give a plain root folder to --rootfs");
}
