/* See protocol.h. This runs before main() in other people's programs, and uses only libc. */
#include "optimize/hook/protocol.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#pragma weak gnu_get_libc_version

/* Set in a compiler that has its flags. What it starts, such as the steps of LTO, needs no more. */
#define DONE "PERFMILL_HOOK_DONE"
#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct call {
	const char *program; /* the file that runs, with links resolved */
	char **words;
	int count;
	bool drops_stripping; /* it starts again without the flags that strip */
};

static _Noreturn void fail(const char *what)
{
	fprintf(stderr, "perfmill optimize: %s: %m\n", what);
	_exit(1);
}

static void *checked(void *allocation)
{
	if (!allocation)
		fail("cannot add flags");
	return allocation;
}

static void report(enum pm_hook_event event, const char *path)
{
	const char *journal = getenv(PM_HOOK_JOURNAL);
	int fd = journal ? open(journal, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
	if (fd < 0)
		return;
	char kind = (char)event;
	const struct iovec parts[] = { { &kind, 1 }, { (void *)path, strlen(path) + 1 } };
	(void)!writev(fd, parts, 2);
	close(fd);
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_among(const char *word, const char *const *list)
{
	while (*list && strcmp(word, *list) != 0)
		list++;
	return *list;
}

static bool has_ending(const char *word, const char *const *endings)
{
	const char *dot = strrchr(word, '.');
	return dot && *word != '-' && is_among(dot + 1, endings);
}

static bool has_word(const struct call *call, const char *const *list)
{
	for (int i = 1; i < call->count; i++) {
		if (is_among(call->words[i], list))
			return true;
	}
	return false;
}

/** What follows @prefix in the last word that starts with it, or NULL. */
static const char *last_value(const struct call *call, const char *prefix)
{
	for (int i = call->count - 1; i > 0; i--) {
		if (starts_with(call->words[i], prefix))
			return call->words[i] + strlen(prefix);
	}
	return NULL;
}

/** "gcc" for /usr/bin/x86_64-linux-gnu-gcc-12. */
static const char *tool_name(const char *program, char name[static PATH_MAX])
{
	snprintf(name, PATH_MAX, "%s", basename(program));
	size_t length = strlen(name);
	while (length && strchr("0123456789.-", name[length - 1]))
		name[--length] = '\0';
	const char *dash = strrchr(name, '-');
	return dash && (strstr(name, "-linux") || starts_with(name, "llvm-")) ? dash + 1 : name;
}

static bool is_dropped(const struct call *call, int i)
{
	return call->drops_stripping && i && !starts_with(call->words[i - 1], "-X") &&
	       is_among(call->words[i],
			LIST("-s", "-Wl,-s", "-Wl,-S", "-Wl,--strip-all", "-Wl,--strip-debug"));
}

/** Runs the program again with the list @flags before its word number @place. */
static _Noreturn void start_again(const struct call *call, int place, const char *flags)
{
	char **words = (char **)checked(calloc(call->count + strlen(flags) + 1, sizeof(*words)));
	char *rest = checked(strdup(flags));
	size_t count = 0;
	for (int i = 0; i <= call->count; i++) {
		for (char *flag; i == place && (flag = strsep(&rest, PM_HOOK_SEPARATOR));) {
			if (*flag)
				words[count++] = flag;
		}
		if (i < call->count && !is_dropped(call, i))
			words[count++] = call->words[i];
	}
	execv(call->program, words);
	fail(call->program);
}

/** The last flag wins, so ours go after the project's. */
static _Noreturn void add_flags(const struct call *call, const char *before, const char *flags,
				const char *after)
{
	int place = 1;
	while (place < call->count && strcmp(call->words[place], "--") != 0)
		place++;
	char *all;
	if (asprintf(&all, "%s" PM_HOOK_SEPARATOR "%s%s", before, flags, after) < 0 ||
	    setenv(DONE, "1", 1) != 0)
		fail("cannot add flags");
	start_again(call, place, all);
}

static void report_old_objects(const struct call *call)
{
	const char *start = getenv(PM_HOOK_START);
	long long start_ns = start ? strtoll(start, NULL, 10) : 0;
	for (int i = 1; i < call->count; i++) {
		const char *path = call->words[i];
		struct statx status; /* stat() would need glibc 2.33 */
		if (has_ending(path, LIST("o", "obj")) && !starts_with(path, "/usr/") &&
		    !starts_with(basename(path), "crt") && strcmp(call->words[i - 1], "-o") != 0 &&
		    statx(AT_FDCWD, path, 0, STATX_CTIME, &status) == 0 &&
		    status.stx_ctime.tv_sec * 1000000000LL + status.stx_ctime.tv_nsec < start_ns)
			report(PM_HOOK_OLD_OBJECT, path);
	}
}

/** rustc links through a C compiler too. */
static void report_linking(const struct call *call)
{
	if (has_word(call, LIST("-c", "-S", "-E", "-M", "-MM", "-r", "-cc1", "-cc1as")))
		return;
	for (int i = 1; i + 1 < call->count; i++) {
		const char *output = call->words[i + 1];
		char folder[PATH_MAX] = "";
		if (strcmp(call->words[i], "-o") != 0 ||
		    (*output != '/' && !getcwd(folder, sizeof(folder))))
			continue;
		char *path;
		if (asprintf(&path, "%s%s%s", folder, *folder ? "/" : "", output) < 0)
			fail("cannot name the output");
		report(PM_HOOK_LINKED, path);
		free(path);
	}
}

static void enter_c_compiler(struct call *call, bool is_clang)
{
	bool has_input = false;
	bool compiles = has_word(call, LIST("-c", "-S"));
	for (int i = 1; i < call->count; i++) {
		has_input |= call->words[i][0] != '-' || !call->words[i][1];
		compiles |= has_ending(call->words[i],
				       LIST("c", "cc", "cpp", "cxx", "C", "f", "f90", "F", "F90"));
	}
	if (!has_input || starts_with(call->words[1], "-cc1") ||
	    has_word(call, LIST("-E", "-M", "-MM", "--version")))
		return;
	/* A file of flags may hold anything. */
	const char *level = last_value(call, "@") ? "2" : last_value(call, "-O");
	if (compiles || last_value(call, "@"))
		report(level && *level != '0' ? PM_HOOK_OPTIMIZED : PM_HOOK_UNOPTIMIZED,
		       call->program);
	if (!has_word(call, LIST("-c", "-S")))
		report_old_objects(call);
	if (is_clang)
		report(PM_HOOK_CLANG_RAN, call->program);
	const char *flags = getenv(is_clang ? PM_HOOK_CLANG_FLAGS : PM_HOOK_GCC_FLAGS);
	if (!flags || !*flags)
		return;
	call->drops_stripping = getenv(PM_HOOK_KEEP_SYMBOLS);
	/* With -Werror, Clang would refuse a flag that is of no use to this one call. */
	add_flags(call, is_clang ? "--start-no-unused-arguments" : "", flags,
		  is_clang ? "--end-no-unused-arguments" : "");
}

static void enter_rustc(const struct call *call, const char *stamp)
{
	bool is_stamped = has_word(call, LIST(stamp));
	if (has_word(call, LIST("--print=file-names")))
		report(PM_HOOK_CARGO_ASKED, "");
	if (last_value(call, "--print") || has_word(call, LIST("-vV", "-V", "--version")) ||
	    (!is_stamped && getenv("CARGO_PKG_NAME")))
		return;
	if (is_stamped)
		report(PM_HOOK_STAMP_SEEN, "");
	const char *level = last_value(call, "opt-level=");
	level = level ? level : last_value(call, "-Copt-level=");
	bool optimizes = level ? *level != '0' : has_word(call, LIST("-O"));
	report(optimizes ? PM_HOOK_OPTIMIZED : PM_HOOK_UNOPTIMIZED, call->program);
	const char *flags = getenv(PM_HOOK_RUSTC_FLAGS);
	if (!flags || !*flags)
		return;
	setenv("RUSTC_BOOTSTRAP", "1", 0); /* lets a stable rustc take -Z flags */
	if (getenv(PM_HOOK_KEEP_SYMBOLS))
		add_flags(call, "", flags, "-Cstrip=none");
	/* Our flags ask for less debug info than the project may want. */
	bool wants_all = has_word(call, LIST("debuginfo=2", "-Cdebuginfo=2"));
	add_flags(call, "", flags, wants_all ? "-Cdebuginfo=2" : "");
}

static void append_once(const char *variable, const char *separator, const char *word)
{
	const char *old = getenv(variable);
	old = old ? old : "";
	char *text;
	if (strstr(old, word))
		return;
	if (asprintf(&text, "%s%s%s", old, *old ? separator : "", word) < 0 ||
	    setenv(variable, text, 1) != 0)
		fail("cannot add flags");
	free(text);
}

/** Cargo takes flags from only the first of four places that has any, so the stamp joins that. */
static void enter_cargo(const struct call *call, const char *stamp)
{
	if (getenv("CARGO_ENCODED_RUSTFLAGS")) {
		append_once("CARGO_ENCODED_RUSTFLAGS", PM_HOOK_SEPARATOR, stamp);
	} else if (getenv("RUSTFLAGS")) {
		append_once("RUSTFLAGS", " ", stamp);
	} else if (!getenv(PM_HOOK_STAMP_TARGET)) {
		append_once("CARGO_BUILD_RUSTFLAGS", " ", stamp);
	} else {
		char flag[256];
		snprintf(flag, sizeof(flag),
			 "--config=target.'cfg(not(perfmill))'.rustflags=['%s']", stamp);
		if (!has_word(call, LIST(flag)))
			start_again(call, call->count > 1 && *call->words[1] == '+' ? 2 : 1, flag);
	}
}

/** sccache cannot be turned off, and would file our objects under the project's own flags. */
static void bypass_sccache(const struct call *call)
{
	if (call->count < 3 || *call->words[1] == '-')
		return;
	execvp(call->words[1], call->words + 1);
	fail(call->words[1]);
}

/** glibc gives a constructor the arguments of main(). musl gives none. */
__attribute__((constructor)) static void enter(int count, char **words)
{
	const char *stamp = getenv(PM_HOOK_STAMP);
	char program[PATH_MAX] = "";
	if (!gnu_get_libc_version || !stamp || !getenv(PM_HOOK_JOURNAL) || count < 2 ||
	    readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return;
	struct call call = { program, words, count };
	char room[PATH_MAX];
	const char *tool = tool_name(program, room);
	bool is_clang = is_among(tool, LIST("clang", "clang++"));
	bool is_c_compiler =
		is_clang || is_among(tool, LIST("gcc", "g++", "cc", "c++", "gfortran"));
	if (getenv(DONE)) {
		if (is_c_compiler)
			report_linking(&call);
	} else if (is_c_compiler)
		enter_c_compiler(&call, is_clang);
	else if (is_among(tool, LIST("rustc")))
		enter_rustc(&call, stamp);
	else if (is_among(tool, LIST("cargo")))
		enter_cargo(&call, stamp);
	else if (is_among(tool, LIST("sccache")))
		bypass_sccache(&call);
	else if (is_among(tool, LIST("ar")))
		report_old_objects(&call);
	else if (is_among(tool_name(words[0], room), LIST("strip")) &&
		 getenv(PM_HOOK_KEEP_SYMBOLS) && !last_value(&call, "-o") &&
		 !has_word(&call, LIST("-V", "--version", "--help")))
		_exit(0);
}
