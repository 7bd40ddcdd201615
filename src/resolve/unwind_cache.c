#include "resolve/unwind_cache.h"

#include "base/memory.h"
#include "object/unwind_tables.h"

#include <sys/mman.h>

/* A table this full is given up: hot addresses are back at once, and probes stay short. */
#define MAX_RULES (PM_UNWIND_RULE_SLOTS / 4 * 3)
#define RULES_OF_A_BUSY_TABLE 32

struct known_module {
	struct pm_binary *binary; /* NULL when it is missing */
	struct pm_cfi *cfi;
	bool knows_language;
	bool is_python;
};

struct pm_error *pm_unwind_rules_new(struct pm_unwind_rules **out)
{
	/* Mapped, so that it is aligned and zero, and costs nothing where it is not used. */
	void *rules = mmap(NULL, sizeof(**out), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	PM_TRY_ALLOC(rules != MAP_FAILED);
	*out = rules;
	return NULL;
}

void pm_unwind_rules_free(struct pm_unwind_rules *rules)
{
	if (rules)
		munmap(rules, sizeof(*rules));
}

void pm_unwind_cache_fini(struct pm_unwind_cache *cache)
{
	PM_MAP_EACH(entry, &cache->modules) {
		struct known_module *known = entry->pointer;
		if (known)
			pm_cfi_free(known->cfi);
		free(known);
	}
	pm_map_fini(&cache->modules);
	pm_unwind_rules_free(cache->own_rules);
}

/** Runtimes that keep code from being both writable and executable map it from a memory file. */
static bool is_generated_code(const struct pm_module *module)
{
	return module->kind == PM_MODULE_ANONYMOUS || strncmp(module->path, "/memfd:", 7) == 0;
}

static struct pm_error *open_module(struct pm_binaries *binaries, const struct pm_module *module,
				    struct known_module *known)
{
	if (module->kind != PM_MODULE_FILE && module->kind != PM_MODULE_VDSO)
		return NULL;
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(binaries, module, &found));
	if (!found.binary)
		return NULL;
	PM_TRY(pm_cfi_new(found.binary, &known->cfi));
	known->binary = found.binary;
	return NULL;
}

static struct pm_error *find_module(struct pm_unwind_cache *cache, const struct pm_module *module,
				    struct known_module **out)
{
	struct pm_map_entry *entry = pm_map_entry(&cache->modules, module->index);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer) {
		entry->pointer = calloc(1, sizeof(struct known_module));
		PM_TRY_ALLOC(entry->pointer);
		PM_TRY(open_module(cache->binaries, module, entry->pointer));
	}
	*out = entry->pointer;
	return NULL;
}

static enum pm_architecture architecture_of(const struct known_module *known)
{
	return known->binary ? pm_binary_facts(known->binary)->architecture : PM_ARCH_UNKNOWN;
}

struct pm_error *pm_unwind_cache_architecture(struct pm_unwind_cache *cache,
					      const struct pm_module *module,
					      enum pm_architecture *out)
{
	struct known_module *known;
	PM_TRY(find_module(cache, module, &known));
	*out = architecture_of(known);
	return NULL;
}

/*
 * The vDSO is built with frame pointers, and JIT compilers keep them for profilers. Any other
 * file may not, and following a stale one would hide callers without a sign.
 */
static struct pm_unwind_rule rule_without_binary(const struct pm_module *module)
{
	bool has_chain = module->kind == PM_MODULE_VDSO || is_generated_code(module);
	return (struct pm_unwind_rule){ has_chain ? PM_RULE_FRAME_POINTER : PM_RULE_NO_BINARY };
}

struct pm_error *pm_unwind_cache_site(struct pm_unwind_cache *cache,
				      const struct pm_register_layout *layout,
				      const struct pm_frame *frame, struct pm_unwind_site *out)
{
	struct known_module *known;
	PM_TRY(find_module(cache, frame->module, &known));
	*out = (struct pm_unwind_site){ layout, known->binary, known->cfi, 0,
					frame->is_return_address };
	if (architecture_of(known) != layout->architecture ||
	    !pm_binary_module_address(known->binary, frame->module, frame->offset, &out->elf_addr))
		out->binary = NULL;
	return NULL;
}

struct pm_error *pm_unwind_cache_is_python(struct pm_unwind_cache *cache,
					   const struct pm_module *module, bool *out)
{
	struct known_module *known;
	uint64_t elf_addr;
	PM_TRY(find_module(cache, module, &known));
	if (!known->knows_language)
		known->is_python =
			known->binary &&
			pm_binary_symbol_value(known->binary, "PyUnstable_PerfMapState_Init",
					       &elf_addr);
	known->knows_language = true;
	*out = known->is_python;
	return NULL;
}

static struct pm_error *make_rule(struct pm_unwind_cache *cache,
				  const struct pm_register_layout *layout,
				  const struct pm_frame *frame, struct pm_unwind_rule *out,
				  struct pm_cfi_row *out_row)
{
	struct pm_unwind_site site;
	PM_TRY(pm_unwind_cache_site(cache, layout, frame, &site));
	if (!site.binary) {
		*out = rule_without_binary(frame->module);
		return NULL;
	}
	PM_TRY(pm_unwind_rule_at(&site, out, out_row));
	if (out->kind == PM_RULE_NONE && frame->module->kind == PM_MODULE_VDSO)
		*out = rule_without_binary(frame->module);
	return NULL;
}

static struct pm_error *count_new_rule(struct pm_unwind_cache *cache)
{
	size_t count = ++cache->rules->count;
	if (count == RULES_OF_A_BUSY_TABLE)
		pm_memory_populate(cache->rules, sizeof(*cache->rules));
	if (count < MAX_RULES)
		return NULL;
	if (cache->own_rules)
		memset(cache->own_rules, 0, sizeof(*cache->own_rules));
	else
		PM_TRY(pm_unwind_rules_new(&cache->own_rules));
	cache->rules = cache->own_rules;
	return NULL;
}

/** Other threads pass over a claimed slot. Two may thus add the same rule, which does no harm. */
static struct pm_cached_rule *claim_slot(struct pm_unwind_rules *rules, size_t place)
{
	static const struct pm_module claimed = { 0 };
	for (;; place = (place + 1) % PM_UNWIND_RULE_SLOTS) {
		const struct pm_module *none = NULL;
		struct pm_cached_rule *slot = &rules->slots[place];
		if (!slot->module && atomic_compare_exchange_strong(&slot->module, &none, &claimed))
			return slot;
	}
}

struct pm_error *pm_unwind_cache_add(struct pm_unwind_cache *cache,
				     const struct pm_register_layout *layout,
				     const struct pm_frame *frame,
				     const struct pm_unwind_rule **out)
{
	struct pm_unwind_rule rule;
	struct pm_cfi_row row;
	PM_TRY(make_rule(cache, layout, frame, &rule, &row));
	PM_TRY(count_new_rule(cache));
	struct pm_cached_rule *slot = claim_slot(cache->rules, pm_unwind_cache_place(frame));
	slot->offset = frame->offset;
	slot->architecture = (uint8_t)layout->architecture;
	slot->is_return_address = frame->is_return_address;
	slot->rule = rule;
	atomic_store_explicit(&slot->module, frame->module, memory_order_release);
	*out = &slot->rule;
	return NULL;
}

struct pm_error *pm_unwind_cache_row(struct pm_unwind_cache *cache,
				     const struct pm_register_layout *layout,
				     const struct pm_frame *frame, const struct pm_cfi_row **out)
{
	struct pm_cached_row *slot =
		&cache->rows[pm_unwind_cache_place(frame) % PM_UNWIND_ROW_SLOTS];
	if (slot->module != frame->module || slot->offset != frame->offset ||
	    slot->is_return_address != frame->is_return_address) {
		struct pm_unwind_rule rule;
		slot->module = NULL;
		PM_TRY(make_rule(cache, layout, frame, &rule, &slot->row));
		if (rule.kind != PM_RULE_FULL_ROW)
			return pm_error_new(PM_ECORRUPT, "%s changed while it was being read",
					    frame->module->path);
		slot->module = frame->module;
		slot->offset = frame->offset;
		slot->is_return_address = frame->is_return_address;
	}
	*out = &slot->row;
	return NULL;
}
