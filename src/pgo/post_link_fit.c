/* format/bolt.c and format/propeller.c describe the two files. */
#include "pgo/post_link_fit.h"

#include "base/lines.h"
#include "base/map.h"
#include "base/text.h"
#include "object/block_map.h"
#include "pgo/code_lookup.h"

struct bolt_record {
	char letter;
	bool is_inside[2];
	uint64_t elf_addr[2];
	uint64_t count;
};

static bool parse_bolt(const char *text, struct bolt_record *out)
{
	out->letter = *text++;
	if (!out->letter || !strchr("BFf", out->letter))
		return false;
	for (size_t i = 0; i < 2; i++) {
		if (!pm_text_skip(&text, " "))
			return false;
		out->is_inside[i] = !pm_text_skip(&text, "X:");
		if (!pm_text_scan_u64(&text, 16, &out->elf_addr[i]))
			return false;
	}
	return pm_text_skip(&text, " ") && pm_text_scan_u64(&text, 10, &out->count);
}

static bool is_bolt(const struct pm_input *input)
{
	struct bolt_record record;
	return parse_bolt(input->text_head.text, &record);
}

bool pm_post_link_recognize(const struct pm_input *input)
{
	const char *text = input->text_head.text;
	return is_bolt(input) || pm_text_starts_with(text, "v1\n") ||
	       (*text == '!' && strstr(text, "\n!!"));
}

/** A branch starts at a branch instruction that can lead to its target, and a range ends at one. */
static bool fits_code(struct pm_binary *binary, const struct bolt_record *record, uint64_t branch)
{
	enum pm_architecture architecture = pm_binary_facts(binary)->architecture;
	struct pm_section code;
	if (!pm_binary_bytes_at(binary, branch, &code) || !pm_binary_branch_size(binary, branch))
		return false;
	if (record->letter != 'B' || !record->is_inside[1] || !pm_flow_is_decoded(architecture))
		return true;
	struct pm_stack_effect effect =
		pm_stack_effect_of(architecture, code.bytes, code.size, branch);
	return !effect.is_direct || effect.target == record->elf_addr[1];
}

static struct pm_error *add_bolt_line(struct pm_binary *binary, const char *text,
				      struct pm_fit_report *report)
{
	struct bolt_record record;
	if (!parse_bolt(text, &record))
		return pm_error_new(PM_ECORRUPT, "not a B, F or f record of BOLT");
	size_t end = record.letter != 'B';
	if (!record.is_inside[end])
		return NULL;
	const struct pm_symbol *symbol = pm_binary_symbol_at(binary, record.elf_addr[end]);
	return pm_fit_report_add(
		report, symbol ? symbol->name : "[unknown]",
		fits_code(binary, &record, record.elf_addr[end]) ? PM_FITS : PM_MISFIT_CHANGED,
		(double)record.count);
}

struct clusters {
	struct pm_block_map map;
	struct pm_interner names; /* of the binary's functions */
	struct pm_map blocks;	  /* a key for each name and block id that the map has */
	struct pm_buffer name;	  /* of the function at hand */
};

static void clusters_fini(struct clusters *clusters)
{
	pm_block_map_fini(&clusters->map);
	pm_interner_fini(&clusters->names);
	pm_map_fini(&clusters->blocks);
	pm_buffer_fini(&clusters->name);
}

static struct pm_error *list_blocks(struct clusters *clusters, struct pm_binary *binary)
{
	const struct pm_block_map *map = &clusters->map;
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_block_map_init(&clusters->map, binary));
	PM_TRY(pm_binary_symbols(binary, &symbols, &count));
	for (size_t i = 0; i < count; i++) {
		uint32_t name;
		PM_TRY(pm_interner_add_string(&clusters->names, symbols[i].name, &name));
		uint32_t entry = pm_block_map_find_target(map, symbols[i].elf_addr);
		if (entry == PM_NO_BLOCK)
			continue;
		const struct pm_mapped_function *function =
			&map->functions.items[map->blocks.items[entry].function];
		for (uint32_t j = 0; j < function->block_count; j++)
			PM_TRY_ALLOC(pm_map_entry(
				&clusters->blocks,
				(uint64_t)name << 32 |
					map->blocks.items[function->first_block + j].id));
	}
	return NULL;
}

/** The file has no counts, so a function weighs as much as it has blocks that ran. */
static struct pm_error *add_cluster(struct clusters *clusters, const char *ids,
				    struct pm_fit_report *report)
{
	const char *text = pm_buffer_string(&clusters->name);
	uint32_t name;
	bool is_there = pm_interner_find(&clusters->names, text, strlen(text), &name);
	enum pm_misfit_cause cause = is_there ? PM_FITS : PM_MISFIT_MISSING;
	size_t blocks = 0;
	for (uint64_t id; *(ids += strspn(ids, " ")); blocks++) {
		if (!*text || !pm_text_scan_u64(&ids, 10, &id) || id > UINT32_MAX)
			return pm_error_new(PM_ECORRUPT, "not a cluster of a function's blocks");
		if (is_there && clusters->map.functions.count &&
		    !pm_map_find(&clusters->blocks, (uint64_t)name << 32 | id))
			cause = PM_MISFIT_CHANGED;
	}
	return pm_fit_report_add(report, text, cause, (double)blocks);
}

static struct pm_error *add_propeller_line(struct clusters *clusters, const char *text,
					   struct pm_fit_report *report)
{
	if (pm_text_skip(&text, "c") || pm_text_skip(&text, "!!"))
		return add_cluster(clusters, text, report);
	if (pm_text_skip(&text, "f ") || pm_text_skip(&text, "!")) {
		clusters->name.size = 0;
		pm_buffer_bytes(&clusters->name, text, strcspn(text, " /"));
	}
	return pm_buffer_check(&clusters->name);
}

struct pm_error *pm_post_link_fit(struct pm_input *input, struct pm_binary *binary,
				  struct pm_notes *notes, struct pm_fit_report *report)
{
	PM_SCOPED(pm_lines) lines = { .input = input };
	PM_SCOPED(clusters) clusters = { 0 };
	bool has_addresses = is_bolt(input);
	if (!has_addresses) {
		PM_TRY(list_blocks(&clusters, binary));
		pm_notes_add(notes, PM_NOTE_WARNING, "%s",
			     clusters.map.functions.count ?
				     "Propeller's profile only numbers blocks, so an edit that "
				     "takes none away goes unnoticed" :
				     "only the names of functions were checked; give a build with "
				     "-fbasic-block-address-map to check their blocks");
	}
	for (char *text;;) {
		PM_TRY(pm_lines_next(&lines, &text));
		if (!text)
			break;
		if (*text)
			PM_TRY(pm_error_wrap(
				has_addresses ? add_bolt_line(binary, text, report) :
						add_propeller_line(&clusters, text, report),
				"%s: line %llu", input->name, (unsigned long long)lines.number));
	}
	pm_fit_report_sort(report);
	return NULL;
}
