#include "object/dwarf/qualifier.h"

#include "base/bisect.h"
#include "base/text.h"
#include "base/vector.h"

#include <dwarf.h>
#include <inttypes.h>

/* Entries passed and references followed, for one name. Damaged ones can form a circle. */
#define MAX_STEPS 64
#define MAX_PREFIX_BYTES (8 * PM_KIB)

struct child {
	uint64_t offset;
};

struct children {
	const struct child *items; /* in rising order */
	size_t count;
};

struct search {
	struct pm_qualifier *qualifier;
	struct pm_buffer *out;
	size_t start; /* of the prefix in `out` */
	unsigned steps;
};

static struct pm_error *list_children(struct pm_qualifier *qualifier, Dwarf_Die *parent,
				      const struct children **out)
{
	struct pm_map_entry *known = pm_map_entry(&qualifier->children, (uintptr_t)parent->addr);
	PM_TRY_ALLOC(known);
	if (!known->pointer) {
		PM_AUTO_FREE PM_VECTOR(struct child) found = { 0 };
		Dwarf_Die die;
		for (int status = dwarf_child(parent, &die); status == 0;
		     status = dwarf_siblingof(&die, &die))
			PM_TRY(PM_VECTOR_PUSH(&found, (struct child){ dwarf_dieoffset(&die) }));
		const struct children list = { pm_arena_copy(&qualifier->arena, found.items,
							     found.count * sizeof(*found.items)),
					       found.count };
		PM_TRY_ALLOC(list.items);
		PM_TRY_ALLOC(known->pointer =
				     pm_arena_copy(&qualifier->arena, &list, sizeof(list)));
	}
	*out = known->pointer;
	return NULL;
}

static bool is_closure(const struct pm_split_unit *split, Dwarf_Die *type)
{
	Dwarf_Die member;
	int status = dwarf_child(type, &member);
	for (unsigned steps = 0; status == 0 && steps < MAX_STEPS; steps++) {
		const char *name = pm_value_text(split, &member, DW_AT_name);
		if (strstr(name, "<lambda>") || pm_text_starts_with(name, "operator()"))
			return true;
		status = dwarf_siblingof(&member, &member);
	}
	return false;
}

static void put_unnamed_type(struct search *search, Dwarf_Die *type)
{
	struct pm_buffer *out = search->out;
	uint64_t line;
	pm_buffer_text(out,
		       is_closure(search->qualifier->split, type) ? "{lambda" : "{unnamed type");
	if (pm_dwarf_number(type, DW_AT_decl_line, &line))
		pm_buffer_printf(out, ":%" PRIu64, line);
	pm_buffer_text(out, "}::");
}

static struct pm_error *put_parents(struct search *search, Dwarf_Die *die);

static struct pm_error *put_part(struct search *search, Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	bool is_type = tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		       tag == DW_TAG_union_type;
	if (!is_type && tag != DW_TAG_namespace && tag != DW_TAG_subprogram)
		return NULL;
	const char *name = pm_value_text(search->qualifier->split, die, DW_AT_name);
	Dwarf_Attribute link;
	Dwarf_Die declaration;
	if (*name) {
		pm_buffer_printf(search->out, "%.*s::", (int)MAX_PREFIX_BYTES, name);
	} else if (tag == DW_TAG_namespace) {
		pm_buffer_text(search->out, "(anonymous namespace)::");
	} else if ((dwarf_attr(die, DW_AT_specification, &link) ||
		    dwarf_attr(die, DW_AT_abstract_origin, &link)) &&
		   pm_dwarf_follow(&link, &declaration) && ++search->steps < MAX_STEPS) {
		/* A definition may lie anywhere; its declaration lies where it belongs. */
		search->out->size = search->start;
		PM_TRY(put_parents(search, &declaration));
		return put_part(search, &declaration);
	} else if (is_type) {
		put_unnamed_type(search, die);
	}
	return NULL;
}

static struct pm_error *put_parents(struct search *search, Dwarf_Die *die)
{
	uint64_t offset = dwarf_dieoffset(die);
	Dwarf_Die parent;
	if (!dwarf_diecu(die, &parent, NULL, NULL))
		return NULL;
	while (++search->steps < MAX_STEPS) {
		const struct children *children;
		PM_TRY(list_children(search->qualifier, &parent, &children));
		size_t count = PM_COUNT_UP_TO(children->items, children->count, offset, offset);
		if (!count || children->items[count - 1].offset == offset ||
		    !dwarf_offdie(dwarf_cu_getdwarf(die->cu), children->items[count - 1].offset,
				  &parent))
			break;
		PM_TRY(put_part(search, &parent));
	}
	return NULL;
}

struct pm_error *pm_qualifier_put_prefix(struct pm_qualifier *qualifier, Dwarf_Die *function,
					 struct pm_buffer *out)
{
	struct search search = { qualifier, out, out->size };
	PM_TRY(put_parents(&search, function));
	if (out->size - search.start > MAX_PREFIX_BYTES)
		out->size = search.start;
	return pm_buffer_check(out);
}

void pm_qualifier_fini(struct pm_qualifier *qualifier)
{
	pm_map_fini(&qualifier->children);
	pm_arena_fini(&qualifier->arena);
}
