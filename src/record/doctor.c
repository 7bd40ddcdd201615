#include "record/doctor.h"

#include "base/json.h"
#include "record/agent_link/library.h"
#include "record/events/remedies.h"
#include "record/events/vendor_events.h"
#include "record/look_ahead/look_ahead.h"
#include "record/synthesize/synthesize.h"

#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PTRACE_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"
/* What kernel.yama.ptrace_scope may be at most. */
enum ptrace_scope { TRACES_OWN_USER, TRACES_DESCENDANTS, TRACES_WITH_CAPABILITY };

/** Whether `record` could open the events of @options, and if not, what it would say. */
static struct pm_error *try_to_plan(struct pm_recorder_options options, const char *name)
{
	static char *const command[] = { "true", NULL };
	const struct pm_recorder_event event = { .name = name, .is_optional = true };
	options.command = command;
	options.needs_perf_events = true;
	options.events = &event;
	options.event_count = 1;
	PM_SCOPED(pm_plan) plan = { 0 };
	PM_AUTO(pm_error) error = pm_plan_init(&plan, &options, false);
	if (!error || !plan.events.count || !plan.events.items[0].problem)
		return PM_MOVE(error);
	return pm_error_new(PM_EREFUSED, "%s", plan.events.items[0].problem);
}

static struct pm_error *try_event(const char *name)
{
	return try_to_plan((struct pm_recorder_options){ 0 }, name);
}

static struct pm_error *check_perf_events(void)
{
	return try_event("cpu-clock:u");
}

static struct pm_error *check_agent(void)
{
	PM_SCOPED(pm_arena) arena = { 0 };
	const char *path;
	return pm_agent_library_find(&arena, &path);
}

static struct pm_error *check_timer(void)
{
	PM_AUTO(pm_error) no_agent = check_agent();
	return no_agent ? check_perf_events() : NULL;
}

static struct pm_error *check_kernel_names(void)
{
	PM_SCOPED(pm_packer) records = { 0 };
	if (pm_synthesize_kernel(&(struct perf_event_attr){ 0 }, &records))
		return NULL;
	return pm_remedy_for_kernel_names();
}

/** Judged by the kernel's rule: trying it would open an event on other people's processes. */
static struct pm_error *check_system_wide(void)
{
	if (pm_kernel_filters_events() || pm_remedy_is_privileged() ||
	    pm_kernel_setting(PM_PARANOID_PATH, PM_ALLOWS_USER_SPACE) <= PM_ALLOWS_ALL_PROCESSES)
		return check_perf_events();
	return pm_remedy_for_paranoia(PM_ALLOWS_ALL_PROCESSES);
}

static struct pm_error *check_counters(void)
{
	PM_TRY(check_perf_events());
	/* Not cycles, for which the timer would stand in. */
	PM_AUTO(pm_error) error = try_event("instructions:u");
	if (!error)
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED,
			    "no PMU: the timer is used; a virtual machine gets one "
			    "only from its host");
}

static struct pm_error *check_hardware_branches(void)
{
	PM_TRY(check_perf_events());
	const struct pm_recorder_options options = { .branches = PM_BRANCHES_HARDWARE };
	PM_AUTO(pm_error) with_cycles = try_to_plan(options, "cycles:u");
	PM_AUTO(pm_error) error = with_cycles ? try_to_plan(options, PM_TAKEN_BRANCHES ":u") : NULL;
	if (!error)
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED, "no LBR: --branches computes them where it can");
}

static struct pm_error *check_ptrace(enum ptrace_scope highest)
{
	PM_TRY(pm_remedy_for_look_ahead());
	PM_TRY(check_perf_events());
	long scope = pm_kernel_setting(PTRACE_SCOPE_PATH, TRACES_OWN_USER);
	if (scope > TRACES_WITH_CAPABILITY)
		return pm_error_new(PM_EREFUSED,
				    "kernel.yama.ptrace_scope is 3, which only a reboot lifts");
	if (scope > (long)highest && !pm_remedy_has_capability(CAP_SYS_PTRACE))
		return pm_remedy_for_ptrace((int)highest);
	PM_AUTO(pm_error) error = pm_look_ahead_try(getpid());
	if (pm_error_code(error) != PM_EREFUSED)
		return PM_MOVE(error);
	return pm_error_new(
		PM_EREFUSED,
		"a security policy blocks ptrace; give a container `--cap-add SYS_PTRACE`");
}

static struct pm_error *check_look_ahead(void)
{
	PM_AUTO(pm_error) no_agent = check_agent();
	return no_agent ? check_ptrace(TRACES_DESCENDANTS) : NULL;
}

static struct pm_error *check_look_ahead_attach(void)
{
	return check_ptrace(TRACES_OWN_USER);
}

static const struct check {
	const char *key;
	const char *title;
	struct pm_error *(*run)(void); /* the error is the remedy */
	const char *event;	       /* to try, for a check without a function */
} checks[] = {
	{ "timer", "CPU time of your own programs", check_timer },
	{ "perf_events", "Perf events", check_perf_events },
	{ "agent", "The agent", check_agent },
	{ "kernel", "Time in the kernel", .event = "cpu-clock:k" },
	{ "kernel_names", "Names of kernel functions", check_kernel_names },
	{ "system_wide", "The whole system (-a)", check_system_wide },
	{ "tracepoints", "Tracepoints", .event = "sched:sched_switch" },
	{ "hardware_counters", "Hardware counters (cycles)", check_counters },
	{ "hardware_branches", "Branches from hardware", check_hardware_branches },
	{ "look_ahead", "Branches by look-ahead", check_look_ahead },
	{ "look_ahead_attach", "Look-ahead without the agent", check_look_ahead_attach },
};

static void put_json(const struct check *check, const struct pm_error *remedy, struct pm_json *json)
{
	pm_json_open(json, check->key, '{');
	json->layout = PM_JSON_ONE_LINE;
	pm_json_bool(json, "available", !remedy);
	if (remedy)
		pm_json_string(json, "remedy", pm_error_message(remedy));
	pm_json_close(json, '}');
	json->layout = PM_JSON_INDENTED;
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
	struct pm_json json = { .out = out };
	if (as_json)
		pm_json_open(&json, NULL, '{');
	else
		put_heading(out);
	for (const struct check *check = checks; check < checks + PM_COUNTOF(checks); check++) {
		PM_AUTO(pm_error) remedy = check->run ? check->run() : try_event(check->event);
		if (check->run == check_timer)
			*out_can_record = !remedy;
		if (as_json)
			put_json(check, remedy, &json);
		else
			pm_buffer_printf(out, "%-31s%s%s\n", check->title, remedy ? "no   " : "yes",
					 remedy ? pm_error_message(remedy) : "");
	}
	if (as_json)
		pm_json_close(&json, '}');
	return pm_buffer_check(out);
}
