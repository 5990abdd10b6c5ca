#include "audit_support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"

const struct denial denied_mount = { DENIAL_SYSCALL, "mount", 1, .escape = true };
const struct result exited_well = { .id = "c", .profile = "default", .level = "container", .exit_code = { true, 0 } };

const struct audit_config *audit_config_of(struct fixture *f, const char *members)
{
	const char *text =
		arena_printf(&f->arena, "{'version':1,'audit':{'directory':'logs'%s%s}}", *members ? "," : "", members);
	struct config *config = ARENA_NEW(&f->arena, struct config);
	if (config_load(&f->arena, put_file(f, "config.json", text), &f->host, config, &f->err) < 0)
		fail_msg("%s", f->err.message);
	return &config->audit;
}

struct audit *audit_started(struct fixture *f, const char *members, const struct request_facts *facts)
{
	const struct plan *plan = plan_of(f, "default", "");
	struct audit *audit = audit_new(audit_config_of(f, members), plan, facts);
	if (audit_start(audit, plan, facts, (struct strings){ 0 }, &f->err) < 0)
		fail_msg("%s", f->err.message);
	return audit;
}

const char *audit_whole_log(struct fixture *f, const char *members)
{
	AUTO_AUDIT struct audit *audit = audit_started(f, members, NULL);
	assert_int_equal(audit_output(audit, AUDIT_STDOUT, (struct bytes){ "hello\n", 6 }, &f->err), 0);
	assert_int_equal(audit_denial(audit, &denied_mount, 7, NULL, &f->err), 0);
	assert_int_equal(audit_warning(audit, "nearly out of time", &f->err), 0);
	assert_int_equal(audit_end(audit, &exited_well, &f->err), 0);
	return arena_strdup(&f->arena, audit_path(audit));
}

const char *file_text(struct fixture *f, const char *path)
{
	struct bytes text = { "", 0 };
	if (file_read(&f->arena, AT_FDCWD, path, INPUT_FILE_MAX, &text, &f->err) < 0)
		fail_msg("%s", f->err.message);
	return text.data;
}

struct log_check check_of(struct fixture *f, struct bytes log)
{
	struct log_check check = { 0 };
	AUTO_CLOSE int fd = memfd_create("log", MFD_CLOEXEC);
	assert_int_equal(pwrite(fd, log.data, log.size, 0), log.size);
	assert_int_equal(log_read(fd, NULL, NULL, &check, &f->err), 0);
	return check;
}

struct log_check assert_sound(struct fixture *f, const char *path)
{
	const char *text = file_text(f, path);
	struct log_check check = check_of(f, (struct bytes){ text, strlen(text) });
	if (log_judge(&check, NULL, &f->err) < 0)
		fail_msg("%s", f->err.message);
	return check;
}
