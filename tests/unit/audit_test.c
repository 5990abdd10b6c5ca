#include "audit_support.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "record/archive.h"
#include "record/timeline.h"
#include "record/writer.h"

static void say(struct fixture *f, struct audit *audit, const char *text)
{
	assert_int_equal(audit_output(audit, AUDIT_STDOUT, (struct bytes){ text, strlen(text) }, &f->err), 0);
}

static const char *finish(struct fixture *f, struct audit *audit)
{
	assert_int_equal(audit_end(audit, &exited_well, &f->err), 0);
	assert_int_equal(assert_sound(f, audit_path(audit)).lost, 0);
	return file_text(f, audit_path(audit));
}

static void assert_has(struct fixture *f, const char *log, const char *part)
{
	assert_contains(log, quoted(f, part).data);
}

static void test_the_start_says_who_asked_for_what_and_no_secret(void **state)
{
	struct fixture *f = *state;
	const struct plan *plan =
		plan_of(f, "default",
	                "'process':{'cwd':'/','args':['run','hunter2','--password','letmein','passed-in'],"
	                "'env':['DB_PASSWORD=hunter2','A_TOKEN=mount']},"
	                "'annotations':{'io.kubernetes.cri.sandbox-name':'web','io.kubernetes.pod.namespace':'shop'}");
	struct request_facts facts = {
		.door = "task",
		.agent = "bot",
		.image_digest = "sha256:11",
		.inputs = { &(struct pair){ "/data", "sha256:22" }, 1 },
		.code = { &(struct pair){ "a.py", "key = hunter2; more" }, 1 },
		.secrets = { (const char *[]){ "passed-in" }, 1 },
	};
	AUTO_AUDIT struct audit *audit = audit_new(audit_config_of(f, "'code_size':10"), plan, &facts);
	assert_int_equal(audit_start(audit, plan, &facts, (struct strings){ (const char *[]){ "pids" }, 1 }, &f->err),
	                 0);
	say(f, audit, "it is hun");
	say(f, audit, "ter2\n");
	struct audit_exec exec = { .args = { (const char *[]){ "echo", "later-one" }, 2 },
		                   .env = { (const char *[]){ "B_SECRET=later-one" }, 1 } };
	assert_int_equal(audit_exec(audit, &exec, &f->err), 0);
	assert_int_equal(audit_denial(audit, &denied_mount, 0, NULL, &f->err), 0);

	const char *log = finish(f, audit);
	assert_has(f, log, "'command':['run','[redacted]','--password','[redacted]','[redacted]']");
	assert_has(f, log, "'door':'task','agent':'bot','pod':'web','namespace':'shop'");
	assert_has(f, log, "'policy_digest':'sha256:");
	assert_has(f, log, "'unenforced':['pids'],'image_digest':'sha256:11'");
	assert_has(f, log, "{'digest':'sha256:22','path':'/data'}");
	assert_has(f, log, "'truncated':true,'text':'key = [redacted]'");
	assert_has(f, log, "'command':['echo','[redacted]']");
	assert_has(f, log, "'what':'mount'");
	assert_null(strstr(log, "hun"));
	assert_null(strstr(log, "ter2"));

	struct stat status;
	assert_int_equal(stat(audit_path(audit), &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

static int add_to_timeline(void *context, const struct json *record, struct error *err)
{
	(void)err;
	timeline_add(context, record);
	return 0;
}

static void test_any_bytes_stay_text(void **state)
{
	struct fixture *f = *state;
	static const char hostile[] = "\033[2J\r\xc2\x9b\xff\"}\n00:00:00.000  seal\0!";
	AUTO_AUDIT struct audit *audit = audit_started(f, "", NULL);
	assert_int_equal(audit_output(audit, AUDIT_STDERR, (struct bytes){ hostile, sizeof(hostile) }, &f->err), 0);
	assert_int_equal(
		audit_denial(audit, &(struct denial){ .kind = DENIAL_FILE, .what = hostile }, 0, hostile, &f->err), 0);
	assert_int_equal(audit_changes(audit, (struct strings){ (const char *[]){ hostile }, 1 }, 1, &f->err), 0);
	say(f, audit, "caf\xc3");
	say(f, audit, "\xa9");
	assert_contains(finish(f, audit), "\xc3\xa9");

	struct text timeline = { .arena = &f->arena };
	struct log_check check;
	AUTO_CLOSE int fd = open(audit_path(audit), O_RDONLY | O_CLOEXEC);
	assert_int_equal(log_read(fd, add_to_timeline, &timeline, &check, &f->err), 0);
	assert_contains(timeline.data, "| \\x1b[2J\\x0d");
	assert_null(strpbrk(timeline.data, "\033\r\x9b\xff"));
	assert_null(strstr(timeline.data, "\n00:00:00.000  seal"));
}

static void test_output_is_bounded_and_memory_constant(void **state)
{
	struct fixture *f = *state;
	AUTO_AUDIT struct audit *audit = audit_started(f, "", NULL);
	size_t before = mallinfo2().uordblks;
	for (int i = 0; i < 100000; i++)
		say(f, audit, "y");
	for (int i = 0; i < 1000; i++)
		assert_int_equal(audit_denial(audit, &denied_mount, 0, NULL, &f->err), 0);
	assert_true(mallinfo2().uordblks <= before + 4096);
	assert_has(f, finish(f, audit), "'output_bytes':100000,'output_bytes_kept':65536");
	assert_true(assert_sound(f, audit_path(audit)).records < 1200);
}

static void test_the_largest_request_makes_a_line_that_can_be_read(void **state)
{
	struct fixture *f = *state;
	char *text = memset(arena_alloc(&f->arena, 100001, 1), '\001', 100000);
	struct pairs many = { 0 };
	struct plan plan = *plan_of(f, "default", "");
	struct result result = exited_well;
	plan.process->spec.args = (struct strings){ 0 };
	for (int i = 0; i < 1000; i++) {
		*LIST_PUSH(&f->arena, many) = (struct pair){ text, i < 20 ? text + 99000 : "" };
		*LIST_PUSH(&f->arena, plan.process->spec.args) = text;
		*LIST_PUSH(&f->arena, result.denials) = (struct denial){ .kind = DENIAL_FILE, .what = text };
	}
	struct request_facts facts = {
		.agent = text, .image = text, .inputs = many, .code = { &(struct pair){ text, text }, 1 }
	};
	AUTO_AUDIT struct audit *audit = audit_new(audit_config_of(f, "'code_size':'64K'"), &plan, &facts);
	assert_int_equal(audit_start(audit, &plan, &facts, plan.process->spec.args, &f->err), 0);
	assert_int_equal(audit_end(audit, &result, &f->err), 0);
	assert_int_equal(assert_sound(f, audit_path(audit)).records, 3);
}

static void test_a_full_log_counts_a_flood_and_still_takes_alerts(void **state)
{
	struct fixture *f = *state;
	AUTO_AUDIT struct audit *audit = audit_started(f, "'log_size':'64K'", NULL);
	uint64_t failures = 0;
	for (int i = 0; i < 1000; i++)
		failures += audit_denial(audit, &denied_mount, 0, NULL, &f->err) == -EFBIG;
	assert_true(failures > 500);
	assert_int_equal(audit_lost(audit), failures);
	assert_int_equal(audit_alert(audit, &(struct audit_alert){ denied_mount, "high", "kill", 0, NULL }, &f->err),
	                 0);
	assert_int_equal(audit_end(audit, &exited_well, &f->err), -EFBIG);
	assert_contains(f->err.message,
	                arena_printf(&f->arena, "%ju records could not be written", (uintmax_t)failures));
	struct log_check check = assert_sound(f, audit_path(audit));
	assert_int_equal(check.lost, failures);
	assert_int_equal(check.records + check.lost, 1004);
	assert_has(f, file_text(f, audit_path(audit)), "'type':'alert','lost':");
}

static void test_a_writer_killed_at_any_moment_is_resumed(void **state)
{
	struct fixture *f = *state;
	uint64_t seed = 4;
	for (int round = 0; round < 20; round++) {
		AUTO_AUDIT struct audit *audit = audit_started(f, "", NULL);
		pid_t writer = fork();
		if (writer == 0) {
			for (int i = 0; i < 10000 && audit_denial(audit, &denied_mount, 0, NULL, &f->err) == 0; i++)
				continue;
			_exit(0);
		}
		assert_true(writer > 0);
		usleep((unsigned)random_below(&seed, 2000));
		kill(writer, SIGKILL);
		process_reap(writer);
		assert_int_equal(audit_resume(audit, &f->err), 0);
		int result = audit_end(audit, &exited_well, &f->err);
		assert_int_equal(assert_sound(f, audit_path(audit)).lost, result < 0);
	}
}

static void test_a_torn_line_is_dropped_and_counted(void **state)
{
	struct fixture *f = *state;
	AUTO_AUDIT struct audit *audit = audit_started(f, "", NULL);
	assert_int_equal(audit_warning(audit, "torn", &f->err), 0);
	/* As a writer leaves things that dies within its write. */
	assert_int_equal(ftruncate(audit->file.fd, (off_t)writer_link(audit)->size - 9), 0);
	audit->ledger->current = !audit->ledger->current;
	audit->ledger->writing = true;

	assert_int_equal(audit_resume(audit, &f->err), 0);
	assert_true(audit_end(audit, &exited_well, &f->err) < 0);
	assert_int_equal(assert_sound(f, audit_path(audit)).lost, 1);
	assert_int_equal(audit_end(audit, &exited_well, &f->err), 0);
	assert_int_equal(audit_warning(audit, "late", &f->err), -EPIPE);
	assert_int_equal(assert_sound(f, audit_path(audit)).records, 3);
}

static int resume_afresh(struct fixture *f, const char *path)
{
	AUTO_AUDIT struct audit *audit = audit_new(audit_config_of(f, ""), plan_of(f, "default", ""),
	                                           &(struct request_facts){ .audit_path = path });
	TRY(audit_resume(audit, &f->err));
	return audit_end(audit, &exited_well, &f->err);
}

static void test_another_process_resumes_from_the_file_unless_it_is_damaged(void **state)
{
	struct fixture *f = *state;
	const char *path = audit_whole_log(f, "");
	const char *log = file_text(f, path);
	for (size_t size = strlen(log), step = 0; size > step; size -= step, step = 37) {
		path = put_file(f, "cut", "");
		AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
		assert_int_equal(fd_write_all(fd, log, size), 0);
		bool torn = log[size - 1] != '\n';
		assert_int_equal(resume_afresh(f, path), torn ? -EOWNERDEAD : 0);
		assert_int_equal(assert_sound(f, path).lost, torn);
	}
	path = put_file(f, "damaged", "{}\n");
	assert_int_equal(resume_afresh(f, path), -EBADMSG);
	assert_string_equal(file_text(f, path), "{}\n");
}

static int listen_at(struct fixture *f, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	strncpy(address.sun_path, arena_printf(&f->arena, "%s/%s", f->folder, name), sizeof(address.sun_path) - 1);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

static const char *received(struct fixture *f, int fd)
{
	char *datagram = arena_alloc(&f->arena, 16384, 1);
	return recv(fd, datagram, 16383, 0) < 0 ? NULL : datagram;
}

static void test_the_system_log_gets_records_and_never_holds_the_writer_up(void **state)
{
	struct fixture *f = *state;
	AUTO_CLOSE int syslog_fd = listen_at(f, "syslog");
	AUTO_CLOSE int journal_fd = listen_at(f, "journal");
	AUTO_AUDIT struct audit *audit = audit_started(f, "'syslog':'syslog','journald':'journal'", NULL);
	assert_true(starts_with(received(f, syslog_fd), "<86>runberm["));
	assert_contains(received(f, journal_fd), "\nRUNBERM_TYPE=start\n");

	say(f, audit, "not forwarded\n");
	struct audit_alert alert = { { .kind = DENIAL_FILE, .what = "a\nPRIORITY=7" }, "high", "record", 0, NULL };
	assert_int_equal(audit_alert(audit, &alert, &f->err), 0);
	const char *line = received(f, syslog_fd);
	assert_true(starts_with(line, "<83>"));
	assert_null(strchr(line, '\n'));
	assert_contains(file_text(f, audit_path(audit)), strchr(line, '{'));
	assert_contains(received(f, journal_fd),
	                "alert: file a\\x0aPRIORITY=7; severity high, response record\nPRIORITY=3\n");

	int result = 0;
	for (int i = 0; i < 10000 && result == 0; i++)
		result = audit_denial(audit, &denied_mount, 0, NULL, &f->err);
	assert_int_equal(result, -EAGAIN);
	while (received(f, syslog_fd) || received(f, journal_fd))
		continue;
	assert_has(f, finish(f, audit), "'type':'end','unsent':{'syslog':1,'journald':1}");
}

static void test_without_a_file_the_other_sinks_are_told(void **state)
{
	struct fixture *f = *state;
	AUTO_CLOSE int syslog_fd = listen_at(f, "syslog");
	put_file(f, "logs", "in the folder's way");
	const struct plan *plan = plan_of(f, "default", "");
	AUTO_AUDIT struct audit *audit = audit_new(audit_config_of(f, "'syslog':'syslog'"), plan, NULL);
	assert_int_equal(audit_start(audit, plan, NULL, (struct strings){ 0 }, &f->err), -ENOTDIR);
	assert_contains(f->err.message, "audit.directory");
	assert_has(f, received(f, syslog_fd), "'not_in_file':'Not a directory'");
	assert_int_equal(audit_denial(audit, &denied_mount, 0, NULL, &f->err), -ENOTDIR);
	assert_has(f, received(f, syslog_fd), "'type':'denial','lost':1");
}

static int start_at(struct fixture *f, const char *path)
{
	struct request_facts facts = { .audit_path = path };
	const struct plan *plan = plan_of(f, "default", "");
	AUTO_AUDIT struct audit *audit = audit_new(audit_config_of(f, ""), plan, &facts);
	return audit_start(audit, plan, &facts, (struct strings){ 0 }, &f->err);
}

static void test_a_named_file_is_replaced_unless_it_is_live_or_a_link(void **state)
{
	struct fixture *f = *state;
	const char *path = put_file(f, "named", "old");
	const char *other = arena_printf(&f->arena, "%s/link", f->folder);
	AUTO_AUDIT struct audit *audit = audit_started(f, "", &(struct request_facts){ .audit_path = path });
	assert_int_equal(start_at(f, path), -EBUSY);
	finish(f, audit);
	assert_int_equal(symlink(path, other), 0);
	assert_int_equal(start_at(f, other), -ELOOP);
	assert_sound(f, path);
	assert_int_equal(start_at(f, path), 0);
}

static size_t count_logs(struct fixture *f)
{
	struct archive archive = { 0 };
	assert_int_equal(archive_list(&f->arena, audit_config_of(f, "")->directory, &archive, &f->err), 0);
	return archive.count;
}

static void test_retention_removes_the_oldest_but_no_live_log(void **state)
{
	struct fixture *f = *state;
	AUTO_AUDIT struct audit *live = audit_started(f, "", NULL);
	const char *foreign = put_file(f, "logs/notes.jsonl", "not ours");
	const char *first = audit_whole_log(f, "");
	for (int i = 0; i < 5; i++)
		audit_whole_log(f, "'retention':{'count':3}");
	assert_int_equal(count_logs(f), 4);
	assert_int_not_equal(access(first, F_OK), 0);

	const char *last = audit_whole_log(f, "'retention':{'size':1}");
	assert_int_equal(count_logs(f), 2);
	const struct audit_config *config = audit_config_of(f, "'retention':{'age':'1d'}");
	assert_int_equal(archive_sweep(config->directory, &config->retention, &f->err), 0);
	assert_false(archive_sweep_is_due(config->directory, &config->retention, 1000, UINT32_MAX / 2));
	const char *aged[] = { last, foreign, audit_path(live) };
	FOR_EACH_IN_TABLE(path, aged)
		assert_int_equal(utimensat(AT_FDCWD, *path, (struct timespec[2]){ { 1, 0 }, { 1, 0 } }, 0), 0);
	assert_int_equal(archive_sweep(config->directory, &config->retention, &f->err), 1);
	assert_int_equal(access(foreign, F_OK) | access(audit_path(live), F_OK), 0);
}

static void test_an_id_or_its_start_finds_the_latest_log(void **state)
{
	struct fixture *f = *state;
	const char *found;
	put_file(f, "20260101T000000.000000000Z-web.jsonl", "");
	const char *web = put_file(f, "20260102T000000.000000000Z-web.jsonl", "");
	const char *longer = put_file(f, "20260103T000000.000000000Z-web-2.jsonl", "");
	assert_int_equal(archive_find(&f->arena, f->folder, "web", &found, &f->err), 0);
	assert_string_equal(found, web);
	assert_int_equal(archive_find(&f->arena, f->folder, "web-", &found, &f->err), 0);
	assert_string_equal(found, longer);
	assert_int_equal(archive_find(&f->arena, f->folder, "we", &found, &f->err), -EINVAL);
	assert_int_equal(archive_find(&f->arena, f->folder, "", &found, &f->err), -ENOENT);
}

static void test_bad_settings_are_named(void **state)
{
	struct fixture *f = *state;
	static const char *const cases[][2] = {
		{ "'webhook':{'url':'file:///x'}", "audit.webhook.url: expected a URL" },
		{ "'webhook':{'url':'http://a/\\nb'}", "percent-encode" },
		{ "'webhook':{'url':'http://a','timeout':'2m'}", "audit.webhook.timeout: expected from 100ms to 60s" },
		{ "'log_size':'1K'", "audit.log_size: expected at least 64K" },
		{ "'retention':{'age':'soon'}", "audit.retention.age: " },
		{ "'syslog':1", "audit.syslog: expected true, false or the path" },
	};
	FOR_EACH_IN_TABLE(pair, cases) {
		struct config config = { 0 };
		const char *text = arena_printf(&f->arena, "{'version':1,'audit':{%s}}", (*pair)[0]);
		assert_int_equal(config_parse(&f->arena, quoted(f, text), &config, &f->err), -EINVAL);
		assert_contains(f->err.message, (*pair)[1]);
	}
}

static void test_a_result_is_read_back_as_it_was_written(void **state)
{
	struct fixture *f = *state;
	struct bytes text = quoted(
		f,
		"{'version':1,'id':'c','profile':'strict','level':'container','exit_code':137,'reason':'policy',"
		"'message':'why','duration_ms':1,'cpu_ms':2,'peak_memory_bytes':3,'output_truncated':true,"
		"'unenforced':['pids'],'denials':[{'kind':'limit','what':'out','count':4,'escape':true,'quiet':true}]}");
	const struct json *document;
	struct result result;
	struct json_writer writer = { .text.arena = &f->arena };
	assert_int_equal(json_parse(&f->arena, text, JSON_STRICT, &document, &f->err), 0);
	assert_int_equal(result_read(&f->arena, document, &result, &f->err), 0);
	result_write(&writer, NULL, &result);
	assert_string_equal(json_written(&writer).data, text.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(test_the_start_says_who_asked_for_what_and_no_secret),
		POLICY_TEST(test_any_bytes_stay_text),
		POLICY_TEST(test_output_is_bounded_and_memory_constant),
		POLICY_TEST(test_the_largest_request_makes_a_line_that_can_be_read),
		POLICY_TEST(test_a_full_log_counts_a_flood_and_still_takes_alerts),
		POLICY_TEST(test_a_writer_killed_at_any_moment_is_resumed),
		POLICY_TEST(test_a_torn_line_is_dropped_and_counted),
		POLICY_TEST(test_another_process_resumes_from_the_file_unless_it_is_damaged),
		POLICY_TEST(test_the_system_log_gets_records_and_never_holds_the_writer_up),
		POLICY_TEST(test_without_a_file_the_other_sinks_are_told),
		POLICY_TEST(test_a_named_file_is_replaced_unless_it_is_live_or_a_link),
		POLICY_TEST(test_retention_removes_the_oldest_but_no_live_log),
		POLICY_TEST(test_an_id_or_its_start_finds_the_latest_log),
		POLICY_TEST(test_bad_settings_are_named),
		POLICY_TEST(test_a_result_is_read_back_as_it_was_written),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
