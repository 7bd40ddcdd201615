#include "inspect/frame_names.h"

#include "base/text.h"

void pm_module_put_object(const struct pm_module *module, struct pm_buffer *out)
{
	bool has_no_object = module->kind == PM_MODULE_UNMAPPED || module->kind == PM_MODULE_MARKER;
	/* perf learns a kernel module's path from the table of build ids. */
	if (module->kind == PM_MODULE_KERNEL_MODULE && !module->build_id.size)
		pm_object_put_short_name(module->path, true, out);
	else if (module->kind != PM_MODULE_KERNEL)
		pm_buffer_text(out, has_no_object ? "[unknown]" : module->path);
	else if (module->is_guest && module->machine_pid)
		pm_buffer_printf(out, "[guest.kernel.kallsyms.%u]", module->machine_pid);
	else
		pm_buffer_text(out,
			       module->is_guest ? "[guest.kernel.kallsyms]" : "[kernel.kallsyms]");
}

void pm_object_put_short_name(const char *object, bool is_kernel, struct pm_buffer *out)
{
	const char *name = pm_text_base_name(object);
	const char *ending = is_kernel && *name != '[' ? strstr(name, ".ko") : NULL;
	const char *digits = object;
	uint64_t pid;
	if (pm_text_skip(&digits, "/tmp/perf-") && pm_text_scan_u64(&digits, 10, &pid) &&
	    pm_text_equal(digits, ".map")) {
		pm_buffer_printf(out, "[JIT] tid %llu", (unsigned long long)pid);
		return;
	}
	if (!ending) {
		pm_buffer_text(out, *object == '[' ? object : name);
		return;
	}
	pm_buffer_char(out, '[');
	for (; name < ending; name++)
		pm_buffer_char(out, *name == '-' ? '_' : *name);
	pm_buffer_char(out, ']');
}

/** Pages of code that the kernel puts into a process. */
static bool is_kernel_page(const char *path)
{
	return *path == '[' && !pm_text_starts_with(path, "[anon") &&
	       !pm_text_starts_with(path, "[stack") && !pm_text_equal(path, "[heap]");
}

static void put_object(const struct pm_view *view, const struct pm_frame *frame,
		       struct pm_buffer *out)
{
	const struct pm_module *module = frame->code ? frame->code->module : frame->module;
	const struct pm_mapping *mapping = NULL;
	if (!frame->code && module && module->kind == PM_MODULE_ANONYMOUS)
		mapping = pm_space_find(view->user, frame->vaddr - frame->is_return_address);
	/* perf takes code without a file for a JIT's, and shows the map file of that JIT. */
	if (mapping && mapping->is_executable && !is_kernel_page(module->path))
		pm_buffer_printf(out, "/tmp/perf-%d.map", view->pid);
	else if (module)
		pm_module_put_object(module, out);
	else
		pm_buffer_text(out, "[unknown]");
}

struct pm_perf_namer pm_perf_namer(struct pm_binaries *binaries, const struct pm_naming *naming)
{
	return (struct pm_perf_namer){
		.namer = { binaries,
			   naming->keeps_mangled ? PM_NAMING_PERF_MANGLED : PM_NAMING_PERF },
	};
}

static void set_symbol(const struct pm_inline_frame *function, struct pm_frame_name *name)
{
	name->symbol = function->name;
	name->mangled = function->system_name != function->name ? function->system_name : NULL;
}

void pm_perf_namer_select(const struct pm_perf_namer *perf, size_t level,
			  struct pm_frame_name *name)
{
	const struct pm_inline_frame *function = &perf->stack.frames[level];
	set_symbol(function, name);
	name->file = *function->file ? function->file : NULL;
	name->line = function->line;
	name->is_inlined = level + 1 < perf->stack.depth;
}

struct pm_error *pm_perf_namer_name(struct pm_perf_namer *perf, const struct pm_frame *frame,
				    unsigned details, struct pm_frame_name *out)
{
	PM_TRY(pm_namer_name(&perf->namer, frame, details, &perf->stack));
	perf->object.size = 0;
	put_object(perf->item->view, frame, &perf->object);
	/* A return address is looked up one byte back, but perf shows a recorded one as it is. */
	bool is_past_lookup = frame->is_return_address && !frame->is_unwound;
	uint64_t vaddr = frame->vaddr - frame->is_return_address + is_past_lookup;
	bool has_file = frame->module && !frame->code && !pm_module_is_kernel(frame->module);
	*out = (struct pm_frame_name){
		.object = pm_buffer_string(&perf->object),
		.vaddr = vaddr,
		.distance = perf->stack.distance + is_past_lookup,
		.offset = has_file ? frame->offset + is_past_lookup : vaddr,
		.is_mapped = frame->module || frame->code,
	};
	pm_perf_namer_select(perf, 0, out);
	set_symbol(pm_outermost(&perf->stack), out);
	out->is_inlined = false;
	return pm_buffer_check(&perf->object);
}

struct pm_error *pm_perf_namer_add_variable(struct pm_perf_namer *perf,
					    const struct pm_frame *frame,
					    struct pm_frame_name *name)
{
	const struct pm_view *view = perf->item->view;
	const struct pm_mapping *mapping =
		name->symbol || !frame->module ? NULL : pm_space_find(view->user, frame->vaddr);
	/* Zeroed variables go on in anonymous memory behind the file's last page. */
	if (mapping && mapping->module->kind == PM_MODULE_ANONYMOUS)
		mapping = pm_space_find(view->user, mapping->start_vaddr - 1);
	if (!mapping || mapping->module->kind != PM_MODULE_FILE)
		return NULL;
	struct pm_found_binary found;
	const struct pm_symbol *variable = NULL;
	PM_TRY(pm_binaries_find(perf->namer.binaries, mapping->module, &found));
	if (found.binary)
		PM_TRY(pm_variables_find(&perf->variables, found.binary,
					 pm_mapping_offset(mapping, frame->vaddr), &variable,
					 &name->distance));
	return variable ? pm_namer_spell(&perf->namer, variable->name, &name->symbol) : NULL;
}

const char *pm_perf_namer_kernel_function(void *context, uint64_t vaddr, uint64_t *out_start_vaddr)
{
	struct pm_perf_namer *perf = context;
	const struct pm_item *item = perf->item;
	struct pm_frame frame;
	struct pm_inline_stack stack;
	PM_AUTO(pm_error) error = pm_item_place(
		item, vaddr, item->view->is_guest ? PM_MODE_GUEST_KERNEL : PM_MODE_KERNEL, &frame);
	if (!error)
		error = pm_namer_name(&perf->namer, &frame, PM_DETAIL_NONE, &stack);
	if (error)
		return NULL;
	*out_start_vaddr = vaddr - stack.distance;
	return stack.frames->name;
}

void pm_perf_namer_fini(struct pm_perf_namer *perf)
{
	pm_namer_fini(&perf->namer);
	pm_variables_fini(&perf->variables);
	pm_buffer_fini(&perf->object);
}
