/*
 * The text of `perf script -F ip,brstack --show-mmap-events`, as llvm-profgen and BOLT take it:
 *
 *   PERF_RECORD_MMAP2 7/7: [0x555555555000(0x1000) @ 0x1000 fe:01 12 0]: r-xp /bin/app
 *   [PID] IP 0xFROM/0xTO/P/-/-/0 0xFROM/0xTO/M/-/-/0 ...
 *
 * With call stacks, the frames come first, each on an indented line. In llvm-profgen's aggregated
 * form, a line with a count and no indentation comes before each sample. Without any mapping,
 * addresses are taken to be those of link time.
 */
#include "base/lines.h"
#include "base/map.h"
#include "base/text.h"
#include "format/script_line.h"
#include "job/load.h"
#include "pipeline/branch_counter.h"

#include <endian.h>
#include <inttypes.h>

#define BLANKS " \t"
#define RECORD "PERF_RECORD_"
#define MAX_ENTRIES 4096
#define MAX_LEADING_STRAYS 16
#define MAX_COUNT UINT32_MAX
/* The lowest address of a program has 6 digits. */
#define LEAST_ADDRESS_LIKE 100000
#define KERNEL_PREFIX "[kernel.kallsyms]"

struct line {
	uint64_t pid; /* 0 when it has none */
	uint64_t ip;
	const char *entries;
};

struct script {
	struct pm_branch_tally *tally;
	struct pm_branch_counter *counter;
	struct pm_arena arena; /* for modules, which may not move */
	struct pm_interner module_keys;
	PM_VECTOR(struct pm_module *) modules;
	struct pm_map spaces; /* by pid; that of 0 has the mappings of every process */
	struct pm_space *kernel;
	struct pm_view view;
	uint64_t leaf;	/* of the call stack that came before */
	uint64_t count; /* of the sample that comes next */
	bool has_count;
	bool is_after_count;
	uint64_t skipped_lines;
	PM_VECTOR(uint64_t) words;
};

static void script_fini(struct script *script)
{
	pm_branch_counter_free(script->counter);
	pm_branch_tally_free(script->tally);
	PM_MAP_EACH(entry, &script->spaces)
		pm_space_release(entry->pointer);
	pm_map_fini(&script->spaces);
	pm_space_release(script->kernel);
	pm_interner_fini(&script->module_keys);
	PM_VECTOR_FINI(&script->modules);
	PM_VECTOR_FINI(&script->words);
	pm_arena_fini(&script->arena);
}

static bool skip(const char **text, const char *word)
{
	*text += strspn(*text, BLANKS);
	bool is_there = pm_text_starts_with(*text, word);
	*text += is_there ? strlen(word) : 0;
	return is_there;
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

static bool scan_entry(const char **text, struct pm_branch *out)
{
	if (!scan_address(text, &out->from_vaddr) || !skip(text, "/") ||
	    !scan_address(text, &out->to_vaddr))
		return false;
	out->flags = pm_text_starts_with(*text, "/M") ? PM_BRANCH_MISPREDICTED : 0;
	size_t length = strcspn(*text, BLANKS);
	if (memmem(*text, length, "SPEC_WRONG_PATH", strlen("SPEC_WRONG_PATH")))
		out->flags |= UINT64_C(1) << PM_BRANCH_SPECULATION_SHIFT;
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

static enum pm_certainty recognize(const struct pm_input *input)
{
	PM_SCOPED(pm_buffer) head = { 0 };
	pm_lines_head(input, &head);
	pm_buffer_char(&head, '\0');
	bool has_records = false;
	size_t strays = 0;
	char *rest = head.failed ? NULL : (char *)head.data;
	for (const char *text; (text = strsep(&rest, "\n"));) {
		struct line line;
		struct pm_branch branch;
		has_records |= find_record(text) != NULL;
		if (find_record(text) || *text == '#')
			continue;
		bool is_sample = split_line(text, &line);
		if (!is_sample && (!is_foreign(text) || strays++ == MAX_LEADING_STRAYS))
			return has_records && !rest ? PM_LIKELY_THIS_KIND : PM_NOT_THIS_KIND;
		if (is_sample && scan_entry(&line.entries, &branch))
			return PM_IS_THIS_KIND;
	}
	return has_records ? PM_LIKELY_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *find_module(struct script *script, const struct pm_module *wanted,
				    const struct pm_module **out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_bytes(&key, wanted->path, strlen(wanted->path) + 1);
	pm_buffer_bytes(&key, wanted->build_id.bytes, wanted->build_id.size);
	PM_TRY(pm_buffer_check(&key));
	uint32_t index;
	PM_TRY(pm_interner_add(&script->module_keys, key.data, key.size, &index));
	if (index == script->modules.count) {
		struct pm_module *module = pm_arena_copy(&script->arena, wanted, sizeof(*wanted));
		PM_TRY_ALLOC(module);
		module->path = pm_interner_string(&script->module_keys, index);
		module->index = index;
		PM_TRY(PM_VECTOR_PUSH(&script->modules, module));
	}
	*out = script->modules.items[index];
	return NULL;
}

static struct pm_error *map_in(struct script *script, uint64_t pid,
			       const struct pm_mapping *mapping)
{
	struct pm_map_entry *entry = pm_map_entry(&script->spaces, pid);
	PM_TRY_ALLOC(entry);
	struct pm_space *space = entry->pointer;
	struct pm_error *error = pm_space_map(&space, mapping);
	entry->pointer = space;
	return error;
}

/** A kernel's mapping has the address of the symbol in its name where a file's has its offset. */
static void describe_kernel(struct pm_module *module, struct pm_mapping *mapping)
{
	module->kind = PM_MODULE_KERNEL_MODULE;
	module->base_vaddr = mapping->start_vaddr;
	if (pm_text_starts_with(module->path, KERNEL_PREFIX)) {
		module->kind = PM_MODULE_KERNEL;
		module->base_vaddr = mapping->offset ? mapping->offset : mapping->start_vaddr;
		mapping->start_vaddr = PM_MAX(mapping->start_vaddr, module->base_vaddr);
	}
	mapping->offset = mapping->start_vaddr - module->base_vaddr;
	module->end_offset = mapping->end_vaddr - module->base_vaddr;
}

static struct pm_error *take_mapping(struct script *script, const char *text)
{
	struct pm_mapping mapping = { .is_executable = true };
	struct pm_module module = { 0 };
	uint64_t pid;
	uint64_t length;
	text += strcspn(text, BLANKS);
	bool is_kernel = skip(&text, "-");
	const char *protection = strstr(text, "]: ");
	const char *path = protection ? strchr(protection + strlen("]: "), ' ') : NULL;
	if (!path || !pm_text_scan_u64(&text, 10, &pid) || !(text = strchr(text, '[')) ||
	    !skip(&text, "[") || !scan_hex(&text, &mapping.start_vaddr) || !skip(&text, "(") ||
	    !scan_hex(&text, &length) || !skip(&text, ") @") || !scan_hex(&text, &mapping.offset)) {
		script->skipped_lines++;
		return NULL;
	}
	char id[2 * PM_BUILD_ID_MAX + 1] = "";
	if (skip(&text, "<"))
		memcpy(id, text, PM_MIN(strcspn(text, ">"), sizeof(id) - 1));
	pm_build_id_parse(id, &module.build_id);
	module.path = path + 1;
	mapping.end_vaddr = pm_saturating_add(mapping.start_vaddr, length);
	if (is_kernel)
		describe_kernel(&module, &mapping);
	else if (*module.path == '[' || pm_text_starts_with(module.path, "//"))
		module.kind = PM_MODULE_ANONYMOUS;
	if (!memchr(protection, 'x', (size_t)(path - protection)) ||
	    mapping.end_vaddr <= mapping.start_vaddr)
		return NULL;
	PM_TRY(find_module(script, &module, &mapping.module));
	script->view.serial++;
	if (is_kernel)
		return pm_space_map(&script->kernel, &mapping);
	PM_TRY(map_in(script, pid, &mapping));
	return map_in(script, 0, &mapping);
}

static struct pm_error *choose_space(struct script *script, uint64_t pid)
{
	if (!script->modules.count) {
		struct pm_mapping all = { .end_vaddr = UINT64_MAX, .is_executable = true };
		PM_TRY(find_module(script,
				   &(struct pm_module){ .path = "", .kind = PM_MODULE_ANONYMOUS },
				   &all.module));
		PM_TRY(pm_space_map(&script->kernel, &all));
	}
	/* A forked process has no mapping lines of its own. */
	struct pm_space *space = pm_map_pointer(&script->spaces, pid);
	space = space ? space : pm_map_pointer(&script->spaces, 0);
	script->view.serial += space != script->view.user;
	script->view.user = space;
	script->view.kernel = script->kernel;
	return NULL;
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
	script->words.count = 0;
	for (struct pm_branch branch; scan_entry(&line.entries, &branch);) {
		if (script->words.count == (size_t)3 * MAX_ENTRIES)
			return pm_error_new(PM_ELIMIT, "a sample has over %d branches",
					    MAX_ENTRIES);
		PM_TRY(PM_VECTOR_PUSH(&script->words, htole64(branch.from_vaddr)));
		PM_TRY(PM_VECTOR_PUSH(&script->words, htole64(branch.to_vaddr)));
		PM_TRY(PM_VECTOR_PUSH(&script->words, htole64(branch.flags)));
	}
	script->skipped_lines += *line.entries != '\0';
	const struct pm_sample sample = {
		.mode = PM_MODE_USER,
		.ip = line.ip ? line.ip : script->leaf,
		.branches = { (const uint8_t *)script->words.items, script->words.count,
			      PM_HOST_IS_BIG_ENDIAN },
	};
	script->leaf = 0;
	uint64_t count = script->has_count ? script->count : 1;
	script->has_count = false;
	if (!count)
		return NULL;
	PM_TRY(choose_space(script, line.pid));
	pm_branch_counter_set_weight(script->counter, count);
	return pm_branch_counter_add(script->counter, &script->view, &sample, true);
}

static struct pm_error *load_script(struct pm_job *job, struct pm_input *input,
				    struct pm_load *load)
{
	if (!pm_filter_is_empty(&job->pipeline.filter))
		return pm_error_new(PM_EUSAGE,
				    "this text has no events, threads or times to filter "
				    "by; give the filter to `perf script` instead");
	PM_SCOPED(script) script = { .view.serial = 1 };
	PM_SCOPED(pm_lines) lines = { .input = input };
	uint64_t repeat_stride = 0;
	PM_TRY(pm_job_number(job, "repeat-stride", 1, UINT64_MAX, &repeat_stride));
	PM_TRY(pm_branch_tally_new(&script.tally));
	PM_TRY(pm_branch_counter_new(script.tally, repeat_stride, &script.counter));
	for (;;) {
		char *text;
		PM_TRY(pm_lines_next(&lines, &text));
		if (!text)
			break;
		PM_TRY(pm_error_wrap(take_line(&script, text), "line %" PRIu64, lines.number));
	}
	pm_notes_count(job->notes, PM_NOTE_DAMAGE, script.skipped_lines,
		       "{count} line{s} of `perf script` text could not be read in full");
	PM_TRY(pm_branch_counter_flush(script.counter, job->pipeline.jobs));
	return pm_branch_tally_finish(script.tally, NULL, false, job->notes, load->weight,
				      load->branches);
}

const struct pm_input_kind pm_input_branch_script = {
	.description = "the text of `perf script -F ip,brstack`",
	.contents = PM_CONTENT_BRANCHES,
	.recognize = recognize,
	.load = load_script,
};
