/* The call graph under a row. It is drawn straight from the stacks, so no tree is ever stored. */
#ifndef PM_INSPECT_REPORT_GRAPH_H
#define PM_INSPECT_REPORT_GRAPH_H

#include "inspect/report/report.h"

/** The part of a stack that a row's graph shows. */
struct pm_graph_path {
	const uint32_t *places; /* the first one to show; the rest lie before or after it */
	uint32_t length;
	uint32_t stack;
	uint64_t period; /* the stack's, to spare a look-up at each fork */
};

/** Set the first group of fields and zero the rest. */
struct pm_grapher {
	const struct pm_report *report;
	bool starts_at_callers;
	struct pm_output *output;
	struct pm_buffer *out;

	uint64_t event_period;
	PM_VECTOR(uint32_t) names;	/* by place: its cell */
	PM_VECTOR(uint32_t) groups;	/* by cell: its group at the current fork, plus one */
	PM_VECTOR(uint32_t) next_names; /* by path of that fork */
	PM_VECTOR(struct pm_graph_path) spare;
	struct pm_buffer margin;
};

/** Whether a row or branch of @period is large enough to be drawn. */
bool pm_graph_shows(const struct pm_graph_options *options, uint64_t period, uint64_t event_period);
/** Appends the graph of a row whose @paths, which it reorders, add up to @row_period. */
struct pm_error *pm_grapher_draw(struct pm_grapher *grapher, struct pm_graph_path *paths,
				 size_t count, uint64_t row_period, uint64_t event_period);
void pm_grapher_fini(struct pm_grapher *grapher);

#endif
