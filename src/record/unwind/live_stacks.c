#include "record/unwind/live_stacks.h"

#include "machine/machines.h"
#include "perfdata/sections.h"
#include "perfdata/stream.h"
#include "record/unwind/backlog.h"
#include "record/unwind/live_unwinder.h"
#include "record/unwind/stack_copy.h"

#include <sys/utsname.h>

/* Start-up code has no frame pointers even where the program has. */
#define BULK_ALLOWANCE (2 * PM_KIB)
#define ROUND_MS 100
#define ROUND_FOR_WAITS_MS 10 /* a wait must be known of before it ends */

struct waiting_record {
	uint64_t time_ns;
	size_t order; /* of arrival */
	const uint8_t *bytes;
};

struct pm_live_stacks {
	struct utsname system;
	struct pm_origin origin;
	struct pm_header *header; /* of the events as the kernel has them */
	PM_VECTOR(const struct pm_planned_event *) planned; /* by the header's index */
	struct pm_machines *machines;
	struct pm_live_unwinder *unwinder;

	struct pm_backlog *backlog;
	struct pm_backlog_batch batch;
	struct pm_buffer held; /* the records that were too new in the last batch */
	struct pm_buffer spare;
	PM_VECTOR(struct waiting_record) waiting;

	uint64_t bytes;
	uint64_t frame_pointer_bytes; /* the same, with the kernel's chains */
	uint64_t dropped_stacks;
};

static struct pm_error *add_event(struct pm_live_stacks *live, const struct pm_planned_event *event,
				  size_t ring_bytes)
{
	struct perf_event_attr attr = event->attr;
	if (pm_event_unwinds(event))
		pm_stack_copy_ask(&attr, ring_bytes);
	const struct pm_words ids = { event->ids.data, event->ids.size / sizeof(uint64_t) };
	PM_TRY(pm_header_add_event(live->header, (const uint8_t *)&attr, attr.size, &ids));
	return PM_VECTOR_PUSH(&live->planned, event);
}

struct pm_error *pm_live_stacks_open(const struct pm_plan *plan, bool copies_files,
				     struct pm_counter_set *counters, struct pm_live_stacks **out)
{
	if (!pm_stack_copy_ring_bytes(plan))
		return NULL;
	PM_AUTO(pm_live_stacks) live = calloc(1, sizeof(*live));
	PM_TRY_ALLOC(live);
	uname(&live->system);
	live->origin = (struct pm_origin){
		.architecture = pm_architecture_from_name(live->system.machine),
		.hostname = live->system.nodename,
		.os_release = live->system.release,
		.directory = "",
	};
	PM_TRY(pm_header_new(NULL, &live->header));
	size_t ring_bytes = counters->rings.count ? counters->rings.items[0].data_bytes :
						    pm_stack_copy_ring_bytes(plan);
	PM_VECTOR_EACH(event, &plan->events) {
		if (!event->problem)
			PM_TRY(add_event(live, event, ring_bytes));
	}
	PM_TRY(pm_machines_new(live->header, &live->origin, false, NULL, &live->machines));
	PM_TRY(pm_live_unwinder_new(live->origin.architecture, copies_files, &live->unwinder));
	if (counters->rings.count)
		PM_TRY(pm_backlog_start(counters, live->header,
					plan->wait_stacks ? ROUND_FOR_WAITS_MS : ROUND_MS,
					&live->backlog));
	*out = PM_MOVE(live);
	return NULL;
}

void pm_live_stacks_close(struct pm_live_stacks *live)
{
	if (!live)
		return;
	pm_backlog_free(live->backlog);
	pm_live_unwinder_free(live->unwinder);
	pm_machines_free(live->machines);
	pm_header_free(live->header);
	pm_buffer_fini(&live->batch.records);
	pm_buffer_fini(&live->held);
	pm_buffer_fini(&live->spare);
	PM_VECTOR_FINI(&live->planned);
	PM_VECTOR_FINI(&live->waiting);
	free(live);
}

static struct pm_record record_at(const struct pm_live_stacks *live, const uint8_t *bytes)
{
	struct pm_record record = { 0 };
	pm_record_frame(&record, bytes, false);
	pm_header_identify(live->header, &record);
	return record;
}

struct pm_error *pm_live_stacks_learn(struct pm_live_stacks *live, const struct pm_buffer *records)
{
	PM_TRY(pm_buffer_check(records));
	for (size_t at = 0; at < records->size;) {
		const struct pm_record record = record_at(live, records->data + at);
		PM_TRY(pm_machines_apply(live->machines, &record));
		at += record.size;
	}
	return NULL;
}

void pm_live_stacks_add(struct pm_live_stacks *live, const struct pm_buffer *records)
{
	pm_buffer_bytes(&live->held, records->data, records->size);
}

int pm_live_stacks_descriptor(const struct pm_live_stacks *live)
{
	return live->backlog ? pm_backlog_descriptor(live->backlog) : -1;
}

/** Those of @registers that the user asked to have in the file. */
static void pack_registers(const struct pm_registers *registers, uint64_t mask,
			   struct pm_packer *out)
{
	pm_pack_u64(out, registers->abi);
	for (uint64_t value; mask; mask &= mask - 1) {
		if (pm_registers_get(registers, (unsigned)__builtin_ctzll(mask), &value))
			pm_pack_u64(out, value);
	}
}

static struct pm_error *pack_unwound(struct pm_live_stacks *live, const struct pm_record *record,
				     struct pm_packer *out)
{
	struct pm_sample sample;
	if (!pm_sample_decode(record, &sample))
		return pm_error_new(PM_ECORRUPT, "the kernel wrote a sample of an unknown layout; "
						 "use --call-graph fp");
	struct pm_view *view;
	struct pm_words chain;
	PM_TRY(pm_machines_view(live->machines, record, &view));
	PM_TRY(pm_live_unwinder_chain(live->unwinder, view, &sample, &chain));

	const struct perf_event_attr *attr = &live->planned.items[record->event->index]->attr;
	const struct pm_stack_copy_place place = pm_stack_copy_place(record, &sample);
	const uint8_t *body = record->bytes + PM_RECORD_HEADER_SIZE;
	const uint8_t *after_chain = sample.callchain.bytes + 8 * sample.callchain.count;
	size_t start = pm_pack_record_begin(out, record->type, record->misc);
	pm_buffer_bytes(&out->bytes, body, (size_t)(sample.callchain.bytes - 8 - body));
	pm_pack_u64(out, chain.count);
	pm_buffer_bytes(&out->bytes, chain.bytes, 8 * chain.count);
	pm_buffer_bytes(&out->bytes, after_chain,
			(size_t)(record->bytes + place.registers_at - after_chain));
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		pack_registers(&sample.user_registers, attr->sample_regs_user, out);
	pm_buffer_bytes(&out->bytes, record->bytes + place.end, record->size - place.end);
	pm_pack_record_end(out, start);
	live->frame_pointer_bytes += record->size - (place.end - place.registers_at);
	return NULL;
}

static struct pm_error *release(struct pm_live_stacks *live, const struct pm_record *record,
				struct pm_packer *out)
{
	if (record->type == PM_RECORD_SAMPLE && !record->event)
		return pm_error_new(PM_ECORRUPT, "the kernel wrote a sample of an unknown event");
	if (record->type == PM_RECORD_SAMPLE &&
	    pm_event_unwinds(live->planned.items[record->event->index]))
		return pack_unwound(live, record, out);
	pm_buffer_bytes(&out->bytes, record->bytes, record->size);
	live->frame_pointer_bytes += record->size;
	return pm_machines_apply(live->machines, record);
}

/** Lines up @records, and raises *@settled_ns to the newest time in their first @settled_size. */
static struct pm_error *line_up(struct pm_live_stacks *live, const struct pm_buffer *records,
				size_t settled_size, uint64_t *settled_ns)
{
	PM_TRY(pm_buffer_check(records));
	for (size_t at = 0; at < records->size;) {
		const struct pm_record record = record_at(live, records->data + at);
		const struct waiting_record waiting = { record.time_ns, live->waiting.count,
							record.bytes };
		PM_TRY(PM_VECTOR_PUSH(&live->waiting, waiting));
		if (at < settled_size)
			*settled_ns = PM_MAX(*settled_ns, record.time_ns);
		at += record.size;
	}
	return NULL;
}

static int compare_times(const void *first, const void *second)
{
	const struct waiting_record *a = first;
	const struct waiting_record *b = second;
	if (a->time_ns != b->time_ns)
		return PM_COMPARE(a->time_ns, b->time_ns);
	return PM_COMPARE(a->order, b->order);
}

static struct pm_error *release_settled(struct pm_live_stacks *live, uint64_t settled_ns,
					struct pm_packer *out)
{
	struct pm_buffer *later = &live->spare;
	later->size = 0;
	PM_VECTOR_SORT(&live->waiting, compare_times);
	PM_VECTOR_EACH(waiting, &live->waiting) {
		const struct pm_record record = record_at(live, waiting->bytes);
		if (record.time_ns <= settled_ns)
			PM_TRY(release(live, &record, out));
		else
			pm_buffer_bytes(later, record.bytes, record.size);
	}
	const struct pm_buffer released = live->held;
	live->held = *later;
	*later = released;
	return NULL;
}

struct pm_error *pm_live_stacks_take(struct pm_live_stacks *live, bool is_last,
				     struct pm_buffer *out)
{
	if (!live->backlog) {
		const struct pm_buffer spare = live->batch.records;
		live->batch.records = *out;
		*out = spare;
		out->size = 0;
	} else {
		if (is_last)
			pm_backlog_stop(live->backlog);
		pm_backlog_take(live->backlog, &live->batch);
	}
	live->dropped_stacks += live->batch.dropped_stacks;
	uint64_t settled_ns = is_last || !live->backlog ? UINT64_MAX : 0;
	live->waiting.count = 0;
	/* Only when the rings have been emptied since are the held records settled. */
	PM_TRY(line_up(live, &live->held, live->batch.is_new ? live->held.size : 0, &settled_ns));
	PM_TRY(line_up(live, &live->batch.records, live->batch.settled_size, &settled_ns));
	struct pm_packer packer = { *out };
	struct pm_error *error = release_settled(live, settled_ns, &packer);
	live->bytes += packer.bytes.size - out->size;
	*out = packer.bytes;
	return error;
}

bool pm_live_stacks_are_bulky(const struct pm_live_stacks *live)
{
	return live->bytes > live->frame_pointer_bytes / 2 * 3 + BULK_ALLOWANCE;
}

void pm_live_stacks_report(const struct pm_live_stacks *live, struct pm_notes *notes)
{
	pm_notes_count(notes, PM_NOTE_WARNING, live->dropped_stacks,
		       "{count} sample{s} came faster than stacks were unwound, and got callers by "
		       "frame pointers only; sample less often with -F or -c");
}
