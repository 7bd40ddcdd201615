#include "record/agent_link/config.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/maps.h"
#include "os/task.h"
#include "record/events/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Ticks that come faster would leave the program no time between them. */
#define SHORTEST_INTERVAL_NS 100000
/* A ring is to last this many times less than a second, should the recorder get no CPU. */
#define RINGS_PER_SECOND 2
#define SMALLEST_RING (512 * PM_KIB)
#define LARGEST_RING (32 * PM_MIB)
#define UNWOUND_STACK_BYTES (60 * PM_KIB)
#define ADVICE_POPULATE_READ 22 /* not in the headers before Linux 5.14 */

/** From 5.10 on, x86 raises the signal of a CPU timer only on the way back to user space. */
static bool timers_wait_for_user_space(void)
{
	struct utsname system = { 0 };
	uname(&system);
	const char *next = system.release;
	uint64_t major = 0;
	uint64_t minor = 0;
	if (pm_text_scan_u64(&next, 10, &major) && *next == '.')
		pm_text_scan_u64(&(const char *){ next + 1 }, 10, &minor);
	return major > 5 || (major == 5 && minor >= 10);
}

static uint64_t features_of(const struct pm_plan *plan)
{
	bool has_frames = plan->first->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	bool ticks_in_kernel = timers_wait_for_user_space();
	bool counts_kernel = !plan->looks_ahead && !plan->first->attr.exclude_kernel;
	return (plan->perf_refusal ? PM_AGENT_SENDS_MAPS : PM_AGENT_MAY_USE_PERF_EVENTS) |
	       (pm_task_status_read(PM_TASK_SELF).tracer_tid ? PM_AGENT_MAY_BE_TRACED : 0) |
	       (has_frames ? PM_AGENT_WANTS_FRAMES : 0) |
	       (ticks_in_kernel ? PM_AGENT_TICKS_IN_KERNEL : 0) |
	       (ticks_in_kernel && counts_kernel ? PM_AGENT_COUNTS_KERNEL_TIME : 0) |
	       (madvise(NULL, 0, ADVICE_POPULATE_READ) == 0 ? PM_AGENT_CAN_POPULATE : 0);
}

/** It is the same in every process of this kernel. */
static uint64_t measure_vvar(void)
{
	uint64_t vdso_vaddr = getauxval(AT_SYSINFO_EHDR);
	PM_SCOPED(pm_maps) maps = pm_maps_read(getpid());
	for (struct pm_maps_entry mapping; pm_maps_next(&maps, &mapping);) {
		if (pm_text_starts_with(mapping.path, "[vvar") && mapping.start_vaddr < vdso_vaddr)
			return vdso_vaddr - mapping.start_vaddr;
	}
	return 0;
}

/** The agent stays off under more than these. Where the kernel does not count them, it stays on. */
static uint64_t count_seccomp_filters(void)
{
	static const char field[] = "\nSeccomp_filters:\t";
	PM_SCOPED(pm_buffer) status = { 0 };
	pm_kernel_read(&status, "/proc/thread-self/status");
	const char *digits = strstr(pm_buffer_string(&status), field);
	uint64_t count = strstr(pm_buffer_string(&status), "\nSeccomp:\t0") ? 0 : UINT64_MAX;
	if (digits && (digits += strlen(field)))
		pm_text_scan_u64(&digits, 10, &count);
	return count;
}

static uint64_t size_ring(const struct pm_agent_config *config)
{
	uint64_t ticks_per_second = PM_NS_PER_SECOND / config->interval_ns;
	uint64_t tick_bytes = 2 * config->burst_length * sizeof(struct pm_burst_branch) + PM_KIB;
	if (!config->burst_length) {
		ticks_per_second = PM_MIN(ticks_per_second, PM_NS_PER_SECOND / config->jiffy_ns);
		tick_bytes += config->stack_bytes / 2;
	}
	uint64_t bytes = SMALLEST_RING;
	while (bytes < ticks_per_second * tick_bytes / RINGS_PER_SECOND && bytes < LARGEST_RING)
		bytes *= 2;
	return bytes;
}

struct pm_error *pm_agent_config_init(struct pm_agent_config *config, const struct pm_plan *plan)
{
	const struct perf_event_attr *attr = &plan->first->attr;
	uint64_t random[2];
	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return pm_error_system(errno, "cannot prepare it");
	uint64_t interval_ns = pm_attr_interval_ns(attr);
	*config = (struct pm_agent_config){
		.protocol = PM_AGENT_PROTOCOL,
		.socket_name = random[0],
		.token = random[1],
		.recorder_uid = geteuid(),
		.features = features_of(plan),
		.interval_ns = PM_MIN(PM_MAX(interval_ns, SHORTEST_INTERVAL_NS), UINT64_C(1) << 40),
		.jiffy_ns = PM_MAX(pm_kernel_jiffy_ns(), SHORTEST_INTERVAL_NS),
		.clock_id = (uint64_t)attr->clockid,
		.burst_length = plan->looks_ahead ? plan->burst_length : 0,
		.vvar_bytes = measure_vvar(),
		.seccomp_filters = count_seccomp_filters(),
	};
	if (!plan->looks_ahead && (attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		config->stack_bytes = attr->sample_stack_user ?
					      PM_MIN(attr->sample_stack_user, UNWOUND_STACK_BYTES) :
					      UNWOUND_STACK_BYTES;
	config->ring_bytes = size_ring(config);
	return NULL;
}

static uint64_t word_of(const struct pm_agent_config *config, size_t index)
{
	return pm_load_u64((const uint8_t *)config + index * sizeof(uint64_t), false);
}

void pm_agent_config_put(const struct pm_agent_config *config, struct pm_buffer *out)
{
	for (size_t i = 0; i < PM_AGENT_CONFIG_WORDS; i++)
		pm_buffer_printf(out, "%" PRIx64 ":", word_of(config, i));
}

pid_t pm_agent_find_sleeper(pid_t pid)
{
	PM_SCOPED(pm_id_list) threads = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_error_free(pm_kernel_threads(pid, &threads));
	PM_VECTOR_EACH(tid, &threads.ids) {
		text.size = 0;
		/* The signal would kill any other thread. */
		if (pm_kernel_read(&text, "/proc/%d/task/%d/comm", pid, *tid) &&
		    pm_text_equal(pm_buffer_string(&text), PM_AGENT_THREAD_NAME "\n") &&
		    *tid != pid && pm_process_has_mapped(pid, "/" PM_AGENT_FILE_NAME))
			return *tid;
	}
	return 0;
}

bool pm_agent_config_send(const struct pm_agent_config *config, pid_t pid, pid_t sleeper)
{
	for (size_t i = 0; i < PM_AGENT_CONFIG_WORDS; i++) {
		siginfo_t details = { .si_signo = PM_AGENT_WAKE_SIGNAL,
				      .si_errno = (int)i,
				      .si_code = SI_QUEUE };
		details.si_pid = getpid();
		details.si_value.sival_ptr = (void *)(uintptr_t)word_of(config, i);
		if (syscall(SYS_rt_tgsigqueueinfo, pid, sleeper, PM_AGENT_WAKE_SIGNAL, &details) !=
		    0)
			return false;
	}
	return true;
}
