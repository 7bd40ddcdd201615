/*
 * Writes a Common Trace Format 1.8 trace into a zip. PerfView reads only the dialect that LTTng
 * writes, so this has LTTng's headers, context fields, file names and metadata packets.
 */
#ifndef PM_FORMAT_CTF_H
#define PM_FORMAT_CTF_H

#include "format/zip_writer.h"

enum pm_ctf_type {
	PM_CTF_UNSIGNED,
	PM_CTF_SIGNED,
	PM_CTF_ADDRESS, /* unsigned, shown in hexadecimal */
	PM_CTF_DOUBLE,
	PM_CTF_STRING,	   /* UTF-8 and a NUL */
	PM_CTF_CHARACTERS, /* `size` bytes, padded with NULs */
	PM_CTF_BYTES,	   /* a 32-bit count, then that many bytes */
};

struct pm_ctf_field {
	const char *name; /* what an identifier cannot hold becomes "_" */
	enum pm_ctf_type type;
	unsigned size; /* of an integer or of characters, in bytes */
};

struct pm_ctf_event {
	uint32_t class_id;
	uint64_t time_ns;
	int32_t pid;
	int32_t tid;
	const char *comm;
	const struct pm_buffer *payload; /* the fields, little-endian and unpadded */
};

struct pm_ctf;

/** Borrows @zip and @directory, whose name ends in "64-bit" to give PerfView the pointer size. */
struct pm_error *pm_ctf_new(struct pm_zip_writer *zip, const char *directory, struct pm_ctf **out);
void pm_ctf_free(struct pm_ctf *ctf);
PM_DEFINE_AUTO(pm_ctf, pm_ctf_free)

struct pm_error *pm_ctf_declare(struct pm_ctf *ctf, const char *name,
				const struct pm_ctf_field *fields, size_t count, uint32_t *out_id);
/** Appends the value of a PM_CTF_CHARACTERS field, which ends in at least one NUL. */
void pm_ctf_put_characters(struct pm_buffer *out, const char *text, size_t size);
/**
 * Adds an event to the current stream. Readers refuse time that runs backwards, so an event that
 * is out of order takes the time of the one before it.
 */
struct pm_error *pm_ctf_add(struct pm_ctf *ctf, const struct pm_ctf_event *event);
/** The time, thread and name of the last event that was added; zeros and "" before the first. */
struct pm_ctf_event pm_ctf_last_event(const struct pm_ctf *ctf);
/** The next event starts another stream. Call this before anything else is put in the zip. */
struct pm_error *pm_ctf_end_stream(struct pm_ctf *ctf);
/** Writes the metadata, unless there were no events. Time 0 was @epoch_ns on the wall clock. */
struct pm_error *pm_ctf_finish(struct pm_ctf *ctf, const char *hostname, uint64_t epoch_ns);

/** Whether a metadata file comes in packets, and not as plain text. */
bool pm_ctf_metadata_has_packets(int fd);
/**
 * The bytes of events in the packets of a stream file that LTTng wrote on this machine. If there
 * are any, *@out_time_ns is set to a time within the trace.
 */
uint64_t pm_ctf_event_bytes(int fd, uint64_t *out_time_ns);

#endif
