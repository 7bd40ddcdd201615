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

typedef PM_VECTOR(struct candidate) candidates;

static struct pm_error *count_entry(candidates *entries, int cache_fd, const char *folder,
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
	return PM_VECTOR_PUSH(entries, candidate);
}

static struct pm_error *count_entries(candidates *entries, int cache_fd)
{
	struct pm_error *error = NULL;
	for (unsigned first_byte = 0; first_byte <= UINT8_MAX; first_byte++) {
		char folder[16];
		snprintf(folder, sizeof(folder), ".build-id/%02x", first_byte);
		PM_AUTO_FREE struct dirent **links = NULL;
		int count = scandirat(cache_fd, folder, &links, NULL, NULL);
		for (int i = 0; i < count; i++) {
			PM_AUTO_FREE struct dirent *link = links[i];
			error = pm_error_first(
				error, count_entry(entries, cache_fd, folder, link->d_name));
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

/** The most recently used first. */
static int compare_last_uses(const void *a, const void *b)
{
	return PM_COMPARE(((const struct candidate *)b)->used_at_ns,
			  ((const struct candidate *)a)->used_at_ns);
}

struct pm_error *pm_cache_trim(int cache_fd, int annex_fd, uint64_t limit_bytes)
{
	PM_AUTO_FREE candidates entries = { 0 };
	PM_TRY(count_entries(&entries, cache_fd));
	PM_TRY(count_entries(&entries, annex_fd));
	PM_VECTOR_SORT(&entries, compare_last_uses);
	uint64_t bytes = 0;
	PM_VECTOR_EACH(entry, &entries) {
		bytes += entry->bytes;
		if (bytes > limit_bytes)
			remove_entry(entry);
	}
	return NULL;
}
