#include "record/events/remedies.h"

#include "os/task.h"
#include "record/events/pmus.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define KPTR_RESTRICT_PATH "/proc/sys/kernel/kptr_restrict"
#define KPTR_HIDDEN_FROM_ROOT 2
#define TRACEFS_PATH "/sys/kernel/tracing"

struct capability {
	unsigned number;
	const char *name;
};

static const struct capability perfmon = { CAP_PERFMON, "PERFMON" };
static const struct capability sys_admin = { CAP_SYS_ADMIN, "SYS_ADMIN" };
static const struct capability sys_ptrace = { CAP_SYS_PTRACE, "SYS_PTRACE" };
static const struct capability syslog = { CAP_SYSLOG, "SYSLOG" };

static long paranoia(void)
{
	return pm_kernel_setting(PM_PARANOID_PATH, PM_ALLOWS_USER_SPACE);
}

/** perf events ignore the capabilities of a user namespace. Only the host's maps all ids. */
static bool is_in_user_namespace(void)
{
	PM_SCOPED(pm_buffer) map = { 0 };
	return pm_kernel_read(&map, "/proc/self/uid_map") &&
	       !strstr(pm_buffer_string(&map), " 4294967295");
}

bool pm_remedy_has_capability(unsigned capability)
{
	return (pm_task_status_read(PM_TASK_SELF).effective_capabilities >> capability) & 1;
}

static bool root_would_have(const struct capability *capability)
{
	uint64_t possible = pm_task_status_read(PM_TASK_SELF).bounding_capabilities;
	return !is_in_user_namespace() && ((possible >> capability->number) & 1);
}

/** CAP_PERFMON came with Linux 5.8, and Debian's own levels above 2 do not heed it. */
static const struct capability *perf_capability(void)
{
	bool exists = pm_kernel_setting("/proc/sys/kernel/cap_last_cap", 0) >= CAP_PERFMON;
	return exists && paranoia() <= PM_ALLOWS_USER_SPACE ? &perfmon : &sys_admin;
}

bool pm_remedy_is_privileged(void)
{
	return !is_in_user_namespace() && (pm_remedy_has_capability(perf_capability()->number) ||
					   pm_remedy_has_capability(CAP_SYS_ADMIN));
}

static void put_way_to(const struct capability *capability, struct pm_buffer *out)
{
	if (is_in_user_namespace())
		pm_buffer_text(out, "run as the host's root, outside this user namespace");
	else if (!root_would_have(capability))
		pm_buffer_printf(out, "start the container with `--cap-add %s`%s", capability->name,
				 geteuid() ? " and run as root in it" : "");
	else if (geteuid())
		pm_buffer_text(out, "run as root");
	else
		pm_buffer_printf(out, "run with CAP_%s", capability->name);
}

static void put_sysctl(struct pm_buffer *out, const char *format, ...) PM_PRINTF(2, 3);

static void put_sysctl(struct pm_buffer *out, const char *format, ...)
{
	bool is_contained = !root_would_have(&sys_admin);
	pm_buffer_printf(out, "%s`%ssysctl ", out->size ? ", or " : "",
			 geteuid() || is_contained ? "sudo " : "");
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(out, format, arguments);
	va_end(arguments);
	pm_buffer_text(out, is_contained ? "` on the host" : "`");
}

static void put_setcap(struct pm_buffer *out)
{
	/* Our file is then the dynamic loader, which would give the capability to any program. */
	bool is_started_by_loader = !getauxval(AT_BASE);
	char path[PATH_MAX];
	if (!is_started_by_loader && geteuid() && perf_capability() == &perfmon &&
	    root_would_have(&perfmon) && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 &&
	    realpath("/proc/self/exe", path))
		pm_buffer_printf(out, ", or `sudo setcap cap_perfmon+ep %s`", path);
}

static struct pm_error *remedy(struct pm_buffer *text)
{
	return pm_error_new(PM_EREFUSED, "%s", pm_buffer_string(text));
}

struct pm_error *pm_remedy_for_paranoia(enum pm_paranoia level)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	put_way_to(perf_capability(), &text);
	put_sysctl(&text, "kernel.perf_event_paranoid=%d", (int)level);
	put_setcap(&text);
	return remedy(&text);
}

struct pm_error *pm_remedy_for_kernel_names(void)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	bool may_see_them = pm_remedy_has_capability(CAP_SYSLOG) && !is_in_user_namespace();
	if (pm_kernel_setting(KPTR_RESTRICT_PATH, 0) < KPTR_HIDDEN_FROM_ROOT) {
		if (may_see_them)
			return pm_error_new(PM_EREFUSED,
					    "/proc/kallsyms cannot be read here; record outside "
					    "the sandbox");
		put_way_to(&syslog, &text);
	}
	if (may_see_them)
		put_sysctl(&text, "kernel.kptr_restrict=1");
	else
		put_sysctl(&text, "kernel.kptr_restrict=0%s",
			   paranoia() > PM_ALLOWS_KERNEL ? " kernel.perf_event_paranoid=1" : "");
	return remedy(&text);
}

struct pm_error *pm_remedy_for_tracefs(void)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	if (pm_remedy_has_capability(CAP_SYS_ADMIN) && !is_in_user_namespace())
		return pm_error_new(PM_EREFUSED, "this kernel has none, or a policy forbids it");
	put_way_to(&sys_admin, &text);
	if (!root_would_have(&sys_admin))
		return remedy(&text);
	/* Its files are for root's group only, so a readable top folder is not enough. */
	struct stat status;
	bool is_mounted = stat(TRACEFS_PATH "/events", &status) == 0 || errno == EACCES;
	pm_buffer_printf(&text, ", or `%ssudo mount -o remount,mode=750,gid=%u " TRACEFS_PATH "`",
			 is_mounted ? "" : "sudo mount -t tracefs none " TRACEFS_PATH "; ",
			 getegid());
	if (paranoia() > PM_ALLOWS_TRACEPOINTS && !pm_remedy_is_privileged())
		pm_buffer_text(&text, " and `sudo sysctl kernel.perf_event_paranoid=-1`");
	return remedy(&text);
}

struct pm_error *pm_remedy_for_ptrace(int highest_scope)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	put_way_to(&sys_ptrace, &text);
	put_sysctl(&text, "kernel.yama.ptrace_scope=%d", highest_scope);
	return remedy(&text);
}

struct pm_error *pm_remedy_for_look_ahead(void)
{
#ifdef __x86_64__
	return NULL;
#else
	return pm_error_new(PM_EUNSUPPORTED,
			    "branches can be computed only on x86-64; on this processor, "
			    "record without --branches, or where hardware records them");
#endif
}

static struct pm_error *explain_filter(void)
{
	return pm_error_new(
		PM_EREFUSED,
		"a seccomp filter denies perf_event_open; start the container with "
		"`--cap-add %s`%s, or allow the call in the sandbox's filter (systemd: "
		"SystemCallFilter=perf_event_open)",
		perf_capability()->name,
		geteuid() && paranoia() > PM_ALLOWS_USER_SPACE ? " and run as root in it" : "");
}

static enum pm_paranoia level_for(const struct perf_event_attr *attr, pid_t tid)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return PM_ALLOWS_TRACEPOINTS;
	if (tid < 0)
		return PM_ALLOWS_ALL_PROCESSES;
	bool sees_kernel =
		!attr->exclude_kernel ||
		(attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV));
	return sees_kernel ? PM_ALLOWS_KERNEL : PM_ALLOWS_USER_SPACE;
}

/** Every event has been tried on this process first, so with another it is about that process. */
static struct pm_error *explain_owner(pid_t tid)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_printf(&text, "process %d is not yours to record; ", tid);
	uid_t owner;
	if (pm_kernel_owner(tid, &owner) && owner && owner != geteuid())
		pm_buffer_printf(&text, "run as its user (%u), or ", owner);
	put_way_to(&sys_ptrace, &text);
	return remedy(&text);
}

static struct pm_error *explain_refusal(const struct perf_event_attr *attr, pid_t tid)
{
	if (tid > 0)
		return explain_owner(tid);
	PM_SCOPED(pm_buffer) text = { 0 };
	bool is_probe = attr->type == pm_kernel_setting(PM_UPROBE_TYPE_PATH, -1);
	if (is_probe && (!pm_remedy_has_capability(CAP_SYS_ADMIN) || is_in_user_namespace())) {
		pm_buffer_text(&text, "probes take privileges; ");
		put_way_to(&sys_admin, &text);
		return remedy(&text);
	}
	enum pm_paranoia level = level_for(attr, tid);
	if (paranoia() <= (long)level || pm_remedy_is_privileged())
		return pm_error_new(PM_EREFUSED,
				    "a security module (SELinux, AppArmor or lockdown) denies it; "
				    "the kernel's log or the audit log names the rule");
	PM_AUTO(pm_error) ways = pm_remedy_for_paranoia(level);
	return pm_error_new(PM_EREFUSED, "%s is not permitted at perf_event_paranoid %ld; %s",
			    tid < 0 ? "recording the whole system" : "it", paranoia(),
			    pm_error_message(ways));
}

static struct pm_error *explain_branches(const struct perf_event_attr *attr)
{
	PM_SCOPED(pm_buffer) terms = { 0 };
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return pm_error_new(PM_EUNSUPPORTED,
				    "this machine keeps no call stacks in hardware for it; use -g");
	if (pm_pmu_event_terms("cpu", "branch-brs", &terms))
		return pm_error_new(PM_EUNSUPPORTED,
				    "this processor records branches only for its taken-branch "
				    "event, and all kinds of them; use -e branch-brs -b -c 500009");
	PM_AUTO(pm_error) no_look_ahead = pm_remedy_for_look_ahead();
	return pm_error_new(PM_EUNSUPPORTED,
			    "this machine records no branches in hardware for it; %s",
			    no_look_ahead ? "record without them, as with -g" :
					    "--branch-source look-ahead computes those of a "
					    "command or of -p PID");
}

static struct pm_error *explain_counter(int number)
{
	if (number == ENOENT || number == ENODEV || number == ENXIO)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"this machine has no hardware counter for it; use -e cpu-clock");
	return pm_error_new(PM_EUNSUPPORTED,
			    "its PMU cannot sample it in this way (%s); check its terms and "
			    "modifiers, or use -e cpu-clock",
			    strerror(number));
}

struct pm_error *pm_remedy_for_event(const struct perf_event_attr *attr, pid_t tid, int number)
{
	if (pm_kernel_filters_events())
		return explain_filter();
	if (pm_kernel_is_refusal(number))
		return explain_refusal(attr, tid);
	if (number == EMFILE)
		return pm_error_new(PM_ELIMIT,
				    "each thread needs a descriptor for each CPU and event, and "
				    "there are too few; record fewer (-t, --no-inherit), or have "
				    "root raise the hard limit that `ulimit -Hn` shows");
	if (number == ENOSYS)
		return pm_error_new(PM_EUNSUPPORTED, "this kernel or sandbox has no perf events");
	if (attr->branch_sample_type)
		return explain_branches(attr);
	if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	    attr->type != pm_kernel_setting(PM_UPROBE_TYPE_PATH, -1))
		return explain_counter(number);
	return pm_error_system(number, "the kernel refuses it");
}
