#include "os/maps.h"

#include "base/text.h"
#include "os/kernel.h"

#include <sys/mman.h>

/** The kernel escapes a newline in a path, so each one ends a line. */
static void end_lines(struct pm_buffer *lines)
{
	for (char *end = *pm_buffer_string(lines) ? (char *)lines->data : NULL; end;)
		strsep(&end, "\n");
}

struct pm_maps pm_maps_read(int32_t pid)
{
	struct pm_maps maps = { 0 };
	pm_kernel_read(&maps.lines, "/proc/%d/maps", pid);
	end_lines(&maps.lines);
	return maps;
}

struct pm_maps pm_maps_of_text(const char *text, size_t size)
{
	struct pm_maps maps = { 0 };
	pm_buffer_bytes(&maps.lines, text, strnlen(text, size));
	end_lines(&maps.lines);
	return maps;
}

/** Scans a number and steps over the one character after it. */
static bool scan(const char **text, unsigned base, uint64_t *out)
{
	return pm_text_scan_u64(text, base, out) && *(*text)++;
}

/** @line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_entry(const char *line, struct pm_maps_entry *out)
{
	if (!scan(&line, 16, &out->start_vaddr) || !scan(&line, 16, &out->end_vaddr) ||
	    strnlen(line, 5) < 5)
		return false;
	out->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
			  (line[2] == 'x' ? PROT_EXEC : 0);
	out->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 5;
	if (!scan(&line, 16, &out->file_off) || !scan(&line, 16, &out->device_major) ||
	    !scan(&line, 16, &out->device_minor) || !pm_text_scan_u64(&line, 10, &out->inode))
		return false;
	out->path = line + strspn(line, " ");
	return true;
}

bool pm_maps_next(struct pm_maps *maps, struct pm_maps_entry *out)
{
	while (!maps->lines.failed && maps->next < maps->lines.size) {
		const char *line = (const char *)maps->lines.data + maps->next;
		maps->next += strlen(line) + 1;
		if (parse_entry(line, out))
			return true;
	}
	return false;
}

const char *pm_maps_next_code_file(struct pm_maps *maps)
{
	for (struct pm_maps_entry entry; pm_maps_next(maps, &entry);) {
		if ((entry.protection & PROT_EXEC) && *entry.path == '/')
			return entry.path;
	}
	return NULL;
}

void pm_maps_fini(struct pm_maps *maps)
{
	pm_buffer_fini(&maps->lines);
}

bool pm_process_has_mapped(int32_t pid, const char *text)
{
	PM_SCOPED(pm_maps) maps = pm_maps_read(pid);
	return maps.lines.size && memmem(maps.lines.data, maps.lines.size, text, strlen(text));
}
