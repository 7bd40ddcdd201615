#include "object/twins.h"

#include "base/memory.h"
#include "base/text.h"

#define BYTES_AT_ONCE (4 * PM_MIB)

static bool is_read_for(const struct pm_elf_section *section, enum pm_twin_purpose purpose)
{
	const GElf_Shdr *header = &section->header;
	if (header->sh_type == SHT_NOBITS)
		return false;
	if (pm_text_starts_with(section->name, ".debug_") ||
	    pm_text_starts_with(section->name, ".zdebug_"))
		return purpose == PM_FOR_SOURCE;
	if (purpose == PM_FOR_SOURCE)
		return header->sh_type == SHT_RELA && !(header->sh_flags & SHF_ALLOC);
	return header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM ||
	       header->sh_type == SHT_STRTAB || strstr(section->name, "plt") ||
	       strstr(section->name, "gopclntab") || pm_text_equal(section->name, ".gnu_debugdata");
}

static const uint8_t *bytes_of(const struct pm_elf_file *file, uint64_t file_off, size_t size)
{
	const uint8_t *bytes = NULL;
	pm_error_free(pm_elf_file_bytes(file, file_off, size, &bytes));
	return bytes;
}

static void forget(const struct pm_elf_file *file, const uint8_t *bytes, size_t size)
{
	if (file->spare && !file->lazy_copy)
		pm_memory_forget_mapped(bytes, size);
}

static bool has_same_bytes(const struct pm_elf_file *own, const struct pm_elf_file *twins,
			   const GElf_Shdr *header)
{
	if (!pm_elf_file_holds(own, header->sh_offset, header->sh_size) ||
	    header->sh_size > own->max_scan_bytes)
		return false;
	for (uint64_t done = 0; done < header->sh_size; done += BYTES_AT_ONCE) {
		size_t size = PM_MIN(header->sh_size - done, BYTES_AT_ONCE);
		const uint8_t *a = bytes_of(own, header->sh_offset + done, size);
		const uint8_t *b = bytes_of(twins, header->sh_offset + done, size);
		if (!a || !b || memcmp(a, b, size) != 0)
			return false;
		forget(own, a, size);
		if (size == BYTES_AT_ONCE)
			forget(twins, b, size);
	}
	return true;
}

/** A copy may be damaged, and a build system may give all its programs one fixed build id. */
static bool has_same_sections(const struct pm_elf_file *own, const struct pm_elf_file *twins,
			      enum pm_twin_purpose purpose)
{
	if (own->image_size != twins->image_size || own->section_count != twins->section_count)
		return false;
	for (size_t i = 0; i < own->section_count; i++) {
		const struct pm_elf_section *section = &own->sections[i];
		if (memcmp(&section->header, &twins->sections[i].header, sizeof(section->header)) !=
			    0 ||
		    (is_read_for(section, purpose) &&
		     !has_same_bytes(own, twins, &section->header)))
			return false;
	}
	return true;
}

bool pm_binary_reads_like_twin(const struct pm_binary *binary, enum pm_twin_purpose purpose,
			       const struct pm_elf_file *own, const struct pm_elf_file *twins)
{
	if ((own == binary->file) != (twins == binary->twin->file))
		return false;
	return own == binary->file ? has_same_sections(own, twins, purpose) :
				     pm_text_equal(own->facts.path, twins->facts.path);
}
