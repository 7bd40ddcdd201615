#include "object/build_tree.h"

#include "base/text.h"
#include "object/search/search.h"

static bool lies_in(const char *folder, const char *path)
{
	PM_AUTO_FREE char *real_folder = realpath(folder, NULL);
	PM_AUTO_FREE char *real_path = realpath(path, NULL);
	const char *rest = real_path ? real_path : path;
	return real_folder && pm_text_skip(&rest, real_folder) && (*rest == '/' || !real_folder[1]);
}

struct pm_error *pm_build_tree_holds(const char *folder, struct pm_binaries *binaries,
				     const struct pm_module *module, bool *out)
{
	struct pm_search *search = pm_binaries_search(binaries);
	PM_SCOPED(pm_paths) copies = { 0 };
	*out = lies_in(folder, module->path);
	if (*out)
		return NULL;
	pm_search_add_scanned_paths(search, &module->build_id, &copies);
	if (!module->build_id.size)
		pm_search_add_folder_paths(search, module->path, "", &copies);
	PM_TRY_ALLOC(!copies.failed);
	PM_VECTOR_EACH(path, &copies.list) {
		struct pm_binary *copy = NULL;
		if (lies_in(folder, *path))
			pm_search_pass_over(search, pm_binaries_open(binaries, *path, &copy));
		if (!copy)
			continue;
		const struct pm_build_id id = pm_binary_id(copy);
		*out |= !module->build_id.size || pm_build_id_matches(&id, &module->build_id);
	}
	return NULL;
}

struct pm_error *pm_build_tree_list(const char *folder, struct pm_binaries *binaries,
				    pm_binary_list *out)
{
	struct pm_search *search = pm_binaries_search(binaries);
	pm_search_scan(search);
	PM_VECTOR_EACH(file, &search->scanned_files) {
		const char *rest = file->path;
		struct pm_binary *binary = NULL;
		if (pm_text_skip(&rest, folder) && *rest == '/')
			pm_search_pass_over(search,
					    pm_binaries_open(binaries, file->path, &binary));
		if (binary && !pm_binary_facts(binary)->is_relocatable)
			PM_TRY(PM_VECTOR_PUSH(out, binary));
	}
	return pm_binaries_check(binaries);
}
