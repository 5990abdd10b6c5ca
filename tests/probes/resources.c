/* What a process holds, and how much more it can get. Each demand is bounded by its argument. */
#include <dirent.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

int probe_descriptors(char **args)
{
	(void)args;
	DIR *folder = opendir("/proc/self/fd");
	if (!folder)
		return must(-1, "/proc/self/fd");

	const char *separator = "";
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.' || number(entry->d_name) == dirfd(folder))
			continue;
		printf("%s%s", separator, entry->d_name);
		separator = " ";
	}
	putchar('\n');
	return closedir(folder);
}

int probe_allocate(char **args)
{
	size_t size = (size_t)number(args[0]) << 20;
	volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return report(-1);

	for (size_t i = 0; i < size; i += 4096)
		memory[i] = 1;
	return report(0);
}

int probe_fork(char **args)
{
	long wanted = number(args[0]);
	long made = 0;

	/* A child counts against the limit until it is reaped, so none has to stay. */
	for (; made < wanted; made++) {
		pid_t child = fork();
		if (child < 0)
			break;
		if (child == 0)
			_exit(0);
	}
	while (wait(NULL) > 0)
		;
	printf("%ld\n", made);
	return 0;
}
