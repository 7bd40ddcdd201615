#include "pipeline/sequencer.h"

#include "perfdata/off_cpu.h"
#include "pipeline/waits.h"

#define MAX_WAITING_BYTES (32 * PM_MIB)
#define AARCH64_LINK_REGISTER_MASK (UINT64_C(1) << 30)

/* A filtered event may still lead a group whose other counters are wanted. */
enum event_verdict { EVENT_TAKEN, EVENT_FILTERED, EVENT_UNDECODABLE, EVENT_IGNORED };

static bool holds_private_bytes(const struct pm_header *header, const struct pm_event *event)
{
	/* On AArch64 even frame-pointer recordings carry the link register, a return address. */
	bool is_link_register = header->architecture == PM_ARCH_AARCH64 &&
				event->attr.user_register_mask == AARCH64_LINK_REGISTER_MASK;
	return pm_event_samples(event, PM_SAMPLE_STACK_USER) ||
	       pm_event_samples(event, PM_SAMPLE_REGS_INTR) ||
	       (pm_event_samples(event, PM_SAMPLE_REGS_USER) && !is_link_register);
}

struct pm_error *pm_sequencer_review_events(struct pm_sequencer *sequencer)
{
	const struct pm_header *header = sequencer->header;
	PM_TRY(PM_VECTOR_RESIZE(&sequencer->event_verdicts, header->events.count));
	PM_VECTOR_EACH(entry, &header->events) {
		const struct pm_event *event = *entry;
		if (sequencer->options->stack_data == PM_STACK_DATA_REJECT &&
		    holds_private_bytes(header, event))
			return pm_error_new(
				PM_EREFUSED,
				"event %s holds register or stack dumps, as --call-graph dwarf "
				"records them, and --reject-stack-data (or PERFMILL_STACK_DATA) "
				"forbids those; record with --call-graph fp",
				event->name);
		bool is_known = !(event->attr.sample_type & ~(uint64_t)PM_SAMPLE_KNOWN_FIELDS);
		enum event_verdict verdict = is_known ? EVENT_TAKEN : EVENT_UNDECODABLE;
		const struct pm_filter *filter = &sequencer->options->filter;
		bool is_hidden = sequencer->waits && !filter->events.count &&
				 pm_waits_hide_event(sequencer->waits, event);
		if (is_hidden || !pm_filter_takes_event(filter, header, event))
			verdict = is_known ? EVENT_FILTERED : EVENT_IGNORED;
		sequencer->event_verdicts.items[event->index] = (uint8_t)verdict;
	}
	return NULL;
}

static inline struct pm_error *emit_sample(struct pm_sequencer *sequencer,
					   const struct pm_batch_entry *entry,
					   struct pm_block *block)
{
	const struct pm_filter *filter = &sequencer->options->filter;
	const struct pm_view *view = entry->view;
	if (PM_UNLIKELY(sequencer->filters) &&
	    (!pm_filter_takes_time(filter, entry->record.time_ns) ||
	     !pm_filter_takes_thread(filter, view->pid, view->tid, view->comm)))
		return NULL;
	sequencer->samples_passed++;
	return pm_batch_add(sequencer->batch, entry, block);
}

static struct pm_error *emit_without_user_frames(struct pm_sequencer *sequencer,
						 const struct pm_waiting_sample *sample)
{
	uint64_t passed_before = sequencer->samples_passed;
	PM_TRY(emit_sample(sequencer, &sample->entry, sample->block));
	pm_notes_count(sequencer->options->notes, PM_NOTE_WARNING,
		       sequencer->samples_passed - passed_before,
		       "the deferred user frames of {count} sample{s} never came");
	return NULL;
}

static struct pm_error *emit_all_waiting(struct pm_sequencer *sequencer)
{
	PM_SCOPED(pm_waiting_list) waiting = { 0 };
	PM_TRY(pm_deferred_take_all(&sequencer->deferred, &waiting));
	PM_VECTOR_EACH(sample, &waiting.samples)
		PM_TRY(emit_without_user_frames(sequencer, sample));
	return NULL;
}

static struct pm_error *join_deferred(struct pm_sequencer *sequencer,
				      const struct pm_record *record, struct pm_block *block)
{
	struct pm_cursor body = pm_record_body(record);
	uint64_t cookie = pm_cursor_u64(&body);
	struct pm_words frames = { .count = pm_cursor_u64(&body), .swap = record->swap };
	frames.bytes = pm_cursor_array(&body, frames.count, 8);
	PM_SCOPED(pm_waiting_list) waiting = { 0 };
	pm_deferred_take(&sequencer->deferred, pm_record_id(record).tid, &waiting);
	PM_VECTOR_EACH(sample, &waiting.samples) {
		if (!frames.bytes || sample->cookie != cookie) {
			PM_TRY(emit_without_user_frames(sequencer, sample));
			continue;
		}
		/* The frames were taken only now. After an exec, they are the new program's. */
		struct pm_batch_entry joined = sample->entry;
		joined.deferred = frames;
		PM_TRY(pm_machines_view(sequencer->machines, &joined.record, &joined.view));
		PM_TRY(pm_batch_hold(sequencer->batch, block));
		PM_TRY(emit_sample(sequencer, &joined, sample->block));
	}
	return NULL;
}

static inline struct pm_error *pass_sample(struct pm_sequencer *sequencer,
					   const struct pm_batch_entry *entry,
					   struct pm_block *block)
{
	enum event_verdict verdict = sequencer->event_verdicts.items[entry->event->index];
	if (verdict == EVENT_FILTERED || verdict == EVENT_IGNORED)
		return NULL;
	uint64_t cookie;
	if (PM_LIKELY(!pm_sample_cookie(&entry->record, &cookie)))
		return emit_sample(sequencer, entry, block);
	PM_TRY(pm_deferred_add(&sequencer->deferred, entry, cookie));
	return sequencer->deferred.waiting_bytes > MAX_WAITING_BYTES ? emit_all_waiting(sequencer) :
								       NULL;
}

struct pm_error *pm_sequencer_pass(void *sequencer, const struct pm_batch_entry *entry,
				   struct pm_block *block)
{
	return pass_sample(sequencer, entry, block);
}

static const struct pm_event *owner_of_counter(const struct pm_header *header,
					       const struct pm_event *leader,
					       const struct pm_counter *counter, size_t index)
{
	const struct pm_id_entry *entry =
		leader->attr.read_format & PM_READ_ID ? pm_header_id(header, counter->id) : NULL;
	if (entry && entry->event)
		return entry->event;
	/* Without ids, the members follow their leader in the header. */
	return leader->index + index < header->events.count ?
		       header->events.items[leader->index + index] :
		       NULL;
}

/** One sample for each counter that moved since it was last read, weighing the difference. */
static struct pm_error *pass_counters(struct pm_sequencer *sequencer, struct pm_batch_entry copy,
				      struct pm_block *block)
{
	struct pm_batch_entry *entry = &copy;
	const struct pm_event *leader = entry->record.event;
	struct pm_sample sample;
	if (!pm_sample_decode(&entry->record, &sample))
		return pass_sample(sequencer, entry, block); /* whose worker counts it as damaged */
	entry->has_period = true;
	for (size_t i = 0; i < sample.counters.count; i++) {
		struct pm_counter counter = pm_counters_at(&sample.counters, i);
		entry->event = owner_of_counter(sequencer->header, leader, &counter, i);
		if (!entry->event)
			continue;
		uint64_t key =
			pm_hash_pair(counter.id ? counter.id : sample.who.id, entry->event->index);
		/* An inherited counter counts for each thread apart. */
		if (pm_attr_has(&leader->attr, PM_ATTR_INHERIT) &&
		    !sequencer->header->is_simpleperf)
			key = pm_hash_pair(key, (uint32_t)sample.who.tid);
		struct pm_map_entry *last = pm_map_entry(&sequencer->last_values, key);
		PM_TRY_ALLOC(last);
		/* A counter that fell has started again, as when a thread id is reused. */
		entry->period = counter.value - (counter.value >= last->number ? last->number : 0);
		last->number = counter.value;
		if (entry->period)
			PM_TRY(pass_sample(sequencer, entry, block));
	}
	return NULL;
}

static struct pm_error *add_sample(struct pm_sequencer *sequencer, const struct pm_record *record,
				   struct pm_block *block)
{
	const struct pm_event *event = record->event;
	if (PM_UNLIKELY(!event))
		return NULL; /* the reader has counted it */
	enum event_verdict verdict = sequencer->event_verdicts.items[event->index];
	if (PM_UNLIKELY(verdict == EVENT_IGNORED))
		return NULL;
	if (PM_UNLIKELY(verdict == EVENT_UNDECODABLE)) {
		sequencer->undecodable_samples++;
		sequencer->undecodable_event = event;
		return NULL;
	}
	if (PM_UNLIKELY(sequencer->waits) && !event->traced)
		PM_TRY(pm_waits_add(sequencer->waits, record));
	struct pm_batch_entry *entry;
	PM_TRY(pm_batch_next(sequencer->batch, &entry));
	struct pm_view *view;
	PM_TRY(pm_machines_view(sequencer->machines, record, &view));
	entry->record = *record;
	pm_batch_entry_start(entry, view);
	if (PM_UNLIKELY(pm_event_samples(event, PM_SAMPLE_READ)))
		return pass_counters(sequencer, *entry, block);
	return pass_sample(sequencer, entry, block);
}

static struct pm_error *add_wait(struct pm_sequencer *sequencer, const struct pm_record *record,
				 struct pm_block *block)
{
	struct pm_off_cpu_wait wait;
	if (!pm_off_cpu_decode(record, &wait))
		return add_sample(sequencer, record, block); /* whose worker counts it as damaged */
	/* For a long wait, perf up to 7.2 writes the two ids in the wrong order. */
	if (pm_machines_has_thread(sequencer->machines, wait.tid, wait.pid)) {
		int32_t tid = wait.pid;
		wait.pid = wait.tid;
		wait.tid = tid;
	}
	struct pm_record restated = *record;
	struct pm_block *copy = pm_block_new(&sequencer->deferred.pool, record->size);
	PM_TRY_ALLOC(copy);
	pm_off_cpu_restate(&restated, &wait, copy->bytes);
	struct pm_error *error = add_sample(sequencer, &restated, copy);
	pm_block_release(copy);
	return error;
}

static struct pm_error *add_cgroup(struct pm_sequencer *sequencer, const struct pm_record *record)
{
	struct pm_cgroup_record cgroup;
	if (!pm_record_cgroup(record, &cgroup) || pm_map_find(&sequencer->cgroups, cgroup.id))
		return NULL;
	pm_scheduler_wait(sequencer->scheduler);
	struct pm_map_entry *entry = pm_map_entry(&sequencer->cgroups, cgroup.id);
	PM_TRY_ALLOC(entry &&
		     (entry->pointer = pm_arena_string(&sequencer->cgroup_paths, cgroup.path)));
	return NULL;
}

struct pm_error *pm_sequencer_add(struct pm_sequencer *sequencer, const struct pm_record *record,
				  struct pm_block *block)
{
	sequencer->epoch++;
	if (PM_LIKELY(record->type == PM_RECORD_SAMPLE)) {
		if (PM_UNLIKELY(record->event && pm_event_has_raw_waits(record->event)))
			return add_wait(sequencer, record, block);
		return add_sample(sequencer, record, block);
	}
	if (sequencer->waits)
		PM_TRY(pm_waits_add(sequencer->waits, record));
	if (sequencer->passes_records) {
		struct pm_batch_entry entry = { .record = *record };
		if (record->type < PM_RECORD_FIRST_TOOL_TYPE)
			PM_TRY(pm_machines_view(sequencer->machines, record, &entry.view));
		PM_TRY(pm_batch_add(sequencer->batch, &entry, block));
	}
	if (record->type == PM_RECORD_CALLCHAIN_DEFERRED)
		return join_deferred(sequencer, record, block);
	if (record->type == PM_RECORD_CGROUP)
		return add_cgroup(sequencer, record);
	return pm_machines_apply(sequencer->machines, record);
}

void pm_sequencer_start_batch(struct pm_sequencer *sequencer, struct pm_batch *batch)
{
	sequencer->batch = batch;
	sequencer->epoch++;
}

/** A thread id that comes with another pid displaces its old entry, which no longer holds. */
static inline struct pm_known_view *slot_of(struct pm_sequencer *sequencer, uint64_t owner)
{
	bool is_big_endian = sequencer->header->swap != PM_HOST_IS_BIG_ENDIAN;
	return &sequencer->known_views[(is_big_endian ? owner : owner >> 32) % PM_KNOWN_VIEWS];
}

static struct pm_error *add_unknown(struct pm_sequencer *sequencer, const struct pm_run *run,
				    const struct pm_run_key *key)
{
	struct pm_record record;
	struct pm_known_view *slot = slot_of(sequencer, key->owner);
	size_t count = sequencer->batch->entries.count;
	pm_run_record(sequencer->header, run, key, &record);
	slot->epoch = 0;
	PM_TRY(add_sample(sequencer, &record, run->block));
	if (sequencer->filters || sequencer->waits || sequencer->batch->entries.count == count)
		return NULL;
	/* The first sample of a new program takes the old one from the views of its process. */
	struct pm_view *view = sequencer->batch->entries.items[count].view;
	if (!view->before_exec)
		*slot = (struct pm_known_view){ sequencer->epoch, key->owner, view };
	return NULL;
}

/** The batch has room for it. */
static inline void add_known(struct pm_sequencer *sequencer, const struct pm_run_entry *sample,
			     struct pm_view *view)
{
	struct pm_batch *batch = sequencer->batch;
	const struct pm_run *run = sample->run;
	const struct pm_run_key *key = sample->key;
	size_t index = batch->entries.count++;
	if (PM_UNLIKELY(run->position.is_compressed)) {
		pm_run_record(sequencer->header, run, key, &batch->entries.items[index].record);
		pm_batch_entry_start(&batch->entries.items[index], view);
	} else {
		batch->drafts.items[batch->drafts.count++] =
			(struct pm_batch_draft){ run->block->bytes + key->at,
						 view,
						 key->time_ns,
						 run->position.file_off + key->distance,
						 run->position.file,
						 (uint32_t)index,
						 key->event,
						 key->misc,
						 key->size };
	}
	batch->record_bytes += key->size;
	sequencer->samples_passed++;
}

struct pm_error *pm_sequencer_add_samples(struct pm_sequencer *sequencer,
					  const struct pm_run_entry *samples, size_t count)
{
	PM_TRY(pm_batch_expect_drafts(sequencer->batch, count));
	for (size_t i = 0; i < count; i++) {
		const struct pm_run_key *key = samples[i].key;
		const struct pm_known_view *known = slot_of(sequencer, key->owner);
		if (PM_LIKELY(known->epoch == sequencer->epoch && known->owner == key->owner &&
			      sequencer->event_verdicts.items[key->event] == EVENT_TAKEN)) {
			PM_TRY(pm_batch_hold(sequencer->batch, samples[i].run->block));
			add_known(sequencer, &samples[i], known->view);
			continue;
		}
		PM_TRY(add_unknown(sequencer, samples[i].run, key));
		PM_TRY(pm_batch_expect_drafts(sequencer->batch, count - i));
	}
	return NULL;
}

static struct pm_error *check_event_filter(const struct pm_sequencer *sequencer)
{
	const struct pm_filter *filter = &sequencer->options->filter;
	PM_VECTOR_EACH(wanted, &filter->events) {
		PM_SCOPED(pm_buffer) names = { 0 };
		bool found = false;
		PM_VECTOR_EACH(event, &sequencer->header->events) {
			found |= pm_filter_word_takes_event(*wanted, sequencer->header, *event);
			pm_buffer_text(&names, names.size ? ", " : "");
			pm_header_put_distinct_name(sequencer->header, *event, &names);
		}
		if (!found)
			return pm_error_new(PM_EEMPTY,
					    "there is no event '%s'; the recording has %s", *wanted,
					    pm_buffer_string(&names));
	}
	return NULL;
}

struct pm_error *pm_sequencer_finish(struct pm_sequencer *sequencer)
{
	if (sequencer->waits)
		PM_TRY(pm_waits_finish(sequencer->waits));
	PM_TRY(emit_all_waiting(sequencer));
	const struct pm_event *event = sequencer->undecodable_event;
	if (event && !sequencer->samples_passed)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"the samples of event %s have fields that are newer than this "
			"perfmill (sample type %#llx); upgrade it, or record without them",
			event->name, (unsigned long long)event->attr.sample_type);
	if (event)
		pm_notes_count(
			sequencer->options->notes, PM_NOTE_DAMAGE, sequencer->undecodable_samples,
			"skipped {count} sample{s} with fields newer than this perfmill, as in "
			"event %s",
			event->name);
	return check_event_filter(sequencer);
}

void pm_sequencer_fini(struct pm_sequencer *sequencer)
{
	pm_deferred_fini(&sequencer->deferred);
	pm_waits_close(sequencer->waits);
	PM_VECTOR_FINI(&sequencer->event_verdicts);
	pm_map_fini(&sequencer->last_values);
	pm_map_fini(&sequencer->cgroups);
	pm_arena_fini(&sequencer->cgroup_paths);
}
