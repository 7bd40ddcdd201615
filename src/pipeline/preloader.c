#include "pipeline/preloader.h"

#include "base/parallel.h"
#include "object/source.h"
#include "pipeline/worker.h"
#include "resolve/jit_lives.h"

/* So many bytes of samples are read while one of debug info loads. Both should end together. */
#define READ_BYTES_PER_PRELOADED 32
/* So much debug info loads in about the time that the kernel takes to write kallsyms. */
#define BYTES_BESIDE_KALLSYMS (8 * PM_MIB)
#define FILES_BESIDE_KALLSYMS 16

/** A frame in the kernel, and then one in each of some files. */
struct meeting {
	struct pm_preloader *preloader;
	struct pm_frame frames[1 + FILES_BESIDE_KALLSYMS];
	size_t count;
};

void pm_preloader_start(struct pm_preloader *preloader, struct pm_shared_profile *shared,
			const struct pm_recording *recording)
{
	/* The others go on meanwhile, unless they must wait to add to a timeline in order. */
	if (shared->profile->timeline || recording->jobs < 2)
		preloader->what = PM_PRELOAD_NOTHING;
	uint64_t done_bytes;
	uint64_t total_bytes;
	pm_reader_progress(recording->reader, &done_bytes, &total_bytes);
	preloader->shared = shared;
	preloader->spare_bytes = (int64_t)(total_bytes / READ_BYTES_PER_PRELOADED);
}

static bool has_time_for(struct pm_preloader *preloader, uint64_t size)
{
	bool fits = (int64_t)size <= preloader->spare_bytes;
	preloader->spare_bytes -= fits ? (int64_t)size : 0;
	return fits;
}

static struct pm_error *load_file(struct pm_preloader *preloader, const struct pm_frame *frame)
{
	struct pm_found_binary found;
	uint64_t elf_addr;
	PM_TRY(pm_binaries_find(preloader->shared->binaries, frame->module, &found));
	if (!found.binary ||
	    !pm_binary_module_address(found.binary, frame->module, frame->offset, &elf_addr))
		return NULL;
	pm_binary_symbol_at(found.binary, elf_addr);
	if (preloader->what == PM_PRELOAD_DEBUG_INFO &&
	    has_time_for(preloader, pm_source_file_size(found.binary)))
		pm_source_is_available(found.binary);
	return NULL;
}

static bool take_used_file(struct pm_preloader *preloader, struct pm_frame *out)
{
	struct pm_shared_profile *shared = preloader->shared;
	pm_parallel_lock(&shared->lock);
	bool has_one = preloader->files_taken < shared->first_frames.count;
	if (has_one)
		*out = shared->first_frames.items[preloader->files_taken++];
	pthread_mutex_unlock(&shared->lock);
	return has_one;
}

struct pm_error *pm_preload_used_files(struct pm_preloader *preloader)
{
	for (struct pm_frame frame; preloader->what && take_used_file(preloader, &frame);)
		PM_TRY(load_file(preloader, &frame));
	return NULL;
}

/** The innermost one, which is the only one that no later check of the chain can drop. */
static bool find_user_address(const struct pm_batch_entry *entry, uint64_t *out_vaddr)
{
	struct pm_sample sample;
	if (!entry->event || entry->activity || entry->view->before_exec ||
	    !pm_sample_decode(&entry->record, &sample))
		return false;
	*out_vaddr = sample.ip;
	if (sample.mode != PM_MODE_KERNEL)
		return sample.mode == PM_MODE_USER;
	for (size_t i = 1; i < PM_MIN(sample.callchain.count, PM_MAX_STACK_DEPTH); i++) {
		*out_vaddr = pm_words_at(&sample.callchain, i);
		if (pm_words_at(&sample.callchain, i - 1) == PM_CONTEXT_USER)
			return *out_vaddr < PM_CONTEXT_FIRST;
	}
	return false;
}

/** A file whose code a JIT names may never be looked for. */
static void add_if_new_file(struct meeting *meeting, const struct pm_frame *frame)
{
	bool is_new = frame->module && frame->module->kind == PM_MODULE_FILE &&
		      !pm_jit_may_name(frame->module) &&
		      meeting->count < PM_COUNTOF(meeting->frames);
	for (size_t i = 0; is_new && i < meeting->count; i++)
		is_new = meeting->frames[i].module != frame->module;
	if (is_new)
		meeting->frames[meeting->count++] = *frame;
}

static struct pm_error *load_one(void *context, size_t index, unsigned worker PM_UNUSED)
{
	struct meeting *meeting = context;
	const struct pm_frame *frame = &meeting->frames[index];
	struct pm_kernel_names names;
	return index ? load_file(meeting->preloader, frame) :
		       pm_binaries_kernel_names(meeting->preloader->shared->binaries, frame->module,
						&names);
}

struct pm_error *pm_preload_beside_kernel(struct pm_preloader *preloader,
					  const struct pm_item *item)
{
	if (!preloader->what || atomic_exchange(&preloader->has_met_kernel, true))
		return NULL;
	struct meeting meeting = { preloader, .count = 1 };
	PM_TRY(pm_item_leaf(item, &meeting.frames[0]));
	if (!meeting.frames[0].module || meeting.frames[0].module->kind != PM_MODULE_KERNEL)
		return NULL;
	PM_VECTOR_EACH(entry, &item->worker->batch.entries) {
		struct pm_frame frame;
		uint64_t vaddr;
		if (!find_user_address(entry, &vaddr))
			continue;
		pm_resolver_place_coming(&item->worker->resolver, entry->view, vaddr, &frame);
		add_if_new_file(&meeting, &frame);
	}
	preloader->spare_bytes += BYTES_BESIDE_KALLSYMS;
	return pm_parallel_for(2, meeting.count, load_one, &meeting);
}
