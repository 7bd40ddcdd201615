#include "inspect/annotate/listing.h"

#include "base/text.h"

#include <inttypes.h>

#define MAX_FUNCTION_BYTES (4 * PM_MIB)

struct lister {
	struct pm_listing *listing;
	const struct pm_annotator *annotator;
	const struct pm_sampled_function *function;
	struct pm_namer *namer;
	bool can_disassemble;
};

void pm_listing_fini(struct pm_listing *listing)
{
	PM_VECTOR_FINI(&listing->instructions);
	PM_VECTOR_FINI(&listing->blocks);
	PM_VECTOR_FINI(&listing->lines);
	pm_interner_fini(&listing->block_keys);
	pm_interner_fini(&listing->line_keys);
	pm_arena_fini(&listing->arena);
}

static struct pm_error *find_block(struct lister *lister, const struct pm_inline_frame *frame,
				   bool is_inlined, uint64_t address, uint32_t *out)
{
	struct pm_listing *listing = lister->listing;
	const char *name = is_inlined ? frame->name : lister->function->name;
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_printf(&key, "%d %u %s%c%s", is_inlined, frame->start_line, name, 0, frame->file);
	PM_TRY(pm_buffer_check(&key));
	PM_TRY(pm_interner_add(&listing->block_keys, key.data, key.size, out));
	if (*out < listing->blocks.count)
		return NULL;
	struct pm_source_block *block = pm_arena_allocate(&listing->arena, sizeof(*block));
	PM_TRY_ALLOC(block);
	*block = (struct pm_source_block){ name, frame->file, frame->start_line, is_inlined };
	block->text.remark = "there is no binary to check it against";
	if (lister->function->binary && lister->annotator->texts)
		PM_TRY(pm_source_texts_find(lister->annotator->texts, lister->function->module,
					    address - lister->function->bias, frame->file,
					    &block->text));
	else if (lister->function->binary)
		block->text.remark = NULL;
	return PM_VECTOR_PUSH(&listing->blocks, block);
}

/** An instruction counts once for a line or a block, even where a function is inlined in itself. */
static void add_once(struct pm_stack_count *sum, size_t *last, size_t number,
		     struct pm_stack_count count)
{
	if (*last != number)
		pm_count_add(sum, count);
	*last = number;
}

static struct pm_error *add_frame(struct lister *lister, struct pm_listed_instruction *instruction,
				  const struct pm_inline_frame *frame, bool is_inlined)
{
	struct pm_listing *listing = lister->listing;
	uint32_t key[] = { 0, frame->line };
	uint32_t id;
	PM_TRY(find_block(lister, frame, is_inlined, instruction->address, &key[0]));
	PM_TRY(pm_interner_add(&listing->line_keys, key, sizeof(key), &id));
	struct pm_source_block *block = listing->blocks.items[key[0]];
	if (id == listing->lines.count) {
		PM_TRY(PM_VECTOR_PUSH(&listing->lines,
				      (struct pm_source_line){ block, frame->line }));
		block->line_count++;
	}
	struct pm_source_line *line = &listing->lines.items[id];
	size_t number = listing->instructions.count + 1;
	if (!instruction->depth)
		pm_count_add(&line->self, instruction->count);
	add_once(&line->total, &line->last_instruction, number, instruction->count);
	add_once(&block->total, &block->last_instruction, number, instruction->count);
	instruction->frames[instruction->depth++] = (struct pm_listed_frame){ block, frame->line };
	return NULL;
}

/** The lines that came with the profile, as from a JIT or in a pprof file. */
static size_t given_frames(const struct pm_stack_profile *profile, uint32_t location,
			   struct pm_inline_frame *out)
{
	size_t depth;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &depth);
	depth = PM_MIN(depth, PM_MAX_INLINE_DEPTH);
	for (size_t i = 0; i < depth; i++) {
		const struct pm_function *function =
			pm_stack_profile_function_at(profile, lines[i].function);
		out[i] = (struct pm_inline_frame){
			.name = pm_stack_profile_text(profile, function->name),
			.file = pm_stack_profile_text(profile, function->file),
			.start_line = function->start_line,
			.line = lines[i].line
		};
	}
	return depth;
}

static struct pm_error *add_frames(struct lister *lister, const struct pm_hit *hit,
				   struct pm_listed_instruction *instruction)
{
	struct pm_inline_frame given[PM_MAX_INLINE_DEPTH];
	struct pm_inline_stack stack = { given };
	const struct pm_frame frame =
		pm_sampled_function_frame(lister->function, instruction->address);
	if (lister->annotator->hides_inlines)
		return NULL;
	if (lister->function->binary)
		PM_TRY(pm_namer_name(lister->namer, &frame, PM_DETAIL_INLINES, &stack));
	if (hit && (!stack.depth || !*stack.frames->file))
		stack = (struct pm_inline_stack){
			given,
			given_frames(lister->annotator->functions->profile, hit->location, given)
		};
	PM_TRY_ALLOC(instruction->frames =
			     pm_arena_allocate(&lister->listing->arena,
					       (stack.depth + 1) * sizeof(*instruction->frames)));
	for (size_t i = 0; i < stack.depth; i++) {
		if (*stack.frames[i].file)
			PM_TRY(add_frame(lister, instruction, &stack.frames[i],
					 i + 1 < stack.depth));
	}
	return NULL;
}

/** Leaves *out NULL where there is no name. A place in the listed function is just "+0x1c". */
static struct pm_error *name_place(struct lister *lister, const struct pm_frame *frame,
				   const char **out)
{
	struct pm_inline_stack stack;
	PM_TRY(pm_namer_name(lister->namer, frame, PM_DETAIL_NONE, &stack));
	const char *name = pm_outermost(&stack)->name;
	*out = name;
	if (name && stack.distance)
		PM_TRY_ALLOC(*out = pm_arena_printf(&lister->listing->arena, "%s+0x%" PRIx64,
						    name == lister->function->name ? "" : name,
						    stack.distance));
	return NULL;
}

static struct pm_error *add_targets(struct lister *lister,
				    struct pm_listed_instruction *instruction)
{
	const struct pm_branch_profile *profile = lister->annotator->branches->profile;
	instruction->target_count =
		PM_MIN(instruction->branches.target_count, PM_MAX_LISTED_TARGETS);
	PM_TRY_ALLOC(instruction->targets = pm_arena_allocate(
			     &lister->listing->arena,
			     (instruction->target_count + 1) * sizeof(*instruction->targets)));
	for (size_t i = 0; i < instruction->target_count; i++) {
		const struct pm_code_count *branch = instruction->branches.targets[i].branch;
		const struct pm_frame frame = {
			.module = &profile->modules.modules.items[branch->to_module],
			.offset = branch->to_offset
		};
		const char *name;
		PM_TRY(name_place(lister, &frame, &name));
		instruction->targets[i] =
			(struct pm_listed_target){ name ? name : "[unknown]", branch->count };
	}
	return NULL;
}

/** Gives *out_size 0 where the code is not at hand. */
static struct pm_error *add_code(struct lister *lister, struct pm_listed_instruction *instruction,
				 uint64_t *out_size)
{
	const struct pm_sampled_function *function = lister->function;
	struct pm_section code;
	*out_size = 0;
	if (!lister->can_disassemble ||
	    !pm_binary_bytes_at(function->binary, instruction->address, &code))
		return NULL;
	struct pm_disassembled found;
	pm_disassemble(lister->annotator->disassembler, code.bytes, code.size, instruction->address,
		       &found);
	*out_size = found.size;
	instruction->jump = found.jump;
	PM_TRY_ALLOC(instruction->text = pm_arena_string(&lister->listing->arena, found.text));
	/* The linker has yet to fill in the addresses by which a kernel module leaves a function.
	 */
	bool is_linked = !pm_binary_facts(function->binary)->is_relocatable;
	const struct pm_frame target = pm_sampled_function_frame(function, found.target_elf_addr);
	if (found.has_target && is_linked &&
	    (found.jump == PM_JUMP_DIRECT || found.jump == PM_JUMP_CONDITIONAL ||
	     pm_binary_symbol_at(function->binary, found.target_elf_addr)))
		PM_TRY(name_place(lister, &target, &instruction->target));
	return found.jump == PM_JUMP_INDIRECT ? add_targets(lister, instruction) : NULL;
}

/** Adds the instruction at @address, with those hits from *@next on that lie in it. */
static struct pm_error *add_instruction(struct lister *lister, uint64_t address,
					const struct pm_hit **next, uint64_t *out_size)
{
	const struct pm_sampled_function *function = lister->function;
	const struct pm_hit *end = function->hits + function->hit_count;
	struct pm_listed_instruction instruction = {
		.address = address,
		.branches =
			pm_branch_counts_at(lister->annotator->branches, function->binary, address),
	};
	PM_TRY(add_code(lister, &instruction, out_size));
	const struct pm_hit *first = *next;
	/* Without a binary, the hits at one address are of different lines. */
	while (*next < end && (*next)->address - address < PM_MAX(*out_size, 1) &&
	       (function->binary || *next == first))
		pm_count_add(&instruction.count, (*next)++->count);
	PM_TRY(add_frames(lister, *next == first ? NULL : first, &instruction));
	lister->listing->has_branches |= instruction.branches.runs || instruction.branches.jumps;
	return PM_VECTOR_PUSH(&lister->listing->instructions, instruction);
}

static const char *why_no_binary(const struct pm_module *module)
{
	if (pm_module_is_kernel(module))
		return "the kernel's code is not at hand; name its image with --vmlinux or "
		       "--debug-dir";
	if (module->kind == PM_MODULE_FILE || module->kind == PM_MODULE_VDSO)
		return module->build_id.size ?
			       "the binary that ran was not found; name it with --binary" :
			       "the input does not say which build ran";
	return "no file holds this code";
}

/** Sets the listing's remark unless the whole function can be shown. */
static struct pm_error *check_code(struct lister *lister)
{
	const struct pm_sampled_function *function = lister->function;
	const char **remark = &lister->listing->remark;
	struct pm_section code;
	if (!function->binary) {
		*remark = why_no_binary(function->module);
		return NULL;
	}
	PM_AUTO(pm_error) refusal = pm_disassembler_prepare(
		lister->annotator->disassembler, pm_binary_facts(function->binary)->architecture);
	lister->can_disassemble = !refusal;
	if (refusal)
		PM_TRY_ALLOC(*remark = pm_arena_string(&lister->listing->arena,
						       pm_error_message(refusal)));
	else if (!pm_binary_bytes_at(function->binary,
				     function->size ? function->start_elf_addr :
						      function->hits->address,
				     &code))
		*remark = "only a debug file was found, which has no code; name the binary with "
			  "--binary";
	else if (!function->size)
		*remark = "no symbol says where the function starts; name a debug file with "
			  "--debug-dir";
	else if (function->size > MAX_FUNCTION_BYTES)
		*remark = "the function is larger than 4 MiB";
	return NULL;
}

static struct pm_error *add_instructions(struct lister *lister)
{
	const struct pm_sampled_function *function = lister->function;
	const struct pm_hit *next = function->hits;
	uint64_t size = !lister->listing->remark;
	for (uint64_t at = 0; size && at < function->size; at += size)
		PM_TRY(add_instruction(lister, function->start_elf_addr + at, &next, &size));
	while (next < function->hits + function->hit_count)
		PM_TRY(add_instruction(lister, next->address, &next, &size));
	return NULL;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct pm_source_block *a = *(const struct pm_source_block *const *)left;
	const struct pm_source_block *b = *(const struct pm_source_block *const *)right;
	int order = PM_COMPARE(a->is_inlined, b->is_inlined);
	order = order ? order : PM_COMPARE(b->total.period_sum, a->total.period_sum);
	order = order ? order : strcmp(a->function, b->function);
	order = order ? order : strcmp(a->file, b->file);
	return order ? order : PM_COMPARE(a->start_line, b->start_line);
}

static int compare_lines(const void *left, const void *right)
{
	const struct pm_source_line *a = left;
	const struct pm_source_line *b = right;
	return a->block != b->block ?
		       compare_blocks((const void *)&a->block, (const void *)&b->block) :
		       PM_COMPARE(a->number, b->number);
}

struct pm_error *pm_listing_init(struct pm_listing *listing, const struct pm_annotator *annotator,
				 const struct pm_sampled_function *function)
{
	listing->function = function;
	struct lister lister = { listing, annotator, function, &annotator->functions->namer };
	PM_TRY(check_code(&lister));
	PM_TRY(add_instructions(&lister));
	if (listing->remark)
		pm_notes_item(annotator->notes, PM_NOTE_WARNING,
			      "only the sampled addresses are listed for {count} function{s}, for "
			      "the reason above each",
			      "%s", function->name);
	else if (!listing->blocks.count && !annotator->hides_inlines)
		pm_notes_item(annotator->notes, PM_NOTE_WARNING,
			      "no source lines are known for {count} function{s} (build with -g, "
			      "or install the debug package)",
			      "%s", function->name);
	pm_sort((void *)listing->blocks.items, listing->blocks.count,
		sizeof(struct pm_source_block *), compare_blocks);
	PM_VECTOR_SORT(&listing->lines, compare_lines);
	struct pm_source_line *next = listing->lines.items;
	PM_VECTOR_EACH(block, &listing->blocks) {
		(*block)->lines = next;
		next += (*block)->line_count;
	}
	return NULL;
}
