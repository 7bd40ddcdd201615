#include "optimize/build.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "optimize/hook/protocol.h"
#include "optimize/step.h"
#include "os/program.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/inotify.h>
#include <unistd.h>

#define MAX_JOURNAL_BYTES (256 * PM_MIB)
#define HOW_TO_REBUILD                                                                   \
	"it must compile everything each time, as `make clean && make`, `cmake --build " \
	"DIR --clean-first` and `ninja -t clean && ninja` do"

/** What the hook saw during one build. */
struct journal {
	uint64_t counts[UINT8_MAX + 1]; /* by enum pm_hook_event */
	const char *old_object;		/* the first */
};

void pm_build_add(struct pm_loop *loop, struct pm_build *build, enum pm_built_by compiler,
		  const char *const *flags)
{
	const char **list = &build->flags[compiler];
	for (; *flags; flags++)
		*list = pm_loop_text(loop, "%s%s" PM_HOOK_SEPARATOR, *list ? *list : "", *flags);
}

bool pm_build_clang_takes(struct pm_loop *loop, const char *mode, const char *const *flags)
{
	PM_AUTO_FREE pm_string_list words = { 0 };
	const char *output = pm_loop_scratch_path(loop, ".trial");
	PM_AUTO(pm_error) error =
		pm_words_add(&words, PM_WORDS(loop->clang, mode, "-xc", "/dev/null", "-o", output));
	error = error ? error : pm_words_add(&words, flags);
	error = error ? error : PM_VECTOR_PUSH(&words, NULL);
	error = error ? error : pm_step_run(loop, &(struct pm_step){ "Clang", words.items }, NULL);
	loop->is_out_of_memory |= pm_error_code(error) == PM_ENOMEM;
	loop->has_failed_step = false;
	return !error;
}

struct pm_error *pm_build_missed(const char *path)
{
	return pm_error_new(PM_EREFUSED, "the build command did not rebuild %s; " HOW_TO_REBUILD,
			    path);
}

static struct pm_error *set(struct pm_loop *loop, const char *name, const char *value)
{
	return PM_VECTOR_PUSH(&loop->variables,
			      pm_loop_text(loop, "%s=%s", name, value ? value : ""));
}

/** `go` is linked statically, so it loads no hook. GOFLAGS hides what `go env -w` has stored. */
static struct pm_error *set_go_profile(struct pm_loop *loop, const char *path)
{
	PM_SCOPED(pm_buffer) printed = { 0 };
	const char *old = getenv("GOFLAGS");
	if ((!old || !*old) && pm_program_find("go", NULL) >= 0) {
		PM_TRY(pm_program_run(&(struct pm_program){ PM_WORDS("go", "env", "GOFLAGS") },
				      &printed));
		PM_TRY(pm_buffer_to_string(&printed, &old));
	}
	char quote = strchr(path, '\'') ? '"' : '\'';
	if (strchr(path, quote))
		return pm_error_new(PM_EUSAGE,
				    "GOFLAGS cannot hold %s, which has both kinds of quote; name "
				    "another folder with -o",
				    path);
	return set(loop, "GOFLAGS",
		   pm_loop_text(loop, "%s %c-pgo=%s%c", old ? old : "", quote, path, quote));
}

static struct pm_error *set_variables(struct pm_loop *loop, const struct pm_build *build,
				      const char *journal)
{
	const char *now = pm_loop_text(loop, "%" PRIu64, loop->built_at_ns);
	loop->variables.count = 0;
	PM_TRY(set(loop, PM_HOOK_JOURNAL, journal));
	PM_TRY(set(loop, PM_HOOK_START, now));
	PM_TRY(set(loop, PM_HOOK_STAMP, pm_loop_text(loop, "--cfg=perfmill_%s", now)));
	PM_TRY(set(loop, PM_HOOK_GCC_FLAGS, build->flags[PM_BY_GCC]));
	PM_TRY(set(loop, PM_HOOK_CLANG_FLAGS, build->flags[PM_BY_CLANG]));
	PM_TRY(set(loop, PM_HOOK_RUSTC_FLAGS, build->flags[PM_BY_RUSTC]));
	/* Neither cache would see that the flags differ. */
	PM_TRY(set(loop, "CCACHE_DISABLE", "1"));
	PM_TRY(set(loop, "CARGO_CACHE_RUSTC_INFO", "0"));
	if (build->keeps_symbols)
		PM_TRY(set(loop, PM_HOOK_KEEP_SYMBOLS, "1"));
	if (loop->stamps_target)
		PM_TRY(set(loop, PM_HOOK_STAMP_TARGET, "1"));
	return build->profiles[PM_BY_GO] ? set_go_profile(loop, build->profiles[PM_BY_GO]) : NULL;
}

static struct pm_error *read_journal(struct pm_loop *loop, const char *path, struct journal *out)
{
	PM_SCOPED(pm_buffer) bytes = { 0 };
	const char *entries;
	PM_TRY(pm_file_read_whole(path, MAX_JOURNAL_BYTES, &bytes));
	PM_TRY(pm_buffer_to_string(&bytes, &entries));
	for (const char *entry = entries; entry < entries + bytes.size;
	     entry += strlen(entry) + 1) {
		if (*entry == PM_HOOK_LINKED)
			PM_TRY(PM_VECTOR_PUSH(&loop->linked, pm_loop_text(loop, "%s", entry + 1)));
		if (out->counts[(uint8_t)*entry]++)
			continue;
		if (*entry == PM_HOOK_OLD_OBJECT)
			out->old_object = pm_loop_text(loop, "%s", entry + 1);
		else if (*entry == PM_HOOK_CLANG_RAN)
			loop->clang = pm_loop_text(loop, "%s", entry + 1);
	}
	loop->compiles = out->counts[PM_HOOK_OPTIMIZED] + out->counts[PM_HOOK_UNOPTIMIZED];
	return NULL;
}

static struct pm_error *run_once(struct pm_loop *loop, const struct pm_build *build,
				 struct journal *out)
{
	const char *journal = pm_loop_scratch_path(loop, ".journal");
	*out = (struct journal){ 0 };
	loop->linked.count = 0;
	PM_TRY(pm_output_save(journal, 0, &(struct pm_buffer){ 0 }));
	loop->built_at_ns = pm_next_file_time_ns();
	PM_TRY(set_variables(loop, build, journal));
	const struct pm_step step = { "the build command", .command = loop->options->build,
				      .leaves_daemons = true };
	PM_TRY(pm_step_run(loop, &step, NULL));
	return read_journal(loop, journal, out);
}

static struct pm_error *check_journal(struct pm_loop *loop, const struct journal *journal)
{
	uint64_t old_objects = journal->counts[PM_HOOK_OLD_OBJECT];
	if (old_objects && old_objects >= loop->compiles)
		return pm_build_missed(journal->old_object);
	if (old_objects)
		pm_notes_add(loop->host->notes, PM_NOTE_WARNING,
			     "the build links objects that it did not compile, such as %s; they "
			     "will not get faster",
			     journal->old_object);
	return NULL;
}

/** Tells whether each compiler opened its profile. */
struct watches {
	int fds[PM_BY_COUNT];
};

static void watches_fini(struct watches *watches)
{
	for (size_t i = 0; i < PM_BY_COUNT; i++)
		pm_file_close(&watches->fds[i]);
}

static struct pm_error *watch_profiles(struct watches *watches, const struct pm_build *build)
{
	for (size_t i = 0; i < PM_BY_COUNT; i++) {
		if (!build->profiles[i])
			continue;
		watches->fds[i] = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
		if (inotify_add_watch(watches->fds[i], build->profiles[i], IN_OPEN) < 0)
			return pm_error_system(errno, "cannot watch %s", build->profiles[i]);
	}
	return NULL;
}

static struct pm_error *check_profiles(const struct watches *watches, const struct pm_build *build,
				       const struct journal *journal)
{
	for (size_t i = 0; i < PM_BY_COUNT; i++) {
		struct inotify_event event;
		if (!build->profiles[i])
			continue;
		if (i != PM_BY_GO && journal->counts[PM_HOOK_UNOPTIMIZED] &&
		    !journal->counts[PM_HOOK_OPTIMIZED])
			return pm_error_new(
				PM_EREFUSED,
				"the build does not optimize, so a profile has no effect; "
				"use -O2, -DCMAKE_BUILD_TYPE=Release, "
				"--buildtype=release or cargo's --release");
		if (read(watches->fds[i], &event, sizeof(event)) > 0 && (event.mask & IN_OPEN))
			continue;
		if (i == PM_BY_GO)
			return pm_error_new(PM_EREFUSED,
					    "go did not read %s; the build command must run `go "
					    "build`, and set neither -pgo nor GOFLAGS",
					    build->profiles[i]);
		return pm_error_new(PM_EREFUSED,
				    "the build command did not rebuild, as no compiler read "
				    "%s; " HOW_TO_REBUILD
				    ", and leave the environment to the compilers",
				    build->profiles[i]);
	}
	return NULL;
}

struct pm_error *pm_build_run(struct pm_loop *loop, const struct pm_build *build)
{
	PM_SCOPED(watches) watches = { { -1, -1, -1, -1 } };
	struct journal journal;
	PM_TRY(watch_profiles(&watches, build));
	PM_TRY(run_once(loop, build, &journal));
	if (journal.counts[PM_HOOK_CARGO_ASKED] && !journal.counts[PM_HOOK_STAMP_SEEN] &&
	    !loop->stamps_target) {
		loop->stamps_target = true;
		pm_loop_say(loop, "building again, to add to the flags in Cargo's [target] table");
		PM_TRY(run_once(loop, build, &journal));
	}
	PM_TRY(check_journal(loop, &journal));
	return check_profiles(&watches, build, &journal);
}
