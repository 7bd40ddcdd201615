#include "resolve/unwind_code.h"

#define MAX_STEPS 4096
#define MAX_WAITING_PATHS 32
#define MAX_TARGETS 256
#define MAX_STORES 32
#define SHORT_FUNCTION_SIZE 512
/* Of the stack pointer at a call, on every supported processor. */
#define STACK_ALIGNMENT 16

enum value_kind { UNKNOWN, SUM, LOADED };

/** In terms of the site: what a register held plus an offset, or the word that lay there. */
struct value {
	uint8_t kind;
	uint8_t base;
	int32_t offset;
};

struct store {
	struct value address;
	struct value value;
};

struct path {
	uint64_t elf_addr;
	struct value registers[PM_CFI_COLUMNS];
	bool has_called;	/* a function that may never return */
	struct value last_call; /* the stack pointer then */
	size_t store_count;
	struct store stores[MAX_STORES];
};

struct search {
	const struct pm_unwind_site *site;
	const struct pm_symbol *symbol; /* NULL without one */
	size_t steps;
	size_t target_count;
	uint64_t targets[MAX_TARGETS];
	size_t waiting_count;
	struct path waiting[MAX_WAITING_PATHS];
};

static struct value add(struct value value, int64_t offset)
{
	int32_t sum;
	if (!offset)
		return value;
	if (value.kind != SUM || __builtin_add_overflow(value.offset, offset, &sum))
		return (struct value){ UNKNOWN };
	return (struct value){ SUM, value.base, sum };
}

static struct store *find_store(struct path *path, struct value address)
{
	for (struct store *store = path->stores; store < path->stores + path->store_count;
	     store++) {
		if (store->address.base == address.base && store->address.offset == address.offset)
			return store;
	}
	return NULL;
}

static struct value load(struct path *path, struct value address)
{
	if (address.kind != SUM)
		return (struct value){ UNKNOWN };
	const struct store *store = find_store(path, address);
	return store ? store->value : (struct value){ LOADED, address.base, address.offset };
}

static void store(const struct pm_register_layout *layout, struct path *path, struct value address,
		  struct value value)
{
	if (address.kind != SUM ||
	    (address.base != layout->stack_pointer && address.base != layout->frame_pointer))
		return;
	struct store *slot = find_store(path, address);
	if (!slot && path->store_count < MAX_STORES)
		slot = &path->stores[path->store_count++];
	if (slot)
		*slot = (struct store){ address, value };
}

static void forget(struct path *path, uint64_t registers)
{
	for (unsigned number = 0; number < PM_CFI_COLUMNS; number++) {
		if (registers >> number & 1)
			path->registers[number].kind = UNKNOWN;
	}
}

static void apply(const struct pm_register_layout *layout, const struct pm_stack_effect *effect,
		  struct path *path)
{
	for (const struct pm_move *move = effect->moves; move < effect->moves + effect->move_count;
	     move++) {
		struct value address = add(path->registers[move->base], move->offset);
		if (move->kind == PM_MOVE_STORE)
			store(layout, path, address,
			      move->number == PM_NO_REGISTER ? (struct value){ UNKNOWN } :
							       path->registers[move->number]);
		else
			path->registers[move->number] =
				move->kind == PM_MOVE_LOAD ? load(path, address) : address;
	}
	forget(path, effect->clobbered);
}

/** Whether @call leads to a short function that calls nothing, and so certainly comes back. */
static bool comes_back(const struct pm_unwind_site *site, const struct pm_stack_effect *call)
{
	struct pm_code_sweep sweep = pm_code_sweep_over(
		site, (struct pm_code_range){ call->target, SHORT_FUNCTION_SIZE });
	while (call->is_direct && pm_code_sweep_next(&sweep)) {
		if (sweep.effect.transfer != PM_TRANSFER_NONE &&
		    sweep.effect.transfer != PM_TRANSFER_BRANCH)
			return sweep.effect.transfer == PM_TRANSFER_RETURN;
	}
	return false;
}

static void pass_call(const struct pm_unwind_site *site, struct pm_stack_effect call,
		      struct path *path)
{
	const struct pm_register_layout *layout = site->layout;
	forget(path, ~(layout->callee_saved | UINT64_C(1) << layout->stack_pointer));
	if (comes_back(site, &call))
		return;
	path->last_call = path->registers[layout->stack_pointer];
	path->has_called = true;
}

/** A call may never return. What follows it is then another function, if the symbols tell. */
static bool is_past_function(const struct search *search, uint64_t elf_addr)
{
	return search->symbol && elf_addr == search->symbol->elf_addr + search->symbol->size;
}

static bool is_new_target(struct search *search, uint64_t elf_addr)
{
	for (size_t i = 0; i < search->target_count; i++) {
		if (search->targets[i] == elf_addr)
			return false;
	}
	if (search->target_count == MAX_TARGETS)
		return false;
	search->targets[search->target_count++] = elf_addr;
	return true;
}

static void postpone(struct search *search, const struct path *path, uint64_t elf_addr)
{
	if (search->waiting_count == MAX_WAITING_PATHS || !is_new_target(search, elf_addr))
		return;
	search->waiting[search->waiting_count] = *path;
	search->waiting[search->waiting_count++].elf_addr = elf_addr;
}

/** Paths without a call come first, as they cannot have run into another function. */
static struct path take_waiting(struct search *search)
{
	size_t best = search->waiting_count - 1;
	for (size_t i = 0; i < search->waiting_count; i++) {
		if (!search->waiting[i].has_called)
			best = i;
	}
	struct path path = search->waiting[best];
	search->waiting[best] = search->waiting[--search->waiting_count];
	return path;
}

/** True when @path arrives at a return, or at a tail call through the GOT. */
static bool follow(struct search *search, struct path *path)
{
	const struct pm_register_layout *layout = search->site->layout;
	while (search->steps++ < MAX_STEPS) {
		struct pm_stack_effect effect = pm_site_effect(search->site, path->elf_addr);
		if (!effect.size || effect.transfer == PM_TRANSFER_TRAP)
			return false;
		apply(layout, &effect, path);
		path->elf_addr += effect.size;
		if (effect.transfer == PM_TRANSFER_RETURN)
			return true;
		if (effect.transfer == PM_TRANSFER_BRANCH)
			postpone(search, path, effect.target);
		if (effect.transfer == PM_TRANSFER_CALL) {
			pass_call(search->site, effect, path);
			if (!is_past_function(search, path->elf_addr))
				postpone(search, path, path->elf_addr);
			return false;
		}
		if (effect.transfer == PM_TRANSFER_JUMP) {
			if (!effect.is_direct)
				return effect.is_through_table;
			if (!is_new_target(search, effect.target))
				return false;
			path->elf_addr = effect.target;
		}
	}
	return false;
}

static struct pm_cfi_rule rule_for(struct value value, unsigned number, struct value cfa)
{
	if (value.kind == LOADED && value.base == cfa.base)
		return (struct pm_cfi_rule){ PM_CFI_AT_OFFSET,
					     .offset = (int64_t)value.offset - cfa.offset };
	if (value.kind != SUM)
		return (struct pm_cfi_rule){ PM_CFI_UNDEFINED };
	if (value.base == number && !value.offset)
		return (struct pm_cfi_rule){ PM_CFI_UNCHANGED };
	return (struct pm_cfi_rule){ PM_CFI_IS_REGISTER, value.base, .offset = value.offset };
}

/**
 * A function that calls has a frame of whole multiples of the alignment. One that a path has
 * fallen into, past a call that never returns, seems to have only its return address.
 */
static bool is_plausible(const struct pm_register_layout *layout, const struct path *path,
			 struct value cfa)
{
	if (cfa.kind != SUM || (cfa.base == layout->stack_pointer && cfa.offset < 0))
		return false;
	return !path->has_called || path->last_call.kind != SUM ||
	       path->last_call.base != cfa.base ||
	       ((int64_t)cfa.offset - path->last_call.offset) % STACK_ALIGNMENT == 0;
}

static bool make_row(const struct pm_register_layout *layout, struct path *path,
		     struct pm_cfi_row *row)
{
	struct value cfa = path->registers[layout->stack_pointer];
	struct value link = path->registers[layout->return_address];
	if (!pm_layout_has_link_register(layout)) {
		link = load(path, cfa);
		cfa = add(cfa, layout->word_size);
	}
	if (!is_plausible(layout, path, cfa))
		return false;
	*row = (struct pm_cfi_row){ .cfa = { PM_CFI_IS_REGISTER, cfa.base, .offset = cfa.offset },
				    .return_column = layout->return_address };
	for (unsigned number = 0; number < PM_CFI_COLUMNS; number++) {
		if (layout->callee_saved >> number & 1)
			row->columns[number] = rule_for(path->registers[number], number, cfa);
	}
	row->columns[row->return_column] = rule_for(link, row->return_column, cfa);
	return row->columns[row->return_column].kind != PM_CFI_UNDEFINED;
}

bool pm_unwind_row_from_code(const struct pm_unwind_site *site, struct pm_cfi_row *out)
{
	struct search search = { site, pm_binary_symbol_at(site->binary, site->elf_addr) };
	struct path path = { 0 };
	for (uint8_t number = 0; number < PM_CFI_COLUMNS; number++)
		path.registers[number] = (struct value){ SUM, number };
	if (site->is_return_address)
		pass_call(site, pm_site_call_before(site, pm_site_next(site)), &path);
	if (!is_past_function(&search, pm_site_next(site)))
		postpone(&search, &path, pm_site_next(site));
	while (search.waiting_count) {
		path = take_waiting(&search);
		if (follow(&search, &path) && make_row(site->layout, &path, out))
			return true;
	}
	return false;
}
