#include "trace/gaps.h"

#include "base/text.h"

#include <inttypes.h>

#define FILES_SHOWN 3

static const char *const remedies[PM_NAMELESS_KINDS] = {
	[PM_IN_KERNEL] = "the kernel (record with --kcore)",
	[PM_IN_GUEST] = "a guest (inject its recording, or give --guest-code)",
	[PM_IN_GENERATED_CODE] = "generated code (run `perf inject --jit` first)",
	[PM_IN_REPLACED_CODE] = "files that replaced each other (record with timestamps)",
	[PM_IN_UNKNOWN_PROCESS] = "processes that took turns on a CPU (record with timestamps)",
	[PM_IN_NO_MAPPING] = "addresses that no recorded mapping holds",
};

void pm_gap_tally_fini(struct pm_gap_tally *tally)
{
	pm_map_fini(&tally->missing_files);
	pm_map_fini(&tally->misfit_files);
}

static struct pm_error *add_file(struct pm_map *files, const struct pm_module *module)
{
	struct pm_map_entry *entry = pm_map_entry(files, module->index);
	PM_TRY_ALLOC(entry);
	entry->pointer = (void *)module;
	return NULL;
}

struct pm_error *pm_gap_tally_add(struct pm_gap_tally *tally, const struct pm_step *gap,
				  const struct pm_trace_context *context,
				  enum pm_architecture architecture)
{
	const struct pm_module *module = gap->module;
	tally->counts[gap->index]++;
	if (gap->index != PM_GAP_NO_CODE)
		return module ? add_file(&tally->misfit_files, module) : NULL;
	if (module && module->kind <= PM_MODULE_VDSO)
		return add_file(&tally->missing_files, module);
	if (module == &pm_replaced_code)
		tally->nameless[PM_IN_REPLACED_CODE]++;
	else if (context->thread.is_guest && !context->thread.virtual_cpu)
		tally->nameless[PM_IN_GUEST]++;
	else if (pm_vaddr_is_kernel(architecture, gap->from_vaddr))
		tally->nameless[PM_IN_KERNEL]++;
	else if (context->is_thread_doubted && context->thread.pid < 0)
		tally->nameless[PM_IN_UNKNOWN_PROCESS]++;
	else
		tally->nameless[module ? PM_IN_GENERATED_CODE : PM_IN_NO_MAPPING]++;
	return NULL;
}

/** The first few by name, whatever order the map has. */
static void put_files(const struct pm_map *files, struct pm_buffer *out)
{
	const char *last = "";
	for (size_t shown = 0; shown <= FILES_SHOWN; shown++) {
		const char *next = NULL;
		PM_MAP_EACH(entry, files) {
			const char *name =
				pm_text_base_name(((struct pm_module *)entry->pointer)->path);
			if (strcmp(name, last) > 0 && (!next || strcmp(name, next) < 0))
				next = name;
		}
		if (!next)
			return;
		pm_buffer_printf(out, "%s%s", shown ? ", " : "",
				 shown < FILES_SHOWN ? next : "and more");
		last = next;
	}
}

static const char *list_missing_code(const struct pm_gap_tally *tally, struct pm_buffer *out)
{
	put_files(&tally->missing_files, out);
	if (out->size)
		pm_buffer_text(out, " (give the files that ran with --symfs or --binary)");
	for (size_t kind = 0; kind < PM_NAMELESS_KINDS; kind++) {
		if (tally->nameless[kind])
			pm_buffer_printf(out, "%s%s", out->size ? "; " : "", remedies[kind]);
	}
	return pm_buffer_string(out);
}

static void note_losses(const struct pm_gap_tally *tally, const struct pm_trace_source *source)
{
	struct pm_notes *notes = source->request.notes;
	const struct pm_aux_streams *streams = &source->streams;
	const uint64_t *counts = tally->counts;
	pm_notes_count(notes, PM_NOTE_DAMAGE, streams->truncations,
		       "the trace's buffer ran full {count} time{s}, so parts are missing; record "
		       "with a larger one (-m ,PAGES), or trace less");
	pm_notes_count(
		notes, PM_NOTE_DAMAGE, streams->lost_bytes,
		"the file lacks {count} byte{s} of trace that the kernel wrote; record with a "
		"larger buffer, or trace less");
	pm_notes_count(notes, PM_NOTE_DAMAGE, counts[PM_GAP_OVERFLOW],
		       "the processor dropped a part of the trace {count} time{s}; trace less");
	pm_notes_count(notes, PM_NOTE_DAMAGE, counts[PM_GAP_BAD_PACKET],
		       "the trace is damaged in {count} place{s}; left out each up to the next "
		       "point of synchronization");
	pm_notes_count(
		notes, PM_NOTE_WARNING, streams->collisions,
		"SPE dropped samples in {count} buffer{s}, as the one before was still under "
		"way; record with a longer period (-c)");
	pm_notes_count(notes, PM_NOTE_WARNING, source->sampled_traces,
		       "the traces inside {count} sample{s}, from --aux-sample, are not decoded");
	if (!streams->truncations && !streams->lost_bytes)
		pm_notes_count(notes, source->setup.is_snapshot ? PM_NOTE_DETAIL : PM_NOTE_DAMAGE,
			       counts[PM_GAP_LOST_DATA], "the trace has {count} hole{s}");
}

static void note_doubtful_threads(const struct pm_gap_tally *tally,
				  const struct pm_trace_source *source)
{
	if (tally->doubts_threads)
		pm_notes_add(source->request.notes, PM_NOTE_WARNING,
			     "without its clock, a CPU's trace does not say which thread ran, so "
			     "threads are unknown where they took turns, and so are processes; %s",
			     source->request.itrace->ignores_times ?
				     "leave Z out of --itrace" :
				     "record with timestamps, or with --per-thread");
}

static struct pm_error *explain_emptiness(const struct pm_gap_tally *tally,
					  const struct pm_trace_source *source, const char *missing)
{
	const uint64_t *counts = tally->counts;
	const char *name = source->setup.name;
	if (counts[PM_GAP_NO_CODE])
		return pm_error_new(PM_EEMPTY,
				    "its %s trace cannot be followed without the code of %s", name,
				    missing);
	if (!source->streams.bytes && source->streams.lost_bytes)
		return pm_error_new(PM_EEMPTY,
				    "the file lacks all %" PRIu64 " bytes of its %s trace; record "
				    "again with a larger buffer",
				    source->streams.lost_bytes, name);
	if (counts[PM_GAP_BAD_PACKET] || counts[PM_GAP_MISFIT] || counts[PM_GAP_UNVERIFIED_MISFIT])
		return pm_error_new(
			PM_EEMPTY,
			"its %s trace gives no samples, as it is damaged or does not fit "
			"the code; `perfmill script --itrace=e` shows where",
			name);
	if (source->streams.bytes && source->request.itrace->is_given)
		return pm_error_new(PM_EEMPTY,
				    "its %s trace gives no samples with this --itrace; give other "
				    "letters, or a shorter period",
				    name);
	if (source->streams.bytes && (source->itrace.kinds & PM_ITRACE_DURATIONS))
		return pm_error_new(PM_EEMPTY,
				    "the clock of its %s trace never moves while code runs; give "
				    "--itrace=Z to place instructions on the timeline instead",
				    name);
	return NULL;
}

struct pm_error *pm_gap_tally_report(const struct pm_gap_tally *tally,
				     const struct pm_trace_source *source, bool is_empty)
{
	const uint64_t *counts = tally->counts;
	const char *name = source->setup.name;
	PM_SCOPED(pm_buffer) missing = { 0 };
	PM_SCOPED(pm_buffer) misfits = { 0 };
	put_files(&tally->misfit_files, &misfits);
	list_missing_code(tally, &missing);
	PM_TRY(pm_buffer_check(&missing));
	if (counts[PM_GAP_UNVERIFIED_MISFIT] > tally->sync_points / 2 &&
	    !(source->request.uses & PM_TRACE_FOR_SURVEY))
		return pm_error_new(PM_EREFUSED,
				    "its %s trace does not fit the code of %s; give the very build "
				    "that ran, and for a kernel record with --kcore",
				    name, pm_buffer_string(&misfits));
	if (is_empty)
		PM_TRY(explain_emptiness(tally, source, pm_buffer_string(&missing)));
	note_losses(tally, source);
	note_doubtful_threads(tally, source);
	pm_notes_count(
		source->request.notes, PM_NOTE_WARNING, counts[PM_GAP_NO_CODE],
		"the trace has {count} gap{s} where it runs through code that is not at hand: %s",
		pm_buffer_string(&missing));
	pm_notes_count(
		source->request.notes, PM_NOTE_DETAIL, counts[PM_GAP_NO_CALL],
		"{count} more gap{s} follow from those, at returns whose calls were not seen");
	pm_notes_count(
		source->request.notes, PM_NOTE_DAMAGE,
		counts[PM_GAP_MISFIT] + counts[PM_GAP_UNVERIFIED_MISFIT],
		"the trace does not fit the code in {count} place{s}%s%s: it is damaged, or the "
		"code was changed as it ran; left out each up to the next point of "
		"synchronization",
		misfits.size ? " of " : "", pm_buffer_string(&misfits));
	return NULL;
}
