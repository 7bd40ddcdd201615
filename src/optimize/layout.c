#include "optimize/layout.h"

#include "base/text.h"
#include "optimize/report.h"
#include "optimize/step.h"
#include "optimize/training.h"
#include "os/program.h"

#include <unistd.h>

#define NEWEST_BOLT 30
#define OLDEST_BOLT 19 /* the first with these flags */
#define BOLT_FLAGS                                                                  \
	"-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions", \
		"-split-all-cold"
/* With LTO it is the linker that makes the code, so each flag has a twin for lld. */
#define PROPELLER_FLAGS "-g", "-ffunction-sections", "-fuse-ld=lld"
#define BLOCK_MAP_FLAGS "-fbasic-block-address-map", "-Wl,--lto-basic-block-address-map"

const char *pm_propeller_obstacle(struct pm_loop *loop)
{
	const char *lack = "it needs Clang 19 or later, with lld";
	if (!loop->clang)
		return loop->built_at_ns ? lack : NULL;
	const char *const *flags = PM_WORDS(PROPELLER_FLAGS, BLOCK_MAP_FLAGS);
	return pm_build_clang_takes(loop, "-shared", flags) ? NULL : lack;
}

static struct pm_error *record(struct pm_loop *loop, struct pm_build build, const char *tool,
			       struct pm_training *training)
{
	build.keeps_symbols = true;
	pm_loop_say(loop, "building for %s", tool);
	PM_TRY(pm_build_run(loop, &build));
	return pm_training_record(loop, training);
}

/** The linker takes one order of functions, so only the busiest binary is laid out. */
struct pm_error *pm_propeller_apply(struct pm_loop *loop, struct pm_candidate *candidate)
{
	PM_SCOPED(pm_training) training = { 0 };
	struct pm_build *build = &candidate->build;
	pm_build_add(loop, build, PM_BY_CLANG, PM_WORDS(PROPELLER_FLAGS));
	struct pm_build mapped = *build;
	pm_build_add(loop, &mapped, PM_BY_CLANG, PM_WORDS(BLOCK_MAP_FLAGS));
	PM_TRY(record(loop, mapped, "Propeller", &training));
	const char *blocks = pm_loop_scratch_path(loop, ".txt");
	const char *order = pm_loop_scratch_path(loop, ".txt");
	/* Clang 22 cannot split a function that has probes. */
	PM_TRY(pm_training_convert(loop, &training, PM_BY_CLANG, training.survey.binaries.items,
				   PM_WORDS("--to", "propeller", "-o", blocks, "--symbol-order",
					    order, "--module-names",
					    candidate->has_probes ? "--layout-only" : NULL)));
	PM_TRY(pm_loop_keep(loop, blocks, "cc_profile.txt", &blocks));
	PM_TRY(pm_loop_keep(loop, order, "ld_profile.txt", &order));
	/* -Wl would split a path at its commas. */
	pm_build_add(loop, build, PM_BY_CLANG,
		     PM_WORDS(pm_loop_text(loop, "-fbasic-block-sections=list=%s", blocks),
			      "-Xlinker",
			      pm_loop_text(loop, "--lto-basic-block-sections=%s", blocks),
			      "-Xlinker", pm_loop_text(loop, "--symbol-ordering-file=%s", order),
			      "-Wl,--no-warn-symbol-ordering"));
	build->profiles[PM_BY_CLANG] = blocks;
	pm_loop_say(loop, "building with Propeller's layout");
	return pm_build_run(loop, build);
}

/** BOLT's tools go by the name that they are called by, which Debian's links in PATH lack. */
static const char *find_bolt_tool(struct pm_loop *loop, const char *name)
{
	PM_SCOPED(pm_buffer) link = { 0 };
	pm_program_find("llvm-bolt", &link);
	for (int version = NEWEST_BOLT; !link.size && version >= OLDEST_BOLT; version--)
		pm_program_find(pm_loop_text(loop, "llvm-bolt-%d", version), &link);
	PM_AUTO_FREE char *real = realpath(pm_buffer_string(&link), NULL);
	if (!real)
		return NULL;
	const char *path =
		pm_loop_text(loop, "%.*s%s", (int)(pm_text_base_name(real) - real), real, name);
	return access(path, X_OK) == 0 ? path : NULL;
}

const char *pm_bolt_obstacle(struct pm_loop *loop)
{
	return find_bolt_tool(loop, "perf2bolt") ? NULL : "llvm-bolt is not installed";
}

static struct pm_error *rewrite(struct pm_loop *loop, const struct pm_training *training,
				const struct pm_project_binary *binary, struct pm_buffer *commands)
{
	const char *bolt = find_bolt_tool(loop, "llvm-bolt");
	const char *perf2bolt = find_bolt_tool(loop, "perf2bolt");
	if (!bolt || !perf2bolt)
		return pm_error_new(PM_EUNSUPPORTED, "llvm-bolt is not installed");
	const char *counts = pm_loop_scratch_path(loop, ".txt");
	const char *data = pm_loop_scratch_path(loop, ".fdata");
	const char *result = pm_loop_scratch_path(loop, ".bolt");
	PM_TRY(pm_training_convert(loop, training, binary->compiler, binary,
				   PM_WORDS("--to", "bolt", "-o", counts)));
	const char *const *words =
		PM_WORDS(perf2bolt, binary->path, "--pa", "-p", counts, "-o", data);
	PM_TRY(pm_step_run(loop, &(struct pm_step){ "perf2bolt", words }, NULL));
	/* Binaries in different folders may have one name. */
	PM_TRY(pm_loop_keep(loop, data,
			    pm_loop_text(loop, "%s.%td.fdata", pm_text_base_name(binary->path),
					 binary - training->survey.binaries.items + 1),
			    &data));
	const char *use = pm_loop_text(loop, "-data=%s", data);
	words = PM_WORDS(bolt, binary->path, use, BOLT_FLAGS, "-o", result);
	PM_TRY(pm_step_run(loop, &(struct pm_step){ "llvm-bolt", words }, NULL));
	pm_buffer_text(commands, "  ");
	pm_put_shell_words(commands, PM_WORDS(bolt, binary->path, use, BOLT_FLAGS, "-o",
					      pm_loop_text(loop, "%s.bolt", binary->path)));
	pm_buffer_char(commands, '\n');
	return pm_replace_binary(result, binary->path);
}

struct pm_error *pm_bolt_apply(struct pm_loop *loop, struct pm_candidate *candidate)
{
	PM_SCOPED(pm_training) training = { 0 };
	PM_SCOPED(pm_buffer) commands = { 0 };
	struct pm_build relocatable = candidate->build;
	/* BOLT splits functions itself, and does not cope with those that GCC has split. */
	const char *const *flags[] = {
		PM_WORDS("-Wl,--emit-relocs", "-fno-reorder-blocks-and-partition"),
		PM_WORDS("-Wl,--emit-relocs"),
		PM_WORDS("-Clink-arg=-Wl,--emit-relocs"),
	};
	for (enum pm_built_by compiler = 0; compiler < PM_COUNTOF(flags); compiler++) {
		if (!relocatable.flags[compiler])
			pm_build_add(loop, &relocatable, compiler, PM_WORDS("-g"));
		pm_build_add(loop, &relocatable, compiler, flags[compiler]);
	}
	PM_TRY(record(loop, relocatable, "BOLT", &training));
	const struct pm_survey *survey = &training.survey;
	pm_loop_say(loop, "running BOLT");
	PM_VECTOR_EACH(binary, &survey->binaries) {
		if (binary->compiler >= PM_BY_GO ||
		    pm_share_of(binary->samples, survey->usable_samples) < PM_NOTABLE_SHARE)
			continue;
		PM_TRY(rewrite(loop, &training, binary, &commands));
		candidate->build.flags[binary->compiler] = relocatable.flags[binary->compiler];
	}
	PM_TRY(pm_buffer_check(&commands));
	if (!commands.size)
		return pm_error_new(PM_EUNSUPPORTED, "BOLT can rewrite none of the busy binaries");
	candidate->afterwards = pm_loop_text(loop, "%s", pm_buffer_string(&commands));
	return NULL;
}
