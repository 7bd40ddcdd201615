/*
 * Counts by call stack: the model behind pprof, folded stacks, flame graphs and digests.
 * Everything is interned by content, so adding profiles up is adding counts. Ids depend on the
 * order of arrival and must reach no output; writers go through profile/stack_order.h.
 * Read the fields directly and change them through the functions. One thread changes it.
 */
#ifndef PM_PROFILE_STACKS_H
#define PM_PROFILE_STACKS_H

#include "base/remarks.h"
#include "base/stand_in.h"
#include "profile/modules.h"
#include "profile/stack_table.h"

/* Names, files, keys and units below are ids in `strings`, where 0 is "". */

struct pm_stack_event {
	uint32_t name;
	uint32_t unit;		/* of the periods: "nanoseconds" or "count" */
	uint32_t position;	/* its lowest place in any recording */
	uint32_t last_position; /* and its highest */
	bool lacks_periods;	/* some samples came without one, and have 1 */
	bool is_bare;	 /* a lone column of a foreign pprof file: both counts hold its value */
	bool is_default; /* the bare column that its file opens with */
	uint64_t samples;
	uint64_t period_sum;
	/* How the file of a bare column was sampled, or zeros. pprof only adds up like files. */
	uint32_t period_name;
	uint32_t period_unit;
	uint64_t period;
};

struct pm_function {
	uint32_t name;
	uint32_t system_name;
	uint32_t file;
	uint32_t start_line;
};

struct pm_line {
	uint32_t function;
	uint32_t line;
	uint32_t column;
};

struct pm_location {
	uint64_t offset;
	uint32_t module;
	/* Names that came with it (kernel, JIT, text inputs): an id in `line_lists`, 0 for none. */
	uint32_t given_lines;
};

/** Has a text, or else a number. Keys are "pid", "tid", "comm" and those of --labels. */
struct pm_label {
	uint32_t key;
	uint32_t text;
	uint32_t unit;
	uint32_t is_number;
	int64_t number;
};

/** A stack as it is added. */
struct pm_stack_key {
	uint32_t event;
	uint32_t labels;      /* an id in `label_sets` */
	uint32_t locations[]; /* leaf first */
};

/** A stack as it is read. pm_stack_location() gives its frames. */
struct pm_profile_stack {
	uint32_t event;
	uint32_t labels;
	size_t depth;
	uint32_t leaf;
	const uint32_t *callers;
};

struct pm_stack_profile {
	struct pm_interner strings;
	struct pm_module_table modules;
	PM_VECTOR(uint64_t) program_samples; /* by module: samples of processes that it started */
	PM_VECTOR(struct pm_stack_event) events;
	struct pm_interner functions;  /* struct pm_function */
	struct pm_interner line_lists; /* struct pm_line[], innermost first; 0 is empty */
	struct pm_interner locations;  /* struct pm_location */
	PM_VECTOR(uint32_t) lines;     /* by location: its list, given or found by symbolizing */
	struct pm_interner label_sets; /* struct pm_label[], by key text; 0 is empty */
	pm_caller_lists caller_lists;  /* of locations, innermost first */
	pm_stack_rows stacks;
	pm_stack_counts counts; /* by stack */
	struct pm_stack_table *stack_table;
	struct pm_interner comments;
	uint64_t start_wall_ns;	      /* the earliest; 0 when unknown */
	uint64_t duration_ns;	      /* summed over the inputs */
	bool is_script_text;	      /* its names were read from the text of `perf script` */
	struct pm_timeline *timeline; /* owned; NULL unless it was asked for: profile/timeline.h */
};

struct pm_error *pm_stack_profile_new(struct pm_stack_profile **out);
void pm_stack_profile_free(struct pm_stack_profile *profile);
PM_DEFINE_AUTO(pm_stack_profile, pm_stack_profile_free)

/* Each of these returns the id of what it was given, adding it if it is new. */

struct pm_error *pm_stack_profile_string(struct pm_stack_profile *profile, const char *text,
					 uint32_t *out);
struct pm_error *pm_stack_profile_module(struct pm_stack_profile *profile,
					 const struct pm_module *module, uint32_t *out);
/** Events are the same when their name and unit are. */
struct pm_error *pm_stack_profile_event(struct pm_stack_profile *profile, const char *name,
					const char *unit, uint32_t position, uint32_t *out);
/** Sets the period type of @event. Of several it keeps the greatest, whatever their order. */
struct pm_error *pm_stack_profile_period(struct pm_stack_profile *profile, uint32_t event,
					 const char *name, const char *unit, uint64_t period);
struct pm_error *pm_stack_profile_function(struct pm_stack_profile *profile, const char *name,
					   const char *system_name, const char *file,
					   uint32_t start_line, uint32_t *out);
struct pm_error *pm_stack_profile_line_list(struct pm_stack_profile *profile,
					    const struct pm_line *lines, size_t count,
					    uint32_t *out);
struct pm_error *pm_stack_profile_location(struct pm_stack_profile *profile,
					   const struct pm_location *location, uint32_t *out);
/** A location that comes with a function name and nothing more. */
struct pm_error *pm_stack_profile_named_location(struct pm_stack_profile *profile, uint32_t module,
						 const char *name, uint32_t *out);
/** The location of a remark, such as PM_TRUNCATED_FRAME at the root of a cut stack. */
struct pm_error *pm_stack_profile_marker(struct pm_stack_profile *profile, const char *name,
					 uint32_t *out);
/** Sorts @labels in place. */
struct pm_error *pm_stack_profile_label_set(struct pm_stack_profile *profile,
					    struct pm_label *labels, size_t count, uint32_t *out);

/** Adds @count to the stack @key, which has @depth locations. */
struct pm_error *pm_stack_profile_add(struct pm_stack_profile *profile,
				      const struct pm_stack_key *key, size_t depth,
				      struct pm_stack_count count);
/** The same, for a caller that needs the stack's id. */
struct pm_error *pm_stack_profile_add_numbered(struct pm_stack_profile *profile,
					       const struct pm_stack_key *key, size_t depth,
					       struct pm_stack_count count, uint32_t *out);
/** Adds @count to the totals of @event, for stacks that went straight into the rows. */
void pm_stack_profile_count_event(struct pm_stack_profile *profile, uint32_t event,
				  struct pm_stack_count count);
/** Moves all stacks with their counts to *@out, which has nothing else. Their ids stay @from's. */
struct pm_error *pm_stack_profile_take_stacks(struct pm_stack_profile *from,
					      struct pm_stack_profile **out);
/** Adds @weight times @from to @into. Names found by symbolizing @from become given ones. */
struct pm_error *pm_stack_profile_merge(struct pm_stack_profile *into,
					const struct pm_stack_profile *from, uint64_t weight);
/** Makes one event of those that have been given the same name and unit. All ids change. */
struct pm_error *pm_stack_profile_unite_events(struct pm_stack_profile *profile);

static inline struct pm_stack_store pm_stack_profile_store(struct pm_stack_profile *profile)
{
	return (struct pm_stack_store){ profile->stack_table, &profile->caller_lists,
					&profile->stacks, &profile->counts };
}

static inline size_t pm_stack_key_size(size_t depth)
{
	return sizeof(struct pm_stack_key) + depth * sizeof(uint32_t);
}

static inline const char *pm_stack_profile_text(const struct pm_stack_profile *profile,
						uint32_t string)
{
	return pm_interner_string(&profile->strings, string);
}

static inline const uint32_t *pm_stack_profile_callers_at(const struct pm_stack_profile *profile,
							  uint32_t list, size_t *out_count)
{
	*out_count = profile->caller_lists.items[list].size / sizeof(uint32_t);
	return profile->caller_lists.items[list].bytes;
}

static inline struct pm_profile_stack
pm_stack_profile_stack_at(const struct pm_stack_profile *profile, uint32_t stack)
{
	const struct pm_stack_row *row = &profile->stacks.items[stack];
	size_t count;
	const uint32_t *callers = pm_stack_profile_callers_at(profile, row->callers, &count);
	return (struct pm_profile_stack){ row->event, row->labels,
					  count + (row->leaf != PM_NO_LOCATION), row->leaf,
					  callers };
}

/** The location of frame @index, where the leaf is 0. */
static inline uint32_t pm_stack_location(const struct pm_profile_stack *stack, size_t index)
{
	return index ? stack->callers[index - 1] : stack->leaf;
}

/** 0 if it is not known. */
static inline uint64_t pm_stack_profile_end_wall_ns(const struct pm_stack_profile *profile)
{
	return profile->start_wall_ns ?
		       pm_saturating_add(profile->start_wall_ns, profile->duration_ns) :
		       0;
}

static inline const struct pm_location *
pm_stack_profile_location_at(const struct pm_stack_profile *profile, uint32_t location)
{
	return pm_interner_bytes(&profile->locations, location);
}

static inline const struct pm_module *
pm_stack_profile_module_at(const struct pm_stack_profile *profile, uint32_t module)
{
	return &profile->modules.modules.items[module];
}

static inline const struct pm_module *
pm_stack_profile_module_of(const struct pm_stack_profile *profile, uint32_t location)
{
	return pm_stack_profile_module_at(profile,
					  pm_stack_profile_location_at(profile, location)->module);
}

/** The names of a location, innermost inlined function first. None when it is unnamed. */
static inline const struct pm_line *
pm_stack_profile_lines_of(const struct pm_stack_profile *profile, uint32_t location,
			  size_t *out_count)
{
	uint32_t list = profile->lines.items[location];
	*out_count = pm_interner_size(&profile->line_lists, list) / sizeof(struct pm_line);
	return pm_interner_bytes(&profile->line_lists, list);
}

static inline const struct pm_function *
pm_stack_profile_function_at(const struct pm_stack_profile *profile, uint32_t function)
{
	return pm_interner_bytes(&profile->functions, function);
}

static inline const struct pm_label *
pm_stack_profile_labels_at(const struct pm_stack_profile *profile, uint32_t set, size_t *out_count)
{
	*out_count = pm_interner_size(&profile->label_sets, set) / sizeof(struct pm_label);
	return pm_interner_bytes(&profile->label_sets, set);
}

/** Whether @location has a real name. A stand-in (base/stand_in.h) does not count as one. */
static inline bool pm_stack_profile_is_named(const struct pm_stack_profile *profile,
					     uint32_t location)
{
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	if (count != 1)
		return count != 0;
	const struct pm_function *function = pm_stack_profile_function_at(profile, lines->function);
	return !pm_name_is_stand_in(pm_stack_profile_text(profile, function->name));
}

/** The label with this key in @set, or NULL. */
const struct pm_label *pm_stack_profile_label(const struct pm_stack_profile *profile, uint32_t set,
					      const char *key);
/** What to call a frame that has no name: "[libc.so.6]", or "[unknown]" outside any mapping. */
void pm_stack_profile_put_unnamed(const struct pm_stack_profile *profile, uint32_t location,
				  struct pm_buffer *out);
/** The event to show when only one can be: a default one, else that with the most samples. */
uint32_t pm_stack_profile_main_event(const struct pm_stack_profile *profile);

#endif
