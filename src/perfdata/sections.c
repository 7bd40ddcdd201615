#include "perfdata/sections.h"

#define STRING_ALIGNMENT 64
#define RECORD_SIZE_AT 6

void pm_pack_u16(struct pm_packer *packer, uint16_t value)
{
	value = pm_load_u16(&value, packer->swap);
	pm_buffer_bytes(&packer->bytes, &value, sizeof(value));
}

void pm_pack_u32(struct pm_packer *packer, uint32_t value)
{
	value = pm_load_u32(&value, packer->swap);
	pm_buffer_bytes(&packer->bytes, &value, sizeof(value));
}

void pm_pack_u64(struct pm_packer *packer, uint64_t value)
{
	value = pm_load_u64(&value, packer->swap);
	pm_buffer_bytes(&packer->bytes, &value, sizeof(value));
}

void pm_pack_padded(struct pm_packer *packer, const char *text, size_t alignment)
{
	size_t length = strlen(text);
	pm_buffer_bytes(&packer->bytes, text, length);
	pm_buffer_fill(&packer->bytes, 0, PM_ALIGN_UP(length + 1, alignment) - length);
}

void pm_pack_string(struct pm_packer *packer, const char *text)
{
	pm_pack_u32(packer, (uint32_t)PM_ALIGN_UP(strlen(text) + 1, STRING_ALIGNMENT));
	pm_pack_padded(packer, text, STRING_ALIGNMENT);
}

size_t pm_pack_record_begin(struct pm_packer *packer, uint32_t type, uint16_t misc)
{
	size_t start = packer->bytes.size;
	pm_pack_u32(packer, type);
	pm_pack_u16(packer, misc);
	pm_pack_u16(packer, 0);
	return start;
}

bool pm_pack_record_end(struct pm_packer *packer, size_t start)
{
	size_t size = packer->bytes.size - start;
	if (packer->bytes.failed || size > UINT16_MAX) {
		packer->bytes.size = start;
		return false;
	}
	pm_store_uint(packer->bytes.data + start + RECORD_SIZE_AT, 2, size, packer->swap);
	return true;
}

void pm_pack_build_id(struct pm_packer *packer, const struct pm_build_id_entry *entry)
{
	size_t start = pm_pack_record_begin(packer, 0, entry->mode | PM_MISC_BUILD_ID_SIZE);
	pm_pack_u32(packer, (uint32_t)entry->machine_pid);
	pm_buffer_bytes(&packer->bytes, entry->id.bytes, PM_BUILD_ID_MAX);
	pm_buffer_u8(&packer->bytes, entry->id.size);
	pm_buffer_fill(&packer->bytes, 0, 3);
	pm_pack_padded(packer, entry->path, STRING_ALIGNMENT);
	pm_pack_record_end(packer, start);
}

void pm_pack_event_description(struct pm_packer *packer, const void *attr, size_t attr_size,
			       const char *name, const uint64_t *ids, size_t id_count)
{
	pm_buffer_bytes(&packer->bytes, attr, attr_size);
	pm_pack_u32(packer, (uint32_t)id_count);
	pm_pack_string(packer, name);
	for (size_t i = 0; i < id_count; i++)
		pm_pack_u64(packer, ids[i]);
}
