#include "base/text.h"
#include "format/llvm/llvm.h"

static void put_count(uint64_t count, struct pm_buffer *out)
{
	pm_buffer_char(out, ':');
	pm_buffer_decimal(out, count, 0, ' ');
}

static void put_start(const struct pm_instance *instance, struct pm_line_key key,
		      struct pm_buffer *out)
{
	pm_buffer_fill(out, ' ', instance->depth + 1);
	pm_line_key_put(key, out);
	pm_buffer_text(out, ": ");
}

static void put_metadata(const struct pm_instance *instance, const char *label, uint64_t value,
			 struct pm_buffer *out)
{
	pm_buffer_fill(out, ' ', instance->depth + 1);
	pm_buffer_text(out, label);
	pm_buffer_decimal(out, value, 0, ' ');
	pm_buffer_char(out, '\n');
}

static void put_body(const struct pm_compiler_profile *profile, const struct pm_instance *instance,
		     struct pm_buffer *out)
{
	for (size_t i = 0; i < instance->line_count; i++) {
		const struct pm_line_count *line = instance->lines[i];
		put_start(instance, line->key, out);
		pm_buffer_decimal(out, line->count, 0, ' ');
		for (size_t j = 0; j < line->target_count; j++) {
			pm_buffer_char(out, ' ');
			pm_text_put_printable(
				out, pm_compiler_name_text(profile, line->targets[j]->name));
			put_count(line->targets[j]->count, out);
		}
		pm_buffer_char(out, '\n');
	}
	for (size_t i = 0; i < instance->inlined_count; i++) {
		const struct pm_instance *inlined = instance->inlined[i];
		put_start(instance, inlined->site, out);
		pm_text_put_printable(out, pm_compiler_name_text(profile, inlined->name));
		put_count(inlined->total, out);
		pm_buffer_char(out, '\n');
		put_body(profile, inlined, out);
	}
	if (profile->traits & PM_TRAIT_PROBES)
		put_metadata(instance, "!CFGChecksum: ", instance->checksum, out);
	if (instance->attributes)
		put_metadata(instance, "!Attributes: ", instance->attributes, out);
}

void pm_llvm_write_text(const struct pm_compiler_profile *profile, struct pm_buffer *out)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct pm_instance *function = profile->functions[i];
		pm_compiler_put_title(profile, function, out);
		put_count(function->total, out);
		put_count(function->head, out);
		pm_buffer_char(out, '\n');
		put_body(profile, function, out);
	}
}
