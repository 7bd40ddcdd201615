/* `info` for people. */
#include "base/text.h"
#include "inspect/attr_text.h"
#include "inspect/info/survey.h"
#include "trace/source.h"

#include <inttypes.h>

#define ROWS_SHOWN 10

/** Every line passes through here, so that no recorded name can drive the terminal. */
PM_PRINTF(2, 3) static void line(struct pm_buffer *out, const char *format, ...)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	pm_text_put_printable(out, pm_buffer_string(&text));
	pm_buffer_char(out, '\n');
	out->failed |= text.failed;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void put_machine(const struct pm_survey *survey, struct pm_buffer *out)
{
	const struct pm_header *header = survey->recording->header;
	const struct pm_machine_facts *facts = &survey->facts;
	if (*header->hostname || *header->os_release)
		line(out, "Host       %s, Linux %s, %s", header->hostname, header->os_release,
		     header->architecture_name);
	if (!header->cpus_available)
		return;
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_printf(&text, "%u online", header->cpus_online);
	size_t sockets = facts->sockets.count;
	size_t cores = facts->cores.count;
	if (sockets)
		pm_buffer_printf(&text, " (%zu core%s, %zu socket%s)", cores, pm_text_plural(cores),
				 sockets, pm_text_plural(sockets));
	if (facts->numa_nodes.count > 1)
		pm_buffer_printf(&text, ", %zu NUMA nodes", facts->numa_nodes.count);
	PM_VECTOR_EACH(pmu, &facts->hybrid_pmus)
		pm_buffer_printf(&text, ", %s %s", pmu->name, pmu->cpus);
	if (*header->cpu_description)
		pm_buffer_printf(&text, ", %s", header->cpu_description);
	line(out, "CPUs       %s", pm_buffer_string(&text));
	out->failed |= text.failed;
}

static void put_header(const struct pm_survey *survey, struct pm_buffer *out)
{
	const struct pm_header *header = survey->recording->header;
	line(out, "Recording  %s (%s layout, %s-endian%s%s)", survey->recording->name,
	     pm_survey_layout(header), header->is_big_endian ? "big" : "little",
	     pm_survey_is_compressed(survey) ? ", zstd" : "",
	     header->is_unfinished ? ", unfinished" : "");
	if (header->is_simpleperf || *header->perf_version)
		line(out, "Version    %s",
		     header->is_simpleperf ? "simpleperf" : header->perf_version);
	PM_SCOPED(pm_buffer) command = { 0 };
	PM_VECTOR_EACH(word, &header->command_line)
		pm_buffer_printf(&command, " %s", *word);
	if (command.size)
		line(out, "Command   %s", pm_buffer_string(&command));
	out->failed |= command.failed;
	put_machine(survey, out);
}

static void put_samples(const struct pm_survey *survey, struct pm_buffer *out)
{
	const struct pm_statistics *statistics = survey->statistics;
	const struct pm_tallies *tallies = &survey->tallies;
	uint64_t samples = statistics->by_type[PM_RECORD_SAMPLE];
	uint64_t lost = pm_statistics_lost(statistics);
	line(out, "Samples    %" PRIu64 " in %" PRIu64 " records; %" PRIu64 " lost (%.1f%%)",
	     samples, statistics->records, lost, percent(lost, pm_saturating_add(lost, samples)));
	const struct pm_trace_source *trace = survey->recording->trace;
	if (trace)
		line(out, "Trace      %s, %" PRIu64 " bytes in %zu stream%s, %s a clock of its own",
		     trace->setup.name, trace->streams.bytes, trace->streams.streams.count,
		     pm_text_plural(trace->streams.streams.count),
		     trace->has_clock ? "with" : "without");
	if (statistics->first_sample_ns)
		line(out, "Time       %.6f to %.6f (%.3f s)",
		     (double)statistics->first_sample_ns / 1e9,
		     (double)statistics->last_sample_ns / 1e9,
		     (double)(statistics->last_sample_ns - statistics->first_sample_ns) / 1e9);
	if (tallies->samples)
		line(out,
		     "Stacks     %.1f%% have callers, %.1f%% are cut, %.1f%% start in the kernel",
		     percent(tallies->samples_with_callers, tallies->samples),
		     percent(tallies->cut_stacks, tallies->samples),
		     percent(tallies->kernel_samples, tallies->samples));
	if (tallies->stacks_with_gaps)
		line(out, "           %.1f%% lack a caller, shown as " PM_GAP_FRAME,
		     percent(tallies->stacks_with_gaps, tallies->samples));
	if (tallies->samples_with_branches)
		line(out, "Branches   in %" PRIu64 " samples, %s", tallies->samples_with_branches,
		     survey->has_computed_branches ? "computed by look-ahead" :
						     "from the hardware");
	pm_survey_put_bursts_text(&survey->bursts, out);
}

static void put_event(const struct pm_survey *survey, const struct pm_event *event, bool is_verbose,
		      struct pm_buffer *out)
{
	const struct pm_stack_count *count = &survey->tallies.events.items[event->index];
	PM_SCOPED(pm_buffer) how = { 0 };
	if (event->traced)
		pm_buffer_text(&how, ", from the trace");
	else if (event->attr.sample_period)
		pm_buffer_printf(&how,
				 pm_attr_has(&event->attr, PM_ATTR_FREQ) ? ", %" PRIu64 " Hz" :
									   ", every %" PRIu64,
				 event->attr.sample_period);
	if (pm_event_samples(event, PM_SAMPLE_STACK_USER))
		pm_buffer_printf(&how, ", stack dumps of %u bytes", event->attr.user_stack_size);
	if (pm_event_samples(event, PM_SAMPLE_READ))
		pm_buffer_text(&how, ", by counter values");
	for (unsigned bit = 0; is_verbose && pm_sample_field_names[bit]; bit++) {
		if ((event->attr.sample_type >> bit) & 1)
			pm_buffer_printf(&how, " %s", pm_sample_field_names[bit]);
	}
	line(out, "  %10" PRIu64 "  %18" PRIu64 "  %s%s", count->samples, count->period_sum,
	     event->name, pm_buffer_string(&how));
	out->failed |= how.failed;
}

static size_t rows_shown(size_t count, bool is_verbose)
{
	return is_verbose ? count : PM_MIN(count, ROWS_SHOWN);
}

static void put_rest(size_t count, bool is_verbose, struct pm_buffer *out)
{
	if (rows_shown(count, is_verbose) < count)
		line(out, "  and %zu more (-v lists all)", count - ROWS_SHOWN);
}

static void put_threads_and_binaries(const struct pm_tallies *tallies, bool is_verbose,
				     struct pm_buffer *out)
{
	if (tallies->threads.count)
		pm_buffer_text(out, "\nThreads\n     samples      pid      tid  name\n");
	for (size_t i = 0; i < rows_shown(tallies->threads.count, is_verbose); i++) {
		const struct pm_thread_tally *thread = &tallies->threads.items[i];
		line(out, "  %10" PRIu64 "  %7d  %7d  %s", thread->samples, thread->pid,
		     thread->tid, thread->comm);
	}
	put_rest(tallies->threads.count, is_verbose, out);
	if (tallies->binaries.count)
		pm_buffer_text(out, "\nBinaries\n     samples  status         debug info  path\n");
	for (size_t i = 0; i < rows_shown(tallies->binaries.count, is_verbose); i++) {
		const struct pm_binary_tally *binary = &tallies->binaries.items[i];
		const struct pm_module *module = binary->module;
		line(out, "  %10" PRIu64 "  %-13s  %-10s  %s%s%s", binary->samples,
		     pm_survey_binary_status(binary), binary->has_debug_info ? "yes" : "no",
		     module->path, module->build_id.size ? "  " : "",
		     pm_build_id_text(&module->build_id).hex);
	}
	put_rest(tallies->binaries.count, is_verbose, out);
}

void pm_survey_put_text(const struct pm_survey *survey, bool is_verbose, struct pm_buffer *out)
{
	put_header(survey, out);
	put_samples(survey, out);
	pm_buffer_text(out, "\nEvents\n     samples      sum of periods  name\n");
	PM_VECTOR_EACH(event, &survey->recording->header->events)
		put_event(survey, *event, is_verbose, out);
	put_threads_and_binaries(&survey->tallies, is_verbose, out);
	pm_buffer_text(out, "\nRecords\n");
	PM_VECTOR_EACH(type, &survey->types)
		line(out, "  %10" PRIu64 "  %s", type->records, type->name);
	pm_buffer_text(out, "\nGood for\n");
	for (const struct pm_use *use = survey->uses; use < survey->uses + PM_USE_COUNT; use++)
		line(out, "  %-3s  %-18s  %s", use->is_served ? "yes" : "no", use->title,
		     use->remark);
}
