/*
 * Call stacks as a flame graph shows them: by function instead of by address, outermost first.
 * Every table is sorted by content. It borrows strings from the profiles that it was made from.
 */
#ifndef PM_FORMAT_FLAMEGRAPH_FLAME_H
#define PM_FORMAT_FLAMEGRAPH_FLAME_H

#include "profile/stacks.h"

/* The page's script knows these numbers. */
enum pm_flame_kind {
	PM_FLAME_USER,
	PM_FLAME_KERNEL,
	PM_FLAME_JIT,
	PM_FLAME_UNNAMED,
	PM_FLAME_REMARK, /* such as the root of a cut stack */
	/* The leaves that say what a thread did where no code of its own was sampled. */
	PM_FLAME_RUNNING,
	PM_FLAME_PREEMPTED,
	PM_FLAME_BLOCKED,
	PM_FLAME_UNTRACED,
};

struct pm_flame_function {
	const char *name;
	const char *module; /* these two are "" when unknown, or not the same everywhere */
	const char *file;
	enum pm_flame_kind kind;
};

/** A frame is twice the index of its function, plus one where that was inlined. */
struct pm_flame_stack {
	const uint32_t *frames;
	size_t depth;
};

typedef PM_VECTOR(struct pm_flame_stack) pm_flame_stacks;

/** A source line of a function. Stacks of sites have frames that are twice a site's index. */
struct pm_flame_site {
	uint32_t function;
	uint32_t line; /* these two are 0 when unknown */
	uint32_t start_line;
	const char *file;
	const struct pm_module *module;
	uint64_t offset; /* the lowest in the module of those on this line */
};

struct pm_flame_thread {
	const char *name;
	int64_t pid; /* these two are -1 when unknown */
	int64_t tid;
};

/** An event, or one side of a comparison. */
struct pm_flame_series {
	const char *event;
	const char *unit;
	const char *source; /* in a comparison: the name of the input */
	bool is_bare; /* plain values, such as bytes, with no samples and periods behind them */
	struct pm_stack_count total;
};

enum { PM_FLAME_BEFORE, PM_FLAME_AFTER };

struct pm_flame_row {
	uint32_t stack;
	uint32_t thread;
	uint32_t series;
	uint32_t site_stack; /* 0 where there are no sites */
	uint32_t origin;     /* one of the profile's stacks that it was made from */
	struct pm_stack_count count;
};

/** Start from all zeros. */
struct pm_flame {
	/* The caller's to set. */
	const char *title;
	bool weighs_periods;
	bool compares_amounts; /* in a comparison: a weight means the same on both sides */
	bool wants_sites;      /* not in a comparison */

	uint64_t end_wall_ns; /* of the latest profile; 0 if it is not known */
	bool is_comparison;   /* the series are PM_FLAME_BEFORE and PM_FLAME_AFTER */
	uint32_t main_series;
	PM_VECTOR(struct pm_flame_series) series;
	PM_VECTOR(struct pm_flame_function) functions;
	pm_flame_stacks stacks;
	PM_VECTOR(struct pm_flame_thread) threads;
	PM_VECTOR(struct pm_flame_row) rows;

	/* Empty unless they are wanted, and some location has a line. */
	PM_VECTOR(struct pm_flame_site) sites;
	pm_flame_stacks site_stacks;
	bool lacks_call_sites; /* to bound their size, they begin at the last location with a line
				*/

	/* NULL and empty unless it was made from one profile, and that has a timeline. */
	const struct pm_timeline *timeline;
	bool has_untimed;		  /* some samples are not on it */
	PM_VECTOR(uint32_t) row_of_stack; /* by the profile's stack; UINT32_MAX for none */

	struct pm_interner function_keys;
	struct pm_interner stack_keys;
	struct pm_interner site_stack_keys;
};

struct pm_flame_side {
	const char *name;
	const struct pm_stack_profile *profile;
	uint32_t event;
};

/** @profile has at least one sample. */
struct pm_error *pm_flame_init(struct pm_flame *flame, const struct pm_stack_profile *profile);
/** Functions are matched by name, since two builds share neither addresses nor inlining. */
struct pm_error *pm_flame_init_comparison(struct pm_flame *flame,
					  const struct pm_flame_side *before,
					  const struct pm_flame_side *after);
void pm_flame_fini(struct pm_flame *flame);

static inline uint64_t pm_flame_weight(const struct pm_flame *flame, struct pm_stack_count count)
{
	return flame->weighs_periods ? count.period_sum : count.samples;
}

/** The part of a whole series that @weight is, from 0 to 1. */
static inline double pm_flame_share(const struct pm_flame *flame, uint32_t series, uint64_t weight)
{
	uint64_t total = pm_flame_weight(flame, flame->series.items[series].total);
	return total ? (double)weight / (double)total : 0;
}

struct pm_source_texts;

/** One self-contained, interactive HTML page. It holds source text only if @texts is not NULL. */
struct pm_error *pm_flame_put_html(const struct pm_flame *flame, struct pm_source_texts *texts,
				   struct pm_buffer *out);
/** A picture of the main series, or of the comparison, without any script. */
struct pm_error *pm_flame_put_svg(const struct pm_flame *flame, struct pm_buffer *out);

#endif
