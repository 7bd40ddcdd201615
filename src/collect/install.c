#include "collect/install.h"

#include "base/text.h"
#include "os/program.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MAX_WORDS 8
#define MAX_CHOICES 3

enum component { PERF, LTTNG_TOOLS, LTTNG_UST, LTTNG_MODULES, BABELTRACE, COMPONENT_COUNT };

static const struct {
	const char *name;
	const char *without; /* what its absence means */
} components[] = {
	[PERF] = { "perf", "nothing is lost, as perfmill records and reports by itself" },
	[LTTNG_TOOLS] = { "the LTTng tools",
			  "no LTTng trace is collected; .NET's events come through EventPipe" },
	[LTTNG_UST] = { "the LTTng library",
			"programs cannot send events to LTTng; .NET's come through EventPipe" },
	[LTTNG_MODULES] = { "the LTTng kernel modules",
			    "kernel events come from tracepoints, which need no module" },
	[BABELTRACE] = { "babeltrace",
			 "events cannot be printed with `view`; PerfView still shows them" },
};

/** For each component, the names to try in turn. A final "-" stands for the kernel's release. */
typedef const char *const package_names[COMPONENT_COUNT][MAX_CHOICES];

static package_names apt_packages = {
	{ "linux-perf", "linux-tools-", "linux-tools-generic" },
	{ "lttng-tools" },
	{ "liblttng-ust1", "liblttng-ust1t64", "liblttng-ust0" },
	{ "lttng-modules-dkms" },
	{ "babeltrace2", "babeltrace" },
};
static package_names red_hat_packages = {
	{ "perf" },
	{ "lttng-tools" },
	{ "lttng-ust" },
	{ "kmod-lttng-modules" },
	{ "babeltrace2", "babeltrace" },
};
static package_names suse_packages = {
	{ "perf" },
	{ "lttng-tools" },
	{ "lttng-ust-devel" },
	{ "lttng-modules" },
	{ "babeltrace2", "babeltrace" },
};
static package_names alpine_packages = {
	{ "perf" }, { "lttng-tools" }, { "lttng-ust" }, { NULL }, { "babeltrace2", "babeltrace" },
};
static package_names azure_packages = {
	{ "kernel-tools" }, { "lttng-tools" }, { "lttng-ust" }, { NULL }, { "babeltrace2" },
};

struct manager {
	const char *install[MAX_WORDS];
	const char *query[MAX_WORDS];
	const char *query_answer; /* what it prints for an installed package, besides exiting 0 */
	const char *refresh[MAX_WORDS];
	const char *marker; /* a file of the distributions that use it */
	package_names *packages;
};

static const struct manager managers[] = {
	{ .install = { "apt-get", "install", "-y", "--no-install-recommends", "--no-remove" },
	  .query = { "dpkg-query", "--show", "--showformat=${Status}" },
	  .query_answer = "ok installed",
	  .refresh = { "apt-get", "update" },
	  .marker = "/etc/debian_version",
	  .packages = &apt_packages },
	{ .install = { "tdnf", "install", "-y" },
	  .query = { "rpm", "-q" },
	  .marker = "/etc/tdnf",
	  .packages = &azure_packages },
	{ .install = { "dnf", "install", "-y" },
	  .query = { "rpm", "-q" },
	  .marker = "/etc/redhat-release",
	  .packages = &red_hat_packages },
	{ .install = { "yum", "install", "-y" },
	  .query = { "rpm", "-q" },
	  .marker = "/etc/redhat-release",
	  .packages = &red_hat_packages },
	{ .install = { "zypper", "--non-interactive", "install" },
	  .query = { "rpm", "-q" },
	  .marker = "/etc/zypp",
	  .packages = &suse_packages },
	{ .install = { "apk", "add", "--no-cache" },
	  .query = { "apk", "info", "-e" },
	  .marker = "/etc/alpine-release",
	  .packages = &alpine_packages },
};

struct installation {
	const struct pm_install_options *options;
	const struct manager *manager;
	struct utsname system;
	bool is_refreshed;
	bool has_failed;
	struct pm_buffer installed;
	struct pm_buffer present;
	struct pm_buffer absences[COMPONENT_COUNT]; /* why, for each that is unavailable */
};

static void installation_fini(struct installation *installation)
{
	pm_buffer_fini(&installation->installed);
	pm_buffer_fini(&installation->present);
	for (size_t i = 0; i < COMPONENT_COUNT; i++)
		pm_buffer_fini(&installation->absences[i]);
}

/** The manager that is first in PATH. The distribution's own wins a tie: Debian also has dnf. */
static const struct manager *find_manager(void)
{
	const struct manager *best = NULL;
	int best_rank = 0;
	for (size_t i = 0; i < PM_COUNTOF(managers); i++) {
		int place = pm_program_find(managers[i].install[0], NULL);
		int rank = 2 * place + (access(managers[i].marker, F_OK) != 0);
		if (place >= 0 && (!best || rank < best_rank)) {
			best = &managers[i];
			best_rank = rank;
		}
	}
	return best;
}

struct command_line {
	const char *words[MAX_WORDS + 1];
};

static struct command_line with_package(const char *const *start, const char *package)
{
	struct command_line line = { 0 };
	size_t count = 0;
	for (; start[count]; count++)
		line.words[count] = start[count];
	line.words[count] = package;
	return line;
}

static bool is_installed(const struct manager *manager, const char *package)
{
	const struct command_line line = with_package(manager->query, package);
	PM_SCOPED(pm_buffer) output = { 0 };
	PM_AUTO(pm_error) error = pm_program_run(&(struct pm_program){ line.words }, &output);
	return !error &&
	       (!manager->query_answer || strstr(pm_buffer_string(&output), manager->query_answer));
}

static struct pm_error *change(const struct installation *installation, const char *const *start,
			       const char *package)
{
	const struct pm_install_options *options = installation->options;
	const struct command_line line = with_package(start, package);
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_program_put_words(line.words, &text);
	options->announce(options->context, pm_buffer_string(&text));
	if (options->is_dry_run)
		return NULL;
	return pm_program_run(&(struct pm_program){ line.words, "DEBIAN_FRONTEND=noninteractive" },
			      &text);
}

static void put_item(struct pm_buffer *list, const char *item)
{
	pm_buffer_printf(list, "%s%s", list->size ? ", " : "", item);
}

/** Without the running kernel's headers, DKMS would bring in a compiler and build nothing. */
static bool lacks_headers(const struct installation *installation, const char *package)
{
	char path[128];
	snprintf(path, sizeof(path), "/lib/modules/%s/build", installation->system.release);
	return pm_text_ends_with(package, "-dkms") && access(path, F_OK) != 0;
}

/** One package at a time, so that one that is missing holds up no other. */
static void provide(struct installation *installation, enum component component)
{
	const struct manager *manager = installation->manager;
	struct pm_buffer *absence = &installation->absences[component];
	char names[MAX_CHOICES][128];
	size_t count = 0;
	for (const char *name;
	     count < MAX_CHOICES && (name = (*manager->packages)[component][count]); count++) {
		snprintf(names[count], sizeof(names[count]), "%s%s", name,
			 pm_text_ends_with(name, "-") ? installation->system.release : "");
		if (is_installed(manager, names[count])) {
			put_item(&installation->present, names[count]);
			return;
		}
	}
	if (!count || lacks_headers(installation, names[0])) {
		pm_buffer_printf(absence, "%s%s", count ? names[0] : "no package has them",
				 count ? " needs the running kernel's headers" : "");
		return;
	}
	if (manager->refresh[0] && !installation->is_refreshed) {
		installation->is_refreshed = true;
		PM_AUTO(pm_error) stale = change(installation, manager->refresh, NULL);
		if (stale)
			pm_notes_add(installation->options->notes, PM_NOTE_WARNING,
				     "the package lists may be stale: %s", pm_error_message(stale));
	}
	for (size_t i = 0; i < count; i++) {
		PM_AUTO(pm_error) error = change(installation, manager->install, names[i]);
		if (!error) {
			put_item(&installation->installed, names[i]);
			absence->size = 0;
			return;
		}
		installation->has_failed = true;
		if (!i)
			pm_buffer_printf(absence, "%s: %s", names[i], pm_error_message(error));
	}
}

static void summarize(struct installation *installation)
{
	struct pm_notes *notes = installation->options->notes;
	pm_notes_add(notes, PM_NOTE_SUMMARY, "%s: %s",
		     installation->options->is_dry_run ? "would install, where available" :
							 "installed",
		     installation->installed.size ? pm_buffer_string(&installation->installed) :
						    "nothing");
	if (installation->present.size)
		pm_notes_add(notes, PM_NOTE_SUMMARY, "already installed: %s",
			     pm_buffer_string(&installation->present));
	for (size_t i = 0; i < COMPONENT_COUNT; i++) {
		if (installation->absences[i].size)
			pm_notes_add(notes, PM_NOTE_SUMMARY, "unavailable: %s (%s), so %s",
				     components[i].name,
				     pm_buffer_string(&installation->absences[i]),
				     components[i].without);
	}
	pm_notes_add(notes, PM_NOTE_SUMMARY,
		     "`collect` is ready: CPU samples, blocked time, .NET events and SDT probes "
		     "need no package");
}

struct pm_error *pm_install(const struct pm_install_options *options)
{
	PM_SCOPED(installation) installation = { options, find_manager() };
	uname(&installation.system);
	if (!installation.manager)
		pm_notes_add(options->notes, PM_NOTE_WARNING,
			     "none of apt-get, dnf, yum, zypper, apk and tdnf is in PATH");
	for (enum component component = 0; component < COMPONENT_COUNT; component++) {
		if (installation.manager)
			provide(&installation, component);
		else
			pm_buffer_text(&installation.absences[component], "no package manager");
	}
	if (installation.has_failed && !installation.installed.size && geteuid() != 0)
		return pm_error_new(PM_EREFUSED, "installing packages takes root; run this with "
						 "sudo, or see the commands with --dry-run");
	summarize(&installation);
	return NULL;
}
