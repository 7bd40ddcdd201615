/* Errors are owned values and NULL is success: return one, wrap it or free it. */
#ifndef PM_BASE_ERROR_H
#define PM_BASE_ERROR_H

#include "base/macros.h"

#include <perfmill/error.h>

/** Never NULL. The message is one line: cause first, then the remedy where there is one. */
struct pm_error *pm_error_new(enum pm_error_code code, const char *format, ...) PM_PRINTF(2, 3)
	__attribute__((returns_nonnull));
/** "MESSAGE: strerror(@number)". */
struct pm_error *pm_error_system(int number, const char *format, ...) PM_PRINTF(2, 3)
	__attribute__((returns_nonnull));
/** Static, so reporting it cannot fail. */
struct pm_error *pm_error_nomem(void) __attribute__((returns_nonnull));
/** Puts "CONTEXT: " in front of @error, which it takes over. NULL stays NULL. */
struct pm_error *pm_error_wrap(struct pm_error *error, const char *format, ...) PM_PRINTF(2, 3);
/** Records which of a job's inputs @error is about, for pm_error_input(). NULL stays NULL. */
struct pm_error *pm_error_about_input(struct pm_error *error, const char *path);
/** Returns @first, or @second when there is no first. The other is freed. */
struct pm_error *pm_error_first(struct pm_error *first, struct pm_error *second);

PM_DEFINE_AUTO(pm_error, pm_error_free)

/** Frees @error unless memory ran out, which must not be taken for a missing file or section. */
static inline struct pm_error *pm_only_out_of_memory(struct pm_error *error)
{
	if (pm_error_code(error) == PM_ENOMEM)
		return error;
	pm_error_free(error);
	return NULL;
}

/** Returns @call's error, if any, from the calling function. */
#define PM_TRY(call)                                  \
	do {                                          \
		struct pm_error *try_error_ = (call); \
		if (PM_UNLIKELY(try_error_))          \
			return try_error_;            \
	} while (0)

/** Returns "out of memory" from the calling function when @allocation is NULL or false. */
#define PM_TRY_ALLOC(allocation)                 \
	do {                                     \
		if (PM_UNLIKELY(!(allocation)))  \
			return pm_error_nomem(); \
	} while (0)

#endif
