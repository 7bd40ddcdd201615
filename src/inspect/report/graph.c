#include "inspect/report/graph.h"

#define LEFT_MARGIN 12
#define INDENT 10
/* Forks within forks. Past this a line would be wider than any screen, and the stack deep. */
#define MAX_NESTING 1000
#define ENDED UINT32_MAX

/** Paths that have had the same names up to, and not including, the place `offset`. */
struct branch {
	struct pm_graph_path *paths;
	size_t count;
	uint32_t offset;
	uint32_t name;
	struct pm_stack_count sum;
};

struct fork {
	PM_VECTOR(struct branch) branches; /* those worth drawing, largest first */
	uint64_t continuing_period;	   /* of all paths that go on, drawn or not */
};

static void fork_fini(struct fork *fork)
{
	PM_VECTOR_FINI(&fork->branches);
}

void pm_grapher_fini(struct pm_grapher *grapher)
{
	PM_VECTOR_FINI(&grapher->names);
	PM_VECTOR_FINI(&grapher->groups);
	PM_VECTOR_FINI(&grapher->next_names);
	PM_VECTOR_FINI(&grapher->spare);
	pm_buffer_fini(&grapher->margin);
}

bool pm_graph_shows(const struct pm_graph_options *options, uint64_t period, uint64_t event_period)
{
	return period && (double)period + 1 > (double)event_period * options->least_percent / 100;
}

static inline uint32_t name_at(const struct pm_grapher *grapher, const struct pm_graph_path *path,
			       uint32_t offset)
{
	if (offset >= path->length)
		return ENDED;
	return grapher->names
		.items[path->places[grapher->starts_at_callers ? -(ptrdiff_t)offset : offset]];
}

static const char *text_of(const struct pm_grapher *grapher, uint32_t name)
{
	return pm_interner_string(&grapher->report->cells, name);
}

static int compare_branches(const void *first, const void *second, void *context)
{
	const struct pm_interner *cells = context;
	const struct branch *a = first;
	const struct branch *b = second;
	int order = PM_COMPARE(b->sum.period_sum, a->sum.period_sum);
	return order ? order : pm_report_compare_cells(cells, a->name, b->name);
}

static struct pm_error *sum_groups(struct pm_grapher *grapher, const struct branch *trunk,
				   struct fork *fork)
{
	bool needs_samples = grapher->report->options.graph.value == PM_GRAPH_COUNT;
	/* In a loop of their own, the loads from scattered stacks overlap. */
	for (size_t i = 0; i < trunk->count; i++)
		grapher->next_names.items[i] = name_at(grapher, &trunk->paths[i], trunk->offset);
	for (size_t i = 0; i < trunk->count; i++) {
		const struct pm_graph_path *path = &trunk->paths[i];
		uint32_t name = grapher->next_names.items[i];
		if (name == ENDED)
			continue;
		uint32_t *group = &grapher->groups.items[name];
		if (!*group) {
			PM_TRY(PM_VECTOR_PUSH(
				&fork->branches,
				(struct branch){ .name = name, .offset = trunk->offset }));
			*group = (uint32_t)fork->branches.count;
		}
		struct branch *branch = &fork->branches.items[*group - 1];
		branch->count++;
		branch->sum.period_sum = pm_saturating_add(branch->sum.period_sum, path->period);
		if (needs_samples)
			branch->sum.samples = pm_saturating_add(
				branch->sum.samples,
				grapher->report->counts.items[path->stack].samples);
	}
	PM_VECTOR_EACH(branch, &fork->branches) {
		grapher->groups.items[branch->name] = 0;
		fork->continuing_period =
			pm_saturating_add(fork->continuing_period, branch->sum.period_sum);
	}
	return NULL;
}

/** Gathers the paths of each branch in a part of the trunk's array. The others are dropped. */
static void distribute(struct pm_grapher *grapher, const struct branch *trunk, struct fork *fork)
{
	struct pm_graph_path *next = trunk->paths;
	const struct pm_graph_path *from = trunk->paths;
	/* A lone branch, which is the usual case, can be compacted in place. */
	if (fork->branches.count > 1)
		from = memcpy(grapher->spare.items, from, trunk->count * sizeof(*from));
	for (size_t i = 0; i < fork->branches.count; i++) {
		struct branch *branch = &fork->branches.items[i];
		grapher->groups.items[branch->name] = (uint32_t)i + 1;
		branch->paths = next;
		next += branch->count;
		branch->count = 0;
	}
	for (size_t i = 0; i < trunk->count; i++) {
		uint32_t name = grapher->next_names.items[i];
		if (name != ENDED && grapher->groups.items[name]) {
			struct branch *branch =
				&fork->branches.items[grapher->groups.items[name] - 1];
			branch->paths[branch->count++] = from[i];
		}
	}
	PM_VECTOR_EACH(branch, &fork->branches)
		grapher->groups.items[branch->name] = 0;
}

static struct pm_error *split(struct pm_grapher *grapher, const struct branch *trunk,
			      struct fork *fork)
{
	const struct pm_graph_options *options = &grapher->report->options.graph;
	PM_TRY(sum_groups(grapher, trunk, fork));
	uint64_t whole = options->shape == PM_GRAPH_FRACTAL ? fork->continuing_period :
							      grapher->event_period;
	size_t kept = 0;
	PM_VECTOR_EACH(branch, &fork->branches) {
		if (pm_graph_shows(options, branch->sum.period_sum, whole))
			fork->branches.items[kept++] = *branch;
	}
	fork->branches.count = kept;
	pm_sort_with(fork->branches.items, kept, sizeof(struct branch), compare_branches,
		     (void *)&grapher->report->cells);
	if (kept)
		distribute(grapher, trunk, fork);
	return NULL;
}

/** The name that all of the branch's paths have next, or ENDED. */
static uint32_t shared_name(const struct pm_grapher *grapher, const struct branch *branch)
{
	uint32_t name = name_at(grapher, branch->paths, branch->offset);
	for (size_t i = 1; i < branch->count && name != ENDED; i++) {
		if (name_at(grapher, &branch->paths[i], branch->offset) != name)
			return ENDED;
	}
	return name;
}

static void put_value(const struct pm_grapher *grapher, struct pm_stack_count sum, uint64_t whole)
{
	enum pm_graph_value value = grapher->report->options.graph.value;
	if (value == PM_GRAPH_PERCENT)
		pm_buffer_printf(grapher->out, "%.2f%%",
				 whole ? 100.0 * (double)sum.period_sum / (double)whole : 0);
	else
		pm_buffer_decimal(grapher->out,
				  value == PM_GRAPH_PERIOD ? sum.period_sum : sum.samples, 0, ' ');
}

static void put_margin(struct pm_grapher *grapher)
{
	pm_buffer_bytes(grapher->out, grapher->margin.data, grapher->margin.size);
}

/** Prints the names up to the branch's next fork, one under the other. */
static void put_run(struct pm_grapher *grapher, struct branch *branch)
{
	for (uint32_t name; (name = shared_name(grapher, branch)) != ENDED; branch->offset++) {
		put_margin(grapher);
		pm_buffer_text(grapher->out, text_of(grapher, name));
		pm_buffer_char(grapher->out, '\n');
	}
}

/** Starts a branch's first line, and indents the margin for those below it. */
static void open_branch(struct pm_grapher *grapher, struct pm_stack_count sum, uint64_t whole,
			bool is_last)
{
	pm_buffer_char(&grapher->margin, is_last ? ' ' : '|');
	put_margin(grapher);
	pm_buffer_text(grapher->out, "--");
	put_value(grapher, sum, whole);
	pm_buffer_text(grapher->out, "--");
	pm_buffer_fill(&grapher->margin, ' ', INDENT);
}

static struct pm_error *draw_fork(struct pm_grapher *grapher, struct fork *fork, uint64_t whole,
				  unsigned nesting)
{
	bool is_fractal = grapher->report->options.graph.shape == PM_GRAPH_FRACTAL;
	size_t margin_size = grapher->margin.size;
	uint64_t rest = is_fractal ? whole : 0;
	for (size_t i = 0; i < fork->branches.count; i++) {
		struct branch *branch = &fork->branches.items[i];
		rest -= PM_MIN(rest, branch->sum.period_sum);
		put_margin(grapher);
		pm_buffer_printf(grapher->out, "|%*s\n", INDENT, "");
		open_branch(grapher, branch->sum, whole, i + 1 == fork->branches.count && !rest);
		pm_buffer_printf(grapher->out, "%s\n",
				 nesting < MAX_NESTING ? text_of(grapher, branch->name) : "[...]");
		if (nesting < MAX_NESTING) {
			branch->offset++;
			put_run(grapher, branch);
			PM_TRY(pm_output_drain(grapher->output, grapher->out));
			PM_SCOPED(fork) next = { 0 };
			PM_TRY(split(grapher, branch, &next));
			PM_TRY(draw_fork(grapher, &next,
					 is_fractal ? next.continuing_period : whole, nesting + 1));
		}
		grapher->margin.size = margin_size;
	}
	if (rest && rest != whole && grapher->report->options.graph.value != PM_GRAPH_COUNT) {
		open_branch(grapher, (struct pm_stack_count){ .period_sum = rest }, whole, true);
		pm_buffer_text(grapher->out, "[...]\n");
		grapher->margin.size = margin_size;
	}
	return NULL;
}

static struct pm_error *draw_tree(struct pm_grapher *grapher, struct branch *root,
				  uint64_t row_period)
{
	const struct pm_report *report = grapher->report;
	grapher->margin.size = 0;
	pm_buffer_fill(&grapher->margin, ' ', LEFT_MARGIN);
	/* A trunk that every path shares needs no percentage. Rows that start with its name skip
	 * that. */
	const struct pm_sort_key *first_key = report->order.keys[0];
	if (shared_name(grapher, root) != ENDED && report->options.sort &&
	    !grapher->starts_at_callers && first_key->subject == PM_KEY_CODE &&
	    first_key->detail == PM_ASPECT_SYMBOL)
		root->offset++;
	uint32_t name = shared_name(grapher, root);
	if (name != ENDED) {
		pm_buffer_printf(grapher->out, "%*s|\n%*s---%s\n", LEFT_MARGIN, "", LEFT_MARGIN, "",
				 text_of(grapher, name));
		pm_buffer_text(&grapher->margin, "   ");
		root->offset++;
		put_run(grapher, root);
	}
	PM_SCOPED(fork) fork = { 0 };
	PM_TRY(split(grapher, root, &fork));
	PM_TRY(draw_fork(grapher, &fork,
			 report->options.graph.shape == PM_GRAPH_FRACTAL ? row_period :
									   grapher->event_period,
			 0));
	if (name != ENDED || fork.branches.count)
		pm_buffer_char(grapher->out, '\n');
	return pm_buffer_check(&grapher->margin);
}

static int compare_paths(const void *first, const void *second, void *context)
{
	const struct pm_grapher *grapher = context;
	for (uint32_t offset = 0;; offset++) {
		uint32_t a = name_at(grapher, first, offset);
		uint32_t b = name_at(grapher, second, offset);
		if (a == ENDED || b == ENDED)
			return (b == ENDED) - (a == ENDED);
		if (a != b)
			return pm_report_compare_cells(&grapher->report->cells, a, b);
	}
}

static int compare_whole_paths(const void *first, const void *second)
{
	const struct branch *a = first;
	const struct branch *b = second;
	int order = PM_COMPARE(b->sum.period_sum, a->sum.period_sum);
	return order ? order : PM_COMPARE(a->paths, b->paths);
}

static void put_whole_path(struct pm_grapher *grapher, const struct branch *branch)
{
	bool is_folded = grapher->report->options.graph.shape == PM_GRAPH_FOLDED;
	pm_buffer_fill(grapher->out, ' ', is_folded ? 0 : LEFT_MARGIN - 1);
	put_value(grapher, branch->sum, grapher->event_period);
	for (uint32_t offset = 0; offset < branch->paths->length; offset++) {
		pm_buffer_text(grapher->out, !is_folded ? "\n                " :
					     offset	? ";" :
							  " ");
		pm_buffer_text(grapher->out,
			       text_of(grapher, name_at(grapher, branch->paths, offset)));
	}
	pm_buffer_text(grapher->out, is_folded ? "\n" : "\n\n");
}

/** The flat and folded shapes list each distinct path in full. */
static struct pm_error *draw_list(struct pm_grapher *grapher, const struct branch *root)
{
	PM_SCOPED(fork) list = { 0 };
	pm_sort_with(root->paths, root->count, sizeof(*root->paths), compare_paths, grapher);
	for (struct pm_graph_path *path = root->paths; path < root->paths + root->count; path++) {
		if (path == root->paths || compare_paths(path - 1, path, grapher) != 0)
			PM_TRY(PM_VECTOR_PUSH(&list.branches, (struct branch){ .paths = path }));
		pm_count_add(&list.branches.items[list.branches.count - 1].sum,
			     grapher->report->counts.items[path->stack]);
	}
	PM_VECTOR_SORT(&list.branches, compare_whole_paths);
	PM_VECTOR_EACH(branch, &list.branches) {
		if (branch->paths->length &&
		    pm_graph_shows(&grapher->report->options.graph, branch->sum.period_sum,
				   grapher->event_period))
			put_whole_path(grapher, branch);
		PM_TRY(pm_output_drain(grapher->output, grapher->out));
	}
	return NULL;
}

struct pm_error *pm_grapher_draw(struct pm_grapher *grapher, struct pm_graph_path *paths,
				 size_t count, uint64_t row_period, uint64_t event_period)
{
	const struct pm_report *report = grapher->report;
	for (uint32_t id = (uint32_t)grapher->names.count; id < pm_interner_count(&report->places);
	     id++)
		PM_TRY(PM_VECTOR_PUSH(&grapher->names,
				      pm_report_place_at(report, id)->cells[PM_ASPECT_GRAPH]));
	PM_TRY(PM_VECTOR_RESIZE(&grapher->groups, pm_interner_count(&report->cells)));
	PM_TRY(PM_VECTOR_RESERVE(&grapher->spare, count));
	PM_TRY(PM_VECTOR_RESERVE(&grapher->next_names, count));
	grapher->event_period = event_period;
	struct branch root = { .paths = paths, .count = count };
	if (report->options.graph.shape == PM_GRAPH_FLAT ||
	    report->options.graph.shape == PM_GRAPH_FOLDED)
		return draw_list(grapher, &root);
	return draw_tree(grapher, &root, row_period);
}
