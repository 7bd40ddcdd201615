#include "object/module/host.h"

#include "base/file.h"
#include "base/text.h"
#include "object/elf/open.h"
#include "os/clock.h"

#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

static int64_t time_ns(struct statx_timestamp time)
{
	const int64_t second = PM_NS_PER_SECOND;
	int64_t seconds = PM_MIN(time.tv_sec, INT64_MAX / second - 1);
	return seconds < 0 ? 0 : seconds * second + time.tv_nsec;
}

static int64_t birth_ns(const struct statx *status)
{
	return status->stx_mask & STATX_BTIME ? time_ns(status->stx_btime) : 0;
}

static bool read_status(int fd, struct statx *out)
{
	return statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, out) == 0;
}

void pm_host_date_recording(int fd, uint64_t span_ns, struct pm_origin *origin)
{
	/* A scratch copy of a pipe has no name, and its time says nothing. */
	struct statx status;
	if (!read_status(fd, &status) || !status.stx_nlink || !S_ISREG(status.stx_mode))
		return;
	origin->written_at_s = status.stx_mtime.tv_sec;
	origin->written_at_ns = time_ns(status.stx_mtime);
	/* The recorder's own file was being written for as long as it took samples. */
	int64_t open_ns = origin->written_at_ns - birth_ns(&status);
	if (span_ns && open_ns > 0 && (uint64_t)open_ns >= span_ns)
		origin->created_at_ns = birth_ns(&status);
}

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

static bool is_from_this_boot(const struct pm_origin *origin)
{
	return !origin->written_at_s || origin->written_at_s >= pm_clock_booted_at_s() - 1;
}

bool pm_host_runs_kernel_of(const struct pm_origin *origin)
{
	struct utsname host;
	return pm_host_is_origin(origin) && uname(&host) == 0 &&
	       pm_text_equal(origin->os_release, host.release) && is_from_this_boot(origin);
}

bool pm_host_may_be_origin(const struct pm_origin *origin)
{
	return origin && !*origin->hostname && !*origin->os_release && is_from_this_boot(origin);
}

struct pm_error *pm_host_kernel_build_id(struct pm_build_id *out)
{
	PM_SCOPED(pm_buffer) notes = { 0 };
	PM_TRY(pm_only_out_of_memory(pm_file_read_whole("/sys/kernel/notes", PM_MIB, &notes)));
	*out = pm_elf_notes_build_id(pm_cursor_over(notes.data, notes.size, false), 4);
	return NULL;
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

static bool is_on_recorded_device(const struct statx *status, const struct pm_module *module)
{
	return status->stx_dev_major == module->device_major &&
	       status->stx_dev_minor == module->device_minor;
}

/** A container's files lie on a device of their own: another disk, or one of major number 0. */
static bool was_on_local_device(const struct statx *status, const struct pm_module *module)
{
	char path[64];
	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", module->device_major,
		 module->device_minor);
	return is_on_recorded_device(status, module) ||
	       (!module->device_major && module->device_minor) || access(path, F_OK) == 0;
}

/** A rebuilt file often gets the inode number that its predecessor has just given up. */
static bool has_other_generation(int fd, const struct statx *status, const struct pm_module *module)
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

bool pm_host_file_has_inode(int fd, const struct pm_module *module)
{
	struct statx status;
	return read_status(fd, &status) && status.stx_ino == module->inode &&
	       !has_other_generation(fd, &status, module);
}

bool pm_host_sees_root_of(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	struct stat theirs;
	struct stat ours;
	return stat(path, &theirs) != 0 || stat("/", &ours) != 0 ||
	       (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino);
}

/** Returns -1 for what is not a readable, regular file. */
static int open_with_status(const char *path, struct statx *out)
{
	PM_AUTO_CLOSE int fd = -1;
	pm_error_free(pm_file_open_regular(path, &fd, NULL));
	if (fd < 0 || !read_status(fd, out))
		return -1;
	return pm_file_move(&fd);
}

static bool is_another_file(int fd, const struct statx *status, const struct pm_module *module)
{
	return module->inode && has_stable_inodes(fd) && was_on_local_device(status, module) &&
	       (status->stx_ino != module->inode || has_other_generation(fd, status, module));
}

const char *pm_host_file_objection(const char *path, const struct pm_module *module)
{
	const struct pm_origin *origin = module->origin;
	bool is_origin = pm_host_is_origin(origin);
	if (!is_origin && !pm_host_may_be_origin(origin))
		return NULL;
	struct statx status;
	PM_AUTO_CLOSE int fd = open_with_status(path, &status);
	if (fd < 0)
		return NULL;
	if (is_origin && is_another_file(fd, &status, module))
		return "another file has that path now";
	/* A date in the future tells of a wrong clock, not of a change. */
	if (origin->written_at_ns && time_ns(status.stx_mtime) > origin->written_at_ns &&
	    status.stx_mtime.tv_sec <= time(NULL) + 1)
		return "modified after the recording";
	return NULL;
}

bool pm_host_file_is_unchanged(const char *path, const struct pm_module *module)
{
	if (!pm_host_is_origin(module->origin))
		return false;
	struct statx status;
	PM_AUTO_CLOSE int fd = open_with_status(path, &status);
	return fd >= 0 && status.stx_ino == module->inode &&
	       is_on_recorded_device(&status, module) &&
	       !has_other_generation(fd, &status, module) &&
	       time_ns(status.stx_mtime) < module->origin->created_at_ns;
}

struct pm_error *pm_host_find_namesake(const struct pm_module *module, const struct pm_build_id *id,
				       enum pm_namesake *out)
{
	const struct pm_origin *origin = module->origin;
	*out = PM_NO_NAMESAKE;
	if (module->kind != PM_MODULE_FILE || module->is_guest || !pm_host_is_origin(origin) ||
	    !origin->created_at_ns)
		return NULL;
	struct statx status;
	PM_AUTO_CLOSE int fd = open_with_status(module->path, &status);
	if (fd < 0 || !is_another_file(fd, &status, module))
		return NULL;
	/* A file that came after the recording is not the one that perf read. */
	int64_t made_at_ns = PM_MAX(birth_ns(&status), time_ns(status.stx_mtime));
	if (made_at_ns >= origin->written_at_ns)
		return NULL;
	PM_AUTO(pm_elf_file) file = NULL;
	PM_TRY(pm_only_out_of_memory(pm_elf_file_open(module->path, PM_ELF_COPIED, &file)));
	if (file && pm_build_id_matches(id, &file->facts.build_id))
		*out = made_at_ns < origin->created_at_ns ? PM_OLDER_NAMESAKE : PM_LATER_NAMESAKE;
	return NULL;
}
