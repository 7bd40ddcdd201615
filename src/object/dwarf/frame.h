/* One function at an address, as DWARF describes it. Inlining puts several at one address. */
#ifndef PM_OBJECT_DWARF_FRAME_H
#define PM_OBJECT_DWARF_FRAME_H

#include "base/macros.h"

#define PM_MAX_INLINE_DEPTH 256

/** Strings live as long as the binary, and are "" when unknown. */
struct pm_source_frame {
	const char *name; /* the linkage name, else the plain one */
	/* For C++ without a linkage name, "app::main::{lambda:12}::operator()"; else NULL. */
	const char *qualified_name;
	const char *file; /* of `line` */
	const char *declaration_file;
	/* In the innermost frame these come from the line table; elsewhere from the call site. */
	uint32_t line;
	uint32_t column;
	uint32_t discriminator; /* as stored */
	uint32_t declaration_line;
};

#endif
