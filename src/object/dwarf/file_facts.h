/* All that one unit of debug info says about one source file, to test a text against. */
#ifndef PM_OBJECT_DWARF_FILE_FACTS_H
#define PM_OBJECT_DWARF_FILE_FACTS_H

#include "object/dwarf/scopes.h"

struct pm_unit_tables {
	const struct pm_line_header *header;
	const struct pm_line_table *lines;
	const struct pm_scopes *scopes;
};

/** A place where the compiler saw something. */
struct pm_file_mark {
	uint32_t line;
	uint32_t column;  /* of a token, from 1; 0 when unknown */
	const char *name; /* of the function that is declared there; NULL for code */
};

/** All zeros is empty. */
struct pm_file_facts {
	bool is_listed; /* the unit names the file at all */
	struct pm_line_contents contents;
	PM_VECTOR(struct pm_file_mark) marks; /* by line and column, each once */
};

struct pm_error *pm_file_facts_init(struct pm_file_facts *facts, const struct pm_unit_tables *unit,
				    const char *path);
void pm_file_facts_fini(struct pm_file_facts *facts);

#endif
