#include "record/events/event_names.h"

#include "base/text.h"
#include "record/events/tracefs.h"
#include "record/events/vendor_events.h"

#include <ctype.h>

#define MODIFIERS "ukhpPGHID"
/* Intel's and AMD's number for retired branches, of which a unit mask picks some. */
#define X86_BRANCHES 0xc4

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE_READ(cache, result) \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct generic_event {
	const char *name;
	uint32_t type;
	uint64_t config;
} generic_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "L1-dcache-loads", CACHE_READ(L1D, ACCESS) },
	{ "L1-dcache-load-misses", CACHE_READ(L1D, MISS) },
	{ "L1-icache-load-misses", CACHE_READ(L1I, MISS) },
	{ "LLC-loads", CACHE_READ(LL, ACCESS) },
	{ "LLC-load-misses", CACHE_READ(LL, MISS) },
	{ "dTLB-load-misses", CACHE_READ(DTLB, MISS) },
	{ "iTLB-load-misses", CACHE_READ(ITLB, MISS) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", SOFTWARE(DUMMY) },
};

struct parser {
	struct pm_arena *arena;
	struct perf_event_attr *attr;
	struct pm_named_event *event;
};

size_t pm_event_name_stem_length(const char *name)
{
	const char *slash = strrchr(name, '/');
	if (slash)
		return (size_t)(slash + 1 - name);
	const char *colon = strchr(name, ':');
	while (colon && colon[strspn(colon, MODIFIERS ":")])
		colon = strchr(colon + 1, ':');
	return colon ? (size_t)(colon - name) : strlen(name);
}

static struct pm_error *bad_modifiers(void)
{
	return pm_error_new(PM_EUSAGE,
			    "the modifiers are u (user), k (kernel), h (hypervisor), p (precise), "
			    "P (most precise), G (guest), H (host), I (not idle) and D (pinned)");
}

static struct pm_error *apply_modifiers(struct parser *parser, const char *modifiers)
{
	struct perf_event_attr *attr = parser->attr;
	if (modifiers[strspn(modifiers, MODIFIERS ":")])
		return bad_modifiers();
	if (strpbrk(modifiers, "ukh")) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = !strchr(modifiers, 'h');
	}
	if (strpbrk(modifiers, "GH")) {
		attr->exclude_guest = !strchr(modifiers, 'G');
		attr->exclude_host = !strchr(modifiers, 'H');
		parser->event->chooses_guest = true;
	}
	attr->exclude_idle = strchr(modifiers, 'I') != NULL;
	attr->pinned = strchr(modifiers, 'D') != NULL;
	parser->event->takes_any_precision = strchr(modifiers, 'P') != NULL;
	if (parser->event->takes_any_precision && parser->event->is_hardware)
		attr->precise_ip = PM_MAX_PRECISION;
	for (; *modifiers; modifiers++) {
		if (*modifiers == 'p' && attr->precise_ip < PM_MAX_PRECISION)
			attr->precise_ip++;
	}
	return NULL;
}

static const struct generic_event *find_generic(const char *name)
{
	for (size_t i = 0; i < PM_COUNTOF(generic_events); i++) {
		if (pm_text_equal(name, generic_events[i].name))
			return &generic_events[i];
	}
	return NULL;
}

static bool parse_raw(const char *name, uint64_t *out_config)
{
	if (name[0] != 'r')
		return false;
	const char *digits = name + (pm_text_starts_with(name, "r0x") ? 3 : 1);
	return pm_text_scan_u64(&digits, 16, out_config) && !*digits;
}

static struct pm_error *set_number(struct parser *parser, const char *term, const char *digits,
				   struct pm_encoding *encoding)
{
	uint64_t value = 1;
	if (digits && !pm_text_parse_u64(digits, &value))
		return pm_error_new(PM_EUSAGE, "%s takes a number, not '%s'", term, digits);
	if (!pm_text_equal(term, "period") && !pm_text_equal(term, "freq"))
		return pm_encoding_set_term(encoding, term, value);
	if (!value || value > INT64_MAX)
		return pm_error_new(PM_EUSAGE, "%s takes a number above 0, not '%s'", term, digits);
	parser->attr->freq = pm_text_equal(term, "freq");
	parser->attr->sample_period = value;
	return NULL;
}

static struct pm_error *encode_from_sysfs(struct parser *parser, const char *name,
					  struct pm_encoding *encoding, bool *out_is_found)
{
	PM_SCOPED(pm_buffer) terms = { 0 };
	*out_is_found = pm_pmu_event_terms(encoding->pmu, name, &terms);
	if (!*out_is_found || !*pm_buffer_string(&terms))
		return NULL;
	for (char *rest = (char *)terms.data, *digits; (digits = strsep(&rest, ","));) {
		const char *term = strsep(&digits, "=");
		/* A question mark leaves the value to a term of the user's. */
		if (!digits || *digits != '?')
			PM_TRY(set_number(parser, term, digits, encoding));
	}
	return NULL;
}

/** Looks @name up on the PMU that @encoding is of. */
static struct pm_error *encode(struct parser *parser, const char *name,
			       struct pm_encoding *encoding, bool *out_is_found)
{
	const struct generic_event *generic = find_generic(name);
	uint64_t config = 0;
	*out_is_found = generic || parse_raw(name, &config);
	if (*out_is_found) {
		/* The kernel finds the PMU for a generic event by the CPU that it is opened on. */
		encoding->type = generic ? generic->type : encoding->type;
		encoding->config[0] = generic ? generic->config : config;
		return NULL;
	}
	PM_TRY(encode_from_sysfs(parser, name, encoding, out_is_found));
	*out_is_found = *out_is_found || pm_vendor_event_encode(name, encoding, parser->attr);
	if (!pm_vendor_event_is_taken_branches(name))
		return NULL;
	parser->event->counts_branches = true;
	*out_is_found = *out_is_found || pm_vendor_event_encode_taken_branches(encoding);
	/* Arm counts the branches that are not taken too, and has nothing closer. */
	return *out_is_found ? NULL :
			       encode_from_sysfs(parser, "br_retired", encoding, out_is_found);
}

static struct pm_error *encode_on_cores(struct parser *parser, const char *name)
{
	struct pm_encodings *found = &parser->event->encodings;
	struct pm_encodings cores;
	PM_TRY(pm_pmus_of_cores(parser->arena, &cores));
	for (size_t i = 0; i < cores.count; i++) {
		bool is_found;
		PM_TRY(encode(parser, name, &cores.items[i], &is_found));
		if (is_found)
			found->items[found->count++] = cores.items[i];
	}
	parser->event->misses_cores = found->count && found->count < cores.count;
	return NULL;
}

static struct pm_error *encode_on_other_pmu(struct parser *parser, const char *name)
{
	struct pm_encoding *encoding = &parser->event->encodings.items[0];
	bool is_found;
	PM_TRY(pm_pmus_find_by_event(name, parser->arena, encoding));
	PM_TRY(encode_from_sysfs(parser, name, encoding, &is_found));
	parser->event->encodings.count =
		is_found || pm_vendor_event_encode_anywhere(name, encoding, parser->attr);
	return NULL;
}

static struct pm_error *unknown_event(const char *name)
{
	for (size_t i = 0; i < PM_COUNTOF(generic_events); i++) {
		const char *known = generic_events[i].name;
		if (pm_text_distance(name, known) <= strlen(known) / 4)
			return pm_error_new(PM_EUSAGE, "there is no such event; did you mean %s?",
					    known);
	}
	return pm_error_new(PM_EUSAGE,
			    "neither the kernel nor libpfm4 has such an event for this processor; "
			    "name one like cpu-clock, cycles, r20c4 or sched:sched_switch");
}

static struct pm_error *set_only(struct parser *parser, uint32_t type, uint64_t config)
{
	parser->event->encodings = (struct pm_encodings){
		.items = { { .type = type, .config = { config } } },
		.count = 1,
	};
	return NULL;
}

/** "A:B" may be a tracepoint, or a vendor's event with a unit mask. */
static struct pm_error *find_event(struct parser *parser, const char *name)
{
	const struct generic_event *generic = find_generic(name);
	if (generic && generic->type == PERF_TYPE_SOFTWARE)
		return set_only(parser, generic->type, generic->config);
	const char *colon = strchr(name, ':');
	const char *head = pm_arena_copy(parser->arena, name, strcspn(name, ":"));
	PM_TRY_ALLOC(head);
	uint64_t number = 0;
	if (colon && (find_generic(head) || parse_raw(head, &number)))
		return bad_modifiers();
	PM_AUTO(pm_error) no_tracepoint = colon ? pm_tracefs_event_id(name, &number) : NULL;
	if (colon && !no_tracepoint)
		return set_only(parser, PERF_TYPE_TRACEPOINT, number);
	struct pm_named_event *event = parser->event;
	PM_TRY(encode_on_cores(parser, name));
	if (!event->encodings.count && !event->counts_branches)
		PM_TRY(encode_on_other_pmu(parser, name));
	if (event->encodings.count || event->counts_branches)
		return NULL;
	return colon && !isupper((unsigned char)*name) ? PM_MOVE(no_tracepoint) :
							 unknown_event(name);
}

static struct pm_error *apply_terms(struct parser *parser, const char *terms,
				    struct pm_encoding *encoding)
{
	char *rest = pm_arena_string(parser->arena, terms);
	PM_TRY_ALLOC(rest);
	for (char *value; (value = strsep(&rest, ","));) {
		const char *term = strsep(&value, "=");
		bool is_done = !*term;
		if (value && pm_text_equal(term, "name")) {
			value += *value == '\'';
			parser->event->label = strsep(&value, "'");
			continue;
		}
		if (!is_done && !value && !pm_pmu_has_term(encoding->pmu, term))
			PM_TRY(encode(parser, term, encoding, &is_done));
		if (!is_done)
			PM_TRY(set_number(parser, term, value, encoding));
	}
	return NULL;
}

/** @head is a PMU, as in "cpu/event=0xc4/", or an event, as in "cycles/period=9999/". */
static struct pm_error *find_head(struct parser *parser, const char *head)
{
	struct pm_named_event *event = parser->event;
	struct pm_encoding *encoding = &event->encodings.items[0];
	PM_TRY(pm_pmus_find(head, parser->arena, encoding));
	if (encoding->pmu) {
		event->encodings.count = 1;
		event->names_pmu = true;
		event->misses_cores = encoding->cpus != NULL;
		return NULL;
	}
	if (pm_text_equal(head, "cpu"))
		return pm_pmus_of_cores(parser->arena, &event->encodings);
	PM_AUTO(pm_error) error = find_event(parser, head);
	if (pm_error_code(error) != PM_EUSAGE || strchr(head, ':'))
		return PM_MOVE(error);
	return pm_error_new(PM_EUSAGE, "this machine has no PMU '%s'; " PM_PMUS_PATH " lists them",
			    head);
}

static struct pm_error *find_with_terms(struct parser *parser, const char *stem)
{
	char *rest = pm_arena_string(parser->arena, stem);
	PM_TRY_ALLOC(rest);
	const char *head = strsep(&rest, "/");
	const char *terms = strsep(&rest, "/");
	if (!rest || *rest)
		return pm_error_new(PM_EUSAGE, "terms go between two slashes, as in "
					       "cpu/event=0xc4,umask=0x20/u");
	PM_TRY(find_head(parser, head));
	struct pm_encodings *encodings = &parser->event->encodings;
	for (size_t i = 0; i < encodings->count; i++)
		PM_TRY(apply_terms(parser, terms, &encodings->items[i]));
	return NULL;
}

static bool counts_branches(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	return attr->type == PERF_TYPE_RAW && (uint8_t)attr->config == X86_BRANCHES;
}

/** Since Linux 6.14, AMD's IBS can leave the kernel out, but only with this term. */
static struct pm_error *filter_in_software(struct parser *parser)
{
	struct pm_encoding *encoding = &parser->event->encodings.items[0];
	if (!parser->event->names_pmu || !pm_pmu_has_term(encoding->pmu, "swfilt") ||
	    (!parser->attr->exclude_kernel && !parser->attr->exclude_user))
		return NULL;
	PM_TRY(pm_encoding_set_term(encoding, "swfilt", 1));
	pm_encoding_apply(encoding, parser->attr);
	return NULL;
}

struct pm_error *pm_event_name_parse(const char *name, struct pm_arena *arena,
				     struct perf_event_attr *attr, struct pm_named_event *out)
{
	struct parser parser = { arena, attr, out };
	size_t length = pm_event_name_stem_length(name);
	*out = (struct pm_named_event){ .stem = pm_arena_copy(arena, name, length) };
	PM_TRY_ALLOC(out->stem);
	PM_TRY(strchr(name, '/') ? find_with_terms(&parser, out->stem) :
				   find_event(&parser, out->stem));
	attr->type = PERF_TYPE_RAW;
	if (out->encodings.count)
		pm_encoding_apply(&out->encodings.items[0], attr);
	out->is_hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
	out->counts_branches |= counts_branches(attr);
	PM_TRY(apply_modifiers(&parser, name + length));
	return filter_in_software(&parser);
}
