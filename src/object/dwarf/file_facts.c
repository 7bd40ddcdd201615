#include "object/dwarf/file_facts.h"

#include "base/text.h"

static int compare_marks(const void *left, const void *right)
{
	const struct pm_file_mark *a = left;
	const struct pm_file_mark *b = right;
	if (a->line != b->line)
		return PM_COMPARE(a->line, b->line);
	if (a->column != b->column)
		return PM_COMPARE(a->column, b->column);
	return a->name && b->name ? strcmp(a->name, b->name) : PM_COMPARE(!a->name, !b->name);
}

static struct pm_error *add_mark(struct pm_file_facts *facts, struct pm_file_mark mark)
{
	return mark.line ? PM_VECTOR_PUSH(&facts->marks, mark) : NULL;
}

static void drop_repeats(struct pm_file_facts *facts)
{
	PM_VECTOR_SORT(&facts->marks, compare_marks);
	size_t kept = 0;
	PM_VECTOR_EACH(mark, &facts->marks) {
		if (!kept || compare_marks(mark, &facts->marks.items[kept - 1]) != 0)
			facts->marks.items[kept++] = *mark;
	}
	facts->marks.count = kept;
}

struct pm_error *pm_file_facts_init(struct pm_file_facts *facts, const struct pm_unit_tables *unit,
				    const char *path)
{
	const struct pm_line_header *header = unit->header;
	/* A table may list a file under several numbers. */
	PM_AUTO_FREE bool *is_ours = calloc(header->file_count + 1, sizeof(*is_ours));
	PM_TRY_ALLOC(is_ours);
	for (size_t i = 0; i < header->file_count; i++) {
		is_ours[i] = pm_text_equal(header->files[i], path);
		facts->is_listed |= is_ours[i];
		if (is_ours[i] && header->contents && !facts->contents.md5 && !facts->contents.text)
			facts->contents = header->contents[i];
	}
	PM_VECTOR_EACH(row, &unit->lines->rows) {
		if (is_ours[PM_MIN(row->file, header->file_count)])
			PM_TRY(add_mark(facts, (struct pm_file_mark){ row->line, row->column }));
	}
	PM_VECTOR_EACH(scope, &unit->scopes->list) {
		const struct pm_declaration *function = scope->function;
		if (is_ours[PM_MIN(scope->call_file, header->file_count)])
			PM_TRY(add_mark(facts, (struct pm_file_mark){ scope->call_line,
								      scope->call_column }));
		if (*function->name && pm_text_equal(function->file, path))
			PM_TRY(add_mark(
				facts, (struct pm_file_mark){ function->line, 0, function->name }));
	}
	drop_repeats(facts);
	return NULL;
}

void pm_file_facts_fini(struct pm_file_facts *facts)
{
	PM_VECTOR_FINI(&facts->marks);
}
