/*
 * Remembers unwind rules by module and offset. All threads fill one table of 2 MiB together,
 * and each goes on with one of its own once that is full. A rule depends on its key alone, so what
 * a table happens to hold never shows in a result.
 */
#ifndef PM_RESOLVE_UNWIND_CACHE_H
#define PM_RESOLVE_UNWIND_CACHE_H

#include "resolve/frame.h"
#include "resolve/module_files.h"
#include "resolve/unwind_rule.h"

#include <stdatomic.h>

#define PM_UNWIND_RULE_BITS 15
#define PM_UNWIND_RULE_SLOTS ((size_t)1 << PM_UNWIND_RULE_BITS)
#define PM_UNWIND_ROW_SLOTS 64

struct pm_cached_rule {
	uint64_t offset;
	_Atomic(const struct pm_module *) module; /* NULL in a free slot; set last */
	uint8_t architecture;
	bool is_return_address;
	struct pm_unwind_rule rule;
} __attribute__((aligned(64)));

/** The unwinders of one recording share it. Filled slots never change, so reading takes no lock. */
struct pm_unwind_rules {
	struct pm_cached_rule slots[PM_UNWIND_RULE_SLOTS];
	atomic_size_t count;
};

struct pm_error *pm_unwind_rules_new(struct pm_unwind_rules **out);
void pm_unwind_rules_free(struct pm_unwind_rules *rules);

struct pm_cached_row {
	const struct pm_module *module;
	uint64_t offset;
	bool is_return_address;
	struct pm_cfi_row row;
};

/** Set `files.binaries` and `rules`, and zero the rest. */
struct pm_unwind_cache {
	struct pm_module_files files;
	PM_VECTOR(uint8_t) languages;  /* by module index */
	struct pm_unwind_rules *rules; /* the shared ones, or `own_rules` */
	struct pm_unwind_rules *own_rules;
	struct pm_error *error; /* the first; lookups find no binary, and the caller takes it */
	struct pm_cached_row rows[PM_UNWIND_ROW_SLOTS];
};

void pm_unwind_cache_fini(struct pm_unwind_cache *cache);

/** Call it between samples. */
static inline void pm_unwind_cache_thin_out(struct pm_unwind_cache *cache)
{
	/* A row points into its binary. */
	if (pm_module_files_thin_out(&cache->files))
		memset(cache->rows, 0, sizeof(cache->rows));
}

/** The architecture of @module's binary; unknown when that is missing. */
enum pm_architecture pm_unwind_cache_architecture(struct pm_unwind_cache *cache,
						  const struct pm_module *module);

/** Where @frame stands. Its binary is NULL when that is missing, or is for another processor. */
struct pm_unwind_site pm_unwind_cache_site(struct pm_unwind_cache *cache,
					   const struct pm_register_layout *layout,
					   const struct pm_frame *frame);

/** Whether @module holds a Python interpreter that can write a perf map: 3.12 or later. */
bool pm_unwind_cache_is_python(struct pm_unwind_cache *cache, const struct pm_module *module);

/** Works out a rule that the cache lacks. For pm_unwind_cache_rule() alone. */
struct pm_error *pm_unwind_cache_add(struct pm_unwind_cache *cache,
				     const struct pm_register_layout *layout,
				     const struct pm_frame *frame,
				     const struct pm_unwind_rule **out);

/**
 * Lends the whole row of a frame whose rule is PM_RULE_FULL_ROW, until the next call. It is NULL if
 * the binary has vanished since.
 */
struct pm_error *pm_unwind_cache_row(struct pm_unwind_cache *cache,
				     const struct pm_register_layout *layout,
				     const struct pm_frame *frame, const struct pm_cfi_row **out);

static inline size_t pm_unwind_cache_place(const struct pm_frame *frame)
{
	uint64_t key = frame->offset + ((uint64_t)frame->module->index << 32);
	return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - PM_UNWIND_RULE_BITS);
}

/** Lends the rule of @frame, which has a module, until the next call. */
static inline struct pm_error *pm_unwind_cache_rule(struct pm_unwind_cache *cache,
						    const struct pm_register_layout *layout,
						    const struct pm_frame *frame,
						    const struct pm_unwind_rule **out)
{
	for (size_t i = pm_unwind_cache_place(frame);; i = (i + 1) % PM_UNWIND_RULE_SLOTS) {
		struct pm_cached_rule *slot = &cache->rules->slots[i];
		const struct pm_module *module =
			atomic_load_explicit(&slot->module, memory_order_acquire);
		if (PM_LIKELY(module == frame->module && slot->offset == frame->offset &&
			      slot->is_return_address == frame->is_return_address &&
			      slot->architecture == layout->architecture)) {
			*out = &slot->rule;
			return NULL;
		}
		if (!module)
			return pm_unwind_cache_add(cache, layout, frame, out);
	}
}

#endif
