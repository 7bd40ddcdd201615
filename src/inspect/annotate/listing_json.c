/* A listing for programs. docs/annotate.md lists the members. */
#include "inspect/annotate/listing.h"

static void put_count(struct pm_stack_count count, struct pm_stack_count whole,
		      struct pm_json *json)
{
	pm_json_number(json, "samples", count.samples);
	pm_json_number(json, "period", count.period_sum);
	pm_json_real(json, "percent", pm_count_percent(count, whole));
}

static void put_block(const struct pm_listing *listing, const struct pm_source_block *block,
		      struct pm_json *json)
{
	static const char *const matches[] = { "missing",  "refused",	"different",
					       "unproven", "unchanged", "exact" };
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "function", block->function);
	pm_json_bool(json, "inlined", block->is_inlined);
	pm_json_string(json, "file", block->file);
	pm_json_string(json, "match", block->text.remark ? matches[block->text.match] : NULL);
	pm_json_string(json, "read_from", block->text.line_count ? block->text.path : NULL);
	put_count(block->total, listing->function->count, json);
	pm_json_open(json, "lines", '[');
	for (const struct pm_source_line *line = block->lines;
	     line < block->lines + block->line_count; line++) {
		pm_json_open_row(json, NULL);
		pm_json_number(json, "line", line->number);
		put_count(line->total, listing->function->count, json);
		pm_json_number(json, "self_samples", line->self.samples);
		pm_json_number(json, "self_period", line->self.period_sum);
		pm_json_string(json, "text", pm_source_block_line(block, line->number));
		pm_json_close_row(json);
	}
	pm_json_close(json, ']');
	pm_json_close(json, '}');
}

static void put_branches(const struct pm_listed_instruction *instruction, struct pm_json *json)
{
	pm_json_number(json, "runs", instruction->branches.runs);
	if (instruction->jump == PM_JUMP_NONE && !instruction->branches.jumps)
		return;
	pm_json_number(json, "taken", instruction->branches.taken);
	pm_json_number(json, "jumps", instruction->branches.jumps);
	pm_json_number(json, "mispredicted", instruction->branches.mispredicted);
	if (instruction->jump != PM_JUMP_INDIRECT)
		return;
	pm_json_open(json, "targets", '[');
	for (size_t i = 0; i < instruction->target_count; i++) {
		pm_json_open(json, NULL, '{');
		pm_json_string(json, "name", instruction->targets[i].name);
		pm_json_number(json, "jumps", instruction->targets[i].count);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
}

static void put_instruction(const struct pm_listing *listing,
			    const struct pm_listed_instruction *instruction, struct pm_json *json)
{
	pm_json_open_row(json, NULL);
	pm_json_address(json, "address", instruction->address);
	pm_json_string(json, "text", instruction->text);
	if (instruction->target)
		pm_json_string(json, "target", instruction->target);
	put_count(instruction->count, listing->function->count, json);
	if (listing->has_branches)
		put_branches(instruction, json);
	pm_json_open(json, "frames", '[');
	for (const struct pm_listed_frame *frame = instruction->frames;
	     frame && frame < instruction->frames + instruction->depth; frame++) {
		pm_json_open(json, NULL, '{');
		pm_json_string(json, "function", frame->block->function);
		pm_json_string(json, "file", frame->block->file);
		pm_json_number(json, "line", frame->line);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
	pm_json_close_row(json);
}

void pm_listing_put_json(const struct pm_listing *listing, struct pm_stack_count whole,
			 struct pm_json *json)
{
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "name", listing->function->name);
	pm_json_string(json, "object", listing->function->object);
	put_count(listing->function->count, whole, json);
	pm_json_string(json, "incomplete", listing->remark);
	pm_json_open(json, "source", '[');
	PM_VECTOR_EACH(block, &listing->blocks)
		put_block(listing, *block, json);
	pm_json_close(json, ']');
	pm_json_open(json, "instructions", '[');
	PM_VECTOR_EACH(instruction, &listing->instructions)
		put_instruction(listing, instruction, json);
	pm_json_close(json, ']');
	pm_json_close(json, '}');
}
