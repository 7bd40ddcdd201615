/* Tells the user which file was used for a module, how sure that is, or why there is none. */
#ifndef PM_OBJECT_SEARCH_REPORT_H
#define PM_OBJECT_SEARCH_REPORT_H

#include "object/search/locate.h"

void pm_located_report(struct pm_located *located, const struct pm_module *module,
		       struct pm_notes *notes);

#endif
