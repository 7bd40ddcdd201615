/* What a recording is good for. A use is served when it is for most samples, not for some. */
#include "base/text.h"
#include "inspect/info/survey.h"
#include "object/binary.h"
#include "perfdata/unwound_chain.h"
#include "perfdata/wait_sources.h"
#include "pipeline/stripped_files.h"

/* Call graphs mislead when more than a tenth of the stacks are not whole. */
#define FLAWED_STACKS_DIVISOR 10

static struct pm_use use(const char *key, const char *title, bool is_served, const char *how,
			 const char *remedy)
{
	return (struct pm_use){ key, title, is_served, is_served ? how : remedy };
}

static struct pm_use judge_call_graphs(const struct pm_survey *survey)
{
	const struct pm_header *header = survey->recording->header;
	const struct pm_tallies *tallies = &survey->tallies;
	bool is_flawed = tallies->flawed_stacks > tallies->samples / FLAWED_STACKS_DIVISOR;
	bool was_unwound = false;
	bool has_dumps = false;
	PM_VECTOR_EACH(event, &header->events) {
		was_unwound |= pm_attr_has_unwound_chains(&(*event)->attr);
		has_dumps |= pm_event_samples(*event, PM_SAMPLE_STACK_USER);
	}
	const char *remedy = "record with -g, or with --call-graph dwarf";
	const char *for_jit = pm_jit_cuts_remedy(&tallies->jit_cuts, tallies->flawed_stacks / 2);
	if (for_jit)
		remedy = for_jit;
	else if (survey->recording->trace && tallies->samples_with_callers)
		remedy = "many stacks lack the callers from before the trace, or from before a gap";
	else if (has_dumps)
		remedy = tallies->samples_with_callers ?
				 "many stacks are cut: the warnings say why" :
				 "its stack dumps could not be unwound";
	else if (is_flawed && was_unwound)
		remedy = "many stacks are cut or lack callers: try --call-graph dwarf,65528";
	else if (is_flawed)
		remedy = "frame pointers fail in many stacks: use perfmill record -g";
	return use("call_graphs", "call graphs", tallies->samples_with_callers && !is_flawed,
		   "perfmill convert -o profile.pb.gz, or -o flame.html", remedy);
}

static double percent_of_all(const struct pm_tallies *tallies, uint64_t samples)
{
	return 100.0 * (double)samples / (double)PM_MAX(tallies->samples, 1);
}

static bool is_most(const struct pm_tallies *tallies, uint64_t samples)
{
	return samples > tallies->samples / 2;
}

/** Whether the module is a real file, and not memory that a JIT compiler mapped. */
static bool is_file(const struct pm_binary_tally *binary)
{
	return binary->module->kind == PM_MODULE_FILE && !pm_jit_may_name(binary->module);
}

static bool is_go(struct pm_binary *binary)
{
	struct pm_section section;
	return pm_binary_section(binary, ".go.buildinfo", &section);
}

static struct pm_use judge_functions(struct pm_survey *survey)
{
	const struct pm_tallies *tallies = &survey->tallies;
	uint64_t nameless = tallies->jit_samples - tallies->named_jit_samples;
	PM_VECTOR_EACH(binary, &tallies->binaries) {
		if (is_file(binary) && !binary->found.binary &&
		    !survey->recording->header->is_simpleperf)
			nameless += binary->samples;
	}
	const char *how = "perfmill report";
	if (is_most(tallies, nameless))
		how = pm_arena_printf(
			&survey->remarks,
			"but %.0f%% of the samples have no name: the warnings say why",
			percent_of_all(tallies, nameless));
	return use("functions", "hot functions", tallies->samples, how, "it has no samples");
}

/** How to get source lines for the busiest code that has none. */
static const char *remedy_for_lines(struct pm_survey *survey)
{
	const struct pm_tallies *tallies = &survey->tallies;
	const struct pm_binary_tally *busiest = NULL;
	PM_VECTOR_EACH(binary, &tallies->binaries) {
		if (!busiest && is_file(binary) && binary->samples && !binary->has_debug_info)
			busiest = binary;
	}
	if (tallies->jit_samples - tallies->jit_samples_with_lines >
	    (busiest ? busiest->samples : 0))
		return "JIT code has them only from a jitdump with line tables";
	if (!busiest)
		return tallies->kernel_samples ? "give the kernel's with --vmlinux" :
						 "the others lie in no file";
	const char *path = busiest->module->path;
	const char *name = pm_text_base_name(path);
	struct pm_arena *arena = &survey->remarks;
	if (!busiest->found.binary)
		return pm_arena_printf(arena, "give the %s that ran with --binary or --symfs",
				       name);
	if (pm_path_is_distributions(path))
		return pm_arena_printf(arena, "install the debug package of %s", name);
	if (is_go(busiest->found.binary))
		return pm_arena_printf(arena, "build %s without -ldflags=-s or -w", name);
	return pm_arena_printf(arena, "build %s with -g, or give --debug-dir", name);
}

/** Kernel samples do not count against it: users want the lines of their own code. */
static struct pm_use judge_lines(struct pm_survey *survey)
{
	const struct pm_tallies *tallies = &survey->tallies;
	uint64_t with_lines = tallies->jit_samples_with_lines;
	PM_VECTOR_EACH(binary, &tallies->binaries)
		with_lines += binary->has_debug_info ? binary->samples : 0;
	bool is_served = with_lines > (tallies->samples - tallies->kernel_samples) / 2;
	const char *remedy = is_served ? "" : remedy_for_lines(survey);
	const char *remark =
		remedy ? pm_arena_printf(&survey->remarks, "for %.0f%% of the samples%s%s",
					 percent_of_all(tallies, with_lines), is_served ? "" : ": ",
					 remedy) :
			 NULL;
	return use("source_lines", "lines and inlining", is_served, remark, remark);
}

static struct pm_use judge_compiler_profiles(struct pm_survey *survey)
{
	const struct pm_tallies *tallies = &survey->tallies;
	struct pm_binary *busiest =
		tallies->binaries.count ? tallies->binaries.items[0].found.binary : NULL;
	bool is_jit = is_most(tallies, tallies->jit_samples);
	const char *remedy = "weak without branch stacks: use perfmill record --branches";
	if (is_jit)
		remedy = "most samples lie in JIT code, whose compiler takes no such profile";
	else if (busiest && is_go(busiest))
		remedy = "Go takes call graphs instead: perfmill convert -o default.pgo";
	else if (is_most(tallies, tallies->kernel_samples))
		remedy = "weak without branch stacks, which for the kernel take perf record -b";
	const char *how = "perfmill convert --binary PROGRAM -o program.prof";
	uint64_t bursts = pm_bursts_independent(&survey->bursts.totals);
	if (survey->bursts.skew)
		how = pm_arena_printf(&survey->remarks, "but skewed: %s", survey->bursts.skew);
	else if (bursts && bursts < PM_ENOUGH_BURSTS)
		how = pm_arena_printf(&survey->remarks,
				      "%s, but that wants %d bursts: record longer, or raise -F",
				      how, PM_ENOUGH_BURSTS);
	return use("compiler_profiles", "AutoFDO and BOLT",
		   (tallies->samples_with_branches || tallies->traced_branches) && !is_jit, how,
		   remedy);
}

struct pm_error *pm_survey_judge_uses(struct pm_survey *survey)
{
	const struct pm_header *header = survey->recording->header;
	const struct pm_tallies *tallies = &survey->tallies;
	bool has_switches = survey->statistics->by_type[PM_RECORD_SWITCH] ||
			    survey->statistics->by_type[PM_RECORD_SWITCH_CPU_WIDE];
	enum pm_wait_timing timing = pm_wait_sources_of(header).timing;
	const struct pm_use uses[PM_USE_COUNT] = {
		judge_functions(survey),
		judge_call_graphs(survey),
		judge_lines(survey),
		judge_compiler_profiles(survey),
		use("memory", "memory accesses", tallies->memory_samples,
		    "perfmill report --mem-mode", "record with perf mem record"),
		use("blocked_time", "blocked time",
		    timing == PM_TIMING_SWITCHES ? has_switches : timing != PM_TIMING_NONE,
		    "perfmill convert --event off-cpu -o waits.html", "use perfmill record --wall"),
	};
	for (size_t i = 0; i < PM_USE_COUNT; i++)
		PM_TRY_ALLOC(uses[i].remark);
	memcpy(survey->uses, uses, sizeof(uses));
	return NULL;
}
