#include "base/late_library.h"

#include <dlfcn.h>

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
