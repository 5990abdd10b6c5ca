/* `state` and `list`: what is known of containers, with runc's keys and columns in runc's order. */
#include <pwd.h>

#include "cli/invocation.h"

#define COLUMN_MIN_WIDTH 9
#define COLUMN_GAP 3

struct row {
	const char *cells[6];
};

struct listing {
	bool json;
	struct json_writer writer;
	LIST(struct row) rows;
};

static pid_t live_pid(const struct container *container, enum container_status status)
{
	return status == STATUS_STOPPED ? 0 : container->pid;
}

static void write_state(struct json_writer *writer, const struct container *container, const char *owner)
{
	enum container_status status = container_status(container);
	json_begin_object(writer, NULL);
	json_put_string(writer, "ociVersion", container->oci_version);
	json_put_string(writer, "id", container->id);
	json_put_i64(writer, "pid", live_pid(container, status));
	json_put_string(writer, "status", container_status_name(status));
	json_put_string(writer, "bundle", container->bundle);
	json_put_string(writer, "rootfs", container->rootfs);
	json_put_string(writer, "created", container->created);
	if (container->annotations.count > 0) {
		json_begin_object(writer, "annotations");
		FOR_EACH(pair, container->annotations)
			json_put_string(writer, pair->key, pair->value);
		json_end_object(writer);
	}
	json_put_string(writer, "owner", owner);
	json_end_object(writer);
}

static int run_state(const struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(container_peek(call->arena, &call->runtime, call->arguments->operands.items[0], &container, err));
	struct json_writer writer = { .text.arena = call->arena, .indent = true };
	/* Engines call this often, and looking up a user may load libraries or ask a server. */
	write_state(&writer, &container, "");
	return print_json(&writer, err);
}

static const char *user_name(struct arena *arena, uid_t uid)
{
	const struct passwd *user = getpwuid(uid);
	return user ? arena_strdup(arena, user->pw_name) : arena_printf(arena, "#%u", uid);
}

static void list_one(const struct invocation *call, const char *id, struct listing *listing)
{
	AUTO_ARENA struct arena scratch = { 0 };
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	struct error err;
	int result = container_peek(&scratch, &call->runtime, id, &container, &err);
	if (result < 0) {
		/* One that was deleted just now is no news, and one that is damaged must not hide the rest. */
		if (result != -ENOENT)
			log_warning(call->runtime.log, "load container %s: %s", id, err.message);
		return;
	}

	struct arena *arena = call->arena;
	const char *owner = user_name(arena, container.owner);
	if (listing->json) {
		write_state(&listing->writer, &container, owner);
		return;
	}
	enum container_status status = container_status(&container);
	*LIST_PUSH(arena, listing->rows) = (struct row){ {
		id,
		arena_printf(arena, "%d", live_pid(&container, status)),
		container_status_name(status),
		arena_strdup(arena, text_printable(&scratch, container.bundle)),
		arena_strdup(arena, text_printable(&scratch, container.created)),
		owner,
	} };
}

static void write_table(struct text *text, const struct listing *listing)
{
	static const struct row heading = { { "ID", "PID", "STATUS", "BUNDLE", "CREATED", "OWNER" } };
	size_t widths[COUNT_OF(heading.cells)];
	size_t last = COUNT_OF(widths) - 1;
	for (size_t column = 0; column < last; column++) {
		widths[column] = COLUMN_MIN_WIDTH;
		FOR_EACH(row, listing->rows)
			if (strlen(row->cells[column]) > widths[column])
				widths[column] = strlen(row->cells[column]);
	}
	for (size_t line = 0; line <= listing->rows.count; line++) {
		const struct row *row = line == 0 ? &heading : &listing->rows.items[line - 1];
		for (size_t column = 0; column < last; column++)
			text_printf(text, "%-*s", (int)widths[column] + COLUMN_GAP, row->cells[column]);
		text_printf(text, "%s\n", row->cells[last]);
	}
}

static int run_list(const struct invocation *call, struct error *err)
{
	struct strings ids;
	TRY(container_list(call->arena, &call->runtime, &ids, err));
	bool quiet = arguments_switch(call->arguments, "quiet");
	struct listing listing = {
		.json = !quiet && arguments_chose(call->arguments, "format", "json"),
		.writer.text.arena = call->arena,
	};
	json_begin_array(&listing.writer, NULL);
	FOR_EACH(id, ids)
		list_one(call, *id, &listing);
	json_end_array(&listing.writer);
	if (listing.json)
		return print_json(&listing.writer, err);

	struct text text = { .arena = call->arena };
	if (quiet)
		FOR_EACH(row, listing.rows)
			text_printf(&text, "%s\n", row->cells[0]);
	else
		write_table(&text, &listing);
	return print_text(&text, err);
}

const struct command command_state = {
	.name = "state",
	.summary = "show a container's state, as JSON",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_state,
};

static const struct flag list_flags[] = {
	{ "format", 'f', "table|json", "how to print the list (default: table)", COMPLETE_NOTHING },
	{ "quiet", 'q', NULL, "print only the ids", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_list = {
	.name = "list",
	.summary = "list the containers under --root",
	.flags = { list_flags },
	.run = run_list,
};
