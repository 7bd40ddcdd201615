#include "resolve/frame_use_cache.h"

#include "base/map.h"
#include "base/parallel.h"
#include "resolve/jit.h"

/* Of all binaries together. Maps take half as much address space, and memory only where used. */
#define MAX_MAPPED_CODE_BYTES (512 * PM_MIB)
#define MAX_MAPS 4096
/* How far around an address its answer is spread at once. */
#define MAX_SPREAD 1024
#define FUNCTION_GRAIN 32
/* Of the word for an answer. The module has the rest. */
#define USE_BITS 3
#define OFFSET_BITS 36

struct pm_frame_use_maps {
	pthread_mutex_t lock;
	struct pm_map by_binary; /* struct shared_map */
	uint64_t code_bytes;
};

struct shared_map {
	uint64_t size;
	_Atomic uint8_t bits[];
};

struct pm_error *pm_frame_use_maps_new(struct pm_frame_use_maps **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	pthread_mutex_init(&(*out)->lock, NULL);
	return NULL;
}

void pm_frame_use_maps_free(struct pm_frame_use_maps *maps)
{
	if (!maps)
		return;
	PM_MAP_EACH(entry, &maps->by_binary)
		free(entry->pointer);
	pm_map_fini(&maps->by_binary);
	pthread_mutex_destroy(&maps->lock);
	free(maps);
}

void pm_frame_use_cache_fini(struct pm_frame_use_cache *cache)
{
	pm_module_files_fini(&cache->files);
	PM_VECTOR_FINI(&cache->modules);
	pm_error_free(cache->error);
}

/** The first to ask for the map of @binary says how many offsets it is to have. */
static struct pm_error *find_map(struct pm_frame_use_maps *maps, const struct pm_binary *binary,
				 uint64_t size, struct pm_frame_use_map *out)
{
	if (maps->by_binary.count == MAX_MAPS && !pm_map_find(&maps->by_binary, (uintptr_t)binary))
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&maps->by_binary, (uintptr_t)binary);
	PM_TRY_ALLOC(entry);
	struct shared_map *map = entry->pointer;
	if (!map) {
		size = PM_MIN(PM_ALIGN_UP(size, 4), MAX_MAPPED_CODE_BYTES - maps->code_bytes);
		PM_TRY_ALLOC(entry->pointer = map = calloc(1, sizeof(*map) + size / 2));
		map->size = size;
		maps->code_bytes += size;
	}
	*out = (struct pm_frame_use_map){ { map->bits, map->bits + map->size / 4 }, map->size };
	return NULL;
}

static struct pm_error *open_map(struct pm_frame_use_cache *cache, const struct pm_frame *frame,
				 const struct pm_unwind_site *site)
{
	struct pm_module_uses *uses = &cache->modules.items[frame->module->index];
	struct pm_section segment;
	if (uses->has_asked_for_map || !pm_binary_bytes_at(site->binary, site->elf_addr, &segment))
		return NULL;
	uses->has_asked_for_map = true;
	return PM_LOCKED(&cache->maps->lock, find_map(cache->maps, site->binary,
						      frame->offset + segment.size, &uses->map));
}

static struct pm_error *meet_module(struct pm_frame_use_cache *cache,
				    const struct pm_module *module)
{
	if (module->index >= cache->modules.count)
		PM_TRY(PM_VECTOR_RESIZE(&cache->modules, module->index + 1));
	struct pm_module_uses *uses = &cache->modules.items[module->index];
	struct pm_module_file file = { 0 };
	uses->is_known = true;
	if (pm_jit_may_name(module))
		uses->use_without_binary = PM_FRAME_GENERATED;
	else
		PM_TRY(pm_module_files_find(&cache->files, module, &file));
	if (!file.binary)
		return NULL;
	const struct pm_binary_facts *facts = pm_binary_facts(file.binary);
	const struct pm_register_layout *layout =
		pm_register_layout(facts->architecture, !facts->is_64_bit);
	if (layout && layout->word_size && layout->architecture == facts->architecture)
		uses->layout = layout;
	return NULL;
}

struct pm_unwind_site pm_frame_use_cache_site(struct pm_frame_use_cache *cache,
					      const struct pm_frame *frame)
{
	const struct pm_module *module = frame->code ? NULL : frame->module;
	if (module && !pm_module_uses(cache, module)->is_known)
		cache->error = pm_error_first(cache->error, meet_module(cache, module));
	const struct pm_register_layout *layout = pm_module_uses(cache, module)->layout;
	struct pm_module_file file = { 0 };
	if (module && layout)
		cache->error = pm_error_first(cache->error,
					      pm_module_files_find(&cache->files, module, &file));
	struct pm_unwind_site site = { layout, file.binary, file.cfi, 0, frame->is_return_address };
	if (site.binary &&
	    !pm_binary_module_address(site.binary, module, frame->offset, &site.elf_addr))
		site.binary = NULL;
	return site;
}

struct pm_code_range pm_frame_use_cache_function(struct pm_frame_use_cache *cache,
						 const struct pm_frame *frame,
						 const struct pm_unwind_site *site)
{
	uint64_t hash = pm_hash_pair(frame->module->index, frame->offset / FUNCTION_GRAIN);
	struct pm_function_slot *slot = &cache->functions[hash >> (64 - PM_FUNCTION_SLOT_BITS)];
	if (slot->module == frame->module && pm_code_range_holds(slot->function, site->elf_addr))
		return slot->function;
	slot->module = frame->module;
	/* Symbols may overlap, so only what the tables say holds for other addresses too. */
	slot->function = pm_cfi_find_function(site->cfi, site->elf_addr);
	return slot->function.size ? slot->function : pm_site_function(site, site->elf_addr);
}

static void fill(const struct pm_frame_use_map *map, bool is_return_address, uint64_t start,
		 uint64_t end, enum pm_frame_use use)
{
	end = PM_MIN(end, map->size);
	for (uint64_t offset = start; offset < end;) {
		_Atomic uint8_t *byte = &map->bits[is_return_address][offset / 4];
		if (offset % 4 == 0 && end - offset >= 4) {
			atomic_store_explicit(byte, (uint8_t)(use * 0x55), memory_order_relaxed);
			offset += 4;
		} else {
			atomic_fetch_or_explicit(byte, (uint8_t)(use << (offset % 4 * 2)),
						 memory_order_relaxed);
			offset++;
		}
	}
}

static void remember(const struct pm_frame_use_map *map, const struct pm_frame *frame,
		     uint64_t elf_addr, struct pm_code_range alike, enum pm_frame_use use)
{
	fill(map, frame->is_return_address, frame->offset, frame->offset + 1, use);
	if (!pm_code_range_holds(alike, elf_addr) ||
	    (frame->is_return_address && use != PM_FRAME_LINKED))
		return;
	uint64_t before = elf_addr - alike.elf_addr;
	uint64_t start = frame->offset - PM_MIN(PM_MIN(before, MAX_SPREAD), frame->offset);
	uint64_t end = frame->offset + PM_MIN(alike.size - before, MAX_SPREAD);
	fill(map, false, start, end, use);
	/* The last byte may lie before another function's start, and that may be planted. */
	if (use == PM_FRAME_LINKED)
		fill(map, true, start, end - 1, use);
}

static enum pm_frame_use use_of_named_code(const struct pm_frame *frame)
{
	struct pm_cfi_row row;
	if (!frame->code->details || !pm_frame_code_row(frame, &row))
		return PM_FRAME_GENERATED;
	const struct pm_register_layout *layout =
		pm_register_layout(frame->code->module->origin->architecture, false);
	return layout && layout->word_size ? pm_frame_use_of_row(layout, &row) : PM_FRAME_GENERATED;
}

static enum pm_frame_use work_out(struct pm_frame_use_cache *cache, const struct pm_frame *frame)
{
	const struct pm_unwind_site site = pm_frame_use_cache_site(cache, frame);
	const struct pm_module_uses *uses = pm_module_uses(cache, frame->module);
	if (!site.binary)
		return uses->use_without_binary;
	struct pm_code_range alike;
	enum pm_frame_use use = pm_frame_use_at(&site, &alike);
	cache->error = pm_error_first(cache->error, open_map(cache, frame, &site));
	if (use != PM_FRAME_UNKNOWN && use <= PM_FRAME_OVERWRITTEN)
		remember(&uses->map, frame, site.elf_addr, alike, use);
	return use;
}

enum pm_frame_use pm_frame_use_cache_add(struct pm_frame_use_cache *cache,
					 const struct pm_frame *frame)
{
	if (frame->code)
		return use_of_named_code(frame);
	const struct pm_module_uses *uses = pm_module_uses(cache, frame->module);
	if (!frame->module || (uses->is_known && !uses->layout))
		return uses->use_without_binary;
	uint64_t module = (uint64_t)frame->module->index + 1;
	if (frame->offset >> OFFSET_BITS || module >> (63 - OFFSET_BITS - USE_BITS))
		return work_out(cache, frame);
	uint64_t question = (module << OFFSET_BITS | frame->offset) << 1 | frame->is_return_address;
	uint64_t *answer = &cache->answers[pm_hash_u64(question) >> (64 - PM_FRAME_USE_SLOT_BITS)];
	if (*answer >> USE_BITS != question)
		*answer = question << USE_BITS | work_out(cache, frame);
	return (enum pm_frame_use)(*answer % (1 << USE_BITS));
}
