/* Telling whether two names are of one function. */
#ifndef PM_BASE_FUNCTION_NAME_H
#define PM_BASE_FUNCTION_NAME_H

#include "base/macros.h"

/**
 * Whether @full is @typed, apart from what people leave out: a return type, template arguments,
 * parameters, a symbol version, and the suffix of a part or clone, such as ".cold" or ".isra.0".
 */
bool pm_name_is_of(const char *typed, const char *full);
/** How much of @full comes before the suffix of a part or clone. */
size_t pm_name_size_without_clone(const char *full);

#endif
