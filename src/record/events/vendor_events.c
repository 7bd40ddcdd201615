#include "record/events/vendor_events.h"

#include "base/late_library.h"
#include "base/text.h"

#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

/* The unit mask and the event number. */
#define INTEL_TAKEN_BRANCHES 0x20c4
#define INTEL_ATOM_TAKEN_BRANCHES 0xc0c4
#define INTEL_EARLY_ATOM_TAKEN_BRANCHES 0x80c4
#define AMD_TAKEN_BRANCHES 0xc4

#define LIBPFM_FUNCTIONS(EACH)          \
	EACH(pfm_initialize)            \
	EACH(pfm_get_os_event_encoding) \
	EACH(pfm_get_pmu_info)

/* Its tables are global, and are filled once for the process. */
static struct {
	LIBPFM_FUNCTIONS(PM_LATE_MEMBER)
	bool is_loaded;
} libpfm;

static void initialize(void)
{
	libpfm.is_loaded = PM_LATE_LOAD(PM_LIBPFM_SONAME, LIBPFM_FUNCTIONS, &libpfm);
	if (libpfm.is_loaded)
		libpfm.pfm_initialize();
}

static bool encode(const char *name, struct perf_event_attr *out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, initialize);
	*out = (struct perf_event_attr){ .size = sizeof(*out) };
	pfm_perf_encode_arg_t request = { .attr = out, .size = sizeof(request) };
	return libpfm.is_loaded &&
	       libpfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
						&request) == PFM_SUCCESS;
}

static void adopt(const struct perf_event_attr *found, struct pm_encoding *encoding,
		  struct perf_event_attr *attr)
{
	encoding->config[0] = found->config;
	encoding->config[1] = found->config1;
	encoding->config[2] = found->config2;
	attr->precise_ip = found->precise_ip;
	attr->freq = found->freq;
	attr->sample_period = found->sample_period;
	if (found->exclude_user || found->exclude_kernel) {
		attr->exclude_user = found->exclude_user;
		attr->exclude_kernel = found->exclude_kernel;
		attr->exclude_hv = 1;
	}
}

/** On Intel's hybrids the raw type is the big core's. Elsewhere it reaches any core. */
static bool is_for(const struct perf_event_attr *found, const struct pm_encoding *core)
{
	bool is_intel_hybrid = core->pmu && pm_text_starts_with(core->pmu, "cpu_");
	return found->type == core->type || (found->type == PERF_TYPE_RAW && !is_intel_hybrid);
}

bool pm_vendor_event_encode(const char *name, struct pm_encoding *core,
			    struct perf_event_attr *attr)
{
	struct perf_event_attr found;
	bool is_found = encode(name, &found) && is_for(&found, core);
	/* A bare name finds the first type of core only, so each table is asked in turn. */
	for (pfm_pmu_t table = PFM_PMU_NONE; libpfm.is_loaded && !is_found && table < PFM_PMU_MAX;
	     table++) {
		pfm_pmu_info_t info = { .size = sizeof(info) };
		if (libpfm.pfm_get_pmu_info(table, &info) != PFM_SUCCESS || !info.is_present ||
		    info.type != PFM_PMU_TYPE_CORE)
			continue;
		PM_SCOPED(pm_buffer) full_name = { 0 };
		pm_buffer_printf(&full_name, "%s::%s", info.name, name);
		is_found = encode(pm_buffer_string(&full_name), &found) && is_for(&found, core);
	}
	if (is_found)
		adopt(&found, core, attr);
	return is_found;
}

bool pm_vendor_event_encode_anywhere(const char *name, struct pm_encoding *out,
				     struct perf_event_attr *attr)
{
	struct perf_event_attr found;
	if (!encode(name, &found) || found.type == PERF_TYPE_TRACEPOINT)
		return false;
	*out = (struct pm_encoding){ .type = found.type };
	adopt(&found, out, attr);
	return true;
}

bool pm_vendor_event_is_taken_branches(const char *name)
{
	static const char *const names[] = {
		PM_TAKEN_BRANCHES,
		"br_inst_retired.taken",
		"br_inst_retired.all_taken_branches",
		"retired_taken_branch_instructions",
		"ex_ret_brn_tkn",
		"branch-brs",
	};
	PM_SCOPED(pm_buffer) dotted = { 0 };
	for (; *name; name++)
		pm_buffer_char(&dotted, (char)(*name == ':' ? '.' : *name));
	for (size_t i = 0; i < PM_COUNTOF(names); i++) {
		if (strcasecmp(pm_buffer_string(&dotted), names[i]) == 0)
			return true;
	}
	return false;
}

/** 0 unless @pmu is Intel's, which alone says what design it is. */
static uint64_t intel_taken_branches(const char *pmu)
{
	static const struct {
		const char *design;
		uint64_t config;
	} exceptions[] = {
		{ "silvermont", INTEL_EARLY_ATOM_TAKEN_BRANCHES },
		{ "goldmont", INTEL_EARLY_ATOM_TAKEN_BRANCHES },
		{ "gracemont", INTEL_ATOM_TAKEN_BRANCHES },
		{ "crestmont", INTEL_ATOM_TAKEN_BRANCHES },
		/* No encoding is known for these. */
		{ "mont" },
		{ "bonnell" },
		{ "knights" },
		{ "generic" },
	};
	if (pm_text_starts_with(pmu, "cpu_"))
		return pm_text_equal(pmu, "cpu_core") ? INTEL_TAKEN_BRANCHES :
							INTEL_ATOM_TAKEN_BRANCHES;
	PM_SCOPED(pm_buffer) design = { 0 };
	if (!pm_kernel_read(&design, PM_PMUS_PATH "/%s/caps/pmu_name", pmu))
		return 0;
	for (size_t i = 0; i < PM_COUNTOF(exceptions); i++) {
		if (strstr(pm_buffer_string(&design), exceptions[i].design))
			return exceptions[i].config;
	}
	return INTEL_TAKEN_BRANCHES;
}

static bool is_amd(void)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/cpuinfo");
	const char *vendor = pm_kernel_field(pm_buffer_string(&text), "vendor_id");
	return pm_text_starts_with(vendor, "AuthenticAMD") ||
	       pm_text_starts_with(vendor, "HygonGenuine");
}

bool pm_vendor_event_encode_taken_branches(struct pm_encoding *core)
{
	struct perf_event_attr unused = { 0 };
	if (pm_vendor_event_encode(PM_TAKEN_BRANCHES, core, &unused))
		return true;
	core->config[0] = core->pmu ? intel_taken_branches(core->pmu) : 0;
	if (!core->config[0] && is_amd())
		core->config[0] = AMD_TAKEN_BRANCHES;
	return core->config[0] != 0;
}
