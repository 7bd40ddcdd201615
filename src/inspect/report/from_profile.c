/* Fills a report from stacks that were counted earlier: a pprof file, a digest or a text. */
#include "base/text.h"
#include "inspect/report/report.h"

#include <stdio.h>

struct known_location {
	uint32_t self;
	uint32_t first; /* in `chain_places` */
	uint32_t count;
};

struct filler {
	struct pm_report *report;
	const struct pm_stack_profile *profile;
	PM_VECTOR(struct known_location) locations;
	uint32_t nowhere; /* the place of a stack without frames */
	PM_VECTOR(uint32_t) chain_places;
	PM_VECTOR(uint32_t) key;
	struct pm_buffer object;
};

static void filler_fini(struct filler *filler)
{
	PM_VECTOR_FINI(&filler->locations);
	PM_VECTOR_FINI(&filler->chain_places);
	PM_VECTOR_FINI(&filler->key);
	pm_buffer_fini(&filler->object);
}

/** The label in which a profile keeps what a sort key looks at. NULL where it has none. */
static const char *const labels[PM_KEY_SUBJECT_COUNT] = {
	[PM_KEY_COMM] = "comm",
	[PM_KEY_CGROUP] = "cgroup",
	[PM_KEY_THREAD] = "tid",
	[PM_KEY_PROCESS] = "pid",
	[PM_KEY_CPU] = "cpu",
	[PM_KEY_WEIGHT] = "weight",
	[PM_KEY_DATA_PAGE_SIZE] = "data_page_size",
	[PM_KEY_CODE_PAGE_SIZE] = "code_page_size",
};

static bool has_label(const struct pm_stack_profile *profile, const char *name)
{
	for (uint32_t set = 0; name && set < pm_interner_count(&profile->label_sets); set++) {
		if (pm_stack_profile_label(profile, set, name))
			return true;
	}
	return false;
}

static int64_t number_in(const struct pm_stack_profile *profile, uint32_t set, const char *name)
{
	const struct pm_label *label = pm_stack_profile_label(profile, set, name);
	return label && label->is_number ? label->number : -1;
}

static const char *text_in(const struct pm_stack_profile *profile, uint32_t set, const char *name)
{
	const struct pm_label *label = pm_stack_profile_label(profile, set, name);
	return label ? pm_stack_profile_text(profile, label->text) : "";
}

static bool is_mapped(const struct pm_module *module)
{
	return module->kind != PM_MODULE_UNMAPPED && module->kind != PM_MODULE_MARKER;
}

static struct pm_error *settle(struct pm_report *report, const struct pm_stack_profile *profile)
{
	if (report->options.is_memory_mode || report->options.branch_mode == PM_CHOSEN_ON)
		return pm_error_new(PM_EUNSUPPORTED,
				    "-b and --mem-mode need a recording, not a profile");
	bool has_objects = false;
	PM_VECTOR_EACH(module, &profile->modules.modules)
		has_objects |= is_mapped(module);
	size_t depth = 0;
	for (uint32_t id = 0; id < profile->counts.count && depth < 2; id++)
		depth = pm_stack_profile_stack_at(profile, id).depth;
	char keys[32];
	snprintf(keys, sizeof(keys), "%s%ssymbol", has_label(profile, "comm") ? "comm," : "",
		 has_objects ? "dso," : "");
	PM_TRY(pm_report_settle(report, keys, depth > 1));
	for (size_t i = 0; i < report->order.count; i++) {
		const struct pm_sort_key *key = report->order.keys[i];
		bool is_kept =
			key->subject == PM_KEY_CODE ?
				key->detail != PM_ASPECT_ADDRESS && key->detail <= PM_ASPECT_FILE :
				has_label(profile, labels[key->subject]);
		if (!is_kept)
			return pm_error_new(PM_EEMPTY,
					    "the profile does not keep the key %s; give the "
					    "recording that it was made from",
					    key->name);
	}
	return pm_selection_check(&report->options.selection, has_label(profile, "cpu"));
}

static void describe_line(const struct filler *filler, const struct pm_line *line,
			  struct pm_place_facts *facts)
{
	const struct pm_stack_profile *profile = filler->profile;
	const struct pm_function *function = pm_stack_profile_function_at(profile, line->function);
	bool is_mangled = filler->report->options.naming.keeps_mangled && function->system_name;
	facts->name.symbol =
		pm_stack_profile_text(profile, is_mangled ? function->system_name : function->name);
	facts->name.file = function->file ? pm_stack_profile_text(profile, function->file) : NULL;
	facts->name.line = line->line;
}

static struct pm_error *learn_location(struct filler *filler, uint32_t id,
				       struct known_location *known)
{
	const struct pm_location *location = pm_stack_profile_location_at(filler->profile, id);
	const struct pm_module *module =
		pm_stack_profile_module_at(filler->profile, location->module);
	filler->object.size = 0;
	pm_module_put_object(module, &filler->object);
	bool is_kernel = pm_module_is_kernel(module);
	struct pm_place_facts facts = {
		.name = { .object = pm_buffer_string(&filler->object),
			  .offset = location->offset + (is_kernel ? module->base_vaddr : 0),
			  .is_mapped = is_mapped(module) },
		.mode = is_kernel			 ? PM_MODE_KERNEL :
			module->kind == PM_MODULE_MARKER ? PM_MODE_UNKNOWN :
							   PM_MODE_USER,
	};
	if (module->is_guest)
		facts.mode = is_kernel ? PM_MODE_GUEST_KERNEL : PM_MODE_GUEST_USER;
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(filler->profile, id, &count);
	struct pm_place_facts innermost = facts;
	known->first = (uint32_t)filler->chain_places.count;
	for (size_t i = 0; i < PM_MAX(count, 1); i++) {
		if (count)
			describe_line(filler, &lines[i], &facts);
		innermost = i ? innermost : facts;
		facts.name.is_inlined = i + 1 < count;
		if (facts.name.is_inlined && filler->report->options.naming.hides_inlines)
			continue;
		uint32_t place;
		PM_TRY(pm_report_place(filler->report, PM_KEY_CODE, &facts, &place));
		PM_TRY(PM_VECTOR_PUSH(&filler->chain_places, place));
		known->count++;
	}
	innermost.name.symbol = facts.name.symbol;
	return pm_report_place(filler->report, PM_KEY_CODE, &innermost, &known->self);
}

static struct pm_error *find_context(struct filler *filler, const struct pm_profile_stack *stack,
				     uint32_t *out)
{
	struct pm_report *report = filler->report;
	const struct pm_stack_profile *profile = filler->profile;
	uint64_t context[PM_MAX_SORT_KEYS + 1] = { stack->event };
	for (size_t i = 0; i < report->order.count; i++) {
		const struct pm_sort_key *key = report->order.keys[i];
		if (key->subject == PM_KEY_CODE)
			continue;
		if (!pm_sort_key_is_number(key)) {
			uint32_t cell;
			PM_TRY(pm_report_text(report,
					      text_in(profile, stack->labels, labels[key->subject]),
					      &cell));
			context[i + 1] = cell;
			continue;
		}
		int64_t number = number_in(profile, stack->labels, labels[key->subject]);
		bool is_id = key->subject <= PM_KEY_CPU;
		context[i + 1] = is_id ? (uint32_t)number : (uint64_t)PM_MAX(number, 0);
		/* A process goes by the name of its main thread, if that was sampled. */
		if (key->subject == PM_KEY_THREAD || key->subject == PM_KEY_PROCESS)
			PM_TRY(pm_report_name_thread(
				report, key->subject, (int32_t)number,
				text_in(profile, stack->labels, "comm"),
				number == number_in(profile, stack->labels, "tid")));
	}
	return pm_interner_add(&report->contexts, context, pm_report_context_size(report), out);
}

static struct pm_error *add_stack(struct filler *filler, uint32_t id)
{
	struct pm_report *report = filler->report;
	const struct pm_stack_profile *profile = filler->profile;
	const struct pm_profile_stack stack = pm_stack_profile_stack_at(profile, id);
	if (!pm_selection_takes_cpu(&report->options.selection,
				    (int32_t)number_in(profile, stack.labels, "cpu")))
		return NULL;
	pm_count_add(&report->events.items[stack.event].total, profile->counts.items[id]);
	if (!pm_filter_takes_thread(&report->options.threads,
				    (int32_t)number_in(profile, stack.labels, "pid"),
				    (int32_t)number_in(profile, stack.labels, "tid"),
				    text_in(profile, stack.labels, "comm")))
		return NULL;
	uint32_t context;
	PM_TRY(find_context(filler, &stack, &context));
	filler->key.count = 0;
	PM_TRY(PM_VECTOR_PUSH(&filler->key, context));
	PM_TRY(PM_VECTOR_PUSH(&filler->key, stack.depth ? filler->locations.items[stack.leaf].self :
							  filler->nowhere));
	size_t depth = report->has_children || report->has_graphs ?
			       PM_MIN(stack.depth, report->options.max_stack) :
			       0;
	for (size_t i = 0; i < depth; i++) {
		const struct known_location *known =
			&filler->locations.items[pm_stack_location(&stack, i)];
		for (uint32_t link = 0; link < known->count; link++)
			PM_TRY(PM_VECTOR_PUSH(&filler->key,
					      filler->chain_places.items[known->first + link]));
	}
	return pm_report_add_stack(report, (const struct pm_report_stack *)filler->key.items,
				   filler->key.count * sizeof(uint32_t), profile->counts.items[id]);
}

struct pm_error *pm_report_add_profile(struct pm_report *report,
				       const struct pm_stack_profile *profile)
{
	PM_SCOPED(filler) filler = { .report = report, .profile = profile };
	PM_TRY(settle(report, profile));
	PM_VECTOR_EACH(event, &profile->events) {
		const char *name = pm_arena_string(&report->arena,
						   pm_stack_profile_text(profile, event->name));
		PM_TRY_ALLOC(name);
		uint32_t table = report->options.joins_groups ? 0 : (uint32_t)report->events.count;
		PM_TRY(PM_VECTOR_PUSH(&report->events, (struct pm_report_event){ name, table }));
	}
	const struct pm_place_facts nowhere = { .name.object = "[unknown]" };
	PM_TRY(pm_report_place(report, PM_KEY_CODE, &nowhere, &filler.nowhere));
	PM_TRY(PM_VECTOR_RESIZE(&filler.locations, pm_interner_count(&profile->locations)));
	for (uint32_t id = 0; id < filler.locations.count; id++)
		PM_TRY(learn_location(&filler, id, &filler.locations.items[id]));
	for (uint32_t id = 0; id < profile->counts.count; id++)
		PM_TRY(add_stack(&filler, id));
	return pm_buffer_check(&filler.object);
}
