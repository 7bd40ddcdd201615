#include "object/twins.h"

#include "base/memory.h"
#include "base/text.h"

static bool holds_names(const GElf_Shdr *header)
{
	return header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM ||
	       header->sh_type == SHT_STRTAB;
}

static bool has_same_bytes(const struct pm_elf_file *own, const struct pm_elf_file *twins,
			   const GElf_Shdr *header)
{
	const uint8_t *a = NULL;
	const uint8_t *b = NULL;
	if (!pm_elf_file_holds(own, header->sh_offset, header->sh_size))
		return false;
	pm_error_free(pm_elf_file_bytes(own, header->sh_offset, header->sh_size, &a));
	pm_error_free(pm_elf_file_bytes(twins, header->sh_offset, header->sh_size, &b));
	bool is_same = a && b && memcmp(a, b, header->sh_size) == 0;
	if (a && own->spare && !own->lazy_copy)
		pm_memory_forget_mapped(a, header->sh_size);
	return is_same;
}

/** A build system may give all its programs one fixed build id. */
static bool has_same_names(const struct pm_elf_file *own, const struct pm_elf_file *twins)
{
	if (own->image_size != twins->image_size || own->section_count != twins->section_count)
		return false;
	for (size_t i = 0; i < own->section_count; i++) {
		const GElf_Shdr *header = &own->sections[i].header;
		if (memcmp(header, &twins->sections[i].header, sizeof(*header)) != 0 ||
		    (holds_names(header) && !has_same_bytes(own, twins, header)))
			return false;
	}
	return true;
}

bool pm_binary_reads_like_twin(const struct pm_binary *binary, const struct pm_elf_file *own,
			       const struct pm_elf_file *twins)
{
	if ((own == binary->file) != (twins == binary->twin->file))
		return false;
	return own == binary->file ? has_same_names(own, twins) :
				     pm_text_equal(own->facts.path, twins->facts.path);
}
