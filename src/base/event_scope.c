#include "base/event_scope.h"

#include "base/text.h"

#define MODIFIERS "ukhIGHpPSDWebR"

/** A bit for each of @letters that is among @modifiers. None at all stands for every one. */
static unsigned chosen(const char *modifiers, const char *letters)
{
	unsigned bits = 0;
	for (unsigned i = 0; letters[i]; i++)
		bits |= (unsigned)(memchr(modifiers, letters[i], strspn(modifiers, MODIFIERS)) !=
				   NULL)
			<< i;
	return bits ? bits : ~0U;
}

static bool is_modifiers(const char *text)
{
	return !text[strspn(text, MODIFIERS)];
}

/** As the kernel names them on Intel's hybrid processors and on Arm. */
static bool is_core_type(const char *pmu)
{
	return pm_text_starts_with(pmu, "cpu_") || pm_text_starts_with(pmu, "armv") ||
	       pm_text_starts_with(pmu, "apple_");
}

/** "PMU/EVENT,TERM=1/MODIFIERS" or "EVENT/TERM=1/MODIFIERS". Returns where the modifiers are. */
static const char *parse_with_slashes(const char *name, struct pm_event_scope *parsed)
{
	const char *inner = strchr(name, '/') + 1;
	const char *after = strrchr(name, '/') + 1;
	if (inner == after || !is_modifiers(after))
		return "";
	parsed->stem_size = (size_t)(after - name);
	/* A number may stand for another event on another PMU. */
	if (strstr(inner, "event=") || strstr(inner, "config="))
		return after;
	size_t size = strcspn(inner, ",:/=");
	if (inner[size] == '=') {
		parsed->stem_size = (size_t)(inner - 1 - name);
	} else if (is_core_type(name) || pm_text_starts_with(name, "cpu/")) {
		parsed->stem = inner;
		parsed->stem_size = size;
		parsed->core_type_size = is_core_type(name) ? (size_t)(inner - 1 - name) : 0;
	}
	return inner[size] == ':' ? inner + size + 1 : after;
}

struct pm_event_scope pm_event_scope_of(const char *name)
{
	struct pm_event_scope parsed = { .stem = name,
					 .stem_size = strlen(name),
					 .core_type = name };
	const char *colon = strrchr(name, ':');
	const char *modifiers = "";
	/* A probe is named after a function, which may be spelt like modifiers: "probe_app:push".
	 */
	bool is_probe = colon == strchr(name, ':') &&
			(pm_text_starts_with(name, "probe") || pm_text_starts_with(name, "sdt_"));
	if (strchr(name, '/')) {
		modifiers = parse_with_slashes(name, &parsed);
	} else if (colon && !is_probe && is_modifiers(colon + 1)) {
		modifiers = colon + 1;
		parsed.stem_size = (size_t)(colon - name);
	}
	parsed.levels = chosen(modifiers, "ukh");
	parsed.machines = chosen(modifiers, "GH");
	return parsed;
}

bool pm_event_scopes_are_disjoint(const struct pm_event_scope *a, const struct pm_event_scope *b)
{
	bool on_other_cores = a->core_type_size && b->core_type_size &&
			      (a->core_type_size != b->core_type_size ||
			       memcmp(a->core_type, b->core_type, a->core_type_size) != 0);
	return on_other_cores || !(a->levels & b->levels) || !(a->machines & b->machines);
}
