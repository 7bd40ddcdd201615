#include "resolve/module_files.h"

struct pm_error *pm_module_files_open(struct pm_module_files *files, const struct pm_module *module)
{
	if (module->index >= files->by_module.count)
		PM_TRY(PM_VECTOR_RESIZE(&files->by_module, module->index + 1));
	struct pm_module_file *file = &files->by_module.items[module->index];
	struct pm_found_binary found = { 0 };
	file->is_open = true;
	if (module->kind == PM_MODULE_FILE || module->kind == PM_MODULE_VDSO)
		PM_TRY(pm_binaries_find(files->binaries, module, &found));
	if (!found.binary)
		return NULL;
	PM_TRY(pm_cfi_new(found.binary, &file->cfi));
	file->binary = found.binary;
	return file->closings < PM_MAX_UNLOADINGS ?
		       PM_VECTOR_PUSH(&files->to_close, module->index) :
		       NULL;
}

static void close_file(struct pm_module_files *files, struct pm_module_file *file)
{
	pm_cfi_free(file->cfi);
	pm_binaries_give_back(files->binaries, file->binary);
	*file = (struct pm_module_file){ .closings = file->closings + 1 };
}

void pm_module_files_close_some(struct pm_module_files *files)
{
	PM_VECTOR_EACH(index, &files->to_close)
		close_file(files, &files->by_module.items[*index]);
	files->to_close.count = 0;
}

void pm_module_files_fini(struct pm_module_files *files)
{
	PM_VECTOR_EACH(file, &files->by_module)
		close_file(files, file);
	PM_VECTOR_FINI(&files->by_module);
	PM_VECTOR_FINI(&files->to_close);
}
