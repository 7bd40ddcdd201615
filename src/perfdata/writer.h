/*
 * Writes a perf.data. Attrs, records and feature sections are given as raw bytes in the file's
 * byte order; the writer adds only the frame around them. One thread uses it.
 */
#ifndef PM_PERFDATA_WRITER_H
#define PM_PERFDATA_WRITER_H

#include "base/output.h"

struct pm_writer_options {
	bool as_pipe; /* the pipe layout, which an output that cannot seek gets anyway */
	bool swap;    /* the file's byte order is not the host's */
	/* A file can be read before it is finished, with the features set before its first record.
	 */
	bool outlasts_a_kill;
	int zstd_level; /* 0 for none */
};

struct pm_writer;

/** @output stays the caller's, who commits it after pm_writer_finish(). */
struct pm_error *pm_writer_new(struct pm_output *output, const struct pm_writer_options *options,
			       struct pm_writer **out);
void pm_writer_free(struct pm_writer *writer);
PM_DEFINE_AUTO(pm_writer, pm_writer_free)

bool pm_writer_is_pipe(const struct pm_writer *writer);

/** Copies an attr and its ids, which are in host order. Add it before any record of its own. */
struct pm_error *pm_writer_add_event(struct pm_writer *writer, const void *attr, size_t attr_size,
				     const uint64_t *ids, size_t id_count);
/**
 * Copies a feature section; perfdata/sections.h builds them. In a file it may be set or replaced
 * until the end. In a pipe it goes out with the next record, so set it first, and it is left out
 * when a record cannot hold it (64 KiB; tracing data and build ids have no such limit).
 */
struct pm_error *pm_writer_set_feature(struct pm_writer *writer, unsigned feature,
				       const void *bytes, size_t size);

/** Compresses the records from here on, unless they are already or the output is a pipe. */
struct pm_error *pm_writer_compress(struct pm_writer *writer, int zstd_level);
/** Appends whole records, compressed if the options say so. */
struct pm_error *pm_writer_put(struct pm_writer *writer, const void *records, size_t size);
/** Appends a FINISHED_ROUND. */
struct pm_error *pm_writer_end_round(struct pm_writer *writer);
/** Writes out what is buffered. pm_writer_salvage() can end a file only where this was done. */
struct pm_error *pm_writer_flush(struct pm_writer *writer);
struct pm_error *pm_writer_finish(struct pm_writer *writer);
/**
 * After a failed write, as on a full disk: drops records from the end until the feature sections
 * fit, and finishes the file. False for a pipe, or when no record could be kept.
 */
bool pm_writer_salvage(struct pm_writer *writer);

/** The bytes that have reached the output. */
uint64_t pm_writer_size(const struct pm_writer *writer);

#endif
