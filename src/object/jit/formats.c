#include "object/jit/formats.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/map.h"
#include "base/text.h"
#include "object/jit/details.h"

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_HEADER_SIZE 40
#define JITDUMP_COUNTS_CYCLES 1
#define RECORD_HEADER_SIZE 16
#define LOAD_FIELDS_SIZE 40
#define WINDOW_BYTES (256 * PM_KIB)
#define MAX_DETAILS_BYTES (16 * PM_MIB)
#define V8_PADDING 0xdeadbeef
/* Once names and details take this much, further functions get only their names. */
#define MAX_BYTES_WITH_DETAILS (512 * PM_MIB)
/* Not 0, so that there is a time before the first line at an address. */
#define MAP_TIME_NS 1

enum record_kind { RECORD_LOAD = 0, RECORD_MOVE = 1, RECORD_LINES = 2, RECORD_UNWIND_TABLE = 4 };

static bool scan_hex_field(const char **text, uint64_t *out)
{
	*text += strspn(*text, " \t");
	if (pm_text_starts_with(*text, "0x") || pm_text_starts_with(*text, "0X"))
		*text += 2;
	return pm_text_scan_u64(text, 16, out) && (**text == ' ' || **text == '\t');
}

/**
 * Returns what follows the address and size of the entry in @line, or NULL. For a name that is not
 * ASCII, .NET writes a line that starts with junk and lacks its end, so the next entry is in it.
 */
static const char *scan_entry(const char *line, uint64_t *out_vaddr, uint64_t *out_size)
{
	bool is_garbled = false;
	for (const char *start = line; *start; start++) {
		const char *next = start;
		if ((start == line || (is_garbled && pm_text_starts_with(start, "0x"))) &&
		    scan_hex_field(&next, out_vaddr) && scan_hex_field(&next, out_size))
			return next;
		is_garbled |= (uint8_t)*start > 0x7f;
	}
	return NULL;
}

struct pm_error *pm_perf_map_read(struct pm_input *input, struct pm_jit_table *table,
				  struct pm_jit_file_facts *facts)
{
	PM_SCOPED(pm_lines) lines = { .input = input, .allows_nul = true };
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&lines, &line));
		if (!line)
			return NULL;
		uint64_t start_vaddr;
		uint64_t size;
		const char *next = scan_entry(line, &start_vaddr, &size);
		if (!next) {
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
	struct pm_map loads; /* by the compiler's index: a function's place in the table plus one */
	/* These come before the function that they are for. */
	struct pm_map lines; /* struct pm_jit_details, by the address of the code */
	struct pm_cfi_section unwind_table;
	bool is_from_v8;
	struct pm_buffer window;
	uint64_t window_off;
	bool swap;
};

static void dump_fini(struct dump *dump)
{
	pm_map_fini(&dump->loads);
	pm_map_fini(&dump->lines);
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
		size_t wanted = PM_MAX(size, WINDOW_BYTES);
		PM_TRY_ALLOC(pm_buffer_room(window, wanted));
		PM_TRY(pm_file_read_at(dump->input->fd, file_off, window->data, wanted,
				       &window->size));
	}
	size_t skipped = file_off - dump->window_off;
	*out = pm_cursor_over(window->data + skipped, PM_MIN(size, window->size - skipped),
			      dump->swap);
	return NULL;
}

static struct pm_error *read_lines(struct dump *dump, struct pm_cursor *body)
{
	struct pm_jit_table *table = dump->table;
	struct pm_jit_details *details = pm_arena_allocate(&table->names, sizeof(*details));
	uint64_t vaddr;
	PM_TRY_ALLOC(details);
	PM_TRY(pm_jit_details_read_lines(body, dump->is_from_v8, &table->names, &table->files,
					 details, &vaddr));
	struct pm_map_entry *entry = pm_map_entry(&dump->lines, vaddr);
	PM_TRY_ALLOC(entry);
	entry->pointer = details;
	return NULL;
}

/** Gives @function the details that were waiting for it. */
static struct pm_error *add_details(struct dump *dump, struct pm_jit_function *function)
{
	struct pm_jit_details *details = pm_map_pointer(&dump->lines, function->code.start_vaddr);
	if (details) {
		pm_map_remove(&dump->lines, function->code.start_vaddr);
		PM_TRY(pm_jit_details_name_file(details, function->code.name, &dump->table->files));
	}
	if (dump->unwind_table.contents.size) {
		if (!details)
			PM_TRY_ALLOC(
				details = pm_arena_allocate(&dump->table->names, sizeof(*details)));
		details->eh_frame = dump->unwind_table;
		pm_jit_details_place_table(details,
					   function->end_vaddr - function->code.start_vaddr);
	}
	function->code.details = details;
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
	struct pm_map_entry *entry = pm_map_entry(&dump->loads, index);
	PM_TRY_ALLOC(name && entry);
	struct pm_jit_table *table = dump->table;
	size_t place = table->functions.count;
	bool is_creator = pid == dump->facts->creator_pid || !dump->facts->creator_pid;
	PM_TRY(pm_jit_table_add(table, start_vaddr, size, time_ns, name, is_creator ? 0 : pid));
	entry->number = place < table->functions.count ? place + 1 : 0;
	return entry->number ? add_details(dump, &table->functions.items[place]) : NULL;
}

static struct pm_error *read_move(struct dump *dump, struct pm_cursor *body, uint64_t time_ns)
{
	pm_cursor_skip(body, 24); /* pid, tid, a second copy of the address, and the old one */
	uint64_t start_vaddr = pm_cursor_u64(body);
	uint64_t size = pm_cursor_u64(body);
	const struct pm_map_entry *load = pm_map_find(&dump->loads, pm_cursor_u64(body));
	if (!load || !load->number || body->overrun) {
		dump->facts->bad_entries++;
		return NULL;
	}
	struct pm_jit_table *table = dump->table;
	const struct pm_jit_function moved = table->functions.items[load->number - 1];
	size_t place = table->functions.count;
	PM_TRY(pm_jit_table_add(table, start_vaddr, size, time_ns, moved.code.name, 0));
	if (place < table->functions.count)
		table->functions.items[place].code.details = moved.code.details;
	return NULL;
}

static struct pm_error *read_record(struct dump *dump, uint32_t kind, uint64_t file_off,
				    size_t size, uint64_t time_ns)
{
	struct pm_cursor body;
	if (kind == RECORD_LOAD || kind == RECORD_MOVE) {
		PM_TRY(look_at(dump, file_off,
			       PM_MIN(size, LOAD_FIELDS_SIZE + PM_JIT_MAX_NAME_BYTES), &body));
		PM_TRY((kind == RECORD_LOAD ? read_load : read_move)(dump, &body, time_ns));
		dump->unwind_table.contents.size = 0;
		return NULL;
	}
	if ((kind != RECORD_LINES && kind != RECORD_UNWIND_TABLE) || size > MAX_DETAILS_BYTES ||
	    dump->table->names.total_bytes > MAX_BYTES_WITH_DETAILS)
		return NULL;
	PM_TRY(look_at(dump, file_off, size, &body));
	if (kind == RECORD_LINES)
		return read_lines(dump, &body);
	return pm_jit_details_read_table(&body, &dump->table->names, &dump->unwind_table);
}

static struct pm_error *read_dump_header(struct dump *dump, uint64_t *out_size)
{
	struct pm_cursor header;
	PM_TRY(look_at(dump, 0, JITDUMP_HEADER_SIZE, &header));
	uint32_t magic = pm_cursor_u32(&header);
	dump->swap = header.swap = magic == __builtin_bswap32(JITDUMP_MAGIC);
	pm_cursor_skip(&header, 4); /* the version: those in use have the same layout */
	*out_size = pm_cursor_u32(&header);
	pm_cursor_skip(&header, 4); /* the machine */
	dump->is_from_v8 = pm_cursor_u32(&header) == V8_PADDING;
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
	/* A compiler that buffers its output has written nothing at first, or after _exit(). */
	facts->is_cut = !input->size;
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
		PM_TRY(read_record(&dump, kind, file_off + RECORD_HEADER_SIZE,
				   size - RECORD_HEADER_SIZE, time_ns));
		file_off += size;
	}
	return NULL;
}

bool pm_jitdump_path_pid(const char *path, int32_t *out_pid)
{
	const char *next = pm_text_base_name(path);
	uint64_t pid;
	if (!pm_text_skip(&next, "jit-") || !pm_text_scan_u64(&next, 10, &pid) || pid > INT32_MAX)
		return false;
	if (!pm_text_equal(next, ".dump") && (*next != '-' || !pm_text_ends_with(next, ".dump")))
		return false;
	if (out_pid)
		*out_pid = (int32_t)pid;
	return true;
}
