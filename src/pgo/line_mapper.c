#include "pgo/line_mapper.h"

#include "base/text.h"
#include "object/source.h"
#include "pgo/toolchain.h"

#define FLOW_SENSITIVE_BASE_MASK 0xff
#define GCC_WITH_COPY_IDS 16
#define REMEMBERED_DEPTH 32
#define RECENT_LINES 1024
#define NO_LINE UINT32_MAX

/** A step of the last inline path. Neighbouring addresses share most of theirs. */
struct step {
	uint32_t parent;
	struct pm_line_key site;
	const char *name; /* compared by address; NULL when unused */
	const char *file;
	uint32_t instance;
};

struct pm_line_mapper {
	const struct pm_line_plan *plan;
	struct pm_compiler_profile *profile;
	struct pm_line_report report;
	bool is_for_llvm;
	size_t coverage_hint;
	struct pm_map highest;	   /* the count so far, by line and copy */
	PM_VECTOR(uint32_t) names; /* of the function at hand */

	struct pm_source_stack stack; /* of the address at hand */
	const char *producer_text;
	struct pm_toolchain toolchain;
	bool is_by_clang;
	struct step path[REMEMBERED_DEPTH];
	uint32_t last_name; /* plus one */
	uint32_t last_function;
	uint32_t recent_lines[RECENT_LINES];
};

/** Where an address counts. */
struct spot {
	uint32_t instance;
	uint32_t line;
	struct pm_discriminator discriminator;
};

struct pm_error *pm_line_mapper_new(const struct pm_line_plan *plan,
				    struct pm_compiler_profile *profile,
				    struct pm_line_mapper **out)
{
	struct pm_line_mapper *mapper = calloc(1, sizeof(*mapper));
	PM_TRY_ALLOC(mapper);
	mapper->plan = plan;
	mapper->profile = profile;
	mapper->is_for_llvm = plan->options->compiler == PM_COMPILER_LLVM;
	*out = mapper;
	return NULL;
}

void pm_line_mapper_free(struct pm_line_mapper *mapper)
{
	if (!mapper)
		return;
	pm_map_fini(&mapper->highest);
	PM_VECTOR_FINI(&mapper->names);
	free(mapper);
}

static struct pm_error *look_up(struct pm_line_mapper *mapper, uint64_t elf_addr)
{
	struct pm_source_stack *stack = &mapper->stack;
	PM_TRY(pm_source_lookup(mapper->plan->counts->binary, elf_addr, stack));
	if (stack->depth && stack->producer != mapper->producer_text) {
		mapper->producer_text = stack->producer;
		mapper->toolchain = pm_toolchain_parse(stack->producer);
		mapper->is_by_clang = strstr(stack->producer, "clang version") &&
				      !strstr(stack->producer, "rustc");
	}
	for (size_t i = 0; mapper->is_by_clang && i < stack->depth; i++) {
		mapper->report.has_clang_code = true;
		mapper->report.has_discriminators |= stack->frames[i].discriminator != 0;
	}
	return NULL;
}

/** The function that the address at hand was compiled into. NULL where DWARF names none. */
static const struct pm_source_frame *outermost(const struct pm_line_mapper *mapper)
{
	const struct pm_source_stack *stack = &mapper->stack;
	const struct pm_source_frame *frame =
		stack->depth ? &stack->frames[stack->depth - 1] : NULL;
	return frame && *frame->name ? frame : NULL;
}

static struct pm_discriminator decode(const struct pm_line_mapper *mapper, uint32_t value)
{
	bool is_llvm = mapper->is_for_llvm || mapper->toolchain.compiler == PM_COMPILER_LLVM;
	if (is_llvm && mapper->plan->options->is_flow_sensitive)
		return pm_discriminator_decode(
			PM_DISCRIMINATORS_PLAIN,
			mapper->is_for_llvm ? value : value & FLOW_SENSITIVE_BASE_MASK);
	if (is_llvm)
		return pm_discriminator_decode(PM_DISCRIMINATORS_LLVM, value);
	return pm_discriminator_decode(mapper->toolchain.gcc_major >= GCC_WITH_COPY_IDS ?
					       PM_DISCRIMINATORS_GCC_16 :
					       PM_DISCRIMINATORS_PLAIN,
				       value);
}

static struct pm_line_key key_of(const struct pm_line_mapper *mapper,
				 const struct pm_source_frame *frame)
{
	return (struct pm_line_key){ (frame->line - frame->declaration_line) & PM_MAX_LINE_OFFSET,
				     decode(mapper, frame->discriminator).base };
}

static struct pm_error *add_name(struct pm_line_mapper *mapper, const char *name, uint32_t *out)
{
	return pm_interner_add(&mapper->profile->names, name,
			       pm_name_length(name, mapper->plan->options->suffixes), out);
}

static struct pm_error *set_file(struct pm_line_mapper *mapper, uint32_t name,
				 const struct pm_source_frame *frame)
{
	if (mapper->is_for_llvm)
		return NULL;
	return pm_compiler_set_file(mapper->profile, name, frame->declaration_file);
}

/** Moves *@instance on to @callee, which @caller inlines. */
static struct pm_error *descend(struct pm_line_mapper *mapper, size_t level,
				const struct pm_source_frame *caller,
				const struct pm_source_frame *callee, uint32_t *instance)
{
	struct step *known = &mapper->path[level % REMEMBERED_DEPTH];
	struct step step = { *instance, key_of(mapper, caller), callee->name,
			     callee->declaration_file };
	if (known->name != step.name || known->file != step.file || known->parent != step.parent ||
	    pm_line_key_compare(known->site, step.site) != 0) {
		uint32_t name;
		PM_TRY(add_name(mapper, callee->name, &name));
		PM_TRY(set_file(mapper, name, callee));
		PM_TRY(pm_compiler_add_inlined(mapper->profile, step.parent, step.site, name,
					       &step.instance));
		*known = step;
	}
	*instance = known->instance;
	return NULL;
}

static struct pm_error *find_line(struct pm_line_mapper *mapper, uint32_t instance,
				  struct pm_line_key key, uint32_t *out)
{
	uint32_t *recent =
		&mapper->recent_lines[(61 * instance + key.offset + 331 * key.discriminator) %
				      RECENT_LINES];
	const struct pm_line_count *lines = mapper->profile->lines.items;
	if (*recent >= mapper->profile->lines.count || lines[*recent].instance != instance ||
	    pm_line_key_compare(lines[*recent].key, key) != 0)
		PM_TRY(pm_compiler_add_line(mapper->profile, instance, key, 0, recent));
	*out = *recent;
	return NULL;
}

/** Follows the inline frames of the address at hand down from the function @name. */
static struct pm_error *find_spot(struct pm_line_mapper *mapper, uint32_t name, struct spot *out)
{
	const struct pm_source_frame *frames = mapper->stack.frames;
	size_t depth = mapper->stack.depth;
	*out = (struct spot){ .line = NO_LINE,
			      .discriminator = decode(mapper, frames[0].discriminator) };
	if (mapper->last_name != name + 1)
		PM_TRY(pm_compiler_add_function(mapper->profile, name, &mapper->last_function));
	mapper->last_name = name + 1;
	out->instance = mapper->last_function;
	PM_TRY(set_file(mapper, name, &frames[--depth]));
	for (size_t level = 0; depth; depth--, level++) {
		if (!*frames[depth - 1].name)
			return NULL;
		PM_TRY(descend(mapper, level, &frames[depth], &frames[depth - 1], &out->instance));
	}
	/*
	 * LLVM looks line 0 up like any other. GCC declares its lambdas on no line, so it will not
	 * find theirs, but they still add to the total by which it decides on inlining.
	 */
	if (mapper->is_for_llvm ? frames->line && !frames->declaration_line : !frames->line)
		return NULL;
	return find_line(mapper, out->instance, key_of(mapper, frames), &out->line);
}

/** Under -flto, DWARF has one name for all the targets' versions of a function. */
static const char *name_for_clang(const char *dwarf_name, const char *symbol)
{
	size_t length = strlen(dwarf_name);
	bool is_version = strncmp(symbol, dwarf_name, length) == 0 && symbol[length] == '.' &&
			  symbol[length + 1] >= 'a' && symbol[length + 1] <= 'z' &&
			  pm_name_length(symbol, PM_SUFFIXES_LLVM) > length &&
			  pm_name_length_unsplit(symbol) > length;
	return is_version ? symbol : dwarf_name;
}

/** Clang has one name for a function, which DWARF gives. GCC may look up any of its symbols. */
static struct pm_error *list_names(struct pm_line_mapper *mapper,
				   const struct pm_hot_function *function)
{
	mapper->names.count = 0;
	for (size_t i = 0; i < (mapper->is_for_llvm ? 1 : function->alias_count); i++) {
		const struct pm_source_frame *frame =
			mapper->is_for_llvm ? outermost(mapper) : NULL;
		uint32_t name;
		PM_TRY(add_name(mapper,
				frame ? name_for_clang(frame->name, function->symbol->name) :
					function->aliases[i].name,
				&name));
		bool is_new = true;
		PM_VECTOR_EACH(known, &mapper->names)
			is_new &= *known != name;
		if (is_new)
			PM_TRY(PM_VECTOR_PUSH(&mapper->names, name));
	}
	return NULL;
}

static struct pm_error *add_heat(struct pm_line_mapper *mapper, uint32_t name, struct pm_heat heat)
{
	struct spot spot;
	PM_TRY(find_spot(mapper, name, &spot));
	pm_compiler_add_total(mapper->profile, spot.instance, heat.sum);
	if (spot.line == NO_LINE || !heat.highest)
		return NULL;
	uint64_t count = pm_saturating_multiply(
		heat.highest,
		mapper->plan->options->ignores_factors ? 1 : spot.discriminator.factor);
	struct pm_map_entry *highest =
		pm_map_entry(&mapper->highest, (uint64_t)spot.line << 32 | spot.discriminator.copy);
	PM_TRY_ALLOC(highest);
	struct pm_line_count *line = &mapper->profile->lines.items[spot.line];
	if (count > highest->number) {
		line->count = pm_saturating_add(line->count, count - highest->number);
		highest->number = count;
	}
	return NULL;
}

static struct pm_error *set_first_time(struct pm_line_mapper *mapper, uint64_t start, uint64_t end)
{
	const struct pm_count_table *samples = &mapper->plan->counts->tables[PM_COUNT_ADDRESS];
	uint64_t first_ns = 0;
	for (size_t i = pm_count_table_first_from(samples, start);
	     i < samples->counts.count && samples->counts.items[i].from_offset < end; i++)
		first_ns = pm_earliest_ns(first_ns, samples->counts.items[i].first_ns);
	PM_VECTOR_EACH(name, &mapper->names) {
		uint32_t id;
		PM_TRY(pm_compiler_add_function(mapper->profile, *name, &id));
		struct pm_instance *function = &mapper->profile->instances.items[id];
		function->first_ns = pm_earliest_ns(function->first_ns, first_ns);
	}
	return NULL;
}

/** These run once, and their names repeat in every file. */
static bool is_initializer(const char *name)
{
	return pm_text_starts_with(name, "__cxx_global_var_init") ||
	       pm_text_starts_with(name, "__tls_init");
}

static void add_to(uint64_t *sum, uint64_t count)
{
	*sum = pm_saturating_add(*sum, count);
}

static struct pm_error *count_function(struct pm_line_mapper *mapper,
				       const struct pm_hot_function *function)
{
	uint64_t start = function->symbol->elf_addr;
	uint64_t end = pm_saturating_add(start, function->symbol->size);
	if (mapper->is_for_llvm && is_initializer(function->symbol->name))
		return NULL;
	mapper->names.count = 0;
	for (uint64_t at = start, next; at < end; at = next) {
		PM_TRY(look_up(mapper, at));
		next = PM_MIN(PM_MAX(mapper->stack.end_elf_addr, at + 1), end);
		struct pm_heat heat = pm_coverage_next_heat(&mapper->plan->hot.coverage, at, next,
							    &mapper->coverage_hint);
		const struct pm_source_frame *frame = outermost(mapper);
		add_to(&mapper->report.heat, heat.sum);
		if (!mapper->stack.depth) {
			add_to(&mapper->report.heat_without_lines, heat.sum);
			continue;
		}
		if (!frame || (!frame->declaration_line && mapper->is_for_llvm))
			add_to(&mapper->report.heat_without_declarations, heat.sum);
		if (frame && !mapper->names.count)
			PM_TRY(list_names(mapper, function));
		for (size_t i = 0; frame && i < mapper->names.count; i++)
			PM_TRY(add_heat(mapper, mapper->names.items[i], heat));
	}
	return set_first_time(mapper, start, end);
}

struct pm_error *pm_line_mapper_family(struct pm_line_mapper *mapper,
				       const struct pm_hot_function *function, uint64_t *out)
{
	uint64_t start = function->symbol->elf_addr;
	uint64_t end = pm_saturating_add(start, function->symbol->size);
	/* GCC's clones and split parts each run a share of a line, so they add up. */
	*out = start;
	for (uint64_t at = start; mapper->is_for_llvm && at < end;
	     at = PM_MAX(mapper->stack.end_elf_addr, at + 1)) {
		PM_TRY(pm_source_lookup(mapper->plan->counts->binary, at, &mapper->stack));
		const struct pm_source_frame *frame = outermost(mapper);
		if (frame) {
			size_t length =
				pm_name_length(frame->name, mapper->plan->options->suffixes);
			*out = pm_hash_bytes(frame->name, length);
			break;
		}
	}
	/* So do Clang's copies for constant arguments. */
	const char *symbol = function->symbol->name;
	if (mapper->is_for_llvm && strstr(symbol, ".specialized."))
		*out = pm_hash_bytes(symbol, pm_name_length_unsplit(symbol));
	return NULL;
}

struct pm_error *pm_line_mapper_add_family(struct pm_line_mapper *mapper,
					   const struct pm_family_member *members, size_t count)
{
	pm_map_fini(&mapper->highest);
	for (size_t i = 0; i < count; i++)
		PM_TRY(count_function(mapper, members[i].function));
	return NULL;
}

/** Sets the names of the function at @elf_addr, or none if the profile leaves it out. */
static struct pm_error *list_names_at(struct pm_line_mapper *mapper, const struct pm_symbol *symbol,
				      uint64_t elf_addr)
{
	const struct pm_hot_function alone = { symbol, symbol, 1 };
	const struct pm_hot_function *function =
		pm_map_pointer(&mapper->plan->hot.by_address, symbol->elf_addr);
	if (!function && mapper->is_for_llvm && !mapper->plan->options->smallest_share)
		function = &alone;
	mapper->names.count = 0;
	if (!function || (mapper->is_for_llvm && is_initializer(symbol->name)))
		return NULL;
	PM_TRY(look_up(mapper, elf_addr));
	return list_names(mapper, function);
}

struct pm_error *pm_line_mapper_add_call(struct pm_line_mapper *mapper,
					 const struct pm_code_count *branch)
{
	struct pm_binary *binary = mapper->plan->counts->binary;
	const struct pm_symbol *callee =
		branch->to_module == PM_INSIDE ? pm_function_at(binary, branch->to_offset) : NULL;
	if (!callee || callee->elf_addr != branch->to_offset || pm_symbol_is_split_part(callee))
		return NULL;
	PM_TRY(list_names_at(mapper, callee, callee->elf_addr));
	if (!mapper->names.count)
		return NULL;
	uint32_t target = mapper->names.items[0];
	for (size_t i = 0; outermost(mapper) && i < mapper->names.count; i++) {
		uint32_t id;
		PM_TRY(pm_compiler_add_function(mapper->profile, mapper->names.items[i], &id));
		add_to(&mapper->profile->instances.items[id].head, branch->count);
	}
	const struct pm_symbol *caller = branch->from_module == PM_INSIDE ?
						 pm_function_at(binary, branch->from_offset) :
						 NULL;
	if (!caller)
		return NULL;
	PM_TRY(list_names_at(mapper, caller, branch->from_offset));
	for (size_t i = 0; outermost(mapper) && i < mapper->names.count; i++) {
		struct spot spot;
		PM_TRY(find_spot(mapper, mapper->names.items[i], &spot));
		if (spot.line != NO_LINE)
			PM_TRY(pm_compiler_add_target(mapper->profile, spot.line, target,
						      branch->count));
	}
	return NULL;
}

void pm_line_mapper_report(const struct pm_line_mapper *mapper, struct pm_line_report *sum)
{
	const struct pm_line_report *part = &mapper->report;
	add_to(&sum->heat, part->heat);
	add_to(&sum->heat_without_lines, part->heat_without_lines);
	add_to(&sum->heat_without_declarations, part->heat_without_declarations);
	sum->has_clang_code |= part->has_clang_code;
	sum->has_discriminators |= part->has_discriminators;
}
