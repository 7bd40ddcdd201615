/*
 * One folder of the build-id cache. Those that `record` made have a *receipt*: a file that lists
 * the name and size of each file that it put there, and whose time is that of the last use. No
 * other file is ever changed or removed.
 */
#ifndef PM_RECORD_CACHE_ENTRY_H
#define PM_RECORD_CACHE_ENTRY_H

#include "base/buffer.h"

/* Its folders, link and receipt take room too. */
#define PM_CACHE_ENTRY_OVERHEAD_BYTES (16 * PM_KIB)

struct pm_cache_entry {
	int fd;
	bool is_ours; /* it has a receipt */
	int64_t used_at_ns;
	struct pm_buffer receipt;
};

/** Opens the folder that @link, below @cache_fd, leads to. False when there is none. */
bool pm_cache_entry_open(struct pm_cache_entry *entry, int cache_fd, const char *link);
void pm_cache_entry_fini(struct pm_cache_entry *entry);

/** Gives a new, empty folder its receipt. False with errno set when that fails. */
bool pm_cache_entry_claim(int folder_fd);
void pm_cache_entry_touch(const struct pm_cache_entry *entry);
bool pm_cache_entry_lists(struct pm_cache_entry *entry, const char *name, uint64_t size);
/** Adds a line to the receipt. False with errno set when that fails. */
bool pm_cache_entry_list(const struct pm_cache_entry *entry, const char *name, uint64_t size);

/** False if the entry is not ours, or perf or the user has since put something in it. */
bool pm_cache_entry_measure(struct pm_cache_entry *entry, uint64_t *out_bytes);
/** Removes the files that the receipt lists, and the receipt. */
void pm_cache_entry_empty(struct pm_cache_entry *entry);

#endif
