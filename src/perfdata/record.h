/* One record of a recording, and decoders for those that describe processes and losses. */
#ifndef PM_PERFDATA_RECORD_H
#define PM_PERFDATA_RECORD_H

#include "base/build_id.h"
#include "perfdata/event.h"

struct pm_position {
	/* Of the record; for one inside compressed data, of the outer record that completed it. */
	uint64_t file_off;
	uint64_t inner_off; /* in the decompressed stream */
	uint32_t file;	    /* 0 is the recording itself, 1 the first data.N, and so on */
	bool is_compressed;
};

/** Borrows its bytes, which are in the file's byte order. */
struct pm_record {
	const uint8_t *bytes; /* from the 8-byte header on */
	/* The event that owns a kernel record. NULL for tool records and samples of unknown ids. */
	const struct pm_event *event;
	uint64_t time_ns; /* 0 when it has none */
	struct pm_position position;
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	/* Bytes that follow `size`: tracing data, or AUX data when the reader keeps it. */
	uint32_t payload_size;
	bool swap;
	uint16_t branch_kind; /* of a sample from a hardware trace: see perfdata/traced.h */
};

/** An array in a record, such as a call chain: unaligned 64-bit words in the file's order. */
struct pm_words {
	const uint8_t *bytes;
	size_t count;
	bool swap;
};

static inline uint64_t pm_words_at(const struct pm_words *words, size_t index)
{
	return pm_load_u64(words->bytes + 8 * index, words->swap);
}

/** Who and when: the head of a sample, or the trailer of another kernel record. */
struct pm_record_id {
	int32_t pid; /* -1 when absent, like tid and cpu */
	int32_t tid;
	int32_t cpu;
	uint64_t time_ns;
	uint64_t id;
	uint64_t stream_id;
};

/* Strings in the structs below point into the record and end inside it. */

struct pm_mmap_record {
	int32_t pid;
	int32_t tid;
	uint64_t start_vaddr;
	uint64_t length;
	uint64_t file_off;
	uint32_t device_major;
	uint32_t device_minor;
	uint64_t inode;
	uint64_t inode_generation;
	struct pm_build_id build_id;
	uint32_t protection;
	uint32_t flags;
	bool is_executable;
	const char *path;
};

struct pm_comm_record {
	int32_t pid;
	int32_t tid;
	const char *name;
};

/** FORK and EXIT. */
struct pm_task_record {
	int32_t pid;
	int32_t parent_pid;
	int32_t tid;
	int32_t parent_tid;
	uint64_t time_ns;
};

struct pm_ksymbol_record {
	uint64_t vaddr;
	uint32_t length;
	uint16_t kind;
	uint16_t flags; /* bit 0: removed */
	const char *name;
};

struct pm_cgroup_record {
	uint64_t id;
	const char *path;
};

/** As `perf report --stats` prints it. NULL for a type that we do not know. */
const char *pm_record_type_name(uint32_t type);

static inline enum pm_cpu_mode pm_record_mode(const struct pm_record *record)
{
	return (enum pm_cpu_mode)(record->misc & PM_MODE_MASK);
}

static inline bool pm_mode_is_guest(enum pm_cpu_mode mode)
{
	return mode == PM_MODE_GUEST_KERNEL || mode == PM_MODE_GUEST_USER;
}

static inline bool pm_mode_is_kernel(enum pm_cpu_mode mode)
{
	return mode == PM_MODE_KERNEL || mode == PM_MODE_GUEST_KERNEL;
}

/** A cursor over what follows the header, trailer included. */
static inline struct pm_cursor pm_record_body(const struct pm_record *record)
{
	return pm_cursor_over(record->bytes + PM_RECORD_HEADER_SIZE,
			      record->size - PM_RECORD_HEADER_SIZE, record->swap);
}

/** Where a trailer of @trailer_size bytes ends: the record's end, but for a known kernel bug. */
size_t pm_record_trailer_end(const struct pm_record *record, size_t trailer_size);
/** Works for samples and for other kernel records. */
struct pm_record_id pm_record_id(const struct pm_record *record);

/* Each returns false when the record is cut short. */
bool pm_record_mmap(const struct pm_record *record, struct pm_mmap_record *out);
bool pm_record_comm(const struct pm_record *record, struct pm_comm_record *out);
bool pm_record_task(const struct pm_record *record, struct pm_task_record *out);
bool pm_record_ksymbol(const struct pm_record *record, struct pm_ksymbol_record *out);
bool pm_record_cgroup(const struct pm_record *record, struct pm_cgroup_record *out);
/** The count in a LOST or LOST_SAMPLES record. */
bool pm_record_lost(const struct pm_record *record, uint64_t *out);

#endif
