#include "format/branch_script.h"

#include "base/lines.h"
#include "base/text.h"
#include "format/script_line.h"

#include <inttypes.h>

#define BLANKS " \t"
#define RECORD "PERF_RECORD_"
#define MAX_ENTRIES 4096
#define MAX_LEADING_STRAYS 16
#define MAX_COUNT UINT32_MAX
/* A program's lowest address has 6 digits, so a number from here on may be an address. */
#define LEAST_ADDRESS_LIKE 100000

struct line {
	uint64_t pid; /* 0 when it has none */
	uint64_t ip;
	const char *entries;
};

struct script {
	const struct pm_branch_script_visitor *visitor;
	struct pm_script_branch_sample sample;
	uint64_t leaf;	/* of the call stack that came before */
	uint64_t count; /* of the sample that comes next */
	bool has_count;
	bool is_after_count;
	uint64_t skipped_lines;
};

static void script_fini(struct script *script)
{
	PM_VECTOR_FINI(&script->sample.branches);
}

static bool skip(const char **text, const char *word)
{
	*text += strspn(*text, BLANKS);
	return pm_text_skip(text, word);
}

static bool scan_hex(const char **text, uint64_t *out)
{
	skip(text, "0x");
	return pm_text_scan_u64(text, 16, out);
}

/** `-F dso` adds a file in parentheses to each address. */
static bool scan_address(const char **text, uint64_t *out)
{
	if (!scan_hex(text, out))
		return false;
	const char *rest = *text;
	if (skip(&rest, "(") && (rest = strchr(rest, ')')))
		*text = rest + strspn(rest, ")");
	return true;
}

static bool scan_entry(const char **text, struct pm_script_branch *out)
{
	if (!scan_address(text, &out->from_vaddr) || !skip(text, "/") ||
	    !scan_address(text, &out->to_vaddr))
		return false;
	out->is_mispredicted = pm_text_starts_with(*text, "/M");
	size_t length = strcspn(*text, BLANKS);
	out->is_wrong_path = memmem(*text, length, "SPEC_WRONG_PATH", strlen("SPEC_WRONG_PATH"));
	*text += length;
	return true;
}

static bool is_at_entries(const char *text)
{
	return skip(&text, "0x") || !*text;
}

static bool split_line(const char *text, struct line *out)
{
	*out = (struct line){ 0 };
	const char *first = text + strspn(text, BLANKS);
	const char *second = first + strcspn(first, BLANKS);
	second += strspn(second, BLANKS);
	if (!is_at_entries(first) && !is_at_entries(second) && *second != '(') {
		if (!pm_text_scan_u64(&first, 10, &out->pid) || !strchr("/" BLANKS, *first))
			return false;
		text = second;
	}
	if (!is_at_entries(text) && !scan_address(&text, &out->ip))
		return false;
	out->entries = text;
	return is_at_entries(text);
}

/** The record on a line that has at most a pid in front of it, or NULL. */
static const char *find_record(const char *text)
{
	text += strspn(text, BLANKS "-/0123456789");
	return pm_text_starts_with(text, RECORD) ? text : NULL;
}

/** Whether @text is from another program, rather than from `perf script` with other fields. */
static bool is_foreign(const char *text)
{
	const struct pm_script_heading heading = pm_script_parse_heading(text, true);
	return *text != '\t' && !strstr(text, "/0x") && !heading.has_time && !heading.address &&
	       !(heading.ends_in_event && heading.tid >= 0);
}

enum pm_script_evidence pm_branch_script_evidence(const struct pm_input *input)
{
	struct pm_text_head head = input->text_head;
	bool has_records = false;
	size_t strays = 0;
	char *rest = head.text;
	for (const char *text; (text = strsep(&rest, "\n"));) {
		struct line line;
		struct pm_script_branch branch;
		has_records |= find_record(text) != NULL;
		if (find_record(text) || *text == '#')
			continue;
		bool is_sample = split_line(text, &line);
		if (!is_sample && (!is_foreign(text) || strays++ == MAX_LEADING_STRAYS))
			return has_records && !rest ? PM_SCRIPT_SIGNS : PM_SCRIPT_NO_SIGN;
		if (is_sample && scan_entry(&line.entries, &branch))
			return PM_SCRIPT_SAMPLE;
	}
	return has_records ? PM_SCRIPT_SIGNS : PM_SCRIPT_NO_SIGN;
}

static struct pm_error *take_mapping(struct script *script, const char *text)
{
	struct pm_script_mapping mapping = { 0 };
	uint64_t length;
	text += strcspn(text, BLANKS);
	mapping.is_kernel = skip(&text, "-");
	const char *protection = strstr(text, "]: ");
	const char *path = protection ? strchr(protection + strlen("]: "), ' ') : NULL;
	if (!path || !pm_text_scan_u64(&text, 10, &mapping.pid) || !(text = strchr(text, '[')) ||
	    !skip(&text, "[") || !scan_hex(&text, &mapping.start_vaddr) || !skip(&text, "(") ||
	    !scan_hex(&text, &length) || !skip(&text, ") @") || !scan_hex(&text, &mapping.offset)) {
		script->skipped_lines++;
		return NULL;
	}
	char id[2 * PM_BUILD_ID_MAX + 1] = "";
	if (skip(&text, "<"))
		memcpy(id, text, PM_MIN(strcspn(text, ">"), sizeof(id) - 1));
	pm_build_id_parse(id, &mapping.build_id);
	mapping.path = path + 1;
	mapping.end_vaddr = pm_saturating_add(mapping.start_vaddr, length);
	if (!memchr(protection, 'x', (size_t)(path - protection)))
		return NULL;
	return script->visitor->mapping(script->visitor->context, &mapping);
}

/** Only its indentation tells an address from a count, so text that has lost it is refused. */
static struct pm_error *take_count(struct script *script, const char *text, bool *out_is_count)
{
	const char *end = text;
	uint64_t count;
	*out_is_count = pm_text_scan_u64(&end, 10, &count) && !*end;
	if (script->is_after_count && !strchr(BLANKS, *text) &&
	    (*out_is_count || script->count >= LEAST_ADDRESS_LIKE))
		return pm_error_new(
			PM_ECORRUPT,
			"the number on the line before may be a count or an address; "
			"give the text with the indentation that `perf script` printed");
	script->is_after_count = *out_is_count;
	if (!*out_is_count)
		return NULL;
	if (count > MAX_COUNT)
		return pm_error_new(PM_ELIMIT, "a sample's count is over %" PRIu32, MAX_COUNT);
	script->count = count;
	script->has_count = true;
	script->leaf = 0;
	return NULL;
}

static struct pm_error *take_line(struct script *script, const char *text)
{
	const char *record = find_record(text);
	if (record)
		return pm_text_starts_with(record, RECORD "MMAP") ? take_mapping(script, record) :
								    NULL;
	struct line line;
	if (!*text || *text == '#')
		return NULL;
	bool is_count = false;
	PM_TRY(take_count(script, text, &is_count));
	if (is_count)
		return NULL;
	if (!split_line(text, &line)) {
		script->skipped_lines++;
		return NULL;
	}
	if ((*text == '\t' || script->has_count) && !*line.entries) {
		script->leaf = script->leaf ? script->leaf : line.ip;
		return NULL;
	}
	struct pm_script_branch_sample *sample = &script->sample;
	sample->branches.count = 0;
	for (struct pm_script_branch branch; scan_entry(&line.entries, &branch);) {
		if (sample->branches.count == MAX_ENTRIES)
			return pm_error_new(PM_ELIMIT, "a sample has over %d branches",
					    MAX_ENTRIES);
		PM_TRY(PM_VECTOR_PUSH(&sample->branches, branch));
	}
	script->skipped_lines += *line.entries != '\0';
	sample->pid = line.pid;
	sample->ip = line.ip ? line.ip : script->leaf;
	sample->count = script->has_count ? script->count : 1;
	script->leaf = 0;
	script->has_count = false;
	return sample->count ? script->visitor->sample(script->visitor->context, sample) : NULL;
}

struct pm_error *pm_branch_script_read(struct pm_input *input, struct pm_notes *notes,
				       const struct pm_branch_script_visitor *visitor)
{
	PM_SCOPED(script) script = { .visitor = visitor };
	PM_SCOPED(pm_lines) lines = { .input = input };
	for (;;) {
		char *text;
		PM_TRY(pm_lines_next(&lines, &text));
		if (!text)
			break;
		PM_TRY(pm_error_wrap(take_line(&script, text), "line %" PRIu64, lines.number));
	}
	pm_notes_count(notes, PM_NOTE_DAMAGE, script.skipped_lines,
		       "{count} line{s} of `perf script` text could not be read in full");
	return NULL;
}
