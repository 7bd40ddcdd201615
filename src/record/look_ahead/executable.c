#include "record/look_ahead/executable.h"

#include "base/file.h"

#include <elf.h>
#include <unistd.h>

#define MAX_SEGMENTS 64
#define MAX_SECTIONS 128
#define CHUNK_BYTES (64 * PM_KIB)
#define MOST_SEARCHED_BYTES (64 * PM_MIB)
/* How far the instruction `syscall` may be from the one that loads its number. */
#define CALL_BYTES 32

typedef bool matcher(const uint8_t *bytes, size_t size);

#define HAS(bytes, size, text) (memmem(bytes, size, text, sizeof(text) - 1) != NULL)

static bool names_ptrace(const uint8_t *bytes, size_t size)
{
	return HAS(bytes, size, "\0ptrace\0");
}

static bool names_leak_checker(const uint8_t *bytes, size_t size)
{
	return HAS(bytes, size, "libasan.so") || HAS(bytes, size, "liblsan.so") ||
	       HAS(bytes, size, "\0__asan_init\0") || HAS(bytes, size, "\0__lsan_init\0");
}

/** One that is linked in may export nothing, but has its list of flags. */
static bool holds_leak_checker(const uint8_t *bytes, size_t size)
{
	/* In two pieces, or perfmill would find them in itself. */
	static const char start[] = "\0leak_check_";
	static const char rest[] = "at_exit";
	const uint8_t *found = memmem(bytes, size, start, sizeof(start) - 1);
	if (!found)
		return false;
	found += sizeof(start) - 1;
	return (size_t)(bytes + size - found) >= sizeof(rest) && !memcmp(found, rest, sizeof(rest));
}

/** A C library's ptrace() is in a static program only if something there calls it. */
static bool holds_ptrace(const uint8_t *bytes, size_t size)
{
	static const uint8_t load_number[] = { 0xb8, 101, 0, 0, 0 }; /* mov $SYS_ptrace, %eax */
	const uint8_t *end = bytes + size;
	for (; (bytes = memmem(bytes, (size_t)(end - bytes), load_number, sizeof(load_number)));
	     bytes++) {
		if (HAS(bytes, PM_MIN((size_t)(end - bytes), CALL_BYTES), "\x0f\x05"))
			return true;
	}
	return false;
}

static bool search(int fd, uint64_t file_off, uint64_t size, matcher *matches)
{
	uint8_t chunk[CHUNK_BYTES + CALL_BYTES];
	size = PM_MIN(size, MOST_SEARCHED_BYTES);
	for (uint64_t done = 0; done < size; done += CHUNK_BYTES) {
		ssize_t got = pread(fd, chunk, PM_MIN(sizeof(chunk), size - done),
				    (off_t)(file_off + done));
		if (got <= 0)
			return false;
		if (matches(chunk, (size_t)got))
			return true;
	}
	return false;
}

/** Returns how many of @count entries there are in @out now. */
static size_t read_table(int fd, uint64_t file_off, size_t count, size_t entry_bytes, void *out)
{
	ssize_t size = pread(fd, out, count * entry_bytes, (off_t)file_off);
	return (size_t)PM_MAX(size, 0) / entry_bytes;
}

static void examine_sections(int fd, const Elf64_Ehdr *header, struct pm_executable_traits *traits)
{
	Elf64_Shdr sections[MAX_SECTIONS];
	size_t count = read_table(fd, header->e_shoff, PM_MIN(header->e_shnum, MAX_SECTIONS),
				  sizeof(*sections), sections);
	for (const Elf64_Shdr *section = sections; section < sections + count; section++) {
		uint64_t file_off = section->sh_offset;
		uint64_t size = section->sh_size;
		if (section->sh_type == SHT_STRTAB && (section->sh_flags & SHF_ALLOC)) {
			traits->is_static &= size <= 1; /* else it is a dynamic loader */
			traits->calls_ptrace |= search(fd, file_off, size, names_ptrace);
			traits->checks_leaks |= search(fd, file_off, size, names_leak_checker);
		} else if (section->sh_type == SHT_PROGBITS && (section->sh_flags & SHF_ALLOC) &&
			   !(section->sh_flags & (SHF_WRITE | SHF_EXECINSTR))) {
			traits->checks_leaks |= search(fd, file_off, size, holds_leak_checker);
		}
	}
}

struct pm_executable_traits pm_executable_examine(const char *path)
{
	struct pm_executable_traits traits = { 0 };
	PM_AUTO_CLOSE int fd = -1;
	pm_error_free(pm_file_open_regular(path, &fd, NULL));
	Elf64_Ehdr header;
	if (!read_table(fd, 0, 1, sizeof(header), &header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return traits;
	Elf64_Phdr segments[MAX_SEGMENTS];
	size_t count = read_table(fd, header.e_phoff, PM_MIN(header.e_phnum, MAX_SEGMENTS),
				  sizeof(*segments), segments);
	traits.is_static = true;
	for (size_t i = 0; i < count; i++)
		traits.is_static &= segments[i].p_type != PT_INTERP;
	examine_sections(fd, &header, &traits);
	for (size_t i = 0; i < count && traits.is_static; i++) {
		if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
			traits.calls_ptrace |= search(fd, segments[i].p_offset,
						      segments[i].p_filesz, holds_ptrace);
	}
	return traits;
}
