#include "shim/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "shim/heap.h"

#define WORKERS_MAX 1024

struct worker {
	struct worker *next;
	pid_t pid;
	int report_fd;
	void (*done)(void *context, struct worker_report *report);
	void *context;
};

static void clear_fds(struct worker_report *report)
{
	FOR_EACH_IN_TABLE(fd, report->fds)
		*fd = -1;
}

int workers_init(struct workers *workers, struct error *err)
{
	struct rlimit given;
	if (getrlimit(RLIMIT_NOFILE, &given) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ given.rlim_max, given.rlim_max }) < 0)
		return error_from_errno(err, "raise the shim's limit on open files");
	*workers = (struct workers){ .open_files = given };
	return 0;
}

static int isolate(struct arena *arena, const struct work *work, int report_fd, pid_t shim, struct error *err)
{
	/* Whoever clears up after a dead shim must not race with its workers. */
	if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0 || getppid() != shim)
		return error_set(err, ESRCH, "the shim has ended");
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	/* A copy of another process's pipe would keep its reader from seeing the end. */
	int *keep = arena_alloc(arena, work->keep_count + 1, sizeof(int));
	for (size_t index = 0; index < work->keep_count; index++)
		keep[index] = work->keep_fds[index];
	keep[work->keep_count] = report_fd;
	return fd_close_from(STDERR_FILENO + 1, keep, work->keep_count + 1, err);
}

/* Each descriptor goes in a message of one byte, its index; the report itself goes last. */
_Noreturn static void be_worker(const struct workers *workers, const struct work *work, int report_fd, pid_t shim)
{
	struct arena arena = { 0 };
	struct worker_report report = { 0 };
	clear_fds(&report);
	report.result = isolate(&arena, work, report_fd, shim, &report.err);
	if (report.result == 0 && setrlimit(RLIMIT_NOFILE, &workers->open_files) < 0)
		report.result = error_from_errno(&report.err, "restore the limit on open files");
	if (report.result == 0)
		report.result = work->run(&arena, work->input, &report, &report.err);
	for (size_t index = 0; index < REPORT_FD_COUNT; index++)
		if (report.fds[index] >= 0 &&
		    fd_send(report_fd, report.fds[index], &(uint8_t){ (uint8_t)index }, 1) < 0)
			_exit(1);
	_exit(fd_send(report_fd, -1, &report, sizeof(report)) < 0);
}

int worker_start(struct workers *workers, const struct work *work, struct error *err)
{
	if (workers->count == WORKERS_MAX)
		return error_set(err, ENOBUFS, "%d calls are in progress, which is the limit", WORKERS_MAX);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(err, "make a socket for a worker");
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t shim = getpid();
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(err, "start a worker");
	if (pid == 0)
		be_worker(workers, work, theirs, shim);

	struct worker *worker = HEAP_NEW(struct worker);
	*worker = (struct worker){ workers->first, pid, fd_take(&ours), work->done, work->context };
	workers->first = worker;
	workers->count++;
	return 0;
}

static void read_report(int report_fd, int status, struct worker_report *report)
{
	int fds[REPORT_FD_COUNT] = { -1, -1, -1 };
	ssize_t size;
	do {
		AUTO_CLOSE int fd = -1;
		size = fd_receive(report_fd, &fd, report, sizeof(*report));
		uint8_t index = size == 1 ? *(uint8_t *)report : REPORT_FD_COUNT;
		if (index < REPORT_FD_COUNT)
			fds[index] = fd_take(&fd);
	} while (size == 1);

	if (size != sizeof(*report)) {
		AUTO_ARENA struct arena arena = { 0 };
		*report = (struct worker_report){ 0 };
		report->result = error_set(&report->err, EIO, "the shim's worker ended without a report: %s",
		                           process_describe_status(&arena, status));
	}
	memcpy(report->fds, fds, sizeof(fds));
}

/* False if `pid` is no worker. */
static bool finish(struct workers *workers, pid_t pid, int status)
{
	struct worker **link = &workers->first;
	while (*link && (*link)->pid != pid)
		link = &(*link)->next;
	struct worker *worker = *link;
	if (!worker)
		return false;
	*link = worker->next;
	workers->count--;

	struct worker_report report;
	read_report(worker->report_fd, status, &report);
	fd_close(&worker->report_fd);
	worker->done(worker->context, &report);
	FOR_EACH_IN_TABLE(fd, report.fds)
		fd_close(fd);
	free(worker);
	return true;
}

static void finish_those_that_ended(struct workers *workers)
{
	for (struct worker *worker = workers->first, *next; worker; worker = next) {
		next = worker->next;
		int status;
		if (waitpid(worker->pid, &status, WNOHANG) > 0)
			finish(workers, worker->pid, status);
	}
}

void workers_reap(struct workers *workers, void (*ended)(void *context, pid_t pid, int status), void *context)
{
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (finish(workers, pid, status))
			continue;
		/* The kernel hands a process's children on, and makes it waitable, in one step. */
		finish_those_that_ended(workers);
		ended(context, pid, status);
	}
}
