/* `metrics`: Prometheus's text format. */
#include "evidence/metrics.h"

#include "base/fd.h"
#include "cli/audit.h"
#include "cli/evidence.h"

#define DEFAULT_PERIOD "24h"

static int put_containers(const struct invocation *call, struct text *text, struct error *err)
{
	struct counts counts = { .arena = call->arena, .max = METRICS_SERIES_MAX };
	struct count_source source = { .time = "" };
	struct strings ids;
	TRY(container_list(call->arena, &call->runtime, &ids, err));
	for (enum container_status status = STATUS_CREATING; status <= STATUS_STOPPED; status++)
		counts_add(&counts, &source, (const char *[COUNT_LABELS]){ container_status_name(status) }, 0);
	FOR_EACH(id, ids) {
		AUTO_ARENA struct arena scratch = { 0 };
		AUTO_CONTAINER struct container container = CONTAINER_NONE;
		int result = container_peek(&scratch, &call->runtime, *id, &container, err);
		const char *status = result < 0 ? "damaged" : container_status_name(container_status(&container));
		if (result != -ENOENT)
			counts_add(&counts, &source, (const char *[COUNT_LABELS]){ status }, 1);
	}
	metrics_put_counts(text, "containers", "Containers and tasks that are in the state store now.",
	                   (const char *[COUNT_LABELS]){ "status" }, &counts);
	return 0;
}

static int write_text(const void *context, int fd, struct error *err)
{
	const struct text *text = context;
	int result = fd_write_all(fd, text->data, text->size);
	return result < 0 ? error_from_code(err, -result, "write the metrics") : 0;
}

static int run_metrics(const struct invocation *call, struct error *err)
{
	struct config config;
	struct survey_request request;
	struct survey survey;
	struct text text = { .arena = call->arena };
	TRY(audit_command_config(call, &config, err));
	TRY(evidence_choose_logs(call, &config, DEFAULT_PERIOD, &request, err));
	request.names_max = METRICS_SERIES_MAX;
	TRY(survey_logs(call->arena, &request, &survey, err));
	TRY(put_containers(call, &text, err));
	TRY(metrics_write(&text, &config, &survey, err));
	/* The exporter that reads the file is another user. */
	return evidence_output(call, 0644, write_text, &text, err);
}

const struct command command_metrics = {
	.name = "metrics",
	.summary = "print figures of the last day's sandboxes, for Prometheus",
	.operands = "[FOLDER|LOG...]",
	.description = "They come from the audit logs of the last " DEFAULT_PERIOD ", unless --since says otherwise.\n"
		       "\n"
		       "    runberm metrics --output /var/lib/prometheus/node-exporter/runberm.prom",
	.flags = { evidence_period_flags },
	.max_operands = ANY_NUMBER,
	.completion = COMPLETE_FILE,
	.run = run_metrics,
};
