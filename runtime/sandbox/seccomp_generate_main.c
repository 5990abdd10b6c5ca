/* Run by the build: `seccomp_generate BUILD_ID FILE` writes the C source behind seccomp_generated.h. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "sandbox/seccomp_abi.h"
#include "sandbox/seccomp_compile.h"
#include "sandbox/seccomp_lists.h"

#define NUMBERS_PER_ABI 1024

static int add_programs(struct text *source, struct error *err)
{
	struct text index = { .arena = source->arena };
	size_t start = 0;
	text_add(source, "const struct sock_filter seccomp_shipped_instructions[] = {\n");
	for (size_t list = 0; seccomp_list_name(list); list++) {
		for (unsigned options = 0; options < 4; options++) {
			struct seccomp_plan plan = { .allow_list = seccomp_list_name(list),
				                     .notify = options & 1,
				                     .notify_writes = options & 2 };
			struct bpf_code code;
			TRY(seccomp_compile(source->arena, &plan, &code, err));
			FOR_EACH(step, code)
				text_printf(source, "\t{ %#x, %u, %u, %#x },\n", step->code, step->jt, step->jf,
				            step->k);
			text_printf(&index, "\t{ \"%s\", %d, %d, %zu, %zu },\n", plan.allow_list, plan.notify,
			            plan.notify_writes, start, code.count);
			start += code.count;
		}
	}
	text_printf(source, "};\nconst struct seccomp_shipped seccomp_shipped[] = {\n%s};\n", text_string(&index));
	text_add(source, "const size_t seccomp_shipped_count = COUNT_OF(seccomp_shipped);\n");
	return 0;
}

static void add_names(struct text *source)
{
	text_add(source, "const struct seccomp_call seccomp_calls[] = {\n");
	FOR_EACH_IN_TABLE(abi, seccomp_abis) {
		for (uint32_t i = 0; i < NUMBERS_PER_ABI; i++) {
			char *known = seccomp_syscall_resolve_num_arch(abi->token, (int)(abi->first + i));
			const char *name = known;
			if (i >= SECCOMP_RECENT_FIRST && i - SECCOMP_RECENT_FIRST < COUNT_OF(seccomp_recent_calls))
				name = seccomp_recent_calls[i - SECCOMP_RECENT_FIRST];
			if (name)
				text_printf(source, "\t{ %#x, %u, \"%.*s\" },\n", abi->arch, abi->first + i,
				            SECCOMP_NAME_SIZE - 1, name);
			free(known);
		}
	}
	text_add(source, "};\nconst size_t seccomp_calls_count = COUNT_OF(seccomp_calls);\n");
}

static int generate(const char *build_id, const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct text source = { .arena = &arena };
	text_add(&source, "#include \"sandbox/seccomp_generated.h\"\n");
	text_printf(&source, "const char seccomp_build_id[] = \"%s\";\n", build_id);
	TRY(add_programs(&source, err));
	add_names(&source);
	return file_replace(AT_FDCWD, path, (struct bytes){ source.data, source.size }, 0644, err);
}

int main(int argc, char **argv)
{
	struct error err;
	if (argc == 3 && generate(argv[1], argv[2], &err) == 0)
		return EXIT_SUCCESS;
	fprintf(stderr, "seccomp_generate: %s\n", argc == 3 ? err.message : "expected a build id and a file");
	return EXIT_FAILURE;
}
