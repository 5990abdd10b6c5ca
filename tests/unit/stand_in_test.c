#include "isolated.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "monitor/common.h"
#include "sandbox/shell.h"

#define PATIENCE_SECONDS 60
#define STATUS_NO_ROOM 9
#define WORDS_OF_A_START 4

static int listen_as_monitor(void)
{
	const struct sockaddr_un address = { AF_UNIX, SHELL_SOCKET };
	assert_int_equal(mount("tmpfs", "/run", "tmpfs", 0, NULL), 0);
	int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	assert_int_equal(bind(listener, (const struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 1), 0);
	alarm(PATIENCE_SECONDS);
	return listener;
}

/* Plays a monitor that reads some words, gives the answer if there is one, and hangs up. Returns the wait status. */
static int end_of_stand_in(int words, const struct exec_message *answer)
{
	AUTO_CLOSE int listener = listen_as_monitor();
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid == 0) {
		struct error err;
		_exit(stand_in_run(STDOUT_FILENO, GUEST_ROLE_EXEC, &err) == -EAGAIN ? STATUS_NO_ROOM : 1);
	}
	int fd = accept(listener, NULL, NULL);
	struct exec_message message;
	for (int i = 0; i < words; i++)
		assert_int_equal(recv(fd, &message, sizeof(message), 0), sizeof(message));
	if (answer)
		assert_int_equal(send(fd, answer, sizeof(*answer), 0), sizeof(*answer));
	fd_close(&fd);
	int status;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return status;
}

ISOLATED_TEST(it_ends_as_its_process_did)
{
	const int statuses[] = { W_EXITCODE(0, 0), W_EXITCODE(3, 0), SIGTERM };
	FOR_EACH_IN_TABLE(status, statuses)
		assert_int_equal(
			end_of_stand_in(WORDS_OF_A_START, &(struct exec_message){ EXEC_ENDED, .status = *status }),
			*status);
}

ISOLATED_TEST(it_is_killed_with_the_sandbox_at_whatever_moment)
{
	for (int words = 0; words <= WORDS_OF_A_START; words++)
		assert_int_equal(end_of_stand_in(words, NULL), SIGKILL);
}

ISOLATED_TEST(a_refusal_is_an_error_at_whatever_moment)
{
	for (int words = 0; words <= WORDS_OF_A_START; words++)
		assert_int_equal(end_of_stand_in(words, &(struct exec_message){ .word = EXEC_REFUSED }),
		                 W_EXITCODE(STATUS_NO_ROOM, 0));
}

static int call(struct monitor *monitor)
{
	int fd = fd_connect(SHELL_SOCKET, SOCK_SEQPACKET);
	assert_true(fd >= 0);
	assert_int_equal(event_base_loop(monitor->events, EVLOOP_ONCE), 0);
	return fd;
}

static bool was_refused(int fd)
{
	struct exec_message answer;
	return recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer) && answer.word == EXEC_REFUSED;
}

ISOLATED_TEST(the_monitor_refuses_one_too_many_and_one_that_speaks_out_of_turn)
{
	struct rlimit files;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }), 0);
	struct common common = { .socket_fd = listen_as_monitor() };
	struct monitor monitor = { .events = event_base_new(), .common = &common };
	struct error err;
	assert_int_equal(execs_listen(&monitor, &err), 0);
	int fd = -1;
	for (int i = 0; i < EXECS_MAX; i++)
		assert_false(was_refused(fd = call(&monitor)));
	assert_true(was_refused(call(&monitor)));

	const struct exec_message early = { .word = EXEC_SIGNAL };
	assert_int_equal(send(fd, &early, sizeof(early), 0), sizeof(early));
	assert_int_equal(event_base_loop(monitor.events, EVLOOP_ONCE), 0);
	assert_true(was_refused(fd));
	assert_false(was_refused(call(&monitor)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_ends_as_its_process_did),
		cmocka_unit_test(it_is_killed_with_the_sandbox_at_whatever_moment),
		cmocka_unit_test(a_refusal_is_an_error_at_whatever_moment),
		cmocka_unit_test(the_monitor_refuses_one_too_many_and_one_that_speaks_out_of_turn),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
