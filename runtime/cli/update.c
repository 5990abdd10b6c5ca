/* `update`: new limits for a container. Flags become the document that --resources holds, so one parser checks both. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/invocation.h"

enum value_kind {
	VALUE_TEXT,
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_SIZE,
};

/* The rows of a section are together. */
static const struct limit_flag {
	const char *flag;
	const char *section;
	const char *key;
	enum value_kind kind;
} fields[] = {
	{ "memory", "memory", "limit", VALUE_SIZE },
	{ "memory-reservation", "memory", "reservation", VALUE_SIZE },
	{ "memory-swap", "memory", "swap", VALUE_SIZE },
	{ "cpu-share", "cpu", "shares", VALUE_UNSIGNED },
	{ "cpu-period", "cpu", "period", VALUE_UNSIGNED },
	{ "cpu-quota", "cpu", "quota", VALUE_SIGNED },
	{ "cpu-burst", "cpu", "burst", VALUE_UNSIGNED },
	{ "cpu-rt-period", "cpu", "realtimePeriod", VALUE_UNSIGNED },
	{ "cpu-rt-runtime", "cpu", "realtimeRuntime", VALUE_SIGNED },
	{ "cpu-idle", "cpu", "idle", VALUE_SIGNED },
	{ "cpuset-cpus", "cpu", "cpus", VALUE_TEXT },
	{ "cpuset-mems", "cpu", "mems", VALUE_TEXT },
	{ "pids-limit", "pids", "limit", VALUE_SIGNED },
	{ "blkio-weight", "blockIO", "weight", VALUE_UNSIGNED },
};

static int write_field(struct json_writer *writer, const struct limit_flag *field, const char *text, struct error *err)
{
	if (field->kind == VALUE_TEXT) {
		json_put_string(writer, field->key, text);
	} else if (field->kind == VALUE_SIGNED || (field->kind == VALUE_SIZE && streq(text, "-1"))) {
		int64_t number;
		TRY(number_parse_i64(text, INT64_MIN, INT64_MAX, &number, err));
		json_put_i64(writer, field->key, number);
	} else {
		uint64_t number;
		TRY(field->kind == VALUE_SIZE ? number_parse_size(text, &number, err)
		                              : number_parse_u64(text, UINT64_MAX, &number, err));
		json_put_u64(writer, field->key, number);
	}
	return 0;
}

static int resources_from_flags(const struct invocation *call, struct spec_resources *out, struct error *err)
{
	struct json_writer writer = { .text.arena = call->arena };
	const char *section = NULL;
	json_begin_object(&writer, NULL);
	FOR_EACH_IN_TABLE(field, fields) {
		const char *text = arguments_value(call->arguments, field->flag);
		if (!text)
			continue;
		if (!section || !streq(section, field->section)) {
			if (section)
				json_end_object(&writer);
			section = field->section;
			json_begin_object(&writer, section);
		}
		if (write_field(&writer, field, text, err) < 0)
			return error_wrap(err, "invalid value for --%s", field->flag);
	}
	if (section)
		json_end_object(&writer);
	json_end_object(&writer);
	/* What a flag means does not depend on the age of the container's config. */
	return spec_parse_resources(call->arena, json_written(&writer), SPEC_VERSION, out, err);
}

static int resources_from_file(const struct invocation *call, const char *path, const char *version,
                               struct spec_resources *out, struct error *err)
{
	FOR_EACH_IN_TABLE(field, fields)
		if (arguments_value(call->arguments, field->flag))
			log_warning(call->runtime.log, "--%s is ignored beside --resources", field->flag);

	bool from_stdin = streq(path, "-");
	const char *name = from_stdin ? "standard input" : path;
	struct bytes text;
	TRY(from_stdin ? file_read_fd(call->arena, STDIN_FILENO, name, INPUT_FILE_MAX, &text, err)
	               : file_read(call->arena, AT_FDCWD, path, INPUT_FILE_MAX, &text, err));
	if (spec_parse_resources(call->arena, text, version, out, err) < 0)
		return error_wrap(err, "%s", name);
	return 0;
}

static int run_update(const struct invocation *call, struct error *err)
{
	const struct arguments *arguments = call->arguments;
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));

	const char *path = arguments_value(arguments, "resources");
	struct spec_resources resources;
	TRY(path ? resources_from_file(call, path, container.oci_version, &resources, err)
	         : resources_from_flags(call, &resources, err));
	if (arguments_value(arguments, "kernel-memory") || arguments_value(arguments, "kernel-memory-tcp"))
		log_warning(call->runtime.log, "kernel memory limits are ignored: --memory covers kernel memory too");

	struct spec_intel_rdt rdt = {
		.l3_cache_schema = arguments_value(arguments, "l3-cache-schema"),
		.memory_bandwidth_schema = arguments_value(arguments, "mem-bw-schema"),
	};
	bool has_rdt = rdt.l3_cache_schema || rdt.memory_bandwidth_schema;
	return container_update(&container, &resources, has_rdt ? &rdt : NULL, err);
}

static const struct flag flags[] = {
	{ "resources", 'r', "FILE", "the limits as a config's linux.resources; - is standard input", COMPLETE_FILE },
	{ "memory", 0, "SIZE", "the memory limit", COMPLETE_NOTHING },
	{ "memory-reservation", 0, "SIZE", "the memory that is reclaimed last", COMPLETE_NOTHING },
	{ "memory-swap", 0, "SIZE", "the limit on memory plus swap", COMPLETE_NOTHING },
	{ "cpu-share", 0, "N", "the weight in contention for CPUs", COMPLETE_NOTHING },
	{ "cpu-period", 0, "MICROSECONDS", "the period of the CPU quota", COMPLETE_NOTHING },
	{ "cpu-quota", 0, "MICROSECONDS", "CPU time in each period", COMPLETE_NOTHING },
	{ "cpu-burst", 0, "MICROSECONDS", "unused quota that may be saved up", COMPLETE_NOTHING },
	{ "cpu-rt-period", 0, "MICROSECONDS", "the period for real-time processes", COMPLETE_NOTHING },
	{ "cpu-rt-runtime", 0, "MICROSECONDS", "their CPU time in each period", COMPLETE_NOTHING },
	{ "cpu-idle", 0, "N", "1 to run only on idle CPUs, 0 to run as usual", COMPLETE_NOTHING },
	{ "cpuset-cpus", 0, "LIST", "the CPUs to run on, such as 0-3,7", COMPLETE_NOTHING },
	{ "cpuset-mems", 0, "LIST", "the memory nodes to use", COMPLETE_NOTHING },
	{ "pids-limit", 0, "N", "the most processes and threads", COMPLETE_NOTHING },
	{ "blkio-weight", 0, "N", "the weight in contention for disks, 10 to 1000", COMPLETE_NOTHING },
	{ "l3-cache-schema", 0, "SCHEMA", "the Intel RDT schema for the L3 cache", COMPLETE_NOTHING },
	{ "mem-bw-schema", 0, "SCHEMA", "the Intel RDT schema for memory bandwidth", COMPLETE_NOTHING },
	{ "kernel-memory", 0, "SIZE", NULL, COMPLETE_NOTHING },
	{ "kernel-memory-tcp", 0, "SIZE", NULL, COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_update = {
	.name = "update",
	.summary = "change a container's limits",
	.operands = "ID",
	.description = "A limit that is not given stays as it is, and none may exceed the container's profile.\n"
		       "A SIZE is in bytes, or has a unit, as in 512M. -1 lifts a limit.",
	.flags = { flags },
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_update,
};
