#include "record/scope.h"

#include "base/map.h"
#include "os/process.h"

#include <signal.h>
#include <unistd.h>

struct parent_link {
	pid_t parent;
	pid_t child;
};

struct listing {
	struct pm_scope *scope;
	struct pm_map is_seen;
	PM_VECTOR(struct parent_link) links;
	struct pm_id_list family; /* those whose children belong */
};

static void listing_fini(struct listing *listing)
{
	pm_map_fini(&listing->is_seen);
	PM_VECTOR_FINI(&listing->links);
	pm_id_list_fini(&listing->family);
}

static bool is_forbidden(pid_t pid)
{
	const struct perf_event_attr idle = pm_kernel_idle_event();
	/* Where no perf event can be had, it is enough that we may wake its agent. */
	if (pm_kernel_try_event(&idle, 0, -1))
		return kill(pid, 0) != 0 && errno == EPERM;
	return pm_kernel_is_refusal(pm_kernel_try_event(&idle, pid, -1));
}

/** Adds a process that was not named, so that it is no error if it cannot be recorded. */
static struct pm_error *add_found(struct listing *listing, pid_t pid)
{
	if (pm_map_find(&listing->is_seen, (uint64_t)pid))
		return NULL;
	PM_TRY_ALLOC(pm_map_entry(&listing->is_seen, (uint64_t)pid));
	PM_TRY(PM_VECTOR_PUSH(&listing->family.ids, pid));
	struct pm_scope *scope = listing->scope;
	struct pm_id_list *list = is_forbidden(pid) ? &scope->forbidden : &scope->processes;
	return PM_VECTOR_PUSH(&list->ids, pid);
}

/** A server's work is often done by children that it started long before the recording. */
static struct pm_error *add_descendants(struct listing *listing)
{
	PM_SCOPED(pm_id_list) all = { 0 };
	PM_TRY(pm_kernel_processes(&all));
	PM_VECTOR_EACH(pid, &all.ids) {
		struct pm_live_process process;
		if (pm_live_process_read(*pid, &process))
			PM_TRY(PM_VECTOR_PUSH(&listing->links,
					      (struct parent_link){ process.parent_pid, *pid }));
	}
	size_t named_count = listing->scope->processes.ids.count;
	for (size_t i = 0; i < listing->family.ids.count; i++) {
		PM_VECTOR_EACH(pair, &listing->links) {
			if (pair->parent == listing->family.ids.items[i])
				PM_TRY(add_found(listing, pair->child));
		}
	}
	listing->scope->descendant_count = listing->scope->processes.ids.count - named_count;
	return NULL;
}

static struct pm_error *add_user(struct listing *listing, uid_t user)
{
	PM_SCOPED(pm_id_list) all = { 0 };
	PM_TRY(pm_kernel_processes(&all));
	PM_VECTOR_EACH(pid, &all.ids) {
		uid_t owner;
		if (pm_kernel_owner(*pid, &owner) && owner == user)
			PM_TRY(add_found(listing, *pid));
	}
	if (listing->scope->processes.ids.count)
		return NULL;
	if (listing->scope->forbidden.ids.count)
		return PM_VECTOR_PUSH(&listing->scope->processes.ids,
				      listing->scope->forbidden.ids.items[0]); /* to be told why */
	return pm_error_new(PM_EEMPTY, "user %u runs no process", user);
}

static struct pm_error *add_named(struct listing *listing, const struct pm_targets *named)
{
	PM_VECTOR_EACH(target, &named->processes) {
		struct pm_map_entry *entry = pm_map_entry(&listing->is_seen, (uint64_t)target->pid);
		PM_TRY_ALLOC(entry);
		if (target->tid)
			PM_TRY(PM_VECTOR_PUSH(&listing->scope->threads.ids, target->tid));
		if (entry->number++)
			continue;
		PM_TRY(PM_VECTOR_PUSH(&listing->scope->processes.ids, target->pid));
		PM_TRY(PM_VECTOR_PUSH(&listing->family.ids, target->pid));
	}
	return NULL;
}

struct pm_error *pm_scope_list(struct pm_scope *scope, const struct pm_recorder_options *options,
			       const struct pm_targets *named, pid_t command)
{
	if (options->is_system_wide || pm_recorder_follows_command(options)) {
		pid_t tid = options->is_system_wide ? -1 : command;
		PM_TRY(PM_VECTOR_PUSH(&scope->tracked.ids, tid));
		return PM_VECTOR_PUSH(&scope->threads.ids, tid);
	}
	PM_SCOPED(listing) listing = { .scope = scope };
	PM_TRY(add_named(&listing, named));
	PM_TRY_ALLOC(pm_map_entry(&listing.is_seen, (uint64_t)getpid()));
	PM_TRY_ALLOC(pm_map_entry(&listing.is_seen, (uint64_t)command));
	if (options->has_user)
		PM_TRY(add_user(&listing, options->user));
	else if (pm_recorder_inherits(options))
		PM_TRY(add_descendants(&listing));
	PM_VECTOR_EACH(pid, &scope->processes.ids)
		PM_TRY(pm_kernel_threads(*pid, &scope->tracked));
	if (options->names_threads)
		return NULL;
	PM_VECTOR_EACH(tid, &scope->tracked.ids)
		PM_TRY(PM_VECTOR_PUSH(&scope->threads.ids, *tid));
	return NULL;
}

void pm_scope_report(const struct pm_scope *scope, struct pm_notes *notes)
{
	pm_notes_count(notes, PM_NOTE_SUMMARY, scope->descendant_count,
		       "also recording {count} descendant{s} of the target; --no-inherit leaves "
		       "them out");
	PM_VECTOR_EACH(pid, &scope->forbidden.ids)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "left out the processes that only another user or root may record",
			      "%d", *pid);
}

void pm_scope_fini(struct pm_scope *scope)
{
	pm_id_list_fini(&scope->processes);
	pm_id_list_fini(&scope->threads);
	pm_id_list_fini(&scope->tracked);
	pm_id_list_fini(&scope->forbidden);
}
