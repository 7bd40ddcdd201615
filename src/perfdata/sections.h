/* Builds records and feature sections for perfdata/writer.h, in either byte order. */
#ifndef PM_PERFDATA_SECTIONS_H
#define PM_PERFDATA_SECTIONS_H

#include "base/buffer.h"
#include "perfdata/header.h"

/* In the CPU's capabilities: the branch stacks were computed, not seen by hardware. */
#define PM_COMPUTED_BRANCHES_CAPABILITY "computed_branches"

/** All zeros is an empty one in host order. Check it with pm_buffer_check(&packer.bytes). */
struct pm_packer {
	struct pm_buffer bytes;
	bool swap;
};

static inline void pm_packer_fini(struct pm_packer *packer)
{
	pm_buffer_fini(&packer->bytes);
}

void pm_pack_u16(struct pm_packer *packer, uint16_t value);
void pm_pack_u32(struct pm_packer *packer, uint32_t value);
void pm_pack_u64(struct pm_packer *packer, uint64_t value);
/** @text and its NUL, padded with zeros to a multiple of @alignment. */
void pm_pack_padded(struct pm_packer *packer, const char *text, size_t alignment);
/** A string of a feature section: a length, then padded text. */
void pm_pack_string(struct pm_packer *packer, const char *text);

/** Starts a record, and returns what pm_pack_record_end() needs to fill in its size. */
size_t pm_pack_record_begin(struct pm_packer *packer, uint32_t type, uint16_t misc);
/** False, with the record taken back, when it is too long for its size field. */
bool pm_pack_record_end(struct pm_packer *packer, size_t start);

/** One entry of the build-id section. */
void pm_pack_build_id(struct pm_packer *packer, const struct pm_build_id_entry *entry);
/** One entry of the event descriptions, which begin with a u32 count and a u32 attr size. */
void pm_pack_event_description(struct pm_packer *packer, const void *attr, size_t attr_size,
			       const char *name, const uint64_t *ids, size_t id_count);

#endif
