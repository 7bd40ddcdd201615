/*
 * Which thread ran where, and what code its process had, at any moment of a recording. A trace is
 * decoded out of order and on many threads, so it cannot use the pipeline's view of the present.
 *
 * A process's code is kept in *generations*. Within one, code is only added, so its last address
 * space serves for all of it. A new one starts when code is replaced, and at an exec.
 *
 * One thread adds the records, in order. After that any thread may look things up.
 */
#ifndef PM_TRACE_HISTORY_H
#define PM_TRACE_HISTORY_H

#include "machine/machines.h"

struct pm_generation {
	uint64_t serial; /* never 0 */
	uint64_t life;	 /* the serial of the first one since the fork or the exec */
	struct pm_space *space;
	/* Its code again, where an offset less its address is the moment at which it was mapped. */
	struct pm_space *arrivals;
	const struct pm_generation *earlier; /* of the same process, or NULL */
	uint64_t since;			     /* a moment */
};

/** A change that the kernel made to its own code. */
struct pm_text_poke {
	uint64_t moment;
	uint64_t vaddr;
	uint32_t machine_pid;
	uint16_t old_size;
	uint16_t new_size;
	const uint8_t *bytes; /* the old ones, then the new */
};

struct pm_poked_place {
	uint64_t vaddr;
	size_t poke; /* its index */
};

/** A CPU of a guest whose own recording was injected. */
struct pm_virtual_cpu {
	uint32_t machine_pid;
	int32_t vcpu;
	int32_t host_tid; /* -1 when it is not known */
};

/** A thread on a CPU. */
struct pm_traced_thread {
	int32_t pid;
	int32_t tid;
	int32_t cpu;
	bool is_guest;
	uint32_t virtual_cpu; /* its index in the history, plus 1; 0 without a guest's recording */
	uint64_t life;	      /* as in struct pm_generation; 0 when it has none */
};

enum pm_isa { PM_ISA_X86_64, PM_ISA_X86_32, PM_ISA_ARM, PM_ISA_THUMB };

/** All that decoding depends on. */
struct pm_trace_context {
	struct pm_traced_thread thread;
	const struct pm_generation *generation; /* NULL when nothing is known of the process */
	/* The code ran at some moment from this one on, so earlier generations may matter. */
	uint64_t since;
	uint32_t machine_pid;	/* whose kernel it runs on; 0 for the host's */
	size_t pokes;		/* how many have been made */
	enum pm_isa isa;	/* set by the decoder; AArch64 counts as Arm */
	uint64_t until;		/* the moment from which some of this no longer holds */
	bool is_thread_doubted; /* others ran on its CPU, and the trace does not say when */
};

/** Who else ran on a thread's CPU. */
enum pm_company { PM_ALONE, PM_WITH_OTHER_THREADS, PM_WITH_OTHER_PROCESSES };

/** Set `header` and `machines`, which are borrowed, and zero the rest. */
struct pm_history {
	const struct pm_header *header;
	struct pm_machines *machines;

	struct pm_map chronicles; /* by CPU, thread or process */
	PM_VECTOR(struct pm_generation *) generations;
	struct pm_map kernels; /* the last space of each machine */
	PM_VECTOR(struct pm_text_poke) pokes;
	PM_VECTOR(struct pm_poked_place) poked_places; /* by address, once it is settled */
	uint16_t largest_poke;
	PM_VECTOR(struct pm_virtual_cpu) virtual_cpus;
	bool has_switches;
	struct pm_arena arena;
};

struct pm_error *pm_history_add(struct pm_history *history, const struct pm_record *record,
				uint64_t moment);
/** After the last record. */
struct pm_error *pm_history_settle(struct pm_history *history);
void pm_history_fini(struct pm_history *history);

/**
 * Lowers *@until to the next switch. @is_starting says that tracing starts at @moment: on a CPU
 * that has switched out, the trace is then the next thread's. -1 when nothing is known.
 */
int32_t pm_history_thread_on(const struct pm_history *history, uint32_t machine_pid, int32_t cpu,
			     uint64_t moment, bool is_starting, uint64_t *until);
/** Fills in @context, whose `thread.tid`, `machine_pid` and `until` are set. It may lower that. */
void pm_history_describe(const struct pm_history *history, uint64_t moment,
			 struct pm_trace_context *context);
/** From context->since to @moment. Those without mappings are traced only with both flags. */
enum pm_company pm_history_company(const struct pm_history *history,
				   const struct pm_trace_context *context, uint64_t moment,
				   bool traces_all, bool traces_kernel);
/** The virtual CPU that a thread of the host runs, as in struct pm_traced_thread. */
uint32_t pm_history_virtual_cpu(const struct pm_history *history, int32_t pid, int32_t tid);

/** When the code at @vaddr was mapped; 0 if that is unknown. */
static inline uint64_t pm_generation_mapped_at(const struct pm_generation *generation,
					       uint64_t vaddr)
{
	const struct pm_mapping *arrival = pm_space_find(generation->arrivals, vaddr);
	return arrival ? arrival->offset - arrival->start_vaddr : 0;
}

/** Whether @old had other code at @vaddr than @now has, which may be NULL. */
static inline bool pm_code_is_replaced(const struct pm_mapping *old, const struct pm_mapping *now,
				       uint64_t vaddr)
{
	if (old->module->kind == PM_MODULE_ANONYMOUS)
		return old->is_executable && now && now->module->kind != PM_MODULE_ANONYMOUS;
	return old->is_executable && !(now && pm_mappings_agree(old, now, vaddr));
}

static inline const struct pm_space *pm_history_kernel(const struct pm_history *history,
						       uint32_t machine_pid)
{
	return pm_map_pointer(&history->kernels, machine_pid);
}

#endif
