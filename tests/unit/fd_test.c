#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "unit.h"

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static void only_the_kept_descriptors_stay_open(void **state)
{
	(void)state;
	struct error err;
	for (int fd = 199; fd < 206; fd++)
		assert_int_equal(dup3(STDERR_FILENO, fd, O_CLOEXEC), fd);
	assert_int_equal(fd_close_from(200, (int[]){ 203, -1, 200, 203, 1 }, 5, &err), 0);
	for (int fd = 199; fd < 206; fd++)
		assert_int_equal(is_open(fd), fd == 199 || fd == 200 || fd == 203);
	assert_int_equal(fd_close_from(199, NULL, 0, &err), 0);
	assert_false(is_open(199) || is_open(203));
}

static void a_descriptor_crosses_a_socket_and_closes_on_exec(void **state)
{
	(void)state;
	int ends[2];
	int fd;
	char data[4];
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
	assert_int_equal(fd_send(ends[0], STDERR_FILENO, "abc", 4), 0);
	assert_int_equal(fd_receive(ends[1], &fd, data, sizeof(data)), 4);
	assert_string_equal(data, "abc");
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	int next_free = fd;
	fd_close(&fd);

	assert_int_equal(fd_send(ends[0], STDERR_FILENO, "too long", 8), 0);
	assert_int_equal(fd_receive(ends[1], &fd, data, sizeof(data)), -EMSGSIZE);
	assert_false(fd >= 0 || is_open(next_free));

	close(ends[1]);
	assert_int_equal(fd_send(ends[0], -1, "x", 1), -EPIPE);
	assert_int_equal(fd_receive(ends[0], &fd, data, sizeof(data)), 0);
	close(ends[0]);
}

static void a_socket_is_reached_by_a_path_longer_than_an_address(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *scratch = scratch_make(&arena);
	const char *folder = arena_printf(&arena, "%s/%0200d", scratch, 0);
	struct error err;
	assert_int_equal(file_make_directories(AT_FDCWD, folder, 0700, &err), 0);

	AUTO_CLOSE int dir_fd = open(folder, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *short_path = arena_printf(&arena, "%s/s", fd_path(dir_fd).text);
	memcpy(address.sun_path, short_path, strlen(short_path) + 1);
	assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 1), 0);

	AUTO_CLOSE int fd = fd_connect(arena_printf(&arena, "%s/s", folder), SOCK_STREAM);
	assert_true(fd >= 0);
	assert_int_equal(fd_connect(arena_printf(&arena, "%s/none", folder), SOCK_STREAM), -ENOENT);
	scratch_remove(scratch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_kept_descriptors_stay_open),
		cmocka_unit_test(a_descriptor_crosses_a_socket_and_closes_on_exec),
		cmocka_unit_test(a_socket_is_reached_by_a_path_longer_than_an_address),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
