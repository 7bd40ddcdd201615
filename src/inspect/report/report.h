/*
 * The model behind `report`. Samples are counted by context, which is their event and the values of
 * the sort keys that a whole sample shares, and by stack. Stacks hold places, not addresses: all
 * addresses that the report would show alike are one place. Ids must reach no output.
 */
#ifndef PM_INSPECT_REPORT_REPORT_H
#define PM_INSPECT_REPORT_REPORT_H

#include "base/output.h"
#include "inspect/frame_names.h"
#include "inspect/report/columns.h"
#include "inspect/selection.h"
#include "perfdata/machine_facts.h"
#include "pipeline/pipeline.h"
#include "profile/stacks.h"

#include <pthread.h>
#include <regex.h>

enum pm_choice { PM_UNCHOSEN, PM_CHOSEN_ON, PM_CHOSEN_OFF };
enum pm_report_mode { PM_REPORT_SAMPLES, PM_REPORT_BRANCHES, PM_REPORT_MEMORY };
enum pm_graph_shape {
	PM_GRAPH_ABSOLUTE,
	PM_GRAPH_FRACTAL,
	PM_GRAPH_FLAT,
	PM_GRAPH_FOLDED,
	PM_GRAPH_NONE
};
enum pm_graph_value { PM_GRAPH_PERCENT, PM_GRAPH_PERIOD, PM_GRAPH_COUNT };

struct pm_graph_options {
	enum pm_graph_shape shape;
	enum pm_graph_value value;
	double least_percent;
	enum pm_choice starts_at_callers;
	bool shows_lines;
};

struct pm_report_options {
	const char *sort;   /* NULL for the mode's own; "+KEY" adds to that */
	const char *fields; /* the same, for the columns */
	bool is_memory_mode;
	enum pm_choice branch_mode;
	enum pm_choice children;
	struct pm_graph_options graph;
	double least_percent;
	bool shows_header;
	bool shows_topology;
	bool shows_samples;
	bool shows_periods;
	bool shows_modes;
	bool is_hierarchy;
	bool joins_groups;
	bool is_json;
	bool hides_unnamed;
	const char *symbol_part; /* that the name of a row must hold, or NULL */
	const char *parent;	 /* a regular expression, or NULL for the usual one */
	bool hides_orphans;	 /* the samples that have no such parent */
	uint64_t time_quantum_ns;
	PM_VECTOR(uint64_t) widths; /* of the first columns; 0 for any */
	bool is_quiet;		    /* no comment lines */
	bool is_relative;	    /* percentages are of what passes the filters */
	const char *separator;	    /* between columns; NULL aligns them */
	struct pm_filter threads; /* applied here, since what it drops still counts in the total */
	struct pm_selection selection;
	struct pm_naming naming;
	size_t max_stack;
};

/** What a recording or a profile says of an address. */
struct pm_place_facts {
	struct pm_frame_name name;
	uint64_t start;	      /* of the symbol, to tell namesakes apart */
	uint64_t symbol_size; /* these two are 0 when unknown */
	uint64_t object_size;
	enum pm_cpu_mode mode;
};

/** The cells of an address, for the aspects that the report shows; the others are 0. */
struct pm_place {
	uint32_t cells[PM_ASPECT_COUNT];
	uint8_t is_selected;
	uint8_t is_hidden; /* its samples are in no total either */
	uint16_t mode;	   /* enum pm_cpu_mode */
};

/** A key of `stacks`: then come the places of the call chain, leaf first. */
struct pm_report_stack {
	uint32_t context;
	uint32_t self;
	uint32_t chain[];
};

struct pm_report_event {
	const char *name;
	uint32_t table;		     /* the event whose table it is in */
	bool leads;		     /* its table comes first */
	struct pm_stack_count total; /* with what the filters drop */
	struct pm_stack_count shown;
};

struct pm_report {
	struct pm_report_options options;

	/* Settled from the options, once the input is known. */
	enum pm_report_mode mode;
	struct pm_sort_order order;
	struct pm_columns columns;
	struct pm_columns ranking;
	regex_t parent;
	bool has_parent;
	unsigned aspects[PM_KEY_DATA + 1]; /* by subject: a bit for each that is shown */
	bool has_children;
	bool has_graphs;
	enum pm_architecture architecture;

	pthread_mutex_t lock;	     /* for the rest, while a recording is counted */
	struct pm_interner cells;    /* a printable text, then what tells it from its namesakes */
	struct pm_interner places;   /* struct pm_place */
	struct pm_interner contexts; /* uint64_t: the event, then a cell or number for each key */
	struct pm_interner stacks;   /* struct pm_report_stack */
	PM_VECTOR(struct pm_stack_count) counts; /* by stack */
	PM_VECTOR(struct pm_report_event) events;
	struct pm_map thread_names; /* see pm_report_name_thread() */
	uint64_t lost_samples;
	size_t printed_rows;	  /* set by pm_report_print() */
	struct pm_buffer heading; /* printed before all else */
	struct pm_buffer scratch;
	struct pm_arena arena;
	const struct pm_recording *recording;
	struct pm_machine_facts machine; /* of that, if a key needs it */
};

/** Set the options next. */
void pm_report_init(struct pm_report *report);
void pm_report_fini(struct pm_report *report);

/* A report is filled from one recording or one profile. */
struct pm_consumer pm_report_consumer(struct pm_report *report);
struct pm_error *pm_report_add_profile(struct pm_report *report,
				       const struct pm_stack_profile *profile);
/** Writes nothing when there is no row. */
struct pm_error *pm_report_print(struct pm_report *report, struct pm_output *output,
				 bool *out_has_rows);

/* For those two sources. */

/** The keys that the user has named. */
struct pm_error *pm_report_chosen_keys(const struct pm_report_options *options,
				       struct pm_sort_order *out);
/** Settles the keys and columns, for the mode that is set. @usual_keys apply without --sort. */
struct pm_error *pm_report_settle(struct pm_report *report, const char *usual_keys,
				  bool has_chains);
struct pm_error *pm_report_text(struct pm_report *report, const char *text, uint32_t *out_cell);
struct pm_error *pm_report_place(struct pm_report *report, enum pm_key_subject subject,
				 const struct pm_place_facts *facts, uint32_t *out);
struct pm_error *pm_report_add_stack(struct pm_report *report, const struct pm_report_stack *stack,
				     size_t size, struct pm_stack_count count);
/** Of the names that a thread or process is given, the one with the latest time is shown. */
struct pm_error *pm_report_name_thread(struct pm_report *report, enum pm_key_subject subject,
				       int32_t id, const char *name, uint64_t time_ns);
const char *pm_report_thread_name(const struct pm_report *report, enum pm_key_subject subject,
				  int32_t id);

/** What the symbol in @cell of a JSON report was demangled from, or "". */
const char *pm_report_mangled_name(const struct pm_report *report, uint32_t cell);

/** A total order that does not depend on the ids. */
int pm_report_compare_cells(const struct pm_interner *cells, uint32_t a, uint32_t b);

static inline bool pm_report_starts_at_callers(const struct pm_report *report)
{
	enum pm_choice choice = report->options.graph.starts_at_callers;
	return choice == PM_UNCHOSEN ? report->has_children : choice == PM_CHOSEN_ON;
}

static inline const struct pm_place *pm_report_place_at(const struct pm_report *report, uint32_t id)
{
	return pm_interner_bytes(&report->places, id);
}

static inline size_t pm_report_context_size(const struct pm_report *report)
{
	return (report->order.count + 1) * sizeof(uint64_t);
}

#endif
