/* Adding compiler profiles up, and renaming their functions on the way. */
#include "profile/branches.h"
#include "profile/compiler_profile.h"

#define LEFT_OUT UINT32_MAX

struct merge {
	struct pm_compiler_profile *sum;
	const struct pm_compiler_profile *part;
	const struct pm_compiler_edit *edit;
	uint64_t weight;
	/* From the part's indices to the sum's, or to LEFT_OUT. */
	PM_VECTOR(uint32_t) names;
	PM_VECTOR(uint32_t) instances;
	PM_VECTOR(uint32_t) lines;
	PM_VECTOR(struct pm_caller) callers;
};

static void merge_fini(struct merge *merge)
{
	PM_VECTOR_FINI(&merge->names);
	PM_VECTOR_FINI(&merge->instances);
	PM_VECTOR_FINI(&merge->lines);
	PM_VECTOR_FINI(&merge->callers);
}

static void add_weighted(const struct merge *merge, uint64_t *sum, uint64_t count)
{
	*sum = pm_saturating_add(*sum, pm_saturating_multiply(count, merge->weight));
}

static struct pm_error *add_names(struct merge *merge)
{
	PM_SCOPED(pm_buffer) renamed = { 0 };
	for (uint32_t id = 0; id < pm_interner_count(&merge->part->names); id++) {
		const char *name = pm_compiler_name_text(merge->part, id);
		if (merge->edit->rename) {
			renamed.size = 0;
			merge->edit->rename(merge->edit->context, name, &renamed);
			name = pm_buffer_string(&renamed);
			PM_TRY(pm_buffer_check(&renamed));
		}
		uint32_t added = LEFT_OUT;
		if (*name || !merge->edit->rename)
			PM_TRY(pm_interner_add_string(&merge->sum->names, name, &added));
		const char *file = pm_compiler_file_of(merge->part, id);
		if (file && added != LEFT_OUT)
			PM_TRY(pm_compiler_set_file(merge->sum, added, file));
		PM_TRY(PM_VECTOR_PUSH(&merge->names, added));
	}
	for (uint32_t id = 0, added; id < pm_interner_count(&merge->part->cold_symbols); id++)
		PM_TRY(pm_interner_add_string(&merge->sum->cold_symbols,
					      pm_interner_string(&merge->part->cold_symbols, id),
					      &added));
	return NULL;
}

static bool loses_callers(const struct merge *merge, const struct pm_instance *instance)
{
	return merge->edit->drops_contexts || instance->total < merge->edit->smallest_context;
}

static bool move_key(const struct merge *merge, uint32_t instance, struct pm_line_key *key)
{
	return !merge->edit->move ||
	       merge->edit->move(merge->edit->context, merge->part->instances.items[instance].name,
				 key);
}

static struct pm_error *find_instance(struct merge *merge, const struct pm_instance *instance,
				      uint32_t *out)
{
	uint32_t name = merge->names.items[instance->name];
	*out = LEFT_OUT;
	if (name == LEFT_OUT)
		return NULL;
	if (instance->parent != PM_NO_INSTANCE) {
		uint32_t parent = merge->instances.items[instance->parent];
		struct pm_line_key site = instance->site;
		if (parent == LEFT_OUT || !move_key(merge, instance->parent, &site))
			return NULL;
		return pm_compiler_add_inlined(merge->sum, parent, site, name, out);
	}
	const struct pm_caller *callers;
	size_t count = pm_compiler_callers_of(merge->part, instance, &callers);
	merge->callers.count = 0;
	for (size_t i = 0; i < count && !loses_callers(merge, instance); i++) {
		struct pm_caller caller = { merge->names.items[callers[i].name], callers[i].site };
		if (caller.name == LEFT_OUT)
			return NULL;
		PM_TRY(PM_VECTOR_PUSH(&merge->callers, caller));
	}
	return pm_compiler_add_context(merge->sum, name, merge->callers.items, merge->callers.count,
				       out);
}

static struct pm_error *add_instance(struct merge *merge, const struct pm_instance *instance)
{
	uint32_t id;
	PM_TRY(find_instance(merge, instance, &id));
	if (id == LEFT_OUT)
		return PM_VECTOR_PUSH(&merge->instances, id);
	struct pm_instance *kept = &merge->sum->instances.items[id];
	/* Another checksum is another version of the function, whose probes mean other blocks. */
	if (kept->checksum && instance->checksum && kept->checksum != instance->checksum) {
		merge->sum->stale_instances++;
		return PM_VECTOR_PUSH(&merge->instances, LEFT_OUT);
	}
	add_weighted(merge, &kept->total, instance->total);
	add_weighted(merge, &kept->head, instance->head);
	kept->checksum |= instance->checksum;
	if (instance->parent != PM_NO_INSTANCE || !loses_callers(merge, instance))
		kept->attributes |= instance->attributes;
	kept->first_ns = pm_earliest_ns(kept->first_ns, instance->first_ns);
	return PM_VECTOR_PUSH(&merge->instances, id);
}

static struct pm_error *add_counts(struct pm_compiler_profile *sum,
				   const struct pm_compiler_profile *part, uint64_t weight,
				   const struct pm_compiler_edit *edit)
{
	PM_SCOPED(merge) merge = { .sum = sum, .part = part, .edit = edit, .weight = weight };
	/* An empty profile goes with any other, so it must not decide what the sum is. */
	if (sum->instances.count && !part->instances.count)
		return add_names(&merge);

	sum->summary = (struct pm_compiler_summary){ 0 };
	sum->mixes_discriminators |=
		part->mixes_discriminators ||
		(sum->instances.count && ((sum->traits ^ part->traits) & PM_TRAIT_FLOW_SENSITIVE));
	sum->compiler = part->compiler ? part->compiler : sum->compiler;
	sum->traits |= part->traits & ~(edit->drops_contexts ? (unsigned)PM_TRAIT_CONTEXTS : 0);
	sum->gcov_version = PM_MAX(sum->gcov_version, part->gcov_version);
	sum->stale_instances += part->stale_instances;
	PM_TRY(add_names(&merge));
	PM_VECTOR_EACH(instance, &part->instances)
		PM_TRY(add_instance(&merge, instance));
	PM_VECTOR_EACH(line, &part->lines) {
		uint32_t instance = merge.instances.items[line->instance];
		uint32_t id = LEFT_OUT;
		struct pm_line_key key = line->key;
		if (instance != LEFT_OUT && move_key(&merge, line->instance, &key))
			PM_TRY(pm_compiler_add_line(sum, instance, key,
						    pm_saturating_multiply(line->count, weight),
						    &id));
		PM_TRY(PM_VECTOR_PUSH(&merge.lines, id));
	}
	PM_VECTOR_EACH(target, &part->targets) {
		uint32_t line = merge.lines.items[target->line];
		uint32_t name = merge.names.items[target->name];
		if (line != LEFT_OUT && name != LEFT_OUT)
			PM_TRY(pm_compiler_add_target(
				sum, line, name, pm_saturating_multiply(target->count, weight)));
	}
	return NULL;
}

struct pm_error *pm_compiler_profile_edit(struct pm_compiler_profile *profile,
					  const struct pm_compiler_edit *edit)
{
	PM_SCOPED(pm_compiler_profile) original = *profile;
	*profile = (struct pm_compiler_profile){ 0 };
	return add_counts(profile, &original, 1, edit);
}

static void put_hash(const void *context PM_UNUSED, const char *name, struct pm_buffer *out)
{
	pm_buffer_decimal(out, pm_name_hash(name), 0, ' ');
}

static struct pm_error *hash_names(struct pm_compiler_profile *profile)
{
	if (profile->traits & PM_TRAIT_HASHED_NAMES)
		return NULL;
	for (uint32_t id = 0; id < pm_interner_count(&profile->names); id++) {
		if (strstr(pm_compiler_name_text(profile, id), ".__uniq."))
			profile->traits |= PM_TRAIT_UNIQUE_NAMES;
	}
	PM_TRY(pm_compiler_profile_edit(profile, &(struct pm_compiler_edit){ .rename = put_hash }));
	profile->traits |= PM_TRAIT_HASHED_NAMES;
	return NULL;
}

static struct pm_error *check_alike(const struct pm_compiler_profile *sum,
				    const struct pm_compiler_profile *part)
{
	unsigned differences = sum->traits ^ part->traits;
	const char *clash = NULL;
	if (sum->compiler && part->compiler && sum->compiler != part->compiler)
		clash = "a GCC profile and an LLVM one";
	else if (differences & PM_TRAIT_PROBES)
		clash = "a probe-based profile and a line-based one";
	else if (differences & PM_TRAIT_CONTEXTS)
		clash = "a context-sensitive profile and a plain one";
	if (!clash || !sum->instances.count || !part->instances.count)
		return NULL;
	return pm_error_new(
		PM_EREFUSED,
		"%s do not go together; make both in the same way from their recordings", clash);
}

struct pm_error *pm_compiler_profile_merge(struct pm_compiler_profile *sum,
					   const struct pm_compiler_profile *part, uint64_t weight,
					   const struct pm_compiler_edit *edit)
{
	static const struct pm_compiler_edit unchanged = { 0 };
	edit = edit ? edit : &unchanged;
	PM_TRY(check_alike(sum, part));
	if (part->traits & PM_TRAIT_HASHED_NAMES)
		PM_TRY(hash_names(sum));
	if (!((sum->traits ^ part->traits) & PM_TRAIT_HASHED_NAMES))
		return add_counts(sum, part, weight, edit);
	PM_SCOPED(pm_compiler_profile) hashed = { 0 };
	PM_TRY(add_counts(&hashed, part, 1, edit));
	PM_TRY(hash_names(&hashed));
	return add_counts(sum, &hashed, weight, &unchanged);
}
