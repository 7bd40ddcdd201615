#include "resolve/jit_choice.h"

#include "resolve/jit_clock.h"

/* Some compilers report code from another thread, shortly after it began to run. */
#define LATE_REPORT_NS PM_NS_PER_SECOND
/* After so many functions of other processes at one address, it is faster to go by writer. */
#define MANY_FOREIGN_LOADS 64
#define MAX_FOREIGN_LOADS 4096

struct question {
	const struct pm_jit_options *options;
	struct pm_jit_answer answer;
	uint64_t time_ns;
	bool is_shared; /* all of a family see what one of them compiles into this memory */
	enum pm_jit_doubt doubt;
	/* Whose files are being asked: the process itself, or one that it descends from. */
	const struct pm_jit_process *owner;
	const struct pm_jit_process *heir; /* the owner's child on the way; NULL for the former */
};

static void narrow(struct pm_jit_answer *answer, uint64_t from_ns, uint64_t until_ns)
{
	answer->from_ns = PM_MAX(answer->from_ns, from_ns);
	answer->until_ns = PM_MIN(answer->until_ns, until_ns);
}

static bool has_memory(const struct pm_jit_life *life, const struct question *question)
{
	return pm_space_find(life->memory, question->answer.vaddr);
}

/** Whether what @child's parent reported at @loaded_ns is in @child's memory too. */
static bool is_inherited(const struct question *question, const struct pm_jit_process *child,
			 uint64_t loaded_ns)
{
	if (!child->life.started_ns || loaded_ns <= child->life.started_ns)
		return true;
	/* A child that goes on with its parent's file may go on under its parent's pid too. */
	const struct pm_jit_life *parent = &child->parent->life;
	return loaded_ns > parent->ended_ns || (parent->memory && !has_memory(parent, question));
}

/** A jitdump stays open across a fork, so that a whole family may write to it. */
static bool is_visible(const struct question *question, const struct pm_jit_source *source,
		       const struct pm_jit_function *function)
{
	const struct pm_jit_process *owner = question->owner;
	uint64_t loaded_ns = source->has_sample_clock ? function->loaded_ns : 0;
	if (loaded_ns > question->answer.process->life.ended_ns ||
	    (loaded_ns && owner->life.earlier && loaded_ns < owner->life.started_ns))
		return false;
	int32_t writer_pid = function->writer_pid ? function->writer_pid : owner->life.pid;
	const struct pm_jit_process *child = NULL;
	for (const struct pm_jit_process *process = question->answer.process;
	     process && !question->is_shared; child = process, process = process->parent) {
		if (process->life.pid == writer_pid)
			return !child || is_inherited(question, child, loaded_ns);
	}
	/* The pids of another namespace cannot be matched with those of the recording. */
	return question->is_shared || (source->creator_pid != owner->life.pid &&
				       (question->heir || !owner->life.started_ns));
}

/** The newest before function @end that the process, or one that it descends from, has loaded. */
static uint32_t last_of_own_line(const struct question *question, const struct pm_jit_table *table,
				 uint32_t end)
{
	uint64_t vaddr = question->answer.vaddr;
	/* PM_JIT_NONE plus one is the least of all. */
	uint32_t newest = pm_jit_table_find_by(table, 0, vaddr, end) + 1;
	for (const struct pm_jit_process *process = question->answer.process; process;
	     process = process->parent)
		newest = PM_MAX(newest,
				pm_jit_table_find_by(table, process->life.pid, vaddr, end) + 1);
	return newest - 1;
}

/** From function @index back in time, the first that the process can have run. */
static uint32_t first_visible(struct question *question, const struct pm_jit_source *source,
			      uint32_t index)
{
	for (unsigned passed = 0; index != PM_JIT_NONE; passed++) {
		const struct pm_jit_function *function = &source->table.functions.items[index];
		if (is_visible(question, source, function))
			return index;
		if (passed == MAX_FOREIGN_LOADS)
			question->doubt = PM_JIT_CROWDED;
		if (!function->loaded_ns || passed == MAX_FOREIGN_LOADS)
			break;
		if (passed >= MANY_FOREIGN_LOADS && source->table.by_writer.count)
			index = last_of_own_line(question, &source->table, index);
		else
			index = pm_jit_table_find(&source->table, question->answer.vaddr,
						  function->loaded_ns - 1)
					.before;
	}
	return PM_JIT_NONE;
}

/** Narrows the answer to the times at which the jitdump says the same. */
static uint32_t choose_by_time(struct question *question, const struct pm_jit_source *source)
{
	const struct pm_jit_function *functions = source->table.functions.items;
	struct pm_jit_answer *answer = &question->answer;
	struct pm_jit_loads loads =
		pm_jit_table_find(&source->table, answer->vaddr, question->time_ns);
	if (loads.before != PM_JIT_NONE)
		narrow(answer, functions[loads.before].loaded_ns, UINT64_MAX);
	uint32_t before = first_visible(question, source, loads.before);
	if (loads.after == PM_JIT_NONE)
		return before;
	uint64_t next_ns = functions[loads.after].loaded_ns;
	narrow(answer, 0, next_ns - 1);
	if (before != PM_JIT_NONE || !is_visible(question, source, &functions[loads.after]))
		return before;
	uint64_t plausible_ns = next_ns - PM_MIN(next_ns, LATE_REPORT_NS);
	if (question->time_ns < plausible_ns) {
		narrow(answer, 0, plausible_ns - 1);
		return PM_JIT_NONE;
	}
	narrow(answer, plausible_ns, UINT64_MAX);
	return loads.after;
}

static bool may_have_written(const struct question *question, const struct pm_jit_life *life,
			     const struct pm_jit_source *source)
{
	return !pm_jit_date_is_before(question->options, source->changed_at_ns, life->started_ns);
}

/**
 * A new life either starts the file of its pid afresh, or adds to it. So among the lives that had
 * memory at an address, the last name there belongs to the last one that may have written.
 */
static bool is_another_lifes(const struct question *question, const struct pm_jit_source *source)
{
	const struct pm_jit_life *life = &question->owner->life;
	for (const struct pm_jit_life *later = life->later;
	     later && may_have_written(question, later, source); later = later->later) {
		if (has_memory(later, question))
			return true;
	}
	return life->earlier && !may_have_written(question, life, source);
}

/** Whether the parent got the memory only after the fork, and so names code of its own there. */
static bool has_diverged(const struct question *question)
{
	const struct pm_jit_process *heir = question->heir;
	return heir && heir->life.inherited && has_memory(&question->owner->life, question) &&
	       !pm_space_find(heir->life.inherited, question->answer.vaddr);
}

/** Without times the last function wins, and the user hears of it if there was a choice. */
static uint32_t choose_last(struct question *question, const struct pm_jit_source *source)
{
	const struct pm_jit_table *table = &source->table;
	uint64_t vaddr = question->answer.vaddr;
	bool is_map = source == question->owner->sources[PM_JIT_MAP];
	if (is_map && has_diverged(question))
		return PM_JIT_NONE;
	uint32_t last =
		first_visible(question, source, pm_jit_table_find(table, vaddr, UINT64_MAX).before);
	const struct pm_jit_life *later = question->owner->life.later;
	if (is_another_lifes(question, source) ||
	    (last == PM_JIT_NONE && later && may_have_written(question, later, source))) {
		question->doubt = PM_JIT_OVERWRITTEN;
		return PM_JIT_NONE;
	}
	uint32_t first = pm_jit_table_find(table, vaddr, 0).after;
	if (first != last && first != PM_JIT_NONE && last != PM_JIT_NONE &&
	    is_visible(question, source, &table->functions.items[first]) &&
	    !pm_text_equal(table->functions.items[first].code.name,
			   table->functions.items[last].code.name))
		question->doubt = is_map ? PM_JIT_REUSED_IN_MAP : PM_JIT_REUSED_IN_DUMP;
	return last;
}

/** Whether the jitdump had stopped by then, and so knows nothing of addresses reused since. */
static bool has_stopped(struct question *question, const struct pm_jit_source *dump)
{
	if (!dump || !dump->is_cut)
		return false;
	size_t count = dump->table.functions.count;
	if (!dump->has_sample_clock || !count)
		return true;
	uint64_t last_ns = dump->table.functions.items[count - 1].loaded_ns;
	if (question->time_ns > last_ns)
		narrow(&question->answer, last_ns + 1, UINT64_MAX);
	else
		narrow(&question->answer, 0, last_ns);
	return question->time_ns > last_ns;
}

static void ask_owner(struct question *question)
{
	struct pm_jit_source *const *sources = question->owner->sources;
	size_t first = has_stopped(question, sources[PM_JIT_DUMP]) ? PM_JIT_MAP : PM_JIT_DUMP;
	for (size_t i = 0; i < PM_JIT_FORMAT_COUNT && !question->answer.code; i++) {
		const struct pm_jit_source *source = sources[(first + i) % PM_JIT_FORMAT_COUNT];
		if (!source)
			continue;
		uint32_t index = source->has_sample_clock ? choose_by_time(question, source) :
							    choose_last(question, source);
		if (index != PM_JIT_NONE)
			question->answer.code = &source->table.functions.items[index].code;
	}
}

struct pm_jit_answer pm_jit_choose(const struct pm_jit_options *options,
				   const struct pm_jit_process *process,
				   const struct pm_module *module, uint64_t vaddr, uint64_t time_ns,
				   enum pm_jit_doubt *out_doubt)
{
	/* The kernel shows shared memory under a path, such as /dev/zero, and private as //anon. */
	bool is_shared = module && module->path[0] == '/' && module->path[1] != '/';
	struct question question = { .options = options,
				     .answer = { process, vaddr, 0, UINT64_MAX, NULL },
				     .time_ns = time_ns,
				     .is_shared = is_shared,
				     .owner = process };
	for (; question.owner && !question.answer.code;
	     question.heir = question.owner, question.owner = question.owner->parent)
		ask_owner(&question);
	bool is_settled = question.answer.code && question.doubt == PM_JIT_OVERWRITTEN;
	*out_doubt = is_settled ? PM_JIT_CERTAIN : question.doubt;
	return question.answer;
}
