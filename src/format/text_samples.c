#include "format/text_samples.h"

#include "base/text.h"

#include <inttypes.h>

#define BLANKS " \t"

static const struct block {
	enum pm_count_kind kind;
	const char *separator; /* between its two offsets; NULL where it has one */
	const char *form;
} blocks[] = {
	{ PM_COUNT_RANGE, "-", "BEGIN-END:COUNT" },
	{ PM_COUNT_ADDRESS, NULL, "ADDRESS:COUNT" },
	{ PM_COUNT_BRANCH, "->", "FROM->TO:COUNT" },
};

static bool scan_offset(const char **text, uint64_t *out)
{
	pm_text_skip(text, "0x");
	return pm_text_scan_u64(text, 16, out);
}

static bool scan_count(const char **text, const struct block *block, struct pm_code_count *out)
{
	if (!scan_offset(text, &out->from_offset))
		return false;
	out->to_offset = out->from_offset;
	if (block->separator &&
	    !(pm_text_skip(text, block->separator) && scan_offset(text, &out->to_offset)))
		return false;
	return pm_text_skip(text, ":") && pm_text_scan_u64(text, 10, &out->count);
}

static bool skip_line_end(const char **text)
{
	*text += strspn(*text, BLANKS);
	bool is_at_end = **text == '\n' || !**text;
	*text += strspn(*text, BLANKS "\n");
	return is_at_end;
}

bool pm_text_samples_recognize(const struct pm_input *input)
{
	const char *text = input->text_head.text;
	skip_line_end(&text);
	for (size_t i = 0; i < PM_COUNTOF(blocks); i++) {
		uint64_t lines;
		struct pm_code_count count;
		if (!pm_text_scan_u64(&text, 10, &lines) || !skip_line_end(&text))
			return false;
		if (lines)
			return scan_count(&text, &blocks[i], &count) && skip_line_end(&text);
	}
	return true;
}

static struct pm_error *next_line(struct pm_lines *lines, const char **out)
{
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(lines, &line));
		if (!line)
			return pm_error_new(PM_ECORRUPT, "the samples are cut short; there must be "
							 "ranges, addresses and branches");
		*out = line + strspn(line, BLANKS);
		if (**out)
			return NULL;
	}
}

static struct pm_error *expected(const struct pm_lines *lines, const char *form)
{
	return pm_error_new(PM_ECORRUPT, "line %" PRIu64 ": expected %s", lines->number, form);
}

struct pm_error *pm_text_samples_read(struct pm_lines *lines, uint64_t weight,
				      struct pm_branch_profile *profile)
{
	uint32_t module;
	PM_TRY(pm_module_table_add(&profile->modules, &(struct pm_module){ .path = "" }, &module));
	uint64_t totals[PM_COUNT_KINDS] = { 0 };
	for (const struct block *block = blocks; block < blocks + PM_COUNTOF(blocks); block++) {
		const char *text = "";
		uint64_t left;
		PM_TRY(next_line(lines, &text));
		if (!pm_text_scan_u64(&text, 10, &left) || *text)
			return expected(lines, "a count of lines");
		for (; left; left--) {
			struct pm_code_count count = { module, module };
			PM_TRY(next_line(lines, &text));
			if (!scan_count(&text, block, &count) || *text)
				return expected(lines, block->form);
			count.count = pm_saturating_multiply(count.count, weight);
			PM_TRY(pm_count_table_add(&profile->tables[block->kind], &count));
			totals[block->kind] = pm_saturating_add(totals[block->kind], count.count);
		}
	}
	if (!totals[PM_COUNT_RANGE] && !totals[PM_COUNT_BRANCH])
		profile->plain_samples =
			pm_saturating_add(profile->plain_samples, totals[PM_COUNT_ADDRESS]);
	return NULL;
}

struct pm_error *pm_text_samples_find_more(struct pm_lines *lines, bool *out_has_more)
{
	for (*out_has_more = false; !*out_has_more;) {
		char *line;
		PM_TRY(pm_lines_next(lines, &line));
		if (!line)
			break;
		for (size_t i = 0; i < PM_COUNTOF(blocks); i++) {
			const char *text = line + strspn(line, BLANKS);
			struct pm_code_count count;
			*out_has_more |= scan_count(&text, &blocks[i], &count) && !*text;
		}
	}
	return NULL;
}

void pm_text_samples_write(const struct pm_branch_profile *profile, struct pm_buffer *out)
{
	for (const struct block *block = blocks; block < blocks + PM_COUNTOF(blocks); block++) {
		pm_buffer_printf(out, "%zu\n", profile->tables[block->kind].counts.count);
		PM_VECTOR_EACH(count, &profile->tables[block->kind].counts) {
			pm_buffer_hex(out, count->from_offset, 0, ' ');
			if (block->separator) {
				pm_buffer_text(out, block->separator);
				pm_buffer_hex(out, count->to_offset, 0, ' ');
			}
			pm_buffer_printf(out, ":%" PRIu64 "\n", count->count);
		}
	}
}
