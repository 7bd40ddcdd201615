#include "machine/machines.h"

#include "machine/machine.h"

#include <stdio.h>

/* Set in the key of a guest that was recorded from inside: its pids are not the host's. */
#define INJECTED_KEY (UINT64_C(1) << 32)
#define KERNEL_HALF_VADDR (UINT64_C(1) << 63)

struct pm_machines {
	struct pm_machine_context context;
	struct pm_machine host;
	struct pm_map guests; /* by the hypervisor's pid; 0 is the default guest */
	bool guest_code;
};

struct pm_error *pm_machines_new(const struct pm_header *header, const struct pm_origin *origin,
				 bool guest_code, struct pm_notes *notes, struct pm_machines **out)
{
	struct pm_machines *machines = calloc(1, sizeof(*machines));
	PM_TRY_ALLOC(machines);
	machines->context.catalog =
		(struct pm_catalog){ .header = header, .origin = origin, .notes = notes };
	machines->host.context = &machines->context;
	machines->guest_code = guest_code;
	struct pm_error *error = pm_machines_take_build_ids(machines);
	if (error)
		pm_machines_free(machines);
	else
		*out = machines;
	return error;
}

void pm_machines_free(struct pm_machines *machines)
{
	if (!machines)
		return;
	PM_MAP_EACH(entry, &machines->guests) {
		if (entry->pointer)
			pm_machine_fini(entry->pointer);
		free(entry->pointer);
	}
	pm_map_fini(&machines->guests);
	pm_machine_fini(&machines->host);
	pm_catalog_fini(&machines->context.catalog);
	pm_interner_fini(&machines->context.comms);
	free(machines);
}

static struct pm_error *find_guest(struct pm_machines *machines, uint64_t key,
				   struct pm_machine **out)
{
	if ((*out = pm_map_pointer(&machines->guests, key)))
		return NULL;
	if (machines->guests.count == PM_MAX_GUESTS)
		return pm_error_new(PM_ELIMIT, "more guests than the limit of %d", PM_MAX_GUESTS);
	struct pm_map_entry *entry = pm_map_entry(&machines->guests, key);
	PM_TRY_ALLOC(entry && (entry->pointer = malloc(sizeof(**out))));
	*out = entry->pointer;
	**out = (struct pm_machine){ .context = &machines->context,
				     .is_guest = true,
				     .machine_pid = (uint32_t)key };
	/* Until a record says where its kernel lies, a guest's symbols are taken at face value. */
	const struct pm_machine *fallback = pm_map_pointer(&machines->guests, 0);
	if (key && !(key & INJECTED_KEY) && fallback) {
		(*out)->kernel = pm_space_retain(fallback->kernel);
		return NULL;
	}
	return pm_machine_map_kernel(*out,
				     &(struct pm_mmap_record){ .path = "[guest.kernel.kallsyms]" });
}

/** The hypervisor of a record that was recorded inside its guest and injected; else 0. */
static uint32_t injected_machine_pid(const struct pm_machines *machines,
				     const struct pm_record *record)
{
	const struct pm_id_entry *entry =
		pm_header_id(machines->context.catalog.header, pm_record_id(record).id);
	return entry ? entry->machine_pid : 0;
}

/** @pid is the record's own, which for a guest seen from the host is the hypervisor's. */
static struct pm_error *find_machine(struct pm_machines *machines, const struct pm_record *record,
				     int32_t pid, struct pm_machine **out)
{
	*out = &machines->host;
	if (PM_LIKELY(!pm_mode_is_guest(pm_record_mode(record))))
		return NULL;
	uint32_t machine_pid = injected_machine_pid(machines, record);
	return find_guest(machines,
			  machine_pid ? INJECTED_KEY | machine_pid : (uint64_t)PM_MAX(pid, 0), out);
}

/** For --guest-code. KVM's test programs run the code of their hypervisor process as the guest, in
 * kernel mode too. So its mappings also go into the lower half of the kernel's space. */
static struct pm_error *share_code(struct pm_machine *guest, struct pm_process *process,
				   const struct pm_process *hypervisor)
{
	pm_space_release(process->space);
	process->space = pm_space_retain(hypervisor->space);
	process->program = hypervisor->program;
	struct pm_space *kernel = pm_space_retain(hypervisor->space);
	struct pm_error *error = NULL;
	for (const struct pm_mapping *old = pm_space_next(guest->kernel, KERNEL_HALF_VADDR);
	     old && !error; old = pm_space_next(guest->kernel, old->end_vaddr)) {
		struct pm_mapping kept = *old;
		kept.start_vaddr = PM_MAX(old->start_vaddr, KERNEL_HALF_VADDR);
		kept.offset = pm_mapping_offset(old, kept.start_vaddr);
		if (pm_module_is_kernel(old->module))
			error = pm_space_map(&kernel, &kept);
	}
	pm_space_release(guest->kernel);
	guest->kernel = kernel;
	return error;
}

/** A guest seen from the host has no threads of its own but the hypervisor's. */
static struct pm_error *adopt_virtual_cpu(struct pm_machines *machines, struct pm_machine *guest,
					  struct pm_thread *thread)
{
	const struct pm_machine *inside =
		pm_map_pointer(&machines->guests, INJECTED_KEY | guest->machine_pid);
	const struct pm_process *hypervisor =
		pm_map_pointer(&machines->host.processes, guest->machine_pid);
	if (inside && inside->kernel != guest->kernel) {
		pm_space_release(guest->kernel);
		guest->kernel = pm_space_retain(inside->kernel);
	} else if (!inside && machines->guest_code && hypervisor &&
		   hypervisor->space != thread->process->space) {
		PM_TRY(share_code(guest, thread->process, hypervisor));
	}
	if (thread->comm)
		return NULL;
	char name[32];
	snprintf(name, sizeof(name), "[guest/%u]", guest->machine_pid);
	return pm_machine_name_thread(guest, thread, name);
}

static void owner_of(const struct pm_record *record, int32_t *out_pid, int32_t *out_tid)
{
	/* Where perf made up such a record its trailer is zeros, so use the ids in its body. */
	bool starts_with_owner = record->type == PM_RECORD_MMAP ||
				 record->type == PM_RECORD_MMAP2 || record->type == PM_RECORD_COMM;
	size_t at = starts_with_owner ? PM_RECORD_HEADER_SIZE : 0;
	if (record->type == PM_RECORD_SAMPLE && record->event)
		at = record->event->tid_at;
	if (at && at + 8 <= record->size) {
		*out_pid = (int32_t)pm_load_u32(record->bytes + at, record->swap);
		*out_tid = (int32_t)pm_load_u32(record->bytes + at + 4, record->swap);
		return;
	}
	struct pm_record_id who = pm_record_id(record);
	*out_pid = who.pid;
	*out_tid = who.tid;
}

struct pm_error *pm_machines_view(struct pm_machines *machines, const struct pm_record *record,
				  struct pm_view **out)
{
	int32_t pid;
	int32_t tid;
	owner_of(record, &pid, &tid);
	struct pm_machine *machine;
	struct pm_thread *thread;
	PM_TRY(find_machine(machines, record, pid, &machine));
	PM_TRY(pm_machine_thread(machine, pid, tid, &thread));
	if (PM_UNLIKELY(machine->is_guest) && !injected_machine_pid(machines, record))
		PM_TRY(adopt_virtual_cpu(machines, machine, thread));
	/* Once the new program runs, no sample has frames of the old one. */
	if (PM_UNLIKELY(thread->process->before_exec) && record->type == PM_RECORD_SAMPLE &&
	    !pm_mode_is_kernel(pm_record_mode(record)))
		pm_space_release(PM_MOVE(thread->process->before_exec));
	return pm_machine_view(machine, thread, out);
}

bool pm_machines_has_thread(const struct pm_machines *machines, int32_t pid, int32_t tid)
{
	const struct pm_thread *thread = pm_map_pointer(&machines->host.threads, (uint32_t)tid);
	return thread && thread->process && thread->process->pid == pid;
}

struct pm_error *pm_machines_apply(struct pm_machines *machines, const struct pm_record *record)
{
	struct pm_machine *machine;
	struct pm_mmap_record mmap;
	struct pm_comm_record comm;
	struct pm_task_record task;
	struct pm_ksymbol_record symbol;
	switch (record->type) {
	case PM_RECORD_MMAP:
	case PM_RECORD_MMAP2:
		if (!pm_record_mmap(record, &mmap))
			break;
		PM_TRY(find_machine(machines, record, mmap.pid, &machine));
		return pm_mode_is_kernel(pm_record_mode(record)) ?
			       pm_machine_map_kernel(machine, &mmap) :
			       pm_machine_map_user(machine, record, &mmap);
	case PM_RECORD_COMM:
		if (!pm_record_comm(record, &comm))
			break;
		PM_TRY(find_machine(machines, record, comm.pid, &machine));
		return pm_machine_comm(machine, record, &comm);
	case PM_RECORD_FORK:
	case PM_RECORD_EXIT:
		if (!pm_record_task(record, &task))
			break;
		PM_TRY(find_machine(machines, record, task.pid, &machine));
		return record->type == PM_RECORD_FORK ? pm_machine_fork(machine, record, &task) :
							pm_machine_exit(machine, &task);
	case PM_RECORD_KSYMBOL:
		if (!pm_record_ksymbol(record, &symbol))
			break;
		PM_TRY(find_machine(machines, record, 0, &machine));
		return pm_machine_ksymbol(machine, &symbol);
	default:
		return NULL;
	}
	pm_notes_count(machines->context.catalog.notes, PM_NOTE_DAMAGE, 1,
		       "skipped {count} %s record{s} too short for the contents",
		       pm_record_type_name(record->type));
	return NULL;
}

const struct pm_module *pm_machines_last_module(const struct pm_machines *machines)
{
	return machines->context.catalog.last_module;
}

struct pm_error *pm_machines_take_build_ids(struct pm_machines *machines)
{
	return pm_catalog_take_build_ids(&machines->context.catalog);
}

void pm_machines_settle(struct pm_machines *machines)
{
	pm_catalog_settle(&machines->context.catalog);
}
