/*
 * Remembers the enum pm_frame_use of frames, for one thread. Every frame of a chain is asked about,
 * so the usual answers lie in maps with two bits for each byte of a binary, which threads fill
 * together. An answer depends on its address alone, so what a map holds never shows in a result.
 */
#ifndef PM_RESOLVE_FRAME_USE_CACHE_H
#define PM_RESOLVE_FRAME_USE_CACHE_H

#include "resolve/frame.h"
#include "resolve/frame_use.h"
#include "resolve/module_files.h"

#include <stdatomic.h>

#define PM_FRAME_USE_SLOT_BITS 15
#define PM_FUNCTION_SLOT_BITS 13

/** The maps of one recording. */
struct pm_frame_use_maps;

struct pm_error *pm_frame_use_maps_new(struct pm_frame_use_maps **out);
void pm_frame_use_maps_free(struct pm_frame_use_maps *maps);

struct pm_frame_use_map {
	_Atomic uint8_t *bits[2]; /* by file offset: for sampled addresses, and return addresses */
	uint64_t size;
};

struct pm_module_uses {
	struct pm_frame_use_map map;
	bool has_asked_for_map;
	bool is_known;
	uint8_t use_without_binary;
	const struct pm_register_layout *layout; /* NULL when there is no binary to read */
};

struct pm_function_slot {
	const struct pm_module *module;
	struct pm_code_range function;
};

/** Set `files.binaries` and `maps`, and zero the rest. */
struct pm_frame_use_cache {
	struct pm_module_files files;
	struct pm_frame_use_maps *maps;
	struct pm_error *error; /* the first; lookups answer "unknown", and the caller takes it */
	PM_VECTOR(struct pm_module_uses) modules; /* by index */
	/* The answers that no map has room for, each in one word with its question. */
	uint64_t answers[1 << PM_FRAME_USE_SLOT_BITS];
	struct pm_function_slot functions[1 << PM_FUNCTION_SLOT_BITS];
};

void pm_frame_use_cache_fini(struct pm_frame_use_cache *cache);

/** Where @frame stands. Its binary is NULL when it has none that can be read. */
struct pm_unwind_site pm_frame_use_cache_site(struct pm_frame_use_cache *cache,
					      const struct pm_frame *frame);
/** The function that holds @frame, whose @site has a binary. */
struct pm_code_range pm_frame_use_cache_function(struct pm_frame_use_cache *cache,
						 const struct pm_frame *frame,
						 const struct pm_unwind_site *site);
/** Works out what the maps do not say. For pm_frame_use_of() alone. */
enum pm_frame_use pm_frame_use_cache_add(struct pm_frame_use_cache *cache,
					 const struct pm_frame *frame);

/** @offset lies within @map. PM_FRAME_UNKNOWN also where nobody has asked yet. */
static inline enum pm_frame_use pm_frame_use_at_offset(const struct pm_frame_use_map *map,
						       uint64_t offset, bool is_return_address)
{
	unsigned bits = atomic_load_explicit(&map->bits[is_return_address][offset / 4],
					     memory_order_relaxed);
	return bits >> (offset % 4 * 2) & 3;
}

/** All zeros until some frame of @module, which may be NULL, has been asked about. */
static inline const struct pm_module_uses *pm_module_uses(const struct pm_frame_use_cache *cache,
							  const struct pm_module *module)
{
	static const struct pm_module_uses none = { 0 };
	return PM_LIKELY(module && module->index < cache->modules.count) ?
		       &cache->modules.items[module->index] :
		       &none;
}

/** PM_FRAME_UNKNOWN where no map has the answer. */
static inline enum pm_frame_use pm_frame_use_if_mapped(const struct pm_frame_use_cache *cache,
						       const struct pm_frame *frame)
{
	const struct pm_frame_use_map *map = &pm_module_uses(cache, frame->module)->map;
	return PM_LIKELY(frame->offset < map->size) ?
		       pm_frame_use_at_offset(map, frame->offset, frame->is_return_address) :
		       PM_FRAME_UNKNOWN;
}

static inline enum pm_frame_use pm_frame_use_of(struct pm_frame_use_cache *cache,
						const struct pm_frame *frame)
{
	enum pm_frame_use use = pm_frame_use_if_mapped(cache, frame);
	return PM_LIKELY(use != PM_FRAME_UNKNOWN) ? use : pm_frame_use_cache_add(cache, frame);
}

#endif
