/*
 * Compares commands by running each once a round, in shuffled order, so that a machine's drift favours none.
 *
 *   interleave [--rounds N] [--warmup N] [--pause MS] LABEL COMMAND... ';' [LABEL COMMAND... ';']...
 *
 * Prints each command's medians, and their ratios to those of the first. Wall time ends when the command exits.
 * CPU time covers every process that it started, daemons too, but no kernel thread. Memory is the peak resident
 * set of the largest of those processes.
 */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"

#define COMMANDS_MAX 16
#define ROUNDS_MAX 10000
#define RUN_SECONDS_MAX 120

enum figure {
	WALL_MS,
	CPU_MS,
	PEAK_KIB,
	FIGURE_COUNT,
};

struct command {
	const char *label;
	char **argv;
	double samples[FIGURE_COUNT][ROUNDS_MAX];
};

struct benchmark {
	size_t rounds;
	size_t warmup;
	size_t pause_ms;
	size_t count;
	struct command commands[COMMANDS_MAX];
};

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double timeval_ms(struct timeval time)
{
	return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static _Noreturn void become(const struct command *command)
{
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null_fd >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 && dup2(null_fd, STDOUT_FILENO) >= 0)
		execvp(command->argv[0], command->argv);
	perror(command->argv[0]);
	_exit(127);
}

/* Returns only when every process of the run has been reaped, so none of its cost falls on the next. */
static int measure(struct command *command, size_t round, struct error *err)
{
	double wall_ms = 0;
	double cpu_ms = 0;
	long peak_kib = 0;

	alarm(RUN_SECONDS_MAX);
	double start = now_ms();
	/* Not vfork: a child that shared our memory would be charged our resident set as its peak. */
	pid_t child = fork();
	if (child < 0)
		return error_from_errno(err, "fork");
	if (child == 0)
		become(command);

	int status;
	struct rusage usage;
	for (pid_t reaped; (reaped = wait4(-1, &status, __WALL, &usage)) > 0;) {
		if (reaped == child) {
			wall_ms = now_ms() - start;
			if (status != 0)
				return error_set(err, ECANCELED, "%s: ended with status %d", command->label,
				                 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
		}
		cpu_ms += timeval_ms(usage.ru_utime) + timeval_ms(usage.ru_stime);
		if (usage.ru_maxrss > peak_kib)
			peak_kib = usage.ru_maxrss;
	}
	if (errno != ECHILD)
		return error_set(err, ETIMEDOUT, "%s: a process still runs after %d s", command->label,
		                 RUN_SECONDS_MAX);
	alarm(0);

	command->samples[WALL_MS][round] = wall_ms;
	command->samples[CPU_MS][round] = cpu_ms;
	command->samples[PEAK_KIB][round] = (double)peak_kib;
	return 0;
}

static int run_rounds(struct benchmark *benchmark, size_t rounds, struct error *err)
{
	unsigned short seed[3] = { 1, 2, 3 };
	for (size_t round = 0; round < rounds; round++) {
		size_t order[COMMANDS_MAX] = { 0 };
		for (size_t i = 0; i < benchmark->count; i++) {
			size_t j = (size_t)nrand48(seed) % (i + 1);
			order[i] = order[j];
			order[j] = i;
		}
		for (size_t i = 0; i < benchmark->count; i++) {
			usleep((useconds_t)benchmark->pause_ms * 1000);
			TRY(measure(&benchmark->commands[order[i]], round, err));
		}
	}
	return 0;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;
	return (a > b) - (a < b);
}

static double median(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare_doubles);
	return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static void print_table(struct benchmark *benchmark)
{
	printf("%-20s %9s %6s %9s %6s %9s %6s\n", "", "wall ms", "ratio", "CPU ms", "ratio", "peak KiB", "ratio");
	for (size_t i = 0; i < benchmark->count; i++) {
		printf("%-20s", benchmark->commands[i].label);
		for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
			double value = median(benchmark->commands[i].samples[figure], benchmark->rounds);
			double baseline = median(benchmark->commands[0].samples[figure], benchmark->rounds);
			printf(" %9.*f %6.2f", figure == PEAK_KIB ? 0 : 2, value, value / baseline);
		}
		putchar('\n');
	}
}

static int usage_error(struct error *err)
{
	return error_set(err, EINVAL,
	                 "usage: interleave [--rounds N] [--warmup N] [--pause MS] LABEL COMMAND... ';'...");
}

static int parse_options(int argc, char **argv, struct benchmark *benchmark, struct error *err)
{
	static const struct option options[] = {
		{ "rounds", required_argument, NULL, 0 },
		{ "warmup", required_argument, NULL, 1 },
		{ "pause", required_argument, NULL, 2 },
		{ 0 },
	};
	size_t *const values[] = { &benchmark->rounds, &benchmark->warmup, &benchmark->pause_ms };

	for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) >= 0;) {
		if ((size_t)option >= COUNT_OF(values))
			return usage_error(err);
		char *end;
		size_t least = values[option] == &benchmark->rounds;
		*values[option] = strtoul(optarg, &end, 10);
		if (end == optarg || *end != '\0' || *values[option] < least || *values[option] > ROUNDS_MAX)
			return error_set(err, EINVAL, "--%s: expected a number from %zu to %d, got \"%s\"",
			                 options[option].name, least, ROUNDS_MAX, optarg);
	}
	return 0;
}

/* Ends each command in place, by turning its ";" into NULL. */
static int parse_commands(char **words, struct benchmark *benchmark, struct error *err)
{
	while (*words) {
		char **end = words;
		while (*end && !streq(*end, ";"))
			end++;
		if (!*end || end - words < 2)
			return usage_error(err);
		if (benchmark->count == COMMANDS_MAX)
			return error_set(err, E2BIG, "more than %d commands", COMMANDS_MAX);

		struct command *command = &benchmark->commands[benchmark->count++];
		command->label = words[0];
		command->argv = words + 1;
		*end = NULL;
		words = end + 1;
	}
	return benchmark->count > 0 ? 0 : usage_error(err);
}

static void interrupt_wait(int signal_number)
{
	(void)signal_number;
}

static int run(int argc, char **argv, struct benchmark *benchmark, struct error *err)
{
	benchmark->rounds = 100;
	benchmark->warmup = 5;
	TRY(parse_options(argc, argv, benchmark, err));
	TRY(parse_commands(argv + optind, benchmark, err));

	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return error_from_errno(err, "become a subreaper");
	if (sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt_wait }, NULL) < 0)
		return error_from_errno(err, "handle SIGALRM");

	TRY(run_rounds(benchmark, benchmark->warmup, err));
	TRY(run_rounds(benchmark, benchmark->rounds, err));
	print_table(benchmark);
	return 0;
}

int main(int argc, char **argv)
{
	static struct benchmark benchmark;
	struct error err;
	if (run(argc, argv, &benchmark, &err) < 0) {
		fprintf(stderr, "interleave: %s\n", err.message);
		return 1;
	}
	return 0;
}
