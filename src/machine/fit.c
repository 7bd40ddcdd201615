#include "machine/fit.h"

#include "arch/control_flow.h"
#include "arch/instruction_start.h"
#include "machine/prescan.h"
#include "object/elf/file.h"

#define FUNCTION_ALIGNMENT 16
#define SMALLEST_PAGE_BYTES 4096

struct recording_test {
	struct pm_fit_test test;
	struct pm_prescan prescan;
};

struct tally {
	uint64_t places;
	uint64_t false_places; /* inside an instruction, or in no code */
	uint64_t returns;
	uint64_t false_returns; /* after something else than a call */
};

/** The stretch of code around @file_off: its section, or its segment where there are none. */
static bool find_code(const struct pm_elf_file *file, uint64_t file_off, uint64_t *out_start,
		      uint64_t *out_size)
{
	bool has_sections = file->section_count > 1;
	for (size_t i = 0; i < (has_sections ? file->section_count : file->segment_count); i++) {
		bool is_code = has_sections ? pm_elf_section_is_code(&file->sections[i]) :
					      file->segments[i].p_flags & PF_X;
		*out_start = has_sections ? file->sections[i].header.sh_offset :
					    file->segments[i].p_offset;
		*out_size = has_sections ? file->sections[i].header.sh_size :
					   file->segments[i].p_filesz;
		if (is_code && file_off - *out_start < *out_size && *out_start < file->image_size &&
		    *out_size <= file->image_size - *out_start)
			return true;
	}
	return false;
}

/** False where there is no code. */
static bool read_place(const struct pm_elf_file *file, uint64_t file_off,
		       enum pm_instruction_start *out)
{
	uint64_t start;
	uint64_t size;
	const uint8_t *code = NULL;
	if (find_code(file, file_off, &start, &size))
		pm_error_free(pm_elf_file_bytes(file, start, size, &code));
	if (!code)
		return false;
	*out = pm_flow_is_decoded(file->facts.architecture) ?
		       pm_instruction_start_at(file->facts.architecture, code, size,
					       file_off - start) :
		       PM_AFTER_CALL;
	return true;
}

/** A function may follow a table or padding, and chains pick up pointers to functions. */
static bool may_start_function(uint64_t file_off)
{
	return file_off % FUNCTION_ALIGNMENT == 0;
}

static void tally_instruction(const struct pm_elf_file *file, uint64_t file_off,
			      struct tally *tally)
{
	enum pm_instruction_start start = PM_INSIDE_INSTRUCTION;
	bool is_code = read_place(file, file_off, &start);
	if (is_code && may_start_function(file_off) && start == PM_INSIDE_INSTRUCTION)
		return;
	tally->places++;
	tally->false_places += start == PM_INSIDE_INSTRUCTION;
}

static void tally_return(const struct pm_elf_file *file, uint64_t file_off, bool may_be_one_back,
			 struct tally *tally)
{
	enum pm_instruction_start start;
	enum pm_instruction_start next = PM_INSIDE_INSTRUCTION;
	/* Chains that were walked without frame pointers also hold pointers to constants. */
	if (!read_place(file, file_off, &start))
		return;
	if (may_be_one_back && read_place(file, file_off + 1, &next))
		start = PM_MAX(start, next);
	if (start != PM_AFTER_CALL && may_start_function(file_off))
		return;
	tally->returns++;
	tally->false_returns += start != PM_AFTER_CALL;
}

static bool code_ends_at(const struct pm_elf_file *file, uint64_t end_offset)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    end_offset - (segment->p_offset + segment->p_filesz) < SMALLEST_PAGE_BYTES)
			return true;
	}
	return false;
}

/**
 * In another build, about two x86 addresses of three lie inside an instruction, and few follow a
 * call. In the right build, an address looks wrong only after a table amid the code, or in a frame
 * that no call made, such as those of signals and of Go's scheduler.
 */
static enum pm_fit judge(const struct tally *tally, bool is_mapped_alike)
{
	if ((tally->false_places >= 3 && tally->false_places > tally->places / 4) ||
	    (tally->false_returns >= 8 && tally->false_returns > tally->returns * 3 / 4))
		return PM_FIT_WRONG;
	if (tally->false_places > tally->places / 32 ||
	    (tally->false_returns >= 2 && tally->false_returns > tally->returns / 2))
		return PM_FIT_POOR;
	bool has_enough = tally->places >= 2 || tally->returns > tally->false_returns;
	return is_mapped_alike && has_enough ? PM_FIT_GOOD : PM_FIT_UNKNOWN;
}

static struct pm_error *run(struct pm_fit_test *test, const struct pm_module *module,
			    const struct pm_elf_file *file, enum pm_fit *out)
{
	const struct pm_scanned_file *scanned;
	PM_TRY(pm_prescan_file(&((struct recording_test *)test)->prescan, module, &scanned));
	struct tally tally = { 0 };
	PM_MAP_EACH(entry, &scanned->instructions)
		tally_instruction(file, entry->key, &tally);
	PM_MAP_EACH(entry, &scanned->returns)
		tally_return(file, entry->key, scanned->may_be_one_back, &tally);
	*out = judge(&tally, code_ends_at(file, scanned->end_offset));
	return NULL;
}

struct pm_error *pm_fit_test_new(const struct pm_input *input, bool doubts_ids,
				 struct pm_fit_test **out)
{
	*out = NULL;
	if (!input->is_seekable && !input->is_directory)
		return NULL;
	struct recording_test *made = malloc(sizeof(*made));
	PM_TRY_ALLOC(made);
	*made = (struct recording_test){ .test.run = run, .prescan = { input, doubts_ids } };
	*out = &made->test;
	return NULL;
}

void pm_fit_test_free(struct pm_fit_test *test)
{
	if (test)
		pm_prescan_fini(&((struct recording_test *)test)->prescan);
	free(test);
}
