#include "record/agent/originals.h"

#include <dlfcn.h>
#include <stddef.h>

#pragma weak dlvsym

static const struct {
	const char *name;
	const char *library; /* that had it before glibc 2.34 */
	const char *version; /* where an older one takes other arguments */
} originals[PM_ORIGINAL_COUNT] = {
	[PM_ORIGINAL_sigaction] = { "sigaction" },
	[PM_ORIGINAL_signal] = { "signal" },
	[PM_ORIGINAL___sysv_signal] = { "__sysv_signal" },
	[PM_ORIGINAL_fork] = { "fork" },
	[PM_ORIGINAL_ptrace] = { "ptrace" },
	[PM_ORIGINAL_daemon] = { "daemon" },
	[PM_ORIGINAL_pthread_create] = { "pthread_create", "libpthread.so.0" },
	[PM_ORIGINAL_thrd_create] = { "thrd_create", "libpthread.so.0" },
	[PM_ORIGINAL_timer_create] = { "timer_create", "librt.so.1", "GLIBC_2.3.3" },
};

static void *look_up(void *library, enum pm_original which)
{
	const char *name = originals[which].name;
	const char *version = originals[which].version;
	/* No tail call: RTLD_NEXT goes by the address that it returns to. */
	void *volatile function =
		version && dlvsym ? dlvsym(library, name, version) : dlsym(library, name);
	return function;
}

void *pm_original_find(enum pm_original which)
{
	static _Atomic(void *) functions[PM_ORIGINAL_COUNT];
	if (functions[which])
		return functions[which];
	void *function = look_up(RTLD_NEXT, which);
	/* A plugin may have loaded that library for itself alone. */
	if (!function && originals[which].library)
		function = look_up(dlopen(originals[which].library, RTLD_NOW), which);
	return functions[which] = function;
}

__attribute__((constructor)) static void find_early(void)
{
	for (enum pm_original which = 0; which <= PM_ORIGINAL_ptrace; which++)
		pm_original_find(which);
}
