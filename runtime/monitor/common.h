/* What the monitor's common parts share, and no back end needs. */
#pragma once

#include <sys/signalfd.h>

#include "monitor/monitor.h"

#define EARLY_SIGNALS_MAX 16

struct guest_signal {
	int32_t number;
	uint32_t target; /* enum guest_target */
};

struct common {
	int report_fd;
	int status_fd;
	int socket_fd;
	bool started;
	struct guest_signal early[EARLY_SIGNALS_MAX];
	size_t early_count;
	struct exec *execs;
	uint32_t last_id;
};

/* Between a stand-in and the monitor, on a SOCK_SEQPACKET connection. */
enum exec_word {
	EXEC_BRIEFING, /* first, with the stand-in's own briefing as a descriptor */
	EXEC_STREAM,   /* then three of these, with a descriptor each */
	EXEC_SIGNAL,
	EXEC_ENDED,   /* from the monitor, with `status` */
	EXEC_REFUSED, /* from the monitor, before it hangs up on a process that it did not start */
};

struct exec_message {
	uint32_t word;
	struct guest_signal signal;
	int32_t status;
};

/* These are the two uses of the program. Each returns only if it fails. */
MUST_CHECK int monitor_run(struct arena *arena, const struct briefing *briefing, const struct backend *const *backends,
                           struct error *err);
MUST_CHECK int stand_in_run(int briefing_fd, enum guest_role role, struct error *err);

MUST_CHECK int monitor_read_briefing(struct arena *arena, int fd, struct briefing *out, struct error *err);
/* Blocks every signal, and returns a descriptor for them. */
MUST_CHECK int monitor_take_signals(struct error *err);
/* What a signal that we were sent means for the guest. Its number is 0 if nothing. */
struct guest_signal monitor_translate_signal(const struct signalfd_siginfo *info, enum guest_role role);

/* execs.c */
#define EXECS_MAX 512
MUST_CHECK int execs_listen(struct monitor *monitor, struct error *err);
struct guest_process *execs_find(const struct monitor *monitor, uint32_t id);
void execs_end(struct monitor *monitor, struct guest_process *process, int wait_status);

/* report.c */
void report_started(struct monitor *monitor);
void report_failure(struct monitor *monitor, const char *message);
