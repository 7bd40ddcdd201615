#include "object/elf/plt.h"

#include "base/map.h"
#include "base/text.h"

struct stub {
	uint64_t elf_addr;
	uint64_t size;
	uint64_t slot; /* the address of its GOT entry */
};

struct stubs {
	const struct pm_elf_file *file;
	uint64_t got_elf_addr;	       /* what i386 code keeps in %ebx */
	struct pm_cursor lazy_entries; /* .rela.plt, which lazy stubs push an index into */
	PM_VECTOR(struct stub) list;
	struct pm_map by_slot; /* to the target's name */
};

static bool accept(struct pm_cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	bool is_there = pm_cursor_left(code) >= size &&
			memcmp(code->data + code->position, bytes, size) == 0;
	code->position += is_there ? size : 0;
	return is_there;
}

static uint64_t lazy_slot(const struct stubs *stubs, uint32_t pushed)
{
	struct pm_cursor entries = stubs->lazy_entries;
	bool is_i386 = stubs->file->machine == EM_386;
	size_t entry_size = stubs->file->facts.is_64_bit ? sizeof(Elf64_Rela) : sizeof(Elf32_Rela);
	pm_cursor_array(&entries, pushed, is_i386 ? 1 : entry_size);
	struct pm_elf_relocation entry;
	return pm_elf_relocation_next(stubs->file, SHT_REL, &entries, &entry) ? entry.place : 0;
}

/** Each decoder returns the slot of the stub at @code, or 0, and the stub's greatest size. */
static uint64_t decode_x86(const struct stubs *stubs, struct pm_cursor code, uint64_t elf_addr,
			   uint64_t *out_size)
{
	*out_size = 16;
	bool has_landing_pad =
		accept(&code, "\xf3\x0f\x1e\xfa") || accept(&code, "\xf3\x0f\x1e\xfb");
	if (has_landing_pad && accept(&code, "\x68")) /* push: the lazy half of a split stub */
		return lazy_slot(stubs, pm_cursor_u32(&code));
	if (accept(&code, "\x41\xbb") || accept(&code, "\xb9")) /* mold loads an index first */
		pm_cursor_skip(&code, 4);
	accept(&code, "\xf2");	       /* bnd */
	if (accept(&code, "\xff\xa3")) /* jmp *offset(%ebx) */
		return (uint32_t)(stubs->got_elf_addr + pm_cursor_u32(&code));
	if (!accept(&code, "\xff\x25"))
		return 0;
	uint32_t operand = pm_cursor_u32(&code);
	if (stubs->file->machine == EM_386)
		return operand;
	return elf_addr + code.position + (uint64_t)(int32_t)operand;
}

static uint64_t decode_aarch64(struct pm_cursor code, uint64_t elf_addr, uint64_t *out_size)
{
	*out_size = 24;
	accept(&code, "\x5f\x24\x03\xd5"); /* bti c */
	uint64_t page = (elf_addr + code.position) & ~UINT64_C(0xfff);
	uint32_t adrp = pm_cursor_u32(&code);
	uint32_t load = pm_cursor_u32(&code);
	/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	pages -= (pages & 1 << 20) << 1;
	return page + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static struct pm_error *decode_section(struct stubs *stubs, struct pm_elf_section *section)
{
	struct pm_section code;
	PM_TRY(pm_elf_file_read(stubs->file, section, &code));
	bool is_x86 = stubs->file->machine != EM_AARCH64;
	for (size_t at = 0; at < code.size;) {
		struct pm_cursor rest = pm_cursor_little_endian(code.bytes + at, code.size - at);
		struct stub stub = { .elf_addr = code.elf_addr + at };
		stub.slot = is_x86 ? decode_x86(stubs, rest, stub.elf_addr, &stub.size) :
				     decode_aarch64(rest, stub.elf_addr, &stub.size);
		at += is_x86 || stub.slot ? 8 : 4;
		if (!stub.slot)
			continue;
		struct stub *last =
			stubs->list.count ? &stubs->list.items[stubs->list.count - 1] : NULL;
		if (last)
			last->size = PM_MIN(last->size, stub.elf_addr - last->elf_addr);
		stub.size = PM_MIN(stub.size, rest.size);
		PM_TRY(PM_VECTOR_PUSH(&stubs->list, stub));
		PM_TRY_ALLOC(pm_map_entry(&stubs->by_slot, stub.slot));
	}
	return NULL;
}

/** A slot is filled with a symbol, or with what the resolver of an indirect function picks. */
static struct pm_error *name_slots(struct stubs *stubs, struct pm_elf_section *relocations,
				   const struct pm_symbol_table *table)
{
	const struct pm_elf_file *file = stubs->file;
	struct pm_elf_symbols symbols;
	PM_TRY(pm_elf_file_symbols(file, pm_elf_file_find_type(file, SHT_DYNSYM), &symbols));
	struct pm_section contents;
	PM_TRY(pm_elf_file_read(file, relocations, &contents));
	struct pm_cursor entries = pm_cursor_over(contents.bytes, contents.size, file->swap);
	struct pm_elf_relocation entry;
	while (pm_elf_relocation_next(file, relocations->header.sh_type, &entries, &entry)) {
		/* Most are relative ones, which no stub uses; large programs have millions. */
		if (entry.type ==
		    (file->machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE))
			continue;
		struct pm_map_entry *slot = pm_map_find(&stubs->by_slot, entry.place);
		if (!slot)
			continue;
		const struct pm_symbol *resolver = pm_symbol_table_find(table, entry.addend);
		if (entry.symbol)
			slot->pointer = (void *)pm_elf_string(
				&symbols.strings, pm_elf_symbol_at(&symbols, entry.symbol).name);
		else if (resolver && resolver->elf_addr == entry.addend)
			slot->pointer = (void *)resolver->name;
	}
	return NULL;
}

static struct pm_error *add_stubs(struct stubs *stubs, struct pm_symbol_table *table)
{
	const struct pm_elf_file *file = stubs->file;
	for (size_t i = 0; i < file->section_count; i++) {
		struct pm_elf_section *section = &file->sections[i];
		if (pm_elf_section_is_code(section) &&
		    (pm_text_starts_with(section->name, ".plt") ||
		     pm_text_equal(section->name, ".iplt")))
			PM_TRY(decode_section(stubs, section));
	}
	if (!stubs->list.count)
		return NULL;
	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;
		if ((header->sh_type == SHT_REL || header->sh_type == SHT_RELA) &&
		    (header->sh_flags & SHF_ALLOC))
			PM_TRY(name_slots(stubs, &file->sections[i], table));
	}
	PM_VECTOR_EACH(stub, &stubs->list) {
		const char *target = pm_map_pointer(&stubs->by_slot, stub->slot);
		if (!target || !*target)
			continue;
		struct pm_symbol symbol = {
			.name = pm_arena_printf(&table->names, "%.*s@plt",
						(int)strcspn(target, "@"), target),
			.elf_addr = stub->elf_addr,
			.size = stub->size,
			.is_plt = true,
		};
		PM_TRY_ALLOC(symbol.name);
		PM_TRY(PM_VECTOR_PUSH(&table->symbols, symbol));
	}
	return pm_symbol_table_finish(table);
}

/** mold, known by the first instructions of its PLT, counts from .got; others from .got.plt. */
static uint64_t i386_got_address(const struct pm_elf_file *file, struct pm_cursor header)
{
	const struct pm_elf_section *got = pm_elf_file_find(file, ".got.plt");
	accept(&header, "\xf3\x0f\x1e\xfb"); /* endbr32, which newer mold leaves out */
	if (!got || accept(&header, "\x51")) /* push %ecx */
		got = pm_elf_file_find(file, ".got");
	return got ? got->header.sh_addr : 0;
}

struct pm_error *pm_plt_add_symbols(const struct pm_elf_file *file, struct pm_symbol_table *table)
{
	if (file->facts.is_relocatable ||
	    (file->machine != EM_X86_64 && file->machine != EM_386 && file->machine != EM_AARCH64))
		return NULL;

	struct pm_cursor header;
	PM_TRY(pm_elf_file_cursor(file, ".plt", &header));
	struct stubs stubs = { .file = file, .got_elf_addr = i386_got_address(file, header) };
	PM_TRY(pm_elf_file_cursor(file, file->machine == EM_386 ? ".rel.plt" : ".rela.plt",
				  &stubs.lazy_entries));
	struct pm_error *error = add_stubs(&stubs, table);
	PM_VECTOR_FINI(&stubs.list);
	pm_map_fini(&stubs.by_slot);
	return error;
}
