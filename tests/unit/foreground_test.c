/* Each test runs foreground_wait in a process of its own, on streams that the test holds the other end of. */
#include "unit.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "base/fd.h"
#include "base/file.h"
#include "lifecycle/foreground.h"
#include "lifecycle/terminal.h"

#define BROKEN 99
#define LARGE ((size_t)1000 * 1000)

struct scene {
	const char *script;
	bool terminal;
	int early_signal; /* comes before the launch */
	int input_fd;
	int output_fd;
};

static void run_script(const char *script, int terminal_fd)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (terminal_fd < 0 || login_tty(terminal_fd) == 0)
		execl("/bin/sh", "sh", "-c", script, NULL);
	_exit(BROKEN);
}

static int stand_by(const struct scene *scene)
{
	struct error err;
	struct foreground foreground;
	/* As the least helpful of callers would. */
	signal(SIGCHLD, SIG_IGN);
	if (dup2(scene->input_fd, STDIN_FILENO) < 0 || dup2(scene->output_fd, STDOUT_FILENO) < 0 ||
	    fd_close_from(STDERR_FILENO + 1, NULL, 0, &err) < 0 || foreground_begin(NULL, true, &foreground, &err) < 0)
		return BROKEN;
	if (scene->early_signal)
		raise(scene->early_signal);

	struct launched process = LAUNCHED_NONE;
	int peer_fd = -1;
	if (scene->terminal &&
	    (openpty(&process.terminal_fd, &peer_fd, NULL, NULL, NULL) < 0 ||
	     fcntl(process.terminal_fd, F_SETFD, FD_CLOEXEC) < 0 || terminal_prepare(process.terminal_fd, &err) < 0))
		return BROKEN;
	process.pid = fork();
	if (process.pid == 0)
		run_script(scene->script, peer_fd);
	fd_close(&peer_fd);
	process.pid_fd = (int)syscall(SYS_pidfd_open, process.pid, 0);
	struct process_end end;
	return foreground_wait(&foreground, &process, &end, &err) < 0 ? BROKEN : foreground_exit_status(end);
}

static pid_t begin(struct scene scene)
{
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid == 0)
		_exit(stand_by(&scene));
	return pid;
}

/* With `input` in a file. Returns the end of a pipe from which its output can be read. */
static int begin_piped(struct scene scene, const char *input, pid_t *pid)
{
	int ends[2];
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	AUTO_CLOSE int input_fd = memfd_create("input", MFD_CLOEXEC);
	assert_int_equal(pwrite(input_fd, input, strlen(input), 0), strlen(input));
	scene.input_fd = input_fd;
	scene.output_fd = ends[1];
	*pid = begin(scene);
	close(ends[1]);
	return ends[0];
}

static void assert_exits(pid_t pid, int expected)
{
	int status;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), expected);
}

static void assert_reads(int fd, const char *expected)
{
	char got[64] = "";
	assert_true(fd_read_full(fd, got, strlen(expected)) >= 0);
	assert_string_equal(got, expected);
}

static struct bytes play(struct arena *arena, struct scene scene, const char *input, int status)
{
	pid_t pid;
	AUTO_CLOSE int fd = begin_piped(scene, input, &pid);
	struct bytes output;
	struct error err;
	assert_int_equal(file_read_fd(arena, fd, "output", INPUT_FILE_MAX, &output, &err), 0);
	assert_exits(pid, status);
	return output;
}

static void test_the_status_is_never_lost(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	for (int round = 0; round < 20; round++)
		play(&arena, (struct scene){ .script = "(true &); exit 7", .terminal = round % 2 }, "", 7);
	play(&arena, (struct scene){ .script = "kill -KILL $$" }, "", 128 + SIGKILL);
}

static void test_a_signal_is_forwarded(void **state)
{
	(void)state;
	pid_t pid;
	AUTO_CLOSE int fd = begin_piped((struct scene){ .script = "echo ready; exec sleep 60" }, "", &pid);
	assert_reads(fd, "ready\n");
	kill(pid, SIGUSR1);
	assert_exits(pid, 128 + SIGUSR1);
}

static void test_a_signal_before_the_launch_is_forwarded(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	play(&arena, (struct scene){ .script = "exec sleep 60", .early_signal = SIGTERM }, "", 128 + SIGTERM);
}

static void test_all_output_arrives_with_bare_newlines(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes output =
		play(&arena, (struct scene){ .script = "yes | head -c 1000000", .terminal = true }, "", 0);
	assert_int_equal(output.size, LARGE);
	assert_null(strchr(output.data, '\r'));
}

static void test_the_end_of_input_arrives(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct scene scene = { .script = "exit $(wc -c)", .terminal = true };
	play(&arena, scene, "", 0);
	play(&arena, scene, "one\n", 4);
	play(&arena, scene, "one\ntwo", 7);
}

static void test_both_directions_full_is_no_deadlock(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	char *input = arena_alloc(&arena, LARGE + 1, 1);
	for (size_t i = 0; i < LARGE; i++)
		input[i] = i % 100 == 99 ? '\n' : 'x';
	const char *script = "stty -echo; yes | head -c 1000000; test $(wc -c) = 1000000";
	assert_true(play(&arena, (struct scene){ .script = script, .terminal = true }, input, 0).size >= LARGE);
}

static void test_a_terminal_that_is_opened_again_is_still_read(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *script = "name=$(tty); exec <&- >&- 2>&-; sleep 0.1; yes | head -c 1000000 >$name";
	assert_int_equal(play(&arena, (struct scene){ .script = script, .terminal = true }, "", 0).size, LARGE);
}

static void test_a_reader_that_leaves_hangs_the_terminal_up(void **state)
{
	(void)state;
	pid_t pid;
	struct scene scene = { .script = "yes; exec sleep 60", .terminal = true };
	int fd = begin_piped(scene, "", &pid);
	assert_reads(fd, "y\n");
	close(fd);
	assert_exits(pid, 128 + SIGHUP);
}

static void test_the_callers_terminal_is_raw_followed_and_restored(void **state)
{
	(void)state;
	AUTO_CLOSE int master_fd = -1;
	AUTO_CLOSE int peer_fd = -1;
	assert_int_equal(openpty(&master_fd, &peer_fd, NULL, NULL, &(struct winsize){ 30, 100, 0, 0 }), 0);
	struct termios before, during, after;
	assert_int_equal(tcgetattr(peer_fd, &before), 0);
	const char *script = "trap 'stty size; exit 5' WINCH; stty size; while sleep 0.01; do :; done";
	pid_t pid = begin((struct scene){ script, .terminal = true, .input_fd = peer_fd, .output_fd = peer_fd });

	assert_reads(master_fd, "30 100\r\n");
	assert_int_equal(tcgetattr(peer_fd, &during), 0);
	assert_false(during.c_lflag & (ICANON | ECHO | ISIG));
	assert_int_equal(ioctl(master_fd, TIOCSWINSZ, &(struct winsize){ 40, 120, 0, 0 }), 0);
	kill(pid, SIGWINCH);
	assert_reads(master_fd, "40 120\r\n");
	assert_exits(pid, 5);

	assert_int_equal(tcgetattr(peer_fd, &after), 0);
	assert_int_equal(after.c_lflag, before.c_lflag);
	assert_int_equal(after.c_iflag, before.c_iflag);
	assert_int_equal(after.c_oflag, before.c_oflag);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_status_is_never_lost),
		cmocka_unit_test(test_a_signal_is_forwarded),
		cmocka_unit_test(test_a_signal_before_the_launch_is_forwarded),
		cmocka_unit_test(test_all_output_arrives_with_bare_newlines),
		cmocka_unit_test(test_the_end_of_input_arrives),
		cmocka_unit_test(test_both_directions_full_is_no_deadlock),
		cmocka_unit_test(test_a_terminal_that_is_opened_again_is_still_read),
		cmocka_unit_test(test_a_reader_that_leaves_hangs_the_terminal_up),
		cmocka_unit_test(test_the_callers_terminal_is_raw_followed_and_restored),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
