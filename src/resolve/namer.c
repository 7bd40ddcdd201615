#include "resolve/namer.h"

#include "base/stand_in.h"
#include "base/text.h"
#include "object/demangle.h"
#include "object/module/simpleperf_symbols.h"
#include "object/unwind_tables.h"

/** Where the names of one module come from. */
struct module_names {
	struct pm_binary *binary;
	bool is_open;
	uint8_t closings;
	bool has_lists; /* the next two were looked for */
	struct pm_kernel_names kernel;
	struct pm_simpleperf_symbols stored;
	struct pm_cfi *cfi;	 /* opened for the first address without a symbol */
	struct pm_map stand_ins; /* by the start of the function */
};

struct symbol {
	const char *name; /* not yet demangled; NULL when there is none */
	uint64_t distance;
	bool is_stand_in; /* see base/stand_in.h */
};

static void forget(struct module_names *names)
{
	pm_symbol_table_fini(&names->stored.table);
	pm_cfi_free(names->cfi);
	pm_map_fini(&names->stand_ins);
	*names = (struct module_names){ .closings = names->closings + 1 };
}

void pm_namer_give_back(struct pm_namer *namer)
{
	PM_VECTOR_EACH(names, &namer->to_close) {
		struct pm_binary *binary = (*names)->binary;
		forget(*names);
		pm_binaries_give_back(namer->binaries, binary);
	}
	namer->to_close.count = 0;
}

void pm_namer_fini(struct pm_namer *namer)
{
	PM_MAP_EACH(entry, &namer->modules) {
		if (entry->pointer)
			forget(entry->pointer);
	}
	PM_VECTOR_FINI(&namer->to_close);
	pm_map_fini(&namer->modules);
	pm_interner_fini(&namer->mangled);
	PM_VECTOR_FINI(&namer->demangled);
	pm_arena_fini(&namer->arena);
	pm_buffer_fini(&namer->scratch);
	PM_VECTOR_FINI(&namer->frames);
	free(namer->source);
}

static struct pm_error *names_of(struct pm_namer *namer, const struct pm_module *module,
				 struct module_names **out)
{
	*out = pm_map_pointer(&namer->modules, (uintptr_t)module);
	if (PM_LIKELY(*out && (*out)->is_open))
		return NULL;
	if (!*out) {
		struct pm_map_entry *entry = pm_map_entry(&namer->modules, (uintptr_t)module);
		*out = pm_arena_allocate(&namer->arena, sizeof(**out));
		PM_TRY_ALLOC(entry && *out);
		entry->pointer = *out;
	}
	struct module_names *names = *out;
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(namer->binaries, module, &found));
	names->binary = found.binary;
	names->is_open = true;
	bool may_close = found.binary && module->kind == PM_MODULE_FILE &&
			 names->closings < PM_MAX_UNLOADINGS;
	return may_close ? PM_VECTOR_PUSH(&namer->to_close, names) : NULL;
}

static struct pm_error *load_lists(struct pm_namer *namer, const struct pm_module *module,
				   struct module_names *names)
{
	names->has_lists = true;
	if (module->kind == PM_MODULE_KERNEL || module->kind == PM_MODULE_KERNEL_MODULE)
		PM_TRY(pm_binaries_kernel_names(namer->binaries, module, &names->kernel));
	struct pm_error *error = pm_simpleperf_symbols_init(&names->stored, module);
	if (error)
		pm_symbol_table_fini(&names->stored.table);
	return error;
}

struct pm_error *pm_namer_spell(struct pm_namer *namer, const char *system_name, const char **out)
{
	*out = system_name;
	if (namer->style == PM_NAMING_PERF_MANGLED || !pm_demangle_may_change(system_name))
		return NULL;
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&namer->demangled, namer->demangled.count + 1));
	PM_TRY(pm_interner_add_string(&namer->mangled, system_name, &id));
	const char **demangled = &namer->demangled.items[id];
	if (id == namer->demangled.count) {
		namer->demangled.count++;
		*demangled = NULL;
		struct pm_buffer *text = &namer->scratch;
		text->size = 0;
		if (pm_demangle(system_name,
				namer->style == PM_NAMING_PERF ? PM_NAMES_BRIEF : PM_NAMES_FULL,
				text))
			PM_TRY_ALLOC(*demangled = pm_arena_string(&namer->arena,
								  pm_buffer_string(text)));
		PM_TRY(pm_buffer_check(text));
	}
	if (*demangled)
		*out = *demangled;
	return NULL;
}

static struct symbol find_listed(const struct module_names *names, const struct pm_module *module,
				 uint64_t offset)
{
	if (module->kind == PM_MODULE_KERNEL_CODE || module->kind == PM_MODULE_MARKER)
		return (struct symbol){ .name = module->path, .distance = offset };
	const struct pm_kernel_symbol *listed = pm_kernel_names_at(&names->kernel, offset);
	if (listed)
		return (struct symbol){ .name = listed->name,
					.distance =
						names->kernel.base_vaddr + offset - listed->vaddr };
	uint64_t elf_addr = 0;
	const struct pm_symbol *symbol = NULL;
	if (names->binary && pm_binary_module_address(names->binary, module, offset, &elf_addr))
		symbol = pm_binary_symbol_at(names->binary, elf_addr);
	if (!symbol) {
		elf_addr = offset + names->stored.bias;
		symbol = pm_symbol_table_find(&names->stored.table, elf_addr);
	}
	if (!symbol)
		return (struct symbol){ 0 };
	return (struct symbol){ .name = symbol->name, .distance = elf_addr - symbol->elf_addr };
}

static struct pm_error *find_stand_in(struct pm_namer *namer, struct module_names *names,
				      const struct pm_module *module, uint64_t offset,
				      struct symbol *out)
{
	uint64_t elf_addr;
	if (module->kind != PM_MODULE_FILE || !names->binary ||
	    !pm_binary_module_address(names->binary, module, offset, &elf_addr))
		return NULL;
	if (!names->cfi)
		PM_TRY(pm_cfi_new(names->binary, &names->cfi));
	struct pm_code_range function = pm_cfi_find_function(names->cfi, elf_addr);
	if (!function.size)
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&names->stand_ins, function.elf_addr);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer)
		PM_TRY_ALLOC(entry->pointer = pm_stand_in_make(&namer->arena, module->path,
							       function.elf_addr));
	*out = (struct symbol){ entry->pointer, elf_addr - function.elf_addr, true };
	return NULL;
}

static struct pm_error *find_symbol(struct pm_namer *namer, const struct pm_frame *frame,
				    struct symbol *out)
{
	struct module_names *names;
	PM_TRY(names_of(namer, frame->module, &names));
	if (PM_UNLIKELY(!names->has_lists))
		PM_TRY(load_lists(namer, frame->module, names));
	*out = find_listed(names, frame->module, frame->offset);
	return out->name ? NULL : find_stand_in(namer, names, frame->module, frame->offset, out);
}

/** Leaves what it found in namer->source. */
struct pm_error *pm_namer_has_debug_info(struct pm_namer *namer, const struct pm_frame *frame,
					 bool *out)
{
	struct module_names *names;
	uint64_t elf_addr;
	PM_TRY(names_of(namer, frame->module, &names));
	*out = false;
	if (!names->binary ||
	    !pm_binary_module_address(names->binary, frame->module, frame->offset, &elf_addr))
		return NULL;
	if (!namer->source)
		PM_TRY_ALLOC(namer->source = calloc(1, sizeof(*namer->source)));
	PM_TRY(pm_source_lookup(names->binary, elf_addr, namer->source));
	*out = namer->source->depth > 0;
	return NULL;
}

/** Adds the function @system_name at @place. It is shown as @name, unless that is NULL. */
static struct pm_error *add_function(struct pm_namer *namer, const char *system_name,
				     const char *name, const struct pm_source_frame *place)
{
	if (system_name && !name)
		PM_TRY(pm_namer_spell(namer, system_name, &name));
	return PM_VECTOR_PUSH(&namer->frames,
			      (struct pm_inline_frame){ name, system_name, place->file,
							place->declaration_line, place->line,
							place->column });
}

static struct pm_error *add_symbol(struct pm_namer *namer, const struct symbol *symbol,
				   const struct pm_source_frame *place)
{
	return add_function(namer, symbol->name, symbol->is_stand_in ? symbol->name : NULL, place);
}

/** Adds a function under its DWARF name. perf prints one that has none; a profile leaves it out. */
static struct pm_error *add_from_dwarf(struct pm_namer *namer, const struct pm_source_frame *place)
{
	if (namer->style != PM_NAMING_PROFILE)
		return add_function(namer, *place->name ? place->name : "??", NULL, place);
	return *place->name ? add_function(namer, place->name, place->qualified_name, place) : NULL;
}

/**
 * The function that was not inlined goes by its symbol, so that its name is the same with and
 * without debug info. A profile takes the DWARF name where there is no symbol, and for Go: its
 * compiler looks that name up in a profile, and its linker rewrites some for the symbol table.
 */
static bool prefers_dwarf(const struct pm_namer *namer, const struct symbol *symbol,
			  const struct pm_source_frame *outermost)
{
	return namer->style == PM_NAMING_PROFILE && *outermost->name &&
	       (!symbol->name || symbol->is_stand_in ||
		pm_text_starts_with(namer->source->producer, "Go "));
}

static struct pm_error *add_mapped(struct pm_namer *namer, const struct pm_frame *frame,
				   unsigned details, struct symbol *symbol)
{
	if (frame->module)
		PM_TRY(find_symbol(namer, frame, symbol));
	/* perf lists inlined functions only within a symbol. */
	bool lists_inlines = (details & PM_DETAIL_INLINES) &&
			     (symbol->name || namer->style == PM_NAMING_PROFILE);
	bool has_debug_info = false;
	if (frame->module && (lists_inlines || (details & PM_DETAIL_LINE)))
		PM_TRY(pm_namer_has_debug_info(namer, frame, &has_debug_info));
	if (!has_debug_info)
		return add_symbol(namer, symbol, &(struct pm_source_frame){ .file = "" });
	const struct pm_source_frame *place = namer->source->frames;
	for (size_t i = 1; lists_inlines && i < namer->source->depth; i++)
		PM_TRY(add_from_dwarf(namer, place++));
	return lists_inlines && prefers_dwarf(namer, symbol, place) ?
		       add_from_dwarf(namer, place) :
		       add_symbol(namer, symbol, place);
}

/** A JIT writes names for people to read, so they stay as they are. */
static struct pm_error *add_code(struct pm_namer *namer, const struct pm_frame *frame,
				 struct symbol *symbol)
{
	const struct pm_named_code *code = frame->code;
	symbol->distance = frame->vaddr - frame->is_return_address - code->start_vaddr;
	const struct pm_jit_line *line = pm_jit_details_line(code->details, symbol->distance);
	const struct pm_source_frame place = { .file = line ? line->file : "",
					       .line = line ? line->line : 0 };
	return add_function(namer, code->name, code->name, &place);
}

struct pm_error *pm_namer_name(struct pm_namer *namer, const struct pm_frame *frame,
			       unsigned details, struct pm_inline_stack *out)
{
	struct symbol symbol = { 0 };
	namer->frames.count = 0;
	PM_TRY(frame->code ? add_code(namer, frame, &symbol) :
			     add_mapped(namer, frame, details, &symbol));
	*out = (struct pm_inline_stack){ namer->frames.items, namer->frames.count,
					 symbol.distance };
	return NULL;
}
