/* The columns of a report, and the order in which they rank its rows. */
#ifndef PM_INSPECT_REPORT_COLUMNS_H
#define PM_INSPECT_REPORT_COLUMNS_H

#include "inspect/report/keys.h"

/** All but the last are *amounts*, which add up over samples. */
enum pm_column_kind {
	PM_COLUMN_CHILDREN,
	PM_COLUMN_SELF,
	PM_COLUMN_KERNEL, /* these four are parts of the self share */
	PM_COLUMN_USER,
	PM_COLUMN_GUEST_KERNEL,
	PM_COLUMN_GUEST_USER,
	PM_COLUMN_SAMPLES,
	PM_COLUMN_PERIOD,
	PM_COLUMN_KEY,
};

struct pm_column {
	enum pm_column_kind kind;
	size_t key; /* its index in the sort order */
};

struct pm_columns {
	size_t count;
	struct pm_column items[PM_MAX_SORT_KEYS + PM_COLUMN_KEY];
};

/** Unless it is there already. */
void pm_columns_add(struct pm_columns *columns, struct pm_column column);
/** Adds the amounts and keys of @list, which has commas between, and the keys to @order too. */
struct pm_error *pm_columns_add_list(struct pm_columns *columns, const char *list,
				     struct pm_sort_order *order);
bool pm_columns_have(const struct pm_columns *columns, enum pm_column_kind kind);

#endif
