#include "record/cache/entry.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECEIPT_NAME "kept-by-perfmill"
#define MAX_RECEIPT_BYTES (16 * PM_MIB)

bool pm_cache_entry_open(struct pm_cache_entry *entry, int cache_fd, const char *link)
{
	*entry = (struct pm_cache_entry){ .fd = openat(cache_fd, link,
						       O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	struct stat status;
	if (entry->fd < 0 || fstatat(entry->fd, RECEIPT_NAME, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return entry->fd >= 0;
	char path[64];
	snprintf(path, sizeof(path), "/proc/self/fd/%d/" RECEIPT_NAME, entry->fd);
	pm_buffer_char(&entry->receipt, '\n');
	PM_AUTO(pm_error) error = pm_file_read_whole(path, MAX_RECEIPT_BYTES, &entry->receipt);
	entry->is_ours = !error;
	entry->used_at_ns = (int64_t)((uint64_t)status.st_mtim.tv_sec * PM_NS_PER_SECOND +
				      (uint64_t)status.st_mtim.tv_nsec);
	return true;
}

void pm_cache_entry_fini(struct pm_cache_entry *entry)
{
	pm_file_close(&entry->fd);
	pm_buffer_fini(&entry->receipt);
}

bool pm_cache_entry_claim(int folder_fd)
{
	PM_AUTO_CLOSE int fd =
		openat(folder_fd, RECEIPT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd >= 0;
}

void pm_cache_entry_touch(const struct pm_cache_entry *entry)
{
	(void)utimensat(entry->fd, RECEIPT_NAME, NULL, AT_SYMLINK_NOFOLLOW);
}

bool pm_cache_entry_lists(struct pm_cache_entry *entry, const char *name, uint64_t size)
{
	char line[NAME_MAX + 32];
	snprintf(line, sizeof(line), "\n%s %" PRIu64 "\n", name, size);
	return strstr(pm_buffer_string(&entry->receipt), line) != NULL;
}

bool pm_cache_entry_list(const struct pm_cache_entry *entry, const char *name, uint64_t size)
{
	PM_AUTO_CLOSE int fd =
		openat(entry->fd, RECEIPT_NAME, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
	return fd >= 0 && dprintf(fd, "%s %" PRIu64 "\n", name, size) > 0;
}

/** Whether every file is on the receipt. Those that are get counted, and removed if @removes. */
static bool go_through_files(struct pm_cache_entry *entry, bool removes, uint64_t *out_bytes)
{
	PM_AUTO_FREE struct dirent **files = NULL;
	int count = entry->is_ours ? scandirat(entry->fd, ".", &files, NULL, NULL) : -1;
	bool are_all_listed = count >= 0;
	*out_bytes = PM_CACHE_ENTRY_OVERHEAD_BYTES;
	for (int i = 0; i < count; i++) {
		PM_AUTO_FREE struct dirent *file = files[i];
		const char *name = file->d_name;
		if (pm_text_equal(name, ".") || pm_text_equal(name, "..") ||
		    pm_text_equal(name, RECEIPT_NAME))
			continue;
		struct stat status;
		bool is_listed = fstatat(entry->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
				 pm_cache_entry_lists(entry, name, (uint64_t)status.st_size);
		are_all_listed &= is_listed;
		*out_bytes += is_listed ? (uint64_t)status.st_size : 0;
		if (is_listed && removes)
			(void)unlinkat(entry->fd, name, 0);
	}
	return are_all_listed;
}

bool pm_cache_entry_measure(struct pm_cache_entry *entry, uint64_t *out_bytes)
{
	return go_through_files(entry, false, out_bytes);
}

void pm_cache_entry_empty(struct pm_cache_entry *entry)
{
	uint64_t bytes;
	if (go_through_files(entry, true, &bytes))
		(void)unlinkat(entry->fd, RECEIPT_NAME, 0);
}
