#include "trace/code.h"

#include "base/bisect.h"
#include "object/elf/file.h"
#include "object/search/search.h"

const struct pm_module pm_replaced_code = { .kind = PM_MODULE_ANONYMOUS, .path = "" };

struct pm_known_module {
	bool is_known;
	struct pm_found_binary found;
};

void pm_code_reader_fini(struct pm_code_reader *reader)
{
	pm_error_free(reader->error);
	PM_VECTOR_FINI(&reader->modules);
	PM_VECTOR_FINI(&reader->near_pokes);
}

static void keep_error(struct pm_code_reader *reader, struct pm_error *error)
{
	reader->error = pm_error_first(reader->error, error);
}

/** The generation that held when the code may first have run. */
static const struct pm_generation *first_generation(const struct pm_trace_context *context)
{
	const struct pm_generation *generation = context->generation;
	while (generation && generation->earlier && generation->since > context->since)
		generation = generation->earlier;
	return generation;
}

uint64_t pm_code_key(const struct pm_trace_context *context)
{
	const struct pm_generation *last = context->generation;
	uint64_t generations = last ? last->serial << 32 | first_generation(context)->serial : 0;
	return pm_hash_pair(generations, (uint64_t)context->machine_pid << 32 | context->pokes);
}

/** Without a clock, code that was replaced while the trace was written could be either. */
static bool was_replaced(const struct pm_trace_context *context, const struct pm_mapping *mapping,
			 uint64_t vaddr)
{
	const struct pm_generation *first = first_generation(context);
	for (const struct pm_generation *each = context->generation; each != first;) {
		each = each->earlier;
		const struct pm_mapping *old = pm_space_find(each->space, vaddr);
		if (old && pm_code_is_replaced(old, mapping, vaddr))
			return true;
	}
	return false;
}

bool pm_code_was_replaced(const struct pm_trace_context *context, uint64_t vaddr)
{
	const struct pm_generation *last = context->generation;
	return last != first_generation(context) &&
	       was_replaced(context, pm_space_find(last->space, vaddr), vaddr);
}

static struct pm_error *find_binary(struct pm_code_reader *reader, const struct pm_module *module,
				    struct pm_found_binary *out)
{
	if (module->index >= reader->modules.count)
		PM_TRY(PM_VECTOR_RESIZE(&reader->modules, (size_t)module->index + 1));
	struct pm_known_module *known = &reader->modules.items[module->index];
	if (!known->is_known)
		PM_TRY(pm_binaries_find(reader->source->request.binaries, module, &known->found));
	known->is_known = true;
	*out = known->found;
	return NULL;
}

static void open_mapping(struct pm_code_reader *reader, const struct pm_mapping *mapping,
			 uint64_t vaddr)
{
	struct pm_code_window *window = &reader->window;
	struct pm_found_binary found = { 0 };
	struct pm_section code;
	if (mapping->module->kind >= PM_MODULE_KERNEL_CODE)
		return;
	keep_error(reader, find_binary(reader, mapping->module, &found));
	if (!found.binary ||
	    !pm_binary_module_address(found.binary, mapping->module,
				      pm_mapping_offset(mapping, vaddr), &window->elf_addr) ||
	    !pm_binary_bytes_at(found.binary, window->elf_addr, &code))
		return;
	window->size = PM_MIN(code.size, mapping->end_vaddr - vaddr);
	window->bytes = code.bytes;
	window->binary = found.binary;
	window->is_unverified = found.match != PM_MATCH_BY_BUILD_ID || window->is_kernel;
}

static void open_image(struct pm_code_reader *reader, const struct pm_elf_file *image,
		       uint64_t vaddr)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const GElf_Phdr *segment = &image->segments[i];
		if (segment->p_type != PT_LOAD || vaddr - segment->p_vaddr >= segment->p_filesz ||
		    !pm_elf_file_holds(image, segment->p_offset, segment->p_filesz))
			continue;
		keep_error(reader, pm_elf_file_bytes(image, segment->p_offset, segment->p_filesz,
						     &reader->window.bytes));
		reader->window.start_vaddr = segment->p_vaddr;
		reader->window.size = reader->window.bytes ? segment->p_filesz : 0;
		return;
	}
}

/** A kernel patches itself as it boots, so its file is used only if the user names that. */
static bool is_kernel_named(const struct pm_trace_source *source, bool is_guest)
{
	const struct pm_search_options *search =
		&pm_binaries_search(source->request.binaries)->options;
	return search->binary_count || (is_guest ? search->guest_vmlinux : search->vmlinux);
}

static void open_kernel(struct pm_code_reader *reader, const struct pm_trace_context *context,
			uint64_t vaddr)
{
	const struct pm_trace_source *source = reader->source;
	const struct pm_elf_file *image =
		pm_map_pointer(&source->kernel_images, context->machine_pid);
	const struct pm_mapping *mapping =
		pm_space_find(pm_history_kernel(&source->history, context->machine_pid), vaddr);
	reader->window.is_kernel = true;
	reader->window.module = mapping ? mapping->module : NULL;
	if (image)
		open_image(reader, image, vaddr);
	else if (mapping && is_kernel_named(source, context->thread.is_guest))
		open_mapping(reader, mapping, vaddr);
}

const struct pm_code_window *pm_code_window(struct pm_code_reader *reader,
					    const struct pm_trace_context *context, uint64_t vaddr)
{
	struct pm_code_window *window = &reader->window;
	uint64_t key = pm_code_key(context);
	if (key == reader->key && vaddr - window->start_vaddr < window->size)
		return window;
	reader->key = key;
	*window = (struct pm_code_window){ .start_vaddr = vaddr };
	const struct pm_generation *generation = context->generation;
	const struct pm_mapping *mapping =
		generation ? pm_space_find(generation->space, vaddr) : NULL;
	if (mapping) {
		window->module =
			was_replaced(context, mapping, vaddr) ? &pm_replaced_code : mapping->module;
		if (window->module == mapping->module) {
			window->mapped_at = pm_generation_mapped_at(generation, vaddr);
			open_mapping(reader, mapping, vaddr);
		}
	} else if (pm_vaddr_is_kernel(reader->source->request.origin->architecture, vaddr)) {
		open_kernel(reader, context, vaddr);
	} else if (generation && was_replaced(context, NULL, vaddr)) {
		window->module = &pm_replaced_code;
	}
	return window;
}

static void overlay(uint8_t *bytes, uint64_t vaddr, size_t size, const uint8_t *patch,
		    uint64_t patch_vaddr, size_t patch_size)
{
	if (patch_vaddr - vaddr >= size && vaddr - patch_vaddr >= patch_size)
		return;
	uint64_t start = PM_MAX(vaddr, patch_vaddr);
	memcpy(bytes + (start - vaddr), patch + (start - patch_vaddr),
	       PM_MIN(size - (start - vaddr), patch_size - (start - patch_vaddr)));
}

static int compare_indexes(const void *left, const void *right)
{
	return PM_COMPARE(*(const size_t *)left, *(const size_t *)right);
}

/** Lists in the reader the changes that may touch @size bytes at @vaddr, the earliest first. */
static struct pm_error *find_pokes(struct pm_code_reader *reader, uint32_t machine_pid,
				   uint64_t vaddr, size_t size)
{
	const struct pm_history *history = &reader->source->history;
	const struct pm_poked_place *places = history->poked_places.items;
	reader->near_pokes.count = 0;
	for (size_t end =
		     PM_COUNT_UP_TO(places, history->poked_places.count, vaddr, vaddr + size - 1);
	     end && pm_saturating_add(places[end - 1].vaddr, history->largest_poke) > vaddr;
	     end--) {
		if (history->pokes.items[places[end - 1].poke].machine_pid == machine_pid)
			PM_TRY(PM_VECTOR_PUSH(&reader->near_pokes, places[end - 1].poke));
	}
	PM_VECTOR_SORT(&reader->near_pokes, compare_indexes);
	return NULL;
}

/** Whenever the kernel was copied: later changes are undone, and earlier ones made. */
static void apply_pokes(struct pm_code_reader *reader, const struct pm_trace_context *context,
			uint64_t vaddr, uint8_t *bytes, size_t size)
{
	const struct pm_text_poke *pokes = reader->source->history.pokes.items;
	keep_error(reader, find_pokes(reader, context->machine_pid, vaddr, size));
	const size_t *near = reader->near_pokes.items;
	size_t made = reader->near_pokes.count;
	for (; made && near[made - 1] >= context->pokes; made--) {
		const struct pm_text_poke *poke = &pokes[near[made - 1]];
		overlay(bytes, vaddr, size, poke->bytes, poke->vaddr, poke->old_size);
	}
	for (size_t i = 0; i < made; i++) {
		const struct pm_text_poke *poke = &pokes[near[i]];
		overlay(bytes, vaddr, size, poke->bytes + poke->old_size, poke->vaddr,
			poke->new_size);
	}
}

size_t pm_code_read(struct pm_code_reader *reader, const struct pm_trace_context *context,
		    uint64_t vaddr, uint8_t *bytes, size_t size)
{
	size_t done = 0;
	size = PM_MIN(size, UINT64_MAX - vaddr);
	while (done < size) {
		const struct pm_code_window *window = pm_code_window(reader, context, vaddr + done);
		if (!window->size)
			break;
		uint64_t into = vaddr + done - window->start_vaddr;
		size_t part = PM_MIN(size - done, window->size - into);
		memcpy(bytes + done, window->bytes + into, part);
		if (window->is_kernel)
			apply_pokes(reader, context, vaddr + done, bytes + done, part);
		done += part;
	}
	return done;
}
