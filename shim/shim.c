#include "shim/shim.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/process.h"
#include "shim/methods.h"
#include "shim/task.h"

/* For a containerd that is away when we are asked to end, or that left us with no task and no Shutdown. */
#define PATIENCE_MS 30000
#define QUIET_MS 100

/* Each call's arena is freed, but its pages would stay ours for the pod's whole life. */
static void on_quiet(void *context)
{
	(void)context;
	malloc_trim(0);
}

static int on_call(void *context, struct arena *arena, struct caller caller, const Pb__Request *request,
                   struct error *err)
{
	struct shim *shim = context;
	reactor_timer_start(&shim->reactor, &shim->quiet, QUIET_MS);
	return methods_dispatch(shim, arena, caller, request, err);
}

static void on_child_ended(void *shim, pid_t pid, int status)
{
	shim_tasks_note_exit(shim, pid, status);
}

static void on_children(void *context)
{
	struct shim *shim = context;
	struct signalfd_siginfo signal;
	if (read(shim->children.fd, &signal, sizeof(signal)) > 0)
		workers_reap(&shim->workers, on_child_ended, shim);
	reactor_timer_start(&shim->reactor, &shim->quiet, QUIET_MS);
}

static void on_events_delivered(void *context)
{
	struct shim *shim = context;
	shim_tasks_note_delivery(shim);
	shim->reactor.done = shim->closing;
}

static void on_patience_over(void *context)
{
	struct shim *shim = context;
	if (shim->closing)
		shim->reactor.done = true;
	else if (!shim->tasks && shim->server.connection_count == 0)
		shim_close(shim);
	else if (!shim->tasks)
		reactor_timer_start(&shim->reactor, &shim->end, PATIENCE_MS);
}

void shim_close(struct shim *shim)
{
	if (shim->closing)
		return;
	shim->closing = true;
	/* In this order: once we stop listening, the name may be a new shim's. */
	unlink(shim->settings.socket_path);
	server_stop_listening(&shim->server);
	shim->reactor.done = !shim->publisher.first;
	reactor_timer_start(&shim->reactor, &shim->end, PATIENCE_MS);
}

void shim_note_idle(struct shim *shim)
{
	if (shim->dismissed)
		shim_close(shim);
	else if (!shim->closing)
		reactor_timer_start(&shim->reactor, &shim->end, PATIENCE_MS);
}

static int adopt_children(struct shim *shim, struct error *err)
{
	process_reset_signals();
	signal(SIGPIPE, SIG_IGN);
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	shim->children = (struct reactor_watch){ .fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC),
		                                 .ready = on_children,
		                                 .context = shim };
	if (shim->children.fd < 0 || !reactor_watch_for(&shim->reactor, &shim->children, EPOLLIN) ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL) < 0)
		return error_from_errno(err, "become the containers' reaper");
	return 0;
}

static int serve(struct shim *shim, int listen_fd, struct error *err)
{
	shim->server =
		(struct server){ .reactor = &shim->reactor, .log = &shim->log, .dispatch = on_call, .context = shim };
	shim->publisher = (struct publisher){ .reactor = &shim->reactor,
		                              .log = &shim->log,
		                              .address = shim->settings.events_address,
		                              .namespace = shim->settings.namespace,
		                              .emptied = on_events_delivered,
		                              .context = shim };
	shim->quiet = (struct reactor_timer){ .expired = on_quiet };
	shim->end = (struct reactor_timer){ .expired = on_patience_over, .context = shim };

	TRY(host_probe((struct optional_bool){ 0 }, &shim->host, err));
	shim->pid_fd = process_open(getpid());
	if (shim->pid_fd < 0)
		return error_from_code(err, -shim->pid_fd, "open a pidfd for the shim");
	TRY(workers_init(&shim->workers, err));
	TRY(reactor_open(&shim->reactor, err));
	TRY(adopt_children(shim, err));
	TRY(server_listen(&shim->server, listen_fd, err));
	reactor_timer_start(&shim->reactor, &shim->end, PATIENCE_MS);
	return reactor_run(&shim->reactor, err);
}

int shim_serve(const struct shim_settings *settings, int listen_fd, struct error *err)
{
	struct shim shim = { .settings = *settings, .log = { STDERR_FILENO, LOG_FORMAT_TEXT, settings->debug } };
	int result = serve(&shim, listen_fd, err);
	if (result < 0)
		log_error(&shim.log, "%s", err->message);
	return result;
}
