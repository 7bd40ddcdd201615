/*
 * One ELF file in memory: its headers, build id and section contents. It holds no descriptor.
 * Nothing changes once it is open but the cache of expanded sections, so any thread may use it.
 */
#ifndef PM_OBJECT_ELF_FILE_H
#define PM_OBJECT_ELF_FILE_H

#include "base/cursor.h"
#include "base/error.h"
#include "object/elf/types.h"

#include <gelf.h>
#include <pthread.h>

/* A multiple of every page size. */
#define PM_ELF_SPARE_BYTES (64 * PM_KIB)
#define PM_ELF_MAX_SCAN_BYTES (16 * PM_GIB)

struct pm_elf_section {
	const char *name;
	GElf_Shdr header;

	pthread_mutex_t lock;
	uint8_t *copy; /* expanded or relocated */
	size_t copy_size;
};

struct pm_elf_file {
	struct pm_binary_facts facts;
	unsigned machine;
	bool swap;
	bool is_debug_only;	/* its code was left out, as by objcopy --only-keep-debug */
	bool lost_its_sections; /* it had a table of them, which is cut off or damaged */
	const uint8_t *image;	/* read it only through pm_elf_file_bytes() */
	size_t image_size;
	uint64_t max_scan_bytes; /* the longest range that may be read; less for a sparse file */
	/*
	 * Writable bytes that end where a mapped image starts, or NULL. Headers that are put there
	 * make a second ELF image out of the same sections.
	 */
	uint8_t *spare;
	struct pm_lazy_copy *lazy_copy; /* fills in `image`, unless that is the mapped file */
	struct pm_elf_section *sections;
	size_t section_count;
	GElf_Phdr *segments;
	size_t segment_count;
};

struct pm_elf_symbol {
	uint32_t name;
	uint8_t type;
	uint8_t binding;
	uint16_t section;
	uint64_t elf_addr;
	uint64_t size;
};

/** A symbol table section with its strings. */
struct pm_elf_symbols {
	const struct pm_elf_file *file;
	struct pm_section entries;
	struct pm_section strings;
	size_t count;
};

struct pm_elf_relocation {
	uint64_t place;
	uint32_t type;
	uint32_t symbol;
	uint64_t addend;
};

/** What .debug_sup says: the path of a DWARF 5 supplementary file, or "" in that file itself. */
struct pm_supplement {
	const char *path;
	struct pm_build_id id;
};

/** Lends a range within the image. Fails only if the image is a copy and its file has changed. */
struct pm_error *pm_elf_file_bytes(const struct pm_elf_file *file, uint64_t file_off, uint64_t size,
				   const uint8_t **out);
/** Fails if the section table is cut off, as the file would otherwise look merely stripped. */
struct pm_error *pm_elf_file_check_sections(const struct pm_elf_file *file);
/** The first section of this name that has contents, or NULL. ".debug_x" finds ".zdebug_x" too. */
struct pm_elf_section *pm_elf_file_find(const struct pm_elf_file *file, const char *name);
struct pm_elf_section *pm_elf_file_find_type(const struct pm_elf_file *file, unsigned type);
/** Lends a section's contents, expanded and relocated. A NULL @section reads as empty. */
struct pm_error *pm_elf_file_read(const struct pm_elf_file *file, struct pm_elf_section *section,
				  struct pm_section *out);
/** Whether the contents of @section are its bytes in the image: not compressed, nor relocated. */
bool pm_elf_file_holds_as_is(const struct pm_elf_file *file, const struct pm_elf_section *section);
/** The size of a section's contents, once expanded. 0 for a NULL @section. */
struct pm_error *pm_elf_file_measure(const struct pm_elf_file *file,
				     const struct pm_elf_section *section, size_t *out_size);
/** Writes those contents to @out, and keeps no copy. */
struct pm_error *pm_elf_file_extract(const struct pm_elf_file *file,
				     const struct pm_elf_section *section, uint8_t *out);
/** The same to the file @fd, for an ELF file that needs no relocation. */
struct pm_error *pm_elf_file_extract_to_file(const struct pm_elf_file *file,
					     const struct pm_elf_section *section, int fd,
					     uint64_t file_off);
/** A cursor over the named section, empty if that is missing or damaged. Only memory can fail. */
struct pm_error *pm_elf_file_cursor(const struct pm_elf_file *file, const char *name,
				    struct pm_cursor *out);

struct pm_error *pm_elf_file_supplement(const struct pm_elf_file *file, struct pm_supplement *out);

struct pm_error *pm_elf_file_symbols(const struct pm_elf_file *file, struct pm_elf_section *table,
				     struct pm_elf_symbols *out);
/** All zeros for an index past the end. */
struct pm_elf_symbol pm_elf_symbol_at(const struct pm_elf_symbols *symbols, size_t index);
/** Reads the next entry of a SHT_REL or SHT_RELA section. False at its end. */
bool pm_elf_relocation_next(const struct pm_elf_file *file, unsigned section_type,
			    struct pm_cursor *entries, struct pm_elf_relocation *out);

/** The string at @offset of a string table, or "" if there is no whole one. */
const char *pm_elf_string(const struct pm_section *strings, uint64_t offset);
static inline bool pm_elf_file_holds(const struct pm_elf_file *file, uint64_t file_off,
				     uint64_t size)
{
	return file_off <= file->image_size && size <= file->image_size - file_off;
}

/** Reads an address or a size, which has 4 or 8 bytes by the file's class. */
static inline uint64_t pm_elf_word(const struct pm_elf_file *file, struct pm_cursor *cursor)
{
	return file->facts.is_64_bit ? pm_cursor_u64(cursor) : pm_cursor_u32(cursor);
}

static inline bool pm_elf_section_is_code(const struct pm_elf_section *section)
{
	return (section->header.sh_flags & SHF_ALLOC) && (section->header.sh_flags & SHF_EXECINSTR);
}

static inline bool pm_elf_section_holds(const struct pm_elf_section *section, uint64_t elf_addr)
{
	return elf_addr >= section->header.sh_addr &&
	       elf_addr - section->header.sh_addr < section->header.sh_size;
}

#endif
