#include "perfdata/turns.h"

/* A shorter rest of a file is read before another thread would have started. */
#define LEAST_AHEAD_BYTES (4 * PM_MIB)
/*
 * A slab is large enough that its own thread gets most of it. A small one stays in that thread's
 * cache, but many threads would then spend their time handing the turn on.
 */
#define SLAB_RECORDS 6000
#define MAX_SLAB_BLOCKS 8
/* A block ends with a record that is read again with the next. */
#define SLAB_BYTES_PER_BLOCK (PM_BLOCK_BYTES / 16 * 15)

struct pm_error *pm_turns_start(struct pm_turns *turns, unsigned jobs)
{
	turns->max_slab_bytes = PM_MIN(PM_MAX(jobs, 2), MAX_SLAB_BLOCKS) * SLAB_BYTES_PER_BLOCK;
	return pm_read_ahead_new(&turns->sorter->store, &turns->ahead);
}

void pm_turns_fini(struct pm_turns *turns)
{
	if (!turns->ahead)
		return;
	pm_read_ahead_free(turns->ahead);
	pm_slab_items_clear(&turns->slab, &turns->sorter->store);
	PM_VECTOR_FINI(&turns->slab.list);
	PM_VECTOR_FINI(&turns->reloads);
}

struct pm_error *pm_turns_begin_turn(struct pm_turns *turns, unsigned worker)
{
	turns->worker = worker;
	turns->may_take_slab = true;
	bool is_alone =
		!turns->ahead || (turns->alone_until_off == UINT64_MAX && !turns->reloads.count);
	return is_alone ? NULL : pm_read_ahead_restock(turns->ahead, worker);
}

void pm_turns_leave_file(struct pm_turns *turns)
{
	if (turns->ahead)
		pm_read_ahead_cancel(turns->ahead);
	turns->alone_until_off = 0;
}

struct pm_error *pm_turns_end_input(struct pm_turns *turns)
{
	if (!turns->ahead)
		return NULL;
	pm_read_ahead_cancel(turns->ahead);
	PM_TRY(pm_sorter_list_evicted(turns->sorter, &turns->reloads));
	pm_read_ahead_plan_reloads(turns->ahead, turns->reloads.items, turns->reloads.count);
	return NULL;
}

static bool must_pause(const struct pm_turns *turns)
{
	return !turns->may_take_slab || !pm_read_ahead_is_worth_taking(turns->ahead, turns->worker);
}

static void size_slabs(const struct pm_turns *turns, uint64_t bytes, uint64_t records)
{
	uint64_t wanted = PM_MAX(bytes / PM_MAX(records, 1) * SLAB_RECORDS, PM_BLOCK_BYTES);
	pm_read_ahead_size_slabs(turns->ahead, PM_MIN(wanted, turns->max_slab_bytes));
}

/** False if what is left of the file is not worth it, or can only be read in order. */
static bool plan_slabs(struct pm_turns *turns)
{
	const struct pm_stream *stream = turns->stream;
	const struct pm_file_part rest = {
		stream->input->fd,
		stream->file,
		pm_stream_offset(stream),
		.end_off = PM_MIN(stream->end_offset, stream->input->size),
		.skips_samples = turns->skips_samples,
	};
	if (stream->decoder || stream->has_ended) {
		pm_read_ahead_cancel(turns->ahead);
		return false;
	}
	if (pm_read_ahead_state(turns->ahead) != PM_AHEAD_IDLE)
		return true;
	if (!stream->input->is_seekable || rest.from_off + LEAST_AHEAD_BYTES > rest.end_off)
		return false;
	turns->has_planned = true;
	size_slabs(turns, 0, 0);
	pm_read_ahead_plan_file(turns->ahead, &rest);
	return true;
}

static struct pm_error *take_slab(struct pm_turns *turns)
{
	const struct pm_slab *slab = pm_read_ahead_take(turns->ahead, &turns->slab);
	struct pm_error *error = NULL;
	turns->may_take_slab = false;
	turns->alone_until_off = slab->part.to_off;
	if (slab->first_off == pm_stream_offset(turns->stream)) {
		pm_stream_seek(turns->stream, slab->next_off);
		size_slabs(turns, slab->next_off - slab->first_off, slab->statistics.records);
		error = pm_statistics_add(turns->statistics, &slab->statistics);
	} else {
		pm_slab_items_clear(&turns->slab, &turns->sorter->store);
	}
	pm_read_ahead_give_back(turns->ahead);
	return error;
}

struct pm_error *pm_turns_take_slab(struct pm_turns *turns, enum pm_turn_step *out)
{
	if (!plan_slabs(turns)) {
		turns->alone_until_off = UINT64_MAX;
		*out = PM_TURN_ALONE;
		return NULL;
	}
	*out = must_pause(turns) ? PM_TURN_PAUSES : PM_TURN_TAKEN;
	return *out == PM_TURN_TAKEN ? take_slab(turns) : NULL;
}

bool pm_turns_take_reloads(struct pm_turns *turns)
{
	if (must_pause(turns))
		return false;
	const struct pm_slab *slab = pm_read_ahead_take(turns->ahead, &turns->slab);
	turns->may_take_slab = false;
	for (size_t i = slab->reload_count; i-- && pm_sorter_is_crowded(turns->sorter);)
		pm_run_unload(&turns->sorter->store, slab->reloads[i]);
	pm_read_ahead_give_back(turns->ahead);
	return true;
}
