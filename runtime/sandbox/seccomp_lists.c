#include "sandbox/seccomp_lists.h"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/socket.h>

#include "base/embedded.h"
#include "sandbox/seccomp_layer.h"

EMBEDDED(seccomp_list_default);
EMBEDDED(seccomp_list_strict);
EMBEDDED(seccomp_list_arguments);

static const struct {
	const char *name;
	const struct embedded *file;
} allow_lists[] = {
	{ "default", &seccomp_list_default },
	{ "strict", &seccomp_list_strict },
};

const char *seccomp_list_name(size_t index)
{
	return index < COUNT_OF(allow_lists) ? allow_lists[index].name : NULL;
}

static int decode(struct arena *arena, const struct embedded *file, struct spec_seccomp **out, struct error *err)
{
	const struct json *document;
	TRY(json_parse(arena, (struct bytes){ file->data, file->size }, JSON_WITH_COMMENTS, &document, err));
	TRY(spec_decode_seccomp(arena, document, out, err));
	LIST_CLONE(arena, (*out)->rules);
	return 0;
}

static void remove_names(struct strings *names, struct strings unwanted)
{
	size_t kept = 0;
	FOR_EACH(name, *names)
		if (!strings_contain(unwanted, *name))
			names->items[kept++] = *name;
	names->count = kept;
}

static void forget(struct spec_seccomp *list, struct strings names)
{
	FOR_EACH(rule, list->rules)
		remove_names(&rule->names, names);
}

/* Makes `action` the answer to `names`, whatever the list said. */
static void set_action(struct arena *arena, struct spec_seccomp *list, struct strings names, uint32_t action)
{
	forget(list, names);
	LIST_CLONE(arena, names);
	*LIST_PUSH(arena, list->rules) = (struct spec_seccomp_rule){ .names = names, .action = action };
}

/* What the list answers with another errno keeps it, since C libraries fall back only on the right one. */
static int keep_only(struct arena *arena, struct spec_seccomp *list, struct strings only, struct error *err)
{
	struct strings allowed = { 0 };
	FOR_EACH(rule, list->rules)
		for (size_t i = 0; rule->action == SECCOMP_RET_ALLOW && i < rule->names.count; i++)
			*LIST_PUSH(arena, allowed) = rule->names.items[i];
	FOR_EACH(name, only)
		if (!strings_contain(allowed, *name))
			return error_set(
				err, EINVAL,
				"seccomp.only: \"%s\" is not in the list; check its spelling, or move it to seccomp.allow",
				*name);
	remove_names(&allowed, only);
	set_action(arena, list, allowed, SECCOMP_RET_ERRNO | EPERM);
	return 0;
}

static struct spec_seccomp_rule *watch(struct arena *arena, struct spec_seccomp *list, const char *name, uint32_t mark)
{
	struct spec_seccomp_rule *rule = LIST_PUSH(arena, list->rules);
	*LIST_PUSH(arena, rule->names) = name;
	rule->action = mark;
	return rule;
}

static void watch_open(struct arena *arena, struct spec_seccomp *list, const char *name, uint32_t flags_index)
{
	struct spec_seccomp_rule *rule = watch(arena, list, name, SECCOMP_WATCH_WRITE);
	for (uint64_t flag = 1; flag <= SECCOMP_WRITE_FLAGS; flag <<= 1)
		if (flag & SECCOMP_WRITE_FLAGS)
			*LIST_PUSH(arena, rule->arguments) =
				(struct spec_seccomp_argument){ flags_index, SCMP_CMP_MASKED_EQ, flag, flag };
}

static struct spec_seccomp *make_watch_list(struct arena *arena, const struct seccomp_plan *plan)
{
	struct spec_seccomp *list = ARENA_NEW(arena, struct spec_seccomp);
	list->default_action = SECCOMP_RET_ALLOW;
	if (plan->notify) {
		struct spec_seccomp_rule *rule = watch(arena, list, "socket", SECCOMP_WATCH_DENIAL);
		*LIST_PUSH(arena, rule->arguments) = (struct spec_seccomp_argument){ 0, SCMP_CMP_EQ, AF_PACKET, 0 };
	}
	if (plan->notify_writes) {
		watch(arena, list, "creat", SECCOMP_WATCH_WRITE);
		watch_open(arena, list, "open", 1);
		watch_open(arena, list, "openat", 2);
	}
	return list;
}

int seccomp_lists_load(struct arena *arena, const struct seccomp_plan *plan, struct seccomp_lists *out,
                       struct error *err)
{
	const struct embedded *file = NULL;
	FOR_EACH_IN_TABLE(list, allow_lists)
		if (streq(list->name, plan->allow_list))
			file = list->file;
	if (!file)
		return error_set(err, ENOENT, "there is no such list; use \"default\" or \"strict\"");
	TRY(seccomp_check_names(plan->allow, err));
	TRY(seccomp_check_names(plan->deny, err));

	struct seccomp_lists lists = { .watch = make_watch_list(arena, plan) };
	TRY(decode(arena, file, &lists.calls, err));
	TRY(decode(arena, &seccomp_list_arguments, &lists.arguments, err));
	lists.arguments->architectures = lists.calls->architectures;
	lists.watch->architectures = lists.calls->architectures;

	if (plan->only.count > 0)
		TRY(keep_only(arena, lists.calls, plan->only, err));
	set_action(arena, lists.calls, plan->allow, SECCOMP_RET_ALLOW);
	set_action(arena, lists.calls, plan->deny, SECCOMP_RET_ERRNO | EPERM);
	forget(lists.arguments, plan->allow);
	*out = lists;
	return 0;
}
