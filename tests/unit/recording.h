/* Makes small recordings in memory, in the pipe layout, with one event. */
#ifndef TESTS_UNIT_RECORDING_H
#define TESTS_UNIT_RECORDING_H

#include "base/file.h"
#include "base/input.h"
#include "perfdata/sections.h"
#include "test.h"

#define TEST_ATTR_SIZE 128

static inline void recording_begin(struct pm_packer *out)
{
	pm_buffer_text(&out->bytes, PM_HOST_IS_BIG_ENDIAN ? "2ELIFREP" : "PERFILE2");
	pm_pack_u64(out, 16);
	size_t start = pm_pack_record_begin(out, PM_RECORD_ATTR, 0);
	size_t attr_end = out->bytes.size + TEST_ATTR_SIZE;
	pm_pack_u32(out, PM_EVENT_SOFTWARE);
	pm_pack_u32(out, TEST_ATTR_SIZE);
	pm_pack_u64(out, 0); /* cpu-clock */
	pm_pack_u64(out, 1); /* its period */
	pm_pack_u64(out, PM_SAMPLE_IP | PM_SAMPLE_TID | PM_SAMPLE_TIME | PM_SAMPLE_ADDR |
				 PM_SAMPLE_CALLCHAIN);
	pm_pack_u64(out, 0);
	pm_pack_u64(out, UINT64_C(1) << (PM_HOST_IS_BIG_ENDIAN ? 63 - PM_ATTR_SAMPLE_ID_ALL :
								 PM_ATTR_SAMPLE_ID_ALL));
	pm_buffer_fill(&out->bytes, 0, attr_end - out->bytes.size);
	assert_true(pm_pack_record_end(out, start));
}

static inline void recording_ids(struct pm_packer *out, uint32_t pid)
{
	pm_pack_u32(out, pid);
	pm_pack_u32(out, pid);
}

/** A sample whose data address is @tag, and whose chain has @depth addresses from @ip on. */
static inline void recording_sample(struct pm_packer *out, uint32_t pid, uint64_t time_ns,
				    uint64_t ip, uint64_t tag, size_t depth)
{
	size_t start = pm_pack_record_begin(out, PM_RECORD_SAMPLE, PM_MODE_USER);
	pm_pack_u64(out, ip);
	recording_ids(out, pid);
	pm_pack_u64(out, time_ns);
	pm_pack_u64(out, tag);
	pm_pack_u64(out, depth);
	for (size_t i = 0; i < depth; i++)
		pm_pack_u64(out, ip + i);
	assert_true(pm_pack_record_end(out, start));
}

static inline void recording_mmap(struct pm_packer *out, uint32_t pid, uint64_t time_ns,
				  uint64_t vaddr, uint64_t size, const char *path)
{
	size_t start = pm_pack_record_begin(out, PM_RECORD_MMAP, PM_MODE_USER);
	recording_ids(out, pid);
	pm_pack_u64(out, vaddr);
	pm_pack_u64(out, size);
	pm_pack_u64(out, 0);
	pm_pack_padded(out, path, 8);
	recording_ids(out, pid);
	pm_pack_u64(out, time_ns);
	assert_true(pm_pack_record_end(out, start));
}

static inline void recording_round(struct pm_packer *out)
{
	assert_true(
		pm_pack_record_end(out, pm_pack_record_begin(out, PM_RECORD_FINISHED_ROUND, 0)));
}

/** An input with the bytes of @recording, which is a regular file. */
static inline struct pm_input *recording_open(const struct pm_packer *recording)
{
	int fd;
	struct pm_input *input = NULL;
	assert_ok(pm_buffer_check(&recording->bytes));
	assert_ok(pm_file_open_temporary(&fd));
	assert_ok(pm_file_write_at(fd, 0, recording->bytes.data, recording->bytes.size));
	assert_ok(pm_input_adopt(fd, "test", &input));
	return input;
}

#endif
