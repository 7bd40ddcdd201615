#include "record/build_ids.h"

#include "base/file.h"
#include "record/kernel.h"
#include "resolve/jit_process.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define MAX_SEGMENTS 64
#define MAX_SECTIONS 128
#define MAX_NOTE_BYTES (4 * PM_KIB)

void pm_build_id_table_add(struct pm_build_id_table *table, const char *path,
			   const struct pm_build_id *id, enum pm_cpu_mode mode)
{
	if (!id->size)
		return;
	uint64_t key =
		pm_hash_u64(pm_hash_bytes(path, strlen(path))) ^ pm_hash_bytes(id, sizeof(*id));
	struct pm_map_entry *entry = pm_map_entry(&table->seen, key);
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
	struct pm_cursor cursor = pm_cursor_over(notes, size, false);
	while (pm_cursor_left(&cursor)) {
		uint64_t name_size = pm_cursor_u32(&cursor);
		uint64_t content_size = pm_cursor_u32(&cursor);
		uint32_t type = pm_cursor_u32(&cursor);
		const uint8_t *name = pm_cursor_bytes(&cursor, PM_ALIGN_UP(name_size, 4));
		const uint8_t *content = pm_cursor_bytes(&cursor, PM_ALIGN_UP(content_size, 4));
		if (content && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
			return pm_build_id_from(content, content_size);
	}
	return (struct pm_build_id){ 0 };
}

static size_t read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	size_t got = 0;
	PM_AUTO(pm_error) error = pm_file_read_at(fd, offset, bytes, size, &got);
	return error ? 0 : got;
}

static bool read_segment(int fd, const ElfW(Ehdr) * native, size_t index, Elf64_Phdr *out)
{
	if (native->e_ident[EI_CLASS] == ELFCLASS64) {
		Elf64_Ehdr header;
		return read_at(fd, 0, &header, sizeof(header)) && index < header.e_phnum &&
		       read_at(fd, header.e_phoff + index * sizeof(*out), out, sizeof(*out));
	}
	Elf32_Ehdr header;
	Elf32_Phdr segment;
	if (!read_at(fd, 0, &header, sizeof(header)) || index >= header.e_phnum ||
	    !read_at(fd, header.e_phoff + index * sizeof(segment), &segment, sizeof(segment)))
		return false;
	*out = (Elf64_Phdr){ .p_type = segment.p_type,
			     .p_offset = segment.p_offset,
			     .p_filesz = segment.p_filesz };
	return true;
}

static struct pm_build_id find_in_range(int fd, uint64_t offset, uint64_t size)
{
	uint8_t notes[MAX_NOTE_BYTES];
	return find_in_notes(notes, read_at(fd, offset, notes, PM_MIN(size, sizeof(notes))));
}

/** Go's linker leaves the id out of the note segment, which is all that the kernel reads. */
static struct pm_build_id find_in_sections(int fd, const ElfW(Ehdr) * header)
{
	struct pm_build_id id = { 0 };
	ElfW(Shdr) sections[MAX_SECTIONS];
	if (header->e_shentsize != sizeof(*sections))
		return id;
	size_t size = read_at(fd, header->e_shoff, sections,
			      PM_MIN(header->e_shnum, MAX_SECTIONS) * sizeof(*sections));
	for (size_t i = 0; i < size / sizeof(*sections) && !id.size; i++) {
		if (sections[i].sh_type == SHT_NOTE)
			id = find_in_range(fd, sections[i].sh_offset, sections[i].sh_size);
	}
	return id;
}

/** The file is the target's, so only a few bounded pieces of it are read. */
static struct pm_build_id find_in_file(int fd)
{
	struct pm_build_id id = { 0 };
	ElfW(Ehdr) header;
	if (read_at(fd, 0, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return id;
	Elf64_Phdr segment = { 0 };
	for (size_t i = 0; i < MAX_SEGMENTS && !id.size && read_segment(fd, &header, i, &segment);
	     i++) {
		if (segment.p_type == PT_NOTE)
			id = find_in_range(fd, segment.p_offset, segment.p_filesz);
	}
	return id.size ? id : find_in_sections(fd, &header);
}

static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;
	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

struct pm_build_id pm_build_id_of_mapping(pid_t pid, const char *path, uint64_t inode)
{
	if (path[0] != '/' || !inode)
		return (struct pm_build_id){ 0 };
	PM_AUTO_CLOSE int theirs = pm_live_process_open_file(pid, path);
	if (has_inode(theirs, inode))
		return find_in_file(theirs);
	/* The process may have ended, or changed its root since it mapped the file. */
	PM_AUTO_CLOSE int ours = -1;
	PM_AUTO(pm_error) error = pm_file_open_regular(path, &ours, NULL);
	return !error && has_inode(ours, inode) ? find_in_file(ours) : (struct pm_build_id){ 0 };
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
