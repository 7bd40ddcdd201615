#include "trace/coresight/grove.h"

struct pm_error *pm_coresight_grove_open(void **out)
{
	struct pm_coresight_grove *grove = *out = malloc(sizeof(*grove));
	PM_TRY_ALLOC(grove);
	*grove = (struct pm_coresight_grove){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return pm_opencsd_load(&grove->library);
}

void pm_coresight_tree_free(struct pm_coresight_tree *tree)
{
	if (tree)
		pm_coresight_tree_fini(tree);
	free(tree);
}

void pm_coresight_grove_fini(void *untyped_grove)
{
	struct pm_coresight_grove *grove = untyped_grove;
	PM_MAP_EACH(entry, &grove->idle) {
		for (struct pm_coresight_tree *next, *tree = entry->pointer; tree; tree = next) {
			next = tree->next_idle;
			pm_coresight_tree_free(tree);
		}
	}
	pm_map_fini(&grove->idle);
	pthread_mutex_destroy(&grove->lock);
}

static uint64_t key_of(const struct pm_decoding *decoding, const struct pm_coresight_tree *tree)
{
	return (uint64_t)decoding->piece->stream->index << 1 | (tree->take_packet != NULL);
}

struct pm_error *pm_coresight_grove_take(const struct pm_decoding *decoding,
					 const struct pm_coresight_tree *wanted,
					 struct pm_coresight_tree **out)
{
	struct pm_coresight_grove *grove = decoding->shared;
	pthread_mutex_lock(&grove->lock);
	struct pm_map_entry *entry = pm_map_find(&grove->idle, key_of(decoding, wanted));
	struct pm_coresight_tree *tree = *out = entry ? entry->pointer : NULL;
	if (tree)
		entry->pointer = tree->next_idle;
	pthread_mutex_unlock(&grove->lock);
	if (tree)
		return NULL;
	PM_TRY_ALLOC(tree = *out = malloc(sizeof(*tree)));
	*tree = *wanted;
	tree->library = &grove->library;
	tree->setup = &decoding->source->setup;
	tree->cpu = decoding->piece->stream->cpu;
	tree->only_unit = pm_coresight_only_unit(tree->setup, decoding->piece->stream);
	return NULL;
}

void pm_coresight_grove_put(const struct pm_decoding *decoding, struct pm_coresight_tree *tree)
{
	struct pm_coresight_grove *grove = decoding->shared;
	pthread_mutex_lock(&grove->lock);
	struct pm_map_entry *entry = pm_map_entry(&grove->idle, key_of(decoding, tree));
	if (entry) {
		tree->next_idle = entry->pointer;
		entry->pointer = PM_MOVE(tree);
	}
	pthread_mutex_unlock(&grove->lock);
	pm_coresight_tree_free(tree);
}
