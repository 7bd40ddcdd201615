#include "format/folded.h"

#include "base/text.h"
#include "profile/fractions.h"

struct folder {
	const struct pm_stack_profile *profile;
	unsigned decimals;	  /* of the counts */
	struct pm_interner names; /* as they are written */
	struct pm_buffer text;
	/* The names of each location, outermost first: those of location i end at ends[i]. */
	PM_VECTOR(uint32_t) location_names;
	PM_VECTOR(size_t) ends;
	PM_VECTOR(uint32_t) comms; /* by label set: its name plus one */

	PM_VECTOR(uint32_t) path;
	struct pm_interner paths; /* arrays of names */
	PM_VECTOR(uint64_t) counts;
};

static void folder_fini(struct folder *folder)
{
	pm_interner_fini(&folder->names);
	pm_buffer_fini(&folder->text);
	PM_VECTOR_FINI(&folder->location_names);
	PM_VECTOR_FINI(&folder->ends);
	PM_VECTOR_FINI(&folder->comms);
	PM_VECTOR_FINI(&folder->path);
	pm_interner_fini(&folder->paths);
	PM_VECTOR_FINI(&folder->counts);
}

/** The format has no escapes, so a name must not bring a separator or a line end of its own. */
static struct pm_error *intern_name(struct folder *folder, const char *name, uint32_t *out)
{
	struct pm_buffer *text = &folder->text;
	text->size = 0;
	pm_text_put_printable(text, *name ? name : "[unknown]");
	PM_TRY(pm_buffer_check(text));
	for (size_t i = 0; i < text->size; i++) {
		if (text->data[i] == ';')
			text->data[i] = ':';
	}
	return pm_interner_add(&folder->names, text->data, text->size, out);
}

static struct pm_error *name_location(struct folder *folder, uint32_t location)
{
	const struct pm_stack_profile *profile = folder->profile;
	size_t count;
	uint32_t name;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	if (!count) {
		PM_SCOPED(pm_buffer) unnamed = { 0 };
		pm_stack_profile_put_unnamed(profile, location, &unnamed);
		PM_TRY(pm_buffer_check(&unnamed));
		PM_TRY(intern_name(folder, pm_buffer_string(&unnamed), &name));
		PM_TRY(PM_VECTOR_PUSH(&folder->location_names, name));
	}
	while (count-- > 0) {
		const struct pm_function *function =
			pm_stack_profile_function_at(profile, lines[count].function);
		PM_TRY(intern_name(folder, pm_stack_profile_text(profile, function->name), &name));
		PM_TRY(PM_VECTOR_PUSH(&folder->location_names, name));
	}
	return PM_VECTOR_PUSH(&folder->ends, folder->location_names.count);
}

static struct pm_error *name_all(struct folder *folder)
{
	const struct pm_stack_profile *profile = folder->profile;
	for (uint32_t location = 0; location < profile->lines.count; location++)
		PM_TRY(name_location(folder, location));
	PM_TRY(PM_VECTOR_RESIZE(&folder->comms, pm_interner_count(&profile->label_sets)));
	for (uint32_t set = 0; set < folder->comms.count; set++) {
		const struct pm_label *comm = pm_stack_profile_label(profile, set, "comm");
		if (!comm)
			continue;
		PM_TRY(intern_name(folder, pm_stack_profile_text(profile, comm->text),
				   &folder->comms.items[set]));
		folder->comms.items[set]++;
	}
	return NULL;
}

static struct pm_error *add_stack(struct folder *folder, const struct pm_profile_stack *key,
				  uint64_t count)
{
	folder->path.count = 0;
	if (folder->comms.items[key->labels])
		PM_TRY(PM_VECTOR_PUSH(&folder->path, folder->comms.items[key->labels] - 1));
	for (size_t level = key->depth; level--;) {
		uint32_t location = pm_stack_location(key, level);
		for (size_t i = location ? folder->ends.items[location - 1] : 0;
		     i < folder->ends.items[location]; i++)
			PM_TRY(PM_VECTOR_PUSH(&folder->path, folder->location_names.items[i]));
	}
	uint32_t id;
	PM_TRY(pm_interner_add(&folder->paths, folder->path.items,
			       folder->path.count * sizeof(uint32_t), &id));
	PM_TRY(PM_VECTOR_RESIZE(&folder->counts, pm_interner_count(&folder->paths)));
	folder->counts.items[id] = pm_saturating_add(folder->counts.items[id], count);
	return NULL;
}

static const uint32_t *path_at(const struct folder *folder, uint32_t id, size_t *out_length)
{
	*out_length = pm_interner_size(&folder->paths, id) / sizeof(uint32_t);
	return pm_interner_bytes(&folder->paths, id);
}

static int compare_paths(const void *first, const void *second, void *context)
{
	const struct folder *folder = context;
	size_t a_length;
	size_t b_length;
	const uint32_t *a = path_at(folder, *(const uint32_t *)first, &a_length);
	const uint32_t *b = path_at(folder, *(const uint32_t *)second, &b_length);
	for (size_t i = 0; i < a_length && i < b_length; i++) {
		if (a[i] != b[i])
			return strcmp(pm_interner_string(&folder->names, a[i]),
				      pm_interner_string(&folder->names, b[i]));
	}
	return PM_COMPARE(a_length, b_length);
}

static void put_count(struct pm_buffer *out, uint64_t count, unsigned decimals)
{
	for (; decimals && count % 10 == 0; decimals--)
		count /= 10;
	uint64_t one = 1;
	for (unsigned i = 0; i < decimals; i++)
		one *= 10;
	pm_buffer_decimal(out, count / one, 0, ' ');
	if (decimals) {
		pm_buffer_char(out, '.');
		pm_buffer_decimal(out, count % one, decimals, '0');
	}
}

static struct pm_error *write_paths(struct folder *folder, struct pm_output *output)
{
	PM_AUTO_FREE PM_VECTOR(uint32_t) sorted = { 0 };
	for (uint32_t id = 0; id < folder->counts.count; id++)
		PM_TRY(PM_VECTOR_PUSH(&sorted, id));
	pm_sort_with(sorted.items, sorted.count, sizeof(*sorted.items), compare_paths, folder);
	PM_SCOPED(pm_buffer) out = { 0 };
	PM_VECTOR_EACH(id, &sorted) {
		size_t length;
		const uint32_t *path = path_at(folder, *id, &length);
		if (!length)
			pm_buffer_text(&out, "[unknown] ");
		for (size_t i = 0; i < length; i++) {
			pm_buffer_bytes(&out, pm_interner_bytes(&folder->names, path[i]),
					pm_interner_size(&folder->names, path[i]));
			pm_buffer_char(&out, i + 1 < length ? ';' : ' ');
		}
		put_count(&out, folder->counts.items[*id], folder->decimals);
		pm_buffer_char(&out, '\n');
		PM_TRY(pm_output_drain(output, &out));
	}
	return pm_output_flush(output, &out);
}

struct pm_error *pm_folded_write(const struct pm_stack_profile *profile, uint32_t event,
				 bool sums_periods, struct pm_output *output)
{
	PM_SCOPED(folder) folder = { .profile = profile,
				     .decimals = pm_fraction_decimals(profile, event) };
	PM_TRY(name_all(&folder));
	for (uint32_t id = 0; id < profile->counts.count; id++) {
		const struct pm_profile_stack key = pm_stack_profile_stack_at(profile, id);
		const struct pm_stack_count *count = &profile->counts.items[id];
		if (key.event == event)
			PM_TRY(add_stack(&folder, &key,
					 sums_periods ? count->period_sum : count->samples));
	}
	return write_paths(&folder, output);
}
