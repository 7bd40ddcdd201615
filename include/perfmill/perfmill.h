/* SPDX-License-Identifier: Apache-2.0 */
/*
 * libperfmill: reads Linux perf.data recordings and converts them.
 *
 * The library never prints, exits or installs signal handlers. Results come last, as `out`, and
 * are written only on success. One thread uses a handle at a time; different handles are
 * independent. Structs that the library lends grow only at their end, so never copy or allocate
 * one by its size. Strings from a recording are untrusted: they can hold any byte but NUL.
 */
#ifndef PERFMILL_PERFMILL_H
#define PERFMILL_PERFMILL_H

#include <perfmill/error.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Such as "0.1.0": that of the library in use, not of this header. */
PM_API const char *pm_version(void);

enum pm_message_kind {
	PM_MESSAGE_DAMAGE = 0,	/* input was lost or repaired */
	PM_MESSAGE_WARNING = 1, /* the result is usable, but less than it may seem */
	PM_MESSAGE_SUMMARY = 2, /* what was made, and what to do next */
	PM_MESSAGE_DETAIL = 3
};

/** Zero means the default, and NULL stands for all defaults. Only the callback is kept. */
struct pm_options {
	uint64_t size; /* sizeof this struct, as the caller compiled it */
	/*
	 * The long flags of `perfmill convert` without their dashes, ending with NULL:
	 * { "symfs=/srv/root", "no-inline", "jobs=4", NULL }. Only pm_run() takes
	 * "input", "output", "quiet" and "verbose", and the flags of other commands. Each other
	 * function says which settings it heeds; it accepts the rest, with a warning for each.
	 */
	const char *const *settings;
	/* Gets each kind of remark once, as a printable line, when the input has been read. */
	void (*message)(void *context, enum pm_message_kind kind, const char *text);
	void *message_context;
	/*
	 * For pm_run(): "record" and "collect" end, as at Ctrl-C, once this descriptor is readable.
	 * It is never read. A program that "record" started then gets SIGTERM.
	 */
	const int *stop_fd;
};

/**
 * Runs any command that `perfmill --help` lists, such as "report" or "record". The settings are
 * that command's long flags, "output" included. @operands are its other words, ending with NULL:
 * the inputs, or the program to record. Where the command would write its result to standard
 * output, so does this call. *@out_status, unless NULL, gets the exit status of a recorded
 * program as a shell gives it, and is otherwise 0.
 */
PM_API struct pm_error *pm_run(const char *command, const char *const *operands,
			       const struct pm_options *options, int *out_status);

/**
 * Adds @inputs up and writes @output, as `perfmill convert` does. The format is the setting "to",
 * or else follows from @output's ending. On failure an existing @output stays as it was.
 * Heeds every setting but those of other formats.
 */
PM_API struct pm_error *pm_convert(const char *const *inputs, size_t input_count,
				   const char *output, const struct pm_options *options);

/* Records: what the file holds, decompressed and in time order, in bounded memory. */

struct pm_raw_record {
	const uint8_t *bytes; /* from the 8-byte header on, in the file's byte order */
	uint64_t size;
	const char *type_name; /* such as "SAMPLE"; NULL for a type that is not known */
	const char *event;     /* the name of the event that owns it, or NULL */
	uint64_t time_ns;      /* 0 when it has none */
	/* Where it is stored. For a record inside compressed data, that of the outer record. */
	uint64_t file_offset;
	uint32_t file_index; /* 0, or 1 + N for a directory recording's data.N */
	uint32_t type;	     /* PERF_RECORD_* */
	int32_t pid;	     /* -1 when it has none, like tid and cpu */
	int32_t tid;
	int32_t cpu;
	uint16_t misc;
	uint8_t is_big_endian;
	uint8_t is_compressed;
};

struct pm_records;

/**
 * Opens a file, a directory recording, or "-" for standard input. Heeds only "sort-memory" and
 * "strict": no record is filtered out, and samples keep their register and stack dumps.
 */
PM_API struct pm_error *pm_records_open(const char *path, const struct pm_options *options,
					struct pm_records **out);
/**
 * Lends the next record until the next call on @records. *out is NULL at the end. The bytes of a
 * TRACING_DATA record include the payload that follows it; that of an AUXTRACE record is skipped.
 */
PM_API struct pm_error *pm_records_next(struct pm_records *records,
					const struct pm_raw_record **out);
/**
 * Lends the record at @file_offset of the main file until the next call on @records, without
 * reading any other or moving the iteration on. The input must be seekable. A TRACING_DATA or
 * AUXTRACE record comes without the payload that follows it. A record with is_compressed cannot be
 * fetched: its offset gives the outer record.
 */
PM_API struct pm_error *pm_records_peek(struct pm_records *records, uint64_t file_offset,
					const struct pm_raw_record **out);
/** Accepts NULL. */
PM_API void pm_records_close(struct pm_records *records);

/* Samples: with their thread, and their stack unwound and named. */

/** Where callers are missing, a frame has only the function "[missing callers]". */
struct pm_resolved_frame {
	uint64_t address;	/* as recorded or unwound */
	uint64_t module_offset; /* of the instruction: one byte back for a return address */
	const char *module;	/* the recorded path; NULL when the address lies in no mapping */
	const char *function;	/* demangled; NULL when it has no name */
	const char *file;	/* NULL without debug info */
	uint32_t line;		/* 0 when it is not known */
	uint16_t is_inlined;	/* into the next frame, which has the same address */
	uint16_t is_kernel;
};

struct pm_resolved_sample {
	const char *event;
	const char *comm;
	uint64_t time_ns;
	uint64_t period;
	const struct pm_resolved_frame *const *frames; /* leaf first */
	uint64_t frame_count;			       /* at least 1 */
	int32_t pid;
	int32_t tid;
	int32_t cpu;	       /* -1 when it was not recorded */
	uint32_t is_truncated; /* the stack goes on past its last frame */
};

struct pm_samples;

/**
 * Opens what pm_records_open() does. Heeds:
 * - what finds and names code: "binary", "symfs", "debug-dir", "vmlinux", "kallsyms", "jit-dir",
 *   "guestvmlinux", "guestkallsyms", "guestmount", "guest-code" and "no-inline";
 * - the filters "event", "pid", "tid", "comm" and "time";
 * - "no-kernel", which also leaves out a sample that has only kernel frames;
 * - "no-unwind", "raw-chains", "reject-stack-data", "sort-memory" and "strict".
 */
PM_API struct pm_error *pm_samples_open(const char *path, const struct pm_options *options,
					struct pm_samples **out);
/** Lends the next sample until the next call. *out is NULL at the end. After an error, close. */
PM_API struct pm_error *pm_samples_next(struct pm_samples *samples,
					const struct pm_resolved_sample **out);
/** Accepts NULL. */
PM_API void pm_samples_close(struct pm_samples *samples);

#ifdef __cplusplus
}
#endif

#endif
