/* The home folder that comes of an image's passwd is one whole field of it. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/program.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = memfd_create("passwd", MFD_CLOEXEC);
	bool ready = fd_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0;
	assert(ready);
	const char *home = program_find_home(&arena, fd, 0);
	assert(!home || (*home && !strpbrk(home, ":\n") && memmem(data, size, home, strlen(home))));
	return 0;
}
