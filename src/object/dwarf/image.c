#include "object/dwarf/image.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <sys/mman.h>

#define FIRST_DWARF_SECTION 2 /* after the null section and the names */
#define NAME_BYTES 32
#define LEAST_SCRATCH_BYTES (32 * PM_MIB)

/* What an image starts with. It is always of the 64-bit class; each unit has its own word size. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[FIRST_DWARF_SECTION + PM_DWARF_SECTION_COUNT];
	char names[1 + PM_DWARF_SECTION_COUNT][NAME_BYTES];
};
_Static_assert(sizeof(struct headers) <= PM_ELF_SPARE_BYTES, "the headers must fit before a file");

static void add_section(struct headers *headers, enum pm_dwarf_section section, size_t offset,
			size_t size)
{
	char *name = headers->names[1 + section];
	strncpy(name, pm_dwarf_section_name(section), NAME_BYTES - 1);
	headers->sections[headers->file.e_shnum++] = (Elf64_Shdr){
		.sh_name = (1 + section) * NAME_BYTES,
		.sh_type = SHT_PROGBITS,
		.sh_offset = offset,
		.sh_size = size,
	};
}

/** libdw takes the byte order of the DWARF from the ELF header, so all of it is in that order. */
static void store(void *headers, size_t size, Elf_Type type, unsigned encoding)
{
	Elf_Data data = {
		.d_buf = headers, .d_type = type, .d_version = EV_CURRENT, .d_size = size
	};
	elf64_xlatetof(&data, &data, encoding);
}

static void write_headers(const struct pm_dwarf_image *image)
{
	const struct pm_section *of = image->sections.of;
	const struct pm_elf_file *file = image->sections.file;
	unsigned char encoding = file->facts.is_big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	struct headers *headers = memset(image->bytes, 0, sizeof(*headers));
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, encoding, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = (Elf64_Half)file->machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct headers, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = FIRST_DWARF_SECTION,
		.e_shstrndx = 1,
	};
	headers->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					     .sh_offset = offsetof(struct headers, names),
					     .sh_size = sizeof(headers->names) };
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++) {
		/* libdw turns down a file of strings alone, which dwz may well write. */
		struct pm_section contents =
			of[i == PM_DWARF_LINE && !of[PM_DWARF_INFO].size ? PM_DWARF_STR : i];
		if (contents.size)
			add_section(headers, i, (size_t)(contents.bytes - image->bytes),
				    contents.size);
	}
	store(&headers->file, sizeof(headers->file), ELF_T_EHDR, encoding);
	store(headers->sections, sizeof(headers->sections), ELF_T_SHDR, encoding);
}

/** libdw reads strings up to a NUL, so a table must end with one. */
static void drop_unended_string(struct pm_section *table)
{
	while (table->size && table->bytes[table->size - 1])
		table->size--;
}

static void finish(struct pm_dwarf_image *image)
{
	drop_unended_string(&image->sections.of[PM_DWARF_STR]);
	drop_unended_string(&image->sections.of[PM_DWARF_LINE_STR]);
	write_headers(image);
}

static uint64_t total_size(const struct pm_dwarf_image *image)
{
	uint64_t size = sizeof(struct headers);
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++)
		size += image->sections.of[i].size;
	return size;
}

/** Gives each section, whose size is set, its place in @bytes. */
static void lay_out(struct pm_dwarf_image *image, uint8_t *bytes, enum pm_dwarf_storage storage)
{
	struct pm_section *of = image->sections.of;
	image->bytes = bytes;
	image->storage = storage;
	image->size = sizeof(struct headers);
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++) {
		of[i].bytes = image->bytes + image->size;
		image->size += of[i].size;
	}
}

static struct pm_error *allocate(struct pm_dwarf_image *image)
{
	uint64_t size = total_size(image);
	uint8_t *bytes = size < SIZE_MAX / 2 ? malloc(pm_memory_good_size(size)) : NULL;
	PM_TRY_ALLOC(bytes);
	pm_memory_prefer_huge_pages(bytes, size);
	lay_out(image, bytes, PM_DWARF_IN_MEMORY);
	return NULL;
}

static uint8_t *place_of(struct pm_dwarf_image *image, enum pm_dwarf_section section)
{
	return image->bytes + (image->sections.of[section].bytes - image->bytes);
}

static const struct pm_elf_section *find(const struct pm_elf_file *file,
					 enum pm_dwarf_section section)
{
	return pm_elf_file_find(file, pm_dwarf_section_name(section));
}

static struct pm_error *extract_to_memory(struct pm_dwarf_image *image)
{
	const struct pm_elf_file *file = image->sections.file;
	PM_TRY(allocate(image));
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++)
		PM_TRY(pm_elf_file_extract(file, find(file, i), place_of(image, i)));
	return NULL;
}

/** All of the file is written first, so that a full disk is an error and never a signal. */
static struct pm_error *extract_to_scratch(struct pm_dwarf_image *image)
{
	const struct pm_elf_file *file = image->sections.file;
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(pm_file_open_temporary(&fd));
	uint64_t size = sizeof(struct headers);
	PM_TRY(pm_file_write_at(fd, 0, &(struct headers){ 0 }, size));
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; size += image->sections.of[i++].size)
		PM_TRY(pm_elf_file_extract_to_file(file, find(file, i), fd, size));
	uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		return pm_error_system(errno, "cannot map a scratch file");
	lay_out(image, bytes, PM_DWARF_IN_SCRATCH);
	return NULL;
}

static struct pm_error *extract(struct pm_dwarf_image *image, const struct pm_elf_file *file)
{
	image->sections = (struct pm_dwarf_sections){ .file = file };
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++)
		PM_TRY(pm_elf_file_measure(file, find(file, i), &image->sections.of[i].size));
	/* A scratch file only saves memory, so nothing depends on there being room for it. */
	if (total_size(image) >= LEAST_SCRATCH_BYTES && !file->facts.is_relocatable)
		pm_error_free(extract_to_scratch(image));
	if (!image->bytes)
		PM_TRY(extract_to_memory(image));
	pm_dwarf_sections_mend(&image->sections, place_of(image, PM_DWARF_INFO));
	return NULL;
}

static bool can_stay_in_place(const struct pm_elf_file *file)
{
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++) {
		const struct pm_elf_section *section = find(file, i);
		if (section && !pm_elf_file_holds_as_is(file, section))
			return false;
	}
	return file->spare != NULL;
}

struct pm_error *pm_dwarf_image_load(struct pm_dwarf_image *image, const struct pm_elf_file *file)
{
	bool is_in_place = can_stay_in_place(file);
	if (is_in_place)
		PM_TRY(pm_dwarf_sections_read(file, "", &image->sections));
	if (is_in_place && !pm_dwarf_sections_need_mending(&image->sections)) {
		image->bytes = file->spare;
		image->size = PM_ELF_SPARE_BYTES + file->image_size;
	} else {
		PM_TRY(extract(image, file));
	}
	finish(image);
	return NULL;
}

struct pm_error *pm_dwarf_image_copy(struct pm_dwarf_image *image,
				     const struct pm_dwarf_sections *sections)
{
	image->sections = *sections;
	PM_TRY(allocate(image));
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++) {
		if (sections->of[i].size)
			memcpy(place_of(image, i), sections->of[i].bytes, sections->of[i].size);
	}
	finish(image);
	return NULL;
}

void pm_dwarf_image_let_go(const struct pm_dwarf_image *image, enum pm_dwarf_section section,
			   uint64_t offset, uint64_t size)
{
	const struct pm_section *contents = &image->sections.of[section];
	if (image->storage == PM_DWARF_IN_SCRATCH && offset < contents->size)
		pm_memory_forget_mapped(contents->bytes + offset,
					PM_MIN(size, contents->size - offset));
}

void pm_dwarf_image_fini(struct pm_dwarf_image *image)
{
	if (image->storage == PM_DWARF_IN_MEMORY)
		free(image->bytes);
	else if (image->storage == PM_DWARF_IN_SCRATCH)
		munmap(image->bytes, image->size);
	*image = (struct pm_dwarf_image){ 0 };
}
