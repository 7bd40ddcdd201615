#include "rewrite/announcer.h"

#include "base/text.h"
#include "machine/pins.h"
#include "object/kernel/addresses.h"
#include "object/module/host.h"
#include "rewrite/pinner.h"

#include <sys/mman.h>

/* Hidden addresses: mappings are laid out afresh, in the order in which samples hit them. */
#define MOVED_ALIGNMENT (64 * PM_KIB)
#define KSYMBOL_BPF 1
/* The size of every stand-in, since a symbol list has no sizes. */
#define STAND_IN_BYTES (64 * PM_KIB)

static const struct {
	uint64_t start_vaddr;
	uint64_t size;
} regions[PM_REGION_COUNT] = {
	[PM_REGION_LOW] = { 0x10000000, 0xb0000000 },
	[PM_REGION_HIGH] = { UINT64_C(0x100000000000), UINT64_C(0x600000000000) },
	[PM_REGION_KERNEL] = { PM_MOVED_MODULES_VADDR, PM_MOVED_MODULES_BYTES },
};

/** What a reader of the output knows of a process, or of a kernel. */
struct pm_announced_space {
	struct pm_space *space;
	uint64_t announced_ns; /* the time of the latest record about it */
	uint64_t started_ns;
	const struct pm_module *jit_dump;
};

struct announced_thread {
	const char *comm;
	int32_t pid;
	uint64_t announced_ns;
	bool is_newborn; /* its FORK is still to be written */
};

struct pm_announced_module {
	const char *path;
	struct pm_build_id build_id;
	bool has_id_in_mapping;
	struct pm_mapping moved; /* of kernel code; empty until it has a place */
};

static void release_spaces(struct pm_map *spaces)
{
	PM_MAP_EACH(entry, spaces) {
		if (entry->pointer)
			pm_space_release(((struct pm_announced_space *)entry->pointer)->space);
	}
	pm_map_fini(spaces);
}

void pm_announcer_fini(struct pm_announcer *announcer)
{
	release_spaces(&announcer->processes);
	release_spaces(&announcer->kernels);
	pm_map_fini(&announcer->threads);
	pm_map_fini(&announcer->modules);
	pm_namer_fini(&announcer->namer);
	pm_interner_fini(&announcer->stand_in_names);
	PM_VECTOR_FINI(&announcer->stand_ins);
	pm_interner_fini(&announcer->listed_paths);
	pm_interner_fini(&announcer->moved_mappings);
	PM_VECTOR_FINI(&announcer->moved_starts);
	pm_arena_fini(&announcer->arena);
}

/** The state of thread or process @id on the machine at hand; zeros when new. */
static void *state_of(struct pm_announcer *announcer, struct pm_map *states, int32_t id,
		      size_t size)
{
	uint64_t machine = announcer->view->is_guest ? announcer->view->machine_pid + 1U : 0;
	struct pm_map_entry *entry = pm_map_entry(states, machine << 32 | (uint32_t)id);
	if (entry && !entry->pointer)
		entry->pointer = pm_arena_allocate(&announcer->arena, size);
	return entry ? entry->pointer : NULL;
}

static enum pm_cpu_mode mode_of(bool is_guest, bool is_kernel)
{
	if (is_guest)
		return is_kernel ? PM_MODE_GUEST_KERNEL : PM_MODE_GUEST_USER;
	return is_kernel ? PM_MODE_KERNEL : PM_MODE_USER;
}

static struct pm_packer *begin(struct pm_announcer *announcer, uint32_t type, bool is_kernel,
			       unsigned flags)
{
	return pm_rewriter_begin(announcer->rewriter, type,
				 (uint16_t)(mode_of(announcer->view->is_guest, is_kernel) | flags));
}

static struct pm_error *end(struct pm_announcer *announcer)
{
	return pm_rewriter_end_as(announcer->rewriter, announcer->event, &announcer->who);
}

/** Readers take a guest's kernel from its own recording, if that was injected: use its ids. */
static struct pm_error *end_in_kernel(struct pm_announcer *announcer)
{
	const struct pm_view *view = announcer->view;
	if (!view->is_guest || !view->machine_pid)
		return end(announcer);
	PM_MAP_EACH(entry, &announcer->recording->header->ids) {
		const struct pm_id_entry *id = entry->pointer;
		if (id && id->event && id->machine_pid == view->machine_pid) {
			struct pm_record_id who = announcer->who;
			who.id = who.stream_id = entry->key;
			return pm_rewriter_end_as(announcer->rewriter, id->event->index, &who);
		}
	}
	return end(announcer);
}

static struct pm_error *put_task(struct pm_announcer *announcer, uint32_t type, int32_t pid,
				 int32_t tid)
{
	struct pm_packer *body = begin(announcer, type, false,
				       type == PM_RECORD_FORK ? PM_MISC_FORK_SYNTHESIZED : 0);
	const int32_t ids[] = { pid, pid, tid, pid };
	for (size_t i = 0; i < PM_COUNTOF(ids); i++)
		pm_pack_u32(body, (uint32_t)ids[i]);
	pm_pack_u64(body, announcer->who.time_ns);
	return end(announcer);
}

static struct pm_error *announce_name(struct pm_announcer *announcer, int32_t tid, const char *comm,
				      bool is_exec)
{
	int32_t pid = announcer->view->pid;
	struct announced_thread *thread =
		state_of(announcer, &announcer->threads, tid, sizeof(*thread));
	PM_TRY_ALLOC(thread);
	if (thread->comm == comm && thread->pid == pid && !is_exec &&
	    thread->announced_ns <= announcer->who.time_ns)
		return NULL;
	bool is_new = !thread->comm;
	/* Only a FORK makes perf forget which process a thread id belonged to. */
	if (thread->is_newborn || (!is_new && thread->pid != pid && tid != -1))
		PM_TRY(put_task(announcer, PM_RECORD_FORK, pid, tid));
	*thread = (struct announced_thread){ comm, pid, announcer->who.time_ns };
	/* Readers make these names up by themselves. */
	bool is_unnamed = !tid || (comm[0] == ':' && !comm[1 + strspn(comm + 1, "-0123456789")]);
	if (is_unnamed && is_new && !is_exec && (tid || pm_text_equal(comm, "swapper")))
		return NULL;
	struct pm_packer *body =
		begin(announcer, PM_RECORD_COMM, false, is_exec ? PM_MISC_COMM_EXEC : 0);
	pm_pack_u32(body, (uint32_t)pid);
	pm_pack_u32(body, (uint32_t)tid);
	const struct pm_alias alias = pm_disguise_alias(&announcer->disguise, comm);
	pm_pack_padded(body, announcer->options->hashes_names ? alias.text : comm, 8);
	return end(announcer);
}

/** Readers sort by time, so a record that comes late would be ahead of what it relies on. */
static void forget_if_later(const struct pm_announcer *announcer, struct pm_announced_space *known)
{
	if (known->announced_ns > announcer->who.time_ns) {
		pm_space_release(PM_MOVE(known->space));
		known->announced_ns = 0;
	}
}

static const char *hashed_path(struct pm_announcer *announcer, const struct pm_module *module)
{
	const struct pm_alias alias = pm_disguise_alias(&announcer->disguise, module->path);
	const char *name = pm_text_base_name(module->path);
	if (module->kind == PM_MODULE_KERNEL_CODE)
		return pm_arena_string(&announcer->arena, alias.text);
	if (module->kind == PM_MODULE_KERNEL_MODULE)
		return pm_arena_printf(&announcer->arena, "/%s.ko", alias.text);
	return pm_arena_printf(&announcer->arena, "/%s%s", alias.text,
			       strstr(name, ".so") ? ".so" : "");
}

static const char *shown_path(struct pm_announcer *announcer, const struct pm_module *module)
{
	const struct pm_scrub_options *options = announcer->options;
	if (module->kind == PM_MODULE_ANONYMOUS)
		return "//anon";
	if (module->kind == PM_MODULE_VDSO)
		return "[vdso]";
	if (module->kind == PM_MODULE_KERNEL)
		return module->path;
	if (module->kind == PM_MODULE_KERNEL_CODE ? options->hashes_names : options->hashes_paths)
		return hashed_path(announcer, module);
	/* Without the inode, nothing else would tell that the file there is another. */
	if (module->is_path_stale && !pm_text_ends_with(module->path, " (deleted)"))
		return pm_arena_printf(&announcer->arena, "%s (deleted)", module->path);
	return module->path;
}

/** Scrubbing moves the kernel, so only a build id can then match it to the one running here. */
static struct pm_error *find_kernel_id(struct pm_announcer *announcer,
				       const struct pm_module *module, struct pm_build_id *id)
{
	if (!pm_host_runs_kernel_of(module->origin) && !pm_host_may_be_origin(module->origin))
		return NULL;
	struct pm_kernel_names names;
	PM_TRY(pm_binaries_kernel_names(announcer->recording->binaries, module, &names));
	return names.is_running_kernel ? pm_host_kernel_build_id(id) : NULL;
}

/** The output has no inodes and a new date, so only an id can tell a file from a later build. */
static struct pm_error *find_build_id(struct pm_announcer *announcer,
				      const struct pm_module *module, struct pm_build_id *id)
{
	*id = module->build_id;
	if (!id->size && module->kind == PM_MODULE_KERNEL && !module->is_guest)
		return find_kernel_id(announcer, module, id);
	if (id->size || module->kind != PM_MODULE_FILE)
		return NULL;
	/* With the path hashed, nothing but an id can find the file, so even a guess is kept. */
	bool is_hashed = announcer->options->hashes_paths;
	PM_TRY(pm_pinner_choose_id(announcer->recording->binaries, module, is_hashed, id));
	if (is_hashed && (!id->size || pm_pin_is_of_stale_path(id)))
		pm_notes_item(
			announcer->recording->notes, PM_NOTE_WARNING,
			"no symbols can be found for {count} file{s} with a hashed path and no "
			"build id",
			"%s", module->path);
	return NULL;
}

/** Older tools know only the table, which has room for one build at each path. */
static struct pm_error *list_build_id(struct pm_announcer *announcer,
				      const struct pm_module *module,
				      struct pm_announced_module *shown)
{
	const char *path = module->kind == PM_MODULE_KERNEL ? "[kernel.kallsyms]" : shown->path;
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_printf(&key, "%d %u %s", module->is_guest, module->machine_pid, path);
	PM_TRY(pm_buffer_check(&key));
	uint32_t known = pm_interner_count(&announcer->listed_paths);
	uint32_t number;
	PM_TRY(pm_interner_add(&announcer->listed_paths, key.data, key.size, &number));
	/* perf would refuse a file for lacking the build id that it takes a fingerprint for. */
	if (number == known && pm_build_id_is_fingerprint(&shown->build_id)) {
		const struct pm_module written = { .path = path,
						   .is_guest = module->is_guest,
						   .machine_pid = module->machine_pid };
		return pm_pinner_put(announcer->rewriter, &written, &shown->build_id);
	}
	bool is_listed = number == known && !pm_writer_is_pipe(announcer->rewriter->writer);
	/* A vDSO has one name for two word sizes, and the default guest's kernel serves many. */
	shown->has_id_in_mapping = !is_listed || module->kind == PM_MODULE_VDSO ||
				   (module->is_guest && !module->machine_pid);
	if (is_listed)
		pm_rewriter_add_build_id(
			announcer->rewriter,
			&(struct pm_build_id_entry){
				path, shown->build_id,
				module->is_guest ? (int32_t)module->machine_pid : -1,
				mode_of(module->is_guest, pm_module_is_kernel(module)) });
	return NULL;
}

static struct pm_error *describe(struct pm_announcer *announcer, const struct pm_module *module,
				 struct pm_announced_module **out)
{
	struct pm_map_entry *entry = pm_map_entry(&announcer->modules, (uintptr_t)module);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer) {
		struct pm_announced_module shown = { .path = shown_path(announcer, module) };
		PM_TRY_ALLOC(shown.path);
		PM_TRY(find_build_id(announcer, module, &shown.build_id));
		if (shown.build_id.size)
			PM_TRY(list_build_id(announcer, module, &shown));
		entry->pointer = pm_arena_copy(&announcer->arena, &shown, sizeof(shown));
		PM_TRY_ALLOC(entry->pointer);
	}
	*out = entry->pointer;
	return NULL;
}

/** 0 when the region is full. Gaps keep readers from joining neighbours. */
static uint64_t allocate(struct pm_announcer *announcer, enum pm_address_region region,
			 uint64_t size)
{
	uint64_t *used = &announcer->region_used[region];
	if (pm_saturating_add(*used + 2 * MOVED_ALIGNMENT, size) > regions[region].size)
		return 0;
	uint64_t start_vaddr = regions[region].start_vaddr + *used;
	*used += PM_ALIGN_UP(size, MOVED_ALIGNMENT) + MOVED_ALIGNMENT;
	return start_vaddr;
}

/** @mapping is a copy to change. It ends up empty if it cannot be moved. */
static struct pm_error *move_user_mapping(struct pm_announcer *announcer,
					  struct pm_mapping *mapping)
{
	/* In Android's JIT cache the file offset is the address, and would give it away. */
	if (mapping->module->kind == PM_MODULE_FILE && mapping->offset == mapping->start_vaddr) {
		mapping->end_vaddr = mapping->start_vaddr;
		return NULL;
	}
	uint64_t size = mapping->end_vaddr - mapping->start_vaddr;
	bool is_low = mapping->start_vaddr <= UINT32_MAX;
	const uint64_t key[] = { mapping->module->index, mapping->offset, size, is_low };
	uint32_t number;
	PM_TRY(pm_interner_add(&announcer->moved_mappings, key, sizeof(key), &number));
	if (number == announcer->moved_starts.count)
		PM_TRY(PM_VECTOR_PUSH(
			&announcer->moved_starts,
			allocate(announcer, is_low ? PM_REGION_LOW : PM_REGION_HIGH, size)));
	mapping->start_vaddr = announcer->moved_starts.items[number];
	mapping->end_vaddr = mapping->start_vaddr ? mapping->start_vaddr + size : 0;
	return NULL;
}

/** The whole of a kernel module, however others split it. Empty if the region is full. */
static struct pm_mapping kernel_mapping(struct pm_announcer *announcer,
					const struct pm_module *module,
					struct pm_announced_module *shown)
{
	if (!shown->moved.start_vaddr) {
		struct pm_module moved = pm_kernel_moved(module);
		/* Readers find a module by its address, so no two may meet by chance. */
		if (module->kind != PM_MODULE_KERNEL)
			moved.base_vaddr = allocate(announcer, PM_REGION_KERNEL, moved.end_offset);
		if (moved.base_vaddr)
			shown->moved = (struct pm_mapping){ moved.base_vaddr + moved.start_offset,
							    moved.base_vaddr + moved.end_offset,
							    moved.start_offset, module, true };
	}
	return shown->moved;
}

static struct pm_error *put_kernel_symbol(struct pm_announcer *announcer,
					  const struct pm_mapping *mapping, const char *name)
{
	struct pm_packer *body = begin(announcer, PM_RECORD_KSYMBOL, true, 0);
	pm_pack_u64(body, mapping->start_vaddr);
	pm_pack_u32(body, (uint32_t)(mapping->end_vaddr - mapping->start_vaddr));
	pm_pack_u16(body, KSYMBOL_BPF);
	pm_pack_u16(body, 0);
	pm_pack_padded(body, name, 8);
	return end_in_kernel(announcer);
}

static uint64_t file_offset_of(const struct pm_mapping *mapping)
{
	if (mapping->module->kind == PM_MODULE_KERNEL)
		return mapping->start_vaddr - mapping->offset;
	return mapping->module->kind == PM_MODULE_FILE ? mapping->offset : 0;
}

static struct pm_error *put_mapping(struct pm_announcer *announcer,
				    const struct pm_mapping *mapping,
				    const struct pm_announced_module *shown)
{
	const struct pm_module *module = mapping->module;
	if (module->kind == PM_MODULE_KERNEL_CODE)
		return put_kernel_symbol(announcer, mapping, shown->path);
	bool is_kernel = pm_module_is_kernel(module);
	/* Not the module's: a guest that readers know already no longer takes the default's. */
	int32_t kernel_pid = module->is_guest ? (int32_t)announcer->view->machine_pid : -1;
	struct pm_packer *body = begin(announcer, PM_RECORD_MMAP2, is_kernel,
				       (shown->has_id_in_mapping ? PM_MISC_MMAP_BUILD_ID : 0) |
					       (mapping->is_executable ? 0 : PM_MISC_MMAP_DATA));
	pm_pack_u32(body, (uint32_t)(is_kernel ? kernel_pid : announcer->view->pid));
	pm_pack_u32(body, (uint32_t)(is_kernel ? 0 : announcer->view->tid));
	pm_pack_u64(body, mapping->start_vaddr);
	pm_pack_u64(body, mapping->end_vaddr - mapping->start_vaddr);
	pm_pack_u64(body, file_offset_of(mapping));
	const struct pm_build_id id =
		shown->has_id_in_mapping ? shown->build_id : (struct pm_build_id){ 0 };
	pm_buffer_le32(&body->bytes, id.size);
	pm_buffer_bytes(&body->bytes, id.bytes, PM_BUILD_ID_MAX);
	pm_pack_u32(body, mapping->is_executable ? PROT_READ | PROT_EXEC : PROT_READ);
	pm_pack_u32(body, MAP_PRIVATE);
	pm_pack_padded(body, shown->path, 8);
	return is_kernel ? end_in_kernel(announcer) : end(announcer);
}

/** *out_vaddr stays as it is when @offset into the module has no place in the output. */
static struct pm_error *announce_mapping(struct pm_announcer *announcer,
					 const struct pm_mapping *real, uint64_t offset,
					 uint64_t *out_vaddr)
{
	struct pm_announced_module *shown = NULL;
	PM_TRY(describe(announcer, real->module, &shown));
	bool is_kernel = pm_module_is_kernel(real->module);
	struct pm_mapping mapping =
		is_kernel ? kernel_mapping(announcer, real->module, shown) : *real;
	if (!is_kernel && announcer->options->hides_addresses)
		PM_TRY(move_user_mapping(announcer, &mapping));
	uint64_t vaddr = mapping.start_vaddr + offset - mapping.offset;
	if (!pm_mapping_holds(&mapping, vaddr))
		return NULL;
	*out_vaddr = vaddr;
	struct pm_announced_space *known = is_kernel ? announcer->kernel : announcer->user;
	const struct pm_mapping *old = pm_space_find(known->space, vaddr);
	if (old && old->module == mapping.module && pm_mapping_offset(old, vaddr) == offset &&
	    old->is_executable == mapping.is_executable)
		return NULL;
	known->announced_ns = announcer->who.time_ns;
	PM_TRY(pm_space_map(&known->space, &mapping));
	return put_mapping(announcer, &mapping, shown);
}

/** No sample lies in a jitdump, but its mapping is how readers learn of the file. */
static struct pm_error *announce_jit_dump(struct pm_announcer *announcer)
{
	const struct pm_view *view = announcer->view;
	if (view->jit_dump == announcer->user->jit_dump || announcer->options->hides_addresses ||
	    announcer->options->hashes_paths)
		return NULL;
	announcer->user->jit_dump = view->jit_dump;
	const struct pm_mapping *mapping = pm_space_next(view->user, 0);
	while (mapping && mapping->module != view->jit_dump)
		mapping = pm_space_next(view->user, mapping->end_vaddr);
	uint64_t vaddr;
	return mapping ? announce_mapping(announcer, mapping, mapping->offset, &vaddr) : NULL;
}

struct pm_error *pm_announcer_thread(struct pm_announcer *announcer, const struct pm_item *item)
{
	const struct pm_view *view = announcer->view = item->view;
	announcer->event = item->record->event->index;
	announcer->who = pm_record_id(item->record);
	struct pm_announced_space *user = announcer->user =
		state_of(announcer, &announcer->processes, view->pid, sizeof(*user));
	announcer->kernel = state_of(announcer, &announcer->kernels, 0, sizeof(*user));
	PM_TRY_ALLOC(user && announcer->kernel);
	forget_if_later(announcer, user);
	forget_if_later(announcer, announcer->kernel);
	bool is_new_program = view->started_ns > user->started_ns;
	if (is_new_program) {
		pm_space_release(user->space);
		*user = (struct pm_announced_space){ .started_ns = view->started_ns };
	}
	if (view->tid != view->pid)
		PM_TRY(announce_name(announcer, view->pid, view->process_comm, false));
	PM_TRY(announce_name(announcer, view->tid, view->comm, is_new_program));
	return announce_jit_dump(announcer);
}

struct pm_error *pm_announcer_task(struct pm_announcer *announcer, const struct pm_item *item)
{
	const struct pm_record *record = item->record;
	struct pm_task_record task;
	if (!pm_record_task(record, &task) || !record->time_ns || !record->event)
		return NULL;
	announcer->view = item->view;
	announcer->event = record->event->index;
	announcer->who = pm_record_id(record);
	struct announced_thread *thread =
		state_of(announcer, &announcer->threads, task.tid, sizeof(*thread));
	struct pm_announced_space *user =
		state_of(announcer, &announcer->processes, task.pid, sizeof(*user));
	PM_TRY_ALLOC(thread && user);
	bool was_announced = thread->comm;
	*thread = (struct announced_thread){ .is_newborn = record->type == PM_RECORD_FORK };
	if (thread->is_newborn || !was_announced)
		return NULL;
	/* A reader may take it for the last thread of its process, and forget the mappings. */
	pm_space_release(PM_MOVE(user->space));
	return put_task(announcer, PM_RECORD_EXIT, task.pid, task.tid);
}

static const struct pm_mapping *mapping_of(const struct pm_view *view, const struct pm_frame *frame)
{
	uint64_t vaddr = frame->vaddr - frame->is_return_address;
	const struct pm_mapping *mapping = pm_space_find(pm_view_space(view, frame->mode), vaddr);
	if (!mapping || mapping->module != frame->module)
		mapping = pm_space_find(view->before_exec, vaddr);
	return mapping && mapping->module == frame->module ? mapping : NULL;
}

bool pm_announcer_is_user_address(const struct pm_announcer *announcer, uint64_t vaddr)
{
	return pm_space_find(announcer->view->user, vaddr) ||
	       !pm_address_may_be_kernels(announcer->recording->origin->architecture, vaddr);
}

static bool may_keep_unmapped(const struct pm_announcer *announcer, const struct pm_frame *frame)
{
	if (announcer->options->hides_addresses || pm_mode_is_kernel(frame->mode) ||
	    frame->mode == PM_MODE_HYPERVISOR)
		return false;
	/* A mapping that has gone since it was announced would lend the address a name. */
	return pm_announcer_is_user_address(announcer, frame->vaddr) &&
	       !pm_space_find(announcer->user->space, frame->vaddr);
}

/**
 * Kernel code whose base is unknown cannot be moved: only its real address tells what it is. So its
 * function is looked up now, and replaced by a *stand-in*: a piece of kernel code with that name,
 * as a BPF program is. Code without a name gets the module NULL.
 */
static struct pm_error *use_stand_in(struct pm_announcer *announcer,
				     const struct pm_module **module, uint64_t *offset)
{
	const struct pm_frame frame = { .module = PM_MOVE(*module), .offset = *offset };
	struct pm_inline_stack found;
	announcer->namer.binaries = announcer->recording->binaries;
	PM_TRY(pm_namer_name(&announcer->namer, &frame, PM_DETAIL_NONE, &found));
	if (!found.frames->name)
		return NULL;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&announcer->stand_in_names, found.frames->system_name, &id));
	if (id == announcer->stand_ins.count) {
		const struct pm_module code = { .path = pm_interner_string(
							&announcer->stand_in_names, id),
						.kind = PM_MODULE_KERNEL_CODE,
						.is_guest = frame.module->is_guest,
						.base_vaddr = PM_MOVED_MODULES_VADDR,
						.end_offset = STAND_IN_BYTES };
		struct pm_module *kept = pm_arena_copy(&announcer->arena, &code, sizeof(code));
		PM_TRY_ALLOC(kept);
		PM_TRY(PM_VECTOR_PUSH(&announcer->stand_ins, kept));
	}
	*module = announcer->stand_ins.items[id];
	*offset = PM_MIN(found.distance, STAND_IN_BYTES - 1);
	return NULL;
}

struct pm_error *pm_announcer_address(struct pm_announcer *announcer, const struct pm_frame *frame,
				      bool is_from_stack, uint64_t *out_vaddr)
{
	const struct pm_mapping *mapping = mapping_of(announcer->view, frame);
	*out_vaddr = 0;
	if (is_from_stack && !(mapping && mapping->is_executable))
		return NULL;
	if (!mapping) {
		*out_vaddr = may_keep_unmapped(announcer, frame) ? frame->vaddr : 0;
		return NULL;
	}
	struct pm_mapping place = *mapping;
	uint64_t offset = pm_mapping_offset(mapping, frame->vaddr - frame->is_return_address);
	if (pm_module_is_kernel(place.module) && !place.module->base_vaddr)
		PM_TRY(use_stand_in(announcer, &place.module, &offset));
	if (place.module)
		PM_TRY(announce_mapping(announcer, &place, offset, out_vaddr));
	*out_vaddr += *out_vaddr && frame->is_return_address;
	return NULL;
}
