#include "resolve/unwind_cache.h"

#include "base/memory.h"
#include "object/unwind_tables.h"

#include <sys/mman.h>

/* A table this full is given up: hot addresses are back at once, and probes stay short. */
#define MAX_RULES (PM_UNWIND_RULE_SLOTS / 4 * 3)
#define RULES_OF_A_BUSY_TABLE 32

enum language { LANGUAGE_UNKNOWN, LANGUAGE_PYTHON, LANGUAGE_OTHER };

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
	pm_module_files_fini(&cache->files);
	PM_VECTOR_FINI(&cache->languages);
	pm_unwind_rules_free(cache->own_rules);
	pm_error_free(cache->error);
}

/** Runtimes that keep code from being both writable and executable map it from a memory file. */
static bool is_generated_code(const struct pm_module *module)
{
	return module->kind == PM_MODULE_ANONYMOUS || strncmp(module->path, "/memfd:", 7) == 0;
}

static struct pm_module_file find_file(struct pm_unwind_cache *cache,
				       const struct pm_module *module)
{
	struct pm_module_file file = { 0 };
	if (!cache->error)
		cache->error = pm_module_files_find(&cache->files, module, &file);
	return file;
}

enum pm_architecture pm_unwind_cache_architecture(struct pm_unwind_cache *cache,
						  const struct pm_module *module)
{
	const struct pm_binary *binary = find_file(cache, module).binary;
	return binary ? pm_binary_facts(binary)->architecture : PM_ARCH_UNKNOWN;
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

struct pm_unwind_site pm_unwind_cache_site(struct pm_unwind_cache *cache,
					   const struct pm_register_layout *layout,
					   const struct pm_frame *frame)
{
	const struct pm_module_file file = find_file(cache, frame->module);
	uint64_t elf_addr;
	if (!file.binary || pm_binary_facts(file.binary)->architecture != layout->architecture ||
	    !pm_binary_module_address(file.binary, frame->module, frame->offset, &elf_addr))
		return (struct pm_unwind_site){ 0 };
	return (struct pm_unwind_site){ layout, file.binary, file.cfi, elf_addr,
					frame->is_return_address };
}

bool pm_unwind_cache_is_python(struct pm_unwind_cache *cache, const struct pm_module *module)
{
	struct pm_binary *binary = find_file(cache, module).binary;
	if (binary && module->index >= cache->languages.count)
		cache->error = PM_VECTOR_RESIZE(&cache->languages, module->index + 1);
	if (!binary || cache->error)
		return false;
	uint8_t *language = &cache->languages.items[module->index];
	uint64_t elf_addr;
	if (*language == LANGUAGE_UNKNOWN)
		*language =
			pm_binary_symbol_value(binary, "PyUnstable_PerfMapState_Init", &elf_addr) ?
				LANGUAGE_PYTHON :
				LANGUAGE_OTHER;
	return *language == LANGUAGE_PYTHON;
}

static struct pm_error *make_rule(struct pm_unwind_cache *cache,
				  const struct pm_register_layout *layout,
				  const struct pm_frame *frame, struct pm_unwind_rule *out,
				  struct pm_cfi_row *out_row)
{
	const struct pm_unwind_site site = pm_unwind_cache_site(cache, layout, frame);
	if (site.binary)
		*out = pm_unwind_rule_at(&site, out_row);
	if (!site.binary || (out->kind == PM_RULE_NONE && frame->module->kind == PM_MODULE_VDSO))
		*out = rule_without_binary(frame->module);
	return PM_MOVE(cache->error);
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
		*out = NULL;
		PM_TRY(make_rule(cache, layout, frame, &rule, &slot->row));
		if (rule.kind == PM_RULE_NO_BINARY)
			return NULL;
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
