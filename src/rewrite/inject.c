/*
 * Merges guests' recordings into their host's by time. Every event gets the IDENTIFIER field, since
 * perf finds a record's event only where all events keep their id in one place.
 */
#include "base/text.h"
#include "rewrite/guest.h"
#include "rewrite/pinner.h"

#include <inttypes.h>

#define IDS_PER_INDEX_RECORD 1024

struct injection {
	struct pm_rewrite *rewrite;
	struct pm_rewriter rewriter;
	struct pm_copier copier;
	struct pm_pinner pinner;
	PM_VECTOR(struct pm_guest) guests;
	size_t host_event_count;
	uint64_t next_id;
	struct pm_map vcpu_threads; /* by hypervisor and VCPU */
	bool has_guests_started;
	struct pm_arena arena;
};

static void injection_fini(struct injection *injection)
{
	PM_VECTOR_EACH(guest, &injection->guests)
		pm_guest_fini(guest);
	PM_VECTOR_FINI(&injection->guests);
	pm_rewriter_fini(&injection->rewriter);
	pm_pinner_fini(&injection->pinner);
	pm_map_fini(&injection->vcpu_threads);
	pm_arena_fini(&injection->arena);
}

static struct pm_error *add_host_events(struct injection *injection)
{
	const struct pm_header *header = injection->copier.header;
	PM_TRY(pm_guest_check_events(header));
	uint64_t highest_id = 0;
	PM_MAP_EACH(entry, &header->ids)
		highest_id = PM_MAX(highest_id, entry->key);
	if (highest_id > INT64_MAX)
		return pm_error_new(PM_ELIMIT, "its sample ids leave no room for a guest's");
	injection->next_id = highest_id + 1;
	injection->host_event_count = header->events.count;
	PM_VECTOR_EACH(event, &header->events) {
		struct pm_new_event added = pm_copier_event(&injection->copier, *event);
		added.attr.sample_type |= PM_SAMPLE_IDENTIFIER;
		if (!added.id_count) {
			PM_TRY_ALLOC(added.ids =
					     pm_arena_copy(&injection->arena, &injection->next_id,
							   sizeof(injection->next_id)));
			added.id_count = 1;
			injection->next_id++;
		}
		PM_TRY(pm_rewriter_add_event(&injection->rewriter, &added));
	}
	return NULL;
}

static struct pm_error *add_guest(struct injection *injection, struct pm_guest_recording *recording)
{
	PM_TRY(PM_VECTOR_PUSH(&injection->guests,
			      (struct pm_guest){ .recording = recording,
						 .rewrite = injection->rewrite,
						 .rewriter = &injection->rewriter,
						 .first_id = injection->next_id }));
	struct pm_guest *guest = &injection->guests.items[injection->guests.count - 1];
	PM_TRY(pm_guest_open(guest));
	injection->next_id += pm_interner_count(&guest->ids);
	if (!guest->next)
		return pm_error_new(PM_EEMPTY, "it has no records to add; record again");
	return NULL;
}

static uint64_t vcpu_key(uint32_t machine_pid, uint32_t vcpu)
{
	return (uint64_t)machine_pid << 32 | vcpu;
}

/** QEMU with debug-threads=on names the thread of each virtual CPU, as in "CPU 1/KVM". */
static struct pm_error *notice_vcpu_thread(struct injection *injection,
					   const struct pm_record *record)
{
	struct pm_comm_record comm;
	if (record->type != PM_RECORD_COMM || !pm_record_comm(record, &comm))
		return NULL;
	const char *rest = comm.name;
	uint64_t vcpu;
	if (!pm_text_skip(&rest, "CPU ") || !pm_text_scan_u64(&rest, 10, &vcpu) || *rest != '/')
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&injection->vcpu_threads,
						  vcpu_key((uint32_t)comm.pid, (uint32_t)vcpu));
	PM_TRY_ALLOC(entry);
	entry->number = (uint32_t)comm.tid;
	return NULL;
}

static struct pm_error *put_id_index(struct injection *injection, const struct pm_guest *guest,
				     uint32_t first, uint32_t end)
{
	uint32_t machine_pid = guest->recording->machine_pid;
	struct pm_packer *body = pm_rewriter_begin(&injection->rewriter, PM_RECORD_ID_INDEX, 0);
	pm_pack_u64(body, end - first);
	for (uint32_t number = first; number < end; number++) {
		uint32_t vcpu = (uint32_t)pm_guest_id_at(guest, number).vcpu;
		const struct pm_map_entry *thread =
			pm_map_find(&injection->vcpu_threads, vcpu_key(machine_pid, vcpu));
		pm_pack_u64(body, guest->first_id + number);
		pm_pack_u64(body, UINT64_MAX); /* no buffer of the host's */
		pm_pack_u64(body, UINT64_MAX); /* on any of its CPUs */
		pm_pack_u64(body, thread ? thread->number : UINT64_MAX);
	}
	for (uint32_t number = first; number < end; number++) {
		pm_pack_u64(body, machine_pid);
		pm_pack_u64(body, (uint64_t)(int64_t)pm_guest_id_at(guest, number).vcpu);
	}
	return pm_rewriter_end(&injection->rewriter);
}

/** Writes the guests' records up to @time_ns, the earliest first. */
static struct pm_error *put_guests_until(struct injection *injection, uint64_t time_ns)
{
	for (;;) {
		struct pm_guest *earliest = NULL;
		PM_VECTOR_EACH(guest, &injection->guests) {
			if (guest->next && (!earliest || guest->next_ns < earliest->next_ns))
				earliest = guest;
		}
		if (!earliest || earliest->next_ns > time_ns)
			return NULL;
		PM_TRY(pm_error_wrap(pm_guest_put_next(earliest), "guest %s",
				     earliest->recording->input->name));
	}
}

/** Ends the host's start-up records, and writes the guests'. */
static struct pm_error *start_guests(struct injection *injection)
{
	if (injection->has_guests_started)
		return NULL;
	injection->has_guests_started = true;
	PM_VECTOR_EACH(guest, &injection->guests) {
		uint32_t count = pm_interner_count(&guest->ids);
		for (uint32_t first = 0; first < count; first += IDS_PER_INDEX_RECORD)
			PM_TRY(put_id_index(injection, guest, first,
					    PM_MIN(count, first + IDS_PER_INDEX_RECORD)));
	}
	pm_rewriter_begin(&injection->rewriter, PM_RECORD_FINISHED_INIT, 0);
	PM_TRY(pm_rewriter_end(&injection->rewriter));
	return put_guests_until(injection, 0);
}

static struct pm_error *put_host_record(struct injection *injection, const struct pm_record *record)
{
	struct pm_rewriter *rewriter = &injection->rewriter;
	const struct pm_event *event = record->event;
	if (!event)
		return pm_rewriter_copy(rewriter, record);
	if (event->index >= injection->host_event_count)
		return pm_error_new(PM_EUNSUPPORTED,
				    "it gains events on its way; `perfmill convert "
				    "--to perf` it first");
	return pm_copier_identify(&injection->copier, record, event->index);
}

static struct pm_error *take_host_record(struct injection *injection,
					 const struct pm_record *record)
{
	if (!pm_copier_accepts(&injection->copier, record))
		return NULL;
	if (record->type == PM_RECORD_FINISHED_INIT)
		return start_guests(injection);
	if (!injection->has_guests_started)
		PM_TRY(notice_vcpu_thread(injection, record));
	if (record->time_ns) {
		PM_TRY(start_guests(injection));
		PM_TRY(put_guests_until(injection, record->time_ns));
	}
	PM_TRY(pm_pinner_take(&injection->pinner, record));
	return put_host_record(injection, record);
}

static void note_guest(const struct pm_guest *guest, const struct pm_statistics *host)
{
	struct pm_notes *notes = guest->copier.notes;
	const char *name = guest->recording->input->name;
	pm_notes_count(notes, PM_NOTE_WARNING, guest->left_out,
		       "left out {count} record{s} of %s that a host's file has no place for, such "
		       "as those of hardware traces and nested guests",
		       name);
	pm_notes_count(notes, PM_NOTE_DAMAGE, guest->copier.short_records,
		       "left out {count} record{s} too short for the contents");
	if (host->first_sample_ns && guest->first_ns &&
	    (guest->last_ns < host->first_sample_ns || guest->first_ns > host->last_sample_ns))
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "%s does not overlap the host's samples in time; TIME_OFFSET %" PRId64
			     " would start both together",
			     name,
			     (int64_t)(host->first_sample_ns - guest->first_ns +
				       (uint64_t)guest->recording->time_offset_ns));
}

static struct pm_error *check_machine_is_new(const struct pm_header *header, uint32_t machine_pid)
{
	PM_MAP_EACH(entry, &header->ids) {
		const struct pm_id_entry *id = entry->pointer;
		if (id && id->machine_pid == machine_pid)
			return pm_error_new(PM_EUNSUPPORTED,
					    "it has a recording of guest %" PRIu32
					    " already; start from the host's own file",
					    machine_pid);
	}
	return NULL;
}

static struct pm_error *find_kernel_copies(const struct injection *injection)
{
	struct pm_rewrite *rewrite = injection->rewrite;
	PM_VECTOR_EACH(guest, &injection->guests)
		PM_TRY(pm_kernel_copies_add(
			&rewrite->kernel_copies,
			(struct pm_kernel_copy){ guest->recording->input, 0,
						 guest->recording->machine_pid }));
	return pm_rewrite_find_kernel_copies(rewrite, injection->copier.header);
}

struct pm_error *pm_rewrite_with_guests(struct pm_rewrite *rewrite,
					struct pm_guest_recording *guests, size_t guest_count)
{
	const struct pm_reader_options options = pm_rewrite_reader_options(rewrite);
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_reader_open(rewrite->input, &options, &reader));
	const struct pm_header *header = pm_reader_header(reader);
	PM_SCOPED(injection) injection = { .rewrite = rewrite };
	injection.copier = (struct pm_copier){ .rewriter = &injection.rewriter,
					       .header = header,
					       .notes = options.notes,
					       .changes_samples = true };
	PM_TRY(pm_rewriter_start(&injection.rewriter, rewrite->output, header->swap));
	PM_TRY(pm_pinner_init(&injection.pinner, rewrite, reader, &injection.rewriter));
	PM_TRY(add_host_events(&injection));
	for (struct pm_guest_recording *guest = guests; guest < guests + guest_count; guest++)
		PM_TRY(pm_error_wrap(add_guest(&injection, guest), "guest %s", guest->input->name));
	PM_TRY(pm_copier_start(&injection.copier));
	for (;;) {
		const struct pm_record *record;
		PM_TRY(pm_rewrite_next(rewrite, reader, &record));
		if (!record)
			break;
		PM_TRY(take_host_record(&injection, record));
	}
	PM_TRY(start_guests(&injection));
	PM_TRY(put_guests_until(&injection, UINT64_MAX));
	PM_VECTOR_EACH(guest, &injection.guests) {
		PM_TRY(check_machine_is_new(header, guest->recording->machine_pid));
		note_guest(guest, pm_reader_statistics(reader));
	}
	PM_VECTOR_EACH(event, &injection.rewriter.events)
		rewrite->holds_dumps |= (event->attr.sample_type & PM_SAMPLE_STACK_USER) != 0;
	rewrite->records = injection.rewriter.records;
	rewrite->samples = injection.rewriter.samples;
	PM_TRY(find_kernel_copies(&injection));
	return pm_copier_finish(&injection.copier);
}
