/* Reading the shapes of a binary's functions from its debug info and its code. */
#include "base/text.h"
#include "object/probes.h"
#include "object/source.h"
#include "pgo/code_lookup.h"
#include "pgo/shape.h"
#include "pgo/suffixes.h"
#include "pgo/toolchain.h"

#define MAX_ALIASES 8

struct reader {
	struct pm_shapes *shapes;
	struct pm_binary *binary;
	const struct pm_shape_options *options;
	enum pm_suffix_rule suffixes;
	struct pm_map functions; /* plus one, by the address of a name */
	const char *producer;
	struct pm_toolchain toolchain;
	/* What the symbol at hand may be called in a profile, beside its name in DWARF. */
	PM_VECTOR(uint32_t) names;
	struct pm_source_stack *stack;
};

static void reader_fini(struct reader *reader)
{
	pm_map_fini(&reader->functions);
	PM_VECTOR_FINI(&reader->names);
	free(reader->stack);
}

static struct pm_error *add_name(struct reader *reader, const char *name, size_t length,
				 uint32_t *out)
{
	if (!(reader->options->like->traits & PM_TRAIT_HASHED_NAMES))
		return pm_shapes_add_function(reader->shapes, name, length, out);
	PM_AUTO_FREE char *text = strndup(name, length);
	PM_TRY_ALLOC(text);
	PM_SCOPED(pm_buffer) hash = { 0 };
	pm_buffer_decimal(&hash, pm_name_hash(text), 0, ' ');
	PM_TRY(pm_buffer_check(&hash));
	return pm_shapes_add_function(reader->shapes, (const char *)hash.data, hash.size, out);
}

static struct pm_error *find_function(struct reader *reader, const char *name, uint32_t *out)
{
	struct pm_map_entry *known = pm_map_entry(&reader->functions, (uintptr_t)name);
	PM_TRY_ALLOC(known);
	if (!known->number) {
		PM_SCOPED(pm_buffer) cut = { 0 };
		pm_name_put_cut(name, reader->suffixes, &cut);
		const char *text = pm_buffer_string(&cut);
		PM_TRY(pm_buffer_check(&cut));
		PM_TRY(add_name(reader, text, cut.size, out));
		known->number = *out + 1;
	}
	*out = (uint32_t)known->number - 1;
	return NULL;
}

/** Adds a fact about the line that the frame at @level of the stack is on. */
static struct pm_error *add_fact(struct reader *reader, size_t level, enum pm_line_fact_kind kind,
				 uint32_t value)
{
	const struct pm_source_frame *frame = &reader->stack->frames[level];
	uint32_t offset = frame->line - frame->declaration_line;
	uint32_t function = PM_NO_FUNCTION;
	if (*frame->name)
		PM_TRY(find_function(reader, frame->name, &function));
	if (!*frame->name || !frame->line || !frame->declaration_line)
		return NULL;
	reader->shapes->functions.items[function].declaration_line = frame->declaration_line;
	PM_TRY(pm_shapes_add_fact(reader->shapes, function, offset, kind, value));
	PM_VECTOR_EACH(name, &reader->names) {
		if (level + 1 == reader->stack->depth && *name != function)
			PM_TRY(pm_shapes_add_fact(reader->shapes, *name, offset, kind, value));
	}
	return NULL;
}

static bool has_blocks(const struct reader *reader, uint32_t discriminator)
{
	bool is_packed = reader->toolchain.compiler == PM_COMPILER_LLVM &&
			 !(reader->options->like->traits & PM_TRAIT_FLOW_SENSITIVE);
	return pm_discriminator_decode(
		       is_packed ? PM_DISCRIMINATORS_LLVM : PM_DISCRIMINATORS_GCC_16, discriminator)
		.base;
}

static struct pm_error *add_frames(struct reader *reader)
{
	const struct pm_source_stack *stack = reader->stack;
	if (stack->producer != reader->producer) {
		reader->producer = stack->producer;
		reader->toolchain = pm_toolchain_parse(stack->producer);
		reader->shapes->compilers |= 1U << reader->toolchain.compiler;
	}
	for (size_t level = 0; level < stack->depth; level++) {
		const struct pm_source_frame *frame = &stack->frames[level];
		PM_TRY(add_fact(reader, level, PM_HAS_CODE, 0));
		if (has_blocks(reader, frame->discriminator))
			PM_TRY(add_fact(reader, level, PM_HAS_BLOCKS, 0));
		if (reader->options->has_columns && frame->column)
			PM_TRY(add_fact(reader, level, PM_HAS_COLUMN, frame->column));
		if (!level || !*frame[-1].name)
			continue;
		uint32_t inlined;
		PM_TRY(find_function(reader, frame[-1].name, &inlined));
		PM_TRY(add_fact(reader, level, PM_HAS_CALL, inlined));
	}
	return NULL;
}

/** A jump to the start of another function is a tail call. */
static struct pm_error *add_transfer(struct reader *reader, const struct pm_symbol *caller,
				     const struct pm_stack_effect *effect)
{
	const struct pm_symbol *callee =
		effect->is_direct ? pm_binary_symbol_at(reader->binary, effect->target) : NULL;
	bool is_call = effect->transfer == PM_TRANSFER_CALL;
	if (!callee || callee->is_plt)
		return add_fact(reader, 0, PM_HAS_OTHER_CALL, 0);
	if (callee->elf_addr != effect->target ||
	    (!is_call && callee->elf_addr == caller->elf_addr) ||
	    callee->name[pm_name_length_unsplit(callee->name)])
		return NULL;
	uint32_t function;
	PM_TRY(find_function(reader, callee->name, &function));
	return add_fact(reader, 0, PM_HAS_CALL, function);
}

static struct pm_error *add_calls(struct reader *reader, const struct pm_symbol *symbol,
				  uint64_t start, uint64_t end)
{
	enum pm_architecture architecture = pm_binary_facts(reader->binary)->architecture;
	struct pm_section code;
	if (!pm_flow_is_decoded(architecture) || !pm_binary_bytes_at(reader->binary, start, &code))
		return NULL;
	for (size_t at = 0; at < PM_MIN(end - start, code.size);) {
		struct pm_stack_effect effect =
			pm_transfer_of(architecture, code.bytes + at, code.size - at, start + at);
		if (!effect.size)
			break;
		if (effect.transfer == PM_TRANSFER_CALL || effect.transfer == PM_TRANSFER_JUMP ||
		    effect.transfer == PM_TRANSFER_BRANCH) {
			effect = pm_stack_effect_of(architecture, code.bytes + at, code.size - at,
						    start + at);
			PM_TRY(add_transfer(reader, symbol, &effect));
		}
		at += PM_MAX(effect.size, 1);
	}
	return NULL;
}

/** See pgo/clang_names.h: a version or an OpenMP region may be counted under its stem. */
static struct pm_error *add_alias(struct reader *reader, const char *name)
{
	uint32_t function;
	PM_TRY(find_function(reader, name, &function));
	if (reader->names.count < MAX_ALIASES)
		PM_TRY(PM_VECTOR_PUSH(&reader->names, function));
	size_t stem = strcspn(name, ".");
	if (reader->suffixes != PM_SUFFIXES_LLVM || pm_name_has_hash(name) || !stem ||
	    stem >= pm_name_length(name, reader->suffixes))
		return NULL;
	PM_TRY(add_name(reader, name, stem, &function));
	return PM_VECTOR_PUSH(&reader->names, function);
}

static struct pm_error *add_code(struct reader *reader, const struct pm_symbol *symbol)
{
	uint64_t end = pm_saturating_add(symbol->elf_addr, symbol->size);
	for (uint64_t at = symbol->elf_addr, next; at < end; at = next) {
		PM_TRY(pm_source_lookup(reader->binary, at, reader->stack));
		next = PM_MIN(PM_MAX(reader->stack->end_elf_addr, at + 1), end);
		if (!reader->stack->depth)
			continue;
		PM_TRY(add_frames(reader));
		PM_TRY(add_calls(reader, symbol, at, next));
	}
	return NULL;
}

static struct pm_error *add_lines(struct reader *reader)
{
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY_ALLOC(reader->stack = calloc(1, sizeof(*reader->stack)));
	PM_TRY(pm_binary_symbols(reader->binary, &symbols, &count));
	for (size_t first = 0, next = 0; first < count; first = next) {
		reader->names.count = 0;
		for (; next < count && symbols[next].elf_addr == symbols[first].elf_addr; next++) {
			if (!symbols[next].is_plt)
				PM_TRY(add_alias(reader, symbols[next].name));
		}
		if (reader->names.count)
			PM_TRY(add_code(reader, &symbols[first]));
	}
	return NULL;
}

static struct pm_error *add_checksums(struct reader *reader)
{
	PM_SCOPED(pm_probes) probes = { 0 };
	PM_TRY(pm_probes_init(&probes, reader->binary, &(struct pm_map){ 0 }));
	PM_VECTOR_EACH(function, &probes.functions) {
		uint32_t id;
		PM_TRY(add_name(reader, function->name, function->name_size, &id));
		PM_TRY(pm_shapes_add_checksum(reader->shapes, id, function->checksum));
	}
	reader->shapes->compilers |= 1U << PM_COMPILER_LLVM;
	return NULL;
}

static enum pm_suffix_rule suffixes_of(const struct pm_compiler_profile *profile)
{
	if (profile->compiler == PM_COMPILER_GCC)
		return profile->gcov_version == 3 ? PM_SUFFIXES_GCC_16 : PM_SUFFIXES_ALL;
	return profile->compiler == PM_COMPILER_LLVM ? PM_SUFFIXES_LLVM : PM_SUFFIXES_KEPT;
}

struct pm_error *pm_shapes_add_build(struct pm_shapes *shapes, struct pm_binary *binary,
				     const struct pm_shape_options *options)
{
	PM_SCOPED(reader) reader = { shapes, binary, options, suffixes_of(options->like) };
	const char *path = pm_binary_facts(binary)->path;
	if ((options->like->traits & PM_TRAIT_PROBES) && !pm_binary_has_probes(binary))
		return pm_error_new(
			PM_EEMPTY,
			"the profile counts pseudo-probes, but %s has none; build it with "
			"clang -fpseudo-probe-for-profiling, and do not strip it",
			path);
	if (options->like->traits & PM_TRAIT_PROBES)
		return add_checksums(&reader);
	size_t known = shapes->facts.count;
	PM_TRY(add_lines(&reader));
	PM_TRY(pm_source_check(binary));
	if (pm_source_missing_shared_file(binary) || pm_source_lacks_split_units(binary))
		return pm_error_new(
			PM_EEMPTY,
			"part of the debug info of %s is missing; give the folder of its "
			".dwo or dwz files with --debug-dir",
			path);
	if (!known && !shapes->facts.count)
		return pm_error_new(
			PM_EEMPTY,
			"%s has no debug info to compare the profile with; build it with "
			"-g, or give the unstripped file or a --debug-dir",
			path);
	return NULL;
}
