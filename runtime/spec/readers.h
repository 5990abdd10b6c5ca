/* What the files of spec/ share: readers for base/decode.h, and the words that the features document lists too. */
#pragma once

#include "base/decode.h"
#include "spec/spec.h"

/* The most that a name or a security label may hold; the kernel takes neither beyond a page. */
#define SPEC_NAME_MAX 4095

/* Parses `text` and points `top` at it, to be read as Go would. */
MUST_CHECK int spec_open_document(struct arena *arena, struct bytes text, struct cursor *top, struct error *err);

/* Each writes a const char *, which is NULL for an empty string. */
decode_reader spec_read_name;
decode_reader spec_read_path;
/* The same, but an empty string is an error. */
decode_reader spec_read_needed_path;
decode_reader spec_read_absolute_path;

decode_reader spec_read_pair;    /* struct pair, in a map */
decode_reader spec_read_pairs;   /* struct pairs */
decode_reader spec_read_id_maps; /* struct id_maps */

/* ORs into *out the value of each word in an array. */
MUST_CHECK int spec_read_flags(const struct cursor *at, const struct choice *choices, uint32_t *out);

/* The sections of a config. */
decode_reader spec_read_process;   /* struct spec_process */
decode_reader spec_read_mount;     /* struct spec_mount; a bind's source may still be relative */
decode_reader spec_read_linux;     /* struct spec */
decode_reader spec_read_resources; /* struct spec_resources, as from version 1.3 */
decode_reader spec_read_seccomp;   /* struct spec_seccomp * */
decode_reader spec_read_sysctls;   /* struct pairs */

/* Gives `resources` the meaning that it has in a config of `version`. */
void spec_date_resources(struct spec_resources *resources, const char *version);
/* N of "1.N...", or -1 if `version` is not of that form. */
int spec_minor_version(const char *version);

/* The checks that span sections. */
MUST_CHECK int spec_check(const struct spec *spec, struct error *err);
MUST_CHECK int spec_check_sysctls(const struct spec *spec, struct error *err);

struct strings spec_mount_option_names(struct arena *arena);
extern const struct choice spec_propagations[];
extern const struct choice spec_memory_policy_modes[];
extern const struct choice spec_memory_policy_flags[];
extern const struct choice spec_seccomp_actions[];
extern const struct choice spec_seccomp_operators[];
extern const struct choice spec_seccomp_architectures[];
extern const struct choice spec_seccomp_flags[];
