/*
 * Which processes could have written a JIT file. Such a file is named by a pid, but a pid outlasts
 * an exec and is used again, and a forked child runs code that only its parent's file names.
 *
 * A *life* is one program in one process: from a fork or an exec, to the next exec or the exit of
 * its last thread. *JIT memory* is executable memory that holds no ELF file. Any thread may call.
 */
#ifndef PM_RESOLVE_JIT_LIVES_H
#define PM_RESOLVE_JIT_LIVES_H

#include "base/input.h"
#include "machine/space.h"
#include "object/jit/formats.h"
#include "perfdata/header.h"

#define PM_JIT_NEVER UINT64_MAX
/* With JIT memory. Later ones are named from their own files alone. */
#define PM_JIT_MAX_LIVES (1U << 18)

/** Times are on the samples' clock, and 0 is before the recording. Pointers last as the set does.
 */
struct pm_jit_life {
	int32_t pid;
	uint64_t started_ns;
	uint64_t born_ns; /* of the process, which may have run other programs first */
	const struct pm_jit_life *earlier; /* the last one with this pid that had JIT memory */

	/* Set for a fork of a process that had JIT memory. */
	int32_t parent_pid;
	uint64_t parent_started_ns;
	const struct pm_module *parent_dump; /* only its path and pid are set */
	struct pm_space *inherited;

	/* Only pm_jit_lives_foresee() tells these, and not for a pipe. */
	uint64_t ended_ns;
	/* When no process was left that may write under this pid: no later life, and no fork. */
	uint64_t files_closed_ns;
	struct pm_space *memory; /* all the JIT memory that it ever had */
	const struct pm_jit_life *later;
};

/** A compiler announces its jitdump by mapping it. */
static inline bool pm_jit_is_dump_path(const char *path)
{
	return pm_jitdump_path_pid(path, NULL);
}

/**
 * Whether to look up user frames in @module, which is NULL for unmapped memory. Compilers that may
 * not write to executable memory map a nameless file twice, as .NET does with a memfd. It runs its
 * precompiled code from .dll files.
 */
bool pm_jit_may_name(const struct pm_module *module);

struct pm_jit_lives;

/** Borrows both. @jobs threads read the recording through, if that is needed. */
struct pm_error *pm_jit_lives_new(const struct pm_input *input, const struct pm_header *header,
				  unsigned jobs, struct pm_jit_lives **out);
void pm_jit_lives_free(struct pm_jit_lives *lives);

/** Takes the recording's records in time order. Samples may be left out. */
struct pm_error *pm_jit_lives_add(struct pm_jit_lives *lives, const struct pm_record *record);
/** What was known of a life when it started. */
struct pm_jit_life pm_jit_lives_recall(struct pm_jit_lives *lives, int32_t pid,
				       uint64_t started_ns);
/** All that the recording tells of it. The first call reads the recording through. */
struct pm_error *pm_jit_lives_foresee(struct pm_jit_lives *lives, int32_t pid, uint64_t started_ns,
				      struct pm_jit_life *out);
/** Whether a life that started then came too late to be among PM_JIT_MAX_LIVES. */
bool pm_jit_lives_were_full(struct pm_jit_lives *lives, uint64_t started_ns);
/* The times of the first and last record, once pm_jit_lives_foresee() has read them; else 0. */
uint64_t pm_jit_lives_first_ns(const struct pm_jit_lives *lives);
uint64_t pm_jit_lives_last_ns(const struct pm_jit_lives *lives);

#endif
