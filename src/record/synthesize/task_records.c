#include "record/synthesize/task_records.h"

#include "base/text.h"
#include "record/cache/build_ids.h"

#include <sys/mman.h>

void pm_pack_stamp(struct pm_record_stamp stamp, uint64_t fields, struct pm_packer *out)
{
	if (fields & PERF_SAMPLE_TID) {
		pm_pack_u32(out, (uint32_t)stamp.pid);
		pm_pack_u32(out, (uint32_t)stamp.tid);
	}
	if (fields & PERF_SAMPLE_TIME)
		pm_pack_u64(out, stamp.time_ns);
	if (fields & PERF_SAMPLE_CPU)
		pm_pack_u64(out, stamp.cpu);
}

void pm_pack_stamped_end(struct pm_record_stamp stamp, size_t start,
			 const struct perf_event_attr *attr, struct pm_packer *out)
{
	/* perf knows the records that it makes up by a trailer of zeros. */
	pm_pack_stamp(stamp.time_ns ? stamp : (struct pm_record_stamp){ 0 }, attr->sample_type,
		      out);
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		pm_pack_u64(out, 0);
	pm_pack_record_end(out, start);
}

void pm_pack_comm(struct pm_record_stamp stamp, const char *name, bool is_exec,
		  const struct perf_event_attr *attr, struct pm_packer *out)
{
	size_t start =
		pm_pack_record_begin(out, PM_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
	pm_pack_u32(out, (uint32_t)stamp.pid);
	pm_pack_u32(out, (uint32_t)stamp.tid);
	pm_pack_padded(out, name, 8);
	pm_pack_stamped_end(stamp, start, attr, out);
}

void pm_pack_mapping(struct pm_record_stamp stamp, const struct pm_maps_entry *mapping,
		     struct pm_build_id id, const struct perf_event_attr *attr,
		     struct pm_packer *out)
{
	uint16_t misc = (stamp.pid < 0 ? PM_MODE_KERNEL : PM_MODE_USER) |
			(id.size ? PM_MISC_MMAP_BUILD_ID : 0) |
			(mapping->protection & PROT_EXEC ? 0 : PM_MISC_MMAP_DATA);
	size_t start = pm_pack_record_begin(out, PM_RECORD_MMAP2, misc);
	pm_pack_u32(out, (uint32_t)stamp.pid);
	pm_pack_u32(out, (uint32_t)stamp.tid);
	pm_pack_u64(out, mapping->start_vaddr);
	pm_pack_u64(out, mapping->end_vaddr - mapping->start_vaddr);
	pm_pack_u64(out, mapping->file_off);
	if (id.size) {
		pm_buffer_u8(&out->bytes, id.size);
		pm_buffer_fill(&out->bytes, 0, 3);
		pm_buffer_bytes(&out->bytes, id.bytes, PM_BUILD_ID_MAX);
	} else {
		pm_pack_u32(out, (uint32_t)mapping->device_major);
		pm_pack_u32(out, (uint32_t)mapping->device_minor);
		pm_pack_u64(out, mapping->inode);
		pm_pack_u64(out, 0);
	}
	pm_pack_u32(out, mapping->protection);
	pm_pack_u32(out, mapping->flags);
	pm_pack_padded(out, mapping->path, 8);
	pm_pack_stamped_end(stamp, start, attr, out);
}

void pm_pack_process_mapping(struct pm_record_stamp stamp, pid_t viewer,
			     struct pm_maps_entry mapping, const struct perf_event_attr *attr,
			     struct pm_packer *out)
{
	if (!*mapping.path || pm_text_starts_with(mapping.path, "[anon:"))
		mapping.path = "//anon";
	struct pm_build_id id = { 0 };
	if (mapping.protection & PROT_EXEC)
		id = pm_build_id_of_mapping(viewer, mapping.path, mapping.inode);
	if ((mapping.protection & PROT_EXEC) || attr->mmap_data)
		pm_pack_mapping(stamp, &mapping, id, attr, out);
}
