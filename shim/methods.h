/* containerd's task service. */
#pragma once

#include "shim/task.h"

/* The context is the struct shim. */
server_dispatch methods_dispatch;

/* A request, with what its ids name, as far as the table of methods asks for that. */
struct call {
	struct shim *shim;
	struct arena *arena;
	struct caller caller;
	const void *request;
	struct shim_task *task;
	struct shim_process *process;
};

/* Returns 0 if the call has been or will be answered. An error's code chooses the status: see server_fail. */
typedef int shim_method(const struct call *call, struct error *err);

/* methods_change.c */
shim_method method_create, method_exec, method_start, method_kill, method_pause, method_resume, method_update;
shim_method method_delete, method_resize, method_close_input, method_checkpoint, method_shutdown;
/* methods_query.c */
shim_method method_state, method_wait, method_pids, method_stats, method_connect;
