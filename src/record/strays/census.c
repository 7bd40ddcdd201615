#include "record/strays/census.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/task.h"
#include "record/strays/cause.h"

#include <unistd.h>

#define LEAST_PAUSE_NS (50 * PM_NS_PER_MS)
#define PAUSE_PER_COST 500
/* The kernel only estimates user time, and samples arrive late. */
#define SILENT_TICKS 6
#define SILENT_NS (50 * PM_NS_PER_MS)
#define MAX_MISSING_PROGRAMS 1024
/* A program with less of the user time than one in so many is no reason for a warning. */
#define NEGLIGIBLE_DIVISOR 50

struct missing_program {
	uint64_t silent_ns;
	uint64_t sampled_ns; /* after it was found */
	char description[];
};

struct known_thread {
	uint64_t stack_vaddr; /* changes with an exec */
	uint64_t start_ticks;
	uint64_t user_ticks;
	uint64_t silent_ns; /* since its latest sample, or since it was last found */
	uint64_t count_number;
	unsigned findings;
	bool has_sample; /* since the last count */
	struct missing_program *program;
};

static uint64_t ns_of(uint64_t ticks)
{
	return ticks * (PM_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct pm_error *pm_census_add(struct pm_census *census, pid_t pid)
{
	return PM_VECTOR_PUSH(&census->processes.ids, pid);
}

void pm_census_note_sample(struct pm_census *census, pid_t tid, uint64_t period_ns)
{
	struct known_thread *thread = pm_map_pointer(&census->known, (uint32_t)tid);
	if (!thread) {
		census->unseen_sampled_ns += period_ns;
		return;
	}
	thread->has_sample = true;
	if (thread->program)
		thread->program->sampled_ns += period_ns;
}

bool pm_census_is_due(const struct pm_census *census)
{
	return pm_clock_ns(CLOCK_MONOTONIC) >= census->due_ns;
}

static struct pm_error *find_program(struct pm_census *census, pid_t pid, pid_t tid,
				     struct missing_program **out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_stray_describe(pid, tid, &text);
	const char *description = pm_buffer_string(&text);
	size_t size = strlen(description) + 1;
	uint64_t key = pm_hash_bytes(description, size);
	*out = pm_map_pointer(&census->missing, key);
	if (*out || census->missing.count == MAX_MISSING_PROGRAMS)
		return NULL;
	PM_AUTO_FREE struct missing_program *program = calloc(1, sizeof(*program) + size);
	PM_TRY_ALLOC(program);
	memcpy(program->description, description, size);
	struct pm_map_entry *entry = pm_map_entry(&census->missing, key);
	PM_TRY_ALLOC(entry);
	entry->pointer = *out = PM_MOVE(program);
	return NULL;
}

static struct pm_error *check_silence(struct pm_census *census, pid_t pid, pid_t tid,
				      struct known_thread *thread)
{
	if (thread->silent_ns < SILENT_NS + SILENT_TICKS * census->interval_ns)
		return NULL;
	if (!thread->program)
		PM_TRY(find_program(census, pid, tid, &thread->program));
	if (thread->program)
		thread->program->silent_ns += thread->silent_ns;
	thread->silent_ns = 0;
	return PM_VECTOR_PUSH(&census->strays, (struct pm_stray){ pid, tid, ++thread->findings });
}

static struct pm_error *count_thread(struct pm_census *census, pid_t pid, pid_t tid,
				     bool expects_samples)
{
	const struct pm_task_stat stat = pm_task_stat_of(pid, tid);
	if (!stat.state)
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&census->known, (uint32_t)tid);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer)
		PM_TRY_ALLOC(entry->pointer = calloc(1, sizeof(struct known_thread)));
	struct known_thread *thread = entry->pointer;
	bool is_new = !thread->count_number || thread->start_ticks != stat.start_ticks;
	if (is_new || (stat.stack_vaddr && thread->stack_vaddr != stat.stack_vaddr)) {
		*thread = (struct known_thread){ stat.stack_vaddr, stat.start_ticks,
						 is_new ? stat.user_ticks : thread->user_ticks,
						 .has_sample = thread->has_sample };
		if (tid == pid)
			PM_TRY(PM_VECTOR_PUSH(&census->newcomers.ids, pid));
	}
	uint64_t used_ns = ns_of(stat.user_ticks - PM_MIN(stat.user_ticks, thread->user_ticks));
	census->seen_ns += used_ns;
	thread->silent_ns =
		thread->has_sample || !expects_samples ? 0 : thread->silent_ns + used_ns;
	thread->user_ticks = stat.user_ticks;
	thread->count_number = census->count_number;
	thread->has_sample = false;
	if (stat.state == 'Z' && !thread->program)
		return NULL;
	PM_TRY(PM_VECTOR_PUSH(&census->threads.ids, tid));
	return check_silence(census, pid, tid, thread);
}

static struct pm_error *list_children(struct pm_census *census, pid_t pid, pid_t tid)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/%d/task/%d/children", pid, tid);
	uint64_t child;
	for (const char *next = pm_buffer_string(&text); pm_text_scan_u64(&next, 10, &child);
	     next += *next == ' ')
		PM_TRY(pm_census_add(census, (pid_t)child));
	return NULL;
}

/** False for a process that has gone, been counted, or left its id to a stranger. */
static bool is_to_count(const struct pm_census *census, pid_t pid, const struct pm_task_stat *stat,
			bool is_from_last_count)
{
	const struct known_thread *leader = pm_map_pointer(&census->known, (uint32_t)pid);
	if (!stat->state || pid == getpid())
		return false;
	return !leader || (leader->count_number != census->count_number &&
			   (!is_from_last_count || leader->start_ticks == stat->start_ticks));
}

/** Those of the last count come first in the list, so that orphans are kept. */
static struct pm_error *count_processes(struct pm_census *census, bool expects_samples)
{
	size_t old_count = census->processes.ids.count;
	size_t kept = 0;
	uint64_t total_ticks = 0;
	for (size_t i = 0; i < census->processes.ids.count; i++) {
		pid_t pid = census->processes.ids.items[i];
		const struct pm_task_stat stat = pm_task_stat_of(pid, 0);
		if (!is_to_count(census, pid, &stat, i < old_count))
			continue;
		census->processes.ids.items[kept++] = pid;
		total_ticks += stat.user_ticks + stat.children_user_ticks;
		PM_SCOPED(pm_id_list) threads = { 0 };
		PM_TRY(pm_kernel_threads(pid, &threads));
		PM_VECTOR_EACH(tid, &threads.ids) {
			PM_TRY(count_thread(census, pid, *tid, expects_samples));
			PM_TRY(list_children(census, pid, *tid));
		}
	}
	census->processes.ids.count = kept;
	if (expects_samples && total_ticks > census->total_ticks)
		census->user_ns += ns_of(total_ticks - census->total_ticks);
	census->total_ticks = PM_MAX(census->total_ticks, total_ticks);
	return NULL;
}

static struct pm_error *forget_ended_threads(struct pm_census *census)
{
	PM_SCOPED(pm_id_list) ended = { 0 };
	PM_MAP_EACH(entry, &census->known) {
		const struct known_thread *thread = entry->pointer;
		if (thread->count_number != census->count_number)
			PM_TRY(PM_VECTOR_PUSH(&ended.ids, (int)entry->key));
	}
	PM_VECTOR_EACH(tid, &ended.ids) {
		struct known_thread *thread = pm_map_pointer(&census->known, (uint32_t)*tid);
		if (thread->program)
			thread->program->silent_ns += thread->silent_ns;
		else
			census->seen_ns -= PM_MIN(census->seen_ns, thread->silent_ns);
		free(thread);
		pm_map_remove(&census->known, (uint32_t)*tid);
	}
	return NULL;
}

struct pm_error *pm_census_count(struct pm_census *census, bool expects_samples)
{
	uint64_t start_ns = pm_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	census->strays.count = census->newcomers.ids.count = census->threads.ids.count = 0;
	census->count_number++;
	PM_TRY(count_processes(census, expects_samples));
	uint64_t cost_ns = pm_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
	if (census->count_number == 1)
		census->first_count_ns = now_ns;
	/* One slow count must not leave most of a short recording unwatched. */
	uint64_t pause_ns = PM_MIN(cost_ns * PAUSE_PER_COST, (now_ns - census->first_count_ns) / 4);
	census->due_ns = now_ns + PM_MAX(pause_ns, LEAST_PAUSE_NS);
	return forget_ended_threads(census);
}

size_t pm_census_report(struct pm_census *census, const char *served, const char *missing,
			struct pm_notes *notes)
{
	size_t count = 0;
	PM_MAP_EACH(entry, &census->missing) {
		struct missing_program *program = entry->pointer;
		bool matters = program->silent_ns > census->user_ns / NEGLIGIBLE_DIVISOR;
		if (program->sampled_ns && served)
			pm_notes_item(notes, PM_NOTE_SUMMARY, served, "%s", program->description);
		else if (program->silent_ns && !program->sampled_ns)
			pm_notes_item(notes, matters ? PM_NOTE_WARNING : PM_NOTE_DETAIL, missing,
				      "%s", program->description);
		count += program->silent_ns && !program->sampled_ns;
		program->silent_ns = program->sampled_ns = 0;
	}
	census->user_ns = census->seen_ns = census->unseen_sampled_ns = 0;
	return count;
}

void pm_census_fini(struct pm_census *census)
{
	PM_MAP_EACH(entry, &census->known)
		free(entry->pointer);
	PM_MAP_EACH(entry, &census->missing)
		free(entry->pointer);
	pm_map_fini(&census->known);
	pm_map_fini(&census->missing);
	PM_VECTOR_FINI(&census->strays);
	pm_id_list_fini(&census->newcomers);
	pm_id_list_fini(&census->threads);
	pm_id_list_fini(&census->processes);
}
