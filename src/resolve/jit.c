#include "resolve/jit.h"

#include "base/file.h"
#include "base/parallel.h"
#include "object/demangle.h"
#include "resolve/jit_choice.h"
#include "resolve/jit_clock.h"
#include "resolve/jit_runtimes.h"

#include <sys/stat.h>
#include <time.h>

#define CACHED_ADDRESSES 8192
#define CACHED_PROCESSES 64
#define NAMELESS_PROCESSES 4096

struct pm_jit {
	struct pm_jit_options options;
	pthread_mutex_t lock;
	struct pm_interner subjects;
	PM_VECTOR(struct pm_jit_process *) processes;
	struct pm_interner places;
	PM_VECTOR(struct pm_jit_source *) sources;
	struct pm_arena arena;
	/* Nearly every process has a stray address, so only the last of those are remembered. */
	struct pm_jit_subject *nameless; /* NULL until there is one */
};

struct cached_process {
	struct pm_jit_subject key;
	struct pm_jit_process *process; /* NULL for a nameless one */
};

struct pm_jit_cache {
	struct pm_jit *jit;
	struct cached_process processes[CACHED_PROCESSES];
	struct pm_jit_answer answers[CACHED_ADDRESSES];
	struct pm_jit_runtime_cache runtimes;
};

struct pm_error *pm_jit_new(const struct pm_jit_options *options, struct pm_jit **out)
{
	struct pm_jit *jit = calloc(1, sizeof(*jit));
	PM_TRY_ALLOC(jit);
	jit->options = *options;
	struct pm_error *error = pm_jit_lives_new(options->input, options->header, options->jobs,
						  &jit->options.lives);
	if (error) {
		free(jit);
		return error;
	}
	pthread_mutex_init(&jit->lock, NULL);
	*out = jit;
	return NULL;
}

struct pm_error *pm_jit_add_record(struct pm_jit *jit, const struct pm_record *record)
{
	return pm_jit_lives_add(jit->options.lives, record);
}

void pm_jit_free(struct pm_jit *jit)
{
	if (!jit)
		return;
	PM_VECTOR_EACH(source, &jit->sources)
		pm_jit_table_fini(&(*source)->table);
	PM_VECTOR_FINI(&jit->sources);
	PM_VECTOR_FINI(&jit->processes);
	pm_interner_fini(&jit->subjects);
	pm_interner_fini(&jit->places);
	pm_arena_fini(&jit->arena);
	free(jit->nameless);
	pm_jit_lives_free(jit->options.lives);
	pthread_mutex_destroy(&jit->lock);
	free(jit);
}

struct pm_error *pm_jit_cache_new(struct pm_jit *jit, struct pm_jit_cache **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->jit = jit;
	return NULL;
}

void pm_jit_cache_free(struct pm_jit_cache *cache)
{
	free(cache);
}

/** Puts a jitdump's times on the samples' clock. False when the recording does not say how. */
static bool adopt_sample_clock(const struct pm_header *header, bool counts_cycles,
			       struct pm_jit_table *table)
{
	if (!header->events.count || !pm_event_samples(header->events.items[0], PM_SAMPLE_TIME))
		return false;
	const struct pm_attr *attr = &header->events.items[0]->attr;
	bool names_clock = pm_attr_has(attr, PM_ATTR_USE_CLOCKID);
	if (!counts_cycles)
		return names_clock && attr->clock_id == CLOCK_MONOTONIC;
	const struct pm_time_conversion *rule = &header->time_conversion;
	if (names_clock || !pm_time_conversion_is_valid(rule))
		return false;
	PM_VECTOR_EACH(function, &table->functions)
		function->loaded_ns = pm_time_from_ticks(rule, function->loaded_ns);
	return true;
}

/** perf's agent for Java writes names as the JVM spells them. */
static struct pm_error *demangle_names(struct pm_jit_table *table)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_VECTOR_EACH(function, &table->functions) {
		text.size = 0;
		if (pm_demangle_java(function->code.name, &text))
			PM_TRY_ALLOC(function->code.name =
					     pm_arena_copy(&table->names, text.data, text.size));
	}
	return pm_buffer_check(&text);
}

/** Takes over @fd. A damaged file gives the names that it still has. */
static struct pm_error *read_source(struct pm_jit *jit, struct pm_jit_source *source,
				    enum pm_jit_format format, int fd)
{
	const char *name = pm_text_base_name(source->module.path);
	struct pm_notes *notes = jit->options.notes;
	struct pm_jit_table *table = &source->table;
	struct pm_jit_file_facts facts = { 0 };
	struct stat status;
	if (fstat(fd, &status) == 0)
		source->changed_at_ns = pm_jit_date(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_error) error = pm_input_adopt(fd, name, &input);
	if (!error)
		error = (format == PM_JIT_DUMP ? pm_jitdump_read : pm_perf_map_read)(input, table,
										     &facts);
	source->has_sample_clock =
		format == PM_JIT_DUMP &&
		adopt_sample_clock(jit->options.header, facts.counts_cycles, table);
	error = pm_error_first(error, pm_jit_table_seal(table));
	PM_TRY(demangle_names(table));
	if (pm_error_code(error) == PM_ENOMEM)
		return PM_MOVE(error);
	if (error)
		pm_notes_item(notes, PM_NOTE_DAMAGE, "JIT files could not be read to their end",
			      "%s (%s)", name, pm_error_message(error));
	source->is_cut = facts.is_cut;
	source->creator_pid = facts.creator_pid;
	pm_notes_count(notes, PM_NOTE_DAMAGE, facts.bad_entries,
		       "skipped {count} malformed function{s} in perf maps and jitdumps");
	PM_VECTOR_EACH(function, &table->functions)
		function->code.module = &source->module;
	return NULL;
}

static struct pm_error *find_source(struct pm_jit *jit, const struct pm_jit_subject *subject,
				    enum pm_jit_format format, struct pm_jit_source **out)
{
	PM_SCOPED(pm_buffer) place = { 0 };
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(pm_jit_search(&jit->options, subject, format, &place, &fd));
	if (fd < 0)
		return NULL;
	/* A forked child shares its parent's jitdump, but a map is shown under its own pid. */
	if (format == PM_JIT_MAP || !subject->dump)
		pm_buffer_le64(&place, (uint64_t)subject->pid);
	PM_TRY(pm_buffer_check(&place));
	uint32_t id;
	if (pm_interner_find(&jit->places, place.data, place.size, &id)) {
		*out = jit->sources.items[id];
		return NULL;
	}
	struct pm_jit_source *source = pm_arena_allocate(&jit->arena, sizeof(*source));
	const char *path =
		format == PM_JIT_DUMP && subject->dump ?
			subject->dump->path :
			pm_arena_printf(&jit->arena, "/tmp/%s",
					pm_jit_file_name(format, (int32_t)subject->pid).text);
	PM_TRY_ALLOC(source && path);
	source->module = (struct pm_module){ .path = path,
					     .kind = PM_MODULE_ANONYMOUS,
					     .origin = jit->options.origin,
					     .index = UINT32_MAX };
	PM_TRY(PM_VECTOR_RESERVE(&jit->sources, jit->sources.count + 1));
	PM_TRY(pm_interner_add(&jit->places, place.data, place.size, &id));
	jit->sources.items[jit->sources.count++] = source;
	struct pm_error *error = read_source(jit, source, format, pm_file_move(&fd));
	if (error)
		pm_jit_table_fini(&source->table);
	*out = source;
	return error;
}

static struct pm_error *find_sources(struct pm_jit *jit, struct pm_jit_process *process)
{
	for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++) {
		struct pm_jit_source **source = &process->sources[format];
		PM_TRY(find_source(jit, &process->subject, format, source));
		process->has_names |= *source && (*source)->table.functions.count;
	}
	const struct pm_jit_source *dump = process->sources[PM_JIT_DUMP];
	if (dump && dump->is_cut)
		pm_notes_item(jit->options.notes,
			      process->sources[PM_JIT_MAP] ? PM_NOTE_DETAIL : PM_NOTE_WARNING,
			      "jitdumps are cut short, and were read as far as they go", "%s",
			      pm_text_base_name(dump->module.path));
	return NULL;
}

/** The process that @subject is a fork of. Its pid is 0 when none is known. */
static struct pm_jit_subject parent_of(const struct pm_jit *jit,
				       const struct pm_jit_subject *subject)
{
	const struct pm_jit_life life =
		pm_jit_lives_recall(jit->options.lives, (int32_t)subject->pid, subject->started_ns);
	if (life.parent_pid || life.started_ns)
		return (struct pm_jit_subject){ life.parent_pid, life.parent_started_ns,
						life.parent_dump };
	return (struct pm_jit_subject){ pm_jit_search_parent(&jit->options, subject) };
}

static bool has_ancestors_dump(const struct pm_jit_process *process)
{
	const struct pm_module *dump = process->subject.dump;
	for (const struct pm_jit_process *ancestor = process->parent; dump && ancestor;
	     ancestor = ancestor->parent) {
		if (ancestor->sources[PM_JIT_DUMP] && ancestor->subject.dump &&
		    pm_text_equal(ancestor->subject.dump->path, dump->path))
			return true;
	}
	return false;
}

static struct pm_error *describe_process(struct pm_jit *jit, const struct pm_jit_subject *subject,
					 const struct pm_jit_process *parent,
					 struct pm_jit_process *process)
{
	*process = (struct pm_jit_process){ .subject = *subject };
	struct pm_jit_lives *lives = jit->options.lives;
	process->life = pm_jit_lives_recall(lives, (int32_t)subject->pid, subject->started_ns);
	process->parent = parent;
	process->has_names = parent && parent->has_names;
	/* The mapping of a jitdump is inherited like any other, but the file is the parent's. */
	if (has_ancestors_dump(process))
		process->subject.dump = NULL;
	PM_TRY(find_sources(jit, process));
	if (!process->has_names)
		return NULL;
	return pm_jit_lives_foresee(lives, (int32_t)subject->pid, subject->started_ns,
				    &process->life);
}

static struct pm_error *keep_process(struct pm_jit *jit, const struct pm_jit_subject *subject,
				     const struct pm_jit_process *process,
				     struct pm_jit_process **out)
{
	uint32_t id;
	PM_TRY_ALLOC(*out = pm_arena_copy(&jit->arena, process, sizeof(*process)));
	PM_TRY(PM_VECTOR_RESERVE(&jit->processes, jit->processes.count + 1));
	PM_TRY(pm_interner_add(&jit->subjects, subject, sizeof(*subject), &id));
	PM_TRY(PM_VECTOR_RESIZE(&jit->processes, pm_interner_count(&jit->subjects)));
	jit->processes.items[id] = *out;
	return NULL;
}

static inline bool is_same_subject(const struct pm_jit_subject *a, const struct pm_jit_subject *b)
{
	return a->pid == b->pid && a->started_ns == b->started_ns && a->dump == b->dump;
}

static struct pm_jit_process *known_process(const struct pm_jit *jit,
					    const struct pm_jit_subject *subject)
{
	uint32_t id;
	return pm_interner_find(&jit->subjects, subject, sizeof(*subject), &id) ?
		       jit->processes.items[id] :
		       NULL;
}

/** Makes all ancestors known, the oldest first. *@out is NULL if there are none. */
static struct pm_error *find_parent(struct pm_jit *jit, const struct pm_jit_subject *subject,
				    struct pm_jit_process **out)
{
	PM_SCOPED(pm_interner) line = { 0 };
	uint32_t id;
	*out = NULL;
	for (struct pm_jit_subject next = parent_of(jit, subject); next.pid;
	     next = parent_of(jit, &next)) {
		/* A pid that was used again can lead in a circle. */
		if ((*out = known_process(jit, &next)) || is_same_subject(&next, subject) ||
		    pm_interner_find(&line, &next, sizeof(next), &id))
			break;
		PM_TRY(pm_interner_add(&line, &next, sizeof(next), &id));
	}
	for (id = pm_interner_count(&line); id--;) {
		struct pm_jit_process process;
		PM_TRY(describe_process(jit, pm_interner_bytes(&line, id), *out, &process));
		PM_TRY(keep_process(jit, pm_interner_bytes(&line, id), &process, out));
	}
	return NULL;
}

static struct pm_error *find_process(struct pm_jit *jit, const struct pm_jit_subject *subject,
				     struct pm_jit_process **out)
{
	if ((*out = known_process(jit, subject)))
		return NULL;
	struct pm_jit_process process;
	struct pm_jit_process *parent;
	PM_TRY(find_parent(jit, subject, &parent));
	PM_TRY(describe_process(jit, subject, parent, &process));
	return keep_process(jit, subject, &process, out);
}

/** The same, but *@out is NULL for a process without any JIT file. */
static struct pm_error *find_named_process(struct pm_jit *jit, const struct pm_jit_subject *subject,
					   struct pm_jit_process **out)
{
	if (!jit->nameless)
		PM_TRY_ALLOC(jit->nameless = calloc(NAMELESS_PROCESSES, sizeof(*jit->nameless)));
	struct pm_jit_subject *slot = &jit->nameless[(uint64_t)subject->pid % NAMELESS_PROCESSES];
	if ((*out = known_process(jit, subject)) || is_same_subject(slot, subject))
		return NULL;
	struct pm_jit_process process;
	struct pm_jit_process *parent;
	PM_TRY(find_parent(jit, subject, &parent));
	PM_TRY(describe_process(jit, subject, parent, &process));
	if (process.has_names || process.sources[PM_JIT_MAP] || process.sources[PM_JIT_DUMP])
		return keep_process(jit, subject, &process, out);
	*slot = *subject;
	return NULL;
}

static void tell(struct pm_jit_cache *cache, const struct pm_view *view, enum pm_jit_doubt doubt)
{
	const struct pm_jit *jit = cache->jit;
	const struct pm_jit_runtime *runtime =
		pm_jit_runtime_of_space(view->user, &cache->runtimes);
	PM_SCOPED(pm_buffer) heading = { 0 };
	if (doubt == PM_JIT_NO_FILE && pm_jit_lives_were_full(jit->options.lives, view->started_ns))
		pm_buffer_printf(&heading,
				 "JIT code has no names, as only the first %u processes with such "
				 "code get their parents' names (record for a shorter time)",
				 PM_JIT_MAX_LIVES);
	else if (doubt == PM_JIT_NO_FILE)
		pm_buffer_printf(&heading,
				 "JIT code has no names, as no perf map or jitdump was found (%s; "
				 "--jit-dir DIR reads one that lies elsewhere)",
				 runtime->for_names);
	else if (doubt == PM_JIT_OVERWRITTEN)
		pm_buffer_text(&heading,
			       "some JIT code has no names, as its perf map is that of another "
			       "program with the same pid (record each of them apart)");
	else if (doubt == PM_JIT_CROWDED)
		pm_buffer_text(&heading,
			       "some JIT code has no names, as related processes used its "
			       "address thousands of times (record for a shorter time)");
	else if (doubt == PM_JIT_REUSED_IN_DUMP)
		pm_buffer_text(&heading,
			       "JIT addresses were reused, and show their last function because "
			       "the samples are on another clock (record with -k 1)");
	else
		pm_buffer_printf(&heading,
				 "JIT addresses were reused, and show their last function because "
				 "a perf map has no times (%s)",
				 runtime->for_times ? runtime->for_times : "a jitdump has them");
	pm_notes_item(jit->options.notes, PM_NOTE_WARNING, pm_buffer_string(&heading), "pid %d",
		      view->pid);
}

/** Stray addresses in frame-pointer chains, which point anywhere, are no sign of a JIT. */
static void tell_once(struct pm_jit_cache *cache, struct pm_jit_process *process,
		      const struct pm_view *view, uint64_t vaddr, enum pm_jit_doubt doubt)
{
	if (doubt == PM_JIT_CERTAIN ||
	    atomic_load_explicit(&process->has_told[doubt], memory_order_relaxed))
		return;
	const struct pm_mapping *mapping = pm_space_find(view->user, vaddr);
	if (mapping && mapping->is_executable && !atomic_exchange(&process->has_told[doubt], true))
		tell(cache, view, doubt);
}

struct pm_error *pm_jit_lookup(struct pm_jit_cache *cache, const struct pm_view *view,
			       const struct pm_module *module, uint64_t vaddr, uint64_t time_ns,
			       struct pm_jit_span *span, const struct pm_named_code **out)
{
	*out = NULL;
	if (view->is_guest || view->pid <= 0)
		return NULL;
	const struct pm_jit_subject subject = { view->pid, view->started_ns, view->jit_dump };
	struct cached_process *slot = &cache->processes[(uint32_t)view->pid % CACHED_PROCESSES];
	if (PM_UNLIKELY(!is_same_subject(&slot->key, &subject) || (module && !slot->process))) {
		struct pm_jit *jit = cache->jit;
		slot->key.pid = 0;
		PM_TRY(PM_LOCKED(&jit->lock,
				 module ? find_process(jit, &subject, &slot->process) :
					  find_named_process(jit, &subject, &slot->process)));
		slot->key = subject;
	}
	struct pm_jit_process *process = slot->process;
	if (!process)
		return NULL;
	if (!process->has_names) {
		if (module)
			tell_once(cache, process, view, vaddr, PM_JIT_NO_FILE);
		return NULL;
	}
	struct pm_jit_answer *answer =
		&cache->answers[pm_hash_pair((uint64_t)view->pid, vaddr) % CACHED_ADDRESSES];
	if (answer->process != process || answer->vaddr != vaddr || time_ns < answer->from_ns ||
	    time_ns > answer->until_ns) {
		enum pm_jit_doubt doubt;
		*answer = pm_jit_choose(&cache->jit->options, process, module, vaddr, time_ns,
					&doubt);
		tell_once(cache, process, view, vaddr, doubt);
	}
	span->from_ns = PM_MAX(span->from_ns, answer->from_ns);
	span->until_ns = PM_MIN(span->until_ns, answer->until_ns);
	*out = answer->code;
	return NULL;
}

/** By pid, and for one pid the latest and best informed first. */
static int compare_processes(const void *left, const void *right)
{
	const struct pm_jit_subject *a = &(*(const struct pm_jit_process *const *)left)->subject;
	const struct pm_jit_subject *b = &(*(const struct pm_jit_process *const *)right)->subject;
	if (a->pid != b->pid)
		return PM_COMPARE(a->pid, b->pid);
	if (a->started_ns != b->started_ns)
		return PM_COMPARE(b->started_ns, a->started_ns);
	return strcmp(b->dump ? b->dump->path : "", a->dump ? a->dump->path : "");
}

struct pm_error *pm_jit_visit_files(struct pm_jit *jit, pm_jit_file_visitor *visit, void *context)
{
	PM_AUTO_FREE PM_VECTOR(const struct pm_jit_process *) sorted = { 0 };
	PM_VECTOR_EACH(process, &jit->processes)
		PM_TRY(PM_VECTOR_PUSH(&sorted, *process));
	pm_sort((void *)sorted.items, sorted.count, sizeof(*sorted.items), compare_processes);
	int64_t visited_pids[PM_JIT_FORMAT_COUNT] = { 0 };
	PM_VECTOR_EACH(process, &sorted) {
		const struct pm_jit_subject *subject = &(*process)->subject;
		for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++) {
			if (!(*process)->sources[format] || visited_pids[format] == subject->pid)
				continue;
			PM_SCOPED(pm_buffer) place = { 0 };
			PM_AUTO_CLOSE int fd = -1;
			PM_TRY(pm_jit_search(&jit->options, subject, format, &place, &fd));
			if (fd < 0)
				continue;
			visited_pids[format] = subject->pid;
			PM_TRY(visit(context, pm_jit_file_name(format, (int32_t)subject->pid).text,
				     fd));
		}
	}
	return NULL;
}
