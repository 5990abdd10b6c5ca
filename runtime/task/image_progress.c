#include "task/image_progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

bool progress_is_wanted(void)
{
	const char *kind = getenv("TERM");
	return isatty(STDERR_FILENO) && !(kind && streq(kind, "dumb"));
}

void progress_draw(const char *activity, uint64_t done, uint64_t total)
{
	static const char bar[] = "========================";
	const int width = sizeof(bar) - 1;
	double part = done < total ? (double)done / (double)total : 1;
	dprintf(STDERR_FILENO, ERASE_LINE "%s [%-*.*s] %3d%% of %.1f MiB", activity, width, (int)(part * width), bar,
	        (int)(part * 100), (double)total / (1 << 20));
}

void progress_clear(void)
{
	dprintf(STDERR_FILENO, ERASE_LINE);
}
