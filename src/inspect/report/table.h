/*
 * The *lines* of one table of a report. A line is a row; with --group, the rows that several events
 * have for the same keys; and with --hierarchy, the sum of the rows that share their first keys.
 */
#ifndef PM_INSPECT_REPORT_TABLE_H
#define PM_INSPECT_REPORT_TABLE_H

#include "base/json.h"
#include "inspect/report/rows.h"

struct pm_table_line {
	const struct pm_row *keys;
	const struct pm_row **rows; /* by the table's event; NULL where that has none */
	size_t level;		    /* of a hierarchy: the key that it shows */
};

/** Start from { REPORT }. */
struct pm_table {
	const struct pm_report *report;
	PM_VECTOR(uint32_t) events;
	PM_VECTOR(struct pm_table_line) lines; /* those that reach --percent-limit */
	struct pm_arena arena;
	struct pm_buffer cell;
};

/** Takes the rows from *@next on that belong to one table, reorders them, and steps past them. */
struct pm_error *pm_table_init(struct pm_table *table, struct pm_row **next, struct pm_row *end);
void pm_table_fini(struct pm_table *table);

/** The text of @row for key @index. It is lent until the next call. */
const char *pm_table_key_text(struct pm_table *table, const struct pm_row *row, size_t index);

/** These append the table to @out, and drain that to @output. */
struct pm_error *pm_table_put_text(struct pm_table *table, struct pm_buffer *out,
				   struct pm_output *output);
struct pm_error *pm_table_put_json(struct pm_table *table, struct pm_json *json,
				   struct pm_output *output);
/** The comments that come before all tables. */
void pm_report_put_comments(const struct pm_report *report, struct pm_buffer *out);

#endif
