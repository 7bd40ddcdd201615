#include "base/text.h"
#include "format/gcov/gcov.h"

#include <inttypes.h>

/** From version 3 on, the file of the function @owner follows. */
static void put_name(const struct pm_compiler_profile *profile, uint32_t name, uint32_t owner,
		     struct pm_buffer *out)
{
	pm_text_put_printable(out, pm_compiler_name_text(profile, name));
	if (profile->gcov_version >= 3) {
		const char *file = pm_compiler_file_of(profile, owner);
		pm_buffer_char(out, ':');
		pm_text_put_printable(out, file ? file : "");
	}
}

static void put_start(const struct pm_instance *instance, struct pm_line_key key,
		      struct pm_buffer *out)
{
	pm_buffer_fill(out, ' ', 2 * ((size_t)instance->depth + 1));
	pm_line_key_put(key, out);
	pm_buffer_text(out, ": ");
}

static void put_instance(const struct pm_compiler_profile *profile,
			 const struct pm_instance *instance, struct pm_buffer *out)
{
	put_name(profile, instance->name, instance->name, out);
	pm_buffer_printf(out, " total:%" PRIu64, instance->total);
	if (!instance->depth)
		pm_buffer_printf(out, " head:%" PRIu64, instance->head);
	if (!instance->depth && profile->gcov_version >= 3)
		pm_buffer_printf(out, " timestamp: %" PRIu64, instance->first_ns);
	pm_buffer_char(out, '\n');
	for (size_t i = 0; i < instance->line_count; i++) {
		const struct pm_line_count *line = instance->lines[i];
		put_start(instance, line->key, out);
		pm_buffer_decimal(out, line->count, 0, ' ');
		for (size_t j = 0; j < line->target_count; j++) {
			pm_buffer_text(out, "  ");
			put_name(profile, line->targets[j]->name, instance->name, out);
			pm_buffer_printf(out, ":%" PRIu64, line->targets[j]->count);
		}
		pm_buffer_char(out, '\n');
	}
	for (size_t i = 0; i < instance->inlined_count; i++) {
		put_start(instance, instance->inlined[i]->site, out);
		put_instance(profile, instance->inlined[i], out);
	}
}

void pm_gcov_dump(const struct pm_compiler_profile *profile, struct pm_buffer *out)
{
	for (size_t i = 0; i < profile->function_count && profile->functions[i]->total; i++)
		put_instance(profile, profile->functions[i], out);
}
