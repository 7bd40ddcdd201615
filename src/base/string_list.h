/* A list of strings, which it does not own. */
#ifndef PM_BASE_STRING_LIST_H
#define PM_BASE_STRING_LIST_H

#include "base/vector.h"

typedef PM_VECTOR(const char *) pm_string_list;

#endif
