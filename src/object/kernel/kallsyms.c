#include "object/kernel/kallsyms.h"

#include "base/bisect.h"
#include "base/interner.h"
#include "base/lines.h"
#include "base/text.h"

#define MAX_SYMBOLS 8000000
/* The list has no sizes, so this is how far the last function of the kernel or a module reaches. */
#define LAST_SYMBOL_BYTES 4096

struct pm_kallsyms {
	PM_VECTOR(struct pm_kernel_symbol) symbols; /* by address; those at zero are left out */
	struct pm_arena names;
	struct pm_interner modules; /* a module's `owner` is its id here, plus one */
	size_t listed_count;
};

static bool is_code(char type, const char *name)
{
	if (name[0] == '_' && (pm_text_equal(name, "_etext") || pm_text_equal(name, "_einittext")))
		return false;
	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/** "ADDRESS TYPE NAME", then "[MODULE]" for a module's. Other lines are passed over. */
static struct pm_error *add_line(struct pm_kallsyms *list, const char *line)
{
	struct pm_kernel_symbol symbol = { .line = (uint32_t)list->symbols.count };
	line += strspn(line, " \t");
	if (!pm_text_scan_u64(&line, 16, &symbol.vaddr) || (*line != ' ' && *line != '\t'))
		return NULL;
	line += strspn(line, " \t");
	char type = *line;
	if (!type || (line[1] != ' ' && line[1] != '\t'))
		return NULL;
	line += 1 + strspn(line + 1, " \t");
	size_t length = strcspn(line, " \t");
	if (++list->listed_count > MAX_SYMBOLS)
		return pm_error_new(PM_ELIMIT, "has more than %d symbols", MAX_SYMBOLS);
	if (!symbol.vaddr || line[0] == '$' || type == 'a' || type == 'A')
		return NULL;
	PM_TRY_ALLOC(symbol.name = pm_arena_copy(&list->names, line, length));
	symbol.is_code = is_code(type, symbol.name);
	const char *module = line[length] ? strchr(line + length, '[') : NULL;
	if (module) {
		PM_TRY(pm_interner_add(&list->modules, module + 1, strcspn(module + 1, "]"),
				       &symbol.owner));
		symbol.owner++;
	}
	return PM_VECTOR_PUSH(&list->symbols, symbol);
}

/** Of the names at one address a search finds the last, which is also the one that perf shows. */
static int compare_symbols(const void *left, const void *right)
{
	const struct pm_kernel_symbol *a = left;
	const struct pm_kernel_symbol *b = right;
	if (a->vaddr != b->vaddr)
		return PM_COMPARE(a->vaddr, b->vaddr);
	return a->is_code != b->is_code ? PM_COMPARE(a->is_code, b->is_code) :
					  PM_COMPARE(a->line, b->line);
}

static struct pm_error *read_list(struct pm_kallsyms *list, struct pm_input *input)
{
	PM_SCOPED(pm_lines) lines = { .input = input };
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&lines, &line));
		if (!line)
			break;
		PM_TRY(pm_error_wrap(add_line(list, line), "%s", input->name));
	}
	if (!list->listed_count)
		return pm_error_new(PM_ECORRUPT,
				    "%s: holds no kernel symbols; give a copy of /proc/kallsyms",
				    input->name);
	/* The kernel's own symbols come sorted, and only those of modules do not. */
	for (size_t i = 1; i < list->symbols.count; i++) {
		if (list->symbols.items[i - 1].vaddr > list->symbols.items[i].vaddr) {
			PM_VECTOR_SORT(&list->symbols, compare_symbols);
			break;
		}
	}
	return NULL;
}

struct pm_error *pm_kallsyms_open(const char *path, struct pm_kallsyms **out)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	PM_AUTO(pm_kallsyms) list = calloc(1, sizeof(*list));
	PM_TRY_ALLOC(list);
	PM_TRY(read_list(list, input));
	*out = PM_MOVE(list);
	return NULL;
}

void pm_kallsyms_close(struct pm_kallsyms *list)
{
	if (!list)
		return;
	PM_VECTOR_FINI(&list->symbols);
	pm_arena_fini(&list->names);
	pm_interner_fini(&list->modules);
	free(list);
}

bool pm_kallsyms_is_hidden(const struct pm_kallsyms *list)
{
	return !list->symbols.count;
}

bool pm_kallsyms_value(const struct pm_kallsyms *list, const char *name, uint64_t *out_vaddr)
{
	PM_VECTOR_EACH(symbol, &list->symbols) {
		if (!symbol->owner && pm_text_equal(symbol->name, name)) {
			*out_vaddr = symbol->vaddr;
			return true;
		}
	}
	return false;
}

const struct pm_kernel_symbol *pm_kallsyms_module(const struct pm_kallsyms *list, const char *name)
{
	uint32_t id;
	if (!pm_interner_find(&list->modules, name, strlen(name), &id))
		return NULL;
	PM_VECTOR_EACH(symbol, &list->symbols) {
		if (symbol->owner == id + 1 && symbol->is_code)
			return symbol;
	}
	return NULL;
}

const struct pm_kernel_symbol *pm_kallsyms_find(const struct pm_kallsyms *list, uint64_t vaddr)
{
	const struct pm_kernel_symbol *symbols = list->symbols.items;
	size_t after = PM_COUNT_UP_TO(symbols, list->symbols.count, vaddr, vaddr);
	if (!after)
		return NULL;
	const struct pm_kernel_symbol *symbol = &symbols[after - 1];
	while (!symbol->is_code && symbol > symbols && symbol[-1].vaddr == symbol->vaddr)
		symbol--;
	bool is_last = after == list->symbols.count || symbols[after].owner != symbol->owner;
	if (!symbol->is_code || (is_last && vaddr - symbol->vaddr >= LAST_SYMBOL_BYTES))
		return NULL;
	return symbol;
}
