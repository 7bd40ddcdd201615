/* What a jitdump may say of a function besides its name: its source lines and its unwind table. */
#ifndef PM_OBJECT_JIT_DETAILS_H
#define PM_OBJECT_JIT_DETAILS_H

#include "base/interner.h"
#include "object/cfi/row.h"

struct pm_jit_line {
	uint32_t offset; /* into the code; the line holds up to the next one's */
	uint32_t line;
	const char *file;
};

/** It speaks of offsets into the code, and so stays true when that is moved. */
struct pm_jit_details {
	struct pm_jit_line *lines; /* by offset */
	size_t line_count;
	struct pm_cfi_section eh_frame;
};

/**
 * Reads the body of a JIT_CODE_DEBUG_INFO record into @details, and gives the address of the code
 * that it is for. File names are kept in @files, and all else in @arena.
 */
struct pm_error *pm_jit_details_read_lines(struct pm_cursor *body, bool is_from_v8,
					   struct pm_arena *arena, struct pm_interner *files,
					   struct pm_jit_details *details, uint64_t *out_vaddr);
/** Must follow, with the name of the @function, which may be all that tells of the file. */
struct pm_error *pm_jit_details_name_file(struct pm_jit_details *details, const char *function,
					  struct pm_interner *files);
/** Reads the body of a JIT_CODE_UNWINDING_INFO record. *@out is empty when it has no table. */
struct pm_error *pm_jit_details_read_table(struct pm_cursor *body, struct pm_arena *arena,
					   struct pm_cfi_section *out);
/** Places the table of @details, which is for @code_size bytes of code. */
void pm_jit_details_place_table(struct pm_jit_details *details, uint64_t code_size);

/* @details may be NULL, which has no answers. */

const struct pm_jit_line *pm_jit_details_line(const struct pm_jit_details *details,
					      uint64_t offset);
bool pm_jit_details_row(const struct pm_jit_details *details, uint64_t offset,
			struct pm_cfi_row *out);

#endif
