/* SPDX-License-Identifier: Apache-2.0 */
/* Errors. A function that can fail returns NULL for success, or an error that the caller frees. */
#ifndef PERFMILL_ERROR_H
#define PERFMILL_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

#define PM_API __attribute__((visibility("default")))

/** Later versions may add codes. */
enum pm_error_code {
	PM_OK = 0,
	PM_ENOMEM = 1,	     /* out of memory */
	PM_ESYSTEM = 2,	     /* the operating system refused */
	PM_ECORRUPT = 3,     /* the input breaks its format */
	PM_EUNSUPPORTED = 4, /* valid, but not something that perfmill handles */
	PM_ELIMIT = 5,	     /* past a documented limit */
	PM_EEMPTY = 6,	     /* nothing usable came of the input */
	PM_EUSAGE = 7,	     /* the caller asked for something meaningless */
	PM_EREFUSED = 8	     /* a setting or a safety rule forbids it */
};

struct pm_error;

/** PM_OK for NULL. */
PM_API enum pm_error_code pm_error_code(const struct pm_error *error);
/** The cause, and the remedy where there is one. It lives as long as @error. */
PM_API const char *pm_error_message(const struct pm_error *error);
/**
 * The path of the input that could not be opened or read, as the caller gave it, or NULL when the
 * error is not about one input. It lives as long as @error.
 */
PM_API const char *pm_error_input(const struct pm_error *error);
/** Accepts NULL. */
PM_API void pm_error_free(struct pm_error *error);

#ifdef __cplusplus
}
#endif

#endif
