/* One function as `annotate` shows it: its instructions, and its source lines. */
#ifndef PM_INSPECT_ANNOTATE_LISTING_H
#define PM_INSPECT_ANNOTATE_LISTING_H

#include "arch/disassembler.h"
#include "base/json.h"
#include "inspect/annotate/branch_counts.h"
#include "inspect/annotate/functions.h"
#include "object/text/source_texts.h"

#define PM_MAX_LISTED_TARGETS 8

/** What listings are made from. All of it is borrowed. */
struct pm_annotator {
	struct pm_sampled_functions *functions;
	const struct pm_branch_counts *branches;
	struct pm_disassembler *disassembler;
	struct pm_source_texts *texts; /* NULL to read no source */
	struct pm_notes *notes;
	bool hides_inlines;
};

/** The code of one function, the listed one or an inlined one, that lies in one source file. */
struct pm_source_block {
	const char *function;
	const char *file;
	uint32_t start_line; /* of its declaration, which may be in another file */
	bool is_inlined;
	struct pm_source_text text;
	struct pm_stack_count total;
	size_t last_instruction;      /* that was added to it, plus one */
	struct pm_source_line *lines; /* those with code, in order */
	size_t line_count;
};

struct pm_source_line {
	const struct pm_source_block *block;
	uint32_t number;
	struct pm_stack_count self;
	struct pm_stack_count total; /* with the code that is inlined there */
	size_t last_instruction;
};

struct pm_listed_frame {
	const struct pm_source_block *block;
	uint32_t line;
};

struct pm_listed_target {
	const char *name;
	uint64_t count;
};

struct pm_listed_instruction {
	uint64_t address;
	const char *text;   /* NULL where the code is not at hand */
	const char *target; /* the name of the address in it, or NULL */
	enum pm_jump_kind jump;
	struct pm_stack_count count;
	struct pm_instruction_counts branches;
	struct pm_listed_target *targets; /* the most frequent of an indirect jump */
	size_t target_count;
	struct pm_listed_frame *frames; /* innermost first; none without debug info */
	size_t depth;
};

/** Start from all zeros. */
struct pm_listing {
	const struct pm_sampled_function *function;
	const char *remark; /* why only the sampled addresses are listed; else NULL */
	bool has_branches;
	PM_VECTOR(struct pm_listed_instruction) instructions;
	PM_VECTOR(struct pm_source_block *) blocks; /* the function's own, then the hottest first */

	PM_VECTOR(struct pm_source_line) lines;
	struct pm_interner block_keys;
	struct pm_interner line_keys;
	struct pm_arena arena;
};

struct pm_error *pm_listing_init(struct pm_listing *listing, const struct pm_annotator *annotator,
				 const struct pm_sampled_function *function);
void pm_listing_fini(struct pm_listing *listing);

/** @whole is what the function's share is taken of. */
void pm_listing_put_text(const struct pm_listing *listing, struct pm_stack_count whole,
			 struct pm_buffer *out);
void pm_listing_put_json(const struct pm_listing *listing, struct pm_stack_count whole,
			 struct pm_json *json);

/** Weighted by period, as in perf. */
static inline double pm_count_percent(struct pm_stack_count part, struct pm_stack_count whole)
{
	return 100 * pm_share_of(part.period_sum, whole.period_sum);
}

/** NULL where there is no text. */
static inline const char *pm_source_block_line(const struct pm_source_block *block, uint32_t number)
{
	return number && number <= block->text.line_count ? block->text.lines[number - 1] : NULL;
}

#endif
