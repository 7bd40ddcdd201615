#include "pgo/shape.h"

#include "base/text.h"
#include "object/demangle.h"
#include "profile/branches.h"

#define MAX_OFFSET 0x7fff
#define BASE_DISCRIMINATOR_MASK 0xff

struct pm_error *pm_shapes_add_function(struct pm_shapes *shapes, const char *name, size_t length,
					uint32_t *out)
{
	PM_TRY(pm_interner_add(&shapes->names, name, length, out));
	return PM_VECTOR_RESIZE(&shapes->functions, pm_interner_count(&shapes->names));
}

struct pm_error *pm_shapes_add_fact(struct pm_shapes *shapes, uint32_t function, uint32_t offset,
				    enum pm_line_fact_kind kind, uint32_t value)
{
	if (offset > MAX_OFFSET)
		return NULL;
	const struct pm_line_fact fact = { function, (uint16_t)offset, (uint16_t)kind, value };
	size_t known = shapes->known_facts.count;
	PM_TRY_ALLOC(pm_map_entry(&shapes->known_facts, pm_hash_bytes(&fact, sizeof(fact))));
	return shapes->known_facts.count > known ? PM_VECTOR_PUSH(&shapes->facts, fact) : NULL;
}

bool pm_shapes_has_checksum(const struct pm_shapes *shapes, uint32_t function, uint64_t checksum)
{
	return shapes->functions.items[function].checksum == checksum ||
	       pm_map_find(&shapes->checksums, pm_hash_u64(checksum) + function);
}

struct pm_error *pm_shapes_add_checksum(struct pm_shapes *shapes, uint32_t function,
					uint64_t checksum)
{
	shapes->functions.items[function].checksum = checksum;
	PM_TRY_ALLOC(pm_map_entry(&shapes->checksums, pm_hash_u64(checksum) + function));
	return NULL;
}

static int compare_in_function(const void *left, const void *right)
{
	const struct pm_line_fact *a = left;
	const struct pm_line_fact *b = right;
	int order = PM_COMPARE(a->offset, b->offset);
	order = order ? order : PM_COMPARE(a->kind, b->kind);
	return order ? order : PM_COMPARE(a->value, b->value);
}

static int compare_facts(const void *left, const void *right)
{
	int order = PM_COMPARE(((const struct pm_line_fact *)left)->function,
			       ((const struct pm_line_fact *)right)->function);
	return order ? order : compare_in_function(left, right);
}

void pm_shapes_finish(struct pm_shapes *shapes)
{
	pm_map_fini(&shapes->known_facts);
	PM_VECTOR_SORT(&shapes->facts, compare_facts);
	PM_VECTOR_EACH(fact, &shapes->facts) {
		struct pm_shape *shape = &shapes->functions.items[fact->function];
		if (!shape->fact_count++)
			shape->facts = fact;
	}
}

void pm_shapes_fini(struct pm_shapes *shapes)
{
	pm_interner_fini(&shapes->names);
	PM_VECTOR_FINI(&shapes->functions);
	PM_VECTOR_FINI(&shapes->facts);
	pm_map_fini(&shapes->known_facts);
	pm_map_fini(&shapes->checksums);
	*shapes = (struct pm_shapes){ 0 };
}

size_t pm_shape_line(const struct pm_shape *shape, uint32_t offset, const struct pm_line_fact **out)
{
	*out = NULL;
	if (!shape->fact_count || offset > MAX_OFFSET)
		return 0;
	const struct pm_line_fact key = { .offset = (uint16_t)offset, .kind = PM_HAS_CODE };
	*out = bsearch(&key, shape->facts, shape->fact_count, sizeof(key), compare_in_function);
	size_t count = 0;
	while (*out && *out + count < shape->facts + shape->fact_count &&
	       (*out)[count].offset == offset)
		count++;
	return count;
}

bool pm_name_has_hash(const char *name)
{
	static const size_t hash_size = sizeof("17h0123456789abcdefE") - 1;
	size_t length = strlen(name);
	return pm_text_starts_with(name, "_R") || strstr(name, ".__uniq.") ||
	       (pm_text_starts_with(name, "_ZN") && length > hash_size &&
		pm_text_starts_with(name + length - hash_size, "17h"));
}

uint64_t pm_shapes_stem(struct pm_shapes *shapes, uint32_t function)
{
	struct pm_shape *shape = &shapes->functions.items[function];
	if (shape->stem)
		return shape->stem;
	const char *name = pm_interner_string(&shapes->names, function);
	const char *unique = strstr(name, ".__uniq.");
	PM_SCOPED(pm_buffer) plain = { 0 };
	PM_SCOPED(pm_buffer) readable = { 0 };
	pm_buffer_bytes(&plain, name, unique ? (size_t)(unique - name) : strlen(name));
	bool is_mangled = pm_demangle(pm_buffer_string(&plain), PM_NAMES_FULL, &readable);
	const char *stem = pm_buffer_string(is_mangled ? &readable : &plain);
	stem = *stem ? stem : name;
	shape->stem = pm_hash_bytes(stem, strlen(stem)) | 1;
	return shape->stem;
}

struct reading {
	struct pm_shapes *shapes;
	const struct pm_compiler_profile *profile;
	PM_VECTOR(uint64_t) counts; /* by function */
	uint64_t least_count;
};

static void reading_fini(struct reading *reading)
{
	PM_VECTOR_FINI(&reading->counts);
}

/** The ids of probes say nothing of the source, and their checksums say it all. */
static struct pm_error *add_line(const struct reading *reading, uint32_t instance,
				 struct pm_line_key key, uint32_t callee)
{
	const struct pm_compiler_profile *profile = reading->profile;
	uint32_t function = profile->instances.items[instance].name;
	if (reading->counts.items[function] < reading->least_count ||
	    (profile->traits & PM_TRAIT_PROBES))
		return NULL;
	PM_TRY(pm_shapes_add_fact(reading->shapes, function, key.offset, PM_HAS_CODE, 0));
	if (key.discriminator & BASE_DISCRIMINATOR_MASK)
		PM_TRY(pm_shapes_add_fact(reading->shapes, function, key.offset, PM_HAS_BLOCKS, 0));
	if (callee == PM_NO_FUNCTION)
		return NULL;
	return pm_shapes_add_fact(reading->shapes, function, key.offset, PM_HAS_CALL, callee);
}

static struct pm_error *count_functions(struct reading *reading, double least_share)
{
	const struct pm_compiler_profile *profile = reading->profile;
	double total = 0;
	PM_TRY(PM_VECTOR_RESIZE(&reading->counts, pm_interner_count(&profile->names)));
	PM_VECTOR_EACH(line, &profile->lines) {
		uint64_t *count =
			&reading->counts.items[profile->instances.items[line->instance].name];
		*count = pm_saturating_add(*count, line->count);
		total += (double)line->count;
	}
	reading->least_count = (uint64_t)PM_MIN(total * least_share, (double)INT64_MAX);
	return NULL;
}

struct pm_error *pm_shapes_of_profile(struct pm_shapes *shapes,
				      const struct pm_compiler_profile *profile, double least_share)
{
	PM_SCOPED(reading) reading = { shapes, profile };
	uint32_t id;
	shapes->is_of_profile = true;
	PM_VECTOR_EACH(name, &profile->names.keys)
		PM_TRY(pm_shapes_add_function(shapes, name->bytes, name->size, &id));
	PM_TRY(count_functions(&reading, least_share));
	PM_VECTOR_EACH(instance, &profile->instances) {
		struct pm_shape *shape = &shapes->functions.items[instance->name];
		shape->checksum = shape->checksum ? shape->checksum : instance->checksum;
		shape->has_own_counts |= instance->parent == PM_NO_INSTANCE;
		if (instance->parent != PM_NO_INSTANCE)
			PM_TRY(add_line(&reading, instance->parent, instance->site,
					instance->name));
	}
	PM_VECTOR_EACH(line, &profile->lines)
		PM_TRY(add_line(&reading, line->instance, line->key, PM_NO_FUNCTION));
	PM_VECTOR_EACH(target, &profile->targets) {
		const struct pm_line_count *line = &profile->lines.items[target->line];
		PM_TRY(add_line(&reading, line->instance, line->key, target->name));
	}
	pm_shapes_finish(shapes);
	return NULL;
}
