#include "resolve/namer.h"

#include "base/map.h"
#include "base/stand_in.h"
#include "object/module/simpleperf_symbols.h"
#include "object/unwind_tables.h"

/** Where the names of one module come from. */
struct module_names {
	struct pm_binary *binary;
	bool has_lists; /* the next two were looked for */
	struct pm_kernel_names kernel;
	struct pm_simpleperf_symbols stored;
	struct pm_cfi *cfi;	 /* opened for the first address without a symbol */
	struct pm_map stand_ins; /* by the start of the function */
};

struct pm_symbolizer {
	struct pm_binaries *binaries;
	enum pm_name_style style;
	struct pm_map modules; /* by address, to struct module_names */
	struct pm_interner mangled;
	PM_VECTOR(const char *) demangled; /* by id in `mangled`; NULL where it is the same */
	struct pm_arena arena;
	struct pm_buffer scratch;
	struct pm_source_stack stack;
};

struct pm_error *pm_symbolizer_new(struct pm_binaries *binaries, struct pm_symbolizer **out)
{
	struct pm_symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));
	PM_TRY_ALLOC(symbolizer);
	symbolizer->binaries = binaries;
	*out = symbolizer;
	return NULL;
}

void pm_symbolizer_free(struct pm_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	PM_MAP_EACH(entry, &symbolizer->modules) {
		struct module_names *names = entry->pointer;
		if (!names)
			continue;
		pm_simpleperf_symbols_fini(&names->stored);
		pm_cfi_free(names->cfi);
		pm_map_fini(&names->stand_ins);
	}
	pm_map_fini(&symbolizer->modules);
	pm_interner_fini(&symbolizer->mangled);
	PM_VECTOR_FINI(&symbolizer->demangled);
	pm_arena_fini(&symbolizer->arena);
	pm_buffer_fini(&symbolizer->scratch);
	free(symbolizer);
}

void pm_symbolizer_set_style(struct pm_symbolizer *symbolizer, enum pm_name_style style)
{
	symbolizer->style = style;
}

static struct pm_error *names_of(struct pm_symbolizer *symbolizer, const struct pm_module *module,
				 struct module_names **out)
{
	*out = pm_map_pointer(&symbolizer->modules, (uintptr_t)module);
	if (PM_LIKELY(*out))
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&symbolizer->modules, (uintptr_t)module);
	struct module_names *names = pm_arena_allocate(&symbolizer->arena, sizeof(*names));
	PM_TRY_ALLOC(entry && names);
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(symbolizer->binaries, module, &found));
	names->binary = found.binary;
	*out = entry->pointer = names;
	return NULL;
}

static struct pm_error *load_lists(struct pm_symbolizer *symbolizer, const struct pm_module *module,
				   struct module_names *names)
{
	names->has_lists = true;
	if (module->kind == PM_MODULE_KERNEL || module->kind == PM_MODULE_KERNEL_MODULE)
		PM_TRY(pm_binaries_kernel_names(symbolizer->binaries, module, &names->kernel));
	struct pm_error *error = pm_simpleperf_symbols_init(&names->stored, module);
	if (error)
		pm_simpleperf_symbols_fini(&names->stored);
	return error;
}

struct pm_error *pm_symbolizer_demangle(struct pm_symbolizer *symbolizer, const char *name,
					const char **out)
{
	*out = name;
	if (!pm_demangle_may_change(name))
		return NULL;
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&symbolizer->demangled, symbolizer->demangled.count + 1));
	PM_TRY(pm_interner_add_string(&symbolizer->mangled, name, &id));
	const char **demangled = &symbolizer->demangled.items[id];
	if (id == symbolizer->demangled.count) {
		symbolizer->demangled.count++;
		*demangled = NULL;
		struct pm_buffer *text = &symbolizer->scratch;
		text->size = 0;
		if (pm_demangle(name, symbolizer->style, text))
			PM_TRY_ALLOC(*demangled = pm_arena_string(&symbolizer->arena,
								  pm_buffer_string(text)));
		PM_TRY(pm_buffer_check(text));
	}
	if (*demangled)
		*out = *demangled;
	return NULL;
}

static struct pm_name find_symbol(const struct module_names *names, const struct pm_module *module,
				  uint64_t offset)
{
	if (module->kind == PM_MODULE_KERNEL_CODE || module->kind == PM_MODULE_MARKER)
		return (struct pm_name){ .system_name = module->path, .distance = offset };
	const struct pm_kernel_symbol *listed = pm_kernel_names_at(&names->kernel, offset);
	if (listed)
		return (struct pm_name){ .system_name = listed->name,
					 .distance = names->kernel.base_vaddr + offset -
						     listed->vaddr };
	uint64_t elf_addr = 0;
	const struct pm_symbol *symbol = NULL;
	if (names->binary && pm_binary_module_address(names->binary, module, offset, &elf_addr))
		symbol = pm_binary_symbol_at(names->binary, elf_addr);
	if (!symbol) {
		elf_addr = offset + names->stored.bias;
		symbol = pm_symbol_table_find(&names->stored.table, elf_addr);
	}
	if (!symbol)
		return (struct pm_name){ 0 };
	return (struct pm_name){ .system_name = symbol->name,
				 .distance = elf_addr - symbol->elf_addr };
}

static struct pm_error *find_stand_in(struct pm_symbolizer *symbolizer, struct module_names *names,
				      const struct pm_module *module, uint64_t offset,
				      struct pm_name *out)
{
	uint64_t elf_addr;
	if (module->kind != PM_MODULE_FILE || !names->binary ||
	    !pm_binary_module_address(names->binary, module, offset, &elf_addr))
		return NULL;
	if (!names->cfi)
		PM_TRY(pm_cfi_new(names->binary, &names->cfi));
	struct pm_code_range function;
	PM_TRY(pm_cfi_find_function(names->cfi, elf_addr, &function));
	if (!function.size)
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&names->stand_ins, function.elf_addr);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer)
		PM_TRY_ALLOC(entry->pointer = pm_stand_in_make(&symbolizer->arena, module->path,
							       function.elf_addr));
	*out = (struct pm_name){ entry->pointer, entry->pointer, elf_addr - function.elf_addr,
				 true };
	return NULL;
}

struct pm_error *pm_symbolizer_name(struct pm_symbolizer *symbolizer,
				    const struct pm_module *module, uint64_t offset,
				    struct pm_name *out)
{
	struct module_names *names;
	PM_TRY(names_of(symbolizer, module, &names));
	if (PM_UNLIKELY(!names->has_lists))
		PM_TRY(load_lists(symbolizer, module, names));
	*out = find_symbol(names, module, offset);
	return out->system_name ? pm_symbolizer_demangle(symbolizer, out->system_name, &out->name) :
				  find_stand_in(symbolizer, names, module, offset, out);
}

struct pm_error *pm_symbolizer_source(struct pm_symbolizer *symbolizer,
				      const struct pm_module *module, uint64_t offset,
				      const struct pm_source_stack **out)
{
	struct module_names *names;
	PM_TRY(names_of(symbolizer, module, &names));
	*out = &symbolizer->stack;
	symbolizer->stack.depth = 0;
	uint64_t elf_addr;
	if (!names->binary || !pm_binary_module_address(names->binary, module, offset, &elf_addr))
		return NULL;
	return pm_source_lookup(names->binary, elf_addr, &symbolizer->stack);
}
