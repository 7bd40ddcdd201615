#include "pgo/clang_names.h"

#include "base/map.h"
#include "base/text.h"

/* No instruction has this key: it is the last that LLVM's formats can hold. */
static const struct pm_line_key unused_key = { 0xffff, 0xfff };

struct moves {
	struct pm_interner names;
	/* By the hash of a stem: the function with the highest total among it and its regions. */
	struct pm_map hottest;
};

static void moves_fini(struct moves *moves)
{
	pm_interner_fini(&moves->names);
	pm_map_fini(&moves->hottest);
}

static size_t stem_length(const char *name)
{
	return strcspn(name, ".");
}

bool pm_name_is_cut_by_llvm(const char *name)
{
	return pm_text_starts_with(name, "_ZN") && strstr(name, "..");
}

static bool is_region(const char *name)
{
	return strstr(name, ".omp_outlined");
}

/** The dots of other languages' names, such as Rust's, are not those of a suffix. */
static bool is_version(const char *name)
{
	size_t length = stem_length(name);
	if (!length || !name[length] || is_region(name) || strstr(name, ".__uniq."))
		return false;
	return !pm_name_is_cut_by_llvm(name);
}

static bool is_hotter(const struct pm_compiler_profile *profile, const struct pm_instance *a,
		      const struct pm_instance *b)
{
	if (a->total != b->total)
		return a->total > b->total;
	return strcmp(pm_compiler_name_text(profile, a->name),
		      pm_compiler_name_text(profile, b->name)) < 0;
}

/**
 * Versions have the same lines, and one machine runs one of them. A function and its regions each
 * count lines from their own start, so one profile cannot be right for all: the hottest gets it.
 */
static struct pm_error *choose_moves(const struct pm_compiler_profile *profile, struct moves *moves)
{
	uint32_t id;
	PM_VECTOR_EACH(function, &profile->instances) {
		if (function->depth)
			continue;
		const char *name = pm_compiler_name_text(profile, function->name);
		if (is_version(name))
			PM_TRY(pm_interner_add_string(&moves->names, name, &id));
		if (!is_region(name) && name[stem_length(name)])
			continue;
		struct pm_map_entry *entry =
			pm_map_entry(&moves->hottest, pm_hash_bytes(name, stem_length(name)));
		PM_TRY_ALLOC(entry);
		if (!entry->pointer || is_hotter(profile, function, entry->pointer))
			entry->pointer = function;
	}
	PM_MAP_EACH(entry, &moves->hottest) {
		const struct pm_instance *function = entry->pointer;
		const char *name = pm_compiler_name_text(profile, function->name);
		if (is_region(name) && stem_length(name))
			PM_TRY(pm_interner_add_string(&moves->names, name, &id));
	}
	return NULL;
}

static void put_moved_name(const void *context, const char *name, struct pm_buffer *out)
{
	const struct moves *moves = context;
	uint32_t id;
	size_t length = strlen(name);
	bool is_moved = pm_interner_find(&moves->names, name, length, &id);
	pm_buffer_bytes(out, name, is_moved ? stem_length(name) : length);
}

/**
 * Clang goes through the functions that the profile names, and of several with one stem it would
 * take one or none. So the profile also names each in full, as the target of a call never made.
 */
static struct pm_error *mention(struct pm_compiler_profile *profile, const char *name)
{
	uint32_t stem;
	uint32_t whole;
	uint32_t function;
	uint32_t line;
	PM_TRY(pm_interner_add(&profile->names, name, stem_length(name), &stem));
	PM_TRY(pm_interner_add_string(&profile->names, name, &whole));
	PM_TRY(pm_compiler_add_function(profile, stem, &function));
	PM_TRY(pm_compiler_add_line(profile, function, unused_key, 0, &line));
	return pm_compiler_add_target(profile, line, whole, 0);
}

struct pm_error *pm_clang_names_apply(struct pm_compiler_profile *profile)
{
	PM_SCOPED(moves) moves = { 0 };
	PM_TRY(choose_moves(profile, &moves));
	if (!pm_interner_count(&moves.names))
		return NULL;
	const struct pm_compiler_edit edit = { .rename = put_moved_name, .context = &moves };
	PM_TRY(pm_compiler_profile_edit(profile, &edit));
	for (uint32_t id = 0; id < pm_interner_count(&moves.names); id++)
		PM_TRY(mention(profile, pm_interner_string(&moves.names, id)));
	return NULL;
}
