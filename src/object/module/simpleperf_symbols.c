#include "object/module/simpleperf_symbols.h"

#include "base/text.h"

enum file_type { KERNEL, KERNEL_MODULE, ELF_FILE, DEX_FILE, SYMBOL_MAP };

/* Field numbers in the protobuf messages of the "file2" feature. */
enum { FILE_PATH = 1, FILE_TYPE, FILE_MIN_VADDR, FILE_SYMBOL, FILE_DEX, FILE_ELF, FILE_MODULE };
enum { SYMBOL_VADDR = 1, SYMBOL_SIZE, SYMBOL_NAME };
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

#define UNKNOWN_OFFSET UINT64_MAX

struct stored_file {
	uint32_t type;
	uint64_t min_vaddr;
	uint64_t min_vaddr_offset; /* in the file, or for a kernel module in memory */
};

struct field {
	uint64_t id;
	uint64_t number;
	struct pm_cursor bytes;
};

static bool next_field(struct pm_cursor *message, struct field *out)
{
	uint64_t tag = pm_cursor_uleb(message);
	*out = (struct field){ .id = tag >> 3, .number = pm_cursor_uleb(message) };
	if ((tag & 7) == WIRE_BYTES)
		out->bytes = pm_cursor_slice(message, out->number);
	return !message->overrun && ((tag & 7) == WIRE_NUMBER || (tag & 7) == WIRE_BYTES);
}

static struct field find_field(struct pm_cursor message, uint64_t id)
{
	struct field field;
	while (next_field(&message, &field)) {
		if (field.id == id)
			return field;
	}
	return (struct field){ 0 };
}

static struct pm_error *add_symbol(struct pm_symbol_table *table, uint64_t vaddr, uint64_t size,
				   const void *name, size_t name_length)
{
	if (!name_length)
		return NULL;
	struct pm_symbol symbol = { pm_arena_copy(&table->names, name, name_length), vaddr, size };
	PM_TRY_ALLOC(symbol.name);
	return PM_VECTOR_PUSH(&table->symbols, symbol);
}

static struct pm_error *read_packed(struct pm_cursor entry, struct stored_file *file,
				    struct pm_symbol_table *table)
{
	pm_cursor_string(&entry);
	file->type = pm_cursor_u32(&entry);
	file->min_vaddr = pm_cursor_u64(&entry);
	for (uint32_t left = pm_cursor_u32(&entry); left && !entry.overrun; left--) {
		uint64_t vaddr = pm_cursor_u64(&entry);
		uint32_t size = pm_cursor_u32(&entry);
		const char *name = pm_cursor_string(&entry);
		PM_TRY(add_symbol(table, vaddr, size, name, strlen(name)));
	}
	if (file->type != DEX_FILE && pm_cursor_left(&entry) >= sizeof(uint64_t))
		file->min_vaddr_offset = pm_cursor_u64(&entry);
	return NULL;
}

static struct pm_error *read_protobuf(struct pm_cursor entry, struct stored_file *file,
				      struct pm_symbol_table *table)
{
	struct field field;
	while (next_field(&entry, &field)) {
		if (field.id == FILE_TYPE) {
			file->type = (uint32_t)field.number;
		} else if (field.id == FILE_MIN_VADDR) {
			file->min_vaddr = field.number;
		} else if (field.id == FILE_ELF || field.id == FILE_MODULE) {
			file->min_vaddr_offset = find_field(field.bytes, 1).number;
		} else if (field.id == FILE_SYMBOL) {
			struct pm_cursor name = find_field(field.bytes, SYMBOL_NAME).bytes;
			PM_TRY(add_symbol(table, find_field(field.bytes, SYMBOL_VADDR).number,
					  find_field(field.bytes, SYMBOL_SIZE).number, name.data,
					  name.size));
		}
	}
	return NULL;
}

static bool describes(struct pm_cursor entry, const struct pm_module *module)
{
	struct pm_cursor path = entry;
	if (module->origin->simpleperf_files_version == 1)
		path.size = strlen(pm_cursor_string(&entry));
	else
		path = find_field(entry, FILE_PATH).bytes;
	const char *wanted = module->kind == PM_MODULE_KERNEL ? "[kernel.kallsyms]" : module->path;
	return path.size && path.size == strlen(wanted) &&
	       memcmp(path.data, wanted, path.size) == 0;
}

static uint64_t bias_of(const struct stored_file *file, const struct pm_module *module)
{
	bool has_offset = file->min_vaddr_offset != UNKNOWN_OFFSET;
	if (file->type == DEX_FILE)
		return 0;
	if (file->type == ELF_FILE)
		return file->min_vaddr -
		       (has_offset ? file->min_vaddr_offset : module->start_offset);
	if (file->type == KERNEL_MODULE && has_offset &&
	    (file->min_vaddr || file->min_vaddr_offset))
		return file->min_vaddr - file->min_vaddr_offset;
	return module->base_vaddr; /* the table holds run-time addresses */
}

/** Empty when the recording has no entry for @module. */
static struct pm_cursor entry_of(const struct pm_module *module)
{
	const struct pm_origin *origin = module->origin;
	struct pm_cursor entries = { 0 };
	if (origin)
		entries = pm_cursor_little_endian(origin->simpleperf_files,
						  origin->simpleperf_files_size);
	while (pm_cursor_left(&entries)) {
		struct pm_cursor entry = pm_cursor_slice(&entries, pm_cursor_u32(&entries));
		if (describes(entry, module))
			return entry;
	}
	return (struct pm_cursor){ 0 };
}

bool pm_simpleperf_has_symbols(const struct pm_module *module)
{
	struct pm_cursor entry = entry_of(module);
	if (!entry.size || module->origin->simpleperf_files_version != 1)
		return find_field(entry, FILE_SYMBOL).bytes.size != 0;
	pm_cursor_string(&entry);
	pm_cursor_skip(&entry, sizeof(uint32_t) + sizeof(uint64_t));
	return pm_cursor_u32(&entry) != 0;
}

struct pm_error *pm_simpleperf_symbols_init(struct pm_simpleperf_symbols *symbols,
					    const struct pm_module *module)
{
	struct pm_cursor entry = entry_of(module);
	if (!entry.size)
		return NULL;
	struct stored_file file = { .min_vaddr_offset = UNKNOWN_OFFSET };
	PM_TRY(module->origin->simpleperf_files_version == 1 ?
		       read_packed(entry, &file, &symbols->table) :
		       read_protobuf(entry, &file, &symbols->table));
	symbols->bias = bias_of(&file, module);
	return pm_symbol_table_finish(&symbols->table);
}
