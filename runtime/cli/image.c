/* `image pull`, `image list` and `image prune`: the cache behind `task --image`. */
#include "task/image.h"

#include "base/clock.h"
#include "base/number.h"
#include "cli/invocation.h"
#include "task/image_reference.h"

#define SHORT_DIGEST 12

static double mebibytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

static const char *names_of(struct arena *arena, const struct image_summary *image)
{
	return image->names.count > 0 ? text_printable(arena, text_join(arena, image->names, ", ")) : "-";
}

static int run_pull(const struct invocation *call, struct error *err)
{
	FOR_EACH(reference, call->arguments->operands) {
		struct image image = IMAGE_NONE;
		TRY(image_pull(call->arena, *reference, &call->runtime.host, call->runtime.log, &image, err));
		image_close(&image);
		struct text text = { .arena = call->arena };
		text_printf(&text, "%s\n", image.digest);
		TRY(print_text(&text, err));
	}
	return 0;
}

static void write_json(struct json_writer *writer, struct image_summaries images)
{
	json_begin_array(writer, NULL);
	FOR_EACH(image, images) {
		json_begin_object(writer, NULL);
		json_put_string(writer, "digest", image->digest);
		json_put_strings(writer, "names", image->names);
		json_put_u64(writer, "size_bytes", image->size);
		json_put_string(writer, "last_used", clock_format(image->last_used).text);
		json_put_bool(writer, "in_use", image->in_use);
		json_end_object(writer);
	}
	json_end_array(writer);
}

static void write_table(struct text *text, struct image_summaries images)
{
	text_printf(text, "%-*s  %12s  %-20s  %s\n", SHORT_DIGEST, "ID", "SIZE", "LAST USED", "NAMES");
	FOR_EACH(image, images) {
		const char *used = arena_printf(text->arena, "%.19sZ", clock_format(image->last_used).text);
		text_printf(text, "%.*s  %8.1f MiB  %-20s  %s\n", SHORT_DIGEST, image_digest_digits(image->digest),
		            mebibytes(image->size), image->in_use ? "in use" : used, names_of(text->arena, image));
	}
}

static int run_list(const struct invocation *call, struct error *err)
{
	struct image_summaries images;
	TRY(image_list(call->arena, &call->runtime.host, &images, err));
	struct json_writer writer = { .text.arena = call->arena, .indent = true };
	if (arguments_chose(call->arguments, "format", "json")) {
		write_json(&writer, images);
		return print_json(&writer, err);
	}
	write_table(&writer.text, images);
	return print_text(&writer.text, err);
}

static int run_prune(const struct invocation *call, struct error *err)
{
	uint64_t unused_ms = 0;
	const char *unused_for = arguments_value(call->arguments, "unused-for");
	if (unused_for && number_parse_duration(unused_for, &unused_ms, err) < 0)
		return error_wrap(err, "--unused-for");
	struct image_summaries removed;
	TRY(image_prune(call->arena, &call->runtime.host, unused_ms, &removed, err));

	struct text text = { .arena = call->arena };
	FOR_EACH(image, removed)
		text_printf(&text, "removed %.*s (%.1f MiB): %s\n", SHORT_DIGEST, image_digest_digits(image->digest),
		            mebibytes(image->size), names_of(call->arena, image));
	return print_text(&text, err);
}

static const struct command pull = {
	.name = "pull",
	.summary = "fetch and unpack images, or bring them up to date",
	.operands = "IMAGE...",
	.description = "IMAGE is a name in a registry (debian:12), an OCI layout (oci:DIR[:TAG]), or an archive\n"
		       "(docker-archive:FILE[:TAG], oci-archive:FILE[:TAG]); a path alone will do for the last three.\n"
		       "Prints the digest of each.",
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.completion = COMPLETE_FILE,
	.run = run_pull,
};

static const struct flag list_flags[] = {
	{ "format", 'f', "table|json", "how to print the images (default: table)", COMPLETE_NOTHING },
	{ 0 },
};

static const struct command list = {
	.name = "list",
	.summary = "list the images in the cache",
	.flags = { list_flags },
	.run = run_list,
};

static const struct flag prune_flags[] = {
	{ "unused-for", 0, "TIME", "keep the images that were used within TIME, such as 7d", COMPLETE_NOTHING },
	{ 0 },
};

static const struct command prune = {
	.name = "prune",
	.summary = "remove the images that no task is using",
	.flags = { prune_flags },
	.run = run_prune,
};

static const struct command *const subcommands[] = { &pull, &list, &prune, NULL };

const struct command command_image = {
	.name = "image",
	.summary = "pull, list and prune the images of tasks",
	.subcommands = subcommands,
};
