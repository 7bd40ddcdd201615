/* `info --json`. Scripts rely on these fields, so they may be added to but never changed. */
#include "base/json.h"
#include "inspect/attr_text.h"
#include "inspect/info/survey.h"
#include "perfdata/features.h"
#include "trace/source.h"

static void put_header(struct pm_json *json, const struct pm_survey *survey)
{
	const struct pm_header *header = survey->recording->header;
	pm_json_string(json, "file", survey->recording->name);
	pm_json_string(json, "layout", pm_survey_layout(header));
	pm_json_string(json, "byte_order", header->is_big_endian ? "big" : "little");
	pm_json_bool(json, "compressed", pm_survey_is_compressed(survey));
	pm_json_bool(json, "finished", !header->is_unfinished);
	pm_json_bool(json, "simpleperf", header->is_simpleperf);
	pm_json_string(json, "perf_version", header->perf_version);
	pm_json_open(json, "command_line", '[');
	PM_VECTOR_EACH(word, &header->command_line)
		pm_json_string(json, NULL, *word);
	pm_json_close(json, ']');
	pm_json_open(json, "features", '[');
	for (unsigned feature = 0; feature < PM_FEATURE_COUNT; feature++) {
		if (header->features[feature].bytes && pm_feature_name(feature))
			pm_json_string(json, NULL, pm_feature_name(feature));
	}
	pm_json_close(json, ']');
}

static void put_cpu_lists(struct pm_json *json, const char *key, const pm_string_list *lists)
{
	pm_json_open(json, key, '[');
	PM_VECTOR_EACH(list, lists)
		pm_json_string(json, NULL, *list);
	pm_json_close(json, ']');
}

static void put_topology(struct pm_json *json, const struct pm_machine_facts *facts)
{
	put_cpu_lists(json, "sockets", &facts->sockets);
	put_cpu_lists(json, "dies", &facts->dies);
	put_cpu_lists(json, "cores", &facts->cores);
	pm_json_open(json, "cpus", '[');
	PM_VECTOR_EACH(cpu, &facts->cpus) {
		pm_json_open(json, NULL, '{');
		pm_json_signed(json, "core", cpu->core);
		pm_json_signed(json, "die", cpu->die);
		pm_json_signed(json, "socket", cpu->socket);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
	pm_json_open(json, "numa_nodes", '[');
	PM_VECTOR_EACH(node, &facts->numa_nodes) {
		pm_json_open(json, NULL, '{');
		pm_json_number(json, "node", node->number);
		pm_json_number(json, "memory_kib", node->total_kib);
		pm_json_string(json, "cpus", node->cpus);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
	pm_json_open(json, "hybrid_pmus", '{');
	PM_VECTOR_EACH(pmu, &facts->hybrid_pmus)
		pm_json_string(json, pmu->name, pmu->cpus);
	pm_json_close(json, '}');
}

static void put_machine(struct pm_json *json, const struct pm_survey *survey)
{
	const struct pm_header *header = survey->recording->header;
	pm_json_open(json, "machine", '{');
	pm_json_string(json, "hostname", header->hostname);
	pm_json_string(json, "os_release", header->os_release);
	pm_json_string(json, "architecture", header->architecture_name);
	pm_json_string(json, "cpu", header->cpu_description);
	pm_json_number(json, "cpus_available", header->cpus_available);
	pm_json_number(json, "cpus_online", header->cpus_online);
	pm_json_number(json, "memory_kib", header->total_memory_kib);
	put_topology(json, &survey->facts);
	pm_json_close(json, '}');
}

static void put_counts(struct pm_json *json, const struct pm_survey *survey)
{
	const struct pm_statistics *statistics = survey->statistics;
	pm_json_number(json, "samples", statistics->by_type[PM_RECORD_SAMPLE]);
	pm_json_number(json, "records", statistics->records);
	pm_json_number(json, "period_sum", survey->period_sum);
	pm_json_number(json, "lost_samples", pm_statistics_lost(statistics));
	pm_json_number(json, "first_sample_ns", statistics->first_sample_ns);
	pm_json_number(json, "last_sample_ns", statistics->last_sample_ns);
	pm_json_number(json, "kernel_samples", survey->tallies.kernel_samples);
	pm_json_number(json, "unmapped_samples", survey->tallies.unmapped_samples);
	pm_json_number(json, "samples_with_callers", survey->tallies.samples_with_callers);
	pm_json_number(json, "samples_with_branches", survey->tallies.samples_with_branches);
	pm_json_bool(json, "computed_branches", survey->has_computed_branches);
	pm_json_number(json, "cut_stacks", survey->tallies.cut_stacks);
	pm_json_number(json, "stacks_with_gaps", survey->tallies.stacks_with_gaps);
	pm_json_open(json, "record_types", '{');
	PM_VECTOR_EACH(type, &survey->types)
		pm_json_number(json, type->name, type->records);
	pm_json_close(json, '}');
}

static void put_event(struct pm_json *json, const struct pm_survey *survey,
		      const struct pm_event *event)
{
	struct pm_event_statistics stored = pm_statistics_of_event(survey->statistics, event);
	const struct pm_stack_count *expanded = &survey->tallies.events.items[event->index];
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "name", event->name);
	pm_json_number(json, "samples", stored.samples);
	pm_json_number(json, "period_sum", stored.period_sum);
	pm_json_number(json, "profile_samples", expanded->samples);
	pm_json_number(json, "profile_period_sum", expanded->period_sum);
	pm_json_string(json, "unit", pm_event_counts_time(event) ? "nanoseconds" : "count");
	pm_json_number(json, "lost_samples", stored.lost_samples);
	pm_json_number(json, "type", event->attr.type);
	pm_json_number(json, "config", event->attr.config);
	pm_json_number(json, pm_attr_has(&event->attr, PM_ATTR_FREQ) ? "frequency" : "period",
		       event->attr.sample_period);
	pm_json_open(json, "fields", '[');
	for (unsigned bit = 0; pm_sample_field_names[bit]; bit++) {
		if ((event->attr.sample_type >> bit) & 1)
			pm_json_string(json, NULL, pm_sample_field_names[bit]);
	}
	pm_json_close(json, ']');
	pm_json_close(json, '}');
}

static void put_binary(struct pm_json *json, const struct pm_binary_tally *binary)
{
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "path", binary->module->path);
	pm_json_string(json, "build_id", pm_build_id_text(&binary->module->build_id).hex);
	pm_json_number(json, "samples", binary->samples);
	pm_json_string(json, "status", pm_survey_binary_status(binary));
	pm_json_string(json, "found_at",
		       binary->found.binary ? pm_binary_facts(binary->found.binary)->path : NULL);
	pm_json_bool(json, "debug_info", binary->has_debug_info);
	pm_json_close(json, '}');
}

static void put_thread(struct pm_json *json, const struct pm_thread_tally *thread)
{
	pm_json_open(json, NULL, '{');
	pm_json_signed(json, "pid", thread->pid);
	pm_json_signed(json, "tid", thread->tid);
	pm_json_string(json, "comm", thread->comm);
	pm_json_number(json, "samples", thread->samples);
	pm_json_close(json, '}');
}

static void put_note(void *json, enum pm_note_level level PM_UNUSED, const char *line)
{
	pm_json_string(json, NULL, line);
}

static void put_notes(struct pm_json *json, const char *key, struct pm_notes *notes,
		      enum pm_note_level level)
{
	pm_json_open(json, key, '[');
	pm_notes_visit(notes, level, true, put_note, json);
	pm_json_close(json, ']');
}

static void put_trace(struct pm_json *json, const struct pm_trace_source *trace)
{
	pm_json_open(json, "trace", '{');
	pm_json_string(json, "kind", trace->setup.name);
	pm_json_number(json, "bytes", trace->streams.bytes);
	pm_json_number(json, "streams", trace->streams.streams.count);
	pm_json_bool(json, "has_clock", trace->has_clock);
	pm_json_close(json, '}');
}

void pm_survey_put_json(const struct pm_survey *survey, bool is_verbose PM_UNUSED,
			struct pm_buffer *out)
{
	struct pm_json json = { .out = out };
	pm_json_open(&json, NULL, '{');
	put_header(&json, survey);
	put_machine(&json, survey);
	put_counts(&json, survey);
	if (survey->recording->trace)
		put_trace(&json, survey->recording->trace);
	if (survey->has_computed_branches)
		pm_survey_put_bursts_json(&survey->bursts, &json);
	pm_json_open(&json, "events", '[');
	PM_VECTOR_EACH(event, &survey->recording->header->events)
		put_event(&json, survey, *event);
	pm_json_close(&json, ']');
	pm_json_open(&json, "threads", '[');
	PM_VECTOR_EACH(thread, &survey->tallies.threads)
		put_thread(&json, thread);
	pm_json_close(&json, ']');
	pm_json_open(&json, "binaries", '[');
	PM_VECTOR_EACH(binary, &survey->tallies.binaries)
		put_binary(&json, binary);
	pm_json_close(&json, ']');
	pm_json_open(&json, "build_ids", '[');
	PM_VECTOR_EACH(entry, &survey->recording->header->build_ids) {
		pm_json_open(&json, NULL, '{');
		pm_json_string(&json, "path", entry->path);
		pm_json_string(&json, "build_id", pm_build_id_text(&entry->id).hex);
		pm_json_close(&json, '}');
	}
	pm_json_close(&json, ']');
	pm_json_open(&json, "good_for", '{');
	for (size_t i = 0; i < PM_USE_COUNT; i++)
		pm_json_bool(&json, survey->uses[i].key, survey->uses[i].is_served);
	pm_json_close(&json, '}');
	put_notes(&json, "damage", survey->recording->notes, PM_NOTE_DAMAGE);
	put_notes(&json, "warnings", survey->recording->notes, PM_NOTE_WARNING);
	pm_json_close(&json, '}');
}
