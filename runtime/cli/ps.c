/* `ps`: a container's processes, as pids or as the lines of the host's ps(1) that are about them. */
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "cli/invocation.h"

#define PS_OUTPUT_MAX ((size_t)256 * 1024 * 1024)

static int spawn_ps(char **argv, int output_fd, pid_t *pid, struct error *err)
{
	posix_spawn_file_actions_t actions;
	int code = posix_spawn_file_actions_init(&actions);
	if (code != 0)
		return error_from_code(err, code, "run ps");
	code = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	if (code == 0)
		code = posix_spawnp(pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (code == 0)
		return 0;
	error_from_code(err, code, "run ps");
	return error_hint(err, "install procps, or use --format json");
}

static int read_ps(struct arena *arena, struct strings operands, struct bytes *out, struct error *err)
{
	struct strings words = { 0 };
	*LIST_PUSH(arena, words) = "ps";
	/* containerd passes an empty word when it has no options. */
	for (size_t i = 1; i < operands.count; i++)
		if (*operands.items[i])
			*LIST_PUSH(arena, words) = operands.items[i];
	if (words.count == 1)
		*LIST_PUSH(arena, words) = "-ef";

	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(err, "make a pipe for ps");
	AUTO_CLOSE int read_fd = ends[0];
	AUTO_CLOSE int write_fd = ends[1];
	pid_t pid;
	TRY(spawn_ps(arena_vector(arena, words), write_fd, &pid, err));
	fd_close(&write_fd);
	int result = file_read_fd(arena, read_fd, "the output of ps", PS_OUTPUT_MAX, out, err);
	fd_close(&read_fd);

	int status;
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_from_errno(err, "wait for ps");
	if (result == 0 && status != 0)
		return error_set(err, EINVAL, "`%s` failed", text_join(arena, words, " "));
	return result;
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static bool is_about(const char *line, size_t column, struct pid_list sorted)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct strings fields = text_split(&scratch, line, " \t");
	uint64_t number;
	struct error ignored;
	if (column >= fields.count || number_parse_u64(fields.items[column], INT_MAX, &number, &ignored) < 0)
		return false;
	pid_t pid = (pid_t)number;
	return sorted.count > 0 && bsearch(&pid, sorted.items, sorted.count, sizeof(pid), compare_pids);
}

static int print_table(const struct invocation *call, struct pid_list sorted, struct error *err)
{
	struct bytes output;
	TRY(read_ps(call->arena, call->arguments->operands, &output, err));
	struct strings lines = text_split(call->arena, output.data, "\n");
	struct strings titles = text_split(call->arena, lines.count > 0 ? lines.items[0] : "", " \t");
	size_t column = 0;
	while (column < titles.count && !streq(titles.items[column], "PID"))
		column++;
	if (column == titles.count)
		return error_set(err, EINVAL, "the output of ps has no PID column; add one, as with `-o pid,args`");

	/* A process chooses its own name, so the name must not steer the terminal. */
	struct text text = { .arena = call->arena };
	FOR_EACH(line, lines)
		if (line == lines.items || is_about(*line, column, sorted))
			text_printf(&text, "%s\n", text_printable(call->arena, *line));
	return print_text(&text, err);
}

static int run_ps(const struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));
	if (container.cgroup.hierarchies.count == 0)
		return error_set(err, ENOTSUP, "container %s has no cgroup, so its processes cannot be listed",
		                 container.id);
	struct pid_list pids;
	TRY(cgroup_list_processes(call->arena, &container.cgroup, &pids, err));
	if (pids.count > 0)
		qsort(pids.items, pids.count, sizeof(*pids.items), compare_pids);
	if (!arguments_chose(call->arguments, "format", "json"))
		return print_table(call, pids, err);

	struct json_writer writer = { .text.arena = call->arena };
	json_begin_array(&writer, NULL);
	FOR_EACH(pid, pids)
		json_put_i64(&writer, NULL, *pid);
	json_end_array(&writer);
	return print_json(&writer, err);
}

static const struct flag flags[] = {
	{ "format", 'f', "table|json", "the lines of ps, or an array of pids (default: table)", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_ps = {
	.name = "ps",
	.summary = "list a container's processes",
	.operands = "ID [PS-OPTION...]",
	.description = "The options after ID go to the host's ps; the default is -ef. Pids are the host's.",
	.flags = { flags },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.completion = COMPLETE_CONTAINER,
	.flags_first = true,
	.run = run_ps,
};
