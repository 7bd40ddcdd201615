/* The host and the guests of one recording, as its records change them. For one thread. */
#ifndef PM_MACHINE_MACHINES_H
#define PM_MACHINE_MACHINES_H

#include "machine/view.h"
#include "perfdata/header.h"

#define PM_MAX_GUESTS 4096

struct pm_machines;

/** With @guest_code, a guest's user space is a copy of its hypervisor process's. */
struct pm_error *pm_machines_new(const struct pm_header *header, const struct pm_origin *origin,
				 bool guest_code, struct pm_notes *notes, struct pm_machines **out);
void pm_machines_free(struct pm_machines *machines);

/** Applies a record that changes mappings or threads, and ignores any other. */
struct pm_error *pm_machines_apply(struct pm_machines *machines, const struct pm_record *record);
/** Lends the view of the thread that a kernel record belongs to, until the next call. */
struct pm_error *pm_machines_view(struct pm_machines *machines, const struct pm_record *record,
				  struct pm_view **out);

/** The module that the last mapping record was about, or NULL. */
const struct pm_module *pm_machines_last_module(const struct pm_machines *machines);
/** Whether the host is known to have a thread @tid in the process @pid. */
bool pm_machines_has_thread(const struct pm_machines *machines, int32_t pid, int32_t tid);

/* These two write to the modules, so no worker may be running. */

/** Gives modules the build ids that the header has gained. */
struct pm_error *pm_machines_take_build_ids(struct pm_machines *machines);
/** Makes the modules' address ranges final. */
void pm_machines_settle(struct pm_machines *machines);

#endif
