#include "object/binaries.h"
#include "base/parallel.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/map.h"
#include "base/text.h"
#include "object/binary_parts.h"

#include <unistd.h>

#define MAX_IDLE_KERNEL_LISTS 4

struct pm_binaries {
	struct pm_search search;

	pthread_mutex_t lock;
	struct pm_interner identities;		   /* of the modules asked about */
	PM_VECTOR(struct pm_found_binary) answers; /* by identity */
	struct pm_interner files;		   /* size, build id and path */
	PM_VECTOR(struct pm_binary *) binaries;	   /* by file */
	PM_VECTOR(struct pm_binary *) named;	   /* --binary */
	struct pm_map first_files;		   /* by the hash of a build: its binary */
	struct pm_loans loans;

	pthread_mutex_t kernel_lock;
	struct pm_kallsyms_cache kallsyms;
};

static struct pm_error *find_twin(struct pm_binaries *binaries, struct pm_binary *binary)
{
	const struct pm_build_id *id = &binary->file->facts.build_id;
	if (!id->size || binary->file->is_debug_only)
		return NULL;
	struct pm_map_entry *first = pm_map_entry(
		&binaries->first_files,
		pm_hash_pair(pm_hash_bytes(id->bytes, id->size), binary->file->image_size));
	PM_TRY_ALLOC(first);
	struct pm_binary *twin = first->pointer;
	if (!twin || !twin->file) {
		first->pointer = binary;
		return NULL;
	}
	binary->twin = twin;
	return NULL;
}

/** The binary of *@file, which is taken over unless the set already has that file. */
static struct pm_error *share(struct pm_binaries *binaries, struct pm_elf_file **file,
			      struct pm_binary **out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_le64(&key, (*file)->image_size);
	pm_buffer_bytes(&key, &(*file)->facts.build_id, sizeof(struct pm_build_id));
	pm_buffer_text(&key, (*file)->facts.path);
	PM_TRY(pm_buffer_check(&key));
	uint32_t id;
	PM_TRY(pm_interner_add(&binaries->files, key.data, key.size, &id));
	PM_TRY(PM_VECTOR_RESIZE(&binaries->binaries, pm_interner_count(&binaries->files)));
	bool is_new = !binaries->binaries.items[id];
	if (is_new)
		PM_TRY(pm_binary_new(&binaries->search, &binaries->binaries.items[id]));
	*out = binaries->binaries.items[id];
	if (!(*out)->file)
		(*out)->file = PM_MOVE(*file);
	return is_new ? find_twin(binaries, *out) : NULL;
}

static struct pm_error *share_for_good(struct pm_binaries *binaries, struct pm_elf_file **file,
				       struct pm_binary **out)
{
	PM_TRY(share(binaries, file, out));
	pm_loans_lend(&binaries->loans, *out);
	return NULL;
}

struct pm_error *pm_binaries_open(struct pm_binaries *binaries, const char *path,
				  struct pm_binary **out)
{
	PM_AUTO(pm_elf_file) file = NULL;
	PM_TRY(pm_elf_file_open(path, pm_search_holding(&binaries->search), &file));
	return PM_LOCKED(&binaries->lock, share_for_good(binaries, &file, out));
}

static struct pm_error *check_vmlinux(struct pm_binaries *binaries, const char *path)
{
	struct pm_binary *binary;
	return path ? pm_error_wrap(pm_binaries_open(binaries, path, &binary), "vmlinux") : NULL;
}

struct pm_error *pm_binaries_new(const struct pm_search_options *options, struct pm_notes *notes,
				 struct pm_binaries **out)
{
	PM_AUTO(pm_binaries) binaries = calloc(1, sizeof(*binaries));
	PM_TRY_ALLOC(binaries);
	pthread_mutex_init(&binaries->lock, NULL);
	pthread_mutex_init(&binaries->kernel_lock, NULL);
	pm_loans_init(&binaries->loans);
	PM_TRY(pm_search_init(&binaries->search, options, notes));
	for (size_t i = 0; i < options->binary_count; i++) {
		if (options->allows_missing_binaries && access(options->binaries[i], F_OK) != 0)
			continue;
		struct pm_binary *binary = NULL;
		PM_TRY(pm_binaries_open(binaries, options->binaries[i], &binary));
		PM_TRY(PM_VECTOR_PUSH(&binaries->named, binary));
		PM_TRY(PM_VECTOR_PUSH(&binaries->search.named_files,
				      (struct pm_known_file){ pm_binary_id(binary),
							      pm_binary_facts(binary)->path }));
	}
	PM_TRY(check_vmlinux(binaries, options->vmlinux));
	PM_TRY(check_vmlinux(binaries, options->guest_vmlinux));
	PM_TRY(pm_kallsyms_cache_preload(&binaries->kallsyms, options->kallsyms));
	PM_TRY(pm_kallsyms_cache_preload(&binaries->kallsyms, options->guest_kallsyms));
	*out = PM_MOVE(binaries);
	return NULL;
}

void pm_binaries_free(struct pm_binaries *binaries)
{
	if (!binaries)
		return;
	PM_VECTOR_EACH(binary, &binaries->binaries)
		pm_binary_free(*binary);
	PM_VECTOR_FINI(&binaries->binaries);
	PM_VECTOR_FINI(&binaries->answers);
	PM_VECTOR_FINI(&binaries->named);
	pm_interner_fini(&binaries->identities);
	pm_interner_fini(&binaries->files);
	pm_map_fini(&binaries->first_files);
	pm_kallsyms_cache_fini(&binaries->kallsyms);
	pm_search_fini(&binaries->search);
	pthread_mutex_destroy(&binaries->lock);
	pthread_mutex_destroy(&binaries->kernel_lock);
	free(binaries);
}

struct pm_search *pm_binaries_search(struct pm_binaries *binaries)
{
	return &binaries->search;
}

/** The key of an answer: all that it depends on. With a build id, the inode does not matter. */
static struct pm_error *put_identity(const struct pm_module *module, struct pm_buffer *key)
{
	pm_buffer_u8(key, (uint8_t)module->kind);
	pm_buffer_u8(key, module->is_guest);
	pm_buffer_bytes(key, &module->build_id, sizeof(module->build_id));
	pm_buffer_bytes(key, module->path, strlen(module->path) + 1);
	if (module->build_id.size)
		return pm_buffer_check(key);
	pm_buffer_u8(key, module->is_path_stale);
	const struct pm_origin *origin = module->origin;
	if (origin) {
		pm_buffer_u8(key,
			     module->kind == PM_MODULE_VDSO && module->base_vaddr > UINT32_MAX);
		pm_buffer_le32(key, module->machine_pid);
		pm_buffer_le32(key, module->device_major);
		pm_buffer_le32(key, module->device_minor);
		pm_buffer_le64(key, module->inode);
		pm_buffer_le64(key, module->inode_generation);
		pm_buffer_le64(key, (uint64_t)origin->written_at_ns);
		pm_buffer_printf(key, "%d %s %s", origin->architecture, origin->hostname,
				 origin->os_release);
	}
	return pm_buffer_check(key);
}

/** Keeps @answer for @module, unless there is one already. */
static struct pm_error *remember(struct pm_binaries *binaries, const struct pm_module *module,
				 struct pm_found_binary answer)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	PM_TRY(put_identity(module, &key));
	PM_TRY(PM_VECTOR_RESERVE(&binaries->answers, binaries->answers.count + 1));
	uint32_t id;
	PM_TRY(pm_interner_add(&binaries->identities, key.data, key.size, &id));
	if (id == binaries->answers.count)
		binaries->answers.items[binaries->answers.count++] = answer;
	return NULL;
}

/** The --binary that is the build with @id and can stand for it, or NULL. */
static struct pm_binary *named_twin(const struct pm_binaries *binaries,
				    const struct pm_build_id *id)
{
	for (size_t i = 0; i < binaries->named.count; i++) {
		struct pm_binary *named = binaries->named.items[i];
		if (!named->file->is_debug_only &&
		    pm_build_id_matches(&binaries->search.named_files.items[i].build_id, id))
			return named;
	}
	return NULL;
}

/** Others are known by more than a profile keeps of them, or only a running process shows them. */
static bool can_be_found_by_id(const struct pm_module *module, const struct pm_located *located)
{
	return module->kind == PM_MODULE_FILE && !module->is_guest && located->identity.id.size &&
	       !pm_text_starts_with(located->file->facts.path, "/proc/");
}

static struct pm_error *adopt(struct pm_binaries *binaries, const struct pm_module *module,
			      struct pm_located *located, struct pm_binary **out)
{
	*out = located->file ? named_twin(binaries, &located->identity.id) : NULL;
	if (*out || !located->file)
		return NULL;
	bool is_irreplaceable = !can_be_found_by_id(module, located);
	PM_TRY(share(binaries, &located->file, out));
	(*out)->loan.is_irreplaceable |= is_irreplaceable;
	return NULL;
}

static struct pm_error *search_for(struct pm_binaries *binaries, const struct pm_module *module,
				   struct pm_found_binary *out)
{
	PM_SCOPED(pm_located) located = { 0 };
	PM_TRY(pm_locate(&binaries->search, module, binaries->search.notes, &located));
	pm_located_report(&located, module, binaries->search.notes);
	out->match = located.match;
	out->id = located.file ? located.identity.id : module->build_id;
	return adopt(binaries, module, &located, &out->binary);
}

/** For a binary whose file was closed. Any file of the same build will do. */
static struct pm_error *replace_file(struct pm_binaries *binaries, const struct pm_module *module,
				     struct pm_found_binary *found)
{
	struct pm_module same_build = *module;
	same_build.build_id = found->id;
	PM_SCOPED(pm_located) located = { 0 };
	PM_TRY(pm_locate(&binaries->search, &same_build, NULL, &located));
	struct pm_binary *twin = found->binary->twin;
	if (!located.file && twin && twin->file) {
		found->binary = twin;
		return NULL;
	}
	if (!located.file)
		pm_notes_item(
			binaries->search.notes, PM_NOTE_DAMAGE,
			"names or callers are missing, as {count} file{s} changed or vanished "
			"while in use (try again once nothing writes there)",
			"%s", module->path);
	return adopt(binaries, module, &located, &found->binary);
}

static struct pm_error *answer(struct pm_binaries *binaries, const struct pm_module *module,
			       struct pm_found_binary *out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	PM_TRY(put_identity(module, &key));
	uint32_t id;
	if (pm_interner_find(&binaries->identities, key.data, key.size, &id)) {
		*out = binaries->answers.items[id];
		return NULL;
	}
	PM_TRY(search_for(binaries, module, out));
	PM_TRY(remember(binaries, module, *out));
	if (module->build_id.size)
		return NULL;
	/* Once the recording is closed, a profile asks again, with the id that was found here. */
	struct pm_module pinned = {
		.path = module->path,
		.build_id = out->id,
		.kind = module->kind,
		.is_guest = module->is_guest,
		.is_path_stale = out->match == PM_MATCH_WRONG_BUILD,
	};
	return remember(binaries, &pinned, *out);
}

static struct pm_error *find_locked(struct pm_binaries *binaries, const struct pm_module *module,
				    struct pm_found_binary *out)
{
	PM_TRY(answer(binaries, module, out));
	if (out->binary && !out->binary->file)
		PM_TRY(replace_file(binaries, module, out));
	if (out->binary)
		pm_loans_lend(&binaries->loans, out->binary);
	return NULL;
}

struct pm_error *pm_binaries_check(struct pm_binaries *binaries)
{
	return binaries && atomic_load(&binaries->search.ran_out_of_memory) ? pm_error_nomem() :
									      NULL;
}

static bool has_file(const struct pm_module *module)
{
	if (module->kind == PM_MODULE_FILE)
		return module->build_id.size || !pm_text_starts_with(module->path, "/memfd:");
	return module->kind == PM_MODULE_VDSO || module->kind == PM_MODULE_KERNEL ||
	       module->kind == PM_MODULE_KERNEL_MODULE;
}

struct pm_error *pm_binaries_find(struct pm_binaries *binaries, const struct pm_module *module,
				  struct pm_found_binary *out)
{
	*out = (struct pm_found_binary){ .match = PM_MATCH_MISSING, .id = module->build_id };
	return has_file(module) ? PM_LOCKED(&binaries->lock, find_locked(binaries, module, out)) :
				  NULL;
}

void pm_binaries_give_back(struct pm_binaries *binaries, struct pm_binary *binary)
{
	if (!binary || binaries->search.options.keeps_files_open)
		return;
	pm_parallel_lock(&binaries->lock);
	pm_loans_take_back(&binaries->loans, binary);
	pthread_mutex_unlock(&binaries->lock);
}

static struct pm_error *find_again_locked(struct pm_binaries *binaries,
					  const struct pm_module *module, bool *out_found)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	PM_TRY(put_identity(module, &key));
	uint32_t id;
	if (!pm_interner_find(&binaries->identities, key.data, key.size, &id) ||
	    binaries->answers.items[id].binary)
		return NULL;
	PM_TRY(search_for(binaries, module, &binaries->answers.items[id]));
	*out_found = binaries->answers.items[id].binary != NULL;
	return NULL;
}

struct pm_error *pm_binaries_find_again(struct pm_binaries *binaries,
					const struct pm_module *module, bool *out_found)
{
	*out_found = false;
	return PM_LOCKED(&binaries->lock, find_again_locked(binaries, module, out_found));
}

struct pm_error *pm_binaries_identify(struct pm_binaries *binaries, const struct pm_module *module,
				      struct pm_identity *out)
{
	PM_SCOPED(pm_located) located = { 0 };
	if (has_file(module))
		PM_TRY(PM_LOCKED(&binaries->lock,
				 pm_locate(&binaries->search, module, NULL, &located)));
	*out = located.identity;
	return NULL;
}

struct pm_error *pm_binaries_kernel_names(struct pm_binaries *binaries,
					  const struct pm_module *module,
					  struct pm_kernel_names *out)
{
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(binaries, module, &found));
	uint64_t elf_addr;
	pthread_mutex_lock(&binaries->kernel_lock);
	bool is_named =
		found.binary && pm_binary_module_address(found.binary, module, 0, &elf_addr);
	struct pm_error *error =
		pm_kernel_names_find(&binaries->kallsyms, &binaries->search, module, is_named, out);
	pthread_mutex_unlock(&binaries->kernel_lock);
	return error;
}

void pm_binaries_thin_kernel_names(struct pm_binaries *binaries)
{
	/* A list that the user gave may have come from a pipe. */
	if (binaries && !binaries->search.options.kallsyms &&
	    !binaries->search.options.guest_kallsyms)
		pm_kallsyms_cache_limit(&binaries->kallsyms, MAX_IDLE_KERNEL_LISTS);
}
