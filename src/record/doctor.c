#include "record/doctor.h"

#include "base/file.h"
#include "base/text.h"
#include "record/look_ahead/look_ahead.h"
#include "record/snapshot.h"
#include "record/tracefs.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PTRACE_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"
/* What kernel.perf_event_paranoid and kernel.yama.ptrace_scope may be at most. */
enum paranoia { ALLOWS_ALL_PROCESSES, ALLOWS_KERNEL, ALLOWS_USER_SPACE };
enum ptrace_scope { TRACES_OWN_USER, TRACES_DESCENDANTS, TRACES_WITH_CAPABILITY };

static bool has_capability(unsigned capability)
{
	PM_SCOPED(pm_buffer) status = { 0 };
	pm_kernel_read(&status, "/proc/self/status");
	const char *digits = pm_kernel_field(pm_buffer_string(&status), "CapEff");
	uint64_t capabilities;
	return pm_text_scan_u64(&digits, 16, &capabilities) && ((capabilities >> capability) & 1);
}

static struct pm_error *needs_paranoia(enum paranoia level)
{
	/* The higher levels are Debian's own, and there CAP_PERFMON is not enough. */
	bool heeds_capability = pm_kernel_setting(PM_PARANOID_PATH, level) <= ALLOWS_USER_SPACE;
	return pm_error_new(PM_EREFUSED, "run as root, or `sysctl kernel.perf_event_paranoid=%d`%s",
			    (int)level,
			    heeds_capability ? ", or `setcap cap_perfmon+ep` on perfmill" : "");
}

/** Opens @attr, switched off, on this process. */
static struct pm_error *try_event(struct perf_event_attr attr)
{
	attr.size = PM_RECORDED_ATTR_SIZE;
	attr.disabled = 1;
	attr.exclude_guest = 1;
	attr.sample_period = PM_NS_PER_SECOND;
	PM_AUTO_CLOSE int fd = pm_kernel_open_event(&attr, 0, -1);
	int number = errno;
	if (fd >= 0)
		return NULL;
	if (number != EACCES && number != EPERM)
		return pm_plan_explain(&attr, number);
	enum paranoia level = attr.exclude_kernel ? ALLOWS_USER_SPACE : ALLOWS_KERNEL;
	if (pm_kernel_setting(PM_PARANOID_PATH, level) > (long)level)
		return needs_paranoia(level);
	return pm_error_new(PM_EREFUSED, "a security policy blocks perf events; give a container "
					 "`--cap-add PERFMON`");
}

static struct pm_error *check_timer(void)
{
	return try_event(
		(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1 });
}

static struct pm_error *check_kernel(void)
{
	return try_event((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE });
}

static struct pm_error *check_kernel_names(void)
{
	PM_SCOPED(pm_packer) records = { 0 };
	if (pm_snapshot_kernel(&(struct perf_event_attr){ 0 }, &records))
		return NULL;
	return pm_error_new(PM_EREFUSED, "run as root, or `sysctl kernel.kptr_restrict=0 "
					 "kernel.perf_event_paranoid=1`");
}

/** Judged by the kernel's rule: trying it would open an event on other people's processes. */
static struct pm_error *check_system_wide(void)
{
	PM_TRY(check_timer());
	if (pm_kernel_setting(PM_PARANOID_PATH, ALLOWS_USER_SPACE) <= ALLOWS_ALL_PROCESSES)
		return NULL;
	PM_AUTO(pm_error) kernel_error = check_kernel();
	bool is_privileged = has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN);
	return is_privileged && !kernel_error ? NULL : needs_paranoia(ALLOWS_ALL_PROCESSES);
}

static struct pm_error *check_tracepoints(void)
{
	PM_AUTO_CLOSE int root = -1;
	PM_TRY(pm_tracefs_open(&root));
	return check_kernel();
}

static struct pm_error *check_counters(void)
{
	PM_AUTO(pm_error) error = try_event((struct perf_event_attr){ .exclude_kernel = 1 });
	if (pm_error_code(error) != PM_EUNSUPPORTED)
		return PM_MOVE(error);
	return pm_error_new(PM_EUNSUPPORTED,
			    "no PMU: the timer is used; a virtual machine gets one "
			    "only from its host");
}

static struct pm_error *check_hardware_branches(void)
{
	PM_AUTO(pm_error) error = try_event((struct perf_event_attr){
		.exclude_kernel = 1,
		.exclude_hv = 1, /* or its branches are asked for too, which takes privileges */
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
	});
	if (pm_error_code(error) != PM_EUNSUPPORTED)
		return PM_MOVE(error);
	return pm_error_new(PM_EUNSUPPORTED, "no LBR: --branches computes them where it can");
}

static struct pm_error *check_ptrace(enum ptrace_scope highest)
{
	PM_TRY(pm_look_ahead_check_machine());
	PM_TRY(check_timer());
	long scope = pm_kernel_setting(PTRACE_SCOPE_PATH, TRACES_OWN_USER);
	if (scope > TRACES_WITH_CAPABILITY)
		return pm_error_new(PM_EREFUSED,
				    "kernel.yama.ptrace_scope is 3, which only a reboot lifts");
	if (scope > (long)highest && !has_capability(CAP_SYS_PTRACE))
		return pm_error_new(PM_EREFUSED,
				    "run as root, or `sysctl kernel.yama.ptrace_scope=%d`",
				    (int)highest);
	PM_AUTO(pm_error) error = pm_look_ahead_try(getpid());
	if (pm_error_code(error) != PM_EREFUSED)
		return PM_MOVE(error);
	return pm_error_new(
		PM_EREFUSED,
		"a security policy blocks ptrace; give a container `--cap-add SYS_PTRACE`");
}

static struct pm_error *check_look_ahead(void)
{
	return check_ptrace(TRACES_DESCENDANTS);
}

static struct pm_error *check_look_ahead_attach(void)
{
	return check_ptrace(TRACES_OWN_USER);
}

static const struct check {
	const char *key;
	const char *title;
	struct pm_error *(*run)(void); /* the error is the remedy */
} checks[] = {
	{ "timer", "CPU time of your own programs", check_timer },
	{ "kernel", "Time in the kernel", check_kernel },
	{ "kernel_names", "Names of kernel functions", check_kernel_names },
	{ "system_wide", "The whole system (-a)", check_system_wide },
	{ "tracepoints", "Tracepoints", check_tracepoints },
	{ "hardware_counters", "Hardware counters (cycles)", check_counters },
	{ "hardware_branches", "Branches from hardware", check_hardware_branches },
	{ "look_ahead", "Branches by look-ahead", check_look_ahead },
	{ "look_ahead_attach", "Look-ahead with -p", check_look_ahead_attach },
};

static void put_json(const struct check *check, const struct pm_error *remedy,
		     struct pm_buffer *out)
{
	pm_buffer_printf(out, "%s\n  \"%s\": {\"available\": %s", check == checks ? "{" : ",",
			 check->key, remedy ? "false, \"remedy\": " : "true");
	if (remedy)
		pm_text_put_json(out, pm_error_message(remedy));
	pm_buffer_text(out, check == &checks[PM_COUNTOF(checks) - 1] ? "}\n}\n" : "}");
}

static void put_heading(struct pm_buffer *out)
{
	struct utsname system = { 0 };
	uname(&system);
	pm_buffer_printf(out, "Linux %s on %s, as user %u", system.release, system.machine,
			 geteuid());
	if (access(PM_PARANOID_PATH, R_OK) == 0)
		pm_buffer_printf(out, "; kernel.perf_event_paranoid is %ld",
				 pm_kernel_setting(PM_PARANOID_PATH, 0));
	pm_buffer_text(out, "\n\n");
}

struct pm_error *pm_doctor_examine(bool as_json, struct pm_buffer *out, bool *out_can_record)
{
	if (!as_json)
		put_heading(out);
	for (const struct check *check = checks; check < checks + PM_COUNTOF(checks); check++) {
		PM_AUTO(pm_error) remedy = check->run();
		if (check->run == check_timer)
			*out_can_record = !remedy;
		if (as_json)
			put_json(check, remedy, out);
		else
			pm_buffer_printf(out, "%-31s%s%s\n", check->title, remedy ? "no   " : "yes",
					 remedy ? pm_error_message(remedy) : "");
	}
	return pm_buffer_check(out);
}
