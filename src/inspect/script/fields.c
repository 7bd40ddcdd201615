#include "inspect/script/fields.h"

#include "base/text.h"
#include "perfdata/traced.h"

#define OTHER_TYPE (PM_FIELD_TYPE_COUNT - 1)
#define WHO_AND_WHEN (PM_FIELD_COMM | PM_FIELD_TID | PM_FIELD_CPU | PM_FIELD_TIME | PM_FIELD_EVENT)
#define WHERE (PM_FIELD_IP | PM_FIELD_SYMBOL | PM_FIELD_SYMBOL_OFFSET | PM_FIELD_OBJECT)
#define MEMORY_ACCESS                                                                         \
	(PM_FIELD_ADDRESS | PM_FIELD_DATA_SOURCE | PM_FIELD_WEIGHT |                          \
	 PM_FIELD_INSTRUCTION_LATENCY | PM_FIELD_RETIRE_LATENCY | PM_FIELD_PHYSICAL_ADDRESS | \
	 PM_FIELD_PAGE_SIZE_OF_DATA | PM_FIELD_PAGE_SIZE_OF_CODE)

static const struct field {
	const char *name;
	uint64_t bit;
	uint64_t needs; /* any of these sample fields */
	const char *record_flag;
} fields[] = {
	{ "comm", PM_FIELD_COMM, 0, NULL },
	{ "pid", PM_FIELD_PID, PM_SAMPLE_TID, "its defaults" },
	{ "tid", PM_FIELD_TID, PM_SAMPLE_TID, "its defaults" },
	{ "cpu", PM_FIELD_CPU, PM_SAMPLE_CPU, "--sample-cpu" },
	{ "misc", PM_FIELD_MISC, 0, NULL },
	{ "tod", PM_FIELD_TIME_OF_DAY, PM_SAMPLE_TIME, "-T" },
	{ "time", PM_FIELD_TIME, PM_SAMPLE_TIME, "-T" },
	{ "period", PM_FIELD_PERIOD, 0, NULL },
	{ "event", PM_FIELD_EVENT, 0, NULL },
	{ "trace", PM_FIELD_TRACE, 0, NULL },
	{ "addr", PM_FIELD_ADDRESS, PM_SAMPLE_ADDR, "-d" },
	{ "data_src", PM_FIELD_DATA_SOURCE, PM_SAMPLE_DATA_SRC, "-d" },
	{ "weight", PM_FIELD_WEIGHT, PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "ins_lat", PM_FIELD_INSTRUCTION_LATENCY, PM_SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "retire_lat", PM_FIELD_RETIRE_LATENCY, PM_SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "p_stage_cyc", PM_FIELD_RETIRE_LATENCY, PM_SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "cgroup", PM_FIELD_CGROUP, PM_SAMPLE_CGROUP, "--all-cgroups" },
	{ "ip", PM_FIELD_IP, PM_SAMPLE_IP, "its defaults" },
	{ "sym", PM_FIELD_SYMBOL, 0, NULL },
	{ "symoff", PM_FIELD_SYMBOL_OFFSET, 0, NULL },
	{ "dso", PM_FIELD_OBJECT, 0, NULL },
	{ "dsoff", PM_FIELD_OBJECT_OFFSET, 0, NULL },
	{ "srcline", PM_FIELD_SOURCE_LINE, 0, NULL },
	{ "iregs", PM_FIELD_INTERRUPT_REGISTERS, PM_SAMPLE_REGS_INTR, "-I" },
	{ "uregs", PM_FIELD_USER_REGISTERS, PM_SAMPLE_REGS_USER, "--user-regs" },
	{ "brstack", PM_FIELD_BRANCHES, PM_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstacksym", PM_FIELD_BRANCH_SYMBOLS, PM_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstackoff", PM_FIELD_BRANCH_OFFSETS, PM_SAMPLE_BRANCH_STACK, "-b" },
	{ "phys_addr", PM_FIELD_PHYSICAL_ADDRESS, PM_SAMPLE_PHYS_ADDR, "--phys-data" },
	{ "data_page_size", PM_FIELD_PAGE_SIZE_OF_DATA, PM_SAMPLE_DATA_PAGE_SIZE,
	  "--data-page-size" },
	{ "code_page_size", PM_FIELD_PAGE_SIZE_OF_CODE, PM_SAMPLE_CODE_PAGE_SIZE,
	  "--code-page-size" },
	{ "flags", PM_FIELD_BRANCH_KIND, 0, NULL },
	{ "machine_pid", PM_FIELD_MACHINE_PID, 0, NULL },
	{ "vcpu", PM_FIELD_VCPU, 0, NULL },
};

static const char *const type_prefixes[] = {
	[PM_EVENT_HARDWARE] = "hw:", [PM_EVENT_SOFTWARE] = "sw:", [PM_EVENT_TRACEPOINT] = "trace:",
	[PM_EVENT_CACHE] = "cache:", [PM_EVENT_RAW] = "raw:",	  [PM_EVENT_BREAKPOINT] = "break:",
};

static struct pm_error *find_field(const char *name, size_t length, uint64_t *out)
{
	PM_SCOPED(pm_buffer) names = { 0 };
	for (size_t i = 0; i < PM_COUNTOF(fields); i++) {
		if (strlen(fields[i].name) == length && memcmp(fields[i].name, name, length) == 0) {
			*out = fields[i].bit;
			return NULL;
		}
		pm_buffer_printf(&names, "%s%s", i ? ", " : "", fields[i].name);
	}
	return pm_error_new(PM_EUSAGE, "there is no field '%.*s'; -F takes %s", (int)length, name,
			    pm_buffer_string(&names));
}

static struct pm_error *apply_list(struct pm_type_fields *type, const char *list)
{
	bool is_change = *list == '+' || *list == '-';
	if (!is_change)
		*type = (struct pm_type_fields){ .replaces_defaults = true };
	for (const char *word = list; *word; word += *word == ',') {
		char sign = *word;
		if (is_change != (sign == '+' || sign == '-'))
			return pm_error_new(PM_EUSAGE,
					    "-F '%s' mixes a list of fields with +field or "
					    "-field; give each its own -F",
					    list);
		word += is_change;
		size_t length = strcspn(word, ",");
		uint64_t bit = 0;
		PM_TRY(find_field(word, length, &bit));
		type->added = sign == '-' ? type->added & ~bit : type->added | bit;
		type->removed = sign == '-' ? type->removed | bit : type->removed & ~bit;
		word += length;
	}
	return NULL;
}

struct pm_error *pm_field_choice_apply(struct pm_field_choice *choice, const char *text)
{
	for (size_t type = 0; type < PM_COUNTOF(type_prefixes); type++) {
		if (pm_text_skip(&text, type_prefixes[type]))
			return apply_list(&choice->types[type], text);
	}
	if (!*text || strchr(text, ':'))
		return pm_error_new(PM_EUSAGE,
				    "-F takes fields, after hw:, sw:, trace:, cache:, raw: "
				    "or break: for one type of event, not '%s'",
				    text);
	for (size_t type = 0; type < PM_FIELD_TYPE_COUNT; type++)
		PM_TRY(apply_list(&choice->types[type], text));
	return NULL;
}

static const struct pm_type_fields *type_of(const struct pm_field_choice *choice,
					    const struct pm_event *event)
{
	return &choice->types[PM_MIN(event->attr.type, OTHER_TYPE)];
}

static uint64_t default_fields(const struct pm_event *event, bool shows_chains)
{
	if (event->attr.type == PM_EVENT_TRACEPOINT)
		return WHO_AND_WHEN | PM_FIELD_TRACE |
		       (shows_chains && pm_event_samples(event, PM_SAMPLE_CALLCHAIN) ? WHERE : 0);
	return WHO_AND_WHEN | PM_FIELD_PERIOD | WHERE |
	       (pm_event_lists_branches(event) ? PM_FIELD_ADDRESS : 0) |
	       (event->attr.type == PM_EVENT_RAW ? MEMORY_ACCESS : 0);
}

uint64_t pm_field_choice_of(const struct pm_field_choice *choice, const struct pm_event *event,
			    bool shows_chains)
{
	const struct pm_type_fields *type = type_of(choice, event);
	uint64_t chosen = type->replaces_defaults ? 0 : default_fields(event, shows_chains);
	chosen = (chosen | type->added) & ~type->removed;
	for (size_t i = 0; i < PM_COUNTOF(fields); i++) {
		if (fields[i].needs && !(event->attr.sample_type & fields[i].needs))
			chosen &= ~fields[i].bit;
	}
	return chosen & PM_FIELD_OBJECT_OFFSET ? chosen | PM_FIELD_OBJECT : chosen;
}

bool pm_field_choice_hides(const struct pm_field_choice *choice, const struct pm_event *event)
{
	return type_of(choice, event)->replaces_defaults && !type_of(choice, event)->added;
}

struct pm_error *pm_field_choice_check(const struct pm_field_choice *choice,
				       const struct pm_header *header)
{
	uint64_t named = 0;
	uint64_t present = 0;
	PM_VECTOR_EACH(event, &header->events) {
		named |= type_of(choice, *event)->added;
		present |= pm_field_choice_of(choice, *event, true);
	}
	for (size_t i = 0; i < PM_COUNTOF(fields); i++) {
		if (named & ~present & fields[i].bit)
			return pm_error_new(
				PM_EEMPTY,
				"no event has the field '%s'; perf record stores it with %s",
				fields[i].name, fields[i].record_flag);
	}
	if ((named & PM_FIELD_TIME_OF_DAY) && !header->wall_clock_ns)
		return pm_error_new(PM_EEMPTY,
				    "the field 'tod' needs the wall clock, which perf record "
				    "stores with -k CLOCK_MONOTONIC");
	if ((named & PM_FIELDS_OF_CODE) &&
	    !(present & (PM_FIELD_IP | PM_FIELD_ADDRESS | PM_FIELDS_OF_BRANCHES)))
		pm_notes_add(header->notes, PM_NOTE_WARNING,
			     "sym, dso and srcline describe an address; add ip to -F to see them");
	return NULL;
}
