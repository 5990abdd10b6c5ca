/* Taking over from a writer that died. */
#include <sys/stat.h>

#include "record/reader.h"
#include "record/writer.h"

static int resume_from_ledger(struct audit *audit, struct error *err)
{
	if (audit->file.fd < 0)
		return 0;
	struct ledger *ledger = audit->ledger;
	const struct link *next = &ledger->links[!ledger->current];
	struct stat status;
	/* What this copy holds of the output is from before the fork, and the dead writer has written it. */
	FOR_EACH_IN_TABLE(stream, audit->streams)
		stream->size = stream->redactor.size = 0;
	if (fstat(audit->file.fd, &status) < 0)
		return error_from_errno(err, "audit log: look at %s", audit->path);
	if (!atomic_exchange(&ledger->writing, false) || next->records < writer_link(audit)->records)
		return 0;

	if ((uint64_t)status.st_size == next->size) {
		ledger->current = !ledger->current;
		return 0;
	}
	ledger->lost++;
	ledger->lost_code = EOWNERDEAD;
	int result = log_file_cut(&audit->file, writer_link(audit)->size);
	return result < 0 ? error_from_code(err, -result, "audit log: drop the torn line of %s", audit->path) : 0;
}

static int note_type(void *context, const struct json *record, struct error *err)
{
	(void)err;
	struct link *link = context;
	if (streq(record_text(record, "type"), "end"))
		link->type = RECORD_END;
	return 0;
}

static int resume_from_file(struct audit *audit, struct error *err)
{
	struct ledger *ledger = audit->ledger;
	struct link *link = writer_link(audit);
	struct log_check check;
	TRY(log_file_open(&audit->file, audit->path, LOG_FILE_CONTINUED, err));
	TRY(log_read(audit->file.fd, note_type, link, &check, err));
	if (check.fault.code != 0 && !check.torn)
		return error_set(err, EBADMSG, "%s is not sealed, for it is damaged: %s", audit->path,
		                 check.fault.message);
	if (check.sealed)
		return 0;

	*link = (struct link){ check.records, check.size, check.lost, .hash = check.hash, .type = link->type };
	ledger->lost = check.lost + check.torn;
	ledger->lost_code = EOWNERDEAD;
	int result = log_file_cut(&audit->file, check.size);
	if (result < 0)
		return error_from_code(err, -result, "drop the torn line of %s", audit->path);
	ledger->closed = false;
	return 0;
}

int audit_resume(struct audit *audit, struct error *err)
{
	if (!audit)
		return 0;
	if (audit->started || !audit->named_path)
		return resume_from_ledger(audit, err);

	/* Nothing is added to a log that is sealed or damaged, or that a watchdog still has and will seal. */
	audit->started = audit->ledger->closed = true;
	audit->path = audit->named_path;
	int result = resume_from_file(audit, err);
	if (result < 0)
		return result == -EBUSY ? 0 : error_wrap(err, "audit log");
	return audit->ledger->closed ? 0 : writer_open_key(audit, err);
}
