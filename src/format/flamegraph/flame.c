#include "format/flamegraph/flame.h"

#include "base/function_name.h"
#include "base/remarks.h"
#include "base/text.h"
#include "profile/timeline.h"

#define LEFT_OUT UINT32_MAX
/* Past this many locations in all stacks, their lines would double the size of a large page. */
#define MAX_CALL_SITES 8000000

/** One profile on its way into the flame. */
struct source {
	struct pm_flame *flame;
	const struct pm_stack_profile *profile;
	const struct pm_stack_profile *other; /* what it is compared with, or NULL */
	bool ignores_mode;	    /* a kernel function is the same as a user's of its name */
	PM_VECTOR(uint32_t) series; /* by event, or LEFT_OUT */
	PM_VECTOR(uint32_t) frames; /* of each location in turn, outermost first */
	PM_VECTOR(uint32_t) sites;  /* beside `frames`, if there are sites */
	PM_VECTOR(size_t) location_start; /* by location, and one more: an index in `frames` */
	struct pm_buffer scratch;
};

static void source_fini(struct source *source)
{
	PM_VECTOR_FINI(&source->series);
	PM_VECTOR_FINI(&source->frames);
	PM_VECTOR_FINI(&source->sites);
	PM_VECTOR_FINI(&source->location_start);
	pm_buffer_fini(&source->scratch);
}

static enum pm_flame_kind kind_of_remark(const char *name)
{
	static const char *const names[] = {
		[PM_FLAME_RUNNING] = PM_RUNNING_FRAME,
		[PM_FLAME_PREEMPTED] = PM_PREEMPTED_FRAME,
		[PM_FLAME_BLOCKED] = PM_BLOCKED_FRAME,
		[PM_FLAME_UNTRACED] = PM_UNTRACED_FRAME,
	};
	for (enum pm_flame_kind kind = PM_FLAME_RUNNING; kind <= PM_FLAME_UNTRACED; kind++) {
		if (pm_text_equal(name, names[kind]))
			return kind;
	}
	return PM_FLAME_REMARK;
}

static enum pm_flame_kind kind_of(const struct pm_module *module, bool is_named)
{
	if (module->kind == PM_MODULE_MARKER)
		return kind_of_remark(module->path);
	if (pm_module_is_kernel(module))
		return PM_FLAME_KERNEL;
	if (!is_named)
		return PM_FLAME_UNNAMED;
	return module->kind == PM_MODULE_ANONYMOUS ? PM_FLAME_JIT : PM_FLAME_USER;
}

static const char *module_name(const struct pm_module *module)
{
	switch (module->kind) {
	case PM_MODULE_KERNEL:
		return "kernel";
	case PM_MODULE_ANONYMOUS:
	case PM_MODULE_UNMAPPED:
	case PM_MODULE_MARKER:
		return "";
	default:
		return pm_text_base_name(module->path);
	}
}

static struct pm_error *add_frame(struct source *source, struct pm_flame_function function,
				  bool is_inlined)
{
	struct pm_flame *flame = source->flame;
	PM_SCOPED(pm_buffer) key = { 0 };
	/* Which clones the compiler makes of a function differs from build to build. */
	pm_buffer_bytes(&key, function.name,
			flame->is_comparison ? pm_name_size_without_clone(function.name) :
					       strlen(function.name));
	pm_buffer_u8(&key, 0);
	pm_buffer_u8(&key, function.kind == PM_FLAME_KERNEL && !source->ignores_mode);
	if (!flame->is_comparison)
		pm_buffer_text(&key, function.module);
	PM_TRY(pm_buffer_check(&key));
	uint32_t id;
	PM_TRY(pm_interner_add(&flame->function_keys, key.data, key.size, &id));
	function.name = pm_interner_string(&flame->function_keys, id);
	if (id == flame->functions.count)
		PM_TRY(PM_VECTOR_PUSH(&flame->functions, function));
	struct pm_flame_function *kept = &flame->functions.items[id];
	kept->kind = PM_MAX(kept->kind, function.kind);
	if (!pm_text_equal(kept->module, function.module))
		kept->module = "";
	if (!pm_text_equal(kept->file, function.file))
		kept->file = "";
	return PM_VECTOR_PUSH(&source->frames, 2 * id + (is_inlined && !flame->is_comparison));
}

/** A stand-in holds an address, which in another build is not that of the same function. */
static bool is_rebuilt(const struct source *source, const struct pm_module *module)
{
	if (!source->other || !module->build_id.size)
		return false;
	bool has_other_build = false;
	PM_VECTOR_EACH(other, &source->other->modules.modules) {
		if (pm_build_id_matches(&other->build_id, &module->build_id) &&
		    pm_text_equal(other->path, module->path))
			return false;
		has_other_build |= other->build_id.size &&
				   !pm_build_id_matches(&other->build_id, &module->build_id) &&
				   pm_text_equal(pm_text_base_name(other->path),
						 pm_text_base_name(module->path));
	}
	return has_other_build;
}

static struct pm_error *add_location(struct source *source, uint32_t location)
{
	const struct pm_stack_profile *profile = source->profile;
	const struct pm_module *module = pm_stack_profile_module_of(profile, location);
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	bool is_named = pm_stack_profile_is_named(profile, location);
	/* Whether just one of the two profiles was read from the text of `perf script`. */
	bool is_mixed = source->other && source->other->is_script_text != profile->is_script_text;
	/* Script text seldom marks a stack that was cut, so the mark would show as a change. */
	if (is_mixed && module->kind == PM_MODULE_MARKER &&
	    pm_text_equal(module->path, PM_TRUNCATED_FRAME))
		return NULL;
	struct pm_flame_function function = {
		.module = module_name(module),
		.file = "",
		.kind = kind_of(module, is_named),
	};
	if (!count || (!is_named && is_rebuilt(source, module))) {
		PM_SCOPED(pm_buffer) name = { 0 };
		pm_stack_profile_put_unnamed(profile, location, &name);
		function.name = pm_buffer_string(&name);
		PM_TRY(pm_buffer_check(&name));
		return add_frame(source, function, false);
	}
	for (size_t i = count; i-- > 0;) {
		const struct pm_function *named =
			pm_stack_profile_function_at(profile, lines[i].function);
		function.name = pm_stack_profile_text(profile, named->name);
		function.file = pm_stack_profile_text(profile, named->file);
		/* Script text calls a JIT's unnamed code by its map file, and we say [anon]. */
		if (is_mixed && pm_text_starts_with(function.name, "[perf-") &&
		    pm_text_ends_with(function.name, ".map]"))
			function.name = "[anon]";
		PM_TRY(add_frame(source, function, i + 1 < count));
	}
	return NULL;
}

static struct pm_error *add_locations(struct source *source)
{
	for (uint32_t location = 0; location < source->profile->lines.count; location++) {
		PM_TRY(PM_VECTOR_PUSH(&source->location_start, source->frames.count));
		PM_TRY(add_location(source, location));
	}
	return PM_VECTOR_PUSH(&source->location_start, source->frames.count);
}

static bool has_line(const struct pm_stack_profile *profile, uint32_t location)
{
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	while (count && !lines[count - 1].line)
		count--;
	return count;
}

/** Adds a site for each of the frames of @location. Sorting makes one of those that are the same.
 */
static struct pm_error *add_sites_of(struct source *source, uint32_t location)
{
	const struct pm_stack_profile *profile = source->profile;
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	const size_t *start = &source->location_start.items[location];
	for (size_t at = start[0]; at < start[1]; at++) {
		struct pm_flame_site site = {
			.function = source->frames.items[at] / 2,
			.file = "",
			.module = pm_stack_profile_module_of(profile, location),
			.offset = pm_stack_profile_location_at(profile, location)->offset,
		};
		const struct pm_line *line = count ? &lines[start[1] - 1 - at] : NULL;
		if (line && line->line) {
			const struct pm_function *named =
				pm_stack_profile_function_at(profile, line->function);
			site.line = line->line;
			site.start_line = named->start_line;
			site.file = pm_stack_profile_text(profile, named->file);
		}
		PM_TRY(PM_VECTOR_PUSH(&source->flame->sites, site));
	}
	return NULL;
}

/** Adds a thread for each label set. Sorting makes one of those that are the same. */
static struct pm_error *add_threads(struct source *source)
{
	const struct pm_stack_profile *profile = source->profile;
	bool has_ids = !source->flame->is_comparison; /* two runs share names, not ids */
	for (uint32_t set = 0; set < pm_interner_count(&profile->label_sets); set++) {
		const struct pm_label *comm = pm_stack_profile_label(profile, set, "comm");
		const struct pm_label *pid = pm_stack_profile_label(profile, set, "pid");
		const struct pm_label *tid = pm_stack_profile_label(profile, set, "tid");
		const struct pm_flame_thread thread = {
			.name = comm ? pm_stack_profile_text(profile, comm->text) : "",
			.pid = has_ids && pid && pid->is_number ? pid->number : -1,
			.tid = has_ids && tid && tid->is_number ? tid->number : -1,
		};
		PM_TRY(PM_VECTOR_PUSH(&source->flame->threads, thread));
	}
	return NULL;
}

/** Interns in @keys what @frames has for the innermost @depth locations of @key. */
static struct pm_error *add_stack(struct source *source, const uint32_t *frames,
				  const struct pm_profile_stack *key, size_t depth,
				  struct pm_interner *keys, uint32_t *out)
{
	struct pm_buffer *scratch = &source->scratch;
	scratch->size = 0;
	for (size_t i = depth; i-- > 0;) {
		const size_t *start = &source->location_start.items[pm_stack_location(key, i)];
		pm_buffer_bytes(scratch, &frames[start[0]],
				(start[1] - start[0]) * sizeof(*frames));
	}
	const char *bytes = pm_buffer_string(scratch);
	PM_TRY(pm_buffer_check(scratch));
	return pm_interner_add(keys, bytes, scratch->size, out);
}

static struct pm_error *add_site_stack(struct source *source, const struct pm_profile_stack *key,
				       uint32_t *out)
{
	size_t kept = source->flame->lacks_call_sites ? 0 : key->depth;
	while (kept < key->depth &&
	       !(kept && has_line(source->profile, pm_stack_location(key, kept - 1))))
		kept++;
	return add_stack(source, source->sites.items, key, kept, &source->flame->site_stack_keys,
			 out);
}

static struct pm_error *add_rows(struct source *source)
{
	uint32_t first_thread = (uint32_t)source->flame->threads.count;
	PM_TRY(add_threads(source));
	for (uint32_t id = 0; id < source->profile->counts.count; id++) {
		const struct pm_profile_stack key = pm_stack_profile_stack_at(source->profile, id);
		struct pm_flame_row row = {
			.thread = first_thread + key.labels,
			.series = source->series.items[key.event],
			.origin = id,
			.count = source->profile->counts.items[id],
		};
		if (row.series == LEFT_OUT)
			continue;
		PM_TRY(add_stack(source, source->frames.items, &key, key.depth,
				 &source->flame->stack_keys, &row.stack));
		if (source->sites.count)
			PM_TRY(add_site_stack(source, &key, &row.site_stack));
		PM_TRY(PM_VECTOR_PUSH(&source->flame->rows, row));
	}
	return NULL;
}

static struct pm_error *add_series(struct source *source, uint32_t event, const char *name)
{
	const struct pm_stack_profile *profile = source->profile;
	while (source->series.count < profile->events.count)
		PM_TRY(PM_VECTOR_PUSH(&source->series, LEFT_OUT));
	source->series.items[event] = (uint32_t)source->flame->series.count;
	const struct pm_stack_event *counted = &profile->events.items[event];
	source->flame->end_wall_ns =
		PM_MAX(source->flame->end_wall_ns, pm_stack_profile_end_wall_ns(profile));
	source->flame->weighs_periods |= counted->is_bare; /* such as bytes, which are no samples */
	const struct pm_flame_series series = {
		.event = pm_stack_profile_text(profile, counted->name),
		.unit = pm_stack_profile_text(profile, counted->unit),
		.source = name,
		.is_bare = counted->is_bare,
		.total = { counted->samples, counted->period_sum },
	};
	return PM_VECTOR_PUSH(&source->flame->series, series);
}

/* Sorting: each table is put in order, and what refers to it is renumbered. */

struct table {
	void *items;
	size_t *count;
	size_t item_size;
	int (*compare)(const void *, const void *);
};

#define TABLE(vector, compare) \
	((struct table){ (vector)->items, &(vector)->count, sizeof(*(vector)->items), compare })

static int compare_indexes(const void *a, const void *b, void *context)
{
	const struct table *table = context;
	const char *items = table->items;
	return table->compare(items + *(const uint32_t *)a * table->item_size,
			      items + *(const uint32_t *)b * table->item_size);
}

/** Sorts @table and keeps one of equal items. *@out has the new index for each old one. */
static struct pm_error *sort_table(struct table table, uint32_t **out)
{
	size_t count = *table.count;
	PM_AUTO_FREE uint32_t *order = calloc(count + 1, sizeof(*order));
	PM_AUTO_FREE uint32_t *moved_to = calloc(count + 1, sizeof(*moved_to));
	PM_AUTO_FREE char *sorted = calloc(count + 1, table.item_size);
	PM_TRY_ALLOC(order && moved_to && sorted);
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	pm_sort_with(order, count, sizeof(*order), compare_indexes, &table);
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (!i || compare_indexes(&order[i - 1], &order[i], &table))
			memcpy(sorted + kept++ * table.item_size,
			       (const char *)table.items + order[i] * table.item_size,
			       table.item_size);
		moved_to[order[i]] = (uint32_t)kept - 1;
	}
	if (kept)
		memcpy(table.items, sorted, kept * table.item_size);
	*table.count = kept;
	*out = PM_MOVE(moved_to);
	return NULL;
}

static int compare_functions(const void *first, const void *second)
{
	const struct pm_flame_function *a = first;
	const struct pm_flame_function *b = second;
	int order = strcmp(a->name, b->name);
	if (!order)
		order = PM_COMPARE(a->kind, b->kind);
	return order ? order : strcmp(a->module, b->module);
}

static int compare_sites(const void *first, const void *second)
{
	const struct pm_flame_site *a = first;
	const struct pm_flame_site *b = second;
	int order = PM_COMPARE(a->function, b->function);
	if (!order && a->module != b->module)
		order = pm_module_compare(a->module, b->module);
	if (!order && a->file != b->file)
		order = strcmp(a->file, b->file);
	if (!order)
		order = PM_COMPARE(a->line, b->line);
	return order ? order : PM_COMPARE(a->start_line, b->start_line);
}

static int compare_stacks(const void *first, const void *second)
{
	const struct pm_flame_stack *a = first;
	const struct pm_flame_stack *b = second;
	for (size_t i = 0; i < a->depth && i < b->depth; i++) {
		if (a->frames[i] != b->frames[i])
			return PM_COMPARE(a->frames[i], b->frames[i]);
	}
	return PM_COMPARE(a->depth, b->depth);
}

static int compare_threads(const void *first, const void *second)
{
	const struct pm_flame_thread *a = first;
	const struct pm_flame_thread *b = second;
	int order = strcmp(a->name, b->name);
	if (!order)
		order = PM_COMPARE(a->pid, b->pid);
	return order ? order : PM_COMPARE(a->tid, b->tid);
}

static int compare_rows(const void *first, const void *second)
{
	const struct pm_flame_row *a = first;
	const struct pm_flame_row *b = second;
	int order = PM_COMPARE(a->stack, b->stack);
	if (!order)
		order = PM_COMPARE(a->thread, b->thread);
	if (!order)
		order = PM_COMPARE(a->series, b->series);
	return order ? order : PM_COMPARE(a->site_stack, b->site_stack);
}

static int compare_series(const void *first, const void *second)
{
	const struct pm_flame_series *a = first;
	const struct pm_flame_series *b = second;
	int order = strcmp(a->event, b->event);
	return order ? order : strcmp(a->unit, b->unit);
}

static struct pm_error *sort_stacks(const struct pm_interner *keys, pm_flame_stacks *stacks,
				    uint32_t **out)
{
	PM_VECTOR_EACH(key, &keys->keys) {
		const struct pm_flame_stack stack = { key->bytes, key->size / sizeof(uint32_t) };
		PM_TRY(PM_VECTOR_PUSH(stacks, stack));
	}
	return sort_table(TABLE(stacks, compare_stacks), out);
}

static struct pm_error *sort_rows(struct pm_flame *flame)
{
	PM_AUTO_FREE uint32_t *stacks = NULL;
	PM_AUTO_FREE uint32_t *site_stacks = NULL;
	PM_AUTO_FREE uint32_t *threads = NULL;
	PM_TRY(sort_stacks(&flame->stack_keys, &flame->stacks, &stacks));
	PM_TRY(sort_stacks(&flame->site_stack_keys, &flame->site_stacks, &site_stacks));
	PM_TRY(sort_table(TABLE(&flame->threads, compare_threads), &threads));
	PM_VECTOR_EACH(row, &flame->rows) {
		row->stack = stacks[row->stack];
		row->site_stack = site_stacks[row->site_stack];
		row->thread = threads[row->thread];
	}
	PM_VECTOR_SORT(&flame->rows, compare_rows);
	size_t kept = 0;
	PM_VECTOR_EACH(row, &flame->rows) {
		if (kept && compare_rows(&flame->rows.items[kept - 1], row) == 0)
			pm_count_add(&flame->rows.items[kept - 1].count, row->count);
		else
			flame->rows.items[kept++] = *row;
		if (flame->timeline)
			flame->row_of_stack.items[row->origin] = (uint32_t)kept - 1;
	}
	flame->rows.count = kept;
	return NULL;
}

static struct pm_error *sort_sites(struct source *source)
{
	struct pm_flame *flame = source->flame;
	PM_AUTO_FREE uint32_t *moved_to = NULL;
	PM_TRY(sort_table(TABLE(&flame->sites, compare_sites), &moved_to));
	for (uint32_t location = 0; location < source->profile->lines.count; location++) {
		uint64_t offset = pm_stack_profile_location_at(source->profile, location)->offset;
		while (source->sites.count < source->location_start.items[location + 1]) {
			uint32_t site = moved_to[source->sites.count];
			flame->sites.items[site].offset =
				PM_MIN(flame->sites.items[site].offset, offset);
			PM_TRY(PM_VECTOR_PUSH(&source->sites, 2 * site));
		}
	}
	return NULL;
}

static struct pm_error *add_sites(struct source *source)
{
	struct pm_flame *flame = source->flame;
	const struct pm_stack_profile *profile = source->profile;
	uint32_t lineless = 0;
	while (lineless < profile->lines.count && !has_line(profile, lineless))
		lineless++;
	if (lineless == profile->lines.count)
		return NULL;
	for (uint32_t location = 0; location < profile->lines.count; location++)
		PM_TRY(add_sites_of(source, location));
	PM_TRY(sort_sites(source));
	size_t frames = 0;
	for (uint32_t id = 0; id < profile->stacks.count; id++)
		frames += pm_stack_profile_stack_at(profile, id).depth;
	flame->lacks_call_sites = frames > MAX_CALL_SITES;
	return NULL;
}

static struct pm_error *build(struct pm_flame *flame, struct source **sources, size_t count)
{
	for (size_t i = 0; i < count; i++)
		PM_TRY(add_locations(sources[i]));
	PM_AUTO_FREE uint32_t *functions = NULL;
	PM_TRY(sort_table(TABLE(&flame->functions, compare_functions), &functions));
	for (size_t i = 0; i < count; i++) {
		PM_VECTOR_EACH(frame, &sources[i]->frames)
			*frame = 2 * functions[*frame / 2] + *frame % 2;
		if (flame->wants_sites)
			PM_TRY(add_sites(sources[i]));
		PM_TRY(add_rows(sources[i]));
	}
	return sort_rows(flame);
}

struct pm_error *pm_flame_init(struct pm_flame *flame, const struct pm_stack_profile *profile)
{
	PM_SCOPED(source) source = { .flame = flame, .profile = profile };
	uint32_t main_event = pm_stack_profile_main_event(profile);
	for (uint32_t event = 0; event < profile->events.count; event++) {
		if (profile->events.items[event].samples || event == main_event)
			PM_TRY(add_series(&source, event, ""));
	}
	PM_AUTO_FREE uint32_t *moved_to = NULL;
	PM_TRY(sort_table(TABLE(&flame->series, compare_series), &moved_to));
	PM_VECTOR_EACH(series, &source.series) {
		if (*series != LEFT_OUT)
			*series = moved_to[*series];
		if (series == &source.series.items[main_event])
			flame->main_series = *series;
	}
	if (profile->timeline && profile->timeline->samples) {
		flame->timeline = profile->timeline;
		flame->has_untimed = !pm_stack_profile_is_timed(profile);
		for (size_t id = 0; id < profile->counts.count; id++)
			PM_TRY(PM_VECTOR_PUSH(&flame->row_of_stack, LEFT_OUT));
	}
	return build(flame, (struct source *[]){ &source }, 1);
}

/** Folded stacks have names only, and do not say which of them are the kernel's. */
static bool has_modules(const struct pm_stack_profile *profile)
{
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		if (module->kind != PM_MODULE_UNMAPPED && module->kind != PM_MODULE_MARKER)
			return true;
	}
	return false;
}

struct pm_error *pm_flame_init_comparison(struct pm_flame *flame,
					  const struct pm_flame_side *before,
					  const struct pm_flame_side *after)
{
	flame->is_comparison = true;
	flame->main_series = PM_FLAME_AFTER;
	PM_SCOPED(source) first = { .flame = flame,
				    .profile = before->profile,
				    .other = after->profile };
	PM_SCOPED(source) second = { .flame = flame,
				     .profile = after->profile,
				     .other = before->profile };
	first.ignores_mode = !has_modules(before->profile) || !has_modules(after->profile);
	second.ignores_mode = first.ignores_mode;
	PM_TRY(add_series(&first, before->event, before->name));
	PM_TRY(add_series(&second, after->event, after->name));
	return build(flame, (struct source *[]){ &first, &second }, 2);
}

void pm_flame_fini(struct pm_flame *flame)
{
	PM_VECTOR_FINI(&flame->series);
	PM_VECTOR_FINI(&flame->functions);
	PM_VECTOR_FINI(&flame->stacks);
	PM_VECTOR_FINI(&flame->threads);
	PM_VECTOR_FINI(&flame->rows);
	PM_VECTOR_FINI(&flame->sites);
	PM_VECTOR_FINI(&flame->site_stacks);
	PM_VECTOR_FINI(&flame->row_of_stack);
	pm_interner_fini(&flame->function_keys);
	pm_interner_fini(&flame->stack_keys);
	pm_interner_fini(&flame->site_stack_keys);
}
