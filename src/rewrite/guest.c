#include "rewrite/guest.h"

#include <inttypes.h>

#define MAX_GUEST_IDS (1 << 20)
/* A guest's cgroup ids move out of the way of the host's. */
#define CGROUP_MACHINE_SHIFT 40

/* The kernel records that come along, and where in their bodies ids and times lie. */
static const struct guest_record {
	bool is_taken;
	bool is_of_kernel;
	int8_t time_word; /* from 1; 0 without one */
	int8_t first_id_word;
	int8_t last_id_word;
} guest_records[PM_RECORD_FIRST_TOOL_TYPE] = {
	[PM_RECORD_SAMPLE] = { true },
	[PM_RECORD_MMAP] = { true },
	[PM_RECORD_MMAP2] = { true },
	[PM_RECORD_COMM] = { true },
	[PM_RECORD_FORK] = { true, .time_word = 3 },
	[PM_RECORD_EXIT] = { true, .time_word = 3 },
	[PM_RECORD_LOST] = { true, .first_id_word = 1, .last_id_word = 1 },
	[PM_RECORD_LOST_SAMPLES] = { true },
	[PM_RECORD_THROTTLE] = { true, .time_word = 1, .first_id_word = 2, .last_id_word = 3 },
	[PM_RECORD_UNTHROTTLE] = { true, .time_word = 1, .first_id_word = 2, .last_id_word = 3 },
	[PM_RECORD_SWITCH] = { true },
	[PM_RECORD_SWITCH_CPU_WIDE] = { true },
	[PM_RECORD_NAMESPACES] = { true },
	[PM_RECORD_CGROUP] = { true },
	[PM_RECORD_CALLCHAIN_DEFERRED] = { true },
	[PM_RECORD_KSYMBOL] = { true, .is_of_kernel = true },
	[PM_RECORD_TEXT_POKE] = { true, .is_of_kernel = true },
};

struct pm_error *pm_guest_check_events(const struct pm_header *header)
{
	PM_VECTOR_EACH(entry, &header->events) {
		const struct pm_event *event = *entry;
		if (!event->trailer_size || !pm_event_samples(event, PM_SAMPLE_TIME))
			return pm_error_new(PM_EUNSUPPORTED,
					    "the records of %s have no times to merge them by; "
					    "record with -T",
					    event->name);
		if (event->attr.sample_type & ~(uint64_t)PM_SAMPLE_KNOWN_FIELDS)
			return pm_error_new(PM_EUNSUPPORTED,
					    "the samples of %s have fields that are newer than "
					    "this perfmill; upgrade it",
					    event->name);
	}
	return NULL;
}

/** @cpu is the record's own, which is the better witness; else -1. */
static struct pm_guest_id identify(const struct pm_header *header, const struct pm_event *event,
				   uint64_t id, int32_t cpu)
{
	id = pm_copier_own_id(header, event, id);
	if (cpu < 0 && id)
		cpu = pm_header_id(header, id)->cpu;
	if (cpu < 0)
		cpu = header->cpus_available == 1 ? 0 : -1;
	return (struct pm_guest_id){ id, event->index, cpu };
}

static struct pm_guest_id identify_record(const struct pm_header *header,
					  const struct pm_record *record)
{
	const struct pm_record_id who = pm_record_id(record);
	/* What the recorder made up has zeros for its time and its CPU. */
	return identify(header, record->event, who.id, record->time_ns ? who.cpu : -1);
}

static struct pm_error *add_id(struct pm_guest *guest, struct pm_guest_id id)
{
	uint32_t number;
	PM_TRY(pm_interner_add(&guest->ids, &id, sizeof(id), &number));
	if (number < MAX_GUEST_IDS)
		return NULL;
	return pm_error_new(PM_ELIMIT, "more sample ids than the limit of %d", MAX_GUEST_IDS);
}

struct pm_guest_id pm_guest_id_at(const struct pm_guest *guest, uint32_t number)
{
	return *(const struct pm_guest_id *)pm_interner_bytes(&guest->ids, number);
}

/** 0 if the first reading did not come across @id. */
static uint64_t new_id(const struct pm_guest *guest, struct pm_guest_id id)
{
	uint32_t number;
	return pm_interner_find(&guest->ids, &id, sizeof(id), &number) ? guest->first_id + number :
									 0;
}

static bool is_taken(const struct pm_record *record)
{
	return record->event && guest_records[record->type].is_taken &&
	       !pm_mode_is_guest(pm_record_mode(record));
}

static struct pm_error *learn_ids(struct pm_guest *guest)
{
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_reader_open(guest->recording->input,
			      &(struct pm_reader_options){ .file_order = true }, &reader));
	const struct pm_header *header = pm_reader_header(reader);
	uint64_t without_vcpu = 0;
	for (;;) {
		const struct pm_record *record;
		PM_TRY(pm_reader_next(reader, &record));
		if (!record)
			break;
		if (!is_taken(record))
			continue;
		const struct pm_guest_id id = identify_record(header, record);
		without_vcpu += record->type == PM_RECORD_SAMPLE && id.vcpu < 0;
		PM_TRY(add_id(guest, id));
	}
	pm_notes_count(guest->rewrite->options->notes, PM_NOTE_WARNING, without_vcpu,
		       "no VCPU is known for {count} sample{s}; record in the guest with "
		       "--sample-cpu");
	/* Counters that are read with a sample have ids of their own, and each event needs one. */
	PM_VECTOR_EACH(event, &header->events) {
		for (size_t i = 0; i < PM_MAX((*event)->id_count, 1); i++)
			PM_TRY(add_id(guest,
				      identify(header, *event,
					       (*event)->id_count ? (*event)->ids[i] : 0, -1)));
	}
	return NULL;
}

static struct pm_error *add_event(struct pm_guest *guest, const struct pm_event *event)
{
	PM_AUTO_FREE PM_VECTOR(uint64_t) ids = { 0 };
	for (uint32_t number = 0; number < pm_interner_count(&guest->ids); number++) {
		if (pm_guest_id_at(guest, number).event == event->index)
			PM_TRY(PM_VECTOR_PUSH(&ids, guest->first_id + number));
	}
	struct pm_new_event added = pm_new_event_from(event);
	added.attr.sample_type |= PM_SAMPLE_IDENTIFIER;
	added.id_count = ids.count;
	PM_TRY_ALLOC(added.ids = pm_arena_copy(&guest->arena, ids.items,
					       ids.count * sizeof(*ids.items)));
	if (event->attr.type == PM_EVENT_TRACEPOINT)
		pm_notes_item(guest->copier.notes, PM_NOTE_WARNING,
			      "a file holds the formats of one kernel, so {count} tracepoint{s} of "
			      "guests will show without fields",
			      "%s", event->name);
	pm_new_event_forget_format(&added);
	if (event->has_branch_counters)
		added.attr.branch_sample_type |= PM_BRANCH_COUNTERS;
	return pm_rewriter_add_event(guest->rewriter, &added);
}

static enum pm_cpu_mode as_guest(enum pm_cpu_mode mode)
{
	if (mode == PM_MODE_KERNEL || mode == PM_MODE_HYPERVISOR)
		return PM_MODE_GUEST_KERNEL;
	return PM_MODE_GUEST_USER;
}

static void add_build_ids(struct pm_guest *guest)
{
	const struct pm_header *header = guest->copier.header;
	while (guest->copier.build_ids_taken < header->build_ids.count) {
		struct pm_build_id_entry entry =
			header->build_ids.items[guest->copier.build_ids_taken++];
		if (pm_mode_is_guest(entry.mode))
			continue;
		entry.mode = as_guest(entry.mode);
		entry.machine_pid = (int32_t)guest->recording->machine_pid;
		pm_rewriter_add_build_id(guest->rewriter, &entry);
	}
}

static struct pm_error *step(struct pm_guest *guest)
{
	const struct pm_record *record;
	do {
		PM_TRY(pm_reader_next(guest->reader, &record));
		guest->left_out += record && record->event && !is_taken(record);
	} while (record && !(is_taken(record) && pm_copier_accepts(&guest->copier, record)));
	add_build_ids(guest);
	guest->next = record;
	guest->next_ns = record ? record->time_ns : 0;
	if (!guest->next_ns || guest->next_ns >= PM_FIRST_FAKE_TIME_NS)
		return NULL;
	if (__builtin_add_overflow(record->time_ns, guest->recording->time_offset_ns,
				   &guest->next_ns) ||
	    !guest->next_ns)
		return pm_error_new(PM_EUSAGE,
				    "the time offset moves a record at %" PRIu64
				    " ns off the clock; check its sign and its unit",
				    record->time_ns);
	guest->first_ns = guest->first_ns ? guest->first_ns : guest->next_ns;
	guest->last_ns = guest->next_ns;
	return NULL;
}

struct pm_error *pm_guest_open(struct pm_guest *guest)
{
	struct pm_input *input = guest->recording->input;
	if (!input->is_directory)
		PM_TRY(pm_input_make_seekable(input));
	PM_TRY(learn_ids(guest));
	input->position = 0;
	struct pm_reader_options options = pm_rewrite_reader_options(guest->rewrite);
	options.keep_aux_data = false;
	PM_TRY(pm_reader_open(input, &options, &guest->reader));
	const struct pm_header *header = pm_reader_header(guest->reader);
	if (header->swap != guest->rewriter->record.swap)
		return pm_error_new(PM_EUNSUPPORTED,
				    "its byte order is not the host's, and a file has only one; "
				    "read the two recordings apart");
	PM_TRY(pm_guest_check_events(header));
	guest->copier = (struct pm_copier){ .header = header, .notes = options.notes };
	guest->counters.swap = header->swap;
	guest->first_event = (uint32_t)guest->rewriter->events.count;
	PM_VECTOR_EACH(event, &header->events)
		PM_TRY(add_event(guest, *event));
	guest->event_count = header->events.count;
	return step(guest);
}

void pm_guest_fini(struct pm_guest *guest)
{
	pm_reader_close(guest->reader);
	pm_interner_fini(&guest->ids);
	pm_packer_fini(&guest->counters);
	pm_arena_fini(&guest->arena);
}

static struct pm_error *rename_counters(struct pm_guest *guest, struct pm_counters *counters)
{
	if (!counters->count || !(counters->format & PM_READ_ID))
		return NULL;
	struct pm_buffer *bytes = &guest->counters.bytes;
	bytes->size = 0;
	pm_buffer_bytes(bytes, counters->words.bytes, 8 * counters->words.count);
	PM_TRY(pm_buffer_check(bytes));
	const struct pm_header *header = guest->copier.header;
	size_t stride = counters->words.count / counters->count;
	size_t words_after_id = counters->format & PM_READ_LOST ? 1 : 0;
	for (size_t i = 0; i < counters->count; i++) {
		uint64_t id = pm_counters_at(counters, i).id;
		const struct pm_id_entry *entry = pm_header_id(header, id);
		id = entry && entry->event ? new_id(guest, identify(header, entry->event, id, -1)) :
					     0;
		pm_store_uint(bytes->data + 8 * ((i + 1) * stride - 1 - words_after_id), 8, id,
			      header->swap);
	}
	counters->words = pm_packer_words(&guest->counters);
	return NULL;
}

static uint64_t moved_cgroup(const struct pm_guest *guest, uint64_t cgroup)
{
	return cgroup ^ (uint64_t)guest->recording->machine_pid << CGROUP_MACHINE_SHIFT;
}

static struct pm_error *put_sample(struct pm_guest *guest, uint16_t misc,
				   const struct pm_record_id *who)
{
	struct pm_sample sample;
	pm_sample_decode(guest->next, &sample);
	sample.who = *who;
	sample.cgroup = moved_cgroup(guest, sample.cgroup);
	PM_TRY(rename_counters(guest, &sample.counters));
	guest->recording->samples++;
	return pm_rewriter_put_sample(
		guest->rewriter, guest->first_event + guest->next->event->index, misc, &sample);
}

/** Overwrites the body's word number @word, counted from 1, if it has one. */
static void set_word(struct pm_packer *record, int word, uint64_t value)
{
	if (word && 8 * (size_t)(word + 1) <= record->bytes.size)
		pm_store_uint(record->bytes.data + 8 * (size_t)word, 8, value, record->swap);
}

static struct pm_error *put_side_record(struct pm_guest *guest, uint16_t misc,
					const struct pm_record_id *who)
{
	const struct pm_record *record = guest->next;
	const struct guest_record *kind = &guest_records[record->type];
	struct pm_bytes contents;
	if (!pm_record_contents(record, &contents))
		return NULL;
	struct pm_packer *body = pm_rewriter_begin(guest->rewriter, record->type, misc);
	pm_buffer_bytes(&body->bytes, contents.bytes, contents.size);
	set_word(body, kind->time_word, who->time_ns);
	set_word(body, kind->first_id_word, who->id);
	set_word(body, kind->last_id_word, who->id);
	struct pm_cgroup_record cgroup;
	if (record->type == PM_RECORD_CGROUP && pm_record_cgroup(record, &cgroup))
		set_word(body, 1, moved_cgroup(guest, cgroup.id));
	return pm_rewriter_end_as(guest->rewriter, guest->first_event + record->event->index, who);
}

struct pm_error *pm_guest_put_next(struct pm_guest *guest)
{
	const struct pm_record *record = guest->next;
	struct pm_record_id who = pm_record_id(record);
	who.id = who.stream_id = new_id(guest, identify_record(guest->copier.header, record));
	who.time_ns = guest->next_ns;
	if (!who.id || record->event->index >= guest->event_count)
		return pm_error_new(PM_EUNSUPPORTED,
				    "it gains events or ids on its way; stop its recorder, and "
				    "`perfmill convert --to perf` it first");
	enum pm_cpu_mode mode = guest_records[record->type].is_of_kernel ?
					PM_MODE_GUEST_KERNEL :
					as_guest(pm_record_mode(record));
	uint16_t misc = (uint16_t)((record->misc & ~PM_MODE_MASK) | mode);
	PM_TRY(record->type == PM_RECORD_SAMPLE ? put_sample(guest, misc, &who) :
						  put_side_record(guest, misc, &who));
	return step(guest);
}
