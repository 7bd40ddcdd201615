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
	const char *digits =
		pm_text_starts_with(object, "/tmp/perf-") ? object + strlen("/tmp/perf-") : "";
	uint64_t pid;
	if (pm_text_scan_u64(&digits, 10, &pid) && pm_text_equal(digits, ".map")) {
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
	/* Code without a file goes by the map file that would name it. */
	if (mapping && mapping->is_executable && !is_kernel_page(module->path))
		pm_buffer_printf(out, "/tmp/perf-%d.map", view->pid);
	else if (module)
		pm_module_put_object(module, out);
	else
		pm_buffer_text(out, "[unknown]");
}

static struct pm_error *need_symbolizer(struct pm_namer *namer)
{
	if (!namer->symbolizer) {
		PM_TRY(pm_symbolizer_new(namer->binaries, &namer->symbolizer));
		pm_symbolizer_set_style(namer->symbolizer, PM_NAMES_BRIEF);
	}
	return NULL;
}

struct pm_error *pm_namer_name(struct pm_namer *namer, const struct pm_view *view,
			       const struct pm_frame *frame, struct pm_frame_name *out)
{
	/* Lookups are one byte back from every return address, but a recorded one shows as it is.
	 */
	bool is_past_lookup = frame->is_return_address && !frame->is_unwound;
	*out = (struct pm_frame_name){ .vaddr = frame->vaddr - frame->is_return_address +
						is_past_lookup };
	bool has_file = frame->module && !frame->code && !pm_module_is_kernel(frame->module);
	out->offset = has_file ? frame->offset + is_past_lookup : out->vaddr;
	namer->object.size = 0;
	put_object(view, frame, &namer->object);
	out->object = pm_buffer_string(&namer->object);
	if (frame->code) {
		out->symbol = frame->code->name;
		out->distance = out->vaddr - frame->code->start_vaddr;
	} else if (frame->module) {
		struct pm_name name;
		PM_TRY(need_symbolizer(namer));
		PM_TRY(pm_symbolizer_name(namer->symbolizer, frame->module, frame->offset, &name));
		out->symbol = namer->naming.keeps_mangled ? name.system_name : name.name;
		out->distance = name.distance + is_past_lookup;
	}
	return pm_buffer_check(&namer->object);
}

struct pm_error *pm_namer_name_data(struct pm_namer *namer, const struct pm_view *view,
				    const struct pm_frame *frame, struct pm_frame_name *out)
{
	PM_TRY(pm_namer_name(namer, view, frame, out));
	const struct pm_mapping *mapping =
		out->symbol || !frame->module ? NULL : pm_space_find(view->user, frame->vaddr);
	/* Zeroed variables go on in anonymous memory behind the file's last page. */
	if (mapping && mapping->module->kind == PM_MODULE_ANONYMOUS)
		mapping = pm_space_find(view->user, mapping->start_vaddr - 1);
	if (!mapping || mapping->module->kind != PM_MODULE_FILE)
		return NULL;
	struct pm_found_binary found;
	const struct pm_symbol *variable = NULL;
	PM_TRY(pm_binaries_find(namer->binaries, mapping->module, &found));
	if (found.binary)
		PM_TRY(pm_variables_find(&namer->variables, found.binary,
					 pm_mapping_offset(mapping, frame->vaddr), &variable,
					 &out->distance));
	if (!variable)
		return NULL;
	out->symbol = variable->name;
	PM_TRY(need_symbolizer(namer));
	return namer->naming.keeps_mangled ?
		       NULL :
		       pm_symbolizer_demangle(namer->symbolizer, variable->name, &out->symbol);
}

static struct pm_error *find_jit_source(struct pm_namer *namer, const struct pm_frame *frame,
					const struct pm_source_stack **out)
{
	const struct pm_jit_line *line = pm_frame_code_line(frame);
	if (!line)
		return NULL;
	if (!namer->jit_source)
		PM_TRY_ALLOC(namer->jit_source = calloc(1, sizeof(*namer->jit_source)));
	namer->jit_source->depth = 1;
	namer->jit_source->frames[0] = (struct pm_source_frame){ .name = frame->code->name,
								 .file = line->file,
								 .declaration_file = "",
								 .line = line->line };
	*out = namer->jit_source;
	return NULL;
}

struct pm_error *pm_namer_source(struct pm_namer *namer, const struct pm_frame *frame,
				 const struct pm_source_stack **out)
{
	const struct pm_source_stack *stack = NULL;
	if (frame->code) {
		PM_TRY(find_jit_source(namer, frame, &stack));
	} else if (frame->module) {
		PM_TRY(need_symbolizer(namer));
		PM_TRY(pm_symbolizer_source(namer->symbolizer, frame->module, frame->offset,
					    &stack));
	}
	*out = stack && stack->depth ? stack : NULL;
	return NULL;
}

struct pm_error *pm_namer_inlined(struct pm_namer *namer, const struct pm_source_frame *source,
				  const char **out)
{
	*out = *source->name ? source->name : "??";
	return namer->naming.keeps_mangled ? NULL :
					     pm_symbolizer_demangle(namer->symbolizer, *out, out);
}

void pm_namer_put_line(const struct pm_namer *namer, const struct pm_frame_name *name,
		       const struct pm_source_frame *source, struct pm_buffer *out)
{
	if (source && *source->file)
		pm_buffer_printf(out, "%s:%u",
				 namer->naming.has_full_source_paths ?
					 source->file :
					 pm_text_base_name(source->file),
				 source->line);
	else
		pm_buffer_printf(out, "%s[%llx]", pm_text_base_name(name->object),
				 (unsigned long long)name->offset);
}

const char *pm_namer_kernel_function(struct pm_namer *namer, const struct pm_item *item,
				     uint64_t vaddr, uint64_t *out_start_vaddr)
{
	struct pm_frame frame;
	struct pm_frame_name name;
	PM_AUTO(pm_error) error = pm_item_place(
		item, vaddr, item->view->is_guest ? PM_MODE_GUEST_KERNEL : PM_MODE_KERNEL, &frame);
	if (!error)
		error = pm_namer_name(namer, item->view, &frame, &name);
	if (error)
		return NULL;
	*out_start_vaddr = vaddr - name.distance;
	return name.symbol;
}

void pm_namer_fini(struct pm_namer *namer)
{
	pm_symbolizer_free(namer->symbolizer);
	pm_variables_fini(&namer->variables);
	pm_buffer_fini(&namer->object);
	free(namer->jit_source);
}
