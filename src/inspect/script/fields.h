/* Which fields `script` prints for each type of event: perf's defaults, as -F changes them. */
#ifndef PM_INSPECT_SCRIPT_FIELDS_H
#define PM_INSPECT_SCRIPT_FIELDS_H

#include "perfdata/header.h"

enum pm_field {
	PM_FIELD_COMM = 1 << 0,
	PM_FIELD_PID = 1 << 1,
	PM_FIELD_TID = 1 << 2,
	PM_FIELD_CPU = 1 << 3,
	PM_FIELD_MISC = 1 << 4,
	PM_FIELD_TIME_OF_DAY = 1 << 5,
	PM_FIELD_TIME = 1 << 6,
	PM_FIELD_PERIOD = 1 << 7,
	PM_FIELD_EVENT = 1 << 8,
	PM_FIELD_TRACE = 1 << 9,
	PM_FIELD_ADDRESS = 1 << 10,
	PM_FIELD_DATA_SOURCE = 1 << 11,
	PM_FIELD_WEIGHT = 1 << 12,
	PM_FIELD_INSTRUCTION_LATENCY = 1 << 13,
	PM_FIELD_RETIRE_LATENCY = 1 << 14,
	PM_FIELD_CGROUP = 1 << 15,
	PM_FIELD_IP = 1 << 16,
	PM_FIELD_SYMBOL = 1 << 17,
	PM_FIELD_SYMBOL_OFFSET = 1 << 18,
	PM_FIELD_OBJECT = 1 << 19,
	PM_FIELD_OBJECT_OFFSET = 1 << 20,
	PM_FIELD_SOURCE_LINE = 1 << 21,
	PM_FIELD_INTERRUPT_REGISTERS = 1 << 22,
	PM_FIELD_USER_REGISTERS = 1 << 23,
	PM_FIELD_BRANCHES = 1 << 24,
	PM_FIELD_BRANCH_SYMBOLS = 1 << 25,
	PM_FIELD_BRANCH_OFFSETS = 1 << 26,
	PM_FIELD_PHYSICAL_ADDRESS = 1 << 27,
	PM_FIELD_PAGE_SIZE_OF_DATA = 1 << 28,
	PM_FIELD_PAGE_SIZE_OF_CODE = 1 << 29,
	PM_FIELD_BRANCH_KIND = 1 << 30,
};

/* Two more than an enum holds. */
#define PM_FIELD_MACHINE_PID (UINT64_C(1) << 32)
#define PM_FIELD_VCPU (UINT64_C(1) << 33)

#define PM_FIELDS_OF_BRANCHES \
	(PM_FIELD_BRANCHES | PM_FIELD_BRANCH_SYMBOLS | PM_FIELD_BRANCH_OFFSETS)
/* These describe an address, and print nothing by themselves. */
#define PM_FIELDS_OF_CODE                                                                      \
	(PM_FIELD_SYMBOL | PM_FIELD_SYMBOL_OFFSET | PM_FIELD_OBJECT | PM_FIELD_OBJECT_OFFSET | \
	 PM_FIELD_SOURCE_LINE)

/* The six types of an attr, and one for all other PMUs. */
#define PM_FIELD_TYPE_COUNT 7

/** All zeros is perf's defaults. */
struct pm_field_choice {
	struct pm_type_fields {
		bool replaces_defaults;
		uint64_t added;
		uint64_t removed;
	} types[PM_FIELD_TYPE_COUNT];
};

/** Applies one -F: "comm,ip", "+pid,-period" or "trace:time,trace". */
struct pm_error *pm_field_choice_apply(struct pm_field_choice *choice, const char *text);
/** The chosen fields that the samples of @event have. */
uint64_t pm_field_choice_of(const struct pm_field_choice *choice, const struct pm_event *event,
			    bool shows_chains);
/** Whether -F asked for no fields at all, as "sw:" does, so that @event is left out. */
bool pm_field_choice_hides(const struct pm_field_choice *choice, const struct pm_event *event);
/** Fails when a field was named that no event of the recording has. */
struct pm_error *pm_field_choice_check(const struct pm_field_choice *choice,
				       const struct pm_header *header);

#endif
