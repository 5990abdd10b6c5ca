/* The daemon: one for each pod, or for each container that is in none. It serves containerd's task API. */
#pragma once

#include "lifecycle/container.h"
#include "shim/publisher.h"
#include "shim/server.h"
#include "shim/worker.h"

struct shim_settings {
	const char *namespace;
	const char *socket_path;
	const char *events_address; /* may be NULL */
	bool debug;
};

struct shim {
	struct shim_settings settings;
	struct log log;
	struct host host;
	int pid_fd; /* our own, which each supervisor watches */

	struct reactor reactor;
	struct server server;
	struct publisher publisher;
	struct workers workers;
	struct reactor_watch children;
	struct shim_task *tasks;
	struct reactor_timer quiet;

	bool dismissed; /* Shutdown came while the last tasks were being deleted */
	bool closing;
	struct reactor_timer end;
};

/* Serves until containerd asks us to end. Owns `listen_fd`. The caller must have gone through executable_seal. */
MUST_CHECK int shim_serve(const struct shim_settings *settings, int listen_fd, struct error *err);

/* Takes no more tasks, and ends once the events are delivered. */
void shim_close(struct shim *shim);
/* The last task has gone. */
void shim_note_idle(struct shim *shim);
