#include "resolve/jit.h"

#include "base/file.h"
#include "resolve/jit_search.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define CACHED_ADDRESSES 8192
#define CACHED_PROCESSES 64
/* Some compilers report code from another thread, shortly after it began to run. */
#define LATE_REPORT_NS PM_NS_PER_SECOND

/** One perf map or jitdump. */
struct source {
	struct pm_jit_table table;
	struct pm_named_code *codes; /* one for each function of the table */
	struct pm_module module;
	bool has_sample_clock;
	bool is_cut;
	atomic_bool warned_of_reuse;
};

struct process {
	struct pm_jit_subject subject;
	struct source *sources[PM_JIT_FORMAT_COUNT]; /* NULL for a file that is not there */
	bool has_names;
	atomic_bool warned_of_no_names;
};

struct pm_jit {
	struct pm_jit_options options;
	pthread_mutex_t lock;
	struct pm_interner subjects;
	PM_VECTOR(struct process *) processes;
	struct pm_interner places;
	PM_VECTOR(struct source *) sources;
	struct pm_arena arena;
};

/** What an address means from one time to another, both included. */
struct answer {
	const struct process *process;
	uint64_t vaddr;
	uint64_t from_ns;
	uint64_t until_ns;
	const struct pm_named_code *code;
};

struct pm_jit_cache {
	struct pm_jit *jit;
	struct process *processes[CACHED_PROCESSES];
	struct answer answers[CACHED_ADDRESSES];
};

struct pm_error *pm_jit_new(const struct pm_jit_options *options, struct pm_jit **out)
{
	struct pm_jit *jit = calloc(1, sizeof(*jit));
	PM_TRY_ALLOC(jit);
	jit->options = *options;
	pthread_mutex_init(&jit->lock, NULL);
	*out = jit;
	return NULL;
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
	if (names_clock || !rule->multiplier || rule->shift >= 64)
		return false;
	PM_VECTOR_EACH(function, &table->functions) {
		uint64_t cycles = function->loaded_ns;
		if (rule->is_short)
			cycles = rule->cycles + ((cycles - rule->cycles) & rule->mask);
		uint64_t remainder = cycles & ((UINT64_C(1) << rule->shift) - 1);
		function->loaded_ns = rule->zero_ns + (cycles >> rule->shift) * rule->multiplier +
				      ((remainder * rule->multiplier) >> rule->shift);
	}
	return true;
}

/** Takes over @fd. A damaged file gives the names that it still has. */
static struct pm_error *read_source(struct pm_jit *jit, struct source *source,
				    enum pm_jit_format format, int fd)
{
	const char *name = pm_text_base_name(source->module.path);
	struct pm_notes *notes = jit->options.notes;
	struct pm_jit_table *table = &source->table;
	struct pm_jit_file_facts facts = { 0 };
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_error) error = pm_input_adopt(fd, name, &input);
	if (!error)
		error = (format == PM_JIT_DUMP ? pm_jitdump_read : pm_perf_map_read)(input, table,
										     &facts);
	source->has_sample_clock =
		format == PM_JIT_DUMP &&
		adopt_sample_clock(jit->options.header, facts.counts_cycles, table);
	error = pm_error_first(error, pm_jit_table_seal(table));
	if (pm_error_code(error) == PM_ENOMEM)
		return PM_MOVE(error);
	if (error)
		pm_notes_item(notes, PM_NOTE_DAMAGE, "JIT files could not be read to their end",
			      "%s (%s)", name, pm_error_message(error));
	source->is_cut = facts.is_cut;
	pm_notes_count(notes, PM_NOTE_DAMAGE, facts.bad_entries,
		       "skipped {count} malformed function{s} in perf maps and jitdumps");
	source->codes = pm_arena_allocate(&jit->arena,
					  (table->functions.count + 1) * sizeof(*source->codes));
	PM_TRY_ALLOC(source->codes);
	for (size_t i = 0; i < table->functions.count; i++) {
		const struct pm_jit_function *function = &table->functions.items[i];
		source->codes[i] = (struct pm_named_code){ function->name, &source->module,
							   function->start_vaddr };
	}
	return NULL;
}

static struct pm_error *find_source(struct pm_jit *jit, const struct pm_jit_subject *subject,
				    enum pm_jit_format format, struct source **out)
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
	struct source *source = pm_arena_allocate(&jit->arena, sizeof(*source));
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

static struct pm_error *find_process(struct pm_jit *jit, const struct pm_jit_subject *subject,
				     struct process **out)
{
	uint32_t id;
	if (pm_interner_find(&jit->subjects, subject, sizeof(*subject), &id)) {
		*out = jit->processes.items[id];
		return NULL;
	}
	struct process *process = pm_arena_allocate(&jit->arena, sizeof(*process));
	PM_TRY_ALLOC(process);
	process->subject = *subject;
	for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++) {
		struct source **source = &process->sources[format];
		PM_TRY(find_source(jit, subject, format, source));
		process->has_names |= *source && (*source)->table.functions.count;
	}
	const struct source *dump = process->sources[PM_JIT_DUMP];
	if (dump && dump->is_cut)
		pm_notes_item(jit->options.notes,
			      process->sources[PM_JIT_MAP] ? PM_NOTE_DETAIL : PM_NOTE_WARNING,
			      "jitdumps are cut short, and were read as far as they go", "%s",
			      pm_text_base_name(dump->module.path));
	PM_TRY(PM_VECTOR_RESERVE(&jit->processes, jit->processes.count + 1));
	PM_TRY(pm_interner_add(&jit->subjects, subject, sizeof(*subject), &id));
	*out = jit->processes.items[jit->processes.count++] = process;
	return NULL;
}

static void narrow(struct answer *answer, uint64_t from_ns, uint64_t until_ns)
{
	answer->from_ns = PM_MAX(answer->from_ns, from_ns);
	answer->until_ns = PM_MIN(answer->until_ns, until_ns);
}

/** Whether the jitdump had stopped by then, and so knows nothing of addresses reused since. */
static bool has_stopped(const struct source *dump, uint64_t time_ns, struct answer *answer)
{
	if (!dump || !dump->is_cut)
		return false;
	size_t count = dump->table.functions.count;
	if (!dump->has_sample_clock || !count)
		return true;
	uint64_t last_ns = dump->table.functions.items[count - 1].loaded_ns;
	if (time_ns > last_ns)
		narrow(answer, last_ns + 1, UINT64_MAX);
	else
		narrow(answer, 0, last_ns);
	return time_ns > last_ns;
}

/** Narrows @answer to the times at which the jitdump says the same. */
static uint32_t choose_by_time(const struct pm_jit_table *table, uint64_t time_ns,
			       struct answer *answer)
{
	struct pm_jit_loads loads = pm_jit_table_find(table, answer->vaddr, time_ns);
	if (loads.before != PM_JIT_NONE)
		narrow(answer, table->functions.items[loads.before].loaded_ns, UINT64_MAX);
	if (loads.after == PM_JIT_NONE)
		return loads.before;
	uint64_t next_ns = table->functions.items[loads.after].loaded_ns;
	narrow(answer, 0, next_ns - 1);
	if (loads.before != PM_JIT_NONE)
		return loads.before;
	uint64_t plausible_ns = next_ns - PM_MIN(next_ns, LATE_REPORT_NS);
	if (time_ns < plausible_ns) {
		narrow(answer, 0, plausible_ns - 1);
		return PM_JIT_NONE;
	}
	narrow(answer, plausible_ns, UINT64_MAX);
	return loads.after;
}

/** Without times the last function wins, and the user hears of it if there was a choice. */
static uint32_t choose_last(const struct pm_jit *jit, struct source *source, uint64_t vaddr)
{
	const struct pm_jit_table *table = &source->table;
	uint32_t last = pm_jit_table_find(table, vaddr, UINT64_MAX).before;
	uint32_t first = pm_jit_table_find(table, vaddr, 0).after;
	if (first != PM_JIT_NONE &&
	    !pm_text_equal(source->codes[first].name, source->codes[last].name) &&
	    !atomic_exchange(&source->warned_of_reuse, true))
		pm_notes_item(jit->options.notes, PM_NOTE_WARNING,
			      "JIT addresses were reused, and show their last function because the "
			      "samples are on another clock (record with -k 1)",
			      "%s", pm_text_base_name(source->module.path));
	return last;
}

static struct answer ask(const struct pm_jit *jit, const struct process *process, uint64_t vaddr,
			 uint64_t time_ns)
{
	struct answer answer = { process, vaddr, 0, UINT64_MAX, NULL };
	size_t first = has_stopped(process->sources[PM_JIT_DUMP], time_ns, &answer) ? PM_JIT_MAP :
										      PM_JIT_DUMP;
	for (size_t i = 0; i < PM_JIT_FORMAT_COUNT && !answer.code; i++) {
		struct source *source = process->sources[(first + i) % PM_JIT_FORMAT_COUNT];
		if (!source)
			continue;
		uint32_t index = source->has_sample_clock ?
					 choose_by_time(&source->table, time_ns, &answer) :
					 choose_last(jit, source, vaddr);
		if (index != PM_JIT_NONE)
			answer.code = &source->codes[index];
	}
	return answer;
}

/** Stray addresses in frame-pointer chains, which point anywhere, are no sign of a JIT. */
static void warn_of_no_names(const struct pm_jit *jit, struct process *process,
			     const struct pm_view *view, uint64_t vaddr)
{
	if (atomic_load_explicit(&process->warned_of_no_names, memory_order_relaxed))
		return;
	const struct pm_mapping *mapping = pm_space_find(view->user, vaddr);
	if (!mapping || !mapping->is_executable ||
	    atomic_exchange(&process->warned_of_no_names, true))
		return;
	pm_notes_item(jit->options.notes, PM_NOTE_WARNING,
		      "JIT code has no names, as no perf map or jitdump was found (use `perfmill "
		      "collect` or DOTNET_PerfMapEnabled=1, node --perf-basic-prof, or --jit-dir)",
		      "pid %d", view->pid);
}

struct pm_error *pm_jit_lookup(struct pm_jit_cache *cache, const struct pm_view *view,
			       const struct pm_module *module, uint64_t vaddr, uint64_t time_ns,
			       const struct pm_named_code **out)
{
	*out = NULL;
	if (view->is_guest || view->pid <= 0)
		return NULL;
	const struct pm_jit_subject subject = { view->pid, view->started_ns, view->jit_dump };
	struct process **slot = &cache->processes[(uint32_t)view->pid % CACHED_PROCESSES];
	if (PM_UNLIKELY(!*slot || memcmp(&(*slot)->subject, &subject, sizeof(subject)) != 0)) {
		pthread_mutex_lock(&cache->jit->lock);
		struct pm_error *error = find_process(cache->jit, &subject, slot);
		pthread_mutex_unlock(&cache->jit->lock);
		PM_TRY(error);
	}
	struct process *process = *slot;
	if (!process->has_names) {
		if (module)
			warn_of_no_names(cache->jit, process, view, vaddr);
		return NULL;
	}
	struct answer *answer =
		&cache->answers[pm_hash_pair((uint64_t)view->pid, vaddr) % CACHED_ADDRESSES];
	if (answer->process != process || answer->vaddr != vaddr || time_ns < answer->from_ns ||
	    time_ns > answer->until_ns)
		*answer = ask(cache->jit, process, vaddr, time_ns);
	*out = answer->code;
	return NULL;
}

/** By pid, and for one pid the latest and best informed first. */
static int compare_processes(const void *left, const void *right)
{
	const struct pm_jit_subject *a = &(*(const struct process *const *)left)->subject;
	const struct pm_jit_subject *b = &(*(const struct process *const *)right)->subject;
	if (a->pid != b->pid)
		return PM_COMPARE(a->pid, b->pid);
	if (a->started_ns != b->started_ns)
		return PM_COMPARE(b->started_ns, a->started_ns);
	return strcmp(b->dump ? b->dump->path : "", a->dump ? a->dump->path : "");
}

struct pm_error *pm_jit_visit_files(struct pm_jit *jit, pm_jit_file_visitor *visit, void *context)
{
	PM_AUTO_FREE PM_VECTOR(const struct process *) sorted = { 0 };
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
