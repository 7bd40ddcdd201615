#include "object/jit_formats.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/map.h"
#include "base/text.h"

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_HEADER_SIZE 40
#define JITDUMP_COUNTS_CYCLES 1
#define RECORD_HEADER_SIZE 16
#define LOAD_FIELDS_SIZE 40
#define WINDOW_BYTES (256 * PM_KIB)
/* Not 0, so that there is a time before the first line at an address. */
#define MAP_TIME_NS 1

enum record_kind { RECORD_LOAD = 0, RECORD_MOVE = 1 };

static bool scan_hex_field(const char **text, uint64_t *out)
{
	*text += strspn(*text, " \t");
	if (pm_text_starts_with(*text, "0x") || pm_text_starts_with(*text, "0X"))
		*text += 2;
	return pm_text_scan_u64(text, 16, out) && (**text == ' ' || **text == '\t');
}

struct pm_error *pm_perf_map_read(struct pm_input *input, struct pm_jit_table *table,
				  struct pm_jit_file_facts *facts)
{
	PM_SCOPED(pm_lines) lines = { .input = input };
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&lines, &line));
		if (!line)
			return NULL;
		const char *next = line;
		uint64_t start_vaddr;
		uint64_t size;
		if (!scan_hex_field(&next, &start_vaddr) || !scan_hex_field(&next, &size)) {
			facts->bad_entries += *line != '\0';
			continue;
		}
		next += strspn(next, " \t");
		const char *name =
			pm_arena_copy(&table->names, next, strnlen(next, PM_JIT_MAX_NAME_BYTES));
		PM_TRY_ALLOC(name);
		PM_TRY(pm_jit_table_add(table, start_vaddr, size, MAP_TIME_NS, name, 0));
	}
}

/* Most of a jitdump is machine code, which the window slides over without keeping it. */
struct dump {
	struct pm_input *input;
	struct pm_jit_table *table;
	struct pm_jit_file_facts *facts;
	struct pm_map names; /* by the compiler's index of each function, for moves */
	struct pm_buffer window;
	uint64_t window_off;
	bool swap;
};

static void dump_fini(struct dump *dump)
{
	pm_map_fini(&dump->names);
	pm_buffer_fini(&dump->window);
}

/** Lends up to @size bytes. @file_off never goes backwards. */
static struct pm_error *look_at(struct dump *dump, uint64_t file_off, size_t size,
				struct pm_cursor *out)
{
	struct pm_buffer *window = &dump->window;
	if (file_off + size > dump->window_off + window->size) {
		window->size = 0;
		dump->window_off = file_off;
		PM_TRY_ALLOC(pm_buffer_room(window, WINDOW_BYTES));
		PM_TRY(pm_file_read_at(dump->input->fd, file_off, window->data, WINDOW_BYTES,
				       &window->size));
	}
	size_t skipped = file_off - dump->window_off;
	*out = pm_cursor_over(window->data + skipped, PM_MIN(size, window->size - skipped),
			      dump->swap);
	return NULL;
}

static struct pm_error *read_load(struct dump *dump, struct pm_cursor *body, uint64_t time_ns)
{
	int32_t pid = (int32_t)pm_cursor_u32(body);
	pm_cursor_skip(body, 12); /* the tid, and a second copy of the address */
	uint64_t start_vaddr = pm_cursor_u64(body);
	uint64_t size = pm_cursor_u64(body);
	uint64_t index = pm_cursor_u64(body);
	size_t left = pm_cursor_left(body);
	const char *text = (const char *)pm_cursor_bytes(body, left);
	size_t length = text ? strnlen(text, left) : 0;
	if (length == left && left < PM_JIT_MAX_NAME_BYTES) {
		dump->facts->bad_entries++;
		return NULL;
	}
	char *name = pm_arena_copy(&dump->table->names, length ? text : "[unnamed]",
				   length ? length : strlen("[unnamed]"));
	struct pm_map_entry *entry = pm_map_entry(&dump->names, index);
	PM_TRY_ALLOC(name && entry);
	entry->pointer = name;
	bool is_creator = pid == dump->facts->creator_pid || !dump->facts->creator_pid;
	return pm_jit_table_add(dump->table, start_vaddr, size, time_ns, name,
				is_creator ? 0 : pid);
}

static struct pm_error *read_move(struct dump *dump, struct pm_cursor *body, uint64_t time_ns)
{
	pm_cursor_skip(body, 24); /* pid, tid, a second copy of the address, and the old one */
	uint64_t start_vaddr = pm_cursor_u64(body);
	uint64_t size = pm_cursor_u64(body);
	const char *name = pm_map_pointer(&dump->names, pm_cursor_u64(body));
	if (name && !body->overrun)
		return pm_jit_table_add(dump->table, start_vaddr, size, time_ns, name, 0);
	dump->facts->bad_entries++;
	return NULL;
}

static struct pm_error *read_dump_header(struct dump *dump, uint64_t *out_size)
{
	struct pm_cursor header;
	PM_TRY(look_at(dump, 0, JITDUMP_HEADER_SIZE, &header));
	uint32_t magic = pm_cursor_u32(&header);
	dump->swap = header.swap = magic == __builtin_bswap32(JITDUMP_MAGIC);
	pm_cursor_skip(&header, 4); /* the version: those in use have the same layout */
	*out_size = pm_cursor_u32(&header);
	pm_cursor_skip(&header, 8); /* the machine, and padding */
	dump->facts->creator_pid = (int32_t)pm_cursor_u32(&header);
	pm_cursor_skip(&header, 8); /* the time */
	dump->facts->counts_cycles = pm_cursor_u64(&header) & JITDUMP_COUNTS_CYCLES;
	if ((magic != JITDUMP_MAGIC && !dump->swap) || header.overrun ||
	    *out_size < JITDUMP_HEADER_SIZE)
		return pm_error_new(PM_ECORRUPT, "it has no jitdump header");
	return NULL;
}

struct pm_error *pm_jitdump_read(struct pm_input *input, struct pm_jit_table *table,
				 struct pm_jit_file_facts *facts)
{
	PM_SCOPED(dump) dump = { .input = input, .table = table, .facts = facts };
	uint64_t file_off = 0;
	/* A compiler that buffers its output has written nothing at first. */
	if (input->size)
		PM_TRY(read_dump_header(&dump, &file_off));
	while (file_off < input->size) {
		struct pm_cursor cursor;
		PM_TRY(look_at(&dump, file_off, RECORD_HEADER_SIZE, &cursor));
		uint32_t kind = pm_cursor_u32(&cursor);
		uint32_t size = pm_cursor_u32(&cursor);
		uint64_t time_ns = pm_cursor_u64(&cursor);
		if (cursor.overrun || size < RECORD_HEADER_SIZE || size > input->size - file_off) {
			facts->is_cut = true;
			break;
		}
		if (kind == RECORD_LOAD || kind == RECORD_MOVE) {
			size_t wanted = PM_MIN(size - RECORD_HEADER_SIZE,
					       LOAD_FIELDS_SIZE + PM_JIT_MAX_NAME_BYTES);
			PM_TRY(look_at(&dump, file_off + RECORD_HEADER_SIZE, wanted, &cursor));
			PM_TRY((kind == RECORD_LOAD ? read_load : read_move)(&dump, &cursor,
									     time_ns));
		}
		file_off += size;
	}
	return NULL;
}

bool pm_jitdump_path_pid(const char *path, int32_t *out_pid)
{
	const char *next = pm_text_base_name(path);
	if (!pm_text_starts_with(next, "jit-"))
		return false;
	next += strlen("jit-");
	uint64_t pid;
	if (!pm_text_scan_u64(&next, 10, &pid) || pid > INT32_MAX)
		return false;
	if (!pm_text_equal(next, ".dump") && (*next != '-' || !pm_text_ends_with(next, ".dump")))
		return false;
	if (out_pid)
		*out_pid = (int32_t)pid;
	return true;
}
