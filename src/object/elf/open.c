#include "object/elf/open.h"

#include "base/expand.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "object/elf/compression.h"
#include "object/elf/lazy_copy.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SECTIONS (1 << 20)
#define MAX_SEGMENTS (1 << 16)
#define MAX_NOTE_BYTES (16 * PM_MIB)
/* Holes take no disk, so a tiny file could otherwise keep us reading zeros for hours. */
#define SCAN_BYTES_WITH_HOLES (64 * PM_MIB)
#define SCAN_BYTES_PER_STORED_BYTE 16
/* A kernel module's other sections go where no offset into its code can reach. */
#define OTHER_SECTIONS_BASE UINT64_C(0x80000000)

/** A range of the headers, which is overrun if it cannot be read. */
static struct pm_cursor file_range(const struct pm_elf_file *file, uint64_t file_off, uint64_t size)
{
	const uint8_t *bytes = NULL;
	if (pm_elf_file_holds(file, file_off, size))
		pm_error_free(pm_elf_file_bytes(file, file_off, size, &bytes));
	return bytes ? pm_cursor_over(bytes, size, file->swap) :
		       (struct pm_cursor){ .overrun = true };
}

struct pm_build_id pm_elf_notes_build_id(struct pm_cursor notes, unsigned alignment)
{
	while (pm_cursor_left(&notes)) {
		uint32_t name_size = pm_cursor_u32(&notes);
		uint32_t size = pm_cursor_u32(&notes);
		uint32_t type = pm_cursor_u32(&notes);
		const uint8_t *name = pm_cursor_bytes(&notes, name_size);
		pm_cursor_skip(&notes, -notes.position % alignment);
		const uint8_t *bytes = pm_cursor_bytes(&notes, size);
		if (bytes && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			return pm_build_id_from(bytes, size);
		pm_cursor_skip(&notes, -notes.position % alignment);
	}
	return (struct pm_build_id){ 0 };
}

/**
 * A kernel module is an unlinked object, whose sections have no addresses yet. This gives them
 * some. The code that stays loaded is laid out as the kernel does it, so offsets into it agree.
 */
static void lay_out_sections(struct pm_elf_file *file)
{
	uint64_t next_text = PM_RELOCATABLE_BASE;
	uint64_t next_other = OTHER_SECTIONS_BASE;
	for (size_t i = 0; i < file->section_count; i++) {
		struct pm_elf_section *section = &file->sections[i];
		GElf_Shdr *header = &section->header;
		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		bool is_resident_code = pm_elf_section_is_code(section) &&
					!pm_text_starts_with(section->name, ".init");
		uint64_t *next = is_resident_code ? &next_text : &next_other;
		header->sh_addr = PM_ALIGN_UP(*next, PM_MAX(header->sh_addralign, 1));
		*next = header->sh_addr + header->sh_size;
	}
}

/** Looks at no more than *@bytes_left, and takes off what it does look at. */
static struct pm_build_id build_id_in(const struct pm_elf_file *file, uint64_t file_off,
				      uint64_t size, uint64_t alignment, uint64_t *bytes_left)
{
	size = PM_MIN(size, *bytes_left / 2);
	*bytes_left -= size;
	return pm_elf_notes_build_id(file_range(file, file_off, size), alignment == 8 ? 8 : 4);
}

static struct pm_build_id find_build_id(const struct pm_elf_file *file)
{
	struct pm_build_id id = { 0 };
	uint64_t bytes_left = MAX_NOTE_BYTES;
	for (size_t i = 0; i < file->section_count && !id.size; i++) {
		const GElf_Shdr *header = &file->sections[i].header;
		if (header->sh_type == SHT_NOTE)
			id = build_id_in(file, header->sh_offset, header->sh_size,
					 header->sh_addralign, &bytes_left);
	}
	for (size_t i = 0; i < file->segment_count && !id.size; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_NOTE)
			id = build_id_in(file, segment->p_offset, segment->p_filesz,
					 segment->p_align, &bytes_left);
	}
	return id;
}

static struct pm_error *read_segments(struct pm_elf_file *file, Elf *elf)
{
	size_t count;
	if (elf_getphdrnum(elf, &count) != 0 ||
	    count > PM_MIN(file->image_size / sizeof(Elf32_Phdr), MAX_SEGMENTS))
		return NULL;
	PM_TRY_ALLOC(file->segments = calloc(count + 1, sizeof(*file->segments)));
	for (; file->segment_count < count; file->segment_count++) {
		GElf_Phdr *segment = &file->segments[file->segment_count];
		if (!gelf_getphdr(elf, (int)file->segment_count, segment))
			break;
		if (segment->p_type == PT_GNU_EH_FRAME)
			file->facts.eh_frame_header_elf_addr = segment->p_vaddr;
	}
	return NULL;
}

static struct pm_error *read_sections(struct pm_elf_file *file, Elf *elf)
{
	size_t count;
	size_t names_index;
	if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0 ||
	    names_index >= count || count > file->image_size / sizeof(Elf32_Shdr))
		return NULL;
	PM_TRY_ALLOC(file->sections = calloc(count, sizeof(*file->sections)));
	file->section_count = count;
	for (size_t i = 0; i < count; i++) {
		pthread_mutex_init(&file->sections[i].lock, NULL);
		gelf_getshdr(elf_getscn(elf, i), &file->sections[i].header);
	}
	const GElf_Shdr *table = &file->sections[names_index].header;
	struct pm_cursor range =
		file_range(file, table->sh_offset, PM_MIN(table->sh_size, file->max_scan_bytes));
	struct pm_section names = { .bytes = range.data, .size = range.size };
	bool has_code = false;
	bool lacks_code = false;
	for (struct pm_elf_section *section = file->sections; count--; section++) {
		section->name = pm_elf_string(&names, section->header.sh_name);
		if (pm_elf_section_is_code(section) && section->header.sh_size)
			*(section->header.sh_type == SHT_NOBITS ? &lacks_code : &has_code) = true;
	}
	file->is_debug_only = lacks_code && !has_code;
	return NULL;
}

/** A count too large for the header is the size of section 0. libelf allocates for it at once. */
static uint64_t extended_section_count(const struct pm_elf_file *file)
{
	if (file->image_size < sizeof(Elf64_Ehdr))
		return 0;
	bool is_64_bit = file->image[EI_CLASS] == ELFCLASS64;
	size_t word_size = is_64_bit ? 8 : 4;
	bool swap = (file->image[EI_DATA] == ELFDATA2MSB) != PM_HOST_IS_BIG_ENDIAN;
	size_t count_at = is_64_bit ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum);
	size_t table_at = is_64_bit ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff);
	uint64_t table_off = is_64_bit ? pm_load_u64(file->image + table_at, swap) :
					 pm_load_u32(file->image + table_at, swap);
	if (!table_off || pm_load_u16(file->image + count_at, swap))
		return 0;
	struct pm_cursor cursor = file_range(file, table_off, 8 + 4 * word_size);
	cursor.swap = swap;
	pm_cursor_skip(&cursor, 8 + 3 * word_size); /* its name, type, flags, address and offset */
	return is_64_bit ? pm_cursor_u64(&cursor) : pm_cursor_u32(&cursor);
}

/** libelf reads the headers of a lazy copy from its file, @fd. */
static struct pm_error *read_headers(struct pm_elf_file *file, int fd)
{
	if (extended_section_count(file) > MAX_SECTIONS)
		return pm_error_new(PM_ELIMIT, "it claims more than %d sections", MAX_SECTIONS);
	elf_version(EV_CURRENT);
	errno = 0;
	Elf *elf = file->lazy_copy ? elf_begin(fd, ELF_C_READ, NULL) :
				     elf_memory((char *)file->image, file->image_size);
	PM_TRY_ALLOC(elf || errno != ENOMEM);
	GElf_Ehdr header;
	if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header)) {
		elf_end(elf);
		return pm_error_new(PM_ECORRUPT, "not an ELF file");
	}
	file->machine = header.e_machine;
	file->facts.entry_elf_addr = header.e_entry;
	file->facts.architecture = pm_architecture_from_elf(header.e_machine);
	file->facts.is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	file->facts.is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	file->facts.is_relocatable = header.e_type == ET_REL;
	file->swap = file->facts.is_big_endian != PM_HOST_IS_BIG_ENDIAN;
	struct pm_error *error = pm_error_first(read_segments(file, elf), read_sections(file, elf));
	elf_end(elf);
	PM_TRY(error);
	if (!file->section_count && !file->segment_count)
		return pm_error_new(PM_ECORRUPT, "its ELF headers are damaged or cut short");
	file->lost_its_sections = header.e_shoff && !file->section_count;
	if (file->facts.is_relocatable)
		lay_out_sections(file);
	file->facts.build_id = find_build_id(file);
	if (file->facts.build_id.size || file->segment_count)
		return NULL;
	struct pm_supplement supplement;
	PM_TRY(pm_elf_file_supplement(file, &supplement));
	file->facts.build_id = supplement.id;
	return NULL;
}

struct pm_error *pm_elf_file_adopt(struct pm_buffer *image, const char *name,
				   struct pm_elf_file **out)
{
	PM_AUTO(pm_elf_file) file = calloc(1, sizeof(*file));
	PM_TRY_ALLOC(file && (file->facts.path = strdup(name)));
	file->image = image->data;
	file->image_size = image->size;
	file->max_scan_bytes = PM_ELF_MAX_SCAN_BYTES;
	*image = (struct pm_buffer){ 0 };
	PM_TRY(pm_error_wrap(read_headers(file, -1), "%s", name));
	*out = PM_MOVE(file);
	return NULL;
}

static uint64_t scan_limit(int fd, uint64_t size)
{
	struct stat status;
	if (size <= SCAN_BYTES_WITH_HOLES || fstat(fd, &status) != 0)
		return PM_ELF_MAX_SCAN_BYTES;
	/* Some file systems count no blocks at all, so a hole must really be there. */
	off_t position = lseek(fd, 0, SEEK_CUR);
	off_t first_hole = lseek(fd, 0, SEEK_HOLE);
	lseek(fd, position, SEEK_SET);
	if (first_hole < 0 || (uint64_t)first_hole >= size)
		return PM_ELF_MAX_SCAN_BYTES;
	uint64_t allowed = (uint64_t)status.st_blocks * S_BLKSIZE * SCAN_BYTES_PER_STORED_BYTE;
	return PM_MIN(PM_MAX(allowed, SCAN_BYTES_WITH_HOLES), PM_ELF_MAX_SCAN_BYTES);
}

static struct pm_error *make_image(struct pm_elf_file *file, int fd, size_t size,
				   enum pm_elf_holding holding)
{
	bool is_copied = holding != PM_ELF_MAPPED;
	uint8_t *spare = mmap(NULL, PM_ELF_SPARE_BYTES + size, PROT_READ,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	PM_TRY_ALLOC(spare != MAP_FAILED);
	uint8_t *image = spare + PM_ELF_SPARE_BYTES;
	file->spare = spare;
	file->image = image;
	file->image_size = size;
	file->max_scan_bytes = scan_limit(fd, size);
	size_t writable = PM_ELF_SPARE_BYTES + (is_copied ? size : 0);
	PM_TRY_ALLOC(mprotect(spare, writable, PROT_READ | PROT_WRITE) == 0);
	/* The kernel joins such memory with its neighbours into one mapping. */
	if (holding == PM_ELF_REOPENED)
		PM_TRY(pm_lazy_copy_by_path(fd, file->facts.path, size, image, &file->lazy_copy));
	if (is_copied)
		return file->lazy_copy ? NULL : pm_lazy_copy_new(fd, size, image, &file->lazy_copy);
	if (mmap(image, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
		return pm_error_system(errno, "cannot map it");
	return NULL;
}

static struct pm_error *expand(const struct pm_elf_file *packed, struct pm_buffer *out)
{
	const uint8_t *bytes;
	size_t size = PM_MIN(packed->image_size, packed->max_scan_bytes);
	PM_TRY(pm_elf_file_bytes(packed, 0, size, &bytes));
	return pm_expand_elf_file(bytes, size, out);
}

struct pm_error *pm_elf_file_from_fd(int fd, uint64_t size, const char *path,
				     enum pm_elf_holding holding, struct pm_elf_file **out)
{
	if (size < EI_NIDENT || size > SIZE_MAX / 2)
		return pm_error_new(PM_ECORRUPT, "%s: not an ELF file", path);
	PM_AUTO(pm_elf_file) file = calloc(1, sizeof(*file));
	PM_TRY_ALLOC(file && (file->facts.path = strdup(path)));
	PM_TRY(pm_error_wrap(make_image(file, fd, size, holding), "%s", path));
	if (pm_expand_recognizes(file->image, size)) {
		PM_SCOPED(pm_buffer) expanded = { 0 };
		PM_TRY(pm_error_wrap(expand(file, &expanded), "%s", path));
		return pm_elf_file_adopt(&expanded, path, out);
	}
	if (memcmp(file->image, ELFMAG, SELFMAG) != 0)
		return pm_error_new(PM_ECORRUPT, "%s: not an ELF file", path);
	PM_TRY(pm_error_wrap(read_headers(file, fd), "%s", path));
	*out = PM_MOVE(file);
	return NULL;
}

struct pm_error *pm_elf_file_open(const char *path, enum pm_elf_holding holding,
				  struct pm_elf_file **out)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size;
	PM_TRY(pm_file_open_regular(path, &fd, &size));
	return pm_elf_file_from_fd(fd, size, path, holding, out);
}

void pm_elf_file_let_go(struct pm_elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++)
		free(PM_MOVE(file->sections[i].copy));
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	if (file->spare && !file->lazy_copy)
		pm_memory_forget_mapped(file->spare,
					PM_ELF_SPARE_BYTES + PM_ALIGN_UP(file->image_size, page));
}

void pm_elf_file_close(struct pm_elf_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->section_count; i++) {
		pthread_mutex_destroy(&file->sections[i].lock);
		free(file->sections[i].copy);
	}
	pm_lazy_copy_free(file->lazy_copy);
	if (file->spare)
		munmap(file->spare, PM_ELF_SPARE_BYTES + file->image_size);
	else
		free((void *)file->image);
	free(file->sections);
	free(file->segments);
	free((void *)file->facts.path);
	free(file);
}
