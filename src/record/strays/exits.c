#include "record/strays/exits.h"

#include "record/agent/protocol.h"
#include "record/events/counters.h"

/* The end of a process may be among records that were lost. */
#define MAX_PROCESSES 65536
#define MAX_NAMED_EXITS 4096

/** The CPUs' records come one CPU after the other, so only their times tell their order. */
struct latest_exec {
	uint64_t exec_ns;
	uint64_t agent_ns;
	uint64_t exit_ns;
	char name[16];
	bool has_sample;
	bool is_passed_over;
};

static uint64_t time_of(const struct perf_event_attr *attr, struct pm_cursor body)
{
	size_t words = 1 + !!(attr->sample_type & PERF_SAMPLE_CPU) +
		       !!(attr->sample_type & PERF_SAMPLE_IDENTIFIER);
	pm_cursor_bytes(&body, body.size - words * sizeof(uint64_t));
	return pm_cursor_u64(&body);
}

static void forget_execs(struct pm_exits *exits)
{
	PM_MAP_EACH(entry, &exits->execs)
		free(entry->pointer);
	pm_map_fini(&exits->execs);
}

/** NULL when out of memory. */
static struct latest_exec *find_exec(struct pm_exits *exits, uint32_t pid)
{
	if (exits->execs.count == MAX_PROCESSES)
		forget_execs(exits);
	struct pm_map_entry *entry = pm_map_entry(&exits->execs, pid);
	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct latest_exec));
	return entry ? entry->pointer : NULL;
}

void pm_exits_note_sample(struct pm_exits *exits, pid_t pid)
{
	struct latest_exec *exec = find_exec(exits, (uint32_t)pid);
	if (exec)
		exec->has_sample = true;
}

void pm_exits_pass_over(struct pm_exits *exits, pid_t pid)
{
	struct latest_exec *exec = pm_map_pointer(&exits->execs, (uint32_t)pid);
	if (exec)
		exec->is_passed_over = true;
}

static struct pm_error *read_record(struct pm_exits *exits, const struct perf_event_header *header,
				    uint64_t time_ns, struct pm_cursor body)
{
	static const char agent[] = "/" PM_AGENT_FILE_NAME;
	bool maps_agent = header->type == PERF_RECORD_MMAP2 &&
			  memmem(body.data, body.size, agent, strlen(agent));
	uint32_t pid = pm_cursor_u32(&body);
	pm_cursor_u32(&body);
	bool is_exec =
		header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
	bool is_exit = header->type == PERF_RECORD_EXIT && pm_cursor_u32(&body) == pid;
	if (!maps_agent && !is_exec && !is_exit)
		return NULL;
	struct latest_exec *exec = find_exec(exits, pid);
	PM_TRY_ALLOC(exec);
	if (maps_agent)
		exec->agent_ns = PM_MAX(exec->agent_ns, time_ns);
	if (is_exec && time_ns > exec->exec_ns) {
		size_t size = PM_MIN(pm_cursor_left(&body), sizeof(exec->name) - 1);
		exec->exec_ns = time_ns;
		memcpy(exec->name, pm_cursor_bytes(&body, size), size);
	}
	if (!is_exit)
		return NULL;
	exec->exit_ns = time_ns;
	exits->count++;
	return PM_VECTOR_PUSH(&exits->ended.ids, (int)pid);
}

static struct pm_error *close_process(struct pm_exits *exits, uint32_t pid)
{
	PM_AUTO_FREE struct latest_exec *exec = pm_map_pointer(&exits->execs, pid);
	if (!exec)
		return NULL;
	pm_map_remove(&exits->execs, pid);
	if (exec->is_passed_over || exec->exec_ns <= exec->agent_ns ||
	    exec->exit_ns < exec->exec_ns)
		return NULL;
	exits->agentless_ns += exec->exit_ns - exec->exec_ns;
	struct pm_exit_names *list = exec->has_sample ? &exits->sampled : &exits->unsampled;
	if (!list->names)
		PM_TRY(pm_notes_new(&list->names));
	if (list->count++ < MAX_NAMED_EXITS)
		pm_notes_add(list->names, PM_NOTE_DETAIL, "%s", exec->name);
	return NULL;
}

struct pm_error *pm_exits_read(struct pm_exits *exits, const struct perf_event_attr *attr,
			       const struct pm_buffer *records)
{
	/* By the round after its end, a process has no record left in any ring. */
	PM_SCOPED(pm_id_list) complete = exits->ended;
	exits->ended = (struct pm_id_list){ 0 };
	struct pm_cursor rest = pm_cursor_over(records->data, records->size, false);
	struct perf_event_header header;
	for (struct pm_cursor body; pm_next_record(&rest, &header, &body);)
		PM_TRY(read_record(exits, &header, time_of(attr, body), body));
	PM_VECTOR_EACH(pid, &complete.ids)
		PM_TRY(close_process(exits, (uint32_t)*pid));
	return NULL;
}

struct listing {
	enum pm_note_level level;
	const char *heading;
	struct pm_notes *notes;
};

static void list_name(void *context, enum pm_note_level level PM_UNUSED, const char *name)
{
	const struct listing *listing = context;
	pm_notes_item(listing->notes, listing->level, listing->heading, "%s", name);
}

bool pm_exits_list(struct pm_exit_names *list, enum pm_note_level level, const char *heading,
		   struct pm_notes *notes)
{
	if (!list->count)
		return false;
	pm_notes_visit(list->names, PM_NOTE_DETAIL, true, list_name,
		       &(struct listing){ level, heading, notes });
	pm_notes_clear(list->names);
	list->count = 0;
	return true;
}

void pm_exits_fini(struct pm_exits *exits)
{
	forget_execs(exits);
	pm_id_list_fini(&exits->ended);
	pm_notes_free(exits->unsampled.names);
	pm_notes_free(exits->sampled.names);
}
