#include "pgo/count_script.h"

#include "base/map.h"
#include "base/text.h"
#include "format/branch_script.h"
#include "pipeline/branch_counter.h"

#include <endian.h>

#define KERNEL_PREFIX "[kernel.kallsyms]"

struct script {
	struct pm_branch_tally *tally;
	struct pm_branch_counter *counter;
	struct pm_arena arena; /* for modules, which may not move */
	struct pm_interner module_keys;
	PM_VECTOR(struct pm_module *) modules;
	struct pm_map spaces; /* by pid; that of 0 has the mappings of every process */
	struct pm_space *kernel;
	struct pm_view view;
	PM_VECTOR(uint64_t) words;
};

static void script_fini(struct script *script)
{
	pm_branch_counter_free(script->counter);
	pm_branch_tally_free(script->tally);
	PM_MAP_EACH(entry, &script->spaces)
		pm_space_release(entry->pointer);
	pm_map_fini(&script->spaces);
	pm_space_release(script->kernel);
	pm_interner_fini(&script->module_keys);
	PM_VECTOR_FINI(&script->modules);
	PM_VECTOR_FINI(&script->words);
	pm_arena_fini(&script->arena);
}

static struct pm_error *find_module(struct script *script, const struct pm_module *wanted,
				    const struct pm_module **out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_bytes(&key, wanted->path, strlen(wanted->path) + 1);
	pm_buffer_bytes(&key, wanted->build_id.bytes, wanted->build_id.size);
	PM_TRY(pm_buffer_check(&key));
	uint32_t index;
	PM_TRY(pm_interner_add(&script->module_keys, key.data, key.size, &index));
	if (index == script->modules.count) {
		struct pm_module *module = pm_arena_copy(&script->arena, wanted, sizeof(*wanted));
		PM_TRY_ALLOC(module);
		module->path = pm_interner_string(&script->module_keys, index);
		module->index = index;
		PM_TRY(PM_VECTOR_PUSH(&script->modules, module));
	}
	*out = script->modules.items[index];
	return NULL;
}

static struct pm_error *map_in(struct script *script, uint64_t pid,
			       const struct pm_mapping *mapping)
{
	struct pm_map_entry *entry = pm_map_entry(&script->spaces, pid);
	PM_TRY_ALLOC(entry);
	struct pm_space *space = entry->pointer;
	struct pm_error *error = pm_space_map(&space, mapping);
	entry->pointer = space;
	return error;
}

/** A kernel's mapping has the address of the symbol in its name where a file's has its offset. */
static void describe_kernel(struct pm_module *module, struct pm_mapping *mapping)
{
	module->kind = PM_MODULE_KERNEL_MODULE;
	module->base_vaddr = mapping->start_vaddr;
	if (pm_text_starts_with(module->path, KERNEL_PREFIX)) {
		module->kind = PM_MODULE_KERNEL;
		module->base_vaddr = mapping->offset ? mapping->offset : mapping->start_vaddr;
		mapping->start_vaddr = PM_MAX(mapping->start_vaddr, module->base_vaddr);
	}
	mapping->offset = mapping->start_vaddr - module->base_vaddr;
	module->end_offset = mapping->end_vaddr - module->base_vaddr;
}

static struct pm_error *add_mapping(void *context, const struct pm_script_mapping *parsed)
{
	struct script *script = context;
	struct pm_module module = { .path = parsed->path, .build_id = parsed->build_id };
	struct pm_mapping mapping = { .start_vaddr = parsed->start_vaddr,
				      .end_vaddr = parsed->end_vaddr,
				      .offset = parsed->offset,
				      .is_executable = true };
	if (parsed->is_kernel)
		describe_kernel(&module, &mapping);
	else if (*module.path == '[' || pm_text_starts_with(module.path, "//"))
		module.kind = PM_MODULE_ANONYMOUS;
	if (mapping.end_vaddr <= mapping.start_vaddr)
		return NULL;
	PM_TRY(find_module(script, &module, &mapping.module));
	script->view.serial++;
	if (parsed->is_kernel)
		return pm_space_map(&script->kernel, &mapping);
	PM_TRY(map_in(script, parsed->pid, &mapping));
	return map_in(script, 0, &mapping);
}

static struct pm_error *choose_space(struct script *script, uint64_t pid)
{
	if (!script->modules.count) {
		struct pm_mapping all = { .end_vaddr = UINT64_MAX, .is_executable = true };
		PM_TRY(find_module(script,
				   &(struct pm_module){ .path = "", .kind = PM_MODULE_ANONYMOUS },
				   &all.module));
		PM_TRY(pm_space_map(&script->kernel, &all));
	}
	/* A forked process has no mapping lines of its own. */
	struct pm_space *space = pm_map_pointer(&script->spaces, pid);
	space = space ? space : pm_map_pointer(&script->spaces, 0);
	script->view.serial += space != script->view.user;
	script->view.user = space;
	script->view.kernel = script->kernel;
	return NULL;
}

static struct pm_error *add_sample(void *context, const struct pm_script_branch_sample *parsed)
{
	struct script *script = context;
	PM_TRY(PM_VECTOR_RESIZE(&script->words, 3 * parsed->branches.count));
	uint64_t *word = script->words.items;
	PM_VECTOR_EACH(branch, &parsed->branches) {
		*word++ = htole64(branch->from_vaddr);
		*word++ = htole64(branch->to_vaddr);
		*word++ = htole64((branch->is_mispredicted ? PM_BRANCH_MISPREDICTED : 0) |
				  (uint64_t)branch->is_wrong_path << PM_BRANCH_SPECULATION_SHIFT);
	}
	const struct pm_sample sample = {
		.mode = PM_MODE_USER,
		.ip = parsed->ip,
		.branches = { (const uint8_t *)script->words.items, script->words.count,
			      PM_HOST_IS_BIG_ENDIAN },
	};
	PM_TRY(choose_space(script, parsed->pid));
	pm_branch_counter_set_weight(script->counter, parsed->count);
	return pm_branch_counter_add(script->counter, &script->view, &sample, true);
}

struct pm_error *pm_count_branch_script(struct pm_input *input, uint64_t repeat_stride,
					unsigned jobs, struct pm_notes *notes, uint64_t weight,
					struct pm_branch_profile *sum)
{
	PM_SCOPED(script) script = { .view.serial = 1 };
	PM_TRY(pm_branch_tally_new(&script.tally));
	PM_TRY(pm_branch_counter_new(script.tally, repeat_stride, &script.counter));
	const struct pm_branch_script_visitor visitor = { &script, add_mapping, add_sample };
	PM_TRY(pm_branch_script_read(input, notes, &visitor));
	PM_TRY(pm_branch_counter_flush(script.counter, jobs));
	return pm_branch_tally_finish(script.tally, NULL, false, notes, weight, sum);
}
