#include "task/layer.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "base/text.h"
#include "sandbox/idmap.h"
#include "task/image_progress.h"
#include "task/layer_tar.h"

#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC)
#define REDRAW_MS 100

struct job {
	int folder_fd;
	const struct layer *layer;
	const struct task_ids *ids;
	struct tar_library library;
};

/* The child's one message. */
struct report {
	struct error error; /* its code is 0 after success */
	struct layer_budget left;
};

int layer_make_folder(int dir_fd, const char *name, const struct task_ids *ids, struct error *err)
{
	if (mkdirat(dir_fd, name, 0700) < 0)
		return error_from_errno(err, "make a folder in the image cache");
	AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fchmod(fd, 0755) < 0 || mkdirat(fd, LAYER_ROOT, 0700) < 0 ||
	    fchownat(fd, LAYER_ROOT, ids->uids.items[0].host_id, ids->gids.items[0].host_id, 0) < 0 ||
	    fchmodat(fd, LAYER_ROOT, 0755, 0) < 0)
		return error_from_errno(err, "make a folder in the image cache");
	return fd_take(&fd);
}

/* These hold in our user namespace only, so over the image's files and no others. They open read-only folders. */
static int keep_file_capabilities(struct error *err)
{
	static const cap_value_t kept[] = { CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID };
	cap_t set = cap_init();
	bool done = set && cap_set_flag(set, CAP_PERMITTED, COUNT_OF(kept), kept, CAP_SET) == 0 &&
	            cap_set_flag(set, CAP_EFFECTIVE, COUNT_OF(kept), kept, CAP_SET) == 0 && cap_set_proc(set) == 0 &&
	            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
	int result = done ? 0 : error_from_errno(err, "drop the unpacker's capabilities");
	cap_free(set);
	return result;
}

/*
 * The image is one level below our root, so that no library can take a file of the image's for its own configuration.
 * Afterwards we hold the stream and the channel, and no descriptor for a folder outside.
 */
static int confine(const struct job *job, int channel_fd, struct error *err)
{
	if (fchdir(job->folder_fd) < 0 || chroot(".") < 0) {
		error_from_errno(err, "confine the unpacker");
		return error_hint(err, "it needs a user namespace with capabilities: see `runberm check`");
	}
	const int kept[] = { job->layer->fd, channel_fd };
	TRY(fd_close_from(0, kept, COUNT_OF(kept), err));
	if (job->ids->privileged && (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0))
		return error_from_errno(err, "give the unpacker the task's ids");
	TRY(keep_file_capabilities(err));

	/* Last, since a change of ids clears it. A parent that is gone already has closed the channel. */
	struct pollfd parent = { .fd = channel_fd };
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || poll(&parent, 1, 0) != 0)
		return error_set(err, ECANCELED, "the unpacker has lost its parent");
	return 0;
}

static int fill(const struct job *job, int channel_fd, struct layer_budget *budget, struct error *err)
{
	TRY(confine(job, channel_fd, err));
	umask(0);
	AUTO_CLOSE int root_fd = open(LAYER_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (root_fd < 0)
		return error_from_errno(err, "open the folder to fill");
	return tar_unpack(&job->library, job->layer, root_fd, job->ids->privileged, budget, err);
}

_Noreturn static void be_child(const struct job *job, int channel_fd, struct layer_budget budget)
{
	char mapped;
	if (fd_read_full(channel_fd, &mapped, 1) != 1)
		_exit(1);
	struct report report = { .left = budget };
	if (fill(job, channel_fd, &report.left, &report.error) == 0)
		report.error.code = 0;
	_exit(fd_send(channel_fd, -1, &report, sizeof(report)) < 0);
}

static int release_child(const struct job *job, pid_t pid, int channel_fd, struct error *err)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (proc_fd < 0)
		return error_from_errno(err, "open /proc");
	if (idmap_write(proc_fd, pid, job->ids->uids, job->ids->gids, err) < 0)
		return error_wrap(err, "map the unpacker's ids");
	int result = fd_send(channel_fd, -1, "", 1);
	return result < 0 ? error_from_code(err, -result, "start the unpacker") : 0;
}

/* The child shares the stream's offset with us, so it needs no terminal and tells us nothing. */
static void show_progress(const struct layer *layer, int pid_fd)
{
	struct stat status;
	if (!layer->activity || fstat(layer->fd, &status) < 0)
		return;
	do
		progress_draw(layer->activity, (uint64_t)lseek(layer->fd, 0, SEEK_CUR), (uint64_t)status.st_size);
	while (!process_has_ended(pid_fd, REDRAW_MS));
	progress_clear();
}

static int take_report(pid_t pid, int channel_fd, struct layer_budget *budget, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct report report;
	ssize_t size = fd_read_full(channel_fd, &report, sizeof(report));
	int status = process_reap(pid);
	if (size != sizeof(report))
		return error_set(err, ECANCELED, "the unpacker ended early: %s",
		                 process_describe_status(&arena, status));
	if (report.error.code == 0) {
		*budget = report.left;
		return 0;
	}
	report.error.message[ERROR_MESSAGE_MAX - 1] = '\0';
	return error_set(err, report.error.code > 0 ? report.error.code : EIO, "%s",
	                 text_printable(&arena, report.error.message));
}

int layer_unpack(int folder_fd, const struct layer *layer, const struct task_ids *ids, struct layer_budget *budget,
                 struct error *err)
{
	struct job job = { .folder_fd = folder_fd, .layer = layer, .ids = ids };
	TRY(tar_load(&job.library, err));

	int pair[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_from_errno(err, "make a socket pair");
	AUTO_CLOSE int our_fd = pair[0];
	AUTO_CLOSE int child_fd = pair[1];

	AUTO_CLOSE int pid_fd = -1;
	pid_t pid = process_clone(NAMESPACES, -1, &pid_fd);
	if (pid < 0) {
		/* Not ENOSPC, which here is a limit on namespaces and no full disk. */
		error_from_code(err, -pid, "make namespaces for the unpacker");
		err->code = EPERM;
		return error_hint(err, "see `runberm check`");
	}
	if (pid == 0) {
		fd_close(&our_fd);
		be_child(&job, child_fd, *budget);
	}
	fd_close(&child_fd);

	if (release_child(&job, pid, our_fd, err) < 0) {
		process_signal(pid_fd, SIGKILL);
		process_reap(pid);
		return error_negative(-err->code);
	}
	show_progress(layer, pid_fd);
	return take_report(pid, our_fd, budget, err);
}
