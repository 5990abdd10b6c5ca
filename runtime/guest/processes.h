/* The processes that the host has asked the guest to run, from their start to the last of their output. */
#pragma once

#include "guest/network.h"
#include "guest/runner.h"

enum tended_stage {
	TENDED_UNUSED,
	TENDED_RUNNING,
	TENDED_EXITED,
	TENDED_REPORTED, /* only pid_fd is left, by which a kept sandbox's command can still be ended as a whole */
};

struct tended {
	enum tended_stage stage;
	enum guest_role role;
	int notes_fd;   /* from its runner, who learns by its closing that the end has been reported */
	int streams[3]; /* our ends, until it has started */
	int peer_fd;    /* of its terminal, held so that the workload's closing it is no end of the output */
	int pid_fd;
	int ending; /* the last signal to all the processes of a kept sandbox's command, while any is left */
	struct link_message exited;      /* held back behind its output */
	uint64_t give_up_ms;             /* on connections that take nothing */
	LIST(struct link_message) early; /* signals and sizes that came before it had started */
	struct arena arena;
};

struct processes {
	struct link *link;
	struct workload *workload;
	struct guest_network *network;
	int network_fd; /* see struct runner */
	struct tended items[LINK_PROCESSES];
};

/* For LINK_RUN. A failure is told to the host. */
void processes_run(struct processes *processes, const struct link_message *run);
/* For LINK_SIGNAL and LINK_RESIZE. */
void processes_steer(struct processes *processes, const struct link_message *message);
void processes_watch(struct processes *processes, struct turn *turn);
