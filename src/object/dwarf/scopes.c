#include "object/dwarf/scopes.h"
#include "object/dwarf/frame.h"

#include "object/dwarf/qualifier.h"

#include <dwarf.h>

#define MAX_NESTING 1024
/* Entries can share a list of ranges, so the size of a unit does not bound its ranges. */
#define MAX_RANGES (16 * 1000 * 1000)
#define MAX_REFERENCE_HOPS 16
#define GNU_DISCRIMINATOR 0x2136 /* an attribute that dwarf.h does not name */

enum slot {
	NO_SLOT, /* for an attribute that does not matter */
	LOW_ADDRESS,
	HIGH_ADDRESS,
	RANGES,
	REFERENCE, /* to the abstract instance or the declaration */
	NAME,
	LINKAGE_NAME,
	DECLARATION_FILE,
	DECLARATION_LINE,
	CALL_FILE,
	CALL_LINE,
	CALL_COLUMN,
	CALL_DISCRIMINATOR,
	SLOT_COUNT,
};

/** The attributes of one entry that matter, gathered in a single pass over it. */
struct entry {
	Dwarf_Die die;
	unsigned present; /* a bit for each slot */
	Dwarf_Attribute slots[SLOT_COUNT];
};

struct indexer {
	struct pm_scopes *scopes;
	struct pm_dwarf_reader *reader;
	Dwarf_CU *unit;
	const struct pm_line_header *header;
	const struct pm_split_unit *split;
	struct pm_map *declarations;
	struct pm_range_map ranges; /* of the entry at hand */
	size_t ranges_read;
	struct pm_qualifier qualifier;
	bool has_methods; /* types may hold functions */
};

/** Where in the tree an entry is. */
struct place {
	uint32_t scope; /* PM_NO_SCOPE outside any function that has code */
	unsigned inline_depth;
	unsigned nesting;
};

static const uint8_t slots_by_attribute[] = {
	[DW_AT_low_pc] = LOW_ADDRESS,
	[DW_AT_high_pc] = HIGH_ADDRESS,
	[DW_AT_ranges] = RANGES,
	[DW_AT_abstract_origin] = REFERENCE,
	[DW_AT_specification] = REFERENCE,
	[DW_AT_name] = NAME,
	[DW_AT_linkage_name] = LINKAGE_NAME,
	[DW_AT_MIPS_linkage_name] = LINKAGE_NAME,
	[DW_AT_decl_file] = DECLARATION_FILE,
	[DW_AT_decl_line] = DECLARATION_LINE,
	[DW_AT_call_file] = CALL_FILE,
	[DW_AT_call_line] = CALL_LINE,
	[DW_AT_call_column] = CALL_COLUMN,
	[GNU_DISCRIMINATOR] = CALL_DISCRIMINATOR,
};

static int keep_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct entry *entry = context;
	unsigned code = attribute->code;
	enum slot slot = code < PM_COUNTOF(slots_by_attribute) ? slots_by_attribute[code] : NO_SLOT;
	if (slot != NO_SLOT) {
		entry->slots[slot] = *attribute;
		entry->present |= 1U << slot;
	}
	return DWARF_CB_OK;
}

static void read_entry(Dwarf_Die *die, struct entry *out)
{
	out->die = *die;
	out->present = 0;
	dwarf_getattrs(die, keep_attribute, out, 0);
}

/** NULL when the entry lacks it, which libdw's functions take for a failure. */
static Dwarf_Attribute *attribute_of(struct entry *entry, enum slot slot)
{
	return entry->present & 1U << slot ? &entry->slots[slot] : NULL;
}

static uint32_t number_of(struct entry *entry, enum slot slot)
{
	Dwarf_Word number;
	return dwarf_formudata(attribute_of(entry, slot), &number) == 0 ? (uint32_t)number : 0;
}

/** A file number counts in the table of the unit that holds the entry, which may be another. */
static const char *declaration_file(struct indexer *indexer, struct entry *entry)
{
	Dwarf_CU *holder = entry->slots[DECLARATION_FILE].cu;
	const struct pm_line_header *header = indexer->header;
	Dwarf_Die top;
	PM_AUTO(pm_error) error = NULL;
	if (holder != indexer->unit && !indexer->split &&
	    dwarf_cu_die(holder, &top, NULL, NULL, NULL, NULL, NULL, NULL))
		error = pm_dwarf_reader_header(indexer->reader, &top, &header);
	if (pm_error_code(error) == PM_ENOMEM)
		return NULL;
	return pm_line_header_file(header, number_of(entry, DECLARATION_FILE));
}

static bool is_in_cplusplus(Dwarf_Die *die)
{
	Dwarf_Die top;
	uint64_t language = 0;
	if (dwarf_diecu(die, &top, NULL, NULL))
		pm_dwarf_number(&top, DW_AT_language, &language);
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static struct pm_error *qualify(struct indexer *indexer, Dwarf_Die *die, struct pm_declaration *own)
{
	own->qualified_name = NULL;
	if (own->is_linkage_name || !is_in_cplusplus(die))
		return NULL;
	PM_SCOPED(pm_buffer) prefix = { 0 };
	PM_TRY(pm_qualifier_put_prefix(&indexer->qualifier, die, &prefix));
	if (prefix.size)
		PM_TRY_ALLOC(own->qualified_name = pm_arena_printf(
				     &indexer->reader->arena, "%.*s%s", (int)prefix.size,
				     (const char *)prefix.data, own->name));
	return NULL;
}

/** Replaces the inherited *@declaration by a copy with the name, file and line of @entry. */
static struct pm_error *apply_entry(struct indexer *indexer, struct entry *entry,
				    const struct pm_declaration **declaration)
{
	const unsigned declaring =
		1U << NAME | 1U << LINKAGE_NAME | 1U << DECLARATION_FILE | 1U << DECLARATION_LINE;
	if (!(entry->present & declaring))
		return NULL;
	struct pm_arena *arena = &indexer->reader->arena;
	struct pm_declaration *own = pm_arena_copy(arena, *declaration, sizeof(*own));
	PM_TRY_ALLOC(own);
	const char *name = pm_value_string(indexer->split, attribute_of(entry, LINKAGE_NAME));
	own->is_linkage_name |= name != NULL;
	if (!own->is_linkage_name)
		name = pm_value_string(indexer->split, attribute_of(entry, NAME));
	if (name) {
		/* A .dwo file is closed once it is indexed. */
		PM_TRY_ALLOC(own->name = indexer->split ? pm_arena_string(arena, name) : name);
		PM_TRY(qualify(indexer, &entry->die, own));
	}
	if (attribute_of(entry, DECLARATION_FILE))
		PM_TRY_ALLOC(own->file = declaration_file(indexer, entry));
	if (attribute_of(entry, DECLARATION_LINE))
		own->line = number_of(entry, DECLARATION_LINE);
	*declaration = own;
	return NULL;
}

static struct pm_error *declaration_of(struct indexer *indexer, struct entry *entry, unsigned hops,
				       const struct pm_declaration **out)
{
	static const struct pm_declaration unknown = { .name = "", .file = "" };
	*out = &unknown;
	Dwarf_Die target;
	if (hops < MAX_REFERENCE_HOPS && pm_dwarf_follow(attribute_of(entry, REFERENCE), &target)) {
		const struct pm_declaration *inherited =
			pm_map_pointer(indexer->declarations, (uintptr_t)target.addr);
		if (!inherited) {
			struct entry referred;
			read_entry(&target, &referred);
			PM_TRY(declaration_of(indexer, &referred, hops + 1, &inherited));
			struct pm_map_entry *known =
				pm_map_entry(indexer->declarations, (uintptr_t)target.addr);
			PM_TRY_ALLOC(known);
			known->pointer = (void *)inherited;
		}
		*out = inherited;
	}
	return apply_entry(indexer, entry, out);
}

static struct pm_error *read_ranges(struct indexer *indexer, Dwarf_Die *die, struct entry *entry)
{
	struct pm_range_map *ranges = &indexer->ranges;
	ranges->ranges.count = 0;
	Dwarf_Addr start;
	Dwarf_Addr end;
	Dwarf_Attribute *high = attribute_of(entry, HIGH_ADDRESS);
	if (high && pm_value_address(indexer->split, attribute_of(entry, LOW_ADDRESS), &start)) {
		if (high->form == DW_FORM_data8 || !pm_value_address(indexer->split, high, &end))
			end = start + number_of(entry, HIGH_ADDRESS);
		return pm_range_map_add(ranges, start, end, 0);
	}
	if (!attribute_of(entry, RANGES))
		return NULL;
	return pm_value_ranges(indexer->split, die, &entry->slots[RANGES], ranges);
}

/** Adds a function or an inlined call, and makes it the scope of @place. */
static struct pm_error *enter_scope(struct indexer *indexer, Dwarf_Die *die, bool is_inlined,
				    struct place *place)
{
	struct pm_scopes *scopes = indexer->scopes;
	if (!is_inlined)
		*place = (struct place){ .scope = PM_NO_SCOPE, .nesting = place->nesting };
	else if (place->scope == PM_NO_SCOPE || place->inline_depth == PM_MAX_INLINE_DEPTH)
		return NULL;
	struct entry entry;
	read_entry(die, &entry);
	PM_TRY(read_ranges(indexer, die, &entry));
	indexer->ranges_read += indexer->ranges.ranges.count;
	if (indexer->ranges_read > MAX_RANGES)
		return pm_error_new(PM_ELIMIT, "a DWARF unit has over %d address ranges",
				    MAX_RANGES);
	uint32_t index = (uint32_t)scopes->list.count;
	PM_TRY(PM_VECTOR_RESERVE(&scopes->list, index + 1));
	const struct pm_range_map *code = &indexer->reader->info->code;
	bool has_code = false;
	PM_VECTOR_EACH(range, &indexer->ranges.ranges)
		has_code |= pm_range_map_holds(code, range->start);
	if (!has_code && !is_inlined)
		return NULL;
	struct pm_scope scope = {
		.caller = place->scope,
		.call_file = number_of(&entry, CALL_FILE),
		.call_line = number_of(&entry, CALL_LINE),
		.call_column = number_of(&entry, CALL_COLUMN),
		.call_discriminator = number_of(&entry, CALL_DISCRIMINATOR),
	};
	PM_TRY(declaration_of(indexer, &entry, 0, &scope.function));
	scopes->list.items[scopes->list.count++] = scope;
	/* A scope comes after those around it, so the greatest index is the innermost. */
	PM_VECTOR_EACH(range, &indexer->ranges.ranges) {
		if (pm_range_map_holds(code, range->start))
			PM_TRY(pm_range_map_add(&scopes->innermost, range->start, range->end,
						index));
	}
	place->scope = index;
	place->inline_depth++;
	return NULL;
}

static bool may_hold_code(const struct indexer *indexer, int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_interface_type:
		return indexer->has_methods;
	default:
		return false;
	}
}

/**
 * Visits what is under @parent, and gives the address of the null entry that ends it where that is
 * known. Going on from there spares dwarf_siblingof() a second walk of the same entries.
 */
static struct pm_error *visit_children(struct indexer *indexer, Dwarf_Die *parent,
				       struct place place, uint8_t **out_end)
{
	Dwarf_Die die;
	int status = ++place.nesting < MAX_NESTING ? dwarf_child(parent, &die) : 1;
	while (status == 0) {
		int tag = dwarf_tag(&die);
		struct place inner = place;
		uint8_t *end = NULL;
		bool is_declaration =
			tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration);
		if (tag == DW_TAG_inlined_subroutine ||
		    (tag == DW_TAG_subprogram && !is_declaration))
			PM_TRY(enter_scope(indexer, &die, tag == DW_TAG_inlined_subroutine,
					   &inner));
		if (!is_declaration && may_hold_code(indexer, tag))
			PM_TRY(visit_children(indexer, &die, inner, &end));
		Dwarf_Die next = { 0 };
		if (end && dwarf_die_addr_die(dwarf_cu_getdwarf(die.cu), end + 1, &next) &&
		    next.cu == die.cu)
			status = end[1] == 0;
		else
			status = dwarf_siblingof(&die, &next);
		if (status == 1)
			*out_end = next.addr;
		die = next;
	}
	return status < 0 ? pm_dwarf_error() : NULL;
}

struct pm_error *pm_scopes_read(struct pm_scopes *scopes, struct pm_dwarf_reader *reader,
				Dwarf_Die *top, const struct pm_line_header *header,
				const struct pm_split_unit *split)
{
	uint64_t language = 0;
	pm_dwarf_number(top, DW_AT_language, &language);
	PM_SCOPED(pm_map) split_declarations = { 0 };
	struct indexer indexer = {
		.scopes = scopes,
		.reader = reader,
		.unit = top->cu,
		.header = header,
		.split = split,
		.qualifier = { .split = split },
		.declarations = split ? &split_declarations : &reader->declarations,
		.has_methods = language != DW_LANG_C89 && language != DW_LANG_C99 &&
			       language != DW_LANG_C11 && language != DW_LANG_Go,
	};
	uint8_t *end;
	struct pm_error *error = visit_children(&indexer, top, (struct place){ PM_NO_SCOPE }, &end);
	pm_range_map_fini(&indexer.ranges);
	pm_qualifier_fini(&indexer.qualifier);
	return pm_error_first(pm_range_map_finish(&scopes->innermost), error);
}

void pm_scopes_fini(struct pm_scopes *scopes)
{
	PM_VECTOR_FINI(&scopes->list);
	pm_range_map_fini(&scopes->innermost);
}
