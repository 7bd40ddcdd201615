#include "machine/catalog.h"

#include "base/text.h"
#include "machine/pins.h"
#include "object/module/host.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#define KERNEL_PATH "[kernel.kallsyms]"

struct pm_path_entry {
	struct pm_build_id id;
	bool is_ambiguous;	   /* the table lists several builds at this path */
	struct pm_module *waiting; /* the last module that relies on the table for its id */
};

static struct pm_error *path_entry(struct pm_catalog *catalog, bool is_guest, uint32_t machine_pid,
				   const char *path, struct pm_path_entry **out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_u8(&key, is_guest);
	pm_buffer_le32(&key, is_guest ? machine_pid : 0);
	pm_buffer_text(&key, path);
	PM_TRY(pm_buffer_check(&key));
	uint32_t id;
	PM_TRY(pm_interner_add(&catalog->paths, key.data, key.size, &id));
	PM_TRY(PM_VECTOR_RESIZE(&catalog->by_path, pm_interner_count(&catalog->paths)));
	*out = &catalog->by_path.items[id];
	return NULL;
}

static bool is_file_at_path(const struct pm_module *module)
{
	struct stat status;
	return stat(module->path, &status) == 0 && status.st_ino == module->inode &&
	       status.st_dev == makedev(module->device_major, module->device_minor);
}

static void apply_pin(struct pm_module *module, struct pm_build_id id)
{
	module->is_pinned = true;
	module->is_path_stale = pm_pin_is_of_stale_path(&id);
	module->build_id = module->is_path_stale ? (struct pm_build_id){ 0 } : id;
}

static struct pm_error *give_id(struct pm_catalog *catalog, struct pm_module *module,
				const struct pm_path_entry *entry)
{
	if (module->is_pinned)
		return NULL;
	if (!entry->is_ambiguous) {
		enum pm_namesake namesake = PM_NO_NAMESAKE;
		if (entry->id.size)
			PM_TRY(pm_host_find_namesake(module, &entry->id, &namesake));
		if (namesake == PM_NO_NAMESAKE)
			module->build_id = entry->id;
		else if (namesake == PM_OLDER_NAMESAKE)
			module->doubted_id = entry->id;
		return NULL;
	}
	module->build_id = (struct pm_build_id){ 0 };
	module->is_path_stale = !is_file_at_path(module);
	if (module->is_path_stale)
		pm_notes_item(
			catalog->notes, PM_NOTE_WARNING,
			"several builds ran from one path, and the recording does not say which "
			"is which (record with --buildid-mmap)",
			"%s", module->path);
	return NULL;
}

/** The table may call the kernel by the path of its vmlinux. */
static bool names_kernel_image(const struct pm_build_id_entry *entry)
{
	if (!pm_mode_is_kernel(entry->mode) || strstr(pm_text_base_name(entry->path), ".ko"))
		return false;
	return strstr(entry->path, "kernel.kallsyms") || entry->path[0] == '/' ||
	       strstr(entry->path, "vmlinux");
}

struct pm_error *pm_catalog_take_build_ids(struct pm_catalog *catalog)
{
	while (catalog->build_ids_taken < catalog->header->build_ids.count) {
		const struct pm_build_id_entry *listed =
			&catalog->header->build_ids.items[catalog->build_ids_taken++];
		struct pm_path_entry *entry;
		PM_TRY(path_entry(catalog, pm_mode_is_guest(listed->mode),
				  (uint32_t)listed->machine_pid,
				  names_kernel_image(listed) ? KERNEL_PATH : listed->path, &entry));
		if (!listed->id.size || entry->is_ambiguous ||
		    pm_build_id_matches(&entry->id, &listed->id))
			continue;
		entry->is_ambiguous = entry->id.size != 0;
		entry->id = listed->id;
		if (pm_pin_has_name(listed)) {
			if (entry->waiting && !entry->waiting->is_pinned)
				apply_pin(entry->waiting, entry->id);
			continue;
		}
		for (struct pm_module *module = entry->waiting; module;
		     module = catalog->earlier_at_path.items[module->index])
			PM_TRY(give_id(catalog, module, entry));
	}
	return NULL;
}

static struct pm_error *find_listing(struct pm_catalog *catalog, const struct pm_module *module,
				     bool is_32_bit_process, struct pm_path_entry **out)
{
	const char *path = module->kind == PM_MODULE_KERNEL ? KERNEL_PATH : module->path;
	enum pm_architecture architecture = catalog->origin->architecture;
	if (module->kind == PM_MODULE_VDSO && is_32_bit_process && architecture != PM_ARCH_I386 &&
	    architecture != PM_ARCH_ARM)
		path = "[vdso32]";
	return path_entry(catalog, module->is_guest, module->machine_pid, path, out);
}

static struct pm_error *look_for_pin(struct pm_catalog *catalog, struct pm_module *module)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_pin_put_name(module, &name);
	const char *text = pm_buffer_string(&name);
	PM_TRY(pm_buffer_check(&name));
	struct pm_path_entry *entry;
	PM_TRY(path_entry(catalog, module->is_guest, module->machine_pid, text, &entry));
	entry->waiting = module;
	if (entry->id.size)
		apply_pin(module, entry->id);
	return NULL;
}

/** perf 6.17 gave every kernel module the id of the first. */
static struct pm_error *distrust_shared_id(struct pm_catalog *catalog, struct pm_module *module)
{
	struct pm_map_entry *entry =
		pm_map_entry(&catalog->kernel_module_ids,
			     pm_hash_bytes(&module->build_id, sizeof(module->build_id)));
	PM_TRY_ALLOC(entry);
	const struct pm_module *first = entry->pointer;
	if (!first) {
		entry->pointer = module;
	} else if (!pm_text_equal(first->path, module->path)) {
		module->build_id = (struct pm_build_id){ 0 };
		pm_notes_count(catalog->notes, PM_NOTE_DAMAGE, 1,
			       "ignored the build id of {count} kernel module{s}: it is another's");
	}
	return NULL;
}

static bool are_different_files(const struct pm_module *a, const struct pm_module *b)
{
	/* The recorder's list of a running process has no generations. */
	bool has_generations = a->inode_generation && b->inode_generation;
	return a->inode && b->inode && a->device_major == b->device_major &&
	       a->device_minor == b->device_minor &&
	       (a->inode != b->inode ||
		(has_generations && a->inode_generation != b->inode_generation));
}

static struct pm_error *identify(struct pm_catalog *catalog, struct pm_module *module,
				 bool is_32_bit_process)
{
	if (module->kind == PM_MODULE_KERNEL_MODULE && module->build_id.size)
		PM_TRY(distrust_shared_id(catalog, module));
	if (pm_build_id_is_fingerprint(&module->build_id))
		apply_pin(module, module->build_id);
	if (module->build_id.size || module->is_pinned || module->kind == PM_MODULE_ANONYMOUS ||
	    module->kind == PM_MODULE_KERNEL_CODE)
		return NULL;
	PM_TRY(look_for_pin(catalog, module));
	if (module->is_pinned)
		return NULL;
	struct pm_path_entry *entry;
	PM_TRY(find_listing(catalog, module, is_32_bit_process, &entry));
	struct pm_module *earlier = entry->waiting;
	catalog->earlier_at_path.items[module->index] = earlier;
	entry->waiting = module;
	PM_TRY(give_id(catalog, module, entry));
	if (earlier && earlier->build_id.size && module->build_id.size &&
	    are_different_files(earlier, module))
		pm_notes_item(catalog->notes, PM_NOTE_WARNING,
			      "several files ran from one path and perf stored one build id for "
			      "all, so names are wrong if they differ (record with --buildid-mmap)",
			      "%s", module->path);
	return NULL;
}

static void put_key(struct pm_buffer *key, const struct pm_module *module, bool is_32_bit_process)
{
	pm_buffer_bytes(key, module->path, strlen(module->path) + 1);
	pm_buffer_u8(key, (uint8_t)module->kind);
	pm_buffer_u8(key, module->is_guest);
	pm_buffer_le32(key, module->machine_pid);
	if (pm_module_is_kernel(module))
		pm_buffer_le64(key, module->base_vaddr);
	if (module->kind == PM_MODULE_VDSO)
		pm_buffer_u8(key, is_32_bit_process);
	if (module->kind == PM_MODULE_FILE) {
		pm_buffer_le32(key, module->device_major);
		pm_buffer_le32(key, module->device_minor);
		pm_buffer_le64(key, module->inode);
		pm_buffer_le64(key, module->inode_generation);
	}
	pm_buffer_bytes(key, module->build_id.bytes, module->build_id.size);
}

struct pm_error *pm_catalog_module(struct pm_catalog *catalog, const struct pm_module *wanted,
				   bool is_32_bit_process, const struct pm_module **out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	put_key(&key, wanted, is_32_bit_process);
	PM_TRY(pm_buffer_check(&key));
	uint32_t index;
	PM_TRY(pm_interner_add(&catalog->keys, key.data, key.size, &index));
	if (index == catalog->modules.count) {
		struct pm_module *module = pm_arena_copy(&catalog->arena, wanted, sizeof(*wanted));
		PM_TRY_ALLOC(module);
		module->path = pm_interner_string(&catalog->keys, index);
		module->origin = catalog->origin;
		module->index = index;
		PM_TRY(PM_VECTOR_RESIZE(&catalog->ranges, index + 1));
		PM_TRY(PM_VECTOR_RESIZE(&catalog->earlier_at_path, index + 1));
		PM_TRY(PM_VECTOR_PUSH(&catalog->modules, module));
		PM_TRY(identify(catalog, module, is_32_bit_process));
	}
	*out = catalog->last_module = catalog->modules.items[index];
	return NULL;
}

void pm_catalog_cover(struct pm_catalog *catalog, const struct pm_mapping *mapping)
{
	struct pm_module_range *range = &catalog->ranges.items[mapping->module->index];
	const struct pm_module_range added = {
		.base_vaddr = mapping->start_vaddr - mapping->offset,
		.start_offset = mapping->offset,
		.end_offset = pm_saturating_add(mapping->offset,
						mapping->end_vaddr - mapping->start_vaddr),
	};
	if (!range->end_offset)
		*range = added;
	range->base_vaddr = PM_MIN(range->base_vaddr, added.base_vaddr);
	range->start_offset = PM_MIN(range->start_offset, added.start_offset);
	range->end_offset = PM_MAX(range->end_offset, added.end_offset);
}

void pm_catalog_settle(struct pm_catalog *catalog)
{
	PM_VECTOR_EACH(entry, &catalog->modules) {
		struct pm_module *module = *entry;
		const struct pm_module_range *range = &catalog->ranges.items[module->index];
		if (pm_module_is_kernel(module))
			continue;
		module->base_vaddr = range->base_vaddr;
		module->start_offset = range->start_offset;
		module->end_offset = range->end_offset;
	}
}

void pm_catalog_fini(struct pm_catalog *catalog)
{
	pm_interner_fini(&catalog->keys);
	PM_VECTOR_FINI(&catalog->modules);
	PM_VECTOR_FINI(&catalog->ranges);
	pm_map_fini(&catalog->kernel_module_ids);
	pm_interner_fini(&catalog->paths);
	PM_VECTOR_FINI(&catalog->by_path);
	PM_VECTOR_FINI(&catalog->earlier_at_path);
	pm_arena_fini(&catalog->arena);
}
