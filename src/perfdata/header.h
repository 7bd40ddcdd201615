/*
 * All that a recording says about itself: events, feature sections, build ids. A file has it at
 * hand from the start; in a pipe it grows as records arrive. Events and strings never move.
 */
#ifndef PM_PERFDATA_HEADER_H
#define PM_PERFDATA_HEADER_H

#include "base/architecture.h"
#include "base/interner.h"
#include "base/map.h"
#include "base/notes.h"
#include "base/string_list.h"
#include "perfdata/sample.h"

#define PM_MAX_EVENTS 65535

enum pm_layout { PM_LAYOUT_FILE, PM_LAYOUT_PIPE, PM_LAYOUT_DIRECTORY };

struct pm_build_id_entry {
	const char *path;
	struct pm_build_id id;
	int32_t machine_pid; /* -1 for the host */
	enum pm_cpu_mode mode;
};

/** What a sample id stands for. All but `event` comes from ID_INDEX. */
struct pm_id_entry {
	struct pm_event *event;
	int32_t cpu; /* -1 for any, like tid and vcpu */
	int32_t tid;
	uint32_t machine_pid; /* the hypervisor of a guest's event, else 0 */
	int32_t vcpu;
};

struct pm_time_conversion {
	uint64_t shift;
	uint64_t multiplier; /* 0 when the recording has no TIME_CONV */
	uint64_t zero_ns;
	uint64_t cycles;
	uint64_t mask;
	bool is_short;
};

static inline bool pm_time_conversion_is_valid(const struct pm_time_conversion *rule)
{
	return rule->multiplier && rule->shift < 64;
}

/** The time at which the processor's counter had @ticks. */
static inline uint64_t pm_time_from_ticks(const struct pm_time_conversion *rule, uint64_t ticks)
{
	if (rule->is_short)
		ticks = rule->cycles + ((ticks - rule->cycles) & rule->mask);
	uint64_t remainder = ticks & ((UINT64_C(1) << rule->shift) - 1);
	return rule->zero_ns + (ticks >> rule->shift) * rule->multiplier +
	       ((remainder * rule->multiplier) >> rule->shift);
}

struct pm_header {
	enum pm_layout layout;
	bool swap;
	bool is_big_endian;
	bool is_simpleperf;
	bool is_unfinished; /* the recorder died before it wrote the data size */
	uint64_t data_offset;
	uint64_t data_size;

	PM_VECTOR(struct pm_event *) events;
	size_t synthesized_count;		    /* of those */
	PM_VECTOR(const struct pm_event *) layouts; /* one event for each place that ids have */
	struct pm_map ids;			    /* to struct pm_id_entry */

	/* Raw sections in the file's byte order. `bytes` is NULL for an absent one. */
	struct pm_bytes features[PM_FEATURE_COUNT];

	/* Decoded from the features. Strings are "" when absent. */
	const char *hostname;
	const char *os_release;
	const char *perf_version;
	const char *architecture_name;
	const char *cpu_description;
	const char *cpu_id;
	enum pm_architecture architecture;
	uint32_t cpus_available;
	uint32_t cpus_online;
	uint64_t total_memory_kib;
	pm_string_list command_line;
	PM_VECTOR(struct pm_build_id_entry) build_ids;
	/* One instant on the wall clock and on the samples' clock; both 0 when not recorded. */
	uint64_t wall_clock_ns;
	uint64_t sample_clock_ns;
	struct pm_time_conversion time_conversion;
	struct pm_bytes aux_info; /* the body of the AUXTRACE_INFO record, once that was read */

	struct pm_arena arena;
	struct pm_notes *notes;
};

struct pm_error *pm_header_new(struct pm_notes *notes, struct pm_header **out);
void pm_header_free(struct pm_header *header);

/** Copies an attr of @size bytes and its ids. */
struct pm_error *pm_header_add_event(struct pm_header *header, const uint8_t *attr, size_t size,
				     const struct pm_words *ids);

/**
 * Adds an event whose samples are made while reading. It owns no record of the file, has
 * no `raw_attr`, and is in the host's byte order. No other thread may be using the header.
 */
struct pm_error *pm_header_synthesize_event(struct pm_header *header, const char *name,
					    const struct pm_attr *attr, struct pm_event **out);

static inline struct pm_id_entry *pm_header_id(const struct pm_header *header, uint64_t id)
{
	return pm_map_pointer(&header->ids, id);
}

/** Sets the event and time of @record, whose bytes, type and size are set. */
void pm_header_identify(const struct pm_header *header, struct pm_record *record);

enum pm_name_quality {
	PM_NAME_DERIVED,
	PM_NAME_FROM_EVENT_TYPES,
	PM_NAME_FROM_TRACING_DATA,
	PM_NAME_FROM_DESCRIPTION,
	PM_NAME_FROM_UPDATE,
};

/** Takes up to @size bytes of @name, unless a better source has named @event already. */
struct pm_error *pm_header_name_event(struct pm_header *header, struct pm_event *event,
				      const void *name, size_t size, enum pm_name_quality quality);
/** Events that share a name are unlike all the same, so from the second on they are "NAME#2". */
void pm_header_put_distinct_name(const struct pm_header *header, const struct pm_event *event,
				 struct pm_buffer *out);
/** Which of the events with its name @event is, from 1. */
unsigned pm_header_namesake_number(const struct pm_header *header, const struct pm_event *event);
/** Names the events of this config from the oldest kind of name table. */
struct pm_error *pm_header_name_config(struct pm_header *header, uint64_t config, const void *name,
				       size_t size);

/** The entry of @id, added without an event if it is new. */
struct pm_error *pm_header_add_id(struct pm_header *header, uint64_t id, struct pm_id_entry **out);

/** Whether records of @type, such as ATTR and FEATURE, add to the header. */
bool pm_header_takes_record(uint32_t type);
struct pm_error *pm_header_apply_record(struct pm_header *header, const struct pm_record *record);

/**
 * Whether every sample with the id of one of @event's is its own too. *@out_id_at is where that
 * lies, or 0 if the id does not matter.
 */
bool pm_header_tells_by_id(const struct pm_header *header, const struct pm_event *event,
			   size_t *out_id_at);

#endif
