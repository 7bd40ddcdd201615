/* The samples of one event, sorted into the functions whose own code they fell in. */
#ifndef PM_INSPECT_ANNOTATE_FUNCTIONS_H
#define PM_INSPECT_ANNOTATE_FUNCTIONS_H

#include "profile/stacks.h"
#include "resolve/namer.h"

/** The samples at one location. */
struct pm_hit {
	uint32_t function; /* for sorting */
	uint32_t location;
	uint64_t address; /* link-time; without a binary, the offset into the module */
	struct pm_stack_count count;
};

struct pm_sampled_function {
	const char *name;
	const char *system_name;
	const char *object;
	const struct pm_module *module;
	struct pm_binary *binary; /* NULL where there is none, or it may be another build */
	uint64_t bias;		  /* an address minus its offset into the module */
	uint64_t start_elf_addr;
	uint64_t size; /* 0 when its extent is unknown */
	struct pm_stack_count count;
	const struct pm_hit *hits; /* by address */
	size_t hit_count;
};

/** Set the first group of fields, and zero the rest. */
struct pm_sampled_functions {
	const struct pm_stack_profile *profile;
	uint32_t event;
	struct pm_namer namer;

	PM_VECTOR(struct pm_sampled_function) list; /* the hottest first */
	PM_VECTOR(struct pm_hit) hits;
	struct pm_stack_count total;
	struct pm_interner keys;
	struct pm_map unwind_tables; /* by binary */
	struct pm_arena arena;
};

struct pm_error *pm_sampled_functions_find(struct pm_sampled_functions *functions);
void pm_sampled_functions_fini(struct pm_sampled_functions *functions);

/** Whether @function is called @name in any spelling, or has samples in inlined code that is. */
struct pm_error *pm_sampled_function_is_called(struct pm_sampled_functions *functions,
					       const struct pm_sampled_function *function,
					       const char *name, bool or_inlined, bool *out);

static inline struct pm_frame pm_sampled_function_frame(const struct pm_sampled_function *function,
							uint64_t address)
{
	return (struct pm_frame){ .module = function->module, .offset = address - function->bias };
}

#endif
