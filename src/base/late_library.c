#include "base/late_library.h"

#include <dlfcn.h>
#include <errno.h>

bool pm_late_library_load(const char *soname, const char *const *names, void *table)
{
	void *library = dlopen(soname, RTLD_NOW | RTLD_NODELETE);
	if (!library)
		return false;
	bool has_all = true;
	for (size_t i = 0; names[i]; i++) {
		void *function = dlsym(library, names[i]);
		memcpy((char *)table + i * sizeof(function), (const void *)&function,
		       sizeof(function));
		has_all &= function != NULL;
	}
	dlclose(library);
	return has_all;
}

struct pm_error *pm_late_library_need(const char *soname, const char *const *names, void *table)
{
	errno = 0;
	if (pm_late_library_load(soname, names, table))
		return NULL;
	PM_TRY_ALLOC(errno != ENOMEM);
	return pm_error_new(PM_ESYSTEM, "cannot load %s; install the package that has it", soname);
}
