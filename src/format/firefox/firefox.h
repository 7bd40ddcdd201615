/*
 * The Firefox Profiler's "processed" format, in gzip. It is version 49, which newer viewers upgrade
 * when they load it, and whose tables Perfetto's importer knows.
 */
#ifndef PM_FORMAT_FIREFOX_FIREFOX_H
#define PM_FORMAT_FIREFOX_FIREFOX_H

#include "base/output.h"
#include "format/firefox/options.h"
#include "profile/stacks.h"

/** @profile has a finished timeline. What is not on it goes into one more thread. */
struct pm_error *pm_firefox_write(const struct pm_stack_profile *profile,
				  const struct pm_firefox_options *options,
				  struct pm_output *output);

#endif
