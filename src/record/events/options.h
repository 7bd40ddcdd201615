/* What to record. All zeros, with a target, is the default: CPU time, with no call stacks. */
#ifndef PM_RECORD_EVENTS_OPTIONS_H
#define PM_RECORD_EVENTS_OPTIONS_H

#include "base/notes.h"

#include <sys/types.h>

#define PM_DEFAULT_FREQUENCY_HZ 999
#define PM_DEFAULT_STACK_DUMP_BYTES 8192
#define PM_MAX_STACK_DUMP_BYTES 65528
#define PM_DEFAULT_BURST_FREQUENCY_HZ 97
#define PM_DEFAULT_BURST_LENGTH 256
#define PM_MAX_BURST_LENGTH 2048

struct pm_recorder_event {
	/* As for `record -e`: "cpu-clock:u", "cycles", "r20c4", "sched:sched_switch". */
	const char *name;
	const char *label; /* what the recording calls it, if not that */
	/* When set, the event is a probe at this file offset, and `name` is only a label. */
	const char *uprobe_path;
	uint64_t uprobe_file_off;
	uint32_t uprobe_semaphore_off; /* of an SDT probe's counter, or 0 */
	const char *filter;	       /* of a tracepoint's hits, in the kernel's language */
	const char *cgroup;   /* with `is_system_wide`, only this control group's processes */
	uint64_t period;      /* overrides the options' rate */
	bool joins_group;     /* is on the PMU only together with the event before it */
	bool has_wait_stacks; /* the event of `record --wall`: see perfdata/wait_sources.h */
	bool has_no_stacks;   /* whatever the options' call graph */
	bool is_optional; /* left out where it cannot be opened: see pm_recorder_event_problem() */
};

enum pm_call_graph {
	PM_CALL_GRAPH_NONE,
	PM_CALL_GRAPH_UNWOUND, /* while recording; by frame pointers where that cannot be done */
	PM_CALL_GRAPH_FP,
	PM_CALL_GRAPH_DWARF,
	PM_CALL_GRAPH_LBR,
};

enum pm_branch_source {
	PM_BRANCHES_NONE,
	PM_BRANCHES_AUTO, /* the hardware where it exists, else look-ahead */
	PM_BRANCHES_HARDWARE,
	PM_BRANCHES_LOOK_AHEAD,
};

/** A stretch of time, counted from the start of a recording. */
struct pm_time_window {
	uint64_t start_ns;
	uint64_t end_ns;
};

/** What it points to must outlive the recorder. */
struct pm_recorder_options {
	/* The target. Beside one of the others, a command only says how long to record. */
	char *const *command; /* ends with NULL */
	const pid_t *pids;
	size_t pid_count;
	bool names_threads; /* `pids` are single threads */
	bool has_user;	    /* every process that runs as `user` */
	uid_t user;
	bool is_system_wide;
	const char *cpus;	/* with `is_system_wide`, only these, as in "0-3,8" */
	bool skips_descendants; /* the processes below the target, and its new threads */
	/* When to sample, in rising order. With none it is all the time. */
	const struct pm_time_window *windows;
	size_t window_count;
	bool keeps_standard_output; /* for the recording: the command's goes to standard error */

	const struct pm_recorder_event *events; /* none: cycles, or the timer without a PMU */
	size_t event_count;
	const char *default_cgroup; /* of the event that there is without any */
	uint64_t frequency_hz;	    /* not for tracepoints and probes, which count every hit */
	uint64_t period;	    /* instead of a frequency */
	/* For events that do not say themselves where they count. */
	bool excludes_kernel;
	bool excludes_user;
	enum pm_call_graph call_graph;
	uint32_t stack_dump_bytes;
	enum pm_branch_source branches; /* for the first event */
	uint64_t branch_filter;		/* PERF_SAMPLE_BRANCH_ bits; without a kind it is any */
	uint32_t burst_length;		/* taken branches in a look-ahead sample */
	bool always_stops; /* look-ahead stops a thread even where its siblings may see EINTR */
	bool avoids_agent; /* nothing is loaded into the command, and no agent is woken */
	bool needs_perf_events; /* the agent may not stand in for them */
	bool has_switch_events;
	bool has_cpu_field; /* implied by `is_system_wide` and by tracepoints */
	bool has_data_addresses;
	bool has_clock_id;
	clockid_t clock_id; /* else CLOCK_MONOTONIC, that of jitdumps, EventPipe and LTTng */

	size_t ring_pages;	    /* for each CPU; a power of two */
	uint64_t max_file_bytes;    /* a recording ends once it is this big; 0 for no limit */
	int zstd_level;		    /* 0 for none */
	bool never_compresses;	    /* not even where unwound stacks make the file large */
	bool skips_build_id_cache;  /* sampled binaries are not copied there */
	const char *build_id_cache; /* its folder; NULL for the usual one */
	bool skips_jit_files; /* they stay out of the cache: the caller names their code at once */
	bool copies_files;    /* as in struct pm_search_options */
	/* Required to record: a descriptor, or -1, that ends it once readable. It is never read. */
	const int *stop_fd;
	/** Optional: called once the events are on and the target is described. */
	void (*started)(void *context);
	void *context;
	struct pm_notes *notes;
};

static inline bool pm_recorder_follows_command(const struct pm_recorder_options *options)
{
	return !options->pid_count && !options->has_user && !options->is_system_wide;
}

/** Whether what a recorded thread starts is recorded too. */
static inline bool pm_recorder_inherits(const struct pm_recorder_options *options)
{
	return !options->is_system_wide && !options->names_threads && !options->skips_descendants;
}

#endif
