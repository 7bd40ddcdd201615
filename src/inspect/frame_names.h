/* A frame's function, object and source lines under the names that perf gives them. */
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

/** One for each thread. Set the first two fields and zero the rest. */
struct pm_namer {
	struct pm_binaries *binaries;
	struct pm_naming naming;
	struct pm_symbolizer *symbolizer;
	struct pm_variables variables;
	struct pm_buffer object;
	struct pm_source_stack *jit_source;
};

/** Strings last until the namer's next pm_namer_name(). */
struct pm_frame_name {
	const char *symbol; /* NULL when there is none */
	const char *object; /* a path, "[kernel.kallsyms]" or "[unknown]" */
	uint64_t vaddr;	    /* as perf shows it: one byte back for an unwound return address */
	uint64_t distance;  /* of `vaddr` from the symbol's start */
	uint64_t offset;    /* of `vaddr` in its file; `vaddr` itself where there is no file */
};

/** What a frame's names depend on, as a key for caches. It has no padding. */
struct pm_frame_key {
	const void *owner;
	uint64_t vaddr;
	uint64_t offset;
	int32_t pid;
	uint32_t traits;
};

static inline struct pm_frame_key pm_frame_key(const struct pm_view *view,
					       const struct pm_frame *frame)
{
	bool is_anonymous = frame->module && frame->module->kind == PM_MODULE_ANONYMOUS;
	return (struct pm_frame_key){
		.owner = frame->code ? (const void *)frame->code : frame->module,
		.vaddr = frame->vaddr,
		.offset = frame->offset,
		.pid = is_anonymous ? view->pid : 0,
		.traits = frame->mode | (uint32_t)frame->is_return_address << 8 |
			  (uint32_t)frame->is_unwound << 9,
	};
}

/** A slot for @key among 2^@bits. */
static inline size_t pm_frame_key_slot(const struct pm_frame_key *key, unsigned bits)
{
	return ((key->vaddr + ((uintptr_t)key->owner << 20) + key->traits) *
		UINT64_C(0x9e3779b97f4a7c15)) >>
	       (64 - bits);
}

static inline bool pm_frame_key_equal(const struct pm_frame_key *a, const struct pm_frame_key *b)
{
	return a->vaddr == b->vaddr && a->owner == b->owner && a->offset == b->offset &&
	       a->pid == b->pid && a->traits == b->traits;
}

struct pm_error *pm_namer_name(struct pm_namer *namer, const struct pm_view *view,
			       const struct pm_frame *frame, struct pm_frame_name *out);
/** The same for a data address, which may lie in a static variable. */
struct pm_error *pm_namer_name_data(struct pm_namer *namer, const struct pm_view *view,
				    const struct pm_frame *frame, struct pm_frame_name *out);
/** Lends the inline stack until the next call. *out is NULL without debug info. */
struct pm_error *pm_namer_source(struct pm_namer *namer, const struct pm_frame *frame,
				 const struct pm_source_stack **out);
/** The name to show for a function of an inline stack. */
struct pm_error *pm_namer_inlined(struct pm_namer *namer, const struct pm_source_frame *source,
				  const char **out);
/** Appends "FILE:LINE". Without a line in @source, which may be NULL, "OBJECT[OFFSET]". */
void pm_namer_put_line(const struct pm_namer *namer, const struct pm_frame_name *name,
		       const struct pm_source_frame *source, struct pm_buffer *out);
/** The kernel function at @vaddr on the machine of @item's sample, and its start. NULL if unknown.
 */
const char *pm_namer_kernel_function(struct pm_namer *namer, const struct pm_item *item,
				     uint64_t vaddr, uint64_t *out_start_vaddr);
void pm_namer_fini(struct pm_namer *namer);

/** Appends the object of @module as `perf script` prints it. */
void pm_module_put_object(const struct pm_module *module, struct pm_buffer *out);
/** Appends @object as `perf report` lists it: its base name, or a kernel module's "[name]". */
void pm_object_put_short_name(const char *object, bool is_kernel, struct pm_buffer *out);

#endif
