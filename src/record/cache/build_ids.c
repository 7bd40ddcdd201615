#include "record/cache/build_ids.h"
#include "object/elf/open.h"

#include "base/file.h"
#include "object/module/host.h"
#include "object/module/live_file.h"
#include "os/process.h"
#include "record/events/kernel.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

#define MAX_SEGMENTS 64
#define MAX_SECTIONS 128
#define MAX_NOTE_BYTES (4 * PM_KIB)

static uint64_t key_of(const char *path, const struct pm_build_id *id)
{
	return pm_hash_pair(pm_hash_bytes(path, strlen(path)),
			    id ? pm_hash_bytes(id, sizeof(*id)) : 0);
}

bool pm_build_id_table_has_other(const struct pm_build_id_table *table, const char *path,
				 const struct pm_build_id *id)
{
	return pm_map_find(&table->seen, key_of(path, NULL)) &&
	       !pm_map_find(&table->seen, key_of(path, id));
}

void pm_build_id_table_add(struct pm_build_id_table *table, const char *path,
			   const struct pm_build_id *id, enum pm_cpu_mode mode)
{
	if (!id->size)
		return;
	struct pm_map_entry *entry = pm_map_entry(&table->seen, key_of(path, NULL)) ?
					     pm_map_entry(&table->seen, key_of(path, id)) :
					     NULL;
	if (!entry)
		table->section.bytes.failed = true;
	else if (!entry->number++)
		pm_pack_build_id(&table->section,
				 &(struct pm_build_id_entry){ path, *id, -1, mode });
}

void pm_build_id_table_fini(struct pm_build_id_table *table)
{
	pm_map_fini(&table->seen);
	pm_packer_fini(&table->section);
}

static struct pm_build_id find_in_notes(const void *notes, size_t size)
{
	return pm_elf_notes_build_id(pm_cursor_over(notes, size, false), 4);
}

/** An ELF file, or the start of one in a process's memory. */
struct image {
	int fd;
	uint64_t start;
};

static size_t read_at(struct image image, uint64_t offset, void *bytes, size_t size)
{
	size_t got = 0;
	PM_AUTO(pm_error) error =
		pm_file_read_at(image.fd, image.start + offset, bytes, size, &got);
	return error ? 0 : got;
}

static bool read_segment(struct image image, const ElfW(Ehdr) * native, size_t index,
			 Elf64_Phdr *out)
{
	if (native->e_ident[EI_CLASS] == ELFCLASS64) {
		Elf64_Ehdr header;
		return read_at(image, 0, &header, sizeof(header)) && index < header.e_phnum &&
		       read_at(image, header.e_phoff + index * sizeof(*out), out, sizeof(*out));
	}
	Elf32_Ehdr header;
	Elf32_Phdr segment;
	if (!read_at(image, 0, &header, sizeof(header)) || index >= header.e_phnum ||
	    !read_at(image, header.e_phoff + index * sizeof(segment), &segment, sizeof(segment)))
		return false;
	*out = (Elf64_Phdr){ .p_type = segment.p_type,
			     .p_offset = segment.p_offset,
			     .p_filesz = segment.p_filesz };
	return true;
}

static struct pm_build_id find_in_range(struct image image, uint64_t offset, uint64_t size)
{
	uint8_t notes[MAX_NOTE_BYTES];
	return find_in_notes(notes, read_at(image, offset, notes, PM_MIN(size, sizeof(notes))));
}

/** Go's linker leaves the id out of the note segment, which is all that the kernel reads. */
static struct pm_build_id find_in_sections(struct image image, const ElfW(Ehdr) * header)
{
	struct pm_build_id id = { 0 };
	ElfW(Shdr) sections[MAX_SECTIONS];
	if (header->e_shentsize != sizeof(*sections))
		return id;
	size_t size = read_at(image, header->e_shoff, sections,
			      PM_MIN(header->e_shnum, MAX_SECTIONS) * sizeof(*sections));
	for (size_t i = 0; i < size / sizeof(*sections) && !id.size; i++) {
		if (sections[i].sh_type == SHT_NOTE)
			id = find_in_range(image, sections[i].sh_offset, sections[i].sh_size);
	}
	return id;
}

/** The file is the target's, so only a few bounded pieces of it are read. */
static struct pm_build_id find_in_image(struct image image)
{
	struct pm_build_id id = { 0 };
	ElfW(Ehdr) header;
	if (read_at(image, 0, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return id;
	Elf64_Phdr segment = { 0 };
	for (size_t i = 0;
	     i < MAX_SEGMENTS && !id.size && read_segment(image, &header, i, &segment); i++) {
		if (segment.p_type == PT_NOTE)
			id = find_in_range(image, segment.p_offset, segment.p_filesz);
	}
	return id.size || image.start ? id : find_in_sections(image, &header);
}

struct pm_build_id pm_build_id_of_file(int fd)
{
	return find_in_image((struct image){ fd });
}

/** Closes @fd and gives -1, unless it is the file that @module was mapped from. */
static int if_mapped_one(int fd, const struct pm_module *module)
{
	if (fd < 0)
		return -1;
	const struct pm_build_id id =
		module->inode ? (struct pm_build_id){ 0 } : pm_build_id_of_file(fd);
	if (module->inode ? !pm_host_file_has_inode(fd, module) :
			    !pm_build_id_matches(&id, &module->build_id))
		pm_file_close(&fd);
	return fd;
}

static int open_if_mapped_one(const char *path, const struct pm_module *module)
{
	int fd = -1;
	pm_error_free(pm_file_open_regular(path, &fd, NULL));
	return if_mapped_one(fd, module);
}

int pm_mapping_open(const struct pm_module *module)
{
	int fd = if_mapped_one(pm_live_process_open_file(module->pid, module->path), module);
	/* The process may have ended, or changed its root since it mapped the file. */
	if (fd < 0)
		fd = open_if_mapped_one(module->path, module);
	char program[32];
	snprintf(program, sizeof(program), "/proc/%d/exe", module->pid);
	if (fd < 0)
		fd = open_if_mapped_one(program, module);
	struct pm_live_mapping mapping;
	if (fd < 0 && pm_live_mapping_find(module->pid, module->path, &mapping))
		fd = open_if_mapped_one(mapping.link, module);
	return fd;
}

/** The notes lie right behind the headers, in the first segment. */
struct pm_build_id pm_build_id_in_memory(const struct pm_module *module)
{
	struct pm_live_mapping mapping;
	if (!pm_live_mapping_find(module->pid, module->path, &mapping))
		return (struct pm_build_id){ 0 };
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/mem", module->pid);
	PM_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return find_in_image((struct image){ fd, mapping.start_vaddr });
}

struct pm_build_id pm_build_id_of_mapping(pid_t pid, const char *path, uint64_t inode)
{
	if (path[0] != '/' || !inode)
		return (struct pm_build_id){ 0 };
	const struct pm_module module = { .path = path, .pid = pid, .inode = inode };
	PM_AUTO_CLOSE int fd = pm_mapping_open(&module);
	return fd < 0 ? pm_build_id_in_memory(&module) : pm_build_id_of_file(fd);
}

struct pm_build_id pm_build_id_of_notes(const char *path)
{
	PM_SCOPED(pm_buffer) notes = { 0 };
	pm_kernel_read(&notes, "%s", path);
	return find_in_notes(notes.data, notes.size);
}

struct pm_build_id pm_build_id_of_vdso(void)
{
	struct pm_build_id id = { 0 };
	const uint8_t *image = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
	if (!image)
		return id;
	const ElfW(Ehdr) *header = (const void *)image;
	const ElfW(Phdr) *segments = (const void *)(image + header->e_phoff);
	for (size_t i = 0; i < header->e_phnum && !id.size; i++) {
		if (segments[i].p_type == PT_NOTE)
			id = find_in_notes(image + segments[i].p_offset, segments[i].p_filesz);
	}
	return id;
}
