/*
 * Version 1                Version 0
 *   v1
 *   m UNIT                   !NAME/ALIAS M=UNIT
 *   f NAME ALIAS             !!ID ID ...
 *   c ID ID ...
 *
 * Clang moves the blocks that are not listed to a function of their own, NAME.cold.
 */
#include "format/propeller.h"

#include "base/interner.h"

/** Neither file has a way to quote, so other names are left out. */
static bool is_word(const char *text, const char *separators)
{
	for (const char *at = text; *at; at++) {
		if ((unsigned char)*at <= ' ' || strchr(separators, *at))
			return false;
	}
	return *text && *text != '#' && *text != '!';
}

static bool put_names(const struct pm_placed_function *function, unsigned version,
		      struct pm_buffer *out)
{
	bool has_name = false;
	for (size_t i = 0; i < function->name_count; i++) {
		if (!is_word(function->names[i].name, version ? "" : "/"))
			continue;
		pm_buffer_text(out, version ? (has_name ? " " : "f ") : (has_name ? "/" : "!"));
		pm_buffer_text(out, function->names[i].name);
		has_name = true;
	}
	return has_name;
}

void pm_propeller_write_clusters(const struct pm_code_layout *layout, unsigned version,
				 struct pm_buffer *out)
{
	pm_buffer_text(out, version ? "v1\n" : "");
	PM_VECTOR_EACH(function, &layout->functions) {
		size_t start = out->size;
		bool has_unit = is_word(function->unit, "");
		if (version && has_unit)
			pm_buffer_printf(out, "m %s\n", function->unit);
		if (!put_names(function, version, out)) {
			out->size = start;
			continue;
		}
		if (!version && has_unit)
			pm_buffer_printf(out, " M=%s", function->unit);
		pm_buffer_text(out, version ? "\nc " : "\n!!");
		for (size_t i = 0; i < function->id_count; i++) {
			pm_buffer_decimal(out, layout->ids.items[function->first_id + i], 0, ' ');
			pm_buffer_char(out, i + 1 < function->id_count ? ' ' : '\n');
		}
	}
}

/** The linker moves all symbols of one name together, and warns of a name that is repeated. */
static struct pm_error *put_symbols(const struct pm_placed_function *function, const char *suffix,
				    struct pm_interner *listed, struct pm_buffer *out)
{
	for (size_t i = 0; i < function->name_count; i++) {
		const char *name = function->names[i].name;
		uint32_t known = pm_interner_count(listed);
		uint32_t id;
		PM_TRY(pm_interner_add_string(listed, name, &id));
		if (id == known && is_word(name, ""))
			pm_buffer_printf(out, "%s%s\n", name, suffix);
	}
	return NULL;
}

struct pm_error *pm_propeller_write_symbols(const struct pm_code_layout *layout,
					    struct pm_buffer *out)
{
	PM_SCOPED(pm_interner) hot = { 0 };
	PM_SCOPED(pm_interner) cold = { 0 };
	PM_VECTOR_EACH(function, &layout->functions)
		PM_TRY(put_symbols(function, "", &hot, out));
	PM_VECTOR_EACH(function, &layout->functions) {
		if (function->has_cold_part)
			PM_TRY(put_symbols(function, ".cold", &cold, out));
	}
	return NULL;
}
