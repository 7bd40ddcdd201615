#include "inspect/report/report.h"

#include "base/text.h"

struct thread_name {
	uint32_t cell;
	uint64_t time_ns;
};

void pm_report_init(struct pm_report *report)
{
	*report = (struct pm_report){ 0 };
	pthread_mutex_init(&report->lock, NULL);
}

void pm_report_fini(struct pm_report *report)
{
	pthread_mutex_destroy(&report->lock);
	pm_interner_fini(&report->cells);
	pm_interner_fini(&report->places);
	pm_interner_fini(&report->contexts);
	pm_interner_fini(&report->stacks);
	PM_VECTOR_FINI(&report->counts);
	PM_VECTOR_FINI(&report->events);
	pm_map_fini(&report->thread_names);
	pm_buffer_fini(&report->heading);
	pm_buffer_fini(&report->scratch);
	pm_arena_fini(&report->arena);
	pm_machine_facts_fini(&report->machine);
	if (report->has_parent)
		regfree(&report->parent);
}

/** Interns @text, made printable, with whatever sets it apart from cells that read the same. */
static struct pm_error *add_cell(struct pm_report *report, const char *text,
				 const struct pm_frame_name *name, uint64_t start, uint32_t *out)
{
	struct pm_buffer *key = &report->scratch;
	key->size = 0;
	pm_text_put_printable(key, text);
	if (name) {
		pm_buffer_u8(key, 0);
		pm_buffer_le64(key, start);
		pm_buffer_text(key, name->object);
	}
	if (name && report->options.is_json) {
		pm_buffer_u8(key, 0);
		pm_buffer_text(key, name->mangled ? name->mangled : "");
	}
	const char *bytes = pm_buffer_string(key);
	PM_TRY(pm_buffer_check(key));
	return pm_interner_add(&report->cells, bytes, key->size, out);
}

struct pm_error *pm_report_text(struct pm_report *report, const char *text, uint32_t *out_cell)
{
	return add_cell(report, text, NULL, 0, out_cell);
}

const char *pm_report_mangled_name(const struct pm_report *report, uint32_t cell)
{
	const char *bytes = pm_interner_string(&report->cells, cell);
	const char *last_zero = memrchr(bytes, 0, pm_interner_size(&report->cells, cell));
	return last_zero ? last_zero + 1 : "";
}

static void put_symbol(const struct pm_place_facts *facts, bool with_distance,
		       struct pm_buffer *out)
{
	/* By enum pm_cpu_mode. */
	pm_buffer_printf(out, "[%c] ", ".k.Hgu.."[facts->mode & PM_MODE_MASK]);
	if (!facts->name.symbol) {
		pm_buffer_printf(out, "%#.16llx", (unsigned long long)facts->name.offset);
		return;
	}
	pm_buffer_text(out, facts->name.symbol);
	if (with_distance)
		pm_buffer_printf(out, "+0x%llx", (unsigned long long)facts->name.distance);
	pm_buffer_text(out, facts->name.is_inlined ? " (inlined)" : "");
}

static void put_file(const struct pm_report *report, const struct pm_place_facts *facts,
		     struct pm_buffer *out)
{
	if (facts->name.file)
		pm_buffer_text(out, report->options.naming.has_full_source_paths ?
					    facts->name.file :
					    pm_text_base_name(facts->name.file));
}

static void put_line(const struct pm_report *report, const struct pm_place_facts *facts,
		     struct pm_buffer *out)
{
	if (facts->name.file) {
		put_file(report, facts, out);
		pm_buffer_printf(out, ":%u", facts->name.line);
	} else if (facts->name.symbol) {
		pm_buffer_printf(out, "%s+%llu", facts->name.symbol,
				 (unsigned long long)facts->name.distance);
	} else if (facts->name.is_mapped) {
		pm_object_put_short_name(facts->name.object, pm_mode_is_kernel(facts->mode), out);
		pm_buffer_printf(out, "[%llx]", (unsigned long long)facts->name.offset);
	} else {
		pm_buffer_text(out, "??:0");
	}
}

static void put_graph_name(const struct pm_report *report, const struct pm_place_facts *facts,
			   struct pm_buffer *out)
{
	if (facts->name.symbol)
		pm_buffer_text(out, facts->name.symbol);
	else
		pm_buffer_printf(out, "%#llx", (unsigned long long)facts->name.offset);
	if (report->options.graph.shows_lines && facts->name.file) {
		pm_buffer_char(out, ' ');
		put_line(report, facts, out);
	}
	pm_buffer_text(out, facts->name.is_inlined ? " (inlined)" : "");
}

static void put_size(uint64_t size, struct pm_buffer *out)
{
	if (size)
		pm_buffer_decimal(out, size, 0, ' ');
	else
		pm_buffer_text(out, "unknown");
}

static void put_parent(const struct pm_report *report, const struct pm_place_facts *facts,
		       struct pm_buffer *out)
{
	if (facts->name.symbol && regexec(&report->parent, facts->name.symbol, 0, NULL, 0) == 0)
		pm_buffer_text(out, facts->name.symbol);
}

static bool is_selected(const struct pm_report_options *options, const struct pm_frame_name *name)
{
	if (options->symbol_part && !(name->symbol && strstr(name->symbol, options->symbol_part)))
		return false;
	return pm_selection_takes_code(&options->selection, name->object, name->symbol);
}

static struct pm_error *add_aspect(struct pm_report *report, enum pm_aspect aspect,
				   const struct pm_place_facts *facts, uint32_t *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	if (aspect == PM_ASPECT_OBJECT)
		pm_object_put_short_name(facts->name.object, pm_mode_is_kernel(facts->mode), &text);
	else if (aspect == PM_ASPECT_LINE)
		put_line(report, facts, &text);
	else if (aspect == PM_ASPECT_FILE)
		put_file(report, facts, &text);
	else if (aspect == PM_ASPECT_SYMBOL_SIZE || aspect == PM_ASPECT_OBJECT_SIZE)
		put_size(aspect == PM_ASPECT_SYMBOL_SIZE ? facts->symbol_size : facts->object_size,
			 &text);
	else if (aspect == PM_ASPECT_PARENT)
		put_parent(report, facts, &text);
	else if (aspect == PM_ASPECT_GRAPH)
		put_graph_name(report, facts, &text);
	else
		put_symbol(facts, aspect == PM_ASPECT_ADDRESS, &text);
	const char *string = pm_buffer_string(&text);
	PM_TRY(pm_buffer_check(&text));
	if (aspect != PM_ASPECT_SYMBOL && aspect != PM_ASPECT_ADDRESS && aspect != PM_ASPECT_GRAPH)
		return pm_report_text(report, string, out);
	/* Static functions of one name differ in their start, except in graphs and if inlined. */
	bool has_start = aspect != PM_ASPECT_GRAPH && facts->name.symbol && !facts->name.is_inlined;
	return add_cell(report, string, &facts->name, has_start ? facts->start : 0, out);
}

struct pm_error *pm_report_place(struct pm_report *report, enum pm_key_subject subject,
				 const struct pm_place_facts *facts, uint32_t *out)
{
	bool is_hidden = report->options.hides_unnamed &&
			 (!facts->name.symbol || pm_name_is_stand_in(facts->name.symbol));
	struct pm_place place = { .is_selected =
					  !is_hidden && is_selected(&report->options, &facts->name),
				  .is_hidden = is_hidden,
				  .mode = facts->mode & PM_MODE_MASK };
	for (unsigned aspect = 0; aspect < PM_ASPECT_COUNT; aspect++) {
		if (report->aspects[subject] & (1U << aspect))
			PM_TRY(add_aspect(report, aspect, facts, &place.cells[aspect]));
	}
	return pm_interner_add(&report->places, &place, sizeof(place), out);
}

struct pm_error *pm_report_add_stack(struct pm_report *report, const struct pm_report_stack *stack,
				     size_t size, struct pm_stack_count count)
{
	uint32_t id;
	PM_TRY(pm_interner_add(&report->stacks, stack, size, &id));
	PM_TRY(PM_VECTOR_RESIZE(&report->counts, pm_interner_count(&report->stacks)));
	pm_count_add(&report->counts.items[id], count);
	return NULL;
}

static uint64_t thread_key(enum pm_key_subject subject, int32_t id)
{
	return (uint64_t)subject << 32 | (uint32_t)id;
}

struct pm_error *pm_report_name_thread(struct pm_report *report, enum pm_key_subject subject,
				       int32_t id, const char *name, uint64_t time_ns)
{
	uint32_t cell;
	PM_TRY(pm_report_text(report, name, &cell));
	struct pm_map_entry *entry = pm_map_entry(&report->thread_names, thread_key(subject, id));
	PM_TRY_ALLOC(entry);
	if (!entry->pointer)
		PM_TRY_ALLOC(entry->pointer =
				     pm_arena_allocate(&report->arena, sizeof(struct thread_name)));
	struct thread_name *known = entry->pointer;
	if (time_ns > known->time_ns ||
	    (time_ns == known->time_ns &&
	     strcmp(pm_interner_string(&report->cells, cell),
		    pm_interner_string(&report->cells, known->cell)) > 0))
		*known = (struct thread_name){ cell, time_ns };
	return NULL;
}

const char *pm_report_thread_name(const struct pm_report *report, enum pm_key_subject subject,
				  int32_t id)
{
	const struct thread_name *known =
		pm_map_pointer(&report->thread_names, thread_key(subject, id));
	return known ? pm_interner_string(&report->cells, known->cell) : "";
}

int pm_report_compare_cells(const struct pm_interner *cells, uint32_t a, uint32_t b)
{
	size_t a_size = pm_interner_size(cells, a);
	size_t b_size = pm_interner_size(cells, b);
	int order = memcmp(pm_interner_bytes(cells, a), pm_interner_bytes(cells, b),
			   PM_MIN(a_size, b_size));
	return order ? order : PM_COMPARE(a_size, b_size);
}
