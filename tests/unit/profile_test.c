#include "policy_support.h"

#include <fcntl.h>

#include "base/file.h"
#include "policy/config.h"
#include "policy/policy.h"
#include "policy/profile_keys.h"

static const char *load_error(struct fixture *f, const char *path)
{
	struct profile profile;
	assert_true(profile_load(&f->arena, path, (struct strings){ 0 }, &profile, &f->err) < 0);
	return f->err.message;
}

static const char *saved_file(struct fixture *f, const char *text)
{
	struct profile profile;
	assert_int_equal(profile_load(&f->arena, put_file(f, "a.json", text), (struct strings){ 0 }, &profile, &f->err),
	                 0);
	return policy_save(&f->arena, &profile).data;
}

static void bad_values_name_the_key_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "'egres': 'deny'", "unknown key \"egres\"; did you mean \"egress\"?" },
		{ "'ceilings': {'memroy': 1}", "ceilings: unknown key \"memroy\"; did you mean \"memory\"?" },
		{ "'root': 'overlay', 'root': 'bundle'", "given twice" },
		{ "'root': 'tmpfs'", "readonly" },
		{ "'extends': 3", "extends: expected a name" },
		{ "'extends': 'strikt'", "extends: there is no profile \"strikt\"" },
		{ "'overlay': {'size': 0}", "overlay.size: expected a size of at least 64K" },
		{ "'overlay': {'directory': 'here'}", "an absolute path" },
		{ "'defaults': {'pids': -1}", "\"unlimited\" lifts the limit" },
		{ "'defaults': {'cpus': 0.0001}", "defaults.cpus: expected a number of CPUs" },
		{ "'defaults': {'cpus': 18446744073709551617}", "defaults.cpus" },
		{ "'capabilities': ['NET_RAWR']", "capabilities[0]: expected a capability" },
		{ "'permit': {'devices': ['/dev/fuse']}", "\"c 10:229\"" },
		{ "'permit': {'host_namespaces': ['network']}", "set egress to \"engine\"" },
		{ "'permit': {'host_namespaces': ['mount']}", "leave out \"mount\"" },
		{ "'seccomp': {'list': 'bundle', 'deny': ['fork']}", "set seccomp.list" },
		{ "'ceilings': {'swap': 0}", "set ceilings.memory" },
		{ "'root': 'bundle', 'ceilings': {'disk': '1g'}", "ceilings.disk" },
	};
	struct fixture *f = *state;
	FOR_EACH_IN_TABLE(row, cases) {
		const char *path = put_file(f, "bad.json", arena_printf(&f->arena, "{'version': 1, %s}", (*row)[0]));
		assert_contains(load_error(f, path), (*row)[1]);
		assert_true(starts_with(f->err.message, path));
	}
	assert_contains(load_error(f, put_file(f, "bad.json", "{}")), "version: is required");
	assert_contains(load_error(f, put_file(f, "bad.json", "{'version': 2}")), "reads version 1, not 2");
	assert_contains(load_error(f, put_file(f, "bad.json", "[]")), "expected an object");
}

static void spelling_does_not_matter(void **state)
{
	struct fixture *f = *state;
	assert_string_equal(saved_file(f,
	                               "\xef\xbb\xbf// why\r\n{'version': 1, /* how */\r\n'capabilities': ['kill'],\r\n"
	                               "'defaults': {'memory': '0.5g', 'cpus': '1.50'}}\r\n"),
	                    saved_file(f, "{'version': 1, 'capabilities': ['CAP_KILL'], "
	                                  "'defaults': {'memory': 536870912, 'cpus': 1.5}}"));
}

static void keys_come_from_the_profile_that_is_extended(void **state)
{
	struct fixture *f = *state;
	put_file(f, "sub/base.json", "{'version': 1, 'extends': 'strict', 'ceilings': {'pids': 9}}");
	put_file(f, "sub/middle.json", "{'version': 1, 'extends': 'base.json', 'ceilings': {'cpus': 'unlimited'}}");
	const struct profile *profile = profile_of(f, "'extends': 'sub/middle.json', 'egress': 'engine'");
	assert_int_equal(profile->egress, PROFILE_EGRESS_ENGINE);
	assert_false(profile->ceilings.cpus.set);
	assert_int_equal(profile->ceilings.pids.value, 9);
	assert_int_equal(profile->ceilings.memory.value, 512 << 20);
	assert_int_equal(profile->defaults.pids.value, 4096);
	assert_int_equal(profile_of(f, "'egress': 'engine'")->seccomp.list, PROFILE_SECCOMP_DEFAULT);
}

static void a_cycle_is_refused(void **state)
{
	struct fixture *f = *state;
	put_file(f, "b.json", "{'version': 1, 'extends': './a.json'}");
	assert_contains(load_error(f, put_file(f, "a.json", "{'version': 1, 'extends': 'b.json'}")), "closes a cycle");
}

static void each_key_can_be_the_looser_one(void **state)
{
	/* The key, a tighter profile, and a looser one. */
	static const char *const cases[][3] = {
		{ "seccomp.list", "'seccomp': {'list': 'strict'}", "default" },
		{ "seccomp.allow", "default", "'seccomp': {'allow': ['bpf']}" },
		{ "seccomp.deny", "'seccomp': {'deny': ['fork']}", "default" },
		{ "capabilities", "'capabilities': ['KILL']", "default" },
		{ "no_new_privs", "default", "'no_new_privs': false" },
		{ "root", "default", "'root': 'bundle'" },
		{ "overlay.backing", "default", "ci" },
		{ "overlay.size", "default", "'overlay': {'size': '2g'}" },
		{ "overlay.directory", "default", "'overlay': {'directory': '/x'}" },
		{ "egress", "default", "'egress': 'engine'" },
		{ "kernel_files", "'kernel_files': 'hidden'", "default" },
		{ "permit.binds", "'permit': {'binds': ['/']}", "'permit': {'binds': 'all'}" },
		{ "permit.net_devices", "default", "'permit': {'net_devices': true}" },
		{ "defaults.pids", "default", "'defaults': {'pids': 'unlimited'}" },
		{ "ceilings.cpus", "'ceilings': {'cpus': 1}", "'ceilings': {'cpus': 1.001}" },
		{ "seccomp.list", "strict", "ci" },
		{ "seccomp.list", "ci", "compat" },
	};
	struct fixture *f = *state;
	FOR_EACH_IN_TABLE(row, cases) {
		const struct profile *tighter = profile_of(f, (*row)[1]);
		const struct profile *looser = profile_of(f, (*row)[2]);
		assert_null(profile_looser_key(&f->arena, tighter, looser));
		assert_string_equal(profile_looser_key(&f->arena, looser, tighter), (*row)[0]);
	}
}

/* Each key is given values of every shape, and keeps those that it accepts. */
static void randomise(struct fixture *f, uint64_t *seed, struct profile *profile)
{
	static const char *const values[] = {
		"true",
		"false",
		"'all'",
		"[]",
		"'unlimited'",
		"0",
		"7",
		"0.125",
		"'3.5g'",
		"1234567",
		"'/a/../b c'",
		"['mount_setattr', 'x']",
		"['KILL', 'bpf']",
		"['pid', 'ipc']",
		"['c 01:2', 'b 8:*']",
		"['/\\u00e9\\n']",
	};
	for (const struct profile_key *key = profile_keys; key->name; key++) {
		for (int attempt = 0; attempt < 12; attempt++) {
			const char *value = values[random_below(seed, COUNT_OF(values))];
			const struct choice *choices = key->kind->choices;
			if (choices && choices[attempt % 3].name && random_below(seed, 2))
				value = arena_printf(&f->arena, "'%s'", choices[attempt % 3].name);
			const char *member = arena_printf(&f->arena, "'%s': %s", key->name, value);
			if (key->section)
				member = arena_printf(&f->arena, "'%s': {%s}", key->section, member);
			const struct json *document;
			struct bytes text = quoted(f, arena_printf(&f->arena, "{'version': 1, %s}", member));
			assert_int_equal(json_parse(&f->arena, text, JSON_STRICT, &document, &f->err), 0);
			if (profile_decode(&f->arena, document, profile, &f->err) == 0)
				break;
		}
	}
}

static void a_saved_profile_is_restored_as_it_was(void **state)
{
	struct fixture *f = *state;
	uint64_t seed = 1;
	for (int round = 0; round < 100; round++) {
		struct profile profile = *profile_of(f, round % 2 ? "compat" : "strict");
		randomise(f, &seed, &profile);
		struct bytes saved = policy_save(&f->arena, &profile);
		const struct profile *restored;
		assert_int_equal(policy_restore(&f->arena, saved, &restored, &f->err), 0);
		assert_string_equal(policy_save(&f->arena, restored).data, saved.data);
		for (const struct profile_key *key = profile_keys; key->name; key++) {
			const char *before = (const char *)&profile + key->offset;
			const char *after = (const char *)restored + key->offset;
			assert_true(key->kind->no_looser(before, after) && key->kind->no_looser(after, before));
		}
	}
	const struct profile *restored;
	assert_true(policy_restore(&f->arena, quoted(f, "{'version': 1}"), &restored, &f->err) < 0);
}

static struct bytes source_file(struct fixture *f, const char *name)
{
	struct bytes text;
	const char *path = source_path(&f->arena, name);
	assert_int_equal(file_read(&f->arena, AT_FDCWD, path, INPUT_FILE_MAX, &text, &f->err), 0);
	return text;
}

static const struct json *source_json(struct fixture *f, const char *name)
{
	const struct json *document;
	assert_int_equal(json_parse(&f->arena, source_file(f, name), JSON_WITH_COMMENTS, &document, &f->err), 0);
	return document;
}

static const struct json *property(const struct json *schema, const char *name)
{
	const struct json *found = json_member(json_member(schema, "properties"), name);
	if (!found)
		fail_msg("the schema lacks \"%s\"", name);
	return found;
}

static size_t count_keys(const struct json *schema)
{
	const struct json *properties = json_member(schema, "properties");
	if (!properties)
		return 1;
	const struct json *others = json_member(schema, "additionalProperties");
	assert_true(others && others->type == JSON_BOOL && !others->boolean);
	size_t count = 0;
	FOR_EACH(child, properties->children)
		count += count_keys(child);
	return count;
}

static void the_schema_and_the_manual_have_every_profile_key(void **state)
{
	static const char *const header[] = { "version", "$schema", "extends", "name" };
	struct fixture *f = *state;
	const struct json *schema = source_json(f, "profiles/profile.schema.json");
	const char *manual = source_file(f, "docs/profiles.md").data;
	size_t count = COUNT_OF(header);
	FOR_EACH_IN_TABLE(name, header)
		property(schema, *name);

	for (const struct profile_key *key = profile_keys; key->name; key++, count++) {
		const struct json *entry = property(key->section ? property(schema, key->section) : schema, key->name);
		assert_contains(manual, key->section ? arena_printf(&f->arena, "`%s.%s`", key->section, key->name)
		                                     : arena_printf(&f->arena, "`%s`", key->name));
		const struct choice *choice = key->kind->choices;
		if (!choice)
			continue;
		FOR_EACH(word, json_member(entry, "enum")->children)
			assert_string_equal(word->text, choice++->name);
		assert_null(choice->name);
	}
	assert_int_equal(count_keys(schema), count);
}

static size_t count_fields(const struct json *schema, const struct field *field)
{
	size_t count = 0;
	for (; field->key; field++) {
		const struct json *entry = property(schema, field->key);
		count += field->fields ? count_fields(entry, field->fields) : 1;
	}
	return count;
}

static void the_schema_has_every_config_key(void **state)
{
	const struct json *schema = source_json(*state, "profiles/config.schema.json");
	assert_int_equal(count_keys(schema), count_fields(schema, config_fields));
}

static struct strings allowed_calls(struct fixture *f, const char *file, bool also_conditional)
{
	struct strings calls = { 0 };
	const struct json *rules = json_member(source_json(f, file), "syscalls");
	FOR_EACH(rule, rules->children)
		if (streq(json_member(rule, "action")->text, "SCMP_ACT_ALLOW") &&
		    (also_conditional || !json_member(rule, "args")))
			FOR_EACH(name, json_member(rule, "names")->children)
				*LIST_PUSH(&f->arena, calls) = name->text;
	return calls;
}

/* An annotation may choose "strict" on the strength of this. */
static void the_strict_list_lies_within_the_default_one(void **state)
{
	struct strings wide = allowed_calls(*state, "seccomp/default.json", false);
	struct strings narrow = allowed_calls(*state, "seccomp/strict.json", true);
	assert_true(narrow.count > 0);
	FOR_EACH(call, narrow)
		if (!strings_contain(wide, *call))
			fail_msg("only the strict list allows %s", *call);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(bad_values_name_the_key_and_the_cause),
		POLICY_TEST(spelling_does_not_matter),
		POLICY_TEST(keys_come_from_the_profile_that_is_extended),
		POLICY_TEST(a_cycle_is_refused),
		POLICY_TEST(each_key_can_be_the_looser_one),
		POLICY_TEST(a_saved_profile_is_restored_as_it_was),
		POLICY_TEST(the_schema_and_the_manual_have_every_profile_key),
		POLICY_TEST(the_schema_has_every_config_key),
		POLICY_TEST(the_strict_list_lies_within_the_default_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
