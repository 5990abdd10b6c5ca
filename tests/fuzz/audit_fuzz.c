/* Any file can be read as a log, a result or a public key, and its timeline holds no control character. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "record/reader.h"
#include "record/result.h"
#include "record/timeline.h"

static int visit(void *context, const struct json *record, struct error *err)
{
	(void)context;
	AUTO_ARENA struct arena arena = { 0 };
	struct text text = { .arena = &arena };
	timeline_add(&text, record);
	for (size_t i = 0; i < text.size; i++)
		assert((unsigned char)text.data[i] >= ' ' || text.data[i] == '\n');

	struct result result;
	struct json_writer writer = { .text.arena = &arena };
	const struct json *ending = json_member(record, "result");
	if (ending && result_read(&arena, ending, &result, err) == 0)
		result_write(&writer, NULL, &result);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct log_check check;
	struct public_key key;
	struct error err;
	AUTO_CLOSE int fd = memfd_create("log", MFD_CLOEXEC);
	assert(pwrite(fd, data, size, 0) == (ssize_t)size);
	assert(log_read(fd, visit, NULL, &check, &err) == 0);
	if (log_judge(&check, NULL, &err) == 0)
		assert(check.records > 0 && data[size - 1] == '\n');
	if (key_parse_public((struct bytes){ (const char *)data, size }, &key))
		assert(strlen(key.text) == sizeof(key.text) - 1);
	return 0;
}
