/* What `script` and `report` show of a frame: its names, and its object and address as in perf. */
#ifndef PM_INSPECT_FRAME_NAMES_H
#define PM_INSPECT_FRAME_NAMES_H

#include "object/variables.h"
#include "pipeline/pipeline.h"
#include "resolve/namer.h"

struct pm_naming {
	bool hides_inlines;
	bool keeps_mangled;
	bool has_full_source_paths;
};

/** One for each thread. */
struct pm_perf_namer {
	struct pm_namer namer;
	const struct pm_item *item; /* the sample whose frames are named */
	struct pm_variables variables;
	struct pm_buffer object;
	struct pm_inline_stack stack; /* of the frame that was named last */
};

/** Strings last until the next frame is named. */
struct pm_frame_name {
	const char *symbol;  /* NULL when there is none */
	const char *mangled; /* NULL unless `symbol` was demangled from it */
	const char *object;  /* a path, "[kernel.kallsyms]" or "[unknown]" */
	const char *file;    /* NULL when the source line is not known */
	uint64_t vaddr;	     /* as perf shows it: one byte back for an unwound return address */
	uint64_t distance;   /* of `vaddr` from the symbol's start */
	uint64_t offset;     /* of `vaddr` in its file; `vaddr` itself where there is no file */
	uint32_t line;
	bool is_mapped;
	bool is_inlined;
};

struct pm_perf_namer pm_perf_namer(struct pm_binaries *binaries, const struct pm_naming *naming);

static inline void pm_perf_namer_start(struct pm_perf_namer *perf, const struct pm_item *item)
{
	perf->item = item;
	pm_namer_thin_out(&perf->namer);
}

/** Gives the frame's symbol, with the source line of its instruction if @details ask for one. */
struct pm_error *pm_perf_namer_name(struct pm_perf_namer *perf, const struct pm_frame *frame,
				    unsigned details, struct pm_frame_name *out);
/** For a data address: puts the static variable that it lies in, if any, into its @name. */
struct pm_error *pm_perf_namer_add_variable(struct pm_perf_namer *perf,
					    const struct pm_frame *frame,
					    struct pm_frame_name *name);
/** Turns the last @name into that of function @level of its inline stack; 0 is the innermost. */
void pm_perf_namer_select(const struct pm_perf_namer *perf, size_t level,
			  struct pm_frame_name *name);
/** A pm_kernel_function_finder whose @context is a namer. It looks in the item's kernel. */
const char *pm_perf_namer_kernel_function(void *context, uint64_t vaddr, uint64_t *out_start_vaddr);
void pm_perf_namer_fini(struct pm_perf_namer *perf);

/** Appends the object of @module as `perf script` prints it. */
void pm_module_put_object(const struct pm_module *module, struct pm_buffer *out);
/** Appends @object as `perf report` lists it: its base name, or a kernel module's "[name]". */
void pm_object_put_short_name(const char *object, bool is_kernel, struct pm_buffer *out);

#endif
