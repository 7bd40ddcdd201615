#include "inspect/header_text.h"

#include "base/text.h"
#include "inspect/attr_text.h"
#include "perfdata/features.h"
#include "perfdata/machine_facts.h"

#include <inttypes.h>
#include <time.h>

#define NS_PER_MICROSECOND 1000
#define NS_PER_MILLISECOND 1e6

struct listing {
	const struct pm_header *header;
	struct pm_machine_facts facts;
	bool is_full;
	struct pm_buffer line;
	struct pm_buffer *out;
};

static void listing_fini(struct listing *listing)
{
	pm_machine_facts_fini(&listing->facts);
	pm_buffer_fini(&listing->line);
}

/** Names in the line come from the file, and must not start a line that is no comment. */
static void end_line(struct listing *listing)
{
	pm_buffer_text(listing->out, "# ");
	pm_text_put_printable(listing->out, pm_buffer_string(&listing->line));
	pm_buffer_char(listing->out, '\n');
	listing->line.size = 0;
}

PM_PRINTF(2, 3) static void put_line(struct listing *listing, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&listing->line, format, arguments);
	va_end(arguments);
	end_line(listing);
}

static bool has(const struct listing *listing, enum pm_feature feature)
{
	return listing->header->features[feature].bytes != NULL;
}

/** Whether to print a long section; otherwise it is only mentioned. */
static bool expands(struct listing *listing, enum pm_feature feature)
{
	if (has(listing, feature) && !listing->is_full)
		put_line(listing, "%s info available, use -I to display", pm_feature_name(feature));
	return has(listing, feature) && listing->is_full;
}

static void put_date(int64_t seconds, bool is_numeric, struct pm_buffer *out)
{
	time_t instant = (time_t)seconds;
	struct tm parts;
	char text[64];
	if (localtime_r(&instant, &parts) &&
	    strftime(text, sizeof(text), is_numeric ? "%F %T" : "%a %b %e %T %Y", &parts))
		pm_buffer_text(out, text);
}

static void put_string(struct listing *listing, enum pm_feature feature, const char *key,
		       const char *text)
{
	if (has(listing, feature))
		put_line(listing, "%s : %s", key, text);
}

static void put_system(struct listing *listing)
{
	const struct pm_header *header = listing->header;
	put_string(listing, PM_FEATURE_HOSTNAME, "hostname", header->hostname);
	put_string(listing, PM_FEATURE_OS_RELEASE, "os release", header->os_release);
	put_string(listing, PM_FEATURE_VERSION, "perf version", header->perf_version);
	put_string(listing, PM_FEATURE_ARCH, "arch", header->architecture_name);
	if (has(listing, PM_FEATURE_CPU_COUNT)) {
		put_line(listing, "nrcpus online : %u", header->cpus_online);
		put_line(listing, "nrcpus avail : %u", header->cpus_available);
	}
	put_string(listing, PM_FEATURE_CPU_DESCRIPTION, "cpudesc", header->cpu_description);
	put_string(listing, PM_FEATURE_CPU_ID, "cpuid", header->cpu_id);
	if (has(listing, PM_FEATURE_TOTAL_MEMORY))
		put_line(listing, "total memory : %" PRIu64 " kB", header->total_memory_kib);
	if (has(listing, PM_FEATURE_COMMAND_LINE)) {
		pm_buffer_text(&listing->line, "cmdline : ");
		PM_VECTOR_EACH(word, &header->command_line)
			pm_buffer_printf(&listing->line, "%s ", *word);
		end_line(listing);
	}
}

static void put_event(struct listing *listing, const struct pm_event *event)
{
	pm_buffer_printf(&listing->line, "event : name = %s, ", event->name);
	for (size_t i = 0; i < event->id_count; i++)
		pm_buffer_printf(&listing->line, "%s %" PRIu64, i ? "," : ", id = {",
				 event->ids[i]);
	pm_buffer_text(&listing->line, event->id_count ? " }" : "");
	pm_attr_put_text(&event->attr, &listing->line);
	end_line(listing);
}

static void put_topology(struct listing *listing)
{
	const struct pm_machine_facts *facts = &listing->facts;
	if (expands(listing, PM_FEATURE_CPU_TOPOLOGY)) {
		PM_VECTOR_EACH(list, &facts->sockets)
			put_line(listing, "sibling sockets : %s", *list);
		PM_VECTOR_EACH(list, &facts->dies)
			put_line(listing, "sibling dies    : %s", *list);
		PM_VECTOR_EACH(list, &facts->cores)
			put_line(listing, "sibling threads : %s", *list);
		PM_VECTOR_EACH(cpu, &facts->cpus) {
			pm_buffer_printf(&listing->line, "CPU %td: Core ID %d, ",
					 cpu - facts->cpus.items, cpu->core);
			if (facts->dies.count)
				pm_buffer_printf(&listing->line, "Die ID %d, ", cpu->die);
			put_line(listing, "Socket ID %d", cpu->socket);
		}
	}
	if (!expands(listing, PM_FEATURE_NUMA_TOPOLOGY))
		return;
	PM_VECTOR_EACH(node, &facts->numa_nodes) {
		put_line(listing, "node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB",
			 node->number, node->total_kib, node->free_kib);
		put_line(listing, "node%u cpu list : %s", node->number, node->cpus);
	}
}

static void put_pmus(struct listing *listing)
{
	PM_VECTOR_EACH(pmu, &listing->facts.pmus)
		pm_buffer_printf(&listing->line, "%s%s = %u",
				 listing->line.size ? ", " : "pmu mappings: ", pmu->name,
				 pmu->type);
	if (listing->line.size)
		end_line(listing);
}

static void put_groups(struct listing *listing)
{
	struct pm_event *const *events = listing->header->events.items;
	size_t count = listing->header->events.count;
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && events[end]->leader_index == first;)
			end++;
		if (end - first == 1)
			continue;
		const char *name = events[first]->group_name;
		pm_buffer_printf(&listing->line, "group: %s",
				 pm_text_equal(name, "{anon_group}") ? "" : name);
		for (size_t i = first; i < end; i++)
			pm_buffer_printf(&listing->line, "%c%s", i == first ? '{' : ',',
					 events[i]->name);
		put_line(listing, "}");
	}
}

static void put_caches(struct listing *listing)
{
	if (!expands(listing, PM_FEATURE_CACHE))
		return;
	put_line(listing, "CPU cache info:");
	PM_VECTOR_EACH(cache, &listing->facts.caches)
		put_line(listing, " L%u %-15s %8s [%s]", cache->level, cache->type, cache->size,
			 cache->cpus);
}

static void put_sample_times(struct listing *listing)
{
	struct pm_cursor times = pm_feature_cursor(listing->header, PM_FEATURE_SAMPLE_TIME);
	uint64_t first_ns = pm_cursor_u64(&times);
	uint64_t last_ns = pm_cursor_u64(&times);
	if (times.overrun)
		return;
	put_line(listing, "time of first sample : %" PRIu64 ".%06" PRIu64,
		 first_ns / PM_NS_PER_SECOND, first_ns % PM_NS_PER_SECOND / NS_PER_MICROSECOND);
	put_line(listing, "time of last sample : %" PRIu64 ".%06" PRIu64,
		 last_ns / PM_NS_PER_SECOND, last_ns % PM_NS_PER_SECOND / NS_PER_MICROSECOND);
	put_line(listing, "sample duration : %10.3f ms",
		 (double)(last_ns - first_ns) / NS_PER_MILLISECOND);
}

static void put_clock(struct listing *listing)
{
	static const char *const names[] = { [0] = "realtime",
					     [1] = "monotonic",
					     [4] = "monotonic_raw",
					     [7] = "boottime",
					     [11] = "tai" };
	const struct pm_header *header = listing->header;
	struct pm_cursor data = pm_feature_cursor(listing->header, PM_FEATURE_CLOCK_DATA);
	pm_cursor_skip(&data, 4); /* its version */
	uint32_t clock = pm_cursor_u32(&data);
	if (data.overrun)
		return;
	const char *name = clock < PM_COUNTOF(names) && names[clock] ? names[clock] : "(not found)";
	uint64_t seconds = header->wall_clock_ns / PM_NS_PER_SECOND;
	uint64_t microseconds = header->wall_clock_ns % PM_NS_PER_SECOND / NS_PER_MICROSECOND;
	put_line(listing, "clockid: %s (%u)", name, clock);
	pm_buffer_text(&listing->line, "reference time: ");
	put_date((int64_t)seconds, true, &listing->line);
	put_line(listing,
		 ".%06" PRIu64 " = %" PRIu64 ".%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64
		 " (%s)",
		 microseconds, seconds, microseconds, header->sample_clock_ns / PM_NS_PER_SECOND,
		 header->sample_clock_ns % PM_NS_PER_SECOND, name);
}

static void put_capabilities(struct listing *listing)
{
	const struct pm_machine_facts *facts = &listing->facts;
	if (expands(listing, PM_FEATURE_HYBRID_TOPOLOGY)) {
		put_line(listing, "hybrid cpu system:");
		PM_VECTOR_EACH(pmu, &facts->hybrid_pmus)
			put_line(listing, "%s cpu list : %s", pmu->name, pmu->cpus);
	}
	PM_VECTOR_EACH(capability, &facts->capabilities) {
		if (listing->line.size)
			pm_buffer_text(&listing->line, ", ");
		else
			pm_buffer_printf(&listing->line, "%s pmu capabilities: ", capability->pmu);
		pm_buffer_printf(&listing->line, "%s=%s", capability->name, capability->value);
		const struct pm_capability *next = capability + 1;
		if (next == facts->capabilities.items + facts->capabilities.count ||
		    !pm_text_equal(next->pmu, capability->pmu))
			end_line(listing);
	}
}

static void put_contents(struct listing *listing)
{
	if (has(listing, PM_FEATURE_AUXTRACE))
		put_line(listing, "contains AUX area data (e.g. instruction trace)");
	if (has(listing, PM_FEATURE_STAT))
		put_line(listing, "contains stat data");
}

static void put_missing_features(struct listing *listing)
{
	pm_buffer_text(&listing->line, "missing features: ");
	for (unsigned feature = PM_FEATURE_TRACING_DATA; feature <= PM_FEATURE_PMU_CAPABILITIES;
	     feature++) {
		if (!has(listing, feature))
			pm_buffer_printf(&listing->line, "%s ", pm_feature_name(feature));
	}
	end_line(listing);
}

struct pm_error *pm_header_put_text(const struct pm_header *header, int64_t written_at_s,
				    bool is_full, struct pm_buffer *out)
{
	PM_SCOPED(listing) listing = { .header = header, .is_full = is_full, .out = out };
	PM_TRY(pm_machine_facts_init(&listing.facts, header));
	put_line(&listing, "========");
	if (written_at_s) {
		pm_buffer_text(&listing.line, "captured on    : ");
		put_date(written_at_s, false, &listing.line);
		end_line(&listing);
	}
	put_line(&listing, "header version : 1");
	put_line(&listing, "data offset    : %" PRIu64, header->data_offset);
	put_line(&listing, "data size      : %" PRIu64, header->data_size);
	put_line(&listing, "feat offset    : %" PRIu64, header->data_offset + header->data_size);
	put_system(&listing);
	PM_VECTOR_EACH(event, &header->events)
		put_event(&listing, *event);
	put_topology(&listing);
	if (has(&listing, PM_FEATURE_BRANCH_STACK))
		put_line(&listing, "contains samples with branch stack");
	put_pmus(&listing);
	put_groups(&listing);
	put_contents(&listing);
	put_caches(&listing);
	put_sample_times(&listing);
	if (has(&listing, PM_FEATURE_COMPRESSED))
		put_line(&listing, "compressed : Zstd, level = %u, ratio = %u",
			 listing.facts.compression_level, listing.facts.compression_ratio);
	put_clock(&listing);
	put_capabilities(&listing);
	put_missing_features(&listing);
	pm_buffer_text(out, "# ========\n#\n");
	return pm_buffer_check(&listing.line);
}
