#include "inspect/report/columns.h"

#include "base/text.h"

static const char *const amounts[PM_COLUMN_KEY] = {
	"overhead_children",  "overhead",	   "overhead_sys", "overhead_us",
	"overhead_guest_sys", "overhead_guest_us", "sample",	   "period",
};

void pm_columns_add(struct pm_columns *columns, struct pm_column column)
{
	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].kind == column.kind && columns->items[i].key == column.key)
			return;
	}
	columns->items[columns->count++] = column;
}

struct pm_error *pm_columns_add_list(struct pm_columns *columns, const char *list,
				     struct pm_sort_order *order)
{
	PM_AUTO_FREE char *copy = strdup(list);
	PM_TRY_ALLOC(copy);
	char *rest;
	for (const char *name = strtok_r(copy, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest)) {
		struct pm_column column = { 0 };
		name = pm_text_equal(name, "samples") ? "sample" : name;
		while (column.kind < PM_COLUMN_KEY && !pm_text_equal(amounts[column.kind], name))
			column.kind++;
		if (column.kind == PM_COLUMN_KEY)
			PM_TRY(pm_sort_order_add(order, name, &column.key));
		pm_columns_add(columns, column);
	}
	return NULL;
}

bool pm_columns_have(const struct pm_columns *columns, enum pm_column_kind kind)
{
	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].kind == kind)
			return true;
	}
	return false;
}
