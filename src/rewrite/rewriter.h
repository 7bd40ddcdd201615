/*
 * What every rewritten recording has in common: events that older perf versions accept, their
 * names, a build-id table, an index of AUX data, and round markers. Records come in time order.
 */
#ifndef PM_REWRITE_REWRITER_H
#define PM_REWRITE_REWRITER_H

#include "perfdata/encode.h"
#include "perfdata/writer.h"

/* The longest attr that perf 6.1 reads. */
#define PM_PORTABLE_ATTR_SIZE 128

/** An event of the output. Start from pm_new_event_from(). */
struct pm_new_event {
	struct pm_attr attr;
	struct pm_bytes newer_fields; /* of the attr, beyond those that struct pm_attr has */
	const char *name;
	const uint64_t *ids;
	size_t id_count;
};

struct pm_rewriter {
	struct pm_writer *writer;
	struct pm_packer record;	       /* between begin() and end() */
	PM_VECTOR(struct pm_new_event) events; /* borrow their names and ids until finish() */
	bool has_late_records;		       /* so that no round marker would be true */
	uint64_t records;
	uint64_t samples;

	struct pm_packer build_ids;
	struct pm_packer aux_index;
	size_t round_bytes;
};

/** @output stays the caller's. @swap is the byte order of everything that is put. */
struct pm_error *pm_rewriter_start(struct pm_rewriter *rewriter, struct pm_output *output,
				   bool swap);
void pm_rewriter_fini(struct pm_rewriter *rewriter);

struct pm_new_event pm_new_event_from(const struct pm_event *event);
/** PM_PORTABLE_ATTR_SIZE, unless the attr has something beyond that. */
size_t pm_new_event_attr_size(const struct pm_new_event *event);
/** perf refuses a tracepoint without its format; as a raw event it keeps its name and samples. */
void pm_new_event_forget_format(struct pm_new_event *event);
struct pm_error *pm_rewriter_add_event(struct pm_rewriter *rewriter,
				       const struct pm_new_event *event);
void pm_rewriter_add_build_id(struct pm_rewriter *rewriter, const struct pm_build_id_entry *entry);
/** Sends the build ids so far down a pipe, where they are of most use before the samples. */
struct pm_error *pm_rewriter_flush_build_ids(struct pm_rewriter *rewriter);
struct pm_error *pm_rewriter_set_feature(struct pm_rewriter *rewriter, unsigned feature,
					 const struct pm_packer *section);
/** Sets an empty host name, without which perf misreads the feature list of another byte order. */
struct pm_error *pm_rewriter_blank_host_name(struct pm_rewriter *rewriter);
/** Sets the names of the events so far. A pipe needs them before its first record. */
struct pm_error *pm_rewriter_name_events(struct pm_rewriter *rewriter);

/** Copies a record, with its payload if it has one. */
struct pm_error *pm_rewriter_copy(struct pm_rewriter *rewriter, const struct pm_record *record);
/** Starts a record, whose body goes into the packer that is returned. */
struct pm_packer *pm_rewriter_begin(struct pm_rewriter *rewriter, uint32_t type, uint16_t misc);
struct pm_error *pm_rewriter_end(struct pm_rewriter *rewriter);
/** Ends a kernel record other than a sample with the trailer of event number @event. */
struct pm_error *pm_rewriter_end_as(struct pm_rewriter *rewriter, uint32_t event,
				    const struct pm_record_id *who);
struct pm_error *pm_rewriter_put_sample(struct pm_rewriter *rewriter, uint32_t event, uint16_t misc,
					const struct pm_sample *sample);

struct pm_error *pm_rewriter_finish(struct pm_rewriter *rewriter);

#endif
