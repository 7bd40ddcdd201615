/* A listing for people: first the source lines, then the instructions. */
#include "base/text.h"
#include "inspect/annotate/listing.h"

#include <inttypes.h>

#define TAB_WIDTH 8
#define MAX_SHOWN_BYTES 240
/* A longer stretch of lines without code is left out, but for its ends. */
#define MAX_GAP_LINES 12
#define CONTEXT_LINES 2
#define SHARES_WIDTH 17 /* a percentage and a count */
#define BRANCHES_WIDTH 22

/** Tabs become spaces, as the columns before them would put them out of step. */
static void put_source(const char *line, struct pm_buffer *out)
{
	char spaced[MAX_SHOWN_BYTES + TAB_WIDTH + 1];
	size_t size = 0;
	for (; *line &&
	       (size < MAX_SHOWN_BYTES || ((*line & 0xc0) == 0x80 && size < sizeof(spaced) - 1));
	     line++) {
		size_t width = *line == '\t' ? TAB_WIDTH - size % TAB_WIDTH : 1;
		memset(spaced + size, *line == '\t' || *line == '\f' ? ' ' : *line, width);
		size += width;
	}
	spaced[size] = '\0';
	pm_text_put_printable(out, spaced);
	pm_buffer_text(out, *line ? "..." : "");
}

static void end_line(struct pm_buffer *out)
{
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	pm_buffer_char(out, '\n');
}

static void put_percent(const struct pm_listing *listing, struct pm_stack_count count,
			struct pm_buffer *out)
{
	if (count.samples || count.period_sum)
		pm_buffer_printf(out, "%7.2f%%", pm_count_percent(count, listing->function->count));
	else
		pm_buffer_fill(out, ' ', 8);
}

static void put_count(uint64_t count, unsigned width, struct pm_buffer *out)
{
	pm_buffer_char(out, ' ');
	if (count)
		pm_buffer_decimal(out, count, width - 1, ' ');
	else
		pm_buffer_fill(out, ' ', width - 1);
}

static void put_line(const struct pm_listing *listing, const struct pm_source_line *line,
		     struct pm_buffer *out)
{
	const char *text = pm_source_block_line(line->block, line->number);
	put_percent(listing, line->total, out);
	put_percent(listing, line->self, out);
	put_count(line->total.samples, 9, out);
	pm_buffer_printf(out, " %6u  ", line->number);
	put_source(text ? text : line->number ? "" : "(code that the compiler gave no line)", out);
	end_line(out);
}

/** The lines from @first up to @end, which have no code. */
static void put_gap(const struct pm_listing *listing, const struct pm_source_block *block,
		    uint32_t first, uint32_t end, struct pm_buffer *out)
{
	for (uint32_t number = first; number < end; number++) {
		if (end - first > MAX_GAP_LINES && number == first + CONTEXT_LINES) {
			pm_buffer_printf(out, "%32s\n", "...");
			number = end - CONTEXT_LINES;
		}
		put_line(listing, &(struct pm_source_line){ block, number }, out);
	}
}

static void put_block(const struct pm_listing *listing, const struct pm_source_block *block,
		      struct pm_buffer *out)
{
	pm_buffer_text(out, "#\n# ");
	if (block->is_inlined) {
		pm_text_put_printable(out, block->function);
		pm_buffer_printf(out, ", inlined: %.2f%%\n# ",
				 pm_count_percent(block->total, listing->function->count));
	}
	bool has_text = block->text.line_count;
	pm_text_put_printable(out, has_text ? block->text.path : block->file);
	if (block->text.remark)
		pm_buffer_printf(out, " (%s%s)",
				 !has_text				 ? "not shown: " :
				 block->text.match == PM_SOURCE_UNPROVEN ? "UNPROVEN: " :
									   "",
				 block->text.remark);
	pm_buffer_text(out, "\n#  Total    Self  Samples   Line\n");
	uint32_t next = 0;
	for (const struct pm_source_line *line = block->lines;
	     line < block->lines + block->line_count; line++) {
		bool is_sampled = line->total.samples || line->total.period_sum;
		if (!is_sampled && !pm_source_block_line(block, line->number))
			continue;
		if (!next && block->start_line && line->number - block->start_line <= MAX_GAP_LINES)
			next = block->start_line;
		if (next && pm_source_block_line(block, line->number))
			put_gap(listing, block, next, line->number, out);
		put_line(listing, line, out);
		next = line->number ? line->number + 1 : 0;
	}
}

static bool is_same_frame(const struct pm_listed_frame *a, const struct pm_listed_frame *b)
{
	return a->block == b->block && a->line == b->line;
}

/** Says where @instruction comes from, outermost first, as far as that differs from @previous. */
static void put_frames(const struct pm_listing *listing,
		       const struct pm_listed_instruction *previous,
		       const struct pm_listed_instruction *instruction, struct pm_buffer *out)
{
	size_t depth = instruction->depth;
	size_t level = 0;
	while (previous && level < PM_MIN(depth, previous->depth) &&
	       is_same_frame(&instruction->frames[depth - 1 - level],
			     &previous->frames[previous->depth - 1 - level]))
		level++;
	/* Back from inlined code, the line that called it is named again. */
	level -= level && level == depth && previous->depth > depth;
	size_t margin = SHARES_WIDTH + (listing->has_branches ? BRANCHES_WIDTH : 0) + 1;
	if (!depth && previous && previous->depth)
		pm_buffer_printf(out, "#%*s(no line)\n", (int)margin, "");
	for (; level < depth; level++) {
		const struct pm_listed_frame *frame = &instruction->frames[depth - 1 - level];
		const char *text = pm_source_block_line(frame->block, frame->line);
		pm_buffer_char(out, '#');
		pm_buffer_fill(out, ' ', margin + 2 * level);
		pm_text_put_printable(out, pm_text_base_name(frame->block->file));
		pm_buffer_printf(out, ":%u", frame->line);
		if (frame->block->is_inlined) {
			pm_buffer_text(out, " [");
			put_source(frame->block->function, out);
			pm_buffer_char(out, ']');
		}
		pm_buffer_text(out, "  ");
		put_source(text ? text + strspn(text, " \t") : "", out);
		end_line(out);
	}
}

static void put_jumps(const struct pm_listed_instruction *instruction, struct pm_buffer *out)
{
	const struct pm_instruction_counts *counts = &instruction->branches;
	for (size_t i = 0; i < instruction->target_count; i++) {
		pm_buffer_text(out, i ? ", " : "  -> ");
		pm_text_put_printable(out, instruction->targets[i].name);
		pm_buffer_printf(out, " %.1f%%",
				 100 * pm_share_of(instruction->targets[i].count, counts->jumps));
	}
	if (instruction->target_count && counts->target_count > instruction->target_count)
		pm_buffer_printf(out, " and %zu more",
				 counts->target_count - instruction->target_count);
	if (counts->mispredicted)
		pm_buffer_printf(out, "  (%.1f%% of its jumps mispredicted)",
				 100 * pm_share_of(counts->mispredicted, counts->jumps));
}

static void put_instruction(const struct pm_listing *listing,
			    const struct pm_listed_instruction *instruction, struct pm_buffer *out)
{
	const struct pm_instruction_counts *counts = &instruction->branches;
	put_percent(listing, instruction->count, out);
	put_count(instruction->count.samples, 9, out);
	if (listing->has_branches) {
		put_count(counts->runs, 14, out);
		if (counts->runs && (instruction->jump == PM_JUMP_CONDITIONAL ||
				     (!instruction->text && counts->taken)))
			pm_buffer_printf(out, "%7.2f%%",
					 100 * pm_share_of(counts->taken, counts->runs));
		else
			pm_buffer_fill(out, ' ', 8);
	}
	pm_buffer_printf(out, "  %8" PRIx64 ":  %s", instruction->address,
			 instruction->text ? instruction->text : "");
	if (instruction->target) {
		pm_buffer_text(out, " <");
		pm_text_put_printable(out, instruction->target);
		pm_buffer_char(out, '>');
	}
	put_jumps(instruction, out);
	end_line(out);
}

void pm_listing_put_text(const struct pm_listing *listing, struct pm_stack_count whole,
			 struct pm_buffer *out)
{
	const struct pm_sampled_function *function = listing->function;
	pm_buffer_text(out, "\n# ==== ");
	pm_text_put_printable(out, function->name);
	pm_buffer_text(out, " in ");
	pm_text_put_printable(out, function->object);
	pm_buffer_printf(out, ": %.2f%%, %" PRIu64 " sample%s\n",
			 pm_count_percent(function->count, whole), function->count.samples,
			 pm_text_plural(function->count.samples));
	PM_VECTOR_EACH(block, &listing->blocks) {
		if ((*block)->total.samples || (*block)->total.period_sum)
			put_block(listing, *block, out);
	}
	pm_buffer_text(out, "#\n");
	if (listing->remark)
		pm_buffer_printf(out, "# Sampled addresses only: %s\n", listing->remark);
	pm_buffer_printf(out, "#  Share  Samples%s   Address\n",
			 listing->has_branches ? "          Runs   Taken" : "");
	PM_VECTOR_EACH(instruction, &listing->instructions) {
		put_frames(listing,
			   instruction == listing->instructions.items ? NULL : instruction - 1,
			   instruction, out);
		put_instruction(listing, instruction, out);
	}
}
