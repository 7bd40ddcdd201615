#include "inspect/annotate/functions.h"

#include "base/bisect.h"
#include "base/function_name.h"
#include "base/text.h"
#include "inspect/frame_names.h"
#include "object/unwind_tables.h"

void pm_sampled_functions_fini(struct pm_sampled_functions *functions)
{
	PM_MAP_EACH(entry, &functions->unwind_tables)
		pm_cfi_free(entry->pointer);
	pm_map_fini(&functions->unwind_tables);
	pm_namer_fini(&functions->namer);
	PM_VECTOR_FINI(&functions->list);
	PM_VECTOR_FINI(&functions->hits);
	pm_interner_fini(&functions->keys);
	pm_arena_fini(&functions->arena);
}

/** By its symbol, or in a stripped file by its unwind tables. */
static struct pm_error *find_extent(struct pm_sampled_functions *functions, uint64_t elf_addr,
				    struct pm_sampled_function *function)
{
	const struct pm_symbol *symbol = pm_binary_symbol_at(function->binary, elf_addr);
	if (symbol) {
		function->start_elf_addr = symbol->elf_addr;
		function->size = symbol->size;
		return NULL;
	}
	struct pm_map_entry *entry =
		pm_map_entry(&functions->unwind_tables, (uintptr_t)function->binary);
	PM_TRY_ALLOC(entry);
	struct pm_cfi *cfi = entry->pointer;
	if (!cfi)
		PM_TRY(pm_cfi_new(function->binary, &cfi));
	entry->pointer = cfi;
	struct pm_code_range range = pm_cfi_find_function(cfi, elf_addr);
	function->start_elf_addr = range.size ? range.elf_addr : 0;
	function->size = range.size;
	return NULL;
}

static struct pm_error *find_code(struct pm_sampled_functions *functions, struct pm_hit *hit,
				  struct pm_sampled_function *function)
{
	/* Names that came as text may be those of any build of the file at that path. */
	if (function->name && !function->module->build_id.size &&
	    !pm_module_is_kernel(function->module))
		return NULL;
	struct pm_found_binary found;
	uint64_t elf_addr;
	PM_TRY(pm_binaries_find(functions->namer.binaries, function->module, &found));
	if (!found.binary ||
	    !pm_binary_module_address(found.binary, function->module, hit->address, &elf_addr))
		return NULL;
	function->binary = found.binary;
	function->bias = elf_addr - hit->address;
	hit->address = elf_addr;
	return find_extent(functions, elf_addr, function);
}

static struct pm_error *find_name(struct pm_sampled_functions *functions, const struct pm_hit *hit,
				  struct pm_sampled_function *function)
{
	if (function->name && !function->size)
		return NULL;
	const struct pm_frame frame = pm_sampled_function_frame(function, hit->address);
	struct pm_inline_stack stack;
	PM_TRY(pm_namer_name(&functions->namer, &frame, PM_DETAIL_NONE, &stack));
	const struct pm_inline_frame *named = pm_outermost(&stack);
	if (named->name && !(function->name && pm_name_is_stand_in(named->name))) {
		function->name = named->name;
		function->system_name = named->system_name;
	}
	return NULL;
}

static struct pm_error *keep(struct pm_sampled_functions *functions, const struct pm_hit *hit,
			     struct pm_sampled_function *function)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	if (!function->name) {
		pm_stack_profile_put_unnamed(functions->profile, hit->location, &text);
		PM_TRY_ALLOC(function->name = function->system_name =
				     pm_arena_string(&functions->arena, pm_buffer_string(&text)));
		text.size = 0;
	}
	pm_module_put_object(function->module, &text);
	PM_TRY_ALLOC(function->object =
			     pm_arena_string(&functions->arena, pm_buffer_string(&text)));
	PM_TRY(pm_buffer_check(&text));
	return PM_VECTOR_PUSH(&functions->list, *function);
}

static struct pm_error *place(struct pm_sampled_functions *functions, struct pm_hit *hit)
{
	const struct pm_stack_profile *profile = functions->profile;
	struct pm_sampled_function function = { .module = pm_stack_profile_module_of(
							profile, hit->location) };
	size_t depth;
	const struct pm_line *given = pm_stack_profile_lines_of(profile, hit->location, &depth);
	if (depth) {
		const struct pm_function *named =
			pm_stack_profile_function_at(profile, given[depth - 1].function);
		function.name = pm_stack_profile_text(profile, named->name);
		function.system_name = pm_stack_profile_text(profile, named->system_name);
	}
	PM_TRY(find_code(functions, hit, &function));
	PM_TRY(find_name(functions, hit, &function));
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_le64(&key,
		       function.binary ? (uintptr_t)function.binary : (uintptr_t)function.module);
	pm_buffer_le64(&key, function.start_elf_addr);
	pm_buffer_le64(&key, function.bias);
	pm_buffer_text(&key, function.name ? function.name : "");
	PM_TRY(pm_buffer_check(&key));
	PM_TRY(pm_interner_add(&functions->keys, key.data, key.size, &hit->function));
	return hit->function < functions->list.count ? NULL : keep(functions, hit, &function);
}

static const struct pm_module *module_of(const struct pm_hit *hit,
					 const struct pm_stack_profile *profile)
{
	return pm_stack_profile_module_of(profile, hit->location);
}

/** Ids depend on how the threads ran, so what is left to tell hits apart is compared by content. */
static int compare_hits(const void *left, const void *right, void *context)
{
	const struct pm_stack_profile *profile = context;
	const struct pm_hit *a = left;
	const struct pm_hit *b = right;
	int order = PM_COMPARE(a->function, b->function);
	order = order ? order : PM_COMPARE(a->address, b->address);
	order = order ? order : pm_module_compare(module_of(a, profile), module_of(b, profile));
	size_t a_depth;
	size_t b_depth;
	const struct pm_line *a_lines = pm_stack_profile_lines_of(profile, a->location, &a_depth);
	const struct pm_line *b_lines = pm_stack_profile_lines_of(profile, b->location, &b_depth);
	order = order ? order : PM_COMPARE(a_depth, b_depth);
	for (size_t i = a_depth; !order && i-- > 0;)
		order = PM_COMPARE(a_lines[i].line, b_lines[i].line);
	return order;
}

static int compare_functions(const void *left, const void *right)
{
	const struct pm_sampled_function *a = left;
	const struct pm_sampled_function *b = right;
	int order = PM_COMPARE(b->count.period_sum, a->count.period_sum);
	order = order ? order : strcmp(a->name, b->name);
	order = order ? order : pm_module_compare(a->module, b->module);
	return order ? order : PM_COMPARE(a->hits->address, b->hits->address);
}

static struct pm_error *count_leaves(struct pm_sampled_functions *functions)
{
	const struct pm_stack_profile *profile = functions->profile;
	PM_TRY(PM_VECTOR_RESIZE(&functions->hits, pm_interner_count(&profile->locations)));
	for (uint32_t id = 0; id < profile->counts.count; id++) {
		const struct pm_profile_stack stack = pm_stack_profile_stack_at(profile, id);
		/* A wait ends in a frame such as [blocked], which is no code. */
		if (stack.event != functions->event ||
		    (stack.depth &&
		     pm_stack_profile_module_of(profile, stack.leaf)->kind == PM_MODULE_MARKER))
			continue;
		pm_count_add(&functions->total, profile->counts.items[id]);
		if (stack.depth)
			pm_count_add(&functions->hits.items[stack.leaf].count,
				     profile->counts.items[id]);
	}
	size_t kept = 0;
	for (uint32_t id = 0; id < functions->hits.count; id++) {
		struct pm_stack_count count = functions->hits.items[id].count;
		if (count.samples || count.period_sum)
			functions->hits.items[kept++] = (struct pm_hit){
				0, id, pm_stack_profile_location_at(profile, id)->offset, count
			};
	}
	functions->hits.count = kept;
	return NULL;
}

struct pm_error *pm_sampled_functions_find(struct pm_sampled_functions *functions)
{
	PM_TRY(count_leaves(functions));
	void *profile = (void *)functions->profile;
	/* The first hit of a function chooses among the paths that one binary was mapped by. */
	pm_sort_with(functions->hits.items, functions->hits.count, sizeof(struct pm_hit),
		     compare_hits, profile);
	PM_VECTOR_EACH(hit, &functions->hits)
		PM_TRY(place(functions, hit));
	pm_sort_with(functions->hits.items, functions->hits.count, sizeof(struct pm_hit),
		     compare_hits, profile);
	PM_VECTOR_EACH(hit, &functions->hits) {
		struct pm_sampled_function *function = &functions->list.items[hit->function];
		function->hits = function->hit_count++ ? function->hits : hit;
		pm_count_add(&function->count, hit->count);
	}
	PM_VECTOR_SORT(&functions->list, compare_functions);
	return NULL;
}

struct pm_error *pm_sampled_function_is_called(struct pm_sampled_functions *functions,
					       const struct pm_sampled_function *function,
					       const char *name, bool or_inlined, bool *out)
{
	*out = pm_name_is_of(name, function->name) || pm_name_is_of(name, function->system_name);
	if (*out || !function->binary)
		return NULL;
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binary_symbols(function->binary, &symbols, &count));
	for (size_t i = PM_COUNT_UP_TO(symbols, count, elf_addr, function->start_elf_addr);
	     function->size && i && symbols[i - 1].elf_addr == function->start_elf_addr; i--)
		*out |= pm_text_equal(symbols[i - 1].name, name);
	for (size_t i = 0; or_inlined && !*out && i < function->hit_count; i++) {
		const struct pm_frame frame =
			pm_sampled_function_frame(function, function->hits[i].address);
		struct pm_inline_stack stack;
		PM_TRY(pm_namer_name(&functions->namer, &frame, PM_DETAIL_INLINES, &stack));
		for (size_t level = 0; level < stack.depth; level++)
			*out |= stack.frames[level].name &&
				pm_name_is_of(name, stack.frames[level].name);
	}
	return NULL;
}
