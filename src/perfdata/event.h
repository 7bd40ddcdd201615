/* An event of a recording: its attributes, and from them the layout of its records. */
#ifndef PM_PERFDATA_EVENT_H
#define PM_PERFDATA_EVENT_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "perfdata/constants.h"

#define PM_ATTR_FIRST_SIZE 64

/** perf_event_attr in host order. Fields that the file's version lacks are zero. */
struct pm_attr {
	uint32_t type;
	uint32_t size;
	uint64_t config;
	uint64_t sample_period; /* a frequency with PM_ATTR_FREQ */
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t flags; /* enum pm_attr_flag */
	uint32_t wakeup;
	uint32_t breakpoint_type;
	uint64_t config1;
	uint64_t config2;
	uint64_t branch_sample_type;
	uint64_t user_register_mask;
	uint32_t user_stack_size;
	int32_t clock_id;
	uint64_t interrupt_register_mask;
	uint32_t aux_watermark;
	uint16_t max_stack;
};

struct pm_event {
	uint32_t index; /* its place in the file */
	const char *name;
	struct pm_attr attr;
	const uint8_t *raw_attr; /* as the file has it */
	size_t raw_attr_size;
	const uint64_t *ids;
	size_t id_count;
	const char *unit; /* from EVENT_UPDATE, else "" */
	double scale;
	uint32_t leader_index;	  /* of its group; its own when alone */
	const char *group_name;	  /* set on a leader, else "" */
	bool swap;		  /* its records are not in the host's byte order */
	bool has_branch_counters; /* it, or another member of its group, asked for them */
	bool is_synthesized;	  /* not in the file: see pm_header_synthesize_event() */
	uint8_t traced;		  /* enum pm_traced_event */
	uint32_t tracer_index;	  /* if it is: the event that recorded the trace */
	uint8_t name_quality;	  /* how good the source of `name` was */

	/* Where fields lie in a sample, from the start of the record. 0 when absent. */
	uint8_t ip_at;
	uint8_t tid_at;
	uint8_t time_at;
	uint8_t id_at;
	uint8_t period_at;
	uint8_t fixed_size; /* up to the end of the period */
	uint8_t chain_at;   /* 0 also where counters come first */
	/* The id trailer of other kernel records. */
	uint8_t trailer_size;
	uint8_t trailer_time_at; /* from the trailer's start */
	uint8_t trailer_id_back; /* from its end; 0 when absent */
};

static inline bool pm_attr_has(const struct pm_attr *attr, enum pm_attr_flag flag)
{
	return (attr->flags >> flag) & 1;
}

static inline bool pm_event_samples(const struct pm_event *event, enum pm_sample_field field)
{
	return (event->attr.sample_type & field) != 0;
}

/** Fills in `attr` and the layout from `raw_attr` and `swap`. */
void pm_event_decode(struct pm_event *event);
/** Fills in the layout from `attr`. */
void pm_event_lay_out(struct pm_event *event);
/** The period of a sample that has no field for it: the fixed one, else 1. */
uint64_t pm_event_default_period(const struct pm_event *event);
/** Whether periods are nanoseconds rather than a count of events. */
bool pm_event_counts_time(const struct pm_event *event);
bool pm_event_is_dummy(const struct pm_event *event);
/** Whether @name is the event's name, with or without its modifiers and PMU. */
bool pm_event_name_matches(const char *event_name, const char *name);
/** Appends the name that perf would give an event with these attributes. */
void pm_attr_put_name(const struct pm_attr *attr, struct pm_buffer *out);

#endif
