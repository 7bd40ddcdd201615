/* The functions of one unit and the calls inlined into them, by address. */
#ifndef PM_OBJECT_DWARF_SCOPES_H
#define PM_OBJECT_DWARF_SCOPES_H

#include "object/dwarf/reader.h"
#include "object/dwarf/values.h"

#define PM_NO_SCOPE UINT32_MAX

struct pm_declaration {
	const char *name;
	const char *qualified_name; /* as in struct pm_source_frame */
	const char *file;
	uint32_t line;
	bool is_linkage_name;
};

struct pm_scope {
	const struct pm_declaration *function;
	uint32_t caller; /* the scope it is inlined into, or PM_NO_SCOPE */
	uint32_t call_file;
	uint32_t call_line;
	uint32_t call_column;
	uint32_t call_discriminator;
};

/** All zeros is empty. What it points to belongs to the reader that filled it. */
struct pm_scopes {
	PM_VECTOR(struct pm_scope) list;
	struct pm_range_map innermost; /* to an index in `list` */
};

/**
 * Indexes the unit under @top, whose files @header lists. @split is the unit if it is a split
 * one, else NULL. After an error, what came before it can be used.
 */
struct pm_error *pm_scopes_read(struct pm_scopes *scopes, struct pm_dwarf_reader *reader,
				Dwarf_Die *top, const struct pm_line_header *header,
				const struct pm_split_unit *split);
void pm_scopes_fini(struct pm_scopes *scopes);

#endif
