#include "rewrite/kernel_copies.h"

#include "base/file.h"
#include "base/text.h"
#include "object/kernel/names.h"
#include "object/search/archive_members.h"
#include "os/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct pm_error *pm_kernel_copies_add(struct pm_kernel_copies *copies, struct pm_kernel_copy copy)
{
	PM_VECTOR_EACH(known, &copies->list) {
		if (known->new_machine == copy.new_machine)
			return NULL;
	}
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(pm_input_open_beside(copy.input, pm_kcore_path(copy.old_machine, "kcore").text,
				    &fd));
	return fd < 0 ? NULL : PM_VECTOR_PUSH(&copies->list, copy);
}

static struct pm_error *copy_file(const struct pm_kernel_copy *copy, const char *name,
				  int folder_fd)
{
	PM_AUTO_CLOSE int from = -1;
	PM_TRY(pm_input_open_beside(copy->input, pm_kcore_path(copy->old_machine, name).text,
				    &from));
	if (from < 0 && pm_text_equal(name, "kallsyms")) {
		char member[64];
		snprintf(member, sizeof(member), PM_ARCHIVE_KALLSYMS_FORMAT,
			 copy->old_machine ? (int64_t)copy->old_machine : -1, 0);
		PM_TRY(pm_input_open_beside(copy->input, member, &from));
	}
	if (from < 0)
		return NULL;
	const struct pm_kcore_path path = pm_kcore_path(copy->new_machine, name);
	PM_AUTO_CLOSE int to =
		openat(folder_fd, path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (to < 0)
		return pm_error_system(errno, "cannot write %s", path.text);
	uint64_t size;
	return pm_file_append(to, from, path.text, &size);
}

/** Fills the new @folder, which then takes the place of the output. */
static struct pm_error *move_in(const struct pm_kernel_copies *copies, struct pm_output *output,
				const char *path, const char *folder)
{
	static const char *const names[] = { "kcore", "kallsyms", "modules" };
	PM_AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	PM_VECTOR_EACH(copy, &copies->list) {
		if (fd < 0 || mkdirat(fd, pm_kcore_path(copy->new_machine, "").text, 0700) != 0)
			return pm_error_system(errno, "cannot fill %s", folder);
		for (size_t i = 0; i < PM_COUNTOF(names); i++)
			PM_TRY(copy_file(copy, names[i], fd));
	}
	PM_TRY(pm_output_commit(output));
	if (renameat(AT_FDCWD, path, fd, "data") != 0 || rename(folder, path) != 0)
		return pm_error_system(errno, "cannot make a folder of %s", path);
	return NULL;
}

struct pm_error *pm_kernel_copies_commit(const struct pm_kernel_copies *copies,
					 struct pm_output *output, const char *path,
					 struct pm_notes *notes)
{
	if (!copies->list.count)
		return pm_output_commit(output);
	struct stat status;
	if (!pm_output_is_seekable(output) ||
	    (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
		pm_notes_add(notes, PM_NOTE_DAMAGE,
			     "the kernel's code and names are left out, as only a folder can hold "
			     "kcore_dir; give -o a new name instead of a pipe or a link");
		return pm_output_commit(output);
	}
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_buffer_printf(&name, "%s.XXXXXX", path);
	PM_AUTO_FREE char *folder = strdup(pm_buffer_string(&name));
	PM_TRY(pm_buffer_check(&name));
	PM_TRY_ALLOC(folder);
	if (!mkdtemp(folder))
		return pm_error_system(errno, "cannot create a folder beside %s", path);
	struct pm_error *error = move_in(copies, output, path, folder);
	if (error)
		pm_folder_remove(folder);
	else
		pm_notes_add(notes, PM_NOTE_SUMMARY,
			     "it is a folder, which also holds what --kcore saved");
	return error;
}

void pm_kernel_copies_fini(struct pm_kernel_copies *copies)
{
	PM_VECTOR_FINI(&copies->list);
}
