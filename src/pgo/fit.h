/* How much of a profile still *fits* a build: the compiler would apply it to the code that ran. */
#ifndef PM_PGO_FIT_H
#define PM_PGO_FIT_H

#include "base/buffer.h"
#include "base/interner.h"

/** Optimization alone changes a few lines, so even an unchanged source may fit a little less. */
#define PM_LEAST_FIT_PERCENT 95

enum pm_misfit_cause {
	PM_FITS,
	PM_MISFIT_MISSING,
	PM_MISFIT_RENAMED,
	PM_MISFIT_MOVED,
	PM_MISFIT_CHANGED,
};

struct pm_misfit {
	const char *name;
	enum pm_misfit_cause cause;
	double weight;
};

/** All zeros is empty. */
struct pm_fit_report {
	double total;
	double lost;
	struct pm_interner names;
	PM_VECTOR(struct pm_misfit) misfits; /* by name; after sorting, the heaviest first */
};

/** Adds @weight to the total, and unless it fits, to what the function @name loses. */
struct pm_error *pm_fit_report_add(struct pm_fit_report *report, const char *name,
				   enum pm_misfit_cause cause, double weight);
/** Nothing may be added afterwards. */
void pm_fit_report_sort(struct pm_fit_report *report);
void pm_fit_report_fini(struct pm_fit_report *report);

/** Rounded down to a tenth, so that 100 means all of it. */
double pm_fit_percent(const struct pm_fit_report *report);
/** Appends a row for each of the @most heaviest misfits. */
void pm_fit_put_table(const struct pm_fit_report *report, size_t most, struct pm_buffer *out);
/** Appends "f (its lines have moved), g (...) and 3 more". */
void pm_fit_put_heaviest(const struct pm_fit_report *report, struct pm_buffer *out);
/** @carried is the report for the same profile once it is carried over. */
void pm_fit_put_json(const struct pm_fit_report *report, const struct pm_fit_report *carried,
		     const char *profile, unsigned least_percent, struct pm_buffer *out);

#endif
