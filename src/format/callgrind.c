/*
 * Readers take a function's inclusive cost for the sum of the calls to it. So every stack starts at
 * one root, and of the calls to a recursive function only the outermost carries the cost.
 */
#include "format/callgrind.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/stack_order.h"

#include <ctype.h>
#include <inttypes.h>

#define ROOT 0
#define ROOT_NAME "[all]"
#define NO_CALLEE 0 /* nothing calls the root */

enum name_kind { OBJECT, FILE_NAME, FUNCTION, NAME_KINDS };

struct function_key {
	uint32_t names[NAME_KINDS];
};

struct function {
	uint32_t start_line;
	size_t last_stack; /* that it was in, plus one */
};

/** A line of a function, for its own cost or for that of its calls to one callee. */
struct site {
	uint32_t function;
	uint32_t line;
	uint32_t callee;
};

struct cost {
	struct site site;
	struct pm_stack_count count;
};

struct writer {
	const struct pm_stack_profile *profile;
	bool sums_periods;
	struct pm_interner names[NAME_KINDS];
	struct pm_map defined; /* the names that are written, by kind and id */
	struct pm_interner function_keys;
	PM_VECTOR(struct function) functions;
	PM_VECTOR(struct site) frames;	/* of each location that was seen, outermost first */
	PM_VECTOR(size_t) first_frames; /* by location, plus one */
	struct pm_interner sites;
	PM_VECTOR(struct cost) costs; /* by site */
	struct pm_buffer scratch;
	struct pm_buffer out;
};

static void writer_fini(struct writer *writer)
{
	for (size_t kind = 0; kind < NAME_KINDS; kind++)
		pm_interner_fini(&writer->names[kind]);
	pm_map_fini(&writer->defined);
	pm_interner_fini(&writer->function_keys);
	PM_VECTOR_FINI(&writer->functions);
	PM_VECTOR_FINI(&writer->frames);
	PM_VECTOR_FINI(&writer->first_frames);
	pm_interner_fini(&writer->sites);
	PM_VECTOR_FINI(&writer->costs);
	pm_buffer_fini(&writer->scratch);
	pm_buffer_fini(&writer->out);
}

static struct pm_error *add_function(struct writer *writer, const char *const names[NAME_KINDS],
				     uint32_t start_line, uint32_t *out)
{
	struct function_key key;
	for (size_t kind = 0; kind < NAME_KINDS; kind++)
		PM_TRY(pm_interner_add_string(&writer->names[kind],
					      *names[kind] ? names[kind] : "???",
					      &key.names[kind]));
	PM_TRY(pm_interner_add(&writer->function_keys, &key, sizeof(key), out));
	if (*out < writer->functions.count)
		return NULL;
	return PM_VECTOR_PUSH(&writer->functions, (struct function){ start_line });
}

static struct pm_error *add_location(struct writer *writer, uint32_t location)
{
	const struct pm_stack_profile *profile = writer->profile;
	const struct pm_module *module = pm_stack_profile_module_of(profile, location);
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	writer->scratch.size = 0;
	pm_stack_profile_put_unnamed(profile, location, &writer->scratch);
	const char *names[] = { module->kind < PM_MODULE_UNMAPPED ? module->path : "", "",
				pm_buffer_string(&writer->scratch) };
	writer->first_frames.items[location] = writer->frames.count + 1;
	for (size_t i = PM_MAX(count, 1); i-- > 0;) {
		const struct pm_function *named =
			count ? pm_stack_profile_function_at(profile, lines[i].function) : NULL;
		struct site frame = { .line = named ? lines[i].line : 0 };
		if (named) {
			names[FILE_NAME] = pm_stack_profile_text(profile, named->file);
			names[FUNCTION] = pm_stack_profile_text(profile, named->name);
		}
		PM_TRY(add_function(writer, names, named ? named->start_line : 0, &frame.function));
		PM_TRY(PM_VECTOR_PUSH(&writer->frames, frame));
	}
	return pm_buffer_check(&writer->scratch);
}

static struct pm_error *add_cost(struct writer *writer, struct site site,
				 struct pm_stack_count count)
{
	uint32_t id;
	PM_TRY(pm_interner_add(&writer->sites, &site, sizeof(site), &id));
	if (id == writer->costs.count)
		PM_TRY(PM_VECTOR_PUSH(&writer->costs, (struct cost){ site }));
	pm_count_add(&writer->costs.items[id].count, count);
	return NULL;
}

/** From here on `period_sum` is the cost, and `samples` what stands for the number of calls. */
static struct pm_error *add_stack(struct writer *writer, uint32_t id)
{
	const struct pm_profile_stack stack = pm_stack_profile_stack_at(writer->profile, id);
	struct pm_stack_count count = writer->profile->counts.items[id];
	count.period_sum = writer->sums_periods ? count.period_sum : count.samples;
	struct site caller = { ROOT };
	for (size_t level = stack.depth; level--;) {
		uint32_t location = pm_stack_location(&stack, level);
		size_t lines;
		pm_stack_profile_lines_of(writer->profile, location, &lines);
		if (!writer->first_frames.items[location])
			PM_TRY(add_location(writer, location));
		for (size_t i = 0; i < PM_MAX(lines, 1); i++) {
			struct site frame =
				writer->frames.items[writer->first_frames.items[location] - 1 + i];
			struct function *callee = &writer->functions.items[frame.function];
			bool is_recursion = callee->last_stack == (size_t)id + 1;
			callee->last_stack = (size_t)id + 1;
			caller.callee = frame.function;
			PM_TRY(add_cost(writer, caller,
					is_recursion ? (struct pm_stack_count){ count.samples } :
						       count));
			caller = frame;
		}
	}
	return add_cost(writer, caller, count);
}

static void put_name(struct writer *writer, const char *key, enum name_kind kind, uint32_t function)
{
	const struct function_key *names = pm_interner_bytes(&writer->function_keys, function);
	uint32_t id = names->names[kind];
	struct pm_map_entry *uses = pm_map_entry(&writer->defined, (uint64_t)kind << 32 | id);
	writer->out.failed |= !uses;
	pm_buffer_printf(&writer->out, "%s=(%" PRIu32 ")", key, id + 1);
	if (uses && !uses->number++) {
		pm_buffer_char(&writer->out, ' ');
		pm_text_put_printable(&writer->out, pm_interner_string(&writer->names[kind], id));
	}
	pm_buffer_char(&writer->out, '\n');
}

static void put_cost(struct writer *writer, const struct cost *cost, bool starts_function)
{
	struct pm_buffer *out = &writer->out;
	const struct site *site = &cost->site;
	if (starts_function) {
		pm_buffer_char(out, '\n');
		put_name(writer, "ob", OBJECT, site->function);
		put_name(writer, "fl", FILE_NAME, site->function);
		put_name(writer, "fn", FUNCTION, site->function);
	}
	if (site->callee != NO_CALLEE) {
		put_name(writer, "cob", OBJECT, site->callee);
		put_name(writer, "cfi", FILE_NAME, site->callee);
		put_name(writer, "cfn", FUNCTION, site->callee);
		pm_buffer_printf(out, "calls=%" PRIu64 " %" PRIu32 "\n",
				 PM_MAX(cost->count.samples, 1),
				 writer->functions.items[site->callee].start_line);
	}
	pm_buffer_printf(out, "%" PRIu32 " %" PRIu64 "\n", site->line, cost->count.period_sum);
}

static void put_heading(struct writer *writer, const struct pm_stack_event *event)
{
	struct pm_buffer *out = &writer->out;
	pm_buffer_text(out, "# callgrind format\nversion: 1\ncreator: perfmill\n"
			    "positions: line\nevents: ");
	const char *name = pm_stack_profile_text(writer->profile, event->name);
	pm_buffer_text(out, isalpha((unsigned char)*name) ? "" : "event");
	for (; *name; name++)
		pm_buffer_char(out, isascii(*name) && isalnum(*name) ? *name : '_');
	bool is_time =
		pm_text_equal(pm_stack_profile_text(writer->profile, event->unit), "nanoseconds");
	pm_buffer_printf(out, "%s\nsummary: %" PRIu64 "\n",
			 writer->sums_periods && is_time ? "_ns" : "",
			 writer->sums_periods ? event->period_sum : event->samples);
}

static int compare_costs(const void *first, const void *second)
{
	const struct site *a = &((const struct cost *)first)->site;
	const struct site *b = &((const struct cost *)second)->site;
	int order = PM_COMPARE(a->function, b->function);
	order = order ? order : PM_COMPARE(a->line, b->line);
	return order ? order : PM_COMPARE(a->callee, b->callee);
}

struct pm_error *pm_callgrind_write(const struct pm_stack_profile *profile, uint32_t event,
				    bool sums_periods, unsigned jobs, struct pm_output *output)
{
	PM_SCOPED(writer) writer = { profile, sums_periods };
	PM_SCOPED(pm_stack_order) order = { 0 };
	uint32_t root;
	PM_TRY(pm_stack_order_init(&order, profile, jobs));
	PM_TRY(PM_VECTOR_RESIZE(&writer.first_frames, profile->lines.count));
	PM_TRY(add_function(&writer, (const char *[]){ "", "", ROOT_NAME }, 0, &root));
	for (size_t rank = 0; rank < order.stacks.count; rank++) {
		uint32_t id = order.stacks.ids[rank];
		if (profile->stacks.items[id].event == event)
			PM_TRY(add_stack(&writer, id));
	}
	PM_VECTOR_SORT(&writer.costs, compare_costs);
	put_heading(&writer, &profile->events.items[event]);
	PM_VECTOR_EACH(cost, &writer.costs) {
		put_cost(&writer, cost,
			 cost == writer.costs.items ||
				 cost[-1].site.function != cost->site.function);
		PM_TRY(pm_output_drain(output, &writer.out));
	}
	return pm_output_flush(output, &writer.out);
}
