#include "record/cache/trim.h"

#include "base/build_id.h"
#include "base/text.h"
#include "base/vector.h"
#include "record/cache/entry.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LINK_START "../../"

struct candidate {
	int cache_fd;
	char link[sizeof(".build-id/xx/") + 2 * PM_BUILD_ID_MAX];
	int64_t used_at_ns;
	uint64_t bytes;
};

struct usage {
	PM_VECTOR(struct candidate) entries;
	uint64_t bytes;
};

static void usage_fini(struct usage *usage)
{
	PM_VECTOR_FINI(&usage->entries);
}

static struct pm_error *count_entry(struct usage *usage, int cache_fd, const char *folder,
				    const char *name)
{
	struct candidate candidate = { .cache_fd = cache_fd };
	int length = snprintf(candidate.link, sizeof(candidate.link), "%s/%s", folder, name);
	if (*name == '.' || length >= (int)sizeof(candidate.link))
		return NULL;
	PM_SCOPED(pm_cache_entry) entry;
	if (!pm_cache_entry_open(&entry, cache_fd, candidate.link) ||
	    !pm_cache_entry_measure(&entry, &candidate.bytes))
		return NULL;
	candidate.used_at_ns = entry.used_at_ns;
	usage->bytes += candidate.bytes;
	return PM_VECTOR_PUSH(&usage->entries, candidate);
}

static struct pm_error *count_entries(struct usage *usage, int cache_fd)
{
	struct pm_error *error = NULL;
	for (unsigned first_byte = 0; first_byte <= UINT8_MAX; first_byte++) {
		char folder[16];
		snprintf(folder, sizeof(folder), ".build-id/%02x", first_byte);
		PM_AUTO_FREE struct dirent **links = NULL;
		int count = scandirat(cache_fd, folder, &links, NULL, NULL);
		for (int i = 0; i < count; i++) {
			PM_AUTO_FREE struct dirent *link = links[i];
			error = pm_error_first(error,
					       count_entry(usage, cache_fd, folder, link->d_name));
		}
	}
	return error;
}

/** Also removes the folders above it that are then empty, which spell the binary's path. */
static void remove_entry(const struct candidate *candidate)
{
	char target[PATH_MAX] = { 0 };
	PM_SCOPED(pm_cache_entry) entry;
	if (!pm_cache_entry_open(&entry, candidate->cache_fd, candidate->link) ||
	    readlinkat(candidate->cache_fd, candidate->link, target, sizeof(target) - 1) < 0 ||
	    !pm_text_starts_with(target, LINK_START))
		return;
	pm_cache_entry_empty(&entry);
	char *folder = target + strlen(LINK_START);
	if (unlinkat(candidate->cache_fd, folder, AT_REMOVEDIR) != 0)
		return;
	(void)unlinkat(candidate->cache_fd, candidate->link, 0);
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		if (unlinkat(candidate->cache_fd, folder, AT_REMOVEDIR) != 0)
			break;
	}
}

static int compare_last_uses(const void *a, const void *b)
{
	return PM_COMPARE(((const struct candidate *)a)->used_at_ns,
			  ((const struct candidate *)b)->used_at_ns);
}

struct pm_error *pm_cache_trim(int cache_fd, int annex_fd, uint64_t limit_bytes)
{
	PM_SCOPED(usage) usage = { 0 };
	PM_TRY(count_entries(&usage, cache_fd));
	PM_TRY(count_entries(&usage, annex_fd));
	PM_VECTOR_SORT(&usage.entries, compare_last_uses);
	for (size_t i = 0; i < usage.entries.count && usage.bytes > limit_bytes; i++) {
		remove_entry(&usage.entries.items[i]);
		usage.bytes -= usage.entries.items[i].bytes;
	}
	return NULL;
}
