/* containerd-shim-runberm-v2's command line, which containerd writes in the manner of Go's flag package. */
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "shim/actions.h"

static const struct option options[] = {
	{ "namespace", required_argument, NULL, 'n' },
	{ "id", required_argument, NULL, 'i' },
	{ "address", required_argument, NULL, 'a' },
	{ "bundle", required_argument, NULL, 'b' },
	{ "publish-binary", required_argument, NULL, 'p' },
	{ "debug", no_argument, NULL, 'd' },
	{ "info", no_argument, NULL, 'I' },
	{ "v", no_argument, NULL, 'v' },
	{ "version", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int action_help(struct arena *arena, const struct shim_flags *flags, struct error *err)
{
	(void)arena;
	(void)flags;
	if (puts("containerd runs this program for the runtime io.containerd.runberm.v2. Put it on containerd's PATH.\n\n"
	         "usage: containerd-shim-runberm-v2 -namespace NAME -id ID [-address SOCKET] [-bundle DIR] [-debug] "
	         "start|delete\n"
	         "       containerd-shim-runberm-v2 -info | -v") < 0)
		return error_from_errno(err, "write to standard output");
	return 0;
}

static int parse(int argc, char **argv, struct shim_flags *flags, shim_action **action, struct error *err)
{
	opterr = 0;
	for (int option; (option = getopt_long_only(argc, argv, "+", options, NULL)) != -1;) {
		switch (option) {
		case 'n':
			flags->namespace = optarg;
			break;
		case 'i':
			flags->id = optarg;
			break;
		case 'a':
			flags->address = optarg;
			break;
		case 'b':
			flags->bundle = optarg;
			break;
		case 'd':
			flags->debug = true;
			break;
		case 'p': /* events go straight to containerd's socket */
			break;
		case 'I':
			*action = action_info;
			return 0;
		case 'v':
			*action = action_version;
			return 0;
		case 'h':
			*action = action_help;
			return 0;
		default:
			return error_set(err, EINVAL, "%.64s: unknown flag, or one without its value; see -help",
			                 argv[optind - 1]);
		}
	}
	const char *name = optind == argc - 1 ? argv[optind] : "";
	if (!streq(name, "start") && !streq(name, "delete"))
		return error_set(err, EINVAL, "expected start or delete, as containerd gives them; see -help");
	*action = streq(name, "start") ? action_start : action_delete;
	return 0;
}

int main(int argc, char **argv)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct shim_flags flags = { .argv = argv, .bundle = "." };
	shim_action *action = NULL;
	struct error err;
	if (parse(argc, argv, &flags, &action, &err) >= 0 && action(&arena, &flags, &err) >= 0)
		return 0;
	log_error(&(struct log){ STDERR_FILENO, LOG_FORMAT_PLAIN, false }, "%s", err.message);
	return 1;
}
