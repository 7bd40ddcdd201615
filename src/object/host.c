#include "object/host.h"

#include "base/file.h"
#include "base/text.h"
#include "object/elf_file.h"

#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

static enum pm_architecture family_of(enum pm_architecture architecture)
{
	if (architecture == PM_ARCH_I386)
		return PM_ARCH_X86_64;
	return architecture == PM_ARCH_ARM ? PM_ARCH_AARCH64 : architecture;
}

bool pm_architecture_can_run(enum pm_architecture machine, enum pm_architecture program)
{
	/* A 32-bit recorder on a 64-bit kernel may report either, so only the family counts. */
	return machine == PM_ARCH_UNKNOWN || family_of(machine) == family_of(program);
}

bool pm_host_is_origin(const struct pm_origin *origin)
{
	struct utsname host;
	return origin && uname(&host) == 0 && pm_text_equal(origin->hostname, host.nodename) &&
	       pm_architecture_can_run(origin->architecture,
				       pm_architecture_from_name(host.machine));
}

bool pm_host_runs_kernel_of(const struct pm_origin *origin)
{
	struct utsname host;
	struct timespec uptime;
	return pm_host_is_origin(origin) && uname(&host) == 0 &&
	       pm_text_equal(origin->os_release, host.release) &&
	       clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 &&
	       (!origin->written_at_s || origin->written_at_s >= time(NULL) - uptime.tv_sec - 1);
}

struct pm_build_id pm_host_kernel_build_id(void)
{
	PM_SCOPED(pm_buffer) notes = { 0 };
	pm_error_free(pm_file_read_whole("/sys/kernel/notes", PM_MIB, &notes));
	return pm_elf_notes_build_id(pm_cursor_over(notes.data, notes.size, false), 4);
}

void pm_host_copy_vdso(struct pm_buffer *out)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number */
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
	if (header) /* The section headers come last. */
		pm_buffer_bytes(out, header,
				header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

/** Overlay, network and FUSE file systems may show stat() other numbers than they show perf. */
static bool has_stable_inodes(int fd)
{
	struct statfs system;
	if (fstatfs(fd, &system) != 0)
		return false;
	uint32_t type = (uint32_t)system.f_type;
	return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
	       type == F2FS_SUPER_MAGIC || type == TMPFS_MAGIC;
}

static bool is_on_recorded_device(const struct stat *status, const struct pm_module *module)
{
	return major(status->st_dev) == module->device_major &&
	       minor(status->st_dev) == module->device_minor;
}

/** A container's files lie on a device of their own: another disk, or one of major number 0. */
static bool was_on_local_device(const struct stat *status, const struct pm_module *module)
{
	char path[64];
	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", module->device_major,
		 module->device_minor);
	return is_on_recorded_device(status, module) ||
	       (!module->device_major && module->device_minor) || access(path, F_OK) == 0;
}

/** A rebuilt file often gets the inode number that its predecessor has just given up. */
static bool has_other_generation(int fd, const struct stat *status, const struct pm_module *module)
{
	unsigned int generation[2] = { 0 }; /* declared as a long, but written as an int */
	return module->inode_generation && is_on_recorded_device(status, module) &&
	       ioctl(fd, FS_IOC_GETVERSION, generation) == 0 &&
	       generation[0] != (uint32_t)module->inode_generation;
}

bool pm_host_file_is_mapped_one(const char *path, const struct pm_module *module)
{
	struct stat status;
	return module->inode && stat(path, &status) == 0 && status.st_ino == module->inode;
}

const char *pm_host_file_objection(const char *path, const struct pm_module *module)
{
	if (!pm_host_is_origin(module->origin))
		return NULL;
	PM_AUTO_CLOSE int fd = -1;
	PM_AUTO(pm_error) error = pm_file_open_regular(path, &fd, NULL);
	struct stat status;
	if (error || fstat(fd, &status) != 0)
		return NULL;
	if (module->inode && has_stable_inodes(fd) && was_on_local_device(&status, module) &&
	    (status.st_ino != module->inode || has_other_generation(fd, &status, module)))
		return "another file has that path now";
	/* A date in the future tells of a wrong clock, not of a change. */
	int64_t written_at_s = module->origin->written_at_s;
	if (written_at_s && status.st_mtime > written_at_s && status.st_mtime <= time(NULL) + 1)
		return "modified after the recording";
	return NULL;
}
