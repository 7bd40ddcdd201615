/* Packs the records about tasks and mappings as the kernel does, in the layout of one event. */
#ifndef PM_RECORD_SYNTHESIZE_TASK_RECORDS_H
#define PM_RECORD_SYNTHESIZE_TASK_RECORDS_H

#include "os/maps.h"
#include "perfdata/sections.h"
#include "record/events/kernel.h"

/** Whose record it is, and when. A time of 0 puts it before all others. */
struct pm_record_stamp {
	pid_t pid; /* -1 stands for the kernel */
	pid_t tid;
	uint32_t cpu;
	uint64_t time_ns;
};

/** The thread, the time and the CPU, as far as @fields has their PERF_SAMPLE_ bits. */
void pm_pack_stamp(struct pm_record_stamp stamp, uint64_t fields, struct pm_packer *out);
/** Ends the record that was begun at @start, and is no sample. */
void pm_pack_stamped_end(struct pm_record_stamp stamp, size_t start,
			 const struct perf_event_attr *attr, struct pm_packer *out);

void pm_pack_comm(struct pm_record_stamp stamp, const char *name, bool is_exec,
		  const struct perf_event_attr *attr, struct pm_packer *out);
void pm_pack_mapping(struct pm_record_stamp stamp, const struct pm_maps_entry *mapping,
		     struct pm_build_id id, const struct perf_event_attr *attr,
		     struct pm_packer *out);
/** The same for a line of the maps of thread @viewer, through which it finds the build id. */
void pm_pack_process_mapping(struct pm_record_stamp stamp, pid_t viewer,
			     struct pm_maps_entry mapping, const struct perf_event_attr *attr,
			     struct pm_packer *out);

#endif
