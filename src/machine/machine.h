/* The host or one guest: its kernel's mappings, its processes and its threads. */
#ifndef PM_MACHINE_MACHINE_H
#define PM_MACHINE_MACHINE_H

#include "machine/catalog.h"
#include "machine/view.h"

#define PM_REMEMBERED_EXITS 4096

struct pm_process {
	int32_t pid;
	size_t thread_count;
	const char *comm;
	struct pm_space *space;
	struct pm_space *before_exec;
	const struct pm_module *program;
	const struct pm_module *jit_dump;
	uint64_t started_ns;
	struct pm_view *view; /* the last one made for any of its threads */
	/* Renamed on a kernel that does not flag exec: the next program mapped may be a new one. */
	bool may_have_execed;
};

struct pm_thread {
	int32_t tid;
	const char *comm; /* NULL until it is named */
	struct pm_process *process;
	struct pm_view *view; /* the last one made, which may be out of date */
	uint64_t exit_number; /* 0 while it lives */
};

/** What the machines of a recording share. */
struct pm_machine_context {
	struct pm_catalog catalog;
	struct pm_interner comms;
	uint64_t views_made;
};

/** Set the first three fields and zero the rest. */
struct pm_machine {
	struct pm_machine_context *context;
	bool is_guest;
	uint32_t machine_pid;

	struct pm_space *kernel;
	const struct pm_module *kernel_image;
	struct pm_map threads;
	struct pm_map processes;
	/* Samples can follow an exit, so a thread is forgotten only after many later ones. */
	PM_VECTOR(int32_t) exited_tids;
	uint64_t exit_count;
};

void pm_machine_fini(struct pm_machine *machine);

/** The thread @tid, which is made, or moved to process @pid, if need be. */
struct pm_error *pm_machine_thread(struct pm_machine *machine, int32_t pid, int32_t tid,
				   struct pm_thread **out);
/** Lends the current view of @thread. */
struct pm_error *pm_machine_view(struct pm_machine *machine, struct pm_thread *thread,
				 struct pm_view **out);
struct pm_error *pm_machine_name_thread(struct pm_machine *machine, struct pm_thread *thread,
					const char *name);

struct pm_error *pm_machine_comm(struct pm_machine *machine, const struct pm_record *record,
				 const struct pm_comm_record *comm);
struct pm_error *pm_machine_fork(struct pm_machine *machine, const struct pm_record *record,
				 const struct pm_task_record *task);
struct pm_error *pm_machine_exit(struct pm_machine *machine, const struct pm_task_record *task);

/* In machine/user_mappings.c. */
enum pm_module_kind pm_machine_user_module_kind(const struct pm_mmap_record *mmap);
struct pm_error *pm_machine_map_user(struct pm_machine *machine, const struct pm_record *record,
				     const struct pm_mmap_record *mmap);

/* In machine/kernel_mappings.c. */
struct pm_error *pm_machine_map_kernel(struct pm_machine *machine,
				       const struct pm_mmap_record *mmap);
struct pm_error *pm_machine_ksymbol(struct pm_machine *machine,
				    const struct pm_ksymbol_record *symbol);

#endif
