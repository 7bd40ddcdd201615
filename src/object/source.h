/* Source lines and inline frames from DWARF. Units are indexed on demand. Any thread may ask. */
#ifndef PM_OBJECT_SOURCE_H
#define PM_OBJECT_SOURCE_H

#include "object/binary.h"
#include "object/dwarf/frame.h"

/** Start from all zeros. Using one again makes the lookup of a neighbouring address faster. */
struct pm_source_stack {
	size_t depth;	       /* 0 where DWARF says nothing of the address */
	uint64_t end_elf_addr; /* every address from the one asked for up to here gives the same */
	const char *unit_name;
	const char *producer;
	struct {
		size_t unit, sequence, row, scope;
	} hints;
	struct pm_source_frame frames[PM_MAX_INLINE_DEPTH]; /* innermost first */
};

bool pm_source_is_available(struct pm_binary *binary);
/** Of the file that holds the debug info, which is not loaded for this. 0 if there is none. */
uint64_t pm_source_file_size(struct pm_binary *binary);
/** An error if some debug info exists but could not be read, of all that was asked for so far. */
struct pm_error *pm_source_check(struct pm_binary *binary);
/** The path of the file that dwz moved part of the debug info to, if that is missing; else NULL. */
const char *pm_source_missing_shared_file(struct pm_binary *binary);
/** Whether an address that was looked up so far lies in a unit whose .dwo file is missing. */
bool pm_source_lacks_split_units(struct pm_binary *binary);
/** Reads on @jobs threads what looking these addresses up would read piece by piece. */
struct pm_error *pm_source_load(struct pm_binary *binary, const uint64_t *elf_addrs, size_t count,
				unsigned jobs);
struct pm_error *pm_source_lookup(struct pm_binary *binary, uint64_t elf_addr,
				  struct pm_source_stack *out);

struct pm_unit_tables;

/** Lends the tables of the unit that holds @elf_addr. Their `header` is NULL if none does. */
struct pm_error *pm_source_unit_at(struct pm_binary *binary, uint64_t elf_addr,
				   struct pm_unit_tables *out);

/** The files besides a binary that hold its names and lines. */
enum pm_debug_part_kind {
	PM_PART_DEBUG_FILE,
	PM_PART_SHARED_FILE, /* of dwz */
	PM_PART_PACKAGE,     /* .dwp */
	PM_PART_SPLIT_UNIT,  /* .dwo */
};

struct pm_debug_part {
	enum pm_debug_part_kind kind;
	const char *path;	     /* as pm_search_open() takes it */
	struct pm_build_id build_id; /* of a shared file */
	uint64_t unit_id;	     /* of a split unit */
};

typedef struct pm_error *pm_debug_part_visitor(void *context, const struct pm_debug_part *part);

/** Visits all of a binary's, also those of code without samples. Missing ones get a note. */
struct pm_error *pm_debug_parts_visit(struct pm_binary *binary, pm_debug_part_visitor *visit,
				      void *context);

#endif
