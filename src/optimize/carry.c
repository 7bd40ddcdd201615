#include "optimize/carry.h"

#include "base/text.h"
#include "optimize/flags.h"
#include "optimize/step.h"

#include <unistd.h>

/** A version or a hash may follow the name, as in libfoo.so.1 and Cargo's deps/my_app-1f3c. */
static bool have_same_stem(const char *path, const char *other_path)
{
	const char *name = pm_text_base_name(path);
	const char *other = pm_text_base_name(other_path);
	size_t length = strcspn(name, ".-_");
	return length == strcspn(other, ".-_") && strncmp(name, other, length) == 0;
}

static bool is_namesake(const char *path, const struct pm_survey *recorded,
			enum pm_built_by compiler)
{
	PM_VECTOR_EACH(binary, &recorded->binaries) {
		if (binary->compiler == compiler && have_same_stem(path, binary->path))
			return true;
	}
	return false;
}

/** Takes what the build linked under the recorded names, or all of it if they were renamed. */
static struct pm_error *add_new_binaries(const struct pm_loop *loop,
					 const struct pm_survey *recorded,
					 enum pm_built_by compiler, pm_string_list *words)
{
	size_t start = words->count;
	for (int takes_all = 0; takes_all <= 1 && words->count == start; takes_all++) {
		PM_VECTOR_EACH(path, &loop->linked) {
			if (pm_file_is_newer(*path, loop->built_at_ns) &&
			    (takes_all || is_namesake(*path, recorded, compiler)))
				PM_TRY(pm_words_add(words, PM_WORDS("--binary", *path)));
		}
	}
	return NULL;
}

/** The build may write over them. */
static struct pm_error *set_old_binaries_aside(struct pm_loop *loop,
					       const struct pm_survey *recorded,
					       pm_string_list *copies)
{
	PM_VECTOR_EACH(binary, &recorded->binaries) {
		const char *copy = pm_loop_scratch_path(loop, ".old");
		PM_TRY(pm_copy_file(binary->file, copy, 0));
		PM_TRY(PM_VECTOR_PUSH(copies, copy));
	}
	return NULL;
}

static struct pm_error *carry(struct pm_loop *loop, const struct pm_survey *recorded,
			      const pm_string_list *copies, enum pm_built_by compiler,
			      const char **profile)
{
	PM_AUTO_FREE pm_string_list words = { 0 };
	const char *carried = pm_loop_scratch_path(loop, strrchr(*profile, '.'));
	PM_TRY(pm_words_add(&words, PM_WORDS(loop->perfmill, "convert", *profile, "-o", carried)));
	size_t without_binaries = words.count;
	PM_TRY(add_new_binaries(loop, recorded, compiler, &words));
	if (words.count == without_binaries) {
		pm_notes_add(loop->host->notes, PM_NOTE_WARNING,
			     "no compiler linked a binary, so the profile is not tested against "
			     "today's sources; run `perfmill check`");
		return NULL;
	}
	for (size_t i = 0; i < copies->count; i++) {
		if (recorded->binaries.items[i].compiler == compiler)
			PM_TRY(pm_words_add(&words, PM_WORDS("--old-binary", copies->items[i])));
	}
	PM_VECTOR_EACH(folder, loop->host->debug_directories)
		PM_TRY(pm_words_add(&words, PM_WORDS("--debug-dir", *folder)));
	PM_TRY(PM_VECTOR_PUSH(&words, NULL));
	PM_TRY(pm_step_run(loop, &(struct pm_step){ "`perfmill convert`", words.items }, NULL));
	pm_step_relay_warnings(loop);
	*profile = carried;
	return NULL;
}

/** Go's profiles cannot be carried over, and its compiler is made to put up with old ones. */
struct pm_error *pm_carry_profiles(struct pm_loop *loop, const struct pm_survey *recorded,
				   struct pm_candidate *candidate)
{
	if (candidate->compilers == 1U << PM_BY_GO)
		return NULL;
	PM_AUTO_FREE pm_string_list copies = { 0 };
	PM_TRY(set_old_binaries_aside(loop, recorded, &copies));
	struct pm_build build = { .keeps_symbols = true };
	pm_flags_for_recording(loop, candidate->has_probes ? PM_STYLE_PROBES : PM_STYLE_LINES,
			       &build);
	pm_loop_say(loop, "building with debug info, to fit the profile to today's sources");
	PM_TRY(pm_build_run(loop, &build));
	for (enum pm_built_by compiler = 0; compiler < PM_BY_GO; compiler++) {
		if (candidate->new_profiles[compiler])
			PM_TRY(carry(loop, recorded, &copies, compiler,
				     &candidate->new_profiles[compiler]));
	}
	return NULL;
}
