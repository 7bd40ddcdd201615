/*
 * Names frames, for every command and format. An address may lie in several functions at once,
 * because of inlining. Its *inline stack* lists them, from the innermost to the one that was really
 * called. The names come from ELF symbols, kallsyms, the recording itself, a JIT's files and DWARF.
 */
#ifndef PM_RESOLVE_NAMER_H
#define PM_RESOLVE_NAMER_H

#include "base/map.h"
#include "object/binaries.h"
#include "object/source.h"
#include "resolve/frame.h"

enum pm_naming_style {
	/* Tells functions apart: ns::f(int), and ns::f::{lambda:12}::operator() for a lambda. */
	PM_NAMING_PROFILE,
	/* As perf prints names, since scripts parse them: ns::f, and operator(). */
	PM_NAMING_PERF,
	PM_NAMING_PERF_MANGLED, /* as perf does with --no-demangle: _ZN2ns1fEi */
};

/** What to look up besides the symbol. These are bits, and either one reads debug info. */
enum pm_naming_detail {
	PM_DETAIL_NONE = 0,
	PM_DETAIL_LINE = 1 << 0,    /* the source line of the instruction */
	PM_DETAIL_INLINES = 1 << 1, /* the inlined functions, each with its source line */
};

/** One function of an inline stack. Strings live as long as the namer and the frame's module. */
struct pm_inline_frame {
	const char *name;	 /* in the namer's style; NULL when the function is not known */
	const char *system_name; /* as the symbol table or DWARF has it */
	const char *file;	 /* "" when it is not known */
	uint32_t start_line;	 /* of the function */
	uint32_t line;
	uint32_t column;
};

struct pm_inline_stack {
	const struct pm_inline_frame *frames; /* innermost first; only the last may lack a name */
	size_t depth;			      /* at least 1 */
	uint64_t distance;		      /* of the address from the start of its symbol */
};

/**
 * One for each thread: set the first two fields and zero the rest. It remembers modules by
 * their address, so it must not be used after one that it was asked about is freed.
 */
struct pm_namer {
	struct pm_binaries *binaries;
	enum pm_naming_style style;

	struct pm_map modules; /* by address, to struct module_names */
	PM_VECTOR(struct module_names *) to_close;
	struct pm_interner mangled;
	PM_VECTOR(const char *) demangled; /* by id in `mangled`; NULL where it is the same */
	struct pm_arena arena;
	struct pm_buffer scratch;
	struct pm_source_stack *source;
	PM_VECTOR(struct pm_inline_frame) frames;
};

/** Lends out->frames until the next call. @details is a set of enum pm_naming_detail. */
struct pm_error *pm_namer_name(struct pm_namer *namer, const struct pm_frame *frame,
			       unsigned details, struct pm_inline_stack *out);
/** Whether DWARF describes the address. Unlike pm_namer_name(), it loads no list of symbols. */
struct pm_error *pm_namer_has_debug_info(struct pm_namer *namer, const struct pm_frame *frame,
					 bool *out);
/** Spells a symbol in the namer's style. *out is @system_name itself where that changes nothing. */
struct pm_error *pm_namer_spell(struct pm_namer *namer, const char *system_name, const char **out);
/** Gives back the binaries that it has used, so that they can be closed. Its strings go too. */
void pm_namer_give_back(struct pm_namer *namer);
void pm_namer_fini(struct pm_namer *namer);

/** The same, once they are many. Call it between samples. */
static inline void pm_namer_thin_out(struct pm_namer *namer)
{
	if (PM_UNLIKELY(namer->to_close.count >= PM_MANY_BORROWED))
		pm_namer_give_back(namer);
}

/** The function that was not inlined. */
static inline const struct pm_inline_frame *pm_outermost(const struct pm_inline_stack *stack)
{
	return &stack->frames[stack->depth - 1];
}

#endif
