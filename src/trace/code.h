/* The code that ran, by its run-time address. One thread uses a reader. */
#ifndef PM_TRACE_CODE_H
#define PM_TRACE_CODE_H

#include "trace/source.h"

/** The module of an address that held one file, and then another, at times that are unknown. */
extern const struct pm_module pm_replaced_code;

/** Addresses that lie one after another in one file. */
struct pm_code_window {
	uint64_t start_vaddr;
	uint64_t size; /* 0 where the code is not at hand */
	const uint8_t *bytes;
	const struct pm_module *module; /* NULL where nothing is mapped */
	struct pm_binary *binary;	/* NULL too for a copy of the running kernel */
	uint64_t elf_addr;		/* of its start */
	uint64_t mapped_at;		/* a moment */
	bool is_kernel;
	bool is_unverified; /* no build id shows that it is the file that ran */
};

/** Set `source` and zero the rest. */
struct pm_code_reader {
	const struct pm_trace_source *source;
	struct pm_error *error; /* the first, for the owner to take */

	uint64_t key; /* of the window's context */
	struct pm_code_window window;
	PM_VECTOR(struct pm_known_module) modules; /* by index */
	PM_VECTOR(size_t) near_pokes;
};

void pm_code_reader_fini(struct pm_code_reader *reader);

/** Contexts with the same key have the same code. */
uint64_t pm_code_key(const struct pm_trace_context *context);
/** Whether the window at @vaddr would be that of pm_replaced_code. It looks for no file. */
bool pm_code_was_replaced(const struct pm_trace_context *context, uint64_t vaddr);
/** Lends the window that has @vaddr, until the next call. */
const struct pm_code_window *pm_code_window(struct pm_code_reader *reader,
					    const struct pm_trace_context *context, uint64_t vaddr);
/** Returns how many of the @size bytes at @vaddr are at hand. */
size_t pm_code_read(struct pm_code_reader *reader, const struct pm_trace_context *context,
		    uint64_t vaddr, uint8_t *bytes, size_t size);

/** 32-bit kernels lie in the last quarter of their address space. */
static inline bool pm_vaddr_is_kernel(enum pm_architecture architecture, uint64_t vaddr)
{
	bool is_32_bit = architecture == PM_ARCH_I386 || architecture == PM_ARCH_ARM;
	return vaddr >= (is_32_bit ? UINT64_C(0xc0000000) : UINT64_C(1) << 63);
}

#endif
