/* The host's side of each process in the guest: its streams, its terminal, its signals and its end. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/process.h"
#include "monitor/vm.h"

#define CONNECTIONS_PATIENCE_MS 1000

/* A raw terminal would show an end of input that is waiting in it as a NUL. */
static void take_typed(int fd, struct link_terminal *terminal)
{
	while ((terminal->modes.c_lflag & ICANON) && terminal->typed_size + 1 < sizeof(terminal->typed)) {
		char *next = terminal->typed + terminal->typed_size;
		ssize_t size = read(fd, next, sizeof(terminal->typed) - terminal->typed_size - 1);
		if (size < 0)
			return;
		terminal->typed_size += (uint32_t)size;
		bool filled = terminal->typed_size + 1 == sizeof(terminal->typed);
		if (!filled && (size == 0 || next[size - 1] != '\n'))
			terminal->typed[terminal->typed_size++] = (char)terminal->modes.c_cc[VEOF];
	}
}

/* The guest's terminal takes over its modes, and this one only carries bytes. It was made for this process alone. */
static int take_terminal(int fd, struct link_terminal *terminal, struct error *err)
{
	if (tcgetattr(fd, &terminal->modes) < 0 || ioctl(fd, TIOCGWINSZ, &terminal->size) < 0 ||
	    fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return error_from_errno(err, "take over the terminal");
	struct termios raw = terminal->modes;
	cfmakeraw(&raw);
	take_typed(fd, terminal);
	return tcsetattr(fd, TCSANOW, &raw) < 0 ? error_from_errno(err, "make the terminal raw") : 0;
}

int vm_process_run(struct vm *vm, struct guest_process *process, struct error *err)
{
	unsigned id = 0;
	while (id < LINK_PROCESSES && (vm->processes[id].process || !link_process_is_free(&vm->link, id)))
		id++;
	if (id == LINK_PROCESSES)
		return error_set(err, EAGAIN, "the guest has its limit of %d commands; let some end", LINK_PROCESSES);
	if (process->packed.size > INPUT_FILE_MAX)
		return error_set(err, E2BIG, "the process is over the limit of %zu bytes", INPUT_FILE_MAX);

	struct link_terminal terminal = { 0 };
	bool one_output = fd_is_same_file(process->streams[STDOUT_FILENO], process->streams[STDERR_FILENO]);
	struct link_message run = { LINK_RUN, id, { process->role, one_output }, { process->packed } };
	if (process->spec->terminal) {
		TRY(take_terminal(process->streams[STDIN_FILENO], &terminal, err));
		run.texts[1] = (struct bytes){ (const char *)&terminal, sizeof(terminal) };
	}
	vm->processes[id] = (struct vm_process){ process, one_output, .modes = terminal.modes };
	link_send(&vm->link, &run);
	return 0;
}

void vm_process_signal(struct vm *vm, const struct guest_process *process, int signal, enum guest_target target)
{
	unsigned id = 0;
	while (id < LINK_PROCESSES && vm->processes[id].process != process)
		id++;
	if (id == LINK_PROCESSES)
		return;
	struct winsize size;
	struct vm_process *slot = &vm->processes[id];
	/* Once it has ended, its reader may never take the rest of its output. */
	slot->abandoned |=
		slot->ended && (signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP);
	/* An exec may have left processes behind. */
	if (slot->ended && (id == 0 || target != GUEST_TARGET_ALL))
		return;
	if (signal == SIGWINCH && target == GUEST_TARGET_FOREGROUND &&
	    ioctl(process->streams[STDIN_FILENO], TIOCGWINSZ, &size) == 0)
		link_send(&vm->link,
		          &(struct link_message){ LINK_RESIZE, id, .numbers = { size.ws_row, size.ws_col } });
	else
		link_send(&vm->link,
		          &(struct link_message){ LINK_SIGNAL, id, .numbers = { (uint64_t)signal, target } });
}

/* Ours are copies, since what a command leaves in the background may go on writing. */
static int attach_streams(struct vm *vm, unsigned id, struct error *err)
{
	const struct vm_process *slot = &vm->processes[id];
	bool terminal = slot->process->spec->terminal;
	int last = terminal ? STDIN_FILENO : slot->one_output ? STDOUT_FILENO : STDERR_FILENO;
	for (int stream = STDIN_FILENO; stream <= last; stream++) {
		enum link_stream_kind kind = terminal                 ? LINK_TERMINAL
		                             : stream == STDIN_FILENO ? LINK_SOURCE
		                                                      : LINK_SINK;
		int fd = fcntl(slot->process->streams[stream], F_DUPFD_CLOEXEC, 0);
		if (fd < 0)
			return error_from_errno(err, "carry a command's streams");
		link_attach(&vm->link, link_stream_of(id, stream), kind, fd);
	}
	return 0;
}

static void note_end(struct vm *vm, unsigned id, int wait_status)
{
	struct vm_process *slot = &vm->processes[id];
	slot->ended = true;
	slot->wait_status = wait_status;
	if (!slot->process->spec->terminal)
		link_cut(&vm->link, link_stream_of(id, STDIN_FILENO));
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		link_flush(&vm->link, link_stream_of(id, stream));
	if (id != 0)
		return;
	link_flush_connections(&vm->link);
	vm->give_up_ms = clock_monotonic_ms() + CONNECTIONS_PATIENCE_MS;
}

static int take_failure(struct vm *vm, const struct link_message *message, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct vm_process *slot = &vm->processes[message->id];
	const char *why = text_printable(&arena, link_string(&arena, message->texts[0]));
	uint64_t status = message->numbers[0];
	if (message->id == 0 && status != STATUS_NOT_FOUND && status != STATUS_NOT_EXECUTABLE)
		return error_set(err, ECANCELED, "in the guest: %s", why);

	struct pollfd errors = { .fd = slot->process->streams[STDERR_FILENO], .events = POLLOUT };
	if (slot->process->spec->terminal)
		tcsetattr(errors.fd, TCSANOW, &slot->modes);
	if (poll(&errors, 1, 0) > 0)
		dprintf(errors.fd, "%.*s\n", ERROR_MESSAGE_MAX, why);
	note_end(vm, message->id, W_EXITCODE(status == STATUS_NOT_FOUND ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE, 0));
	return 0;
}

int vm_process_receive(struct vm *vm, const struct link_message *message, struct error *err)
{
	if (message->type == LINK_EXITED) {
		int signal = (int)message->numbers[1];
		note_end(vm, message->id, W_EXITCODE(signal ? 0 : (int)message->numbers[0], signal));
		return 0;
	}
	TRY(message->type == LINK_STARTED ? attach_streams(vm, message->id, err) : take_failure(vm, message, err));
	if (message->id == 0)
		monitor_started(vm->monitor);
	return 0;
}

static bool output_is_written(struct vm *vm, unsigned id)
{
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		if (!link_is_flushed(&vm->link, link_stream_of(id, stream)))
			return false;
	if (id != 0 || clock_monotonic_ms() >= vm->give_up_ms || link_connections_are_flushed(&vm->link))
		return true;
	turn_end_by(&vm->turn, vm->give_up_ms);
	return false;
}

void vm_processes_settle(struct vm *vm)
{
	/* The init comes last, since we end with it. */
	for (unsigned id = LINK_PROCESSES; id-- > 0;) {
		struct vm_process slot = vm->processes[id];
		if (!slot.ended || !(slot.abandoned || output_is_written(vm, id)))
			continue;
		for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
			if (slot.abandoned || slot.process->spec->terminal)
				link_cut(&vm->link, link_stream_of(id, stream));
		vm->processes[id] = (struct vm_process){ 0 };
		monitor_ended(vm->monitor, slot.process, slot.wait_status);
	}
}
