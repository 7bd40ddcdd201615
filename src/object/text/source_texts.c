#include "object/text/source_texts.h"

#include "base/file.h"
#include "base/text.h"
#include "object/search/debuginfod.h"
#include "object/search/search.h"
#include "object/source.h"
#include "object/text/build_time.h"
#include "object/text/text_fit.h"

#include <limits.h>

#define MAX_HELD_BYTES (512 * PM_MIB)
#define MAX_PATH_PARTS 32
/* How far above a binary its sources are looked for: ROOT/target/x86_64/release/app. */
#define FOLDERS_ABOVE_BINARY 4

struct pm_source_texts {
	struct pm_binaries *binaries;
	struct pm_search *search;
	const struct pm_source_options *options;
	uint64_t ran_wall_ns;
	struct pm_arena arena;
	struct pm_interner questions; /* a unit, its binary and a path */
	PM_VECTOR(struct pm_source_text) answers;
	struct pm_interner paths;		  /* that were tried */
	PM_VECTOR(struct pm_source_file *) files; /* by path; NULL where there is none */
	struct pm_map build_times;		  /* by binary */
};

/** The search for one file. */
struct question {
	struct pm_source_texts *texts;
	const char *path;
	struct pm_file_facts facts;
	struct pm_build_time built;
	struct pm_source_text best;
};

static void question_fini(struct question *question)
{
	pm_file_facts_fini(&question->facts);
}

struct pm_error *pm_source_texts_new(struct pm_binaries *binaries,
				     const struct pm_source_options *options, uint64_t ran_wall_ns,
				     struct pm_source_texts **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	**out = (struct pm_source_texts){ binaries, pm_binaries_search(binaries), options,
					  ran_wall_ns };
	return NULL;
}

void pm_source_texts_free(struct pm_source_texts *texts)
{
	if (!texts)
		return;
	pm_arena_fini(&texts->arena);
	pm_interner_fini(&texts->questions);
	pm_interner_fini(&texts->paths);
	PM_VECTOR_FINI(&texts->answers);
	PM_VECTOR_FINI(&texts->files);
	pm_map_fini(&texts->build_times);
	free(texts);
}

/** Reads each path once. *out_id is its index in `paths` and `files`. */
static struct pm_error *load(struct pm_source_texts *texts, const char *path, uint32_t *out_id)
{
	PM_TRY(pm_interner_add_string(&texts->paths, path, out_id));
	if (*out_id < texts->files.count)
		return NULL;
	PM_TRY(PM_VECTOR_RESIZE(&texts->files, *out_id + 1));
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size;
	PM_TRY(pm_only_out_of_memory(pm_search_open_file(texts->search, path, &fd, &size)));
	if (fd < 0)
		return NULL;
	struct pm_source_file *file = pm_arena_allocate(&texts->arena, sizeof(*file));
	PM_TRY_ALLOC(texts->files.items[*out_id] = file);
	file->refusal = "512 MiB of source were read already";
	return texts->arena.total_bytes < MAX_HELD_BYTES ?
		       pm_source_file_read(fd, &texts->arena, file) :
		       NULL;
}

static struct pm_source_text verdict(enum pm_source_match match, const char *remark)
{
	return (struct pm_source_text){ match, remark };
}

/** Moving a file changes its ctime, so that only counts for one that is where it was compiled. */
static struct pm_source_text judge_age(const struct question *question,
				       const struct pm_source_file *file, bool has_moved)
{
	const struct pm_build_time *built = &question->built;
	if (!built->is_known)
		return verdict(
			PM_SOURCE_UNPROVEN,
			"it fits the line table, but the build has no checksum for it and no date");
	/* Copying a binary renews its date, but it was built before it ran. */
	uint64_t ran_ns = question->texts->ran_wall_ns;
	if (file->modified_at_ns > built->at_ns ||
	    (ran_ns && file->modified_at_ns > (int64_t)ran_ns) ||
	    (built->is_original && !has_moved && file->changed_at_ns > built->at_ns))
		return verdict(PM_SOURCE_UNPROVEN,
			       "it fits the line table, but was written after the build");
	return verdict(PM_SOURCE_UNCHANGED, "it fits the line table and is older than the build");
}

static struct pm_source_text judge(const struct question *question,
				   const struct pm_source_file *file, bool has_moved)
{
	const uint8_t *md5 = question->facts.contents.md5;
	if (file->refusal)
		return verdict(PM_SOURCE_REFUSED, file->refusal);
	if (md5 && memcmp(md5, file->md5, PM_MD5_BYTES) == 0)
		return verdict(PM_SOURCE_EXACT, "its checksum is that of the build");
	if (md5)
		return verdict(PM_SOURCE_DIFFERENT, "its checksum is not that of the build");
	if (!file->is_named_like_source)
		return verdict(PM_SOURCE_REFUSED, "it is not named like source code");
	uint32_t line = pm_text_first_misfit(file, &question->facts, question->path);
	if (line)
		return verdict(PM_SOURCE_DIFFERENT,
			       pm_arena_printf(&question->texts->arena,
					       "its line %u does not fit the build's line table",
					       line));
	return judge_age(question, file, has_moved);
}

static bool is_settled(const struct question *question)
{
	return question->best.match >= PM_SOURCE_UNCHANGED;
}

static void offer(struct question *question, struct pm_source_text text, const char *path,
		  const struct pm_source_file *file)
{
	if (text.match <= question->best.match)
		return;
	text.path = path;
	if (text.match > PM_SOURCE_UNPROVEN ||
	    (text.match == PM_SOURCE_UNPROVEN && question->texts->options->shows_unproven)) {
		text.lines = file->lines;
		text.line_count = file->line_count;
	}
	question->best = text;
}

static struct pm_error *try_file(struct question *question, const char *folder, const char *rest,
				 bool has_moved)
{
	struct pm_source_texts *texts = question->texts;
	if (is_settled(question))
		return NULL;
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_printf(&path, "%s%s%s", folder, *rest == '/' ? "" : "/", rest);
	const char *joined;
	uint32_t id;
	PM_TRY(pm_buffer_to_string(&path, &joined));
	PM_TRY(load(texts, joined, &id));
	const struct pm_source_file *file = texts->files.items[id];
	if (!file)
		return NULL;
	struct pm_source_text text = judge(question, file, has_moved);
	PM_TRY_ALLOC(text.remark);
	offer(question, text, pm_interner_string(&texts->paths, id), file);
	return NULL;
}

/** Tries /a/b/c.c as FOLDER/a/b/c.c, FOLDER/b/c.c and FOLDER/c.c, which undoes any prefix map. */
static struct pm_error *try_folder(struct question *question, const char *folder)
{
	const char *rest = question->path;
	for (unsigned i = 0; rest && i < MAX_PATH_PARTS; i++, rest = strchr(rest + 1, '/'))
		PM_TRY(try_file(question, folder, rest, true));
	return NULL;
}

static struct pm_error *try_near(struct question *question, const char *binary_path)
{
	char folder[PATH_MAX];
	if (!realpath(binary_path, folder))
		return NULL;
	char *slash;
	for (unsigned i = 0; i < FOLDERS_ABOVE_BINARY && (slash = strrchr(folder, '/')); i++) {
		*slash = '\0';
		PM_TRY(try_folder(question, folder));
	}
	return NULL;
}

/** A server files sources by build id, and so vouches for them. */
static struct pm_error *try_server(struct question *question, struct pm_binary *binary)
{
	struct pm_source_texts *texts = question->texts;
	if (is_settled(question) || texts->search->options.is_offline || question->path[0] != '/')
		return NULL;
	PM_AUTO_FREE char *path = pm_debuginfod_fetch_source(&pm_binary_facts(binary)->build_id,
							     question->path, texts->search->notes);
	if (!path)
		return NULL;
	uint32_t id;
	PM_TRY(load(texts, path, &id));
	const struct pm_source_file *file = texts->files.items[id];
	const uint8_t *md5 = question->facts.contents.md5;
	if (file && !file->refusal &&
	    (md5 ? memcmp(md5, file->md5, PM_MD5_BYTES) == 0 :
		   !pm_text_first_misfit(file, &question->facts, question->path)))
		offer(question, verdict(PM_SOURCE_EXACT, "debuginfod has it for this build"),
		      question->path, file);
	return NULL;
}

static struct pm_error *use_embedded(struct question *question)
{
	const char *text = question->facts.contents.text;
	struct pm_source_file file = { 0 };
	if (question->texts->arena.total_bytes >= MAX_HELD_BYTES)
		return NULL;
	PM_TRY(pm_source_file_split(text, strnlen(text, PM_MAX_SOURCE_BYTES),
				    &question->texts->arena, &file));
	offer(question, verdict(PM_SOURCE_EXACT, "the debug info holds it"), question->path, &file);
	return NULL;
}

static struct pm_error *search_for(struct question *question, struct pm_binary *binary,
				   const struct pm_module *module)
{
	const struct pm_source_texts *texts = question->texts;
	if (question->facts.contents.text)
		return use_embedded(question);
	bool has_checksum = question->facts.contents.md5 != NULL;
	if (!has_checksum && !pm_path_is_named_like_source(question->path)) {
		question->best.match = PM_SOURCE_REFUSED;
		question->best.remark = "it is not named like source code";
		return NULL;
	}
	PM_VECTOR_EACH(folder, &texts->options->directories)
		PM_TRY(try_folder(question, *folder));
	if (question->path[0] == '/' && *texts->search->root)
		PM_TRY(try_file(question, texts->search->root, question->path, true));
	if (question->path[0] == '/')
		PM_TRY(try_file(question, "", question->path, false));
	/* Beside an edited file may lie an old copy, which only a checksum could tell from it. */
	if (has_checksum || question->best.match == PM_SOURCE_MISSING) {
		PM_TRY(try_near(question, pm_binary_facts(binary)->path));
		PM_TRY(try_near(question, module->path));
		PM_TRY(try_folder(question, "."));
	}
	return try_server(question, binary);
}

static void note(const struct pm_source_texts *texts, const struct pm_source_text *text)
{
	static const char *const headings[] = {
		[PM_SOURCE_MISSING] =
			"cannot find {count} source file{s} (name the folder with --source-dir)",
		[PM_SOURCE_REFUSED] =
			"did not read {count} file{s} that debug info names as source",
		[PM_SOURCE_DIFFERENT] = "left out {count} source file{s} of another version than "
					"the build (name the right folder with --source-dir)",
		[PM_SOURCE_UNPROVEN] = "left out {count} source file{s} that may have changed "
				       "since the build (if not, add --trust-source)",
	};
	if (text->match <= PM_SOURCE_UNPROVEN)
		pm_notes_item(texts->search->notes, PM_NOTE_WARNING,
			      text->line_count ?
				      "{count} source file{s} may have changed since the build" :
				      headings[text->match],
			      "%s", text->path);
}

static struct pm_error *find_build_time(struct pm_source_texts *texts, struct pm_binary *binary,
					const struct pm_module *module, struct pm_build_time *out)
{
	struct pm_map_entry *entry = pm_map_entry(&texts->build_times, (uintptr_t)binary);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer) {
		*out = pm_build_time_of(binary, module);
		PM_TRY_ALLOC(entry->pointer = pm_arena_copy(&texts->arena, out, sizeof(*out)));
	}
	*out = *(struct pm_build_time *)entry->pointer;
	return NULL;
}

static struct pm_error *answer(struct pm_source_texts *texts, struct pm_binary *binary,
			       const struct pm_module *module, const struct pm_unit_tables *unit,
			       struct pm_source_text *text)
{
	PM_SCOPED(question) question = { texts, text->path, .best = *text };
	PM_TRY(pm_file_facts_init(&question.facts, unit, text->path));
	if (!question.facts.is_listed)
		return NULL;
	question.best.remark = "it cannot be found";
	PM_TRY(find_build_time(texts, binary, module, &question.built));
	PM_TRY(search_for(&question, binary, module));
	*text = question.best;
	note(texts, text);
	return NULL;
}

struct pm_error *pm_source_texts_find(struct pm_source_texts *texts, const struct pm_module *module,
				      uint64_t offset, const char *path, struct pm_source_text *out)
{
	struct pm_found_binary found;
	struct pm_unit_tables unit = { 0 };
	uint64_t elf_addr;
	PM_TRY(pm_binaries_find(texts->binaries, module, &found));
	if (found.binary && pm_binary_module_address(found.binary, module, offset, &elf_addr))
		PM_TRY(pm_source_unit_at(found.binary, elf_addr, &unit));
	/* Units may have been compiled from different versions of one header. */
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_le64(&key, (uintptr_t)unit.lines);
	pm_buffer_le64(&key, (uintptr_t)found.binary);
	pm_buffer_text(&key, path);
	PM_TRY(pm_buffer_check(&key));
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&texts->answers, texts->answers.count + 1));
	PM_TRY(pm_interner_add(&texts->questions, key.data, key.size, &id));
	struct pm_source_text *text = &texts->answers.items[id];
	if (id == texts->answers.count) {
		texts->answers.count++;
		*text = verdict(PM_SOURCE_MISSING, "there is no debug info to check it against");
		text->path = pm_interner_string(&texts->questions, id) + 2 * sizeof(uint64_t);
		if (unit.header && *path)
			PM_TRY(answer(texts, found.binary, module, &unit, text));
	}
	*out = *text;
	return NULL;
}
