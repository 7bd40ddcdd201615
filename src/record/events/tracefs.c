#include "record/events/tracefs.h"

#include "base/file.h"
#include "base/text.h"
#include "record/events/remedies.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int mount_privately(void)
{
	PM_AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

struct pm_error *pm_tracefs_open(int *out_fd)
{
	const char *const roots[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	for (size_t i = 0; i <= PM_COUNTOF(roots); i++) {
		PM_AUTO_CLOSE int root = i < PM_COUNTOF(roots) ?
						 open(roots[i], O_PATH | O_DIRECTORY | O_CLOEXEC) :
						 mount_privately();
		if (root >= 0 && faccessat(root, "events/header_page", R_OK, AT_EACCESS) == 0) {
			*out_fd = pm_file_move(&root);
			return NULL;
		}
	}
	return pm_error_wrap(pm_remedy_for_tracefs(), "tracefs cannot be read");
}

const char *pm_tracefs_how_to_list(void)
{
	if (access("/sys/kernel/tracing/available_events", F_OK) == 0)
		return "/sys/kernel/tracing/available_events lists them";
	return "after `mount -t tracefs none /sys/kernel/tracing`, available_events there lists "
	       "them";
}

static struct pm_error *read_file(int root, const char *path, struct pm_buffer *out)
{
	PM_AUTO_CLOSE int fd = openat(root, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return pm_error_new(PM_EUSAGE, "this kernel has no such tracepoint; %s",
				    pm_tracefs_how_to_list());
	if (fd < 0)
		return pm_error_system(errno, "cannot read %s in tracefs", path);
	for (size_t got = 1; got; out->size += got) {
		uint8_t *room = pm_buffer_room(out, 4 * PM_KIB);
		PM_TRY_ALLOC(room);
		PM_TRY(pm_file_read(fd, room, 4 * PM_KIB, &got));
	}
	return NULL;
}

struct pm_error *pm_tracefs_list(struct pm_buffer *out)
{
	PM_AUTO_CLOSE int root = -1;
	PM_TRY(pm_tracefs_open(&root));
	PM_TRY(read_file(root, "available_events", out));
	pm_buffer_u8(out, 0);
	return pm_buffer_check(out);
}

static int group_length(const char *name)
{
	return (int)strcspn(name, ":");
}

static struct pm_error *read_event_file(int root, const char *name, const char *file,
					struct pm_buffer *out)
{
	const char *event = strchr(name, ':');
	if (!event || strpbrk(name, "/."))
		return pm_error_new(PM_EUSAGE, "a tracepoint is named GROUP:EVENT");
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "events/%.*s/%s/%s", group_length(name), name, event + 1,
		 file);
	return read_file(root, path, out);
}

struct pm_error *pm_tracefs_event_id(const char *name, uint64_t *out_id)
{
	PM_AUTO_CLOSE int root = -1;
	PM_TRY(pm_tracefs_open(&root));
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(read_event_file(root, name, "id", &text));
	const char *digits = pm_buffer_string(&text);
	if (!pm_text_scan_u64(&digits, 10, out_id))
		return pm_error_new(PM_ECORRUPT, "tracefs gives the tracepoint no id");
	return NULL;
}

static void pack_sized(struct pm_packer *out, const struct pm_buffer *content)
{
	pm_pack_u64(out, content->size);
	pm_buffer_bytes(&out->bytes, content->data, content->size);
}

static struct pm_error *pack_header_file(int root, const char *path, struct pm_packer *out)
{
	PM_SCOPED(pm_buffer) content = { 0 };
	PM_TRY(read_file(root, path, &content));
	pm_pack_padded(out, pm_text_base_name(path), 1);
	pack_sized(out, &content);
	return NULL;
}

struct pm_error *pm_tracefs_pack(const char *const *names, size_t count, struct pm_packer *out)
{
	PM_AUTO_CLOSE int root = -1;
	PM_TRY(pm_tracefs_open(&root));
	pm_pack_padded(out, "\x17\x08\x44tracing0.6", 1);
	pm_buffer_u8(&out->bytes, PM_HOST_IS_BIG_ENDIAN);
	pm_buffer_u8(&out->bytes, sizeof(long));
	pm_pack_u32(out, (uint32_t)sysconf(_SC_PAGESIZE));
	PM_TRY(pack_header_file(root, "events/header_page", out));
	PM_TRY(pack_header_file(root, "events/header_event", out));
	pm_pack_u32(out, 0); /* formats of ftrace's own events */
	/* Each event is a group of its own: readers do not mind a group's name coming twice. */
	pm_pack_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++) {
		PM_SCOPED(pm_buffer) format = { 0 };
		PM_TRY(read_event_file(root, names[i], "format", &format));
		pm_buffer_bytes(&out->bytes, names[i], (size_t)group_length(names[i]));
		pm_buffer_u8(&out->bytes, 0);
		pm_pack_u32(out, 1);
		pack_sized(out, &format);
	}
	pm_pack_u32(out, 0); /* kernel symbols */
	pm_pack_u32(out, 0); /* printk formats */
	pm_pack_u64(out, 0); /* task names */
	return pm_buffer_check(&out->bytes);
}
