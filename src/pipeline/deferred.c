#include "pipeline/deferred.h"

static size_t cost(const struct pm_waiting_sample *sample)
{
	return sizeof(*sample) + sizeof(*sample->block) + sample->entry.record.size;
}

struct pm_error *pm_deferred_add(struct pm_deferred *deferred, const struct pm_batch_entry *entry,
				 uint64_t cookie)
{
	struct pm_map_entry *slot = pm_map_entry(&deferred->by_tid, (uint32_t)entry->view->tid);
	PM_TRY_ALLOC(slot && (slot->pointer ||
			      (slot->pointer = calloc(1, sizeof(struct pm_waiting_list)))));
	struct pm_waiting_list *list = slot->pointer;
	PM_TRY(PM_VECTOR_RESERVE(&list->samples, list->samples.count + 1));
	struct pm_waiting_sample sample = { *entry,
					    pm_block_new(&deferred->pool, entry->record.size),
					    cookie };
	PM_TRY_ALLOC(sample.block);
	sample.entry.record.bytes =
		memcpy(sample.block->bytes, entry->record.bytes, entry->record.size);
	sample.entry.view->references++;
	list->samples.items[list->samples.count++] = sample;
	deferred->waiting_bytes += cost(&sample);
	return NULL;
}

void pm_deferred_take(struct pm_deferred *deferred, int32_t tid, struct pm_waiting_list *out)
{
	struct pm_waiting_list *list = pm_map_pointer(&deferred->by_tid, (uint32_t)tid);
	if (!list)
		return;
	pm_map_remove(&deferred->by_tid, (uint32_t)tid);
	*out = *list;
	free(list);
	PM_VECTOR_EACH(sample, &out->samples)
		deferred->waiting_bytes -= cost(sample);
}

static int compare_age(const void *first, const void *second)
{
	const struct pm_batch_entry *a = &((const struct pm_waiting_sample *)first)->entry;
	const struct pm_batch_entry *b = &((const struct pm_waiting_sample *)second)->entry;
	int order = PM_COMPARE(a->record.time_ns, b->record.time_ns);
	if (!order)
		order = PM_COMPARE(a->view->tid, b->view->tid);
	return order ? order : PM_COMPARE(a->event->index, b->event->index);
}

static void free_lists(struct pm_deferred *deferred)
{
	PM_MAP_EACH(slot, &deferred->by_tid) {
		if (slot->pointer)
			pm_waiting_list_fini(slot->pointer);
		free(slot->pointer);
	}
	pm_map_fini(&deferred->by_tid);
	deferred->waiting_bytes = 0;
}

struct pm_error *pm_deferred_take_all(struct pm_deferred *deferred, struct pm_waiting_list *out)
{
	PM_MAP_EACH(slot, &deferred->by_tid) {
		struct pm_waiting_list *list = slot->pointer;
		PM_TRY(PM_VECTOR_RESERVE(&out->samples, out->samples.count + list->samples.count));
		PM_VECTOR_EACH(sample, &list->samples)
			out->samples.items[out->samples.count++] = *sample;
		list->samples.count = 0;
	}
	free_lists(deferred);
	PM_VECTOR_SORT(&out->samples, compare_age);
	return NULL;
}

void pm_waiting_list_fini(struct pm_waiting_list *list)
{
	PM_VECTOR_EACH(sample, &list->samples) {
		pm_block_release(sample->block);
		pm_view_release(sample->entry.view);
	}
	PM_VECTOR_FINI(&list->samples);
}

void pm_deferred_fini(struct pm_deferred *deferred)
{
	free_lists(deferred);
	pm_block_pool_fini(&deferred->pool);
}
