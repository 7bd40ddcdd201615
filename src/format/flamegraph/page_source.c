/* The page's source lines, and the text around them. The rest of a file stays out of the page. */
#include "format/flamegraph/page_data.h"
#include "object/text/source_texts.h"

/* page/source.js shows the same lines. */
#define CONTEXT_LINES 3
#define LONGEST_GAP 60 /* between two lines of a function that is shown whole */

#define LONGEST_LINE 500 /* in characters */

struct file {
	const char *path;
	struct pm_source_text text;
	bool *is_shown; /* by line, from 1 */
};

struct files {
	struct pm_interner keys;
	PM_VECTOR(struct file) list;
};

static void files_fini(struct files *files)
{
	PM_VECTOR_EACH(file, &files->list)
		free(file->is_shown);
	PM_VECTOR_FINI(&files->list);
	pm_interner_fini(&files->keys);
}

/** One path is two files if its text fits only some of the code that names it. */
static struct pm_error *find_file(struct files *files, struct pm_source_texts *texts,
				  const struct pm_flame_site *site, uint32_t *out)
{
	struct file file = { site->file, { .remark = "" } };
	if (texts && site->line)
		PM_TRY(pm_source_texts_find(texts, site->module, site->offset, site->file,
					    &file.text));
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_le64(&key, file.text.line_count ? (uintptr_t)file.text.lines : 0);
	pm_buffer_u8(&key, (uint8_t)file.text.match);
	pm_buffer_text(&key, site->file);
	PM_TRY(pm_buffer_check(&key));
	PM_TRY(PM_VECTOR_RESERVE(&files->list, files->list.count + 1));
	PM_TRY(pm_interner_add(&files->keys, key.data, key.size, out));
	if (*out < files->list.count)
		return NULL;
	PM_TRY_ALLOC(file.is_shown = calloc(file.text.line_count + 1, sizeof(*file.is_shown)));
	files->list.items[files->list.count++] = file;
	return NULL;
}

/** Shows @line with its context, and all that lies between it and the @earlier one if that is near.
 */
static void show_around(struct file *file, uint64_t earlier, uint64_t line)
{
	uint64_t first =
		earlier && earlier <= line && line - earlier <= LONGEST_GAP ? earlier : line;
	uint64_t last = PM_MIN(line + CONTEXT_LINES, file->text.line_count);
	for (uint64_t at = first - PM_MIN(first, CONTEXT_LINES); at <= last; at++)
		file->is_shown[at] = true;
}

/** As a name, but with its tabs, and cut if it is very long. */
static void put_line(const char *text, struct pm_json *json)
{
	PM_SCOPED(pm_buffer) line = { 0 };
	for (size_t count = 0; *text && count < LONGEST_LINE; count++) {
		char character[5] = { 0 };
		size_t length = PM_MAX(pm_text_utf8_length(text), 1);
		memcpy(character, text, length);
		if (*text == '\t')
			pm_buffer_char(&line, '\t');
		else
			pm_text_put_printable(&line, character);
		text += length;
	}
	pm_buffer_text(&line, *text ? "\xe2\x80\xa6" : "");
	pm_json_string(json, NULL, pm_buffer_string(&line));
	json->out->failed |= line.failed;
}

static void put_file(const struct file *file, struct pm_json *json)
{
	pm_json_open(json, NULL, '{');
	pm_page_put_name(json, "path", file->path);
	pm_page_put_name(json, "remark", file->text.remark);
	pm_json_number(json, "isUnproven", file->text.match == PM_SOURCE_UNPROVEN);
	pm_json_open(json, "text", '[');
	for (size_t line = 1; line <= file->text.line_count; line++) {
		if (!file->is_shown[line])
			continue;
		pm_json_open(json, NULL, '[');
		pm_json_number(json, NULL, line);
		put_line(file->text.lines[line - 1], json);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
	pm_json_close(json, '}');
}

/** Each site: its function, file and line, and the first line of the function. */
struct pm_error *pm_page_put_sites(const struct pm_flame *flame, struct pm_source_texts *texts,
				   struct pm_json *json)
{
	PM_SCOPED(files) files = { 0 };
	const struct pm_flame_site *last = NULL;
	pm_page_open_packed(json, "sites");
	PM_VECTOR_EACH(site, &flame->sites) {
		uint32_t file;
		PM_TRY(find_file(&files, texts, site, &file));
		bool continues = last && last->function == site->function &&
				 last->module == site->module && last->file == site->file;
		show_around(&files.list.items[file], continues ? last->line : site->start_line,
			    site->line);
		pm_page_pack(json, site->function);
		pm_page_pack(json, file);
		pm_page_pack(json, site->line);
		pm_page_pack(json, site->start_line);
		last = site;
	}
	pm_page_close_packed(json);
	pm_page_open(json, "files", '[');
	PM_VECTOR_EACH(file, &files.list)
		put_file(file, json);
	pm_json_close(json, ']');
	return NULL;
}
