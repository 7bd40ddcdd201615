/*
 * A shared library that few runs need is loaded when one does, since linking it would slow the
 * start of every command. Its functions are listed once, in a macro that takes another:
 *
 *	#define FUNCTIONS(EACH) EACH(cs_open) EACH(cs_close)
 *	struct capstone { FUNCTIONS(PM_LATE_MEMBER) };
 *	... PM_LATE_LOAD("libcapstone.so.4", FUNCTIONS, &capstone) ...
 */
#ifndef PM_BASE_LATE_LIBRARY_H
#define PM_BASE_LATE_LIBRARY_H

#include "base/error.h"

#define PM_LATE_MEMBER(function) __typeof__(function) *(function);
#define PM_LATE_NAME(function) #function,
#define PM_LATE_LOAD(soname, list, table) \
	pm_late_library_load(soname, (const char *const[]){ list(PM_LATE_NAME) NULL }, table)
#define PM_LATE_NEED(soname, list, table) \
	pm_late_library_need(soname, (const char *const[]){ list(PM_LATE_NAME) NULL }, table)

#define PM_TEXT_OF(number) #number
/** The name of @library with the major @version of its header. */
#define PM_SONAME(library, version) library ".so." PM_TEXT_OF(version)

/** Fills @table with a pointer for each name. The library then stays until the process ends. */
bool pm_late_library_load(const char *soname, const char *const *names, void *table);
/** The same, for a library without which the installation is broken. */
struct pm_error *pm_late_library_need(const char *soname, const char *const *names, void *table);

#endif
