#include "perfdata/features.h"

#include "base/text.h"
#include "perfdata/tracing_data.h"

/* perf 6.12 to 6.12.5 write this many zeros after each build-id entry, outside its size. */
#define BUILD_ID_STRAY_ZEROS 36
#define BUILD_ID_FIELD_SIZE 24

const char *pm_feature_string(struct pm_cursor *cursor)
{
	struct pm_cursor text = pm_cursor_slice(cursor, pm_cursor_u32(cursor));
	return pm_cursor_string(&text);
}

struct pm_error *pm_feature_strings(struct pm_cursor *cursor, pm_string_list *out)
{
	for (uint32_t count = pm_cursor_u32(cursor); count; count--) {
		const char *text = pm_feature_string(cursor);
		if (cursor->overrun)
			break;
		PM_TRY(PM_VECTOR_PUSH(out, text));
	}
	return NULL;
}

/** The oldest tables have no pid, which shows in where the kernel's name starts. */
static bool has_build_id_pids(const struct pm_cursor *entry)
{
	static const char name[] = "[kernel.kallsyms]";
	const size_t at = PM_RECORD_HEADER_SIZE + BUILD_ID_FIELD_SIZE;
	return entry->size < at + sizeof(name) || memcmp(entry->data + at, name, sizeof(name)) != 0;
}

static struct pm_error *add_build_id(struct pm_header *header, struct pm_cursor *entry,
				     bool has_pid)
{
	pm_cursor_skip(entry, 4);
	uint16_t misc = pm_cursor_u16(entry);
	pm_cursor_skip(entry, 2);
	struct pm_build_id_entry added = { .mode = (enum pm_cpu_mode)(misc & PM_MODE_MASK) };
	added.machine_pid = has_pid ? (int32_t)pm_cursor_u32(entry) : -1;
	const uint8_t *id = pm_cursor_bytes(entry, BUILD_ID_FIELD_SIZE);
	const char *path = pm_cursor_string(entry);
	if (entry->overrun)
		return NULL;
	added.id = pm_build_id_from(id, misc & PM_MISC_BUILD_ID_SIZE ? id[PM_BUILD_ID_MAX] :
								       PM_BUILD_ID_MAX);
	PM_TRY_ALLOC(added.path = pm_arena_string(&header->arena, path));
	return PM_VECTOR_PUSH(&header->build_ids, added);
}

struct pm_error *pm_feature_add_build_id(struct pm_header *header, struct pm_cursor *entry)
{
	return add_build_id(header, entry, true);
}

static bool skip_stray_zeros(struct pm_cursor *section)
{
	static const uint8_t zeros[BUILD_ID_STRAY_ZEROS];
	if (pm_cursor_left(section) < sizeof(zeros) ||
	    memcmp(section->data + section->position, zeros, sizeof(zeros)) != 0)
		return false;
	pm_cursor_skip(section, sizeof(zeros));
	return true;
}

static struct pm_error *decode_build_ids(struct pm_header *header, struct pm_cursor *section)
{
	bool has_pids = has_build_id_pids(section);
	uint64_t repaired = 0;
	while (pm_cursor_left(section)) {
		if (skip_stray_zeros(section)) {
			repaired++;
			continue;
		}
		struct pm_cursor peek = *section;
		pm_cursor_skip(&peek, 6);
		struct pm_cursor entry = pm_cursor_slice(section, pm_cursor_u16(&peek));
		PM_TRY(add_build_id(header, &entry, has_pids));
		section->overrun |= entry.overrun;
	}
	pm_notes_count(
		header->notes, PM_NOTE_DAMAGE, repaired,
		"repaired the build-id table: perf 6.12 padded {count} of its entries wrongly");
	return NULL;
}

static struct pm_error *decode_cpu_count(struct pm_header *header, struct pm_cursor *section)
{
	header->cpus_available = pm_cursor_u32(section);
	header->cpus_online = pm_cursor_u32(section);
	return NULL;
}

static struct pm_error *decode_total_memory(struct pm_header *header, struct pm_cursor *section)
{
	header->total_memory_kib = pm_cursor_u64(section);
	return NULL;
}

static struct pm_error *decode_architecture(struct pm_header *header, struct pm_cursor *section)
{
	header->architecture_name = pm_feature_string(section);
	header->architecture = pm_architecture_from_name(header->architecture_name);
	return NULL;
}

static struct pm_error *decode_elf_machine(struct pm_header *header, struct pm_cursor *section)
{
	enum pm_architecture architecture = pm_architecture_from_elf(pm_cursor_u32(section));
	if (header->architecture == PM_ARCH_UNKNOWN)
		header->architecture = architecture;
	return NULL;
}

static struct pm_error *decode_command_line(struct pm_header *header, struct pm_cursor *section)
{
	header->command_line.count = 0;
	PM_TRY(pm_feature_strings(section, &header->command_line));
	/* The oldest files of simpleperf lack the feature sections that it is usually known by. */
	if (header->command_line.count && !*header->perf_version &&
	    pm_text_starts_with(pm_text_base_name(header->command_line.items[0]), "simpleperf"))
		header->is_simpleperf = true;
	return NULL;
}

static struct pm_error *decode_event_descriptions(struct pm_header *header,
						  struct pm_cursor *section)
{
	uint32_t count = pm_cursor_u32(section);
	uint32_t attr_size = pm_cursor_u32(section);
	for (uint32_t i = 0; i < count && !section->overrun; i++) {
		pm_cursor_skip(section, attr_size);
		uint32_t id_count = pm_cursor_u32(section);
		const char *name = pm_feature_string(section);
		struct pm_cursor ids = pm_cursor_slice(section, 8 * (uint64_t)id_count);
		const struct pm_id_entry *entry =
			id_count ? pm_header_id(header, pm_cursor_u64(&ids)) : NULL;
		struct pm_event *event = entry ? entry->event : NULL;
		if (!event && count == header->events.count)
			event = header->events.items[i];
		if (event)
			PM_TRY(pm_header_name_event(header, event, name, strlen(name),
						    PM_NAME_FROM_DESCRIPTION));
	}
	return NULL;
}

static void form_group(struct pm_event **members, uint32_t count, const char *name)
{
	bool has_branch_counters = false;
	for (uint32_t i = 0; i < count; i++)
		has_branch_counters |= members[i]->has_branch_counters;
	for (uint32_t i = 0; i < count; i++) {
		members[i]->leader_index = members[0]->index;
		members[i]->has_branch_counters = has_branch_counters;
	}
	members[0]->group_name = name;
}

static struct pm_error *decode_groups(struct pm_header *header, struct pm_cursor *section)
{
	uint64_t next_free = 0;
	for (uint32_t groups = pm_cursor_u32(section); groups && !section->overrun; groups--) {
		const char *name = pm_feature_string(section);
		uint64_t leader = pm_cursor_u32(section);
		uint32_t count = pm_cursor_u32(section);
		if (!count || leader < next_free || leader + count > header->events.count)
			continue;
		form_group(header->events.items + leader, count, name);
		next_free = leader + count;
	}
	return NULL;
}

static struct pm_error *decode_clock_data(struct pm_header *header, struct pm_cursor *section)
{
	pm_cursor_skip(section, 8); /* the version and the clock's id */
	uint64_t wall_clock_ns = pm_cursor_u64(section);
	header->sample_clock_ns = pm_cursor_u64(section);
	header->wall_clock_ns = section->overrun ? 0 : wall_clock_ns;
	return NULL;
}

/** Lines of "NAME,TYPE,CONFIG". The attributes name all events well enough but tracepoints. */
static struct pm_error *name_simpleperf_tracepoints(struct pm_header *header, const char *lines)
{
	for (size_t index = 0; *lines && index < header->events.count; index++) {
		struct pm_event *event = header->events.items[index];
		if (event->attr.type == PM_EVENT_TRACEPOINT)
			PM_TRY(pm_header_name_event(header, event, lines, strcspn(lines, ",\n"),
						    PM_NAME_FROM_EVENT_TYPES));
		lines = strchrnul(lines, '\n');
		lines += *lines != '\0';
	}
	return NULL;
}

static struct pm_error *decode_simpleperf_meta(struct pm_header *header, struct pm_cursor *section)
{
	while (pm_cursor_left(section)) {
		const char *key = pm_cursor_string(section);
		const char *value = pm_cursor_string(section);
		if (pm_text_equal(key, "event_type_info"))
			PM_TRY(name_simpleperf_tracepoints(header, value));
	}
	return NULL;
}

#define STRING_FIELD(field) .string_field = offsetof(struct pm_header, field)

static const struct feature_kind {
	const char *name;
	struct pm_error *(*decode)(struct pm_header *header, struct pm_cursor *section);
	size_t string_field; /* for a section that is one string */
} kinds[PM_FEATURE_COUNT] = {
	[PM_FEATURE_TRACING_DATA] = { "TRACING_DATA", pm_tracing_data_name_events },
	[PM_FEATURE_BUILD_ID] = { "BUILD_ID", decode_build_ids },
	[PM_FEATURE_HOSTNAME] = { "HOSTNAME", STRING_FIELD(hostname) },
	[PM_FEATURE_OS_RELEASE] = { "OSRELEASE", STRING_FIELD(os_release) },
	[PM_FEATURE_VERSION] = { "VERSION", STRING_FIELD(perf_version) },
	[PM_FEATURE_ARCH] = { "ARCH", decode_architecture },
	[PM_FEATURE_CPU_COUNT] = { "NRCPUS", decode_cpu_count },
	[PM_FEATURE_CPU_DESCRIPTION] = { "CPUDESC", STRING_FIELD(cpu_description) },
	[PM_FEATURE_CPU_ID] = { "CPUID", STRING_FIELD(cpu_id) },
	[PM_FEATURE_TOTAL_MEMORY] = { "TOTAL_MEM", decode_total_memory },
	[PM_FEATURE_COMMAND_LINE] = { "CMDLINE", decode_command_line },
	[PM_FEATURE_EVENT_DESCRIPTION] = { "EVENT_DESC", decode_event_descriptions },
	[PM_FEATURE_CPU_TOPOLOGY] = { "CPU_TOPOLOGY" },
	[PM_FEATURE_NUMA_TOPOLOGY] = { "NUMA_TOPOLOGY" },
	[PM_FEATURE_BRANCH_STACK] = { "BRANCH_STACK" },
	[PM_FEATURE_PMU_MAPPINGS] = { "PMU_MAPPINGS" },
	[PM_FEATURE_GROUP_DESCRIPTION] = { "GROUP_DESC", decode_groups },
	[PM_FEATURE_AUXTRACE] = { "AUXTRACE" },
	[PM_FEATURE_STAT] = { "STAT" },
	[PM_FEATURE_CACHE] = { "CACHE" },
	[PM_FEATURE_SAMPLE_TIME] = { "SAMPLE_TIME" },
	[PM_FEATURE_MEMORY_TOPOLOGY] = { "MEM_TOPOLOGY" },
	[PM_FEATURE_CLOCK_ID] = { "CLOCKID" },
	[PM_FEATURE_DIRECTORY] = { "DIR_FORMAT" },
	[PM_FEATURE_BPF_PROGRAMS] = { "BPF_PROG_INFO" },
	[PM_FEATURE_BPF_BTF] = { "BPF_BTF" },
	[PM_FEATURE_COMPRESSED] = { "COMPRESSED" },
	[PM_FEATURE_CPU_PMU_CAPABILITIES] = { "CPU_PMU_CAPS" },
	[PM_FEATURE_CLOCK_DATA] = { "CLOCK_DATA", decode_clock_data },
	[PM_FEATURE_HYBRID_TOPOLOGY] = { "HYBRID_TOPOLOGY" },
	[PM_FEATURE_PMU_CAPABILITIES] = { "PMU_CAPS" },
	[PM_FEATURE_CPU_DOMAINS] = { "CPU_DOMAIN_INFO" },
	[PM_FEATURE_ELF_MACHINE] = { "E_MACHINE", decode_elf_machine },
	[PM_FEATURE_CACHE_LINE_SIZE] = { "CLN_SIZE" },
	[PM_FEATURE_MEMORY_RANGES] = { "MEMORY_RANGES" },
	[PM_FEATURE_SIMPLEPERF_FILES] = { "SIMPLEPERF_FILE" },
	[PM_FEATURE_SIMPLEPERF_META] = { "SIMPLEPERF_META_INFO", decode_simpleperf_meta },
	[PM_FEATURE_SIMPLEPERF_FILES2] = { "SIMPLEPERF_FILE2" },
};

const char *pm_feature_name(unsigned feature)
{
	return feature < PM_FEATURE_COUNT ? kinds[feature].name : NULL;
}

struct pm_error *pm_feature_add(struct pm_header *header, unsigned feature, const uint8_t *bytes,
				size_t size)
{
	const struct feature_kind *kind = &kinds[feature];
	header->features[feature] = (struct pm_bytes){ bytes, size };
	if (!kind->name) {
		pm_notes_item(header->notes,
			      header->is_simpleperf ? PM_NOTE_DETAIL : PM_NOTE_WARNING,
			      "skipped {count} feature section{s} of unknown kind", "%u", feature);
		return NULL;
	}
	header->is_simpleperf |= feature >= PM_FEATURE_SIMPLEPERF_FILES;
	/* A writer that had nothing to say leaves a section empty. */
	if (!size)
		return NULL;
	struct pm_cursor section = pm_feature_cursor(header, feature);
	if (kind->string_field) {
		const char *text = pm_feature_string(&section);
		memcpy((char *)header + kind->string_field, (const void *)&text, sizeof(text));
	} else if (kind->decode) {
		PM_TRY(kind->decode(header, &section));
	}
	if (section.overrun)
		pm_notes_item(header->notes, PM_NOTE_DAMAGE,
			      "used what could be read of {count} damaged feature section{s}", "%s",
			      kind->name);
	return NULL;
}
