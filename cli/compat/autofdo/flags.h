/*
 * The flag syntax of autofdo's tools, which is that of gflags and Abseil: one dash or two,
 * "-f v" or "-f=v", "--nof", flags among operands, "--" and --flagfile.
 *
 * In their tables, a row's `argument` is autofdo's default. "true" or "false" makes the flag a
 * switch, whose field is set by the other value. A row without help has no effect, and says so.
 */
#ifndef CLI_COMPAT_AUTOFDO_FLAGS_H
#define CLI_COMPAT_AUTOFDO_FLAGS_H

#include "cli/invocation.h"
#include "job/pgo_flags.h"

/** The flags that stand for no single setting of ours. */
struct autofdo_options {
	const char *profile;
	const char *profiles;
	const char *profiler;
	const char *format;
	const char *cluster_encoding;
	bool is_llvm;
	bool keeps_symbol_list_plain;
	bool includes_symbol_list;
	bool dumps_output;
};

PM_DECLARE_OPTIONS(autofdo_options);

#define AS_OWN_TEXT(member) PM_AS_TEXT(autofdo_options, member)
#define AS_OWN_SWITCH(member) PM_AS_SWITCH(autofdo_options, member)
#define AS_BINARY PM_AS_WORDS(pm_settings, binaries, 0)

extern const struct syntax autofdo_syntax;

#endif
