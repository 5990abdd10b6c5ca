#include "task/outputs_changes.h"

#include <fcntl.h>

#include "base/fd.h"

int outputs_check_git(struct error *err)
{
	const char *program;
	return git_find(&program, err);
}

int outputs_write_changes(struct arena *arena, const struct workspace *workspace, int upper_fd, struct strings withhold,
                          uint64_t limit, int patch_fd, struct outputs_report *report, struct error *err)
{
	AUTO_CLOSE int host_fd = open(workspace->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (host_fd < 0)
		return error_from_errno(err, "open %s", workspace->path);
	AUTO_CLOSE int top_fd = outputs_open(upper_fd, ".");
	if (top_fd < 0)
		return error_from_code(err, -top_fd, "open what the task wrote");

	AUTO_ARENA struct arena scratch = { 0 };
	AUTO_GIT struct git git = { 0 };
	struct changes changes = {
		.git = &git,
		.allowance = { arena, report, limit, OUTPUTS_FILES_MAX },
		.host_path = workspace->path,
		.host_fd = host_fd,
		.upper_fd = top_fd,
		.hidden = workspace->hidden,
	};
	LIST_CLONE(&scratch, changes.hidden);
	text_sort(changes.hidden);
	/* In any letter case, since the patch may be applied where case makes no difference. */
	TRY(patterns_compile(&scratch, withhold, true, &changes.withhold, err));

	TRY(git_open(&scratch, &git, err));
	TRY(changes_find(&changes, err));
	return changes.list.count == 0 ? 0 : changes_write_patch(&changes, patch_fd, err);
}
