#include "profile/compiler_profile.h"

#include "base/cursor.h"
#include "base/text.h"

#include <md5.h>

static struct pm_error *too_deep(void)
{
	return pm_error_new(PM_ELIMIT, "calls nest more than %d deep", PM_MAX_PROFILE_DEPTH);
}

static uint64_t join(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline bool is_instance(const void *instances, uint32_t id, const void *wanted)
{
	const struct pm_instance *a = (const struct pm_instance *)instances + id;
	const struct pm_instance *b = wanted;
	return a->parent == b->parent && pm_line_key_word(a->site) == pm_line_key_word(b->site) &&
	       a->name == b->name && a->context == b->context;
}

static struct pm_error *find_instance(struct pm_compiler_profile *profile,
				      const struct pm_instance *wanted, uint32_t *out)
{
	uint64_t place =
		pm_hash_pair(join(wanted->context, wanted->parent), pm_line_key_word(wanted->site));
	uint32_t hash = (uint32_t)pm_hash_pair(place, wanted->name);
	PM_TRY(pm_id_index_reserve(&profile->instance_index, profile->instances.count + 1));
	struct pm_id_slot *slot = pm_id_index_find(&profile->instance_index, hash, is_instance,
						   profile->instances.items, wanted);
	if (!slot->id_plus_one) {
		PM_TRY(PM_VECTOR_PUSH(&profile->instances, *wanted));
		*slot = (struct pm_id_slot){ hash, (uint32_t)profile->instances.count };
	}
	*out = slot->id_plus_one - 1;
	return NULL;
}

struct pm_error *pm_compiler_add_function(struct pm_compiler_profile *profile, uint32_t name,
					  uint32_t *out)
{
	return pm_compiler_add_context(profile, name, NULL, 0, out);
}

struct pm_error *pm_compiler_add_context(struct pm_compiler_profile *profile, uint32_t name,
					 const struct pm_caller *callers, size_t caller_count,
					 uint32_t *out)
{
	struct pm_instance wanted = { .parent = PM_NO_INSTANCE,
				      .name = name,
				      .context = PM_NO_CONTEXT };
	if (caller_count > PM_MAX_PROFILE_DEPTH)
		return too_deep();
	if (caller_count)
		PM_TRY(pm_interner_add(&profile->contexts, callers, caller_count * sizeof(*callers),
				       &wanted.context));
	return find_instance(profile, &wanted, out);
}

struct pm_error *pm_compiler_add_inlined(struct pm_compiler_profile *profile, uint32_t parent,
					 struct pm_line_key site, uint32_t name, uint32_t *out)
{
	const struct pm_instance wanted = { .parent = parent,
					    .site = site,
					    .name = name,
					    .context = PM_NO_CONTEXT,
					    .depth = profile->instances.items[parent].depth + 1 };
	if (wanted.depth > PM_MAX_PROFILE_DEPTH)
		return too_deep();
	return find_instance(profile, &wanted, out);
}

static inline bool is_line(const void *lines, uint32_t id, const void *wanted)
{
	const struct pm_line_count *a = (const struct pm_line_count *)lines + id;
	const struct pm_line_count *b = wanted;
	return a->instance == b->instance && pm_line_key_word(a->key) == pm_line_key_word(b->key);
}

struct pm_error *pm_compiler_add_line(struct pm_compiler_profile *profile, uint32_t instance,
				      struct pm_line_key key, uint64_t count, uint32_t *out)
{
	const struct pm_line_count wanted = { .instance = instance, .key = key };
	uint32_t hash = (uint32_t)pm_hash_pair(instance, pm_line_key_word(key));
	PM_TRY(pm_id_index_reserve(&profile->line_index, profile->lines.count + 1));
	struct pm_id_slot *slot = pm_id_index_find(&profile->line_index, hash, is_line,
						   profile->lines.items, &wanted);
	if (!slot->id_plus_one) {
		PM_TRY(PM_VECTOR_PUSH(&profile->lines, wanted));
		*slot = (struct pm_id_slot){ hash, (uint32_t)profile->lines.count };
	}
	struct pm_line_count *line = &profile->lines.items[slot->id_plus_one - 1];
	line->count = pm_saturating_add(line->count, count);
	if (out)
		*out = slot->id_plus_one - 1;
	return NULL;
}

static inline bool is_target(const void *targets, uint32_t id, const void *wanted)
{
	const struct pm_call_target *a = (const struct pm_call_target *)targets + id;
	const struct pm_call_target *b = wanted;
	return a->line == b->line && a->name == b->name;
}

struct pm_error *pm_compiler_add_target(struct pm_compiler_profile *profile, uint32_t line,
					uint32_t name, uint64_t count)
{
	const struct pm_call_target wanted = { .line = line, .name = name };
	uint32_t hash = (uint32_t)pm_hash_u64(join(line, name));
	PM_TRY(pm_id_index_reserve(&profile->target_index, profile->targets.count + 1));
	struct pm_id_slot *slot = pm_id_index_find(&profile->target_index, hash, is_target,
						   profile->targets.items, &wanted);
	if (!slot->id_plus_one) {
		PM_TRY(PM_VECTOR_PUSH(&profile->targets, wanted));
		*slot = (struct pm_id_slot){ hash, (uint32_t)profile->targets.count };
	}
	struct pm_call_target *target = &profile->targets.items[slot->id_plus_one - 1];
	target->count = pm_saturating_add(target->count, count);
	return NULL;
}

void pm_compiler_profile_drop_targets(struct pm_compiler_profile *profile)
{
	PM_VECTOR_FINI(&profile->targets);
	pm_id_index_fini(&profile->target_index);
}

void pm_compiler_add_total(struct pm_compiler_profile *profile, uint32_t instance, uint64_t count)
{
	while (instance != PM_NO_INSTANCE) {
		struct pm_instance *entry = &profile->instances.items[instance];
		entry->total = pm_saturating_add(entry->total, count);
		instance = entry->parent;
	}
}

struct pm_error *pm_compiler_set_file(struct pm_compiler_profile *profile, uint32_t name,
				      const char *file)
{
	const char *known = pm_compiler_file_of(profile, name);
	if (known && !pm_text_equal(pm_text_base_name(known), pm_text_base_name(file)))
		file = "";
	else if (known && strcmp(known, file) <= 0)
		return NULL;
	if (name >= profile->files.count)
		PM_TRY(PM_VECTOR_RESIZE(&profile->files, (size_t)name + 1));
	uint32_t id;
	PM_TRY(pm_interner_add_string(&profile->file_names, file, &id));
	profile->files.items[name] = id + 1;
	return NULL;
}

const char *pm_compiler_file_of(const struct pm_compiler_profile *profile, uint32_t name)
{
	if (name >= profile->files.count || !profile->files.items[name])
		return NULL;
	return pm_interner_string(&profile->file_names, profile->files.items[name] - 1);
}

size_t pm_compiler_callers_of(const struct pm_compiler_profile *profile,
			      const struct pm_instance *instance, const struct pm_caller **out)
{
	*out = NULL;
	if (instance->context == PM_NO_CONTEXT)
		return 0;
	*out = pm_interner_bytes(&profile->contexts, instance->context);
	return pm_interner_size(&profile->contexts, instance->context) / sizeof(**out);
}

void pm_line_key_put(struct pm_line_key key, struct pm_buffer *out)
{
	pm_buffer_decimal(out, key.offset, 0, ' ');
	if (key.discriminator) {
		pm_buffer_char(out, '.');
		pm_buffer_decimal(out, key.discriminator, 0, ' ');
	}
}

void pm_compiler_put_title(const struct pm_compiler_profile *profile,
			   const struct pm_instance *function, struct pm_buffer *out)
{
	const struct pm_caller *callers;
	size_t count = pm_compiler_callers_of(profile, function, &callers);
	bool has_contexts = profile->traits & PM_TRAIT_CONTEXTS;
	pm_buffer_text(out, has_contexts ? "[" : "");
	for (size_t i = 0; i < count; i++) {
		pm_text_put_printable(out, pm_compiler_name_text(profile, callers[i].name));
		pm_buffer_char(out, ':');
		pm_line_key_put(callers[i].site, out);
		pm_buffer_text(out, " @ ");
	}
	pm_text_put_printable(out, pm_compiler_name_text(profile, function->name));
	pm_buffer_text(out, has_contexts ? "]" : "");
}

bool pm_compiler_profile_has_lines(const struct pm_compiler_profile *profile)
{
	PM_VECTOR_EACH(line, &profile->lines) {
		if (line->count)
			return true;
	}
	return false;
}

bool pm_compiler_profile_has_counts(const struct pm_compiler_profile *profile)
{
	PM_VECTOR_EACH(instance, &profile->instances) {
		if (instance->total || instance->head)
			return true;
	}
	return pm_compiler_profile_has_lines(profile);
}

void pm_compiler_profile_fini(struct pm_compiler_profile *profile)
{
	pm_interner_fini(&profile->names);
	pm_interner_fini(&profile->contexts);
	pm_interner_fini(&profile->cold_symbols);
	PM_VECTOR_FINI(&profile->instances);
	PM_VECTOR_FINI(&profile->lines);
	pm_compiler_profile_drop_targets(profile);
	pm_id_index_fini(&profile->instance_index);
	pm_id_index_fini(&profile->line_index);
	pm_interner_fini(&profile->file_names);
	PM_VECTOR_FINI(&profile->files);
	pm_arena_fini(&profile->order);
	*profile = (struct pm_compiler_profile){ 0 };
}

uint64_t pm_name_hash(const char *name)
{
	MD5_CTX state;
	uint8_t digest[MD5_DIGEST_LENGTH];
	MD5Init(&state);
	MD5Update(&state, (const uint8_t *)name, strlen(name));
	MD5Final(digest, &state);
	return pm_load_u64(digest, PM_HOST_IS_BIG_ENDIAN);
}
