#include "record/events/pmus.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

void pm_encoding_apply(const struct pm_encoding *encoding, struct perf_event_attr *attr)
{
	attr->type = encoding->type;
	attr->config = encoding->config[0];
	attr->config1 = encoding->config[1];
	attr->config2 = encoding->config[2];
}

const struct pm_encoding *pm_encodings_for_cpu(const struct pm_encodings *encodings, int cpu)
{
	for (size_t i = 0; i < encodings->count; i++) {
		if (pm_cpu_list_has(encodings->items[i].cpus, cpu))
			return &encodings->items[i];
	}
	return NULL;
}

/** Replaces @line with the first line of a PMU's file, @folder and @name in a row. */
static bool read_line(const char *pmu, const char *folder, const char *name, struct pm_buffer *line)
{
	if (!pmu || !pm_kernel_read(line, PM_PMUS_PATH "/%s/%s%s", pmu, folder, name))
		return false;
	line->size = strcspn(pm_buffer_string(line), "\n");
	return true;
}

struct pm_error *pm_pmus_find(const char *name, struct pm_arena *arena, struct pm_encoding *out)
{
	PM_SCOPED(pm_buffer) line = { 0 };
	uint64_t type;
	*out = (struct pm_encoding){ 0 };
	if (!read_line(name, "", "type", &line) ||
	    !pm_text_parse_u64(pm_buffer_string(&line), &type))
		return NULL;
	out->type = (uint32_t)type;
	PM_TRY_ALLOC(out->pmu = pm_arena_string(arena, name));
	if (read_line(name, "", "cpus", &line) || read_line(name, "", "cpumask", &line))
		PM_TRY_ALLOC(out->cpus = pm_arena_string(arena, pm_buffer_string(&line)));
	return NULL;
}

static int compare_types(const void *a, const void *b)
{
	return PM_COMPARE(((const struct pm_encoding *)a)->type,
			  ((const struct pm_encoding *)b)->type);
}

/** A core's PMU is named "cpu", or lists its CPUs. The list is empty while all are offline. */
static bool is_core(const char *pmu)
{
	PM_SCOPED(pm_buffer) cpus = { 0 };
	return pm_text_equal(pmu, "cpu") || (read_line(pmu, "", "cpus", &cpus) && cpus.size);
}

struct pm_error *pm_pmus_of_cores(struct pm_arena *arena, struct pm_encodings *out)
{
	PM_SCOPED(pm_buffer) names = { 0 };
	PM_TRY(pm_kernel_list_folder(PM_PMUS_PATH, &names));
	out->count = 0;
	for (char *rest = (char *)names.data, *name; (name = strsep(&rest, "\n"));) {
		if (out->count < PM_MAX_CORE_TYPES && is_core(name))
			PM_TRY(pm_pmus_find(name, arena, &out->items[out->count++]));
	}
	pm_sort(out->items, out->count, sizeof(*out->items), compare_types);
	if (!out->count)
		out->items[out->count++] = (struct pm_encoding){ .type = PERF_TYPE_RAW };
	if (out->count == 1)
		out->items[0].cpus = NULL;
	return NULL;
}

struct pm_error *pm_pmus_find_by_event(const char *event, struct pm_arena *arena,
				       struct pm_encoding *out)
{
	PM_SCOPED(pm_buffer) names = { 0 };
	PM_SCOPED(pm_buffer) terms = { 0 };
	PM_TRY(pm_kernel_list_folder(PM_PMUS_PATH, &names));
	for (char *rest = (char *)names.data, *name; (name = strsep(&rest, "\n"));) {
		if (pm_pmu_event_terms(name, event, &terms))
			return pm_pmus_find(name, arena, out);
	}
	*out = (struct pm_encoding){ 0 };
	return NULL;
}

bool pm_pmu_event_terms(const char *pmu, const char *event, struct pm_buffer *terms)
{
	/* Files such as "slots.scale" say more about an event, and are none themselves. */
	if (strchr(event, '.'))
		return false;
	PM_SCOPED(pm_buffer) lower = { 0 };
	for (const char *letter = event; *letter; letter++)
		pm_buffer_char(&lower, (char)tolower((unsigned char)*letter));
	return read_line(pmu, "events/", event, terms) ||
	       read_line(pmu, "events/", pm_buffer_string(&lower), terms);
}

bool pm_pmu_has_term(const char *pmu, const char *term)
{
	PM_SCOPED(pm_buffer) format = { 0 };
	return read_line(pmu, "format/", term, &format);
}

static struct pm_error *unknown_term(const char *pmu, const char *term)
{
	if (!pmu)
		return pm_error_new(PM_EUSAGE, "'%s' is no term of it; try period, freq or name",
				    term);
	return pm_error_new(PM_EUSAGE,
			    "%s has no term or event '%s'; " PM_PMUS_PATH
			    "/%s lists them in format/ and events/",
			    pmu, term, pmu);
}

struct pm_error *pm_encoding_set_term(struct pm_encoding *encoding, const char *term,
				      uint64_t value)
{
	static const char *const fields[] = { "config:", "config1:", "config2:" };
	/* A format reads "config:0-7,32-35": the value's bits go to those, lowest first. */
	PM_SCOPED(pm_buffer) line = { 0 };
	if (pm_text_starts_with(term, "config"))
		pm_buffer_printf(&line, "%s:0-63", term);
	else if (!read_line(encoding->pmu, "format/", term, &line))
		return unknown_term(encoding->pmu, term);
	const char *format = pm_buffer_string(&line);
	size_t field = 0;
	while (field < PM_COUNTOF(fields) && !pm_text_starts_with(format, fields[field]))
		field++;
	if (field == PM_COUNTOF(fields))
		return pm_error_new(PM_EUNSUPPORTED,
				    "'%s' lies outside config, config1 and config2; leave it out",
				    term);
	uint64_t rest = value;
	for (int bit = 0; bit < 64; bit++) {
		if (!pm_cpu_list_has(format + strlen(fields[field]), bit))
			continue;
		encoding->config[field] &= ~(UINT64_C(1) << bit);
		encoding->config[field] |= (rest & 1) << bit;
		rest >>= 1;
	}
	if (rest)
		return pm_error_new(PM_EUSAGE, "0x%" PRIx64 " is too big for '%s', which is %s",
				    value, term, format);
	return NULL;
}
