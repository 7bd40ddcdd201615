#include "pgo/go_edges.h"

#include "base/text.h"

#define NO_NAME UINT32_MAX
#define WEIGHED_LOCATIONS 2

/** Adds @frame as a line that calls *@name, and then sets that to the frame's own function. */
static struct pm_error *add_frame(const struct pm_stack_profile *stacks,
				  const struct pm_line *frame, uint64_t count, uint32_t *name,
				  struct pm_compiler_profile *out)
{
	const struct pm_function *function = pm_stack_profile_function_at(stacks, frame->function);
	uint32_t callee = *name;
	*name = NO_NAME;
	if (!function->start_line ||
	    !pm_text_ends_with(pm_stack_profile_text(stacks, function->file), ".go"))
		return NULL;
	const struct pm_line_key key = { (frame->line - function->start_line) &
					 PM_MAX_LINE_OFFSET };
	uint32_t instance;
	uint32_t line;
	PM_TRY(pm_interner_add_string(&out->names, pm_stack_profile_text(stacks, function->name),
				      name));
	PM_TRY(pm_compiler_add_function(out, *name, &instance));
	PM_TRY(pm_compiler_add_line(out, instance, key, count, &line));
	return callee == NO_NAME ? NULL : pm_compiler_add_target(out, line, callee, count);
}

/** Go weighs only the calls in a stack's innermost locations. The rest still shows where lines are.
 */
struct pm_error *pm_go_edges(const struct pm_stack_profile *stacks, struct pm_compiler_profile *out)
{
	uint32_t event = pm_stack_profile_main_event(stacks);
	for (uint32_t id = 0; id < stacks->counts.count; id++) {
		const struct pm_profile_stack stack = pm_stack_profile_stack_at(stacks, id);
		uint32_t callee = NO_NAME;
		for (size_t i = 0, level = 0; stack.event == event && i < stack.depth; i++) {
			size_t count;
			const struct pm_line *frames = pm_stack_profile_lines_of(
				stacks, pm_stack_location(&stack, i), &count);
			for (size_t j = 0; j < count; j++, level++)
				PM_TRY(add_frame(stacks, &frames[j],
						 level && i < WEIGHED_LOCATIONS ?
							 stacks->counts.items[id].samples :
							 0,
						 &callee, out));
		}
	}
	return NULL;
}
