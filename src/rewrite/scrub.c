/*
 * A recording that is safe to share. The tables here list what stays, and all of it is packed
 * afresh from decoded values: unknown records, fields and sections, and padding, cannot get
 * through.
 */
#include "perfdata/features.h"
#include "perfdata/off_cpu.h"
#include "perfdata/wait_sources.h"
#include "pipeline/count_branches.h"
#include "rewrite/announcer.h"
#include "rewrite/event_names.h"

#define KEPT_FIELDS                                                                             \
	(PM_SAMPLE_IP | PM_SAMPLE_TID | PM_SAMPLE_TIME | PM_SAMPLE_ADDR | PM_SAMPLE_READ |      \
	 PM_SAMPLE_CALLCHAIN | PM_SAMPLE_ID | PM_SAMPLE_CPU | PM_SAMPLE_PERIOD |                \
	 PM_SAMPLE_STREAM_ID | PM_SAMPLE_BRANCH_STACK | PM_SAMPLE_WEIGHT | PM_SAMPLE_DATA_SRC | \
	 PM_SAMPLE_IDENTIFIER | PM_SAMPLE_TRANSACTION | PM_SAMPLE_DATA_PAGE_SIZE |              \
	 PM_SAMPLE_CODE_PAGE_SIZE | PM_SAMPLE_WEIGHT_STRUCT)
/* The bits that perf 6.1 knows. */
#define KEPT_ATTR_FLAGS ((UINT64_C(1) << PM_ATTR_DEFER_CALLCHAIN) - 1)
#define KEPT_BRANCH_TYPES ((uint64_t)PM_BRANCH_COUNTERS - 1)
#define ID_INDEX_ENTRY_WORDS 4
#define ID_INDEX_GUEST_WORDS 2

/* Kernel records whose bodies are this many ids, times and counts. */
static const struct {
	uint32_t type;
	uint8_t words;
} kept_records[] = {
	{ PM_RECORD_LOST, 2 },	   { PM_RECORD_LOST_SAMPLES, 1 },
	{ PM_RECORD_THROTTLE, 3 }, { PM_RECORD_UNTHROTTLE, 3 },
	{ PM_RECORD_SWITCH, 0 },   { PM_RECORD_SWITCH_CPU_WIDE, 1 },
};

/* In a layout, s is a string, g one that names a group of events, and n a 32-bit number. */
static const struct kept_feature {
	unsigned number;
	bool is_list; /* a count, then the layout that many times */
	const char *layout;
} kept_features[] = {
	{ PM_FEATURE_OS_RELEASE, false, "s" },
	{ PM_FEATURE_VERSION, false, "s" },
	{ PM_FEATURE_ARCH, false, "s" },
	{ PM_FEATURE_CPU_COUNT, false, "nn" },
	{ PM_FEATURE_CPU_DESCRIPTION, false, "s" },
	{ PM_FEATURE_CPU_ID, false, "s" },
	{ PM_FEATURE_BRANCH_STACK, false, "" },
	{ PM_FEATURE_PMU_MAPPINGS, true, "ns" },
	{ PM_FEATURE_GROUP_DESCRIPTION, true, "gnn" },
	{ PM_FEATURE_CPU_PMU_CAPABILITIES, true, "ss" },
};

struct scrubber {
	struct pm_rewrite *rewrite;
	struct pm_rewriter rewriter;
	struct pm_announcer announcer;
	struct pm_packer chain;
	struct pm_packer branches;
	bool has_described;
	bool has_switches;
	uint64_t blanked_chains;
};

static void scrubber_fini(struct scrubber *scrubber)
{
	pm_rewriter_fini(&scrubber->rewriter);
	pm_announcer_fini(&scrubber->announcer);
	pm_packer_fini(&scrubber->chain);
	pm_packer_fini(&scrubber->branches);
}

static struct pm_error *keep_feature(struct scrubber *scrubber, const struct kept_feature *kept)
{
	const struct pm_header *header = scrubber->announcer.recording->header;
	struct pm_cursor old = pm_feature_cursor(header, kept->number);
	PM_SCOPED(pm_packer) section = { .swap = header->swap };
	uint32_t count = kept->is_list ? pm_cursor_u32(&old) : 1;
	if (kept->is_list)
		pm_pack_u32(&section, count);
	for (; count && !old.overrun; count--) {
		for (const char *kind = kept->layout; *kind; kind++) {
			if (*kind == 'n') {
				pm_pack_u32(&section, pm_cursor_u32(&old));
				continue;
			}
			const char *text = pm_feature_string(&old);
			bool is_private = *kind == 'g' && scrubber->announcer.options->hashes_names;
			pm_pack_string(&section, is_private ? "{anon_group}" : text);
		}
	}
	if (!header->features[kept->number].bytes || old.overrun)
		return NULL;
	return pm_rewriter_set_feature(&scrubber->rewriter, kept->number, &section);
}

static struct pm_new_event scrub_event(const struct pm_event *event, bool hides_addresses)
{
	struct pm_new_event kept = pm_new_event_from(event);
	const struct pm_attr old = kept.attr;
	kept.newer_fields = (struct pm_bytes){ 0 };
	kept.attr = (struct pm_attr){
		.type = old.type,
		.config = old.config,
		.sample_period = old.sample_period,
		.sample_type = old.sample_type & KEPT_FIELDS,
		.read_format = old.read_format,
		.flags = old.flags & KEPT_ATTR_FLAGS,
		.breakpoint_type = old.breakpoint_type,
		.branch_sample_type = old.branch_sample_type & KEPT_BRANCH_TYPES,
		.clock_id = old.clock_id,
		.max_stack = old.max_stack,
	};
	pm_new_event_forget_format(&kept);
	if (pm_event_has_callchains(event))
		kept.attr.sample_type |= PM_SAMPLE_CALLCHAIN;
	if (old.sample_type & PM_SAMPLE_STACK_USER) {
		kept.attr.sample_type |= PM_SAMPLE_CALLCHAIN;
		kept.attr.flags &= ~(UINT64_C(1) << PM_ATTR_EXCLUDE_CALLCHAIN_USER);
		kept.attr.max_stack = PM_UNWOUND_MAX_STACK;
	}
	if (hides_addresses)
		kept.attr.sample_type &= ~(uint64_t)PM_SAMPLE_ADDR;
	return kept;
}

static struct pm_error *name_event(struct pm_announcer *announcer, const struct pm_event *event,
				   const char **out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	PM_TRY(pm_scrub_put_event_name(announcer->options, &announcer->disguise,
				       announcer->recording, event, &name));
	PM_TRY_ALLOC(*out = pm_arena_string(&announcer->arena, pm_buffer_string(&name)));
	return NULL;
}

static struct pm_error *describe(struct scrubber *scrubber)
{
	struct pm_rewriter *rewriter = &scrubber->rewriter;
	const struct pm_header *header = scrubber->announcer.recording->header;
	while (rewriter->events.count < header->events.count) {
		const struct pm_event *event = header->events.items[rewriter->events.count];
		PM_TRY(pm_rewrite_check_filter(scrubber->rewrite, event));
		struct pm_new_event kept =
			scrub_event(event, scrubber->announcer.options->hides_addresses);
		PM_TRY(name_event(&scrubber->announcer, event, &kept.name));
		rewriter->has_late_records |= pm_attr_has(&event->attr, PM_ATTR_DEFER_CALLCHAIN);
		PM_TRY(pm_rewriter_add_event(rewriter, &kept));
	}
	if (scrubber->has_described)
		return NULL;
	scrubber->has_described = true;
	for (size_t i = 0; i < PM_COUNTOF(kept_features); i++)
		PM_TRY(keep_feature(scrubber, &kept_features[i]));
	PM_TRY(pm_rewriter_blank_host_name(rewriter));
	return pm_rewriter_name_events(rewriter);
}

static uint64_t marker_of(const struct pm_frame *frame)
{
	if (frame->mode == PM_MODE_HYPERVISOR)
		return PM_CONTEXT_HYPERVISOR;
	/* Guests get the host's markers, as perf throws away a chain that has a guest's. */
	return pm_mode_is_kernel(frame->mode) ? PM_CONTEXT_KERNEL : PM_CONTEXT_USER;
}

static bool is_user(const struct pm_frame *frame)
{
	return frame->mode == PM_MODE_USER || frame->mode == PM_MODE_GUEST_USER;
}

static void pack_user_markers(struct scrubber *scrubber, size_t count)
{
	while (count--)
		pm_pack_u64(&scrubber->chain, PM_CONTEXT_USER);
}

/**
 * Only the first frame and the first of user space come from a register. The rest were read from
 * memory, where any small negative number passes for a marker, so no later change of mode is real.
 *
 * perf looks a chain's addresses up as they are, and perfmill one byte earlier. An unwound return
 * address is stored one byte back, as perf prints it, so that both land in the call instruction.
 */
static struct pm_error *pack_frames(struct scrubber *scrubber, const struct pm_frame *frames,
				    size_t depth, bool is_unwound)
{
	const struct pm_frame *part = frames; /* the frame that began the current one */
	bool is_after_blank = false;
	bool has_blank = false;
	for (const struct pm_frame *frame = frames; frame < frames + depth; frame++) {
		if (frame->mode != part->mode && !is_user(part))
			part = frame;
		if (pm_frame_is_remark(frame)) {
			pack_user_markers(scrubber, PM_CHAIN_GAP_MARKERS);
			continue;
		}
		bool starts_part = frame == part;
		bool is_from_register = frame == frames || (starts_part && is_user(frame));
		uint64_t vaddr = 0;
		if (frame->mode == part->mode)
			PM_TRY(pm_announcer_address(&scrubber->announcer, frame, !is_from_register,
						    &vaddr));
		/* What follows a marker is exact, as the address that a signal interrupted is. */
		if (starts_part || (vaddr && is_unwound && !frame->is_return_address))
			pm_pack_u64(&scrubber->chain, marker_of(frame));
		if (vaddr || starts_part || !is_after_blank)
			pm_pack_u64(&scrubber->chain, vaddr - (vaddr && frame->is_unwound &&
							       frame->is_return_address));
		is_after_blank = !vaddr;
		has_blank |= !vaddr && !is_from_register;
	}
	scrubber->blanked_chains += has_blank;
	return pm_buffer_check(&scrubber->chain.bytes);
}

static struct pm_error *scrub_chain(struct scrubber *scrubber, const struct pm_item *item,
				    const struct pm_frame *leaf, struct pm_words *out)
{
	const struct pm_stack *stack;
	PM_TRY(pm_item_recorded_stack(item, &stack));
	size_t depth = stack->depth;
	/* The hardware's stack of calls stays in the branch entries, which hold the user part. */
	if ((item->record->event->attr.branch_sample_type & PM_BRANCH_CALL_STACK) &&
	    pm_sample_branch_count(item->sample)) {
		while (depth > 1 && !pm_mode_is_kernel(stack->frames[depth - 2].mode))
			depth--;
	}
	scrubber->chain.bytes.size = 0;
	bool is_unwound = pm_attr_has_unwound_chains(&item->record->event->attr) ||
			  (depth && stack->frames[depth - 1].is_unwound);
	PM_TRY(depth ? pack_frames(scrubber, stack->frames, depth, is_unwound) :
		       pack_frames(scrubber, leaf, 1, false));
	if (is_unwound)
		pack_user_markers(scrubber, pm_stack_chain_cut(stack));
	*out = pm_packer_words(&scrubber->chain);
	return pm_buffer_check(&scrubber->chain.bytes);
}

static struct pm_error *scrub_branches(struct scrubber *scrubber, const struct pm_item *item,
				       struct pm_words *branches)
{
	scrubber->branches.bytes.size = 0;
	for (size_t i = 0; i < branches->count; i++) {
		uint64_t word = pm_words_at(branches, i);
		bool is_flags = i % 3 == 2;
		if (word && !is_flags) {
			struct pm_frame frame;
			PM_TRY(pm_item_place(item, word, PM_MODE_UNKNOWN, &frame));
			PM_TRY(pm_announcer_address(&scrubber->announcer, &frame, false, &word));
		}
		pm_pack_u64(&scrubber->branches, word);
	}
	*branches = pm_packer_words(&scrubber->branches);
	return pm_buffer_check(&scrubber->branches.bytes);
}

/** The parallel part. The rest needs order, as what a sample announces depends on earlier ones. */
static struct pm_error *unwind(void *context PM_UNUSED, const struct pm_item *item)
{
	const struct pm_stack *stack;
	return item->sample->user_stack.size && !pm_item_is_repeat(item) ?
		       pm_item_recorded_stack(item, &stack) :
		       NULL;
}

static struct pm_error *take_sample(void *context, const struct pm_item *item)
{
	struct scrubber *scrubber = context;
	const struct pm_record *record = item->record;
	struct pm_sample sample;
	/* Decoded again, as the item's period may be that of one counter. */
	if (pm_item_is_repeat(item) || !pm_sample_decode(record, &sample))
		return NULL;
	PM_TRY(describe(scrubber));
	PM_TRY(pm_announcer_thread(&scrubber->announcer, item));
	struct pm_frame leaf;
	PM_TRY(pm_item_leaf(item, &leaf));
	if (pm_event_has_callchains(record->event) ||
	    pm_event_samples(record->event, PM_SAMPLE_STACK_USER))
		PM_TRY(scrub_chain(scrubber, item, &leaf, &sample.callchain));
	PM_TRY(pm_announcer_address(&scrubber->announcer, &leaf, false, &sample.ip));
	PM_TRY(scrub_branches(scrubber, item, &sample.branches));
	sample.branch_counters.count = 0;
	if (!pm_announcer_is_user_address(&scrubber->announcer, sample.data_vaddr))
		sample.data_vaddr = 0;
	return pm_rewriter_put_sample(&scrubber->rewriter, record->event->index, record->misc,
				      &sample);
}

/** ID_INDEX stays, since it tells which samples are a guest's. */
static struct pm_error *keep_id_index(struct scrubber *scrubber, const struct pm_record *record)
{
	struct pm_cursor old = pm_record_body(record);
	uint64_t count = pm_cursor_u64(&old);
	size_t size = 8 * (size_t)(ID_INDEX_ENTRY_WORDS + ID_INDEX_GUEST_WORDS);
	const uint8_t *entries = pm_cursor_array(&old, count, size);
	if (!entries)
		return NULL;
	PM_TRY(describe(scrubber));
	struct pm_packer *body = pm_rewriter_begin(&scrubber->rewriter, record->type, 0);
	pm_pack_u64(body, count);
	pm_buffer_bytes(&body->bytes, entries, count * size);
	return pm_rewriter_end(&scrubber->rewriter);
}

static struct pm_error *keep_record(struct scrubber *scrubber, const struct pm_item *item,
				    size_t size)
{
	const struct pm_record *record = item->record;
	const struct pm_filter *filter = &scrubber->rewrite->options->filter;
	const struct pm_view *view = item->view;
	bool is_switch =
		record->type == PM_RECORD_SWITCH || record->type == PM_RECORD_SWITCH_CPU_WIDE;
	struct pm_bytes contents;
	if (!pm_record_contents(record, &contents) || contents.size < size)
		return NULL;
	if (is_switch && (!pm_filter_takes_time(filter, record->time_ns) ||
			  !pm_filter_takes_thread(filter, view->pid, view->tid, view->comm)))
		return NULL;
	PM_TRY(describe(scrubber));
	if (is_switch)
		PM_TRY(pm_announcer_thread(&scrubber->announcer, item));
	struct pm_packer *body = pm_rewriter_begin(&scrubber->rewriter, record->type, record->misc);
	pm_buffer_bytes(&body->bytes, contents.bytes, size);
	const struct pm_record_id who = pm_record_id(record);
	return pm_rewriter_end_as(&scrubber->rewriter, record->event->index, &who);
}

/** Its address is treated as a word from a stack: it moves with its code, or is blanked. */
static struct pm_error *keep_burst_fact(struct scrubber *scrubber, const struct pm_item *item,
					struct pm_burst_fact fact)
{
	const struct pm_record_id who = pm_record_id(item->record);
	const struct pm_mapping *mapping =
		fact.vaddr && who.pid >= 0 ? pm_space_find(item->view->user, fact.vaddr) : NULL;
	const struct pm_frame frame = { .vaddr = fact.vaddr,
					.module = mapping ? mapping->module : NULL,
					.mode = PM_MODE_USER };
	fact.vaddr = 0;
	PM_TRY(describe(scrubber));
	if (who.pid >= 0)
		PM_TRY(pm_announcer_thread(&scrubber->announcer, item));
	if (mapping)
		PM_TRY(pm_announcer_address(&scrubber->announcer, &frame, true, &fact.vaddr));
	pm_pack_burst_fact(pm_rewriter_begin(&scrubber->rewriter, PM_RECORD_AUX, PM_MODE_USER),
			   fact);
	return pm_rewriter_end_as(&scrubber->rewriter, item->record->event->index, &who);
}

static struct pm_error *take_record(void *context, const struct pm_item *item)
{
	struct scrubber *scrubber = context;
	uint32_t type = item->record->type;
	if (scrubber->has_switches && (type == PM_RECORD_FORK || type == PM_RECORD_EXIT))
		return pm_filter_takes_time(&scrubber->rewrite->options->filter,
					    item->record->time_ns) ?
			       pm_announcer_task(&scrubber->announcer, item) :
			       NULL;
	struct pm_burst_fact fact;
	if (pm_item_burst_fact(item, &fact))
		return keep_burst_fact(context, item, fact);
	if (item->record->type == PM_RECORD_ID_INDEX)
		return keep_id_index(context, item->record);
	for (size_t i = 0; i < PM_COUNTOF(kept_records); i++) {
		if (kept_records[i].type == item->record->type && item->record->event)
			return keep_record(context, item, 8 * (size_t)kept_records[i].words);
	}
	return NULL;
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct scrubber *scrubber = context;
	bool swap = recording->header->swap;
	scrubber->announcer.recording = recording;
	scrubber->has_switches = pm_wait_sources_of(recording->header).timing == PM_TIMING_SWITCHES;
	scrubber->chain.swap = scrubber->branches.swap = swap;
	return pm_rewriter_start(&scrubber->rewriter, scrubber->rewrite->output, swap);
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct scrubber *scrubber = context;
	scrubber->rewrite->records = scrubber->rewriter.records;
	scrubber->rewrite->samples = scrubber->rewriter.samples;
	uint64_t buffers = pm_reader_statistics(recording->reader)->by_type[PM_RECORD_AUXTRACE];
	if (!scrubber->rewriter.samples && buffers)
		return pm_error_new(
			PM_EEMPTY,
			"it has only a hardware trace, which cannot be scrubbed; turn that "
			"into samples first, as with `perfmill inject --itrace=i10000ig`");
	if (!scrubber->rewriter.samples)
		return NULL;
	pm_notes_count(recording->notes, PM_NOTE_WARNING, scrubber->blanked_chains,
		       "blanked words that point at no code in {count} call chain{s}, as they may "
		       "be data; code without frame pointers leaves such words");
	pm_notes_count(recording->notes, PM_NOTE_WARNING, buffers,
		       "dropped {count} buffer{s} of hardware trace, which can hold private data");
	return pm_rewriter_finish(&scrubber->rewriter);
}

struct pm_error *pm_rewrite_scrubbed(struct pm_rewrite *rewrite,
				     const struct pm_scrub_options *options)
{
	PM_SCOPED(scrubber) scrubber = { .rewrite = rewrite };
	scrubber.announcer.rewriter = &scrubber.rewriter;
	scrubber.announcer.options = options;
	PM_TRY(pm_disguise_init(&scrubber.announcer.disguise, options->hash_key));
	const struct pm_consumer consumer = { .context = &scrubber,
					      .start = start,
					      .sample = unwind,
					      .ordered_sample = take_sample,
					      .ordered_record = take_record,
					      .finish = finish };
	return pm_pipeline_run(rewrite->input, rewrite->options, &consumer, 1);
}
