#include "record/agent/maps.h"

#include "base/hash.h"
#include "record/agent/system.h"

#include <fcntl.h>
#include <link.h>

#define MAX_LIBRARIES 4096

#pragma weak _r_debug

/** Walks the list that the loader keeps for debuggers, without its lock. */
void pm_sent_maps_check_libraries(struct pm_sent_maps *maps)
{
	uint64_t hash = 0;
	const struct link_map *library = &_r_debug ? _r_debug.r_map : NULL;
	for (size_t i = 0; library && i < MAX_LIBRARIES; i++, library = library->l_next) {
		hash = pm_hash_pair(hash, (uintptr_t)library->l_ld);
		/* A library that is loaded in place of another one comes last. */
		for (const char *name = library->l_name; !library->l_next && name && *name; name++)
			hash = pm_hash_pair(hash, (uint8_t)*name);
	}
	maps->is_current &= hash == maps->libraries;
	maps->libraries = hash;
}

static bool holds(const struct pm_sent_maps *maps, size_t index, uint64_t vaddr)
{
	return index < maps->count && vaddr >= maps->ranges[index].start_vaddr &&
	       vaddr < maps->ranges[index].end_vaddr;
}

void pm_sent_maps_check_address(struct pm_sent_maps *maps, uint64_t vaddr)
{
	/* With no /proc, or too many ranges, reading again would not help. */
	if (holds(maps, maps->latest_found, vaddr) || !maps->count ||
	    maps->count == PM_MAX_SENT_RANGES)
		return;
	size_t low = 0;
	for (size_t high = maps->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (maps->ranges[middle].end_vaddr <= vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	maps->latest_found = low;
	maps->is_current &= holds(maps, low, vaddr);
}

/** Steps past the number, and the character after it. */
static uint64_t scan_hex(const char **text)
{
	uint64_t number = 0;
	for (char digit; (digit = *(*text)++) >= '0';)
		number = 16 * number + (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
	return number;
}

/**
 * Copies those whole lines of the text that are of code, and those of a file's read-only parts, in
 * which perf looks for unwind tables. Returns how much of the text all whole lines take.
 */
static size_t copy_code_lines(struct pm_sent_maps *maps, size_t size, char *out, size_t *out_size)
{
	const char *line = maps->text;
	for (const char *end; (end = memchr(line, '\n', (size_t)(maps->text + size - line)));
	     line = end + 1) {
		const char *next = line;
		struct pm_sent_range range;
		range.start_vaddr = scan_hex(&next);
		range.end_vaddr = scan_hex(&next);
		if (next + 4 >= end)
			continue;
		bool is_code = next[2] == 'x';
		if (!is_code &&
		    (memcmp(next, "r--p", 4) != 0 || !memchr(next, '/', (size_t)(end - next))))
			continue;
		if (is_code && maps->count < PM_MAX_SENT_RANGES)
			maps->ranges[maps->count++] = range;
		memcpy(out + *out_size, line, (size_t)(end + 1 - line));
		*out_size += (size_t)(end + 1 - line);
	}
	return (size_t)(line - maps->text);
}

void pm_sent_maps_update(struct pm_sent_maps *maps, struct pm_ring_writer *writer,
			 const struct pm_agent_message *header)
{
	if (maps->is_current)
		return;
	maps->count = 0;
	maps->is_current = true;
	int fd = (int)PM_SYSCALL(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	struct pm_agent_message lines = *header;
	lines.kind = PM_AGENT_MAPS;
	size_t size = 0;
	for (long got;
	     (got = PM_SYSCALL(read, fd, maps->text + size, sizeof(maps->text) - size)) > 0;) {
		size += (size_t)got;
		struct pm_agent_message *message = pm_ring_writer_reserve(writer, size);
		maps->is_current = message != NULL;
		if (!message)
			break;
		size_t body_bytes = 0;
		size_t used = copy_code_lines(maps, size, (char *)(message + 1), &body_bytes);
		memmove(maps->text, maps->text + used, size -= used);
		pm_ring_writer_commit(writer, message, &lines, body_bytes);
	}
	PM_SYSCALL(close, fd);
}
